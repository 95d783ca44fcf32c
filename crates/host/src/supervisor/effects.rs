//! Runs the wanted effects, each in a thread, and never two in one lane.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use dualloop_core::run::effect::{Effect, Lane};
use dualloop_core::run::event::Event;
use dualloop_core::run::proposal;
use dualloop_core::run::queue::{Batch, Step};
use dualloop_core::run::state::{CandidateId, State};

use super::Shared;
use crate::attempt;
use crate::checks::{Turn, hooks, secrets};
use crate::queue::{self, CandidateCheck};
use crate::runs::reconcile::MergeLookup;
use crate::sys::error::{Doing, Error, Result};
use crate::sys::{disk, failpoint};

/// The pauses before retries. Git can fail briefly while the user's `git gc` or `git pack-refs`
/// runs.
const RETRY_AFTER: [Duration; 2] = [Duration::from_millis(200), Duration::from_secs(1)];
/// How often an effect is begun again after a trusted node has failed it.
const MAX_NODE_FAULTS: usize = 5;

type EffectResult = Result<Vec<Event>>;
type EffectFn = Box<dyn Fn(&Shared, &AtomicBool) -> EffectResult + Send>;

pub(super) struct Effects {
    shared: Arc<Shared>,
    /// The lanes with a running effect, each with the flag that cancels its worker.
    running: BTreeMap<Lane, Arc<AtomicBool>>,
    /// The turns of the candidates that are being checked.
    turns: BTreeMap<CandidateId, Arc<Turn>>,
    /// The lanes whose effect failed. Such an effect is still wanted, and is left for the next
    /// session.
    failed: BTreeSet<Lane>,
    /// The branch's count of removals when the latest step of the queue began.
    removals: u64,
    sender: Sender<(Lane, EffectResult)>,
    receiver: Receiver<(Lane, EffectResult)>,
}

impl Effects {
    pub(super) fn new(shared: Arc<Shared>) -> Self {
        let (sender, receiver) = channel();
        Self {
            shared,
            running: BTreeMap::new(),
            turns: BTreeMap::new(),
            failed: BTreeSet::new(),
            removals: 0,
            sender,
            receiver,
        }
    }

    pub(super) fn are_idle(&self) -> bool {
        self.running.is_empty()
    }

    /// Whether no new effect can start in that lane.
    pub(super) fn is_taken(&self, lane: Lane) -> bool {
        self.running.contains_key(&lane) || self.failed.contains(&lane)
    }

    /// Whether the user has taken a packet off the branch since this lane's step began.
    pub(super) fn predates_removal(&self, lane: Lane, state: &State) -> bool {
        lane == Lane::Queue && self.removals != state.branch.removals
    }

    pub(super) fn reconcile(&mut self, state: &State, wanted: Vec<Effect>) {
        let dropped = self.turns.iter().filter(|(id, _)| state.stack.find(**id).is_none());
        dropped.for_each(|(_, turn)| turn.cancel.cancel());
        for mut effect in wanted {
            if let Effect::Check { candidate, turn } = &mut effect {
                let new =
                    || Arc::new(Turn::new(*candidate, self.shared.checks.config.cancel.child()));
                self.turns.entry(*candidate).or_insert_with(new).set(turn.take());
            }
            let (lane, cancel) =
                (effect.lane(), matches!(effect, Effect::Work { cancel: true, .. }));
            if let Some(flag) = self.running.get(&lane) {
                flag.store(cancel, Ordering::Relaxed);
            } else if !self.failed.contains(&lane) {
                let flag = Arc::new(AtomicBool::new(cancel));
                self.running.insert(lane, Arc::clone(&flag));
                if lane == Lane::Queue {
                    self.removals = state.branch.removals;
                }
                if let Err(error) = self.spawn(state, effect, flag) {
                    let _ = self.sender.send((lane, Err(error)));
                }
            }
        }
    }

    fn spawn(&self, state: &State, effect: Effect, cancel: Arc<AtomicBool>) -> Result<()> {
        let (lane, kind) = (effect.lane(), kind(&effect));
        let bug = move || Error::Bug(format!("{lane:?}"));
        let body = effect_fn(state, effect, &self.turns).ok_or_else(bug)?;
        let (shared, sender) = (Arc::clone(&self.shared), self.sender.clone());
        let run = move || {
            let act = || shared.project.repo.retry_on_gc(|| body(&shared, &cancel));
            let once = || catch_unwind(AssertUnwindSafe(act));
            let (mut pauses, mut faults) = (RETRY_AFTER.into_iter(), 0..MAX_NODE_FAULTS);
            failpoint::pass(format_args!("before-{kind}"));
            let result = loop {
                match (once().unwrap_or_else(|_| Err(bug())), pauses.next()) {
                    (Err(Error::Git { .. }), Some(pause)) => std::thread::sleep(pause),
                    (Err(Error::Node(_)), _) if faults.next().is_some() => {}
                    (result, _) => break result,
                }
            };
            failpoint::pass(format_args!("after-{kind}"));
            let mut result =
                result.map_err(|error| disk::explain(shared.project.layout.disks(), error));
            secrets::redact(&shared.checks, &mut result);
            // Drop this before sending the result, so that no shared state outlives the session.
            drop(shared);
            let _ = sender.send((lane, result));
        };
        std::thread::Builder::new().spawn(run).map(drop).doing("start", "a thread")
    }

    /// Waits up to `timeout` for effects to end, and returns their results. An inspection of the
    /// user's checkout comes last, since any later event makes it stale.
    pub(super) fn collect(&mut self, timeout: Duration) -> Vec<(Lane, EffectResult)> {
        let first = self.receiver.recv_timeout(timeout).ok();
        let mut ended: Vec<_> = first.into_iter().chain(self.receiver.try_iter()).collect();
        ended.sort_by_key(|(lane, _)| *lane == Lane::InspectCheckout);
        for (lane, result) in &ended {
            self.running.remove(lane);
            if let Lane::Candidate(id) = lane {
                self.turns.remove(id);
            }
            if result.is_err() {
                self.failed.insert(*lane);
            }
        }
        ended
    }

    /// Cancels the running effects, and drops their results. The next session finds them again.
    pub(super) fn abandon(&mut self) {
        self.shared.checks.cancel_all();
        self.running.values().for_each(|cancel| cancel.store(true, Ordering::Relaxed));
        while !self.are_idle() {
            self.collect(Duration::from_secs(1));
        }
    }
}

/// The effect's name in fail points.
fn kind(effect: &Effect) -> &'static str {
    match effect {
        Effect::InspectCheckout => "inspect",
        Effect::Work { .. } => "work",
        Effect::Verify(_) => "verify",
        Effect::Check { .. } => "check",
        Effect::Queue(step, _) => match **step {
            Step::Baseline => "baseline",
            Step::Stack { .. } => "stack",
            Step::Rebuild { .. } => "rebuild",
            Step::Recheck { .. } => "recheck",
            Step::CheckPart { .. } => "part",
            Step::Split { .. } => "split",
            Step::Tick { .. } => "tick",
            Step::UpdateLessons { .. } => "lessons",
            Step::PrepareMerge { .. } => "clear",
            Step::Merge { .. } => "merge",
        },
    }
}

/// Builds the closure that runs an effect. It copies what it needs from the state, which keeps
/// changing.
fn effect_fn(
    state: &State,
    effect: Effect,
    turns: &BTreeMap<CandidateId, Arc<Turn>>,
) -> Option<EffectFn> {
    Some(match effect {
        Effect::InspectCheckout => {
            let (base, source) = (state.branch.base.clone(), state.source.clone());
            let owners = Arc::clone(state.worklist.owners());
            // Test the hooks in the session's first inspection, before any worker starts.
            let untried = state.worklist.planned().filter(|_| state.session.checkout.at.is_none());
            let writes = untried.filter(|it| {
                it.phase.is_open()
                    && (it.packet.is_open() || !it.packet.files.patterns().is_empty())
            });
            let writes: Vec<_> = writes.map(|progress| Arc::clone(&progress.packet)).collect();
            Box::new(move |shared, _| {
                hooks::validate(&shared.checks, &shared.run, &base, &writes)?;
                Ok(vec![queue::inspect(&shared.for_queue(), &base, &owners, source.as_deref())?])
            })
        }
        Effect::Work { packet, .. } => {
            let progress = state.worklist[packet].clone();
            let attempt = progress.call()?.clone();
            Box::new(move |shared, cancel| {
                Ok(vec![attempt::work(&shared.for_attempts(), &progress, &attempt, cancel)?])
            })
        }
        Effect::Verify(packet) => {
            let progress = state.worklist[packet].clone();
            let attempt = progress.latest()?.clone();
            let worker_result = attempt.worker_result.clone()?;
            let query = progress.query.as_ref();
            let proposed =
                query.map(|it| proposal::judge(state, &it.purpose, &worker_result.report));
            Box::new(move |shared, _| {
                Ok(vec![match &proposed {
                    Some(proposed) => attempt::verify_answer(
                        &shared.for_attempts(),
                        &progress,
                        &attempt,
                        &worker_result,
                        proposed,
                    )?,
                    None => attempt::verify(
                        &shared.for_attempts(),
                        &progress,
                        &attempt,
                        &worker_result,
                    )?,
                }])
            })
        }
        Effect::Check { candidate, .. } => {
            let (batch, turn) = (Batch::of(candidate, state)?, Arc::clone(turns.get(&candidate)?));
            let attempts =
                batch.entries.iter().map(|(it, _)| state.worklist[it.number].latest().cloned());
            let attempts: Vec<_> = attempts.collect::<Option<_>>()?;
            Box::new(move |shared, _| {
                CandidateCheck {
                    queue: shared.for_queue(),
                    batch: &batch,
                    attempts: &attempts,
                    turn: &turn,
                }
                .run()
            })
        }
        Effect::Queue(step, branch) => {
            let lookup = queue::needs_lookup(&step).then(|| MergeLookup::for_step(state));
            Box::new(move |shared, _| {
                let events = shared.for_queue().run_step(&step, &branch, lookup.as_ref())?;
                // A merge that ran out of space is half made, and must stay wanted to be finished.
                if let Some(Event::MergeRefused { reason, .. }) = events.last() {
                    disk::require_space(shared.project.layout.disks(), reason)?;
                }
                Ok(events)
            })
        }
    })
}
