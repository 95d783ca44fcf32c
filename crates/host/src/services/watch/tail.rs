//! One call's log, read as it grows.

use dualloop_core::base::id::PacketNumber;
use dualloop_core::run::state::Attempt;

use super::JournalFollower;
use crate::agent::{LogReader, LogStep};
use crate::store::input;
use crate::sys::process::{Follower, Job};

pub struct Tail {
    reader: LogReader,
    stdout: Follower,
    stderr: Follower,
}

impl Tail {
    pub fn open(run: &JournalFollower, packet: PacketNumber, call: &Attempt) -> Self {
        let (layout, agent) = (run.layout(), &call.dispatch.agent);
        // With a mistake in the settings, the logs of the built-in agents can still be read.
        let settings = input::settings(Some(layout.root())).map(|it| it.value).unwrap_or_default();
        let job = Job::at(layout.attempt(&run.state().run, packet, call));
        Self {
            reader: LogReader::of(agent, &settings.definition_of(&agent.name)),
            stdout: job.follow(),
            stderr: job.follow_stderr(),
        }
    }

    /// Returns the steps that are new since the last call. `is_last` must have been determined
    /// before this call, or the end of the log could be missed.
    pub fn read_new(&mut self, is_last: bool) -> Vec<LogStep> {
        self.reader.read(&self.stdout.read_new(), &self.stderr.read_new(), is_last)
    }
}
