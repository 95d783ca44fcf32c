//! `verify --fix` hands the findings to a worker.

use super::{EXTEND, SKIP, SPOIL, project};
use crate::harness::{World, assert_mentions};

/// The worker records its packet, and follows the script.
fn worker_does(world: &World, script: &str) {
    world.write(
        "../control/worker.sh",
        format!("cat $DUALLOOP_PACKET >> $CONTROL/packets.md\n{script}"),
    );
    let settings =
        "agent = 'own'\nattempts = 1\nagents.own.command = ['sh', '-c', 'sh $CONTROL/worker.sh']";
    world.write("dualloop.toml", format!("{settings}\n{}", world.read("dualloop.toml")));
    world.commit("");
}

#[test]
fn restoring_a_test_and_fixing_the_code_lands_on_the_branch_that_was_named() {
    let Some(world) = project() else { return };
    worker_does(
        &world,
        "git checkout main test_calc.py 2>&1; sed -i 's/4), 12/4), 8/' test_calc.py; sed -i 's/x . 3/x + x/' calc.py",
    );
    world.commit(&format!(
        "git switch -qc topic; {EXTEND}; {SPOIL}; sed -i 's/4), 8/4), 12/' test_calc.py"
    ));
    let main = world.sh("git switch -q main; git rev-parse HEAD");
    let output = world.dualloop("verify topic --fix --json").exits(0);

    assert!(serde_json::from_str::<serde_json::Value>(&output.stdout).unwrap()["ok"] == false);
    assert_mentions(
        &world.read("../control/packets.md"),
        &["# Correction", "`test_double` expects something else", "By hand"],
    );
    assert_eq!(
        world.sh("git rev-parse HEAD; git rev-list --count main..topic"),
        format!("{main}\n2")
    );
    world.dualloop("verify topic").exits(0);
}

#[test]
fn a_fix_that_leaves_the_fault_in_is_refused() {
    let Some(world) = project() else { return };
    worker_does(&world, EXTEND);
    world.sh(&format!("git switch -qc topic; {SPOIL}; {SKIP}"));
    world.dualloop("verify --fix").exits(2).says(&["Commit it first"]);
    world.commit("");
    let tip = world.sh("git rev-parse HEAD");
    world.dualloop("verify --fix").exits(1).says(&["is now skipped"]);
    assert_eq!(world.sh("git rev-parse HEAD"), tip);
}

#[test]
fn a_change_that_does_not_load_is_fixed_too() {
    let Some(world) = project() else { return };
    worker_does(&world, "sed -i /nonesuch/d calc.py");
    world.commit(&format!("git switch -qc topic; {EXTEND}; echo 'import nonesuch' >> calc.py"));
    world.dualloop("verify --fix").exits(0);
    assert_eq!(world.sh("git status --porcelain; grep -c 'nonesuch\\|half' calc.py"), "1");
}
