//! A Markdown task list used in place of a plan.

use crate::harness::{World, assert_mentions};

#[test]
fn a_finished_list_starts_no_run() {
    let world = World::new();
    world.commit("echo '- [x] T001 Write a.txt' > TODO.md");
    world.dualloop("run TODO.md").exits(0).says(&["Nothing is open"]);
    world.dualloop("resume").exits(2).says(&["no run to resume"]);
}

#[test]
fn a_list_that_was_finished_by_hand_still_merges_what_has_landed() {
    let world = World::new();
    world.commit(r"printf -- '- [ ] T001 Write a.txt\n- [ ] T002 Write b.txt\n' > TODO.md");
    world.script("T001", &["echo a > a.txt"]);
    world.script("T002", &[r#"report '{"status": "blocked"}'"#]);
    world.dualloop("run TODO.md --no-merge").exits(3);
    assert!(world.merged().is_empty());

    world.commit(r"printf -- '- [x] T001 Write a.txt\n- [x] T002 Write b.txt\n' > TODO.md");
    world.dualloop("run TODO.md").exits(0);
    assert_eq!(world.read("a.txt"), "a\n");
    assert_mentions(&world.sh("cat .dualloop/handoffs/*/summary.md"), &["merged into main"]);
}

#[test]
fn a_name_without_its_folder_is_found_in_the_repository() {
    let world = World::new();
    world.commit("mkdir cmd; touch a.go cmd/a.go cmd/b.go; echo '- [ ] Fix a.go, b.go' > TODO.md");
    world.dualloop("check TODO.md").exits(0).says(&["starts with: a.go, b.go, cmd/b.go\n"]);
}

#[test]
fn a_finished_list_makes_no_plan() {
    let world = World::new();
    world.commit("echo '- [x] Write a.txt' > TODO.md");
    world.dualloop("plan --from TODO.md -o new.toml").exits(0).says(&["Nothing is open"]);
    assert_eq!(world.sh("git status --porcelain"), "");
}

#[test]
fn a_file_that_is_nearly_a_list_gets_a_hint() {
    let world = World::new();
    world.commit("echo '- Fix a.py' > TODO; touch empty");
    for (command, advice) in [
        ("check TODO", "`- [ ]`"),
        ("run empty", "`- [ ]`"),
        ("plan TODO", "plan --from TODO"),
        ("run 'Add CSV export'", "--goal 'Add CSV export'"),
    ] {
        world.dualloop(command).exits(2).says(&[advice]);
    }
    assert!(world.dispatches("planner").is_empty());
}
