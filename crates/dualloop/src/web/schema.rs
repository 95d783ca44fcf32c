//! The JSON Schema of what the page and the server send each other. `scripts/update-page-types`
//! turns it into the page's TypeScript types.

use dualloop_core::learning::lesson::Lesson;
use dualloop_core::view::history::PacketHistory;
use dualloop_host::LiveStatus;
use dualloop_host::agent::LogStep;
use dualloop_host::services::watch::{ChangeStamp, Evidence, PastRun};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::Value;

use super::reading::{Patch, RunPage, TasksPage};
use super::steering::{Button, Outcome};

/// What each route under /api/page answers.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct Routes {
    stamp: ChangeStamp,
    run: RunPage,
    live: Option<LiveStatus>,
    packet: PacketHistory<'static>,
    evidence: Evidence,
    diff: Option<Patch>,
    /// One line of the log.
    log: LogStep,
    runs: Vec<PastRun>,
    tasks: TasksPage,
    lessons: Vec<Lesson>,
    /// The request, and its answer.
    steer: (Button, Outcome),
}

pub fn schema() -> Value {
    SchemaSettings::draft07()
        .for_serialize()
        .into_generator()
        .into_root_schema_for::<Routes>()
        .to_value()
}
