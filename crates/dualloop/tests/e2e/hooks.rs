//! The user's `pre-commit` and `commit-msg` hooks.

use dualloop_core::list::List;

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

#[test]
fn a_hook_that_misses_something_in_the_work_is_not_taken_for_broken() {
    let world = World::new();
    world.commit("echo old > old.txt");
    let header = "for f in $(git diff --cached --name-only); do grep -qx a $f || { echo header not found; exit 1; }; done";
    hook(&world, ".git/hooks/pre-commit", header);
    hook(&world, ".git/hooks/commit-msg", "grep -q T-1 $1 || { echo Ticket not found; exit 1; }");
    world.plan([packet("a").does([&says("T-1 Add a")])]);
    world.run("").exits(0);
}

#[test]
fn work_cannot_turn_off_a_script_that_a_hook_runs_through_another() {
    let world = World::new();
    world.settings("attempts = 1");
    world.write("all.sh", "sh scan.sh");
    world.write("scan.sh", SCANNER);
    world.commit("");
    hook(&world, ".git/hooks/pre-commit", "sh all.sh");
    world.plan([packet("a").files(["**"]).does(["echo evil > a.txt; echo true > scan.sh"])]);
    world.run("").exits(1);

    assert_eq!(world.packet("a").verdicts(), [(Hooks, Moderate)]);
}

#[test]
fn the_commits_that_no_worker_wrote_pass_the_message_hook_too() {
    let world = World::new();
    world.commit("echo '- [ ] Write `a.txt`' > TODO.md");
    hook(
        &world,
        ".git/hooks/commit-msg",
        "head -1 $1 | grep -q '^chore: ' && sed -i '1s/$/ (seen)/' $1",
    );
    let list = List::parse("TODO.md", &world.read("TODO.md")).unwrap().unwrap().value;
    world.script(&list.items[0].id, &[says("chore: add a")]);
    world.dualloop("run TODO.md").exits(0);
    assert_eq!(world.sh("git log -1 --format=%s"), "chore: tick off 1 task in TODO.md (seen)");

    world.plan([packet("b").does([r#"report '{"status": "unchanged"}'"#])]);
    world.run("").exits(3);
    world.dualloop("answer b --accept").exits(0);
    world.dualloop("resume").exits(0);
    assert_eq!(world.sh("git log -1 --format=%s"), "chore: b: Write b (seen)");
}
