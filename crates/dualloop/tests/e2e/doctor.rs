//! `doctor` says what is missing and how to fix it, and starts nothing that was not named.

use serde_json::Value;

use crate::harness::World;

fn install(world: &World, name: &str, script: &str) {
    let path = format!("../bin/{name}");
    world.write(&path, format!("#!/bin/sh\n{script}\n"));
    world.sh(&format!("chmod +x {path}"));
}

/// The health of everything with that subject, in order.
fn health(json: &str, subject: &str) -> Vec<String> {
    let report: Value = serde_json::from_str(json).unwrap();
    let all = report["observations"].as_array().unwrap().iter();
    let about = all.filter(|one| one["subject"] == subject);
    about.map(|one| one["health"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_sound_set_up_passes_and_is_left_as_it_was() {
    let world = World::new();
    world.dualloop("doctor").exits(0).says(&["Test User", "on main", "0 problems"]);
    assert_eq!(world.sh("git status --porcelain --ignored").trim(), "");
}

#[test]
fn every_problem_is_reported_at_once_with_its_remedy() {
    let world = World::new();
    world.settings("agent = 'codex'\n[project]\nchecks = 'pytest -q'\nlint = './README'");
    world.sh("git config --global --unset user.email; git config user.useConfigOnly true");
    let remedies = ["@openai/codex", "user.email", "`pytest`", "chmod +x ./README", "4 problems"];
    world.dualloop("doctor").exits(1).says(&remedies);
}

#[test]
fn what_setup_may_make_is_not_reported_missing() {
    let world = World::new();
    world
        .settings("[project]\nsetup = 'mkdir .venv'\nchecks = ['.venv/bin/pytest', 'cd a && ./b']");
    assert_eq!(health(&world.dualloop("doctor --json").exits(0).stdout, "checks"), ["note"; 2]);
}

#[test]
fn only_a_named_agent_is_run() {
    let world = World::new();
    install(&world, "agy", "touch ~/ran; echo 1.5.4");
    world.dualloop("doctor").exits(0).says(&["not named, so not run"]);
    world.sh("test ! -e ~/ran");
    let words = ["1.5.4", "not run against the real program", "not known"];
    world.dualloop("doctor --agent agy").exits(0).says(&words);
    world.sh("test -e ~/ran");
}

#[test]
fn a_login_is_asked_of_the_cli_and_a_key_is_never_shown() {
    let world = World::new();
    install(&world, "codex", r#"[ "$1" = --version ] && echo codex-cli 0.1.0 || [ -e ~/login ]"#);
    world.settings("agent = 'codex'");
    world.dualloop("doctor").exits(0).says(&["Run `codex login`", "0.1.0", "was run against"]);
    let keyed = world.sh("CODEX_API_KEY=hunter2 dualloop doctor");
    assert!(keyed.contains("CODEX_API_KEY is set") && !keyed.contains("hunter2"), "{keyed}");
    world.sh("touch ~/login");
    assert_eq!(health(&world.dualloop("doctor --json").exits(0).stdout, "codex login"), ["ok"]);
}

#[test]
fn agents_are_asked_side_by_side_and_a_broken_one_is_a_problem() {
    let world = World::new();
    install(&world, "claude", "announce claude; await codex; echo 1.0.0");
    install(&world, "codex", "announce codex; await claude; echo 'no node' >&2; exit 127");
    let report = world.dualloop("doctor --agent claude --agent codex --json").exits(1);
    assert_eq!(health(&report.stdout, "claude"), ["note"]);
    assert_eq!(health(&report.says(&["no node"]).stdout, "codex"), ["problem"]);
}

#[test]
fn it_works_with_no_repository_no_commit_bad_settings_or_no_git() {
    let world = World::without_repository();
    world.dualloop("doctor").exits(0).says(&["git init", "Test User", "free"]);
    world.sh("git init -q; echo 'slot = 2' > dualloop.toml");
    world.dualloop("doctor").exits(1).says(&["no commit yet", "`slots`", "2 problems"]);
    world.sh("rm ../bin/git");
    world.dualloop("doctor").exits(1).says(&["Install git 2.38"]);
    install(&world, "git", "echo git version 2.30.1");
    world.dualloop("doctor").exits(1).says(&["2.30.1 is too old"]);
}

#[test]
fn a_named_endpoint_that_hangs_up_is_a_problem() {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = server.local_addr().unwrap();
    std::thread::spawn(move || server.incoming().for_each(drop));
    let world = World::new();
    world.settings(&format!("[agents.local]\nurl = 'http://{address}/v1'"));
    world.dualloop("doctor").exits(0);
    world.dualloop("doctor --agent local").exits(1).says(&["under [agents.local]"]);
}

#[test]
fn a_tasks_agent_is_examined_too() {
    let world = World::new();
    world.write("SKILL.md", "Look around.\n");
    world.settings("[tasks.daily]\nskill = 'SKILL.md'\nagent = 'codex'");
    assert_eq!(health(&world.dualloop("doctor --json").exits(1).stdout, "codex"), ["problem"]);
}
