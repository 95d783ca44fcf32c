//! A test harness that drives a run with no host: the test says how each effect ends.

use std::time::Duration;

use dualloop_core::base::agent::Usage;
use dualloop_core::base::check::{BrokenCheck, Build, CheckRecord, Verdict, Verified};
use dualloop_core::base::finding::{Finding, Gate, Severity};
use dualloop_core::base::id::{ObjectId, PacketId, PacketNumber, RunId};
use dualloop_core::base::node::{Node, NodePolicy};
use dualloop_core::base::scope::Scope;
use dualloop_core::plan::{Packet, Plan};
use dualloop_core::result::WorkerReport;
use dualloop_core::run::decide::decide;
use dualloop_core::run::effect::{Effect, wanted};
use dualloop_core::run::event::*;
use dualloop_core::run::kind::RunKind;
use dualloop_core::run::queue::{Batch, Step};
use dualloop_core::run::state::{PacketProgress, Phase, State};
use jiff::Timestamp;

pub const START: Timestamp = Timestamp::constant(1_800_000_000, 0);

pub fn commit(number: usize) -> ObjectId {
    ObjectId::parse(&format!("{number:07x}{}", "f".repeat(33))).unwrap()
}

pub fn new_state() -> State {
    let (run, target) = (RunId::new(START, 1), Target::Branch("main".into()));
    State::new(Origin {
        branch: format!("dualloop/{run}"),
        run,
        kind: RunKind::Plan,
        target,
        base: commit(0),
    })
}

pub fn packet(id: &str, files: &[&str], after: &[&str]) -> Packet {
    let files = Scope::new(files.iter().map(|file| file.parse().unwrap()).collect());
    let after = after.iter().map(|id| PacketId::new(id).unwrap()).collect();
    Packet { after, ..Packet::new(PacketId::new(id).unwrap(), format!("Do {id}"), files) }
}

pub fn policy(slots: u32, attempts: u32) -> Policy {
    let ladder = vec!["small".parse().unwrap()];
    Policy { ladder, slots, attempts, merge: true, ..Policy::default() }
}

/// Allows nodes of version 1, and waits a minute for one to join.
pub fn with_nodes(policy: Policy) -> Policy {
    let (version, patience) = ("1".into(), Duration::from_secs(60));
    Policy { nodes: Some(NodePolicy { version, patience, ..NodePolicy::default() }), ..policy }
}

pub fn node(name: &str, slots: u32, labels: &[&str]) -> Node {
    Node {
        name: name.parse().unwrap(),
        version: "1".into(),
        slots,
        labels: labels.iter().map(|label| label.parse().unwrap()).collect(),
        agents: vec!["small".into()],
        draining: false,
        lent_to_others: 0,
    }
}

pub fn build(commit: &ObjectId, verdict: Verdict) -> Build {
    let checks = vec![CheckRecord { command: "make test".into(), verdict }];
    Build { commit: commit.clone(), checks }
}

pub fn verified(commit: &ObjectId) -> Verified {
    Verified::new(["make test"], build(commit, Verdict::Passed)).unwrap()
}

pub fn landed(batch: &Batch) -> Event {
    let commits = batch
        .entries
        .iter()
        .map(|(entry, commit)| Landing { packet: entry.number, commit: commit.clone() });
    Event::Landed { commits: commits.collect(), verified: verified(batch.top()) }
}

pub fn critical(gate: Gate) -> Vec<Finding> {
    vec![Finding::new(gate, Severity::Critical, "`make test` fails.")]
}

pub fn worker_result(ending: Ending, work: Work) -> Box<WorkerResult> {
    let usage = Usage { cost_usd: Some(0.25), ..Usage::default() };
    let (work, report, findings) = (Some(work), WorkerReport::default(), Vec::new());
    Box::new(WorkerResult { ending, work, report, usage, conversation: None, findings })
}

pub struct Run {
    pub state: State,
    pub now: Timestamp,
    pub head: ObjectId,
    /// Whether `make test` is broken on the base.
    pub is_broken: bool,
    commits: usize,
}

impl Run {
    pub fn new(packets: Vec<Packet>, policy: Policy) -> Self {
        let mut run = Self::unopened();
        run.reopen(packets, policy);
        run
    }

    pub fn unopened() -> Self {
        Self { state: new_state(), now: START, head: commit(0), is_broken: false, commits: 0 }
    }

    pub fn reopen(&mut self, packets: Vec<Packet>, policy: Policy) {
        let plan = Plan { packets, ..Plan::default() };
        self.state.apply(self.now, &Event::PlanFrozen { source: None, plan });
        self.record(Event::SessionOpened { policy: Box::new(policy), flags: Flags::default() });
    }

    pub fn record(&mut self, event: Event) {
        self.state.apply(self.now, &event);
        self.settle();
    }

    /// Takes every decision, and completes the routine effects: inspections, baselines and
    /// rebuilds.
    pub fn settle(&mut self) {
        while let Some(event) = decide(&self.state, self.now).or_else(|| self.routine()) {
            self.state.apply(self.now, &event);
        }
    }

    fn routine(&mut self) -> Option<Event> {
        wanted(&self.state, self.now, false).into_iter().find_map(|effect| match effect {
            Effect::InspectCheckout => Some(Event::CheckoutInspected {
                head: Some(self.head.clone()),
                dirty: [].into(),
                touched: [].into(),
            }),
            Effect::Queue(step, _) if *step == Step::Baseline && self.is_broken => {
                let [command, account, transcript] =
                    ["make test", "no test ran", "$ make test"].map(String::from);
                let broken = vec![BrokenCheck { command, account, transcript }];
                Some(Event::Baselined { build: build(&self.head, Verdict::Broken), broken })
            }
            Effect::Queue(step, _) if *step == Step::Baseline => Some(Event::Baselined {
                build: build(&self.head, Verdict::Passed),
                broken: Vec::new(),
            }),
            Effect::Queue(step, _) if matches!(*step, Step::Rebuild { .. }) => {
                let branch = self.state.branch.clone();
                let commits = branch.landed.iter().map(|old| self.landing(old.packet)).collect();
                Some(Event::Rebuilt { base: self.state.next_base().clone(), commits })
            }
            _ => None,
        })
    }

    fn new_commit(&mut self) -> ObjectId {
        self.commits += 1;
        commit(self.commits)
    }

    fn landing(&mut self, packet: PacketNumber) -> Landing {
        Landing { packet, commit: self.new_commit() }
    }

    pub fn get(&self, id: &str) -> &PacketProgress {
        self.state.worklist.find(id).unwrap()
    }

    pub fn working(&self) -> Vec<&str> {
        let working = self.state.worklist.active().filter(|p| p.phase == Phase::Working);
        working.map(|progress| progress.packet.id.as_str()).collect()
    }

    pub fn end(&mut self, id: &str, ending: Ending) {
        assert_eq!(self.get(id).phase, Phase::Working);
        let base = self.get(id).latest().unwrap().dispatch.base.clone();
        let worker_result = worker_result(ending, Work { base, commit: self.new_commit() });
        self.record(Event::WorkerEnded { packet: self.get(id).number, worker_result });
    }

    /// Has the packet's worker claim to be done, and the gates report these findings.
    pub fn submit(&mut self, id: &str, findings: Vec<Finding>) {
        self.end(id, Ending::Claimed);
        let (packet, work) = (self.get(id).number, self.get(id).work().unwrap().clone());
        let checks = build(&work.commit, Verdict::Passed).checks;
        self.record(Event::GatesRan {
            packet,
            work,
            changed: Vec::new(),
            findings,
            declared: Vec::new(),
            checks,
            notes: Vec::new(),
            repeats: false,
            is_unchecked: false,
        });
    }

    pub fn land(&mut self, id: &str) {
        self.submit(id, Vec::new());
        let landing = self.landing(self.get(id).number);
        self.record(Event::Landed { verified: verified(&landing.commit), commits: vec![landing] });
    }

    pub fn reject(&mut self, id: &str) {
        let (packet, findings) = (self.get(id).number, critical(Gate::Integration));
        self.record(Event::Rejected { packet, findings, build: None });
    }

    pub fn pass_recheck(&mut self) {
        let is_recheck = |effect: &Effect| matches!(effect, Effect::Queue(step, _) if matches!(**step, Step::Recheck { .. }));
        assert!(wanted(&self.state, self.now, false).iter().any(is_recheck));
        let verified = verified(self.state.branch.tip());
        self.record(Event::CandidateVerified {
            contents: Contents::Branch,
            verified,
            update: None,
        });
    }

    pub fn answer(&mut self, id: &str, text: &str, files: &[&str]) {
        let files = files.iter().map(|file| file.parse().unwrap()).collect();
        let request = Request::Answer { text: text.into(), files, allow: Vec::new() };
        self.record(Event::Requested { id: text.into(), packet: self.get(id).number, request });
    }
}
