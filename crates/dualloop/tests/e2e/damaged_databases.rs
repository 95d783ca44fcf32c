//! A lost database loses no worker's files, and a damaged one is reported with a remedy.

use crate::actions::sender;
use crate::harness::{World, packet};
use crate::moved_repository::{in_the_slot, with_a_worker_left};

#[test]
fn a_run_after_the_journal_was_lost_ends_the_old_worker_and_keeps_its_files() {
    let empty = "for file in .git/dualloop/journal.db*; do : > $file; done";
    for loss in [empty, "rm .git/dualloop/journal.db*", "rm -r .git/dualloop"] {
        let world = with_a_worker_left();
        world.sh(loss);
        let slots = world.dispatches("a")[0].folder.replace("/slot-1", "");
        world.dualloop("status").exits(0).says(&["lost track"]);
        world.dualloop("doctor").exits(0).says(&["lost track"]);
        world.plan([packet("b").files(["**"])]);
        world.run("").exits(0).says(&[&slots]);
        world.await_no_process();
        world.dualloop("clean").exits(0).says(&["unsaved"]);
        assert_eq!(in_the_slot(&world), "half");
        assert!(!world.path("a.txt").exists());
    }
}

#[test]
fn a_restored_journal_does_not_take_another_packets_files_for_its_own() {
    let world = with_a_worker_left();
    world.sh("cp -a . ../backup");
    world.dualloop("stop").exits(0);
    world.sh("mv ../plan.toml ../first.toml");
    world.plan([packet("b").does(["echo other > a.txt; announce second; await never"])]);
    let run = world.start_run("");
    world.await_event("second");
    run.kill();

    world.sh("cd ..; rm -rf repo; mv backup repo; mv first.toml plan.toml");
    world.dualloop("resume").exits(0).says(&["lost track"]);
    assert_eq!(world.read("a.txt"), "again\n");
    assert_eq!(in_the_slot(&world), "other");
}

/// Follows the advice in a message.
fn set_aside(world: &World, message: &str) {
    world.sh(message.split('`').find(|part| part.starts_with("mv ")).unwrap());
}

#[test]
fn every_command_names_a_damaged_journal_and_stop_still_ends_the_workers() {
    let world = with_a_worker_left();
    world.sh("rm .git/dualloop/journal.db-*; echo 'no database at all' > .git/dualloop/journal.db");
    let mut said = String::new();
    for command in ["doctor", "status", "show a", "resume", "run ../plan.toml", "clean", "stop"] {
        said = world.dualloop(command).exits(1).says(&["journal.db is damaged", "`mv "]).stderr;
    }
    world.await_no_process();
    set_aside(&world, &said);
    world.run("").exits(0);
    assert_eq!(in_the_slot(&world), "half");
}

#[test]
fn a_garbled_event_is_found_too() {
    let world = World::new();
    world.plan([packet("a")]);
    world.run("").exits(0);
    let journal = rusqlite::Connection::open(world.path(".git/dualloop/journal.db")).unwrap();
    journal.execute("UPDATE events SET event = '{' WHERE seq = 2", []).unwrap();
    for command in ["doctor", "show a"] {
        world.dualloop(command).exits(1).says(&["journal.db is damaged", "`mv "]);
    }
}

#[test]
fn each_of_the_other_databases_is_named_by_doctor_and_by_a_command_that_meets_it() {
    let world = World::new();
    world.settings("[actions.send]\ncommand = 'echo once >> ../sent'\nconfirm = false");
    world.plan([sender("a", "send", "")]);
    world.run("").exits(0);
    for (file, command) in [("learning", "lessons"), ("tasks", "daemon"), ("actions", "resume")] {
        world.write(&format!(".git/dualloop/{file}.db"), "no database at all");
        let damage = format!("{file}.db is damaged");
        world.dualloop("doctor").exits(1).says(&[&damage]);
        set_aside(&world, &world.dualloop(command).exits(1).says(&[&damage]).stderr);
    }
    world.dualloop("doctor").exits(0);
    world.dualloop("resume").exits(3).says(&["dualloop approve"]);
    assert_eq!(world.read("../sent"), "once\n");
}
