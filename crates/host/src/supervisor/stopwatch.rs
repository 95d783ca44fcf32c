//! Divides a session's time between workers, checks and waiting.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use dualloop_core::base::time_spent::TimeSpent;
use dualloop_core::config::ProjectSettings;
use dualloop_core::run::state::{Phase, State};

#[derive(Clone, Copy)]
enum Use {
    Workers,
    Checks,
    Waiting,
}

#[derive(Default)]
pub(super) struct Stopwatch {
    lap: Option<(Instant, Use)>,
    totals: [Duration; 3],
}

impl Stopwatch {
    /// Ends the current lap, and begins one for what the session does now.
    pub(super) fn lap(&mut self, state: &State, is_idle: bool) {
        let next = match state.worklist.active().any(|it| it.phase == Phase::Working) {
            true => Use::Workers,
            false if is_idle => Use::Waiting,
            false => Use::Checks,
        };
        if let Some((began, ended)) = self.lap.replace((Instant::now(), next)) {
            self.totals[ended as usize] += began.elapsed();
        }
    }

    pub(super) fn stop(
        &self,
        mut runs: BTreeMap<String, u64>,
        project: &ProjectSettings,
    ) -> TimeSpent {
        let [workers_ms, checks_ms, waiting_ms] = self.totals.map(|time| time.as_millis() as u64);
        let all = runs.values().sum();
        runs.retain(|it, _| project.checks.contains(it) || project.merge_checks.contains(it));
        TimeSpent { workers_ms, checks_ms, waiting_ms, runs: all, project_runs: runs }
    }
}
