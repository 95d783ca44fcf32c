//! The state of a call as read from its event stream, in the same form for every CLI.

use dualloop_core::base::agent::{Conversation, Usage};
use dualloop_core::text::one_line;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan, civil};
use serde_json::Value;

use super::CallId;
use super::steps::Steps;

const MAX_ACTIVITY_LENGTH: usize = 120;
const MAX_MESSAGE_LENGTH: usize = 400;

/// Folds one CLI's events into a [`StreamState`], and ignores events that it does not know.
pub(super) trait Parser: Send {
    fn read(&mut self, event: &Value, stream: &mut StreamState);

    /// Called before the first event.
    fn begin(&mut self, _call_id: &CallId, _stream: &StreamState) {}

    /// Reads a line of standard error while the CLI runs.
    fn read_stderr(&mut self, _line: &str, _stream: &mut StreamState) {}

    /// Called once the CLI has ended, to add what its events left out.
    fn end(&mut self, _stderr: &str, _stream: &mut StreamState) {}

    /// Explains why the CLI failed before it opened a conversation.
    fn start_up_error(&self, stderr: &str) -> Option<CliError> {
        start_up_error(stderr.lines())
    }
}

/// What one call's output has shown so far.
#[derive(Default)]
pub(super) struct StreamState {
    pub stage: Stage,
    pub activity: Option<String>,
    /// Whether the model has said or done anything.
    pub has_acted: bool,
    pub final_text: Option<String>,
    /// The usage of this call alone.
    pub usage: Usage,
    /// The usage of the whole conversation, as the CLI last reported it.
    pub totals: Usage,
    pub conversation_id: Option<String>,
    /// The log's steps. Only a `LogReader` collects them.
    pub steps: Option<Steps>,
}

#[derive(Default)]
pub(super) enum Stage {
    /// It has not opened a conversation.
    #[default]
    Starting,
    Working,
    /// Its last request failed, and a retry may still succeed.
    Retrying(CliError),
    /// It keeps retrying a request that cannot succeed.
    Stuck(CliError),
    Succeeded,
    /// It stopped at the budget that it was given.
    Capped,
    Failed(CliError),
}

pub(super) struct CliError {
    pub cause: Cause,
    /// The CLI's own error message.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cause {
    /// The CLI failed before opening a conversation.
    StartUp,
    Login,
    Credit,
    Model,
    UsageLimit(Reset),
    /// A rate limit, a server error or no network.
    Service,
    /// The conversation exceeds the model's context window.
    TooLong,
    Other,
}

/// When a usage limit ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reset {
    At(Timestamp),
    After(jiff::SignedDuration),
    /// Within that minute on the local clock; today unless there is a date.
    Local(Option<civil::Date>, civil::Time),
}

impl StreamState {
    pub fn resuming(conversation: Option<&Conversation>) -> Self {
        Self {
            totals: conversation.map(|earlier| earlier.totals).unwrap_or_default(),
            conversation_id: conversation.map(|earlier| earlier.id.clone()),
            ..Self::default()
        }
    }

    /// Records the conversation id that the CLI reported, which need not be the one that we asked
    /// for.
    pub fn record_conversation(&mut self, id: &str) {
        self.stage = Stage::Working;
        if self.conversation_id.as_deref() != Some(id) {
            self.totals = Usage::default();
            // The id goes on the next command line, where it must not look like a flag.
            let is_plain = id.starts_with(|c: char| c.is_ascii_alphanumeric());
            self.conversation_id = is_plain.then(|| id.to_owned());
        }
    }

    /// Records the conversation's running totals, and charges their increase to this call.
    pub fn record_totals(&mut self, totals: Usage) {
        let mut before = std::mem::replace(&mut self.totals, totals);
        // A total that shrank was reset to zero.
        if totals.input_tokens < before.input_tokens {
            before = Usage::default();
        }
        let increase = Usage {
            input_tokens: totals.input_tokens - before.input_tokens,
            cached_tokens: totals.cached_tokens.saturating_sub(before.cached_tokens),
            output_tokens: totals.output_tokens.saturating_sub(before.output_tokens),
            cost_usd: totals.cost_usd.map(|usd| (usd - before.cost_usd.unwrap_or(0.0)).max(0.0)),
            unpriced_calls: 0,
        };
        self.usage = self.usage + increase;
    }

    pub fn record_action(&mut self, action: &str) {
        self.show(action);
        self.with_steps(|steps| steps.add_action(action));
    }

    pub fn record_message(&mut self, message: &str) {
        self.show(message);
        self.with_steps(|steps| {
            steps.add_to_message(message);
            steps.end_message();
        });
    }

    /// Records the next piece of a message. `latest` is shown as the one-line activity.
    pub fn record_message_piece(&mut self, piece: &str, latest: &str) {
        self.show(latest);
        self.with_steps(|steps| steps.add_to_message(piece));
    }

    pub fn with_steps(&mut self, write: impl FnOnce(&mut Steps)) {
        if let Some(steps) = &mut self.steps {
            write(steps);
        }
    }

    fn show(&mut self, activity: &str) {
        self.has_acted = true;
        let activity = one_line(activity, MAX_ACTIVITY_LENGTH);
        if !activity.is_empty() {
            self.activity = Some(activity);
        }
    }

    /// Records a tool call, with its most informative argument.
    pub fn record_tool_call(&mut self, tool: &str, arguments: &Value) {
        let keys = ["command", "pattern", "file_path", "path", "description"];
        self.record_tool(tool, keys.iter().find_map(|key| arguments[key].as_str()));
    }

    pub fn record_tool(&mut self, tool: &str, subject: Option<&str>) {
        match subject {
            Some(subject) => self.record_action(&format!("{tool}: {subject}")),
            None => self.record_action(tool),
        }
    }

    pub fn record_retry(&mut self, cli_error: CliError) {
        let had_acted = self.has_acted;
        self.record_action(&format!("Retrying: {}", cli_error.message));
        self.has_acted = had_acted;
        self.stage = Stage::Retrying(cli_error);
    }
}

impl Cause {
    /// Returns the cause of the first phrase that occurs in the message. The phrases must be in
    /// lower case.
    pub fn from_message(phrases: &[(&str, Self)], message: &str) -> Option<Self> {
        let lowercase = message.to_lowercase();
        phrases.iter().find(|(phrase, _)| lowercase.contains(phrase)).map(|&(_, cause)| cause)
    }

    pub fn of_http_status(status: u64) -> Option<Self> {
        match status {
            401 | 403 => Some(Self::Login),
            402 => Some(Self::Credit),
            404 => Some(Self::Model),
            408 | 429 | 500.. => Some(Self::Service),
            _ => None,
        }
    }
}

impl CliError {
    pub fn new(cause: Cause, message: &str) -> Self {
        let message = match one_line(message, MAX_MESSAGE_LENGTH).trim_end_matches('.') {
            "" => "no reason given".to_owned(),
            message => message.to_owned(),
        };
        Self { cause, message }
    }
}

impl Reset {
    pub fn instant(self, now: Timestamp, zone: TimeZone) -> Option<Timestamp> {
        match self {
            Self::At(instant) => Some(instant),
            Self::After(wait) => now.checked_add(wait).ok(),
            Self::Local(date, time) => {
                let date = date.unwrap_or_else(|| zone.to_datetime(now).date());
                // If a clock change repeats this hour, the later instant is the safe one.
                let minute = zone.to_ambiguous_timestamp(date.to_datetime(time)).later().ok()?;
                minute.checked_add(1.minute()).ok()
            }
        }
    }
}

/// Finds the error on standard error of a CLI that could not start, and so printed no event. No
/// work has begun, so the text is the CLI's own and not a tool's output.
pub(super) fn start_up_error<'a>(
    stderr: impl Iterator<Item = &'a str> + Clone,
) -> Option<CliError> {
    let has_prefix = |line: &str, word: &str| {
        line.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word))
    };
    let mut lines =
        stderr.map(str::trim).filter(|line| !line.is_empty() && !has_prefix(line, "warn"));
    let line = lines.clone().find(|line| has_prefix(line, "error")).or_else(|| lines.next())?;
    Some(CliError::new(Cause::StartUp, line))
}

/// A field's text, or nothing if it is missing or of another type.
pub(super) fn text(field: &Value) -> &str {
    field.as_str().unwrap_or_default()
}

/// A field's count, or zero if it is missing or of another type.
pub(super) fn count(field: &Value) -> u64 {
    field.as_u64().unwrap_or_default()
}

/// A field's elements, or none if it is missing or of another type.
pub(super) fn items(field: &Value) -> &[Value] {
    field.as_array().map_or(&[], Vec::as_slice)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reset_without_a_date_is_today_on_the_local_clock() {
        let now = "2026-12-25T23:00:00Z".parse().unwrap();
        let zone = TimeZone::fixed(jiff::tz::offset(9));
        let reset = Reset::Local(None, civil::time(9, 45, 0, 0));
        assert_eq!(reset.instant(now, zone), "2026-12-26T00:46:00Z".parse().ok());
    }
}
