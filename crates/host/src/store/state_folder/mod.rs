//! Ties an instance's state folder, with its slots and workers, to the one journal that describes
//! it.
//!
//! A path cannot do that: repositories are renamed, copied, cloned anew and restored. So a pointer
//! beside the journal names the folder, and a label in the folder names the repository. A folder
//! that is ahead of its journal is set aside whole, and the instance starts with another.

mod find;
mod label;
mod moved;
mod pointer;
mod slot_folder;

use std::time::Duration;

use camino::{Utf8DirEntry, Utf8Path, Utf8PathBuf};
use dualloop_core::base::id::RunId;

pub(super) use self::find::find;
use self::label::Label;
use self::pointer::Pointer;
pub(crate) use self::slot_folder::place_checkouts;
use super::journal::Journal;
use super::layout::{Layout, checkouts_of};
use super::lock::{self, SupervisorLock};
use crate::git::Repo;
use crate::sys::error::{Doing, Result};
use crate::sys::files;
use crate::sys::process::{Job, JobStatus};

/// How long to wait for a cancelled worker. It is longer than a shim takes to end its processes.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(40);

pub(crate) struct TakenOver {
    pub layout: Layout,
    pub journal: Journal,
    /// A folder that was set aside just now, and may hold the only copy of a worker's files.
    pub set_aside: Option<Utf8PathBuf>,
}

/// Opens the instance's journal, and finds it a state folder that agrees with it.
pub(crate) fn take_over(repo: &Repo, layout: &Layout, lock: &SupervisorLock) -> Result<TakenOver> {
    Journal::upgrade(layout, lock)?;
    let layout = layout.refreshed(repo)?;
    let mut journal = Journal::write(&layout, lock)?;
    moved::move_plans(repo, &layout, &mut journal)?;
    let Some(label) = Label::read(layout.scratch()) else {
        // With no pointer, this journal would seem to own an older folder that is named for its
        // path.
        _ = Pointer::new(repo, &layout).write(&layout);
        return Ok(TakenOver { layout, journal, set_aside: None });
    };
    if is_ahead_of(Some(&journal), &layout)? {
        end_workers(&layout)?;
        let set_aside = label.busy.is_some().then(|| layout.scratch().to_owned());
        Label { is_set_aside: true, ..Label::new(repo, &layout, label.busy) }
            .write(layout.scratch())?;
        pointer::unlink(layout.scratch())?;
        let layout = layout.refreshed(repo)?;
        return Ok(TakenOver { journal: Journal::write(&layout, lock)?, layout, set_aside });
    }
    // Errors are ignored: `clean` must work on a full disk, and a session claims the folder again.
    if label.git_dir != repo.git_dir() {
        _ = moved::move_objects(repo, &layout);
    }
    _ = claim(repo, &layout, label.busy.as_ref());
    Ok(TakenOver { layout, journal, set_aside: None })
}

/// Marks the folder as this instance's. `busy` is the run whose workers may have unsaved files in
/// it.
pub(crate) fn claim(repo: &Repo, layout: &Layout, busy: Option<&RunId>) -> Result<()> {
    let (label, before) = (Label::new(repo, layout, busy.cloned()), Label::read(layout.scratch()));
    if before.as_ref() != Some(&label) {
        label.write(layout.scratch())?;
    }
    Pointer::new(repo, layout).write(layout)?;
    if before.is_none() {
        remove_predecessors(layout, &label);
    }
    Ok(())
}

/// Removes the idle state folders of earlier repositories at the same path. A machine that clones
/// anew for each job would otherwise fill up with slots.
fn remove_predecessors(layout: &Layout, ours: &Label) {
    for (folder, label) in Label::all(layout) {
        if folder != layout.scratch()
            && (&label.git_dir, &label.instance) == (&ours.git_dir, &ours.instance)
            && label.stamp.is_some()
            && label.busy.is_none()
            && !pointer::is_linked_elsewhere(&folder, layout)
        {
            // `clean` tries again.
            _ = [checkouts_of(&folder), folder].iter().try_for_each(files::remove);
        }
    }
}

/// Whether the journal has lost events that the folder has seen, because it was emptied, deleted or
/// restored.
fn is_ahead_of(journal: Option<&Journal>, layout: &Layout) -> Result<bool> {
    if let Some(position) = Journal::saved_position(layout) {
        return journal.map_or(Ok(true), |journal| journal.holds(position).map(|holds| !holds));
    }
    let Some(run) = busy(layout).filter(|run| files::exists(layout.logs_of(run))) else {
        return Ok(false);
    };
    journal.map_or(Ok(true), |journal| Ok(journal.last_seq(&run)? == 0))
}

/// Whether the instance's slots may have workers, or their files, that its journal does not know
/// of.
pub fn has_lost_workers(layout: &Layout) -> Result<bool> {
    let is_left_busy = busy(layout).is_some() && lock::supervisor(layout).is_none();
    Ok(is_left_busy && is_ahead_of(Journal::read(layout)?.as_ref(), layout)?)
}

/// The run whose workers may be running in the instance's slots, or have left unsaved files there.
fn busy(layout: &Layout) -> Option<RunId> {
    Label::read(layout.scratch())?.busy
}

/// The jobs of the run that was last busy in the instance's slots.
fn jobs(logs: &Utf8Path) -> impl Iterator<Item = Job> {
    let folders = logs.read_dir_utf8().into_iter().flatten().flatten().map(Utf8DirEntry::into_path);
    folders.map(Job::at).filter(Job::was_started)
}

pub(crate) fn count_running_workers(layout: &Layout) -> usize {
    busy(layout).map_or(0, |run| jobs(&layout.logs_of(&run)).filter(Job::is_running).count())
}

/// Ends the instance's workers without its journal, and leaves their files in the slots. No other
/// supervisor may be running. Returns whether any worker was running.
pub fn end_workers(layout: &Layout) -> Result<bool> {
    let Some(logs) = busy(layout).map(|run| layout.logs_of(&run)) else { return Ok(false) };
    let mut running = Vec::new();
    for job in jobs(&logs) {
        if job.wait(Duration::ZERO).doing("watch a worker in", &logs)? == JobStatus::Running {
            job.cancel();
            running.push(job);
        }
    }
    for job in &running {
        job.wait(CANCEL_TIMEOUT).doing("end a worker in", &logs)?;
    }
    Ok(!running.is_empty())
}

/// A state folder that no instance at the path on its label uses.
pub(crate) struct Abandoned {
    pub folder: Utf8PathBuf,
    /// It may hold the only copy of a worker's files.
    pub is_busy: bool,
    /// It was used at the current repository's path.
    pub was_here: bool,
}

/// The abandoned state folders of all of the user's repositories.
pub(crate) fn abandoned(repo: &Repo) -> Result<Vec<Abandoned>> {
    let instances = Layout::all(repo)?;
    let if_abandoned = |(folder, label): (Utf8PathBuf, Label)| {
        let was_here = label.git_dir == repo.git_dir();
        let is_gone = matches!(label.git_dir.try_exists(), Ok(false));
        let is_ours = instances.iter().any(|instance| instance.scratch() == folder);
        (!is_ours && (was_here || is_gone || label.is_set_aside)).then_some(Abandoned {
            folder,
            is_busy: label.busy.is_some(),
            was_here,
        })
    };
    Ok(instances.iter().take(1).flat_map(Label::all).filter_map(if_abandoned).collect())
}
