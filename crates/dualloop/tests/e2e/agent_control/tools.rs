//! The tools of `dualloop mcp`.

use serde_json::{Value, json};

use super::ASK;
use super::client::Client;
use crate::actions::{each, sender};
use crate::harness::{World, assert_mentions, eventually, held, packet};

const PLAN: &str = "../plan.toml";
/// The size of one page and the note under it.
const LONGEST_RESULT: usize = 16_200;

#[test]
fn each_tool_says_what_it_takes_and_whether_it_only_looks() {
    let world = World::without_repository();
    let mut client = Client::new(&world);
    let listed = client.request("tools/list", json!({}));
    let outline = |tool: &Value| {
        let schema = &tool["inputSchema"];
        assert_eq!(schema["additionalProperties"], false, "{tool}");
        assert_ne!(tool["description"].as_str().unwrap(), "");
        let mut takes: Vec<_> =
            schema["properties"].as_object().unwrap().keys().map(String::as_str).collect();
        takes.sort();
        let only_looks = tool["annotations"]["readOnlyHint"].as_bool().unwrap();
        let kind = if only_looks { "looks" } else { "acts" };
        format!("{}({}) {kind}", tool["name"].as_str().unwrap(), takes.join(", "))
    };
    let tools: Vec<_> = listed["result"]["tools"].as_array().unwrap().iter().map(outline).collect();
    assert_eq!(
        tools,
        [
            "add(after, checks, files, id, task) acts",
            "answer(accept, allow, files, grant, id, text) acts",
            "check_plan(offset, plan) looks",
            "diff(id, offset, run) looks",
            "discard(run) acts",
            "drop(id, run) acts",
            "merge(ids, run) acts",
            "resume(agent, budget, fix_base, max_time, merge, slots) acts",
            "retry(allow, files, id) acts",
            "revise(id, run, text) acts",
            "show(diff, id, offset) looks",
            "start_run(agent, budget, fix_base, max_time, no_merge, plan, slots) acts",
            "status(offset, wait) looks",
            "stop() acts",
            "undo(id, run) acts",
            "verify(allow, base, no_checks, revision, task) looks",
        ]
    );
    assert_mentions(&client.error_of("status", json!({})), &["works in a git checkout"]);
    client.hang_up();
}

#[test]
fn a_question_is_answered_a_failure_is_retried_and_the_work_is_merged() {
    let world = World::new();
    world.settings("attempts = 1");
    world.plan([
        packet("a").does([ASK, "echo blue > a.txt; echo TODO > ./-b"]),
        packet("c").check("grep right c.txt").does(["echo no > c.txt", "echo right > c.txt"]),
    ]);
    let mut client = Client::new(&world);
    assert_eq!(client.status(json!({}))["summary"], "Nothing has been run here.");
    assert_mentions(&client.call("check_plan", json!({"plan": PLAN})), &["warning", "c.txt"]);
    let request = json!({"plan": PLAN, "agent": "scripted:small", "slots": 1, "budget": 2.5,
        "max_time": "1h", "no_merge": true});
    client.call("start_run", request);

    let status = client.await_end();
    assert_eq!(status["counts"], json!({"awaiting_input": 1, "failed": 1}));
    assert_eq!(status["packets"][0]["reason"], "Which colour?");
    assert_mentions(&client.call("show", json!({"id": "c"})), &["`grep right c.txt` exited"]);
    assert_mentions(&client.call("show", json!({"id": "c", "diff": true})), &["\n+no\n"]);

    client
        .call("answer", json!({"id": "a", "text": "--help", "files": ["-b"], "allow": ["stubs"]}));
    client.call("retry", json!({"id": "c"}));
    client.call("resume", json!({}));
    assert_eq!(client.await_end()["counts"], json!({"done": 2}));
    assert_mentions(&world.dispatches("a")[1].packet, &["--help"]);
    assert_eq!(world.dispatches("a")[1].model, "small");
    assert!(world.merged().is_empty());

    client.call("resume", json!({"merge": true}));
    assert_eq!(client.await_end()["summary"], "2 of 2 packets landed, merged into main");
    assert_eq!(world.read("-b"), "TODO\n");
    client.hang_up();
}

#[test]
fn work_is_added_read_sent_back_dropped_merged_and_undone() {
    let world = World::new();
    world.settings("merge = false");
    world.script("a", &["echo first > a.txt", "echo second > a.txt"]);
    let mut client = Client::new(&world);
    for id in ["a", "b", "c"] {
        let task = json!({"task": "-Write it", "id": id, "files": [format!("{id}.txt")]});
        assert_mentions(&client.call("add", task), &["Added"]);
        client.await_end();
    }
    assert_mentions(&client.call("diff", json!({})), &["+first", "b.txt", "c.txt"]);
    client.call("revise", json!({"id": "a", "text": "--again"}));
    client.call("resume", json!({}));
    client.await_end();
    assert_mentions(&client.call("diff", json!({"id": "a"})), &["+second"]);

    client.call("drop", json!({"id": "b"}));
    client.call("merge", json!({"ids": ["a"]}));
    assert_eq!(world.merged(), ["a"]);
    client.call("discard", json!({}));
    assert_mentions(&client.error_of("merge", json!({})), &["discarded"]);
    client.call("undo", json!({"id": "a"}));
    assert!(!world.path("a.txt").exists());
    client.hang_up();
}

#[test]
fn a_run_outlives_the_servers_process_group_and_is_none_of_its_children() {
    let world = World::new();
    world.plan([held("a")]);
    let mut client = Client::new(&world);
    assert_mentions(&client.call("start_run", json!({"plan": PLAN})), &["warning", "no check"]);
    assert_eq!(client.status(json!({"wait": null}))["state"], "running");
    world.await_event("working");
    assert_eq!(
        world.sh(&format!("grep -ls '^PPid:.{}$' /proc/*/status || true", client.pid())),
        ""
    );
    client.kill_group();
    world.announce("go");
    world.await_no_process();
    assert_eq!(world.merged(), ["a"]);
}

#[test]
fn a_call_that_waits_holds_up_no_other_and_returns_at_a_question() {
    let world = World::new();
    world.plan([held("a"), packet("b").does([&format!("await ask; {ASK}"), "touch b.txt"])]);
    let mut client = Client::new(&world);
    client.call("start_run", json!({"plan": PLAN}));
    world.await_event("working");
    let waiting = client.begin("tools/call", json!({"name": "status", "arguments": {"wait": 50}}));
    assert_mentions(&client.error_of("start_run", json!({"plan": PLAN})), &["already running"]);
    assert_eq!(client.response(waiting), None);
    world.announce("ask");
    let response = eventually("the question", || client.response(waiting));
    assert_mentions(&response.to_string(), &["Which colour?", "running"]);

    client.call("stop", json!({}));
    assert_eq!(client.await_end()["state"], "stopped");
    client.hang_up();
}

#[test]
fn a_question_that_came_between_two_calls_is_not_waited_through() {
    let world = World::new();
    world.settings("timeout = '40s'\nattempts = 1");
    world.plan([held("a"), packet("b").does([ASK])]);
    let mut client = Client::new(&world);
    client.call("start_run", json!({"plan": PLAN}));
    world.await_state("b", crate::harness::State::AwaitingInput);
    // If it waited, `a` would time out meanwhile, and the run would end.
    assert_eq!(client.status(json!({"wait": 50}))["state"], "running");
    world.announce("go");
    client.await_end();
    client.hang_up();
}

#[test]
fn what_is_wrong_is_a_tool_error_and_nothing_starts() {
    let world = World::new();
    world.plan([packet("a")]);
    world.write("../bad.toml", "[[packet]]\nid = 'a'\ntask = 'A'\nfile = 'a'\n");
    let mut client = Client::new(&world);
    for (tool, arguments, cause) in [
        ("check_plan", json!({"plan": "../bad.toml"}), "bad.toml:4"),
        ("check_plan", json!({"plan": PLAN, "offset": 9999}), "past the end"),
        ("start_run", json!({"plan": "../bad.toml"}), "bad.toml:4"),
        ("start_run", json!({"plan": "--goal=Anything"}), "cannot read --goal=Anything"),
        ("start_run", json!({"plan": PLAN, "pr": true}), "unknown field `pr`"),
        ("start_run", json!({"plan": PLAN, "max_time": "--pr"}), "invalid value '--pr'"),
        ("start_run", json!({"plan": PLAN, "agent": "nobody"}), "`nobody`"),
        ("start_run", json!({"plan": PLAN, "budget": -1}), "write an amount"),
        ("start_run", json!({"plan": "[[packet]]\nid = 'a'"}), "`plan` is a path"),
        ("answer", json!({"id": "a", "text": " "}), "`text` is blank"),
        ("start_run", json!({}), "missing field `plan`"),
        ("resume", json!({"pr": true}), "unknown field `pr`"),
        ("resume", json!({}), "resume"),
        ("show", json!({"id": "--help"}), "nothing has been run"),
        ("retry", json!({"id": "a\0"}), "nul byte"),
        ("answer", json!({"id": "a", "text": "Yes", "allow": ["all"]}), "`all` is nothing"),
        ("stop", json!({"force": true}), "unknown field `force`"),
    ] {
        assert_mentions(&client.error_of(tool, arguments), &[cause]);
    }
    assert_eq!(world.status().run, None);
    client.hang_up();
}

#[test]
fn a_refusal_is_reported_even_after_a_supervisor_was_killed() {
    let world = World::new();
    world.plan([held("a")]);
    let run = world.start_run("");
    world.await_event("working");
    run.kill();
    let mut client = Client::new(&world);
    assert_mentions(&client.error_of("resume", json!({"agent": "nobody"})), &["`nobody`"]);
    client.call("resume", json!({}));
    world.announce("go");
    assert_eq!(client.await_end()["state"], "done");
    client.hang_up();
}

#[test]
fn an_action_is_left_to_the_user() {
    let world = World::new();
    world.settings("actions.send.command = 'exit 7'");
    world.plan([sender("a", "send", "")]);
    world.run("").exits(3);
    let mut client = Client::new(&world);
    let status = client.status(json!({}));
    assert_eq!(
        status["actions_only_the_user_may_approve"],
        json!(["1 send, requested by packet a. It waits for your approval."])
    );
    assert_eq!(status["next"], Value::Null);
    let approval = client.request("tools/call", json!({"name": "approve", "arguments": {"id": 1}}));
    assert_eq!(approval["error"]["message"], "tool not found");
    assert_eq!(each(&world, "state"), ["pending"]);
    world.dualloop("approve 1").exits(1);
    assert_mentions(&client.status(json!({}))["failed_actions"].to_string(), &["exited with 7"]);
    client.hang_up();
}

#[test]
fn a_thousand_packets_come_in_pages_with_the_question_first() {
    let world = World::new();
    let behind = (1..1000).map(|number| packet(&format!("p{number}")).after("asks"));
    world.plan(behind.chain([packet("asks").does([ASK])]));
    world.run("").exits(3);
    let mut client = Client::new(&world);
    let mut ids = Vec::new();
    loop {
        let status = client.status(json!({"offset": ids.len()}));
        assert!(status.to_string().len() < LONGEST_RESULT);
        ids.extend(status["packets"].as_array().unwrap().iter().map(|it| it["id"].to_string()));
        let Some(note) = status["left_out"].as_str() else { break };
        let (seen, left) = (ids.len(), 1000 - ids.len());
        assert_mentions(note, &[&format!("{left} more"), &format!("offset {seen}")]);
    }
    assert_eq!(ids[0], r#""asks""#);
    assert_eq!(ids.iter().collect::<std::collections::BTreeSet<_>>().len(), 1000);
    assert!(client.call("check_plan", json!({"plan": PLAN})).len() < LONGEST_RESULT);
    client.hang_up();
}

#[test]
fn a_huge_diff_comes_in_pages_that_add_up() {
    let world = World::new();
    world.write("../huge", "a line of é\n".repeat(5_000) + &"é".repeat(20_000) + "\n");
    world.plan([packet("a").does([&format!("cp {} a.txt", world.path("../huge"))])]);
    world.run("").exits(0);
    let mut client = Client::new(&world);
    let mut patch = String::new();
    loop {
        let text = client.call("show", json!({"id": "a", "diff": true, "offset": patch.len()}));
        assert!(text.len() < LONGEST_RESULT);
        let (page, note) = text.rsplit_once("\n[").unwrap_or((&text, ""));
        patch += page;
        if note.is_empty() {
            break;
        }
        assert_mentions(note, &[&format!("offset {} ", patch.len())]);
    }
    assert_eq!(patch, world.dualloop("show a --diff").exits(0).stdout);
    client.hang_up();
}
