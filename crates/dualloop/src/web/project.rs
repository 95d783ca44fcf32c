//! The project that the dashboard shows, and its caches between requests.

use std::sync::{Arc, Mutex, PoisonError};

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use dualloop_core::base::id::PacketNumber;
use dualloop_core::run::state::Attempt;
use dualloop_host::services::watch::{JournalFollower, PastRun, PastRuns};
use dualloop_host::store::layout::Layout;
use dualloop_host::{Error, Repo, Result};
use serde::Deserialize;

use super::error::ApiError;

/// How many runs are cached: enough for a few tabs and the unfinished tasks. Any other run is
/// loaded from the journal on request.
const MAX_CACHED_RUNS: usize = 16;

pub type ProjectState = State<Arc<Backend>>;
pub type ApiResult<T> = Result<Json<T>, ApiError>;

pub struct Backend {
    pub repo: Repo,
    pub layout: Layout,
    /// The cached runs, with the most recently used last.
    followers: Mutex<Vec<JournalFollower>>,
    past: Mutex<PastRuns>,
}

/// Names a run. With a session, it is the run as that session left it.
#[derive(Clone, Deserialize)]
pub struct RunName {
    pub run: String,
    pub session: Option<u32>,
}

/// Names one call of an agent.
#[derive(Clone, Deserialize)]
pub struct CallName {
    run: String,
    session: Option<u32>,
    number: PacketNumber,
    label: String,
}

impl Backend {
    pub fn new(repo: Repo) -> Result<Self> {
        let layout = Layout::new(&repo)?;
        Ok(Self { repo, layout, followers: Mutex::default(), past: Mutex::default() })
    }

    /// Runs work that blocks on the disk or on a process, off the server's thread.
    pub async fn run_blocking<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T, ApiError> {
        let project = Arc::clone(self);
        match tokio::task::spawn_blocking(move || work(&project)).await {
            Ok(result) => Ok(result?),
            Err(panic) => Err(ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, panic.to_string())),
        }
    }

    /// Calls `read` with the run's current state.
    pub fn with_run<T>(
        &self,
        run: &str,
        read: impl FnOnce(&JournalFollower) -> Result<T>,
    ) -> Result<T> {
        self.with_session(run, None, read)
    }

    pub fn with_session<T>(
        &self,
        run: &str,
        session: Option<u32>,
        read: impl FnOnce(&JournalFollower) -> Result<T>,
    ) -> Result<T> {
        let mut followers = self.followers.lock().unwrap_or_else(PoisonError::into_inner);
        let follower = match followers.iter().position(|it| it.is(run, session)) {
            Some(known) => {
                let mut follower = followers.remove(known);
                follower.refresh().map(|()| follower)?
            }
            None => JournalFollower::find_until(&self.repo, run, session)?,
        };
        let result = read(&follower);
        followers.push(follower);
        if followers.len() > MAX_CACHED_RUNS {
            followers.remove(0);
        }
        result
    }

    pub fn with_call<T>(
        &self,
        name: &CallName,
        read: impl FnOnce(&JournalFollower, PacketNumber, &Attempt) -> T,
    ) -> Result<T> {
        self.with_session(&name.run, name.session, |run| {
            let progress = run.state().worklist.all().iter().find(|it| it.number == name.number);
            let call = progress.and_then(|it| it.calls().find(|call| call.label() == name.label));
            let call = call.ok_or_else(|| Error::Usage("the run has no such attempt.".into()))?;
            Ok(read(run, name.number, call))
        })
    }

    pub fn past_runs(&self, limit: usize) -> Result<Vec<PastRun>> {
        self.past.lock().unwrap_or_else(PoisonError::into_inner).list(&self.repo, limit)
    }
}
