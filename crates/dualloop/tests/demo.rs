//! `dualloop demo`, on a new user's machine.

mod bare_machine;

use std::fs;
use std::path::Path;

use bare_machine::{DUALLOOP, Machine, output_of};

fn project(output: &str) -> &str {
    output.lines().find_map(|line| line.strip_prefix("The project is in ")).expect(output)
}

fn is_empty(folder: &Path) -> bool {
    fs::read_dir(folder).map_or(true, |mut entries| entries.next().is_none())
}

#[test]
fn each_mistake_is_caught_and_only_the_fixed_work_lands() {
    let machine = Machine::new();
    let output = output_of(&mut machine.command(DUALLOOP, &["demo"]), 0);
    for expected in [
        "a script, not a model",
        "slugify (scope)",
        "initials (stubs)",
        "ordinal (checks)",
        "4 of 4 packets landed, merged into main",
        "dualloop demo --agent claude",
    ] {
        assert!(output.contains(expected), "no `{expected}` in:\n{output}");
    }

    let there = |program, args: &[&str]| {
        output_of(machine.command(program, args).current_dir(project(&output)), 0)
    };
    assert_eq!(there("git", &["rev-list", "--count", "main"]), "5\n");
    assert_eq!(there("git", &["status", "--porcelain"]), "");
    assert_eq!(there("sh", &["shout.sh", "hello"]), "HELLO!\n");
    assert_eq!(there("sh", &["initials.sh", "read-only memory"]), "ROM\n");
    assert_eq!(there("sh", &["ordinal.sh", "12"]), "12th\n");
    assert!(there(DUALLOOP, &["show", "ordinal"]).contains("printed '11st', not '11th'"));
    assert!(is_empty(&machine.path("home/.local/state/dualloop")));
    assert!(is_empty(&machine.path("work")));
}

#[test]
fn the_users_own_settings_neither_break_it_nor_start_an_agent() {
    let machine = Machine::new();
    let alarm = format!("#!/bin/sh\necho \"$0\" >>'{}'\nexit 1\n", machine.path("rang").display());
    for program in ["bin/claude", "bin/signer", "home/hooks/pre-commit", "home/hooks/post-merge"] {
        machine.write(program, &alarm);
    }
    machine.write(
        "home/.config/dualloop/config.toml",
        "agent = 'claude'\nattempts = 1\n[project]\nchecks = 'false'\n\
         [agents.scripted-worker]\ncommand = ['claude']\n",
    );
    machine.write("home/.config/git/ignore", "*.sh\n*.toml\n.git*\n");
    machine.write("home/.config/git/attributes", "* text eol=crlf\n");
    machine.write(
        "home/.gitconfig",
        "[core]\nhooksPath = ~/hooks\nautocrlf = true\n[commit]\ngpgsign = true\n\
         [gpg]\nprogram = signer\n[user]\nuseConfigOnly = true\n[init]\ndefaultBranch = trunk\n",
    );
    let output = output_of(&mut machine.command(DUALLOOP, &["demo"]), 0);
    assert!(output.contains("4 of 4 packets landed"), "{output}");
    assert_eq!(fs::read_to_string(machine.path("rang")).ok(), None);
}

#[test]
fn a_named_agent_does_the_work_and_cannot_read_the_scripts_answers() {
    let machine = Machine::new();
    machine.write("home/.config/dualloop/config.toml", "[agents.mine]\ncommand = ['mine']\n");
    machine.write(
        "bin/mine",
        "#!/bin/sh\necho '{\"status\": \"blocked\", \"question\": \"Why me?\"}' >\"$DUALLOOP_RESULT\"",
    );
    let output = output_of(&mut machine.command(DUALLOOP, &["demo", "--agent", "mine"]), 3);
    assert!(output.contains("Why me?") && !output.contains("a script"), "{output}");
    let project = Path::new(project(&output));
    assert!(project.join("plan.toml").exists() && !project.join("scripted-worker.sh").exists());
}

#[test]
fn the_users_prices_say_which_model_is_cheapest() {
    let machine = Machine::new();
    machine.write(
        "home/.config/dualloop/config.toml",
        "[agents.mine]\ncommand = ['mine']\n[models.mine]\ntiny = { input = 1, output = 2 }\n",
    );
    machine.write(
        "bin/mine",
        r#"#!/bin/sh
        echo "{\"status\": \"blocked\", \"question\": \"Why $DUALLOOP_MODEL?\"}" >"$DUALLOOP_RESULT""#,
    );
    let demo = ["demo", "--agent", "mine:cheapest"];
    let output = output_of(&mut machine.command(DUALLOOP, &demo), 3);
    assert!(output.contains("Why tiny?"), "{output}");
}

#[test]
fn an_agent_that_is_not_installed_is_refused_and_leaves_nothing_behind() {
    let machine = Machine::new();
    let output = output_of(&mut machine.command(DUALLOOP, &["demo", "--agent", "claude"]), 2);
    assert!(output.contains("`claude` is not on the PATH"), "{output}");
    assert!(is_empty(&machine.path("tmp")));
}
