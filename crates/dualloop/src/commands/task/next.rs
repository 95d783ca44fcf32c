//! `task next`: when a task is due.

use dualloop_host::services::tasks;
use dualloop_host::{Error, Result};
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use crate::commands::settings_here;
use crate::exit::Exit;
use crate::term::{self, Styled};

pub fn next(name: &str, from: Option<&str>, count: u32) -> Result<Exit> {
    let (_, settings) = settings_here()?;
    let (_, task) = tasks::find(&settings, name)?;
    let schedule = task.schedule.as_ref().ok_or_else(|| {
        Error::Usage(format!(
            "`{name}` has no schedule. Add a line such as `schedule = \"0 9 * * *\"` under [tasks.{name}]."
        ))
    })?;
    let zone = tasks::zone_of(task);
    let from = from.map_or_else(|| Ok(Timestamp::now()), |text| instant(text, &zone))?;
    let mut text = Styled::default();
    for due in schedule.after(from, &zone).take(count as usize) {
        text.plain(&format!("{}\n", due.display_with_offset(zone.to_offset(due))));
    }
    term::print(&text);
    Ok(Exit::Success)
}

/// Parses a time. Without an offset, it is in the task's zone.
fn instant(text: &str, zone: &TimeZone) -> Result<Timestamp> {
    text.parse().or_else(|_| zone.to_timestamp(text.parse::<DateTime>()?)).map_err(|_| {
        Error::Usage(format!(
            "`{text}` is not a time. Write one such as 2027-03-27 or 2027-03-27T09:00:00Z."
        ))
    })
}
