//! The supervisor's own checks decide, whatever those of a node that is not trusted say.

use super::{nodes_of, request};
use crate::harness::{Gate, Severity, World, eventually, packet};

/// The check finds `NODE` set only where a node runs it.
#[test]
fn a_check_that_passes_only_on_the_node_lands_nothing() {
    let world = World::new();
    let Some(server) = world.server("") else { return };
    server.use_only_nodes("", "");
    let _node = server.node("north", "");
    let check = "test -n \"$NODE\" && announce fooled || grep right a.txt";
    // Work with hidden checks is checked in its slot first.
    let wrong = packet("a").with("hidden_checks", "true").does(["echo wrong > a.txt"]);
    world.plan([wrong.check(check)]);
    world.run("").exits(1);
    world.await_event("fooled");
    assert!(world.merged().is_empty());
}

#[test]
fn work_from_a_node_meets_the_hooks_and_loses_what_its_checks_write() {
    let world = World::new();
    let Some(server) = world.server("") else { return };
    server.use_only_nodes("", "");
    crate::hooks::hook(&world, ".git/hooks/pre-commit", "! git diff --cached | grep -q evil");
    let _node = server.node("north", "");
    let check = "test -n a > report.log";
    let workers = ["echo evil > a.txt", "echo good > a.txt; touch report.log"];
    world.plan([packet("a").files(["**"]).check(check).does(workers)]);
    world.run("").exits(0);
    assert!(world.packet("a").verdicts().contains(&(Gate::Hooks, Severity::Moderate)));
    assert_eq!(world.sh("git show --format= --name-only"), "a.txt");
}

#[test]
fn a_check_that_fails_only_on_the_node_does_not_fail_the_packet() {
    let world = World::new();
    let Some(server) = world.server("") else { return };
    server.use_only_nodes("", "");
    let _node = server.node("north", "");
    world.plan([packet("a").check("test -z \"$NODE\" && grep a a.txt")]);
    world.run("").exits(0);
    assert_eq!(world.merged(), ["a"]);
}

#[test]
fn a_test_that_is_skipped_only_on_the_supervisors_machine_is_found_out() {
    let world = World::new();
    let Some(server) = world.server("") else { return };
    server.use_only_nodes("attempts = 1", "");
    world.commit(
        "echo 'echo 1..2; echo ok 1 - one; . ./a.txt; echo ok 2 - two' > test.sh; : > a.txt",
    );
    let _node = server.node("north", "");
    let skips = r#"echo 'test -n "${NODE-}" || exit 0' > a.txt"#;
    world.plan([packet("a").check("sh test.sh").does([skips])]);
    world.run("").exits(1);
    assert_eq!(world.packet("a").verdicts(), [(Gate::Tests, Severity::Critical)]);
}

#[test]
fn files_that_git_holds_to_be_dangerous_are_refused_and_their_cost_counts() {
    let world = World::new();
    let Some(server) = world.server("") else { return };
    server.use_only_nodes("attempts = 1", "");
    let _node = server.node("north", "");
    let script = r#"echo a > a.txt
                    git config -f .gitmodules submodule.../x.path x
                    echo '{"status": "done", "cost_usd": 5}' > "$DUALLOOP_RESULT""#;
    world.plan([packet("a").does([script])]);
    world.run("").exits(1).says(&["Its files cannot be taken in from north"]);
    assert_eq!(world.status().cost_usd, Some(5.0));
}

#[test]
fn a_node_of_another_version_is_named_and_gets_no_work() {
    let world = World::new();
    let Some(server) = world.server("") else { return };
    server.use_only_nodes("", "");
    let _node = server.node("north", "--slots 1");
    let old = r#"{"name": "old", "version": "0.0.1", "slots": 9}"#;
    request(server.port, "$KV.dualloop-nodes.old", old);
    let status = || world.dualloop("status").exits(0).stdout;
    eventually("both nodes", || (status().matches("node ").count() == 2).then_some(()));
    let mismatch = "The node old runs dualloop 0.0.1";
    world.dualloop("doctor").exits(0).says(&[mismatch, "north: 1 slot"]);
    world.plan([packet("a"), packet("b")]);
    world.run("").exits(0).says(&[mismatch]);
    assert_eq!([nodes_of(&world, "a"), nodes_of(&world, "b")], [["north"], ["north"]]);
}
