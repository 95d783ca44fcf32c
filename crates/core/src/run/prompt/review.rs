//! The text that a reviewer reads.

use super::{bullets, delivery};
use crate::base::path::RepoPath;
use crate::run::state::PacketProgress;
use crate::text::{code, fenced, list_some};

/// The largest diff to review, about 75,000 tokens. Beyond that a model skims, and its verdict is
/// worthless.
pub const MAX_DIFF_BYTES: usize = 300_000;

pub struct ReviewBriefing<'a> {
    pub progress: &'a PacketProgress,
    pub diff: &'a str,
    /// Changed files that are not in the diff: binary ones, and lock files.
    pub unshown: &'a [RepoPath],
    /// Where to write the result. `None` for an agent that cannot write files, and so answers in
    /// its last message.
    pub result_path: Option<&'a str>,
}

impl ReviewBriefing<'_> {
    pub fn render(&self) -> String {
        let packet = &self.progress.packet;
        // Only the user can change what the task means.
        let answers =
            self.progress.answers.iter().filter(|answer| !answer.by_planner).map(|answer| {
                format!("\n\nAsked \"{}\", the user said: {}", answer.question, answer.text)
            });
        let unshown = match list_some(self.unshown.iter().map(|path| code(path.as_str())), 50) {
            names if names.is_empty() => names,
            names => format!(
                "\nThese changed too, and are binary or generated: {names}. If a criterion rests on \
                 one, read it or say that you could not.\n"
            ),
        };
        format!(
            include_str!("review.md"),
            id = packet.id,
            task = answers.fold(packet.task.clone(), |task, answer| task + &answer),
            criteria = bullets(
                packet.criteria.iter().cloned().chain(["It does all that the task asks.".into()])
            ),
            unshown = unshown,
            diff = fenced(self.diff),
            delivery = delivery(self.result_path),
        )
    }
}
