//! Commits and checks some of the branch's packets without the others: to merge them, or to give
//! each a pull request.

use std::collections::BTreeMap;
use std::sync::Arc;

use dualloop_core::base::check::Verified;
use dualloop_core::base::finding::Gate;
use dualloop_core::base::id::{ObjectId, PacketNumber};
use dualloop_core::github::stacking::stacks;
use dualloop_core::plan::Packet;
use dualloop_core::run::event::{Contents, Event, PullHead};
use dualloop_core::run::queue::{BranchPosition, QueueEntry};
use dualloop_core::run::state::Foundations;
use dualloop_core::text::{code, list_some};
use dualloop_gates::Retry;

use super::{QueueContext, integrate, shards};
use crate::checks::secrets::Secrets;
use crate::sys::error::{Error, Result};

type Landed = (QueueEntry, ObjectId);

/// Commits the packets on `base`, and checks that very tree.
pub(super) fn check(
    queue: &QueueContext,
    base: &ObjectId,
    landed: &[Landed],
    merged: &[Arc<Packet>],
) -> Result<Event> {
    let ids = list_some(landed.iter().map(|(entry, _)| code(entry.packet.id.as_str())), 10);
    let failed = |cause| {
        Ok(Event::PartFailed { reason: format!("With {ids} alone, nothing was merged. {cause}") })
    };
    let mut top = base.clone();
    for one in landed {
        match commit(queue, one, &top, &queue.run.refs.candidate())? {
            Ok(commit) => top = commit,
            Err(cause) => return failed(cause),
        }
    }
    let contents = Contents::Part(landed.iter().map(|(entry, _)| entry.number).collect());
    match verify(queue, (base, &top), landed.iter(), merged)? {
        Ok(verified) => Ok(Event::CandidateVerified { contents, verified, update: None }),
        Err(cause) => failed(cause),
    }
}

/// Makes a verified commit for each packet. One that does not pass on the packets that it builds on
/// is stacked on all the earlier ones.
pub(super) fn split(
    queue: &QueueContext,
    branch: &BranchPosition,
    landed: &[Landed],
    mut foundations: Foundations,
    upstream: Option<&ObjectId>,
) -> Result<Event> {
    if branch.edit.is_some() {
        return Err(Error::Repository(format!(
            "You have edited {}, so it cannot be split. Open one pull request for all of it, with \
             `dualloop resume --pr`.",
            branch.name
        )));
    }
    let base = match upstream {
        Some(upstream) if !queue.project.repo.is_ancestor(upstream, &branch.base)? => upstream,
        _ => &branch.base,
    };
    loop {
        let (position, cause) = match heads(queue, base, landed, &foundations)? {
            Ok(heads) => return Ok(Event::Split { tip: branch.tip.clone(), heads }),
            Err(failure) => failure,
        };
        let earlier = landed[..position].iter().map(|(entry, _)| entry.number).collect();
        if std::mem::replace(&mut foundations[position].1, earlier).len() == position {
            return Err(Error::Repository(format!(
                "`{}` cannot have a pull request of its own. Pull {} and `dualloop resume`, or open \
                 one for all the work with `dualloop resume --pr`. {cause}",
                landed[position].0.packet.id, queue.run.target
            )));
        }
    }
}

/// The inner error has the position of the first packet that fails, and why it does.
fn heads(
    queue: &QueueContext,
    base: &ObjectId,
    landed: &[Landed],
    foundations: &Foundations,
) -> Result<Result<Vec<PullHead>, (usize, String)>> {
    let (stacks, mut heads) = (stacks(foundations), Vec::new());
    let mut commits = BTreeMap::<PacketNumber, ObjectId>::new();
    for (position, one @ (entry, _)) in landed.iter().enumerate() {
        let (packet, stack) = (entry.number, &stacks[&entry.number]);
        let on = stack.iter().copied().nth_back(1);
        let parent = on.map_or(base, |on| &commits[&on]);
        let commit = match commit(queue, one, parent, &queue.run.refs.pull_head(packet))? {
            Ok(commit) => commit,
            Err(cause) => return Ok(Err((position, cause))),
        };
        let stacked = landed.iter().filter(|(other, _)| stack.contains(&other.number));
        if let Err(cause) = verify(queue, (base, &commit), stacked, &[])? {
            return Ok(Err((position, cause)));
        }
        commits.insert(packet, commit.clone());
        heads.push(PullHead { packet, commit, on });
    }
    Ok(Ok(heads))
}

/// Commits the packet's work on `parent`, and keeps that under the ref `name`. The commit that is
/// there or on the branch is used again if it is the same, so that nothing is pushed in vain.
fn commit(
    queue: &QueueContext,
    (entry, on_branch): &Landed,
    parent: &ObjectId,
    name: &str,
) -> Result<Result<ObjectId, String>> {
    let repo = &queue.project.repo;
    let new = match integrate::stack(queue, entry, parent)? {
        Ok(new) => new,
        Err(Event::Rejected { findings, .. }) => {
            return Ok(Err(findings.into_iter().map(|it| it.message).collect()));
        }
        Err(_) => return Err(Error::Bug("A commit".into())),
    };
    let essence = |it: &ObjectId| {
        Ok::<_, Error>((repo.resolve(&format!("{it}^"))?, repo.tree_of(it)?, repo.message(it)?))
    };
    let kept = repo.resolve(name)?;
    let mut commit = &new;
    for old in [on_branch].into_iter().chain(&kept) {
        if essence(old)? == essence(&new)? {
            commit = old;
        }
    }
    repo.keep(name, commit, parent)?;
    Ok(Ok(commit.clone()))
}

/// Runs every check that a merge requires. The inner error describes the first failure.
pub(super) fn verify<'a>(
    queue: &QueueContext,
    (base, commit): (&ObjectId, &ObjectId),
    landed: impl Iterator<Item = &'a Landed>,
    merged: &'a [Arc<Packet>],
) -> Result<Result<Verified, String>> {
    let shards = shards::split(queue, landed.map(|(entry, _)| &entry.packet), merged);
    let verified = shards::verify(queue, &shards, (base, commit), Retry::Once, "the merge")?;
    Ok(verified.map_err(|(_, _, failure)| {
        let finding = failure.finding(Gate::Checks, "");
        let cause = format!("{}\n{}", finding.message, finding.evidence.unwrap_or_default());
        Secrets::new(queue.checks, base).hide(cause.trim_end())
    }))
}
