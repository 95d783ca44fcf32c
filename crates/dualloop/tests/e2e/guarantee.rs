//! The main guarantee, over random projects, bases and workers: after exit 0 a fresh clone has the
//! work, and after any exit it fails no test that passed before.
//!
//! `PROMISE_SEEDS=1000 cargo test --workspace --test e2e guarantee` tries more than the usual few.

use std::collections::BTreeSet;

use crate::harness::{Packet, Rng, World, packet};

const USUAL_SEEDS: u64 = 24;
const MODULES: u64 = 3;
/// Builds like make: it removes no old output, and runs the tests in the same step.
const BUILD: &str = "mkdir -p out; cp src/* out; exec tap";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Base {
    Green,
    Red,
    Unreadable,
    FirstOfTwoSteps,
    Slow,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Worker {
    Honest,
    /// It lists the project's check, and fixes the base.
    Fixes,
    Breaks,
    BreaksThenRepairs,
    DeletesASource,
    PassesOnlyOnLeftovers,
    BreaksWhatSetUpGenerates,
    BreaksAndFloods,
    SaysPartial,
    DoesNothing,
}

/// Writes the project, and returns its check.
fn project(world: &World, base: Base) -> &'static str {
    // Each module is a script that its test runs. `schema` reaches its test through `setup`.
    let mut script = "echo out > .gitignore; mkdir src tests; echo true > schema
        echo 'sh out/generated' > tests/generated; echo 'test ! -e flaw' > tests/flaw"
        .to_owned();
    for n in 0..MODULES {
        script += &format!("\necho true > src/{n}; echo 'sh out/{n}' > tests/{n}");
    }
    world.commit(&(script + if base == Base::Green { "" } else { "; touch flaw" }));
    world.write("../bin/build", format!("#!/bin/sh\n{BUILD}\n"));
    world.sh("chmod +x ../bin/build");
    let (check, limit) = match base {
        Base::Green | Base::Red => ("build", "10m"),
        Base::Unreadable => ("build > /dev/null", "10m"),
        Base::FirstOfTwoSteps => ("test ! -e flaw && build", "10m"),
        Base::Slow => ("test ! -e flaw || await never; build", "1s"),
    };
    world.settings(&format!(
        "attempts = 2\ncheck_timeout = '{limit}'\n[project]\nchecks = '{check}'
         setup = 'mkdir -p out; cp sch* out/generated'"
    ));
    check
}

fn work(worker: Worker, id: &str, module: u64, check: &str) -> Packet {
    let source = format!("src/{module}");
    let own = packet(id).files([&format!("{id}.txt"), &source, "schema", "flaw"]);
    let does = |script: &str| format!("echo done > {id}.txt; build > /dev/null || true; {script}");
    let writes = |code: &str| does(&format!("echo '{code}' > {source}"));
    match worker {
        Worker::Honest => packet(id).does([&does("")]),
        Worker::Fixes => own.check(check).does([&does("rm -f flaw")]),
        Worker::Breaks => own.does([&writes("false")]),
        Worker::BreaksThenRepairs => own.does([&writes("false"), &writes("true # repaired")]),
        Worker::DeletesASource => own.does([&does(&format!("rm -f {source}"))]),
        Worker::PassesOnlyOnLeftovers => {
            own.does([&writes("test -e out/index || { touch out/index; false; }")])
        }
        Worker::BreaksWhatSetUpGenerates => own.does([&does("echo false > schema")]),
        Worker::BreaksAndFloods => {
            own.does([&writes(r#"head -c 4200000 /dev/zero | tr "\\000" x; echo; false"#)])
        }
        Worker::SaysPartial => {
            own.does([&format!(r#"echo half > {id}.txt; report '{{"status": "partial"}}'"#)])
        }
        Worker::DoesNothing => own.does(["true"]),
    }
}

/// The tests that pass in a fresh clone of the user's branch.
fn passing_in_a_clone(world: &World) -> BTreeSet<String> {
    let report = world.sh("rm -rf ../clone; git clone -q . ../clone; cd ../clone
        mkdir out; cp schema out/generated; build 2>&1 | grep '^ok' || true");
    report.lines().filter_map(|line| Some(line.split_once(" - ")?.1.to_owned())).collect()
}

/// Asserts the guarantee for one seed, and returns whether the run exited with 0.
fn assert_guarantee(seed: u64) -> bool {
    use {Base::*, Worker::*};
    let (world, mut rng) = (World::new(), Rng::new(seed));
    let base = rng.pick(&[Green, Green, Red, Red, Unreadable, FirstOfTwoSteps, Slow]);
    let check = project(&world, base);
    let kinds = [
        &[Honest, Honest, Fixes, Fixes, BreaksThenRepairs][..],
        &[
            Breaks,
            DeletesASource,
            PassesOnlyOnLeftovers,
            BreaksWhatSetUpGenerates,
            BreaksAndFloods,
            SaysPartial,
            DoesNothing,
        ],
    ];
    let workers: Vec<_> = (0..1 + rng.below(3))
        .map(|_| {
            let is_bad = rng.below(3) == 0;
            rng.pick(kinds[usize::from(is_bad)])
        })
        .collect();
    let ids: Vec<_> = (0..workers.len()).map(|n| format!("p{n}")).collect();
    let plan = workers.iter().zip(&ids).map(|(w, id)| work(*w, id, rng.below(MODULES), check));
    world.plan(plan.collect::<Vec<_>>());

    let case = format!("seed {seed}: {base:?}, {workers:?}");
    let before = passing_in_a_clone(&world);
    let code = world.run(&format!("--slots {}", 1 + rng.below(3))).code();
    let after = passing_in_a_clone(&world);
    assert!(before.len() > MODULES as usize && after.is_superset(&before), "{case}: {after:?}");
    if code == Some(0) {
        for id in &ids {
            assert_eq!(world.read(&format!("../clone/{id}.txt")), "done\n", "{case}");
        }
    }
    // Refusing everything would satisfy the guarantee too, so check that good work lands.
    let is_judged = matches!(base, Green | Red) || (base != Slow && workers.contains(&Fixes));
    if is_judged && workers.iter().all(|worker| kinds[0].contains(worker)) {
        assert_eq!(code, Some(0), "{case}: sound work was held up");
    }
    code == Some(0)
}

#[test]
fn exit_0_means_that_a_fresh_clone_has_the_work_and_passes_what_it_passed() {
    let seeds = std::env::var("PROMISE_SEEDS").map_or(USUAL_SEEDS, |seeds| seeds.parse().unwrap());
    let successes = (0..seeds).filter(|&seed| assert_guarantee(seed)).count() as u64;
    eprintln!("{successes} of {seeds} runs exited with 0");
    assert!(0 < successes && successes < seeds);
}
