//! `--pr` leaves the user's branch alone, and opens one pull request for a run.

use super::{actions, hosted, killed_at};
use crate::harness::{World, assert_mentions, packet};

const RUN: &str = "run ../plan.toml --pr";

/// The files on the one branch that was pushed to this owner's repository.
fn pushed(world: &World, owner: &str) -> String {
    world.sh(&format!(
        "cd ../remotes/{owner}/shop.git
        git ls-tree --name-only \"$(git for-each-ref --format='%(refname)' refs/heads/dualloop)\""
    ))
}

#[test]
fn a_resumed_run_updates_its_branch_and_its_pull_request() {
    let Some((world, github)) = hosted() else { return };
    let asks = r#"report '{"status": "blocked", "question": "Why?"}'"#;
    let tells = r#"echo a > a.txt; report "{\"summary\": \"See $PWD\"}""#;
    let b = packet("b").with("issue", "#2").with("task", "Fix #2").does([asks, "echo b > b.txt"]);
    world.plan([packet("a").with("issue", "#1").does([tells]), b]);
    world.dualloop(RUN).exits(3).says(&["acme/shop/pull/1"]);
    assert_eq!(pushed(&world, "acme"), "README\na.txt");
    let pull = github.records().pulls[0].clone();
    assert_eq!([&pull["title"], &pull["base"]], ["Write a", "main"]);
    let body = pull["body"].as_str().unwrap();
    assert_mentions(
        body,
        &["Closes #1\n\nSee", "<details>", "1 of 2 packets", "says: See", "Fix issue #2"],
    );
    assert!(!body.contains("dualloop-e2e-") && !body.contains("Closes #2"), "{body}");

    // The branch is made again on this commit, so the push overwrites our own.
    world.commit("echo more > NEWS");
    world.dualloop("answer b Because").exits(0);
    world.dualloop("resume").exits(0).says(&["main is 1 commit ahead of origin", "pull/1"]);
    assert_eq!(pushed(&world, "acme"), "NEWS\nREADME\na.txt\nb.txt");
    let pulls = github.records().pulls.clone();
    assert_eq!(pulls.len(), 1);
    assert_mentions(pulls[0]["body"].as_str().unwrap(), &["Closes #1\nCloses #2\n", "2 of 2"]);
    assert!(world.merged().is_empty());
}

#[test]
fn issues_are_closed_by_an_action_if_the_pull_request_is_not_for_the_default_branch() {
    let Some((world, github)) = hosted() else { return };
    world.sh("git switch -qc develop; git push -q ../remotes/acme/shop.git develop");
    world.plan([packet("a").with("issue", "#1")]);
    world.dualloop(RUN).exits(0).says(&["closes no issue", "develop is not the default branch"]);
    assert!(github.records().pulls[0]["body"].as_str().unwrap().starts_with("For #1\n"));

    world.sh("git merge -q $(git for-each-ref --format='%(refname)' refs/heads/dualloop)");
    world.dualloop("resume").exits(3).says(&["close-issue (the merged work on #1)"]);
}

#[test]
fn kills_open_no_second_pull_request() {
    let Some((world, github)) = hosted() else { return };
    world.plan([packet("a")]);
    killed_at(&world, "branch-pushed", RUN);
    killed_at(&world, "pull-request-opened", "resume");
    world.dualloop(RUN).exits(0);
    world.dualloop("resume").exits(0);
    assert_eq!((github.records().pulls.len(), world.dispatches("a").len()), (1, 1));
    assert_eq!(actions(&world), ["pr done"]);
}

#[test]
fn a_failure_keeps_the_work_and_resume_tries_again() {
    let Some((world, github)) = hosted() else { return };
    world.plan([packet("a")]);
    world.write(".git/hooks/pre-push", "#!/bin/sh\necho Not today >&2; exit 1\n");
    world.sh("chmod +x .git/hooks/pre-push");
    world.dualloop(RUN).exits(1).says(&["Not today", "dualloop resume"]);
    world.sh("rm .git/hooks/pre-push");
    github.records().refuses_pulls = true;
    world.dualloop("resume").exits(1).says(&["Validation Failed", "is kept on dualloop/"]);
    assert_eq!(actions(&world), ["pr failed"]);
    github.records().refuses_pulls = false;
    world.dualloop("resume").exits(0).says(&["pull/1"]);
    assert_eq!((world.dispatches("a").len(), actions(&world)), (1, vec!["pr done".into()]));
}

#[test]
fn someone_elses_commit_on_the_branch_is_never_overwritten() {
    let Some((world, _github)) = hosted() else { return };
    world.plan([packet("a")]);
    world.dualloop(RUN).exits(0);
    world.sh("git clone -q ../remotes/acme/shop.git ../other; cd ../other
        git switch -q \"$(git branch -r --list 'origin/dualloop/*' | sed 's|.*origin/||')\"
        touch theirs; git add theirs; git commit -qm Theirs; git push -q");
    world.commit("touch NEWS; git fetch -q");
    world.dualloop("resume").exits(1).says(&["rejected"]);
    assert_eq!(pushed(&world, "acme"), "README\na.txt\ntheirs");
}

#[test]
fn a_fork_gets_the_branch_and_upstream_the_pull_request() {
    let Some((world, github)) = hosted() else { return };
    world.sh("git remote rename origin upstream; git init -q --bare ../remotes/me/shop.git
        git remote add origin git@github.localhost:me/shop.git");
    world.plan([packet("a")]);
    world.dualloop(RUN).exits(0);
    assert_eq!(pushed(&world, "me"), "README\na.txt");
    assert_mentions(
        github.records().pulls[0]["head"]["label"].as_str().unwrap(),
        &["me:dualloop/"],
    );
}

#[test]
fn nothing_landed_means_no_pull_request() {
    let Some((world, github)) = hosted() else { return };
    world
        .dualloop("delegate Work --file a --check 'exit 1' --pr")
        .exits(1)
        .says(&["no pull request"]);
    assert!(github.records().pulls.is_empty() && actions(&world).is_empty());
}

#[test]
fn what_would_fail_is_refused_before_any_worker_starts() {
    let Some((world, _github)) = hosted() else { return };
    world.plan([packet("a")]);
    for (change, refusal) in [
        ("git switch -q --detach", "HEAD is detached"),
        ("git switch -qc topic", "git push origin topic"),
        ("rm -r ../remotes/acme", "cannot reach origin"),
        ("rm ~/.config/gh/hosts.yml", "gh auth login"),
        ("rm ../bin/gh", "not on PATH"),
        ("git remote remove origin", "has no remote"),
    ] {
        world.sh(change);
        world.dualloop(RUN).exits(2).says(&[refusal]);
        world.dualloop("run --goal Work --yes --pr").exits(2).says(&[refusal]);
    }
    assert!(world.dispatches("a").is_empty() && world.dispatches("planner").is_empty());
}

#[test]
fn a_list_that_was_finished_by_hand_still_delivers_what_has_landed() {
    let Some((world, github)) = hosted() else { return };
    world.commit("echo '- [ ] T001 Write a.txt' > TODO.md");
    world.script("T001", &["echo a > a.txt"]);
    world.dualloop("run TODO.md --no-merge").exits(0);
    world.commit("echo '- [x] T001 Write a.txt' > TODO.md");
    world.dualloop("run TODO.md --pr").exits(0).says(&["pull/1"]);
    assert_eq!(pushed(&world, "acme"), "README\nTODO.md\na.txt");
    assert_eq!(github.records().pulls.len(), 1);
}

#[test]
fn the_push_ignores_the_repository_that_a_hook_names() {
    let Some((world, _github)) = hosted() else { return };
    world.plan([packet("a")]);
    world.sh(&format!("git init -q ../other; GIT_DIR=$PWD/../other/.git dualloop {RUN}"));
    assert_eq!(pushed(&world, "acme"), "README\na.txt");
}
