//! Mistakes in plans, settings and flags, and malformed worker results.

use crate::harness::Gate::Worker;
use crate::harness::Severity::Minor;
use crate::harness::{World, packet};

#[track_caller]
fn assert_refused(world: &World, flags: &str, phrases: &[&str]) {
    assert_eq!(world.run(flags).exits(2).says(phrases).stdout, "");
    assert!(world.dispatches("a").is_empty());
}

#[test]
fn all_of_a_plans_mistakes_are_shown_at_once() {
    let world = World::new();
    world.write(
        "../plan.toml",
        r#"[[packet]]
id = "alpha"
task = "First"
files = "/etc/hosts"
cheks = "true"

[[packet]]
id = "beta"
files = "b.txt"
after = "alpah"
"#,
    );

    let refusal = world.run("").exits(2).stderr;
    assert_eq!(world.dualloop("check ../plan.toml").exits(2).stderr, refusal);
    insta::assert_snapshot!(refusal, @r#"
    error: `/etc/hosts` is an absolute path
     --> ../plan.toml:4:9
      |
    4 | files = "/etc/hosts"
      |         ^^^^^^^^^^^^
      |
      = help: write it from the repository's root, as in `src/main.rs`

    error: unknown key `cheks`
     --> ../plan.toml:5:1
      |
    5 | cheks = "true"
      | ^^^^^
      |
      = help: did you mean `checks`?

    error: `task` is missing
     --> ../plan.toml:7:1
      |
    7 | [[packet]]
      | ^^^^^^^^^^
      |
      = help: add a line such as `task = "Say what to do."`

    error: no packet has the id `alpah`
      --> ../plan.toml:10:9
       |
    10 | after = "alpah"
       |         ^^^^^^^
       |
       = help: did you mean `alpha`?
    "#);
}

#[test]
fn a_plan_beyond_a_limit_is_refused_with_the_limit() {
    let world = World::new();
    world.write("../plan.toml", "# filler\n".repeat(2 << 20));
    assert_refused(&world, "", &["plan.toml", "16 MB"]);

    let packets = (0..=10_000).map(|n| format!("[[packet]]\nid='p{n}'\ntask='t'\nfiles='f{n}'\n"));
    world.write("../plan.toml", packets.collect::<String>());
    assert_refused(&world, "", &["10000"]);

    world.dualloop("check /dev/zero").exits(2).says(&["16 MB"]);
}

#[test]
fn a_flag_with_an_invalid_value_is_named() {
    let world = World::new();
    world.plan([packet("a")]);
    for (flag, value) in [("--slots", "0"), ("--budget", "NaN"), ("--max-time", "soon")] {
        assert_refused(&world, &format!("{flag} {value}"), &[flag, value]);
    }
}

#[test]
fn a_mistake_in_the_users_own_settings_names_that_file() {
    let world = World::new();
    world.plan([packet("a")]);
    world.write("../home/.config/dualloop/config.toml", "agent = 'claude'\nslot = 2\n");
    assert_refused(&world, "", &["config.toml:2", "`slots`"]);
}

#[test]
fn a_missing_agent_later_on_the_ladder_is_found_before_the_first_starts() {
    let world = World::new();
    world.plan([packet("a")]);
    for cli in ["claude", "codex"] {
        assert_refused(&world, &format!("--agent scripted --agent {cli}"), &[cli, "npm install"]);
    }
}

#[test]
fn a_project_check_that_cannot_start_is_a_mistake_in_the_set_up() {
    let world = World::new();
    world.settings("[project]\nchecks = 'no-such-runner --all'");
    world.plan([packet("a")]);
    world.run("").exits(2).says(&["no-such-runner"]);

    assert!(world.dispatches("a").is_empty());
}

#[test]
fn a_repository_with_no_commit_is_told_to_make_one() {
    let world = World::without_repository();
    world.sh("git init -q");
    world.plan([packet("a")]);
    assert_refused(&world, "", &["commit"]);
}

#[test]
fn a_damaged_result_that_says_nothing_else_claims_that_the_work_is_done() {
    let world = World::new();
    let summary = "!".repeat(2 << 20);
    world.write("../control/huge", format!(r#"{{"status": "done", "summary": "{summary}"}}"#));
    let results = [
        ("huge", r#"cp "$CONTROL/huge" "$DUALLOOP_RESULT""#),
        ("prose", "report 'All done!'"),
        ("folder", r#"mkdir "$DUALLOOP_RESULT""#),
        ("endless", r#"ln -s /dev/zero "$DUALLOOP_RESULT""#),
    ];
    world.plan(results.map(|(id, write)| packet(id).does([&format!("touch {id}.txt; {write}")])));
    world.run("").exits(0);

    for (id, _) in results {
        assert_eq!(world.packet(id).verdicts(), [(Worker, Minor)], "{id}");
    }
}

#[test]
fn escape_sequences_reach_neither_the_terminal_nor_the_history() {
    let world = World::new();
    world.settings("attempts = 1");
    let retitle = r"$(printf '\033]0;forged\007')";
    world.plan([
        packet("task").with("task", "Greet \x1b]0;forged\x07 \u{9b}2J"),
        packet("question")
            .does([r#"report '{"status": "blocked", "question": "\u001b]0;forged\u0007\r?"}'"#]),
        packet("output").check(&format!("echo {retitle}; false")),
        packet("name").does([&format!(r#"touch name.txt "{retitle}"; echo {retitle}"#)]),
    ]);
    // Colour is forced, since on a pipe the escapes would be stripped along with our own.
    let seen = world.sh("
        exec 2>&1; export CLICOLOR_FORCE=1
        dualloop check ../plan.toml; dualloop run ../plan.toml || test $? = 1; dualloop status
        for id in task question output name; do dualloop show $id; done
        git log --format=%B
    ");

    assert!(seen.contains("Greet"), "{seen}");
    for control in ["\x1b]", "\x07", "\r", "\u{9b}"] {
        assert!(!seen.contains(control), "{control:?} is in {seen:?}");
    }
}
