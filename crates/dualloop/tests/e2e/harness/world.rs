//! The folders of a test: its home, its repository, and the control folder that scripts share.

use std::cell::Cell;
use std::{fs, thread};

use camino::{Utf8Path, Utf8PathBuf};
use tempfile::TempDir;

use super::{eventually, leftovers, programs};

const GIT_CONFIG: &str = "\
[user]
name = Test User
email = user@example.com
[init]
defaultBranch = main
[maintenance]
auto = false
";

pub struct World {
    root: Utf8PathBuf,
    scratch: TempDir,
    pub(super) commands_started: Cell<u32>,
}

impl World {
    /// A repository on `main`, whose one commit has a `README`.
    pub fn new() -> Self {
        let world = Self::without_repository();
        world.sh("git init -q");
        world.commit("echo hello > README");
        world
    }

    /// Like [`World::new`], for scripts that do what the sandbox would stop.
    pub fn unconfined() -> Self {
        let world = Self::new();
        world.sh("sed -i '/^.sandbox.$/a mode = \"off\"' ~/.config/dualloop/config.toml");
        world
    }

    /// A world with no repository. The scripted agent is set in the user's own settings, which
    /// leaves `dualloop.toml` to the test.
    pub fn without_repository() -> Self {
        Self::empty_in(std::env::temp_dir())
    }

    /// Like [`World::without_repository`], under a folder of the test's choice.
    pub fn empty_in(folder: impl AsRef<std::path::Path>) -> Self {
        let scratch = TempDir::with_prefix_in("dualloop-e2e-", folder).unwrap();
        let root = Utf8Path::from_path(scratch.path()).unwrap().canonicalize_utf8().unwrap();
        for folder in ["bin", "control/events", "home/.config/dualloop", "output", "repo", "tmp"] {
            fs::create_dir_all(root.join(folder)).unwrap();
        }
        programs::link_basics(&root.join("bin"));
        let control = root.join("control").into_string();
        let settings = toml::toml! {
            agent = "scripted"
            [agents.scripted]
            command = ["agent"]
            [sandbox]
            writable = [control]
        };
        fs::write(root.join("home/.config/dualloop/config.toml"), settings.to_string()).unwrap();
        fs::write(root.join("home/.gitconfig"), GIT_CONFIG).unwrap();
        Self { root, scratch, commands_started: Cell::new(0) }
    }

    pub(super) fn root(&self) -> &Utf8Path {
        &self.root
    }

    /// Resolves a path relative to the user's checkout.
    pub fn path(&self, path: &str) -> Utf8PathBuf {
        self.root.join("repo").join(path)
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// The user runs `script`, and commits everything as "By hand".
    #[track_caller]
    pub fn commit(&self, script: &str) {
        self.sh(&format!("{script}\ngit add -A && git commit -qm 'By hand'"));
    }

    /// Commits `text` as `dualloop.toml`.
    #[track_caller]
    pub fn settings(&self, text: &str) {
        self.write("dualloop.toml", text);
        self.sh("git add dualloop.toml && git commit -qm Settings dualloop.toml");
    }

    /// The packets on the user's branch by their trailers, oldest first.
    #[track_caller]
    pub fn merged(&self) -> Vec<String> {
        let ids = self.sh("git log --reverse --format='%(trailers:key=Packet,valueonly)'");
        ids.split_whitespace().map(str::to_owned).collect()
    }

    pub fn announce(&self, event: &str) {
        fs::write(self.event(event), "").unwrap();
    }

    #[track_caller]
    pub fn await_event(&self, event: &str) {
        eventually(event, || self.event(event).exists().then_some(()));
    }

    fn event(&self, name: &str) -> Utf8PathBuf {
        self.root.join("control/events").join(name)
    }
}

impl Drop for World {
    fn drop(&mut self) {
        let left = leftovers::end(&self.root);
        if thread::panicking() || !left.is_empty() {
            self.scratch.disable_cleanup(true);
            eprintln!("The test's files and the commands' output are kept in {}", self.root);
        }
        assert!(left.is_empty() || thread::panicking(), "processes were left: {left:#?}");
    }
}
