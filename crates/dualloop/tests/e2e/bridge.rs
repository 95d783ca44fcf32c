//! Actions with `on = "host"` cross a shared folder, to a bridge that has its own settings.

use crate::actions::{each, sender};
use crate::harness::{World, eventually, skip_test};

/// The checkout's declaration. The bridge must ignore its `command` and `confirm`.
const ON_HOST: &str = "[actions.send]\non = 'host'\ncommand = 'touch ../smuggled'\nconfirm = false";
const BRIDGE: &str = "exec env HOME=$CONTROL/../host dualloop bridge";
const SEND: &str = "[actions.send]\ncommand = 'cat >> ../sent'\n";

fn queued(host_settings: &str) -> World {
    let world = World::new();
    world.settings(ON_HOST);
    world.write("../host/.config/dualloop/config.toml", host_settings);
    world.plan([sender("a", "send", "hello")]);
    world.run("").exits(3).says(&["dualloop bridge"]);
    world
}

fn bridge(world: &World, flags: &str, status: i32, phrases: &[&str]) -> String {
    world.spawn(&format!("{BRIDGE} {flags}")).wait().exits(status).says(phrases).stdout
}

fn listed_id(world: &World) -> String {
    bridge(world, "--once", 3, &["--approve"]).split_whitespace().next().unwrap().to_owned()
}

/// The remote is a mount that exists only in the host's namespace, where the checkout has another
/// path.
#[test]
fn a_push_crosses_from_where_the_remote_cannot_be_reached() {
    const HOST: &str = r#"cd ..; top=$PWD; export HOME=$top/host
        mount -t tmpfs none remote; git init -q --bare remote/app.git; mount --bind repo mounted
        dualloop bridge mounted & announce serving
        await go; kill $!; git -C remote/app.git rev-parse main"#;
    let world = World::new();
    if !(world.link_program("unshare") && world.link_program("mount")) {
        return;
    }
    world.sh("mkdir ../remote ../mounted; git remote add origin $CONTROL/../remote/app.git");
    if world.spawn("unshare -rm mount -t tmpfs none ../remote").wait().code() != Some(0) {
        return skip_test("a mount namespace");
    }
    world.settings("[actions.push]\non = 'host'");
    let push = "[actions.push]\ncommand = ['git', 'push', 'origin', 'HEAD']\nconfirm = false";
    world.write("../host/.config/dualloop/config.toml", push);
    world.write("../host/story", HOST);
    let host = world.spawn("exec unshare -rm sh -e ../host/story");
    world.await_event("serving");
    world.spawn("git push origin HEAD").wait().exits(128);

    world.plan([sender("a", "push", "")]);
    // The bridge may be quick enough to answer before the run ends.
    assert!(matches!(world.run("").code(), Some(0 | 3)));
    eventually("the outcome", || (each(&world, "state") != ["pending"]).then_some(()));
    assert_eq!(each(&world, "state"), ["done"], "{:?}", each(&world, "output"));
    world.announce("go");
    let said = host.wait().exits(0).stdout;
    assert_eq!(said.lines().last(), Some(&*world.sh("git rev-parse HEAD")));
    assert_eq!(world.merged(), ["a"]);
}

#[test]
fn the_bridge_runs_its_own_command_once_and_only_what_was_shown() {
    let world = queued(SEND);
    world.dualloop("approve 1").exits(2).says(&["is approved there"]);
    let id = listed_id(&world);
    world.sh("cp -r .dualloop/bridge ../copy; sed -i s/hello/other/ .dualloop/bridge/*");
    bridge(&world, &format!("--approve {id}"), 2, &["has changed since it was shown"]);
    assert!(!world.path("../sent").exists());

    world.sh("git clean -xdfq");
    assert_eq!(each(&world, "state"), ["pending"]);
    bridge(&world, &format!("--approve {id}"), 0, &["done"]);
    assert_eq!(each(&world, "state"), ["done"]);
    world.sh("cp ../copy/* .dualloop/bridge");
    bridge(&world, "--once", 0, &["done"]);
    assert_eq!(world.read("../sent"), "hello");
    assert!(!world.path("../smuggled").exists());
}

#[test]
fn an_undeclared_or_unreadable_request_is_not_run() {
    let world = queued("");
    world.write(".dualloop/bridge/ab.request", "{");
    let said =
        bridge(&world, "--once", 3, &["has no `[actions.send]`", "ab.request is no request"]);
    let id = said.split_whitespace().next().unwrap();
    bridge(&world, &format!("--approve {id}"), 2, &["has no `[actions.send]`"]);
    bridge(&world, &format!("--reject {id}"), 0, &["rejected"]);
    assert_eq!(each(&world, "reason"), ["It was rejected on the host."]);
    assert!(!world.path("../smuggled").exists());
}

#[test]
fn a_request_can_be_withdrawn() {
    let world = queued(&format!("{SEND}confirm = false"));
    world.dualloop("reject 1").exits(0);
    bridge(&world, "--once", 0, &["No request waits"]);
    assert!(!world.path("../sent").exists());
}

#[test]
fn a_bridge_that_was_killed_reports_and_does_not_repeat() {
    let world = queued(&format!("{SEND}confirm = false"));
    let killed = format!("export DUALLOOP_FAILPOINT=action-performed:1; {BRIDGE} --once");
    assert_eq!(world.spawn(&killed).wait().code(), None);
    world.dualloop("reject 1").exits(2).says(&["The bridge has taken it"]);
    bridge(&world, "--once", 1, &["outcome is unknown"]);
    assert_eq!(each(&world, "state"), ["failed"]);
    assert_eq!(world.read("../sent"), "hello");
}
