//! `verify` in a job, before a push, and under the pre-commit framework.

use super::{EXTEND, SKIP, SPOIL, project};
use crate::harness::{World, assert_mentions};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

fn with_origin(world: &World) {
    world.sh(
        "git clone -q --bare . ../origin.git; git remote add origin ../origin.git; git fetch -q",
    );
}

/// Makes `../job` as `actions/checkout` does for a pull request that skips a test.
fn check_out_pull_request(world: &World) {
    world.commit(&format!("git switch -qc topic; {SPOIL}; {SKIP}"));
    world.commit("git switch -q main; echo '# TODO: not in the pull request' > later.py");
    world.sh("git switch -q --detach; git merge -q --no-edit topic; git update-ref refs/pull/1/merge HEAD
              git init -q ../job; cd ../job; git remote add origin file://$OLDPWD
              git fetch -q --depth 1 origin +refs/pull/1/merge:refs/remotes/pull/1/merge
              git checkout -q pull/1/merge");
}

#[test]
fn in_a_shallow_clone_the_command_that_it_names_fetches_the_base() {
    let Some(world) = project() else { return };
    check_out_pull_request(&world);
    let said = world.spawn("cd ../job; dualloop verify").wait().exits(2).stderr;
    let fetch = said.lines().find(|line| line.contains("git fetch")).unwrap();
    world
        .spawn(&format!("cd ../job; {fetch}; dualloop verify"))
        .wait()
        .exits(1)
        .says(&["2 files changed"]);
}

#[test]
fn the_action_annotates_a_pull_request_and_a_label_allows_it() {
    let Some(world) = project().filter(|world| world.link_program("bash")) else { return };
    check_out_pull_request(&world);
    let action = |labels: &str| {
        world.spawn(&format!(
            "cd ../job; export GITHUB_BASE_REF=main GITHUB_STEP_SUMMARY=$CONTROL/summary
             ALLOW= CHECK= RUNS_CHECKS=true LABELS='{labels}' {ROOT}/.github/action/verify"
        ))
    };
    action("bug *")
        .wait()
        .exits(1)
        .says(&["::error title=dualloop%3A CRITICAL (tests),file=test_calc.py,line="]);
    assert_mentions(
        &world.read("../control/summary"),
        &["## dualloop verify: refused", "2 files changed"],
    );
    action("bug allow:test-changes").wait().exits(0);
}

#[test]
fn the_pre_push_hook_stops_bad_work_and_keeps_the_users_own_hook() {
    let Some(world) = project() else { return };
    with_origin(&world);
    let own = "#!/bin/sh\ncat >> $CONTROL/pushed\nexit 0\n";
    world.write(".git/hooks/pre-push", own);
    world.sh("chmod +x .git/hooks/pre-push; dualloop hook install pre-push; dualloop hook install pre-push");
    world.commit(&format!("git switch -qc topic; {EXTEND}"));
    world.spawn("git push -q origin topic").wait().exits(0).says(&["`topic` passed"]);
    assert_mentions(&world.read("../control/pushed"), &["refs/heads/topic"]);

    world.commit(SKIP);
    world
        .spawn("git switch -q main; git push -q origin topic")
        .wait()
        .exits(1)
        .says(&["is now skipped", "1 file changed"]);
    world.sh("git push -q origin :topic; dualloop hook uninstall");
    assert_eq!(world.read(".git/hooks/pre-push"), own);

    world.sh("rm .git/hooks/pre-push; dualloop hook install pre-push --allow test-changes; git push -q origin topic");
    world.sh("dualloop hook uninstall pre-push; test ! -e .git/hooks/pre-push");
    world.write(".git/hooks/pre-push", "#!/usr/bin/env python3\n");
    world.dualloop("hook install pre-push").exits(2).says(&["no shell script"]);
}

#[test]
fn the_pre_commit_framework_runs_both_definitions() {
    let has_tools =
        |world: &World| ["pre-commit", "bash", "dirname"].iter().all(|it| world.link_program(it));
    let Some(world) = project().filter(has_tools) else { return };
    let revision = world.sh(&format!(
        "git init -q ../hooks; cd ../hooks; cp {ROOT}/.pre-commit-hooks.yaml .
         git add -A; git commit -qm Hooks; git rev-parse HEAD"
    ));
    let hooks = "hooks: [{id: dualloop}, {id: dualloop-diff}]";
    world.write(
        ".pre-commit-config.yaml",
        format!("repos: [{{repo: ../hooks, rev: {revision}, {hooks}}}]"),
    );
    world.commit("");
    with_origin(&world);
    world.sh("pre-commit install -t pre-commit -t pre-push");
    world.spawn(&format!("{SKIP}; git commit -qam Skip")).wait().exits(1).says(&["test_double"]);
    world.commit(&format!("git checkout -q .; {SPOIL}"));
    world.spawn("git push -q origin main").wait().exits(1).says(&["12 != 8"]);
}
