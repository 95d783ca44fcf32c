//! Random runs against a simulated host, whose loop mirrors the real supervisor's.
//!
//! `DUALLOOP_TEST_SEEDS=100000` tries more of them.

mod dice;
mod rules;
mod world;

use std::collections::BTreeMap;

use dualloop_core::base::node::Node;
use dualloop_core::plan::Plan;
use dualloop_core::run::decide::decide;
use dualloop_core::run::effect::{Effect, Lane, is_paused, wanted};
use dualloop_core::run::event::{Event, Flags, Halt, Landing, Outcome, Request, Withdrawal};
use dualloop_core::run::state::{PacketProgress, Phase, State};
use jiff::{SignedDuration, Timestamp};

use self::dice::{Dice, FILES};
use self::rules::Workers;
use self::world::World;
use crate::rig::{START, new_state, node, policy, with_nodes};

const SEEDS: u64 = 150;
const STORMY_TURNS: usize = 300;
const CALM_TURNS: usize = 2_000;

#[test]
fn whatever_happens_the_rules_hold_and_a_calm_ends_with_everything_merged() {
    let seeds = std::env::var("DUALLOOP_TEST_SEEDS").map_or(SEEDS, |text| text.parse().unwrap());
    let fails = |&seed: &u64| std::panic::catch_unwind(|| Host::new(seed).run()).is_err();
    let failed: Vec<_> = (0..seeds).filter(fails).take(20).collect();
    assert!(failed.is_empty(), "these seeds fail: {failed:?}");
}

/// An effect acts at one moment and is heard of at a later one, and a crash may come between.
enum Flight {
    Begun(Effect, Box<State>),
    Ended(Box<Event>),
}

struct Host {
    state: State,
    journal: Vec<String>,
    flights: BTreeMap<Lane, Flight>,
    now: Timestamp,
    world: World,
    workers: Workers,
}

impl Host {
    fn new(seed: u64) -> Self {
        Self {
            state: new_state(),
            journal: Vec::new(),
            flights: BTreeMap::new(),
            now: START,
            world: World::new(Dice(seed)),
            workers: Workers::default(),
        }
    }

    fn run(mut self) {
        self.edit_plan();
        self.open();
        for turn in 0..STORMY_TURNS + CALM_TURNS {
            self.world.calm = turn >= STORMY_TURNS;
            if self.turn() {
                self.meddle();
                continue;
            }
            self.record(Event::SessionClosed { outcome: self.state.outcome() });
            rules::no_packet_vanishes(&self.state, &self.world, self.now);
            if !self.state.is_unfinished() {
                assert_eq!(self.state.outcome() == Outcome::Done, !self.was_cut_short());
                let mut ids = self
                    .state
                    .plan
                    .packets
                    .iter()
                    .map(|p| &rules::heir(&self.state, &p.id).packet.id);
                return assert!(ids.all(|id| self.world.find(id, &self.world.head).is_some()));
            }
            if !self.world.mishap(2) {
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

    /// Says whether the session goes on.
    fn turn(&mut self) -> bool {
        let mut decisions = 0;
        while let Some(decision) = decide(&self.state, self.now) {
            decisions += 1;
            assert!(decisions < 200, "the decisions never end");
            self.record(decision);
        }
        let wanted = wanted(&self.state, self.now, false);
        rules::no_slot_idles(&self.state, &wanted, self.now);
        for effect in wanted {
            let begin = || Flight::Begun(effect.clone(), Box::new(self.state.clone()));
            let flight = self.flights.entry(effect.lane()).or_insert_with(begin);
            // A running worker hears that it is called off.
            if let Flight::Begun(running @ Effect::Work { .. }, _) = flight {
                *running = effect;
            }
        }
        if self.flights.is_empty() {
            let paused = is_paused(&self.state, self.now);
            self.now += SignedDuration::from_mins(paused.into());
            return paused;
        }
        self.now += SignedDuration::from_millis(200);
        self.advance_flights();
        true
    }

    fn advance_flights(&mut self) {
        let mut lanes: Vec<_> = self.flights.keys().copied().collect();
        lanes.retain(|_| self.world.calm || self.world.dice.one_in(2));
        lanes.sort_by_key(|&lane| lane == Lane::InspectCheckout);
        for lane in lanes {
            match self.flights.remove(&lane).unwrap() {
                Flight::Begun(effect, state) => {
                    let event = self.world.perform(&effect, &state, self.now);
                    self.flights.insert(lane, Flight::Ended(Box::new(event)));
                }
                Flight::Ended(event) => self.record(*event),
            }
        }
    }

    fn meddle(&mut self) {
        if self.world.mishap(40) {
            let file = self.world.dice.pick(&FILES);
            self.world.dirty.insert(file);
        } else if self.world.mishap(30) {
            self.world.user_commits();
        } else if self.world.mishap(30) {
            self.world.dirty.clear();
        } else if self.world.mishap(15) {
            self.make_requests();
        } else if self.world.mishap(150) && !self.was_cut_short() {
            self.record(Event::Halted { cause: Halt::Stop });
        } else if self.world.mishap(60) {
            self.record(Event::LessonsDue);
        } else if self.world.mishap(50) {
            self.open();
        } else if self.state.session.policy.nodes.is_some() && self.world.mishap(6) {
            self.change_nodes();
        }
    }

    fn change_nodes(&mut self) {
        let dice = &mut self.world.dice;
        let nodes = ["north", "south"].into_iter().filter_map(|name| {
            let node = Node { draining: dice.one_in(5), ..node(name, dice.pick(&[1, 2, 3]), &[]) };
            (!dice.one_in(3)).then_some(node)
        });
        let nodes = nodes.collect();
        self.record(Event::NodesSeen { nodes });
    }

    fn make_requests(&mut self) {
        for progress in self.state.worklist.planned().cloned().collect::<Vec<_>>() {
            let request = match progress.phase {
                Phase::Failed { .. } => Request::Retry,
                Phase::Waiting { .. } | Phase::Consulting { question: Some(_) } => {
                    let granted = self.world.mishap(2).then(|| self.world.dice.pattern());
                    let files = granted.iter().map(|file| file.parse().unwrap()).collect();
                    Request::Answer { text: "That.".into(), files, allow: Vec::new() }
                }
                _ => continue,
            };
            if !self.world.mishap(3) {
                let id = self.journal.len().to_string();
                self.record(Event::Requested { id, packet: progress.number, request });
            }
        }
    }

    fn edit_plan(&mut self) {
        let plan = Plan { packets: self.world.dice.packets(), ..Plan::default() };
        self.record(Event::PlanFrozen { source: None, plan });
    }

    /// A new supervisor takes over, with nothing but the journal.
    fn open(&mut self) {
        self.flights.clear();
        if self.world.mishap(4) {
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
        let policy = if self.world.calm { policy(3, 2) } else { self.world.dice.policy(self.now) };
        let policy = if self.world.mishap(2) { with_nodes(policy) } else { policy };
        self.record(Event::SessionOpened { policy: Box::new(policy), flags: Flags::default() });

        let mut replayed = new_state();
        for line in &self.journal {
            let (at, event) = serde_json::from_str(line).unwrap();
            replayed.apply(at, &event);
        }
        assert!(format!("{replayed:?}") == format!("{:?}", self.state), "the replay differs");
        self.state = replayed;
    }

    /// Takes off the branch what has left the plan, and now and then the user resets it too.
    fn withdraw(&mut self) {
        let landed: Vec<_> = self.state.branch.landed.iter().map(|it| it.packet).collect();
        if landed.is_empty() || self.state.queue.is_merging_branch() {
            return;
        }
        let cut =
            if self.world.mishap(3) { self.world.dice.below(landed.len()) } else { landed.len() };
        let (kept, reset) = landed.split_at(cut);
        let retired = kept.iter().copied().filter(|&p| self.state.worklist[p].retired).collect();
        self.world.turn_down(reset.iter().flat_map(|&packet| self.state.worklist[packet].work()));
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
        if self.state.is_news(&event) {
            self.journal.push(serde_json::to_string(&(self.now, &event)).unwrap());
        }
        self.state.apply(self.now, &event);
    }
}
