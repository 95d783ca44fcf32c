//! `add`: hands packets to the running run, or to one that it starts in the background.
//!
//! The packets wait in the inbox until a supervisor has journalled or refused them, so a run that
//! is just ending loses none.

use std::time::{Duration, Instant};

use dualloop_core::base::id::{PacketId, RunId};
use dualloop_core::base::scope::{Protected, Scope};
use dualloop_core::config::Settings;
use dualloop_core::list::{ListContext, paths};
use dualloop_core::plan::{Packet, Plan};
use dualloop_core::run::event::{Event, Origin};
use dualloop_core::run::kind::RunKind;
use dualloop_core::run::state::State;
use jiff::Timestamp;

use super::steer::{self, CommandLine, Launch};
use crate::git::Repo;
use crate::runs;
use crate::runs::reconcile::MergeLookup;
use crate::store::inbox::{Addition, Inbox, Sent};
use crate::store::journal::Journal;
use crate::store::layout::Layout;
use crate::store::{input, lock};
use crate::sys::error::{Error, Result};

/// The hidden command that supervises what is added while no run takes it.
pub const FEED_COMMAND: &str = "__feed";
/// How long a running supervisor has to take an addition. It looks several times a second.
const PATIENCE: Duration = Duration::from_secs(3);
const POLL: Duration = Duration::from_millis(10);

/// The files that a task's words name, but for protected ones.
pub fn files_named_in(task: &str, repo: &Repo, settings: &Settings) -> Result<Scope> {
    let tracked = input::tracked(repo)?;
    let mut named =
        paths::named_in([task], &ListContext::new(None, tracked.split_terminator('\0')));
    named.retain(|pattern| !Protected(&settings.project.core).overlaps(pattern));
    Ok(Scope::new(named))
}

/// The plan's packets that the checked-out branch does not have yet.
pub fn unmerged(repo: &Repo, plan: Plan) -> Result<Vec<Packet>> {
    let ((target, base), now) = (repo.head()?, Timestamp::now());
    let (run, kind, branch) = (RunId::new(now, 0), RunKind::Plan, String::new());
    let mut state = State::new(Origin { run, kind, target, base: base.clone(), branch });
    state.apply(now, &Event::PlanFrozen { source: None, plan });
    MergeLookup::of_all(&state).ask(repo, &base)?.iter().for_each(|it| state.apply(now, it));
    let is_due = |id: &PacketId| state.worklist.find(id.as_str()).is_some_and(|it| !it.is_merged());
    let mut packets = state.plan.packets.clone();
    packets.retain_mut(|packet| {
        packet.after.retain(is_due);
        is_due(&packet.id)
    });
    Ok(packets)
}

/// A run that a packet has to join, and the ids that it comes after there. Those that are merged
/// already are left out.
pub fn dependencies(
    repo: &Repo,
    mut run: Option<RunId>,
    after: &[String],
) -> Result<(Option<RunId>, Vec<PacketId>)> {
    let mut ids = Vec::new();
    for id in after {
        let (_, state, packet) = runs::with_packet(repo, run.as_ref().map(RunId::as_str), id)?;
        if !state.worklist.final_replacement(packet).is_merged() {
            ids.push(state.worklist[packet].packet.id.clone());
            run = Some(state.run);
        }
    }
    Ok((run, ids))
}

/// An addition that is in the inbox, or has been taken from it.
pub struct Submitted {
    layout: Layout,
    sent: Sent,
}

pub fn submit(repo: &Repo, run: Option<RunId>, packets: Vec<Packet>) -> Result<Submitted> {
    let (layout, target) = (Layout::new(repo)?, repo.head()?.0);
    let sent = Inbox::new(&layout).add(&Addition { run, target, packets })?;
    let is_supervised = || lock::supervisor(&layout).is_some();
    let await_supervisor = || {
        let began = Instant::now();
        while sent.is_pending() && is_supervised() && began.elapsed() < PATIENCE {
            std::thread::sleep(POLL);
        }
    };
    await_supervisor();
    let feed = CommandLine::of(FEED_COMMAND);
    if sent.is_pending() && is_supervised() {
        steer::start(&layout, repo.root(), &feed)?;
    } else if sent.is_pending() {
        match steer::launch(&layout, repo.root(), &feed)? {
            Launch::Ended(reply) if sent.is_pending() => {
                sent.remove()?;
                return Err(Error::Usage(
                    reply.remarks.trim().trim_start_matches("error: ").into(),
                ));
            }
            Launch::Ended(_) | Launch::Running { .. } => await_supervisor(),
        }
    }
    Ok(Submitted { layout, sent })
}

impl Submitted {
    /// The run that has taken it. `None` while it waits for another run to end.
    pub fn run(&self) -> Result<Option<RunId>> {
        if self.sent.is_pending() {
            return Ok(None);
        }
        if let Some(reason) = self.sent.take_refusal()? {
            return Err(Error::Usage(reason));
        }
        let journal = Journal::read(&self.layout)?;
        let run = journal.map(|it| it.run_that_took(&self.sent.id())).transpose()?.flatten();
        run.map(Some).ok_or_else(|| {
            Error::Usage("the task was removed from the inbox. Add it again.".into())
        })
    }
}
