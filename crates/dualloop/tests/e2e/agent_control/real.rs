//! Real MCP clients: the official one, and the agent CLIs with a scripted model.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::{ASK, REFUSED};
use crate::harness::{World, assert_mentions, held, packet, skip_test};
use crate::real_agents::{installed, start_scenario, world_with_real_agents};

/// How a CLI that has found the skill lists it for its model.
const SKILL: &str = r"\n- dualloop: ";

#[test]
fn the_official_typescript_client_lands_a_plan() {
    let world = World::new();
    let Some(modules) = installed("mcp-client/node_modules") else {
        return skip_test("the MCP client from scripts/install-test-agents");
    };
    if !world.link_program("node") {
        return;
    }
    symlink(modules, world.path("../node_modules")).unwrap();
    world.write("../director.mjs", include_str!("director.mjs"));
    world.plan([packet("a").does([ASK, "echo blue > a.txt"])]);
    world.spawn("node ../director.mjs").wait().exits(0).says(&[
        "16 tools",
        "check_plan failed: error: cannot read missing.toml",
        "Which colour?",
        "\n+blue\n",
    ]);
    assert_eq!(world.merged(), ["a"]);
}

/// Has a CLI run a plan through MCP. The model makes one call for each prompt, so the run must
/// outlive the CLI that started it.
fn assert_runs_a_plan(set_up: &str, prompt: &str, naming: fn(&str) -> Value) {
    let Some(world) = world_with_real_agents() else { return };
    world.sh("git init -q");
    world.commit("echo hello > README");
    world.plan([held("a")]);
    let calls = |tool: &str, input| {
        let mut rule = naming(tool);
        (rule["when"], rule["input"]) = (format!("Call {tool} now").into(), input);
        rule
    };
    let rules = json!({"rules": [
        calls("start_run", json!({"plan": "../plan.toml"})),
        calls("status", json!({"wait": 50})),
    ]});
    let scenario = format!(
        "{set_up}\necho Call start_run now | {prompt}\n\
         dualloop status | grep running:\nannounce go\necho Call status now | {prompt}"
    );
    start_scenario(&world, &rules, &scenario).wait().exits(0);

    assert_eq!(world.merged(), ["a"]);
    let told = [SKILL, "The run goes on by itself", "1 of 1 packet landed, merged into main"];
    assert_mentions(&world.read("../requests"), &told);
}

#[test]
fn claude_code_finds_the_skill_and_lands_a_plan() {
    assert_runs_a_plan(
        "claude mcp add dualloop -- dualloop mcp; dualloop skill --install claude",
        // The scripted model cannot search for a tool first.
        "ENABLE_TOOL_SEARCH=false claude -p --allowedTools mcp__dualloop",
        |tool| json!({"tool": format!("mcp__dualloop__{tool}")}),
    );
}

#[test]
fn codex_finds_the_skill_and_lands_a_plan() {
    assert_runs_a_plan(
        r#"codex mcp add dualloop -- dualloop mcp; dualloop skill --install codex
        echo 'env_vars = ["CONTROL", "TMPDIR"]' >> ~/.codex/config.toml
        echo 'default_tools_approval_mode = "approve"' >> ~/.codex/config.toml"#,
        "codex exec --model scripted -",
        |tool| json!({"tool": tool, "namespace": "mcp__dualloop"}),
    );
}

/// Codex starts its servers outside any sandbox, and with few of its variables.
#[test]
fn the_server_refuses_codex_as_a_worker() {
    let Some(world) = world_with_real_agents() else { return };
    world.sh("git init -q");
    world.commit("echo hello > README");
    world.plan([packet("a")]);
    let rules = json!({"rules": [{"when": "Write a", "run": "await served; touch a.txt"}]});
    let scenario = r#"
codex mcp add dualloop --env CONTROL=$CONTROL -- \
  sh -c "cd $PWD; env > $CONTROL/given; dualloop mcp 2> $CONTROL/said; announce served"
dualloop run ../plan.toml --agent codex:gpt-6.1-sol"#;
    start_scenario(&world, &rules, scenario).wait().exits(0);

    assert!(!world.read("../control/given").contains("DUALLOOP_"));
    assert_mentions(&world.read("../control/said"), &[REFUSED]);
}
