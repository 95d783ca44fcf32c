//! How each agent's CLI declares its hooks, and what it expects back from them.

use serde::Deserialize;
use serde_json::{Value, json};

/// The longest that a CLI waits for the hook. Checks have timeouts of their own.
const TIMEOUT_SECONDS: u64 = 3600;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Agent {
    Claude,
    Codex,
    Copilot,
    Gemini,
}

/// What a CLI writes to a hook's standard input.
#[derive(Deserialize)]
pub(super) struct HookInput {
    #[serde(alias = "sessionId")]
    pub(super) session_id: String,
    hook_event_name: Option<String>,
    /// Why the session began. Copilot names no event, and sends this only at a start.
    source: Option<String>,
}

impl HookInput {
    pub(super) fn is_start(&self) -> bool {
        self.hook_event_name.as_ref().map_or(self.source.is_some(), |it| it == "SessionStart")
    }
}

pub(super) enum Reply {
    /// The agent goes on, with these words.
    SendBack(String),
    /// The agent stops, and the user sees these words.
    TellUser(String),
}

impl Agent {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Copilot => "copilot",
            Self::Gemini => "gemini",
        }
    }

    /// What the CLI asks of the user before it runs a project's hooks.
    pub fn condition(self) -> &'static str {
        match self {
            Self::Codex => {
                "Start codex, trust the folder, and approve the two hooks under `/hooks`."
            }
            Self::Claude | Self::Copilot | Self::Gemini => {
                "It applies from the next session, in a folder that the CLI trusts."
            }
        }
    }

    pub(super) fn settings_file(self) -> &'static str {
        match self {
            Self::Claude => ".claude/settings.local.json",
            Self::Codex => ".codex/hooks.json",
            Self::Copilot => ".github/hooks/dualloop.json",
            Self::Gemini => ".gemini/settings.json",
        }
    }

    /// The events for the start of a session, and for the end of the agent's turn.
    pub(super) fn events(self) -> [&'static str; 2] {
        match self {
            Self::Claude | Self::Codex => ["SessionStart", "Stop"],
            Self::Copilot => ["sessionStart", "agentStop"],
            Self::Gemini => ["SessionStart", "AfterAgent"],
        }
    }

    /// The settings file with no hook in it.
    pub(super) fn empty_settings(self) -> Value {
        if self == Self::Copilot { json!({"version": 1}) } else { json!({}) }
    }

    /// The item that an event's list needs in order to run the command.
    pub(super) fn entry(self, command: &str) -> Value {
        let group = |timeout: u64| json!({"hooks": [{"type": "command", "command": command, "timeout": timeout}]});
        match self {
            Self::Claude | Self::Codex => group(TIMEOUT_SECONDS),
            Self::Copilot => {
                json!({"type": "command", "bash": command, "timeoutSec": TIMEOUT_SECONDS})
            }
            Self::Gemini => group(TIMEOUT_SECONDS * 1000),
        }
    }

    pub(super) fn render(self, reply: Reply) -> Value {
        match reply {
            Reply::SendBack(reason) => {
                json!({"decision": if self == Self::Gemini { "deny" } else { "block" }, "reason": reason})
            }
            Reply::TellUser(message) => json!({"systemMessage": message}),
        }
    }
}
