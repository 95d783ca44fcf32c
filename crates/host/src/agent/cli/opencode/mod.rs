//! opencode, as `opencode run` with its stream of JSON events.

use dualloop_core::base::agent::Usage;
use jiff::Timestamp;
use serde_json::{Map, Value, json};

use crate::agent::stream::{Cause, Parser, Stage, StreamState, Trouble, count, items, text};
use crate::agent::{Call, Cli, Invocation};

pub(crate) const CLI: Cli = Cli {
    name: "opencode",
    install: "npm install -g opencode-ai",
    login: "opencode auth login",
    // `auth list` exits 0 with no logins.
    login_check: &[],
    keys: &["OPENCODE_API_KEY", "ANTHROPIC_API_KEY", "OPENAI_API_KEY", "OPENROUTER_API_KEY"],
    run_against: Some("1.19.5"),
    session_variables: &["OPENCODE", "OPENCODE_CLIENT", "OPENCODE_PID"],
    smallest_cap_usd: None,
    prepare,
    parser: || Box::<Events>::default(),
};

/// Holds settings that rank above those in its files.
const SETTINGS: &str = "OPENCODE_CONFIG_CONTENT";
/// Our agent, in its sense of the word. An agent's own permissions outrank the user's general ones.
const READER: &str = "dualloop-reader";
/// It reads the first of these that exists.
const INSTRUCTIONS: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
const STATE: [(&str, &str); 4] = [
    ("XDG_CONFIG_HOME", ".config"),
    ("XDG_CACHE_HOME", ".cache"),
    ("XDG_DATA_HOME", ".local/share"),
    ("XDG_STATE_HOME", ".local/state"),
];

fn prepare(invocation: &mut Invocation, model: Option<&str>, call: &Call) {
    invocation.subcommand("run");
    invocation.args(["--format", "json", "--auto", "--dir", call.workdir.as_str()]);
    // Only its log tells of a retry, or of a model that it does not know.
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
    // It would rewrite the checkout's `opencode.json`, fill `.opencode/`, and run the plugins there.
    invocation.set("OPENCODE_DISABLE_PROJECT_CONFIG", "1");
    invocation.set("OPENCODE_DISABLE_AUTOUPDATE", "1");
    let theirs = invocation.env.get(SETTINGS).cloned().or_else(|| std::env::var(SETTINGS).ok());
    let theirs = theirs.filter(|text| !text.is_empty());
    // Settings with comments in them are left as they are.
    if let Ok(theirs) = serde_json::from_str(theirs.as_deref().unwrap_or("{}")) {
        invocation.env.insert(SETTINGS.into(), with_ours(theirs, call));
    }
    let folders = STATE.map(|(variable, in_home)| invocation.folder(variable, in_home));
    invocation.state = folders.into_iter().flatten().map(|base| base.join("opencode")).collect();
}

fn with_ours(theirs: Map<String, Value>, call: &Call) -> String {
    let mut settings = Value::Object(theirs);
    // Its undo history would copy every slot into the user's home.
    settings["snapshot"] = json!(false);
    // Leaving out the checkout's settings drops its instructions too.
    let mut files = INSTRUCTIONS.into_iter().map(|name| call.workdir.join(name));
    if let Some(file) = files.find(|file| file.is_file()) {
        settings["instructions"] =
            json!([items(&settings["instructions"]), &[json!(file)]].concat());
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
    heard_at: i64,
}

impl Parser for Events {
    fn read(&mut self, event: &Value, stream: &mut StreamState) {
        self.heard_at = event["timestamp"].as_i64().unwrap_or(self.heard_at);
        if let Some(id) = event["sessionID"].as_str().filter(|_| !self.has_opened) {
            self.has_opened = true;
            stream.opened(id);
        }
        let part = &event["part"];
        match text(&event["type"]) {
            "step_start" => stream.stage = Stage::Working,
            "tool_use" => show_tool(part, stream),
            "reasoning" => stream.doing("Thinking"),
            "text" => {
                stream.saying(text(&part["text"]));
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
            "error" => stream.stage = Stage::Failed(trouble(&event["error"])),
            _ => {}
        }
    }

    fn read_stderr(&mut self, line: &str, stream: &mut StreamState) {
        if let Stage::Starting | Stage::Working = stream.stage
            && let Some(error) = self.request_being_retried(line)
        {
            stream.retrying(Trouble::new(Cause::Service, error));
        }
    }

    fn end(&mut self, stderr: &str, stream: &mut StreamState) {
        stderr.lines().rev().for_each(|line| self.read_stderr(line, stream));
        let mut errors = stderr.lines().filter_map(|line| logged(line, "error"));
        if let Stage::Failed(Trouble { cause: Cause::Other, .. }) = stream.stage
            && let Some(said) = errors.find_map(|e| e.strip_prefix("ProviderModelNotFoundError: "))
        {
            stream.stage = Stage::Failed(Trouble::new(Cause::Model, said));
        }
    }
}

impl Events {
    /// The error of a request that failed, if no event has come since.
    fn request_being_retried<'a>(&self, line: &'a str) -> Option<&'a str> {
        let at: Timestamp = line.strip_prefix("timestamp=")?.split(' ').next()?.parse().ok()?;
        let is_open = at.as_millisecond() > self.heard_at;
        logged(line, "error.error")
            .filter(|_| is_open && line.contains(r#" message="stream error""#))
    }
}

/// A quoted value in a line of its log, up to the first quote within it.
fn logged<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    let (_, rest) = line.split_once(&format!(" {key}=\""))?;
    rest.split(['"', '\\']).next()
}

fn show_tool(part: &Value, stream: &mut StreamState) {
    let (tool, state) = (text(&part["tool"]), &part["state"]);
    let subjects = [&state["input"]["command"], &state["title"], &state["input"]["filePath"]];
    stream.using_on(tool, subjects.into_iter().map(text).find(|subject| !subject.is_empty()));
}

/// One step's. No count includes another.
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

fn trouble(error: &Value) -> Trouble {
    let (name, data) = (text(&error["name"]), &error["data"]);
    let cause = match name {
        "ContextOverflowError" => Cause::TooLong,
        "ProviderAuthError" => Cause::Login,
        _ if text(&data["responseBody"]).contains("insufficient_quota") => Cause::Credit,
        _ if let Some(cause) = Cause::of_http_status(count(&data["statusCode"])) => cause,
        _ if data["isRetryable"] == true => Cause::Service,
        _ => Cause::Other,
    };
    Trouble::new(cause, data["message"].as_str().unwrap_or(name))
}

#[cfg(test)]
mod tests;
