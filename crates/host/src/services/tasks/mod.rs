//! Scheduled tasks. Each has its own instance, whose lock keeps its executions from overlapping.

mod cursors;
mod history;
mod runner;
mod validate;
mod view;

use dualloop_core::base::id::PacketId;
use dualloop_core::config::{Settings, TaskDefinition};
use dualloop_core::text::list_some;
use jiff::tz::TimeZone;

pub use self::history::TaskHistory;
pub use self::runner::{Start, TaskRunner};
pub(crate) use self::validate::validate;
pub use self::view::{TaskView, views};
use crate::sys::error::{Error, Result};

pub fn find<'a>(settings: &'a Settings, name: &str) -> Result<(&'a PacketId, &'a TaskDefinition)> {
    settings.tasks.iter().find(|(known, _)| known.as_str() == name).ok_or_else(|| {
        Error::Usage(match list_some(settings.tasks.keys(), 20) {
            known if known.is_empty() => {
                format!(
                    "there is no task `{name}`. Define it under [tasks.{name}] in dualloop.toml."
                )
            }
            known => format!("there is no task `{name}`. The tasks are: {known}."),
        })
    })
}

pub fn zone_of(task: &TaskDefinition) -> TimeZone {
    task.timezone.clone().unwrap_or_else(TimeZone::system)
}
