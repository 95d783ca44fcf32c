//! opencode, as `opencode run` with its stream of JSON events.

use camino::Utf8Path;
use dualloop_core::base::agent::Usage;
use jiff::Timestamp;
use serde_json::{Map, Value, json};

use crate::agent::access::MODEL_VENDORS;
use crate::agent::stream::{Cause, CliError, Parser, Stage, StreamState, count, items, text};
use crate::agent::{Call, Cli, Invocation};

pub(crate) const CLI: Cli = Cli {
    name: "opencode",
    install: "npm install -g opencode-ai",
    login: "opencode auth login",
    // `auth list` exits 0 with no logins.
    login_check: &[],
    keys: &["OPENCODE_API_KEY", "ANTHROPIC_API_KEY", "OPENAI_API_KEY", "OPENROUTER_API_KEY"],
    variables: MODEL_VENDORS,
    run_against: Some("1.19.5"),
    session_variables: &["OPENCODE", "OPENCODE_CLIENT", "OPENCODE_PID"],
    smallest_cap_usd: None,
    prepare,
    parser: || Box::<Events>::default(),
};

/// The variable whose settings override those in the CLI's files.
const SETTINGS: &str = "OPENCODE_CONFIG_CONTENT";
const FOLDER: &str = "OPENCODE_CONFIG_DIR";
/// The name of the read-only opencode agent that we define. An agent's own permissions override the
/// user's general ones.
const READER: &str = "dualloop-reader";
/// The project's instruction files. The CLI reads the first that exists.
const INSTRUCTIONS: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
/// What the CLI installs beside its settings, in the form of the `.gitignore` that it writes there.
const INSTALLED_FILES: &str =
    "node_modules\npackage.json\npackage-lock.json\nbun.lock\n.gitignore\n";
const STATE: [(&str, &str); 2] =
    [("XDG_DATA_HOME", ".local/share"), ("XDG_STATE_HOME", ".local/state")];

fn prepare(invocation: &mut Invocation, model: Option<&str>, call: &Call) {
    invocation.subcommand("run");
    invocation.args(["--format", "json", "--auto", "--dir", call.workdir.as_str()]);
    // Retries and unknown models are reported only in the log.
    invocation.args(["--print-logs", "--log-level", "ERROR"]);
    if call.role.is_read_only() {
        invocation.args(["--agent", READER]);
        // This holds even if we cannot add our agent to the user's settings.
        invocation.set("OPENCODE_PERMISSION", r#"{"bash":"deny","edit":"deny"}"#);
    }
    invocation.option("--model", model);
    match call.resume {
        Some(conversation) => invocation.args(["--session", &conversation.id]),
        // With no title, it sends the whole prompt a second time to have one made.
        None => invocation.args(["--title", "dualloop"]),
    }
    // Otherwise the CLI rewrites the checkout's `opencode.json`, fills `.opencode/`, and runs the
    // plugins there.
    invocation.set("OPENCODE_DISABLE_PROJECT_CONFIG", "1");
    // Its skills and subagents are given as a further settings folder, which has no plugins.
    let own = call.call_id.mailbox.join("project");
    if invocation.link(
        &["agent", "agents", "skill", "skills"],
        &call.workdir.join(".opencode"),
        &own,
    ) && invocation.path_in(FOLDER).is_none()
    {
        invocation.set(FOLDER, own.as_str());
    }
    invocation.set("OPENCODE_DISABLE_AUTOUPDATE", "1");
    let user_settings =
        invocation.env.get(SETTINGS).cloned().or_else(|| std::env::var(SETTINGS).ok());
    let user_settings = user_settings.filter(|text| !text.is_empty());
    // Settings with comments in them are left as they are.
    if let Ok(user_settings) = serde_json::from_str(user_settings.as_deref().unwrap_or("{}")) {
        invocation.env.insert(SETTINGS.into(), merged_settings(user_settings, call));
    }
    let folders = STATE.map(|(variable, in_home)| invocation.folder(variable, in_home));
    invocation.access.state =
        folders.into_iter().flatten().map(|base| base.join("opencode")).collect();
    let settings = invocation.folder("XDG_CONFIG_HOME", ".config");
    let settings = settings.map(|base| base.join("opencode"));
    // It does not start without this file, which it could not create in the sandbox.
    let ignore = settings.as_ref().map(|it| it.join(".gitignore")).filter(|it| !it.exists());
    invocation.files.extend(ignore.map(|file| (file, INSTALLED_FILES.into())));
    invocation.access.settings.extend(settings);
    invocation.access.settings_files.extend(invocation.path_in("OPENCODE_CONFIG"));
}

fn merged_settings(user_settings: Map<String, Value>, call: &Call) -> String {
    let mut settings = Value::Object(user_settings);
    // Its undo history would copy every slot into the user's home.
    settings["snapshot"] = json!(false);
    // Leaving out the checkout's settings drops its instructions too.
    let first = |folder: &Utf8Path| {
        INSTRUCTIONS.map(|it| folder.join(it)).into_iter().find(|it| it.is_file())
    };
    let folders = [call.workdir].into_iter().chain(call.instructed.iter().map(AsRef::as_ref));
    let files: Vec<_> = folders.filter_map(first).map(|file| json!(file)).collect();
    if !files.is_empty() {
        settings["instructions"] = json!([items(&settings["instructions"]), &files].concat());
    }
    if call.role.is_read_only() {
        // The last rule that matches wins, and the wildcard covers the tools of MCP servers.
        let permission = json!({"*": "deny", "glob": "allow", "grep": "allow", "read": "allow"});
        let mut agents = settings["agent"].as_object().cloned().unwrap_or_default();
        agents.insert(READER.into(), json!({"mode": "primary", "permission": permission}));
        settings["agent"] = agents.into();
    }
    settings.to_string()
}

#[derive(Default)]
struct Events {
    has_opened: bool,
    /// When the last event was printed, in Unix milliseconds.
    last_event_at: i64,
}

impl Parser for Events {
    fn read(&mut self, event: &Value, stream: &mut StreamState) {
        self.last_event_at = event["timestamp"].as_i64().unwrap_or(self.last_event_at);
        if let Some(id) = event["sessionID"].as_str().filter(|_| !self.has_opened) {
            self.has_opened = true;
            stream.record_conversation(id);
        }
        let part = &event["part"];
        match text(&event["type"]) {
            "step_start" => stream.stage = Stage::Working,
            "tool_use" => show_tool(part, stream),
            "reasoning" => stream.record_action("Thinking"),
            "text" => {
                stream.record_message(text(&part["text"]));
                stream.final_text = part["text"].as_str().map(str::to_owned);
            }
            "step_finish" => {
                let step = usage(part);
                (stream.usage, stream.totals) = (stream.usage + step, stream.totals + step);
                // There is no closing event.
                if part["reason"] == "stop" {
                    stream.stage = Stage::Succeeded;
                }
            }
            "error" => stream.stage = Stage::Failed(classify_error(&event["error"])),
            _ => {}
        }
    }

    fn read_stderr(&mut self, line: &str, stream: &mut StreamState) {
        if let Stage::Starting | Stage::Working = stream.stage
            && let Some(error) = self.request_being_retried(line)
        {
            stream.record_retry(CliError::new(Cause::Service, error));
        }
    }

    fn end(&mut self, stderr: &str, stream: &mut StreamState) {
        stderr.lines().rev().for_each(|line| self.read_stderr(line, stream));
        let mut errors = stderr.lines().filter_map(|line| log_field(line, "error"));
        if let Stage::Failed(CliError { cause: Cause::Other, .. }) = stream.stage
            && let Some(detail) =
                errors.find_map(|e| e.strip_prefix("ProviderModelNotFoundError: "))
        {
            stream.stage = Stage::Failed(CliError::new(Cause::Model, detail));
        }
    }
}

impl Events {
    /// Returns the error if this log line reports a failed request and no event has come since.
    fn request_being_retried<'a>(&self, line: &'a str) -> Option<&'a str> {
        let at: Timestamp = line.strip_prefix("timestamp=")?.split(' ').next()?.parse().ok()?;
        let is_open = at.as_millisecond() > self.last_event_at;
        log_field(line, "error.error")
            .filter(|_| is_open && line.contains(r#" message="stream error""#))
    }
}

/// Returns the quoted value of `key` in a log line, up to the first quote within it.
fn log_field<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    let (_, rest) = line.split_once(&format!(" {key}=\""))?;
    rest.split(['"', '\\']).next()
}

fn show_tool(part: &Value, stream: &mut StreamState) {
    let (tool, state) = (text(&part["tool"]), &part["state"]);
    let subjects = [&state["input"]["command"], &state["title"], &state["input"]["filePath"]];
    stream.record_tool(tool, subjects.into_iter().map(text).find(|subject| !subject.is_empty()));
}

/// Reads one step's usage. The CLI's token counts do not overlap, so they are added up.
fn usage(part: &Value) -> Usage {
    let tokens = &part["tokens"];
    let sum = |fields: &[&Value]| fields.iter().map(|f| count(f)).fold(0, u64::saturating_add);
    let cache = &tokens["cache"];
    Usage {
        input_tokens: sum(&[&tokens["input"], &cache["write"], &cache["read"]]),
        cached_tokens: count(&cache["read"]),
        output_tokens: sum(&[&tokens["output"], &tokens["reasoning"]]),
        // It says 0 for a model that it has no price for.
        cost_usd: part["cost"].as_f64().filter(|cost| *cost > 0.0),
        unpriced_calls: 0,
    }
}

fn classify_error(error: &Value) -> CliError {
    let (name, data) = (text(&error["name"]), &error["data"]);
    let cause = match name {
        "ContextOverflowError" => Cause::TooLong,
        "ProviderAuthError" => Cause::Login,
        _ if text(&data["responseBody"]).contains("insufficient_quota") => Cause::Credit,
        _ if let Some(cause) = Cause::of_http_status(count(&data["statusCode"])) => cause,
        _ if data["isRetryable"] == true => Cause::Service,
        _ => Cause::Other,
    };
    CliError::new(cause, data["message"].as_str().unwrap_or(name))
}

#[cfg(test)]
mod tests;
