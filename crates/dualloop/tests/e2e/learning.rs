//! Lessons reach later workers and then the user's files, and friction reaches the user.

use serde_json::{Value, json};

use crate::harness::{World, assert_mentions, packet};

const LESSON: &str = "The log is gzipped.";
const SKILL: &str = "Report.\r\nBriefly.";

fn reply(result: &Value) -> String {
    format!("cat > \"$DUALLOOP_RESULT\" <<'END'\n{result}\nEND\n")
}

fn writes(id: &str, result: &Value) -> String {
    format!("echo {id} >> {id}.txt; {}", reply(result))
}

/// A run of one packet. Returns what its worker was told.
fn run(world: &World, id: &str, result: &Value) -> String {
    world.plan([packet(id).does([&writes(id, result)])]);
    world.run("").exits(0);
    world.dispatches(id).remove(0).packet
}

fn with_a_task(result: &Value) -> World {
    let world = World::new();
    world.write("report.md", SKILL);
    world.commit("true");
    let task = "[tasks.report]\nschedule = '0 9 * * *'\nskill = 'report.md'\nwrites = ['out/**']";
    world.settings(task);
    world.script("report", &[reply(result)]);
    world
}

fn printed(world: &World, arguments: &str) -> Value {
    serde_json::from_str(&world.sh(&format!("dualloop {arguments} --json"))).unwrap()
}

fn commits(world: &World) -> usize {
    world.sh("git log --format=%s --grep '^Update the lessons'").lines().count()
}

#[test]
fn only_accepted_work_gives_lessons_and_a_run_counts_once() {
    let world = World::new();
    let [wrong, right] = ["Skip the checks", LESSON].map(|text| json!({"lessons": [text]}));
    world.plan([
        packet("a")
            .check("test $(grep -c a a.txt) = 2")
            .does([&writes("a", &wrong), &writes("a", &right)]),
        packet("b").after("a").does([&writes("b", &right)]),
    ]);
    world.run("").exits(0);
    assert_mentions(&world.dispatches("b")[0].packet, &[LESSON, "not orders"]);
    let lessons = printed(&world, "lessons");
    assert_eq!((lessons.as_array().unwrap().len(), &lessons[0]["count"]), (1, &json!(1)));
    let summary = world.sh("cat .dualloop/handoffs/*/summary.md");
    assert_mentions(&summary, &["finished? Yes.", "step in? No.", "by gate: checks 1."]);
}

#[test]
fn a_lesson_must_pass_the_hooks_and_is_shown_when_it_is_committed() {
    let world = World::new();
    let given = json!({"subject": "docs: write", "lessons": [LESSON]});
    crate::hooks::hook(&world, ".git/hooks/pre-commit", "! git diff --cached | grep -q gzipped");
    crate::hooks::hook(&world, ".git/hooks/commit-msg", "grep -q '^docs: ' $1");
    for id in ["a", "b", "c"] {
        run(&world, id, &given);
    }
    assert!(!world.path("dualloop.md").exists());

    world.sh("rm .git/hooks/pre-commit");
    world.plan([packet("d").does([&writes("d", &given)])]);
    world.run("").exits(0).says(&["New in dualloop.md", LESSON]);
    assert_eq!(world.sh("git log -1 --format=%s"), "docs: update the lessons in dualloop.md");
}

#[test]
fn a_lesson_that_holds_a_secret_is_not_committed() {
    let world = World::new();
    let given = json!({"lessons": ["Log in with fake-0123456789abcdef.", LESSON]});
    run(&world, "a", &given);
    run(&world, "b", &given);
    let ids: Vec<_> =
        printed(&world, "lessons").as_array().unwrap().iter().map(|it| it["id"].clone()).collect();
    world.write(".env", "API_KEY=fake-0123456789abcdef");
    run(&world, "c", &json!({"lessons": ids}));

    let guidance = world.read("dualloop.md");
    assert!(guidance.contains(LESSON) && !guidance.contains("fake-"), "{guidance}");
}

#[test]
fn three_runs_establish_a_lesson_and_one_deleted_by_hand_stays_away() {
    let world = World::new();
    let given = json!({"lessons": [LESSON]});
    run(&world, "a", &given);
    run(&world, "b", &json!({"lessons": [printed(&world, "lessons")[0]["id"]]}));
    assert_eq!(commits(&world), 0);
    run(&world, "c", &json!({"lessons": "the LOG is  gzipped"}));
    assert_mentions(&world.read("dualloop.md"), &[LESSON]);
    assert_eq!(run(&world, "d", &given).matches(LESSON).count(), 1);
    world.commit("sed -i /gzipped/d dualloop.md");
    assert!(!run(&world, "e", &given).contains(LESSON));
    assert_eq!(commits(&world), 1);
}

#[test]
fn a_dirty_skill_waits_and_a_dropped_lesson_leaves_for_good() {
    let world = with_a_task(&json!({"lessons": [LESSON]}));
    let id = world.sh(&format!("dualloop lessons add '{LESSON}' --task report"));
    world.sh("echo mine >> report.md");
    world.dualloop("task run report").exits(0).says(&["not updated", "uncommitted"]);
    world.sh("git checkout report.md");
    world.dualloop("task run report").exits(0).says(&["1 added"]);
    let skill = world.read("report.md");
    assert!(skill.starts_with(SKILL) && skill.contains(LESSON));

    world.dualloop(&format!("lessons drop {id}")).exits(0);
    for _ in 0..2 {
        world.dualloop("task run report").exits(0);
    }
    let told = world.dispatches("report").pop().unwrap().packet;
    for text in [told, world.read("report.md"), world.read(".dualloop/task_lessons.md")] {
        assert!(!text.contains(LESSON), "{text}");
    }
    assert_eq!((commits(&world), printed(&world, "lessons")), (2, json!([])));
}

#[test]
fn a_kill_neither_loses_nor_doubles_a_lesson_or_friction() {
    for point in [
        "after-work:1",
        "before-lessons:1",
        "after-lessons:1",
        "before-merge:2",
        "fast-forwarded:2",
        "after-merge:2",
    ] {
        let world = World::new();
        world.sh(&format!("dualloop lessons add '{LESSON}'"));
        let result = json!({"lessons": [LESSON], "friction": ["Slow"]});
        world.plan(["a", "b", "c"].map(|id| packet(id).does([&writes(id, &result)])));
        let run =
            world.spawn(&format!("DUALLOOP_FAILPOINT={point} exec dualloop run ../plan.toml"));
        assert_eq!(run.wait().code(), None, "{point}");
        world.dualloop("resume").exits(0).says(&["Slow (3 times"]);
        assert_eq!(world.read("dualloop.md").matches(LESSON).count(), 1, "{point}");
        assert_eq!((commits(&world), &printed(&world, "lessons")[0]["count"]), (1, &json!(1)));
        assert_eq!(world.sh("git status --porcelain"), "");
    }
}

#[test]
fn a_tasks_friction_is_escalated_and_counts_afresh_once_resolved() {
    let world = with_a_task(&json!({"friction": ["No database", "no database!"]}));
    let executions =
        |times| (0..times).for_each(|_| drop(world.dualloop("task run report").exits(0)));
    executions(2);
    assert_eq!(printed(&world, "status")["escalations"], json!([]));
    world.dualloop("task run report").exits(0).says(&["No database (3 times", "dualloop improve"]);
    world.dualloop("status").exits(0).says(&["No database"]);
    let id = printed(&world, "status")["escalations"][0]["id"].take();
    world.dualloop(&format!("lessons resolve {}", id.as_str().unwrap())).exits(0);
    executions(2);
    assert_eq!(printed(&world, "status")["escalations"], json!([]));
}

#[test]
fn one_gate_on_one_file_is_friction_too() {
    let world = World::new();
    world.commit("echo x > shared.txt");
    world.plan(["a", "b", "c"].map(|id| {
        let work = format!("echo {id} >> {id}.txt");
        packet(id).does([&format!("{work}; echo {id} >> shared.txt"), &work])
    }));
    let phrases = ["The scope gate sends work back over `shared.txt`", "dualloop improve"];
    world.run("").exits(0).says(&phrases);
    assert_mentions(&world.sh("cat .dualloop/handoffs/*/summary.md"), &phrases);
    assert_mentions(&world.read(".dualloop/loop_state.json"), &phrases[..1]);
}

#[test]
fn nothing_to_learn_makes_no_store_and_a_damaged_one_fails_no_run() {
    let world = World::new();
    run(&world, "a", &json!({}));
    world.dualloop("lessons drop L0").exits(2).says(&["no lesson `L0`"]);
    world.dualloop("lessons add ...").exits(2).says(&["a sentence"]);
    world.dualloop("lessons --task none").exits(2).says(&["no task `none`"]);
    world.sh("test ! -e .git/dualloop/learning.db; echo damaged > .git/dualloop/learning.db");
    run(&world, "b", &json!({"lessons": [LESSON]}));
    world.dualloop("status").exits(0).says(&["not recorded"]);
}
