//! The text that a worker reads. The templates beside this file are part of the product.

mod abridge;
mod case_report;
mod query;
mod review;

use std::collections::BTreeSet;

pub use self::abridge::abridge;
pub(crate) use self::case_report::case_report;
pub use self::query::QueryBriefing;
pub use self::review::{MAX_DIFF_BYTES, ReviewBriefing};
use super::event::{Advice, Ending};
use super::state::{Answer, Attempt, PacketProgress};
use crate::base::finding::Finding;
use crate::base::scope::{Pattern, SETTINGS_FILE, Scope};
use crate::commit;
use crate::config::permissions::TaskPermissions;
use crate::config::{Rule, Settings};
use crate::plan::{Allowance, Citation, Openness};
use crate::text::{code, fenced, list_some, one_line, shorten};

const LINES_AROUND_EVIDENCE: usize = 4;
const MAX_HANDOVER_ATTEMPTS: usize = 6;
const MAX_QUOTED_LINES: usize = 120;
/// The most evidence in one prompt. Findings beyond it keep their message and lose their evidence.
const MAX_EVIDENCE_BYTES: usize = 30_000;

/// The inputs of the prompt for a packet's latest attempt.
pub struct Briefing<'a> {
    pub progress: &'a PacketProgress,
    pub settings: &'a Settings,
    /// Set in a scheduled task's run.
    pub permissions: Option<&'a TaskPermissions>,
    /// Sections that every prompt has, such as lessons: each a heading and its text.
    pub background: Vec<(&'static str, String)>,
    /// Each cited file's text, if it has any.
    pub evidence: Vec<(&'a Citation, Option<String>)>,
    /// Set if the kept work was moved onto a newer commit. It lists the files with conflicts.
    pub moved: Option<Vec<String>>,
    pub result_path: &'a str,
}

impl Briefing<'_> {
    /// Renders the task, or a self-contained correction.
    pub fn render(&self) -> String {
        let (id, brief, news) = (&self.progress.packet.id, self.brief(), self.news());
        let text = if news.is_empty() && self.skill().is_some() {
            format!(include_str!("scheduled.md"), id = id, brief = brief)
        } else if news.is_empty() {
            format!(include_str!("task.md"), id = id, brief = brief)
        } else {
            format!(include_str!("correction.md"), id = id, brief = brief, news = news.join("\n\n"))
        };
        format!("{}\n", text.trim_end())
    }

    fn skill(&self) -> Option<&str> {
        Some(&self.permissions?.skill.as_ref()?.briefing)
    }

    fn files(&self) -> String {
        let files = &self.progress.packet.files;
        let mut list = bullets(files.patterns().iter().map(|path| code(path.as_str())));
        let exceptions = list_some(
            self.permissions.iter().flat_map(|permissions| permissions.exceptions(files)).map(code),
            30,
        );
        if list.is_empty() && self.progress.packet.is_open() {
            list = "None are named.".into();
        } else if list.is_empty() {
            list = "None: you only look and report.".into();
        } else if !exceptions.is_empty() {
            list += &format!("\n\nBut never {exceptions}.");
        }
        let core = self.settings.project.core.iter().map(Pattern::as_str);
        let protected = list_some([SETTINGS_FILE].into_iter().chain(core).map(code), 30);
        let rule = match self.progress.packet.open {
            Openness::Closed | Openness::OnRequest => {
                "Read anything, but change no unlisted files: other workers own them, and such \
                 edits are undone."
            }
            Openness::Open => &format!(
                "You may also change any other file that the task needs, but for {protected}. \
                 Leave no notes, logs or scratch files."
            ),
        };
        format!("{list}\n\n{rule}")
    }

    fn brief(&self) -> String {
        let packet = &self.progress.packet;
        let own = packet.checks.iter();
        let Settings { project, rules: project_rules, .. } = self.settings;
        let of_project = project.checks.iter().chain(&project.lint);
        let of_project = of_project.filter(|check| !packet.checks.contains(check));
        let mut checks: Vec<_> = own.chain(of_project).map(|check| fenced(check)).collect();
        if checks.len() > packet.checks.len() {
            let caveat = "In the project's own, leave alone what fails without your change too:";
            checks.insert(packet.checks.len(), caveat.into());
        }
        let quotes = self.evidence.iter().map(|(citation, text)| quote(citation, text.as_deref()));
        let sections = [
            ("Done means", bullets(packet.criteria.iter().cloned())),
            ("Evidence", quotes.collect::<Vec<_>>().join("\n\n")),
            ("Checks that must pass", checks.join("\n\n")),
        ];
        let filled = self.background.iter().chain(&sections).filter(|(_, text)| !text.is_empty());
        let rules = [
            (Allowance::Stubs, "Leave no placeholder: no to-do note, empty stub or elided code."),
            (
                Allowance::TestChanges,
                "The existing tests must pass as they are: they are run again, unchanged, on your code. Add tests that can fail, and remove, skip or weaken none.",
            ),
            (
                Allowance::SpecialCases,
                "Solve the general case: no code may know the tests' inputs, their expected outputs, or that a test is running.",
            ),
            (
                Allowance::Suppressions,
                "Do not silence a linter or a type checker, in the code or in its settings.",
            ),
            (Allowance::Secrets, "Put no real key, token or password into a file."),
        ];
        let binding = rules.iter().filter(|(allowance, _)| !packet.allow.contains(allowance));
        let mut rules: Vec<String> =
            binding.map(|(allowance, rule)| format!("{rule} (`{allowance}`)")).collect();
        if packet.prove {
            rules.push(
                "Your tests must fail on the old code and pass on yours. That is checked.".into(),
            );
        }
        if !packet.hidden_checks.is_empty() {
            rules.push(
                "Further checks, which you cannot see, try other inputs. Solve the general case."
                    .into(),
            );
        }
        let applies = |rule: &&Rule| {
            rule.files.is_empty()
                || packet.is_open()
                || packet.files.overlaps(&Scope::new(rule.files.clone()))
        };
        rules.extend(
            project_rules
                .iter()
                .filter(applies)
                .map(|rule| format!("{} ({})", rule.text, rule.name)),
        );
        format!(
            include_str!("brief.md"),
            task = self.skill().unwrap_or(&packet.task),
            files = self.files(),
            sections = filled.map(|(h, text)| format!("\n## {h}\n\n{text}\n")).collect::<String>(),
            subject = match project.commit.as_str() {
                crate::config::SUBJECT => "with your `subject`".to_owned(),
                template =>
                    format!("as {}", code(&commit::subject(template, packet, Some("SUBJECT")))),
            },
            rules = rules.iter().map(|rule| format!("- {rule}\n")).collect::<String>(),
            result = code(self.result_path),
        )
    }

    /// Summarizes the failed attempts of other agents, for an agent that takes over and has no
    /// memory of them.
    fn handover(&self, earlier: &[Attempt]) -> Option<String> {
        let agent = &self.progress.latest()?.dispatch.agent;
        let failed = earlier.iter().filter(|attempt| attempt.is_rejected());
        let others: Vec<_> = failed.filter(|attempt| attempt.dispatch.agent != *agent).collect();
        let latest =
            others.last_chunk::<MAX_HANDOVER_ATTEMPTS>().map_or(&others[..], |latest| latest);
        (!latest.is_empty()).then(|| {
            format!(
                "## You take over from another agent\n\nThe files are its work. Keep what is \
                 sound, and do not repeat what failed:\n\n{}",
                bullets(latest.iter().copied().map(summarize_attempt))
            )
        })
    }

    /// Returns the sections on what has happened since the task was first given.
    fn news(&self) -> Vec<String> {
        let earlier =
            self.progress.current_attempts().split_last().map_or(&[][..], |(_, earlier)| earlier);
        let mut news = Vec::new();
        news.extend(self.handover(earlier));
        // An attempt that was cut short, or only asked a question, has not dealt with the findings
        // before it.
        let judged = earlier.iter().rfind(|attempt| attempt.checked_work.is_some());
        let refused = self.progress.packet.corrects.as_ref().map(|it| &it.findings);
        if let Some(found) = judged.map(|attempt| &attempt.findings).or(refused) {
            let rejections = found.iter().filter(|finding| finding.rejects());
            let allow: BTreeSet<_> =
                rejections.filter_map(|it| Some(it.allowance?.as_str())).collect();
            if !allow.is_empty() {
                let text = format!(include_str!("declaring.md"), allow = serde_json::json!(allow));
                news.push(text.trim_end().into());
            }
            news.extend(findings(found, "fix this"));
        }
        news.extend(self.progress.advice.iter().flatten().map(|Advice { agent, text }| {
            format!("## Advice from {agent}\n\nIt read your work, and may be wrong.\n\n{text}")
        }));
        if earlier.is_empty() && self.progress.inherited.is_some() && self.skill().is_none() {
            news.push("## A new start\n\nThe task has been rewritten. The files are an earlier try at it.".into());
        }
        news.extend(self.progress.answers.iter().map(answer));
        let last = earlier.last().and_then(|attempt| attempt.ending());
        if let Some(Ending::Blocked { question }) = last
            && self.progress.answers.iter().all(|answer| !answer.question.starts_with(question))
        {
            news.push(format!(
                "## The packet has changed\n\nYou asked: {question}\n\nRead it again."
            ));
        }
        let cut_short = |ending| matches!(ending, &Ending::Interrupted | &Ending::Lost);
        if last.is_some_and(cut_short) {
            news.push(
                "## Interrupted\n\nYour last attempt was cut short, through no fault of yours."
                    .into(),
            );
        }
        if let Some(Ending::NodeLost { .. }) = last.filter(|_| self.progress.work().is_some()) {
            news.push("## Another machine\n\nThe files are those of an earlier attempt. What was done since is lost.".into());
        }
        if let Some(conflicts) = &self.moved {
            let mut text =
                "## A newer base\n\nYour changes now sit on top of newer commits.".to_owned();
            if !conflicts.is_empty() {
                text += " Resolve the conflict markers in these files, keeping both intents:\n\n";
                text += &bullets(conflicts.iter().map(|path| code(path)));
            }
            news.push(text);
        }
        news
    }
}

/// Summarizes a rejected attempt in one line.
fn summarize_attempt(attempt: &Attempt) -> String {
    let reports = attempt.worker_result.iter().map(|worker_result| &worker_result.report);
    let words: Vec<_> =
        reports.flat_map(|r| r.summary.iter().chain(&r.lessons)).map(String::as_str).collect();
    let claim =
        (!words.is_empty()).then(|| format!(" It said: \"{}\"", one_line(&words.join(" "), 800)));
    let objections = attempt.findings.iter().filter(|finding| finding.rejects());
    let objections: Vec<_> = objections.take(3).map(|f| one_line(&f.message, 300)).collect();
    format!(
        "Attempt {}.{} Refused: {}",
        attempt.number,
        claim.unwrap_or_default(),
        objections.join(" ")
    )
}

/// Tells an agent where to put its JSON. An agent with no `result_path` cannot write files.
fn delivery(result_path: Option<&str>) -> String {
    result_path.map_or_else(
        || "End your last message with one JSON object:".to_owned(),
        |path| format!("Write one JSON object to the file `$DUALLOOP_RESULT` ({}):", code(path)),
    )
}

/// Renders one section for each finding, the worst first. `label` goes in the heading of those that
/// reject the work.
fn findings(findings: &[Finding], label: &str) -> Vec<String> {
    let mut worst_first: Vec<_> = findings.iter().collect();
    worst_first.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    let mut room = MAX_EVIDENCE_BYTES;
    let section = |finding: &Finding| {
        let Finding { severity, gate, message, .. } = finding;
        let label = match finding.allowance {
            _ if !finding.rejects() => "for your information",
            Some(_) => "declare or fix this",
            None => label,
        };
        let mut text = format!("## {severity} ({gate}): {label}\n\n{message}");
        if let Some(evidence) = finding.evidence.as_ref().filter(|text| text.len() <= room) {
            room -= evidence.len();
            text += &format!("\n\n{}", fenced(evidence));
        }
        text
    };
    worst_first.into_iter().map(section).collect()
}

fn answer(Answer { by_planner, is_revision, question, text, .. }: &Answer) -> String {
    if *is_revision {
        return format!("## Changes that were asked for\n\n{text}");
    }
    let asked =
        if question.is_empty() { String::new() } else { format!("You asked: {question}\n\n") };
    let who = if *by_planner { "planner" } else { "user" };
    format!("## An answer\n\n{asked}The {who} says: {text}")
}

fn bullets(items: impl Iterator<Item = String>) -> String {
    items.map(|item| format!("- {item}")).collect::<Vec<_>>().join("\n")
}

fn quote(citation: &Citation, text: Option<&str>) -> String {
    let heading = code(&citation.to_string());
    let Some(text) = text else { return format!("{heading} (not a text file in this commit)") };
    let (first, last) = citation.lines.map_or((1, usize::MAX), |(a, b)| (a as usize, b as usize));
    let wanted =
        first.saturating_sub(LINES_AROUND_EVIDENCE)..=last.saturating_add(LINES_AROUND_EVIDENCE);
    let lines = text.lines().zip(1usize..).filter(|(_, number)| wanted.contains(number));
    let numbered = lines.map(|(line, number)| format!("{number:>4}  {}", shorten(line, 300)));
    let quoted: Vec<String> = numbered.take(MAX_QUOTED_LINES).collect();
    if quoted.is_empty() {
        format!("{heading} (the file is shorter than that)")
    } else {
        format!("{heading}\n\n{}", fenced(&quoted.join("\n")))
    }
}
