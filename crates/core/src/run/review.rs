//! When a packet's work needs a reviewer, who that is, and when to stop asking.

use super::event::Ending;
use super::query::Query;
use super::state::{Attempt, PacketProgress, State};
use crate::base::agent::{AgentChoice, Role};
use crate::config::Reviewer;
use crate::text::one_line;

/// How often a reviewer is asked for a verdict. The second try is in a new conversation.
const TRIES: usize = 2;

impl State {
    /// Returns the role of the agent that the packet needs next. `None` if its work is ready to
    /// land.
    pub fn next_role(&self, progress: &PacketProgress) -> Option<Role> {
        match progress.latest().filter(|attempt| attempt.has_passed()) {
            None if progress.query.is_none() && self.rules.follows_skill => Some(Role::Task),
            None => Some(progress.query.as_deref().map_or(Role::Implementer, Query::role)),
            Some(attempt) => {
                let is_due = !attempt.approved
                    && self.session.policy.review.covers(&progress.packet)
                    && progress.has_changes()
                    && self.session.policy.reviewer != Reviewer::None;
                is_due.then_some(Role::Reviewer)
            }
        }
    }

    /// Returns the agent that reviews this attempt. `None` once it has been asked often enough.
    pub(crate) fn reviewer<'a>(&'a self, attempt: &'a Attempt) -> Option<&'a AgentChoice> {
        let policy = &self.session.policy;
        let author = &attempt.dispatch.agent;
        let refused = |review: &&Attempt| matches!(review.ending(), Some(Ending::Blocked { .. }));
        let mut asked = attempt.open_reviews().iter();
        if asked.clone().filter(|review| review.counts()).count() >= TRIES
            || asked.any(|r| refused(&r))
        {
            return None;
        }
        Some(match &policy.reviewer {
            Reviewer::Agent(reviewer) => reviewer,
            Reviewer::Default | Reviewer::None => {
                // If the author is on the ladder, it is the level that the work needed, so it also
                // reviews.
                let is_on_ladder =
                    policy.ladder.iter().any(|it| policy.resolve_alias(it) == author);
                policy.ladder.first().filter(|_| !is_on_ladder).unwrap_or(author)
            }
        })
    }
}

/// Explains that work which passed every other gate cannot land, since the reviewer gave no
/// verdict.
pub(crate) fn no_verdict(attempt: &Attempt) -> String {
    let worker_result = attempt.reviews.last().and_then(|review| review.worker_result.as_ref());
    let cause = match worker_result
        .map(|worker_result| (&worker_result.ending, worker_result.findings.last()))
    {
        Some((Ending::Blocked { question }, _)) => question.as_str(),
        Some((_, Some(finding))) => &finding.message,
        _ => "Its answer had no list of findings.",
    };
    format!(
        "It passed its checks, but the reviewer gave no verdict. {} `retry` asks again, with no new attempt.",
        one_line(cause, 500)
    )
}
