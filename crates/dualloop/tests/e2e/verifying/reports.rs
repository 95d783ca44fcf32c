//! What the report says.

use super::{SKIP, SPOIL, project, report};

#[test]
fn a_refusal_shows_the_lines_and_the_way_out() {
    let Some(world) = project() else { return };
    world.sh(&format!("{SPOIL}; sed -i 's/4), 8/4), 12/' test_calc.py"));
    world.dualloop("verify").exits(1).says(&[
        "refused: 2 findings; 2 files changed",
        "CRITICAL[tests]: Tests were weakened: `test_double` expects something else (test_calc.py:10).
  --> test_calc.py:10
10 - self.assertEqual(double(4), 8)
10 + self.assertEqual(double(4), 12)
   = help: Make the code pass the tests as they were. If it is meant, pass `--allow test-changes`.",
        "changed: test_calc.py: test_double",
    ]);
    world
        .dualloop("verify --allow test-changes")
        .exits(0)
        .says(&["changed: test_calc.py: test_double"]);
}

#[test]
fn it_lists_the_tests_added_removed_and_newly_passing() {
    let Some(world) = project() else { return };
    world.commit(SPOIL);
    world.sh("git checkout -q HEAD~ calc.py; sed -i 's/test_add/test_sum/' test_calc.py");
    let tests = serde_json::json!({
        "added": ["test_calc.py: test_sum"],
        "changed": [],
        "removed": ["test_calc.py: test_add"],
        "newly_passing": ["test_double"],
    });
    assert_eq!(report(&world, "", 0)["tests"], tests);
}

#[test]
fn reading_only_the_diff_finds_a_skip_and_says_what_it_left_out() {
    let Some(world) = project() else { return };
    world.dualloop("verify").exits(0).says(&["no file differs from the base"]);
    world.sh(SKIP);
    world
        .dualloop("verify --no-checks")
        .exits(1)
        .says(&["test_double", "as only the diff was read"]);
    assert!(!world.path(".git/dualloop").exists());
}

#[test]
fn a_secret_is_found_and_never_printed() {
    let Some(world) = project() else { return };
    world.sh("echo 'print(\"fake-0123456789abcdef\")  # TODO: hide it' >> calc.py; echo 'raise ValueError' >> calc.py");
    for format in ["text", "json", "markdown", "sarif", "github"] {
        let script = format!("SHOP_TOKEN=fake-0123456789abcdef dualloop verify --format {format}");
        let output = world.spawn(&script).wait().exits(1).says(&["SHOP_TOKEN"]);
        assert!(!output.stdout.contains("0123456789abcdef"), "{}", output.stdout);
    }
}
