//! The user's `pre-commit` and `commit-msg` hooks.

use crate::harness::Gate::Hooks;
use crate::harness::Severity::{Minor, Moderate};
use crate::harness::{World, assert_mentions, packet};

const SCANNER: &str =
    "! git diff --cached | grep -q '^+evil' || { echo 'evil was found'; exit 1; }";
const CONVENTIONAL: &str =
    "head -1 $1 | grep -qE '^(feat|docs): ' || { echo 'start with a type'; exit 1; }";

pub fn hook(world: &World, path: &str, script: &str) {
    world.write(path, format!("#!/bin/sh\n{script}\n"));
    world.sh(&format!("chmod +x {path}"));
}

fn says(subject: &str) -> String {
    format!(
        r#"echo a > a.txt; echo '{{"status": "done", "subject": "{subject}", "summary": "Why."}}' > $DUALLOOP_RESULT"#
    )
}

#[test]
fn a_refusal_goes_back_to_the_worker() {
    let world = World::new();
    hook(&world, ".git/hooks/pre-commit", SCANNER);
    world.plan([packet("a").does(["echo evil > a.txt", "echo good > a.txt"])]);
    world.run("").exits(0);

    assert_eq!(world.packet("a").verdicts(), [(Hooks, Moderate)]);
    assert_mentions(&world.dispatches("a")[1].packet, &["evil was found"]);
}

#[test]
fn work_cannot_turn_off_the_hook_that_judges_it() {
    let layouts = [
        (
            ".husky/pre-commit",
            "mkdir .husky/_; echo '*' > .husky/_/.gitignore; echo 'sh .husky/pre-commit' > .husky/_/pre-commit; chmod +x .husky/_/pre-commit; git config core.hooksPath .husky/_",
        ),
        ("tools/hooks/pre-commit", "git config core.hooksPath $PWD/tools/hooks"),
        ("tools/scan", "mkdir -p .git/hooks; ln -s ../../tools/scan .git/hooks/pre-commit"),
        (
            "tools/scan",
            "mkdir -p .git/hooks; echo ./tools/scan > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit",
        ),
    ];
    for (script, install) in layouts {
        let world = World::new();
        world.settings("attempts = 1");
        hook(&world, script, SCANNER);
        world.commit("");
        world.sh(install);
        world.plan([packet("a")
            .files(["**"])
            .does([&format!("echo evil > a.txt; echo true > {script}")])]);
        world.run("").exits(1);

        assert_eq!(world.packet("a").verdicts(), [(Hooks, Moderate)], "{install}");
    }
}

#[test]
fn what_hooks_rewrite_is_kept_and_checked() {
    let world = World::new();
    // As the pre-commit framework does, it fails when it has fixed something.
    let fixer =
        "touch log; ! grep -qs untidy a.txt || { sed -i s/un// a.txt; echo x >> README; exit 1; }";
    hook(&world, ".git/hooks/pre-commit", fixer);
    hook(
        &world,
        ".git/hooks/commit-msg",
        "sed -i -e '1s/^/T-1 /' -e /^Packet/d $1; echo 'Change-Id: I1' >> $1",
    );
    world.plan([packet("a")
        .files(["a.txt", "log"])
        .check("grep -x tidy a.txt")
        .does(["echo untidy > a.txt"])]);
    world.run("").exits(0);

    assert_eq!(world.packet("a").verdicts(), [(Hooks, Minor)]);
    assert_eq!(world.sh("git show --format=%s --name-only"), "T-1 a: Write a\n\na.txt");
    assert_eq!(world.sh("git log -1 --format='%(trailers:key=Change-Id)'"), "Change-Id: I1");
    assert_eq!(world.merged(), ["a"]);
}

#[test]
fn a_worker_satisfies_a_message_hook_with_its_subject() {
    let world = World::new();
    world.settings("[project]\ntrailers = 'Signed-off-by: A <a@example.com>'");
    hook(&world, ".git/hooks/commit-msg", CONVENTIONAL);
    world.plan([packet("a").does([&says("Add a"), &says("Add it"), &says("feat: add a")])]);
    world.run("").exits(0);

    assert_mentions(&world.dispatches("a")[1].packet, &["start with a type", "`subject`"]);
    let message = world.sh("git log -1 --format=%B");
    assert!(
        message.starts_with("feat: add a\n\nWhy.\n\nSigned-off-by: A <a@example.com>\nPacket: a\n"),
        "{message}"
    );
}

#[test]
fn a_hook_that_cannot_work_in_a_slot_stops_the_run_before_any_worker() {
    let only_for_text = "! git diff --cached --name-only | grep -q txt || no-such-linter";
    for (name, script) in [
        ("pre-commit", "test -e only-here"),
        ("pre-commit", only_for_text),
        ("pre-commit", ".venv/bin/scanner; echo done"),
        ("pre-commit", "echo \"Can't find lefthook in PATH\""),
        ("commit-msg", "./node_modules/.bin/commitlint"),
    ] {
        let world = World::new();
        world.commit("touch old.txt; echo only-here > .gitignore; touch only-here");
        hook(&world, &format!(".git/hooks/{name}"), script);
        world.plan([packet("a")]);
        world.run("").exits(2).says(&[name, "hooks = false"]);
        assert!(world.dispatches("a").is_empty());

        world.write("dualloop.toml", "[project]\nhooks = false");
        world.run("").exits(0);
    }
}

#[test]
fn a_task_that_quotes_the_scissors_line_or_a_trailer_keeps_its_own() {
    let world = World::new();
    let task = format!("Write a\n\npacket : other\n# {0} >8 {0}\nMore.", "-".repeat(24));
    world.plan([packet("a").with("task", task)]);
    world.run("").exits(0);

    assert_eq!(world.merged(), ["a"]);
}
