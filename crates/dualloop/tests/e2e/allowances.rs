//! Finished work that needs an allowance waits for one decision by the user.

use crate::harness::{Packet, World, assert_mentions, packet};

const TRIPLE: &str = "sed -i 's/2/3/' times.sh; sed -i 's/= 6/= 9/' tests/times.sh";
const DECLARE: &str =
    r#"report '{"status": "done", "allow": ["test-changes"], "summary": "It triples"}'"#;
const OLD_AND_NEW: [&str; 2] = [
    "- tests/times.sh:1: test $(sh times.sh 3) = 6",
    "+ tests/times.sh:1: test $(sh times.sh 3) = 9",
];

fn project(settings: &str) -> World {
    let world = World::new();
    world.commit(
        "mkdir tests; echo 'echo $(($1 * 2))' > times.sh
         echo 'test $(sh times.sh 3) = 6' > tests/times.sh",
    );
    world.settings(settings);
    world
}

fn triples<const N: usize>(scripts: [&str; N]) -> Packet {
    packet("a").files(["times.sh", "tests/"]).check("sh -e tests/times.sh").does(scripts)
}

#[test]
fn declared_work_waits_at_no_cost_and_lands_with_no_further_worker() {
    let world = project("attempts = 1");
    world.plan([triples([&format!("{TRIPLE}; {DECLARE}")]), packet("b").after("a")]);
    world.run("").exits(3).says(&OLD_AND_NEW).says(&["It triples", "dualloop answer --grant a"]);
    assert_eq!(world.packet("a").attempts, 0);
    assert_mentions(&world.dispatches("a")[0].packet, &["must pass as they are", r#""allow": []"#]);
    world.dualloop("resume").exits(3);

    world.dualloop("answer a --grant").exits(0);
    world.dualloop("resume").exits(0);
    assert_eq!((world.merged(), world.dispatches("a").len()), (vec!["a".into(), "b".into()], 1));
}

#[test]
fn a_tick_in_the_dashboard_lands_declared_work() {
    let world = project("");
    let Some(browser) = world.browser() else { return };
    world.plan([triples([&format!("{TRIPLE}; {DECLARE}")])]);
    world.run("").exits(3);
    let ui = world.dashboard();
    browser.open(&ui.address);
    browser.click(".wish label", "test-changes");
    browser.click("button", "Allow and land");
    browser.click("button", "Resume");
    browser.await_text(".heading .row", "done");
    assert_eq!((world.merged().len(), world.dispatches("a").len()), (1, 1));
}

#[test]
fn any_other_answer_goes_back_to_the_worker_and_grants_nothing() {
    let world = project("attempts = 1");
    let keeps = "git checkout -q HEAD -- .; echo '# Doubles.' >> times.sh";
    world.plan([triples([&format!("{TRIPLE}; {DECLARE}"), "true", keeps])]);
    world.run("").exits(3);
    world.dualloop("answer a Hm").exits(0).says(&["`test-changes`, which this answer does not"]);
    world.dualloop("resume").exits(3);
    world.dualloop("answer a No").exits(0);
    world.dualloop("resume").exits(0);
    assert_mentions(&world.read("tests/times.sh"), &["= 6"]);
}

#[test]
fn a_declaration_excuses_no_other_fault_and_a_needless_one_holds_nothing_up() {
    let world = project("attempts = 1");
    let hidden = triples([&format!("{TRIPLE}; {DECLARE}")]).with("hidden_checks", "false");
    world.plan([hidden, packet("b").does([&format!("touch b.txt; {DECLARE}")])]);
    world.run("").exits(1);
    assert_eq!(world.merged(), ["b"]);
    world.dualloop("answer a --grant").exits(2).says(&["no work that only an allowance"]);
}

#[test]
fn undeclared_work_can_be_allowed_after_its_last_attempt() {
    let world = project("attempts = 1");
    world.plan([triples([TRIPLE]), packet("b").after("a")]);
    world.run("").exits(1).says(&OLD_AND_NEW).says(&["dualloop answer --grant a"]);
    world.dualloop("answer a --grant").exits(0);
    world.dualloop("resume").exits(0);
    assert_eq!((world.merged().len(), world.dispatches("a").len()), (2, 1));
}

#[test]
fn undeclared_work_can_be_allowed_while_its_correction_runs() {
    let world = project("");
    let first = format!(r#"{TRIPLE}; report '{{"status": "done", "subject": "Triple"}}'"#);
    world.plan([triples([&first, "echo spoilt > times.sh; announce correcting; sleep 600"])]);
    let run = world.start_run("");
    world.await_event("correcting");
    world.dualloop("answer a --grant --attempt 2").exits(2);
    world.dualloop("answer a --grant").exits(0).says(&OLD_AND_NEW);
    run.wait().exits(0);
    assert_eq!(world.sh("sh times.sh 1; git log -1 --format=%s"), "3\nTriple");
}

#[test]
fn a_rename_or_a_move_made_alike_in_code_and_tests_needs_no_allowance() {
    let rename = "sed -i 's/double/twice/' calc.py test_calc.py";
    let module =
        "mkdir ops; git mv calc.py ops/sums.py; sed -i 's/from calc/from ops.sums/' test_calc.py";
    let function =
        "mv calc.py ops.py; echo 'A = 1' > calc.py; sed -i 's/from calc/from ops/' test_calc.py";
    let changed =
        format!("{rename}; sed -i 's/2 \\*/3 */' calc.py; sed -i 's/8/int(\"12\")/' test_calc.py");
    for (script, status) in [(rename, 0), (module, 0), (function, 0), (&changed, 1)] {
        let world = World::new();
        if !world.link_python() {
            return;
        }
        world.write("calc.py", "def double(x):\n    return 2 * x\n");
        world.write("test_calc.py", "from calc import double\n\nassert double(4) == 8\n");
        world.commit("");
        world.settings("attempts = 1");
        world.plan([packet("a").files(["**"]).check("python3 -B test_calc.py").does([script])]);
        world.run("").exits(status);
    }
}

#[test]
fn the_summary_says_what_tells_the_old_code_from_the_new() {
    let world = World::new();
    world.commit("mkdir tests; echo 'test -e a.txt' > tests/one");
    world.settings("project.checks = 'tap'");
    let adds = packet("b").after("a").files(["tests/"]).does(["echo true > tests/two"]);
    world.plan([packet("a"), adds, packet("c").after("b")]);
    world.run("").exits(0);

    let summary = world.sh("cat .dualloop/handoffs/*/summary.md");
    let sections: Vec<_> = summary.split("\n### ").collect();
    assert_mentions(sections[1], &["1 test went from red to green"]);
    assert_mentions(sections[2], &["runs 1 new test"]);
    assert_mentions(sections[3], &["no test tells the old code from the new"]);
}
