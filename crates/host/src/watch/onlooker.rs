//! One run's state, kept up to date by reading only what is new in the journal.

use dualloop_core::event::Origin;
use dualloop_core::id::RunId;
use dualloop_core::state::State;
use dualloop_core::view::RunView;
use jiff::Timestamp;

use crate::activity::Bulletin;
use crate::error::{Error, Result};
use crate::git::Repo;
use crate::inbox::Inbox;
use crate::journal::{Bookmark, Journal};
use crate::layout::Layout;
use crate::{actions, lock, overview, reconcile};

pub struct Onlooker {
    layout: Layout,
    journalled: State,
    bookmark: Bookmark,
    /// The state once a supervisor has looked at git and read the inbox, where that may matter.
    expected: Option<State>,
    is_latest: bool,
    is_supervised: bool,
}

impl Onlooker {
    /// That run, at whichever site it is.
    pub fn find(repo: &Repo, run: &str) -> Result<Self> {
        for layout in Layout::all(repo)? {
            let Some(journal) = Journal::read(&layout)? else { continue };
            if let Some(found) =
                journal.runs()?.into_iter().find(|it| it.origin.run.as_str() == run)
            {
                return Self::open(layout, found.origin);
            }
        }
        Err(Error::SetUp(format!("there is no run `{run}` in this checkout.")))
    }

    /// The run that was last worked on at that site.
    pub fn latest_at(layout: &Layout) -> Result<Option<RunId>> {
        Journal::read(layout)?.map_or(Ok(None), |journal| latest_in(&journal))
    }

    pub(super) fn open(layout: Layout, origin: Origin) -> Result<Self> {
        let mut onlooker = Self {
            layout,
            journalled: State::new(origin),
            bookmark: Bookmark::default(),
            expected: None,
            is_latest: false,
            is_supervised: false,
        };
        onlooker.refresh()?;
        Ok(onlooker)
    }

    pub fn refresh(&mut self) -> Result<()> {
        // In this order: a supervisor journals before it lets go of the lock or of a request.
        let has_supervisor = lock::supervisor(&self.layout).is_some();
        let requests = Inbox::new(&self.layout).requests(&self.journalled.run);
        let Some(journal) = Journal::read(&self.layout)? else { return Ok(()) };
        self.is_latest = latest_in(&journal)?.as_ref() == Some(&self.journalled.run);
        journal.catch_up(&mut self.journalled, &mut self.bookmark)?;
        self.is_supervised = has_supervisor && self.is_latest;
        let has_ended = self.is_latest && self.journalled.session.outcome.is_some();
        self.expected = (has_ended || !requests.is_empty()).then(|| {
            let mut state = self.journalled.clone();
            if has_ended {
                reconcile::preview(&self.layout, &mut state);
            }
            requests.iter().for_each(|(_, request)| state.apply(Timestamp::now(), request));
            state
        });
        Ok(())
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    pub fn state(&self) -> &State {
        self.expected.as_ref().unwrap_or(&self.journalled)
    }

    /// Whether no other run has been worked on at its site since.
    pub fn is_latest(&self) -> bool {
        self.is_latest
    }

    pub fn is_running(&self) -> bool {
        self.is_supervised && self.state().session.outcome.is_none()
    }

    /// When it began, and when anything last happened in it.
    pub fn times(&self) -> [Option<Timestamp>; 2] {
        [self.bookmark.first, self.bookmark.last]
    }

    /// The run's own, without what belongs to the whole checkout.
    pub fn bare_view(&self) -> RunView {
        RunView::new(self.state(), self.is_supervised, Timestamp::now())
    }

    /// What `status` shows when this is the latest run.
    pub fn view(&self) -> Result<RunView> {
        let (state, layout) = (self.state(), &self.layout);
        let opened = self.is_latest.then_some(state.session.opened);
        let bearing = actions::bearing(layout, &state.run, opened, self.is_supervised)?;
        overview::complete(bearing.apply(self.bare_view()), layout)
    }

    pub fn bulletin(&self) -> Option<Bulletin> {
        self.is_running().then(|| Bulletin::read(&self.layout))
    }

    pub(super) fn position(&self) -> i64 {
        self.bookmark.seq
    }
}

fn latest_in(journal: &Journal) -> Result<Option<RunId>> {
    Ok(journal.runs()?.into_iter().next().map(|listed| listed.origin.run))
}
