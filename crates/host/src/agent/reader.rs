//! Reads an agent's output as it arrives, and summarizes it when the agent has ended.

use dualloop_core::base::agent::{Conversation, Outage, OutageKind, Usage};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::cli::{acp, llama};
use super::lines::{self, Lines};
use super::stream::{Cause, CliError, Parser, Stage, StreamState};
use super::{CallId, Cli};

/// How much of a line is read for the activity. It is more than a progress line can show, even when
/// most of it is colour codes.
const ACTIVITY_BYTES: usize = 1024;

pub struct Reader {
    lines: Lines,
    error_lines: Lines,
    stream: StreamState,
    /// `None` for a command agent, whose output is only shown and never interpreted.
    events: Option<(&'static Cli, Box<dyn Parser>)>,
    /// The agent's name in the settings, if it is a model's server or an ACP agent.
    own_name: Option<String>,
    resuming: bool,
}

/// The state of a running agent, which decides whether to end it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AgentStatus {
    Working,
    /// It has printed its closing event, good or bad: end it if it lingers. It is `Working` again
    /// if it takes another turn, as claude does when a background command ends.
    Finished,
    /// It is retrying what cannot succeed: end it now.
    Fatal,
}

/// The summary of an agent's output. At most one of `outage`, `failure`, `finished`,
/// `resume_failed` and `capped` is set.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Transcript {
    /// The usage not yet charged to an earlier attempt. A CLI that was killed reports little or
    /// nothing, and the rest is then charged to the conversation's next attempt.
    pub usage: Usage,
    pub conversation: Option<Conversation>,
    pub final_text: Option<String>,
    pub outage: Option<Outage>,
    /// An error that the CLI itself reported, and that is not an outage.
    pub failure: Option<String>,
    /// It printed a closing event that reports success.
    pub finished: bool,
    /// The conversation could not be continued, but a new one may work.
    pub resume_failed: bool,
    /// It stopped at the budget that it was given.
    pub capped: bool,
}

impl Reader {
    pub(crate) fn of_text() -> Self {
        Self {
            lines: Lines::default(),
            error_lines: Lines::default(),
            stream: StreamState::default(),
            events: None,
            own_name: None,
            resuming: false,
        }
    }

    pub(super) fn of_events(cli: &'static Cli, resume: Option<&Conversation>) -> Self {
        Self {
            lines: Lines::default(),
            error_lines: Lines::default(),
            stream: StreamState::resuming(resume),
            events: Some((cli, (cli.parser)())),
            own_name: None,
            resuming: resume.is_some(),
        }
    }

    pub(super) fn of_endpoint(name: &str) -> Self {
        Self { own_name: Some(name.to_owned()), ..Self::of_events(&llama::CLI, None) }
    }

    pub(super) fn of_acp(name: &str, resume: Option<&Conversation>) -> Self {
        Self { own_name: Some(name.to_owned()), ..Self::of_events(&acp::CLI, resume) }
    }

    pub(super) fn with_call_id(mut self, call_id: &CallId) -> Self {
        if let Some((_, parser)) = &mut self.events {
            parser.begin(call_id, &self.stream);
        }
        self
    }

    /// Reads the next bytes of standard error. Feed them before the standard output of the same
    /// period, so that a later event overrides a retry that has since succeeded.
    pub fn feed_stderr(&mut self, chunk: &[u8]) {
        let Some((_, parser)) = &mut self.events else { return };
        self.error_lines.feed(chunk, |block| {
            for line in lines::of(block) {
                parser.read_stderr(&String::from_utf8_lossy(line), &mut self.stream);
            }
        });
    }

    /// Reads the next bytes of standard output, which may begin and end anywhere.
    pub fn feed(&mut self, chunk: &[u8]) {
        self.lines.feed(chunk, |block| match &mut self.events {
            Some((_, parser)) => lines::of(block)
                .filter_map(|line| serde_json::from_slice(line).ok())
                .for_each(|event| parser.read(&event, &mut self.stream)),
            None => {
                if let Some(line) = lines::of(block).next_back() {
                    let start = line.get(..ACTIVITY_BYTES).unwrap_or(line);
                    self.stream.record_action(&String::from_utf8_lossy(start));
                }
            }
        });
    }

    /// What it is doing now, as one short line that is safe to print.
    pub fn activity(&self) -> Option<&str> {
        self.stream.activity.as_deref()
    }

    /// What this attempt has used, as far as the CLI has said.
    pub fn usage(&self) -> Usage {
        self.stream.usage
    }

    pub fn status(&self) -> AgentStatus {
        match self.stream.stage {
            Stage::Starting | Stage::Working | Stage::Retrying(_) => AgentStatus::Working,
            Stage::Succeeded | Stage::Capped | Stage::Failed(_) => AgentStatus::Finished,
            Stage::Stuck(_) => AgentStatus::Fatal,
        }
    }

    /// Summarizes the output. `success` means exit code 0, and `now` is when the agent ended.
    pub fn finish(mut self, success: bool, stderr: &str, now: Timestamp) -> Transcript {
        self.feed(b"\n");
        let Some((cli, mut parser)) = self.events else { return Transcript::default() };
        parser.end(stderr, &mut self.stream);
        let StreamState { stage, final_text, usage, totals, conversation_id, has_acted, .. } =
            self.stream;
        let mut transcript = Transcript {
            usage,
            conversation: conversation_id.map(|id| Conversation { id, totals }),
            final_text,
            finished: matches!(stage, Stage::Succeeded),
            capped: matches!(stage, Stage::Capped),
            ..Transcript::default()
        };
        let cli_error = match stage {
            Stage::Failed(cli_error) => Some(cli_error),
            Stage::Retrying(cli_error) | Stage::Stuck(cli_error) => (!success).then_some(cli_error),
            Stage::Starting => parser.start_up_error(stderr).filter(|_| !success),
            Stage::Working | Stage::Succeeded | Stage::Capped => None,
        };
        let Some(cli_error) = cli_error else { return transcript };

        // If it cannot start for another reason, the fresh call will say so.
        let (name, is_endpoint) =
            (self.own_name.as_deref().unwrap_or(cli.name), cli.name == llama::CLI.name);
        let is_early = cli_error.cause == Cause::Other && !has_acted && !is_endpoint;
        if self.resuming && (is_early || matches!(cli_error.cause, Cause::StartUp | Cause::TooLong))
        {
            transcript.resume_failed = true;
            transcript.conversation = None;
        } else if let Some(mut outage) = outage(cli, name, &cli_error, now) {
            if is_endpoint {
                outage.message = llama::explain(name, &cli_error);
            } else if self.own_name.is_some() {
                outage.message = acp::explain(name, &cli_error).unwrap_or(outage.message);
            }
            transcript.outage = Some(outage);
        } else if is_early {
            let message = format!("{name} failed before it did anything ({})", cli_error.message);
            transcript.outage =
                Some(Outage { kind: OutageKind::NeedsUser, message, of_one_model: false });
        } else {
            transcript.failure = Some(format!("{name}: {}", cli_error.message));
        }
        transcript
    }
}

fn outage(cli: &Cli, name: &str, cli_error: &CliError, now: Timestamp) -> Option<Outage> {
    let (Cli { install, login, .. }, detail) = (cli, &cli_error.message);
    let needs_user = |message| (OutageKind::NeedsUser, message);
    let (kind, message) = match cli_error.cause {
        Cause::StartUp => needs_user(format!(
            "{name} could not start ({detail}); check its settings, or update it with `{install}`"
        )),
        Cause::Login => needs_user(format!(
            "{name} has no valid login ({detail}); run `{login}`, or correct its API key"
        )),
        Cause::Credit => needs_user(format!(
            "{name} has no credit ({detail}); add some to its account, or use another agent"
        )),
        Cause::Model => needs_user(format!(
            "{name} cannot use that model ({detail}); name another, as in `--agent {name}:MODEL`"
        )),
        Cause::UsageLimit(reset) => {
            // A reset time in the past would cause a retry with no pause at all.
            let until = reset.instant(now, TimeZone::system()).filter(|&until| until > now);
            let kind = until.map_or(OutageKind::Passing, OutageKind::LimitUntil);
            (kind, format!("{name} has reached a usage limit ({detail})"))
        }
        Cause::Service => {
            (OutageKind::Passing, format!("{name} is unavailable for now ({detail})"))
        }
        Cause::TooLong | Cause::Other => return None,
    };
    Some(Outage { kind, message, of_one_model: cli_error.cause == Cause::Model })
}
