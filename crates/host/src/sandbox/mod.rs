//! Decides what workers and checks may read and write, and which variables they get.
//! `docs/sandbox.md` describes it, and `sys::process` enforces it.

mod agent_home;
mod caches;
mod denial;
mod deny_list;
mod hidden;
mod isolation;
mod mounts;
mod seed;
mod variables;

use std::collections::BTreeSet;
use std::env;
use std::sync::{Mutex, OnceLock};

use camino::{Utf8Path, Utf8PathBuf};
use dualloop_core::base::path::RepoPath;
use dualloop_core::config::{SandboxMode, Settings};

pub(crate) use self::agent_home::give_private_home;
use self::caches::Cache;
pub(crate) use self::denial::may_show_denial;
use self::deny_list::DenyList;
use self::hidden::Hidden;
pub(crate) use self::isolation::{Isolation, probe_namespaces};
use crate::agent::Access;
use crate::git::Repo;
use crate::store::layout::Layout;
use crate::sys::error::{Error, Result};
use crate::sys::files::resolve;
use crate::sys::places::{path_in, resolve_user_path};
use crate::sys::process::{self, Spec};

const TMP: &str = "/tmp";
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
    /// The user's checkout.
    root: Utf8PathBuf,
    /// What the user listed as writable, and the tools' few places that all checkouts share.
    shared: Vec<Utf8PathBuf>,
    /// The user's caches, other than those that they listed as writable.
    caches: Vec<Cache>,
    has_private_tmp: bool,
    sockets: OnceLock<Vec<Utf8PathBuf>>,
    /// Set once the system has refused a namespace.
    lacks_namespaces: OnceLock<()>,
    devices: Vec<Utf8PathBuf>,
    hidden: Hidden,
    /// The names of the secret variables that commands do not get, unless their agent needs them.
    withheld: Vec<String>,
    /// The notices of denials that the user has been given, by their subjects.
    reported: Mutex<BTreeSet<String>>,
}

impl Sandbox {
    /// `dotenv` lists the checkout's `.env` files that are to be hidden.
    pub(crate) fn new(
        repo: &Repo,
        layout: &Layout,
        settings: &Settings,
        dotenv: &[RepoPath],
    ) -> Self {
        let home = path_in("HOME").map(|home| resolve(&home));
        let dotenv = dotenv.iter().map(|path| repo.root().join(path.as_str())).collect();
        let mut hidden = Hidden::new(home.as_deref(), repo.root(), settings, dotenv);
        // Commands need these, even if the user hides a folder that holds them.
        let checkouts = layout.checkouts();
        let needed = [repo.root(), repo.common_dir(), layout.scratch(), &checkouts];
        hidden.readable.extend(needed.map(resolve));
        let settings = &settings.sandbox;
        let listed: Vec<_> =
            settings.writable.iter().map(|path| resolve_user_path(path, repo.root())).collect();
        // Whatever is writable is readable, so a listed folder is granted without its hidden parts.
        let is_opened = |place: &Utf8Path| listed.iter().any(|it| resolve(it).starts_with(place));
        let is_listed = |place: &Utf8Path| listed.iter().any(|it| place.starts_with(resolve(it)));
        let mut caches = home.as_deref().map(caches::of_user).unwrap_or_default();
        caches.retain(|cache| !is_listed(&cache.folder));
        let closed = hidden.places().filter(|place| !is_opened(place));
        let all_repositories = layout.scratch().parent().unwrap_or(layout.scratch());
        let ours =
            [repo.git_dir(), repo.common_dir(), layout.public(), all_repositories, &checkouts];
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
            root: repo.root().into(),
            shared: Vec::new(),
            caches,
            has_private_tmp: !is_listed(&resolve(TMP.into())),
            sockets: OnceLock::new(),
            lacks_namespaces: OnceLock::new(),
            devices: DEVICES.iter().map(Into::into).collect(),
            hidden,
            withheld: variables::withheld(repo.root(), &settings.env),
            reported: Mutex::default(),
        };
        let memory = SHARED_MEMORY.iter().map(|path| resolve(Utf8Path::new(path)));
        let memory: Vec<_> = memory.filter(|path| sandbox.can_grant_whole(path)).collect();
        sandbox.devices.extend(memory);

        let of_tools = sandbox.home.as_deref().map(caches::shared_by_all).unwrap_or_default();
        let mut shared = sandbox.deny_list.grantable(listed.into_iter());
        shared.extend(sandbox.grantable_for_tools(of_tools));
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

    /// What is hidden, for an agent that hides it in its own way.
    pub(crate) fn hidden_places(&self) -> Vec<Utf8PathBuf> {
        match self.mode {
            SandboxMode::Off => Vec::new(),
            SandboxMode::Auto | SandboxMode::Required => {
                self.hidden.for_command(&Access::default())
            }
        }
    }

    /// Limits what the command may read and write, on top of what `spec.unreadable` lists. `own`
    /// lists its checkout's folders, with no link in their paths.
    pub(crate) fn confine(
        &self,
        spec: &mut Spec,
        own: &[Utf8PathBuf],
        access: &Access,
        isolation: &Isolation,
    ) {
        let own =
            own.iter().cloned().chain(access.logins.iter().map(|path| resolve(path))).collect();
        let state = self.grantable_for_tools(access.state.clone());
        spec.writable = Some([own, self.shared.clone(), self.devices.clone(), state].concat());
        spec.unreadable.extend(self.hidden.for_command(access));
        spec.readable.clone_from(&self.hidden.readable);
        if !isolation.overlays.is_empty() {
            let protected = Vec::from_iter(self.deny_list.folders().chain(self.home.as_deref()));
            let sockets = self.sockets.get_or_init(mounts::sockets_in_tmp);
            mounts::arrange(spec, &isolation.overlays, &protected, sockets);
        }
    }

    /// The parts of the tools' places that may be granted. A place that holds the home folder is
    /// dropped, so that a cache variable set to it does not make the user's settings writable.
    fn grantable_for_tools(&self, places: Vec<Utf8PathBuf>) -> Vec<Utf8PathBuf> {
        let places = places.into_iter().filter(|place| !self.holds_home(&resolve(place)));
        self.tools_deny_list.grantable(places)
    }

    fn can_grant_whole(&self, folder: &Utf8Path) -> bool {
        !self.holds_home(folder) && !self.deny_list.holds_protected(folder)
    }

    fn holds_home(&self, folder: &Utf8Path) -> bool {
        self.home.as_ref().is_some_and(|home| home.starts_with(folder))
    }
}
