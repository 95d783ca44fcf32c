//! What ends up on the user's branch, and what a second run makes of it.

use crate::harness::{State, World, packet};

#[test]
fn a_packet_is_one_commit_by_the_user_with_the_projects_subject() {
    let world = World::new();
    world.settings("[project]\ncommit = 'feat({id}): {title}'");
    world.plan([packet("a").with("task", "Add a greeting\n\nVisitors expect one.")]);
    world.run("").exits(0);

    let commit = world.sh("git log -1 --format='%an <%ae>%n%cn <%ce>%n%B' | grep -v Task-Digest");
    insta::assert_snapshot!(commit, @r"
    Test User <user@example.com>
    Test User <user@example.com>
    feat(a): Add a greeting

    Visitors expect one.

    Packet: a
    ");
    assert_eq!(world.packet("a").commit, Some(world.sh("git rev-parse HEAD")));
    assert_eq!(world.sh("git status --porcelain"), "");
}

#[test]
fn work_done_side_by_side_makes_a_linear_history() {
    let world = World::new();
    world.plan([
        packet("a").does(["announce a; await b; echo a > a.txt"]),
        packet("b").does(["announce b; await a; echo b > b.txt"]),
        packet("c").with("after", vec!["a", "b"]).does(["cat a.txt b.txt > c.txt"]),
    ]);
    world.run("").exits(0);

    assert_eq!(world.sh("git rev-list --merges HEAD"), "");
    assert_eq!(world.merged().len(), 3);
    assert_eq!(world.read("c.txt"), "a\nb\n");
}

#[test]
fn work_goes_to_the_branch_where_the_run_began() {
    let world = World::new();
    world.sh("git switch -qc feature");
    world.plan([packet("a").does(["announce working; await moved; echo a > a.txt"])]);
    let run = world.start_run("");
    world.await_event("working");
    world.sh("git switch -q main; announce moved");
    run.wait().exits(0);

    assert!(world.merged().is_empty() && !world.path("a.txt").exists());
    assert_eq!(world.sh("git show feature:a.txt"), "a");
}

#[test]
fn work_left_on_its_branch_is_merged_later_without_a_worker() {
    let world = World::new();
    world.plan([packet("a")]);
    world.run("--no-merge").exits(0);
    let branch = world.status().branch.unwrap();
    assert_eq!(world.sh(&format!("git show {branch}:a.txt")), "a");
    assert!(world.merged().is_empty());

    world.commit("echo later >> README");
    world.dualloop("resume --merge").exits(0);
    assert_eq!(world.sh("git log -2 --format=%s"), "a: Write a\nBy hand");
    assert_eq!(world.dispatches("a").len(), 1);
}

#[test]
fn a_fresh_clone_knows_from_the_history_what_is_done() {
    let world = World::new();
    world.plan([packet("a")]);
    world.run("").exits(0);
    world.plan([packet("a"), packet("b").after("a")]);
    world.sh("git clone -q . ../clone; cd ../clone; dualloop run ../plan.toml; test -e b.txt");

    assert_eq!(world.dispatches("a").len(), 1);
}

#[test]
fn a_packet_that_the_user_reset_away_is_done_again() {
    let world = World::new();
    world.plan([packet("a")]);
    world.run("").exits(0);
    world.sh("git reset -q --hard HEAD^");
    world.run("").exits(0);

    assert_eq!(world.merged(), ["a"]);
}

#[test]
fn a_plan_fixed_after_a_failure_redoes_only_that_packet() {
    let world = World::new();
    world.settings("attempts = 1");
    world.plan([packet("a"), packet("b").check("grep -q misspelt b.txt")]);
    world.run("").exits(1);
    assert_eq!(world.merged(), ["a"]);

    world.plan([packet("a"), packet("b").check("grep -q b b.txt")]);
    world.run("").exits(0);
    assert_eq!(world.merged(), ["a", "b"]);
    assert_eq!(world.dispatches("a").len(), 1);
}

#[test]
fn two_plans_in_turn_do_not_forget_each_other() {
    let world = World::new();
    world.plan([packet("a")]);
    world.sh("mv ../plan.toml ../first.toml");
    world.plan([packet("b")]);
    for plan in ["first", "plan", "first"] {
        world.dualloop(&format!("run ../{plan}.toml")).exits(0);
    }

    assert_eq!(world.merged(), ["a", "b"]);
    assert_eq!(world.packet("a").state, State::Done);
    assert_eq!(world.dispatches("a").len(), 1);
}

#[test]
fn commits_are_signed_if_the_user_signs() {
    let world = World::new();
    if !world.link_program("ssh-keygen") {
        return;
    }
    world.sh(r#"
        ssh-keygen -q -t ed25519 -N '' -f "$HOME/key"
        echo "user@example.com $(cat "$HOME/key.pub")" > "$HOME/signers"
        git config gpg.format ssh
        git config gpg.ssh.allowedSignersFile "$HOME/signers"
        git config user.signingKey "$HOME/key"
        git config commit.gpgSign true
    "#);
    world.plan([packet("a")]);
    world.run("").exits(0);

    assert_eq!(world.sh("git log -1 --format='%G? %s'"), "G a: Write a");
}
