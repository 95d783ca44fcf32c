//! Updates the recorded paths after a repository has moved.

use camino::Utf8Path;

use super::find::with_latest_run;
use super::pointer::Pointer;
use crate::git::Repo;
use crate::store::journal::Journal;
use crate::store::layout::Layout;
use crate::sys::error::Result;
use crate::sys::files;

/// Points the journal's runs at the plan files of this checkout, and not at those at its old path.
pub(super) fn move_plans(repo: &Repo, layout: &Layout, journal: &mut Journal) -> Result<()> {
    let mut moves = Vec::new();
    if let Some(Pointer { root, git_dir, .. }) = Pointer::read(layout.durable()) {
        moves.extend([(git_dir, repo.git_dir()), (root, repo.root())]);
    } else {
        for (_, label) in with_latest_run(layout) {
            let root = label.git_dir.parent().filter(|_| label.git_dir.ends_with(".git"));
            moves.push((label.git_dir.clone(), repo.git_dir()));
            moves.extend(root.map(|root| (root.to_owned(), repo.root())));
        }
    }
    moves.retain(|(from, to)| from != to);
    moves.iter().try_for_each(|(from, to)| journal.move_plans(from, to))
}

/// Points the slots' git alternates at the user's objects again. Workers may still be running
/// there.
pub(super) fn move_objects(repo: &Repo, layout: &Layout) -> Result<()> {
    let alternates = Utf8Path::new(".git/objects/info/alternates");
    for slot in layout.checkouts().read_dir_utf8().into_iter().flatten().flatten() {
        // A neighbour is a link, and a worker may have put one in its slot.
        if files::is_folder(slot.path())
            && files::is_reachable(slot.path(), alternates.as_std_path())
        {
            let objects = format!("{}/objects\n", repo.common_dir());
            files::replace(&slot.path().join(alternates), objects)?;
        }
    }
    Ok(())
}
