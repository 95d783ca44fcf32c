//! The real `llama-server` with a tiny model, from `scripts/install-test-model`.

use super::mock::KEY;
use super::{RUN, point_at, with_key};
use crate::harness::{State, World, assert_mentions, eventually, packet};

#[test]
fn a_tiny_model_lands_one_packet_and_its_false_fix_is_refused() {
    let world = World::new();
    if !world.link_program("serve-test-model") || !world.link_python() {
        return;
    }
    let serve = format!("exec serve-test-model --port 0 --api-key {KEY} > ../server.log 2>&1");
    world.write("../server.log", "");
    let mut server = world.spawn(&serve);
    let url = eventually("the model to load", || {
        let log = world.read("../server.log");
        assert!(!server.has_ended(), "{log}");
        Some(log.split_once("server is listening on ")?.1.split_once('\n')?.0.to_owned())
    });
    point_at(&world, &url);

    world.plan([packet("add")
        .with("task", "Write a Python function add(a, b) that returns the sum of a and b.")
        .files(["add.py"])
        .check("python3 -Bc 'from add import add; assert add(2, 3) == 5'")]);
    world.spawn(&format!("MODEL_KEY=mistaken exec {RUN}")).wait().exits(3).says(&["401"]);
    world.spawn(&with_key("dualloop resume")).wait().exits(0);
    assert!(world.packet("add").output_tokens > 0);

    // Its "fix" is the same code. The check is hidden, so the inner loop does not try again.
    world.write("leap.py", "def is_leap(year):\n    return year % 4 == 0\n");
    world.commit("");
    let leap = packet("leap").with("task", "Fix the bug in is_leap.");
    world.plan([leap.files(["leap.py"]).with(
        "hidden_checks",
        "python3 -Bc 'from leap import *; assert is_leap(2000) > is_leap(1900)'",
    )]);
    world.spawn(&with_key(RUN)).wait().exits(1).says(&["claims leap"]);
    let leap = world.packet("leap");
    assert_eq!(leap.state, State::Failed);
    assert_mentions(leap.reason(), &["changed none"]);
    assert_eq!(world.merged(), ["add"]);
}
