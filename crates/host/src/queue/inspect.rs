//! Inspects the user's checkout: where their branch is, and which packets' files they are editing.

use std::collections::{BTreeMap, BTreeSet};

use camino::Utf8Path;
use dualloop_core::base::id::ObjectId;
use dualloop_core::run::event::{Event, Target};
use dualloop_core::run::state::Owners;

use super::QueueContext;
use crate::sys::error::Result;

/// The most dirty paths that are listed for one packet: enough to tell the user what to commit.
const MAX_PATHS_PER_PACKET: usize = 6;

pub(crate) fn inspect(
    queue: &QueueContext,
    base: &ObjectId,
    owners: &Owners,
    plan_file: Option<&str>,
) -> Result<Event> {
    if !queue.run.rules.watches_checkout {
        let (dirty, touched) = Default::default();
        return Ok(Event::CheckoutInspected { head: Some(base.clone()), dirty, touched });
    }
    let repo = &queue.project.repo;
    let status = repo.status()?;
    // A plan that is not committed would otherwise hold up its own sweep.
    let plan_file = plan_file.and_then(|path| Utf8Path::new(path).strip_prefix(repo.root()).ok());
    let mut dirty = BTreeMap::<_, Vec<_>>::new();
    // A task's own branch has nothing to do with the files that the user is editing.
    let is_on_other_branch = queue.run.rules.is_scheduled
        && matches!(&queue.run.target, Target::Branch(name) if status.branch.as_ref() != Some(name));
    for path in status.dirty.iter().filter(|_| !is_on_other_branch).map(|path| path.name()) {
        if queue.checks.config.is_copied(&path)
            || plan_file.is_some_and(|plan| plan == path.as_str())
        {
            continue;
        }
        for owner in owners.of(&path) {
            let paths = dirty.entry(owner).or_default();
            if paths.len() < MAX_PATHS_PER_PACKET {
                paths.push(path.clone());
            }
        }
    }
    let head = repo.target_head(&queue.run.target, base, &status)?;
    let mut touched = BTreeSet::new();
    if let Some(head) = head.as_ref().filter(|head| *head != base)
        && repo.has(base.as_str())?
    {
        for change in repo.changes(base, head)? {
            touched.extend(owners.of(&change.path.name()));
        }
    }
    Ok(Event::CheckoutInspected { head, dirty, touched })
}
