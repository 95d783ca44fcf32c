//! `[actions.NAME]`: a command that an agent may request, but never runs itself.

use std::collections::BTreeMap;

use schemars::JsonSchema;

use super::read::{OTHER_HINTS, command};
use crate::base::id::PacketId;
use crate::base::schema_types::Invocation;
use crate::text::spelling::suggest;
use crate::text::toml::{Field, Table};

/// The actions that the supervisor requests itself, with a command that it computes.
const BUILT_IN_ACTIONS: [&str; 3] = ["close-issue", "pr", "reply"];

#[derive(Clone, Debug, PartialEq, JsonSchema)]
pub struct ActionDefinition {
    /// The command to run. It is required unless the action is built in, or run by the bridge.
    #[schemars(default, with = "Invocation")]
    pub command: Vec<String>,
    /// Whether you are asked first.
    #[schemars(with = "Option<bool>", extend("default" = true))]
    pub confirm: bool,
    /// Has the bridge run the action, on the host of this VM or container.
    #[schemars(rename = "on", with = "Option<String>", extend("enum" = ["host"]))]
    pub on_host: bool,
    /// Tells an agent when to request it, and with what input.
    pub description: Option<String>,
}

/// Reads `[actions]`. An action in a later file wholly replaces one of the same name.
pub(super) fn read(table: Table, actions: &mut BTreeMap<String, ActionDefinition>) {
    actions.extend(table.fields().filter_map(|field| Some((field.key.into(), action(field)?))));
}

fn action(field: Field) -> Option<ActionDefinition> {
    if let Err(why) = PacketId::new(field.key) {
        return field.refuse(format_args!("this cannot be an action's name; {why}"));
    }
    let mut table = field.table()?;
    let command = match table.has("on") || BUILT_IN_ACTIONS.contains(&field.key) {
        true => table.get("command", command),
        false => table.require("command", r#"["git", "push", "origin", "HEAD"]"#, command),
    };
    let action = ActionDefinition {
        command: command.unwrap_or_default(),
        confirm: table.get("confirm", Field::flag).unwrap_or(true),
        on_host: table.get("on", place).is_some(),
        description: table.get("description", Field::text),
    };
    table.finish(&OTHER_HINTS);
    Some(action)
}

fn place(field: Field) -> Option<()> {
    field.parsed_by(|text| match text {
        "host" => Ok(()),
        _ => Err(format!("`{text}` is not a place to run; {}", suggest(text, &["host"]))),
    })
}
