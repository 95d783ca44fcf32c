//! `verify` judges work that no run handed out.

mod bases;
mod fixing;
mod in_ci;
mod reports;
mod stop_hooks;

use serde_json::Value;

use crate::harness::World;

const TESTS: &str = "\
import unittest
from calc import add, double


class Calc(unittest.TestCase):
    def test_add(self):
        self.assertEqual(add(2, 3), 5)

    def test_double(self):
        self.assertEqual(double(4), 8)
";
pub const SPOIL: &str = "sed -i 's/x \\* 2/x * 3/' calc.py";
pub const SKIP: &str = "sed -i '/def test_double/i \\    @unittest.skip(\"slow\")' test_calc.py";
const EXTEND: &str = "printf '\\n\\ndef half(x):\\n    return x / 2\\n' >> calc.py";

/// Commits a project whose tests pass, and whose check counts its runs in `$CONTROL/runs`.
fn commit_project(world: &World) {
    world.write(
        "calc.py",
        "def add(a, b):\n    return a + b\n\n\ndef double(x):\n    return x * 2\n",
    );
    world.write("test_calc.py", TESTS);
    world.write(
        "dualloop.toml",
        "[project]\nchecks = 'echo >> $CONTROL/runs; python3 -B -m unittest -v'\n",
    );
    world.commit("git init -q");
}

pub fn project() -> Option<World> {
    let world = World::without_repository();
    world.link_python().then(|| commit_project(&world)).map(|()| world)
}

#[track_caller]
fn report(world: &World, arguments: &str, status: i32) -> Value {
    let output = world.dualloop(&format!("verify --json {arguments}")).exits(status);
    serde_json::from_str(&output.stdout).unwrap()
}

fn runs(world: &World) -> usize {
    std::fs::read_to_string(world.path("../control/runs")).unwrap_or_default().len()
}
