//! The actions that a worker requests in its result.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::text::{one_line, size};

/// The most actions that one result may request.
pub(crate) const MAX_ACTIONS: usize = 10;
const MAX_INPUT_BYTES: usize = 64_000;
const MAX_NAME: usize = 100;

/// An entry of `actions` in a worker's result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ActionRequest {
    /// One of the actions that the packet offers.
    pub(crate) name: String,
    /// Text for its standard input.
    #[schemars(default)]
    pub(crate) input: String,
    /// Why it cannot be granted, whatever the settings say.
    #[schemars(skip)]
    pub(crate) flaw: Option<String>,
}

impl ActionRequest {
    /// Parses a result's `actions`. A request over a limit is marked as flawed and never truncated,
    /// since half an input is not what was asked for.
    pub(crate) fn read_all(value: &Value) -> Vec<Self> {
        let entries = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        let mut requests = Vec::new();
        for requested in entries.iter().filter(|entry| !entry.is_null()).map(Self::read) {
            if requests.contains(&requested) {
                continue;
            }
            if requests.len() == MAX_ACTIONS {
                let flaw = format!(
                    "A result has at most {MAX_ACTIONS} actions; this and any later ones were dropped."
                );
                requests.push(Self::flawed(requested.name, flaw));
                break;
            }
            requests.push(requested);
        }
        requests
    }

    fn read(entry: &Value) -> Self {
        let name = one_line(entry["name"].as_str().or(entry.as_str()).unwrap_or("?"), MAX_NAME);
        let input = match &entry["input"] {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        if !entry["command"].is_null() {
            Self::flawed(name, "The agent gave a command of its own, which is never run.".into())
        } else if input.len() > MAX_INPUT_BYTES {
            Self::flawed(name, format!("Its input is over {}.", size(MAX_INPUT_BYTES as u64)))
        } else {
            Self { name, input, flaw: None }
        }
    }

    fn flawed(name: String, flaw: String) -> Self {
        Self { name, input: String::new(), flaw: Some(flaw) }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_is_over_a_bound_is_refused_and_not_cut() {
        let long = ActionRequest::read_all(
            &json!({"name": "a", "input": "x".repeat(MAX_INPUT_BYTES + 1)}),
        );
        assert_eq!(long, [ActionRequest::flawed("a".into(), "Its input is over 64 kB.".into())]);

        let many = ActionRequest::read_all(
            &(0..50).map(|n| json!({"name": "a", "input": n / 2})).collect(),
        );
        let granted: String = many.iter().map(|requested| requested.input.as_str()).collect();
        assert_eq!((granted.as_str(), many.len()), ("0123456789", MAX_ACTIONS + 1));
        assert!(many[MAX_ACTIONS].flaw.is_some());
    }
}
