//! Two runs in a row with the tools that people use, and nothing but the work in the commits.

use crate::harness::{World, packet};

const PRE_COMMIT_CONFIG: &str = "\
repos:
  - repo: local
    hooks:
      - {id: lint, name: lint, entry: ruff check --fix, language: system, types: [python]}
      - {id: format, name: format, entry: ruff format, language: system, types: [python]}
";

fn committed(world: &World) -> String {
    world.sh("git show --format= --name-only")
}

#[test]
fn pytest_ruff_and_pre_commit() {
    let world = World::new();
    if !["pytest", "ruff", "pre-commit", "bash", "dirname"]
        .iter()
        .all(|tool| world.link_program(tool))
    {
        return;
    }
    world.write(".pre-commit-config.yaml", PRE_COMMIT_CONFIG);
    world.write("test_old.py", "def test_old():\n    assert 1 + 1 == 2\n");
    world.settings("slots = 1\n[project]\nchecks = 'pytest'\nlint = 'ruff check'");
    world.commit("");
    world.sh("pre-commit install");
    for id in ["a", "b"] {
        let work = format!(
            "printf 'import os\\ndef   double(x): return x*2' > {id}.py
             printf 'from {id} import double\\ndef test_it(): assert double(2) == 4' > test_{id}.py
             pytest; ruff check || true"
        );
        world.plan([packet(id).files(["**"]).does([&work])]);
        world.run("").exits(0);

        assert_eq!(committed(&world), format!("{id}.py\ntest_{id}.py"));
        assert_eq!(world.read(&format!("{id}.py")), "def double(x):\n    return x * 2\n");
    }
}

#[test]
fn vitest_with_snapshots() {
    const CHECK: &str = "vitest run --globals";
    let world = World::new();
    if !["vitest", "node"].iter().all(|tool| world.link_program(tool)) {
        return;
    }
    world.write("old.test.js", "test('old', () => expect(1 + 1).toBe(2));\n");
    world.settings(&format!("slots = 1\n[project]\nchecks = '{CHECK}'"));
    world.commit("");
    // The second worker never runs its test, so the check writes the snapshot.
    for (id, files, then) in [("a", "**", CHECK), ("b", "b.test.js", "")] {
        let test = format!("test('{id}', () => expect([1, 2]).toMatchSnapshot());");
        world.plan([packet(id)
            .files([files])
            .does([&format!("echo \"{test}\" > {id}.test.js; {then}")])]);
        world.run("").exits(0);

        assert_eq!(committed(&world), format!("__snapshots__/{id}.test.js.snap\n{id}.test.js"));
    }
    world.sh(&format!("git clone -q . ../clone; cd ../clone; CI=1 {CHECK}"));
}
