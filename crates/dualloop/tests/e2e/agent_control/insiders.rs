//! Workers and checks cannot steer the run that they are in, and all others can.

use super::{ASK, REFUSED};
use crate::actions::sender;
use crate::harness::{World, assert_mentions, packet};

const STEERING: [&str; 20] = [
    "answer a Yes",
    "approve 1",
    "ask Why",
    "bridge --once",
    "clean",
    "daemon",
    "delegate Anything --file b",
    "improve",
    "init",
    "lessons add Anything",
    "lessons drop L1",
    "mcp",
    "plan Anything",
    "reject 1",
    "resume",
    "retry a",
    "run ../plan.toml",
    "stop",
    "task run report",
    "ui --no-open",
];

/// A nearly empty environment, like that in which agent CLIs start their MCP servers.
const SCRUBBED: &str = "env -i PATH=$PATH HOME=$HOME";

/// A script that runs `line` in `folder`, and records what it said and how it exited under `name`.
fn recorded(name: &str, folder: impl std::fmt::Display, line: &str) -> String {
    format!("(cd {folder}; set +e; {line}; echo \"exit $?\") > \"$CONTROL/{name}\" 2>&1\n")
}

#[track_caller]
fn assert_refused(world: &World, name: &str) {
    assert_mentions(&world.read(&format!("../control/{name}")), &[REFUSED, "exit 2"]);
}

#[test]
fn a_worker_with_no_sandbox_and_an_emptied_environment_may_only_look() {
    let world = World::unconfined();
    let attempt = |(number, command): (usize, &&str)| {
        recorded(&number.to_string(), world.path(""), &format!("{SCRUBBED} dualloop {command}"))
    };
    let attempts: String = STEERING.iter().enumerate().map(attempt).collect();
    let looks = "dualloop status; dualloop show a; dualloop lessons; dualloop check ../plan.toml";
    let script = format!("{attempts} touch a.txt; cd {}; {looks}", world.path(""));
    world.plan([packet("a").does([&script])]);
    world.run("").exits(0);
    assert_eq!(world.packet("a").attempts, 1);
    (0..STEERING.len()).for_each(|number| assert_refused(&world, &number.to_string()));
}

#[test]
fn steering_is_refused_in_the_sandbox_for_checks_and_set_up_and_from_any_path() {
    let world = World::new();
    let stop = format!("{SCRUBBED} dualloop stop");
    let here = world.path("");
    let setup = toml::Value::from(recorded("setup", &here, &stop));
    world.settings(&format!("[project]\nsetup = {setup}"));
    world.sh("git worktree add -q ../linked; ln -s repo ../alias");
    let worker = [
        recorded("worker", &here, &stop),
        recorded("slot", ".", &format!("{SCRUBBED} dualloop mcp")),
        recorded("linked", world.path("../linked"), &stop),
        recorded("alias", world.path("../alias/.git/.."), &stop),
        recorded("named", "/", &format!("{SCRUBBED} dualloop bridge --once {here}")),
        "touch a.txt".into(),
    ];
    world.plan([packet("a").does([&worker.concat()]).check(&recorded("check", &here, &stop))]);
    world.run("").exits(0);
    for name in ["setup", "worker", "slot", "linked", "alias", "named", "check"] {
        assert_refused(&world, name);
    }
}

#[test]
fn a_check_may_ask_an_agent_about_its_own_slot() {
    let world = World::unconfined();
    world.script("ask", &[r#"report '{"summary": "Looks right"}'"#]);
    world.plan([packet("a").check("dualloop ask 'Is it right?' | grep 'Looks right'")]);
    world.run("").exits(0);
    assert_eq!(world.merged(), ["a"]);
}

#[test]
fn a_worker_that_cannot_see_its_shim_is_known_by_its_variable() {
    let world = World::unconfined();
    if !world.link_program("unshare") {
        return;
    }
    let apart = "unshare -rpf --mount-proc";
    if world.spawn(&format!("{apart} env")).wait().code() != Some(0) {
        return crate::harness::skip_test("a pid namespace");
    }
    let attempt = recorded("apart", world.path(""), &format!("{apart} dualloop retry a"));
    world.plan([packet("a").does([&format!("{attempt} touch a.txt")])]);
    world.run("").exits(0);
    assert_refused(&world, "apart");
}

#[test]
fn a_check_runs_dualloop_in_a_clone_whose_worker_steers_neither_run() {
    let world = World::unconfined();
    let stop = format!("{SCRUBBED} dualloop stop");
    let inner = recorded("outer", world.path(""), &stop) + &recorded("inner", ".", &stop);
    world.script("inner", &[inner + "touch inner.txt"]);
    world.write("../inner.toml", "[[packet]]\nid = 'inner'\ntask = 'Write'\nfiles = 'inner.txt'");
    let check = format!(
        "rm -rf $TMPDIR/clone && git clone -q --shared {} $TMPDIR/clone && cd $TMPDIR/clone && \
         dualloop run {} && test -e inner.txt",
        world.path(""),
        world.path("../inner.toml")
    );
    world.plan([packet("a").check(&check)]);
    world.run("").exits(0);
    assert_refused(&world, "outer");
    assert_refused(&world, "inner");
}

#[test]
fn the_users_notify_command_and_action_may_steer() {
    let world = World::new();
    world.settings(
        "notify = 'if grep -q \"Which colour\"; then dualloop answer asks Blue; announce answered; fi'\n\
         [actions.teach]\ncommand = 'dualloop lessons add \"Mind the gap.\"'\nconfirm = false",
    );
    world.plan([
        packet("asks").does([ASK, "touch asks.txt"]),
        sender("sends", "teach", "").check("await answered"),
    ]);
    world.run("").exits(0);
    assert_mentions(&world.dispatches("asks")[1].packet, &["Blue"]);
    world.dualloop("lessons").exits(0).says(&["Mind the gap."]);
}
