//! What earlier commands left in a checkout never decides a check.

use crate::harness::{Gate, Severity, World, packet};

/// A project that ignores `out`, and whose packets get one attempt.
fn project(files: &str, keys: &str) -> World {
    let world = World::new();
    world.commit(&format!("echo out > .gitignore; {files}"));
    world.settings(&format!("attempts = 1\nslots = 1\n[project]\n{keys}"));
    world
}

#[track_caller]
fn assert_refused(world: &World, script: &str) -> String {
    world.plan([packet("a").files(["**"]).does([script])]);
    let output = world.run("").exits(1);
    assert!(world.merged().is_empty());
    output.stderr
}

/// A check that, like make, builds every source and links a fixed list.
const BUILD: &str = "checks = 'mkdir -p out; cp src/* out; cat out/main out/util'";
const SOURCES: &str = "mkdir src; echo 1 > src/main; echo 2 > src/util";

#[test]
fn the_old_output_of_a_deleted_or_renamed_source_does_not_stand_in_for_it() {
    for script in ["rm src/util", "mv src/util src/other"] {
        assert_refused(&project(SOURCES, BUILD), &format!("mkdir out; cp src/* out; {script}"));
    }
}

#[test]
fn old_output_does_not_stand_in_for_a_source_deleted_between_two_runs() {
    let world = project(SOURCES, BUILD);
    world.plan([packet("a")]);
    world.run("").exits(0);
    world.commit("rm src/util");
    world.plan([packet("b")]);
    world.run("").exits(3).says(&["broken without it"]);
}

#[test]
fn the_old_output_of_a_removed_rule_is_not_used() {
    let script = "echo 'mkdir -p out; touch out/table' > build.sh";
    let world = project(script, "checks = 'sh build.sh && test -e out/table'");
    assert_refused(&world, "sh build.sh; echo true > build.sh");
}

#[test]
fn a_failed_try_leaves_nothing_for_the_next() {
    for leftover in ["out/index", "$TMPDIR/index"] {
        let world = project("echo true > step", "checks = 'mkdir -p out; sh step'");
        let step = format!("test -e {leftover} || {{ touch {leftover}; false; }}");
        let said = assert_refused(&world, &format!("echo '{step}' > step"));
        assert!(!said.contains("flaky"), "{said}");
    }
}

#[test]
fn what_rejected_work_built_does_not_serve_the_next_packet() {
    let world = project("", "");
    let in_a_slot = "test $DUALLOOP_SLOT != 0";
    world.plan([
        packet("a").check(&format!("mkdir -p out; touch out/table; {in_a_slot}")),
        packet("b").files(["a.txt", "b.txt"]).check(&format!("{in_a_slot} || test -e out/table")),
    ]);
    world.run("").exits(1);

    assert!(world.merged().is_empty());
}

#[test]
fn what_accepted_work_built_stays() {
    let build = "test -e out/cache || { mkdir out; touch out/cache; echo $DUALLOOP_SLOT >> $CONTROL/builds; }";
    let world = project("", &format!("checks = '{build}'"));
    for id in ["a", "b"] {
        world.plan([packet(id)]);
        world.run("").exits(0);
    }

    assert_eq!(world.sh("grep -c 0 $CONTROL/builds"), "1");
}

/// `setup` makes a file in `out` for each line of `schema`, and removes none.
const GENERATE: &str = "setup = 'mkdir -p out; for name in $(cat sch*); do touch out/$name; done'";

#[test]
fn work_is_not_merged_on_what_setup_made_from_the_old_source() {
    let world = project("echo user > schema", &format!("{GENERATE}\nchecks = 'test -e out/user'"));
    assert_refused(&world, "echo team > schema");
}

#[test]
fn work_is_not_merged_on_stale_setup_output_after_other_work_has_landed() {
    for (of_project, own) in [("test -e out/user", "true"), ("true", "test -e out/user")] {
        let world = project("echo user > schema", &format!("{GENERATE}\nchecks = '{of_project}'"));
        let spoils = packet("a").files(["schema"]).check(own).does(["echo team > schema"]);
        world.plan([spoils, packet("b")]);
        world.run("").exits(1);

        assert_eq!(world.merged(), ["b"]);
    }
}

#[test]
fn setup_before_the_merge_costs_no_further_run_of_the_checks() {
    let world = project("", "setup = 'true'\nchecks = 'echo $DUALLOOP_SLOT >> $CONTROL/runs'");
    world.plan([packet("a")]);
    world.run("").exits(0);

    assert_eq!(world.read("../control/runs"), "0\n0\n");
}

#[test]
fn work_is_not_blamed_on_what_setup_made_from_the_old_source() {
    let world = project("echo user > schema", GENERATE);
    let work = packet("a").files(["schema"]).does(["echo team >> schema"]);
    world.plan([work.check("test -e out/team")]);
    world.run("").exits(0);
}

#[test]
fn a_package_that_the_manifest_drops_is_gone_for_the_checks() {
    let install =
        "setup = 'mkdir -p out/node_modules; cd out/node_modules; touch $(cat ../../req*)'";
    let keys = format!("{install}\nchecks = 'test -e out/node_modules/left-pad'");
    assert_refused(
        &project("echo left-pad x > requirements.txt", &keys),
        "echo x > requirements.txt",
    );
}

#[test]
fn a_check_that_rewrites_the_work_has_not_passed_it() {
    let world =
        project("echo good > code", "checks = ['sed -i s/bad/good/ code', 'grep good code']");
    let said = assert_refused(&world, "echo bad > code");

    assert!(said.contains("changes `code`"), "{said}");
}

#[test]
fn a_check_may_rewrite_what_it_rewrites_on_the_base() {
    let world = project("echo 0 > stamp", "checks = 'echo $$ > stamp'");
    world.plan([packet("a")]);
    world.run("").exits(0);

    assert_eq!(world.read("stamp"), "0\n");
}

#[test]
fn work_that_refers_to_its_slot_is_sent_back() {
    for script in ["ln -s $PWD/out/table a.txt", "echo cat $PWD/out/table > a.txt"] {
        let world = project("", "");
        assert_refused(&world, &format!("mkdir out; touch out/table; {script}"));
        assert_eq!(world.packet("a").verdicts(), [(Gate::Scope, Severity::Moderate)]);
    }
}

#[test]
fn a_deciding_check_cannot_read_a_slot() {
    let world = project("", "");
    let script = "mkdir out; echo 42 > out/table; echo \"cd $PWD/out; cat table\" > a.txt";
    world.plan([packet("a").check("sh a.txt").does([script])]);
    world.run("").exits(1).says(&["in a clean checkout"]);
}

#[test]
fn an_edited_header_outdates_what_was_built_from_it() {
    let check =
        "checks = 'mkdir -p out; test -e out/object || cp size.h out/object; grep 1 out/object'";
    let script = "mkdir out; cp size.h out/object; echo 2 > size.h";
    assert_refused(&project("echo 1 > size.h", check), script);
}

#[test]
fn generated_code_among_packages_is_no_package() {
    for folder in ["out/node_modules/.client", "out/deps"] {
        let generate = GENERATE.replace("out", folder);
        let keys = format!("{generate}\nchecks = 'test -e {folder}/user'");
        assert_refused(&project("echo user > schema", &keys), "echo team > schema");
    }
}

#[test]
fn a_setup_that_skips_what_it_has_done_still_makes_all_that_it_made() {
    let install = "mkdir -p out/node_modules; touch out/node_modules/stamp out/version";
    let keys = format!("setup = 'test -e out/node_modules/stamp || {{ {install}; }}'");
    let world = project("", &format!("{keys}\nchecks = 'test -e out/version'"));
    world.plan([packet("a")]);
    world.run("").exits(0);
}

#[test]
fn work_must_bring_the_tracked_files_that_setup_generates_from_it() {
    let keys = "setup = 'cp schema client'\nchecks = 'grep user client'";
    let world = project("echo user > schema; cp schema client", keys);
    assert!(assert_refused(&world, "echo team > schema").contains("changes `client`"));

    world.plan([packet("b").files(["**"]).does(["echo team >> schema; cp schema client"])]);
    world.run("").exits(0);
}
