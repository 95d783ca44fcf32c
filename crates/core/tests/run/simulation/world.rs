//! The simulated repository, workers and user. It knows what each commit really holds.

use std::collections::{BTreeMap, BTreeSet};

use dualloop_core::base::agent::{Outage, OutageKind};
use dualloop_core::base::check::Verdict;
use dualloop_core::base::finding::Gate;
use dualloop_core::base::id::{ObjectId, PacketId, PacketNumber};
use dualloop_core::base::path::RepoPath;
use dualloop_core::plan::Allowance;
use dualloop_core::run::effect::Effect;
use dualloop_core::run::event::{
    Bookkeeping, Contents, Ending, Event, Landing, LessonUpdate, Merge, Stacked, Work,
};
use dualloop_core::run::queue::{Batch, CheckMode, QueueEntry, Step};
use dualloop_core::run::state::State;
use jiff::{SignedDuration, Timestamp};

use super::invariants::needs;
use super::rng::Rng;
use crate::harness::{build, commit, critical, landed, verified, worker_result};

pub struct World {
    pub rng: Rng,
    /// Once set, no more faults are injected.
    pub fault_free: bool,
    pub head: ObjectId,
    pub dirty: BTreeSet<&'static str>,
    /// The packets in each commit's history, each with the commit that brought it.
    history: BTreeMap<ObjectId, Vec<(PacketId, ObjectId)>>,
    passed_gates: BTreeSet<ObjectId>,
    needs_allowance: BTreeSet<ObjectId>,
    rechecked: BTreeSet<ObjectId>,
    /// The parent of each commit of lessons.
    parents: BTreeMap<ObjectId, ObjectId>,
}

impl World {
    pub fn new(rng: Rng) -> Self {
        Self {
            rng,
            fault_free: false,
            head: commit(0),
            dirty: BTreeSet::new(),
            history: BTreeMap::from([(commit(0), Vec::new())]),
            passed_gates: BTreeSet::new(),
            needs_allowance: BTreeSet::new(),
            rechecked: BTreeSet::new(),
            parents: BTreeMap::new(),
        }
    }

    /// Returns true about once in `odds` calls, until the run is fault-free.
    pub fn inject_fault(&mut self, odds: usize) -> bool {
        !self.fault_free && self.rng.one_in(odds)
    }

    pub fn find(&self, id: &PacketId, within: &ObjectId) -> Option<&ObjectId> {
        self.history[within].iter().find(|(held, _)| held == id).map(|(_, commit)| commit)
    }

    fn commit_on(&mut self, parent: &ObjectId, packet: Option<&PacketId>) -> ObjectId {
        let new = commit(self.history.len());
        let mut held = self.history[parent].clone();
        held.extend(packet.map(|id| (id.clone(), new.clone())));
        self.history.insert(new.clone(), held);
        new
    }

    /// Marks work that must never land again.
    pub fn discard<'a>(&mut self, work: impl Iterator<Item = &'a Work>) {
        for Work { commit, .. } in work {
            self.passed_gates.remove(commit);
        }
    }

    pub fn user_commits(&mut self) {
        self.dirty.clear();
        self.head = self.commit_on(&self.head.clone(), None);
    }

    /// Performs the effect, given the state as it was when the effect began.
    pub fn perform(&mut self, effect: &Effect, state: &State, now: Timestamp) -> Event {
        match *effect {
            Effect::InspectCheckout => self.checkout(state),
            Effect::Work { packet, .. }
                if state.worklist[packet].call().unwrap().review.is_some() =>
            {
                let work = state.worklist[packet].work().unwrap().clone();
                let mut worker_result = worker_result(self.ending(now), work.clone());
                let verdicts = [None, Some(critical(Gate::Review))];
                let verdict =
                    if self.inject_fault(2) { self.rng.pick(&verdicts) } else { Some(Vec::new()) };
                if worker_result.ending == Ending::Claimed && verdict == Some(Vec::new()) {
                    self.passed_gates.insert(work.commit);
                }
                (worker_result.work, worker_result.report.findings) = (None, verdict);
                Event::WorkerEnded { packet, worker_result }
            }
            Effect::Work { packet, cancel } => {
                let base = state.worklist[packet].latest().unwrap().dispatch.base.clone();
                let work = Work { commit: self.commit_on(&base, None), base };
                let interrupted = cancel && !self.rng.one_in(4);
                let ending = if interrupted { Ending::Interrupted } else { self.ending(now) };
                let mut worker_result = worker_result(ending, work);
                worker_result.usage.cost_usd = Some(self.rng.pick(&[0.125, 0.25, 1.0]));
                if state.worklist[packet].query.is_some() {
                    worker_result.report = self.rng.proposal(self.history.len());
                }
                Event::WorkerEnded { packet, worker_result }
            }
            Effect::Verify(packet) => {
                let attempt = state.worklist[packet].latest().unwrap();
                let work = attempt.snapshot().unwrap().clone();
                let bad = attempt.ending() == Some(&Ending::Broke) || self.inject_fault(4);
                let mut findings = if bad { critical(Gate::Checks) } else { Vec::new() };
                let needs_review = !state.worklist[packet].packet.criteria.is_empty();
                self.passed_gates.extend((!bad && !needs_review).then(|| work.commit.clone()));
                let needs_allowance = state.worklist[packet].query.is_none()
                    && state.worklist[packet].packet.allow.is_empty()
                    && self.inject_fault(4);
                self.needs_allowance.remove(&work.commit);
                self.needs_allowance.extend(needs_allowance.then(|| work.commit.clone()));
                let allowable =
                    needs_allowance.then(|| critical(Gate::Tests)).into_iter().flatten();
                let mut declared: Vec<_> =
                    allowable.map(|it| it.lifted_by(Allowance::TestChanges)).collect();
                if self.rng.one_in(2) {
                    findings.append(&mut declared);
                }
                Event::GatesRan {
                    repeats: self.rng.one_in(4),
                    packet,
                    work,
                    changed: Vec::new(),
                    findings,
                    declared,
                    checks: Vec::new(),
                    notes: Vec::new(),
                    is_unchecked: !bad && !needs_review && !needs_allowance && self.rng.one_in(2),
                }
            }
            Effect::Check { candidate, .. } => self.check(&Batch::of(candidate, state).unwrap()),
            Effect::Queue(ref step, _) => self.step(step, state),
        }
    }

    fn checkout(&self, state: &State) -> Event {
        let mut dirty = BTreeMap::<_, Vec<_>>::new();
        for path in self.dirty.iter().copied().map(RepoPath::from_git) {
            for owner in state.worklist.owners().of(&path) {
                dirty.entry(owner).or_default().push(path.clone());
            }
        }
        Event::CheckoutInspected { head: Some(self.head.clone()), dirty, touched: [].into() }
    }

    fn ending(&mut self, now: Timestamp) -> Ending {
        if !self.inject_fault(3) {
            return Ending::Claimed;
        }
        let limit = OutageKind::LimitUntil(now + SignedDuration::from_secs(5));
        let kind = self.rng.pick(&[OutageKind::NeedsUser, OutageKind::Passing, limit]);
        self.rng.pick(&[
            Ending::Broke,
            Ending::Blocked { question: "Which?".into() },
            Ending::Lost,
            Ending::NodeLost { cause: "It fell silent.".into() },
            Ending::Forgot,
            Ending::Unavailable(Outage {
                kind,
                message: "No service.".into(),
                of_one_model: false,
            }),
        ])
    }

    fn step(&mut self, step: &Step, state: &State) -> Event {
        let (branch, tip) = (&state.branch, state.branch.tip());
        let landed: Vec<_> = branch.landed.iter().map(|landing| landing.packet).collect();
        match step {
            Step::Baseline => {
                Event::Baselined { build: build(&branch.base, Verdict::Passed), broken: Vec::new() }
            }
            Step::Stack { parent, waiting, share } => {
                self.stack_next(parent, &waiting[..*share.min(&waiting.len())], state)
            }
            Step::Rebuild { .. } | Step::Recheck { .. }
                if !landed.is_empty() && self.inject_fault(4) =>
            {
                rejection(self.rng.pick(&landed))
            }
            Step::Rebuild { onto, .. } => {
                let base = onto.clone();
                Event::Rebuilt { commits: self.stack(&landed, &base, state), base }
            }
            Step::Recheck { .. } => {
                let unmerged = self.history[tip].len() - self.history[&branch.base].len();
                assert_eq!(unmerged, landed.len(), "a recheck leaves out a packet's checks");
                self.rechecked.insert(tip.clone());
                Event::CandidateVerified {
                    contents: Contents::Branch,
                    verified: verified(tip),
                    update: None,
                }
            }
            Step::UpdateLessons { .. } if self.inject_fault(4) => refusal(&Contents::Lessons),
            Step::UpdateLessons { .. } => {
                let commit = self.commit_on(&self.head.clone(), None);
                self.rechecked.insert(commit.clone());
                self.parents.insert(commit.clone(), self.head.clone());
                let (file, verified) = (RepoPath::from_git("AGENTS.md"), verified(&commit));
                let update = LessonUpdate {
                    file,
                    added: Vec::new(),
                    removed: Vec::new(),
                    commit: Some(commit),
                };
                Event::CandidateVerified {
                    contents: Contents::Lessons,
                    verified,
                    update: Some(Bookkeeping::Lessons(update)),
                }
            }
            Step::Tick { .. } | Step::CheckPart { .. } | Step::Split { .. } => unreachable!(),
            Step::PrepareMerge { contents, verified, update } => {
                let (to, update) = (verified.commit().clone(), update.clone());
                if self.head != *self.parents.get(&to).unwrap_or(&branch.base) {
                    Event::MergeOvertaken { contents: contents.clone() }
                } else if self.inject_fault(5) {
                    refusal(contents)
                } else {
                    Event::MergeBegan {
                        contents: contents.clone(),
                        merge: Merge { from: self.head.clone(), to },
                        update,
                    }
                }
            }
            Step::Merge { contents, merge, update, .. } => {
                match (self.merge(contents, merge.clone()), update) {
                    (Event::Merged { .. }, Some(update)) => {
                        Event::BookkeepingDone { update: update.clone() }
                    }
                    (event, _) => event,
                }
            }
        }
    }

    fn stack_next(&mut self, parent: &ObjectId, batch: &[QueueEntry], state: &State) -> Event {
        for needed in batch.iter().flat_map(|it| needs(state, &state.worklist[it.number])) {
            assert!(
                self.find(&needed.packet.id, parent).is_some(),
                "a packet lands without its `after`"
            );
        }
        // A conflict cuts the batch short.
        let length = if self.inject_fault(6) { self.rng.below(batch.len()) } else { batch.len() };
        if length == 0 && parent == state.branch.tip() {
            return rejection(batch[0].number);
        }
        let (packets, works): (Vec<_>, _) =
            batch[..length].iter().map(|it| (it.number, it.work.commit.clone())).unzip();
        let (commits, is_quick) = (self.stack(&packets, parent, state), self.rng.one_in(4));
        Event::CandidateStacked(Stacked {
            parent: parent.clone(),
            commits,
            works,
            is_quick,
            width: self.rng.pick(&[1, 3, 9]),
        })
    }

    fn check(&mut self, batch: &Batch) -> Event {
        let packets: Vec<_> = batch.entries.iter().map(|(entry, _)| entry.number).collect();
        match (self.inject_fault(4), batch.mode) {
            (false, CheckMode::Examine) => Event::Cleared { packet: packets[0] },
            (false, _) => landed(batch),
            (true, CheckMode::FailFast) => {
                Event::BatchFailed { packets, build: build(batch.top(), Verdict::Failed) }
            }
            (true, _) => rejection(packets[0]),
        }
    }

    fn stack(&mut self, packets: &[PacketNumber], onto: &ObjectId, state: &State) -> Vec<Landing> {
        let mut top = onto.clone();
        let land = |&packet: &PacketNumber| {
            let progress = &state.worklist[packet];
            let work = &progress.work().unwrap().commit;
            assert!(self.passed_gates.contains(work), "unverified work lands");
            let is_allowed = !progress.packet.allow.is_empty();
            assert!(is_allowed || !self.needs_allowance.contains(work), "unallowed work lands");
            assert!(self.find(&progress.packet.id, &top).is_none(), "a packet lands twice");
            top = self.commit_on(&top, Some(&progress.packet.id));
            Landing { packet, commit: top.clone() }
        };
        packets.iter().map(land).collect()
    }

    fn merge(&mut self, contents: &Contents, Merge { from, to }: Merge) -> Event {
        if self.head == from {
            if self.inject_fault(6) {
                return refusal(contents);
            }
            assert!(self.rechecked.contains(&to), "the target moves without a recheck");
            assert!(self.history[&to].starts_with(&self.history[&from]), "a merge loses work");
            self.head = to.clone();
        }
        if self.history[&self.head].starts_with(&self.history[&to]) {
            Event::Merged { contents: contents.clone(), commit: to }
        } else {
            Event::MergeOvertaken { contents: contents.clone() }
        }
    }
}

fn rejection(packet: PacketNumber) -> Event {
    Event::Rejected { packet, findings: critical(Gate::Integration), build: None }
}

fn refusal(contents: &Contents) -> Event {
    Event::MergeRefused { contents: contents.clone(), reason: "A file is in the way.".into() }
}
