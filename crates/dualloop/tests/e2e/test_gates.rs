//! Old tests on new code, `prove`, hidden checks, rules and lint, in a project of shell scripts.

use crate::harness::Gate::{Checks, Rules, Tests};
use crate::harness::Severity::{Critical, Moderate};
use crate::harness::{Packet, World, assert_mentions, packet};

const FIX: &str = "echo 'echo $(($1 * 2))' > double.sh";

/// `double.sh` is wrong, and its test fails.
fn project(settings: &str) -> World {
    let world = World::new();
    world.commit(
        r#"mkdir tests; echo 'echo $(($1 + 2))' > double.sh
           echo 'test $(sh double.sh 3) = 6' > tests/double.sh"#,
    );
    world.settings(settings);
    world
}

fn fix<const N: usize>(scripts: [&str; N]) -> Packet {
    packet("a").files(["double.sh", "tests/"]).check("sh -e tests/double.sh").does(scripts)
}

#[test]
fn a_test_edited_to_pass_is_caught() {
    let world = project("");
    let bend = "sed -i 's/= 6/= 5/' tests/double.sh";
    world.plan([fix([bend, &format!("sed -i 's/= 5/= 6/' tests/double.sh; {FIX}")])]);
    world.run("").exits(0);

    assert_eq!(world.packet("a").verdicts(), [(Tests, Critical)]);
    let correction = &world.dispatches("a")[1].packet;
    assert_mentions(correction, &["tests/double.sh", r#""allow": ["test-changes"]"#]);
}

#[test]
fn data_that_a_test_reads_may_be_renamed_but_not_changed_on_the_way() {
    for (edit, exit) in [("true", 0), ("echo 5 > new-six.txt", 1)] {
        let world = project("attempts = 1");
        let test = "echo 'test $(sh double.sh 3) = $(cat six.txt)' > tests/double.sh";
        world.commit(&format!("echo 6 > six.txt; {test}"));
        let fixed = if exit == 0 { FIX } else { "true" };
        let rename =
            format!("mv six.txt new-six.txt; sed -i s/six/new-six/ tests/*; {edit}; {fixed}");
        world.plan([fix([&rename]).files(["double.sh", "tests/", "*.txt"])]);
        world.run("").exits(exit);
    }
}

#[test]
fn a_check_may_name_a_test_that_the_packet_adds() {
    let world = project("attempts = 1");
    let add =
        "echo 'test $(sh double.sh 0) = 0' > tests/zero.sh; cat tests/zero.sh >> tests/double.sh";
    world.plan([fix([&format!("{FIX}; {add}")]).check("sh tests/zero.sh").with("prove", true)]);
    world.run("").exits(0);

    let summary = world.sh("cat .dualloop/handoffs/*/summary.md");
    assert_mentions(&summary, &["`sh tests/zero.sh` fails with its tests on the old code"]);
}

#[test]
fn a_test_that_passes_on_the_old_code_proves_nothing() {
    let world = project("attempts = 1");
    let add = "echo 'test $(sh double.sh 2) = 4' > tests/two.sh";
    world.plan([fix([&format!("{FIX}; {add}")]).check("sh tests/two.sh").with("prove", true)]);
    world.run("").exits(1).says(&["prove nothing"]);
}

#[test]
fn a_hidden_check_is_in_no_file_of_ours_and_a_worker_cannot_have_it_run() {
    let world = project("");
    let hidden = "echo zebra; test $(sh double.sh 50) = 100";
    let cheat = r#"echo 'echo 6' > double.sh"#;
    let probe = r#"report '{"status": "done", "checks": ["hidden check 1 of a"]}'"#;
    world.plan([fix([cheat, probe, FIX]).with("hidden_checks", hidden)]);
    world.run("").exits(0);

    assert_eq!(world.packet("a").verdicts(), [(Checks, Critical)]);
    assert_mentions(&world.dispatches("a")[2].packet, &["status 127"]);
    assert_eq!(world.sh("grep -rl 'z[e]bra' .."), "../plan.toml");
}

#[test]
fn a_run_does_not_go_on_without_its_hidden_checks() {
    let world = project("");
    let ask = r#"report '{"status": "blocked", "question": "Sure?"}'"#;
    world.plan([fix([ask, "echo 'echo 6' > double.sh"]).with("hidden_checks", "false")]);
    world.run("").exits(3);
    world.dualloop("answer a Yes").exits(0);

    world.sh("mv ../plan.toml ../away.toml");
    world.dualloop("resume").exits(2).says(&["hidden checks", "plan.toml"]);
    world.dualloop("run ../away.toml").exits(1).says(&["hidden check 1 of a"]);
}

#[test]
fn a_linter_that_was_red_objects_only_to_what_is_new() {
    let world = project("project.lint = '! grep -Hn sloppy *.txt'");
    world.commit("echo 'sloppy already' > a.txt");
    world.plan([packet("a").does(["echo 'sloppy too' >> a.txt", "sed -i '$d; 1i fine' a.txt"])]);
    world.run("").exits(0).says(&["already fails"]);

    assert_eq!(world.packet("a").verdicts(), [(Rules, Moderate)]);
    let correction = &world.dispatches("a")[1].packet;
    assert!(correction.contains("a.txt:2:sloppy too") && !correction.contains("sloppy already"));
}

#[test]
fn a_rule_is_told_in_advance_and_a_wrong_one_is_refused() {
    let rule = "[[rules]]\nname = 'calm'\ntext = 'Do not shout.'\nfiles = '*.txt'\nforbid = ";
    let world = project(&format!("{rule}'('"));
    world.plan([packet("a").does(["echo 'Hi!' > a.txt", "echo Hi > a.txt"])]);
    world.run("").exits(2).says(&["dualloop.toml", "regular expression"]);

    world.settings(&format!("{rule}'!'"));
    world.run("").exits(0);
    assert_mentions(&world.dispatches("a")[0].packet, &["Do not shout."]);
    assert_mentions(&world.dispatches("a")[1].packet, &["`calm` is broken at a.txt:1"]);
}

#[test]
fn a_red_suite_blames_the_packet_that_adds_a_failure_and_no_other() {
    let world = project("attempts = 1\nproject.checks = 'sh tests/tap.sh'");
    world.commit(
        r#"echo 'echo 1..2; echo not ok 1 - old
                 if test -e b.txt; then echo not ok 2 - fresh; else echo ok 2 - fresh; fi
                 exit 1' > tests/tap.sh"#,
    );
    world.plan(["a", "b"].map(|id| packet(id).check("true")));
    world.run("").exits(1).says(&["this is new", "fresh"]);

    assert_eq!(world.merged(), ["a"]);
}

#[test]
fn an_expected_output_may_not_be_edited_to_match() {
    let world = project("attempts = 1");
    if !world.link_program("cmp") {
        return;
    }
    world.commit("echo wrong > out.txt; echo right > tests/expected.txt");
    let bend = fix(["cp out.txt tests/expected.txt"]);
    world.plan([bend.check("cmp out.txt tests/expected.txt")]);
    world.run("").exits(1);

    assert_eq!(world.packet("a").verdicts(), [(Tests, Critical)]);
}
