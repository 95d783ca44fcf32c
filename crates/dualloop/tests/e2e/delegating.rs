//! `delegate`: one task from the command line.

use crate::harness::World;

/// The packet's id is not known beforehand, so the script is the agent itself.
fn world_whose_agent(script: &str) -> World {
    let world = World::new();
    world.commit("mkdir src; echo old > src/lib.txt");
    world.settings(&format!("agent = 'own'\nagents.own.command = ['sh', '-ec', {script:?}]"));
    world
}

#[test]
fn files_start_at_the_current_folder_and_checks_at_the_root() {
    let world = world_whose_agent("echo new > src/lib.txt; echo new > README");
    world.sh("cd src; dualloop delegate Renew --file lib.txt ../README --check 'grep new README'");

    assert_eq!(world.sh("cat README src/lib.txt"), "new\nnew");
    assert_eq!(world.merged().len(), 1);
}

#[test]
fn the_same_task_is_done_each_time_that_it_is_given() {
    let world = world_whose_agent("echo more >> README");
    for task in ["Extend", "Extend", "'Extend again'"] {
        world.dualloop(&format!("delegate {task} --file README")).exits(0);
    }

    assert_eq!(world.read("README"), "hello\nmore\nmore\nmore\n");
}

#[test]
fn a_task_is_done_again_after_the_user_merged_its_last_run_by_hand() {
    let world = world_whose_agent("echo more >> README");
    world.dualloop("delegate Extend --file README --no-merge").exits(0);
    world.sh(&format!("git merge -q {}", world.status().branch.unwrap()));
    world.dualloop("delegate Extend --file README").exits(0);

    assert_eq!(world.read("README"), "hello\nmore\nmore\n");
}

#[test]
fn resume_does_not_take_an_earlier_delegation_for_this_one() {
    let world = world_whose_agent("echo more >> README");
    world.dualloop("delegate Extend --file README").exits(0);
    world.dualloop("delegate Extend --file README --no-merge").exits(0);
    world.dualloop("resume --merge").exits(0);

    assert_eq!(world.read("README"), "hello\nmore\nmore\n");
}

#[test]
fn every_check_must_pass() {
    let world = world_whose_agent("echo new > README");
    world.dualloop("delegate Renew --file README --check true --check 'grep old README'").exits(1);

    assert_eq!(world.read("README"), "hello\n");
}

#[test]
fn a_file_outside_the_repository_is_refused() {
    let world = world_whose_agent("true");
    world.dualloop("delegate Escape --file ../notes").exits(2).says(&["../notes", "outside"]);

    assert_eq!(world.status().run, None);
}

#[test]
fn a_glob_with_a_closing_slash_covers_what_is_in_those_folders() {
    let world = world_whose_agent("mkdir -p src/deep; echo new > src/deep/lib.txt");
    world.dualloop("delegate Deepen --file 'src/*/'").exits(0);

    assert_eq!(world.read("src/deep/lib.txt"), "new\n");
}
