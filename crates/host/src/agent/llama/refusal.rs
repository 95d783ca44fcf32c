//! Classifies a model server's error responses.

use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use serde_json::Value;

use super::FailureCause;

/// Phrases by which a server refuses a field or a feature as such, and not one use of it.
pub(super) const UNSUPPORTED: &[&str] = &[
    "not allowed",
    "not enabled",
    "not permitted",
    "not support",
    "requires --",
    "that support",
    "unknown field",
    "unknown name",
    "unknown parameter",
    "unrecognized",
    "unsupported",
];

/// Finds the error in a response body. A gateway that has already sent status 200 reports it there.
pub(super) fn error_in(body: &Value) -> Option<&Value> {
    [&body["error"], &body[0]["error"], &body["choices"][0]["error"]]
        .into_iter()
        .find(|error| error.is_object() || error.as_str().is_some_and(|text| !text.is_empty()))
}

/// Classifies a failed response by its status, then by its text. A body that was not JSON is passed
/// as a string.
pub(super) fn cause(status: u16, body: &Value) -> FailureCause {
    let words = body.to_string().to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(phrase));
    let is_page = body.as_str().is_some_and(|text| text.trim_start().starts_with('<'));
    let status = match (status, error_in(body)) {
        (200..300, Some(error)) => stated_status(error).unwrap_or(match () {
            () if says(&["rate limit", "rate_limit", "insufficient_quota"]) => 429,
            () if says(&["overloaded", "server_error", "unavailable", "timeout"]) => 503,
            () if says(&["invalid_api_key", "authentication"]) => 401,
            () => 400,
        }),
        (200..300, None) if body.as_str().is_some_and(|text| text.trim().is_empty()) => 502,
        (200..300, None) if body.get("choices").is_none() => return FailureCause::Address,
        _ => status,
    };
    match status {
        401 | 403 => FailureCause::Key,
        402 => FailureCause::Credit,
        429 if says(&["insufficient_quota"]) => FailureCause::Credit,
        408 | 429 | 502.. => FailureCause::Service,
        413 => FailureCause::TooLong,
        300..400 | 405 | 501 => FailureCause::Address,
        400..500 if is_page => FailureCause::Address,
        500 if is_page => FailureCause::Service,
        _ if says(&["context_size", "context size", "context_length", "context length"]) => {
            FailureCause::TooLong
        }
        400 if says(&["api key", "api_key"]) => FailureCause::Key,
        400 | 404 | 422 if says(&["tool"]) && says(UNSUPPORTED) => FailureCause::NoTools,
        // With llama.cpp, a 500 is also how a model's garbled tool call ends.
        500 if says(&["tool"]) => FailureCause::NoTools,
        404 => FailureCause::Model,
        400 if says(&["model_not_found", "invalid model"]) => FailureCause::Model,
        500.. => FailureCause::Service,
        _ => FailureCause::Other,
    }
}

fn stated_status(error: &Value) -> Option<u16> {
    let number = |key: &&str| error[*key].to_string().trim_matches('"').parse().ok();
    ["code", "status"].iter().filter_map(number).find(|status| (400..600).contains(status))
}

/// Parses a `Retry-After` header, which holds a number of seconds or a date.
pub(super) fn retry_at(header: &str, now: Timestamp) -> Option<Timestamp> {
    match header.parse() {
        Ok(seconds) => now.checked_add(Duration::from_secs(seconds)).ok(),
        Err(_) => DateTimeParser::new().parse_timestamp(header).ok(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_error_is_classified_by_its_status_and_then_by_its_text() {
        for (status, body, expected) in [
            (503, json!("loading model"), FailureCause::Service),
            (429, json!("too many tool calls"), FailureCause::Service),
            (429, json!("insufficient_quota"), FailureCause::Credit),
            (400, json!("exceed_context_size_error"), FailureCause::TooLong),
            (400, json!("this model does not support tools"), FailureCause::NoTools),
            (400, json!("tool_call_id is missing"), FailureCause::Other),
            (400, json!([{"error": {"message": "API key not valid."}}]), FailureCause::Key),
            (404, json!("no such model"), FailureCause::Model),
            (404, json!("<p class=tooltip>"), FailureCause::Address),
            (400, json!("bad request"), FailureCause::Other),
            (200, json!({"error": {"code": "402"}}), FailureCause::Credit),
            (200, json!({"error": {"type": "overloaded_error"}}), FailureCause::Service),
            (200, json!({"choices": [{"error": {"code": 502}}]}), FailureCause::Service),
            (200, json!({"error": "it is odd"}), FailureCause::Other),
            (200, json!({"hello": "world"}), FailureCause::Address),
            (200, json!("\n"), FailureCause::Service),
        ] {
            assert_eq!(cause(status, &body), expected, "{body}");
        }
    }

    #[test]
    fn a_wait_is_given_in_seconds_or_as_a_date() {
        let now = "2026-12-25T12:00:00Z".parse().unwrap();
        for header in ["90", "Fri, 25 Dec 2026 12:01:30 GMT"] {
            assert_eq!(retry_at(header, now), "2026-12-25T12:01:30Z".parse().ok());
        }
        assert_eq!(retry_at("soon", now), None);
    }
}
