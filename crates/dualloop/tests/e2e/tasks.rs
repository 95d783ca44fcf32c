//! One execution of a scheduled task: what it may touch, when it ends early, and what carries over.

use serde_json::Value;

use crate::harness::{World, assert_mentions, held, packet};

const RUN: &str = "task run daily";
const WRITES: &str = "mkdir -p reports; echo x >> reports/log";

fn world_with(keys: &str, scripts: &[&str]) -> World {
    let world = World::new();
    world.write("skills/daily/SKILL.md", "Look around.\n");
    world.write("dualloop.toml", format!("[tasks.daily]\nskill = 'skills/daily/SKILL.md'\n{keys}"));
    world.commit("true");
    world.script("daily", scripts);
    world
}

fn outcomes(world: &World) -> Vec<String> {
    let history: Vec<Value> =
        serde_json::from_str(&world.sh("dualloop task history daily --json")).unwrap();
    history.iter().map(|execution| execution["outcome"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn each_execution_lands_reports_and_hears_of_the_last() {
    let script = format!(
        r#"{WRITES}; echo $DUALLOOP_ROLE > reports/role; report '{{"summary": "All green"}}'"#
    );
    let world = world_with("writes = 'reports'", &[&script]);
    world.dualloop(RUN).exits(0).says(&["daily: done", "All green"]);
    world.dualloop(RUN).exits(0);

    assert_eq!(
        (world.read("reports/log"), world.read("reports/role")),
        ("x\nx\n".into(), "task\n".into())
    );
    let told = &world.dispatches("daily")[1].packet;
    assert_mentions(told, &["Look around.", "Outcome: done. All green", "loop_state.json"]);
    assert_eq!(world.sh("grep -c 'All green' .dualloop/agenda/*"), "2");
    assert_eq!(world.status().run, None);
}

#[test]
fn a_task_that_changes_nothing_runs_no_check_and_may_have_nothing_to_say() {
    let nothing = r#"report '{"status": "no new information"}'"#;
    let world =
        world_with("once_per = 'week'\n[project]\nchecks = 'no-such-program'", &[nothing, "true"]);
    for _ in 0..3 {
        world.dualloop(RUN).exits(0);
    }
    assert_eq!(outcomes(&world), ["no new information", "done", "no new information"]);
    assert_eq!(world.dispatches("daily").len(), 2);
    assert_eq!(world.sh("git for-each-ref --format='%(refname)'"), "refs/heads/main");
}

#[test]
fn skip_if_sees_the_users_checkout_and_one_that_cannot_start_is_a_failure() {
    let world = world_with("skip_if = './quiet'", &["true"]);
    world.dualloop(RUN).exits(2).says(&["skip_if"]);
    world.sh("echo 'exit 0' > quiet; chmod +x quiet");
    world.dualloop(RUN).exits(0);
    assert!(world.dispatches("daily").is_empty());
    world.dualloop("task run daily --force").exits(0);
    assert_eq!(outcomes(&world), ["failed", "no new information", "done"]);
}

#[test]
fn core_files_skills_guidance_and_settings_are_out_of_reach_whatever_it_may_write() {
    let meddles =
        "mkdir -p core other; for file in core/new skills/daily/tool other/SKILL.md dualloop.md; do
        echo x > $file; done; echo x > mine";
    let keys = "writes = ['**', 'dualloop.toml']\n[project]\ncore = 'core'";
    let world = world_with(keys, &["echo '#' | cat >> dualloop.toml; touch mine", meddles]);
    world.dualloop(RUN).exits(0);

    assert_eq!(world.sh("git show --format= --name-only"), "mine");
    assert_mentions(&world.dispatches("daily")[0].packet, &["But never `core`"]);
}

#[test]
fn work_past_the_limit_does_not_land_and_goes_on_even_on_a_newer_commit() {
    let slow = format!("{WRITES}; await never");
    let world = world_with("writes = 'reports'\nlimit = '3s'", &[&slow, WRITES]);
    world.dualloop(RUN).exits(1).says(&["incomplete", "`limit`"]);
    assert!(!world.path("reports").exists());

    world.commit("sed -i s/3s/1h/ dualloop.toml");
    world.dualloop(RUN).exits(0);
    assert_eq!(world.read("reports/log"), "x\n".repeat(world.dispatches("daily").len()));
    assert_eq!(outcomes(&world), ["incomplete", "done"]);
}

#[test]
fn a_second_start_returns_at_once_and_a_killed_ones_agent_is_adopted() {
    let world = world_with("writes = 'reports'", &[&format!("announce began; await go; {WRITES}")]);
    let first = world.start(RUN);
    world.await_event("began");
    world.dualloop(RUN).exits(0).says(&["running already"]);
    first.kill();

    world.announce("go");
    world.dualloop(RUN).exits(0);
    assert_eq!((world.dispatches("daily").len(), world.read("reports/log")), (1, "x\n".into()));
    assert_eq!(outcomes(&world), ["done"]);
}

#[test]
fn it_lands_on_its_own_branch_beside_a_plan_and_the_users_edits() {
    let world = world_with("writes = 'reports'\nbranch = 'notes/daily'", &[WRITES]);
    world.write("reports/log", "mine\n");
    world.plan([held("a")]);
    world.run_while(&format!("dualloop {RUN} && dualloop {RUN}")).exits(0);

    assert_eq!(world.sh("git show notes/daily:reports/log"), "x\nx");
    assert_eq!((world.merged(), world.read("reports/log")), (vec!["a".into()], "mine\n".into()));
}

#[test]
fn a_question_fails_the_execution_and_shows_in_its_summary() {
    let world = world_with("", &[r#"report '{"status": "blocked", "question": "Which log?"}'"#]);
    world.dualloop(RUN).exits(3).says(&["daily: failed", "Which log?"]);
    world.dualloop("answer daily That").exits(2).says(&["its skill"]);
    world.dualloop("show daily").exits(0).says(&["Which log?"]);
}

#[test]
fn a_task_works_through_a_plan_night_by_night_within_its_permissions() {
    let world = World::new();
    world.settings("project.core = 'core.txt'\nattempts = 1\n[tasks.daily]\nplan = '../plan.toml'");
    let asks = packet("b").does([r#"report '{"status": "blocked"}'"#, "touch b.txt"]);
    world.plan([packet("a"), asks.clone(), packet("core")]);
    world.dualloop(RUN).exits(1);
    assert_eq!(world.merged(), ["a"]);
    assert!(world.dispatches("core").is_empty());

    world.plan([packet("a"), asks]);
    world.dualloop("answer b Yes").exits(0).says(&["next execution"]);
    world.dualloop(RUN).exits(0);
    world.dualloop(RUN).exits(0);
    assert_eq!(world.merged(), ["a", "b"]);
    assert_eq!(outcomes(&world), ["failed", "done", "no new information"]);
}

#[test]
fn the_examples_work_as_they_are() {
    let world = World::new();
    let examples = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/tasks");
    world.commit(&format!("cp -R '{examples}/dualloop.toml' '{examples}/skills' ."));
    world.plan([packet("a")]);
    world.run("").exits(0);
    for (name, folder) in
        [("daily-report", "daily"), ("weekly-digest", "weekly"), ("self-reflection", "reflection")]
    {
        world.script(
            name,
            &[format!("mkdir -p reports/{folder}; echo Fine > reports/{folder}/1.md")],
        );
        world.dualloop(&format!("task run {name}")).exits(0).says(&[": done"]);
        assert_mentions(&world.dispatches(name)[0].packet, &[&format!("reports/{folder}/")]);
        assert_eq!(world.read(&format!("reports/{folder}/1.md")), "Fine\n");
    }
}

#[test]
fn a_project_check_that_fails_already_is_not_the_tasks_but_its_own_checks_are() {
    let keys = "writes = 'reports'\n[project]\nchecks = 'tap'";
    let world = world_with(keys, &[WRITES, "true", "echo y > reports/new"]);
    world.commit("mkdir tests; echo false > tests/old");
    world.dualloop(RUN).exits(0);

    world.commit("sed -i \"/^writes/a checks = 'test -s reports/new'\" dualloop.toml");
    world.dualloop(RUN).exits(0);
    assert_mentions(&world.dispatches("daily")[2].packet, &["CRITICAL (checks)"]);
}

#[test]
fn our_conflict_markers_never_land_though_stubs_are_allowed() {
    let slow = "echo task > log; announce began; await never";
    let world = world_with("writes = 'log'\nallow = 'stubs'", &[slow, "true", "echo both > log"]);
    let first = world.start(RUN);
    world.await_event("began");
    world.dualloop("stop").exits(0).says(&["the task daily"]);
    first.wait().exits(130);

    world.commit("echo user > log");
    world.dualloop(RUN).exits(0);
    assert_eq!(world.read("log"), "both\n");
}

#[test]
fn a_task_that_could_never_land_is_refused_before_an_agent_is_paid() {
    let world = world_with("writes = 'reports/**'\nskip_if = 'if then'", &[WRITES]);
    world.dualloop(RUN).exits(2).says(&["skip_if"]);
    world.commit("echo reports/ > .gitignore");
    world.dualloop("task run daily --force").exits(2).says(&["git ignores reports/**"]);
    world.dualloop("doctor").exits(1).says(&["git ignores"]);
    assert!(world.dispatches("daily").is_empty());
}

#[test]
fn no_skill_is_changed_through_a_link_or_beside_its_file() {
    let meddles = "echo x >> docs/real.md; echo x > docs/other/run.sh";
    let world = world_with("writes = 'docs'", &[meddles, "true"]);
    world.commit(
        "mkdir -p docs/other; touch docs/other/SKILL.md; mv skills/daily/SKILL.md docs/real.md
         ln -s ../../docs/real.md skills/daily/SKILL.md",
    );
    world.dualloop(RUN).exits(0);
    assert_eq!(world.sh("git log -1 --format=%s"), "By hand");
}

#[test]
fn its_branch_goes_on_from_the_remotes() {
    let world = world_with("writes = 'reports'\nbranch = 'notes'", &[WRITES]);
    world.commit(WRITES);
    world.sh("git update-ref refs/remotes/origin/notes HEAD; git reset -q --hard HEAD^");
    world.dualloop(RUN).exits(0);
    assert_eq!(world.sh("git show notes:reports/log"), "x\nx");
}

#[test]
fn an_earlier_executions_pending_action_does_not_hold_up_the_next() {
    let requests = r#"report '{"actions": [{"name": "push"}]}'"#;
    let world = world_with("[actions.push]\ncommand = 'true'", &[requests, "true"]);
    world.dualloop(RUN).exits(3);
    world.dualloop(RUN).exits(0).says(&["approve"]);
}

#[test]
fn a_missing_skill_or_plan_is_traced_to_its_task() {
    let world = World::new();
    for key in ["skill", "plan"] {
        world.settings(&format!("[tasks.daily]\n{key} = 'absent.md'"));
        world.dualloop(RUN).exits(2).says(&["there is no file absent.md", "[tasks.daily]"]);
    }
}
