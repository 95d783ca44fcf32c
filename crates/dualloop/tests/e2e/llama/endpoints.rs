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
