//! Tests of prices from the catalogue and from the settings.

use super::*;
use crate::config::Settings;

const USAGE: Usage = Usage {
    input_tokens: 3_000_000,
    cached_tokens: 2_000_000,
    output_tokens: 100_000,
    cost_usd: None,
    unpriced_calls: 0,
};

fn models(settings: &str) -> Models {
    Settings::parse(&[("dualloop.toml", settings)]).unwrap().value.models
}

fn cost(settings: &str, choice: &str) -> Option<f64> {
    models(settings).price(&choice.parse().unwrap()).map(|price| price.of(&USAGE))
}

#[test]
fn every_built_in_agent_has_rows_that_can_be_chosen() {
    assert!(BUILT_IN.iter().all(|agent| !Models::default().of(agent).is_empty()));
    for model in catalogue::MODELS {
        assert!(BUILT_IN.contains(&model.agent));
        assert_eq!(model.choice().to_string().parse(), Ok(model.choice()));
    }
}

#[test]
fn cached_input_is_charged_once_at_its_own_price() {
    assert_eq!(cost("", "codex:gpt-6-astra"), Some(10.0 + 2.0 + 5.0));
}

#[test]
fn an_unknown_model_has_no_price_rather_than_a_similar_one() {
    for choice in ["codex:gpt-6-astra-pro", "codex", "claude:gpt-6-astra"] {
        assert_eq!(cost("", choice), None, "{choice}");
    }
}

#[test]
fn an_alias_its_id_and_an_agents_default_have_one_price() {
    assert_eq!(cost("", "claude:opus"), Some(6.4));
    assert_eq!(cost("", "claude:claude-opus-5-5"), Some(6.4));
    assert_eq!(cost("agents.claude.model = 'opus'", "claude"), Some(6.4));
}

#[test]
fn only_a_llama_on_this_machine_is_free() {
    assert_eq!(cost("", "llama"), Some(0.0));
    for (host, expected) in [
        ("127.0.0.1:8080", Some(0.0)),
        ("[::1]:8080", Some(0.0)),
        ("localhost", Some(0.0)),
        ("localhost.example", None),
        ("localhost:pw@gpu.example", None),
    ] {
        assert_eq!(cost(&format!("agents.llama.url = 'http://{host}/v1'"), "llama:m"), expected);
    }
    let endpoint = "agents.mine.url = 'http://localhost/v1'\n";
    assert_eq!(cost(endpoint, "mine:m"), None);
    let priced = format!("{endpoint}models.mine.'*' = {{ input = 1, output = 10 }}");
    assert_eq!(cost(&priced, "mine:m"), Some(4.0));
}

#[test]
fn settings_add_replace_and_hide_rows() {
    for (row, cheapest) in [
        ("", "haiku"),
        ("tiny = { input = 0.01, output = 0.02 }", "tiny"),
        ("haiku = { input = 9, output = 90 }", "sonnet"),
        ("haiku = { hide = true }", "sonnet"),
    ] {
        assert_eq!(models(&format!("[models.claude]\n{row}")).cheapest("claude"), Some(cheapest));
    }
}

#[test]
fn a_wrong_row_says_how_to_write_it() {
    for (row, remedy) in [
        ("m = { input = 1 }", "`output` is missing"),
        ("m = { input = -1, output = 1 }", "not an amount"),
        ("gpt-6.1-sol = { input = 1, output = 1 }", "in quotes"),
        ("'a b' = { input = 1, output = 1 }", "use one word"),
        ("input = 1", "[models.AGENT]"),
    ] {
        let text = format!("[models.codex]\n{row}");
        let errors = Settings::parse(&[("dualloop.toml", &text)]).unwrap_err().to_string();
        assert!(errors.contains(remedy), "{errors}");
    }
}
