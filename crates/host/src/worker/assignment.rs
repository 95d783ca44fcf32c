//! The inputs that a slot gets for one attempt, and its outputs. All of it is serializable, so that
//! it can be sent to a node.

use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use dualloop_core::base::agent::Conversation;
use dualloop_core::base::id::ObjectId;
use dualloop_core::config::models::Price;
use dualloop_core::config::{AgentDefinition, Settings};
use dualloop_core::plan::Packet;
use dualloop_core::run::event::{Dispatch, WorkerResult};
use dualloop_core::run::kind::Rules;
use dualloop_core::run::state::{Attempt, PacketProgress};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// What is needed to monitor a worker and to classify how it ended.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Assignment {
    pub(crate) packet: Packet,
    pub(crate) number: u32,
    pub(crate) dispatch: Dispatch,
    pub(crate) started: Timestamp,
    pub(crate) conversation: Option<Conversation>,
    pub(crate) price: Option<Price>,
    pub(crate) timeout: Duration,
    pub(crate) stall: Duration,
    /// Whether the worker follows a task's skill. Then `timeout` is the task's `limit`, and
    /// reaching it is not a failure.
    pub(crate) follows_a_skill: bool,
}

impl Assignment {
    pub(crate) fn new(
        settings: &Settings,
        rules: Rules,
        progress: &PacketProgress,
        attempt: &Attempt,
    ) -> Self {
        Self {
            packet: Packet::clone(&progress.packet),
            number: attempt.number,
            dispatch: attempt.dispatch.clone(),
            started: attempt.started,
            conversation: progress.conversation().cloned(),
            price: settings.models.price(&attempt.dispatch.agent),
            timeout: settings.timeout,
            stall: settings.stall,
            follows_a_skill: rules.follows_skill,
        }
    }
}

/// What is needed to start a worker: its prompt and the commits for its slot.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Brief {
    pub(crate) text: String,
    pub(crate) base: ObjectId,
    /// Earlier work on that base, which the slot starts with.
    pub(crate) kept: Option<ObjectId>,
}

/// How a worker returns its result. Only the machine that runs it knows this.
#[derive(Serialize, Deserialize)]
pub(crate) struct ResultChannel {
    pub(crate) path: Utf8PathBuf,
    /// Whether the agent is the user's `command`. A built-in agent cannot write in a read-only
    /// role, and then returns its result in its output.
    pub(crate) is_command: bool,
}

impl ResultChannel {
    pub(crate) fn of(mailbox: &Utf8Path, definition: &AgentDefinition) -> Self {
        Self { path: result_path(mailbox), is_command: definition.command.is_some() }
    }
}

pub(crate) fn result_path(mailbox: &Utf8Path) -> Utf8PathBuf {
    mailbox.join("result.json")
}

#[derive(Serialize, Deserialize)]
pub(crate) struct WorkerReturn {
    pub(crate) worker_result: WorkerResult,
    /// The result as the worker wrote it.
    pub(crate) result: Option<String>,
}

impl From<WorkerResult> for WorkerReturn {
    fn from(worker_result: WorkerResult) -> Self {
        Self { worker_result, result: None }
    }
}
