//! `log`: what a packet's workers did, step by step.

use std::time::Duration;

use dualloop_core::base::id::PacketNumber;
use dualloop_core::run::state::{Attempt, PacketProgress};
use dualloop_core::text::count;
use dualloop_core::view::PacketView;
use dualloop_core::view::history::versions;
use dualloop_host::services::watch::{ChangeStamp, JournalFollower, Tail};
use dualloop_host::{Error, Repo, Result, runs};
use jiff::Timestamp;

use super::repo_here;
use crate::cli::{LogArgs, WhichPacket};
use crate::exit::Exit;
use crate::term::{self, Styled, Tone};

const FOLLOW_INTERVAL: Duration = Duration::from_millis(100);

pub fn log(LogArgs { packet: WhichPacket { id, run }, follow, attempt }: &LogArgs) -> Result<Exit> {
    let repo = repo_here()?;
    let (_, state, packet) = runs::with_packet(&repo, run.id(), id)?;
    let made = state.worklist[packet].attempts.len();
    if let Some(number) = attempt.filter(|&number| !(1..=made).contains(&(number as usize))) {
        let made = count(made, "attempt");
        return Err(Error::Usage(format!(
            "`{id}` has had {made}, so there is no attempt {number}."
        )));
    }
    let mut reader = LogReader {
        stamp: ChangeStamp::take(&repo)?,
        run: JournalFollower::find(&repo, state.run.as_str())?,
        packet,
        follow: *follow,
        repo,
    };
    let (mut next, mut last_version) = (0, None);
    while let Some((version, call)) = reader.await_call(next)? {
        if attempt.is_none_or(|number| (version, call.number) == (packet, number)) {
            if let Some(earlier) =
                last_version.replace(version).filter(|&earlier| earlier != version)
            {
                let earlier = &reader.run.state().worklist[earlier];
                term::print(term::calls::rewrite_notice(earlier).plain("\n"));
            }
            reader.print(next, version, &call)?;
        }
        next += 1;
    }
    let mut view = PacketView::new(reader.run.state(), reader.latest(), Timestamp::now());
    if reader.latest().phase.is_active() && !reader.run.is_running() {
        view.reason = Some("its supervisor is gone. Go on with `dualloop resume`.".into());
    }
    let mut text = Styled::new(Tone::Name, id);
    text.plain(" is ").add(Tone::of_state(view.state), &view.state.to_string());
    term::info_styled(text.plain(&view.reason.map_or(".".into(), |why| format!(": {why}"))));
    Ok(Exit::Success)
}

struct LogReader {
    repo: Repo,
    run: JournalFollower,
    stamp: ChangeStamp,
    packet: PacketNumber,
    follow: bool,
}

impl LogReader {
    /// The packet's latest version. The planner may rewrite the packet while it is followed.
    fn latest(&self) -> &PacketProgress {
        let worklist = &self.run.state().worklist;
        let first = &worklist[self.packet];
        worklist.find(first.packet.id.as_str()).unwrap_or(first)
    }

    /// The agent call at `index`, with the version of the packet that it was made for.
    fn call(&self, index: usize) -> Option<(PacketNumber, &Attempt)> {
        let versions = versions(self.run.state(), self.latest());
        versions.flat_map(|version| version.calls().map(|call| (version.number, call))).nth(index)
    }

    /// Whether `--follow` should wait for more output.
    fn should_wait(&self) -> bool {
        self.follow && self.run.is_running() && self.latest().phase.is_open() && term::has_reader()
    }

    fn wait(&mut self) -> Result<()> {
        std::thread::sleep(FOLLOW_INTERVAL);
        let stamp = ChangeStamp::take(&self.repo)?;
        if std::mem::replace(&mut self.stamp, stamp).records != self.stamp.records {
            self.run.refresh()?;
        }
        Ok(())
    }

    fn await_call(&mut self, index: usize) -> Result<Option<(PacketNumber, Attempt)>> {
        while self.call(index).is_none() && self.should_wait() {
            self.wait()?;
        }
        Ok(self.call(index).map(|(version, call)| (version, call.clone())))
    }

    fn print(&mut self, index: usize, version: PacketNumber, call: &Attempt) -> Result<()> {
        term::print(&term::calls::heading(call));
        let mut tail = Tail::open(&self.run, version, call);
        loop {
            let has_ended = self.call(index).is_none_or(|(_, call)| call.ended.is_some());
            let is_last = has_ended || !self.should_wait();
            tail.read_new(is_last).iter().for_each(|step| term::print(&term::calls::step(step)));
            if is_last {
                break;
            }
            self.wait()?;
        }
        // The findings are known once the packet has moved on.
        self.await_call(index + 1)?;
        if let Some((_, call)) = self.call(index) {
            term::print(&term::calls::outcome(call));
        }
        Ok(())
    }
}
