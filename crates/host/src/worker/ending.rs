//! Classifies how a worker ended, from its exit status, its agent's output and its result file.

use dualloop_core::base::finding::{Finding, Gate, Severity};
use dualloop_core::result::{Status, WorkerReport};
use dualloop_core::run::event::{Ending, WorkerResult};
use dualloop_core::text::duration::format_duration;
use dualloop_core::text::excerpt::excerpt;
use dualloop_core::text::one_line;
use jiff::Timestamp;

use super::result::{self, ResultFile};
use super::{Worker, WorkerReturn, needs_user};
use crate::agent::{Reader, Transcript};
use crate::checkout::Checkout;
use crate::sys::process::{Exit, JobOutcome};

/// Removes the blame from a worker that ran into a full disk: clears its findings and adjusts its
/// ending.
pub(super) fn excuse_full_disk(worker_result: &mut WorkerResult) {
    worker_result.findings.clear();
    match worker_result.ending {
        Ending::Claimed => worker_result.ending = Ending::ClaimedOnFullDisk,
        Ending::Broke | Ending::Lost => worker_result.ending = Ending::Interrupted,
        Ending::ClaimedOnFullDisk
        | Ending::Blocked { .. }
        | Ending::Interrupted
        | Ending::NodeLost { .. }
        | Ending::Forgot
        | Ending::Unavailable(_) => {}
    }
}

impl Worker<'_> {
    pub(super) fn classify_ending(
        &self,
        slot: &Checkout,
        reader: Reader,
        outcome: Option<JobOutcome>,
        interrupted: bool,
    ) -> WorkerReturn {
        // A reset time such as "9:45 AM" refers to the day on which the agent printed it.
        let ended =
            outcome.as_ref().and_then(|o| self.assignment.started.checked_add(o.elapsed).ok());
        let exit = outcome.map(|outcome| outcome.exit);
        let stderr = self.job().stderr();
        let transcript = reader.finish(
            exit == Some(Exit::Code(0)),
            &stderr,
            ended.unwrap_or_else(Timestamp::now),
        );
        let ResultFile { text: written, report: result, mut findings } =
            result::read(&slot.mailbox());
        let is_valid = result.is_some() && findings.is_empty();
        let hung = is_valid && matches!(exit, Some(Exit::Stalled | Exit::TimedOut));
        let exit = if hung {
            let message = "It wrote its result and did not exit, so it was ended.";
            findings.push(Finding::new(Gate::Worker, Severity::Minor, message));
            Some(Exit::Code(0))
        } else {
            exit
        };
        let role = self.assignment.dispatch.role;
        let last_message = transcript.final_text.as_deref();
        // A `command` agent's output is not a message, and may echo the examples in its packet.
        let declined =
            last_message.filter(|_| self.definition.command.is_none() && !role.is_read_only());
        let result = result.or_else(|| WorkerReport::declined_in(declined?));
        let report = result.unwrap_or_default().for_role(role, last_message);
        let ending =
            self.ending(exit, interrupted, &transcript, &report).unwrap_or_else(|message| {
                let output = if stderr.trim().is_empty() { self.job().stdout() } else { stderr };
                let finding = Finding::new(Gate::Worker, Severity::Critical, message);
                let is_plain_text = transcript.conversation.is_none();
                findings.push(if is_plain_text {
                    finding.with_evidence(excerpt(&output))
                } else {
                    finding
                });
                Ending::Broke
            });
        let (usage, conversation) = self.charge(transcript, &report, &ending);
        let worker_result =
            WorkerResult { ending, work: None, report, usage, conversation, findings };
        WorkerReturn { worker_result, result: written }
    }

    /// Returns the ending, or an error message that says how the worker failed.
    fn ending(
        &self,
        exit: Option<Exit>,
        interrupted: bool,
        transcript: &Transcript,
        report: &WorkerReport,
    ) -> Result<Ending, String> {
        let explanation = || report.question.as_ref().or(report.summary.as_ref());
        if report.status == Status::Blocked {
            let question =
                explanation().map_or("It is blocked, and did not say why.", String::as_str);
            return Ok(Ending::Blocked { question: question.to_owned() });
        }
        if report.status == Status::Unchanged {
            let why = explanation().map_or("It did not say why.", String::as_str);
            return Ok(Ending::Blocked {
                question: format!("It says that nothing needs doing: {why}"),
            });
        }
        match exit {
            Some(Exit::Cancelled) if interrupted && !transcript.finished => Ok(Ending::Interrupted),
            _ if let Some(outage) = &transcript.outage => Ok(Ending::Unavailable(outage.clone())),
            _ if transcript.capped && transcript.usage.cost_usd > Some(0.0) => {
                Ok(Ending::Interrupted)
            }
            // A conversation may keep the cap with which it began.
            _ if transcript.capped && self.assignment.conversation.is_some() => Ok(Ending::Forgot),
            _ if transcript.capped => Err("It stopped at its part of the budget.".into()),
            _ if transcript.resume_failed => Ok(Ending::Forgot),
            _ if report.status == Status::GaveUp => {
                let why = explanation().map(|why| format!(" It said: {}", one_line(why, 300)));
                Err(format!("The status in its result is not `done`.{}", why.unwrap_or_default()))
            }
            _ if transcript.finished => Ok(Ending::Claimed),
            None => Ok(Ending::Lost),
            // It reached its task's limit while no supervisor was there to stop it.
            Some(Exit::TimedOut) if self.assignment.follows_a_skill => Ok(Ending::Interrupted),
            Some(Exit::TimedOut) => Err(format!(
                "It was ended at its time limit of {}.",
                format_duration(self.assignment.timeout)
            )),
            Some(Exit::Stalled) => Err(format!(
                "It was ended after {} with no output and no change to a file.",
                format_duration(self.assignment.stall)
            )),
            Some(Exit::NotStarted(cause)) => Ok(needs_user(format!(
                "`{}` could not start: {cause}",
                self.assignment.dispatch.agent
            ))),
            _ if let Some(failure) = &transcript.failure => {
                Err(format!("The agent failed: {}", one_line(failure, 500)))
            }
            Some(Exit::Code(0)) => Ok(Ending::Claimed),
            Some(Exit::Code(code)) => Err(format!("It exited with status {code}.")),
            Some(Exit::Signal(signal)) => Err(format!("It was killed by signal {signal}.")),
            // Someone else ended its shim, as a shutdown does.
            Some(Exit::Cancelled) => Ok(Ending::Lost),
        }
    }
}
