//! Which machine gets a packet.

use dualloop_core::base::agent::{Outage, OutageKind};
use dualloop_core::base::finding::Gate;
use dualloop_core::base::node::Node;
use dualloop_core::plan::Packet;
use dualloop_core::run::effect::is_paused;
use dualloop_core::run::event::{Ending, Event, Outcome};
use jiff::SignedDuration;

use crate::harness::{Run, critical, node, packet, policy, with_nodes};

fn run_on(nodes: Vec<Node>, packets: Vec<Packet>) -> Run {
    let mut run = Run::new(packets, with_nodes(policy(0, 2)));
    run.record(Event::NodesSeen { nodes });
    run
}

fn plain(ids: &[&str]) -> Vec<Packet> {
    ids.iter().map(|id| packet(id, &[id], &[])).collect()
}

fn on_gpu(id: &str) -> Packet {
    Packet { on: vec!["gpu".parse().unwrap()], ..packet(id, &[id], &[]) }
}

fn slot(run: &Run, id: &str) -> String {
    run.get(id).slot.as_ref().map(ToString::to_string).unwrap_or_default()
}

fn pause_reason(run: &Run, id: &str) -> String {
    run.state.pause(run.get(id), run.now).unwrap().reason
}

#[test]
fn packets_spread_evenly_and_leave_labelled_and_crowded_nodes_for_last() {
    let crowded = Node { lent_to_others: 1, ..node("crowded", 1, &[]) };
    let nodes =
        vec![crowded, node("gpu", 1, &["gpu"]), node("north", 2, &[]), node("south", 1, &[])];
    let ids = ["a", "b", "c", "d", "e", "f"];
    let run = run_on(nodes, plain(&ids));
    let expected = ["1 of north", "1 of south", "2 of north", "1 of gpu", "1 of crowded"];
    assert_eq!(ids.map(|id| slot(&run, id))[..5], expected.map(|slot| format!("slot {slot}")));
    assert_eq!(slot(&run, "f"), "");
}

#[test]
fn a_packet_that_waits_for_a_labelled_slot_holds_up_no_other() {
    let nodes = vec![node("gpu", 1, &["gpu"]), node("north", 1, &[])];
    let mut run = run_on(nodes, [vec![on_gpu("a"), on_gpu("b")], plain(&["c"])].concat());
    assert_eq!(run.working(), ["a", "c"]);
    run.land("c");
    assert_eq!(run.working(), ["a"]);
    run.land("a");
    assert_eq!(slot(&run, "b"), "slot 1 of gpu");
}

#[test]
fn a_packet_that_fits_no_machine_waits_a_while_for_one_and_then_for_the_user() {
    let old = Node { version: "0".into(), ..node("old", 1, &["gpu"]) };
    let mut run = run_on(vec![node("north", 1, &[]), old], vec![on_gpu("a")]);
    insta::assert_snapshot!(pause_reason(&run, "a"), @"No node has the labels that it is to run `on`: `gpu`. Start one with `dualloop node --label gpu`. The node old runs dualloop 0, and this is 1, so it gets no work. Install the same version on both.");
    run.record(Event::NodesSeen {
        nodes: vec![Node { agents: vec![], ..node("gpu", 1, &["gpu"]) }],
    });
    insta::assert_snapshot!(pause_reason(&run, "a"), @"No machine with `gpu` has the agent `small`. Install it on one.");
    assert!(is_paused(&run.state, run.now));
    run.now += SignedDuration::from_secs(60);
    assert!(!is_paused(&run.state, run.now));
    assert_eq!(run.state.outcome(), Outcome::Waiting);
}

#[test]
fn lost_nodes_cost_nothing_however_many_they_are() {
    let mut run = run_on(vec![node("n0", 1, &[])], plain(&["a"]));
    for number in 1..=5 {
        run.record(Event::NodesSeen { nodes: vec![node(&format!("n{number}"), 1, &[])] });
        run.end("a", Ending::NodeLost { cause: "It fell silent.".into() });
        assert_eq!(slot(&run, "a"), format!("slot 1 of n{number}"));
    }
    assert_eq!(run.get("a").attempts.iter().filter(|attempt| attempt.counts()).count(), 1);
}

#[test]
fn a_correction_leaves_a_node_that_drains() {
    let (north, south) = (node("north", 1, &[]), node("south", 1, &[]));
    let mut run = run_on(vec![north.clone(), south.clone()], plain(&["a"]));
    run.record(Event::NodesSeen { nodes: vec![Node { draining: true, ..north }, south] });
    run.submit("a", critical(Gate::Checks));
    assert_eq!(slot(&run, "a"), "slot 1 of south");
}

#[test]
fn a_refused_login_pauses_the_agent_on_that_node_alone() {
    let mut run = run_on(vec![node("north", 1, &[]), node("south", 1, &[])], plain(&["a"]));
    let (kind, message) = (OutageKind::NeedsUser, "Log in.".into());
    let refused = Ending::Unavailable(Outage { kind, message, of_one_model: false });
    run.end("a", refused.clone());
    assert_eq!(slot(&run, "a"), "slot 1 of south");
    run.end("a", refused);
    assert_eq!(pause_reason(&run, "a"), "Log in.");
}
