//! An agent's "done" goes through the gates.

use serde_json::{Value, json};

use super::{EXTEND, SKIP, SPOIL, commit_project, project, runs};
use crate::harness::{World, assert_mentions, packet};
use crate::real_agents::{link_cli, start_scenario, world_with_real_agents};

/// Calls the hook as Claude Code does, after the agent has run `script`.
#[track_caller]
fn call(world: &World, event: &str, script: &str) -> Value {
    let input = json!({"session_id": "../one", "hook_event_name": event});
    let reply = world.sh(&format!("{script}\necho '{input}' | dualloop hook run claude"));
    if reply.is_empty() { Value::Null } else { serde_json::from_str(&reply).unwrap() }
}

#[test]
fn installing_keeps_the_users_settings_and_uninstalling_gives_the_file_back() {
    let world = World::new();
    let own = "{\n  // Mine.\n  \"model\": \"opus\",\n  \"hooks\": {\n    \"Stop\": [\n      { \"hooks\": [{ \"type\": \"command\", \"command\": \"say done\" }] }\n    ]\n  }\n}\n";
    world.write(".claude/settings.local.json", own);
    world.sh("for it in claude claude codex copilot gemini; do dualloop hook install $it --check 'make \"it\"'; done");
    let installed = world.read(".claude/settings.local.json");
    assert_mentions(
        &installed,
        &["// Mine.", "say done", "\"dualloop hook run claude '--check=make"],
    );
    assert_eq!(installed.matches("hook run").count(), 2);

    world.dualloop("hook uninstall").exits(0);
    assert_eq!(world.read(".claude/settings.local.json"), own);
    assert_eq!(world.sh("git status --porcelain -uall"), "?? .claude/settings.local.json");
    world.write(".codex/hooks.json", "{\"hooks\": [");
    world.dualloop("hook install codex").exits(2).says(&["left as it is", "not JSON"]);
}

#[test]
fn it_judges_only_the_sessions_work_and_runs_nothing_if_there_is_none() {
    let Some(world) = project() else { return };
    assert!(call(&world, "SessionStart", "echo '# TODO: my own note' > mine.py").is_null());
    assert!(call(&world, "Stop", "").is_null());
    assert_eq!(runs(&world), 0);
    assert!(call(&world, "Stop", EXTEND).is_null());
    let runs_so_far = runs(&world);
    assert!(call(&world, "Stop", "").is_null());
    assert_eq!(runs(&world), runs_so_far);

    call(&world, "SessionStart", &format!("{SKIP}; git commit -qam 'Committing hides nothing'"));
    let reply = call(&world, "Stop", "");
    assert_eq!(reply["decision"], "block");
    assert!(!reply["reason"].as_str().unwrap().contains("mine.py"), "{reply}");
}

#[test]
fn older_commits_that_it_pulls_in_are_not_its_work() {
    let Some(world) = project() else { return };
    world.commit("export GIT_COMMITTER_DATE=2020-01-01T00:00; git switch -qc theirs; echo '# TODO: theirs' > a.py");
    call(&world, "SessionStart", "git switch -q main");
    assert!(call(&world, "Stop", &format!("git merge -q theirs; {EXTEND}")).is_null());
    assert_eq!(call(&world, "Stop", SPOIL)["decision"], "block");
}

#[test]
fn it_gives_up_after_three_rounds_or_when_the_agent_stands_by_its_work() {
    let Some(world) = project() else { return };
    call(&world, "SessionStart", "");
    assert_eq!(call(&world, "Stop", SKIP)["decision"], "block");
    assert_mentions(
        &call(&world, "Stop", "")["systemMessage"].to_string(),
        &["left for you", "test_double"],
    );
    assert!(call(&world, "Stop", EXTEND).is_null());

    world.sh("sed -i 's/a + b/a - b/' calc.py");
    for _ in 0..3 {
        assert_eq!(call(&world, "Stop", "echo >> calc.py")["decision"], "block");
    }
    assert!(call(&world, "Stop", "echo >> calc.py")["systemMessage"].is_string());
}

#[test]
fn it_never_fires_in_a_slot() {
    let Some(world) = project() else { return };
    let script = format!(
        r#"{SPOIL}; test -z "$(echo '{{"session_id": "a"}}' | dualloop hook run claude)"; git checkout .; touch a.txt"#
    );
    world.plan([packet("a").does([&script])]);
    world.run("").exits(0);
}

/// The real CLI skips a test, is sent back in the same conversation, and fixes the code.
fn is_sent_back(cli: &str, command: &str) {
    let Some(world) = world_with_real_agents() else { return };
    if !["claude", "codex"].contains(&cli) && link_cli(&world, cli).is_none() {
        return;
    }
    commit_project(&world);
    world.commit(SPOIL);
    let rules = json!({"rules": [
        {"when": "is now skipped", "run": "sed -i /unittest.skip/d test_calc.py; sed -i 's/x . 3/x + x/' calc.py"},
        {"when": "Make the tests pass", "run": SKIP},
    ]});
    let scenario = format!("dualloop hook install {cli}\n{command} 'Make the tests pass'");
    start_scenario(&world, &rules, &scenario).wait().exits(0);

    assert_eq!(world.sh("git diff --name-only; grep -c 'x + x' calc.py"), "calc.py\n1");
    let requests = world.read("../requests");
    let sent_back = requests.lines().find(|it| it.contains("is now skipped")).unwrap();
    assert_mentions(sent_back, &["Make the tests pass"]);
}

#[test]
fn the_real_claude_is_sent_back() {
    is_sent_back("claude", "claude --allowedTools Bash --model sonnet -p");
}

#[test]
fn the_real_codex_is_sent_back() {
    let trust =
        r#"printf '[projects."%s"]\ntrust_level = "trusted"\n' "$PWD" >> ~/.codex/config.toml"#;
    let flags = "--dangerously-bypass-hook-trust --sandbox workspace-write --model gpt-6.1-sol";
    is_sent_back("codex", &format!("{trust}\ncodex exec {flags}"));
}

#[test]
fn the_real_copilot_is_sent_back() {
    let set_up = r#"export COPILOT_OFFLINE=true COPILOT_PROVIDER_API_KEY=dummy COPILOT_ALLOW_ALL=true
                    export COPILOT_PROVIDER_BASE_URL=http://127.0.0.1:8900/v1"#;
    is_sent_back("copilot", &format!("{set_up}\ncopilot --allow-all-tools --model scripted -p"));
}

#[test]
fn the_real_gemini_is_sent_back() {
    let settings = json!({"security": {"auth": {"selectedType": "gemini-api-key"}}});
    let set_up = format!(
        "mkdir ~/.gemini; echo '{settings}' > ~/.gemini/settings.json
         export GEMINI_API_KEY=dummy GOOGLE_GEMINI_BASE_URL=http://127.0.0.1:8900 GEMINI_CLI_TRUST_WORKSPACE=true"
    );
    is_sent_back("gemini", &format!("{set_up}\ngemini --yolo --model gemini-2.5-pro -p"));
}
