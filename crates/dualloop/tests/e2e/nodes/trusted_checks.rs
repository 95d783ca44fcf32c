//! Nodes with a trusted label run deciding checks. A check finds `NODE` set only on a node.

use crate::harness::{World, packet};

#[test]
fn checks_run_only_on_trusted_nodes_with_the_labels_and_never_where_a_worker_was() {
    let world = World::new();
    let Some(server) = world.server("") else { return };
    let check = "echo $NODE ${PWD##*/} >> $CONTROL/places; ! grep -qs bad *.txt";
    server.use_only_nodes(
        "",
        &format!("trusted = ['ci']\nchecks_on = ['gpu']\n[project]\nchecks = '{check}'"),
    );
    let _nodes = [
        server.node("north", "--label gpu"),
        server.node("south", "--label ci --label gpu --slots 1"),
    ];
    world.plan([packet("a").does(["echo bad > a.txt", "echo a > a.txt"]), packet("b")]);
    world.run("").exits(0);
    assert_eq!(["a", "b"].map(|id| world.packet(id).attempts), [2, 1]);
    assert_eq!(world.read("../control/places").replace("south clean\n", ""), "");
}

#[test]
fn a_packet_is_checked_on_a_trusted_node_with_its_labels() {
    let world = World::new();
    let Some(server) = world.server("") else { return };
    server.use_only_nodes("", "trusted = ['ci']");
    let _node = server.node("north", "--label ci --label gpu");
    let on_gpu = packet("a").with("on", "gpu").check("test -n \"$NODE\"");
    world.plan([on_gpu, packet("b").check("test -s b.txt")]);
    world.run("").exits(0);
    assert_eq!(world.merged().len(), 2);
}

#[test]
fn checks_go_on_here_when_a_trusted_node_dies() {
    let world = World::new();
    let Some(server) = world.server("") else { return };
    let check = "if [ -n \"$NODE\" ]; then announce there; await never; \
                 elif [ -e a.txt ]; then announce here; await there; fi; sleep 0";
    server.use_only_nodes("", &format!("trusted = ['ci']\n[project]\nchecks = '{check}'"));
    let _workers = server.node("north", "--label plain --slots 2");
    let trusted = server.node("south", "--label ci");
    world.plan(
        [packet("a"), packet("b").does(["await here; echo b > b.txt"])]
            .map(|it| it.with("on", "plain")),
    );
    let run = world.start_run("");
    world.await_event("there");
    trusted.kill();
    run.wait().exits(0).says(&["Checks were taken away from south"]);
    assert_eq!(world.packet("b").attempts, 1);
}

#[test]
fn checks_that_need_a_node_refuse_what_cannot_leave_this_machine() {
    let world = World::new();
    let Some(server) = world.server("") else { return };
    server.use_only_nodes("", "trusted = ['ci']\nchecks_on = ['ci']");
    world.plan([packet("a").with("hidden_checks", "true")]);
    world.run("").exits(2).says(&["hidden checks never leave this machine"]);
}
