//! Runs the wanted effects, each in a thread, and never two in one lane.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use dualloop_core::run::effect::{Effect, Lane};
use dualloop_core::run::event::{BookkeepingKind, Event};
use dualloop_core::run::proposal;
use dualloop_core::run::queue::Step;
use dualloop_core::run::state::State;

use crate::attempt;
use crate::checks::workshop::Workshop;
use crate::checks::{hooks, secrets, verify};
use crate::queue::{self, inspect};
use crate::sys::error::{Doing, Error, Result};
use crate::sys::{disk, failpoint};

/// Git fails for a moment when the user's `git gc` or `git pack-refs` is at work.
const RETRY_AFTER: [Duration; 2] = [Duration::from_millis(200), Duration::from_secs(1)];

type Done = Result<Vec<Event>>;
type Runner = Box<dyn Fn(&Workshop, &AtomicBool) -> Done + Send>;

pub(super) struct Effects {
    workshop: Arc<Workshop>,
    /// Each with the flag that calls its worker off.
    running: BTreeMap<Lane, Arc<AtomicBool>>,
    /// An effect that failed is still wanted, and is left for the next session.
    failed: BTreeSet<Lane>,
    sender: Sender<(Lane, Done)>,
    receiver: Receiver<(Lane, Done)>,
}

impl Effects {
    pub(super) fn new(workshop: Arc<Workshop>) -> Self {
        let (sender, receiver) = channel();
        Self { workshop, running: BTreeMap::new(), failed: BTreeSet::new(), sender, receiver }
    }

    pub(super) fn are_idle(&self) -> bool {
        self.running.is_empty()
    }

    pub(super) fn reconcile(&mut self, state: &State, wanted: Vec<Effect>) {
        for effect in wanted {
            let (lane, cancel) =
                (effect.lane(), matches!(effect, Effect::Work { cancel: true, .. }));
            if let Some(flag) = self.running.get(&lane) {
                flag.store(cancel, Ordering::Relaxed);
            } else if !self.failed.contains(&lane) {
                let flag = Arc::new(AtomicBool::new(cancel));
                self.running.insert(lane, Arc::clone(&flag));
                if let Err(error) = self.spawn(state, &effect, flag) {
                    let _ = self.sender.send((lane, Err(error)));
                }
            }
        }
    }

    fn spawn(&self, state: &State, effect: &Effect, cancel: Arc<AtomicBool>) -> Result<()> {
        let (lane, kind) = (effect.lane(), kind(effect));
        let bug = move || Error::Bug(format!("{lane:?}"));
        let runner = runner(state, effect).ok_or_else(bug)?;
        let (workshop, sender) = (Arc::clone(&self.workshop), self.sender.clone());
        let run = move || {
            let act = || workshop.repo.despite_gc(|| runner(&workshop, &cancel));
            let once = || catch_unwind(AssertUnwindSafe(act));
            let mut pauses = RETRY_AFTER.into_iter();
            failpoint::pass(format_args!("before-{kind}"));
            let done = loop {
                match (once().unwrap_or_else(|_| Err(bug())), pauses.next()) {
                    (Err(Error::Git { .. }), Some(pause)) => std::thread::sleep(pause),
                    (done, _) => break done,
                }
            };
            failpoint::pass(format_args!("after-{kind}"));
            let mut done = done.map_err(|error| disk::explain(workshop.layout.disks(), error));
            secrets::conceal(&workshop, &mut done);
            // Before the supervisor hears of it, so that its end is the workshop's end.
            drop(workshop);
            let _ = sender.send((lane, done));
        };
        std::thread::Builder::new().spawn(run).map(drop).doing("start", "a thread")
    }

    /// Waits for effects to end. A survey comes last, since any later event makes it stale.
    pub(super) fn collect(&mut self, patience: Duration) -> Vec<Done> {
        let first = self.receiver.recv_timeout(patience).ok();
        let mut ended: Vec<_> = first.into_iter().chain(self.receiver.try_iter()).collect();
        ended.sort_by_key(|(lane, _)| *lane == Lane::InspectCheckout);
        for (lane, done) in &ended {
            self.running.remove(lane);
            if done.is_err() {
                self.failed.insert(*lane);
            }
        }
        ended.into_iter().map(|(_, done)| done).collect()
    }

    /// Ends whatever still runs, and drops its results. The next session finds them again.
    pub(super) fn abandon(&mut self) {
        self.workshop.cancel_all();
        self.running.values().for_each(|cancel| cancel.store(true, Ordering::Relaxed));
        while !self.are_idle() {
            self.collect(Duration::from_secs(1));
        }
    }
}

fn kind(effect: &Effect) -> &'static str {
    match effect {
        Effect::InspectCheckout => "survey",
        Effect::Work { .. } => "work",
        Effect::Audit(_) => "audit",
        Effect::Branch(Step::Baseline) => "baseline",
        Effect::Branch(Step::Integrate(_)) => "integrate",
        Effect::Branch(Step::Rebuild) => "rebuild",
        Effect::Branch(Step::Recheck) => "recheck",
        Effect::Branch(Step::ClearMerge) => "clear",
        Effect::Branch(Step::Merge) => "merge",
        Effect::Branch(Step::Amend(BookkeepingKind::Tick)) => "tick",
        Effect::Branch(Step::Amend(BookkeepingKind::Lessons)) => "teach",
        Effect::Branch(Step::MergeAmendment) => "merge-amendment",
    }
}

/// Copies what the effect needs out of the state, which goes on changing.
fn runner(state: &State, effect: &Effect) -> Option<Runner> {
    Some(match effect {
        Effect::InspectCheckout => {
            let (base, source) = (state.branch.base.clone(), state.source.clone());
            let owners = Arc::clone(state.worklist.owners());
            // No worker starts before the session's first survey.
            let untried = state.worklist.planned().filter(|_| state.session.checkout.at.is_none());
            let writes =
                untried.filter(|it| it.phase.is_open() && !it.packet.files.patterns().is_empty());
            let writes: Vec<_> = writes.map(|progress| Arc::clone(&progress.packet)).collect();
            Box::new(move |workshop, _| {
                hooks::vet(workshop, &base, &writes)?;
                Ok(vec![inspect::inspect(workshop, &base, &owners, source.as_deref())?])
            })
        }
        Effect::Work { packet, .. } => {
            let progress = state.worklist[*packet].clone();
            let attempt = progress.call()?.clone();
            Box::new(move |workshop, cancel| {
                Ok(vec![attempt::work(workshop, &progress, &attempt, cancel)?])
            })
        }
        Effect::Audit(packet) => {
            let progress = state.worklist[*packet].clone();
            let attempt = progress.latest()?.clone();
            let worker_result = attempt.worker_result.clone()?;
            let query = progress.query.as_ref();
            let proposed = query.map(|e| proposal::judge(state, &e.purpose, &worker_result.report));
            Box::new(move |workshop, _| {
                Ok(vec![match &proposed {
                    Some(proposed) => verify::verify_answer(
                        workshop,
                        &progress,
                        &attempt,
                        &worker_result,
                        proposed,
                    )?,
                    None => verify::audit(workshop, &progress, &attempt, &worker_result)?,
                }])
            })
        }
        Effect::Branch(step) => {
            let step = queue::QueueStep::new(state, step)?;
            Box::new(move |workshop, _| {
                let events = step.run(workshop)?;
                // A merge that ran out of space is half made, and must stay wanted to be finished.
                if let Some(
                    Event::MergeRefused { reason } | Event::AmendmentPutOff { notice: reason, .. },
                ) = events.last()
                {
                    disk::rule_out(workshop.layout.disks(), reason)?;
                }
                Ok(events)
            })
        }
    })
}
