//! An endpoint under a name of the user's own: its budget, its key, and servers that differ.

use serde_json::json;

use super::mock::{Answer, Kind, Mock, calls, refusal, says};
use super::{RUN, fixing, run, with_key};
use crate::harness::{World, assert_mentions, packet};

fn world_with_endpoint(
    kind: Kind,
    answers: impl IntoIterator<Item = Answer>,
    more: &str,
) -> (World, Mock) {
    let (world, mock) = (World::new(), Mock::start(kind, answers));
    world.commit("echo wrong > a.txt");
    let agent = format!("url = '{}'\nkey_env = 'MODEL_KEY'\nmodel = 'tiny'", mock.url);
    world.settings(&format!("agent = 'office'\nattempts = 1\n[agents.office]\n{agent}\n{more}"));
    world.plan([fixing()]);
    (world, mock)
}

fn fixes() -> [Answer; 2] {
    [calls("write", json!({"path": "a.txt", "content": "right\n"})), says("Done")]
}

fn page() -> Answer {
    (200, json!("<html>Welcome</html>"))
}

#[test]
fn the_loop_stops_at_the_budget_by_stated_cost_or_by_price() {
    let looks = calls("list", json!({}));
    let mut billed = looks.clone();
    billed.1["usage"]["cost"] = 0.5.into();
    let price = "[models.office]\ntiny = { input = 5000, output = 0 }";
    for (answer, settings) in [(billed, ""), (looks, price)] {
        let (world, mock) = world_with_endpoint(Kind::Other, vec![answer; 9], settings);
        world.spawn(&with_key(&format!("{RUN} --budget 1"))).wait().exits(1).says(&["budget"]);
        assert_eq!((mock.requests().len(), world.status().cost_usd), (2, Some(1.0)));
        assert_eq!(world.packet("a").attempts, 0);
    }
}

#[test]
fn a_mistake_in_the_settings_waits_with_the_agents_name_and_the_key_to_change() {
    for (answer, key) in
        [(page(), "`url`"), (refusal(404, "no"), "`model`"), (refusal(401, "no"), "`key_env`")]
    {
        let (world, _mock) = world_with_endpoint(Kind::Other, [answer], "");
        run(&world, 3);
        let packet = world.packet("a");
        assert_mentions(packet.reason(), &[key, "[agents.office]"]);
        assert!(!packet.reason().contains("llama") && packet.attempts == 0, "{packet:?}");
    }
}

#[test]
fn a_cap_that_is_too_large_is_lowered_for_good() {
    for (message, cap) in [
        ("max_tokens is too large: 10922. This model supports at most 4096", 4096),
        ("max_tokens is too large", 5461),
        ("The context length is 8192, but you asked for 10922 in the completion", 5461),
    ] {
        let script = [refusal(400, message)].into_iter().chain(fixes());
        let (world, mock) = world_with_endpoint(Kind::Other, script, "");
        run(&world, 0);
        assert_eq!(mock.requests()[2]["max_tokens"], cap);
    }
}

#[test]
fn a_named_model_needs_no_list() {
    for status in [403, 501] {
        let (world, _mock) = world_with_endpoint(Kind::Unlisted(status), fixes(), "");
        run(&world, 0);
    }
}

#[test]
fn doctor_finds_what_a_run_would_fail_on() {
    for (kind, answer, agent, code, phrase) in [
        (Kind::Unlisted(404), refusal(404, "no"), "office", 1, "answered 404"),
        (Kind::Unlisted(200), page(), "office", 1, "not as an OpenAI-compatible API"),
        (Kind::Unlisted(403), refusal(400, "no messages"), "office", 0, "was not checked"),
        (Kind::Other, page(), "office:typo --agent office", 1, "does not list `typo`, but tiny"),
        (Kind::Other, page(), "office:cheapest", 1, "none is the cheapest"),
    ] {
        let (world, _mock) = world_with_endpoint(kind, [answer], "");
        let doctor = world.spawn(&with_key(&format!("dualloop doctor --agent {agent}")));
        doctor.wait().exits(code).says(&[phrase]);
    }
    let (world, _mock) =
        world_with_endpoint(Kind::Other, [], "[models.office]\ntiny = { input = 1, output = 1 }");
    let doctor = world.spawn(&with_key("dualloop doctor --agent office:cheapest"));
    doctor.wait().exits(0).says(&["tiny at"]);
}

#[test]
fn the_key_is_kept_from_set_up_checks_and_other_agents() {
    const NO_KEY: &str = "test -z \"$MODEL_KEY\"";
    let (world, mock) = (World::new(), Mock::start(Kind::Other, []));
    let agent = format!("[agents.office]\nurl = '{}'\nkey_env = 'MODEL_KEY'", mock.url);
    world.settings(&format!("attempts = 1\n[project]\nsetup = ['{NO_KEY}']\n{agent}"));
    let (work, check) =
        (format!("{NO_KEY} && echo a > a.txt"), format!("{NO_KEY} && test -s a.txt"));
    world.plan([packet("a").does([&work]).check(&check)]);
    run(&world, 0);
}

#[test]
fn a_models_reasoning_goes_back_as_it_came_unless_the_server_refuses_it() {
    let [mut first, done] = fixes();
    let message = &mut first.1["choices"][0]["message"];
    (message["reasoning_content"], message["reasoning"]) = (json!("Hm."), json!("Ah."));
    message["tool_calls"][0]["extra_content"] = json!({"google": {"thought_signature": "c2ln"}});
    let refuses = refusal(400, "'messages.2': property 'reasoning' is unsupported");
    let (world, mock) = world_with_endpoint(Kind::Other, [first, refuses, done], "");
    run(&world, 0);

    let repeated = |request: usize| mock.requests()[request]["messages"][2].clone();
    assert_eq!(
        (&repeated(1)["reasoning"], &repeated(2)["reasoning"]),
        (&json!("Ah."), &json!(null))
    );
    assert_eq!(repeated(2)["reasoning_content"], "Hm.");
    assert_eq!(
        repeated(2)["tool_calls"][0]["extra_content"]["google"]["thought_signature"],
        "c2ln"
    );
}

#[test]
fn a_model_that_takes_tools_only_without_reasoning_keeps_its_tools() {
    let complaint = "Function tools with reasoning_effort are not supported. Set it to 'none'.";
    let answers = [refusal(400, complaint)].into_iter().chain(fixes());
    let (world, mock) = world_with_endpoint(Kind::Other, answers, "");
    run(&world, 0);

    let last = mock.requests().pop().unwrap();
    assert!(last["tools"].is_array() && last["reasoning_effort"] == "none", "{last}");
    world.dualloop("log a").exits(0).says(&["Function tools with reasoning_effort"]);
}

#[test]
fn the_users_fields_are_in_each_request() {
    let fields = "request = { temperature = 0.5, max_tokens = 900, thinking = { tags = ['a'] } }";
    let (world, mock) = world_with_endpoint(Kind::Other, fixes(), fields);
    run(&world, 0);
    for sent in mock.requests() {
        let found = json!([sent["temperature"], sent["max_tokens"], sent["thinking"]]);
        assert_eq!(found, json!([0.5, 900, {"tags": ["a"]}]));
    }
}

#[test]
fn a_key_that_is_refused_with_400_spends_no_attempt() {
    let body = json!([{"error": {"code": 400, "message": "API key not valid."}}]);
    let (world, _mock) = world_with_endpoint(Kind::Other, [(400, body)], "");
    run(&world, 3);
    assert_mentions(world.packet("a").reason(), &["API key not valid", "`key_env`"]);
    assert_eq!(world.packet("a").attempts, 0);
}

#[test]
fn a_reply_to_a_prompt_that_the_server_has_cut_is_not_acted_on() {
    let counted = |tokens: u32, (status, mut body): Answer| {
        body["usage"]["prompt_tokens"] = tokens.into();
        (status, body)
    };
    let reads = counted(3000, calls("read", json!({"path": "long.txt"})));
    let strays = counted(700, calls("write", json!({"path": "stray.txt", "content": "?"})));
    let answers = [reads, strays].into_iter().chain(fixes());
    let (world, mock) = world_with_endpoint(Kind::Other, answers, "");
    world.write("long.txt", "some words\n".repeat(1500));
    world.commit("");
    run(&world, 0);

    assert!(!mock.told(2).contains("some words") && !world.path("stray.txt").exists());
    world.dualloop("log a").exits(0).says(&["OLLAMA_CONTEXT_LENGTH"]);
}
