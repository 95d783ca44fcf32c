//! Reads whether a result says that the work is done. Only an unambiguous word counts as done.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::fields::{self, Field};
use crate::text::pattern;

/// The status that a result states. If it states several, the greatest counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    #[default]
    Done,
    /// A scheduled task is done, and has nothing to report.
    NothingNew,
    /// Nothing needs doing, which only the user can accept.
    Unchanged,
    /// Anything else, such as `partial` or a value that is no string.
    GaveUp,
    /// It needs an answer.
    Blocked,
}

impl Status {
    /// Finds the status in a result, which may be valid JSON, damaged JSON or prose.
    pub fn stated_in(text: &str) -> Option<Self> {
        let fields = fields::scan(text);
        let is_prose = !fields.iter().any(|field| field.is_quoted);
        let status = Self::of_fields(&fields).or_else(|| is_prose.then(|| Self::admitted(text))?);
        let asks = |field: &Field| field.name == "question" && is_text(&field.value);
        match status {
            None | Some(Self::GaveUp) if fields.iter().any(asks) => Some(Self::Blocked),
            status => status,
        }
    }

    fn of_fields(fields: &[Field]) -> Option<Self> {
        let stated = |is_quoted| {
            let own = fields.iter().filter(|f| f.name == "status" && f.is_quoted == is_quoted);
            own.map(|field| field.value.as_str().and_then(Self::named).unwrap_or(Self::GaveUp))
                .max()
        };
        let denies = |field: &&Field| {
            let flags = ["blocked", "complete", "completed", "done", "finished", "partial"];
            field.value.is_boolean() && flags.contains(&field.name.as_str())
        };
        match stated(true).or_else(|| stated(false)) {
            None => fields.iter().filter_map(Self::implied).max(),
            status => status.max(fields.iter().filter(denies).filter_map(Self::implied).max()),
        }
    }

    /// Infers a status from a field other than `status`.
    fn implied(Field { name, value, .. }: &Field) -> Option<Self> {
        match (name.as_str(), value) {
            (_, Value::Object(_)) => Self::stated_in(&value.to_string()),
            ("state" | "outcome" | "result", Value::String(words)) => Self::admitted(words),
            ("summary" | "message" | "reason", Value::String(words)) => {
                is_plain_admission(words).then_some(Self::GaveUp)
            }
            ("error", _) if is_text(value) => Some(Self::GaveUp),
            (_, Value::Bool(holds)) => match Self::named(name)? {
                Self::Done => (!holds).then_some(Self::GaveUp),
                status => holds.then_some(status),
            },
            _ => None,
        }
    }

    fn named(word: &str) -> Option<Self> {
        let is_padding = |c: char| !c.is_alphanumeric() && c != '?';
        let word = word.trim_matches(is_padding).to_lowercase().replace(['-', ' '], "_");
        Some(match word.as_str() {
            "done" | "complete" | "completed" | "finished" | "ok" | "success" | "succeeded"
            | "successful" | "pass" | "passed" | "approve" | "approved" => Self::Done,
            "no_new_information" => Self::NothingNew,
            "unchanged" | "no_change" | "no_changes" => Self::Unchanged,
            "failed" | "failure" | "error" | "incomplete" | "partial" => Self::GaveUp,
            "blocked" => Self::Blocked,
            word if word.starts_with("needs_") || word.starts_with("need_") => Self::Blocked,
            _ => return None,
        })
    }

    /// Reads a status from prose that is a known status word, or admits that the work is not done.
    fn admitted(prose: &str) -> Option<Self> {
        static ADMISSION: LazyLock<Regex> = LazyLock::new(|| {
            pattern(concat!(
                r"(?i)\b(?:blocked|stuck|partial(?:ly)?|incomplete|unfinished|unable|cannot|",
                r"(?:could|can) ?n?(?:ot|['’]t)|g[ai]ve up|failed to|in[ _-]progress|",
                r"needs?[ _-](?:more )?(?:input|context|information|help|clarification))\b|",
                r"(?:\bnot|n['’]t)[ _-](?:\w+ )?(?:done|finish|complete|implement)"
            ))
        });
        let admits = || ADMISSION.is_match(prose) || is_plain_admission(prose);
        Self::named(prose).or_else(|| admits().then_some(Self::GaveUp))
    }
}

/// Whether the text admits that the worker's own task is not done. The pattern is narrow, since a
/// summary also describes the code.
fn is_plain_admission(words: &str) -> bool {
    static ADMISSION: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?i)^\W*(?:blocked|failed|failure|incomplete|partial|stuck|unfinished|wip)\s*(?:[:.,!]|- |$)",
            r"|(?:^\W*|\bI (?:am |was |have )?)(?:(?:could|did|can) ?n?(?:ot|['’]t)|unable to|not) ",
            r"(?:yet )?(?:done|finish|complete)|(?:^\W*|\bI )(?:gave up|ran out of)",
            r"|\b(?:half|halfway|partly|partially)[ -](?:\w+ ){0,4}(?:done|finished)\b",
        ))
    });
    ADMISSION.is_match(words)
}

fn is_text(value: &Value) -> bool {
    value.as_str().is_some_and(|text| !text.trim().is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_all(expected: Option<Status>, results: &[&str]) {
        for result in results {
            assert_eq!(Status::stated_in(result), expected, "{result}");
        }
    }

    #[test]
    fn any_status_that_does_not_plainly_mean_done_is_not_done() {
        let results = [
            r#"{"status": "partial"}"#,
            r#"{"status": "50% done"}"#,
            r#"{"status": "not done"}"#,
            r#"{"status": "done?"}"#,
            r#"{"status": ""}"#,
            r#"{"status": false}"#,
            r#"{"status": null}"#,
            r#"{"status": ["done"]}"#,
            r#"{"Status": "wip"}"#,
            r#"{"status": "partial", "status": "done"}"#,
            r#"{"status": "done"} {"status": "halfway"}"#,
            r#"{"result": {"status": "partial"}}"#,
            r#"{"done": false}"#,
            r#"{"outcome": "failed"}"#,
            r#"{"status": "don"#,
            r#"{"status": "#,
            "I couldn't finish this.",
            "It is not yet done",
            "Only the first half is done",
            "FAILED: the tests are red",
            "WIP",
            r#"{"summary": "I could not finish this"}"#,
            r#"{"status": "done", "complete": false}"#,
        ];
        assert_all(Some(Status::GaveUp), &results);
    }

    #[test]
    fn a_damaged_result_still_says_blocked() {
        let results = [
            r#"{"status": "blocked", "question": "Why?",}"#,
            r#"{"summary": "I said "no" twice", "status": "needs_input", "question": "Wh"#,
            "Here is {it}: ```json\n{\"status\": \"blocked\",}\n```",
            "{'status': 'blocked', 'files': None}",
            "{status: blocked}",
            "**Status:** BLOCKED\n",
            "blocked\n",
            r#"{"question": "Which one?"}"#,
            r#"{"status": "unsure", "question": "Which one?"}"#,
        ];
        assert_all(Some(Status::Blocked), &results);
    }

    #[test]
    fn what_finished_work_quotes_is_not_its_status() {
        let results = [
            r#"{"status": "Completed."}"#,
            r#"{"status": "done", "blocked": false, "needs_review": true}"#,
            r#"{"status": "done", "summ"#,
            r#"{"summary": "It sends {\"status\": \"error\"} if blocked", "status": "done",}"#,
            r#"{"status": "done", "tests": [{"status": "skipped"}], "lint status": "n/a"}"#,
            "{\"status\": \"done\"}\nGit status: clean",
        ];
        assert_all(Some(Status::Done), &results);
        assert_all(None, &["", "{}", "All done!", r#"{"summary": "It cannot fail now"}"#]);
    }
}
