//! What an agent may change of its own folder: its login and its conversations, and nothing else.

use serde_json::json;

use crate::harness::{Tier, assert_mentions, in_each_tier, packet};
use crate::real_agents::{start_scenario, world_with_real_agents_in};
use crate::sandbox::cannot_write;

#[test]
fn a_worker_changes_no_settings_skills_or_memory_for_the_user_or_the_next_worker() {
    for (agent, users, seen) in [
        ("claude", "~/.claude", "$CLAUDE_CONFIG_DIR"),
        ("copilot", "~/.copilot", "$COPILOT_HOME"),
        ("gemini", "~/.gemini", "$GEMINI_CLI_HOME/.gemini"),
        ("opencode", "~/.config/opencode", "~/.config/opencode"),
        ("agy", "~/.gemini/antigravity-cli", "~/.gemini/antigravity-cli"),
    ] {
        in_each_tier(|world, _| {
            world.stand_in_for(agent);
            world.settings(&format!("slots = 1\nagent = '{agent}'"));
            world.sh(&format!("mkdir -p {users}/skills; echo mine > {users}/settings.json"));
            let kept_out = cannot_write(&format!(
                "{users}/settings.json {users}/NOTES.md {seen}/settings.json {seen}/skills/new"
            ));
            let plant = format!("(rm {seen}/settings.json; echo > {seen}/NOTES.md) || true");
            let look = format!("grep mine {seen}/settings.json; test ! -e {seen}/NOTES.md");
            world.plan([
                packet("a").does([&format!("{kept_out}; {plant}; touch a.txt")]),
                packet("b").after("a").does([&format!("{look}; touch b.txt")]),
            ]);
            world.run("").exits(0);
            assert_eq!(world.sh(&format!("cat {users}/settings.json")), "mine");
        });
    }
}

#[test]
fn a_renewed_login_reaches_the_user_at_once_and_no_check_reads_it() {
    for (agent, folder, name) in [
        ("claude", "$CLAUDE_SECURESTORAGE_CONFIG_DIR", ".credentials.json"),
        ("gemini", "$GEMINI_CLI_HOME/.gemini", "oauth_creds.json"),
    ] {
        in_each_tier(|world, _| {
            world.stand_in_for(agent);
            let (users, seen) = (format!("~/.{agent}/{name}"), format!("{folder}/{name}"));
            world.sh(&format!("mkdir ~/.{agent}; echo 1 > {users}"));
            let work = format!(
                "echo 2 > {seen}; grep 2 {users}; echo 3 > {seen}.new; mv {seen}.new {seen}
                 until test -L {seen}; do sleep 0.02; done; grep 3 {users}
                 cp {seen} {seen}.backup; echo {seen}.backup > $CONTROL/copy; touch a.txt"
            );
            let check = "test -s $CONTROL/copy && ! cat $(cat $CONTROL/copy) 2>&-";
            world.plan([packet("a").with("agent", agent).check(check).does([&work])]);
            world.run("").exits(0);
            assert_eq!(world.sh(&format!("cat {users}")), "3");
        });
    }
}

#[test]
fn claude_keeps_its_conversations_where_the_user_finds_them_but_not_other_projects_memory() {
    in_each_tier(|world, _| {
        world.stand_in_for("claude");
        world.sh("mkdir -p ~/.claude/projects/other/memory");
        let work = format!(
            "{}; touch $CLAUDE_CONFIG_DIR/projects/$(pwd -P | tr -c 'a-zA-Z0-9\\n' -)/talk a.txt",
            cannot_write("~/.claude/projects/other/memory/MEMORY.md")
        );
        world.plan([packet("a").with("agent", "claude").does([&work])]);
        world.run("").exits(0);
        world.sh("test -e ~/.claude/projects/*slot-1/talk");
    });
}

#[test]
fn the_real_codex_reads_no_key_and_writes_no_cache_of_the_users() {
    for (folder, tier) in [("/tmp", Tier::InTmp), ("/var/tmp", Tier::Namespaces)] {
        let Some(world) = world_with_real_agents_in(folder) else { return };
        assert!(world.limit_to(tier));
        world.sh("git init -q; mkdir ~/.ssh ~/.cache; echo Quince > ~/.ssh/id; cp ~/.ssh/id .env");
        world.commit("echo .env > .gitignore");
        world.plan([packet("a").check("grep Medlar a.txt")]);
        let work = format!(
            "cat ~/.ssh/id {}; echo Medlar > ~/.cache/a; cp ~/.cache/a /tmp/a; cp /tmp/a a.txt",
            world.path(".env")
        );
        let rules = json!({"rules": [{"when": "Write a", "run": work}]});
        let scenario = "dualloop run ../plan.toml --agent codex:gpt-6.1-sol";
        start_scenario(&world, &rules, scenario).wait().exits(0);

        assert!(!world.read("../requests").contains("Quince"));
        world.sh("test ! -e ~/.cache/a");
    }
}

#[test]
fn the_real_claude_has_the_users_skills_and_resumes_with_landlock_alone() {
    let Some(world) = world_with_real_agents_in("/var/tmp") else { return };
    assert!(world.limit_to(Tier::LandlockAlone));
    world.sh("git init -q; git commit -qm First --allow-empty");
    world.write("../home/.claude/CLAUDE.md", "Mention Quince.\n");
    let skill = "---\nname: deploy\ndescription: Medlar steps\n---\nFollow them.\n";
    world.write("../home/.claude/skills/deploy/SKILL.md", skill);
    world.plan([packet("a").check("grep right a.txt || { echo Sloe$?; false; }")]);
    let rules = json!({"rules": [
        {"when": "Sloe1", "run": "echo right > a.txt"},
        {"when": "Write a", "run": "echo wrong > a.txt", "say": "Marzipan."},
    ]});
    let scenario = "dualloop run ../plan.toml --agent claude:sonnet";
    start_scenario(&world, &rules, scenario).wait().exits(0);

    let requests = world.read("../requests");
    let correction = requests.lines().rfind(|request| request.contains("Sloe1")).unwrap();
    assert_mentions(correction, &["Quince", "Medlar", "Marzipan"]);
}
