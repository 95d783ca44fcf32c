//! Runs `dualloop follow` at the interval that the settings give.

use std::fs::File;
use std::time::Instant;

use dualloop_core::config::Settings;

use crate::features::github::runs_to_follow;
use crate::store::layout::Layout;
use crate::store::lock;
use crate::sys::error::{Doing, Result};
use crate::sys::process::Peer;

#[derive(Default)]
pub(super) struct Follower {
    last_due: Option<Instant>,
    pub(super) process: Option<Peer>,
    last_report: String,
}

impl Follower {
    /// Starts `follow` if it is due. Returns what the last one has printed, if that is news.
    pub(super) fn tick(&mut self, layout: &Layout, settings: &Settings) -> Result<Option<String>> {
        let log = layout.shared("follow.log");
        if let Some(process) = &mut self.process {
            if process.ended().doing("wait for", "`dualloop follow`")?.is_none() {
                return Ok(None);
            }
            let report = std::fs::read_to_string(&log).doing("read", &log);
            (self.process, self.last_due) = (None, Some(Instant::now()));
            let report = report?;
            return Ok((std::mem::replace(&mut self.last_report, report.clone()) != report)
                .then_some(report));
        }
        let is_due = |every| self.last_due.is_none_or(|last| last.elapsed() >= every);
        if !settings.follow.every.is_some_and(is_due) || lock::supervisor(layout).is_some() {
            return Ok(None);
        }
        self.last_due = Some(Instant::now());
        if !runs_to_follow(layout)?.is_empty() {
            let start = || {
                Peer::start(
                    &["follow", "--all"],
                    layout.root(),
                    File::open("/dev/null")?,
                    File::create(&log)?,
                )
            };
            self.process = Some(start().doing("start", "`dualloop follow`")?);
        }
        Ok(None)
    }
}
