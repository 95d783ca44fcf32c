//! Random days of one run: the user adds, revises, drops and merges, while open packets claim files.

use std::collections::{BTreeMap, BTreeSet};

use dualloop_core::base::check::Verdict;
use dualloop_core::base::finding::Gate;
use dualloop_core::base::id::{ObjectId, PacketNumber};
use dualloop_core::base::path::RepoPath;
use dualloop_core::plan::{Openness, Packet};
use dualloop_core::run::decide::decide;
use dualloop_core::run::effect::{Effect, Lane, wanted};
use dualloop_core::run::event::*;
use dualloop_core::run::queue::{Batch, QueueEntry, Step};
use dualloop_core::run::state::{Phase, State};
use jiff::{SignedDuration, Timestamp};

use super::for_each_seed;
use super::rng::Rng;
use crate::harness::{
    START, build, commit, critical, landed, new_state, packet, policy, verified, worker_result,
};

const FILES: [&str; 5] = ["a", "b", "c", "d", "e"];
const BUSY_TURNS: usize = 400;
const MAX_TURNS: usize = 5_000;

/// For each file, the work that has changed it, in order.
type Tree = BTreeMap<&'static str, Vec<(PacketNumber, ObjectId)>>;

#[test]
fn claims_never_deadlock_and_each_packet_is_merged_once_as_it_last_was_or_not_at_all() {
    for_each_seed(|seed| {
        let mut day = Day::new(seed);
        for turn in 0.. {
            assert!(turn < MAX_TURNS, "the run never ends");
            if turn < BUSY_TURNS {
                day.act_as_user();
            }
            if !day.turn() && turn >= BUSY_TURNS {
                break;
            }
        }
        day.merge(Vec::from_iter(day.state.branch.landed.iter().map(|it| it.packet)));
        while day.turn() {}
        for progress in day.state.worklist.all() {
            let edits = day.trees[&day.head].iter().flat_map(|(file, edits)| {
                let own = edits.iter().filter(|(packet, _)| *packet == progress.number);
                own.map(|(_, work)| (*file, work.clone()))
            });
            let work = progress.work().filter(|_| progress.is_merged()).map(|it| &it.commit);
            let expected =
                work.iter().flat_map(|it| day.files[*it].iter().map(|f| (*f, (*it).clone())));
            assert_eq!(
                Vec::from_iter(edits),
                Vec::from_iter(expected),
                "a change is lost or doubled"
            );
            let is_left_out = matches!(progress.phase, Phase::Skipped { .. });
            assert!(progress.is_merged() != is_left_out, "a packet is left {:?}", progress.phase);
            assert!(progress.dropped.is_none() || is_left_out, "dropped work is merged");
        }
    });
}

struct Day {
    state: State,
    rng: Rng,
    now: Timestamp,
    head: ObjectId,
    trees: BTreeMap<ObjectId, Tree>,
    parents: BTreeMap<ObjectId, ObjectId>,
    /// The files that each piece of work changes.
    files: BTreeMap<ObjectId, BTreeSet<&'static str>>,
    checked: BTreeSet<ObjectId>,
    /// The work that the user has sent back.
    revised: BTreeSet<ObjectId>,
    /// The effects that have begun, each with the state that it saw.
    running: BTreeMap<Lane, (Effect, State)>,
    requests: usize,
}

impl Day {
    fn new(seed: u64) -> Self {
        let (parents, files, checked, revised, running) = Default::default();
        let (state, rng, now, head) = (new_state(), Rng(seed), START, commit(0));
        let trees = BTreeMap::from([(commit(0), Tree::new())]);
        let mut day = Self {
            state,
            rng,
            now,
            head,
            trees,
            parents,
            files,
            checked,
            revised,
            running,
            requests: 0,
        };
        day.open();
        day
    }

    fn record(&mut self, event: Event) {
        self.state.apply(self.now, &event);
    }

    fn open(&mut self) {
        self.running.clear();
        let policy = Policy { checkouts: 3, merge: !self.rng.one_in(3), ..policy(4, 2) };
        self.record(Event::SessionOpened { policy: Box::new(policy), flags: Flags::default() });
    }

    fn next_id(&mut self) -> String {
        self.requests += 1;
        format!("p{}", self.requests)
    }

    fn act_as_user(&mut self) {
        let known = self.state.worklist.all().len();
        let any = PacketNumber::from_index(self.rng.below(known.max(1)));
        match self.rng.below(100) {
            0..6 if known < 14 => self.add(any),
            6 => self.head = self.commit_on(&self.head.clone(), self.trees[&self.head].clone()),
            7 => self.open(),
            _ if known == 0 || self.state.queue.is_merging_branch() => {}
            8..12 => self.request(any, Request::Revise { text: "Again.".into() }),
            12 => self.request(any, Request::Drop),
            13 => self.request(any, Request::Retry),
            14..17 => self.merge(vec![any]),
            _ => {}
        }
    }

    fn add(&mut self, other: PacketNumber) {
        let other = self.state.worklist.all().get(other.index()).filter(|_| self.rng.one_in(4));
        let after = other.map(|it| it.packet.id.to_string());
        let (id, open) = (self.next_id(), self.rng.pick(&[Openness::Closed, Openness::Open]));
        let new = packet(&id, &[self.rng.pick(&FILES)], &Vec::from_iter(after.as_deref()));
        self.record(Event::Added { id, packets: vec![Packet { open, ..new }] });
    }

    fn request(&mut self, packet: PacketNumber, request: Request) {
        if self.state.accepts(packet, &request) && matches!(request, Request::Revise { .. }) {
            self.revised.insert(self.state.worklist[packet].work().unwrap().commit.clone());
        }
        let id = self.next_id();
        self.record(Event::Requested { id, packet, request });
    }

    fn merge(&mut self, packets: Vec<PacketNumber>) {
        let id = self.next_id();
        self.record(Event::MergeRequested { id, packets });
    }

    /// Decides, and ends one effect. Returns whether there was any.
    fn turn(&mut self) -> bool {
        self.now += SignedDuration::from_secs(1);
        for decisions in 0.. {
            assert!(decisions < 200, "the decisions never end");
            let Some(decision) = decide(&self.state, self.now) else { break };
            self.record(decision);
        }
        let stack = &self.state.stack;
        self.running
            .retain(|lane, _| !matches!(*lane, Lane::Candidate(id) if stack.find(id).is_none()));
        for effect in wanted(&self.state, self.now, false) {
            if !matches!(effect, Effect::Check { turn: None, .. }) {
                self.running.entry(effect.lane()).or_insert_with(|| (effect, self.state.clone()));
            }
        }
        if self.running.is_empty() {
            return false;
        }
        let lane = self.rng.pick(&Vec::from_iter(self.running.keys().copied()));
        let (effect, then) = self.running.remove(&lane).unwrap();
        let event = self.perform(effect, &then);
        let is_outdated = lane == Lane::Queue && then.branch.removals != self.state.branch.removals;
        if !(is_outdated && event.rests_on_branch()) {
            self.record(event);
        }
        true
    }

    fn commit_on(&mut self, parent: &ObjectId, tree: Tree) -> ObjectId {
        let new = commit(self.trees.len());
        self.trees.insert(new.clone(), tree);
        self.parents.insert(new.clone(), parent.clone());
        new
    }

    fn perform(&mut self, effect: Effect, then: &State) -> Event {
        match effect {
            Effect::InspectCheckout => {
                let (dirty, touched) = Default::default();
                Event::CheckoutInspected { head: Some(self.head.clone()), dirty, touched }
            }
            Effect::Work { packet, .. } => {
                let progress = &then.worklist[packet];
                let base = progress.latest().unwrap().dispatch.base.clone();
                let is_changed = |file: &&str| {
                    progress.packet.files.contains(&RepoPath::from_git(*file))
                        || progress.packet.is_open() && self.rng.one_in(3)
                };
                let files = FILES.into_iter().filter(is_changed).collect();
                let work = Work { commit: self.commit_on(&base, Tree::new()), base };
                self.files.insert(work.commit.clone(), files);
                Event::WorkerEnded { packet, worker_result: worker_result(Ending::Claimed, work) }
            }
            Effect::Verify(packet) => {
                let work = then.worklist[packet].work().unwrap().clone();
                let changed =
                    self.files[&work.commit].iter().copied().map(RepoPath::from_git).collect();
                let (findings, declared, checks, notes, repeats) = Default::default();
                Event::GatesRan {
                    packet,
                    work,
                    changed,
                    findings,
                    declared,
                    checks,
                    notes,
                    repeats,
                    is_unchecked: true,
                }
            }
            Effect::Check { candidate, .. } => landed(&Batch::of(candidate, then).unwrap()),
            Effect::Queue(step, _) => self.step(*step, then),
        }
    }

    /// Commits the work in turn, up to any whose files have changed since its base.
    fn stack<'a>(
        &mut self,
        onto: &ObjectId,
        entries: impl IntoIterator<Item = &'a QueueEntry>,
    ) -> (Vec<Landing>, Option<Event>) {
        let (mut top, mut commits) = (onto.clone(), Vec::new());
        for QueueEntry { number, work, .. } in entries {
            let mut tree = self.trees[&top].clone();
            for file in &self.files[&work.commit] {
                if tree.get(file) != self.trees[&work.base].get(file) {
                    let findings = critical(Gate::Integration);
                    return (
                        commits,
                        Some(Event::Rejected { packet: *number, findings, build: None }),
                    );
                }
                tree.entry(file).or_default().push((*number, work.commit.clone()));
            }
            top = self.commit_on(&top, tree);
            commits.push(Landing { packet: *number, commit: top.clone() });
        }
        (commits, None)
    }

    fn verify(&mut self, contents: Contents, commit: &ObjectId) -> Event {
        self.checked.insert(commit.clone());
        Event::CandidateVerified { contents, verified: verified(commit), update: None }
    }

    fn step(&mut self, step: Step, then: &State) -> Event {
        let (base, tip) = (&then.branch.base, then.branch.tip());
        match step {
            Step::Baseline => {
                Event::Baselined { build: build(base, Verdict::Passed), broken: Vec::new() }
            }
            Step::Stack { parent, waiting, share } => {
                match self.stack(&parent, waiting.iter().take(share)) {
                    (commits, Some(conflict)) if commits.is_empty() && parent == *tip => conflict,
                    (commits, _) => {
                        let works = waiting.into_iter().map(|it| it.work.commit).collect();
                        Event::CandidateStacked(Stacked {
                            parent,
                            commits,
                            works,
                            is_quick: false,
                            width: 3,
                        })
                    }
                }
            }
            Step::Rebuild { onto, landed } => {
                let (commits, conflict) = self.stack(&onto, landed.iter().map(|(entry, _)| entry));
                conflict.unwrap_or(Event::Rebuilt { base: onto, commits })
            }
            Step::Recheck { merged, .. } => {
                assert!(merged.is_empty(), "the checks of merged packets do not retire");
                self.verify(Contents::Branch, tip)
            }
            Step::CheckPart { landed, .. } => {
                match self.stack(base, landed.iter().map(|(it, _)| it)) {
                    (_, Some(_)) => panic!("a part lacks a packet that it builds on"),
                    (commits, None) => {
                        let part = Contents::Part(commits.iter().map(|it| it.packet).collect());
                        self.verify(part, &commits.last().unwrap().commit)
                    }
                }
            }
            Step::PrepareMerge { contents, verified, update } if self.head == *base => {
                let merge = Merge { from: base.clone(), to: verified.commit().clone() };
                Event::MergeBegan { contents, merge, update }
            }
            Step::Merge { contents, merge, .. } if self.head == merge.from => {
                self.move_head(contents, merge)
            }
            Step::PrepareMerge { contents, .. } | Step::Merge { contents, .. } => {
                Event::MergeOvertaken { contents }
            }
            Step::Tick { .. } | Step::UpdateLessons { .. } | Step::Split { .. } => unreachable!(),
        }
    }

    fn move_head(&mut self, contents: Contents, Merge { from, to }: Merge) -> Event {
        assert!(self.checked.contains(&to), "a tree is merged that was not checked");
        let mut works = self.trees[&to].values().flatten();
        assert!(works.all(|(_, work)| !self.revised.contains(work)), "revised work is merged");
        let line = std::iter::successors(Some(to.clone()), |it| self.parents.get(it).cloned());
        let mut new: Vec<_> = line.take_while(|it| *it != from).collect();
        assert!(!new.contains(&commit(0)), "the merge is no fast-forward");
        new.reverse();
        self.head = to.clone();
        let Contents::Part(packets) = contents else {
            return Event::Merged { contents, commit: to };
        };
        let commits =
            packets.into_iter().zip(new).map(|(packet, commit)| Landing { packet, commit });
        Event::PartMerged { commits: commits.collect() }
    }
}
