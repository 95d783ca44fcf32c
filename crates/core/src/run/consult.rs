//! Decides when a stuck packet goes to the planner or the council, and acts on their answer.

use jiff::{SignedDuration, Timestamp};

use super::decide::give_up;
use super::event::{Advice, Event, ReplanOutcome};
use super::prompt::case_report;
use super::query::{Query, QueryPurpose, StuckPacket};
use super::replan;
use super::state::{PacketProgress, Phase, State};
use crate::base::agent::Role;
use crate::base::scope::Pattern;
use crate::result::Needs;
use crate::text::{code, list_some, shorten};

/// The most replans for one of the user's packets, its replacements included.
const MAX_REPLANS: u32 = 2;
/// How often a worker is granted files for the asking. Each time costs a call, and no attempt.
const MAX_GRANTS: usize = 3;
const FAILURES_BEFORE_COUNCIL: usize = 2;
/// The longest agent pause that the user's own query waits out, since the user is waiting for it.
const MAX_USER_QUERY_PAUSE: SignedDuration = SignedDuration::from_mins(5);
const MAX_ADVICE: usize = 6_000;

/// Returns the next decision about an open query or a waiting packet.
pub(crate) fn next(state: &State, now: Timestamp) -> Option<Event> {
    let mut waiting = state.worklist.waiting();
    (state.worklist.open_queries().find_map(|query| cancel_query(state, query, now)))
        .or_else(|| waiting.find_map(|progress| handle_waiting(state, progress)))
}

/// Sends a packet's question to the planner, or acts on its queries once they have all ended.
fn handle_waiting(state: &State, progress: &PacketProgress) -> Option<Event> {
    let Phase::Consulting { question } = &progress.phase else {
        let is_for_the_user = progress.awaits_acceptance() || progress.awaits_grant();
        let is_for_the_planner = state.session.may_call_agents() && !is_for_the_user;
        let event = grant_free_files(state, progress).or_else(|| replan(state, progress));
        return event.filter(|_| is_for_the_planner);
    };
    let queries = progress.queries.iter().map(|&query| &state.worklist[query]);
    if queries.clone().any(|query| query.phase.is_open()) {
        return None;
    }
    let first = queries.clone().next()?;
    Some(match first.query.as_ref()?.role() {
        Role::Planner => replanned(state, progress, question.as_deref(), first),
        Role::Council | Role::Task | Role::Implementer | Role::Reviewer => {
            Event::Advised { packet: progress.number, advice: queries.filter_map(advice).collect() }
        }
    })
}

/// Grants the files that a worker has asked for, if its packet is not closed and it needs nothing
/// that only the user can grant.
fn grant_free_files(state: &State, progress: &PacketProgress) -> Option<Event> {
    let (packet, Needs { files, allow }) = (&progress.packet, &progress.needs);
    let is_free = |file: &Pattern| {
        !state.protected().overlaps(file) && Some(file.as_str()) != state.plan.list.as_deref()
    };
    let is_due = !packet.open.is_closed()
        && allow.iter().all(|it| packet.allow.contains(it))
        && files.iter().all(is_free)
        && !files.iter().all(|file| packet.files.covers(file))
        && progress.answers.iter().filter(|it| it.by_planner).count() < MAX_GRANTS;
    is_due.then(|| {
        let text =
            format!("You may change {}.", list_some(files.iter().map(|it| code(it.as_str())), 50));
        let remedy = ReplanOutcome::Answer { text, files: files.clone() };
        Event::Replanned { packet: progress.number, remedy }
    })
}

/// Sends a packet that has used its last attempt to be rewritten, once.
pub(crate) fn rewrite(state: &State, progress: &PacketProgress) -> Option<Event> {
    let is_rejected =
        progress.query.is_none() && state.next_role(progress) == Some(Role::Implementer);
    replan(state, progress).filter(|_| is_rejected && !state.worklist[progress.root].was_rewritten)
}

fn replan(state: &State, progress: &PacketProgress) -> Option<Event> {
    let planner = &state.session.policy.planner;
    let is_new = progress.replanned_at != Some(progress.latest()?.number);
    (!planner.is_empty() && is_new && state.worklist[progress.root].replans < MAX_REPLANS).then(
        || {
            let query = Query {
                purpose: QueryPurpose::Replan(case(state, progress)),
                agent: planner.clone(),
            };
            Event::Consulted { queries: vec![query] }
        },
    )
}

/// Consults the council about a packet that keeps failing. Each member gets a query of its own, so
/// that they work in parallel and none sees another's answer.
pub(crate) fn council(state: &State, progress: &PacketProgress) -> Option<Event> {
    let members = &state.session.policy.council;
    let is_due = !members.is_empty()
        && progress.query.is_none()
        && progress.advice.is_none()
        && progress.latest()?.is_rejected()
        && progress.spent().count() >= FAILURES_BEFORE_COUNCIL;
    is_due.then(|| {
        let purpose = QueryPurpose::Diagnose(case(state, progress));
        let query =
            |member: &_| Query { purpose: purpose.clone(), agent: vec![Clone::clone(member)] };
        Event::Consulted { queries: members.iter().map(query).collect() }
    })
}

fn case(state: &State, progress: &PacketProgress) -> StuckPacket {
    StuckPacket {
        subject: progress.number,
        case_report: case_report(state, progress),
        work: progress.work().cloned(),
    }
}

/// Whether the packet that a query is about has gone on without its answer.
pub(crate) fn is_obsolete(state: &State, query: &PacketProgress) -> bool {
    query.case().map(|case| &state.worklist[case.subject]).is_some_and(|subject| {
        !matches!(subject.phase, Phase::Consulting { .. })
            || !subject.queries.contains(&query.number)
    })
}

/// Ends a query that is obsolete, or whose agent is paused for too long. A packet should not wait
/// for a login that only its query needs, nor the user for an answer that is hours away.
fn cancel_query(state: &State, query: &PacketProgress, now: Timestamp) -> Option<Event> {
    let packet = query.number;
    if !matches!(query.phase, Phase::Queued | Phase::Returned) {
        return None;
    }
    if is_obsolete(state, query) {
        return Some(Event::Skipped {
            packet,
            reason: "Its packet has gone on without it.".into(),
        });
    }
    let pause = state.pause(query, now).filter(|_| state.next_role(query).is_some())?;
    let is_too_long = match (query.case(), pause.until) {
        (Some(_), until) => until.is_none() || state.next_role(query) == Some(Role::Council),
        (None, until) => {
            until.is_some_and(|until| until.duration_since(now) > MAX_USER_QUERY_PAUSE)
        }
    };
    is_too_long.then(|| Event::Failed { packet, reason: pause.to_string() })
}

fn advice(query: &PacketProgress) -> Option<Advice> {
    let text = query.summary().filter(|_| query.phase == Phase::Concluded)?;
    Some(Advice { agent: query.latest()?.dispatch.agent.clone(), text: shorten(text, MAX_ADVICE) })
}

/// Turns the result of the planner's query into the decision about the stuck packet.
fn replanned(
    state: &State,
    stuck: &PacketProgress,
    question: Option<&str>,
    query: &PacketProgress,
) -> Event {
    let worker_result = query.latest().and_then(|attempt| attempt.worker_result.as_ref());
    // Validated again, since the run has moved on while the answer was being verified.
    let remedy = match (&query.phase, worker_result) {
        (Phase::Concluded, Some(worker_result)) => {
            replan::remedy(state, stuck.number, &worker_result.report)
                .map_err(|fault| fault.message)
        }
        (Phase::Failed { reason }, _) => Err(reason.clone()),
        _ => Err(String::new()),
    };
    let remedy = match (remedy, question) {
        (Ok(ReplanOutcome::Refer { question: planners, needs }), Some(workers)) => {
            ReplanOutcome::Refer { question: format!("{workers} {planners}"), needs }
        }
        (Ok(remedy), _) => remedy,
        (Err(why), Some(question)) => ReplanOutcome::Refer {
            question: format!("{question} The planner could not settle that: {why}"),
            needs: stuck.needs.clone(),
        },
        (Err(_), None) => return give_up(state, stuck),
    };
    Event::Replanned { packet: stuck.number, remedy }
}
