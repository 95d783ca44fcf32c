//! `plan`, `run --goal` and a plan's outline.

use rustix::process::Signal;
use serde_json::json;

use crate::harness::{World, assert_mentions, held, packet};

const PROPOSES: &str = r#"report '{"status": "done", "cost_usd": 2, "packets": [
    {"id": "a", "task": "Write a", "files": ["a.txt"], "checks": ["test -s a.txt"]}]}'"#;

fn with_planner(script: &str) -> World {
    let world = World::new();
    world.script("planner", &[script]);
    world
}

#[test]
fn a_goal_becomes_a_file_that_runs() {
    let world = with_planner(PROPOSES);
    world.settings("planner = 'scripted:big'");
    world.dualloop("plan 'Write it' -o ../plan.toml").exits(0).says(&["check: test -s a.txt"]);
    let printed = world.dualloop("plan 'Write it' --agent scripted:other").exits(0).stdout;
    assert_eq!(printed, world.read("../plan.toml"));
    assert_eq!(printed.trim_end(), world.sh("cat .git/dualloop/plans/*"));

    let models: Vec<_> = world.dispatches("planner").into_iter().map(|call| call.model).collect();
    assert_eq!(models, ["big", "other"]);
    world.run("").exits(0);
    assert_eq!(world.merged(), ["a"]);
}

#[test]
fn a_file_that_appears_meanwhile_is_spared_and_the_plan_is_printed() {
    let world = with_planner(&format!("announce working; await go; {PROPOSES}"));
    let planning = world.start("plan Write -o ../plan.toml");
    world.await_event("working");
    world.write("../plan.toml", "mine");
    world.announce("go");
    assert_mentions(&planning.wait().exits(1).stdout, &["[[packet]]"]);
    assert_eq!(world.read("../plan.toml"), "mine");
}

#[test]
fn what_cannot_work_is_refused_before_the_planner_is_paid() {
    let world = with_planner(PROPOSES);
    world.settings("planner = 'scripted'");
    for (arguments, cause) in [
        ("plan Write -o README", "exists already"),
        ("plan Write -o nowhere/plan.toml", "nowhere/plan.toml"),
        ("plan ' '", "empty"),
        ("run --goal Write", "--yes"),
        ("run --goal Write --yes --agent codex", "codex"),
    ] {
        world.dualloop(arguments).exits(2).says(&[cause]);
    }
    world.plan([held("b")]);
    let run = world.start_run("");
    world.await_event("working");
    world.dualloop("run --goal Write --yes").exits(2).says(&["already running"]);
    world.announce("go");
    run.wait().exits(0);
    assert!(world.dispatches("planner").is_empty());
}

#[test]
fn the_planner_is_asked_only_for_tasks_that_name_no_file() {
    let world = World::new();
    world.write("../placed.md", "- [ ] Greet in `src/hello.py`\n");
    world.write("../vague.md", "- [ ] Greet\n");
    let id = world.sh("dualloop plan --from ../vague.md --as-is | sed -n 's/^id = //p'");
    let answer = format!(r#"report '{{"packets": [{{"id": {id}, "files": ["README"]}}]}}'"#);
    world.script("planner", &[answer]);

    world.dualloop("plan --from ../placed.md").exits(0).says(&[r#"files = ["src/hello.py"]"#]);
    world.dualloop("plan --from ../vague.md --as-is").exits(0).says(&[r#"files = ["**"]"#]);
    assert!(world.dispatches("planner").is_empty());
    world.dualloop("plan --from ../vague.md").exits(0).says(&[r#"files = ["README"]"#]);
}

#[test]
fn planning_counts_towards_the_budget_and_resume_reads_the_saved_plan() {
    let world = with_planner(PROPOSES);
    world.dualloop("run --goal Write --yes --budget 1.50").exits(1).says(&["budget"]);
    assert!(world.dispatches("a").is_empty());
    assert_eq!(world.sh("git status --porcelain"), "");

    world.sh("sed -i 's/Write a/Write it twice/' .git/dualloop/plans/*.toml");
    world.dualloop("resume --budget 3").exits(0).says(&["$2.00"]);
    assert_mentions(&world.dispatches("a")[0].packet, &["Write it twice"]);
}

#[test]
fn a_plan_that_runs_unseen_is_warned_about_once() {
    let packets = ["a", "b", "c"].map(|id| {
        json!({"id": id, "task": "Write", "files": [format!("{id}.txt"), "log"], "checks": ["test -s README"]})
    });
    let world = with_planner(&format!("report '{}'", json!({"packets": packets})));
    let output = world.dualloop("run --goal Write --yes").exits(0);
    assert_eq!(output.stderr.matches("3 of 3 packets own `log`").count(), 1);
}

#[test]
fn a_signal_stops_the_planning_and_the_run_alike() {
    let world = World::new();
    world.script("planner", &["announce planning; await never", PROPOSES]);
    world.script("a", &["announce working; await never"]);
    for stage in ["planning", "working"] {
        let run = world.start("run --goal Write --yes");
        world.await_event(stage);
        run.signal_group(Signal::INT);
        run.wait().exits(130);
    }
}

#[test]
fn check_draws_the_graph_and_warns() {
    let world = World::new();
    world.plan([
        packet("end").with("task", "Say \"<b>\" #1").files(["x"]).check("make || true"),
        packet("b").after("end").files(["x"]).check("make"),
        packet("c").files(["x"]).check("make"),
    ]);
    let output = world.dualloop("check ../plan.toml --mermaid").exits(0);
    assert_mentions(&output.stderr, &["no check will verify end.", "3 of 3 packets own `x`"]);
    insta::assert_snapshot!(output.stdout, @r#"
    flowchart TD
      p0["end<br>Say #34;#60;b#62;#34; #35;1"]
      p1["b<br>Write b"]
      p2["c<br>Write c"]
      p0 --> p1
      p1 -.-> p2
    "#);
}
