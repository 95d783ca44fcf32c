//! Replays past packets, each as an ordinary run that is deleted as soon as it ends.

use std::sync::atomic::AtomicBool;

use dualloop_core::config::Settings;
use dualloop_core::improve::PastPacket;
use dualloop_core::run::event::{Flags, Replay};
use dualloop_core::run::state::State;

use crate::git::Repo;
use crate::store::layout::Layout;
use crate::store::lock::SupervisorLock;
use crate::supervisor::{Observer, RunInput, RunRequest, Supervisor};
use crate::sys::error::{Error, Result};

pub struct Replays {
    supervisor: Supervisor,
}

impl Replays {
    /// Locks the instance for replays, and cleans up what a killed `improve` has left.
    pub fn take(repo: Repo, settings: Settings, observer: &mut dyn Observer) -> Result<Self> {
        let layout = Layout::for_replays(&repo)?;
        let lock = SupervisorLock::try_take(&layout)?.map_err(|pid| {
            Error::Usage(format!(
                "`dualloop improve` is already running here (pid {pid}). \
                 Wait for it, or end it with `dualloop stop`."
            ))
        })?;
        let mut supervisor = Supervisor::open_locked(layout, lock, repo, settings)?;
        supervisor.recover(observer)?;
        supervisor.forget_replays()?;
        Ok(Self { supervisor })
    }

    /// Fails early if these flags would make every replay fail.
    pub fn validate(&self, flags: &Flags) -> Result<()> {
        self.supervisor.validate(flags)
    }

    /// Replays one packet. An agent in the flags overrides the packet's own, which may no longer
    /// exist.
    pub fn run(
        &mut self,
        past: &PastPacket,
        guidance: &str,
        flags: Flags,
        signalled: &AtomicBool,
        observer: &mut dyn Observer,
    ) -> Result<State> {
        let mut packet = Box::new(past.packet.clone());
        packet.agent.truncate(usize::from(flags.agent.is_empty()));
        let replay = Replay { guidance: guidance.to_owned() };
        let subject = RunInput::Replay { packet, base: past.base.clone(), replay };
        let state = self.supervisor.run(RunRequest { subject, flags }, signalled, observer);
        // However the run ended, stop its workers before it is deleted.
        let forgotten =
            self.supervisor.recover(observer).and_then(|_| self.supervisor.forget_replays());
        state.and_then(|state| forgotten.map(|()| state))
    }
}
