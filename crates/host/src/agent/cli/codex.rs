//! Codex, as `codex exec` with its stream of JSON events.

use camino::{Utf8Path, Utf8PathBuf};
use dualloop_core::base::agent::Usage;
use dualloop_core::text::list_some;
use jiff::civil;
use serde_json::Value;

use crate::agent::stream::{
    Cause, CliError, Parser, Reset, Stage, StreamState, count, items, text,
};
use crate::agent::{Call, Cli, Invocation};

pub(crate) const CLI: Cli = Cli {
    name: "codex",
    install: "npm install -g @openai/codex",
    login: "codex login",
    login_check: &["login", "status"],
    keys: &["CODEX_API_KEY"],
    variables: &["CODEX_*", "OPENAI_*"],
    run_against: Some("0.177.3"),
    session_variables: &["CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED", "CODEX_THREAD_ID"],
    smallest_cap_usd: None,
    prepare,
    parser: || Box::new(Events),
};

fn prepare(invocation: &mut Invocation, model: Option<&str>, call: &Call) {
    invocation.subcommand("exec");
    invocation.args(["--json"]);
    invocation.has_own_sandbox = true;
    // The profile outranks this mode, which is all that an older version reads.
    let mode = if call.role.is_read_only() { "read-only" } else { "workspace-write" };
    invocation.args(["-c", &format!("sandbox_mode=\"{mode}\"")]);
    invocation.args(["-c", "default_permissions=\"dualloop\""]);
    invocation.args(["-c", &format!("permissions.dualloop={}", permissions(call))]);
    invocation.option("-c", subagents(call.workdir).iter().map(String::as_str));
    invocation.option("--model", model);
    // `resume` is a subcommand, so every flag must come before it.
    invocation.option("resume", call.resume.map(|conversation| conversation.id.as_str()));
    invocation.args(["-"]);
    invocation.access.state.extend(invocation.folder("CODEX_HOME", ".codex"));
}

/// The settings that name the project's subagents. It would load them only from a trusted folder,
/// and then run the folder's hooks too.
fn subagents(workdir: &Utf8Path) -> Vec<String> {
    let setting = |file: Utf8PathBuf| {
        let definition: toml::Table = std::fs::read_to_string(&file).ok()?.parse().ok()?;
        let is_bare = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
        let name = definition.get("name")?.as_str().filter(|name| name.chars().all(is_bare))?;
        Some(format!("agents.{name}.config_file={}", toml::Value::from(file.as_str())))
    };
    let entries = workdir.join(".codex/agents").read_dir_utf8().into_iter().flatten().flatten();
    let files = entries.map(|entry| entry.into_path()).filter(|file| file.is_file());
    files.filter(|file| file.extension() == Some("toml")).filter_map(setting).collect()
}

/// The permission profile for its commands. Unlike `--sandbox`, a profile can hide files.
fn permissions(call: &Call) -> toml::Value {
    let rule = |access: &'static str| move |path: &Utf8PathBuf| (path.to_string(), access.into());
    let mut filesystem = toml::Table::from_iter(call.hidden.iter().map(rule("deny")));
    if call.role.is_read_only() {
        return toml::toml! { extends = ":read-only" filesystem = filesystem }.into();
    }
    // The user's checkout and other slots may lie under `/tmp`, unless it is the checkout's own.
    if !call.writable.iter().any(|folder| folder == "/tmp") {
        filesystem.insert(":slash_tmp".into(), "read".into());
    }
    filesystem.extend(call.writable.iter().map(rule("write")));
    // Builds fetch dependencies, and tests listen on loopback.
    toml::toml! { extends = ":workspace" filesystem = filesystem network.enabled = true }.into()
}

struct Events;

impl Parser for Events {
    fn read(&mut self, event: &Value, stream: &mut StreamState) {
        match text(&event["type"]) {
            "thread.started" => stream.record_conversation(text(&event["thread_id"])),
            "item.started" | "item.updated" | "item.completed" => item(&event["item"], stream),
            "error" => {
                let message = text(&event["message"]);
                // Any other error is either harmless or said again by `turn.failed`.
                if message.starts_with("Reconnecting") {
                    stream.record_retry(classify_error(message, Cause::Service));
                }
            }
            "turn.failed" => {
                let message = text(&event["error"]["message"]);
                stream.stage = Stage::Failed(classify_error(message, Cause::Other));
            }
            "turn.completed" => {
                self.record_usage(&event["usage"], stream);
                stream.stage = Stage::Succeeded;
            }
            _ => {}
        }
    }
}

impl Events {
    /// Records the token counts, which are totals for the whole conversation. No cost is reported.
    fn record_usage(&self, usage: &Value, stream: &mut StreamState) {
        if !usage.is_object() {
            return;
        }
        let totals = Usage {
            input_tokens: count(&usage["input_tokens"]),
            cached_tokens: count(&usage["cached_input_tokens"]),
            output_tokens: count(&usage["output_tokens"]),
            cost_usd: None,
            unpriced_calls: 0,
        };
        stream.record_totals(totals);
    }
}

fn item(item: &Value, stream: &mut StreamState) {
    match text(&item["type"]) {
        // This is only a warning, and does not show whether requests succeed.
        "error" => return,
        "command_execution" => {
            stream.record_action(&format!("Run: {}", script(text(&item["command"]))))
        }
        "file_change" => {
            let paths = items(&item["changes"]).iter().map(|change| text(&change["path"]));
            let names = paths.filter_map(|path| Utf8Path::new(path).file_name());
            stream.record_action(&format!("Edit {}", list_some(names, 3)));
        }
        "agent_message" => {
            stream.record_message(text(&item["text"]));
            stream.final_text = item["text"].as_str().map(str::to_owned);
        }
        "reasoning" => stream.record_action("Thinking"),
        _ => {}
    }
    if matches!(stream.stage, Stage::Retrying(_)) {
        stream.stage = Stage::Working;
    }
}

/// Strips the shell wrapper: `/bin/bash -lc 'cargo test'` becomes `cargo test`.
fn script(command: &str) -> &str {
    let script = command.split_once("sh -lc ").map_or(command, |(_, script)| script);
    let unquoted = |quote: char| script.strip_prefix(quote)?.strip_suffix(quote);
    unquoted('\'').or_else(|| unquoted('"')).unwrap_or(script)
}

/// Maps phrases in an error message to a cause, since codex has no error codes. The first match
/// wins.
const ERROR_PHRASES: &[(&str, Cause)] = &[
    ("status 401", Cause::Login),
    ("status 403", Cause::Login),
    ("missing environment variable", Cause::Login),
    ("refresh token", Cause::Login),
    ("sign in again", Cause::Login),
    ("status 402", Cause::Credit),
    ("quota exceeded", Cause::Credit),
    ("out of credits", Cause::Credit),
    ("spend cap", Cause::Credit),
    ("to use codex with your chatgpt plan", Cause::Credit),
    ("does not exist or you do not have access", Cause::Model),
    ("model is not supported", Cause::Model),
    ("model_not_found", Cause::Model),
    ("context window", Cause::TooLong),
    ("usage limit", Cause::Service),
    ("rate limit", Cause::Service),
    ("exceeded retry limit", Cause::Service),
    ("status 429", Cause::Service),
    ("status 5", Cause::Service),
    ("high demand", Cause::Service),
    ("at capacity", Cause::Service),
    ("stream disconnected", Cause::Service),
    ("connection failed", Cause::Service),
    ("timed out", Cause::Service),
];

fn classify_error(message: &str, otherwise: Cause) -> CliError {
    // Some error messages are the server's whole JSON response.
    let answer: Value = serde_json::from_str(message).unwrap_or_default();
    let sentence = answer["error"]["message"].as_str().unwrap_or(message);
    let cause = match reset(&message.to_lowercase()) {
        Some(reset) => Cause::UsageLimit(reset),
        None => Cause::from_message(ERROR_PHRASES, message).unwrap_or(otherwise),
    };
    CliError::new(cause, sentence)
}

/// Reads `try again at 9:45 am.` or `try again at dec 28th, 2026 5:56 pm.`
fn reset(message: &str) -> Option<Reset> {
    let (_, when) = message.split_once("try again at ")?;
    let when = when.split('.').next()?;
    let Some((day, rest)) = when.split_once(", ") else {
        return Some(Reset::Local(None, civil::Time::strptime("%I:%M %p", when).ok()?));
    };
    let when = format!("{} {rest}", day.trim_end_matches(char::is_alphabetic));
    let when = civil::DateTime::strptime("%b %d %Y %I:%M %p", when).ok()?;
    Some(Reset::Local(Some(when.date()), when.time()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reset_is_read_with_or_without_a_date() {
        let cause =
            |when| classify_error(&format!("usage limit. Try again {when}."), Cause::Other).cause;
        let local = |date, hour, minute| {
            Cause::UsageLimit(Reset::Local(date, civil::time(hour, minute, 0, 0)))
        };
        assert_eq!(cause("at 12:05 AM"), local(None, 0, 5));
        assert_eq!(cause("at Jan 2nd, 2027 5:56 PM"), local(Some(civil::date(2027, 1, 2)), 17, 56));
        assert_eq!(cause("later"), Cause::Service);
        assert_eq!(cause("at teatime"), Cause::Service);
    }

    #[test]
    fn a_spend_cap_and_a_plan_without_codex_wait_for_the_user() {
        for message in [
            "You hit your spend cap set in your workspace.",
            "To use Codex with your ChatGPT plan, upgrade to Plus.",
        ] {
            assert_eq!(classify_error(message, Cause::Other).cause, Cause::Credit, "{message}");
        }
    }
}
