//! Checks the databases in the git directory, and looks for workers' files that they do not record.

use super::{Health, Observation};
use crate::features::{actions, lessons};
use crate::git::Repo;
use crate::services::tasks::TaskHistory;
use crate::store::journal::Journal;
use crate::store::layout::Layout;
use crate::store::state_folder;
use crate::sys::error::Result;

const SUBJECT: &str = "records";

/// Reports only what is wrong. With no home folder there is no layout, which the disk check
/// reports.
pub(super) fn examine(repo: &Repo) -> Vec<Observation> {
    let instances = Layout::all(repo).unwrap_or_default();
    let journal = |instance| Journal::read(instance)?.map_or(Ok(()), |journal| journal.verify());
    let shared = |main| [actions::verify(main), lessons::verify(main), TaskHistory::verify(main)];
    let results = instances.iter().map(journal).chain(instances.iter().take(1).flat_map(shared));
    let damaged = results.filter_map(Result::err).map(|it| Observation::of_error(SUBJECT, &it));

    let lost = instances
        .iter()
        .filter(|instance| state_folder::has_lost_workers(instance).unwrap_or(false));
    let lost = lost.map(|instance| {
        let message =
            format!("the journal has lost track of the workers in {}", instance.scratch());
        Health::Warning
            .of(SUBJECT, message)
            .remedy("`dualloop stop` ends them, and keeps their files.")
    });
    let abandoned = state_folder::abandoned(repo).unwrap_or_default().into_iter();
    let unsaved = abandoned.filter(|it| it.was_here && it.is_busy).map(|it| {
        let message = format!("{} may hold a worker's unsaved files", it.folder);
        Health::Warning.of(SUBJECT, message).remedy(
            "If its repository has moved, resume there. Otherwise look, then delete it by hand.",
        )
    });
    damaged.chain(lost).chain(unsaved).collect()
}
