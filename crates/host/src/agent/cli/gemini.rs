//! Gemini CLI, with its stream of JSON events.

use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use dualloop_core::base::agent::Usage;
use serde_json::Value;

use crate::agent::stream::{
    Cause, CliError, Parser, Stage, StreamState, count, items, start_up_error, text,
};
use crate::agent::{Call, Cli, Home, Invocation};
use crate::sys::files;

pub(crate) const CLI: Cli = Cli {
    name: "gemini",
    install: "npm install -g @google/gemini-cli",
    login: "gemini",
    login_check: &[],
    keys: &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
    variables: &["GEMINI_*", "GOOGLE_API_KEY", "GOOGLE_GENAI_*"],
    run_against: Some("0.72.0"),
    // `GEMINI_CLI_TRUST_WORKSPACE` would make it run the checkout's hooks.
    session_variables: &["GEMINI_CLI", "GEMINI_CLI_IDE_SERVER_PORT", "GEMINI_CLI_TRUST_WORKSPACE"],
    smallest_cap_usd: None,
    prepare,
    parser: || Box::<Events>::default(),
};

const INSTRUCTIONS: &str = "GEMINI.md";
const HOME: &str = "GEMINI_CLI_HOME";
const LOGINS: [&str; 4] = [
    "gemini-credentials.json",
    "google_accounts.json",
    "mcp-oauth-tokens.json",
    "oauth_creds.json",
];

/// The number of failed tries after which the CLI counts as stuck. Left alone, it tries ten times
/// in four minutes. By the fifth try, a per-minute rate limit has had time to reset.
const MAX_TRIES: u32 = 5;

/// A policy that allows only the reading tools. No approval mode is enough, because the user's
/// settings can allow more tools in any of them.
const READ_ONLY_POLICY: &str = r#"
[[rule]]
toolName = "*"
decision = "deny"
priority = 998

[[rule]]
toolName = ["read_file", "list_directory", "glob", "grep_search"]
decision = "allow"
priority = 999
"#;

/// The prefixes of harmless notices on standard error.
const HARMLESS_PREFIXES: [&str; 4] =
    ["YOLO mode", "Ripgrep is", "Loaded cached", "Loading extension"];

fn prepare(invocation: &mut Invocation, model: Option<&str>, call: &Call) {
    invocation.input = Some(escape_at_signs);
    invocation.args(["--output-format", "stream-json", "--skip-trust"]);
    if call.role.is_read_only() {
        let policy = call.call_id.mailbox.join("read-only.toml");
        invocation.args(["--approval-mode", "default", "--policy", policy.as_str()]);
        invocation.files.push((policy, READ_ONLY_POLICY.into()));
    } else {
        invocation.args(["--approval-mode", "yolo"]);
        // The mailbox is needed for the result file. The caches are left out, because the CLI lists
        // and searches every folder named here.
        invocation.args(["--include-directories", call.call_id.mailbox.as_str()]);
    }
    invocation.option("--model", model);
    invocation.option("--resume", call.resume.map(|conversation| conversation.id.as_str()));
    if let Some(text) = other_instructions(call) {
        let own = call.call_id.mailbox.join("project");
        invocation.args(["--include-directories", own.as_str()]);
        invocation.files.push((own.join(INSTRUCTIONS), text));
    }
    let Some(above) = invocation.folder(HOME, "") else { return };
    let folder = above.join(".gemini");
    // It skips this file, which may hold its key, unless it has trusted the folder before.
    invocation.env_file = Some(folder.join(".env"));
    invocation.access.logins.extend(LOGINS.map(|name| folder.join(name)));
    invocation.access.home = Some(Home {
        folder,
        variable: HOME,
        subfolder: ".gemini",
        extra_files: [".agents", ".env"].map(|name| above.join(name)).into(),
        // As the project's, they would wait for the user to acknowledge them.
        merged: Some(call.workdir.join(".gemini/agents")),
        scratch: &["antigravity", "history"],
        private_conversations: &["projects.json", "tmp"],
        ..Home::default()
    });
}

/// The text of the files that the project's settings name as its instructions, besides GEMINI.md.
/// The CLI loads its settings before it reads `--skip-trust`, and so leaves out the checkout's.
fn other_instructions(call: &Call) -> Option<String> {
    let project = read_settings(&call.workdir.join(".gemini/settings.json"))?;
    let names = project["context"].get("fileName").or(project.get("contextFileName"))?;
    let names = items(names).iter().chain([names]).filter_map(Value::as_str);
    let names: Vec<_> = names.filter(|name| *name != INSTRUCTIONS && !name.contains('/')).collect();
    let folders = [call.workdir].into_iter().chain(call.instructed.iter().map(AsRef::as_ref));
    let read = |file: Utf8PathBuf| {
        // It is read outside the sandbox, so a link must not lead out of the checkout.
        let real = file
            .canonicalize_utf8()
            .ok()
            .filter(|it| it.starts_with(files::resolve(call.workdir)))?;
        Some(format!("From {file}:\n\n{}\n", fs::read_to_string(real).ok()?))
    };
    let files = folders.flat_map(|folder| names.iter().map(|name| folder.join(name)));
    Some(files.filter_map(read).collect()).filter(|text: &String| !text.is_empty())
}

/// Reads a settings file, which may have lines of comment.
fn read_settings(file: &Utf8Path) -> Option<Value> {
    let text = fs::read_to_string(file).ok()?;
    let code: String = text.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    serde_json::from_str(&code).ok().filter(Value::is_object)
}

/// Escapes each `@` in the prompt. The CLI treats `@word` as any file with that word in its name,
/// pastes the file in, and changes the whole prompt's spacing. A backslash prevents that, but the
/// model sees it, so a note explains it.
fn escape_at_signs(packet: &str) -> String {
    if !packet.contains('@') {
        return packet.into();
    }
    let note = "One backslash has been put before every at sign above. It is not in the files, \
                so leave it out of what you write.";
    format!("{}\n\n{note}\n", packet.trim_end().replace('@', "\\@"))
}

#[derive(Default)]
struct Events {
    /// The assistant's text since its last tool call.
    answer: String,
    /// The message of its last `error` event, which `result` may not repeat.
    error: String,
}

impl Parser for Events {
    fn read(&mut self, event: &Value, stream: &mut StreamState) {
        match text(&event["type"]) {
            "init" => stream.record_conversation(text(&event["session_id"])),
            "message" if event["role"] == "assistant" => {
                stream.stage = Stage::Working;
                let piece = text(&event["content"]);
                self.answer.push_str(piece);
                stream.record_message_piece(
                    piece,
                    self.answer.lines().next_back().unwrap_or_default(),
                );
            }
            "tool_use" => {
                stream.stage = Stage::Working;
                self.answer.clear();
                stream.record_tool_call(text(&event["tool_name"]), &event["parameters"]);
            }
            "error" => self.error = text(&event["message"]).to_owned(),
            "result" => self.close(event, stream),
            _ => {}
        }
    }

    /// Detects retries, which show only on standard error, as in `Attempt 2 failed with status 429.
    /// Retrying with …`.
    fn read_stderr(&mut self, line: &str, stream: &mut StreamState) {
        let retry = line.strip_prefix("Attempt ").and_then(|rest| rest.split_once(" failed"));
        let Some((Ok(tries), rest)) = retry.map(|(n, rest)| (n.parse::<u32>(), rest)) else {
            return;
        };
        if !matches!(stream.stage, Stage::Working | Stage::Retrying(_)) {
            return;
        }
        let reason = rest.split(". Retrying").next().unwrap_or_default();
        let cli_error = CliError::new(Cause::Service, &format!("try {tries} failed{reason}"));
        if tries < MAX_TRIES {
            stream.record_retry(cli_error);
        } else {
            stream.stage = Stage::Stuck(cli_error);
        }
    }

    /// Classifies an API error by its HTTP status, which is on standard error and not in `result`.
    fn end(&mut self, stderr: &str, stream: &mut StreamState) {
        if let Stage::Failed(CliError { cause: cause @ Cause::Other, message }) = &mut stream.stage
            && message.starts_with("[API Error")
            && let Some((_, report)) = stderr.rsplit_once("Error when talking to Gemini API")
        {
            let status = |line: &str| {
                let (key, value) = line.trim().trim_end_matches(',').split_once(": ")?;
                value.parse().ok().filter(|_| matches!(key, "status" | "code"))
            };
            *cause =
                report.lines().find_map(status).and_then(Cause::of_http_status).unwrap_or(*cause);
        }
    }

    fn start_up_error(&self, stderr: &str) -> Option<CliError> {
        let is_relevant =
            |line: &&str| !HARMLESS_PREFIXES.iter().any(|start| line.starts_with(start));
        let mut cli_error = start_up_error(stderr.lines().filter(is_relevant))?;
        let message = cli_error.message.to_lowercase();
        if ["api_key", "auth method", "authenticat"].iter().any(|words| message.contains(words)) {
            cli_error.cause = Cause::Login;
        }
        Some(cli_error)
    }
}

impl Events {
    fn close(&mut self, result: &Value, stream: &mut StreamState) {
        // These counts are for this call only, not for the whole conversation.
        let stats = &result["stats"];
        let input_tokens = count(&stats["input_tokens"]);
        // Thinking is billed as output, and shows only in the total.
        let with_thinking = count(&stats["total_tokens"]).saturating_sub(input_tokens);
        stream.usage = Usage {
            input_tokens,
            cached_tokens: count(&stats["cached"]),
            output_tokens: count(&stats["output_tokens"]).max(with_thinking),
            cost_usd: None,
            unpriced_calls: 0,
        };
        if result["status"] == "success" {
            stream.final_text = Some(self.answer.clone()).filter(|answer| !answer.is_empty());
            stream.stage = Stage::Succeeded;
        // After a signal the stage stays as it was: working or retrying.
        } else if result["error"]["type"] != "FatalCancellationError" {
            let message = result["error"]["message"].as_str().unwrap_or(&self.error);
            let cause = Cause::from_message(ERROR_PHRASES, message).unwrap_or(Cause::Other);
            let sentence = message.lines().next().unwrap_or_default();
            stream.stage = Stage::Failed(CliError::new(cause, sentence));
        }
    }
}

/// Maps phrases to a cause, for errors whose HTTP status is missing or ambiguous. The first match
/// wins.
const ERROR_PHRASES: &[(&str, Cause)] = &[
    ("api key not valid", Cause::Login),
    ("api key expired", Cause::Login),
    ("is not found for api version", Cause::Model),
    ("requested entity was not found", Cause::Model),
    ("exceeds the maximum number of tokens", Cause::TooLong),
    ("quota", Cause::Service),
    ("exhausted", Cause::Service),
    ("overloaded", Cause::Service),
    ("fetch failed", Cause::Service),
];
