//! Generates `docs/reference.md`, and tests that the stored copy is up to date.

use clap::{Arg, Command};
use dualloop_core::view::schema::SchemaKind;
use serde_json::Value;

use super::fields::{Direction, list, row, table};
use crate::cli::outline;
use crate::exit::Exit;

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/reference.md");
const UPDATE: &str = "UPDATE_REFERENCE=1 cargo test --workspace --bin dualloop reference";

#[test]
fn the_reference_is_up_to_date() {
    if std::env::var_os("UPDATE_REFERENCE").is_some() {
        std::fs::write(PATH, page()).unwrap();
    }
    let stored = std::fs::read_to_string(PATH).unwrap();
    assert!(stored == page(), "docs/reference.md is stale. Run: {UPDATE}");
}

fn page() -> String {
    let root = outline::built();
    let run = root.find_subcommand("run").unwrap();
    let mut page = format!(
        "# Reference\n\n\
         [Commands](#commands) · [Exit status](#exit-status) · [Plan](#plan) · \
         [Settings](#settings) · [Result](#result) · [Status](#status) · [Events](#events)\n\n\
         This page is made from the program. To update it: `{UPDATE}`\n\n\
         ## Commands\n\nEach one's `--help` has examples.\n"
    );
    for (title, commands) in outline::topics(&root) {
        page += &format!("\n### {title}\n");
        page.extend(
            commands.into_iter().flat_map(outline::with_descendants).map(|it| command(it, run)),
        );
    }
    page += "\n## Exit status\n\n| status | meaning |\n|---|---|\n";
    page.extend(Exit::MEANINGS.map(|(exit, meaning)| row(&[&(exit as u8).to_string(), meaning])));
    page.extend(SchemaKind::ALL.map(format));
    page
}

fn command(command: &Command, run: &Command) -> String {
    let usage = outline::usage(command).replace(" [OPTIONS]", "");
    let mut text = format!("\n**`{usage}`**: {}.\n", command.get_about().unwrap());
    let mut own: Vec<_> = command.get_arguments().filter(|it| it.get_id() != "help").collect();
    let is_shared_with_run =
        |it: &&Arg| run.get_arguments().any(|theirs| argument(theirs) == argument(it));
    let shared: Vec<_> =
        own.iter().copied().filter(is_shared_with_run).map(Arg::to_string).collect();
    let refers = shared.len() > 1 && !std::ptr::eq(command, run);
    own.retain(|it| !(refers && is_shared_with_run(it)));
    text.extend(own.into_iter().map(argument));
    if refers {
        text += &format!("- `{}`: As for `run`.\n", shared.join("`, `"));
    }
    text
}

fn argument(argument: &Arg) -> String {
    let short = argument.get_short().map(|short| format!("-{short}, ")).unwrap_or_default();
    let mut text = format!("- `{short}{argument}`: {}.", argument.get_help().unwrap());
    if argument.get_action().takes_values() {
        let values = argument.get_possible_values();
        let values: Vec<_> = values.iter().map(|value| value.get_name()).collect();
        if !values.is_empty() {
            text += &format!(" One of `{}`.", values.join("`, `"));
        }
        if let ([default], false) =
            (argument.get_default_values(), argument.is_hide_default_value_set())
        {
            text += &format!(" Default: `{}`.", default.display());
        }
    }
    text + "\n"
}

fn format(format: SchemaKind) -> String {
    const TOML: &str =
        "One string or table can stand for a list of them. An unknown key is an error.";
    let schema = format.schema();
    let (title, remark, fields) = match format {
        SchemaKind::Plan => ("Plan", TOML.into(), table(&schema, Direction::Read)),
        SchemaKind::Settings => {
            let types = "A *duration* is written as `\"90s\"` or `\"1h30m\"`. A *command* is a list \
                of a program and its arguments, or one string for `sh -c`.";
            ("Settings", format!("{TOML}\n{types}"), table(&schema, Direction::Read))
        }
        SchemaKind::Result => {
            ("Result", "An unknown field is ignored.".into(), table(&schema, Direction::Read))
        }
        SchemaKind::Status => {
            ("Status", "Fields are only ever added.".into(), table(&schema, Direction::Printed))
        }
        SchemaKind::Verify => {
            ("Verify", "Fields are only ever added.".into(), table(&schema, Direction::Printed))
        }
        SchemaKind::Events => ("Events", "Each has its `type`, and these:".into(), events(schema)),
    };
    format!("\n## {title}\n\n{}.\n{remark}\n\n{fields}", format.purpose())
}

fn events(schema: Value) -> String {
    let event = |event: &Value| {
        let mut event = event.clone();
        let fields = event["properties"].as_object_mut().unwrap();
        let name = fields.remove("type").unwrap()["const"].take();
        // The status has a table of its own.
        if let Some(status) = fields.get_mut("status") {
            status["properties"] = Value::Null;
        }
        let (name, about) = (name.as_str().unwrap(), event["description"].as_str().unwrap());
        format!("\n**`{name}`**: {about}\n\n{}", table(&event, Direction::Printed))
    };
    let events: String = list(&schema["oneOf"]).iter().map(event).collect();
    table(&schema, Direction::Printed) + &events
}
