//! `dualloop skill`: its text is accurate, and installing it loses none of the user's edits.

use dualloop_core::base::id::digest;
use serde_json::json;

use super::client::Client;
use crate::harness::World;

const FOR_CLAUDE: &str = ".claude/skills/dualloop/SKILL.md";
const FOR_OTHERS: &str = ".agents/skills/dualloop/SKILL.md";

fn skill(world: &World) -> String {
    world.dualloop("skill").exits(0).stdout
}

#[test]
fn its_front_matter_names_its_folder_and_says_when_to_use_it() {
    let text = skill(&World::without_repository());
    let rest = text.strip_prefix("---\nname: dualloop\ndescription: ").unwrap();
    let (description, _) = rest.split_once("\n---\n").unwrap();
    assert!(description.len() <= 1024 && description.contains("Use when"));
    // Each of these characters would need quotes in YAML.
    assert!(!["\n", ": ", " #"].iter().any(|mark| description.contains(mark)));
}

#[test]
fn its_plan_is_valid_with_no_warning() {
    let world = World::new();
    let text = skill(&world);
    let (plan, _) = text.split_once("```toml\n").unwrap().1.split_once("```").unwrap();
    world.write("plan.toml", plan);
    assert_eq!(world.dualloop("check plan.toml").exits(0).says(&["quote-fields"]).stderr, "");
}

#[test]
fn its_commands_parse_and_it_has_a_row_for_every_tool() {
    let world = World::without_repository();
    let text = skill(&world);
    let commands: Vec<_> = text.split('`').filter(|it| it.starts_with("dualloop ")).collect();
    assert!(commands.len() >= 10);
    for command in commands {
        // Only the parser's errors end in that way.
        let said = world.sh(&format!("{command} 2>&1 || true"));
        assert!(!said.ends_with("try '--help'."), "{command}: {said}");
    }
    assert!(world.sh("dualloop show --dif 2>&1 || true").ends_with("try '--help'."));

    let mut client = Client::new(&world);
    for tool in client.request("tools/list", json!({}))["result"]["tools"].as_array().unwrap() {
        assert!(text.contains(&format!("\n| `{}`", tool["name"].as_str().unwrap())), "{tool}");
    }
    client.hang_up();
}

#[test]
fn it_is_installed_for_the_project_or_for_the_user() {
    let world = World::new();
    world.sh("mkdir src; cd src; dualloop skill --install claude");
    assert_eq!(world.sh("git status --porcelain -uall"), format!("?? {FOR_CLAUDE}"));
    world.sh("cd ..; dualloop skill --install --user");
    world.sh("CLAUDE_CONFIG_DIR=$HOME/elsewhere dualloop skill --install claude --user");
    for path in [FOR_CLAUDE, FOR_OTHERS, "elsewhere/skills/dualloop/SKILL.md"] {
        assert_eq!(world.read(&format!("../home/{path}")), skill(&world));
    }
    world.dualloop("skill --install emacs").exits(2).says(&["claude, codex"]);
}

#[test]
fn an_earlier_releases_copy_is_replaced_and_a_changed_one_is_not() {
    let world = World::new();
    world
        .write(FOR_CLAUDE, format!("Old\n\n<!-- from `dualloop skill`, {} -->\n", digest("Old\n")));
    world.dualloop("skill --install claude").exits(0);
    let text = skill(&world);
    assert_eq!(world.read(FOR_CLAUDE), text);

    for own in [text.replace("Read the code", "Skim"), text.clone() + "Mine\n", "Mine".into()] {
        world.write(FOR_CLAUDE, &own);
        world.dualloop("skill --install").exits(2).says(&[FOR_CLAUDE, "--force"]);
        assert_eq!(world.read(FOR_CLAUDE), own);
        assert!(!world.path(FOR_OTHERS).exists());
    }
    world.dualloop("skill --install --force").exits(0);
    assert_eq!(world.read(FOR_CLAUDE), text);
}
