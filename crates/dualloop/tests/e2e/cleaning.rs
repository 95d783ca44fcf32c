//! `clean` and expiry free disk space, and never delete the only copy of any work.

use camino::Utf8Path;

use crate::harness::{World, assert_mentions, packet};

const STATE: &str = "../home/.local/state/dualloop";

fn run_branches(world: &World) -> String {
    world.sh("git for-each-ref --format='%(refname:short)' refs/heads/dualloop")
}

#[test]
fn after_a_finished_run_nothing_is_left_and_then_there_is_nothing_to_clean() {
    let world = World::new();
    world.dualloop("clean").exits(0).says(&["Nothing to clean"]);
    world.plan([packet("a")]);
    world.run("").exits(0);
    world.dualloop("clean").exits(0).says(&["Freed", "kB", "slots", "logs", "1 merged run branch"]);

    assert_eq!(world.sh("git for-each-ref --format='%(refname)'"), "refs/heads/main");
    assert_eq!(
        world.sh(&format!("cd {STATE}/*; ls . logs")),
        ".:\nlabel.json\nlogs\nowner.json\nposition.json\n\nlogs:"
    );
    world.dualloop("show a --diff").exits(0).says(&["+a"]);
    world.dualloop("clean").exits(0).says(&["Nothing to clean"]);
}

#[test]
fn failed_and_unmerged_work_survives_clean_and_gc() {
    let world = World::new();
    world.settings("attempts = 1");
    let bad = packet("a").check("grep rest a.txt").does(["echo half >a.txt", "echo rest >>a.txt"]);
    world.plan([bad, packet("b")]);
    world.run("--no-merge").exits(1);
    world.dualloop("clean").exits(0).says(&["unmerged attempts", "which is not merged"]);
    world.sh("git reflog expire --expire=now --all; git gc -q --prune=now");

    assert!(!Utf8Path::new(&world.dispatches("a")[0].folder).exists());
    world.dualloop("show a --diff").exits(0).says(&["+half"]);
    world.dualloop("retry a").exits(0);
    world.dualloop("resume --merge").exits(0);
    assert_eq!((world.read("a.txt"), world.read("b.txt")), ("half\nrest\n".into(), "b\n".into()));
}

#[test]
fn clean_refuses_beside_a_supervisor_and_saves_the_files_of_a_dead_ones_worker() {
    let world = World::new();
    world
        .plan([packet("a")
            .does(["echo half >a.txt; announce working; await never", "echo rest >>a.txt"])]);
    let run = world.start_run("");
    world.await_event("working");
    world.dualloop("clean").exits(2).says(&["dualloop stop"]);
    run.kill();
    world.dualloop("clean").exits(0).says(&["saved its workers' files"]);
    world.sh("git gc -q --prune=now");
    world.dualloop("resume").exits(0);
    assert_eq!(world.read("a.txt"), "half\nrest\n");
}

#[test]
fn a_run_branch_that_is_checked_out_or_has_the_users_commit_is_kept() {
    let world = World::new();
    world.plan([packet("a")]);
    world.run("").exits(0);
    let branch = run_branches(&world);
    world.sh(&format!("git switch -q {branch}"));
    world.dualloop("clean").exits(0).says(&[&branch, "checked out"]);
    world.commit("echo mine > mine");
    world.sh("git switch -q main");
    world.dualloop("clean").exits(0).says(&[&branch, "not merged"]);
    assert_eq!(run_branches(&world), branch);
}

#[test]
fn the_state_of_a_repository_that_has_moved_is_removed() {
    let world = World::new();
    world.plan([packet("a")]);
    world.sh("git clone -q . ../other; cd ../other; dualloop run ../plan.toml");
    world.dualloop("clean").exits(0).says(&["Nothing to clean"]);
    world.sh("mv ../other ../moved");
    world.dualloop("clean").exits(0).says(&["deleted or moved"]);
    assert_eq!(world.sh(&format!("ls {STATE}")), "");
}

#[test]
fn slots_with_unsaved_files_stay_when_their_journal_or_repository_is_gone() {
    let world = World::new();
    world.plan([packet("a").does(["echo only > a.txt; announce working; await killed"])]);
    world.sh("git clone -q . ../other");
    let run = world.spawn("cd ../other; exec dualloop run ../plan.toml");
    world.await_event("working");
    run.kill();
    world.announce("killed");
    assert_mentions(
        &world.sh("cd ../other; rm -r .git/dualloop; dualloop clean 2>&1"),
        &["unsaved"],
    );
    world.sh("mv ../other ../moved");
    world.dualloop("clean").exits(0).says(&["unsaved"]);
    assert_eq!(world.sh(&format!("cat {}/a.txt", world.dispatches("a")[0].folder)), "only");
}

#[test]
fn a_new_run_expires_merged_branches_and_logs_that_are_old_and_far_back() {
    let world = World::new();
    let run = |id: &str| {
        world.plan([packet(id)]);
        world.run("").exits(0);
        world.status().run.unwrap()
    };
    let runs: Vec<_> = (0..21).map(|number| run(&format!("p{number}"))).collect();
    let folders = |run: &str| format!("{STATE}/*/logs/{run} .dualloop/handoffs/{run}");
    runs.iter()
        .skip(1)
        .for_each(|run| _ = world.sh(&format!("touch -t 200001010000 {}", folders(run))));
    let last = run("last");

    let left = world.sh(&format!("ls {STATE}/*/logs .dualloop/handoffs"));
    let copies = |index: usize| left.matches(&runs[index]).count();
    assert_eq!([copies(0), copies(1), copies(2)], [2, 0, 2]);
    assert_eq!(run_branches(&world), format!("dualloop/{last}"));
}
