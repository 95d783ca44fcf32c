//! GitHub Copilot CLI, with its stream of JSON events and its file of usage.

use camino::Utf8PathBuf;
use dualloop_core::base::agent::Usage;
use serde_json::Value;

use crate::agent::stream::{
    Cause, CliError, Parser, Stage, StreamState, count, start_up_error, text,
};
use crate::agent::{Call, CallId, Cli, Home, Invocation};
use crate::sys::files;

pub(crate) const CLI: Cli = Cli {
    name: "copilot",
    install: "npm install -g @github/copilot",
    login: "copilot login",
    login_check: &[],
    keys: &["COPILOT_GITHUB_TOKEN", "COPILOT_PROVIDER_API_KEY"],
    variables: &["COPILOT_*"],
    run_against: Some("1.0.102"),
    session_variables: &[
        "COPILOT_AGENT_SESSION_ID",
        "COPILOT_ALLOW_ALL",
        "COPILOT_CLI",
        "COPILOT_CLI_BINARY_VERSION",
        "COPILOT_CLI_RESOLVED_DIST_DIR",
        "COPILOT_LOADER_PID",
    ],
    smallest_cap_usd: Some(MIN_CREDITS / CREDITS_PER_DOLLAR),
    prepare,
    parser: || Box::<Events>::default(),
};

const CACHE: &str = "COPILOT_CACHE_HOME";
const HOME: &str = "COPILOT_HOME";
const CREDITS_PER_DOLLAR: f64 = 100.0;
/// The smallest budget cap that the CLI accepts.
const MIN_CREDITS: f64 = 30.0;
const MAX_USAGE_FILE_BYTES: u64 = 16 << 20;

fn prepare(invocation: &mut Invocation, model: Option<&str>, call: &Call) {
    // With `-p` it would drop its standard input.
    invocation.args(["--output-format", "json", "--no-ask-user", "--no-auto-update"]);
    // GitHub's MCP server would let the agent push with the user's login.
    invocation.args(["--disable-builtin-mcps"]);
    if call.role.is_read_only() {
        // Some models know `grep` as `rg`. A denial outranks any grant in the user's settings.
        invocation.args(["--available-tools=view,glob,grep,rg"]);
        invocation.args(["--deny-tool=write", "--deny-tool=shell"]);
    } else {
        // Otherwise it denies a command that names a URL, or a path outside the checkout.
        invocation.args(["--allow-all-tools", "--allow-all-paths", "--allow-all-urls"]);
    }
    invocation.option("--model", model);
    invocation.args(["--usage-output-file", usage_file(call.call_id).as_str()]);
    let credits = |usd: f64| (usd * CREDITS_PER_DOLLAR).round().max(MIN_CREDITS).to_string();
    invocation.option("--max-ai-credits", call.budget_usd.map(credits).as_deref());
    match call.resume {
        Some(conversation) => invocation.argv.push(format!("--resume={}", conversation.id)),
        // Only its last event names the conversation, and a killed run never prints that.
        None => invocation.args(["--session-id", &call.call_id.uuid]),
    }
    invocation.access.home = invocation.folder(HOME, ".copilot").map(|folder| Home {
        folder,
        variable: HOME,
        scratch: &["command-history", "ide", "logs", "session-"],
        conversations: Some("session-state".into()),
        ..Home::default()
    });
    // The CLI unpacks itself in a cache folder: the checkout's, unless the agent's `env` names one.
    invocation.unset.push(CACHE.into());
    invocation.access.state.extend(invocation.env.get(CACHE).map(Utf8PathBuf::from));
}

fn usage_file(call_id: &CallId) -> Utf8PathBuf {
    call_id.mailbox.join("usage.json")
}

#[derive(Default)]
struct Events {
    /// The conversation that it was told to start or continue.
    id: String,
    usage_file: Utf8PathBuf,
    /// The last error that the CLI has not recovered from. `result` does not repeat it.
    error: Option<CliError>,
    is_capped: bool,
}

impl Parser for Events {
    fn begin(&mut self, call_id: &CallId, stream: &StreamState) {
        self.id = stream.conversation_id.as_ref().unwrap_or(&call_id.uuid).clone();
        self.usage_file = usage_file(call_id);
    }

    fn read(&mut self, event: &Value, stream: &mut StreamState) {
        let data = &event["data"];
        match text(&event["type"]) {
            "user.message" => stream.record_conversation(&self.id),
            "assistant.message" => {
                stream.stage = Stage::Working;
                self.error = None;
                let content = text(&data["content"]);
                stream.record_message(content);
                let is_subagent = event["agentId"].is_string();
                if !content.is_empty() && !is_subagent {
                    stream.final_text = Some(content.to_owned());
                }
            }
            "tool.execution_start" => {
                stream.record_tool_call(text(&data["toolName"]), &data["arguments"])
            }
            "model.call_failure" => stream.record_retry(match data["statusCode"].as_u64() {
                Some(status) => CliError::new(cause(data), &format!("HTTP {status}")),
                None => CliError::new(Cause::Service, "no answer from the server"),
            }),
            "session.error" => {
                let cause = match (cause(data), &stream.stage) {
                    (Cause::Other, Stage::Retrying(request)) => request.cause,
                    (Cause::Other, Stage::Starting) => Cause::StartUp,
                    (cause, _) => cause,
                };
                self.error = Some(CliError::new(cause, text(&data["message"])));
            }
            "session.warning" if data["warningType"] == "session_limits" => {
                self.is_capped |= text(&data["message"]).starts_with("Session limit reached");
            }
            "result" => self.close(event, stream),
            _ => {}
        }
    }

    /// Reads the conversation's totals from the usage file, since the events have no token counts.
    /// The file is not written after a SIGKILL.
    fn end(&mut self, _stderr: &str, stream: &mut StreamState) {
        let bytes = files::open_untrusted(&self.usage_file)
            .and_then(|file| files::read_at_most(file, MAX_USAGE_FILE_BYTES));
        let report = bytes.ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        if let Some(totals) = report.as_ref().and_then(totals) {
            stream.record_totals(totals);
        }
    }

    fn start_up_error(&self, stderr: &str) -> Option<CliError> {
        let mut cli_error = start_up_error(stderr.lines())?;
        if cli_error.message.to_lowercase().contains("authentication") {
            cli_error.cause = Cause::Login;
        }
        Some(cli_error)
    }
}

impl Events {
    fn close(&mut self, result: &Value, stream: &mut StreamState) {
        let has_succeeded = result["exitCode"] == 0;
        stream.stage = match self.error.take() {
            // The CLI exits 0 when it reaches its budget cap.
            _ if self.is_capped => Stage::Capped,
            _ if has_succeeded => Stage::Succeeded,
            Some(error) => Stage::Failed(error),
            // It failed at start-up, and the reason is on standard error.
            None if matches!(stream.stage, Stage::Starting) => Stage::Starting,
            None => Stage::Failed(CliError::new(Cause::Other, "")),
        };
    }
}

fn cause(error: &Value) -> Cause {
    match text(&error["errorType"]) {
        "authentication" | "authorization" => Cause::Login,
        "quota" => Cause::Credit,
        "rate_limit" => Cause::Service,
        "context_limit" => Cause::TooLong,
        _ => Cause::of_http_status(count(&error["statusCode"])).unwrap_or(Cause::Other),
    }
}

/// Sums the usage file over all models. Returns `None` if it records no request.
fn totals(report: &Value) -> Option<Usage> {
    let models = report["modelMetrics"].as_object().filter(|models| !models.is_empty())?;
    let tokens = models.values().map(|model| Usage {
        input_tokens: count(&model["usage"]["inputTokens"]),
        cached_tokens: count(&model["usage"]["cacheReadTokens"]),
        output_tokens: count(&model["usage"]["outputTokens"]),
        cost_usd: None,
        unpriced_calls: 0,
    });
    // With a provider of the user's own, the credits are zero and "unavailable".
    let billed =
        report["totalNanoAiu"].as_f64().filter(|_| report["aiCreditsStatus"] == "complete");
    let cost_usd = billed.map(|nanocredits| nanocredits / 1e9 / CREDITS_PER_DOLLAR);
    Some(Usage { cost_usd, ..tokens.sum() })
}
