//! `diff`, `revise`, `drop`, `merge`, `discard` and `undo`.

use crate::harness::{Packet, State, World, assert_mentions, held, packet};

fn unmerged<const N: usize>(packets: [Packet; N]) -> World {
    let world = World::new();
    world.plan(packets);
    world.run("--no-merge --slots 1").exits(0);
    world
}

fn files_in_diff(world: &World) -> String {
    world.sh("dualloop diff | sed -n 's,^+++ b/,,p'")
}

/// `b` comes after `a`, `c` changes a file of `b`, and `d` builds on nothing.
fn chain() -> [Packet; 4] {
    let c = packet("c").files(["b.txt"]).does(["echo c >> b.txt"]);
    [packet("a"), packet("b").after("a"), c, packet("d")]
}

#[test]
fn a_drop_takes_those_that_build_on_it_off_the_branch_and_retry_needs_no_worker() {
    let world = unmerged(chain());
    world.dualloop("drop a").exits(0).says(&["`a`, `b`, `c`"]);
    assert_eq!(files_in_diff(&world), "d.txt");
    assert_eq!(world.sh("git diff --name-only main $(git branch --list 'dualloop/*')"), "d.txt");
    assert_mentions(&world.sh("dualloop diff c"), &["+c"]);
    world.dualloop("retry a").exits(0);
    world.run("").exits(0);
    assert_eq!(world.merged(), ["d", "a"]);
    assert_eq!((world.dispatches("a").len(), world.packet("b").state), (1, State::Skipped));
}

#[test]
fn a_packet_is_merged_with_those_that_it_builds_on_and_onto_the_users_new_commit() {
    let world = unmerged(chain());
    world.commit("echo mine > mine.txt");
    world.dualloop("merge c").exits(0).says(&["Merged `a`, `b`, `c`"]);
    assert_eq!(world.merged(), ["a", "b", "c"]);
    assert_eq!(files_in_diff(&world), "d.txt");
    world.dualloop("drop a").exits(2).says(&["dualloop undo"]);
    world.write("d.txt", "in the way");
    world.dualloop("merge").exits(3).says(&["d.txt"]);
}

#[test]
fn a_part_that_fails_alone_is_not_merged_and_nobody_is_blamed() {
    let world = unmerged([packet("a"), packet("b").check("test -s a.txt")]);
    world.dualloop("merge b").exits(1).says(&["With `b` alone", "test -s a.txt"]);
    assert!(world.merged().is_empty());
    world.dualloop("merge").exits(0);
    assert_eq!((world.merged().len(), world.dispatches("b").len()), (2, 1));
}

#[test]
fn a_merge_of_a_part_is_finished_after_a_kill_at_any_step() {
    for point in ["after-part", "after-clear", "fast-forwarded", "before-rebuild"] {
        let world = unmerged([packet("a"), packet("b")]);
        let merge = world.spawn(&format!("DUALLOOP_FAILPOINT={point}:1 exec dualloop merge b"));
        assert_eq!(merge.wait().code(), None, "{point} was not passed");
        world.dualloop("merge b").exits(0);
        assert_eq!(world.merged(), ["b"]);
        world.dualloop("merge").exits(0);
        assert_eq!(world.merged(), ["b", "a"]);
    }
}

#[test]
fn revised_work_is_not_merged_meanwhile_and_what_builds_on_it_follows_with_no_worker() {
    let a = packet("a").does(["echo a > a.txt", "echo A > a.txt"]);
    let world = unmerged([a, packet("b").after("a"), packet("c")]);
    world.dualloop("revise a 'Use capitals'").exits(0).says(&["dualloop resume"]);
    assert_eq!(files_in_diff(&world), "c.txt");
    world.dualloop("merge").exits(0);
    assert_eq!((world.merged(), world.dispatches("a").len()), (vec!["c".to_owned()], 1));
    world.dualloop("resume --merge").exits(0);
    assert_eq!(world.merged(), ["c", "a", "b"]);
    assert_eq!((world.packet("a").attempts, world.dispatches("b").len()), (1, 1));
}

#[test]
fn a_revision_that_needs_no_change_keeps_the_work() {
    let world =
        unmerged([packet("a").does(["echo a > a.txt", r#"report '{"status": "unchanged"}'"#])]);
    world.dualloop("revise a 'Is it right?'").exits(0);
    world.dualloop("resume --merge").exits(3);
    world.dualloop("answer a --accept").exits(0);
    world.dualloop("resume").exits(0);
    assert_eq!(world.read("a.txt"), "a\n");
}

#[test]
fn a_running_run_revises_merges_and_drops_at_once() {
    let world = World::new();
    let b = packet("b").does(["echo b > b.txt", "echo B > b.txt; announce revised"]);
    world.plan([held("a"), b, packet("c")]);
    let run = world.start_run("--no-merge");
    ["b", "c"].into_iter().for_each(|id| world.await_state(id, State::Done));
    world.dualloop("revise b Capitals").exits(0);
    world.await_event("revised");
    world.await_state("b", State::Done);
    world.dualloop("merge b").exits(0);
    assert_eq!((world.merged(), world.read("b.txt")), (vec!["b".to_owned()], "B\n".into()));
    world.dualloop("drop a").exits(0);
    run.wait().exits(0);
    assert_eq!(files_in_diff(&world), "c.txt");
}

#[test]
fn a_discarded_run_is_stopped_and_never_merged() {
    let world = World::new();
    world.plan([held("a"), packet("b")]);
    let run = world.start_run("");
    world.await_state("b", State::Done);
    world.dualloop("discard").exits(0).says(&["Its work stays on dualloop/"]);
    run.wait().exits(130);
    for command in ["resume", "merge", "retry a"] {
        world.dualloop(command).exits(2).says(&["discarded"]);
    }
    assert!(world.merged().is_empty());
    assert_mentions(&world.sh("dualloop diff b"), &["+b"]);
}

#[test]
fn an_earlier_run_is_reviewed_by_its_id() {
    let world = unmerged([packet("a"), packet("b")]);
    let first = world.sh("dualloop status | sed -n 's/^Run //p'");
    world.dualloop("delegate Other").exits(0);
    world.dualloop("drop a").exits(2).says(&["--run ID"]);
    world.dualloop(&format!("status --run {first}")).exits(0).says(&["2 of 2"]);
    world.dualloop("merge --run none").exits(2).says(&["no run `none`"]);
    world.dualloop(&format!("merge b --run {first}")).exits(0);
    assert_eq!(world.merged()[1..], ["b"]);
}

#[test]
fn undo_reverts_only_if_the_checks_pass_and_works_beside_a_run() {
    let world = World::new();
    world.settings("project.checks = '! test -e b.txt || test -e base.txt'");
    world.plan([packet("base"), packet("b").after("base")]);
    world.run("").exits(0);
    let head = world.sh("git rev-parse HEAD");
    world.dualloop("undo base").exits(1).says(&["was not reverted", "test -e base.txt"]);
    assert_eq!(world.sh("git rev-parse HEAD"), head);
    world.dualloop("undo b").exits(0);
    assert_eq!(world.packet("b").reason(), "You undid it.");
    world.dualloop("undo b").exits(2).says(&["not merged"]);
    world.plan([held("c")]);
    world.run_while("dualloop undo base").exits(0);
    assert_eq!(world.sh("git ls-files '*.txt'"), "c.txt");
}
