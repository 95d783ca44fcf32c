//! The input of the user's `notify` command. Scripts read it, so fields only get added.

use jiff::Timestamp;
use serde::Serialize;

use crate::action::ActionView;
use crate::base::id::{PacketId, RunId};

#[derive(Debug, Serialize)]
pub struct Notification {
    #[serde(flatten)]
    pub news: NotificationEvent,
    /// One line for a person.
    pub message: String,
    pub time: Timestamp,
    pub repository: String,
    pub run: Option<RunId>,
    pub task: Option<PacketId>,
}

#[derive(Debug, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum NotificationEvent {
    RunEnded { outcome: String, exit: u8, summary: String, cost_usd: Option<f64> },
    TaskEnded { outcome: String, exit: u8, summary: String, cost_usd: Option<f64> },
    TaskFailing { failures: u32, until: Timestamp, advice: String },
    Question { packet: PacketId, question: String },
    ActionPending { action: ActionView },
}

impl Notification {
    pub fn new(
        news: NotificationEvent,
        repository: String,
        run: Option<RunId>,
        task: Option<PacketId>,
        time: Timestamp,
    ) -> Self {
        let who = task.as_ref().map_or("The run".into(), |task| format!("Task {task}"));
        let message = match &news {
            NotificationEvent::RunEnded { outcome, summary, .. }
            | NotificationEvent::TaskEnded { outcome, summary, .. } => {
                format!("{who}: {outcome}. {summary}")
            }
            NotificationEvent::TaskFailing { advice, .. } => format!("{who}: {advice}"),
            NotificationEvent::Question { packet, question } => {
                format!("{packet} asks: {question}")
            }
            NotificationEvent::ActionPending {
                action: ActionView { id, name, requested_by, .. },
            } => {
                format!("Action {id} ({name}), requested by {requested_by}, waits for you.")
            }
        };
        Self { news, message: crate::text::one_line(&message, 500), time, repository, run, task }
    }
}
