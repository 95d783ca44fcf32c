//! Finds an instance's state folder. Nothing here writes.

use camino::{Utf8Path, Utf8PathBuf};

use super::label::{Label, stamp};
use super::pointer::{Pointer, is_linked_elsewhere};
use crate::git::Repo;
use crate::store::journal::Journal;
use crate::store::layout::{CHECKOUTS, LOGS, Layout, folder_name};
use crate::sys::files;

/// The state folder that the instance has used, or else an unused one. The one in `layout` is only
/// a starting point.
pub(crate) fn find(repo: &Repo, layout: &Layout) -> Utf8PathBuf {
    let named = |name: &str| layout.scratch().with_file_name(name);
    let used = match Pointer::read(layout.durable()) {
        Some(pointer) => vec![named(&pointer.folder)],
        None => with_latest_run(layout).into_iter().map(|(folder, _)| folder).collect(),
    };
    let unused = (0..).map(|number| named(&folder_name(repo, layout.instance(), number)));
    (used.into_iter().filter(|folder| may_keep(folder, repo, layout)))
        .chain(unused.filter(|folder| may_take(folder, repo, layout)))
        .next()
        .unwrap_or_else(|| layout.scratch().into())
}

/// The folders that have logs of the journal's latest run, for a journal with no pointer beside it.
pub(super) fn with_latest_run(layout: &Layout) -> Vec<(Utf8PathBuf, Label)> {
    let latest = Journal::read(layout).ok().flatten().and_then(|journal| journal.latest().ok()?);
    let Some(run) = latest.map(|listed| listed.origin.run) else { return Vec::new() };
    let has_logs = |folder: &Utf8Path| files::exists(folder.join(LOGS).join(run.as_str()));
    let mut found: Vec<_> = Label::all(layout).filter(|(folder, _)| has_logs(folder)).collect();
    found.sort_by_key(|(folder, _)| folder != layout.scratch());
    found
}

/// Whether the instance may go on using this folder. A moved repository may, and a copy may not
/// while its original exists.
fn may_keep(folder: &Utf8Path, repo: &Repo, layout: &Layout) -> bool {
    Label::read(folder).is_none_or(|label| {
        !label.is_set_aside
            && !is_linked_elsewhere(folder, layout)
            && !is_used_at_its_old_path(folder, &label, repo, layout)
    })
}

fn is_used_at_its_old_path(folder: &Utf8Path, label: &Label, repo: &Repo, layout: &Layout) -> bool {
    let has_moved_away =
        label.stamp == stamp(repo.git_dir()) && label.stamp != stamp(&label.git_dir);
    if has_moved_away || files::is_same_file(&label.git_dir, repo.git_dir()) {
        return false;
    }
    let there =
        |ours: &Utf8Path| label.git_dir.join(ours.strip_prefix(repo.git_dir()).unwrap_or(ours));
    match Pointer::read(&there(layout.durable())) {
        Some(pointer) => folder.file_name() == Some(&pointer.folder),
        None => label.stamp.is_none() && files::exists(there(&layout.journal())),
    }
}

/// Whether the instance may take this folder. It must be empty, or belong to this very repository
/// and not to an earlier one at the same path.
fn may_take(folder: &Utf8Path, repo: &Repo, layout: &Layout) -> bool {
    let Some(label) = Label::read(folder) else { return !files::exists(folder.join(CHECKOUTS)) };
    let has_no_runs = || {
        let latest = Journal::read(layout).and_then(|it| it.map_or(Ok(None), |it| it.latest()));
        matches!(latest, Ok(None))
    };
    !label.is_set_aside
        && label.git_dir == repo.git_dir()
        && if label.stamp.is_some() { label.stamp == stamp(repo.git_dir()) } else { !has_no_runs() }
}
