//! A node keeps announcing itself, and does not answer.

use rustix::process::Signal;

use super::{nodes_of, request};
use crate::harness::{World, assert_mentions, eventually, held, packet};

#[test]
fn a_node_that_accepts_no_request_is_named_and_skipped() {
    let world = World::new();
    let Some(server) = world.server("") else { return };
    server.use_only_nodes("attempts = 1", "");
    let _south = server.node("south", "--label spare");
    let version = env!("CARGO_PKG_VERSION");
    let deaf = format!(r#"{{"name": "deaf", "version": "{version}", "slots": 1}}"#);
    let announce = || request(server.port, "$KV.dualloop-nodes.deaf", &deaf);
    announce();
    world.plan([packet("a")]);
    let mut run = world.start_run("");
    eventually("the run's end", || {
        announce();
        run.has_ended().then_some(())
    });
    run.wait().exits(0).says(&["The node deaf has left an order untouched for 14s"]);
    assert_eq!(nodes_of(&world, "a"), ["south"]);
}

#[test]
fn a_step_that_hangs_is_given_up_and_a_worker_that_takes_longer_is_not() {
    let world = World::new();
    let Some(server) = world.server("") else { return };
    let remote = format!("[remote]\nserver = '{}'\nlost_after = '3s'", server.url());
    world.settings(&format!("slots = 0\nattempts = 1\ncheck_timeout = '1s'\n{remote}"));
    world.sh(r#"mkdir ../real; mv ../bin/git ../real; real=$PWD/../real/git
                hang='case "${NODE-} $*" in north*unbundle*) await thawed; esac'
                printf '#!/bin/sh\n%s\nexec %s "$@"\n' "$hang" $real > ../bin/git; chmod +x ../bin/git"#);
    let north = server.node("north", "--slots 1");
    let _south = server.node("south", "--slots 2 --label spare");
    let moved = packet("b").does(["echo b > b.txt; announce go"]);
    world.plan([held("a").with("on", "spare"), moved]);
    world.run("").exits(0).says(&["The node north has been stuck in one step for 31s"]);
    assert_eq!([nodes_of(&world, "a"), nodes_of(&world, "b")], [["south"], ["south"]]);
    world.announce("thawed");
    north.signal(Signal::TERM);
    north.wait().exits(0);
}

#[test]
fn a_node_whose_consumer_is_lost_makes_another() {
    let world = World::new();
    let Some(server) = world.server("") else { return };
    server.use_only_nodes("", "");
    let _node = server.node("north", "");
    world.plan([held("a"), packet("b").after("a")]);
    let run = world.start_run("");
    world.await_event("working");
    let reply = request(server.port, "$JS.API.CONSUMER.DELETE.dualloop-orders.north", "");
    assert_mentions(&reply, &[r#""success":true"#]);
    world.announce("go");
    run.wait().exits(0);
    assert_eq!([nodes_of(&world, "a"), nodes_of(&world, "b")], [["north"], ["north"]]);
}
