//! The title and body of a pull request, and the replies to its reviewers.

use jiff::Timestamp;

use super::{solved, without_closing_words};
use crate::base::id::{ObjectId, PacketNumber};
use crate::commit::without_instructions;
use crate::run::state::{PacketProgress, State};
use crate::text::{count, one_line, pattern, plain_line, plain_lines, printable, shorten};
use crate::view::PacketView;
use crate::view::summary::{packet_section, public_summary};

/// GitHub's limit is 65,536 characters. That many bytes are within it, however GitHub counts.
const MAX_BODY_BYTES: usize = 65_536;
const MAX_TITLE: usize = 200;
const MAX_DESCRIPTION: usize = 2_000;
const CUT: &str = "\n\n…\n\nThe rest of the summary is too long for a pull request.\n";
/// Marks our own replies. They are posted under the user's name, and are no feedback.
pub(super) const REPLY_MARK: &str = "<!-- dualloop -->";

#[derive(Debug)]
pub struct PullRequest {
    pub title: String,
    pub body: String,
}

/// Writes the texts that a run publishes.
pub struct Publisher<'a> {
    pub state: &'a State,
    /// GitHub closes issues only when a pull request is merged into the default branch.
    pub is_for_default_branch: bool,
    /// Each local folder, and the text that replaces its path.
    pub places: &'a [(&'a str, &'a str)],
    pub now: Timestamp,
}

impl Publisher<'_> {
    /// Describes all that is on the run's branch.
    pub fn whole_run(&self) -> PullRequest {
        let (state, evidence) = (self.state, public_summary(self.state, self.now));
        let packets: Vec<_> =
            state.branch.landed.iter().map(|landing| &state.worklist[landing.packet]).collect();
        let (title, description) = match (&state.plan.goal, &packets[..]) {
            (goal, [only]) => (goal.clone().unwrap_or_else(|| subject(only)), description(only)),
            (goal, all) => {
                let first = all.first().map(|first| subject(first)).unwrap_or_default();
                let more = count(all.len().saturating_sub(1), "more change");
                let section = |it: &&PacketProgress| {
                    format!("### {}\n\n{}", plain_line(&subject(it)), description(it))
                };
                let sections: Vec<_> = all.iter().map(section).collect();
                (goal.clone().unwrap_or(format!("{first}, and {more}")), sections.join("\n\n"))
            }
        };
        self.pull_request(&title, &description, &evidence, |_| true)
    }

    /// Describes one packet. `on` is the number of the pull request that it is stacked on.
    pub fn one_packet(&self, packet: PacketNumber, on: Option<u64>) -> PullRequest {
        let progress = &self.state.worklist[packet];
        let stacked = on.map(|on| format!("\n\nThis builds on #{on}, which goes first."));
        let description = description(progress) + &stacked.unwrap_or_default();
        let evidence = packet_section(&PacketView::new(self.state, progress, self.now), progress);
        // An issue is closed by the last of its packets.
        let closes = |commits: &[ObjectId]| commits.last() == progress.phase.commit();
        self.pull_request(&subject(progress), &description, &evidence, closes)
    }

    /// The reply to a comment that the packet's worker has dealt with in `commit`.
    pub fn reply(&self, packet: PacketNumber, commit: &ObjectId) -> String {
        let summary = self.public(&description(&self.state.worklist[packet]));
        format!("Revised in {commit}.\n\n{summary}\n\n{REPLY_MARK}\n")
    }

    fn public(&self, text: &str) -> String {
        without_closing_words(&replace_local_paths(text, self.places))
    }

    fn pull_request(
        &self,
        title: &str,
        description: &str,
        evidence: &str,
        closes: impl Fn(&[ObjectId]) -> bool,
    ) -> PullRequest {
        let verb = if self.is_for_default_branch { "Closes" } else { "For" };
        let solved = solved(self.state).into_iter().filter(|solved| closes(&solved.commits));
        // The `Closes` lines come first, where truncation or an unclosed code fence cannot break
        // them.
        let body = format!(
            "{}\n{}\n\n<details>\n<summary>How this was verified</summary>\n\n{}\n\n</details>\n",
            solved.map(|solved| format!("{verb} {}\n", solved.issue)).collect::<String>(),
            self.public(description.trim()),
            self.public(evidence.trim())
        );
        PullRequest {
            title: one_line(&self.public(title), MAX_TITLE),
            body: truncate(body.trim_start()),
        }
    }
}

fn subject(progress: &PacketProgress) -> String {
    progress.description().subject.unwrap_or_else(|| progress.packet.title().into())
}

/// The worker's account of the change, or else the task.
fn description(progress: &PacketProgress) -> String {
    let summary = progress.description().summary;
    let text = summary.as_deref().unwrap_or(without_instructions(&progress.packet));
    plain_lines(&shorten(printable(text).trim(), MAX_DESCRIPTION))
}

/// Replaces each local folder's path with its placeholder, the longest path first.
pub(super) fn replace_local_paths(text: &str, places: &[(&str, &str)]) -> String {
    let mut places = places.to_vec();
    places.retain(|(folder, _)| folder.len() > 1);
    places.sort_by_key(|(folder, _)| std::cmp::Reverse(folder.len()));
    places.iter().fold(text.to_owned(), |text, (folder, name)| {
        // A checkout at `/app` is no part of `src/app` or of `/apple`.
        let spellings = [regex::escape(folder), regex::escape(&plain_line(folder))].join("|");
        let whole = pattern(&format!(r"(^|[^\w.])(?:{spellings})\b{{end-half}}"));
        whole.replace_all(&text, format!("${{1}}{name}")).into_owned()
    })
}

/// Truncates the body to GitHub's limit.
pub(super) fn truncate(body: &str) -> String {
    if body.len() <= MAX_BODY_BYTES {
        return body.to_owned();
    }
    let room = &body.as_bytes()[..MAX_BODY_BYTES - CUT.len()];
    // A line is kept whole or not at all: half of `Closes #123` names another issue.
    let end = room.iter().rposition(|&byte| byte == b'\n').unwrap_or(0);
    format!("{}{CUT}", &body[..end])
}
