//! `show`: one packet's history, and its work as a patch.

use crate::harness::{World, packet};

#[test]
fn show_lists_every_attempt_and_where_its_records_are() {
    let world = World::new();
    world.plan([packet("a").check("cat a.txt; grep -q right a.txt").does([
        "echo mistaken > a.txt",
        r#"echo right > a.txt; report '{"status": "done", "summary": "Set it right."}'"#,
    ])]);
    world.run("").exits(0);

    let commit = world.packet("a").commit.unwrap();
    let shown = world.dualloop("show a").exits(0);
    let shown =
        shown.says(&["CRITICAL", "mistaken", "Set it right.", "task_packet_001.md", &commit]);
    assert!(!shown.stdout.contains('\x1b'), "a pipe got colours");
}

#[test]
fn failed_work_applies_as_a_patch_even_after_git_gc() {
    let world = World::new();
    world.settings("attempts = 1");
    let work = r"
        rm README
        printf '\0\1\377' > 'a picture.bin'
        printf 'caf\351\r\nno newline' > latin.txt
        echo true > tool; chmod +x tool
        ln -s tool link
    ";
    world.plan([packet("a").files(["."]).check("false").does([work])]);
    world.run("").exits(1);
    let expected = world.sh(&format!("{work}\ngit add -A; git write-tree; git reset -q --hard"));
    world.sh("git clean -qfdx; git reflog expire --expire=now --all; git gc -q --prune=now");

    assert_eq!(world.sh("dualloop show a --diff | git apply --index; git write-tree"), expected);
}

#[test]
fn the_patch_of_a_landed_packet_holds_its_own_work_whatever_git_is_set_to_show() {
    let world = World::new();
    world.sh("git config diff.noprefix true; git config color.ui always");
    world.plan([packet("a"), packet("b").after("a")]);
    world.run("").exits(0);
    world.sh("dualloop show b --diff | git apply --reverse");

    assert_eq!(world.sh("ls *.txt"), "a.txt");
}

#[test]
fn a_result_that_cannot_be_written_is_a_failure() {
    let world = World::new();
    world.plan([packet("a")]);
    world.run("> /dev/full").exits(0);
    for command in ["show a --diff", "status --json", "schema plan"] {
        world.dualloop(&format!("{command} > /dev/full")).exits(1).says(&["standard output"]);
    }
}
