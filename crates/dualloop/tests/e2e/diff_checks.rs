//! Checks that ask git what has changed.

use crate::harness::{State, World, packet};

/// Sets a check that fails if `git diff` with those arguments lists `bad.txt`.
fn checking(world: &World, diff: &str) {
    world.settings(&format!(
        "attempts = 1\n[project]\nchecks = 'for f in $(git diff --name-only {diff}); do test $f != bad.txt || exit 1; done'"
    ));
}

#[test]
fn a_check_sees_the_work_however_it_asks_git() {
    for diff in ["main", "origin/main...HEAD", "origin/HEAD", "other", "HEAD", "--cached", ""] {
        let world = World::new();
        checking(&world, diff);
        world.sh(
            "git branch other; git clone -q --bare . ../origin; git remote add origin ../origin
             git fetch -q origin; git remote set-head origin main",
        );
        world.plan([packet("bad"), packet("good")]);
        world.run("").exits(1);

        assert_eq!(world.packet("bad").state, State::Failed, "{diff}");
        assert_eq!(world.merged(), ["good"], "{diff}");
    }
}

#[test]
fn head_is_a_branch_of_its_own_and_there_is_nowhere_to_push() {
    let world = World::new();
    world.sh("git remote add origin ../origin");
    let base = world.sh("git rev-parse main");
    let looks_right = format!(
        "test $(git branch --show-current) != main && test $(git rev-parse main) = {base} && test -z \"$(git remote)\""
    );
    let worker = format!("{looks_right} && echo b > b.txt");
    world.plan([packet("a"), packet("b").after("a").check(&looks_right).does([&worker])]);
    world.run("").exits(0);
}

#[test]
fn a_check_that_wants_no_uncommitted_changes_passes_and_is_named_if_that_is_unclear() {
    let world = World::new();
    world.settings("[project]\nchecks = ['git diff --exit-code HEAD', 'git diff --quiet HEAD']");
    world.plan([packet("a")]);
    world.run("").exits(0).says(&["`git diff --quiet HEAD` asks git for uncommitted changes"]);
}

#[test]
fn a_check_that_picks_its_tests_by_the_change_loses_none() {
    let world = World::new();
    world.commit("mkdir tests; echo true > tests/one; echo true > tests/two");
    let check =
        "if git diff --name-only main | grep txt; then printf '1..1\\nok 1 - one\\n'; else tap; fi";
    world.settings(&format!("attempts = 1\n[project]\nchecks = \"{check}\""));
    world.plan([packet("a")]);
    world.run("").exits(0);
}

#[test]
fn a_check_that_would_test_the_users_checkout_is_refused() {
    let world = World::new();
    let root = world.sh("pwd -P");
    world.settings(&format!("[project]\nchecks = 'cd {root} && tap'"));
    world.plan([packet("a")]);
    world.run("").exits(2).says(&["names your checkout"]);
}
