//! Actions: commands that reach outside, which are requested first and then run at most once.

mod offer;

use std::fmt;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::offer::{accepted, actions_section};
use crate::base::schema_types::Time;
use crate::config::Settings;
use crate::text::one_line;

/// A request to run an action. It never changes once it is stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ActionInvocation {
    /// Identifies the request: a second one with the same key is a duplicate.
    pub key: String,
    pub name: String,
    /// The program and its arguments. Unused with `on_host`, where the bridge runs its own command
    /// of that name.
    pub command: Vec<String>,
    pub input: String,
    pub requested_by: String,
    pub confirm: bool,
    pub on_host: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ActionState {
    /// It waits to be approved or run.
    Pending,
    /// It ran, and succeeded.
    Done,
    /// It was tried, and did not succeed.
    Failed,
    /// It was refused, and never ran.
    Rejected,
}

/// A request and what became of it. This is a stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Action {
    pub id: u32,
    pub request: ActionInvocation,
    /// Whether its command came from the settings. If so, it is valid only while they still declare
    /// that command.
    pub is_declared: bool,
    /// The instance that requested it, such as a task's. `None` for the main one.
    #[serde(rename = "site")]
    pub instance: Option<String>,
    pub requested: Timestamp,
    /// Set just before it is started, so that it is never started twice.
    pub started: bool,
    /// Whether `notify` has been told that it is pending.
    pub announced: bool,
    pub end: Option<End>,
    /// When it ended. `None` while it is pending, and if it was stored as already ended.
    #[serde(default)]
    pub ended: Option<Timestamp>,
}

/// The outcome of an action that is no longer pending.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct End {
    pub state: ActionState,
    pub reason: Option<String>,
    /// The end of what the command printed.
    pub output: Option<String>,
}

/// An entry of `actions` in `status --json`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ActionView {
    /// The id that `approve` and `reject` take.
    pub id: String,
    /// Its name in the settings.
    pub name: String,
    pub state: ActionState,
    /// Why it is in that state.
    pub reason: Option<String>,
    /// The packet, task or run that asked for it.
    pub requested_by: String,
    /// When it was requested.
    #[schemars(with = "Time")]
    pub requested: Timestamp,
    /// Whether it is left to the bridge.
    pub on_host: bool,
    /// The end of what its command printed.
    pub output: Option<String>,
}

impl End {
    pub fn rejected(reason: impl Into<String>) -> Self {
        Self { state: ActionState::Rejected, reason: Some(reason.into()), output: None }
    }

    pub fn failed(reason: impl Into<String>) -> Self {
        Self { state: ActionState::Failed, reason: Some(reason.into()), output: None }
    }

    /// A failure for a command that was not seen to finish. `cause` says why it was not.
    pub fn unknown(cause: &str) -> Self {
        Self::failed(format!(
            "Its outcome is unknown: {cause}. It will not be repeated; check whether it took effect."
        ))
    }
}

impl Action {
    /// Whether the supervisor requested it, and not a worker. The key of such a request begins with
    /// the action's name.
    pub fn is_from_supervisor(&self) -> bool {
        self.request.key.starts_with(&format!("{} ", self.request.name))
    }

    /// Whether it is pending, or was requested or ended at that time or later.
    pub fn is_active_since(&self, time: Timestamp) -> bool {
        self.end.is_none() || self.ended.unwrap_or(self.requested) >= time
    }

    pub fn state(&self) -> ActionState {
        self.end.as_ref().map_or(ActionState::Pending, |end| end.state)
    }

    /// Whether `approve` could run it.
    pub fn awaits_approval(&self) -> bool {
        self.end.is_none() && !self.started && !self.request.on_host
    }

    /// Describes how the action's declaration has changed since it was requested, if it has.
    pub fn drift(&self, settings: &Settings) -> Option<&'static str> {
        let ActionInvocation { name, command, on_host, .. } = &self.request;
        match settings.actions.get(name) {
            _ if !self.is_declared => None,
            None => Some("is gone"),
            Some(now) => {
                (now.command != *command || now.on_host != *on_host).then_some("has changed")
            }
        }
    }

    /// Why `approve` would not run this pending action, if it would not.
    pub fn obstacle(&self, settings: &Settings) -> Option<String> {
        if !self.awaits_approval() {
            return self.view().reason;
        }
        self.drift(settings)
            .map(|drift| format!("Its declaration {drift}, so it cannot be approved."))
    }

    /// Whether it may run without approval: it needed none when it was requested, and the settings
    /// still agree.
    pub fn is_preapproved(&self, settings: &Settings) -> bool {
        let asks_now = settings.actions.get(&self.request.name).is_some_and(|now| now.confirm);
        self.awaits_approval()
            && !self.request.confirm
            && !(self.is_declared && asks_now)
            && self.drift(settings).is_none()
    }

    pub fn view(&self) -> ActionView {
        let reason = match (&self.end, self.request.on_host, self.started) {
            (Some(end), ..) => end.reason.as_deref(),
            (None, true, true) => Some("The bridge has taken it, and has not answered yet."),
            (None, true, false) => Some("It waits for `dualloop bridge`."),
            (None, false, true) => Some("It is running."),
            (None, false, false) => Some("It waits for your approval."),
        };
        ActionView {
            id: self.id.to_string(),
            name: self.request.name.clone(),
            state: self.state(),
            reason: reason.map(|reason| one_line(reason, 1_000)),
            requested_by: self.request.requested_by.clone(),
            requested: self.requested,
            on_host: self.request.on_host,
            output: self.end.as_ref().and_then(|end| end.output.clone()),
        }
    }
}

/// Escapes the characters that a terminal would not show, so that nothing is dropped or hidden.
pub fn visible(text: &str) -> String {
    let show = |c: char| match c {
        '"' | '\'' => c.to_string(),
        // These combine with a letter, as the vowels of Hindi and Thai do, but draw nothing.
        '\u{34f}'
        | '\u{17b4}'
        | '\u{17b5}'
        | '\u{180b}'..='\u{180f}'
        | '\u{fe00}'..='\u{fe0f}'
        | '\u{e0100}'..='\u{e01ef}' => c.escape_unicode().to_string(),
        // Only a combining mark that begins a string is escaped.
        _ => format!("a{c}").escape_debug().skip(1).collect(),
    };
    text.chars().map(show).collect()
}

impl fmt::Display for ActionState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Pending => "pending",
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Rejected => "rejected",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::visible;

    #[test]
    fn marks_that_draw_are_kept_and_those_that_hide_are_escaped() {
        assert_eq!(visible("नमस्ते สวัสดี e\u{301}"), "नमस्ते สวัสดี e\u{301}");
        assert_eq!(
            visible("a\u{fe0f}\u{e0041}\u{200b}\u{1b}\\"),
            r"a\u{fe0f}\u{e0041}\u{200b}\u{1b}\\"
        );
    }
}
