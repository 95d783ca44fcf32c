//! Random runs against a simulated host, whose loop mirrors the real supervisor's.
//!
//! `DUALLOOP_TEST_SEEDS=100000` tries more seeds.

mod daily;
mod invariants;
mod queues;
mod rng;
mod world;

use std::collections::BTreeMap;

use dualloop_core::base::node::Node;
use dualloop_core::plan::Plan;
use dualloop_core::run::decide::decide;
use dualloop_core::run::effect::{Effect, Lane, is_paused, wanted};
use dualloop_core::run::event::{Event, Flags, Halt, Landing, Outcome, Request, Withdrawal};
use dualloop_core::run::state::{PacketProgress, Phase, State};
use jiff::{SignedDuration, Timestamp};

use self::invariants::Workers;
use self::rng::{FILES, Rng};
use self::world::World;
use crate::harness::{START, new_state, node, policy, with_nodes};

const SEEDS: u64 = 150;
const FAULTY_TURNS: usize = 300;
const FAULT_FREE_TURNS: usize = 2_000;

#[test]
fn invariants_hold_under_faults_and_everything_is_merged_once_they_stop() {
    for_each_seed(|seed| Host::new(seed).run());
}

/// In each of these, the plan or the branch changes after the planner has replaced a packet.
#[test]
fn replacements_keep_to_an_order_that_changes_after_they_were_made() {
    [1924, 3764, 4043, 9012].into_iter().for_each(|seed| Host::new(seed).run());
}

#[expect(clippy::disallowed_methods, reason = "a variable can ask for more seeds")]
fn for_each_seed(run: fn(u64)) {
    let seeds = std::env::var("DUALLOOP_TEST_SEEDS").map_or(SEEDS, |text| text.parse().unwrap());
    let fails = |&seed: &u64| std::panic::catch_unwind(|| run(seed)).is_err();
    let failed: Vec<_> = (0..seeds).filter(fails).take(20).collect();
    assert!(failed.is_empty(), "these seeds fail: {failed:?}");
}

/// An effect in progress. It acts at one moment and its event is recorded at a later one, so a
/// crash may come between.
enum InFlight {
    Begun(Effect, Box<State>),
    Ended(Box<Event>),
}

struct Host {
    state: State,
    journal: Vec<String>,
    in_flight: BTreeMap<Lane, InFlight>,
    now: Timestamp,
    world: World,
    workers: Workers,
}

impl Host {
    fn new(seed: u64) -> Self {
        Self {
            state: new_state(),
            journal: Vec::new(),
            in_flight: BTreeMap::new(),
            now: START,
            world: World::new(Rng(seed)),
            workers: Workers::default(),
        }
    }

    fn run(mut self) {
        self.edit_plan();
        self.open();
        for turn in 0..FAULTY_TURNS + FAULT_FREE_TURNS {
            self.world.fault_free = turn >= FAULTY_TURNS;
            if self.turn() {
                self.inject_events();
                continue;
            }
            self.record(Event::SessionClosed { outcome: self.state.outcome() });
            invariants::no_packet_vanishes(&self.state, &self.world, self.now);
            if !self.state.is_unfinished() {
                assert_eq!(self.state.outcome() == Outcome::Done, !self.was_cut_short());
                let mut ids = self
                    .state
                    .plan
                    .packets
                    .iter()
                    .map(|p| &invariants::final_replacement(&self.state, &p.id).packet.id);
                return assert!(ids.all(|id| self.world.find(id, &self.world.head).is_some()));
            }
            if !self.world.inject_fault(2) {
                self.world.user_commits();
            }
            self.open();
            self.make_requests();
        }
        panic!("the run never ends");
    }

    fn was_cut_short(&self) -> bool {
        self.state.session.is_cut_short()
    }

    /// Runs one turn of the supervisor's loop, and returns whether the session goes on.
    fn turn(&mut self) -> bool {
        let mut decisions = 0;
        while let Some(decision) = decide(&self.state, self.now) {
            decisions += 1;
            assert!(decisions < 200, "the decisions never end");
            self.record(decision);
        }
        let wanted = wanted(&self.state, self.now, false);
        invariants::no_slot_idles(&self.state, &wanted, self.now);
        // A candidate that has been dropped is cancelled. One that has no turn cannot end.
        let stack = &self.state.stack;
        let is_over = |id| stack.find(id).is_none() || self.state.session.is_cut_short();
        self.in_flight.retain(|lane, _| !matches!(*lane, Lane::Candidate(id) if is_over(id)));
        for effect in
            wanted.into_iter().filter(|it| !matches!(it, Effect::Check { turn: None, .. }))
        {
            let begin = || InFlight::Begun(effect.clone(), Box::new(self.state.clone()));
            let entry = self.in_flight.entry(effect.lane()).or_insert_with(begin);
            // A running worker learns that it is cancelled.
            if let InFlight::Begun(running @ Effect::Work { .. }, _) = entry {
                *running = effect;
            }
        }
        if self.in_flight.is_empty() {
            let paused = is_paused(&self.state, self.now);
            self.now += SignedDuration::from_mins(paused.into());
            return paused;
        }
        self.now += SignedDuration::from_millis(200);
        self.advance_effects();
        true
    }

    fn advance_effects(&mut self) {
        let mut lanes: Vec<_> = self.in_flight.keys().copied().collect();
        lanes.retain(|_| self.world.fault_free || self.world.rng.one_in(2));
        lanes.sort_by_key(|&lane| lane == Lane::InspectCheckout);
        for lane in lanes {
            match self.in_flight.remove(&lane).unwrap() {
                InFlight::Begun(effect, state) => {
                    let event = self.world.perform(&effect, &state, self.now);
                    self.in_flight.insert(lane, InFlight::Ended(Box::new(event)));
                }
                InFlight::Ended(_) if matches!(lane, Lane::Candidate(id) if self.state.stack.find(id).is_none()) =>
                    {}
                InFlight::Ended(event) => self.record(*event),
            }
        }
    }

    fn inject_events(&mut self) {
        if self.world.inject_fault(40) {
            let file = self.world.rng.pick(&FILES);
            self.world.dirty.insert(file);
        } else if self.world.inject_fault(30) {
            self.world.user_commits();
        } else if self.world.inject_fault(30) {
            self.world.dirty.clear();
        } else if self.world.inject_fault(15) {
            self.make_requests();
        } else if self.world.inject_fault(150) && !self.was_cut_short() {
            self.record(Event::Halted { cause: Halt::Stop });
        } else if self.world.inject_fault(60) {
            self.record(Event::LessonsDue);
        } else if self.world.inject_fault(50) {
            self.open();
        } else if self.state.session.policy.nodes.is_some() && self.world.inject_fault(6) {
            self.change_nodes();
        }
    }

    fn change_nodes(&mut self) {
        let rng = &mut self.world.rng;
        let nodes = ["north", "south"].into_iter().filter_map(|name| {
            let node = Node { draining: rng.one_in(5), ..node(name, rng.pick(&[1, 2, 3]), &[]) };
            (!rng.one_in(3)).then_some(node)
        });
        let nodes = nodes.collect();
        self.record(Event::NodesSeen { nodes });
    }

    fn make_requests(&mut self) {
        for progress in self.state.worklist.planned().cloned().collect::<Vec<_>>() {
            let request = match progress.phase {
                _ if let Some(offer) = progress.offer().filter(|_| self.world.rng.one_in(2)) => {
                    Request::Grant { attempt: offer.attempt.number }
                }
                Phase::Failed { .. } => Request::Retry,
                Phase::Waiting { .. } | Phase::Consulting { question: Some(_) } => {
                    let granted = self.world.inject_fault(2).then(|| self.world.rng.pattern());
                    let files = granted.iter().map(|file| file.parse().unwrap()).collect();
                    Request::Answer { text: "That.".into(), files, allow: Vec::new() }
                }
                _ => continue,
            };
            if !self.world.inject_fault(3) {
                let id = self.journal.len().to_string();
                self.record(Event::Requested { id, packet: progress.number, request });
            }
        }
    }

    fn edit_plan(&mut self) {
        let plan = Plan { packets: self.world.rng.packets(), ..Plan::default() };
        self.record(Event::PlanFrozen { source: None, plan });
    }

    /// Opens a session as a new supervisor would, from nothing but the journal.
    fn open(&mut self) {
        self.in_flight.clear();
        if self.world.inject_fault(4) {
            self.edit_plan();
        }
        let found = |progress: &PacketProgress| {
            let commit = self.world.find(&progress.packet.id, &self.world.head)?.clone();
            let known = Phase::Landed { commit: commit.clone(), merged: true };
            (progress.phase != known && !matches!(progress.phase, Phase::Working | Phase::Replaced))
                .then_some(Landing { packet: progress.number, commit })
        };
        let commits: Vec<_> = self.state.worklist.planned().filter_map(found).collect();
        if !commits.is_empty() {
            self.record(Event::FoundMerged { commits });
        }
        self.withdraw();
        let policy =
            if self.world.fault_free { policy(3, 2) } else { self.world.rng.policy(self.now) };
        let policy = if self.world.inject_fault(2) { with_nodes(policy) } else { policy };
        self.record(Event::SessionOpened { policy: Box::new(policy), flags: Flags::default() });

        let mut loaded = new_state();
        for line in &self.journal {
            let (at, event) = serde_json::from_str(line).unwrap();
            loaded.apply(at, &event);
        }
        assert!(format!("{loaded:?}") == format!("{:?}", self.state), "the replay differs");
        self.state = loaded;
    }

    /// Withdraws the landed packets that have left the plan. Sometimes the user resets the branch
    /// too.
    fn withdraw(&mut self) {
        let landed: Vec<_> = self.state.branch.landed.iter().map(|it| it.packet).collect();
        if landed.is_empty() || self.state.queue.is_merging_branch() {
            return;
        }
        let cut = if self.world.inject_fault(3) {
            self.world.rng.below(landed.len())
        } else {
            landed.len()
        };
        let (kept, reset) = landed.split_at(cut);
        let retired = kept.iter().copied().filter(|&p| self.state.worklist[p].retired).collect();
        self.world.discard(reset.iter().flat_map(|&packet| self.state.worklist[packet].work()));
        for (packets, cause) in
            [(reset.to_vec(), Withdrawal::OffBranch), (retired, Withdrawal::OutOfPlan)]
        {
            if !packets.is_empty() {
                self.record(Event::Withdrawn { packets, cause });
            }
        }
    }

    fn record(&mut self, event: Event) {
        self.workers.watch(&event, &self.state, &self.world);
        if self.state.should_journal(&event) {
            self.journal.push(serde_json::to_string(&(self.now, &event)).unwrap());
        }
        self.state.apply(self.now, &event);
    }
}
