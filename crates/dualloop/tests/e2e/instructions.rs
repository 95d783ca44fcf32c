//! Agents get the project's instructions, as the user committed them.

use serde_json::json;

use crate::harness::{World, assert_mentions, packet};
use crate::real_agents::{start_scenario, world_with_real_agents};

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

#[test]
fn the_real_claude_gets_them_edits_a_protected_file_and_is_reviewed_by_the_users_rules() {
    let Some(world) = world_with_real_agents() else { return };
    let described = |name: &str| format!("---\nname: it\ndescription: {name}\n---\nFollow it.\n");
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
