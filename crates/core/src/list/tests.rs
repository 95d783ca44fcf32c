//! Tests of Markdown lists, as people and their tools write them.

use proptest::prelude::*;

use super::*;
use crate::base::scope::tests::seeded;

fn list(text: &str) -> List {
    List::parse("tasks.md", text).unwrap().unwrap().value
}

fn warnings(text: &str) -> String {
    List::parse("tasks.md", text).unwrap().unwrap().warnings.to_string()
}

fn error(text: &str) -> String {
    let parsed = List::parse("tasks.md", text).unwrap();
    parsed
        .and_then(|list| list.value.plan("tasks.md", &ListContext::default()))
        .unwrap_err()
        .to_string()
}

fn ids(text: &str) -> Vec<String> {
    list(text).items.into_iter().map(|item| item.id).collect()
}

/// Each packet as `id<after,after`.
fn order(text: &str) -> String {
    let packets = list(text).plan("tasks.md", &ListContext::default()).unwrap().plan.packets;
    let show = |packet: &crate::plan::Packet| {
        let after: Vec<_> = packet.after.iter().map(|id| id.as_str()).collect();
        format!("{}<{}", packet.id, after.join(","))
    };
    packets.iter().map(show).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_plan_is_not_a_list_even_with_boxes_or_errors() {
    let plan = "[[packet]]\nid = 'a'\nfiles = 'a'\ntask = '''\n- [ ] one\n'''\n";
    for text in [plan, &format!("{plan}oops"), "# Notes\n- [a](b)\n", ""] {
        assert!(List::parse("TODO.md", text).is_none(), "{text}");
    }
    assert_eq!(ids(&format!("- [ ] Read this\n```toml\n{plan}```\n")).len(), 1);
}

#[test]
fn every_way_to_type_a_box_gives_the_same_plan_and_can_be_ticked() {
    let clean = list("- [ ] Fix a.py\n- [ ] Fix b.py\n").plan("", &ListContext::default()).unwrap();
    for text in [
        "* [] Fix a.py\n +\t[  ]\tFix b.py",
        "> - [ ] Fix a.py\n> -[ ]Fix b.py\n",
        "-\u{a0}[\u{a0}]\u{a0}Fix\u{a0}a.py\n[ ] Fix b.py <!-- c.py -->\n",
        "---\ntitle: x\n---\n    - [~] Fix a.py ~3d #bug @me\n    - [-] Fix b.py\n- [v] Old\n",
        "- [ ] Fix a.py\n<!--\n- [ ] Not now\n-->\n1) [ ] Fix b.py\n```\nnever closed",
    ] {
        let read = list(text);
        assert_eq!(read.plan("", &ListContext::default()).unwrap(), clean, "{text}");
        let ticked = read.ticked(text, &[clean.plan.packets[0].id.as_str()]);
        assert_eq!(
            list(&ticked).plan("", &ListContext::default()).unwrap().plan.packets,
            clean.plan.packets[1..]
        );
    }
}

#[test]
fn no_open_box_is_dropped_without_a_warning() {
    for (text, cause) in [
        ("- [ ] a\n```\n- [ ] b\n```", "block of code"),
        ("- [ ] a\n<!-- - [ ] b -->", "comment"),
        ("- [ ] a\n\n| [ ] | b |", "looks like an open box"),
        ("- [ ] a\n- [@] b", "looks like an open box"),
        ("- [ ] a\n- [ ]", "no text"),
        ("- [ ] b\n### Task 1\n- [ ] a", "no `Task N` heading"),
        ("- [ ] T001 a\n- [ ] T002 b\n- [ ] c", "no id"),
        ("### Task 1\n- [ ] a\n### Task 2\nProse\n### Task 3\n- [ ] c", "has no box"),
        ("- [ ] T001 a\n- T002 b", "has no box"),
        ("- [ ] 1. a\n- [x] 1.1 b", "all the parts"),
        ("- [ ] 1. a\n- [ ] 2. Checkpoint - all is well", "checkpoint"),
    ] {
        assert!(warnings(text).contains(cause), "{text}");
    }
    assert_eq!(warnings("- [ ] T001 Parse `[ ]`\n\n- [P] means parallel\n- T001 is first"), "");
    assert_eq!(warnings("## Iteration 1\n### Task 1\n- [ ] a"), "");
}

#[test]
fn each_error_names_its_cause() {
    for (text, cause) in [
        ("- [ ] a\n```\n- [ ] b", "never ends"),
        ("- [ ] a\n<!--\n- [ ] b", "never ends"),
        ("☐ a", "no box in this file is a task"),
        ("- [ ] T001 a\n- [ ] T001 b", "already used on line 1"),
        ("- [ ] T001 a (depends on T002)\n- [ ] T002 b", "`T001` after `T002` after `T001`"),
        (&"- [ ] a\n".repeat(10_001), "the most is 10000"),
    ] {
        assert!(error(text).contains(cause), "{cause}: {}", error(text));
    }
}

#[test]
fn ids_survive_ticking_and_reordering() {
    let (a, b) = ("## A\n- [ ] Test it\n- [ ] 直す\n", "## B\n- [ ] Test it\n- [ ] Test it\n");
    let mut moved = ids(&format!("{b}{}", a.replace("[ ]", "[x]")));
    moved.rotate_left(2);
    assert_eq!(ids(&format!("{a}{b}")), moved);
    assert_eq!(moved.iter().collect::<BTreeSet<_>>().len(), 4);
}

#[test]
fn nested_boxes_and_those_under_a_task_heading_are_steps() {
    for text in ["- [ ] Task 1\n\t- [x] one\n\t- [ ] two\n", "### Task 1\n- [x] one\n- [ ] two\n"] {
        let read = list(text);
        let [item] = &read.items[..] else { panic!("{read:?}") };
        assert_eq!((&*item.task, &*item.criteria.concat()), ("Task 1\n- one\n- two", "two"));
        assert_eq!(read.ticked(text, &[&item.id]), text.replace("[ ]", "[x]"));
    }
}

#[test]
fn only_numbered_boxes_wait_for_each_other() {
    let read = list("- [ ] a\n- [ ] b\n1. [ ] c\n2. [x] d\n3. [ ] e\n");
    let after: Vec<_> = read.items.iter().map(|item| item.after.concat()).collect();
    assert_eq!(after, ["", "", "", "", &read.items[2].id]);
    assert_eq!(read.plan("", &ListContext::default()).unwrap().unplaced.len(), 4);
}

#[test]
fn stories_run_side_by_side_between_the_foundation_and_the_polish() {
    let text = "## Phase 1\n- [ ] T001 a\n- [X] T002 b\n\
        ## Phase 2\n- [ ] T003 [P] [US1] c\n- [ ] T003a [P] [US1] d\n- [ ] T004 [US1] e\n\
        ## Phase 3\n- [ ] **T005** [US2] f (depends on T002-T003)\n## Phase 4\n- [ ] T006 g\n";
    assert_eq!(
        order(text),
        "T001< T003<T001 T003a<T001 T004<T003,T003a T005<T003,T001 T006<T004,T005"
    );
}

const KIRO: &str = "- [ ] 1. Store\n- [-] 1.1 (P) a\n  - _Requirements: 8.1_\n- [ ] 1.2 (P) b\n\
    - [ ]* 1.3 c\n- [ ] 2. Checkpoint: tests pass\n- [ ] 3. d\n  - _Depends: 1.2_\n";

#[test]
fn kiro_follows_its_order_or_its_waves() {
    assert_eq!(order(KIRO), "1.1< 1.2< 1.3<1.1,1.2 3<1.2,1.1");
    let waves = r#"{"waves": [{"wave": 2, "tasks": ["1.1", 3]}, {"wave": 1, "tasks": ["1.2"]}]}"#;
    assert_eq!(order(&format!("```json\n{waves}\n```\n{KIRO}")), "1.1<1.2 1.2< 1.3<1.2 3<1.2");
}

#[test]
fn a_parent_is_ticked_with_its_last_required_child() {
    let first = list(KIRO).ticked(KIRO, &["1.2"]);
    assert_eq!(first, KIRO.replace("[ ] 1.2", "[x] 1.2"));
    let both = first.replace("[-]", "[x]").replace("[ ] 1. ", "[x] 1. ");
    assert_eq!(list(&first).ticked(&first, &["1.1"]), both);
    assert_eq!(list(KIRO).ticked(KIRO, &["1.1", "1.2"]), both);
}

#[test]
fn only_what_is_surely_a_path_is_taken() {
    for (prose, expected) in [
        ("Fix `calc.py:12`, **src/a.rs** and (docs/b.md).", "calc.py src/a.rs docs/b.md"),
        (
            "In tests/, `src/auth`, src/**/*.ts and the Makefile",
            "tests src/auth src/**/*.ts Makefile",
        ),
        (r"Add app/(shop)/[id]/page.tsx and `lib\a.dart`", "app/(shop)/[id]/page.tsx lib/a.dart"),
        ("Fill __init__.py and _config.yml", "__init__.py _config.yml"),
        ("在src/a.py中", "src/a.py"),
        ("Use Node.js v1.2.3 and/or React/Next.js, e.g. for I/O or CI/CD", ""),
        ("See https://example.com/a.html, example.com/b.js and [it](c.md)", ""),
        ("Call `res.json`, user.save(), data.json() and `GET /api/a.json` on `origin/main`", ""),
        ("Run `./test.sh`, `python a.py` and `./...` per docs/a.md and plan.md", ""),
        ("Not /etc/a.conf, ../a.py, ~/a.py or\n```\nimport a.py\n```", ""),
    ] {
        assert_eq!(named(prose, &ListContext::default()), expected, "{prose}");
    }
}

fn named(prose: &str, context: &ListContext) -> String {
    let found = paths::named_in([prose], context);
    found.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_named_file_is_owned_however_it_is_written() {
    let tracked = ["calc.py", "build", "tests/t.py", "ops/x.hcl", "s/1/plan.md", "s/2/plan.md"];
    let context = ListContext::new(Some("s/1/tasks.md"), tracked);
    for (prose, expected) in [
        ("@src/foo.py, [the calc](calc.py), LICENSE", "src/foo.py calc.py LICENSE"),
        ("src/{a,b}.py and `{c, d}.rs`", "src/a.py src/b.py c.rs d.rs"),
        ("request.py, response.py, _calc.py_.", "request.py response.py calc.py"),
        ("`tests/unit`, `infra/main.hcl`, x.hcl", "tests/unit infra/main.hcl x.hcl ops/x.hcl"),
        ("`bin/deploy`, `docs/my notes.md`, a.py", "bin/deploy docs/my notes.md a.py"),
        ("`design.md`, `plan.md`, build, a.py", "design.md s/1/plan.md build a.py"),
        ("Create `chart.js` and a.py with Node.js", "chart.js a.py"),
        ("Make tests/ (unit/, e2e/ (web/)) and docs/", "tests docs"),
        ("a.py, `@types/node`, `origin/main`, `bin/x -v b.py`; see [the calc](calc.py)", "a.py"),
        ("Add tests and build it with `net/http`", ""),
    ] {
        assert_eq!(named(prose, &context), expected, "{prose}");
    }
}

#[test]
fn a_task_says_where_it_is_from_and_owns_none_of_that() {
    let context = ListContext::new(Some("s/1/tasks.md"), ["s/1/tasks.md", "s/1/spec.md"]);
    for (item, document) in [("T001 Fix a.py", "spec.md"), ("1. Fix a.py", "requirements.md")] {
        let read = list(&format!("# About b.py\n- [ ] {item}\n"));
        let packet = &read.plan("", &context).unwrap().plan.packets[0];
        for part in ["`s/1/tasks.md`", "About b.py", document, "supervisor ticks"] {
            assert!(packet.task.contains(part), "{}", packet.task);
        }
        assert_eq!(packet.files.patterns(), ["a.py".parse().unwrap()]);
        assert!(read.matches_task(&read.items[0], "s/1/tasks.md", &packet.task));
        assert!(!read.matches_task(&read.items[0], "s/2/tasks.md", &packet.task));
    }
}

#[test]
fn a_parent_with_details_and_only_optional_children_is_work() {
    let text = "- [ ] 1. a\n  - do the base\n  - [ ]* 1.1 b\n- [ ] 2. c\n";
    assert_eq!(order(text), "1< 1.1<1 2<1");
    assert_eq!(list(text).ticked(text, &["1.1"]), text.replace("[ ]*", "[x]*"));
    assert_eq!(order(&text.replace("[ ]*", "[x]*")), "1< 2<1");
    assert_eq!(order(&list(text).ticked(text, &["1"])), "1.1< 2<");
}

#[test]
fn versions_are_not_the_numbers_of_tasks() {
    for (first, second, format) in [
        ("2.0", "3.12", ListFormat::Checklist),
        ("3.12", "3.13", ListFormat::Checklist),
        ("2.1", "3.1", ListFormat::Checklist),
        ("1.1", "2.1", ListFormat::Kiro),
        ("2.1", "2.2", ListFormat::Kiro),
    ] {
        let text = format!("- [ ] {first} notes\n- [ ] {second} support\n- [ ] Fix it\n");
        assert_eq!(list(&text).format, format, "{text}");
    }
}

#[test]
fn ticking_all_of_any_list_finishes_it() {
    let parts = [
        "\n",
        "\n- [ ] ",
        "\n  - [] ",
        "\n- [x] ",
        "1. ",
        "1.1 ",
        "T001 ",
        "T002 ",
        "[P] ",
        "é",
        "```",
        "<!--",
        "-->",
        "\n# Task 1",
        "\n---",
        "> ",
        "\u{a0}",
        "a.py",
    ];
    let text = prop::collection::vec(prop::sample::select(parts.to_vec()), 0..16);
    proptest!(seeded(1000), |(text in text)| {
        let text = text.concat();
        if let Some(Ok(Parsed { value: read, .. })) = List::parse("", &text) {
            let ids: Vec<&str> = read.items.iter().map(|item| &*item.id).collect();
            if let Some(Ok(again)) = List::parse("", &read.ticked(&text, &ids)) {
                prop_assert!(again.value.items.iter().all(|item| item.is_finished));
            }
        }
    });
}

#[test]
fn tests_that_are_to_fail_first_are_part_of_the_last_task_of_their_code() {
    let text = "### Tests for Story 1\n\n> Write these FIRST\n\n- [ ] T001 Test a\n\n\
                ### Implementation\n\n- [ ] T002 Add b (depends on T001)\n- [ ] T003 Add a\n\n\
                ## Polish\n\n- [ ] T004 Tidy (depends on T001)\n";
    assert_eq!(order(text), "T002< T003<T002 T004<T003");
    assert!(list(text).items[1].task.contains("Test a"));
    assert_eq!(list(text).ticked(text, &["T003"]).matches("[x]").count(), 2);
    assert_eq!(ids(&text.replace("> Write these FIRST", "")).len(), 4);
}

#[test]
fn a_storys_numbered_tasks_keep_their_order() {
    let packets = order("- [ ] Task 1: Write\n  - [ ] Make it\n- [ ] Task 2: Call\n- [ ] Tidy\n");
    assert_eq!(
        packets.split(' ').map(|it| it.ends_with('<')).collect::<Vec<_>>(),
        [true, false, true]
    );
}

#[test]
fn a_storys_tasks_are_the_boxes_of_one_section_in_order() {
    let text = "## Acceptance Criteria\n- [ ] It works\n## Tasks / Subtasks\n- [ ] Write\n  - [ ] 1.1 a\n  \
                - [ ] 1.2 b\n- [ ] Call\n  - [ ] 2.1 c\n## QA Results\n- [ ] Consider more\n";
    let [write, call] = &list(text).items[..] else { panic!("{:?}", ids(text)) };
    assert_eq!(
        (&write.criteria.concat(), &call.after),
        (&"1.1 a1.2 b".into(), &vec![write.id.clone()])
    );
    assert!(warnings(text).contains("outside `Tasks / Subtasks`"));
}

#[test]
fn steps_that_a_reviewer_cannot_judge_are_no_criteria() {
    let text = "### Task 1: Greet\n- [ ] **Step 1: Commit messages are shown**\n\
                - [ ] **Step 2: Run test to verify it fails**\n- [ ] Typecheck passes\n- [ ] **Step 4: Commit**\n";
    let packets = list(text).plan("plan.md", &ListContext::default()).unwrap().plan.packets;
    assert_eq!(packets[0].criteria, ["**Step 1: Commit messages are shown**"]);
}

#[test]
fn an_openspec_task_points_to_its_proposal() {
    let context = ListContext::new(Some("openspec/changes/export/tasks.md"), []);
    let plan = list("- [ ] 1.1 Write\n- [ ] 1.2 Call\n").plan("tasks.md", &context).unwrap().plan;
    assert!(
        plan.packets[0].task.contains("`proposal.md`")
            && !plan.packets[0].task.contains("requirements")
    );
}

#[test]
fn a_backlog_file_is_one_task_that_is_ticked_by_its_status() {
    let text = "---\r\nid: TASK-7\r\ntitle: >-\r\n  Offer a\r\n  dark theme\r\nstatus: To Do\r\ndependencies:\r\n  - TASK-2\r\n---\r\n\
                ## Description\r\nFor the night.\r\n## Acceptance Criteria\r\n<!-- AC:BEGIN -->\r\n\
                - [ ] #1 A setting chooses it\r\n## Definition of Done\r\n- [ ] #1 Reviewed\r\n";
    let [item] = &list(text).items[..] else { panic!("not one item") };
    assert_eq!(
        (&*item.id, &item.criteria[..]),
        ("TASK-7", &["A setting chooses it".to_owned()][..])
    );
    assert!(
        item.task.starts_with("Offer a dark theme\n")
            && item.task.contains("night")
            && !item.task.contains("Reviewed")
    );
    assert!(warnings(text).contains("run them first"));

    let ticked = list(text).ticked(text, &["TASK-7"]);
    assert_eq!(ticked, text.replace("To Do", "Done").replace("[ ] #1 A", "[x] #1 A"));
    assert_eq!(
        (list(&ticked).items[0].is_finished, &list(&ticked).items[0].task),
        (true, &item.task)
    );
    assert!(warnings(&text.replace("To Do", "Won't Do")).contains("left out"));
}

#[test]
fn a_task_that_only_runs_the_suite_is_no_packet_and_keeps_the_order() {
    let text = |task: &str| format!("- [ ] 1.1 Write\n- [ ] 1.2 {task}\n- [ ] 1.3 Call\n");
    for task in
        ["Run the tests", "Run all tests to verify no regressions", "Ensure all tests pass."]
    {
        assert_eq!(order(&text(task)), "1.1< 1.3<1.1", "{task}");
        let list = list(&text(task));
        assert_eq!(
            (list.checkpoints_reached(&["1.3"]), list.checkpoints_reached(&["1.1"])),
            (vec![], vec!["1.2"])
        );
    }
    for task in ["Run the tests on Windows", "Run targeted tests", "Run the tests\n  - in CI"] {
        assert_eq!(order(&text(task)), "1.1< 1.2<1.1 1.3<1.2", "{task}");
    }
}

#[test]
fn a_task_is_allowed_only_what_it_plainly_asks_for() {
    let allowed = |task: &str| {
        let plan = list(&format!("- [ ] {task}")).plan("", &ListContext::default()).unwrap().plan;
        Vec::from_iter(plan.packets[0].allow.iter().map(|it| it.as_str())).join(" ")
    };
    for task in ["Update the snapshots", "Round down, and update the existing tests to match"] {
        assert_eq!(allowed(task), "test-changes");
    }
    assert_eq!(allowed("Stub out the exporter"), "stubs");
    for task in ["Do not update the tests", "Fix the tests", "Delete snapshots older than a day"] {
        assert_eq!(allowed(task), "");
    }
}
