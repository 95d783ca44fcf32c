//! Detects what the user has done to the run's branch and to its plan between two sessions.

use dualloop_core::base::id::ObjectId;
use dualloop_core::commit::merged::PacketKey;
use dualloop_core::list::List;
use dualloop_core::run::event::{BranchEdit, Event, Landing, Withdrawal};
use dualloop_core::run::state::{PacketProgress, Phase, State};
use dualloop_core::text::code;

use super::target::sought_change;
use crate::git::{History, MergeState, Repo, RunRefs};
use crate::store::input;
use crate::sys::error::{Error, Result};

/// Events that adopt the run's branch as it is now, if it is not where the run left it.
pub(crate) fn users_edits(repo: &Repo, state: &State, head: &ObjectId) -> Result<Vec<Event>> {
    let branch = &state.branch;
    if !branch.has_work() || state.queue.is_merging_branch() {
        return Ok(Vec::new());
    }
    let seen = repo.resolve(&format!("refs/heads/{}", branch.name))?;
    let published = repo.resolve(&RunRefs::new(&state.run).published())?;
    let left_at = branch.seen.as_ref().or(published.as_ref());
    if seen.as_ref().is_some_and(|seen| Some(seen) == left_at || seen == branch.tip()) {
        return Ok(Vec::new());
    }
    let cut = branch.landed.iter().position(|landing| Some(&landing.commit) == seen.as_ref());
    let (kept, edit) = match (&seen, cut.filter(|_| branch.edit.is_none())) {
        (None, _) => (Vec::new(), None),
        (Some(_), Some(last)) => (branch.landed[..=last].to_vec(), None),
        (Some(tip), None) => {
            let edit = read_edit(state, &repo.history(tip, &[&branch.base, head])?)?;
            (edit.iter().flat_map(|edit| edit.packets.clone()).collect(), edit)
        }
    };
    let landed = branch.landed.iter().map(|landing| landing.packet);
    let packets: Vec<_> = landed.filter(|&p| kept.iter().all(|kept| kept.packet != p)).collect();
    let cause = Withdrawal::OffBranch;
    let gone = (!packets.is_empty()).then_some(Event::Withdrawn { packets, cause });
    Ok(gone.into_iter().chain([Event::BranchEdited { seen, edit }]).collect())
}

/// Describes the branch as the user edited it. `None` if it holds nothing that the target lacks.
fn read_edit(state: &State, history: &History) -> Result<Option<BranchEdit>> {
    let Some(tip) = history.line().last() else { return Ok(None) };
    let landed = state.branch.landed.iter().map(|landing| &state.worklist[landing.packet]);
    // A supervisor may have died between moving the branch and journalling that.
    let ready = state.worklist.active().filter(|p| p.phase == Phase::Integrating);
    let mut packets = Vec::new();
    for progress in landed.chain(ready) {
        if let MergeState::Merged(commit) = history.merge_state(&sought_change(state, progress))? {
            packets.push(Landing { packet: progress.number, commit });
        }
    }
    packets.sort_by_key(|landing| history.step_of(&landing.commit));
    // The branch may not have been moved since these packets were removed from the plan.
    let left = state.worklist.planned().filter(|p| p.retired && !p.phase.is_landed());
    let dropped = left.filter_map(|progress| own_commit(history, progress)).collect();
    Ok(Some(BranchEdit { tip: tip.id.clone(), packets, dropped }))
}

/// The commit that holds this packet and nothing else, and so can be left out.
fn own_commit(history: &History, progress: &PacketProgress) -> Option<ObjectId> {
    let key = [PacketKey::of(&progress.packet)];
    history.line().filter(|commit| commit.message.packets == key).last().map(|it| it.id.clone())
}

/// An event that withdraws the landed packets that the plan no longer has.
pub(crate) fn out_of_plan(repo: &Repo, state: &State) -> Result<Option<Event>> {
    refuse_files_out_of_plan(repo, state)?;
    let branch = &state.branch;
    let landed = branch.landed.iter().map(|landing| &state.worklist[landing.packet]);
    let mut gone: Vec<_> = landed.filter(|progress| progress.retired).collect();
    if gone.is_empty() || state.queue.is_merging_branch() {
        return Ok(None);
    }
    // An item that the user ticked off is done, not unwanted, so its work stays.
    let ticked = finished_items(repo, state);
    gone.retain(|progress| {
        !ticked.contains(&state.worklist.root_of(progress).packet.id.to_string())
    });
    if let Some(edit) = &branch.edit {
        let history = repo.history(&edit.tip, &[&branch.base])?;
        for progress in gone.iter().filter(|progress| branch.is_in_edit(progress.number)) {
            let commit = progress.phase.commit();
            let sharers = edit.packets.iter().filter(|other| Some(&other.commit) == commit);
            if own_commit(&history, progress).as_ref() != commit || sharers.count() > 1 {
                return Err(Error::Repository(format!(
                    "the plan no longer has `{}`, but its work is part of a commit of yours on {}. \
                     Take it out there, or put the packet back in the plan.",
                    progress.packet.id, branch.name
                )));
            }
        }
    }
    let packets: Vec<_> = gone.iter().map(|progress| progress.number).collect();
    Ok((!packets.is_empty()).then_some(Event::Withdrawn { packets, cause: Withdrawal::OutOfPlan }))
}

/// Fails if a landed commit changes a file that the plan no longer gives its packet, since only the
/// user can take out part of a commit. Commits that the user has edited are not checked.
fn refuse_files_out_of_plan(repo: &Repo, state: &State) -> Result<()> {
    let branch = &state.branch;
    for landing in branch.landed.iter().filter(|_| !state.queue.is_merging_branch()) {
        let progress = &state.worklist[landing.packet];
        let is_ours =
            !progress.retired && !progress.packet.is_open() && !branch.is_in_edit(progress.number);
        let Some(work) = progress.work().filter(|_| is_ours) else { continue };
        let changes = repo.changes(&work.base, &work.commit)?;
        let mut paths = changes.iter().map(|change| change.path.name());
        if let Some(path) = paths.find(|path| !progress.packet.files.contains(path)) {
            return Err(Error::Repository(format!(
                "the plan no longer lets `{}` change {}, but its commit on {} does. Take that \
                 change or the whole commit off that branch, or put the file back in the plan.",
                progress.packet.id,
                code(path.as_str()),
                branch.name
            )));
        }
    }
    Ok(())
}

/// The ids of the ticked items in the plan's list. A list that cannot be read has none.
pub(crate) fn finished_items(repo: &Repo, state: &State) -> Vec<String> {
    let read = |name: &String| List::parse(name, &input::text(&repo.root().join(name)).ok()?)?.ok();
    let items =
        state.plan.list.as_ref().and_then(read).into_iter().flat_map(|list| list.value.items);
    items.filter(|item| item.is_finished).map(|item| item.id).collect()
}
