//! What `setup` and `copy` put into a checkout, and what each checkout has to itself.

use crate::harness::{Gate, Severity, World, assert_mentions, packet};

/// A project whose `setup` runs `script`, and notes where it ran.
fn with_setup(script: &str) -> World {
    let world = World::new();
    world.commit("printf 'deps/\\n.env\\n' > .gitignore; echo one > package.json");
    world.settings(&format!(
        "slots = 1\n[project]\ncopy = '.env'\nsetup = '''basename $PWD >> $CONTROL/setups; {script}'''"
    ));
    world
}

fn setups_in(world: &World, checkout: &str) -> usize {
    world.read("../control/setups").lines().filter(|line| *line == checkout).count()
}

const INSTALL: &str = "mkdir -p deps/lib; cp package.json deps/lib/installed";

#[test]
fn setup_runs_once_in_a_slot_and_again_for_a_new_manifest_and_before_each_merge() {
    let world = with_setup(INSTALL);
    for id in ["a", "b"] {
        world.plan([packet(id).check("grep one deps/lib/installed")]);
        world.run("").exits(0);
    }
    assert_eq!([setups_in(&world, "slot-1"), setups_in(&world, "clean")], [1, 3]);

    let upgrade = packet("c").files(["package.json"]).does(["echo two > package.json"]);
    world.plan([upgrade.check("grep two deps/lib/installed")]);
    world.run("").exits(0);
    assert_eq!([setups_in(&world, "slot-1"), setups_in(&world, "clean")], [1, 4]);
}

#[test]
fn setup_runs_again_when_a_worker_has_emptied_its_folder() {
    let world = with_setup(INSTALL);
    let empties =
        packet("a").check("test -s deps/lib/installed").does(["rm -r deps/*; echo >a.txt"]);
    world.plan([empties, packet("b")]);
    world.run("").exits(0);
    assert_eq!((world.packet("a").attempts, setups_in(&world, "slot-1")), (1, 2));
}

#[test]
fn a_setup_that_was_killed_starts_from_nothing() {
    let world = with_setup(
        "mkdir deps || exit 1; test -e $CONTROL/events/killed || { announce half; await never; }",
    );
    world.plan([packet("a")]);
    let run = world.start_run("");
    world.await_event("half");
    run.kill();
    world.announce("killed");
    world.dualloop("resume").exits(0);
}

#[test]
fn with_the_ignore_rules_gone_only_the_packets_own_files_are_committed() {
    let world = with_setup(INSTALL);
    world.write(".env", "SECRET");
    let script = "echo > .gitignore; echo mine > deps/lib/mine; echo more >> .env";
    world.plan([packet("a").files(["**"]).does([script])]);
    world.run("").exits(0);

    assert_eq!(world.sh("git show --format= --name-only"), ".gitignore\ndeps/lib/mine");
    assert!(!world.dualloop("show a --diff").exits(0).stdout.contains("SECRET"));
}

#[test]
fn a_packet_that_writes_a_file_of_setups_is_told_that_it_is_left_out() {
    let world = with_setup("echo generated > version.txt");
    world.plan([packet("a").files(["*.txt"]).does(["echo mine >a.txt; echo mine >version.txt"])]);
    world.run("").exits(0);

    let packet = world.packet("a");
    assert_eq!(packet.verdicts(), [(Gate::Scope, Severity::Minor)]);
    assert_mentions(&packet.findings[0].message, &["version.txt", "never committed"]);
}

#[test]
fn what_a_check_leaves_in_a_folder_of_setups_is_not_the_next_packets() {
    let world = with_setup("mkdir -p out");
    world.plan([packet("a").check("touch out/report"), packet("b").files(["**"]).after("a")]);
    world.run("").exits(0);
    assert_eq!(world.sh("git show --format= --name-only"), "b.txt");
}

#[test]
fn setup_may_amend_a_copy_but_its_changes_to_tracked_files_are_undone() {
    let world = with_setup("echo PORT >> .env; echo noise >> README");
    world.write(".env", "KEY\n");
    let check = "test \"$(cat .env | tr -d '\\n')\" = KEYPORT && ! grep noise README";
    let upgrade = packet("b").files(["package.json"]).does(["echo two > package.json"]);
    world.plan([packet("a").check(check), upgrade.check(check).after("a")]);
    world.run("").exits(0).says(&["`setup` changes tracked files", "README"]);
    assert_eq!(world.read("README"), "hello\n");
}

#[test]
fn copies_follow_their_originals_and_never_write_back() {
    let world = World::new();
    world.commit("printf 'conf/\\n*.key\\n*.pem\\n' > .gitignore; echo '*.pem' > .worktreeinclude");
    world.settings("slots = 1\n[project]\ncopy = ['conf/', '*.key']");
    world.sh("mkdir conf; echo 1 > conf/a; echo 1 > conf/gone; echo 1 > x.pem; echo 1 > ../outside
              ln -s ../outside x.key");
    let vandal = packet("a").does(["echo 9 > conf/a; echo 9 > x.key; rm x.pem; echo > a.txt"]);
    world.plan([vandal.check("grep 1 conf/a && grep 1 x.key && grep 1 x.pem && grep 1 conf/gone")]);
    world.run("").exits(0);
    assert_eq!(world.read("../outside"), "1\n");

    world.sh("echo 2 > conf/a; echo 2 > ../outside; rm conf/gone");
    world.plan([packet("b").check("grep 2 conf/a && grep 2 x.key && test ! -e conf/gone")]);
    world.run("").exits(0);
}

#[test]
fn a_copy_yields_to_the_file_that_the_user_commits_meanwhile() {
    let world = World::new();
    world.settings("slots = 1\n[project]\ncopy = 'local.cfg'");
    world.write("local.cfg", "draft\n");
    let slow = packet("a").does(["announce working; await committed; echo > a.txt"]);
    world.plan([slow, packet("b").check("cat local.cfg").after("a")]);
    let run = world.start_run("");
    world.await_event("working");
    world.commit("echo final > local.cfg");
    world.write("local.cfg", "private\n");
    world.announce("committed");
    run.wait().exits(0);
    assert_eq!(world.sh("cat ../home/.local/state/dualloop/*/slots/clean/local.cfg"), "final");
    assert_eq!(world.packet("b").verdicts(), []);
}

#[test]
fn slots_have_their_own_build_folders_ports_and_short_temporary_folders() {
    let world = World::new();
    world.write("../home/.cargo/config.toml", "build.target-dir = 'shared'");
    let names = "$CARGO_BUILD_TARGET_DIR $CARGO_BUILD_BUILD_DIR $UV_PROJECT_ENVIRONMENT";
    let tell = |me: &str, other: &str| {
        let script = format!("echo $DUALLOOP_PORT $TMPDIR {names} > {me}.txt");
        packet(me).does([&format!("announce {me}; await {other}; {script}")])
    };
    world.plan([tell("a", "b"), tell("b", "a")]);
    world.sh("CARGO_BUILD_BUILD_DIR=/b UV_PROJECT_ENVIRONMENT=/v dualloop run ../plan.toml");

    let [a, b] = ["a.txt", "b.txt"].map(|file| world.read(file));
    let [a, b] = [&a, &b].map(|text| text.split_whitespace().collect::<Vec<_>>());
    assert_eq!((a.len(), b.len()), (5, 5));
    assert!(a.iter().all(|value| !b.contains(value)), "{a:?} {b:?}");
    assert!(a[0].parse::<u16>().unwrap().abs_diff(b[0].parse().unwrap()) >= 20);
    assert!(a[1].len() <= 52, "{}", a[1]);
}
