//! Where workers and checks may write. `docs/security.md` describes it, and `process` enforces it.

mod caches;
mod denial;
mod deny_list;

use std::collections::BTreeSet;
use std::os::unix::fs::DirBuilderExt;
use std::sync::Mutex;
use std::{env, fs};

use camino::{Utf8Path, Utf8PathBuf};
use dualloop_core::config::{self, SandboxMode};

use self::deny_list::{DenyList, resolve};
use crate::git::Repo;
use crate::store::layout::Layout;
use crate::sys::error::{Error, Result};
use crate::sys::places::{path_in, typed_path};
use crate::sys::process;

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
/// Programs make new files directly in these, so they are of use only when whole.
const SHARED_MEMORY: &[&str] = &["/dev/mqueue", "/dev/shm"];

/// A place that a tool expects to write. It is made if it is missing, as the tool cannot make it.
enum Place {
    Folder(Utf8PathBuf),
    File(Utf8PathBuf),
}

impl Place {
    fn path(&self) -> &Utf8Path {
        let (Self::Folder(path) | Self::File(path)) = self;
        path
    }

    /// If this fails, the tool would have failed too, and it will say so.
    fn make(&self) {
        _ = match self {
            Self::Folder(path) => fs::DirBuilder::new().recursive(true).mode(0o700).create(path),
            Self::File(path) => fs::File::create_new(path).map(drop),
        };
    }
}

/// What confines commands under this mode, as in "Landlock ABI 6".
pub(crate) fn level(mode: SandboxMode) -> Option<String> {
    (mode != SandboxMode::Off).then(process::sandbox)?.ok()
}

/// Refuses if a sandbox is required and there is none. Returns a warning if it is only missed.
pub(crate) fn vet(mode: SandboxMode) -> Result<Option<String>> {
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
    /// Around what no worker or check may write.
    deny_list: DenyList,
    /// Around that and the programs on `PATH`, for places that the user did not name.
    tools_fence: DenyList,
    home: Option<Utf8PathBuf>,
    /// The tool caches, and what the user listed.
    shared: Vec<Utf8PathBuf>,
    devices: Vec<Utf8PathBuf>,
    /// The denied places that the user has been told of.
    told: Mutex<BTreeSet<Utf8PathBuf>>,
}

impl Sandbox {
    pub(crate) fn new(repo: &Repo, layout: &Layout, settings: &config::Sandbox) -> Self {
        let home = path_in("HOME").map(|home| resolve(&home));
        let all_repositories = layout.scratch().parent().unwrap_or(layout.scratch());
        let ours = [repo.git_dir(), repo.common_dir(), layout.public(), all_repositories];
        let deny_list = DenyList::new(layout.temporary()).around(ours);
        // Where the home folder is the checkout, the tools' own places in it are still theirs.
        let is_home = home.as_ref().is_some_and(|home| home.starts_with(repo.root()));
        let search_path = env::var("PATH").unwrap_or_default();
        let programs = search_path.split(':').map(Utf8Path::new).filter(|path| path.is_absolute());
        let mut sandbox = Self {
            mode: settings.mode,
            is_enforced: level(settings.mode).is_some(),
            tools_fence: deny_list.clone().around(programs).around((!is_home).then(|| repo.root())),
            deny_list: deny_list.around([repo.root()]),
            home,
            shared: Vec::new(),
            devices: DEVICES.iter().map(Into::into).collect(),
            told: Mutex::default(),
        };
        let memory = SHARED_MEMORY.iter().map(|path| resolve(Utf8Path::new(path)));
        let memory: Vec<_> = memory.filter(|path| sandbox.can_be_given_whole(path)).collect();
        sandbox.devices.extend(memory);

        let listed =
            settings.writable.iter().map(|typed| Place::Folder(typed_path(typed, repo.root())));
        let caches = sandbox.home.as_deref().map(caches::of_tools).unwrap_or_default();
        let mut shared = sandbox.deny_list.admit(listed);
        shared.extend(sandbox.admit_for_tools(caches));
        sandbox.shared = deny_list::outermost(shared);
        sandbox
    }

    pub(crate) fn vet(&self) -> Result<Option<String>> {
        vet(self.mode)
    }

    pub(crate) fn is_enforced(&self) -> bool {
        self.is_enforced
    }

    pub(crate) fn shared_folders(&self) -> impl Iterator<Item = Utf8PathBuf> {
        self.shared.iter().filter(|path| path.is_dir()).cloned()
    }

    /// All that a command may write, given its checkout's folders and its agent's state.
    pub(crate) fn writable(&self, own: &[Utf8PathBuf], state: &[Utf8PathBuf]) -> Vec<Utf8PathBuf> {
        let state = state.iter().cloned().map(Place::Folder);
        [own, &self.shared, &self.devices, &self.admit_for_tools(state)].concat()
    }

    /// A variable that names the home folder as a cache does not open the user's settings.
    fn admit_for_tools(&self, places: impl IntoIterator<Item = Place>) -> Vec<Utf8PathBuf> {
        let places = places.into_iter().filter(|place| !self.holds_home(&resolve(place.path())));
        self.tools_fence.admit(places)
    }

    fn can_be_given_whole(&self, folder: &Utf8Path) -> bool {
        !self.holds_home(folder) && !self.deny_list.divides(folder)
    }

    fn holds_home(&self, folder: &Utf8Path) -> bool {
        self.home.as_ref().is_some_and(|home| home.starts_with(folder))
    }
}
