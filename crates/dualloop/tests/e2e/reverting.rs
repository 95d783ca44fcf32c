//! What counts as merged once the user has reverted, reset or squashed.

use crate::harness::{State, World, assert_mentions, packet};

/// `a` and `b` are merged, each as a line added to a file that was there before.
fn merged() -> World {
    let world = World::new();
    world.commit(r"printf '1\n2\n3\n' > a.txt; printf '4\n5\n6\n' > b.txt");
    world.sh("git tag start");
    world.plan([packet("a"), packet("b").after("a")]);
    world.run("").exits(0);
    world
}

/// Runs the plan again after the user's script, and says how often each packet has been done.
#[track_caller]
fn done_after(script: &str) -> [usize; 2] {
    let world = merged();
    world.sh(script);
    world.run("").exits(0);
    ["a", "b"].map(|id| world.dispatches(id).len())
}

const FORGET: &str = "rm -rf .git/dualloop";
const AS_A_BRANCH: &str = "git branch work; git reset -q --hard start";

#[test]
fn a_reverted_packet_is_done_again_however_it_was_reverted() {
    let edit = "sed -i 1d a.txt; git commit -qam Edit";
    assert_eq!(done_after("git revert --no-edit HEAD~"), [2, 1]);
    assert_eq!(done_after(&format!("{FORGET}; git revert --no-edit HEAD~; {edit}")), [2, 1]);
    assert_eq!(
        done_after(&format!("{edit}; git revert -n HEAD~ HEAD~2; git commit -qm No")),
        [2, 2]
    );
    let merge = "git merge -q --no-ff --no-edit work; git revert --no-edit -m 1 HEAD";
    assert_eq!(done_after(&format!("{AS_A_BRANCH}; {merge}")), [2, 2]);
    assert_eq!(done_after(&format!("{AS_A_BRANCH}; git merge -q -s ours --no-edit work")), [2, 2]);
}

#[test]
fn a_revert_is_found_far_back_and_where_it_met_a_conflict() {
    let many = "git commit -q --allow-empty -m Later; ".repeat(40);
    let clash = "sed -i '$s/$/ too/' b.txt; git commit -qam Edit; git revert HEAD~ || true; \
                 echo other > b.txt; git commit -qa --no-edit";
    assert_eq!(done_after(&format!("{clash}; {many}")), [1, 2]);
}

#[test]
fn a_revert_of_the_revert_makes_it_merged_again() {
    let twice = "git revert --no-edit HEAD; git revert --no-edit HEAD";
    assert_eq!(done_after(&format!("{twice}; echo more >> b.txt; git commit -qam Edit")), [1, 1]);
    assert_eq!(done_after(&format!("{twice}; git revert --no-edit HEAD")), [1, 2]);
}

#[test]
fn to_reword_or_move_a_packets_work_is_not_to_revert_it() {
    assert_eq!(
        done_after("sed -i '$s/$/ too/' a.txt; git mv b.txt c.txt; git commit -qam Edit"),
        [1, 1]
    );
    assert_eq!(
        done_after("sed -n '$p' a.txt > c.txt; sed -i '$d' a.txt; git add .; git commit -qm Split"),
        [1, 1]
    );
}

#[test]
fn squashed_packets_do_not_land_again() {
    let github = "git log --reverse --format='* %B' start.. > ../message; \
                  git reset -q --soft start; git commit -qF ../message";
    assert_eq!(done_after(&format!("{FORGET}; {github}")), [1, 1]);
    let git = "git merge -q --squash work; git commit -q --no-edit";
    assert_eq!(done_after(&format!("{FORGET}; {AS_A_BRANCH}; {git}")), [1, 1]);
    let reworded = "git reset -q --soft start; sed -i 1d a.txt; git commit -qam Both";
    assert_eq!(done_after(reworded), [1, 1]);
    assert_eq!(done_after(&format!("{reworded}; git revert --no-edit HEAD")), [2, 2]);
    let without_b = "git merge -q --squash work; git checkout start b.txt; git commit -q --no-edit";
    assert_eq!(done_after(&format!("{AS_A_BRANCH}; {without_b}")), [1, 2]);
}

#[test]
fn packets_that_changed_the_same_line_are_squashed_and_reverted_together() {
    let world = World::new();
    let sets = |id| packet(id).files(["README"]).does([&format!("echo {id} > README")]);
    world.plan([sets("a"), sets("b")]);
    world.run("").exits(0);
    world.sh("git tag both; git reset -q --soft HEAD~2; git commit -qm Both");
    world.run("").exits(0);
    assert_eq!(world.dispatches("a").len(), 1);

    world.sh("git reset -q --hard both; git revert -n HEAD HEAD~; git commit -qm No");
    world.run("").exits(0);
    assert_eq!((world.dispatches("b").len(), world.read("README")), (2, "b\n".into()));
}

#[test]
fn status_and_resume_see_a_revert_and_only_retry_does_the_work_again() {
    let world = merged();
    assert_eq!(world.status().state.unwrap(), "done");
    world.sh("git revert --no-edit HEAD");
    assert_eq!(
        (world.packet("b").state, world.status().state.unwrap()),
        (State::Failed, "failed".into())
    );
    assert_mentions(world.packet("b").reason(), &["reverted"]);
    world.dualloop("resume").exits(1);
    assert_eq!(world.dispatches("b").len(), 1);

    world.sh("git revert --no-edit HEAD");
    assert_eq!(world.packet("b").state, State::Done);
    world.dualloop("resume").exits(0);
    world.sh("git reset -q --hard start");
    world.sh("dualloop retry a; dualloop retry b");
    world.dualloop("resume").exits(0);
    assert_eq!(world.merged(), ["a", "b"]);
    assert_mentions(&world.dispatches("a")[1].packet, &["# Task packet"]);
}

#[test]
fn a_revert_during_the_run_is_seen_before_it_ends() {
    let world = World::new();
    world.plan([packet("a")]);
    world.run("").exits(0);
    world.plan([packet("a"), crate::harness::held("b")]);
    world.run_while("git revert --no-edit HEAD").exits(1);

    assert_eq!((world.packet("a").state, world.packet("b").state), (State::Failed, State::Done));
}

#[test]
fn a_trailer_counts_for_nothing_once_its_change_was_amended_out() {
    let amend = "git commit -qa --amend --no-edit --allow-empty";
    assert_eq!(done_after(&format!("git checkout start b.txt; {amend}")), [1, 2]);
    assert_eq!(done_after(&format!("git checkout start b.txt; echo x > README; {amend}")), [1, 2]);
    assert_eq!(done_after(&format!("sed -i '$s/$/ too/' b.txt; {amend}")), [1, 1]);
    assert_eq!(done_after(&format!("git mv b.txt c.txt; {amend}")), [1, 1]);
}
