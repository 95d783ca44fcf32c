//! The paths of everything that dualloop keeps on disk.
//!
//! What must last (the journal, the inbox) is in the git directory, with the refs that it names.
//! What can be made again (slots, logs) is under the user's state directory, where no tool that
//! walks up from a slot finds the user's checkout.

use std::fs::DirBuilder;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};

use camino::{Utf8Path, Utf8PathBuf};
use dualloop_core::base::id::{PacketId, PacketNumber, RunId, digest};
use dualloop_core::run::state::Attempt;

use super::state_folder;
use crate::git::Repo;
use crate::sys::error::{Doing, Error, Result};
use crate::sys::files;
use crate::sys::places::user_state;

/// The longest system temporary path that is used. A socket's path has room for about 100 bytes,
/// and tools need half of them.
const LONGEST_SYSTEM_TEMPORARY: usize = 36;

/// Folders in a state folder.
pub(crate) const CHECKOUTS: &str = "slots";
pub(super) const LOGS: &str = "logs";

const INSTANCES: &str = "beside";
const TASK: &str = "task-";
const REPLAYS: &str = "replays";

#[derive(Clone, Debug)]
pub struct Layout {
    durable: Utf8PathBuf,
    scratch: Utf8PathBuf,
    temporary: Utf8PathBuf,
    public: Utf8PathBuf,
    /// The main instance's `durable`.
    shared: Utf8PathBuf,
}

/// Creates one checkout's folder in [`Layout::temporary`]. Fails unless that is a real folder that
/// the current user owns.
pub(crate) fn make_temporary(folder: &Utf8Path) -> Result<()> {
    let parent = folder.parent().unwrap_or(folder);
    DirBuilder::new().recursive(true).mode(0o700).create(parent).doing("create", parent)?;
    let found = parent.symlink_metadata().doing("read", parent)?;
    if !found.is_dir() || found.uid() != rustix::process::geteuid().as_raw() {
        return Err(Error::Environment(format!(
            "{parent} is not yours. Set TMPDIR to another folder."
        )));
    }
    files::make_folder(folder)
}

/// A state folder's checkouts. If `slot_folder` puts them elsewhere, a link leads there.
pub(crate) fn checkouts_of(state_folder: &Utf8Path) -> Utf8PathBuf {
    let usual = state_folder.join(CHECKOUTS);
    usual.read_link_utf8().unwrap_or(usual)
}

fn temporary_for(scratch: &Utf8Path, checkout: &Utf8Path) -> Utf8PathBuf {
    let fits = |path: &Utf8PathBuf| {
        path.is_absolute()
            && path.as_str().len() <= LONGEST_SYSTEM_TEMPORARY
            && !path.starts_with(checkout)
    };
    let system = Utf8PathBuf::try_from(std::env::temp_dir()).ok().filter(fits);
    system.unwrap_or_else(|| "/tmp".into()).join(format!("dl-{}", &digest(scratch.as_str())[..8]))
}

/// A name for an instance's state folder, derived from the repository's path. Each `number` gives a
/// different name.
pub(crate) fn folder_name(repo: &Repo, instance: Option<&str>, number: u32) -> String {
    // Plain letters only: many build tools trip over a space in a path.
    let name = repo.root().file_name().unwrap_or_default().chars();
    let name: String = name.filter(char::is_ascii_alphanumeric).take(12).collect();
    let key = match number {
        0 => digest(repo.git_dir().as_str()),
        _ => digest(format!("{}\n{number}", repo.git_dir())),
    };
    format!(
        "{name}-{}{}",
        &key[..8],
        instance.map(|instance| format!("-{instance}")).unwrap_or_default()
    )
}

impl Layout {
    /// The layout of the main instance, which runs the checkout's plans.
    pub fn new(repo: &Repo) -> Result<Self> {
        Self::of(repo, None)
    }

    /// The layout of a named instance, with its own lock, journal and slots, for work that goes on
    /// alongside a plan.
    pub(crate) fn for_instance(repo: &Repo, name: &str) -> Result<Self> {
        Self::of(repo, Some(name))
    }

    pub(crate) fn for_task(repo: &Repo, task: &PacketId) -> Result<Self> {
        Self::for_instance(repo, &format!("{TASK}{task}"))
    }

    /// The layout of the instance that replays past packets. Its `.dualloop/` folder is in its
    /// `scratch`, not in the user's checkout.
    pub(crate) fn for_replays(repo: &Repo) -> Result<Self> {
        Self::for_instance(repo, REPLAYS)
    }

    /// A layout that keeps everything in one folder, as a node does for each supervisor.
    pub(crate) fn in_folder(folder: &Utf8Path) -> Self {
        Self {
            durable: folder.into(),
            shared: folder.into(),
            temporary: temporary_for(folder, folder),
            public: folder.join("repository/.dualloop"),
            scratch: folder.into(),
        }
    }

    /// The layouts of the main instance, and of each named instance that has been used.
    pub fn all(repo: &Repo) -> Result<Vec<Self>> {
        let main = Self::new(repo)?;
        let instances =
            main.durable.join(INSTANCES).read_dir_utf8().into_iter().flatten().flatten();
        let mut names: Vec<_> = instances.map(|instance| instance.file_name().to_owned()).collect();
        // Query instances (`errand-N`) sort before `replays`, which `improve` holds while it waits
        // for its planner.
        names.sort();
        [Ok(main)]
            .into_iter()
            .chain(names.iter().map(|name| Self::for_instance(repo, name)))
            .collect()
    }

    /// The same instance's layout, with its state folder looked up again.
    pub(crate) fn refreshed(&self, repo: &Repo) -> Result<Self> {
        Self::of(repo, self.instance())
    }

    fn of(repo: &Repo, instance: Option<&str>) -> Result<Self> {
        let shared = repo.git_dir().join("dualloop");
        let with = |scratch: Utf8PathBuf| Self {
            shared: shared.clone(),
            durable: instance
                .map_or(shared.clone(), |instance| shared.join(INSTANCES).join(instance)),
            temporary: temporary_for(&scratch, repo.root()),
            public: if instance == Some(REPLAYS) { &scratch } else { repo.root() }
                .join(".dualloop"),
            scratch,
        };
        let by_path = with(user_state()?.join("dualloop").join(folder_name(repo, instance, 0)));
        Ok(with(state_folder::find(repo, &by_path)))
    }

    /// A folder on each disk that a run writes to.
    pub(crate) fn disks(&self) -> [&Utf8Path; 4] {
        [self.scratch(), self.temporary(), self.durable(), self.public()]
    }

    pub fn is_main(&self) -> bool {
        self.durable == self.shared
    }

    /// The instance's name. `None` for the main instance.
    pub fn instance(&self) -> Option<&str> {
        self.durable.file_name().filter(|_| !self.is_main())
    }

    /// The folder that holds `.dualloop/`. For plans and tasks, that is the user's checkout.
    pub fn root(&self) -> &Utf8Path {
        self.public.parent().unwrap_or(&self.public)
    }

    pub fn is_for_a_task(&self) -> bool {
        self.instance().is_some_and(|instance| instance.starts_with(TASK))
    }

    pub(crate) fn is_for_replays(&self) -> bool {
        self.instance() == Some(REPLAYS)
    }

    /// A durable file that all of the checkout's instances share.
    pub(crate) fn shared(&self, name: &str) -> Utf8PathBuf {
        self.shared.join(name)
    }

    /// The folder of the checks' stored passes. No worker may write there.
    pub(crate) fn stored_passes(&self) -> Utf8PathBuf {
        self.shared("passes")
    }

    /// The file that says which settings have given a usable verdict.
    pub(crate) fn working_settings(&self) -> Utf8PathBuf {
        self.shared("working-settings")
    }

    pub(crate) fn durable(&self) -> &Utf8Path {
        &self.durable
    }

    pub(crate) fn journal(&self) -> Utf8PathBuf {
        self.durable.join("journal.db")
    }

    /// The file that holds the journal's position as of the last use of the state folder.
    pub(crate) fn journal_position(&self) -> Utf8PathBuf {
        self.scratch.join("position.json")
    }

    /// The cached overview. Its name includes the release, since another release may show the same
    /// journal differently.
    pub(crate) fn overview(&self) -> Utf8PathBuf {
        self.scratch.join(concat!("view-", env!("CARGO_PKG_VERSION"), ".json"))
    }

    /// The live status file, for followers in other processes.
    pub(crate) fn activities(&self) -> Utf8PathBuf {
        self.scratch.join("activities.json")
    }

    /// The folder of plans that planners have proposed. The user edits these, and `resume` reads
    /// them again.
    pub(crate) fn plans(&self) -> Utf8PathBuf {
        self.durable.join("plans")
    }

    pub(crate) fn inbox(&self) -> Utf8PathBuf {
        self.durable.join("inbox")
    }

    pub(crate) fn supervisor_lock(&self) -> Utf8PathBuf {
        self.durable.join("supervisor.lock")
    }

    pub(super) fn machine_claim(&self) -> Utf8PathBuf {
        self.durable.join("machine.json")
    }

    pub(crate) fn orphan_lock(&self) -> Utf8PathBuf {
        self.durable.join("strays.lock")
    }

    pub fn scratch(&self) -> &Utf8Path {
        &self.scratch
    }

    /// The output of the latest supervisor that was started without a terminal.
    pub fn launch_log(&self) -> Utf8PathBuf {
        self.scratch.join("supervisor.log")
    }

    /// The slots and the clean checkout, with all that belongs to them.
    pub(crate) fn checkouts(&self) -> Utf8PathBuf {
        checkouts_of(&self.scratch)
    }

    /// The supervisor's own files about each checkout, where no worker may write.
    pub(crate) fn checkout_metadata(&self) -> Utf8PathBuf {
        self.checkouts().join("private")
    }

    /// Holds each checkout's `TMPDIR`. The state directory's path is too long for sockets.
    pub fn temporary(&self) -> &Utf8Path {
        &self.temporary
    }

    pub(crate) fn logs_of(&self, run: &RunId) -> Utf8PathBuf {
        self.scratch.join(LOGS).join(run.as_str())
    }

    pub fn attempt(&self, run: &RunId, packet: PacketNumber, attempt: &Attempt) -> Utf8PathBuf {
        self.logs_of(run).join(format!("{packet}-{}", attempt.label()))
    }

    /// The file that holds what the checks printed for the attempt.
    pub(crate) fn check_output(
        &self,
        run: &RunId,
        packet: PacketNumber,
        attempt: &Attempt,
    ) -> Utf8PathBuf {
        self.attempt(run, packet, attempt).join("checks.json")
    }

    /// The `.dualloop/` folder, for people and for programs that poll it. Only the bridge's answers
    /// are read back.
    pub fn public(&self) -> &Utf8Path {
        &self.public
    }

    pub fn handoffs(&self, run: &RunId) -> Utf8PathBuf {
        self.public.join("handoffs").join(run.as_str())
    }

    pub fn summary(&self, run: &RunId) -> Utf8PathBuf {
        self.handoffs(run).join("summary.md")
    }

    pub fn packet_sent(&self, run: &RunId, packet: PacketNumber, attempt: &Attempt) -> Utf8PathBuf {
        self.handoffs(run).join(match (attempt.review, attempt.number) {
            (Some(_), _) => format!("review_packet_{packet}_{}.md", attempt.label()),
            (None, 1) => format!("task_packet_{packet}.md"),
            (None, number) => format!("correction_packet_{packet}_{number}.md"),
        })
    }

    pub fn result_received(
        &self,
        run: &RunId,
        packet: PacketNumber,
        attempt: &Attempt,
    ) -> Utf8PathBuf {
        let kind = if attempt.review.is_some() { "verdict" } else { "result" };
        self.handoffs(run).join(format!("{kind}_{packet}_{}.json", attempt.label()))
    }
}
