//! The summary of a run, which a person reads afterwards.
//!
//! It is Markdown, so each line that holds others' words goes through [`plain_line`], once.

mod feedback;

use jiff::Timestamp;

use super::{PacketState, PacketView, RunView, evidence, spending};
use crate::base::money::cost;
use crate::base::time_spent::TimeSpent;
use crate::learning::friction::Escalation;
use crate::result::WorkerReport;
use crate::run::event::{Bookkeeping, Ending, LessonUpdate, Tick};
use crate::run::state::{Attempt, PacketProgress, Phase, State};
use crate::text::{code, count, fenced, list_some, one_line, plain_line, plain_lines, printable};

/// Summarizes the run in one line, as in "3 of 5 packets landed, merged into main".
pub fn headline(view: &RunView) -> String {
    let landed = view.packets.iter().filter(|packet| packet.state == PacketState::Done);
    let committed = landed.clone().filter(|packet| packet.commit.is_some());
    let unmerged = committed.clone().filter(|packet| !packet.merged).count();
    let landed = landed.count();
    let [target, branch] =
        [&view.target, &view.branch].map(|name| name.as_deref().unwrap_or_default());
    let place = match unmerged {
        0 if committed.count() == 0 => String::new(),
        0 => format!(", merged into {target}"),
        _ => format!(", {unmerged} on {branch} and not merged"),
    };
    let all = view.packets.iter().filter(|packet| packet.replaced_by.is_empty()).count();
    format!("{landed} of {} landed{place}", count(all, "packet"))
}

/// What the run is about, in a few words.
pub fn subject(state: &State) -> String {
    let task = state.session.policy.task.as_ref().map(|permissions| permissions.name.as_str());
    let only_packet = match state.plan.packets.as_slice() {
        [packet] => Some(packet.title()),
        _ => None,
    };
    let file = state.source.as_deref().and_then(|path| path.rsplit('/').next());
    let first_added = state.worklist.planned().next().filter(|_| state.is_fed);
    let words = task.or(state.plan.goal.as_deref()).or(only_packet).or(file);
    let words = words.or(first_added.map(|progress| progress.packet.title()));
    one_line(words.unwrap_or(state.run.as_str()), 200)
}

/// Describes a tick, as in "a, b in TODO.md (commit 1a2b3c4)".
pub fn describe_tick(tick: &Tick) -> String {
    let commit = tick.commit.as_ref();
    let how = commit.map_or("in place".into(), |commit| format!("commit {}", commit.short()));
    format!("{} in {} ({how})", list_some(tick.items.iter(), 20), printable(&tick.list))
}

/// Describes a lesson update, as in "2 added and 1 dropped in dualloop.md (commit 1a2b3c4)".
pub fn describe_lesson_update(
    LessonUpdate { file, added, removed, commit }: &LessonUpdate,
) -> String {
    let (added, removed, file) = (added.len(), removed.len(), printable(file.as_str()));
    let commit = commit.as_ref().map(|commit| format!(" (commit {})", commit.short()));
    format!("{added} added and {removed} dropped in {file}{}", commit.unwrap_or_default())
}

/// Renders `summary.md`: what landed on what evidence, what did not and why, and the cost.
pub fn handoff(state: &State, escalations: &[Escalation], now: Timestamp) -> String {
    let view = RunView { escalations: escalations.to_vec(), ..RunView::new(state, false, now) };
    format!("{}\n{}\n", render(state, &view), feedback::survey(state, escalations))
}

/// Renders the summary for other people, without what concerns only the user's own machine.
pub(crate) fn public_summary(state: &State, now: Timestamp) -> String {
    let view = RunView::new(state, false, now);
    render(state, &RunView { notices: Vec::new(), next: Vec::new(), ..view })
}

fn render(state: &State, view: &RunView) -> String {
    let mut blocks = vec![format!("# Run {}", state.run)];
    blocks.extend(state.plan.goal.as_deref().map(plain_lines));
    blocks.push(format!("{}. Total: {}.", plain_line(&headline(view)), cost(&view.usage)));
    blocks.extend(view.reason.as_deref().map(explanation));
    blocks
        .extend((state.time != TimeSpent::default()).then(|| plain_line(&state.time.to_string())));
    if let Some(verified) = &state.session.recheck {
        let checks = count(verified.build().checks.len(), "check");
        let commit = verified.commit().short();
        blocks.push(format!("At the end, {checks} ran in a clean checkout of {commit}."));
    }
    blocks.extend(state.bookkeeping.made.iter().map(|bookkeeping| match bookkeeping {
        Bookkeeping::Tick(tick) => format!("Ticked off: {}.", plain_line(&describe_tick(tick))),
        Bookkeeping::Lessons(update) => {
            format!("Lessons: {}.", plain_line(&describe_lesson_update(update)))
        }
    }));
    let sandbox = state.session.policy.sandbox.as_ref();
    blocks.extend(
        sandbox.map(|level| {
            format!("Writes were confined by {level}, or by the agent's own sandbox.")
        }),
    );
    let (landed, others): (Vec<_>, Vec<_>) = view
        .packets
        .iter()
        .filter(|packet| packet.replaced_by.is_empty())
        .partition(|packet| packet.state == PacketState::Done);
    for (heading, packets) in [("Landed", landed), ("Not landed", others)] {
        blocks.extend((!packets.is_empty()).then(|| format!("## {heading}")));
        for packet in packets {
            blocks
                .extend(state.worklist.find(packet.id.as_str()).map(|p| packet_section(packet, p)));
        }
    }
    if !view.models.is_empty() {
        blocks.push(format!("## By model\n\n{}", spending::table(&view.models)));
    }
    let steps = view.next.iter().map(|step| format!("{}: {}", code(&step.command), step.purpose));
    for (heading, items) in [
        ("Notices", view.notices.iter().map(|notice| one_line(notice, 500)).collect::<Vec<_>>()),
        (
            "Replanning and advice",
            state.worklist.planned().flat_map(|p| help_given(state, p)).collect(),
        ),
        (
            "Work that workers suggest, for you to decide on",
            remarks(state, |report| &report.suggestions),
        ),
        (
            "Friction that keeps coming back, for `dualloop improve`",
            view.escalations.iter().map(Escalation::to_string).collect(),
        ),
        ("What to do next", steps.collect()),
    ] {
        if !items.is_empty() {
            let items: Vec<_> = items.iter().map(|item| plain_line(item)).collect();
            blocks.push(format!("## {heading}\n\n- {}", items.join("\n- ")));
        }
    }
    blocks.join("\n\n") + "\n"
}

/// Renders a reason as Markdown. Its first line is a sentence, and any others are a command's
/// output.
fn explanation(reason: &str) -> String {
    match printable(reason).trim().split_once('\n') {
        Some((sentence, output)) => format!("{}\n\n{}", plain_line(sentence), fenced(output)),
        None => plain_line(reason),
    }
}

pub(crate) fn packet_section(packet: &PacketView, progress: &PacketProgress) -> String {
    let mut facts = Vec::new();
    match (&packet.commit, &packet.reason) {
        (Some(commit), _) => facts.push(format!("Commit {}", commit.short())),
        (None, Some(reason)) => {
            facts.push(format!("{}: {}", packet.state, one_line(reason, 1_000)))
        }
        (None, None) => facts.push(packet.state.to_string()),
    }
    if let Some(agent) = &packet.agent {
        let counted: Vec<_> = progress.attempts.iter().filter(|attempt| attempt.counts()).collect();
        let by_agent = counted.chunk_by(|a, b| a.dispatch.agent == b.dispatch.agent);
        let by_agent: Vec<_> = by_agent
            .map(|tries| {
                format!("{} by {}", count(tries.len(), "attempt"), tries[0].dispatch.agent)
            })
            .collect();
        let effort =
            if by_agent.is_empty() { format!("Begun by {agent}") } else { by_agent.join(", ") };
        facts.push(format!("{effort}, {}", cost(&packet.usage)));
    }
    facts.extend(
        progress.summary().map(|text| format!("The worker says: {}", one_line(text, 1_000))),
    );
    let took = list_some(packet.took.iter().map(|path| code(path)), 50);
    facts.extend((!took.is_empty()).then(|| format!("Beyond its own files, it changed {took}")));
    let mut facts: Vec<_> = facts.iter().map(|fact| plain_line(fact)).collect();
    if progress.phase.is_landed() {
        facts.extend(evidence::sentences(progress).iter().map(|fact| evidence::markdown(fact)));
    }
    facts.extend(packet.findings.iter().map(|finding| {
        let message = plain_line(&one_line(&finding.message, 500));
        format!("Attempt {}, {} ({}): {message}", finding.attempt, finding.severity, finding.gate)
    }));
    let heading = plain_line(&format!("{}: {}", packet.id, packet.title));
    let offer =
        packet.offer.as_ref().map(|offer| format!("\n\n{}", fenced(offer.details.trim_end())));
    format!("### {heading}\n\n- {}{}", facts.join("\n- "), offer.unwrap_or_default())
}

fn remarks(state: &State, kind: fn(&WorkerReport) -> &Vec<String>) -> Vec<String> {
    let mut lines = Vec::new();
    for progress in state.worklist.all() {
        let worker_results =
            progress.attempts.iter().filter_map(|attempt| attempt.worker_result.as_ref());
        let reported = worker_results.flat_map(|worker_result| kind(&worker_result.report));
        lines.extend(
            reported.map(|text| format!("{}: {}", progress.packet.id, one_line(text, 500))),
        );
    }
    lines.dedup();
    lines
}

/// Lists what the council and the planner did for a packet.
fn help_given(state: &State, progress: &PacketProgress) -> Vec<String> {
    let advice = progress.advice.iter().flatten();
    let mut lines: Vec<_> =
        advice.map(|given| format!("{} advised: {}", given.agent, given.text)).collect();
    let own = progress.answers.iter().filter(|a| a.by_planner && progress.replanned_at.is_some());
    lines.extend(own.map(|answer| match list_some(&answer.files, 10) {
        files if files.is_empty() => format!("the planner answered: {}", answer.text),
        files => format!("the planner gave it {files}: {}", answer.text),
    }));
    if progress.phase == Phase::Replaced {
        let parts = progress.replacements.iter().map(|&part| &state.worklist[part].packet.id);
        let cause = match progress.latest().and_then(Attempt::ending) {
            Some(Ending::Blocked { question }) => {
                format!("it asked \"{}\"", one_line(question, 200))
            }
            _ => "its last attempt failed".to_owned(),
        };
        lines.push(format!("the planner replaced it with {} after {cause}", list_some(parts, 20)));
    }
    lines.iter().map(|line| format!("{}: {}", progress.packet.id, one_line(line, 600))).collect()
}

/// Renders the run's entry in the day's agenda: a heading's text and a list.
pub fn agenda_entry(state: &State, now: Timestamp) -> String {
    let view = RunView::new(state, false, now);
    let headline = plain_line(&headline(&view));
    let mut text = format!("Run {}\n\n- {headline}; {}\n", state.run, cost(&view.usage));
    let mut packets: Vec<_> = view.packets.iter().collect();
    packets.sort_by_key(|packet| packet.state == PacketState::Done);
    for packet in packets.into_iter().take(20) {
        let reason = one_line(packet.reason.as_deref().unwrap_or(&packet.title), 300);
        let line = plain_line(&format!("{} ({}): {reason}", packet.id, packet.state));
        text += &format!("- {line}\n");
    }
    text
}
