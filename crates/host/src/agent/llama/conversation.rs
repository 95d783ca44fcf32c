//! The tool-calling loop. It keeps the conversation within the model's context window.

use std::collections::VecDeque;

use dualloop_core::result::{Status, WorkerReport};
use serde_json::{Value, json};

use super::tools::{ToolResult, Toolbox};
use super::{
    Conclusion, FailureCause, Instructions, LlamaEvent, LlamaFailure, Model, Workspace, message,
};

const MAX_TURNS: usize = 100;
const MAX_CUT_OFFS: usize = 3;
const MAX_OUTPUT_BYTES: usize = 24_000;

const WORKER_PROMPT: &str = "You are a careful programmer. Work only through your tools: read \
    before you edit, and run the checks. End by calling `report`, which writes the result file \
    for you.";
const READ_ONLY_PROMPT: &str = "You are a careful programmer. Your tools read the project, and \
    nothing can change it. Your last message is your answer.";
const CUT_OFF: &str = "Your reply was too long, and nothing in it was done. Take smaller steps.";
const NO_CALL: &str = "You called no tool, so nothing has changed. Do the task with your tools.";
const TRUNCATION_NOTE: &str =
    "\n\n[Your earliest steps are left out here. The files keep their effects.]";

/// Runs the conversation to its end. Returns `None` if the model turns out not to call tools.
pub(super) fn run_to_end(
    model: &mut Model,
    workspace: &Workspace,
    instructions: &Instructions,
    packet: &str,
) -> Result<Option<Conclusion>, LlamaFailure> {
    if model.server.has_tools == Some(false) {
        return Ok(None);
    }
    let (read_only, max_bytes) = (instructions.read_only, model.server.max_prompt_bytes());
    let toolbox = Toolbox { workspace, read_only, limit: (max_bytes / 4).min(MAX_OUTPUT_BYTES) };
    let tools = toolbox.definitions();
    let mut history = ChatHistory {
        system: if read_only { READ_ONLY_PROMPT } else { WORKER_PROMPT },
        packet,
        steps: VecDeque::new(),
        max_bytes: max_bytes.saturating_sub(packet.len() + size(&tools)),
        is_truncated: false,
    };
    let (mut has_called, mut was_reminded, mut cut_offs) = (false, false, 0);
    for _ in 0..MAX_TURNS {
        let reply = match model.ask(&history.messages(), &tools, model.server.max_reply_tokens()) {
            Err(failure) if failure.cause == FailureCause::NoTools && !has_called => {
                LlamaEvent::doing(format!("Going on without tools, since {}", failure.message));
                return Ok(None);
            }
            Err(failure) if failure.cause == FailureCause::TooLong && history.halve() => continue,
            reply => reply?,
        };
        if reply.is_cut_off {
            cut_offs += 1;
            if cut_offs == MAX_CUT_OFFS {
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
                ToolResult::End(conclusion) => return Ok(Some(conclusion)),
                ToolResult::Output(text) => {
                    step.push(json!({"role": "tool", "tool_call_id": call.id, "content": text}));
                }
            }
        }
        history.add(step);
    }
    Err(LlamaFailure::other(format!("the model had not finished after {MAX_TURNS} turns")))
}

/// Answers a read-only call with one request, for a model with no tools. It sees only the packet.
pub(super) fn answer_without_tools(
    model: &mut Model,
    packet: &str,
) -> Result<Conclusion, LlamaFailure> {
    let reply = model.ask(&[message("user", packet)], &[], model.server.max_reply_tokens())?;
    if reply.is_cut_off {
        Err(cut_off(model))
    } else {
        Ok(Conclusion::Done { summary: reply.text })
    }
}

pub(super) fn cut_off(model: &Model) -> LlamaFailure {
    let limit = model.server.max_reply_tokens();
    LlamaFailure::other(format!(
        "the model's replies were cut off, and may have at most {limit} tokens"
    ))
}

/// Extracts the question from a `blocked` result in the reply's text. The packet shows a result as
/// JSON, and some models write that instead of calling `report`.
fn question_in(text: &str) -> Option<String> {
    WorkerReport::parse(text).filter(|report| report.status == Status::Blocked)?.question
}

struct ChatHistory<'a> {
    system: &'static str,
    packet: &'a str,
    /// Each step is a reply with its tool results, which servers accept only together.
    steps: VecDeque<Vec<Value>>,
    /// The bytes that the steps may take.
    max_bytes: usize,
    is_truncated: bool,
}

impl ChatHistory<'_> {
    fn messages(&self) -> Vec<Value> {
        let packet = [self.packet, if self.is_truncated { TRUNCATION_NOTE } else { "" }].concat();
        let start = [message("system", self.system), message("user", &packet)];
        start.into_iter().chain(self.steps.iter().flatten().cloned()).collect()
    }

    fn size(&self) -> usize {
        self.steps.iter().map(|step| size(step)).sum()
    }

    fn add(&mut self, step: Vec<Value>) {
        self.steps.push_back(step);
        if self.size() > self.max_bytes {
            // Drop many steps at once, since each change to the start invalidates the server's
            // cache.
            self.drop_oldest(self.max_bytes / 2, 1);
        }
    }

    /// Halves the history after the server refused it as too long. Returns whether any step could
    /// be dropped.
    fn halve(&mut self) -> bool {
        let before = self.steps.len();
        self.max_bytes = self.size() / 2;
        self.drop_oldest(self.max_bytes, usize::from(before > 1));
        self.steps.len() < before
    }

    fn drop_oldest(&mut self, bytes: usize, steps_to_keep: usize) {
        while self.steps.len() > steps_to_keep && self.size() > bytes {
            self.steps.pop_front();
            self.is_truncated = true;
        }
    }
}

fn size(values: &[Value]) -> usize {
    values.iter().map(|value| value.to_string().len()).sum()
}
