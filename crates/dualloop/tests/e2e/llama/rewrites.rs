//! Models that have no tool calls.

use serde_json::json;

use super::mock::{Kind, cut_off, refusal, says, says_in_parts};
use super::{fixing, run, world_with};
use crate::harness::assert_mentions;

const NO_TOOLS: Kind = Kind::LlamaCpp { tools: false, context: 4096 };
const RIGHT: &str = "Here:\n```text\nright\n```\nEnjoy.";

#[test]
fn a_file_is_rewritten_until_its_check_passes() {
    let (world, mock) = world_with(NO_TOOLS, [says("```\nnearly\n```"), says(RIGHT)]);
    run(&world, 0);
    assert_eq!(world.read("a.txt"), "right\n");
    assert!(mock.requests()[0]["tools"].is_null());
    let first = mock.told(0);
    assert_mentions(&first, &["wrong", "Write a", "Leave no placeholder"]);
    assert!(!first.contains("DUALLOOP_RESULT") && first.len() < 400, "{first}");
    assert_mentions(&mock.told(1), &["fails (exit status 1)", "nearly"]);
}

#[test]
fn a_folder_and_a_new_file_are_each_written() {
    let script = [says(RIGHT), says("```\nnewer\n```"), says("```\nmade\n```")];
    let (world, _mock) = world_with(NO_TOOLS, script);
    world.commit("mkdir dir; echo old > dir/b.txt");
    world.plan([fixing().files(["a.txt", "dir", "new/c.txt"])]);
    run(&world, 0);
    assert_eq!([world.read("dir/b.txt"), world.read("new/c.txt")], ["newer\n", "made\n"]);
}

#[test]
fn a_cut_off_reply_is_never_a_files_content() {
    let (world, mock) = world_with(NO_TOOLS, vec![cut_off(says(RIGHT)); 4]);
    run(&world, 1);
    assert_eq!((world.read("a.txt").trim(), mock.requests().len()), ("wrong", 3));
    assert_mentions(&world.packet("a").findings[0].message, &["cut off"]);
}

#[test]
fn a_server_that_refuses_or_ignores_tools_is_asked_for_rewrites() {
    let refuses = vec![refusal(400, "tiny does not support tools")];
    for mut script in [refuses, vec![says("I would fix it."); 2]] {
        script.push(says(RIGHT));
        let (world, _mock) = world_with(Kind::Other, script);
        run(&world, 0);
        assert_eq!(world.read("a.txt"), "right\n");
    }
}

#[test]
fn it_can_ask_a_question() {
    let (world, _mock) = world_with(NO_TOOLS, [says("BLOCKED: Which word?")]);
    run(&world, 3);
    assert_mentions(world.packet("a").reason(), &["Which word?"]);
}

#[test]
fn a_new_folder_is_never_written_as_a_file() {
    let (world, mock) = world_with(NO_TOOLS, vec![says(RIGHT); 4]);
    world.plan([fixing().files(["a.txt", "docs/", "new", "new/c"])]);
    run(&world, 0);
    assert_eq!((world.read("new/c").trim(), mock.requests().len()), ("right", 2));
    world.sh("test ! -e docs");
}

#[test]
fn content_may_come_in_parts() {
    let parts = json!([
        {"type": "reasoning", "text": "```\nmaybe\n```\n"},
        {"type": "text", "text": "```\nri"},
        {"type": "text", "text": "ght\n```"},
    ]);
    let (world, _mock) = world_with(NO_TOOLS, [says_in_parts(parts)]);
    run(&world, 0);
    assert_eq!(world.read("a.txt"), "right\n");
}
