//! When a packet in trouble goes to the planner or the council, and what follows from their answer.

use jiff::{SignedDuration, Timestamp};

use super::decide::give_up;
use super::event::{Advice, Event, Remedy};
use super::prompt::dossier;
use super::query::{Case, Errand, Purpose};
use super::replan;
use super::state::{Phase, Progress, State};
use crate::base::agent::Role;
use crate::text::shorten;

/// For each packet of the user's, its replacements included.
const MAX_REPLANS: u32 = 2;
const FAILURES_BEFORE_COUNCIL: usize = 2;
/// With an errand of their own, which is all that they are waiting for.
const USERS_PATIENCE: SignedDuration = SignedDuration::from_mins(5);
const MAX_ADVICE: usize = 6_000;

pub(crate) fn next(state: &State, now: Timestamp) -> Option<Event> {
    let mut waiting = state.worklist.waiting();
    (state.worklist.open_errands().find_map(|errand| call_off(state, errand, now)))
        .or_else(|| waiting.find_map(|progress| attend(state, progress)))
}

fn attend(state: &State, progress: &Progress) -> Option<Event> {
    let Phase::Consulting { question } = &progress.phase else {
        let is_for_the_planner = state.session.halt.is_none() && !progress.awaits_acceptance();
        return replan(state, progress).filter(|_| is_for_the_planner);
    };
    let errands = progress.errands.iter().map(|&errand| &state.worklist[errand]);
    if errands.clone().any(|errand| errand.phase.is_open()) {
        return None;
    }
    let first = errands.clone().next()?;
    Some(match first.errand.as_ref()?.role() {
        Role::Planner => replanned(state, progress, question.as_deref(), first),
        Role::Council | Role::Task | Role::Implementer | Role::Reviewer => {
            Event::Advised { packet: progress.number, advice: errands.filter_map(advice).collect() }
        }
    })
}

/// Sends a packet that has used its last attempt to be rewritten, once.
pub(crate) fn rewrite(state: &State, progress: &Progress) -> Option<Event> {
    let is_rejected =
        progress.errand.is_none() && state.next_role(progress) == Some(Role::Implementer);
    replan(state, progress).filter(|_| is_rejected && !state.worklist[progress.root].was_rewritten)
}

fn replan(state: &State, progress: &Progress) -> Option<Event> {
    let planner = &state.session.policy.planner;
    let is_new = progress.replanned_at != Some(progress.latest()?.number);
    (!planner.is_empty() && is_new && state.worklist[progress.root].replans < MAX_REPLANS).then(
        || {
            let errand =
                Errand { purpose: Purpose::Replan(case(state, progress)), agent: planner.clone() };
            Event::Consulted { errands: vec![errand] }
        },
    )
}

/// Each member is an errand of its own, so they work side by side and none sees another's answer.
pub(crate) fn council(state: &State, progress: &Progress) -> Option<Event> {
    let members = &state.session.policy.council;
    let is_due = !members.is_empty()
        && progress.errand.is_none()
        && progress.advice.is_none()
        && progress.latest()?.is_rejected()
        && progress.spent().count() >= FAILURES_BEFORE_COUNCIL;
    is_due.then(|| {
        let purpose = Purpose::Diagnose(case(state, progress));
        let errand =
            |member: &_| Errand { purpose: purpose.clone(), agent: vec![Clone::clone(member)] };
        Event::Consulted { errands: members.iter().map(errand).collect() }
    })
}

fn case(state: &State, progress: &Progress) -> Case {
    Case {
        subject: progress.number,
        dossier: dossier(state, progress),
        work: progress.work().cloned(),
    }
}

/// Whether the packet that an errand is about has gone on without it.
pub(crate) fn is_moot(state: &State, errand: &Progress) -> bool {
    errand.case().map(|case| &state.worklist[case.subject]).is_some_and(|subject| {
        !matches!(subject.phase, Phase::Consulting { .. })
            || !subject.errands.contains(&errand.number)
    })
}

/// Nobody waits for a login that they do not need, or for an answer that is hours away.
fn call_off(state: &State, errand: &Progress, now: Timestamp) -> Option<Event> {
    let packet = errand.number;
    if !matches!(errand.phase, Phase::Queued | Phase::Returned) {
        return None;
    }
    if is_moot(state, errand) {
        return Some(Event::Skipped {
            packet,
            reason: "Its packet has gone on without it.".into(),
        });
    }
    let pause = state.pause(errand, now).filter(|_| state.next_role(errand).is_some())?;
    let is_hopeless = match (errand.case(), pause.until) {
        (Some(_), until) => until.is_none() || state.next_role(errand) == Some(Role::Council),
        (None, until) => until.is_some_and(|until| until.duration_since(now) > USERS_PATIENCE),
    };
    is_hopeless.then(|| Event::Failed { packet, reason: pause.to_string() })
}

fn advice(errand: &Progress) -> Option<Advice> {
    let text = errand.summary().filter(|_| errand.phase == Phase::Concluded)?;
    Some(Advice { agent: errand.latest()?.dispatch.agent.clone(), text: shorten(text, MAX_ADVICE) })
}

fn replanned(state: &State, stuck: &Progress, question: Option<&str>, errand: &Progress) -> Event {
    let harvest = errand.latest().and_then(|attempt| attempt.harvest.as_ref());
    // Judged again, since the run has moved on while its answer was audited.
    let remedy = match (&errand.phase, harvest) {
        (Phase::Concluded, Some(harvest)) => {
            replan::remedy(state, stuck.number, &harvest.report).map_err(|fault| fault.message)
        }
        (Phase::Failed { reason }, _) => Err(reason.clone()),
        _ => Err(String::new()),
    };
    let remedy = match (remedy, question) {
        (Ok(Remedy::Refer { question: planners, needs }), Some(workers)) => {
            Remedy::Refer { question: format!("{workers} {planners}"), needs }
        }
        (Ok(remedy), _) => remedy,
        (Err(why), Some(question)) => Remedy::Refer {
            question: format!("{question} The planner could not settle that: {why}"),
            needs: stuck.needs.clone(),
        },
        (Err(_), None) => return give_up(state, stuck),
    };
    Event::Replanned { packet: stuck.number, remedy }
}
