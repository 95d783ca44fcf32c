//! Slots and workers stay with their repository when it is renamed, copied or cloned anew.

use crate::harness::{World, assert_mentions, held, packet};

const STATE: &str = "../home/.local/state/dualloop";

/// The worker of `a` has written half of its file and waits for `go`, with no supervisor.
pub fn with_a_worker_left() -> World {
    let world = World::new();
    let first = "echo half > a.txt; announce working; await go; echo rest >> a.txt";
    world.plan([packet("a").does([first, "echo again >> a.txt"])]);
    let run = world.start_run("");
    world.await_event("working");
    run.kill();
    world
}

pub fn in_the_slot(world: &World) -> String {
    world.sh(&format!("cat {}/a.txt", world.dispatches("a")[0].folder))
}

/// The harness's commands start at the old path, so an empty folder is left there.
fn rename(world: &World) {
    world.sh("cd ..; mv repo renamed; mkdir repo");
}

fn let_it_finish(world: &World) {
    world.announce("go");
    world.await_no_process();
}

#[track_caller]
fn assert_adopts(world: &World, checkout: &str) {
    world.announce("go");
    assert_eq!(world.sh(&format!("cd {checkout}; dualloop resume >&2; cat a.txt")), "half\nrest");
    assert_eq!(world.dispatches("a").len(), 1);
    let shown = world.sh(&format!("cd {checkout}; dualloop show a"));
    assert!(!shown.contains("git commands"), "{shown}");
}

#[test]
fn work_that_was_finished_before_a_rename_is_used() {
    let world = with_a_worker_left();
    let_it_finish(&world);
    rename(&world);
    assert_adopts(&world, "../renamed");
}

#[test]
fn work_that_was_finished_before_a_move_to_another_disk_is_used() {
    let world = with_a_worker_left();
    world.sh("cd ..; cp -a repo moved; rm -rf repo; mkdir repo");
    assert_adopts(&world, "../moved");
}

#[test]
fn stop_and_clean_reach_the_workers_of_a_renamed_repository_which_can_be_renamed_back() {
    let world = with_a_worker_left();
    rename(&world);
    assert_mentions(&world.sh("cd ../renamed; dualloop stop 2>&1"), &["Stopped"]);
    world.await_no_process();
    world.sh("cd ../renamed; dualloop clean");
    assert!(!world.sh(&format!("ls {STATE}/*")).contains("slots"));
    world.sh("cd ..; rm -r repo; mv renamed repo");
    world.dualloop("resume").exits(0);
    assert_eq!(world.read("a.txt"), "half\nagain\n");
}

#[test]
fn a_supervisor_leaves_when_its_repository_is_renamed_and_the_next_adopts_its_worker() {
    let world = World::new();
    world.plan([held("a")]);
    let run = world.start_run("");
    world.await_event("working");
    world.sh("cd ..; mv repo renamed");
    run.wait().exits(1).says(&["was moved", "dualloop resume"]);
    std::fs::create_dir(world.path("")).expect("the old path is left alone");
    world.announce("go");
    assert_eq!(world.sh("cd ../renamed; dualloop resume >&2; cat a.txt"), "a");
    assert_eq!(world.dispatches("a").len(), 1);
}

#[test]
fn a_supervisor_ends_its_workers_when_its_repository_is_deleted() {
    let world = World::new();
    world.plan([held("a")]);
    let run = world.start_run("");
    world.await_event("working");
    world.sh("rm -rf .git");
    run.wait().exits(1).says(&["deleted", "slots"]);
    world.await_no_process();
}

#[test]
fn a_linked_worktree_keeps_its_worker_when_it_and_its_main_checkout_are_moved() {
    let world = World::new();
    world.plan([
        packet("a").does(["echo half > a.txt; announce working; await go; echo rest >> a.txt"])
    ]);
    let run =
        world.spawn("git worktree add -q ../side; cd ../side; exec dualloop run ../plan.toml");
    world.await_event("working");
    run.kill();
    world.sh("git worktree move ../side ../aside");
    rename(&world);
    world.sh("cd ../renamed; git worktree repair");
    assert_adopts(&world, "../aside");
}

#[test]
fn a_new_clone_at_the_old_path_gets_other_slots_and_leaves_the_worker_to_its_owner() {
    let world = with_a_worker_left();
    rename(&world);
    world.sh("git clone -q ../renamed .; mv ../plan.toml ../first.toml");
    world.plan([packet("b").files(["**"])]);
    world.run("").exits(0);
    world.dualloop("stop").exits(0).says(&["Nothing is running"]);
    world.dualloop("clean").exits(0).says(&["unsaved"]);
    assert_ne!(world.dispatches("a")[0].folder, world.dispatches("b")[0].folder);
    assert_adopts(&world, "../renamed");
}

#[test]
fn the_idle_slots_of_an_earlier_clone_at_the_same_path_are_removed() {
    let world = World::new();
    for id in ["a", "b", "c"] {
        world.plan([packet(id)]);
        world.run("").exits(0);
        world.sh("cd ..; git clone -q repo next; rm -rf repo; mv next repo");
    }
    assert_eq!(world.sh(&format!("ls {STATE}")).lines().count(), 1);
}

#[test]
fn a_copy_leaves_the_originals_worker_alone_even_if_the_original_is_renamed() {
    let world = with_a_worker_left();
    world.sh("cp -a . ../early; cp -a . ../late; cd ../early; dualloop stop; dualloop clean");
    rename(&world);
    world.sh("cd ../late; dualloop stop; dualloop clean");
    assert_adopts(&world, "../renamed");
}

#[test]
fn a_copy_goes_on_with_its_own_plan() {
    let world = World::new();
    let asks = r#"report '{"status": "blocked", "question": "Which?"}'"#;
    world.plan([packet("a").does([asks, "echo a > a.txt"])]);
    world.commit("cp ../plan.toml .");
    world.dualloop("run plan.toml").exits(3);
    world.sh("cp -a . ../copy");
    let add = |id| {
        format!(
            r#"printf '[[packet]]\nid = "{id}"\ntask = "x"\nfiles = ["{id}.txt"]\n' >> plan.toml"#
        )
    };
    world.script("ours", &["echo x > ours.txt"]);
    world.sh(&add("theirs"));
    world.sh(&format!("cd ../copy; {}; dualloop answer a Either; dualloop resume", add("ours")));
    assert_eq!(world.sh("cd ../copy; ls *.txt"), "a.txt\nours.txt");
}

/// Leaves only what release 0.1.0 wrote to tie a state folder to its repository.
fn as_released(world: &World) {
    world.sh(&format!(
        r#"rm .git/dualloop/state-folder.json; run=$(ls {STATE}/*/logs); here=$PWD; cd {STATE}/*
           rm owner.json position.json
           printf '{{"git_dir": "%s/.git", "busy": "%s"}}' $here $run > label.json"#
    ));
}

#[test]
fn a_state_folder_of_the_first_release_is_found_in_place_and_after_a_rename_but_not_by_a_copy() {
    for is_renamed in [false, true] {
        let world = with_a_worker_left();
        as_released(&world);
        world.sh("cp -a . ../copy; cd ../copy; dualloop stop; dualloop clean");
        if is_renamed {
            rename(&world);
            world.sh("git clone -q ../renamed .; dualloop clean");
        }
        assert_adopts(&world, if is_renamed { "../renamed" } else { "." });
    }
}

#[test]
fn a_checkout_in_which_another_machine_has_a_run_is_left_alone() {
    let world = World::new();
    let claim = ".git/dualloop/machine.json";
    world.plan([packet("a")]);
    world.run("").exits(0);
    assert!(!world.path(claim).exists());

    world.write(claim, r#"{"name": "guest", "kernel": "another"}"#);
    for command in ["status", "resume"] {
        world.dualloop(command).exits(2).says(&["the machine guest has a run", claim]);
    }
    // A container, or the same machine after a restart.
    let (name, kernel) = (rustix::system::uname(), world.read("/proc/sys/kernel/random/boot_id"));
    let name = name.nodename().to_str().unwrap();
    for (name, kernel) in [("container", kernel.as_str()), (name, "earlier")] {
        world.write(claim, serde_json::json!({"name": name, "kernel": kernel}).to_string());
        world.dualloop("status").exits(0);
    }
}
