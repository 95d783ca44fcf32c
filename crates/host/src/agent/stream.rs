//! What any CLI's events can tell us, in terms that are the same for all of them.

use dualloop_core::base::agent::{Conversation, Usage};
use dualloop_core::text::one_line;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan, civil};
use serde_json::Value;

use super::CallId;
use super::steps::Steps;

const LONGEST_ACTIVITY: usize = 120;
const LONGEST_MESSAGE: usize = 400;

/// Folds one CLI's events into a [`StreamState`], passing over whatever it does not know.
pub(super) trait Parser: Send {
    fn read(&mut self, event: &Value, stream: &mut StreamState);

    /// Comes before the first event.
    fn begin(&mut self, _call_id: &CallId, _stream: &StreamState) {}

    /// A line of standard error, while it runs.
    fn read_stderr(&mut self, _line: &str, _stream: &mut StreamState) {}

    /// Adds what its events left out, once it has ended.
    fn end(&mut self, _stderr: &str, _stream: &mut StreamState) {}

    /// Why it failed before it opened a conversation.
    fn start_up_error(&self, stderr: &str) -> Option<Trouble> {
        start_up_error(stderr.lines())
    }
}

/// What has been heard of one call so far.
#[derive(Default)]
pub(super) struct StreamState {
    pub stage: Stage,
    pub activity: Option<String>,
    pub final_text: Option<String>,
    /// This call's alone.
    pub usage: Usage,
    /// The conversation's, as the CLI last reported them.
    pub totals: Usage,
    pub conversation_id: Option<String>,
    /// Kept only for someone who reads the log.
    pub steps: Option<Steps>,
}

#[derive(Default)]
pub(super) enum Stage {
    /// It has not opened a conversation.
    #[default]
    Starting,
    Working,
    /// Its last request failed, and it may yet get past that.
    Retrying(Trouble),
    /// It will go on retrying, to no end.
    Stuck(Trouble),
    Succeeded,
    /// It stopped at the budget that it was given.
    Capped,
    Failed(Trouble),
}

pub(super) struct Trouble {
    pub cause: Cause,
    /// In the CLI's words.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cause {
    /// It gave up before opening a conversation.
    StartUp,
    Login,
    Credit,
    Model,
    UsageLimit(Reset),
    /// A rate limit, a server error or no network.
    Service,
    /// The conversation has outgrown the model.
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

    /// The CLI has named its conversation, which need not be the one that we asked for.
    pub fn opened(&mut self, id: &str) {
        self.stage = Stage::Working;
        if self.conversation_id.as_deref() != Some(id) {
            self.totals = Usage::default();
            // It goes on the next command line, where it must not pass for a flag.
            let is_plain = id.starts_with(|c: char| c.is_ascii_alphanumeric());
            self.conversation_id = is_plain.then(|| id.to_owned());
        }
    }

    /// Takes in the conversation's running totals, and charges this call their increase.
    pub fn reached(&mut self, totals: Usage) {
        let mut before = std::mem::replace(&mut self.totals, totals);
        // A total that shrank has started again from nothing.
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

    pub fn doing(&mut self, deed: &str) {
        self.show(deed);
        self.note(|steps| steps.did(deed));
    }

    pub fn saying(&mut self, message: &str) {
        self.show(message);
        self.note(|steps| {
            steps.add_to_message(message);
            steps.end_message();
        });
    }

    /// The next piece of a message. `latest` stands for it on one line.
    pub fn saying_more(&mut self, piece: &str, latest: &str) {
        self.show(latest);
        self.note(|steps| steps.add_to_message(piece));
    }

    pub fn note(&mut self, write: impl FnOnce(&mut Steps)) {
        if let Some(steps) = &mut self.steps {
            write(steps);
        }
    }

    fn show(&mut self, activity: &str) {
        let activity = one_line(activity, LONGEST_ACTIVITY);
        if !activity.is_empty() {
            self.activity = Some(activity);
        }
    }

    /// Shows a tool, with the argument that says most.
    pub fn using(&mut self, tool: &str, arguments: &Value) {
        let keys = ["command", "pattern", "file_path", "path", "description"];
        self.using_on(tool, keys.iter().find_map(|key| arguments[key].as_str()));
    }

    pub fn using_on(&mut self, tool: &str, subject: Option<&str>) {
        match subject {
            Some(subject) => self.doing(&format!("{tool}: {subject}")),
            None => self.doing(tool),
        }
    }

    pub fn retrying(&mut self, trouble: Trouble) {
        self.doing(&format!("Retrying: {}", trouble.message));
        self.stage = Stage::Retrying(trouble);
    }
}

impl Cause {
    /// That of the first row whose words, which are in lower case, the message has.
    pub fn in_words(wording: &[(&str, Self)], message: &str) -> Option<Self> {
        let lowercase = message.to_lowercase();
        wording.iter().find(|(words, _)| lowercase.contains(words)).map(|&(_, cause)| cause)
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

impl Trouble {
    pub fn new(cause: Cause, message: &str) -> Self {
        let message = match one_line(message, LONGEST_MESSAGE).trim_end_matches('.') {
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
                // Of an hour that the clock shows twice, the second is the safe one.
                let minute = zone.to_ambiguous_timestamp(date.to_datetime(time)).later().ok()?;
                minute.checked_add(1.minute()).ok()
            }
        }
    }
}

/// A CLI that cannot start prints no event. No work has begun, so these words are its own.
pub(super) fn start_up_error<'a>(stderr: impl Iterator<Item = &'a str> + Clone) -> Option<Trouble> {
    let opens_with = |line: &str, word: &str| {
        line.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word))
    };
    let mut lines =
        stderr.map(str::trim).filter(|line| !line.is_empty() && !opens_with(line, "warn"));
    let line = lines.clone().find(|line| opens_with(line, "error")).or_else(|| lines.next())?;
    Some(Trouble::new(Cause::StartUp, line))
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
