//! Random merge queues, in which it is known what work is bad and what each tree holds.

use std::collections::{BTreeMap, BTreeSet};

use dualloop_core::base::check::Verdict;
use dualloop_core::base::finding::Gate;
use dualloop_core::base::id::{ObjectId, PacketNumber};
use dualloop_core::run::decide::decide;
use dualloop_core::run::effect::{Effect, wanted};
use dualloop_core::run::event::{
    Contents, Ending, Event, Flags, Landing, Merge, Policy, Stacked, Work,
};
use dualloop_core::run::queue::{Batch, CheckMode, QueueEntry, Step};
use dualloop_core::run::state::{CandidateId, Phase, State};

use super::for_each_seed;
use super::rng::Rng;
use crate::harness::{
    Run, START, build, commit, critical, landed, packet, policy, verified, worker_result,
};

/// The runs that it takes to examine a failure: once more, on the base, and on the work alone.
const EXAMINATION: usize = 3;

#[test]
fn only_trees_that_were_seen_to_pass_are_merged_and_only_bad_work_is_sent_back() {
    for_each_seed(|seed| {
        let mut rng = Rng(seed);
        let (packets, checkouts, bad) =
            (2 + rng.below(12), rng.pick(&[1, 2, 3, 8]), rng.pick(&[3, 8, 20]));
        let mut queue = Queue::new(rng, packets, checkouts, bad);
        queue.is_disturbed = true;
        while queue.state.is_unfinished() {
            queue.advance();
        }
        assert_eq!(queue.trees[&queue.head].len(), packets);
    });
}

#[test]
fn one_checkout_runs_a_suite_at_most_once_for_two_of_twenty_waiting_packets() {
    let runs = (0..200).map(|seed| {
        let mut queue = Queue::new(Rng(seed), 20, 1, 20);
        let in_phase =
            |queue: &Queue, phase| queue.state.worklist.active().any(|it| it.phase == phase);
        while [Phase::Working, Phase::Verifying].into_iter().any(|it| in_phase(&queue, it)) {
            queue.perform(
                |effect| !matches!(effect, Effect::Queue(step, _) if **step != Step::Baseline),
            );
        }
        while in_phase(&queue, Phase::Integrating) {
            queue.perform(|effect| !matches!(effect, Effect::Work { .. }));
        }
        queue.runs
    });
    let each = runs.sum::<usize>() as f64 / (200.0 * 20.0);
    println!("{each} runs for each packet");
    assert!(each <= 0.5);
}

struct Queue {
    state: State,
    rng: Rng,
    /// Whether there are flakes, commits by the user and restarts.
    is_disturbed: bool,
    /// The odds that a first attempt is bad.
    odds: usize,
    head: ObjectId,
    /// The work that each commit holds.
    trees: BTreeMap<ObjectId, BTreeSet<ObjectId>>,
    bad: BTreeSet<ObjectId>,
    passed: BTreeSet<ObjectId>,
    /// The candidates whose checks have run, each with whether they passed.
    results: BTreeMap<CandidateId, bool>,
    runs: usize,
}

impl Queue {
    fn new(rng: Rng, packets: usize, checkouts: u32, odds: usize) -> Self {
        let plan = (0..packets).map(|n| packet(&format!("p{n}"), &[&format!("{n}.txt")], &[]));
        let Run { state, head, .. } =
            Run::new(plan.collect(), Policy { checkouts, ..policy(20, 2) });
        let trees = BTreeMap::from([(head.clone(), BTreeSet::new())]);
        let (bad, passed, results) = Default::default();
        Self { state, rng, is_disturbed: false, odds, head, trees, bad, passed, results, runs: 0 }
    }

    fn advance(&mut self) {
        if self.rng.one_in(60) {
            self.head = self.commit_on(&self.head.clone(), None);
        } else if self.rng.one_in(80) {
            self.results.clear();
            let policy = Box::new(self.state.session.policy.clone());
            self.state.apply(START, &Event::SessionOpened { policy, flags: Flags::default() });
        }
        self.perform(|_| true);
    }

    /// Performs one of the wanted effects, at random.
    fn perform(&mut self, may: fn(&Effect) -> bool) {
        while let Some(decision) = decide(&self.state, START) {
            self.state.apply(START, &decision);
        }
        let mut effects = wanted(&self.state, START, false);
        let is_check = |effect: &&Effect| matches!(effect, Effect::Check { .. });
        assert!(
            effects.iter().filter(is_check).count() <= self.state.session.policy.checkouts as usize
        );
        effects.retain(may);
        let event = match self.rng.pick(&effects) {
            Effect::InspectCheckout => Event::CheckoutInspected {
                head: Some(self.head.clone()),
                dirty: [].into(),
                touched: [].into(),
            },
            Effect::Work { packet, .. } => self.work(packet),
            Effect::Verify(packet) => {
                let work = self.state.worklist[packet].work().unwrap().clone();
                let (findings, declared, checks, notes) = Default::default();
                Event::GatesRan {
                    packet,
                    work,
                    changed: Vec::new(),
                    findings,
                    declared,
                    checks,
                    notes,
                    repeats: false,
                    is_unchecked: true,
                }
            }
            Effect::Check { candidate, turn } => match (self.check(candidate), turn) {
                (event, Some(_)) => event,
                (_, None) => return,
            },
            Effect::Queue(step, branch) => self.step(*step, &branch.base, &branch.tip),
        };
        self.state.apply(START, &event);
    }

    fn commit_on(&mut self, parent: &ObjectId, work: Option<&ObjectId>) -> ObjectId {
        let new = commit(self.trees.len());
        self.trees.insert(new.clone(), self.trees[parent].iter().chain(work).cloned().collect());
        new
    }

    fn work(&mut self, packet: PacketNumber) -> Event {
        let attempt = self.state.worklist[packet].latest().unwrap();
        let (base, is_first) = (attempt.dispatch.base.clone(), attempt.number == 1);
        let work = Work { commit: self.commit_on(&base, None), base };
        self.bad.extend((is_first && self.rng.one_in(self.odds)).then(|| work.commit.clone()));
        Event::WorkerEnded { packet, worker_result: worker_result(Ending::Claimed, work) }
    }

    /// Runs the suite. A flake fails only a run that is not tried again.
    fn passes(&mut self, commit: &ObjectId, may_flake: bool) -> bool {
        let flakes = may_flake && self.is_disturbed && self.rng.one_in(8);
        let passes = self.trees[commit].is_disjoint(&self.bad) && !flakes;
        self.passed.extend(passes.then(|| commit.clone()));
        passes
    }

    fn check(&mut self, id: CandidateId) -> Event {
        let batch = Batch::of(id, &self.state).unwrap();
        if !self.results.contains_key(&id) {
            self.runs += if batch.mode == CheckMode::Examine { EXAMINATION } else { 1 };
            let passes = self.passes(batch.top(), batch.mode == CheckMode::FailFast);
            self.results.insert(id, passes);
        }
        let packets: Vec<_> = batch.entries.iter().map(|(entry, _)| entry.number).collect();
        match (self.results[&id], batch.mode) {
            (true, CheckMode::Examine) => Event::Cleared { packet: packets[0] },
            (true, _) => landed(&batch),
            (false, CheckMode::FailFast) => {
                Event::BatchFailed { packets, build: build(batch.top(), Verdict::Failed) }
            }
            (false, _) => {
                let is_first = self.state.stack.candidates.first().is_some_and(|it| it.id == id);
                if batch.mode == CheckMode::Examine || is_first {
                    assert!(
                        self.bad.contains(&batch.entries[0].0.work.commit),
                        "good work is blamed"
                    );
                }
                Event::Rejected {
                    packet: packets[0],
                    findings: critical(Gate::Checks),
                    build: None,
                }
            }
        }
    }

    fn stack<'a>(
        &mut self,
        onto: &ObjectId,
        entries: impl Iterator<Item = &'a QueueEntry>,
    ) -> Vec<Landing> {
        let mut top = onto.clone();
        let land = |entry: &QueueEntry| {
            top = self.commit_on(&top, Some(&entry.work.commit));
            Landing { packet: entry.number, commit: top.clone() }
        };
        entries.map(land).collect()
    }

    fn step(&mut self, step: Step, base: &ObjectId, tip: &ObjectId) -> Event {
        let contents = Contents::Branch;
        match step {
            Step::Baseline => {
                Event::Baselined { build: build(base, Verdict::Passed), broken: Vec::new() }
            }
            Step::Stack { parent, waiting, share } => {
                let commits = self.stack(&parent, waiting.iter().take(share));
                let works = waiting.into_iter().take(share).map(|it| it.work.commit).collect();
                Event::CandidateStacked(Stacked {
                    parent,
                    commits,
                    works,
                    is_quick: false,
                    width: 8,
                })
            }
            Step::Rebuild { onto, landed } => Event::Rebuilt {
                commits: self.stack(&onto, landed.iter().map(|(entry, _)| entry)),
                base: onto,
            },
            Step::Recheck { .. } => {
                assert!(self.passes(tip, false), "bad work has landed");
                Event::CandidateVerified { contents, verified: verified(tip), update: None }
            }
            Step::PrepareMerge { verified, update, .. } if self.head == *base => {
                Event::MergeBegan {
                    contents,
                    merge: Merge { from: base.clone(), to: verified.commit().clone() },
                    update,
                }
            }
            Step::Merge { merge, .. } if self.head == merge.from => {
                assert!(
                    self.passed.contains(&merge.to),
                    "a tree is merged that was not seen to pass"
                );
                self.head = merge.to.clone();
                Event::Merged { contents, commit: merge.to }
            }
            Step::PrepareMerge { .. } | Step::Merge { .. } => Event::MergeOvertaken { contents },
            _ => unreachable!(),
        }
    }
}
