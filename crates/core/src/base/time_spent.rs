//! Where a run's time went, and how often its commands ran.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::text::duration::format_duration;
use crate::text::{count, quoted};

/// Each moment of a session counts once. A session that was killed is not counted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TimeSpent {
    /// The milliseconds in which an agent was at work.
    pub workers_ms: u64,
    /// The milliseconds in which only the gates and the merge queue were.
    pub checks_ms: u64,
    /// All other milliseconds, such as an agent's pause.
    pub waiting_ms: u64,
    /// How often `setup`, checks, linters and hooks were started, in all.
    pub runs: u64,
    /// How often each of the project's checks ran.
    pub project_runs: BTreeMap<String, u64>,
}

impl TimeSpent {
    pub(crate) fn add(&mut self, other: &Self) {
        self.workers_ms += other.workers_ms;
        self.checks_ms += other.checks_ms;
        self.waiting_ms += other.waiting_ms;
        self.runs += other.runs;
        for (command, runs) in &other.project_runs {
            *self.project_runs.entry(command.clone()).or_default() += runs;
        }
    }
}

impl fmt::Display for TimeSpent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [workers, checks, waiting] = [self.workers_ms, self.checks_ms, self.waiting_ms]
            .map(|ms| format_duration(Duration::from_secs((ms + 500) / 1000)));
        let runs = count(self.runs as usize, "run");
        write!(f, "Time: {workers} for workers, {checks} more for checks, {waiting} waiting. ")?;
        write!(f, "{runs} of commands")?;
        for (command, runs) in &self.project_runs {
            write!(f, ", {runs} of {}", quoted(command))?;
        }
        f.write_str(".")
    }
}
