//! Work by tool calls, in a conversation that is kept within the model's context.

use std::collections::VecDeque;

use dualloop_core::result::{Report, Status};
use serde_json::{Value, json};

use super::tools::{Effect, Toolbox};
use super::{Cause, Conclusion, Failure, Instructions, Model, Workspace, message};

const MOST_TURNS: usize = 100;
const MOST_CUT_OFFS: usize = 3;
const LONGEST_OUTPUT: usize = 24_000;

const TO_WORK: &str = "You are a careful programmer. Work only through your tools: read before \
    you edit, and run the checks. End by calling `report`, which writes the result file for you.";
const TO_READ: &str = "You are a careful programmer. Your tools read the project, and nothing \
    can change it. Your last message is your answer.";
const CUT_OFF: &str = "Your reply was too long, and nothing in it was done. Take smaller steps.";
const NO_CALL: &str = "You called no tool, so nothing has changed. Do the task with your tools.";
const FORGOTTEN: &str =
    "\n\n[Your earliest steps are left out here. The files keep their effects.]";

/// Returns `None` if the model turns out to have no tool calls.
pub(super) fn hold(
    model: &mut Model,
    workspace: &Workspace,
    order: &Instructions,
    packet: &str,
) -> Result<Option<Conclusion>, Failure> {
    if model.server.has_tools == Some(false) {
        return Ok(None);
    }
    let (read_only, room) = (order.read_only, model.server.room());
    let toolbox = Toolbox { workspace, read_only, limit: (room / 4).min(LONGEST_OUTPUT) };
    let tools = toolbox.offer();
    let mut history = History {
        system: if read_only { TO_READ } else { TO_WORK },
        packet,
        steps: VecDeque::new(),
        room: room.saturating_sub(packet.len() + size(&tools)),
        has_forgotten: false,
    };
    let (mut has_called, mut was_reminded, mut cut_offs) = (false, false, 0);
    for _ in 0..MOST_TURNS {
        let reply = match model.ask(&history.messages(), &tools, model.server.longest_reply()) {
            Err(failure) if failure.cause == Cause::NoTools && !has_called => return Ok(None),
            Err(failure) if failure.cause == Cause::TooLong && history.halve() => continue,
            reply => reply?,
        };
        if reply.is_cut_off {
            cut_offs += 1;
            if cut_offs == MOST_CUT_OFFS {
                return Err(cut_off(model));
            }
            history.add(vec![message("assistant", "[cut off]"), message("user", CUT_OFF)]);
            continue;
        }
        let mut step = vec![reply.as_message()];
        if reply.calls.is_empty() {
            let question = question_in(&reply.text).filter(|_| !read_only);
            match question {
                Some(question) => return Ok(Some(Conclusion::Blocked { question })),
                None if read_only || has_called => {
                    return Ok(Some(Conclusion::Done { summary: reply.text }));
                }
                None if was_reminded => return Ok(None),
                None => step.push(message("user", NO_CALL)),
            }
            was_reminded = true;
        }
        for call in &reply.calls {
            has_called = true;
            match toolbox.perform(call) {
                Effect::End(conclusion) => return Ok(Some(conclusion)),
                Effect::Output(text) => {
                    step.push(json!({"role": "tool", "tool_call_id": call.id, "content": text}));
                }
            }
        }
        history.add(step);
    }
    Err(Failure::other(format!("the model had not finished after {MOST_TURNS} turns")))
}

/// The read-only form for a model with no tools, which sees the packet alone.
pub(super) fn answer_at_once(model: &mut Model, packet: &str) -> Result<Conclusion, Failure> {
    let reply = model.ask(&[message("user", packet)], &[], model.server.longest_reply())?;
    if reply.is_cut_off {
        Err(cut_off(model))
    } else {
        Ok(Conclusion::Done { summary: reply.text })
    }
}

pub(super) fn cut_off(model: &Model) -> Failure {
    let limit = model.server.longest_reply();
    Failure::other(format!("the model's replies were cut off, and may have at most {limit} tokens"))
}

/// The packet shows a result as JSON, which some models write in place of calling `report`.
fn question_in(text: &str) -> Option<String> {
    Report::parse(text).filter(|report| report.status == Status::Blocked)?.question
}

struct History<'a> {
    system: &'static str,
    packet: &'a str,
    /// Each is a reply with its answers, which servers accept only together.
    steps: VecDeque<Vec<Value>>,
    /// The bytes that the steps may take.
    room: usize,
    has_forgotten: bool,
}

impl History<'_> {
    fn messages(&self) -> Vec<Value> {
        let packet = [self.packet, if self.has_forgotten { FORGOTTEN } else { "" }].concat();
        let opening = [message("system", self.system), message("user", &packet)];
        opening.into_iter().chain(self.steps.iter().flatten().cloned()).collect()
    }

    fn size(&self) -> usize {
        self.steps.iter().map(|step| size(step)).sum()
    }

    fn add(&mut self, step: Vec<Value>) {
        self.steps.push_back(step);
        if self.size() > self.room {
            // Much at once, since each change to the start costs the server its cache.
            self.forget(self.room / 2, 1);
        }
    }

    /// The server has found it too long. Returns whether there was anything left to forget.
    fn halve(&mut self) -> bool {
        let before = self.steps.len();
        self.room = self.size() / 2;
        self.forget(self.room, usize::from(before > 1));
        self.steps.len() < before
    }

    fn forget(&mut self, bytes: usize, steps_to_keep: usize) {
        while self.steps.len() > steps_to_keep && self.size() > bytes {
            self.steps.pop_front();
            self.has_forgotten = true;
        }
    }
}

fn size(values: &[Value]) -> usize {
    values.iter().map(|value| value.to_string().len()).sum()
}
