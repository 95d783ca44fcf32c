//! Requests the closing of issues whose packets are merged.

use dualloop_core::action::Action;
use dualloop_core::base::id::ObjectId;
use dualloop_core::base::issue::Issue;
use dualloop_core::config::Settings;
use dualloop_core::github::{Solved, planned_issues, solved};
use dualloop_core::run::state::State;

use super::built_in_action;
use crate::features::actions::{self, ActionInvocation};
use crate::git::{MergeState, Repo, SoughtChange};
use crate::store::layout::Layout;
use crate::sys::error::Result;

const ACTION: &str = "close-issue";
const OUTDATED: &str = "It was withdrawn, since the commits that it names are no longer merged.";

/// Requests the closing of each solved issue, and withdraws outdated requests. It is safe to
/// repeat, in this run or another, since each request has a stable key.
pub(crate) fn request_closings(layout: &Layout, settings: &Settings, state: &State) -> Result<()> {
    let merged = solved(state).into_iter().filter(|solved| solved.is_merged);
    let due: Vec<_> = merged.map(|solved| closing(&solved, settings)).collect();
    for (issue, digest) in planned_issues(state) {
        let key = key(issue, &digest);
        let is_outdated = |old: &ActionInvocation| due.iter().all(|new| new.input != old.input);
        actions::withdraw(layout, &key, OUTDATED, is_outdated)?;
    }
    due.into_iter().try_for_each(|request| actions::request(layout, request))
}

/// Withdraws the pending closings that name a commit which has been reverted since.
pub fn withdraw_reverted_closings(repo: &Repo, layout: &Layout) -> Result<()> {
    let mut pending = actions::list(layout)?;
    pending.retain(|it| it.end.is_none() && it.is_from_supervisor() && it.request.name == ACTION);
    let head = if pending.is_empty() { None } else { repo.resolve("HEAD")? };
    let Some(head) = head else { return Ok(()) };
    let history = repo.history(&head, &[])?;
    for Action { request, .. } in pending {
        let comment = request.input.lines().skip(1).flat_map(|line| line.split([' ', ',', '.']));
        for commit in comment.filter_map(ObjectId::parse) {
            let sought = SoughtChange { holder: Some(commit), ..SoughtChange::default() };
            if let MergeState::Reverted(_) = history.merge_state(&sought)? {
                actions::withdraw(layout, &request.key, OUTDATED, |_| true)?;
            }
        }
    }
    Ok(())
}

fn key(issue: Issue, digest: &str) -> String {
    format!("{ACTION} {issue} {digest}")
}

fn closing(solved: &Solved, settings: &Settings) -> ActionInvocation {
    let (number, comment) = (solved.issue.0.to_string(), solved.comment());
    let command = ["gh", "issue", "close", &number, "--comment", &comment].map(str::to_owned);
    ActionInvocation {
        key: key(solved.issue, &solved.digest),
        input: format!("{number}\n{comment}\n"),
        requested_by: format!("the merged work on {}", solved.issue),
        ..built_in_action(ACTION, command.into(), settings)
    }
}
