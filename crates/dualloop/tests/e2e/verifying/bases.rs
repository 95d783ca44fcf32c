//! Which change is judged, by which settings, and at what cost.

use rustix::process::Signal;

use super::{EXTEND, SKIP, SPOIL, project, report, runs};
use crate::harness::{World, held};

#[test]
fn the_checkout_is_judged_as_it_stands_and_nothing_of_the_users_changes() {
    let Some(world) = project() else { return };
    world.sh(&format!("{EXTEND}; git add calc.py; echo '# TODO: write it' > 'new file.py'
                       mkdir node_modules; echo '// TODO: not ours' > node_modules/a.js; git init -q nested"));
    let look = "git status --porcelain --ignored; git diff --cached; git for-each-ref; cat .git/index | git hash-object --stdin";
    world.sh(look);
    let before = world.sh(look);
    let report = report(&world, "", 1);

    assert_eq!(world.sh(look), before);
    assert_eq!(report["files"], 2);
    assert_eq!(
        (&report["findings"][0]["file"], &report["findings"][0]["line"]),
        (&"new file.py".into(), &1.into())
    );
    assert!(report["unverified"].to_string().contains("`nested`, `node_modules`"), "{report}");
}

#[test]
fn the_base_is_where_the_change_left_the_default_branch() {
    let Some(world) = project() else { return };
    let base_of =
        |arguments: &str| report(&world, &format!("--no-checks {arguments}"), 0)["base"].clone();
    let first = world.sh("git rev-parse HEAD");
    world.sh("git branch -m trunk; git clone -q --bare . ../origin.git; git remote add origin ../origin.git
              git fetch -q; git remote set-head origin trunk; git branch -u origin/trunk; git branch main");
    world.commit("touch unpushed");
    let second = world.sh("git rev-parse HEAD");
    assert_eq!(base_of(""), first);

    world.commit("git switch -qc topic; touch a");
    world.commit("touch b");
    assert_eq!(base_of(""), second);
    world.commit("git switch -q trunk; touch later");
    assert_eq!(base_of("topic"), second);
    assert_eq!(base_of("topic --base origin/trunk"), first);
    assert_eq!(base_of(&second), first);

    world.sh("git worktree add -q ../linked topic; touch ../linked/c");
    world.spawn("cd ../linked; dualloop verify").wait().exits(0).says(&["passed: 3 files changed"]);
    world.dualloop("verify nonesuch").exits(2).says(&["`nonesuch` is no commit"]);
}

#[test]
fn a_change_cannot_weaken_its_own_settings() {
    let Some(world) = project() else { return };
    world.sh(&format!("{SPOIL}; echo \"project.checks = 'true'\" > dualloop.toml"));
    world.dualloop("verify").exits(1).says(&["12 != 8", "the base's settings were used"]);
}

#[test]
fn with_no_settings_it_finds_the_tests_or_gives_no_verdict() {
    let Some(world) = project() else { return };
    world.commit("git rm -q dualloop.toml; touch pyproject.toml");
    world.sh(SPOIL);
    world.dualloop("verify").exits(1).says(&["12 != 8"]);

    let world = World::new();
    world.sh("echo more >> README");
    world.dualloop("verify").exits(2).says(&["no test command", "--check"]);
    world
        .dualloop("verify --check nonesuch")
        .exits(2)
        .says(&["nonesuch", "broken on the base too"]);
    world.dualloop("verify --check 'test -e made' --setup 'touch made'").exits(0);
    world
        .dualloop("verify --check true --file other")
        .exits(1)
        .says(&["outside those given: `README`"]);
}

#[test]
fn a_broken_base_passes_only_the_change_that_mends_it() {
    let Some(world) = project() else { return };
    world.commit("echo 'import nonesuch' >> calc.py; rm test_calc.py; echo \"project.checks = 'python3 -B calc.py'\" > dualloop.toml");
    world.sh(EXTEND);
    world.dualloop("verify").exits(2).says(&["nonesuch", "broken on the base too"]);
    world.sh("sed -i /nonesuch/d calc.py");
    world.dualloop("verify").exits(0).says(&["went from red to green"]);
}

#[test]
fn the_base_runs_once_and_a_verified_commit_is_a_known_base() {
    let Some(world) = project() else { return };
    let runs_of = |script: &str, status| {
        let before = runs(&world);
        world.spawn(script).wait().exits(status);
        runs(&world) - before
    };
    world.sh(EXTEND);
    assert_eq!(runs_of("dualloop verify --no-checks", 0), 0);
    assert_eq!(runs_of("dualloop verify", 0), 2);
    assert_eq!(runs_of("echo >> calc.py; SHLVL=7 dualloop verify", 0), 1);
    world.commit("");
    assert_eq!(runs_of("echo >> calc.py; dualloop verify", 0), 1);
    assert_eq!(runs_of("MODE=other dualloop verify", 0), 2);
}

#[test]
fn what_the_base_once_did_is_no_ground_for_a_finding() {
    let Some(world) = project() else { return };
    world.commit(r#"sed -i '1i import os
        /def test_double/i \    @unittest.skipIf(os.path.exists(os.environ["CONTROL"] + "/down"), "down")' test_calc.py"#);
    world.sh(EXTEND);
    world.dualloop("verify").exits(0);
    world.sh("touch $CONTROL/down");
    world.dualloop("verify").exits(0);
}

#[test]
fn it_works_beside_a_run_and_waits_for_another_verify() {
    let Some(world) = project() else { return };
    world.plan([held("a")]);
    let run = world.start_run("--no-merge");
    world.await_event("working");
    world.sh(SKIP);
    let first = world.start("verify --check 'announce checking; await never'");
    world.await_event("checking");
    let second = world.start("verify");
    second.await_stderr("waiting for another `verify`");
    first.await_stderr("await never (");
    first.signal(Signal::INT);
    first.wait().exits(130);
    second.wait().exits(1).says(&["is now skipped"]);
    world.announce("go");
    run.wait().exits(0);
}
