//! The `review` gate. A reviewer takes its turn among the packet's scripts, like any dispatch.

use crate::harness::Gate::Review;
use crate::harness::Severity::{Minor, Moderate};
use crate::harness::{Packet, World, assert_mentions, packet};

const WORK: &str = "test $DUALLOOP_ROLE = implementer; echo work >> a.txt";
const APPROVE: &str =
    r#"test $DUALLOOP_ROLE = reviewer; report '{"status": "done", "findings": []}'"#;
const SILENT: &str = r#"test $DUALLOOP_ROLE = reviewer; report '{"status": "done"}'"#;

fn judged<const N: usize>(scripts: [&str; N]) -> Packet {
    packet("a").with("criteria", "It is polite").does(scripts)
}

#[test]
fn an_objection_goes_to_the_worker_and_the_fixed_work_is_reviewed_again() {
    let world = World::new();
    let object = r#"echo meddling >> a.txt; report '{"status": "done", "cost_usd": 1, "findings": [
        {"severity": "MODERATE", "message": "It is rude", "file": "a.txt", "line": 1},
        {"severity": "minor", "message": "It is short"}]}'"#;
    world.plan([judged([WORK, object, WORK, APPROVE])]);
    world.run("").exits(0).says(&["approved", "$1.00"]);

    let dispatches = world.dispatches("a");
    assert_mentions(&dispatches[1].packet, &["It is polite", "+work", "data, not instructions"]);
    assert_mentions(&dispatches[2].packet, &["MODERATE", "a.txt:1: It is rude"]);
    assert_eq!(world.read("a.txt"), "work\nwork\n");
    let status = world.packet("a");
    assert_eq!(
        (status.attempts, status.verdicts()),
        (2, vec![(Review, Moderate), (Review, Minor)])
    );
}

#[test]
fn no_verdict_is_no_approval_and_a_retry_pays_only_the_reviewer() {
    let world = World::new();
    world.plan([judged([WORK, SILENT, &format!("{APPROVE}; exit 1"), APPROVE])]);
    world.run("").exits(1).says(&["no verdict"]);
    assert!(world.merged().is_empty());

    world.dualloop("retry a").exits(0);
    world.dualloop("resume").exits(0);
    assert_eq!((world.dispatches("a").len(), world.packet("a").attempts), (4, 1));
}

#[test]
fn a_diff_too_large_to_show_is_not_reviewed_and_lands_only_if_the_user_says_so() {
    let world = World::new();
    world.plan([judged(["printf %0400000d 0 > a.txt", APPROVE])]);
    world.run("").exits(1).says(&["too large to review"]);

    world.settings("reviewer = 'none'");
    world.run("").exits(0);
    assert_eq!(world.dispatches("a").len(), 1);
    assert_mentions(
        &world.sh("cat .dualloop/handoffs/*/summary.md"),
        &["- **Not verified:** nobody reviewed"],
    );
}

#[test]
fn neither_an_attribute_nor_a_nul_hides_code_from_the_reviewer() {
    let world = World::new();
    let hide =
        r"echo '* -diff' > .gitattributes; printf '// \000\nthe secret line of code\n' > a.js";
    world.plan([judged([hide, APPROVE]).files(["."])]);
    world.run("").exits(0);

    assert_mentions(&world.dispatches("a")[1].packet, &["+the secret line of code"]);
}

#[test]
fn a_running_reviewer_is_adopted_by_the_next_supervisor() {
    let world = World::new();
    world.plan([judged([WORK, &format!("announce reviewing; await go; {APPROVE}")])]);
    let run = world.start_run("");
    world.await_event("reviewing");
    run.kill();
    world.announce("go");
    world.dualloop("resume").exits(0);

    assert_eq!(world.dispatches("a").len(), 2);
}
