//! Every code block is of a known kind, and is accepted by the real parser for that kind.

use dualloop_core::config::Settings;
use dualloop_core::list::List;
use dualloop_core::plan::Plan;
use dualloop_core::result::WorkerReport;
use dualloop_core::text::diagnostic::{Diagnostics, Parsed};
use serde_json::Value;

use super::pages::{self, Block, Page, assert_no_faults};
use crate::harness::World;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Plan,
    Settings,
    TaskList,
    Json,
    Shell,
    Crontab,
    /// A workflow or a hook's settings. Its command lines are checked with the others.
    Yaml,
    /// Compared with real output in [`super::transcripts`], as the next two are.
    Transcript,
    Verdict,
    Lessons,
    /// A diagram, which is not checked.
    Diagram,
}

impl Kind {
    pub fn of(block: &Block) -> Option<Self> {
        let has = |mark| block.text.contains(mark);
        Some(match block.language.as_str() {
            "toml" if has("[[packet]]") => Self::Plan,
            "toml" => Self::Settings,
            "markdown" if has("<!-- dualloop:lessons -->") => Self::Lessons,
            "markdown" => Self::TaskList,
            "json" => Self::Json,
            "sh" => Self::Shell,
            "crontab" => Self::Crontab,
            "yaml" => Self::Yaml,
            "text" if has("─▶") => Self::Diagram,
            "text" if has("$ dualloop verify") => Self::Verdict,
            "text" => Self::Transcript,
            _ => return None,
        })
    }
}

fn all() -> impl Iterator<Item = Block> {
    pages::all().into_iter().flat_map(|page| page.blocks)
}

/// The blocks of that kind. Asserts that there is at least one.
pub fn of_kind(kind: Kind) -> Vec<Block> {
    let blocks: Vec<_> = all().filter(|block| Kind::of(block) == Some(kind)).collect();
    assert!(!blocks.is_empty(), "the manual has no block of the kind {kind:?}");
    blocks
}

fn check(block: &Block, world: &World) -> Result<(), String> {
    let text = &block.text;
    match Kind::of(block).ok_or_else(|| format!("nothing checks `{}` blocks", block.language))? {
        Kind::Plan => without_warnings(Plan::parse("plan", text)).map(drop),
        Kind::Settings => without_warnings(Settings::parse(&[("settings", text)])).map(drop),
        Kind::TaskList => task_list(text, world),
        Kind::Json => json(text),
        Kind::Shell => shell(text, world),
        Kind::Crontab => text.lines().try_for_each(|line| crontab_line(line, world)),
        Kind::Yaml | Kind::Transcript | Kind::Verdict | Kind::Lessons | Kind::Diagram => Ok(()),
    }
}

/// The parsed value. Warnings count as errors, since an example should cause none.
fn without_warnings<T>(read: Result<Parsed<T>, Diagnostics>) -> Result<T, String> {
    match read {
        Ok(Parsed { value, warnings }) if warnings.is_empty() => Ok(value),
        Ok(Parsed { warnings: remarks, .. }) | Err(remarks) => Err(remarks.to_string()),
    }
}

fn task_list(text: &str, world: &World) -> Result<(), String> {
    without_warnings(List::parse("list", text).ok_or("this is no task list")?)?;
    world.write("list.md", text);
    succeeds("dualloop check list.md", world)
}

/// Checks a block that holds one JSON value, or one on each line.
fn json(text: &str) -> Result<(), String> {
    serde_json::Deserializer::from_str(text).into_iter::<Value>().try_for_each(|value| {
        let value = value.map_err(|error| error.to_string())?;
        if value["status"].is_string() { workers_result(&value) } else { Ok(()) }
    })
}

/// Checks a worker's result. The parser ignores unknown fields, so each field must change what it
/// returns.
fn workers_result(result: &Value) -> Result<(), String> {
    let read = |value: &Value| WorkerReport::parse(&value.to_string());
    let is_ignored = |field: &&String| {
        let mut without = result.clone();
        without[*field] = Value::Null;
        // No status at all is read as `done`.
        read(&without) == read(result) && (*field != "status" || result["status"] != "done")
    };
    let ignored = result.as_object().unwrap().keys().find(is_ignored);
    ignored.map_or(Ok(()), |field| Err(format!("dualloop ignores this `{field}`")))
}

fn shell(text: &str, world: &World) -> Result<(), String> {
    world.write("example.sh", text);
    succeeds("sh -n example.sh", world)
}

fn crontab_line(line: &str, world: &World) -> Result<(), String> {
    let words: Vec<_> = line.split_whitespace().collect();
    if words.first().is_none_or(|first| first.contains('=')) {
        return Ok(());
    }
    let (schedule, command) = words.split_at_checked(5).ok_or("it has no schedule")?;
    let task = format!("[tasks.a]\nskill = 'SKILL.md'\nschedule = '{}'", schedule.join(" "));
    without_warnings(Settings::parse(&[("schedule", &task)]))?;
    shell(&command.join(" "), world)
}

fn succeeds(command: &str, world: &World) -> Result<(), String> {
    let complaint = world.sh(&format!("said=$({command} 2>&1) || echo \"failed: $said\""));
    if complaint.is_empty() { Ok(()) } else { Err(complaint) }
}

#[test]
fn every_block_passes_its_reader() {
    let world = World::new();
    let fault = |block: Block| Some(format!("{}: {}", block.place, check(&block, &world).err()?));
    assert_no_faults(all().filter_map(fault));
}

#[test]
fn a_wrong_example_of_each_kind_is_noticed() {
    let world = World::new();
    for (language, text) in [
        ("toml", "[[packet]]\nid = 'a'"),
        ("toml", "slot = 3"),
        ("markdown", "- no box"),
        ("json", "{'a': 1}"),
        ("json", r#"{"status": "done", "sumary": "Misspelt."}"#),
        ("json", r#"{"status": "stuck"}"#),
        ("sh", "if true; then"),
        ("crontab", "0 25 * * * true"),
        ("perl", "print 1"),
        ("", "no language"),
    ] {
        let page = Page::parse("wrong.md", &format!("```{language}\n{text}\n```\n"));
        assert!(check(&page.blocks[0], &world).is_err(), "{text} passes");
    }
}
