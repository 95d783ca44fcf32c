//! What tools leave in a slot, and what of it reaches a commit.

use crate::harness::Severity::{Critical, Moderate};
use crate::harness::{Gate, World, assert_mentions, packet};

fn committed(world: &World) -> String {
    world.sh("git show --format= --name-only --no-renames")
}

#[test]
fn a_cache_that_ignores_itself_is_not_committed_in_a_later_run() {
    let world = World::new();
    let check = "test -d .tool || { mkdir -p .tool/v; echo \"*\" > .tool/.gitignore; }; echo $$ > .tool/v/last";
    world.settings(&format!("slots = 1\n[project]\nchecks = '{check}'"));
    for id in ["a", "b"] {
        world.plan([packet(id).files(["**"]).does([&format!("{check}; echo {id} > {id}.txt")])]);
        world.run("").exits(0);
        assert_eq!(committed(&world), format!("{id}.txt"));
    }
}

#[test]
fn packages_and_environments_are_left_out_unless_named_or_tracked() {
    let world = World::new();
    world.commit("mkdir -p tests/old/node_modules; touch tests/old/node_modules/x");
    let make = "for f in ./package-lock.json node_modules/p/x src/__pycache__/a.pyc env/pyvenv.cfg env/bin/x \
                tests/new/node_modules/x lib/node_modules/x; do mkdir -p ${f%/*}; touch $f; done";
    world.plan([packet("a").files(["**", "lib/node_modules"]).does([make])]);
    world.run("").exits(0);

    assert_eq!(committed(&world), "lib/node_modules/x\ntests/new/node_modules/x");
}

#[test]
fn files_that_the_checks_write_are_left_out_and_the_workers_are_not() {
    let world = World::new();
    // It also rewrites the worker's file in place, as a formatter does.
    let check = "echo $$ > report.xml; test -e stamp || touch stamp; test ! -e new.txt || sed -i s/x/x/ new.txt";
    world.settings(&format!("[project]\nchecks = '{check}'"));
    let own = "mkdir -p out; test -e out/app || echo built > out/app";
    let worker = format!("echo x > new.txt; mkdir build; echo mine > build/script; {check}; {own}");
    world.plan([packet("a").files(["**"]).check(own).does([&worker])]);
    world.run("").exits(0);

    assert_eq!(committed(&world), "build/script\nnew.txt");
    assert_eq!(world.packet("a").attempts, 1);
}

#[test]
fn generated_code_of_a_kind_that_the_project_commits_is_kept() {
    let world = World::new();
    let generate = "for f in *.schema; do cp $f $f.gen; done";
    world.commit(&format!("echo old > old.schema; {generate}"));
    world.settings(&format!("[project]\nchecks = '{generate}'"));
    world.plan([packet("a").files(["**"]).does([&format!("echo new > new.schema; {generate}")])]);
    world.run("").exits(0);

    assert_eq!(committed(&world), "new.schema\nnew.schema.gen");
}

#[test]
fn a_large_file_needs_an_allowance_and_moving_it_does_not() {
    let world = World::new();
    world.settings("attempts = 1");
    let large = packet("a").does(["head -c 10000001 /dev/zero > a.txt"]);
    world.plan([large.clone()]);
    world.run("").exits(1).says(&["large-files"]);
    assert_eq!(world.packet("a").verdicts(), [(Gate::Scope, Moderate)]);

    world.plan([large.with("allow", "large-files")]);
    world.run("").exits(0);
    world.plan([packet("b").files(["*.txt"]).does(["mv a.txt b.txt"])]);
    world.run("").exits(0);
}

#[test]
fn a_tracked_file_that_git_would_ignore_moves_with_its_folder() {
    for script in ["mv one two; echo more >> two/build/out", "mkdir two; mv one/build two/"] {
        let world = World::new();
        world.commit("echo build > .gitignore; mkdir -p one/build; echo in > one/in; echo out > one/build/out; git add -f one");
        world.plan([packet("a").files(["**"]).does([&format!("{script}; touch two/build/junk")])]);
        world.run("").exits(0);

        assert_eq!(world.sh("git ls-files '*/build/*'"), "two/build/out", "{script}");
    }
}

/// A test runner that writes any missing snapshot, as Jest does.
const RUNNER: &str = "for t in *.test.js; do s=__snapshots__/$t.snap; test -e $s || sh $t > $s
    test \"$(sh $t)\" = \"$(cat $s)\" || exit 1; done";

fn with_snapshots() -> World {
    let world = World::new();
    world.write("run.sh", RUNNER);
    world.commit("mkdir __snapshots__; echo 'cat README' > old.test.js; sh run.sh");
    world.settings("attempts = 1\n[project]\nchecks = 'sh run.sh'");
    world
}

#[test]
fn a_new_test_lands_with_its_snapshot_whoever_wrote_that() {
    for then in ["sh run.sh", "true"] {
        let world = with_snapshots();
        let worker = format!("echo 'echo new' > new.test.js; {then}");
        world.plan([packet("a").files(["new.test.js"]).does([&worker])]);
        world.run("").exits(0);

        assert_eq!(committed(&world), "__snapshots__/new.test.js.snap\nnew.test.js");
    }
}

#[test]
fn changing_a_snapshot_is_a_change_to_the_tests() {
    let world = with_snapshots();
    let worker = "echo other > README; rm __snapshots__/*; sh run.sh";
    world.plan([packet("a").files(["README", "old.test.js"]).does([worker])]);
    world.run("").exits(1);

    assert_eq!(world.packet("a").verdicts(), [(Gate::Tests, Critical)]);
    assert_mentions(&format!("{:?}", world.packet("a").findings), &["old.test.js.snap"]);
}

#[test]
fn a_rule_sees_wide_text_nul_bytes_and_large_files() {
    let world = World::new();
    world.settings("attempts = 1\n[[rules]]\nname = 'no'\ntext = 'No.'\nforbid = 'evil'");
    let workers = [
        ("wide", r"printf '\377\376e\0v\0i\0l\0' > wide.txt"),
        ("nul", r"printf 'a = \0\nevil\n' > nul.txt"),
        ("large", r"{ head -c 9000000 /dev/zero | tr '\0' x; echo; echo evil; } > large.txt"),
    ];
    world.plan(workers.map(|(id, worker)| packet(id).does([worker])));
    world.run("").exits(1);

    for (id, _) in workers {
        assert_eq!(world.packet(id).verdicts(), [(Gate::Rules, Moderate)], "{id}");
    }
}

#[test]
fn what_setup_fix_and_package_managers_make_is_left_out_and_so_are_numbered_logs() {
    let world = World::new();
    world.commit("echo one > wanted");
    let install = "for p in $(cat wanted); do mkdir -p deps/$p; echo $p > deps/$p/lib; done";
    let check = "mkdir -p logs; echo ran > logs/run-$(date +%s%N).txt; touch $(date +%s%N).out";
    world.settings(&format!(
        "[project]\nsetup = '{install}'\nchecks = '{check}'\nfix = 'echo $$ > .styled'"
    ));
    let packages = "for f in vendor/composer/installed.json vendor/p/x .yarn/cache/p.zip; do \
                    mkdir -p ${f%/*}; touch $f; done";
    let worker =
        format!("echo two >> wanted; {install}; {check}; {packages}; echo mine > deps/NOTES");
    world.plan([packet("a").files(["**"]).does([&worker])]);
    world.run("").exits(0);

    assert_eq!(committed(&world), "deps/NOTES\nwanted");
}

#[test]
fn a_file_that_the_checks_can_make_is_kept_if_it_was_filled_in_or_asked_for() {
    let world = World::new();
    let check = "test -e app.ini || echo level = 1 > app.ini; echo 1,2 > table.csv";
    world.settings(&format!("[project]\nchecks = '{check}'"));
    let worker = format!("echo level = 7 > app.ini; {check}");
    let asks = packet("a").with("task", "Set the level, and add table.csv");
    world.plan([asks.files(["*.ini", "*.csv"]).does([&worker])]);
    world.run("").exits(0);

    assert_eq!(committed(&world), "app.ini\ntable.csv");
}
