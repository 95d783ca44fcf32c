//! One run's state, kept up to date by reading only what is new in the journal.

use camino::Utf8PathBuf;
use dualloop_core::action::Action;
use dualloop_core::base::id::{PacketId, RunId};
use dualloop_core::run::event::Origin;
use dualloop_core::run::state::{PacketProgress, Phase, State};
use dualloop_core::view::RunView;
use jiff::Timestamp;

use super::stamp::ref_files;
use crate::features::{actions, overview};
use crate::git::Repo;
use crate::runs::{self, reconcile};
use crate::store::activity::LiveStatus;
use crate::store::inbox::Inbox;
use crate::store::journal::{Bookmark, Journal};
use crate::store::layout::Layout;
use crate::store::lock;
use crate::sys::error::Result;
use crate::sys::process::Job;

pub struct JournalFollower {
    layout: Layout,
    journalled: State,
    bookmark: Bookmark,
    /// The state that a supervisor will reach by reading the inbox. `None` if the inbox is empty.
    expected: Option<State>,
    /// The files that change when a branch moves. Git is run only after they change.
    ref_files: Vec<Utf8PathBuf>,
    /// The state as reconciled with git, keyed by the time of the last branch move and the last
    /// event that it covers.
    previewed: Option<((Timestamp, i64), State)>,
    is_latest: bool,
    is_supervised: bool,
}

impl JournalFollower {
    /// Opens that run, in whichever instance it is.
    pub fn find(repo: &Repo, run: &str) -> Result<Self> {
        Self::find_until(repo, run, None)
    }

    /// Like [`Self::find`], but given a session, shows the run as that session left it.
    pub fn find_until(repo: &Repo, run: &str, session: Option<u32>) -> Result<Self> {
        let (layout, _, origin) = runs::locate(repo, run)?;
        Self::open(layout, origin, ref_files(repo), session)
    }

    /// The run that was last worked on in that instance.
    pub fn latest_at(layout: &Layout) -> Result<Option<RunId>> {
        Journal::read(layout)?.map_or(Ok(None), |journal| latest_in(&journal))
    }

    pub(super) fn open(
        layout: Layout,
        origin: Origin,
        ref_files: Vec<Utf8PathBuf>,
        until: Option<u32>,
    ) -> Result<Self> {
        let mut follower = Self {
            layout,
            journalled: State::new(origin),
            bookmark: Bookmark { until, ..Bookmark::default() },
            expected: None,
            ref_files,
            previewed: None,
            is_latest: false,
            is_supervised: false,
        };
        follower.refresh()?;
        Ok(follower)
    }

    pub fn refresh(&mut self) -> Result<()> {
        // Read in this order: a supervisor writes to the journal before it releases the lock or
        // removes a request.
        let has_supervisor = lock::supervisor(&self.layout).is_some();
        let requests = Inbox::new(&self.layout).requests(&self.journalled.run);
        let Some(journal) = Journal::read(&self.layout)? else { return Ok(()) };
        let is_latest = latest_in(&journal)?.as_ref() == Some(&self.journalled.run);
        journal.catch_up(&mut self.journalled, &mut self.bookmark)?;
        self.is_latest = is_latest && !self.bookmark.is_outdated;
        self.is_supervised = has_supervisor && self.is_latest;
        let has_ended = self.is_latest && self.journalled.session.outcome.is_some();
        let moved = self.last_move().filter(|&moved| has_ended && Some(moved) > self.bookmark.last);
        match moved.map(|moved| (moved, self.bookmark.seq)) {
            None => self.previewed = None,
            Some(key) if self.previewed.as_ref().is_some_and(|(known, _)| *known == key) => {}
            Some(key) => {
                let mut state = self.journalled.clone();
                reconcile::preview(&self.layout, &mut state);
                self.previewed = Some((key, state));
            }
        }
        self.expected = (!requests.is_empty() && !self.bookmark.is_outdated).then(|| {
            let mut state = self.before_requests().clone();
            requests.iter().for_each(|(_, request)| state.apply(Timestamp::now(), request));
            state
        });
        Ok(())
    }

    fn last_move(&self) -> Option<Timestamp> {
        let changed = |file: &Utf8PathBuf| file.metadata().ok()?.modified().ok()?.try_into().ok();
        self.ref_files.iter().filter_map(changed).max()
    }

    fn before_requests(&self) -> &State {
        self.previewed.as_ref().map_or(&self.journalled, |(_, state)| state)
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    pub fn state(&self) -> &State {
        self.expected.as_ref().unwrap_or_else(|| self.before_requests())
    }

    /// Whether no other run has been worked on in its instance since.
    pub fn is_latest(&self) -> bool {
        self.is_latest
    }

    pub fn is_running(&self) -> bool {
        self.is_supervised && self.state().session.outcome.is_none()
    }

    /// The packets whose workers have outlived their supervisor.
    pub fn unsupervised(&self) -> Vec<PacketId> {
        let state = self.state();
        let is_left = self.is_latest && !self.is_supervised;
        let working = state.worklist.active().filter(|it| is_left && it.phase == Phase::Working);
        let is_alive = |progress: &&PacketProgress| {
            let folder = |call| self.layout.attempt(&state.run, progress.number, call);
            progress.call().is_some_and(|call| Job::at(folder(call)).is_running())
        };
        working.filter(is_alive).map(|progress| progress.packet.id.clone()).collect()
    }

    /// Whether it follows that run, up to that session.
    pub fn is(&self, run: &str, session: Option<u32>) -> bool {
        self.journalled.run.as_str() == run && self.bookmark.until == session
    }

    /// The times of the run's first and last events.
    pub fn times(&self) -> [Option<Timestamp>; 2] {
        [self.bookmark.first, self.bookmark.last]
    }

    /// The view of the run alone, without what belongs to the whole checkout.
    pub fn bare_view(&self) -> RunView {
        RunView::new(self.state(), self.is_supervised, Timestamp::now())
    }

    /// What `status` shows when this is the latest run. An earlier one has only its own actions, and
    /// no next steps, since those would act on another run.
    pub fn view(&self) -> Result<RunView> {
        let (state, layout) = (self.state(), &self.layout);
        let opened = self.is_latest.then_some(state.session.opened);
        let outcome_of = actions::outcome_of(layout, &state.run, opened, self.is_supervised)?;
        let view = outcome_of.apply(self.bare_view());
        if self.is_latest {
            return overview::complete(view, layout);
        }
        let actions = actions::of_run(layout, &state.run)?.iter().map(Action::view).collect();
        Ok(RunView { actions, next: Vec::new(), ..view })
    }

    pub fn live_status(&self) -> Option<LiveStatus> {
        self.is_running().then(|| LiveStatus::read(&self.layout))
    }

    pub(super) fn position(&self) -> i64 {
        self.bookmark.seq
    }
}

fn latest_in(journal: &Journal) -> Result<Option<RunId>> {
    Ok(journal.runs()?.into_iter().next().map(|listed| listed.origin.run))
}
