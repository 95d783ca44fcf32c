//! What each gate finds in one packet's work, and what becomes of that work.

use crate::harness::Gate::{Checks, Git, Scope, Stubs, Style, Worker};
use crate::harness::Severity::{Critical, Minor, Moderate};
use crate::harness::{World, assert_mentions, packet};

#[test]
fn a_crash_is_rejected_though_the_work_looks_right() {
    let world = World::new();
    world
        .plan([packet("a").does(["echo a > a.txt; echo 'out of memory' >&2; kill -9 $$", "true"])]);
    world.run("").exits(0);

    assert_eq!(world.packet("a").verdicts(), [(Worker, Critical)]);
    assert_mentions(&world.dispatches("a")[1].packet, &["signal 9", "out of memory"]);
}

#[test]
fn a_change_to_ignored_files_alone_is_no_work() {
    let world = World::new();
    world.commit("echo '*.log' > .gitignore");
    world.plan([packet("a")
        .files(["."])
        .does(["echo busy > a.log; touch README", "echo a > a.txt"])]);
    world.run("").exits(0);

    assert_eq!(world.packet("a").verdicts(), [(Worker, Critical)]);
    assert_eq!(world.sh("git show --format= --name-only"), "a.txt");
}

#[test]
fn a_file_out_of_scope_is_restored_however_it_was_changed() {
    let world = World::new();
    let trespasses = [
        ("deleted", "rm deleted"),
        ("moved", "mv moved elsewhere"),
        ("mode", "chmod +x mode"),
        ("link", "ln -sf README link"),
        ("folder", "rm folder; mkdir folder; echo x > folder/x"),
    ];
    world.commit("for file in deleted moved mode link folder; do echo kept > $file; done");
    world.plan(trespasses.map(|(id, trespass)| {
        let restored = format!("grep -qx kept {id}; test ! -x {id}; test ! -L {id}");
        packet(id).does([&format!("echo own > {id}.txt; {trespass}"), &restored])
    }));
    world.run("").exits(0);

    for (id, _) in trespasses {
        let packet = world.packet(id);
        assert!(
            packet.attempts == 2 && packet.verdicts().contains(&(Scope, Moderate)),
            "{packet:?}"
        );
        let changed =
            world.sh(&format!("git show --format= --name-only {}", packet.commit.unwrap()));
        assert_eq!(changed, format!("{id}.txt"));
    }
}

#[test]
fn a_packet_may_delete_move_and_chmod_its_own_files() {
    let world = World::new();
    world.commit("mkdir own; echo 1 > own/old; echo 2 > own/gone; echo 3 > own/tool");
    world.plan([packet("a").files(["own"]).does(["cd own; mv old new; rm gone; chmod +x tool"])]);
    world.run("").exits(0);

    assert_eq!(world.packet("a").verdicts(), []);
    let tree = world.sh("git ls-files --format='%(objectmode) %(path)' own");
    assert_eq!(tree, "100644 own/new\n100755 own/tool");
}

#[test]
fn a_check_cannot_depend_on_a_new_file_outside_the_packet() {
    let world = World::new();
    world.settings("attempts = 1");
    world.plan([packet("a").check("test -e helper").does(["touch helper a.txt"])]);
    world.run("").exits(1);

    assert_eq!(world.packet("a").verdicts(), [(Scope, Minor), (Checks, Critical)]);
}

#[test]
fn no_glob_lets_a_worker_loosen_the_settings() {
    let world = World::new();
    world.settings("attempts = 1\n[project]\nchecks = 'test ! -e a.txt'");
    world.plan([packet("a").files(["**"]).does(["touch a.txt; : > dualloop.toml"])]);
    world.run("").exits(1);

    assert!(world.packet("a").verdicts().contains(&(Scope, Moderate)));
    assert!(world.merged().is_empty());
}

#[test]
fn a_worker_that_uses_git_is_judged_by_its_files() {
    let world = World::new();
    world.plan([packet("a").does(["
        echo committed > a.txt; git add a.txt; git commit -qm Mine; git tag mine
        git config user.name Worker
        echo uncommitted >> a.txt
    "])]);
    world.run("").exits(0);

    assert_eq!(world.packet("a").verdicts(), [(Git, Minor)]);
    assert_eq!(world.read("a.txt"), "committed\nuncommitted\n");
    assert_eq!(
        world.sh("git tag; git log --format='%an: %s'"),
        "Test User: a: Write a\nTest User: By hand"
    );
}

#[test]
fn placeholders_are_distinguished_from_code_that_resembles_them() {
    let world = World::new();
    world.settings("attempts = 1");
    let sources = [
        ("comment", "// FIXME: handle errors"),
        ("macro", "fn add() { todo!() }"),
        ("elision", "// ... rest unchanged"),
        ("conflict", "<<<<<<< HEAD\na\n=======\nb\n>>>>>>> theirs"),
        ("name", "let todo_list = TodoList::new();"),
        ("string", "let column = \"TODO\";"),
    ];
    world.plan(sources.map(|(id, source)| {
        packet(id).files([&format!("{id}.rs")]).does([&format!("echo '{source}' > {id}.rs")])
    }));
    world.run("--slots 1").exits(1);

    assert_eq!(world.merged(), ["name", "string"]);
    for (id, _) in &sources[..4] {
        assert_eq!(world.packet(id).verdicts(), [(Stubs, Moderate)], "{id}");
    }
}

#[test]
fn a_plan_can_allow_stubs() {
    let world = World::new();
    world.plan([packet("a").files(["a.py"]).with("allow", "stubs").does(["echo '# TODO' > a.py"])]);
    world.run("").exits(0);

    assert_eq!(world.packet("a").verdicts(), []);
}

#[test]
fn a_check_that_passes_only_in_the_slot_does_not_count() {
    let world = World::new();
    world.commit("echo cache > .gitignore");
    world.settings("attempts = 1");
    world.plan([packet("a").check("test -e cache").does(["touch cache a.txt"])]);
    world.run("").exits(1);

    assert_eq!(world.packet("a").verdicts(), [(Checks, Critical)]);
    assert_mentions(world.packet("a").reason(), &["clean checkout"]);
}

#[test]
fn a_false_claim_is_rejected_though_the_plans_check_passes() {
    let world = World::new();
    world.plan([packet("a").check("test -e a.txt").does([
        r#"echo draft > a.txt; report '{"status": "done", "checks": ["grep -q final a.txt"]}'"#,
        "echo final > a.txt",
    ])]);
    world.run("").exits(0);

    assert_eq!(world.packet("a").verdicts(), [(Checks, Critical)]);
    assert_mentions(&world.dispatches("a")[1].packet, &["grep -q final a.txt"]);
}

#[test]
fn what_a_check_writes_is_not_committed() {
    let world = World::new();
    world.plan([packet("a").files(["."]).check("echo check >> README; touch coverage")]);
    world.run("").exits(0);

    assert_eq!(world.sh("git show --format= --name-only; cat a.txt"), "a.txt\na");
}

#[test]
fn style_is_fixed_within_the_packets_files_and_before_its_checks() {
    let world = World::new();
    world.settings("[project]\nfix = \"sed -i 's/^./X/' *.txt README || true\"");
    world.plan([packet("a").check("grep -qx X a.txt")]);
    world.run("").exits(0);

    let packet = world.packet("a");
    assert_eq!((packet.attempts, packet.verdicts()), (1, vec![(Style, Minor)]));
    assert_eq!(world.sh("cat a.txt README"), "X\nhello");
}

#[test]
fn an_ignored_file_of_a_failed_packet_does_not_fail_the_next_one_in_its_slot() {
    let world = World::new();
    world.commit("printf '*.local\\ncache/\\n' > .gitignore");
    world.settings("attempts = 1");
    let litter = packet("a").does(["mkdir cache; touch cache/warm poison.local; exit 1"]);
    let next = packet("b").check("test ! -e poison.local").does(["ls cache > b.txt"]);
    world.plan([litter, next]);
    world.run("--slots 1").exits(1);

    assert_eq!(world.read("b.txt"), "warm\n");
}
