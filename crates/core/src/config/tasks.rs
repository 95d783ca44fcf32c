//! `[tasks.NAME]`: a recurring task.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::tz::TimeZone;
use schemars::JsonSchema;

use super::read::{OTHER_HINTS, duration, file};
use super::schedule::{Period, Schedule};
use crate::base::agent::AgentChoice;
use crate::base::id::PacketId;
use crate::base::path::RepoPath;
use crate::base::schema_types::DurationText;
use crate::base::scope::Scope;
use crate::plan::Allowance;
use crate::text::spelling::nearest;
use crate::text::toml::{Field, Table};

const DEFAULT_LIMIT: Duration = Duration::from_mins(30);

#[derive(Clone, Debug, PartialEq, JsonSchema)]
pub struct TaskDefinition {
    #[schemars(flatten, with = "RoutineKeys")]
    pub routine: Routine,
    /// When the task runs: a crontab's five fields, or a short form such as `@daily`. Without it,
    /// the task runs only on request.
    #[schemars(with = "Option<String>")]
    pub schedule: Option<Schedule>,
    /// The schedule's time zone, such as `Europe/Berlin`, in place of the machine's.
    #[schemars(with = "Option<String>")]
    pub timezone: Option<TimeZone>,
    /// Whether the daemon runs the task once to make up for firings that it missed.
    #[schemars(with = "Option<bool>", extend("default" = true))]
    pub catch_up: bool,
    /// The longest that one execution may take.
    #[schemars(with = "Option<DurationText>", extend("default" = "30m"))]
    pub limit: Duration,
    /// The spending limit for one execution, in US dollars.
    #[schemars(range(min = 0))]
    pub budget: Option<f64>,
    /// The files that the task may change. Without it, a skill may change nothing, and a plan only
    /// its packets' files.
    #[schemars(with = "Option<Vec<String>>")]
    pub writes: Option<Scope>,
    /// The branch that its work lands on, in place of the one that is checked out.
    pub branch: Option<String>,
    /// Skips the task if an execution is already done in the current period.
    #[schemars(with = "Option<String>", extend("enum" = ["hour", "day", "week"]))]
    pub once_per: Option<Period>,
    /// A shell command that exits 0 if there is no new information, which skips the execution.
    pub skip_if: Option<String>,
    /// An agent or a ladder, in place of the top-level `agent`.
    #[schemars(with = "Option<Vec<String>>")]
    pub agent: Vec<AgentChoice>,
    /// Commands that a skill's work must pass, as well as the project's checks.
    #[schemars(default)]
    pub checks: Vec<String>,
    /// What a skill's work is allowed to do, like a packet's `allow`.
    #[schemars(default)]
    pub allow: Vec<Allowance>,
}

/// What a task does at each execution.
#[derive(Clone, Debug, PartialEq)]
pub enum Routine {
    Skill(RepoPath),
    /// A plan or a task list. A relative path starts at the repository's root.
    Plan(String),
}

/// The keys that a settings file uses for a [`Routine`].
#[derive(JsonSchema)]
#[schemars(extend("oneOf" = [{"required": ["skill"]}, {"required": ["plan"]}]))]
#[expect(dead_code, reason = "only its schema is used")]
struct RoutineKeys {
    /// The file of instructions that its agent follows.
    skill: Option<String>,
    /// In place of a skill: a plan or a task list to work through.
    plan: Option<String>,
}

impl Routine {
    pub fn path(&self) -> &str {
        match self {
            Self::Skill(path) => path.as_str(),
            Self::Plan(path) => path,
        }
    }
}

/// Reads `[tasks]`. A task in a later file wholly replaces one of the same name.
pub(super) fn read(table: Table, tasks: &mut BTreeMap<PacketId, TaskDefinition>) {
    for field in table.fields() {
        let name = PacketId::new(field.key).map_or_else(
            |why| field.refuse(format_args!("this cannot be a task's name; {why}")),
            Some,
        );
        let Some(name) = name else { continue };
        tasks.remove(&name);
        if let Some(task) = task(field, tasks) {
            tasks.insert(name, task);
        }
    }
}

fn task(field: Field, others: &BTreeMap<PacketId, TaskDefinition>) -> Option<TaskDefinition> {
    let mut table = field.table()?;
    let skill = table.get("skill", file).map(Routine::Skill);
    let plan = table.get("plan", Field::text).map(Routine::Plan);
    let routine = match (table.has("skill"), table.has("plan")) {
        (true, true) => field.refuse("this task has both a `skill` and a `plan`; keep one"),
        (false, false) => field.refuse(
            "this task has neither a `skill` nor a `plan`; add a line such as `skill = \"skills/report/SKILL.md\"`",
        ),
        _ => skill.or(plan),
    };
    let for_skill = |field: Field<'_>| match routine {
        Some(Routine::Plan(_)) => field.refuse(format_args!(
            "`{}` is only for a skill; give it to the plan's packets",
            field.key
        )),
        _ => Some(()),
    };
    let task = TaskDefinition {
        schedule: table.get("schedule", Field::parsed),
        timezone: table.get("timezone", timezone),
        catch_up: table.get("catch_up", Field::flag).unwrap_or(true),
        limit: table.get("limit", duration).unwrap_or(DEFAULT_LIMIT),
        budget: table.get("budget", Field::dollars),
        writes: table.get("writes", |field| writes(field, others)),
        branch: table.get("branch", branch),
        once_per: table.get("once_per", Field::parsed),
        skip_if: table.get("skip_if", Field::text),
        agent: table.get("agent", |field| field.list(Field::parsed)).unwrap_or_default(),
        checks: table
            .get("checks", |field| for_skill(field).and(field.texts()))
            .unwrap_or_default(),
        allow: table.get("allow", |f| for_skill(f).and(f.list(Field::parsed))).unwrap_or_default(),
        routine: routine.clone().unwrap_or(Routine::Plan(String::new())),
    };
    table.finish(&OTHER_HINTS);
    routine.and(Some(task))
}

fn writes(field: Field, others: &BTreeMap<PacketId, TaskDefinition>) -> Option<Scope> {
    let writes = Scope::new(field.list(Field::parsed)?);
    let overlaps =
        |task: &TaskDefinition| task.writes.as_ref().is_some_and(|w| w.overlaps(&writes));
    match others.iter().find(|(_, task)| overlaps(task)) {
        Some((other, _)) => field.refuse(format_args!(
            "the task `{other}` writes some of these files too; give each file one writer"
        )),
        None => Some(writes),
    }
}

fn timezone(field: Field) -> Option<TimeZone> {
    field.parsed_by(|name| {
        TimeZone::get(name).map_err(|_| {
            let known: Vec<_> = jiff::tz::db().available().map(|zone| zone.to_string()).collect();
            match nearest(name, known.iter().map(String::as_str)) {
                Some(near) => format!("there is no time zone `{name}`; did you mean `{near}`?"),
                None => {
                    format!("there is no time zone `{name}`; write one such as `Europe/Berlin`")
                }
            }
        })
    })
}

fn branch(field: Field) -> Option<String> {
    let is_part = |part: &str| {
        !part.is_empty()
            && !part.starts_with(['.', '-'])
            && !part.ends_with('.')
            && !part.ends_with(".lock")
    };
    field.parsed_by(|name| {
        let is_odd = |c: char| c.is_control() || " ~^:?*[\\".contains(c);
        let is_reserved =
            name == "HEAD" || name == "@" || name.contains("..") || name.contains("@{");
        match name.split('/').all(is_part) && !name.contains(is_odd) && !is_reserved {
            true => Ok(name.to_owned()),
            false => Err(format!("`{name}` is not a branch's name; write one such as `reports`")),
        }
    })
}
