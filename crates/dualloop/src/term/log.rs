//! The scrolling log: a line for each event that matters to the user.

use dualloop_core::base::agent::Role;
use dualloop_core::base::check::BrokenCheck;
use dualloop_core::base::finding::Finding;
use dualloop_core::base::id::PacketNumber;
use dualloop_core::base::node::Node;
use dualloop_core::run::event::{
    Bookkeeping, Contents, Ending, Event, Halt, Pull, PullState, ReplanOutcome, Request, Withdrawal,
};
use dualloop_core::run::placement::version_mismatch;
use dualloop_core::run::state::State;
use dualloop_core::text::{count, list_some, one_line, quoted};
use dualloop_core::view::summary::{describe_lesson_update, describe_tick};
use dualloop_host::remote::VERSION;

use super::board::label;
use super::{Styled, Tone};

pub fn line(tone: Tone, verb: &str, subject: &str, rest: &str) -> Styled {
    let mut line = label(tone, verb);
    if !subject.is_empty() {
        line.add(Tone::Name, &format!("{subject} "));
    }
    line.plain(&one_line(rest, 400));
    line
}

pub fn lines(state: &State, event: &Event) -> Vec<Styled> {
    let id = |packet: &PacketNumber| state.worklist[*packet].packet.id.as_str();
    let of_run = |tone, verb, text: &str| vec![line(tone, verb, "", text)];
    let of_packet = |tone, verb, packet, text: &str| vec![line(tone, verb, id(packet), text)];
    let found = |packet, findings: &[Finding]| {
        let finding = |finding: &Finding| {
            let text = format!("({}) {}", finding.gate, finding.message);
            line(
                Tone::of_severity(finding.severity),
                &finding.severity.to_string(),
                id(packet),
                &text,
            )
        };
        findings.iter().map(finding).collect()
    };
    let is_review = |packet: &PacketNumber| {
        state.worklist[*packet].call().is_some_and(|call| call.review.is_some())
    };
    let is_query = |packet: &PacketNumber| state.worklist[*packet].query.is_some();
    match event {
        Event::SessionOpened { policy, .. } if !state.rules.lands || policy.without_agents => {
            Vec::new()
        }
        Event::AttemptStarted { packet, dispatch } if is_query(packet) => {
            let query = &state.worklist[*packet];
            let subject = query.case().map_or("", |case| id(&case.subject));
            of_run(
                Tone::Plain,
                "asking",
                &format!("{}: {} {subject}", dispatch.agent, query.packet.title()),
            )
        }
        Event::Advised { packet, advice } => {
            let given = advice
                .iter()
                .map(|advice| format!("by {}: {}", advice.agent, one_line(&advice.text, 100)));
            given.map(|text| line(Tone::Plain, "advised", id(packet), &text)).collect()
        }
        Event::Replanned { packet, remedy } => match remedy {
            ReplanOutcome::Answer { text, .. } => of_packet(Tone::Plain, "answered", packet, text),
            ReplanOutcome::Refer { question, .. } => {
                of_packet(Tone::Attention, "asks you", packet, question)
            }
            ReplanOutcome::Replace { packets } => {
                let parts = list_some(packets.iter().map(|part| &part.id), 20);
                of_packet(Tone::Plain, "replaced", packet, &format!("with {parts}"))
            }
        },
        Event::Skipped { packet, .. } if is_query(packet) => Vec::new(),
        Event::WorkerEnded { packet, .. } if is_query(packet) => Vec::new(),
        Event::SessionOpened { policy, .. } => {
            let added = state.worklist.planned().filter(|it| it.is_added).count();
            let (packets, slots) = (
                count(state.plan.packets.len() + added, "packet"),
                count(policy.slots as usize, "slot"),
            );
            let verb = if state.session.number == 1 { "run" } else { "resumed" };
            let here = if policy.nodes.is_some() { " here" } else { "" };
            of_run(Tone::Strong, verb, &format!("{}: {packets}, {slots}{here}", state.run))
        }
        Event::NodesSeen { nodes } if nodes.is_empty() => of_run(Tone::Attention, "nodes", "none"),
        Event::NodesSeen { nodes } => {
            let brief = |node: &Node| match node.draining {
                true => format!("{} (draining)", node.name),
                false => format!("{} ({})", node.name, count(node.slots as usize, "slot")),
            };
            let (same, others): (Vec<_>, Vec<_>) = nodes.iter().partition(|n| n.version == VERSION);
            let list = (!same.is_empty()).then(|| list_some(same.into_iter().map(brief), 12));
            let list = list.map(|list| line(Tone::Plain, "nodes", "", &list));
            let refusal =
                |node| line(Tone::Attention, "note", "", &version_mismatch(node, VERSION));
            list.into_iter().chain(others.into_iter().map(refusal)).collect()
        }
        Event::Baselined { broken, .. } => {
            let note = |check: &BrokenCheck| {
                let fixer = state.fixer_of(&check.command)?.packet.id.as_str();
                let text = format!("goes first, to fix the base: {}", check.account);
                Some(line(Tone::Attention, "note", fixer, &text))
            };
            broken.iter().filter_map(note).collect()
        }
        Event::Assigned { packet, checks } => {
            let checks = list_some(checks.iter().map(|check| quoted(check)), 5);
            of_packet(Tone::Attention, "note", packet, &format!("is also to make {checks} pass"))
        }
        Event::Unplaced { reason } => of_run(Tone::Attention, "waiting", reason),
        Event::FoundMerged { commits } => of_run(
            Tone::Faint,
            "done",
            &format!("{} already on {}", count(commits.len(), "packet"), state.target),
        ),
        Event::Withdrawn { packets, cause } => {
            let text = match cause {
                Withdrawal::OutOfPlan => "of the run's branch, as the plan no longer has it".into(),
                Withdrawal::OffBranch => format!("of {} by you", state.branch.name),
                Withdrawal::OffTarget => format!("of {} by you", state.target),
            };
            packets
                .iter()
                .flat_map(|packet| of_packet(Tone::Attention, "taken out", packet, &text))
                .collect()
        }
        Event::Halted { cause: Halt::Stop } => {
            of_run(Tone::Attention, "stopping", "the workers, and keeping their files")
        }
        Event::Noticed { notice }
        | Event::MergeRefused { contents: Contents::Tick | Contents::Lessons, reason: notice } => {
            of_run(Tone::Attention, "note", notice)
        }
        Event::AttemptStarted { packet, dispatch } if dispatch.role == Role::Reviewer => {
            of_packet(Tone::Plain, "reviewing", packet, &format!("by {}", dispatch.agent))
        }
        Event::WorkerEnded { packet, worker_result }
            if let Ending::NodeLost { cause } = &worker_result.ending =>
        {
            of_packet(Tone::Attention, "lost", packet, &format!("its node, at no cost. {cause}"))
        }
        Event::WorkerEnded { packet, worker_result } if is_review(packet) => {
            let findings = worker_result
                .report
                .findings
                .as_deref()
                .filter(|_| worker_result.ending == Ending::Claimed);
            let mut lines: Vec<_> = found(packet, findings.unwrap_or_default());
            if state.worklist[*packet].latest().is_some_and(|attempt| attempt.approved) {
                lines.extend(of_packet(Tone::Good, "approved", packet, ""));
            }
            lines
        }
        Event::AttemptStarted { packet, dispatch } => {
            let attempts = &state.worklist[*packet].attempts;
            let verb = match attempts.iter().nth_back(1) {
                None => "started",
                Some(previous) if previous.is_rejected() => "sent back",
                Some(_) => "goes on",
            };
            let number = attempts.len();
            let text = format!("attempt {number}, by {} in {}", dispatch.agent, dispatch.slot_id());
            of_packet(Tone::Plain, verb, packet, &text)
        }
        Event::WorkerEnded { packet, worker_result } => match &worker_result.ending {
            Ending::Claimed | Ending::ClaimedOnFullDisk => {
                let summary = worker_result.report.summary.as_deref().unwrap_or("done");
                of_packet(Tone::Faint, "claims", packet, &format!("\"{}\"", one_line(summary, 60)))
            }
            Ending::Blocked { question } => of_packet(Tone::Attention, "asks", packet, question),
            Ending::Lost => {
                of_packet(Tone::Faint, "lost", packet, "its process; its files are kept")
            }
            Ending::Broke
            | Ending::Interrupted
            | Ending::NodeLost { .. }
            | Ending::Forgot
            | Ending::Unavailable(_) => Vec::new(),
        },
        Event::GatesRan { packet, findings, .. } | Event::Rejected { packet, findings, .. } => {
            found(packet, findings)
        }
        Event::Asked { packet, question } => {
            of_packet(Tone::Attention, "asks you", packet, question)
        }
        Event::Paused { packet, pause, .. } => of_packet(
            Tone::Attention,
            "paused",
            packet,
            pause.to_string().trim_start_matches("Paused "),
        ),
        Event::Failed { packet, reason } => of_packet(Tone::Bad, "failed", packet, reason),
        Event::Skipped { packet, reason } => of_packet(Tone::Faint, "skipped", packet, reason),
        Event::Landed { commits, .. } => {
            let landed = commits.iter().map(|landing| {
                let title = state.worklist[landing.packet].packet.title();
                let text = format!("{} {}", landing.commit.short(), one_line(title, 72));
                line(Tone::Good, "landed", id(&landing.packet), &text)
            });
            landed.collect()
        }
        Event::Following { onto } => of_run(
            Tone::Plain,
            "following",
            &format!("{}, which moved to {}", state.target, onto.short()),
        ),
        Event::Merged { contents: Contents::Branch, commit } => {
            of_run(Tone::Good, "merged", &format!("{} is at {}", state.target, commit.short()))
        }
        Event::BookkeepingDone { update: Bookkeeping::Lessons(update) }
            if update.commit.is_some() =>
        {
            of_run(Tone::Good, "lessons", &describe_lesson_update(update))
        }
        Event::BookkeepingDone { update: Bookkeeping::Tick(tick) } if !tick.items.is_empty() => {
            of_run(Tone::Good, "ticked", &describe_tick(tick))
        }
        Event::PartMerged { commits } => {
            let last = commits.last().map_or("", |landing| landing.commit.short());
            of_run(Tone::Good, "merged", &format!("{} is at {last}", state.target))
        }
        Event::Added { packets, .. } | Event::PlanExtended { packets } => packets
            .iter()
            .map(|it| line(Tone::Plain, "added", it.id.as_str(), it.title()))
            .collect(),
        Event::TasksEdited { edits } => {
            let new = edits.iter().map(|edit| &edit.new);
            new.map(|it| line(Tone::Plain, "reworded", it.id.as_str(), it.title())).collect()
        }
        Event::Requested { packet, request: Request::Revise { text }, .. } => {
            of_packet(Tone::Plain, "revising", packet, &one_line(text, 100))
        }
        Event::Requested { packet, request: Request::Drop, .. } => {
            of_packet(Tone::Faint, "dropped", packet, "")
        }
        Event::FeedbackReceived { feedback, .. } => feedback
            .iter()
            .map(|it| line(Tone::Plain, "revising", id(&it.packet), &it.headline()))
            .collect(),
        Event::PullSeen(Pull { url, state: PullState::Merged { .. }, .. }) => {
            of_run(Tone::Good, "merged", &format!("{url}, on GitHub"))
        }
        Event::PullSeen(Pull { url, state: PullState::Closed, .. }) => {
            of_run(Tone::Attention, "closed", url)
        }
        // These show on the live board or in the closing report.
        Event::PlanFrozen { .. }
        | Event::Planned { .. }
        | Event::AgentsFound { .. }
        | Event::MergeRequested { .. }
        | Event::Discarded
        | Event::PartFailed { .. }
        | Event::Split { .. }
        | Event::PullSeen(_)
        | Event::Halted { .. }
        | Event::SessionClosed { .. }
        | Event::CheckoutInspected { .. }
        | Event::Consulted { .. }
        | Event::Concluded { .. }
        | Event::Inherited { .. }
        | Event::Requeued { .. }
        | Event::Requested { .. }
        | Event::Retried { .. }
        | Event::Timed { .. }
        | Event::Checked { .. }
        | Event::CandidateStacked(_)
        | Event::Cleared { .. }
        | Event::BatchFailed { .. }
        | Event::Shelved { .. }
        | Event::Unshelved { .. }
        | Event::Rebuilt { .. }
        | Event::CandidateQueued { .. }
        | Event::CandidateVerified { .. }
        | Event::BranchRenamed { .. }
        | Event::BranchEdited { .. }
        | Event::MergeBegan { .. }
        | Event::LessonsDue
        | Event::Merged { .. }
        | Event::BookkeepingDone { .. }
        | Event::MergeOvertaken { .. }
        | Event::MergeRefused { .. } => Vec::new(),
    }
}
