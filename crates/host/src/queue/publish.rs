//! Moves the run's branch, unless the user has taken it over.

use dualloop_core::base::id::ObjectId;
use dualloop_core::run::event::Event;

use super::QueueContext;
use crate::git::RefEdit;
use crate::sys::error::Result;

/// Moves the run's branch to `tip`. Returns an event if the branch had to be renamed.
///
/// Moving a branch that is checked out would stage the reverse there, and moving one that the user
/// has committed to would lose their commit. In either case the run goes on under another name.
///
/// `seen` is where the user had left the branch when the session imported their commits.
pub(super) fn publish(
    queue: &QueueContext,
    branch: &str,
    seen: Option<&ObjectId>,
    tip: &ObjectId,
) -> Result<Option<Event>> {
    let repo = &queue.project.repo;
    let refs = &queue.run.refs;
    let mut name = branch.to_owned();
    let edit = loop {
        let full_name = format!("refs/heads/{name}");
        let folder = full_name.rsplit_once('/').map_or("", |(folder, _)| folder).to_owned();
        let found = repo.refs(&[&folder, &refs.published()])?;
        let find = |wanted: &str| found.iter().find(|found| found.name == wanted);
        let published = find(&refs.published()).map(|published| &published.id);
        match find(&full_name) {
            // A ref cannot be a folder too.
            None if find(&folder).is_some() => name = name.replace('/', "-"),
            None => break Some(RefEdit::Set(full_name, tip.clone())),
            Some(current) if current.id == *tip => break None,
            Some(current)
                if current.worktree.is_none()
                    && [published, seen].contains(&Some(&current.id))
                    && !repo.is_being_rebased(&name) =>
            {
                break Some(RefEdit::Move {
                    name: full_name,
                    from: current.id.clone(),
                    to: tip.clone(),
                });
            }
            Some(_) => name += "+",
        }
    };
    repo.edit_refs(edit.into_iter().chain([RefEdit::Set(refs.published(), tip.clone())]))?;
    crate::sys::failpoint::pass("branch-published");
    if name == branch {
        return Ok(None);
    }
    queue
        .run
        .reporter
        .notice(format!("The branch {branch} is not free to move, so the run goes on as {name}."));
    Ok(Some(Event::BranchRenamed { branch: name }))
}
