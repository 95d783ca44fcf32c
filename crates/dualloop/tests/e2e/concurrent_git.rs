//! The user goes on using git while a run is under way.

use crate::harness::{State, World, held, packet};

const RUN_BRANCH: &str = "$(git for-each-ref --format='%(refname:short)' refs/heads/dualloop)";

/// `a` has landed when the user acts, and `b` is being worked on.
fn half_done() -> World {
    let world = World::new();
    world.commit("echo second > second");
    world.plan([packet("a"), held("b").after("a")]);
    world
}

#[test]
fn the_work_lands_on_a_history_that_was_rewritten_and_pruned() {
    for rewrite in [
        "git commit -q --amend -m Amended",
        "git reset -q --hard HEAD^",
        "git switch -qc side HEAD^; git commit -q --allow-empty -m Side; git rebase -q side main",
    ] {
        let world = half_done();
        let prune = "git reflog expire --expire=now --all; git gc -q --prune=now";
        world.run_while(&format!("{rewrite}; {prune}; git tag mine")).exits(0);

        assert_eq!(world.merged(), ["a", "b"]);
        assert_eq!(
            world.sh("git diff --name-only mine; git log --oneline HEAD~2...mine"),
            "a.txt\nb.txt"
        );
    }
}

#[test]
fn a_queued_packet_starts_from_the_commit_that_changed_its_file() {
    let world = World::new();
    world.plan([held("a"), packet("b").after("a")]);
    world.run_while("echo mine > b.txt; git add b.txt; git commit -qm Mine").exits(0);

    assert_eq!(world.read("b.txt"), "mine\nb\n");
    assert_eq!(world.dispatches("b").len(), 1);
}

#[test]
fn an_edit_follows_a_file_that_the_user_renamed() {
    let world = World::new();
    world.commit("echo first > a.txt");
    world.plan([held("a")]);
    world.run_while("git mv a.txt moved.txt; git commit -qm Move").exits(0);

    assert_eq!(world.sh("cat *.txt"), "first\na");
}

#[test]
fn a_conflict_with_the_user_costs_no_attempt() {
    let world = World::new();
    world.settings("attempts = 1");
    let scripts = ["announce working; await go; echo a > a.txt", "echo both > a.txt"];
    world.plan([packet("a").does(scripts)]);
    world.run_while("echo mine > a.txt; git add a.txt; git commit -qm Mine").exits(0);

    assert_eq!(world.read("a.txt"), "both\n");
}

#[test]
fn a_packet_that_the_user_merged_by_hand_lands_once() {
    for how in ["merge -q", "merge -q --no-ff --no-edit", "cherry-pick -x"] {
        let world = half_done();
        world.run_while(&format!("git {how} {RUN_BRANCH}")).exits(0);

        assert_eq!(world.merged(), ["a", "b"], "{how}");
    }
}

#[test]
fn the_runs_branch_is_left_to_a_user_who_commits_on_it() {
    let world = half_done();
    let script = format!("git switch -q {RUN_BRANCH}; git commit -q --allow-empty -m Mine");
    world.run_while(&script).exits(0).says(&["goes on as"]);

    assert_eq!(world.sh("git log -1 --format=%s; git status --porcelain"), "Mine");
    assert_eq!(world.sh("git show main:a.txt main:b.txt"), "a\nb");
}

#[test]
fn a_new_branch_named_dualloop_does_not_stop_the_run() {
    let world = World::new();
    world.plan([held("a")]);
    world.run_while("git branch dualloop").exits(0);

    assert_eq!(world.merged(), ["a"]);
}

#[test]
fn the_merge_goes_to_the_worktree_that_has_the_branch_by_then() {
    let world = half_done();
    world.run_while("git switch -qc other; git worktree add -q ../second main").exits(0);

    assert_eq!(world.sh("cd ../second; git status --porcelain; cat a.txt b.txt"), "a\nb");
    assert!(!world.path("a.txt").exists());
}

#[test]
fn stashing_and_cleaning_do_no_harm() {
    let world = half_done();
    world.run_while("echo x >> README; git stash -qa; git clean -qxffd").exits(0);

    assert_eq!(world.merged(), ["a", "b"]);
    assert_eq!(world.sh("git show stash:README"), "hello\nx");
}

#[test]
fn the_merge_waits_for_whatever_the_user_is_in_the_middle_of() {
    let old_lock = |name: &str| format!("touch -d 2001-01-01 .git/{name}.lock");
    for (begin, advice, end) in [
        ("git branch -m trunk", "is gone", "git branch -m main"),
        ("git bisect start", "bisect", "git bisect reset"),
        ("git rebase -q -x false HEAD^ || :", "rebase", "git rebase --abort"),
        ("git rev-parse HEAD^ > .git/MERGE_HEAD", "merge of main", "git merge --abort"),
        (&old_lock("index"), "index.lock", "rm .git/index.lock"),
        (&old_lock("refs/heads/main"), "main.lock", "rm .git/refs/heads/main.lock"),
    ] {
        let world = World::new();
        world.commit("echo second > second");
        world.plan([held("a")]);
        world.run_while(begin).exits(3).says(&[advice]);
        assert_eq!(world.sh("git status --porcelain"), "", "{begin}");

        world.sh(end);
        world.dualloop("resume").exits(0);
        assert_eq!((world.read("a.txt"), world.dispatches("a").len()), ("a\n".into(), 1));
    }
}

#[test]
fn a_lock_held_for_a_moment_only_delays_the_merge() {
    let world = World::new();
    world.plan([packet("a")]);
    world.sh("touch .git/index.lock .git/refs/heads/main.lock");
    let run = world.start_run("");
    world.await_state("a", State::Done);
    world.sh("rm .git/index.lock .git/refs/heads/main.lock");
    run.wait().exits(0);

    assert_eq!(world.merged(), ["a"]);
}

#[test]
fn pruning_over_and_over_loses_nothing() {
    let world = World::new();
    let ids = ["a", "b", "c", "d", "e", "f"];
    world.plan(ids.map(packet));
    let pruning =
        world.spawn(r#"until [ -e "$CONTROL/events/over" ]; do git gc -q --prune=now || :; done"#);
    let run = world.run("");
    world.announce("over");
    pruning.wait().exits(0);
    run.exits(0);

    assert_eq!(world.sh("git fsck --no-dangling >&2; cat *.txt"), ids.join("\n"));
    assert!(ids.iter().all(|id| world.dispatches(id).len() == 1));
}

#[test]
fn an_ignored_folder_or_file_in_the_way_gets_our_advice() {
    for (mine, theirs) in
        [("mkdir out; touch out/x", "touch out"), ("touch out", "mkdir out; touch out/y")]
    {
        let world = World::new();
        world.commit(&format!("echo out > .gitignore; {mine}"));
        let script = format!(": > .gitignore; {theirs}");
        world.plan([packet("a").files([".gitignore", "out", "out/y"]).does([&script])]);
        world.run("").exits(3).says(&["ignored files: out."]);
    }
}

#[test]
fn an_edit_that_is_hidden_from_git_status_still_holds_up_its_owner() {
    for mark in ["--assume-unchanged", "--skip-worktree"] {
        let world = World::new();
        world.commit("echo old > a.txt; echo old > b.txt");
        world.sh(&format!("git update-index {mark} a.txt b.txt; echo mine > a.txt"));
        world.plan([packet("a"), packet("b")]);
        world.run("").exits(3);

        assert_eq!(world.packet("a").state, State::AwaitingInput);
        assert_eq!(world.sh("cat a.txt b.txt"), "mine\nold\nb");
    }
}
