//! Parses a settings file.

use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;

use super::{
    MAX_ATTEMPTS, MAX_SETTINGS_BYTES, ProjectSettings, Review, Reviewer, Rule, SandboxMode,
    SandboxSettings, Settings, actions, agents, follow, prices, remote, tasks,
};
use crate::base::node::MAX_SLOTS;
use crate::base::path::RepoPath;
use crate::base::scope::{Pattern, Scope};
use crate::text::diagnostic::{Diagnostics, Parsed, Problems};
use crate::text::duration::parse_duration;
use crate::text::pattern;
use crate::text::spelling::suggest;
use crate::text::toml::{Field, KeyHints, Table, read_document};

/// Help for a top-level key that is found in a table. In TOML, a key belongs to the nearest header
/// above it, which is easy to forget.
const BELOW_A_HEADER: (&[&str], &str) = (
    &[
        "agent",
        "slots",
        "checkouts",
        "slot_folder",
        "attempts",
        "timeout",
        "stall",
        "check_timeout",
        "reviewer",
        "review",
        "planner",
        "council",
        "budget",
        "max_time",
        "merge",
        "notify",
    ],
    "move it to the top of the file, above the first `[table]`",
);

const TOP_LEVEL_HINTS: KeyHints = KeyHints {
    mistakes: &[
        (
            &[
                "setup",
                "copy",
                "checks",
                "merge_checks",
                "exclusive",
                "lint",
                "fix",
                "core",
                "shared",
                "commit",
                "guidance",
            ],
            "put it below a `[project]` line",
        ),
        (&["model"], "name the model with the agent, as in `agent = \"claude:opus\"`"),
        (&["packet", "goal"], "it belongs in a plan, which is a file of its own"),
    ],
};
pub(super) const OTHER_HINTS: KeyHints = KeyHints { mistakes: &[BELOW_A_HEADER] };

/// Applies one file's keys to `settings`, overriding earlier values.
pub(super) fn layer(
    name: &str,
    text: &str,
    settings: &mut Settings,
) -> Result<Parsed<()>, Diagnostics> {
    if text.len() > MAX_SETTINGS_BYTES {
        let most = MAX_SETTINGS_BYTES >> 20;
        let message = format!("settings have at most {most} MB; move long commands into scripts");
        return Err(Diagnostics::about_file(name, &message));
    }
    let problems = Problems::new(name, text);
    read_document(&problems, |root| top_level(root, settings));
    problems.finish(())
}

fn top_level(mut table: Table, settings: &mut Settings) {
    table.set("agent", &mut settings.agent, |field| field.list(Field::parsed));
    table.set("reviewer", &mut settings.reviewer, reviewer);
    table.set("review", &mut settings.review, review);
    table.set("planner", &mut settings.planner, |field| field.list(Field::parsed));
    table.set("council", &mut settings.council, |field| field.list(Field::parsed));
    if let Some(table) = table.get("remote", Field::table) {
        remote::read(table, &mut settings.remote);
    }
    let fewest = u32::from(settings.remote.server.is_none());
    table.set("slots", &mut settings.slots, |field| field.number(fewest..=MAX_SLOTS));
    table.set("checkouts", &mut settings.checkouts, |field| field.number(1..=MAX_SLOTS).map(Some));
    table.set("slot_folder", &mut settings.slot_folder, |field| field.text().map(Some));
    table.set("attempts", &mut settings.attempts, |field| field.number(1..=MAX_ATTEMPTS));
    table.set("timeout", &mut settings.timeout, duration);
    table.set("stall", &mut settings.stall, duration);
    table.set("check_timeout", &mut settings.check_timeout, duration);
    table.set("budget", &mut settings.budget, |field| field.dollars().map(Some));
    table.set("max_time", &mut settings.max_time, |field| duration(field).map(Some));
    table.set("merge", &mut settings.merge, Field::flag);
    table.set("notify", &mut settings.notify, |field| command(field).map(Some));
    table.set("rules", &mut settings.rules, |field| field.list(rule));
    if let Some(table) = table.get("project", Field::table) {
        project(table, &mut settings.project);
    }
    if let Some(table) = table.get("follow", Field::table) {
        follow::read(table, &mut settings.follow);
    }
    if let Some(table) = table.get("agents", Field::table) {
        agents::read(table, &mut settings.agents);
    }
    if let Some(table) = table.get("models", Field::table) {
        prices::read(table, &mut settings.models);
    }
    if let Some(table) = table.get("tasks", Field::table) {
        tasks::read(table, &mut settings.tasks);
    }
    if let Some(table) = table.get("actions", Field::table) {
        actions::read(table, &mut settings.actions);
    }
    if let Some(table) = table.get("sandbox", Field::table) {
        sandbox(table, &mut settings.sandbox);
    }
    table.finish(&TOP_LEVEL_HINTS);
}

fn project(mut table: Table, project: &mut ProjectSettings) {
    table.set("setup", &mut project.setup, Field::texts);
    table.set("copy", &mut project.copy, |field| field.list(Field::parsed));
    table.set("checks", &mut project.checks, Field::texts);
    table.set("merge_checks", &mut project.merge_checks, Field::texts);
    table.set("exclusive", &mut project.exclusive, Field::texts);
    table.set("lint", &mut project.lint, Field::texts);
    table.set("fix", &mut project.fix, Field::texts);
    table.set("core", &mut project.core, |field| field.list(Field::parsed));
    table.set("shared", &mut project.shared, |field| field.list(Field::parsed).map(Scope::new));
    table.set("guidance", &mut project.guidance, file);
    table.set("commit", &mut project.commit, commit_subject);
    table.set("trailers", &mut project.trailers, |field| field.list(trailer));
    table.set("hooks", &mut project.hooks, Field::flag);
    table.finish(&OTHER_HINTS);
}

fn rule(field: Field) -> Option<Rule> {
    let mut table = field.table()?;
    let name = table.require("name", r#""no-print""#, Field::text);
    let text = table.require("text", r#""Use the logger.""#, Field::text);
    let files = table.get("files", |field| field.list(Field::parsed)).unwrap_or_default();
    let forbid = table.require("forbid", r"'print\('", |field| {
        field.parsed_by(|pattern| {
            Regex::new(pattern).map_err(|error| {
                let cause = error.to_string();
                let cause = cause.lines().last().unwrap_or_default().trim_start_matches("error: ");
                format!("this is not a regular expression: {cause}; put `\\` before a literal `(` or `[`")
            })
        })
    });
    table.finish(&OTHER_HINTS);
    Some(Rule { name: name?, text: text?, files, forbid: forbid? })
}

fn sandbox(mut table: Table, sandbox: &mut SandboxSettings) {
    table.set("mode", &mut sandbox.mode, sandbox_mode);
    table.set("writable", &mut sandbox.writable, Field::texts);
    table.set("readable", &mut sandbox.readable, Field::texts);
    table.set("hidden", &mut sandbox.hidden, Field::texts);
    table.set("env", &mut sandbox.env, agents::variable_patterns);
    table.finish(&OTHER_HINTS);
}

/// Reads a command. A list is a program and its arguments, and one string is a shell line.
pub(super) fn command(field: Field) -> Option<Vec<String>> {
    if !field.is_list() {
        return Some(vec!["sh".to_owned(), "-c".to_owned(), field.text()?]);
    }
    let words = field.non_empty_list(|word| word.string().map(str::to_owned))?;
    // An argument may be empty, but not the program.
    field.items().next()?.text().and(Some(words))
}

pub(super) fn duration(field: Field) -> Option<Duration> {
    if field.is_number() {
        let key = field.key;
        return field.refuse(format_args!("`{key}` has no unit; write \"90s\", \"10m\" or \"1h\""));
    }
    field.parsed_by(parse_duration)
}

/// Reads the path of one file in the repository.
pub(super) fn file(field: Field) -> Option<RepoPath> {
    match field.parsed::<Pattern>()?.literal() {
        Some(path) => Some(RepoPath::from_git(path)),
        None => field.refuse(format_args!("`{}` is not one file; write its path", field.key)),
    }
}

fn reviewer(field: Field) -> Option<Reviewer> {
    field.parsed_by(|text| match text {
        "none" => Ok(Reviewer::None),
        agent => agent.parse().map(Reviewer::Agent),
    })
}

fn review(field: Field) -> Option<Review> {
    field.parsed_by(|text| match text {
        "criteria" => Ok(Review::Criteria),
        "all" => Ok(Review::All),
        _ => Err(format!("`{text}` is not a choice; {}", suggest(text, &["criteria", "all"]))),
    })
}

fn sandbox_mode(field: Field) -> Option<SandboxMode> {
    field.parsed_by(|text| match text {
        "auto" => Ok(SandboxMode::Auto),
        "required" => Ok(SandboxMode::Required),
        "off" => Ok(SandboxMode::Off),
        _ => {
            Err(format!("`{text}` is not a mode; {}", suggest(text, &["auto", "required", "off"])))
        }
    })
}

fn trailer(field: Field) -> Option<String> {
    field.parsed_by(|line| match crate::base::trailer::is_foreign_trailer(line) {
        true => Ok(line.to_owned()),
        false => Err("this is no trailer that you can add; write one line, such as `Signed-off-by: A <a@example.com>`"),
    })
}

fn commit_subject(field: Field) -> Option<String> {
    static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{[^{}]*\}?"));
    const KNOWN: [&str; 3] = ["{id}", "{title}", "{subject}"];
    field.parsed_by(|subject| {
        let mut placeholders = PLACEHOLDER.find_iter(subject).map(|found| found.as_str());
        if subject.trim().is_empty() || subject.contains(char::is_control) {
            Err("`commit` is not one line of text; write a subject such as `{id}: {title}`".into())
        } else if let Some(unknown) = placeholders.find(|found| !KNOWN.contains(found)) {
            Err(format!("`{unknown}` is not a placeholder; {}", suggest(unknown, &KNOWN)))
        } else {
            Ok(subject.to_owned())
        }
    })
}
