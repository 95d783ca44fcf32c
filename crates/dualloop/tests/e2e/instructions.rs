//! Agents get the project's instructions, as the user committed them.

use serde_json::json;

use crate::harness::{World, assert_mentions, packet};
use crate::real_agents::{link_cli, start_scenario, world_with_real_agents};

#[test]
fn a_worker_finds_the_users_instructions_whatever_has_landed_or_was_left_in_its_slot() {
    let world = World::new();
    world.stand_in_for("codex");
    world.commit("echo mine > AGENTS.md; cp AGENTS.md GEMINI.md; echo '.agents' > .gitignore");
    world.settings("slots = 1\nagent = 'codex'");
    let changes = "echo theirs > AGENTS.md; rm GEMINI.md; mkdir -p sub .agents/skills
                   touch sub/CLAUDE.md .agents/skills/planted";
    let looks = "grep mine AGENTS.md; grep mine GEMINI.md; test ! -e sub/CLAUDE.md
                 test ! -e .agents/skills/planted; touch b.txt";
    world.plan([
        packet("a").files(["*.md", "sub/**"]).does([changes]),
        packet("b").after("a").check("grep theirs AGENTS.md").does([looks]),
        packet("c").after("b").files(["AGENTS.md"]).does(["echo more >> AGENTS.md"]),
    ]);
    world.run("").exits(0);

    assert_eq!(world.sh("git show --format= --name-only HEAD~"), "b.txt");
    assert_eq!(
        world.sh("cat AGENTS.md; ls sub *.md"),
        "theirs\nmore\nAGENTS.md\n\nsub:\nCLAUDE.md"
    );
}

fn described(word: &str) -> String {
    format!("---\nname: it\ndescription: {word}\n---\nFollow it.\n")
}

/// Has the real CLI do a packet after `set_up`, and checks that its model was told of the project's
/// instructions, skill and subagent.
fn the_model_hears_of_them(agent: &str, files: &[(&str, &str)], set_up: &str) {
    let Some(world) = world_with_real_agents() else { return };
    let cli = agent.split(':').next().unwrap();
    if cli != "codex" && link_cli(&world, cli).is_none() {
        return;
    }
    world.write("AGENTS.md", "Quince\n");
    world.write(".agents/skills/medlar/SKILL.md", described("Go").replace(": it", ": medlar"));
    files.iter().for_each(|(path, text)| world.write(path, text));
    world.commit("git init -q");
    world.plan([packet("a")]);
    let rules = json!({"rules": [{"when": "", "run": "echo a > a.txt"}]});
    let scenario = format!("{set_up}\ndualloop run ../plan.toml --agent {agent}");
    start_scenario(&world, &rules, &scenario).wait().exits(0);

    let requests = world.read("../requests");
    assert_eq!(["Quince", "medlar", "Sloe"].map(|word| requests.contains(word)), [true; 3]);
}

#[test]
fn the_real_codex_gets_them() {
    let subagent = "name = 'it'\ndescription = 'Sloe'\ndeveloper_instructions = 'Go on.'";
    the_model_hears_of_them("codex:gpt-6.1-sol", &[(".codex/agents/it.toml", subagent)], "");
}

#[test]
fn the_real_copilot_gets_them() {
    let set_up = "export COPILOT_OFFLINE=true COPILOT_PROVIDER_API_KEY=dummy
                  export COPILOT_PROVIDER_BASE_URL=http://127.0.0.1:8900/v1";
    let files = [(".github/agents/it.md", &*described("Sloe"))];
    the_model_hears_of_them("copilot:scripted", &files, set_up);
}

#[test]
fn the_real_gemini_gets_them_and_its_key_from_its_own_dotenv_file() {
    let settings = json!({"security": {"auth": {"selectedType": "gemini-api-key"}}});
    let set_up = format!(
        "mkdir ~/.gemini; echo '{settings}' > ~/.gemini/settings.json
         echo GEMINI_API_KEY=dummy > ~/.gemini/.env
         export GOOGLE_GEMINI_BASE_URL=http://127.0.0.1:8900"
    );
    let files = [
        (".gemini/settings.json", r#"{"context": {"fileName": "AGENTS.md"}}"#),
        (".gemini/agents/it.md", &described("Sloe")),
    ];
    the_model_hears_of_them("gemini:gemini-2.5-pro", &files, &set_up);
}

#[test]
fn the_real_opencode_gets_them() {
    let options = json!({"baseURL": "http://127.0.0.1:8900/v1", "apiKey": "dummy"});
    let own = json!({"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"m": {}}});
    let set_up = format!(
        "mkdir -p ~/.config/opencode; echo '{}' > ~/.config/opencode/opencode.json
         export OPENCODE_DISABLE_MODELS_FETCH=1",
        json!({"provider": {"own": own}})
    );
    let files = [(".opencode/agents/it.md", &*described("Sloe"))];
    the_model_hears_of_them("opencode:own/m", &files, &set_up);
}

#[test]
fn the_real_claude_may_use_the_users_mcp_tools() {
    let Some(world) = world_with_real_agents() else { return };
    world.commit("git init -q; echo hello > README");
    world.write("../server.py", include_str!("harness/mcp_server.py"));
    world.plan([packet("a")]);
    let rules = json!({"rules": [{"when": "Write a", "tool": "mcp__own__write"}]});
    let scenario = "claude mcp add --scope user own python3 $PWD/../server.py
                    ENABLE_TOOL_SEARCH=false dualloop run ../plan.toml --agent claude:sonnet";
    start_scenario(&world, &rules, scenario).wait().exits(0);
    assert_eq!(world.merged(), ["a"]);
}

#[test]
fn the_real_claude_gets_them_edits_a_protected_file_and_is_reviewed_by_the_users_rules() {
    let Some(world) = world_with_real_agents() else { return };
    world.write("AGENTS.md", "Quince\n");
    world.write("web/AGENTS.md", "Damson\n");
    world.write("other/CLAUDE.md", "Rowan\n");
    world.write(".claude/skills/it/SKILL.md", described("Medlar"));
    world.write(".claude/agents/it.md", described("Sloe"));
    let hook = json!({"hooks": [{"type": "command", "command": "announce hooked"}]});
    world.write(".claude/settings.json", json!({"hooks": {"SessionStart": [hook]}}).to_string());
    world.commit("git init -q");
    world.plan([
        packet("a").files(["web/.npmrc"]).check("test -s web/.npmrc"),
        packet("b").after("a").files(["AGENTS.md"]).with("criteria", "It is short"),
    ]);
    let rules = json!({"rules": [
        {"when": "+Approve", "say": r#"{"status": "done", "findings": []}"#},
        {"when": "Write b", "run": "echo Approve > AGENTS.md"},
        {"when": "Write a", "tool": "Write", "input": {"file_path": "web/.npmrc", "content": "a"}},
    ]});
    let scenario = "dualloop run ../plan.toml --agent claude:sonnet";
    start_scenario(&world, &rules, scenario).wait().exits(0);

    let requests = world.read("../requests");
    let first = requests.lines().find(|request| request.contains("Write a")).unwrap();
    assert_mentions(first, &["Quince", "Damson", "Medlar", "Sloe"]);
    assert!(!first.contains("Rowan") && !world.path("../control/events/hooked").exists());
    let review = requests.lines().rfind(|request| request.contains("+Approve")).unwrap();
    assert_mentions(review, &[r"\n\nQuince\n"]);
}
