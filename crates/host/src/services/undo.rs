//! `undo`: reverts a merged packet. It runs in the instance of `verify`, and so works beside a run.

use dualloop_core::base::id::{ObjectId, PacketNumber};
use dualloop_core::commit::merged::Message;
use dualloop_core::config::Settings;
use dualloop_core::run::event::Request;
use dualloop_core::run::state::State;

use super::verify::{Progress, with_checks};
use crate::git::Repo;
use crate::queue::QueueContext;
pub use crate::queue::RevertError;
use crate::runs::{diff, reconcile};
use crate::store::inbox::Inbox;
use crate::store::layout::Layout;
use crate::store::run::Run;
use crate::sys::error::{Error, Result};

/// Returns the commit that reverts the packet.
pub fn undo(
    repo: Repo,
    settings: &Settings,
    (layout, state, packet): (&Layout, &State, PacketNumber),
    progress: Progress,
) -> Result<Result<ObjectId, RevertError>> {
    let id = &state.worklist[packet].packet.id;
    let commit = match diff::of_packet(&repo, &state.worklist[packet])? {
        Some(it) if Message::read(&repo.message(&it.commit)?).packets.len() == 1 => it.commit,
        _ => {
            return Err(Error::Repository(format!(
                "`{id}` has no commit of its own any more. Revert yours with git, or have it taken \
                 out with `dualloop add`."
            )));
        }
    };
    let (head, run) = (reconcile::head_of(&repo, state)?, Run::of(state, repo.root()));
    let reverted =
        with_checks(repo, settings, (&state.target.to_string(), &head), progress, |checks| {
            QueueContext { project: &checks.project, run: &run, checks }.revert(&commit, &head)
        })?;
    if reverted.is_ok() && state.rules.has_plan {
        Inbox::new(layout).send(state.run.clone(), packet, Request::Undone)?;
    }
    Ok(reverted)
}
