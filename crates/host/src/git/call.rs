//! Builds and runs one git command.

use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::process::{Command, Output};
use std::sync::LazyLock;
use std::time::Duration;

use camino::Utf8Path;
use dualloop_core::base::id::ObjectId;
use dualloop_core::text::{printable, shorten};

use super::GitPath;
use crate::sys::error::{Doing, Error, Result};
use crate::sys::process::{Coprocess, capture};

/// The default timeout. It is long enough to fetch large files, and keeps a hung filter from
/// blocking a run for ever.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// The settings for every git command.
const BASE_CONFIG: &[&str] = &[
    // Plumbing runs hooks too: reference-transaction, post-index-change.
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "submodule.recurse=false",
    // The journal must not outlast the objects and refs that it names.
    "core.fsync=committed,reference",
    // A new file stays where its packet put it, even if other work moved its folder.
    "merge.directoryRenames=false",
    "i18n.commitEncoding=UTF-8",
    "log.showSignature=false",
];

/// The settings for a checkout of our own: it is never sparse, and its index takes no shortcuts in
/// detecting changes.
const PRIVATE_CONFIG: &[&str] = &[
    "core.sparseCheckout=false",
    "index.sparse=false",
    "core.splitIndex=false",
    "core.untrackedCache=false",
    "core.ignoreStat=false",
    "core.trustCtime=true",
    "core.checkStat=default",
    "core.safecrlf=false",
];

/// Prefixes of the variables that say who the user is and where their settings are. None of them
/// selects a repository.
const USER_VARIABLES: &[&str] = &[
    "GIT_AUTHOR_NAME",
    "GIT_AUTHOR_EMAIL",
    "GIT_COMMITTER_NAME",
    "GIT_COMMITTER_EMAIL",
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_SYSTEM",
    "GIT_CONFIG_NOSYSTEM",
    "GIT_EXEC_PATH",
    "GIT_SSL_CA",
];

/// Prefixes of the variables that let our own git fetch what a partial clone or LFS lacks. Workers
/// do not get them.
const FETCH_VARIABLES: &[&str] = &[
    "GIT_SSH",
    "GIT_SSL",
    "GIT_ASKPASS",
    "GIT_CONFIG_COUNT",
    "GIT_CONFIG_KEY",
    "GIT_CONFIG_VALUE",
];

/// The inherited `GIT_*` variables that no worker or check may see. A hook sets `GIT_DIR`.
pub(crate) fn foreign_variables() -> &'static [String] {
    static NAMES: LazyLock<Vec<String>> = LazyLock::new(|| {
        let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        names
            .filter(|name| name.starts_with("GIT_") && !starts_with_any(name, USER_VARIABLES))
            .collect()
    });
    &NAMES
}

fn starts_with_any(name: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| name.starts_with(prefix))
}

/// A git command with the user's settings and hooks, but without the inherited variables that
/// select a repository.
pub(crate) fn users_git() -> Command {
    static PROGRAM: LazyLock<OsString> =
        LazyLock::new(|| which::which("git").map_or("git".into(), Into::into));
    let mut command = Command::new(&*PROGRAM);
    for name in foreign_variables().iter().filter(|name| !starts_with_any(name, FETCH_VARIABLES)) {
        command.env_remove(name);
    }
    command
}

pub(crate) struct Git {
    command: Command,
    words: Vec<String>,
    input: Vec<u8>,
    timeout: Duration,
}

impl Git {
    /// Git as the user would run it in that folder.
    pub(crate) fn in_folder(folder: &Utf8Path) -> Self {
        let mut command = users_git();
        command.arg("-C").arg(folder).envs([
            ("LC_ALL", "C"),
            ("GIT_LITERAL_PATHSPECS", "1"),
            // A read must never make the user's own git find its index locked.
            ("GIT_OPTIONAL_LOCKS", "0"),
            ("GIT_TERMINAL_PROMPT", "0"),
            ("GIT_NO_REPLACE_OBJECTS", "1"),
        ]);
        Self { command, words: Vec::new(), input: Vec::new(), timeout: DEFAULT_TIMEOUT }
            .config(BASE_CONFIG)
    }

    /// Git on our own work tree and index, with the user's git directory and so their filters and
    /// objects.
    pub(crate) fn on_private(git_dir: &Utf8Path, files: &Utf8Path, index: &Utf8Path) -> Self {
        let git = Self::in_folder(files).config(PRIVATE_CONFIG);
        git.env("GIT_DIR", git_dir).env("GIT_WORK_TREE", files).env("GIT_INDEX_FILE", index)
    }

    fn config(mut self, settings: &[&str]) -> Self {
        self.command.args(settings.iter().flat_map(|setting| ["-c", setting]));
        self
    }

    pub(crate) fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub(crate) fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        for arg in args {
            self.words.push(arg.as_ref().to_string_lossy().into_owned());
            self.command.arg(arg);
        }
        self
    }

    /// Makes dualloop the author and committer, since git may not know the user.
    pub(super) fn by_dualloop(self) -> Self {
        ["AUTHOR", "COMMITTER"].iter().fold(self, |git, role| {
            git.env(&format!("GIT_{role}_NAME"), "dualloop")
                .env(&format!("GIT_{role}_EMAIL"), "dualloop@localhost")
        })
    }

    pub(crate) fn input(self, input: impl Into<Vec<u8>>) -> Self {
        Self { input: input.into(), ..self }
    }

    /// Sets the input to these paths, in the format of `-z --stdin`.
    pub(crate) fn input_paths<'a>(self, paths: impl IntoIterator<Item = &'a GitPath>) -> Self {
        self.input(
            paths
                .into_iter()
                .flat_map(|p| p.bytes().iter().chain(b"\0"))
                .copied()
                .collect::<Vec<_>>(),
        )
    }

    pub(crate) fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Runs the command, and fails unless its exit status is one of `statuses`.
    pub(crate) fn output(mut self, statuses: &[i32]) -> Result<Output> {
        let name = shorten(&self.words.join(" "), 200);
        let output = match capture(&mut self.command, &self.input, Some(self.timeout)) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return Err(Error::Environment("git is not installed, or is not on PATH.".into()));
            }
            other => other.doing("run", format_args!("`git {name}`"))?,
        };
        if output.status.code().is_some_and(|code| statuses.contains(&code)) {
            return Ok(output);
        }
        let stderr = shorten(printable(&String::from_utf8_lossy(&output.stderr)).trim(), 2_000);
        let stderr = if stderr.is_empty() { output.status.to_string() } else { stderr };
        Err(Error::Git { command: name, stderr })
    }

    pub(crate) fn bytes(self) -> Result<Vec<u8>> {
        Ok(self.output(&[0])?.stdout)
    }

    pub(crate) fn run(self) -> Result<()> {
        self.bytes().map(drop)
    }

    pub(crate) fn text(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes()?).trim_end_matches('\n').to_owned())
    }

    /// Runs a command whose exit status 1 means "no", and returns `None` for that.
    pub(crate) fn answer(self) -> Result<Option<String>> {
        let output = self.output(&[0, 1])?;
        let text = String::from_utf8_lossy(&output.stdout).trim_end_matches('\n').to_owned();
        Ok(output.status.success().then_some(text))
    }

    pub(crate) fn id(self) -> Result<ObjectId> {
        object_id(&self.text()?)
    }

    /// Runs a command with `-z`, and returns the paths that it lists.
    pub(crate) fn paths(self) -> Result<Vec<GitPath>> {
        Ok(fields(&self.bytes()?).map(GitPath::new).collect())
    }

    /// Whether the ignore rules cover that path, which need not exist.
    pub(crate) fn ignores(self, path: &str) -> Result<bool> {
        let git = self.args(["check-ignore", "-q", "--", &format!("./{path}")]);
        Ok(git.env("GIT_LITERAL_PATHSPECS", "0").output(&[0, 1, 128])?.status.success())
    }

    pub(super) fn start_coprocess(mut self) -> Result<Coprocess> {
        Coprocess::start(&mut self.command).doing("start", "git")
    }
}

pub(super) fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|field| !field.is_empty())
}

pub(super) fn object_id(text: &str) -> Result<ObjectId> {
    ObjectId::parse(text.trim()).ok_or_else(|| Error::Git {
        command: "…".into(),
        stderr: format!("expected a hash, and got {:?}", shorten(text, 100)),
    })
}
