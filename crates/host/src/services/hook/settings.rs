//! Puts the hook into an agent's settings file, or takes it out. All else in the file stays as it
//! was written, comments too.

use camino::Utf8Path;
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstRootNode};
use serde_json::Value;

use super::{Agent, Caller};
use crate::sys::error::{Error, Result};

const HOOKS: &str = "hooks";

/// The file's text with our hook set to `command`. `None` if nothing else is left in it.
pub(super) fn with_hook(
    agent: Agent,
    file: &Utf8Path,
    old: Option<&str>,
    command: Option<&str>,
) -> Result<Option<String>> {
    let mark = Caller::Agent(agent).mark();
    if command.is_none() && !old.is_some_and(|text| text.contains(&mark)) {
        return Ok(old.map(str::to_owned));
    }
    let refuse = |cause: String| {
        Error::Settings(format!("{file} was left as it is, since {cause}. Fix it, and try again."))
    };
    let empty = format!("{:#}\n", agent.empty_settings());
    let text = old.filter(|text| !text.trim().is_empty()).unwrap_or(&empty);
    let root = CstRootNode::parse(text, &ParseOptions::default())
        .map_err(|error| refuse(format!("it is not JSON: {error}")))?;
    let top = root.object_value().ok_or_else(|| refuse("it holds no JSON object".into()))?;
    let hooks = top.object_value_or_create(HOOKS);
    let hooks = hooks.ok_or_else(|| refuse(format!("`{HOOKS}` is not an object")))?;
    for event in agent.events() {
        let list = hooks.array_value_or_create(event);
        let list = list.ok_or_else(|| refuse(format!("`{HOOKS}.{event}` is not a list")))?;
        remove_ours(&list, &mark);
        command.inspect(|command| _ = list.append(input(agent.entry(command))));
        remove_if(list.elements().is_empty(), &hooks, event);
    }
    remove_if(hooks.properties().is_empty(), &top, HOOKS);
    let (text, words) =
        (root.to_string(), |text: &str| text.split_whitespace().collect::<String>());
    Ok((words(&text) != words(&empty)).then_some(text))
}

/// Removes our commands, and the groups that held nothing else.
fn remove_ours(list: &CstArray, mark: &str) {
    let is_ours = |item: &CstNode| item.to_string().contains(mark);
    for item in list.elements().into_iter().filter(is_ours) {
        let group = item.as_object().and_then(|it| it.array_value(HOOKS));
        group.iter().for_each(|group| remove_ours(group, mark));
        if group.is_none_or(|group| group.elements().is_empty()) {
            item.remove();
        }
    }
}

fn remove_if(is_empty: bool, object: &CstObject, key: &str) {
    if let Some(property) = object.get(key).filter(|_| is_empty) {
        property.remove();
    }
}

fn input(value: Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text),
        Value::Array(items) => CstInputValue::Array(items.into_iter().map(input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.into_iter().map(|(key, it)| (key, input(it))).collect())
        }
    }
}
