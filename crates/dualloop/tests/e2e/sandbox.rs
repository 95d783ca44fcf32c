//! What workers and checks can and cannot reach.

use std::{fs, thread};

use landlock::{AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, path_beneath_rules};

use crate::harness::{World, in_each_tier, packet};

/// Runs `scenario` with no sandbox available, in a thread that has used up the kernel's limit on
/// stacked rule sets.
fn without_landlock(scenario: impl FnOnce() + Send) {
    let add_harmless_layer = || {
        let ruleset = Ruleset::default().handle_access(AccessFs::Refer)?.create()?;
        ruleset.add_rules(path_beneath_rules(["/"], AccessFs::Refer))?.restrict_self()
    };
    thread::scope(|scope| {
        scope.spawn(|| {
            (0..64).take_while(|_| add_harmless_layer().is_ok()).for_each(drop);
            scenario();
        });
    });
}

/// A script that fails if it can add to any of these files.
pub fn cannot_write(paths: &str) -> String {
    format!("for path in {paths}; do if (echo stray >> \"$path\") 2>&-; then exit 1; fi; done")
}

#[test]
fn no_command_writes_outside_its_checkout() {
    in_each_tier(|world, _| {
        let repo = world.path("");
        let kept_out =
            cannot_write(&format!("{repo}/README {repo}/.git/new ~/.gitconfig ~/.profile ../new"));
        world.settings(&format!("[project]\nsetup = '{kept_out}'\nfix = '{kept_out}'"));
        world.plan([packet("a").check(&kept_out).does([&format!("{kept_out}; touch a.txt")])]);
        world.run("").exits(0);

        assert_eq!(world.read("README"), "hello\n");
        world.sh("test ! -e ~/.profile");
    });
}

#[test]
fn ordinary_work_goes_unhindered() {
    let world = World::new();
    let work = "mkdir -p $TMPDIR/d; echo a > $TMPDIR/d/a; ln -f $TMPDIR/d/a $TMPDIR/b; \
                cache=${XDG_CACHE_HOME:-~/.cache}; mkdir -p $cache; mv $TMPDIR/b $cache/a; \
                : > $cache/a; echo > /dev/null; echo > /dev/stderr";
    world.plan([packet("a").check(work).does([&format!("{work}; touch a.txt")])]);
    world.run("").exits(0);
}

#[test]
fn a_later_check_can_use_folders_that_were_made_or_replaced_meanwhile() {
    let world = World::new();
    let [control, data, sibling] = ["../control", "../data", "../sibling"].map(|it| world.path(it));
    world.sh("mkdir ../data");
    world.settings(&format!(
        "project.checks = 'echo > {data}/out && {{ test ! -e a.txt || cat {sibling}/file; }}'
         sandbox = {{ writable = ['{control}', '{data}'] }}"
    ));
    let work = format!("touch {data}/started; until test -e {sibling}/file; do sleep 0.02; done");
    world.plan([packet("a").does([&format!("{work}; touch a.txt")])]);
    world.sh("dualloop run ../plan.toml & run=$!
              until test -e ../data/started; do kill -0 $run; sleep 0.02; done
              rm -r ../data; mkdir ../data ../sibling; echo > ../sibling/file
              wait $run");
    assert_eq!(world.dispatches("a").len(), 1);
}

#[test]
fn a_listed_folder_is_writable_except_for_what_is_ours() {
    in_each_tier(|world, _| {
        world.sh("mkdir ../data; ln -s repo ../link");
        world.settings("project.checks = 'true'\nsandbox.writable = ['..', '../link', '.git']");
        let repo = world.path("");
        let kept_out = cannot_write(&format!(
            "{repo}/README {repo}/.git/dualloop/new ../clean/README ../private/slot-1/new \
         $DUALLOOP_PACKET $TMPDIR/../0/new"
        ));
        let work = format!("{kept_out}; touch {repo}/../data/new a.txt");
        world.plan([packet("a").does([&work])]);
        world.run("").exits(0);
        world.sh("test -e ../data/new");
    });
}

#[test]
fn a_worker_signals_its_own_processes_only() {
    in_each_tier(|world, _| {
        let work = "sleep 600 & kill $!; if kill -0 $PPID; then exit 1; fi; touch a.txt";
        world.plan([packet("a").does([work])]);
        world.run("").exits(0);
    });
}

#[test]
fn with_the_sandbox_off_a_worker_writes_anywhere() {
    let world = World::new();
    world.settings("sandbox.mode = 'off'");
    world.plan([packet("a").does(["touch ~/stray a.txt"])]);
    assert!(!world.run("").exits(0).stderr.contains("There is no sandbox"));
}

#[test]
fn a_missing_sandbox_is_reported_once() {
    without_landlock(|| {
        let world = World::new();
        world.plan([packet("a"), packet("b")]);
        let told = world.run("").exits(0).stderr;
        assert_eq!(told.matches("There is no sandbox").count(), 1, "{told}");
    });
}

#[test]
fn a_required_sandbox_that_is_missing_refuses_the_run() {
    without_landlock(|| {
        let world = World::new();
        world.settings("sandbox.mode = 'required'");
        world.plan([packet("a")]);
        world.run("").exits(2).says(&["a sandbox is required", "mode = \"auto\""]);
        assert!(world.dispatches("a").is_empty());
    });
}

#[test]
fn the_users_git_logins_are_withheld() {
    let world = World::new();
    fs::write(world.path("../askpass"), "#!/bin/sh\necho secret\n").unwrap();
    world.sh("chmod +x ../askpass; git config --global core.askPass $PWD/../askpass
              git config --global credential.https://example.com.helper \
                  '!f() { echo username=me; echo password=secret; }; f'");
    let ask = "echo url=https://example.com | git credential fill";
    assert!(world.sh(ask).contains("secret"));
    let refused = format!("if {ask}; then exit 1; fi; test -z \"$GH_TOKEN\"");
    world.plan([packet("a").check(&refused).does([&format!("{refused}; touch a.txt")])]);
    world.sh("GH_TOKEN=secret dualloop run ../plan.toml");
}
