//! The real Claude Code and Codex CLIs, with a scripted model behind them and no network.

use std::env;
use std::os::unix::fs::symlink;

use camino::Utf8PathBuf;
use serde_json::{Value, json};

use crate::harness::{Running, World, assert_mentions, skip_test};

/// The start of each scenario's script. It runs in a network namespace of its own, so the port is
/// free and nothing else can be reached.
const PREAMBLE: &str = r#"
ip link set lo up
mkdir ~/.codex
cat > ~/.codex/config.toml <<END
model_provider = "scripted"
analytics.enabled = false
features.plugins = false
[model_providers.scripted]
name = "scripted"
base_url = "http://127.0.0.1:8900/v1"
env_key = "SCRIPTED_KEY"
wire_api = "responses"
END
export ANTHROPIC_BASE_URL=http://127.0.0.1:8900 ANTHROPIC_API_KEY=dummy SCRIPTED_KEY=dummy
export CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1

python3 ../model.py ../rules.json --port 8900 --log ../requests > ../port &
trap "kill $!; wait" EXIT
until [ -s ../port ]; do kill -0 $!; sleep 0.02; done
"#;

/// A file that `scripts/install-test-agents` made. A CLI on the PATH is never used, since it may be
/// logged in.
pub fn installed(file: &str) -> Option<Utf8PathBuf> {
    let cache = env::var("XDG_CACHE_HOME").or_else(|_| env::var("HOME").map(|h| h + "/.cache"));
    let default = cache.map(|cache| cache + "/dualloop-agent-clis");
    let folder = env::var("DUALLOOP_TEST_AGENTS").or(default).ok()?;
    Utf8PathBuf::from(format!("{folder}/{file}")).canonicalize_utf8().ok()
}

pub fn link_cli(world: &World, cli: &str) -> Option<()> {
    let Some(program) = installed(&format!("{cli}/node_modules/.bin/{cli}")) else {
        skip_test(&format!("`{cli}` from scripts/install-test-agents"));
        return None;
    };
    symlink(program, world.path("../bin").join(cli)).unwrap();
    Some(())
}

pub fn world_with_real_agents() -> Option<World> {
    // Codex's sandbox hides /dev/shm, which TMPDIR may name.
    world_with_real_agents_in("/tmp")
}

pub fn world_with_real_agents_in(folder: &str) -> Option<World> {
    let world = World::empty_in(folder);
    link_cli(&world, "claude")?;
    link_cli(&world, "codex")?;
    let tools = ["bash", "ip", "node", "unshare"];
    if !(tools.into_iter().all(|tool| world.link_program(tool)) && world.link_python()) {
        return None;
    }
    if world.spawn("unshare -rn ip link set lo up").wait().code() != Some(0) {
        skip_test("a network namespace");
        return None;
    }
    Some(world)
}

/// Starts the script beside a model that follows the first rule whose `when` is in the prompt.
pub fn start_scenario(world: &World, rules: &Value, script: &str) -> Running {
    world.write("../model.py", include_str!("harness/scripted_model.py"));
    world.write("../rules.json", rules.to_string());
    world.write("../story", format!("{PREAMBLE}{script}"));
    world.spawn("unshare -rn sh -e ../story")
}

fn rules() -> Value {
    let plan = json!({"status": "done", "packets": [
        {"id": "greet", "task": "Translate the greeting.", "files": ["greeting"],
         "checks": ["grep -q bonjour greeting"], "criteria": ["It is courteous"],
         "evidence": ["greeting:1"]},
        {"id": "describe", "task": "Name the language.", "files": ["README"],
         "checks": ["grep -q French README"], "after": ["greet"]},
    ]});
    let objection = json!({"status": "done", "findings": [
        {"severity": "moderate", "message": "It lacks a title", "file": "greeting", "line": 1},
    ]});
    let approval = json!({"status": "done", "findings": []});
    let answers = |when, result: Value| json!({"when": when, "say": result.to_string()});
    json!({"rules": [
        answers("+bonjour madame", approval),
        answers("+bonjour", objection),
        {"when": "It lacks a title", "run": "echo bonjour madame > greeting"},
        {"when": "grep -q French README", "run": "echo In French > README"},
        {"when": "grep -q bonjour greeting", "run": "echo bonjour > greeting"},
        answers("Greet in French", plan),
    ]})
}

fn from_a_sentence_to_merged_commits(judge: &str, worker: &str) {
    let Some(world) = world_with_real_agents() else { return };
    world.sh("git init -q");
    world.commit("echo hello > greeting; echo In English > README");
    world.settings(&format!("agent = '{worker}'\nplanner = '{judge}'\nreviewer = '{judge}'"));
    let scenario = "dualloop run --goal 'Greet in French, and say so' --yes";
    start_scenario(&world, &rules(), scenario).wait().exits(0).says(&["approved"]);

    assert_eq!(world.merged(), ["greet", "describe"]);
    assert_eq!(world.read("greeting"), "bonjour madame\n");
    assert_eq!(world.packet("greet").attempts, 2);
    assert_eq!(world.sh("git status --porcelain"), "");
    assert_mentions(&world.read("../requests"), &["/v1/messages", "/v1/responses"]);
}

#[test]
fn claude_plans_and_reviews_and_codex_works() {
    from_a_sentence_to_merged_commits("claude:sonnet", "codex:gpt-6.1-sol");
}

#[test]
fn codex_plans_and_reviews_and_claude_works() {
    from_a_sentence_to_merged_commits("codex:gpt-6.1-sol", "claude:sonnet");
}
