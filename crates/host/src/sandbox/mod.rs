//! Decides what workers and checks may read and write, and which variables they get.
//! `docs/security.md` describes it, and `sys::process` enforces it.

mod caches;
mod denial;
mod deny_list;
mod hidden;
mod variables;

use std::collections::BTreeSet;
use std::os::unix::fs::DirBuilderExt;
use std::sync::Mutex;
use std::{env, fs};

use camino::{Utf8Path, Utf8PathBuf};
use dualloop_core::config::{SandboxMode, Settings};

use self::deny_list::{DenyList, resolve};
use self::hidden::Hidden;
use crate::agent::Access;
use crate::git::Repo;
use crate::store::layout::Layout;
use crate::sys::error::{Error, Result};
use crate::sys::places::{path_in, resolve_user_path};
use crate::sys::process::{self, Spec};

const DEVICES: &[&str] = &[
    "/dev/dri",
    "/dev/full",
    "/dev/kvm",
    "/dev/null",
    "/dev/ptmx",
    "/dev/pts",
    "/dev/random",
    "/dev/tty",
    "/dev/urandom",
    "/dev/zero",
];
/// The shared-memory folders. Programs create files directly in them, so only a grant of the whole
/// folder is useful.
const SHARED_MEMORY: &[&str] = &["/dev/mqueue", "/dev/shm"];

/// A file or folder that a tool expects to write. It is created if it is missing, since the
/// sandboxed tool cannot create it.
enum Place {
    Folder(Utf8PathBuf),
    File(Utf8PathBuf),
}

impl Place {
    fn path(&self) -> &Utf8Path {
        let (Self::Folder(path) | Self::File(path)) = self;
        path
    }

    /// Creates it. A failure is ignored: the tool would have failed too, and will report it.
    fn make(&self) {
        _ = match self {
            Self::Folder(path) => fs::DirBuilder::new().recursive(true).mode(0o700).create(path),
            Self::File(path) => fs::File::create_new(path).map(drop),
        };
    }
}

/// The name of the sandbox in effect under this mode, as in "Landlock ABI 6".
pub(crate) fn level(mode: SandboxMode) -> Option<String> {
    (mode != SandboxMode::Off).then(process::sandbox)?.ok()
}

/// Fails if a sandbox is required and there is none. Returns a warning if there is none and it is
/// optional.
pub(crate) fn validate(mode: SandboxMode) -> Result<Option<String>> {
    if mode == SandboxMode::Off {
        return Ok(None);
    }
    match process::sandbox() {
        Ok(_) => Ok(None),
        Err(cause) if mode == SandboxMode::Required => Err(Error::Environment(format!(
            "a sandbox is required, but {cause}. To run without one, set `mode = \"auto\"` \
                 under `[sandbox]`."
        ))),
        Err(cause) => Ok(Some(format!(
            "There is no sandbox: {cause}. Checks, and agents with none of their own, can \
                 write whatever you can."
        ))),
    }
}

pub(crate) struct Sandbox {
    mode: SandboxMode,
    is_enforced: bool,
    /// The folders that no worker or check may write.
    deny_list: DenyList,
    /// `deny_list` plus the folders on `PATH`. It applies to places that the user did not list.
    tools_deny_list: DenyList,
    home: Option<Utf8PathBuf>,
    /// The tool caches, and what the user listed.
    shared: Vec<Utf8PathBuf>,
    devices: Vec<Utf8PathBuf>,
    hidden: Hidden,
    /// The names of the secret variables that commands do not get, unless their agent needs them.
    withheld: Vec<String>,
    /// The denied places that have been reported to the user.
    reported: Mutex<BTreeSet<Utf8PathBuf>>,
}

impl Sandbox {
    /// `dotenv` lists the checkout's `.env` files that are to be hidden.
    pub(crate) fn new(
        repo: &Repo,
        layout: &Layout,
        settings: &Settings,
        dotenv: Vec<Utf8PathBuf>,
    ) -> Self {
        let home = path_in("HOME").map(|home| resolve(&home));
        let mut hidden = Hidden::new(home.as_deref(), repo.root(), settings, dotenv);
        // Commands need these, even if the user hides a folder that holds them.
        let needed = [repo.root(), repo.common_dir(), layout.scratch()];
        hidden.readable.extend(needed.map(resolve));
        let settings = &settings.sandbox;
        let listed: Vec<_> =
            settings.writable.iter().map(|path| resolve_user_path(path, repo.root())).collect();
        // Whatever is writable is readable, so a listed folder is granted without its hidden parts.
        let is_opened = |place: &Utf8Path| listed.iter().any(|it| resolve(it).starts_with(place));
        let closed = hidden.places().filter(|place| !is_opened(place));
        let all_repositories = layout.scratch().parent().unwrap_or(layout.scratch());
        let ours = [repo.git_dir(), repo.common_dir(), layout.public(), all_repositories];
        let deny_list = DenyList::new(layout.temporary()).with_protected(ours);
        // If the home folder is the checkout, the tools' own folders in it must stay writable.
        let is_home = home.as_ref().is_some_and(|home| home.starts_with(repo.root()));
        let search_path = env::var("PATH").unwrap_or_default();
        let programs = search_path.split(':').map(Utf8Path::new).filter(|path| path.is_absolute());
        let mut sandbox = Self {
            mode: settings.mode,
            is_enforced: level(settings.mode).is_some(),
            tools_deny_list: deny_list
                .clone()
                .with_protected(programs)
                .with_protected(hidden.listed.iter().map(Utf8PathBuf::as_path))
                .with_protected((!is_home).then(|| repo.root())),
            deny_list: deny_list.with_protected([repo.root()]).with_protected(closed),
            home,
            shared: Vec::new(),
            devices: DEVICES.iter().map(Into::into).collect(),
            hidden,
            withheld: variables::withheld(repo.root(), &settings.env),
            reported: Mutex::default(),
        };
        let memory = SHARED_MEMORY.iter().map(|path| resolve(Utf8Path::new(path)));
        let memory: Vec<_> = memory.filter(|path| sandbox.can_grant_whole(path)).collect();
        sandbox.devices.extend(memory);

        let caches = sandbox.home.as_deref().map(caches::of_tools).unwrap_or_default();
        let mut shared = sandbox.deny_list.grantable(listed.into_iter().map(Place::Folder));
        shared.extend(sandbox.grantable_for_tools(caches));
        sandbox.shared = deny_list::outermost(shared);
        sandbox
    }

    pub(crate) fn validate(&self) -> Result<Option<String>> {
        validate(self.mode)
    }

    pub(crate) fn is_enforced(&self) -> bool {
        self.is_enforced
    }

    pub(crate) fn shared_folders(&self) -> impl Iterator<Item = Utf8PathBuf> {
        self.shared.iter().filter(|path| path.is_dir()).cloned()
    }

    /// The names of the secret variables that a command with this access does not get.
    pub(crate) fn withheld(&self, access: &Access) -> Vec<String> {
        let mut names: Vec<_> =
            self.withheld.iter().filter(|it| !access.keeps(it)).cloned().collect();
        if !names.is_empty() {
            let mut named = variables::names_in(access.settings_files.iter().cloned());
            named.extend(variables::words(&access.inline_settings));
            names.retain(|name| !named.contains(name));
        }
        names
    }

    /// Limits what the command may read and write. `own` lists its checkout's folders.
    pub(crate) fn confine(&self, spec: &mut Spec, own: &[Utf8PathBuf], access: &Access) {
        let writable = self.writable(own, &access.state);
        spec.unreadable = self.hidden.for_command(&writable, &access.readable);
        spec.readable.clone_from(&self.hidden.readable);
        spec.writable = Some(writable);
    }

    /// All that a command may write, given its checkout's folders and its agent's state.
    fn writable(&self, own: &[Utf8PathBuf], state: &[Utf8PathBuf]) -> Vec<Utf8PathBuf> {
        let state = state.iter().cloned().map(Place::Folder);
        [own, &self.shared, &self.devices, &self.grantable_for_tools(state)].concat()
    }

    /// The parts of the tools' places that may be granted. A place that holds the home folder is
    /// dropped, so that a cache variable set to it does not make the user's settings writable.
    fn grantable_for_tools(&self, places: impl IntoIterator<Item = Place>) -> Vec<Utf8PathBuf> {
        let places = places.into_iter().filter(|place| !self.holds_home(&resolve(place.path())));
        self.tools_deny_list.grantable(places)
    }

    fn can_grant_whole(&self, folder: &Utf8Path) -> bool {
        !self.holds_home(folder) && !self.deny_list.holds_protected(folder)
    }

    fn holds_home(&self, folder: &Utf8Path) -> bool {
        self.home.as_ref().is_some_and(|home| home.starts_with(folder))
    }
}
