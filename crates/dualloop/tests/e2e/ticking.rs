//! A task list shows what has been merged, and nothing else in it changes.

use std::fs;

use dualloop_core::list::List;

use crate::harness::{State, World};

const OPEN: &str = "# Tasks\n\n- [ ] Write `a.txt`  \n- [ ] Write `b.txt`";
const DONE: &str = "# Tasks\n\n- [x] Write `a.txt`  \n- [x] Write `b.txt`";
const HALF: &str = "# Tasks\n\n- [x] Write `a.txt`  \n- [ ] Write `b.txt`";
const RUN: &str = "run TODO.md";

fn world_without_list() -> World {
    let world = World::new();
    let [a, b] = ids();
    world.script(&a, &["echo a > a.txt"]);
    world.script(&b, &["echo b > b.txt"]);
    world
}

fn ids() -> [String; 2] {
    let list = List::parse("TODO.md", OPEN).unwrap().unwrap().value;
    [0, 1].map(|index| list.items[index].id.clone())
}

fn world_with_list() -> World {
    let world = world_without_list();
    world.write("TODO.md", OPEN);
    world.commit("true");
    world
}

/// Asserts that the list is ticked, in one commit, and that no worker was paid twice.
#[track_caller]
fn assert_ticked(world: &World) {
    assert_eq!(world.read("TODO.md"), DONE);
    assert_eq!(world.sh("git status --porcelain"), "");
    assert_eq!(world.sh("git log --format=%s --grep '^Tick'"), "Tick off 2 tasks in TODO.md");
    assert_eq!(world.merged().len(), 2);
    assert_eq!(ids().map(|id| world.dispatches(&id).len()), [1, 1]);
}

#[test]
fn merged_tasks_are_ticked_in_a_commit_of_their_own() {
    let world = world_with_list();
    world.commit("chmod +x TODO.md");
    world.dualloop(RUN).exits(0).says(&["ticked", &format!("{} in TODO.md", ids().join(", "))]);
    assert_ticked(&world);
    assert_eq!(world.sh("git show --format=%an --name-only"), "Test User\n\nTODO.md");
    world.sh("test -x TODO.md; grep 'Ticked off: write-a' .dualloop/handoffs/*/summary.md");
    world.dualloop("resume").exits(0).says(&["complete already"]);
    world.dualloop(RUN).exits(0);
    assert_ticked(&world);
}

#[test]
fn one_byte_changes_for_each_box_however_the_list_is_stored() {
    let windows = format!("\u{feff}{}\r\n", OPEN.replacen('\n', "\r\n", 2));
    let utf16 = |order: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(order).collect();
    let rot13 = "for way in clean smudge; do git config filter.rot.$way 'tr a-z n-za-m'; done
        echo 'TODO.md filter=rot' > .gitattributes";
    for (saved, set_up) in [
        (windows.clone().into_bytes(), "true"),
        (utf16(u16::to_le_bytes), "true"),
        (utf16(u16::to_be_bytes), "true"),
        (OPEN.replace('\n', "\r\n").into_bytes(), "git config core.autocrlf true"),
        (OPEN.into(), rot13),
    ] {
        let world = world_without_list();
        world.write("TODO.md", &saved);
        world.commit(set_up);
        world.dualloop(RUN).exits(0);
        let now = fs::read(world.path("TODO.md")).unwrap();
        let changed = saved.iter().zip(&now).filter(|(old, new)| old != new);
        let changed: Vec<_> = changed.map(|(_, new)| *new).collect();
        assert_eq!((now.len(), &changed[..]), (saved.len(), &b"xx"[..]), "{set_up}");
        assert_eq!(world.sh("git status --porcelain"), "");
    }
}

#[test]
fn a_list_that_git_does_not_track_is_ticked_in_place() {
    for path in ["TODO.md", "../TODO.md"] {
        let world = world_without_list();
        world.write(path, OPEN);
        world.sh(&format!("chmod 750 {path}"));
        world.dualloop(&format!("run {path}")).exits(0).says(&["in place"]);
        assert_eq!(world.read(path), DONE);
        world.sh(&format!("test -x {path}"));
        assert_eq!(world.sh("git log --grep '^Tick'"), "");
    }
}

#[test]
fn a_run_that_partly_failed_goes_on_with_what_is_left() {
    let [_, b] = ids();
    for go_on in ["dualloop run TODO.md", &format!("dualloop retry {b}; dualloop resume")] {
        let world = world_with_list();
        world.settings("attempts = 1");
        world.script(&b, &["exit 1", "echo b > b.txt"]);
        world.dualloop(RUN).exits(1);
        assert_eq!(world.read("TODO.md"), HALF);

        world.sh(go_on);
        assert_eq!(world.read("TODO.md"), DONE);
        assert_eq!(world.merged(), ids());
        let states: Vec<_> = world.status().packets.iter().map(|packet| packet.state).collect();
        assert_eq!(states, [State::Done; 2]);
    }
}

#[test]
fn nothing_is_ticked_before_it_is_merged() {
    let world = world_with_list();
    world.dualloop("run TODO.md --no-merge").exits(0);
    assert_eq!(world.read("TODO.md"), OPEN);
    world.dualloop("resume --merge").exits(0);
    assert_ticked(&world);
}

#[test]
fn uncommitted_changes_put_the_tick_off() {
    let world = world_with_list();
    let edited = OPEN.replace("Tasks", "Tasks\n\nMine");
    world.write("TODO.md", &edited);
    world.dualloop(RUN).exits(0).says(&["not ticked", "Commit or stash"]);
    assert_eq!(world.read("TODO.md"), edited);

    world.sh("git stash -q");
    world.dualloop(RUN).exits(0);
    assert_ticked(&world);
}

#[test]
fn a_tick_must_break_no_check_that_passed_before() {
    let world = world_with_list();
    world.settings("project.checks = ['! grep -qi \"x] \" TODO.md']");
    world.dualloop(RUN).exits(0).says(&["not ticked", "grep -qi"]);
    assert_eq!(world.read("TODO.md"), OPEN);

    world.commit("mkdir tests; echo false > tests/old");
    world.settings("project.checks = ['tap']");
    world.dualloop(RUN).exits(0);
    assert_ticked(&world);
}

#[test]
fn an_item_reworded_while_the_tick_is_checked_is_done_again_before_it_is_ticked() {
    let world = world_with_list();
    let hold = "if grep -qi \"x] \" TODO.md; then announce working; await go; fi";
    world.settings(&format!("project.checks = ['{hold}']"));
    let run = world.start(RUN);
    world.await_event("working");
    world.commit("sed -i 's/Write .b/Delete `b/' TODO.md");
    world.announce("go");
    run.wait().exits(0);
    assert!(world.read("TODO.md").contains("- [x] Delete `b"));
    let subjects = world.sh("git log --format=%s");
    assert!(subjects.contains("Delete `b") && !subjects.contains("Write `b"), "{subjects}");
}

#[test]
fn a_story_passes_unless_its_text_has_changed_under_the_same_id() {
    let stories = |second: &str, passes: bool| {
        format!(
            r#"{{"userStories": [
              {{"id": "US-1", "title": "Write `US-1.txt`", "priority": 1, "passes":   {passes}}},
              {{"id": "US-2", "title": "{second} `US-2.txt`", "priority": 2, "passes": false}}]}}"#
        )
    };
    let world = World::new();
    world.write("../prd.json", stories("Write", false));
    world.dualloop("run ../prd.json --no-merge").exits(0);
    world.settings("project.checks = ['announce working; await go']");
    let run = world.start("merge");
    world.await_event("working");
    world.write("../prd.json", stories("Delete", false));
    world.announce("go");
    run.wait().exits(0).says(&["Left open", "merged task: US-2"]);
    assert_eq!(world.read("../prd.json"), stories("Delete", true));
}

#[test]
fn each_tools_list_is_run_and_ticked_in_its_own_way() {
    let kiro = "- [ ] 1. Store\n  - [ ] 1.1 Write 1.1.txt\n    - _Requirements: 8.1_\n";
    let master = r#"{"master": {"tasks": [{"id": 7, "title": "Store", "status": "pending",
        "subtasks": [{"id": 1, "title": "Write 7.1.txt", "status": "pending"}]}]}}"#;
    let beads = r#"{"id": "bd-1", "title": "Write bd-1.txt", "status": "open"}"#;
    let world = World::new();
    for (path, id, text) in [
        ("specs/1/tasks.md", "T001", "# Tasks: Shop\n- [ ] T001 [P] Write T001.txt\n"),
        (".kiro/specs/shop/tasks.md", "1.1", kiro),
        (".taskmaster/tasks/tasks.json", "7.1", master),
        (".beads/issues.jsonl", "bd-1", beads),
    ] {
        world.write(path, text);
        world.commit("true");
        world.script(id, &[format!("echo made > {id}.txt")]);
        world.sh(&format!("dualloop run {path} && dualloop run {path}"));
        assert_eq!(world.read(&format!("{id}.txt")), "made\n");
        assert_eq!(world.read(path), text.replace("[ ]", "[x]").replace("pending", "done"));
        let [dispatch] = &world.dispatches(id)[..] else { panic!("{id} was not done once") };
        assert!(dispatch.packet.contains(path), "{}", dispatch.packet);
    }
}

#[test]
fn the_same_line_in_another_list_is_other_work() {
    let world = World::new();
    world.script("T001", &["echo x >> a.txt"]);
    for folder in ["one", "two"] {
        world.write(&format!("{folder}/tasks.md"), "- [ ] T001 Extend a.txt\n");
    }
    world.commit("true");
    world.sh("cd one; dualloop plan --from tasks.md -o ../../one.toml");
    world.dualloop("run ../one.toml").exits(0);
    world.sh("cd two; dualloop run tasks.md");
    assert_eq!(world.read("a.txt"), "x\nx\n");
    assert_eq!(world.sh("cat one/tasks.md two/tasks.md | grep -c 'x] T001'"), "2");

    // Opened again, each is known as merged, whichever way it is reached.
    world.commit("sed -i 's/x]/ ]/' */tasks.md");
    world.sh("dualloop run one/tasks.md && dualloop run two/tasks.md");
    assert_eq!(world.dispatches("T001").len(), 2);
}

#[test]
fn a_story_with_a_new_criterion_is_done_again() {
    let world = World::new();
    world.settings("reviewer = 'none'");
    world.script("US-1", &["echo x >> a.txt"]);
    for criteria in [r#""One""#, r#""One", "Two""#] {
        let story = r#""id": "US-1", "title": "Extend a.txt", "passes": false"#;
        let list =
            format!(r#"{{"userStories": [{{{story}, "acceptanceCriteria": [{criteria}]}}]}}"#);
        world.write("../prd.json", &list);
        world.dualloop("run ../prd.json").exits(0);
        assert_eq!(world.read("../prd.json"), list.replace("false", "true"));
    }
    assert_eq!(world.read("a.txt"), "x\nx\n");
}

/// Where a test already fails, the tick follows the merge. Otherwise it is merged with the work.
fn killed_at(point: &str, test: &str) -> World {
    let world = world_with_list();
    world.commit(&format!("mkdir tests; echo {test} > tests/one"));
    world.settings("project.checks = 'tap'");
    let run = world.spawn(&format!("DUALLOOP_FAILPOINT={point} exec dualloop {RUN}"));
    assert_eq!(run.wait().code(), None, "{point}");
    world
}

#[test]
fn a_kill_between_merge_and_tick_is_recovered() {
    let points = "after-merge:1 before-tick:1 after-tick:1 before-merge:2 fast-forwarded:2 \
                  after-merge:2";
    for (point, go_on) in points.split(' ').flat_map(|point| [(point, "resume"), (point, RUN)]) {
        let world = killed_at(point, "false");
        world.dualloop(go_on).exits(0);
        assert_ticked(&world);
    }
}

#[test]
fn a_kill_is_recovered_when_the_tick_goes_with_the_work() {
    for point in ["after-recheck:1", "before-merge:1", "fast-forwarded:1", "after-merge:1"] {
        let world = killed_at(point, "true");
        world.dualloop("resume").exits(0);
        assert_ticked(&world);
    }
}

#[test]
fn resume_finishes_a_half_written_list() {
    let world = killed_at("before-merge:2", "false");
    world.sh(
        "git show $(git for-each-ref --format='%(refname)' 'refs/dualloop/*/candidate'):TODO.md \
              | head -c 40 > TODO.md",
    );
    world.dualloop("resume").exits(0);
    assert_ticked(&world);
}

#[test]
fn a_checkpoint_starts_no_worker_and_is_ticked_only_if_the_checks_pass() {
    for (test, mark) in [("true", "x"), ("false", " ")] {
        let world = World::new();
        world.write("tasks.md", "- [ ] 1.1 Write `1.1.txt`\n- [ ] 1.2 Run the tests\n");
        world.commit(&format!("mkdir tests; echo {test} > tests/one"));
        world.settings("project.checks = 'tap'");
        world.dualloop("run tasks.md").exits(0);

        let expected = format!("- [x] 1.1 Write `1.1.txt`\n- [{mark}] 1.2 Run the tests\n");
        assert_eq!((world.read("tasks.md"), world.dispatches("1.2").len()), (expected, 0));
    }
}

#[test]
fn a_checkpoint_is_ticked_when_nothing_else_is_open() {
    let world = World::new();
    world.write("tasks.md", "- [x] 1.1 Write it\n- [ ] 1.2 Run the tests\n");
    world.commit("mkdir tests; echo true > tests/one");
    world.settings("project.checks = 'tap'");
    world.dualloop("run tasks.md").exits(0).says(&["1.2 in tasks.md"]);
    assert_eq!(world.sh("git show HEAD:tasks.md"), "- [x] 1.1 Write it\n- [x] 1.2 Run the tests");
}
