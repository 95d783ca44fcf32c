//! The project that the dashboard shows, and what is remembered of it between requests.

use std::sync::{Arc, Mutex, PoisonError};

use axum::http::StatusCode;
use dualloop_core::base::id::PacketNumber;
use dualloop_core::run::state::Attempt;
use dualloop_host::services::watch::{JournalFollower, PastRun, PastRuns};
use dualloop_host::store::layout::Layout;
use dualloop_host::{Error, Repo, Result};
use serde::Deserialize;

use super::refusal::Refusal;

/// Enough for a few tabs and the unfinished tasks. Any other run is replayed when it is asked for.
const RUNS_REMEMBERED: usize = 16;

pub struct Project {
    pub repo: Repo,
    pub layout: Layout,
    /// The one last asked for comes last.
    followers: Mutex<Vec<JournalFollower>>,
    past: Mutex<PastRuns>,
}

/// Names one call of an agent.
#[derive(Clone, Deserialize)]
pub struct CallName {
    run: String,
    number: PacketNumber,
    label: String,
}

impl Project {
    pub fn new(repo: Repo) -> Result<Self> {
        let layout = Layout::new(&repo)?;
        Ok(Self { repo, layout, followers: Mutex::default(), past: Mutex::default() })
    }

    /// Does work that waits for the disk or for a process, off the thread that serves.
    pub async fn work<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T, Refusal> {
        let project = Arc::clone(self);
        match tokio::task::spawn_blocking(move || work(&project)).await {
            Ok(result) => Ok(result?),
            Err(panic) => Err(Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, panic.to_string())),
        }
    }

    /// Looks at that run as it is now.
    pub fn at_run<T>(
        &self,
        run: &str,
        look: impl FnOnce(&JournalFollower) -> Result<T>,
    ) -> Result<T> {
        let mut followers = self.followers.lock().unwrap_or_else(PoisonError::into_inner);
        let follower = match followers.iter().position(|it| it.state().run.as_str() == run) {
            Some(known) => {
                let mut follower = followers.remove(known);
                follower.refresh().map(|()| follower)?
            }
            None => JournalFollower::find(&self.repo, run)?,
        };
        let seen = look(&follower);
        followers.push(follower);
        if followers.len() > RUNS_REMEMBERED {
            followers.remove(0);
        }
        seen
    }

    pub fn at_call<T>(
        &self,
        name: &CallName,
        look: impl FnOnce(&JournalFollower, PacketNumber, &Attempt) -> T,
    ) -> Result<T> {
        self.at_run(&name.run, |run| {
            let progress = run.state().worklist.all().iter().find(|it| it.number == name.number);
            let call = progress.and_then(|it| it.calls().find(|call| call.label() == name.label));
            let call = call.ok_or_else(|| Error::Usage("the run has no such attempt.".into()))?;
            Ok(look(run, name.number, call))
        })
    }

    pub fn past_runs(&self, limit: usize) -> Result<Vec<PastRun>> {
        self.past.lock().unwrap_or_else(PoisonError::into_inner).list(&self.layout, limit)
    }
}
