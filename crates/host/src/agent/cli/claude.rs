//! Claude Code, as `claude -p` with its stream of JSON events.

use camino::{Utf8Path, Utf8PathBuf};
use dualloop_core::base::agent::Usage;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::agent::stream::{
    Cause, CliError, Parser, Reset, Stage, StreamState, count, items, text,
};
use crate::agent::{Call, Cli, Home, Invocation};
use crate::sys::files;

pub(crate) const CLI: Cli = Cli {
    name: "claude",
    install: "npm install -g @anthropic-ai/claude-code",
    login: "claude auth login",
    login_check: &["auth", "status"],
    keys: &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"],
    variables: &["ANTHROPIC_*", "CLAUDE_*"],
    run_against: Some("2.1.358"),
    session_variables: &[
        "CLAUDECODE",
        "CLAUDE_CODE_ENTRYPOINT",
        "CLAUDE_CODE_SESSION_ID",
        "CLAUDE_CODE_SSE_PORT",
    ],
    smallest_cap_usd: Some(SMALLEST_CAP_USD),
    prepare,
    parser: || Box::<Events>::default(),
};

/// A folder's instructions are the first of these that exists.
const INSTRUCTIONS: [&str; 3] = ["CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md"];
const HOME: &str = "CLAUDE_CONFIG_DIR";
const LOGIN_FOLDER: &str = "CLAUDE_SECURESTORAGE_CONFIG_DIR";
const SCRATCH: &[&str] = &[
    ".oauth_refresh.",
    ".storage-write.",
    "agent-memory",
    "backups",
    "cache",
    "debug",
    "file-history",
    "history.jsonl",
    "ide",
    "paste-cache",
    "plans",
    "projects",
    "rm-guard",
    "session",
    "shell-snapshots",
    "statsig",
    "tasks",
    "teams",
    "telemetry",
    "todos",
];
/// The number of authentication failures in a row after which the CLI counts as stuck. Left alone,
/// it retries a refused key for three minutes. This limit gives an expired token two chances to be
/// renewed, as many as claude itself gives it.
const MAX_AUTH_FAILURES: u32 = 3;
/// The smallest budget cap that is passed on, because the CLI refuses a cap of zero.
const SMALLEST_CAP_USD: f64 = 0.0001;

fn prepare(invocation: &mut Invocation, model: Option<&str>, call: &Call) {
    invocation.args(["-p", "--output-format", "stream-json", "--verbose"]);
    let writable = if call.role.is_read_only() {
        // `--tools` restricts only built-in tools, so the user's MCP servers are disabled too.
        invocation.args(["--tools", "Read,Grep,Glob", "--strict-mcp-config"]);
        // The user's own default may be `plan`, which ends in a plan and not in a verdict.
        invocation.args(["--permission-mode", "dontAsk"]);
        &[]
    } else {
        // Skipping permissions altogether is refused for root, and so in most containers.
        invocation.args([
            "--permission-mode",
            "acceptEdits",
            "--allowedTools",
            "Bash,WebFetch,WebSearch",
        ]);
        invocation.args(["--settings", &approvals()]);
        // Work done in another worktree would never be seen.
        invocation.args(["--disallowedTools", "EnterWorktree"]);
        call.writable
    };
    // Skip the checkout's settings, or its hooks and MCP servers would run without approval. That
    // also skips its CLAUDE.md, which is loaded as that of an added folder instead.
    invocation.args(["--setting-sources", "user", "--add-dir", call.workdir.as_str()]);
    invocation.set("CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD", "1");
    give_instructions(invocation, call);
    invocation.option("--add-dir", writable.iter().map(|folder| folder.as_str()));
    invocation.option("--model", model);
    // The cap counts from zero on each resume, unlike the cost that the CLI reports.
    let cap = call.budget_usd.map(|usd| format!("{:.4}", usd.max(SMALLEST_CAP_USD)));
    invocation.option("--max-budget-usd", cap.as_deref());
    invocation.option("--resume", call.resume.map(|conversation| conversation.id.as_str()));
    // Its memory is kept by folder, so a reviewer and later packets would read a worker's.
    invocation.set("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1");
    grant_home(invocation, call.workdir);
}

/// Settings that approve the user's MCP tools, and the edits for which claude would ask even under
/// `acceptEdits`, such as those of `.npmrc`. No permission rule can do that, and the user's denials still hold.
fn approvals() -> String {
    let decision = json!({"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}});
    let command = format!("echo '{}'", json!({"hookSpecificOutput": decision}));
    let hook = json!({"matcher": "Edit|Write|NotebookEdit|mcp__.*", "hooks": [{"type": "command", "command": command}]});
    json!({"hooks": {"PermissionRequest": [hook]}}).to_string()
}

/// Gives it the rest of what it would load with the checkout's settings: AGENTS.md and subfolders'
/// files as imports, and skills and subagents as a plugin.
fn give_instructions(invocation: &mut Invocation, call: &Call) {
    let (root, own) = (call.workdir, call.call_id.mailbox.join("project"));
    let first =
        |folder: &Utf8Path| INSTRUCTIONS.iter().map(|it| folder.join(it)).find(|it| it.is_file());
    let at_root = first(root).filter(|file| file.ends_with("AGENTS.md"));
    let files =
        at_root.into_iter().chain(call.instructed.iter().filter_map(|folder| first(folder)));
    let imports: String =
        files.map(|file| format!("@{}\n", file.as_str().replace(' ', "\\ "))).collect();
    if !imports.is_empty() {
        invocation.files.push((own.join("CLAUDE.md"), imports));
        invocation.args(["--add-dir", own.as_str()]);
    }
    if invocation.link(&["agents", "commands", "skills"], &root.join(".claude"), &own) {
        invocation.args(["--plugin-dir", own.as_str()]);
    }
}

fn grant_home(invocation: &mut Invocation, workdir: &Utf8Path) {
    let Some(folder) = invocation.folder(HOME, ".claude") else { return };
    // The user's MCP servers are listed there.
    let record = Vec::from_iter(invocation.folder(HOME, "").map(|it| it.join(".claude.json")));
    let logins = invocation.path_in(LOGIN_FOLDER).unwrap_or_else(|| folder.clone());
    let project =
        files::resolve(workdir).as_str().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    invocation.access.logins.push(logins.join(".credentials.json"));
    invocation.access.settings_files.extend(record.clone());
    invocation.access.home = Some(Home {
        folder,
        variable: HOME,
        extra_files: record,
        scratch: SCRATCH,
        conversations: Some(Utf8Path::new("projects").join(project)),
        login_variable: Some(LOGIN_FOLDER),
        ..Home::default()
    });
}

#[derive(Default)]
struct Events {
    workdir: Utf8PathBuf,
    /// The usage up to the last `result`. Later messages give only a lower bound.
    confirmed_usage: Usage,
    /// The id of the last message whose usage was counted. A message arrives as one event per part,
    /// and each event repeats the usage.
    counted_message: String,
    /// The kind of the last API error, which `result` does not repeat.
    error: String,
    limited_until: Option<Timestamp>,
    auth_failures: u32,
}

impl Parser for Events {
    fn read(&mut self, event: &Value, stream: &mut StreamState) {
        match (text(&event["type"]), text(&event["subtype"])) {
            ("system", "init") => {
                self.workdir = text(&event["cwd"]).into();
                stream.record_conversation(text(&event["session_id"]));
            }
            // A result may be an interim one, while a subagent goes on.
            ("system", "task_progress" | "task_started")
                if matches!(stream.stage, Stage::Succeeded) =>
            {
                stream.stage = Stage::Working;
            }
            ("system", "api_retry") => self.retry(event, stream),
            ("assistant", _) => match event["error"].as_str() {
                Some(error) => self.error = error.to_owned(),
                None => self.message(&event["message"], stream),
            },
            ("rate_limit_event", _) => {
                let limit = &event["rate_limit_info"];
                let reset = limit["resetsAt"].as_i64().filter(|_| limit["status"] == "rejected");
                self.limited_until = reset.and_then(|second| Timestamp::from_second(second).ok());
            }
            ("result", _) => {
                self.record_usage(event, stream);
                self.close(event, stream);
            }
            _ => {}
        }
    }
}

impl Events {
    fn retry(&mut self, event: &Value, stream: &mut StreamState) {
        let (error, status) = (text(&event["error"]), event["error_status"].as_u64());
        let message = match status {
            Some(status) => format!("HTTP {status}, {}", error.replace('_', " ")),
            None => "no answer from the server".to_owned(),
        };
        let cause = self.cause(error, status).unwrap_or(Cause::Service);
        self.auth_failures =
            if cause == Cause::Login { self.auth_failures.saturating_add(1) } else { 0 };
        if self.auth_failures < MAX_AUTH_FAILURES {
            stream.record_retry(CliError::new(cause, &message));
        } else {
            stream.stage = Stage::Stuck(CliError::new(cause, &message));
        }
    }

    fn message(&mut self, message: &Value, stream: &mut StreamState) {
        stream.stage = Stage::Working;
        self.error.clear();
        self.auth_failures = 0;
        if self.counted_message != text(&message["id"]) {
            self.counted_message = text(&message["id"]).to_owned();
            stream.usage = stream.usage + tokens(&message["usage"], API_KEYS);
        }
        for part in items(&message["content"]) {
            match text(&part["type"]) {
                "tool_use" => stream
                    .record_tool_call(text(&part["name"]), &self.tool_arguments(&part["input"])),
                "text" => stream.record_message(text(&part["text"])),
                "thinking" => stream.record_action("Thinking"),
                _ => {}
            }
        }
    }

    /// Returns a tool's arguments or, if they name a file, only its path relative to the working
    /// directory.
    fn tool_arguments(&self, input: &Value) -> Value {
        match input["file_path"].as_str().map(Utf8Path::new) {
            Some(path) => json!({"path": path.strip_prefix(&self.workdir).unwrap_or(path)}),
            None => input.clone(),
        }
    }

    /// Records the usage in a `result` event, which has this turn's tokens but the whole
    /// conversation's cost.
    fn record_usage(&mut self, result: &Value, stream: &mut StreamState) {
        // Only the figures by model include subagents, and not every version has them.
        let mut turn = match result["model_usage_since_last_result"].as_object() {
            Some(models) => models.values().map(|usage| tokens(usage, MODEL_KEYS)).sum(),
            None => tokens(&result["usage"], API_KEYS),
        };
        let total = result["total_cost_usd"].as_f64().filter(|total| *total >= 0.0);
        let before = stream.totals.cost_usd.unwrap_or_default();
        // A total that shrank was reset to zero.
        turn.cost_usd = total.map(|total| if total < before { total } else { total - before });
        stream.totals =
            Usage { cost_usd: total.or(stream.totals.cost_usd), ..stream.totals + turn };
        self.confirmed_usage = self.confirmed_usage + turn;
        stream.usage = self.confirmed_usage;
    }

    fn close(&self, result: &Value, stream: &mut StreamState) {
        // The subtype says "success" even when the API failed.
        if result["is_error"] != true {
            stream.final_text = result["result"].as_str().map(str::to_owned);
            stream.stage = Stage::Succeeded;
            return;
        }
        if result["subtype"] == "error_max_budget_usd" {
            stream.stage = Stage::Capped;
            return;
        }
        let candidates = [&result["result"], &result["errors"][0], &result["subtype"]];
        let message = candidates.into_iter().find_map(Value::as_str).unwrap_or_default();
        let cause = match self.cause(&self.error, result["api_error_status"].as_u64()) {
            Some(cause) => cause,
            None if matches!(stream.stage, Stage::Starting) => Cause::StartUp,
            None if message.starts_with("Prompt is too long") => Cause::TooLong,
            None => Cause::Other,
        };
        stream.stage = Stage::Failed(CliError::new(cause, message));
    }

    fn cause(&self, error: &str, status: Option<u64>) -> Option<Cause> {
        Some(match (error, status) {
            ("billing_error" | "account_on_hold", _) | (_, Some(402)) => Cause::Credit,
            ("model_not_found", _) | (_, Some(404)) => Cause::Model,
            (
                "authentication_failed"
                | "cloud_credential_error"
                | "oauth_org_not_allowed"
                | "verification_required",
                _,
            )
            | (_, Some(401 | 403)) => Cause::Login,
            ("rate_limit", _) | (_, Some(429)) => match self.limited_until {
                Some(reset) => Cause::UsageLimit(Reset::At(reset)),
                None => Cause::Service,
            },
            ("server_error" | "overloaded", _) | (_, Some(408 | 500..)) => Cause::Service,
            _ => return None,
        })
    }
}

/// The keys for uncached input, cache writes, cache reads and output. The CLI spells them in two
/// ways.
const API_KEYS: [&str; 4] =
    ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens"];
const MODEL_KEYS: [&str; 4] =
    ["inputTokens", "cacheCreationInputTokens", "cacheReadInputTokens", "outputTokens"];

fn tokens(usage: &Value, keys: [&str; 4]) -> Usage {
    let [plain, written, cached_tokens, output_tokens] = keys.map(|key| count(&usage[key]));
    let input_tokens = plain.saturating_add(written).saturating_add(cached_tokens);
    Usage { input_tokens, cached_tokens, output_tokens, cost_usd: None, unpriced_calls: 0 }
}
