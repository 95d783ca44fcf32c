//! Scheduled tasks. Each execution is a run of its own, with the
//! [`TaskPermissions`](crate::config::permissions::TaskPermissions) of its task.

mod backoff;
pub(crate) mod briefing;
mod firing;
mod history;
mod service;

pub use self::backoff::Backoff;
pub use self::briefing::skill_briefing;
pub use self::firing::{Cursor, MissReason, Missed, ScheduleInputs, ScheduleStep, Timetable};
pub use self::history::{HistoryRow, why_missed};
pub use self::service::Service;
pub use crate::view::execution::{Execution, ExecutionOutcome};
