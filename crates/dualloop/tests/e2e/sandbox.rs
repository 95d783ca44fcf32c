//! What workers and checks can and cannot reach.

use std::collections::BTreeSet;
use std::io::{Write, stderr};
use std::{env, fs, thread};

use landlock::{AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope, path_beneath_rules};
use landlock::{CompatLevel, Compatible};

use crate::harness::{World, packet};

/// Whether the kernel has Landlock as of Linux 6.12. If not, the test must be skipped.
#[track_caller]
pub fn has_landlock() -> bool {
    let strict = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    let found = strict.scope(Scope::Signal).is_ok();
    if !found {
        assert!(env::var_os("CI").is_none(), "this test needs Landlock, and CI must run it");
        let test = std::panic::Location::caller();
        stderr().write_all(format!("left out: {test} needs Landlock\n").as_bytes()).unwrap();
    }
    found
}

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
fn cannot_write(paths: &str) -> String {
    format!("for path in {paths}; do if (echo stray >> \"$path\") 2>&-; then exit 1; fi; done")
}

#[test]
fn no_command_writes_outside_its_checkout() {
    if !has_landlock() {
        return;
    }
    let world = World::new();
    let repo = world.path("");
    let kept_out =
        cannot_write(&format!("{repo}/README {repo}/.git/new ~/.gitconfig ~/.profile ../new"));
    world.settings(&format!("[project]\nsetup = '{kept_out}'\nfix = '{kept_out}'"));
    world.plan([packet("a").check(&kept_out).does([&format!("{kept_out}; touch a.txt")])]);
    world.run("").exits(0);

    assert_eq!(world.read("README"), "hello\n");
    world.sh("test ! -e ~/.profile");
}

#[test]
fn ordinary_work_goes_unhindered() {
    let world = World::new();
    let work = "mkdir -p $TMPDIR/d; echo a > $TMPDIR/d/a; ln -f $TMPDIR/d/a $TMPDIR/b; \
                mv $TMPDIR/b ~/.cache/a; : > ~/.cache/a; echo > /dev/null; echo > /dev/stderr";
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
    if !has_landlock() {
        return;
    }
    let world = World::new();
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
}

#[test]
fn caches_are_writable_but_not_the_programs_or_settings_in_them() {
    if !has_landlock() {
        return;
    }
    let world = World::new();
    world.sh("mkdir -p ~/.cache/tool/bin ~/.cache/other; ln -s sh ../bin/cargo");
    let kept_out = cannot_write("~/.cache/tool/bin/git ~/rust/config.toml ~/.gitconfig");
    let work = format!("{kept_out}; touch ~/.cache/other/a ~/rust/registry/a a.txt");
    world.plan([packet("a").does([&work])]);
    let variables = "PATH=$PATH:~/.cache/tool/bin CARGO_HOME=~/rust npm_config_cache=~";
    world.sh(&format!("{variables} dualloop run ../plan.toml"));
    world.sh("test ! -e ~/go");
}

#[test]
fn claudes_state_is_its_own_and_codex_is_not_wrapped() {
    if !has_landlock() {
        return;
    }
    let world = World::new();
    world.stand_in_for("claude");
    world.stand_in_for("codex");
    let state = "~/.claude/session";
    let claude = format!("{}; touch a.txt; echo > {state}", cannot_write("~/.claude.json"));
    world.plan([
        packet("a").with("agent", "claude").does([&claude]).check(&cannot_write(state)),
        packet("b").with("agent", "codex").does(["touch ~/b b.txt"]),
    ]);
    world.run("").exits(0);
}

#[test]
fn a_worker_signals_its_own_processes_only() {
    if !has_landlock() {
        return;
    }
    let world = World::new();
    let work = "sleep 600 & kill $!; if kill -0 $PPID; then exit 1; fi; touch a.txt";
    world.plan([packet("a").does([work])]);
    world.run("").exits(0);
}

#[test]
fn a_denied_write_is_reported_once_and_the_advice_works() {
    if !has_landlock() {
        return;
    }
    let world = World::new();
    world.sh("mkdir ~/data");
    let worker = "mkdir -p ~/.tool || true; touch a.txt";
    world.plan([packet("a").check("test -e a.txt && echo > ~/data/out").does([worker])]);
    let output = world.run("").exits(1).says(&["add `~/.tool` to `writable`"]);
    assert_eq!(output.stderr.matches("add `~/data` to `writable`").count(), 1, "{}", output.stderr);

    let control = world.path("../control");
    world.settings(&format!("[sandbox]\nwritable = ['{control}', '~/data', '~/.tool']"));
    assert!(!world.run("").exits(0).stderr.contains("denied a write"));
}

#[test]
fn a_setup_that_is_denied_a_write_ends_the_run_with_the_advice() {
    if !has_landlock() {
        return;
    }
    let world = World::new();
    world.settings("project.setup = 'mkdir ~/.tool'");
    world.plan([packet("a")]);
    world.run("").exits(2).says(&["set-up failed", "add `~/.tool` to `writable`"]);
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

#[test]
fn each_checkout_has_its_own_compose_project_and_compile_server() {
    let world = World::new();
    let names = world.path("../control/names");
    let record =
        format!("echo $COMPOSE_PROJECT_NAME $SCCACHE_SERVER_UDS $SCCACHE_SERVER_PORT >> {names}");
    world.plan([packet("a").check(&record)]);
    world.sh("COMPOSE_PROJECT_NAME=mine SCCACHE_SERVER_PORT=4226 dualloop run ../plan.toml");

    let text = world.read("../control/names");
    let values = BTreeSet::from_iter(text.split_whitespace());
    assert_eq!(values.len(), 6, "three for the slot and three for the clean checkout: {text}");
    assert!(!values.contains("mine") && !values.contains("4226"), "{text}");
}

#[test]
fn git_in_a_slot_has_the_key_of_git_crypt() {
    let world = World::new();
    world.write(
        "../bin/rot13",
        r#"test -s "$(git rev-parse --git-dir)/git-crypt/keys/default" && tr a-z n-za-m"#,
    );
    world.sh("chmod +x ../bin/rot13; mkdir -p .git/git-crypt/keys; echo key > .git/git-crypt/keys/default
              git config filter.git-crypt.clean rot13; git config filter.git-crypt.smudge rot13
              git config filter.git-crypt.required true; git config diff.git-crypt.textconv cat");
    world.commit("echo 'a.txt filter=git-crypt diff=git-crypt' > .gitattributes; echo one > a.txt");
    world.plan([packet("a").does(["echo two >> a.txt; git diff | grep -x +two"])]);
    world.run("").exits(0);
    assert_eq!(world.sh("git cat-file blob HEAD:a.txt").trim(), "bar\ngjb");
}
