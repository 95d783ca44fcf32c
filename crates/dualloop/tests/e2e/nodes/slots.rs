//! A node's slot behaves like a local one.

use rustix::process::Signal;

use super::nodes_of;
use crate::harness::{World, held, packet};

#[test]
fn a_correction_returns_to_the_same_slot_of_the_same_node() {
    let world = World::new();
    let Some(server) = world.server("") else { return };
    server.use_only_nodes("", "");
    let _nodes = ["north", "south"].map(|name| server.node(name, "--slots 2"));
    let scripts = ["echo wrong > a.txt", "grep wrong a.txt; echo right > a.txt"];
    world.plan([packet("a").check("grep right a.txt").does(scripts)]);
    world.run("").exits(0);
    let folders: Vec<_> = world.dispatches("a").into_iter().map(|d| d.folder).collect();
    assert!(folders[0].contains("/north/") && folders[1] == folders[0], "{folders:?}");
    assert_eq!(world.read("a.txt"), "right\n");
}

#[test]
fn a_packet_goes_to_a_node_with_its_labels_and_what_is_missing_is_named() {
    let world = World::new();
    let Some(server) = world.server("") else { return };
    server.use_only_nodes("", "");
    let _plain = server.node("north", "");
    world.plan([packet("a").with("on", vec!["gpu"])]);
    world.run("").exits(3).says(&["--label gpu"]);
    let _labelled = server.node("south", "--label gpu");
    world.dualloop("resume").exits(0);
    assert_eq!(nodes_of(&world, "a"), ["south"]);
}

#[test]
fn a_relative_command_runs_on_a_node_and_its_large_output_and_file_come_back() {
    let world = World::new();
    let Some(server) = world.server("") else { return };
    world.write("worker.sh", "#!/bin/sh\ncp numbers a.txt\ncat a.txt\necho last-words\n");
    world.write("numbers", (0..400_000).map(|n| format!("{n}\n")).collect::<String>());
    world.commit("chmod +x worker.sh");
    server.use_only_nodes("agent = 'own'", "[agents.own]\ncommand = ['./worker.sh']");
    let _node = server.node("north", "");
    world.plan([packet("a")]);
    world.run("").exits(0);
    assert_eq!(world.read("a.txt").lines().count(), 400_000);
    world.sh("grep -rqx last-words .git .dualloop ~ --exclude=worker.sh -s");
}

#[test]
fn a_node_that_is_told_to_end_finishes_its_attempt_and_keeps_its_name_until_then() {
    let world = World::new();
    let Some(server) = world.server("") else { return };
    server.use_only_nodes("", "");
    let north = server.node("north", "--slots 1");
    let twin =
        format!("cd ../north; HOME=$PWD dualloop node --server {} --name north", server.url());
    world.spawn(&twin).wait().exits(2).says(&["already running"]);
    world.plan([held("a"), packet("b").after("a")]);
    let run = world.start_run("");
    world.await_event("working");
    north.signal(Signal::TERM);
    let _south = server.node("south", "");
    world.announce("go");
    north.wait().exits(0);
    run.wait().exits(0);
    assert_eq!([nodes_of(&world, "a"), nodes_of(&world, "b")], [["north"], ["south"]]);
}

#[test]
fn a_second_signal_ends_a_nodes_worker_whose_files_go_on_elsewhere() {
    for signal in [Signal::TERM, Signal::INT] {
        let world = World::new();
        let Some(server) = world.server("") else { return };
        server.use_only_nodes("attempts = 1", "");
        let north = server.node("north", "");
        let scripts = ["echo 1 > a.txt; announce working; await never", "echo 2 >> a.txt"];
        world.plan([packet("a").does(scripts)]);
        let run = world.start_run("");
        world.await_event("working");
        let _south = server.node("south", "");
        north.signal_group(signal);
        north.await_stderr("1 attempt left");
        north.signal_group(signal);
        north.wait().exits(0).says(&["stopping"]);
        run.wait().exits(0);
        assert_eq!(nodes_of(&world, "a"), ["north", "south"]);
        assert_eq!(world.read("a.txt"), "1\n2\n");
    }
}

#[test]
fn two_supervisors_share_a_slot_without_mixing_their_work() {
    let world = World::new();
    let Some(server) = world.server("") else { return };
    server.use_only_nodes("", "");
    world.sh("git clone -q . ../other; cd ../other; echo other > README; git commit -qam Other");
    let _node = server.node("north", "--slots 1");
    let alone = "mkdir $CONTROL/seat || announce crowded; cat README > a.txt; announce working
                 await go; rm -r $CONTROL/seat";
    world.plan([packet("a").does([alone])]);
    let first = world.start_run("");
    world.await_event("working");
    let second = world.spawn("cd ../other; exec dualloop run ../plan.toml");
    second.await_stderr("started");
    world.announce("go");
    first.wait().exits(0);
    second.wait().exits(0);
    assert_eq!([world.read("a.txt"), world.read("../other/a.txt")], ["hello\n", "other\n"]);
    assert!(!world.path("../control/events/crowded").exists());
}
