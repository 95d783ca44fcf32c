//! What the user sees of an attempt on a node while it lasts.

use std::io::{BufRead, BufReader};

use crate::harness::{Dashboard, World, eventually, held, packet};

fn await_activity(ui: &Dashboard, words: &str) {
    eventually(words, || {
        let run = ui.get("/api/status")["run"].as_str()?.to_owned();
        let slot = &ui.get(&format!("/api/page/live?run={run}"))["slots"][0];
        (slot["slot"]["node"] == "north" && slot["doing"].as_str()?.contains(words)).then_some(())
    });
}

#[test]
fn a_workers_output_shows_live_and_each_line_of_a_burst_once() {
    let world = World::new();
    let Some(server) = world.server("") else { return };
    server.use_only_nodes("", "");
    let burst: String = (0..1_500).map(|n| format!("line {n} {}\n", "€".repeat(40))).collect();
    world.write("../control/burst", &burst);
    let _node = server.node("north", "");
    let script = "announce working; await watched; cat $CONTROL/burst; echo pondering
                  await go; echo finished; echo a > a.txt";
    world.plan([packet("a").does([script])]);
    let (ui, run) = (world.dashboard(), world.start_run(""));
    world.await_event("working");
    let log = world.start("log a --follow");
    world.announce("watched");

    log.await_line("pondering");
    await_activity(&ui, "pondering");
    let id = world.status().run.unwrap();
    let request = ureq::Agent::from(ureq::Agent::config_builder().proxy(None).build())
        .get(format!("{}/api/page/log?run={id}&number=1&label=1", ui.origin))
        .header("Authorization", ui.bearer());
    let mut steps = BufReader::new(request.call().unwrap().into_body().into_reader()).lines();
    assert!(steps.any(|step| step.unwrap().contains("pondering")));

    world.announce("go");
    run.wait().exits(0);
    let printed = log.wait().exits(0).stdout;
    let lines: Vec<_> = printed.lines().filter_map(|line| line.strip_prefix("    ")).collect();
    let expected: Vec<_> = burst.lines().chain(["pondering", "finished"]).collect();
    assert!(lines == expected, "{} lines, which end in {:?}", lines.len(), lines.last());
}

#[test]
fn an_attempt_that_waits_behind_another_run_says_so() {
    let world = World::new();
    let Some(server) = world.server("") else { return };
    server.use_only_nodes("", "");
    world.sh("git clone -q . ../other");
    let _node = server.node("north", "--slots 1");
    world.plan([held("a")]);
    let first = world.spawn("cd ../other; exec dualloop run ../plan.toml");
    world.await_event("working");
    let (ui, second) = (world.dashboard(), world.start_run(""));
    let notice = "wait for their turn on north";
    second.await_stderr(notice);
    await_activity(&ui, "waiting for its turn");
    world.dualloop("status").exits(0).says(&[notice]);
    world.announce("go");
    first.wait().exits(0);
    assert_eq!(second.wait().exits(0).stderr.matches(notice).count(), 1);
}
