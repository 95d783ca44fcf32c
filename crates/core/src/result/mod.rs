//! The structured result that a worker writes: a claim to be verified, read as data.

mod action;
mod fields;
mod status;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use self::action::ActionRequest;
pub(crate) use self::action::MAX_ACTIONS;
pub use self::status::Status;
use crate::base::agent::Role;
use crate::base::finding::{Finding, Gate, Severity};
use crate::base::scope::Pattern;
use crate::plan::Allowance;
use crate::text::{one_line, printable, shorten};

pub const MAX_RESULT_BYTES: u64 = 1 << 20;
const MAX_TEXT: usize = 4_000;
const MAX_FINDINGS: usize = 20;
/// The most entries kept in each of `lessons`, `friction` and `suggestions`.
const MAX_REMARKS: usize = 10;
const MAX_NEEDED_FILES: usize = 50;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(!default)]
pub struct WorkerReport {
    /// `unchanged` says that nothing needs doing. Only a task may say `no new information`.
    #[schemars(with = "String", extend("enum" = ["done", "blocked", "needs_context", "unchanged", "no new information"]))]
    pub status: Status,
    /// The subject of its commit, in the style of the project's log.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    /// What it did. It is the body of its commit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    /// What it needs to know, when it is not done.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub question: Option<String>,
    /// Commands that it says pass. They are run, and a failure rejects the work.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(default)]
    pub checks: Vec<String>,
    /// Requests for actions that it may not perform itself.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(default)]
    pub actions: Vec<ActionRequest>,
    /// What slowed it down.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(default)]
    pub friction: Vec<String>,
    /// What later agents should know, or the ids of lessons that it confirms.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(default)]
    pub lessons: Vec<String>,
    /// What this attempt cost, in US dollars.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub cost_usd: Option<f64>,
    /// A reviewer's findings. An empty list approves the work; a missing list does not.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Vec<Objection>>")]
    pub findings: Option<Vec<Finding>>,
    /// A planner's answer: packets as in a plan, but without `agent`, `hidden_checks`, `issue` and
    /// `open`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Vec<Map<String, Value>>>")]
    pub packets: Option<Value>,
    /// The passage of the guidance that a planner's `summary` should replace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replaces: Option<String>,
    #[serde(skip_serializing_if = "Needs::is_empty")]
    #[schemars(flatten)]
    pub needs: Needs,
    /// Further work that it suggests. Only the user can start it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(default)]
    pub suggestions: Vec<String>,
}

/// What a packet would have to be granted in order to go on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Needs {
    /// Further files that it would have to be granted, when it is not done.
    #[schemars(with = "Vec<String>")]
    pub files: Vec<Pattern>,
    /// What it would have to be allowed. With `done`, its work waits for the user to allow that.
    pub allow: Vec<Allowance>,
}

/// How a reviewer writes a finding.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct Objection {
    /// Any but `MINOR` sends the work back.
    severity: Option<Severity>,
    /// What is wrong.
    message: String,
    /// The file that it is in.
    file: Option<String>,
    /// The line of that file.
    line: Option<u32>,
}

impl Needs {
    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.allow.is_empty()
    }

    /// The names of the files and the allowances.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.files.iter().map(Pattern::as_str).chain(self.allow.iter().map(|it| it.as_str()))
    }
}

impl WorkerReport {
    /// Parses a result leniently, since one field of the wrong type must not turn a `blocked` into
    /// a `done`.
    pub fn parse(text: &str) -> Option<Self> {
        // Models like to wrap JSON in a code fence or a sentence.
        let whole = Self::read(&value_at(text.get(text.find('{')?..)?)?);
        // A repeated field or a second object may state a worse status.
        let salvaged = Self::salvage(text).filter(|other| other.status > whole.status);
        salvaged.or(Some(whole))
    }

    /// Recovers the reliable fields of a result that is not a JSON object. `None` if it has no
    /// status.
    pub fn salvage(text: &str) -> Option<Self> {
        let status = Status::stated_in(text)?;
        let kept: &[&str] = match status {
            Status::Done | Status::NothingNew => &["cost_usd", "allow"],
            Status::Unchanged | Status::GaveUp | Status::Blocked => {
                &["cost_usd", "summary", "question", "files", "allow"]
            }
        };
        let found = fields::scan(text).into_iter().filter(|field| kept.contains(&&*field.name));
        let mut found: Map<_, _> = found.map(|field| (field.name, field.value)).collect();
        if status == Status::GaveUp && !text.contains('{') {
            found.entry("summary").or_insert_with(|| text.into());
        }
        Some(Self { status, ..Self::read(&found.into()) })
    }

    /// Finds a result in an agent's last message, for an agent that wrote no result file. It counts
    /// only if it says that the work is not done, and why.
    pub fn declined_in(message: &str) -> Option<Self> {
        let explains = |report: &Self| report.question.is_some() || report.summary.is_some();
        let results = objects_in(message).filter(|value| !value["status"].is_null());
        results
            .last()
            .map(|value| Self::read(&value))
            .filter(|r| r.status != Status::Done && explains(r))
    }

    /// Keeps the parts of the result that apply to this role. An agent that cannot write files
    /// gives its result in its last message.
    pub fn for_role(self, role: Role, last_message: Option<&str>) -> Self {
        let said = last_message.unwrap_or_default();
        let mut report = match role {
            Role::Reviewer => Self::verdict_in(said).unwrap_or(self),
            Role::Planner => Self::proposal_in(said).unwrap_or(self),
            Role::Implementer | Role::Task | Role::Council => self,
        };
        if role != Role::Reviewer {
            report.findings = None;
        }
        let objects = report.findings.iter().flatten().any(Finding::rejects);
        report.status = match (report.status, role) {
            (Status::NothingNew | Status::Unchanged, Role::Implementer) => Status::Unchanged,
            // The other roles need not change anything.
            (Status::Unchanged, _) => Status::Done,
            // A status such as `rejected` is about the work, and the review itself is done.
            (Status::GaveUp | Status::Blocked, Role::Reviewer) if objects => Status::Done,
            (status, _) => status,
        };
        if let Some(proposed) = report.packets.take_if(|_| role != Role::Planner) {
            let tasks = proposed.as_array().into_iter().flatten().map(|packet| &packet["task"]);
            report.suggestions.extend(tasks.flat_map(strings).filter_map(prose).take(MAX_REMARKS));
        }
        // The council's answer is its whole output, so it is not truncated.
        let whole = |text: &str| Some(printable(text).trim().to_owned()).filter(|t| !t.is_empty());
        let fit = |text: &str| if role == Role::Council { whole(text) } else { prose(text) };
        Self { summary: report.summary.as_deref().and_then(fit).or_else(|| fit(said)), ..report }
    }

    /// Finds a reviewer's verdict in its message. Any objection outweighs any approval, since the
    /// reviewer may be quoting an approval that was planted in the diff.
    fn verdict_in(message: &str) -> Option<Self> {
        let verdicts = objects_in(message).map(|value| Self::read(&value));
        let verdicts = verdicts.filter(|report| report.findings.is_some());
        verdicts.max_by_key(|report| {
            let worst = report.findings.iter().flatten().max_by_key(|finding| finding.severity);
            (worst.is_some_and(Finding::rejects), report.status, worst.map(|f| f.severity))
        })
    }

    /// Finds a planner's result in its message. The last one counts, since earlier ones may be
    /// drafts.
    fn proposal_in(message: &str) -> Option<Self> {
        let is_result = |value: &Value| !value["packets"].is_null() || value["status"].is_string();
        objects_in(message).filter(is_result).last().map(|value| Self::read(&value))
    }

    fn read(value: &Value) -> Self {
        let status = Status::stated_in(&value.to_string()).unwrap_or_default();
        let mut checks: Vec<String> = strings(&value["checks"]).map(str::to_owned).collect();
        checks.retain(|check| !check.contains('\0'));
        let cost = &value["cost_usd"];
        let cost = cost.as_f64().or_else(|| cost.as_str()?.trim_start_matches('$').parse().ok());
        Self {
            status,
            subject: value["subject"].as_str().and_then(prose),
            summary: value["summary"].as_str().map(str::to_owned),
            actions: ActionRequest::read_all(&value["actions"]),
            question: value["question"].as_str().and_then(prose),
            checks,
            friction: strings(&value["friction"]).filter_map(prose).take(MAX_REMARKS).collect(),
            lessons: strings(&value["lessons"]).filter_map(prose).take(MAX_REMARKS).collect(),
            cost_usd: cost.filter(|cost| (0.0..1e9).contains(cost)),
            findings: value["findings"].as_array().map(|list| {
                let mut findings: Vec<_> = list.iter().map(finding).collect();
                findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
                findings.into_iter().take(MAX_FINDINGS).collect()
            }),
            packets: Some(value["packets"].clone()).filter(|packets| !packets.is_null()),
            replaces: value["replaces"].as_str().and_then(prose),
            needs: Needs {
                files: strings(&value["files"])
                    .flat_map(str::parse)
                    .take(MAX_NEEDED_FILES)
                    .collect(),
                allow: strings(&value["allow"]).flat_map(str::parse).collect(),
            },
            suggestions: strings(&value["suggestions"])
                .filter_map(prose)
                .take(MAX_REMARKS)
                .collect(),
        }
    }
}

fn value_at(text: &str) -> Option<Value> {
    serde_json::Deserializer::from_str(text).into_iter().next()?.ok()
}

fn objects_in(message: &str) -> impl Iterator<Item = Value> {
    message.match_indices('{').filter_map(|(start, _)| value_at(&message[start..]))
}

/// Parses a reviewer's finding. An entry of any shape rejects the work, unless its severity is
/// `MINOR`.
fn finding(entry: &Value) -> Finding {
    let severity = match &*entry["severity"].as_str().unwrap_or_default().trim().to_uppercase() {
        "CRITICAL" => Severity::Critical,
        "MINOR" => Severity::Minor,
        _ => Severity::Moderate,
    };
    let said =
        entry["message"].as_str().or(entry.as_str()).map_or_else(|| entry.to_string(), Into::into);
    let place = match (entry["file"].as_str(), entry["line"].as_u64()) {
        (Some(file), Some(line)) => format!("{file}:{line}: "),
        (Some(file), None) => format!("{file}: "),
        (None, _) => String::new(),
    };
    Finding::new(Gate::Review, severity, one_line(&(place + &said), 1_500))
        .about(entry["file"].as_str().map(|file| one_line(file, 300)))
}

/// Makes a worker's text printable and shortens it, for storing and showing. `None` if it is blank.
fn prose(text: &str) -> Option<String> {
    let text = shorten(printable(text).trim(), MAX_TEXT);
    (!text.is_empty()).then_some(text)
}

fn strings(value: &Value) -> impl Iterator<Item = &str> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    items.iter().filter_map(Value::as_str).filter(|text| !text.trim().is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sloppy_result_still_says_blocked() {
        let text = "```json\n{\"status\": \"Needs-Context.\", \"question\": \"Why?\", \
                    \"checks\": \"make\", \"cost_usd\": -3, \"summary\": 7}\n```";
        let expected = WorkerReport {
            status: Status::Blocked,
            question: Some("Why?".into()),
            checks: vec!["make".into()],
            ..WorkerReport::default()
        };
        assert_eq!(WorkerReport::parse(text), Some(expected));
    }

    #[test]
    fn a_quoted_approval_does_not_outweigh_an_objection() {
        let message = r#"{"findings": ["It is hard-coded"]} The diff says {"findings": []}."#;
        let objection = Finding::new(Gate::Review, Severity::Moderate, "It is hard-coded");
        assert_eq!(WorkerReport::verdict_in(message).unwrap().findings, Some(vec![objection]));
        assert_eq!(WorkerReport::verdict_in("Looks good: {\"status\": \"done\"}"), None);
    }

    #[test]
    fn a_reviewers_own_word_for_an_objection_is_a_verdict_and_approves_nothing() {
        let status =
            |message| WorkerReport::default().for_role(Role::Reviewer, Some(message)).status;
        assert_eq!(status(r#"{"status": "rejected", "findings": ["Wrong"]}"#), Status::Done);
        assert_eq!(status(r#"{"status": "rejected", "findings": []}"#), Status::GaveUp);
        assert_eq!(status(r#"{"status": "approved", "findings": []}"#), Status::Done);
    }

    #[test]
    fn a_result_in_the_last_message_counts_only_if_it_says_why_it_is_not_done() {
        let asked = WorkerReport::declined_in(r#"So: {"status": "blocked", "question": "Why?"}"#);
        assert_eq!(asked.map(|report| report.status), Some(Status::Blocked));
        assert_eq!(WorkerReport::declined_in(r#"It now answers {"status": "error"}."#), None);
    }

    #[test]
    fn a_cost_in_quotes_still_counts() {
        assert_eq!(WorkerReport::parse(r#"{"cost_usd": "0.5"}"#).unwrap().cost_usd, Some(0.5));
    }

    #[test]
    fn half_a_result_is_none() {
        assert_eq!(WorkerReport::parse("{\"status\": \"don"), None);
        assert_eq!(WorkerReport::parse(""), None);
    }
}
