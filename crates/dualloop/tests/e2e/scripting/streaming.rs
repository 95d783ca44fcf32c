//! `run --json`, as another program reads it.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{Running, World, assert_mentions, eventually, held, packet};

const ASK: &str = r#"report '{"status": "blocked", "question": "Which colour?"}'"#;

fn lines(stdout: &str) -> Vec<Value> {
    let parse = |line| serde_json::from_str(line).unwrap_or_else(|_| panic!("no JSON: {line}"));
    stdout.lines().map(parse).collect()
}

/// Summarises each line but the notices in a few words.
fn summarise(lines: &[Value]) -> Vec<String> {
    let brief = |line: &Value| {
        let keys = [
            "type", "packet", "attempt", "role", "ending", "gate", "remedy", "state", "merged",
            "exit",
        ];
        let summary = keys.iter().map(|key| &line[key]).filter(|it| !it.is_null() && **it != false);
        summary.map(|it| it.to_string().replace('"', "")).collect::<Vec<_>>().join(" ")
    };
    lines.iter().filter(|line| line["type"] != "notice").map(brief).collect()
}

fn of_type<'a>(lines: &'a [Value], name: &str) -> Vec<&'a Value> {
    lines.iter().filter(|line| line["type"] == name).collect()
}

/// The states that a packet is said to take, in order.
fn states<'a>(lines: &'a [Value], id: &str) -> Vec<&'a str> {
    let changes = of_type(lines, "packet_changed").into_iter();
    changes
        .filter(|line| line["packet"] == id)
        .map(|line| line["state"].as_str().unwrap())
        .collect()
}

fn status(world: &World) -> Value {
    serde_json::from_str(&world.sh("dualloop status --json")).unwrap()
}

#[test]
fn a_correction_is_streamed_from_start_to_merge() {
    let world = World::new();
    let right = r#"echo right > a.txt; report '{"status": "done", "cost_usd": 2}'"#;
    world.plan([packet("a").check("grep right a.txt").does(["echo no > a.txt", right])]);
    let output = world.run("--json").exits(0);
    let lines = lines(&output.stdout);
    assert_eq!(
        summarise(&lines),
        [
            "run_started",
            "attempt_started a 1 implementer",
            "packet_changed a implementing",
            "attempt_ended a 1 implementer claimed",
            "packet_changed a pending_review",
            "packet_changed a integrating",
            "finding a 1 checks",
            "attempt_started a 2 implementer",
            "packet_changed a implementing",
            "attempt_ended a 2 implementer claimed",
            "packet_changed a pending_review",
            "packet_changed a integrating",
            "packet_changed a done",
            "merged",
            "packet_changed a done true",
            "ended 0",
        ]
    );
    let status = status(&world);
    assert_eq!(lines.last().unwrap()["status"], status);
    assert_eq!(lines[0]["packets"], json!(["a"]));
    assert_eq!(of_type(&lines, "attempt_ended")[1]["cost_usd"], 2.0);
    assert_eq!(of_type(&lines, "merged")[0]["commit"], world.sh("git rev-parse HEAD"));
    for line in &lines {
        assert_eq!(line["run"], status["run"]);
        line["time"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    }
    assert_mentions(&output.stderr, &["sent back"]);
}

#[test]
fn each_packets_last_line_matches_its_status_and_resume_starts_from_there() {
    let world = World::new();
    world.settings("attempts = 1");
    world.plan([
        packet("asks").does([ASK, "echo blue > asks.txt"]),
        packet("behind").after("asks"),
        packet("fails").check("false"),
        packet("doomed").after("fails"),
    ]);
    let last_words = |lines: &[Value]| {
        let changes = of_type(lines, "packet_changed");
        let last = |id| changes.iter().rfind(|line| line["packet"] == id).unwrap()["state"].clone();
        ["asks", "behind", "fails", "doomed"].map(last)
    };
    let first = lines(&world.run("--json").exits(1).stdout);
    assert_eq!(last_words(&first), ["awaiting_input", "awaiting_input", "failed", "skipped"]);
    assert!(first.iter().any(|line| line["reason"] == "Which colour?"));

    world.dualloop("answer asks Blue").exits(0);
    world.write("../other.toml", "[[packet]]\nid = 'other'\ntask = 'Write'\nfiles = 'other.txt'");
    world.dualloop("run ../other.toml").exits(0);
    let second = lines(&world.dualloop("resume --json").exits(1).stdout);
    let resumed = |lines| of_type(lines, "run_started")[0]["resumed"].clone();
    assert_eq!([resumed(&first), resumed(&second)], [false, true]);
    assert_eq!(states(&second, "asks")[0], "implementing");
    assert_eq!(last_words(&second), ["done", "done", "failed", "skipped"]);
    assert_eq!(second.last().unwrap()["status"], status(&world));
}

#[test]
fn a_reviewers_findings_are_streamed_with_the_attempt_that_it_judged() {
    let world = World::new();
    let minor = r#"report '{"findings": [{"severity": "MINOR", "message": "Short"}]}'"#;
    world.plan([packet("a").with("criteria", "It is polite").does(["echo a > a.txt", minor])]);
    let summary = summarise(&lines(&world.run("--json").exits(0).stdout)).join("\n");
    assert_mentions(&summary, &["attempt_ended a 1 reviewer claimed\nfinding a 1 review\n"]);
}

#[test]
fn a_goal_is_planned_before_its_run_starts() {
    let world = World::new();
    let proposal = r#"report '{"packets": [{"id": "a", "task": "Write a", "files": ["a.txt"],
        "checks": ["test -s a.txt"]}]}'"#;
    world.script("planner", &[proposal]);
    let lines = lines(&world.dualloop("run --goal 'Write it' --yes --json").exits(0).stdout);
    let summary = summarise(&lines);
    let planning = ["attempt_started 1 planner", "attempt_ended 1 planner claimed", "run_started"];
    assert_eq!(summary[..3], planning);
    assert_eq!(lines[0]["run"], Value::Null);
    let plan = of_type(&lines, "run_started")[0]["plan"].as_str().unwrap();
    assert_mentions(&world.read(plan), &["Write a"]);
    assert_eq!(lines.last().unwrap()["status"], status(&world));
}

#[test]
fn a_pending_action_is_in_the_last_line_and_its_table_is_not() {
    let world = World::new();
    let requested = r#"echo a > a.txt; report '{"status": "done", "actions": [{"name": "ship"}]}'"#;
    world.write("../worker", requested);
    let worker = world.path("../worker");
    world
        .settings(&format!("actions.ship.command = 'true'\nagents.w.command = ['sh', '{worker}']"));
    let output = world.dualloop("delegate Write --file a.txt --agent w --json").exits(3);
    let last = lines(&output.stdout).pop().unwrap();
    assert_eq!(last["exit"], 3);
    assert_eq!(last["status"]["actions"][0]["state"], "pending");
    assert_mentions(&output.stderr, &["dualloop approve"]);
}

#[test]
fn an_error_before_the_run_is_a_line_too() {
    let world = World::new();
    assert_eq!(
        summarise(&lines(&world.dualloop("resume --json").exits(2).stdout)),
        ["error", "ended 2"]
    );
    world.plan([packet("earlier")]);
    world.run("").exits(0);
    world.write("../wrong.toml", "[[packet]]\nchekcs = 'true'");
    for (arguments, cause) in [
        ("run ../wrong.toml --json", "did you mean `checks`?"),
        ("run missing.toml --json", "missing.toml"),
        ("run ../plan.toml --slots many --json", "many"),
        ("run --goal Anything --json", "--yes"),
        ("delegate ' ' --json", "empty"),
    ] {
        let lines = lines(&world.dualloop(arguments).exits(2).stdout);
        assert_eq!(summarise(&lines), ["error", "ended 2"], "{arguments}");
        assert_mentions(lines[0]["message"].as_str().unwrap(), &[cause]);
        assert_eq!([&lines[1]["run"], &lines[1]["status"]], [&Value::Null; 2]);
    }
}

#[test]
fn lines_come_as_things_happen_and_a_signal_still_gives_the_last() {
    let world = World::new();
    world.plan([held("a")]);
    world.write("../lines", "");
    let run = world.start_run("--json > ../lines");
    world.await_event("working");
    eventually("a line", || world.read("../lines").contains("attempt_started").then_some(()));
    run.signal(Signal::TERM);
    run.wait().exits(130);
    let summary = summarise(&lines(&world.read("../lines")));
    assert!(summary.contains(&"attempt_ended a 1 implementer interrupted".into()), "{summary:?}");
    assert_eq!(summary.last().unwrap(), "ended 130");
    assert_eq!(states(&lines(&world.read("../lines")), "a"), ["implementing", "queued"]);
}

#[test]
fn a_reader_that_leaves_does_not_end_the_run() {
    let world = World::new();
    world.plan([held("a").check("test -s a.txt")]);
    let first = world.sh("{ dualloop run ../plan.toml --json; echo $? > ../exit; } |
         { head -n 1; exec <&-; announce go; }");
    assert_eq!(summarise(&lines(&first)), ["run_started"]);
    assert_eq!(world.read("../exit"), "0\n");
    assert_eq!(world.merged(), ["a"]);
}

#[test]
fn tidying_up_after_a_dead_supervisor_is_no_part_of_the_next_run() {
    let world = World::new();
    world.plan([held("old")]);
    let run = world.start_run("");
    world.await_event("working");
    run.kill();
    world.write("../other.toml", "[[packet]]\nid = 'new'\ntask = 'Write'\nfiles = 'new.txt'");
    let lines = lines(&world.dualloop("run ../other.toml --json").exits(0).stdout);
    assert_eq!(of_type(&lines, "run_started")[0]["packets"], json!(["new"]));
    assert!(lines.iter().all(|line| line["packet"] != "old"), "{lines:#?}");
}

#[test]
fn the_last_merge_is_the_branchs_tip_after_a_list_is_ticked() {
    let world = World::new();
    world.write("TODO.md", "- [ ] Write `src/a.txt`\n");
    world.sh("git add TODO.md && git commit -qm List");
    let plan: Value = serde_json::from_str(&world.sh("dualloop check TODO.md --json")).unwrap();
    world.script(plan["packets"][0]["id"].as_str().unwrap(), &["mkdir -p src; echo a > src/a.txt"]);
    let lines = lines(&world.dualloop("run TODO.md --json").exits(0).stdout);
    let merges = of_type(&lines, "merged");
    let commits: Vec<_> = merges.iter().map(|line| line["commit"].as_str().unwrap()).collect();
    assert_eq!(commits.join("\n"), world.sh("git rev-parse HEAD"));
}

fn world_whose_planner_writes(ids: &[&str]) -> World {
    let world = World::new();
    world.settings("planner = 'scripted'\nattempts = 1");
    let part = |id| json!({"id": id, "task": "Try again", "files": [format!("{id}.txt")]});
    let packets: Vec<_> = ids.iter().map(part).collect();
    world.script("planner", &[format!("report '{}'", json!({"packets": packets}))]);
    world
}

#[test]
fn a_rewrite_is_announced_before_its_attempts_count_from_one_again() {
    let world = world_whose_planner_writes(&["a"]);
    world.plan([packet("a").check("grep yes a.txt").does(["echo no > a.txt", "echo yes > a.txt"])]);
    let lines = lines(&world.run("--json").exits(0).stdout);
    let summary = summarise(&lines).join("\n");
    assert_mentions(&summary, &["replanned a replaced\nattempt_started a 1 implementer"]);
    assert_eq!(of_type(&lines, "replanned")[0]["packets"], json!(["a"]));
    assert_eq!(status(&world)["packets"][0]["dispatches"], 1);
}

#[test]
fn a_question_for_the_planner_awaits_no_input_and_the_parts_of_a_split_are_announced() {
    let world = world_whose_planner_writes(&["x", "y"]);
    world.plan([packet("a").files(["x.txt", "y.txt"]).does([ASK])]);
    let lines = lines(&world.run("--json").exits(0).stdout);
    assert_eq!(states(&lines, "a"), ["implementing", "queued", "skipped"]);
    let first_of = |word: &str| lines.iter().find(|line| line.to_string().contains(word)).unwrap();
    assert_eq!(first_of(r#""y""#)["type"], "replanned");
    assert_eq!(first_of(r#""y""#)["packets"], json!(["x", "y"]));
}

#[test]
fn what_was_retried_or_taken_out_since_shows_no_earlier_state() {
    let world = World::new();
    world.settings("attempts = 1");
    let kept =
        [packet("fails").does(["true", "echo > fails.txt"]), packet("behind").after("fails")];
    world.plan([kept[0].clone(), kept[1].clone(), packet("gone").does([ASK])]);
    world.run("").exits(1);
    world.plan(kept);
    world.dualloop("retry fails").exits(0);
    let lines = lines(&world.dualloop("resume --json").exits(0).stdout);
    assert_eq!([states(&lines, "fails")[0], states(&lines, "behind")[0]], ["implementing"; 2]);
    assert_eq!(states(&lines, "gone"), ["skipped"]);
}

#[test]
fn a_packet_blocked_by_the_users_files_is_streamed_while_the_run_continues() {
    let world = World::new();
    world.plan([held("a"), packet("b")]);
    world.write("b.txt", "mine");
    let run = world.start_run("--json");
    assert_mentions(&run.await_line("awaiting_input"), &["b.txt"]);
    world.announce("go");
    run.wait().exits(3);
}

#[test]
fn a_plans_warnings_are_notices() {
    let world = World::new();
    world.plan([packet("a").files(["a.txt", "!b.txt"])]);
    let lines = lines(&world.run("--json").exits(0).stdout);
    for warning in ["no check will verify a", "excludes nothing"] {
        let says_it = |line: &&Value| line["message"].as_str().unwrap().contains(warning);
        assert_eq!(of_type(&lines, "notice").into_iter().filter(says_it).count(), 1, "{warning}");
    }
}

/// Starts a run whose first line overflows the pipe, and whose reader waits for the event `read`.
fn run_with_a_stalled_reader(world: &World) -> Running {
    let waiting = (0..400).map(|number| packet(&format!("{number:0200}")).after("a"));
    let packets: Vec<_> = std::iter::once(held("a")).chain(waiting).collect();
    world.plan(packets);
    let run = world.spawn(
        "sh -c 'echo $$ > ../pid; exec dualloop run ../plan.toml --json' | { await read; cat; }",
    );
    world.await_event("working");
    world.dualloop("stop").exits(0);
    assert_eq!(status(world)["state"], "stopped");
    run
}

#[test]
fn a_reader_that_stalls_holds_up_only_the_exit_and_loses_nothing() {
    let world = World::new();
    let run = run_with_a_stalled_reader(&world);
    world.announce("read");
    let summary = summarise(&lines(&run.wait().exits(0).stdout));
    assert_eq!([&summary[0], &summary[summary.len() - 1]], ["run_started", "ended 130"]);
}

#[test]
fn a_signal_ends_the_wait_for_a_reader() {
    let world = World::new();
    let run = run_with_a_stalled_reader(&world);
    let signal = format!("kill {} || echo gone", world.read("../pid").trim());
    eventually("its end", || (world.sh(&signal) == "gone").then_some(()));
    world.announce("read");
    assert!(!run.wait().exits(0).stdout.contains(r#""type":"ended""#));
}
