//! Help, completions, manual pages and schemas. None needs a repository.

use serde_json::Value;

use crate::harness::{World, assert_mentions};

#[test]
fn the_help_leads_with_what_a_new_user_needs() {
    let world = World::without_repository();
    let help = world.dualloop("--help").exits(0).stdout;
    assert_mentions(&help, &["Start here:\n  verify ", "\n  add ", "More commands:", "Examples:"]);
    assert_eq!(world.dualloop("").exits(2).stderr, help);
    assert_eq!(world.dualloop("help").exits(0).stdout, help);
}

#[test]
fn each_listed_schema_can_be_printed() {
    let world = World::without_repository();
    let list = world.dualloop("schema").exits(0).says(&["#:schema"]).stdout;
    let names: Vec<_> = list.lines().map(|line| line.split(' ').next().unwrap()).collect();
    assert_eq!(names, ["plan", "settings", "result", "status", "events", "verify"]);
    for name in names {
        let schema = world.sh(&format!("dualloop schema {name}"));
        let schema: Value = serde_json::from_str(&schema).unwrap();
        assert_eq!(schema["title"], format!("dualloop {name}"));
    }
    world.dualloop("schema plans").exits(2).says(&["plan, settings"]);
}

#[test]
fn bash_completes_commands_flags_and_values_but_nothing_hidden() {
    let world = World::without_repository();
    if !world.link_program("bash") {
        return;
    }
    world.sh("dualloop completions bash > script");
    let complete = |before: &str, typed: &str| {
        world.sh(&format!(
            "bash -c '. ./script; COMP_WORDS=(dualloop {before} {typed}); \
             COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); \
             _dualloop dualloop {typed} \"${{COMP_WORDS[COMP_CWORD - 1]}}\"; echo ${{COMPREPLY[*]}}'"
        ))
    };
    assert_eq!(complete("", "de"), "demo delegate");
    assert_eq!(complete("schema", "s"), "settings status");
    assert_eq!(complete("task run", "--f"), "--force");
    assert_eq!(complete("answer a b --allow", "s"), "stubs special-cases suppressions secrets");
    assert_eq!(complete("delegate --allow", "t"), "test-changes");
    for flag in ["answer a b --file", "ask --input", "node --ca", "man --out-dir"] {
        assert_eq!(complete(flag, "s"), "script", "{flag}");
    }
    for flag in ["run --agent", "run --max-time", "lessons add --task", "node --server"] {
        assert_eq!(complete(flag, "s"), "s", "{flag}");
    }
    world.dualloop("answer a b --allow stub").exits(2).says(&["did you mean `stubs`?"]);
}

#[test]
fn one_page_covers_every_command_and_each_has_its_own_too() {
    let world = World::without_repository();
    let whole = world.dualloop("man").exits(0).stdout;
    assert_mentions(&whole, &[r#".SS "dualloop task run""#, r"\-\-force", "EXIT STATUS"]);
    assert!(!whole.contains("frozen"));

    world.dualloop("man --out-dir man/man1").exits(0);
    assert_eq!(world.read("man/man1/dualloop.1"), whole);
    let page = world.read("man/man1/dualloop-task-run.1");
    assert_mentions(&page, &[r"$ dualloop task run daily\-report \-\-force"]);
    world.dualloop("man --out-dir man/man1/dualloop.1").exits(1).says(&["cannot write"]);
}
