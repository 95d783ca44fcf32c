//! The run's branch and its plan, edited by the user between two sessions.

use crate::harness::{Packet, State, World, assert_mentions, packet};

fn packets() -> [Packet; 3] {
    ["a", "b", "c"].map(|id| packet(id).check(&format!("test -s {id}.txt")))
}

/// The three packets are on the run's branch, in order.
fn unmerged() -> World {
    let world = World::new();
    world.plan(packets());
    world.run("--no-merge --slots 1").exits(0);
    world
}

#[track_caller]
fn on_the_branch(world: &World, script: &str) {
    let branch = world.status().branch.unwrap();
    world.sh(&format!("git switch -q {branch}\n{script}\ngit switch -q main"));
}

fn files(world: &World) -> String {
    world.sh("echo $(git ls-files)")
}

const FIX: &str = "echo fixed > a.txt; git commit -qam 'My fix' --author 'Ann <ann@example.com>'";

#[test]
fn work_that_left_the_plan_is_not_merged_and_comes_back_with_it() {
    let world = unmerged();
    let [a, _, c] = packets();
    world.plan([a, c]);
    world.dualloop("resume").exits(0);
    assert_eq!(world.packet("b").state, State::Skipped);
    assert!(
        !world.sh(&format!("git ls-tree {}", world.status().branch.unwrap())).contains("b.txt")
    );

    world.plan(packets());
    world.dualloop("resume --merge").exits(0);
    assert_eq!((world.merged().len(), world.dispatches("b").len()), (3, 1));
}

#[test]
fn a_plan_that_has_none_of_the_runs_packets_merges_none() {
    let world = unmerged();
    world.plan([packet("d")]);
    world.dualloop("resume --merge").exits(2).says(&["none of the packets"]);
    assert_eq!(files(&world), "README");
}

#[test]
fn work_that_was_taken_off_the_branch_is_not_merged_and_the_run_is_not_done() {
    for (script, left) in [
        ("git reset -q --hard HEAD~2", "README a.txt"),
        ("git rebase -q --onto HEAD~2 HEAD~", "README a.txt c.txt"),
        ("git revert --no-edit HEAD~", "README a.txt c.txt"),
        ("git reset -q --hard main; touch mine; git add mine; git commit -qm Mine", "README mine"),
    ] {
        let world = unmerged();
        on_the_branch(&world, script);
        assert_eq!(world.packet("b").state, State::Failed, "{script}");
        world.dualloop("resume --merge").exits(1);
        assert_eq!((files(&world), world.dispatches("b").len()), (left.into(), 1), "{script}");
    }
}

#[test]
fn work_that_was_deleted_with_the_branch_is_done_afresh_only_by_run() {
    let world = unmerged();
    world.sh(&format!("git branch -qD {}", world.status().branch.unwrap()));
    world.dualloop("resume --merge").exits(1);
    assert_eq!(files(&world), "README");

    world.run("").exits(0);
    assert_eq!((world.read("a.txt").lines().count(), world.dispatches("a").len()), (1, 2));
}

#[test]
fn the_users_commits_are_merged_with_the_work_as_they_are() {
    let world = unmerged();
    on_the_branch(
        &world,
        &format!("echo amended > c.txt; git commit -qa --amend --no-edit; {FIX}"),
    );
    let tip = world.sh(&format!("git rev-parse {}", world.status().branch.unwrap()));
    world.dualloop("resume --merge").exits(0);

    assert_eq!(world.sh("git rev-parse HEAD"), tip);
    assert_eq!(world.packet("a").state, State::Done);
}

#[test]
fn the_users_commits_follow_the_target_and_an_edited_plan() {
    let world = unmerged();
    on_the_branch(&world, FIX);
    world.dualloop("resume").exits(0);
    world.commit("touch later");
    let [a, _, c] = packets();
    world.plan([a, c, packet("d")]);
    world.dualloop("resume --merge").exits(0);

    assert_eq!(files(&world), "README a.txt c.txt d.txt later");
    assert_eq!(world.read("a.txt"), "fixed\n");
    assert_mentions(&world.sh("git log --format='%an: %s'"), &["Ann: My fix"]);
    assert!(!world.status().branch.unwrap().ends_with('+'));
}

#[test]
fn a_commit_of_the_users_that_fails_a_check_stops_the_merge_until_it_is_gone() {
    let world = unmerged();
    on_the_branch(&world, ": > a.txt; git commit -qam Oops");
    world.dualloop("resume --merge").exits(2).says(&["You have edited", "test -s a.txt"]);
    assert_eq!((files(&world), world.dispatches("a").len()), ("README".into(), 1));

    on_the_branch(&world, "git reset -q --hard HEAD~");
    world.dualloop("resume").exits(0);
    assert_eq!(world.merged(), ["a", "b", "c"]);
}

#[test]
fn a_branch_that_the_user_squashed_or_merged_the_target_into_is_merged() {
    let world = unmerged();
    on_the_branch(&world, "git reset -q --soft main; git commit -qm 'All three'");
    let [a, b, _] = packets();
    world.plan([a, b]);
    world.dualloop("resume --merge").exits(2).says(&["`c`", "part of a commit of yours"]);

    world.plan(packets());
    world.commit("touch later");
    on_the_branch(&world, "git merge -q --no-edit main");
    world.dualloop("resume --merge").exits(0);
    world.run("").exits(0);
    assert_eq!(
        (files(&world), world.dispatches("a").len()),
        ("README a.txt b.txt c.txt later".into(), 1)
    );
}

#[test]
fn an_edited_branch_that_the_user_squashed_into_the_target_is_not_merged_again() {
    let world = unmerged();
    on_the_branch(&world, FIX);
    let branch = world.status().branch.unwrap();
    world.sh(&format!("git merge -q --squash {branch}; git commit -qm 'All of it'"));
    world.dualloop("resume --merge").exits(0);

    assert_eq!(world.sh("git log -1 --format=%s"), "All of it");
    world.dualloop("resume").exits(0);
}

#[test]
fn a_file_that_the_user_took_out_of_a_packet_is_not_merged() {
    let world = World::new();
    let both = packet("a").does(["echo a > a.txt; echo b > b.txt"]);
    world.plan([both.clone().files(["a.txt", "b.txt"])]);
    world.run("--no-merge").exits(0);
    world.plan([both]);
    world.dualloop("resume --merge").exits(2).says(&["b.txt"]);

    on_the_branch(&world, "git rm -q b.txt; git commit -qm Less");
    world.dualloop("resume --merge").exits(0);
    world.sh("test -e a.txt -a ! -e b.txt");
}
