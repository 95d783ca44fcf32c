//! Locks an instance (a lock, a journal and slots), and runs sessions in it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use camino::Utf8PathBuf;
use dualloop_core::base::id::ObjectId;
use dualloop_core::config::Settings;
use dualloop_core::run::event::{Event, Halt};
use dualloop_core::run::state::{Phase, State};

use super::additions::PlanWatch;
use super::open::PendingSession;
use super::{Effects, EventLoop, Observer, RunRequest, Shared, Stopwatch};
use crate::checks::Checks;
use crate::features::actions::{self, ActionRecorder};
use crate::features::notify::Notifier;
use crate::features::records::Records;
use crate::features::{overview, tidy};
use crate::git::{Repo, RunRefs};
use crate::store::activity::StatusWriter;
use crate::store::inbox::Inbox;
use crate::store::journal::Journal;
use crate::store::layout::{CHECKOUTS, Layout};
use crate::store::lock::SupervisorLock;
use crate::store::project::Project;
use crate::store::state_folder::{self, TakenOver};
use crate::sys::error::{Doing, Error, Result};
use crate::sys::process::OrphanLock;
use crate::sys::{disk, failpoint};

/// How long to wait for the git commands of a supervisor that was killed.
const ORPHAN_TIMEOUT: Duration = Duration::from_secs(20);

/// The handle to an instance whose lock this process holds.
pub struct Supervisor {
    pub(crate) repo: Arc<Repo>,
    pub(super) layout: Layout,
    pub(crate) settings: Settings,
    pub(super) journal: Journal,
    _orphan_lock: OrphanLock,
    lock: SupervisorLock,
    /// A state folder with workers' files that the journal had lost track of.
    set_aside: Option<Utf8PathBuf>,
}

impl Supervisor {
    /// Locks the main instance, where plans are run.
    pub fn take(repo: Repo, settings: Settings) -> Result<Self> {
        Self::take_at(Layout::new(&repo)?, repo, settings)
    }

    pub fn take_at(layout: Layout, repo: Repo, settings: Settings) -> Result<Self> {
        SupervisorLock::take(&layout)
            .and_then(|lock| Self::open_locked(layout.clone(), lock, repo, settings))
            .map_err(|error| disk::explain(layout.disks(), error))
    }

    /// Like [`Self::take`], but returns `None` if a supervisor is running.
    pub fn try_take(repo: Repo, settings: Settings) -> Result<Option<Self>> {
        let layout = Layout::new(&repo)?;
        let lock = SupervisorLock::try_take(&layout)?.ok();
        lock.map(|lock| Self::open_locked(layout, lock, repo, settings)).transpose()
    }

    /// Locks a free instance for a query, so that any number of queries can run beside a plan and
    /// each other.
    pub fn take_spare(repo: Repo, settings: Settings) -> Result<Self> {
        let mut number = 0;
        loop {
            number += 1;
            let layout = Layout::for_instance(&repo, &format!("errand-{number}"))?;
            if let Ok(lock) = SupervisorLock::try_take(&layout)? {
                return Self::open_locked(layout, lock, repo, settings);
            }
        }
    }

    pub(crate) fn open_locked(
        layout: Layout,
        lock: SupervisorLock,
        mut repo: Repo,
        settings: Settings,
    ) -> Result<Self> {
        repo.set_temp_folder(layout.durable());
        // Discard any stop request: it was meant for a supervisor that has exited.
        Inbox::new(&layout).take_stop();
        let path = layout.orphan_lock();
        let orphan_lock = OrphanLock::hold(&path, ORPHAN_TIMEOUT).doing("lock", &path)?;
        let TakenOver { layout, journal, set_aside } =
            state_folder::take_over(&repo, &layout, &lock)?;
        if layout.scratch().starts_with(repo.root()) {
            // For example, the checkout is the home folder. Git must ignore our slots and logs.
            crate::sys::files::replace(&layout.scratch().join(".gitignore"), "*\n")?;
        }
        Ok(Self {
            repo: Arc::new(repo),
            layout,
            settings,
            journal,
            _orphan_lock: orphan_lock,
            lock,
            set_aside,
        })
    }

    /// Returns a notice for the user, once, if the journal was found to have lost track of workers.
    pub fn take_notice(&mut self) -> Option<String> {
        let folder = self.set_aside.take()?.join(CHECKOUTS);
        Some(format!(
            "The journal has lost track of a run: it was emptied, deleted or restored. That run's \
             workers have ended, and their files are kept in {folder}."
        ))
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// Brings `loop_state.json` up to date, once a session has ended.
    pub fn publish_status(&self, state: &State) -> Result<()> {
        overview::publish_after(&self.repo, &self.layout, state)
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Supervises until nothing is left that can be done, and returns the state then.
    pub fn run(
        &mut self,
        request: RunRequest,
        signalled: &AtomicBool,
        observer: &mut dyn Observer,
    ) -> Result<State> {
        let opened = match (self.open(request, observer), self.take_notice()) {
            (Ok(mut pending), Some(notice)) => {
                pending.record(Event::Noticed { notice });
                Ok(pending)
            }
            (Err(mut error), Some(notice)) => {
                error.message_mut().into_iter().for_each(|it| *it += &format!("\n{notice}"));
                Err(error)
            }
            (opened, _) => opened,
        };
        opened
            // The signal may have reached a git that was just starting.
            .map_err(
                |error| if signalled.load(Ordering::Relaxed) { Error::Cancelled } else { error },
            )
            .and_then(|pending| self.supervise(pending, signalled, observer))
            .map_err(|error| disk::explain(self.layout.disks(), error))
    }

    /// The checks of work that belongs to no run, in this instance's checkouts.
    pub(crate) fn checks_alone(&self, branch: &str, base: &ObjectId) -> Result<Checks> {
        let Self { repo, layout, settings, .. } = self;
        state_folder::place_checkouts(repo, layout, settings)?;
        state_folder::claim(repo, layout, None)?;
        let project =
            Project { repo: Arc::clone(repo), layout: layout.clone(), settings: settings.clone() };
        let checks = Checks::alone(project, branch, base)?;
        checks.config.validate().map(|()| checks)
    }

    /// Recovers from a dead supervisor: ends its workers and finishes its merge, if it left any.
    pub fn recover(&mut self, observer: &mut dyn Observer) -> Result<Option<State>> {
        let Some(latest) = self.journal.latest()? else { return Ok(None) };
        let state = self.journal.load(&latest.origin)?;
        if !state.has_work_in_flight() {
            return Ok(None);
        }
        let (policy, flags) = (state.session.policy.clone(), state.session.flags.clone());
        let mut pending = PendingSession::new((latest.origin, state));
        pending.record(Event::SessionOpened { policy: Box::new(policy), flags });
        pending.record(Event::Halted { cause: Halt::Stop });
        let state = self.supervise(pending, &AtomicBool::new(false), observer)?;
        if state.worklist.active().any(|progress| progress.phase == Phase::Working) {
            let cause = state.notices.last().map_or("", String::as_str);
            return Err(Error::Repository(format!(
                "The work of run {} could not be saved. {cause}",
                state.run
            )));
        }
        Ok(Some(state))
    }

    /// Saves what a dead supervisor left, and then removes all that can be made again.
    pub fn clean(
        &mut self,
        cleaned: &mut tidy::Cleaned,
        observer: &mut dyn Observer,
    ) -> Result<()> {
        cleaned.recovered |= self.recover(observer)?.is_some();
        self.forget_replays()?;
        tidy::clean(&self.repo, &self.layout, &self.journal, cleaned)
    }

    /// Removes all that replays have left here, except in the slots.
    pub(crate) fn forget_replays(&mut self) -> Result<()> {
        for listed in self.journal.runs()?.iter().filter(|_| self.layout.is_for_replays()) {
            let run = &listed.origin.run;
            self.repo.delete_refs(&RunRefs::new(run))?;
            for folder in [&self.layout.logs_of(run), self.layout.public()] {
                crate::sys::files::remove(folder)?;
            }
            state_folder::claim(&self.repo, &self.layout, None)?;
            self.journal.forget(run)?;
        }
        Ok(())
    }

    fn supervise(
        &mut self,
        pending: PendingSession,
        signalled: &AtomicBool,
        observer: &mut dyn Observer,
    ) -> Result<State> {
        let PendingSession { origin, state, events } = pending;
        state_folder::place_checkouts(&self.repo, &self.layout, &self.settings)?;
        let project = Project {
            repo: Arc::clone(&self.repo),
            layout: self.layout.clone(),
            settings: self.settings.clone(),
        };
        let shared = Arc::new(Shared::new(project, &state)?);
        if state.session.halt.is_none() {
            shared.checks.config.validate()?;
        }
        state_folder::claim(&self.repo, &self.layout, Some(&state.run))?;
        self.repo.unlock_refs(&RunRefs::new(&state.run), &state.branch.name)?;
        let mut recorder = ActionRecorder::default();
        if state.rules.lands {
            // A ledger that cannot be read must stop the run before any worker is paid.
            actions::list(&self.layout)?;
        }
        if state.session.number > 1 && !self.settings.actions.is_empty() {
            recorder.restore(&shared.project, &self.journal.load(&origin)?)?;
        }
        recorder.store(&shared.project, &state)?;
        failpoint::pass("before-opening");
        self.journal.open_session(&origin, &events)?;
        failpoint::pass("after-opening");
        events.iter().for_each(|(_, event)| observer.event(&state, event));
        let mut records = Records::default();
        records.mark_stale();
        let event_loop = EventLoop {
            recorder,
            notifier: Notifier::new(&state),
            plan_watch: PlanWatch::of(&state),
            state,
            journal: &mut self.journal,
            lock: &self.lock,
            unsaved: Vec::new(),
            effects: Effects::new(Arc::clone(&shared)),
            shared,
            inbox: Inbox::new(&self.layout),
            records,
            status_writer: StatusWriter::default(),
            stopwatch: Stopwatch::default(),
            disks_checked: None,
            signalled,
            observer,
        };
        let state = event_loop.run()?;
        state_folder::claim(
            &self.repo,
            &self.layout,
            state.has_work_in_flight().then_some(&state.run),
        )?;
        Ok(state)
    }
}
