//! Runs dualloop's commands in the server's folder, and words how they ended.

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

use super::{Answer, page};
use crate::exit::Exit;

const WAIT_POLL: Duration = Duration::from_millis(250);

/// The folder need not be in a repository yet: a client starts its servers wherever it is.
#[derive(Clone)]
pub struct Commands {
    folder: Utf8PathBuf,
    /// The packets that were stuck when the client was last told, each at its latest dispatch.
    told: Arc<Mutex<BTreeSet<(PacketId, usize)>>>,
}

impl Commands {
    pub fn at(folder: Utf8PathBuf) -> Self {
        Self { folder, told: Arc::default() }
    }

    /// All that a command said, warnings first.
    pub async fn call(&self, line: CommandLine) -> Answer {
        let reply = self.off_thread(move |this| steer::call(&this.folder, &line));
        answer(reply.await?)
    }

    pub async fn launch(&self, line: CommandLine) -> Answer {
        let layout = self.layout().await?;
        let log = layout.launch_log();
        let launch = move |this: Self| steer::launch(&layout, &this.folder, &line);
        match self.off_thread(launch).await? {
            Launch::Running { remarks } => {
                let warnings =
                    remarks.split_inclusive('\n').filter(|line| line.starts_with("warning"));
                Ok(page::start_of(&format!(
                    "The run goes on by itself, even if you exit. Call `status` with `wait` to hear \
                     when it ends or needs you. Its log is {log}.\n{}",
                    warnings.collect::<String>()
                )))
            }
            Launch::Ended(reply) => answer(reply).map(|text| page::start_of(&text)),
        }
    }

    /// The latest run, once it has ended, a packet is stuck that the client has not heard of, or `patience` is over.
    pub async fn view(&self, patience: Duration) -> Result<RunView, String> {
        let (layout, deadline) = (self.layout().await?, Instant::now() + patience);
        loop {
            let layout = layout.clone();
            let view = self.off_thread(move |_| overview::read(&layout)).await?;
            let stuck = view.packets.iter().filter(|packet| {
                matches!(packet.state, PacketState::AwaitingInput | PacketState::Failed)
            });
            let stuck: BTreeSet<_> = stuck.map(|it| (it.id.clone(), it.dispatches)).collect();
            let is_news = !stuck.is_subset(&self.told());
            if !view.is_running() || is_news || Instant::now() >= deadline {
                *self.told() = stuck;
                return Ok(view);
            }
            sleep(WAIT_POLL).await;
        }
    }

    fn told(&self) -> MutexGuard<'_, BTreeSet<(PacketId, usize)>> {
        self.told.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn layout(&self) -> Result<Layout, String> {
        self.off_thread(|this| Layout::new(&Repo::discover(&this.folder)?)).await
    }

    async fn off_thread<T: Send + 'static>(
        &self,
        work: impl FnOnce(Self) -> Result<T> + Send + 'static,
    ) -> Result<T, String> {
        let this = self.clone();
        let done = tokio::task::spawn_blocking(|| work(this)).await;
        done.map_err(|panic| panic.to_string())?.map_err(|error| error.to_string())
    }
}

fn answer(Reply { code, output, remarks }: Reply) -> Answer {
    let text = remarks + &output;
    match code {
        Some(code) if code == Exit::Success as i32 || code == Exit::Waiting as i32 => Ok(text),
        Some(_) => Err(page::start_of(&text)),
        None => Err(page::start_of(&format!("A signal ended dualloop.\n{text}"))),
    }
}
