//! Reconciles a run's state with git, which takes precedence over the journal.
//!
//! Nothing here changes the repository. The events are journalled by a supervisor, and only
//! applied in memory by `status`.

mod branch;
mod earlier;
mod target;

use dualloop_core::base::id::ObjectId;
use dualloop_core::run::event::{Event, Target};
use dualloop_core::run::state::State;
use jiff::Timestamp;

pub(crate) use self::branch::{finished_items, out_of_plan, users_edits};
pub(crate) use self::target::MergeLookup;
use crate::git::{Git, Repo};
use crate::store::layout::Layout;
use crate::sys::error::Result;

/// The target's commit. If the target is gone, it is the commit that the run last knew.
pub(crate) fn head_of(repo: &Repo, state: &State) -> Result<ObjectId> {
    let head = match &state.target {
        Target::Branch(name) => repo.resolve(&format!("refs/heads/{name}"))?,
        Target::DetachedHead if repo.current_branch()?.is_none() => repo.resolve("HEAD")?,
        Target::DetachedHead => None,
    };
    Ok(head.unwrap_or_else(|| state.branch.base.clone()))
}

/// Events for what the user has done to the target since the run's base commit.
pub(crate) fn since_base(repo: &Repo, state: &State) -> Result<Vec<Event>> {
    if !state.rules.has_plan {
        return Ok(Vec::new());
    }
    let head = head_of(repo, state)?;
    if head == state.branch.base {
        Ok(Vec::new())
    } else {
        MergeLookup::of_settled(state).ask(repo, &head)
    }
}

/// Updates an ended run's state to what its next session will find.
pub(crate) fn preview(layout: &Layout, state: &mut State) {
    let has_landed =
        state.worklist.planned().any(|p| p.own_commit.is_some() || p.phase.is_landed());
    if state.session.outcome.is_none() || !has_landed || !state.rules.has_plan {
        return;
    }
    let mut reconcile = || -> Result<()> {
        let (repo, now) = (Repo::discover(layout.root())?, Timestamp::now());
        since_base(&repo, state)?.iter().for_each(|event| state.apply(now, event));
        let edits = users_edits(&repo, state, &head_of(&repo, state)?)?;
        edits.iter().for_each(|event| state.apply(now, event));
        Ok(())
    };
    if let Err(error) = reconcile() {
        state.notices.push(format!("Git could not say what is merged by now: {error}"));
    }
}

/// A value that changes whenever the result of [`preview`] may change.
pub(crate) fn fingerprint(layout: &Layout, branches: [&str; 2]) -> Option<String> {
    let list = ["rev-list", "--no-walk=unsorted", "--ignore-missing"];
    let refs = branches.map(|name| format!("refs/heads/{name}"));
    Git::in_folder(layout.root()).args(list).args(refs).args(["HEAD", "--"]).text().ok()
}
