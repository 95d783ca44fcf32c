//! Describes a stuck packet in Markdown, for the planner or the council.

use super::{answer, bullets, findings, summarize_attempt};
use crate::run::state::{PacketProgress, State};
use crate::text::{code, fenced, list_some, one_line};

const MAX_OTHERS: usize = 60;

pub(crate) fn case_report(state: &State, progress: &PacketProgress) -> String {
    let packet = &progress.packet;
    let paths = |patterns: &[_]| list_some(patterns, 40);
    let rejected: Vec<_> = progress.attempts.iter().filter(|a| a.is_rejected()).collect();
    let is_other =
        |other: &&PacketProgress| other.number != progress.number && !other.is_superseded();
    let mut others: Vec<_> = state.worklist.planned().filter(is_other).collect();
    others.sort_by_key(|other| !other.phase.is_open());
    let others =
        others.into_iter().take(MAX_OTHERS).map(|PacketProgress { packet, phase, .. }| {
            let status = if phase.is_landed() {
                "landed"
            } else if phase.is_open() {
                "open"
            } else {
                "failed"
            };
            let (title, files) =
                (one_line(packet.title(), 100), list_some(packet.files.patterns(), 6));
            format!("{} ({status}): {title}. Files: {files}", code(packet.id.as_str()))
        });
    let checks = packet.checks.iter().chain(&state.session.policy.project_checks);
    let sections = [
        ("Its files", paths(packet.files.patterns())),
        ("Its checks", checks.map(|check| fenced(check)).collect::<Vec<_>>().join("\n\n")),
        ("Its criteria", bullets(packet.criteria.iter().cloned())),
        ("Its worker's question", progress.phase.question().unwrap_or_default().to_owned()),
        ("Files that its worker asks for", paths(&progress.needs.files)),
        ("Its failed attempts", bullets(rejected.iter().copied().map(summarize_attempt))),
        ("The run's other packets", bullets(others)),
    ];
    let mut blocks = vec![format!("## The packet {}\n\n{}", code(packet.id.as_str()), packet.task)];
    let filled = sections.iter().filter(|(_, text)| !text.is_empty());
    blocks.extend(filled.map(|(heading, text)| format!("## {heading}\n\n{text}")));
    blocks.extend(progress.answers.iter().map(answer));
    blocks.extend(
        rejected
            .last()
            .map(|attempt| findings(&attempt.findings, "why it last failed"))
            .unwrap_or_default(),
    );
    blocks.join("\n\n")
}
