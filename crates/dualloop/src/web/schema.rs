//! The JSON Schema of what the page and the server send each other. `scripts/update-page-types`
//! turns it into the page's TypeScript types.

use dualloop_core::view::history::PacketHistory;
use dualloop_host::LiveStatus;
use dualloop_host::agent::LogStep;
use dualloop_host::services::watch::{ChangeStamp, DiffLines, Evidence, PastRun};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::Value;

use super::checkout::{LessonsPage, TasksPage};
use super::reading::RunPage;
use super::review::{Changes, ReviewPage};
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
    review: ReviewPage,
    changes: Changes,
    lines: Option<DiffLines>,
    /// One line of the log.
    log: LogStep,
    runs: Vec<PastRun>,
    tasks: TasksPage,
    lessons: LessonsPage,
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
