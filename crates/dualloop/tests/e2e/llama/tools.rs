//! Models that call tools.

use serde_json::{Value, json};

use super::mock::{Answer, KEY, Kind, calls, cut_off, refusal, says};
use super::{fixing, run, world_with};
use crate::harness::{Gate, State, assert_mentions};

fn fixes() -> Answer {
    calls("write", json!({"path": "a.txt", "content": "right\n"}))
}

fn reports(status: &str, text: &str) -> Answer {
    calls("report", json!({"status": status, "text": text}))
}

fn tool_names(request: &Value) -> Vec<&str> {
    let tools = request["tools"].as_array().unwrap();
    tools.iter().map(|tool| tool["function"]["name"].as_str().unwrap()).collect()
}

#[test]
fn a_packet_lands_by_tool_calls_and_the_key_stays_secret() {
    let script = [
        calls("list", json!({})),
        calls("search", json!({"pattern": "wr.ng"})),
        calls("read", json!({"path": "a.txt"})),
        calls("edit", json!({"path": "a.txt", "old": "absent", "new": "right"})),
        calls("edit", json!({"path": "a.txt", "old": "is\nwrong", "new": "is\nright"})),
        calls("run", json!({"command": "env; exit 7"})),
        reports("done", "Fixed it"),
    ];
    let (world, mock) = world_with(Kind::Other, script);
    world.commit(r"printf 'it is\r\nwrong\r\n' > a.txt");
    run(&world, 0);

    assert_eq!(world.read("a.txt"), "it is\r\nright\r\n");
    assert_mentions(&mock.told(1), &["README\na.txt"]);
    assert_mentions(&mock.told(2), &["a.txt:2:wrong"]);
    assert_eq!(mock.told(3), "it is\nwrong\n");
    assert_mentions(&mock.told(4), &["not in the file"]);
    assert_mentions(&mock.told(6), &["DUALLOOP_ROLE=", "exit status 7"]);
    assert!(!mock.told(6).contains("MODEL_KEY"));
    let (start, rest) = KEY.split_at(1);
    assert_eq!(world.sh(&format!("grep -rls '[{start}]{rest}' .. || true")), "");
    let packet = world.packet("a");
    assert_eq!((packet.input_tokens, packet.output_tokens), (700, 140));
    assert_eq!(world.status().cost_usd, Some(0.0));
    world.dualloop("show a").exits(0).says(&["Fixed it"]);
}

#[test]
fn file_tools_stay_within_the_project() {
    let script = [
        calls("run", json!({"command": "ln -s $HOME/.gitconfig link"})),
        calls("read", json!({"path": "link"})),
        calls("write", json!({"path": "new/../../beside", "content": ""})),
        calls("write", json!({"path": ".git", "content": ""})),
        reports("blocked", "Which word is right?"),
    ];
    let (world, mock) = world_with(Kind::Other, script);
    run(&world, 3);
    for request in 2..=4 {
        assert_mentions(&mock.told(request), &["not among the project's files"]);
    }
    assert_mentions(world.packet("a").reason(), &["Which word is right?"]);
}

#[test]
fn a_cut_off_call_is_not_made_and_a_false_claim_is_refused() {
    let script = [cut_off(fixes()), reports("done", "Fixed")];
    let (world, mock) = world_with(Kind::Other, script);
    run(&world, 1);
    assert_mentions(&mock.told(1), &["too long"]);
    assert_eq!((world.packet("a").state, world.read("a.txt").trim()), (State::Failed, "wrong"));
}

#[test]
fn a_correction_starts_afresh_with_the_files_kept() {
    let script = [
        calls("write", json!({"path": "a.txt", "content": "nearly\n"})),
        says("Fixed"),
        calls("edit", json!({"path": "a.txt", "old": "nearly", "new": "right"})),
        says("Fixed"),
    ];
    let (world, mock) = world_with(Kind::Other, script);
    world.commit("sed -i 's/attempts = 1/attempts = 2/' dualloop.toml");
    run(&world, 0);
    assert_mentions(&mock.told(2), &["# Correction", "nearly"]);
    assert_eq!(world.packet("a").findings[0].gate, Gate::Checks);
}

#[test]
fn the_conversation_is_kept_within_the_context() {
    let reads = vec![calls("read", json!({"path": "long.txt"})); 8];
    let rest = [refusal(400, "exceeds the available context size"), fixes(), says("Done")];
    let kind = Kind::LlamaCpp { tools: true, context: 8000 };
    let (world, mock) = world_with(kind, reads.into_iter().chain(rest));
    world.write("long.txt", "a line\n".repeat(10_000));
    world.commit("");
    run(&world, 0);

    assert_mentions(&mock.told(1), &["read on from line"]);
    let sizes: Vec<_> = mock.requests().iter().map(|r| r["messages"].to_string().len()).collect();
    assert!(sizes.iter().all(|&size| size < 16_000) && sizes[9] < sizes[8], "{sizes:?}");
    assert_eq!(world.status().cost_usd, Some(0.0));
}

#[test]
fn a_reviewer_can_only_read_and_its_last_message_is_the_verdict() {
    let script = [
        fixes(),
        says("Done"),
        calls("run", json!({"command": "true"})),
        says(r#"{"findings": [{"severity": "MINOR", "message": "It is terse"}]}"#),
    ];
    let (world, mock) = world_with(Kind::Other, script);
    world.plan([fixing().with("criteria", "It is polite")]);
    run(&world, 0);
    assert_eq!(tool_names(&mock.requests()[2]), ["read", "list", "search"]);
    assert_mentions(&mock.told(3), &["no tool `run`"]);
    assert_eq!(world.packet("a").findings[0].message, "It is terse");
}

#[test]
fn a_server_that_wants_the_newer_name_for_the_cap_is_given_it() {
    let script = [refusal(400, "Use 'max_completion_tokens' instead"), fixes(), says("Done")];
    let (world, mock) = world_with(Kind::Other, script);
    run(&world, 0);
    let requests = mock.requests();
    assert!(requests[0]["max_tokens"].is_number() && requests[2]["max_tokens"].is_null());
    assert_eq!(requests[2]["max_completion_tokens"], requests[0]["max_tokens"]);
}
