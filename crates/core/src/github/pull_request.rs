//! The title and body of a run's pull request.

use jiff::Timestamp;

use super::{solved, without_closing_words};
use crate::run::state::State;
use crate::text::{count, one_line, pattern, plain_line};
use crate::view::summary::public_summary;

/// GitHub's limit is 65,536 characters. That many bytes are within it, however GitHub counts.
const MAX_BODY_BYTES: usize = 65_536;
const MAX_TITLE: usize = 200;
const CUT: &str = "\n\n…\n\nThe rest of the summary is too long for a pull request.\n";

#[derive(Debug)]
pub struct PullRequest {
    pub title: String,
    pub body: String,
}

impl PullRequest {
    /// Describes the run. Each of `places` is a local folder and the text that replaces its path.
    ///
    /// GitHub closes issues only when a pull request is merged into the default branch.
    pub fn new(
        state: &State,
        is_for_default_branch: bool,
        places: &[(&str, &str)],
        now: Timestamp,
    ) -> Self {
        let verb = if is_for_default_branch { "Closes" } else { "For" };
        let public = |text: &str| without_closing_words(&replace_local_paths(text, places));
        let closes = solved(state).into_iter().map(|solved| format!("{verb} {}\n", solved.issue));
        // The `Closes` lines come first, where truncation or an unclosed code fence cannot break
        // them.
        let body =
            format!("{}\n{}", closes.collect::<String>(), public(&public_summary(state, now)));
        Self {
            title: one_line(&public(&title(state)), MAX_TITLE),
            body: truncate(body.trim_start()),
        }
    }
}

fn title(state: &State) -> String {
    let mut titles = state.branch.landed.iter().map(|it| state.worklist[it.packet].packet.title());
    match (&state.plan.goal, titles.next().unwrap_or_default(), titles.len()) {
        (Some(goal), ..) => goal.clone(),
        (None, only, 0) => only.to_owned(),
        (None, first, more) => format!("{first}, and {}", count(more, "more change")),
    }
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
