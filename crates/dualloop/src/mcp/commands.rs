//! Runs dualloop's commands in the server's folder, and turns their output into tool results.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use camino::Utf8PathBuf;
use dualloop_core::base::id::PacketId;
use dualloop_core::view::{PacketState, RunView};
use dualloop_host::features::overview;
use dualloop_host::services::steer::{self, CommandLine, Launch, Reply};
use dualloop_host::store::layout::Layout;
use dualloop_host::{Repo, Result};
use tokio::time::{Instant, sleep};

use super::arguments::StatusArguments;
use super::{ToolResult, page};
use crate::exit::Exit;

const WAIT_POLL: Duration = Duration::from_millis(250);

/// Runs commands in one folder. It need not be in a repository yet, since a client starts its
/// servers in its own working folder.
#[derive(Clone)]
pub struct Commands {
    folder: Utf8PathBuf,
    /// The waiting and failed packets last reported to the client, each with its dispatch count.
    reported: Arc<Mutex<BTreeSet<(PacketId, usize)>>>,
}

impl Commands {
    pub fn at(folder: Utf8PathBuf) -> Self {
        Self { folder, reported: Arc::default() }
    }

    /// Runs a command, and returns all of its output, warnings first.
    pub async fn call(&self, line: CommandLine) -> ToolResult {
        let reply = self.run_blocking(move |this| steer::call(&this.folder, &line));
        tool_result(reply.await?)
    }

    /// Like [`Self::call`], for a command that runs checks. It goes on if they outlast the client's
    /// patience.
    pub async fn call_with_checks(&self, line: CommandLine) -> ToolResult {
        let patience = Duration::from_secs(StatusArguments::LONGEST_WAIT);
        match tokio::time::timeout(patience, self.call(line)).await {
            Ok(result) => result.map(|text| page::first(&text)),
            Err(_) => {
                Ok("Its checks are still running. `status` will show what came of it.".into())
            }
        }
    }

    /// Runs `verify`. A refusal is a result, and not the tool's error.
    pub async fn verify(&self, line: CommandLine) -> ToolResult {
        let reply = self.run_blocking(move |this| steer::call(&this.folder, &line)).await?;
        let has_verdict =
            [Exit::Success, Exit::Failure].iter().any(|it| reply.code == Some(*it as i32));
        if has_verdict { Ok(page::first(&reply.output)) } else { tool_result(reply) }
    }

    pub async fn launch(&self, line: CommandLine) -> ToolResult {
        let layout = self.layout().await?;
        let log = layout.launch_log();
        let launch = move |this: Self| steer::launch(&layout, &this.folder, &line);
        match self.run_blocking(launch).await? {
            Launch::Running { remarks } => {
                let warnings =
                    remarks.split_inclusive('\n').filter(|line| line.starts_with("warning"));
                Ok(page::first(&format!(
                    "The run goes on by itself, even if you exit. Call `status` with `wait` to hear \
                     when it ends or needs you. Its log is {log}.\n{}",
                    warnings.collect::<String>()
                )))
            }
            Launch::Ended(reply) => tool_result(reply).map(|text| page::first(&text)),
        }
    }

    /// Returns the latest run's view once the run has ended, an unreported packet is waiting or has
    /// failed, or `timeout` has passed.
    pub async fn view(&self, timeout: Duration) -> Result<RunView, String> {
        let (layout, deadline) = (self.layout().await?, Instant::now() + timeout);
        loop {
            let layout = layout.clone();
            let view = self.run_blocking(move |_| overview::read(&layout)).await?;
            let stuck = view.packets.iter().filter(|packet| {
                matches!(packet.state, PacketState::AwaitingInput | PacketState::Failed)
            });
            let stuck: BTreeSet<_> = stuck.map(|it| (it.id.clone(), it.dispatches)).collect();
            let has_unreported = !stuck.is_subset(&self.reported());
            if !view.is_running() || has_unreported || Instant::now() >= deadline {
                *self.reported() = stuck;
                return Ok(view);
            }
            sleep(WAIT_POLL).await;
        }
    }

    fn reported(&self) -> MutexGuard<'_, BTreeSet<(PacketId, usize)>> {
        self.reported.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn layout(&self) -> Result<Layout, String> {
        self.run_blocking(|this| Layout::new(&Repo::discover(&this.folder)?)).await
    }

    async fn run_blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(Self) -> Result<T> + Send + 'static,
    ) -> Result<T, String> {
        let this = self.clone();
        let done = tokio::task::spawn_blocking(|| work(this)).await;
        done.map_err(|panic| panic.to_string())?.map_err(|error| error.to_string())
    }
}

fn tool_result(Reply { code, output, remarks }: Reply) -> ToolResult {
    let text = remarks + &output;
    match code {
        Some(code) if code == Exit::Success as i32 || code == Exit::Waiting as i32 => Ok(text),
        Some(_) => Err(page::first(&text)),
        None => Err(page::first(&format!("A signal ended dualloop.\n{text}"))),
    }
}
