//! The supervisor's decisions. Each is journalled as an event before anything is done about it.

use jiff::{SignedDuration, Timestamp};

use super::dispatch::{self, Next};
use super::event::{Ending, Event, Halt, Pause};
use super::placement::pause_key;
use super::state::{Attempt, PacketProgress, Phase, State};
use super::{broken_base, budget, consult, grant, queue, review};
use crate::base::agent::{Outage, OutageKind, Role};
use crate::text::count;

/// The most times in a row that a worker's process may be lost. A power cut costs no attempt, but a
/// worker that keeps killing its own shim must not run for ever.
const MAX_LOSSES: usize = 3;
const FIRST_BACK_OFF: SignedDuration = SignedDuration::from_secs(15);
const LONGEST_BACK_OFF: SignedDuration = SignedDuration::from_mins(15);
/// The most outages in a row, about three hours of back-off. After that the agent waits for the
/// user.
const MAX_OUTAGES: u32 = 18;

/// The next decision that the state calls for. Apply it and ask again, until there is none.
pub fn decide(state: &State, now: Timestamp) -> Option<Event> {
    out_of_time(state, now)
        .or_else(|| queue::shelve(state))
        .or_else(|| broken_base::next(state))
        .or_else(|| consult::next(state, now))
        .or_else(|| state.worklist.active().find_map(|progress| follow_up(state, progress, now)))
        .or_else(|| skip(state))
        .or_else(|| queue::follow(state, now))
        .or_else(|| start(state, now))
        .or_else(|| queue::enqueue(state, now))
}

fn out_of_time(state: &State, now: Timestamp) -> Option<Event> {
    let session = &state.session;
    let due = session.policy.deadline.is_some_and(|deadline| now >= deadline);
    (due && matches!(session.halt, None | Some(Halt::Budget)) && state.worklist.has_open())
        .then_some(Event::Halted { cause: Halt::MaxTime })
}

/// Decides the next step for a packet whose attempt is over.
fn follow_up(state: &State, progress: &PacketProgress, now: Timestamp) -> Option<Event> {
    let packet = progress.number;
    if progress.phase != Phase::Returned {
        return None;
    }
    if let Some(reason) = progress.dropped.clone() {
        return Some(Event::Skipped { packet, reason });
    }
    if progress.retired {
        let reason = match state.worklist.find(progress.packet.id.as_str()) {
            Some(holder) if holder.number != packet => "Its task was changed, so it starts afresh.",
            _ => "The plan no longer has it.",
        };
        return Some(Event::Skipped { packet, reason: reason.into() });
    }
    if state.next_role(progress).is_none() {
        return Some(match progress.has_changes() || progress.is_unchanged() {
            true => grant::land_or_ask(progress),
            false => Event::Concluded { packet },
        });
    }
    let latest = progress.call()?;
    if let (Some(_), Some(Ending::Blocked { question })) = (&progress.query, latest.ending()) {
        return Some(Event::Failed { packet, reason: question.clone() });
    }
    if let Some(Ending::Unavailable(outage)) = latest.ending() {
        let agent = &latest.dispatch.agent;
        let agent = if outage.of_one_model { agent.to_string() } else { agent.name.clone() };
        let agent = pause_key(&agent, latest.dispatch.node.as_ref());
        return Some(Event::Paused { packet, pause: pause(state, &agent, outage, now), agent });
    }
    if progress.losses(state.session.number) >= MAX_LOSSES {
        let reason =
            format!("Its process was killed {MAX_LOSSES} times in a row, not by dualloop.");
        return Some(Event::Failed { packet, reason });
    }
    let was_judged = progress.latest().is_some_and(Attempt::is_rejected);
    if state.session.is_cut_short() && !was_judged {
        return Some(Event::Requeued { packet });
    }
    let Some(agent) = state.next_agent(progress) else {
        return consult::rewrite(state, progress).or_else(|| Some(give_up(state, progress)));
    };
    if let Some(consulted) = consult::council(state, progress) {
        return Some(consulted);
    }
    let may_go_on = state.session.may_call_agents()
        && !budget::is_spent(state)
        && !budget::must_wait(state, progress)
        && state.worklist.after(packet).all(|other| other.phase.is_landed())
        && state.awaited_fixer(progress).is_none()
        && dispatch::is_within_share(state, progress)
        && state.worklist.holder(packet).is_none();
    match progress.slot.clone().filter(|slot| may_go_on && state.may_stay_in(slot, progress, now)) {
        Some(slot) => dispatch::correction(state, progress, slot, agent),
        None => Some(Event::Requeued { packet }),
    }
}

pub(crate) fn give_up(state: &State, progress: &PacketProgress) -> Event {
    if let Some(attempt) =
        progress.latest().filter(|_| state.next_role(progress) == Some(Role::Reviewer))
    {
        return Event::Failed { packet: progress.number, reason: review::no_verdict(attempt) };
    }
    let rejected = progress.attempts.iter().rfind(|attempt| attempt.is_rejected());
    let findings = rejected.into_iter().flat_map(|attempt: &Attempt| &attempt.findings);
    let worst = findings.rev().max_by_key(|finding| finding.severity);
    let cause = worst.map_or("", |finding| &finding.message);
    let reason = format!("Gave up after {}. {cause}", count(progress.spent().count(), "attempt"));
    Event::Failed { packet: progress.number, reason }
}

fn pause(state: &State, agent: &str, outage: &Outage, now: Timestamp) -> Pause {
    if let Some(pause) = state.session.pauses.get(agent).filter(|pause| pause.holds_at(now)) {
        return pause.clone();
    }
    let outages = state.session.outages.get(agent).copied().unwrap_or(0);
    let back_off = (FIRST_BACK_OFF * (1 << outages.min(10))).min(LONGEST_BACK_OFF);
    let until = match outage.kind {
        OutageKind::LimitUntil(reset) if reset > now && outages == 0 => Some(reset),
        // An agent that keeps reporting an imminent reset must not be retried at once.
        OutageKind::LimitUntil(reset) if reset > now => {
            now.checked_add(back_off).ok().map(|earliest| earliest.max(reset))
        }
        OutageKind::NeedsUser => None,
        OutageKind::LimitUntil(_) | OutageKind::Passing => {
            now.checked_add(back_off).ok().filter(|_| outages < MAX_OUTAGES)
        }
    };
    Pause { until, reason: outage.message.clone() }
}

fn skip(state: &State) -> Option<Event> {
    let (progress, cause) = state.worklist.to_skip()?;
    let what = if matches!(cause.phase, Phase::Failed { .. }) { "failed" } else { "was skipped" };
    let reason = format!("It comes after `{}`, which {what}.", cause.packet.id);
    Some(Event::Skipped { packet: progress.number, reason })
}

fn start(state: &State, now: Timestamp) -> Option<Event> {
    match dispatch::next(state, now) {
        Next::Unshelve(progress) => Some(grant::land_or_ask(progress)),
        Next::Unplaced(reason) => Some(Event::Unplaced { reason }),
        Next::Start(_) if budget::is_spent(state) => Some(Event::Halted { cause: Halt::Budget }),
        Next::Start(progress) => match state.next_agent(progress) {
            Some(agent) => dispatch::first(state, progress, agent, now),
            // The settings now allow fewer attempts than it has had.
            None => Some(give_up(state, progress)),
        },
        Next::Checkpoint | Next::Busy | Next::Paused | Next::Nothing => None,
    }
}
