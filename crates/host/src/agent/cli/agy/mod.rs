//! Google's Antigravity CLI, with a stream of JSON events in each direction.
//!
//! This adapter is based on the CLI's documentation and on user reports. It has not been run
//! against the real program.

use dualloop_core::base::agent::Usage;
use jiff::SignedDuration;
use serde_json::{Value, json};

use crate::agent::stream::{
    Cause, CliError, Parser, Reset, Stage, StreamState, count, items, text,
};
use crate::agent::{Call, Cli, Invocation};

pub(crate) const CLI: Cli = Cli {
    name: "agy",
    install: "curl -fsSL https://antigravity.google/cli/install.sh | bash",
    // Its first interactive run asks for the login.
    login: "agy",
    login_check: &[],
    keys: &[],
    variables: &["ANTIGRAVITY_*", "GEMINI_*", "GOOGLE_API_KEY"],
    run_against: None,
    session_variables: &[],
    smallest_cap_usd: None,
    prepare,
    parser: || Box::new(Events),
};

/// Overrides the CLI's own timeout, which is five minutes in some versions. The shim enforces the
/// real time limit.
const PRINT_TIMEOUT: &str = "720h";
/// The folders with its conversations and logs.
const STATE: [&str; 5] = ["brain", "cache", "conversations", "implicit", "log"];
/// Appended to a read-only prompt. The CLI's tools cannot be disabled in advance, and a denied tool
/// call ends its turn with no answer.
const READ_ONLY: &str = "\n\nUse only the tools that view and search files: a command or an edit \
    would end this conversation. Give your whole answer as your last message, and not as a plan.\n";

fn prepare(invocation: &mut Invocation, model: Option<&str>, call: &Call) {
    // With `-p`, it would take the next argument for the prompt.
    invocation.args(["--input-format", "stream-json", "--output-format", "stream-json"]);
    invocation.args(["--print-timeout", PRINT_TIMEOUT, "--add-dir", call.workdir.as_str()]);
    let read_only = call.role.is_read_only();
    if read_only {
        // Plan mode refuses edits. Commands need a permission, and there is nobody to grant it.
        invocation.args(["--mode", "plan"]);
    } else {
        invocation.args(["--dangerously-skip-permissions"]);
    }
    invocation.option("--model", model);
    invocation.option("--conversation", call.resume.map(|conversation| conversation.id.as_str()));
    invocation.input = Some(match read_only {
        true => |packet| user_event(&[packet, READ_ONLY].concat()),
        false => user_event,
    });
    let Some(settings) = invocation.path_in("HOME").map(|home| home.join(".gemini")) else {
        return;
    };
    let own = settings.join("antigravity-cli");
    invocation.access.state.extend(STATE.map(|name| own.join(name)));
    invocation.access.logins.push(own.join("antigravity-oauth-token"));
    invocation.access.settings.push(settings);
}

/// Wraps the prompt in the single JSON line that the CLI reads from standard input.
fn user_event(content: &str) -> String {
    format!("{}\n", json!({"event": "user", "message": {"content": content}}))
}

struct Events;

impl Parser for Events {
    fn read(&mut self, event: &Value, stream: &mut StreamState) {
        match text(&event["event"]) {
            "init" => stream.record_conversation(text(&event["conversation_id"])),
            "step_update" => update(&event["step_update"], stream),
            "result" => {
                record_usage(&event["result"]["usage"], stream);
                close(&event["result"], stream);
            }
            _ => {}
        }
    }

    /// Classifies a failure by the `AGY_ERROR` line on standard error, which has the error code
    /// that the `result` event lacks.
    fn end(&mut self, stderr: &str, stream: &mut StreamState) {
        let report = |line: &str| serde_json::from_str(line.strip_prefix("AGY_ERROR:")?).ok();
        let Some(error): Option<Value> = stderr.lines().rev().find_map(report) else { return };
        let (detail, known) = match &stream.stage {
            Stage::Succeeded | Stage::Capped => return,
            Stage::Failed(cli_error) => (cli_error.message.as_str(), cli_error.cause),
            Stage::Starting | Stage::Working | Stage::Retrying(_) | Stage::Stuck(_) => {
                (text(&error["short_error"]), Cause::Other)
            }
        };
        let words = format!("{} {}", text(&error["status"]), text(&error["short_error"]));
        let cause = match reset(stderr) {
            // The CLI may mark an exhausted quota as retryable.
            Some(reset) if words.contains("RESOURCE_EXHAUSTED") => Cause::UsageLimit(reset),
            _ if !matches!(known, Cause::Other | Cause::StartUp) => known,
            _ if let Some(cause) = cause_in(&words) => cause,
            _ if let Some(cause) = Cause::of_http_status(count(&error["error_code"])) => cause,
            _ if error["retryable"] == true => Cause::Service,
            _ => known,
        };
        stream.stage = Stage::Failed(CliError::new(cause, detail));
    }
}

fn update(step: &Value, stream: &mut StreamState) {
    let piece = text(&step["text_delta"]);
    let Some(tool) = step["tool_name"].as_str() else {
        return stream.record_message_piece(piece, piece);
    };
    let parameters = &step["tool_info"]["parameters"];
    let keys = ["CommandLine", "TargetFile", "AbsolutePath", "Query"];
    stream.record_tool(tool, keys.iter().find_map(|key| parameters[key].as_str()));
}

/// Records the conversation's token totals. The CLI's input count excludes cached tokens, and its
/// output count includes thinking.
fn record_usage(usage: &Value, stream: &mut StreamState) {
    let cached_tokens = count(&usage["cache_read_tokens"]);
    let totals = Usage {
        input_tokens: count(&usage["input_tokens"]).saturating_add(cached_tokens),
        cached_tokens,
        output_tokens: count(&usage["output_tokens"]),
        cost_usd: None,
        unpriced_calls: 0,
    };
    // A refused call reports zeros. Recording them would charge the next call for the whole
    // conversation.
    if totals.input_tokens > 0 {
        stream.record_totals(totals);
    }
}

/// Sets the final stage from the `result` event. A turn that was denied, cancelled or cut short can
/// still report `SUCCESS` and exit 0.
fn close(result: &Value, stream: &mut StreamState) {
    let (status, response) = (text(&result["status"]), text(&result["response"]).trim());
    let failed = |message: &str| Stage::Failed(CliError::new(Cause::Other, message));
    stream.stage = if status != "SUCCESS" {
        let error = result["error"].as_str().filter(|error| !error.is_empty()).unwrap_or(status);
        let has_begun = !matches!(stream.stage, Stage::Starting);
        let otherwise = if has_begun { Cause::Other } else { Cause::StartUp };
        Stage::Failed(CliError::new(cause_in(error).unwrap_or(otherwise), error))
    } else if let Some(denied) = items(&result["denied_actions"]).first() {
        failed(&format!("it stopped when it was denied `{}`", text(&denied["action"])))
    } else if let Some(reason) = result["finished_reason"].as_str().filter(|why| !why.is_empty()) {
        failed(&format!("its turn was cut short ({reason})"))
    } else if response.is_empty() {
        failed("its turn ended with no answer")
    } else {
        stream.final_text = Some(response.to_owned());
        Stage::Succeeded
    };
}

/// Maps phrases in an error message to a cause. The first match wins.
const ERROR_PHRASES: &[(&str, Cause)] = &[
    ("authentication", Cause::Login),
    ("unauthenticated", Cause::Login),
    ("credits balance", Cause::Credit),
    ("invalid model selection", Cause::Model),
    ("model was not found", Cause::Model),
    ("maximum number of tokens", Cause::TooLong),
    ("resource_exhausted", Cause::Service),
    ("quota", Cause::Service),
    ("unavailable", Cause::Service),
];

fn cause_in(error: &str) -> Option<Cause> {
    reset(error).map(Cause::UsageLimit).or_else(|| Cause::from_message(ERROR_PHRASES, error))
}

/// Reads `Resets in 55h7m23s.`
fn reset(message: &str) -> Option<Reset> {
    let (_, rest) = message.rsplit_once("Resets in ")?;
    let wait = rest.split(|c: char| !c.is_ascii_digit() && !"hms ".contains(c)).next()?;
    wait.trim().parse::<SignedDuration>().ok().map(Reset::After)
}

#[cfg(test)]
mod tests;
