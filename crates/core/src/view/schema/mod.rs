//! JSON Schemas of what dualloop reads and prints, derived from the types that hold it.
//!
//! Plans, settings and results have hand-written parsers, for the sake of their error messages. The
//! tests here compare each parser with its schema, key by key.

#[cfg(test)]
mod tests;

use schemars::Schema;
use schemars::generate::SchemaSettings;
use schemars::transform::{RecursiveTransform, Transform};
use serde_json::{Value, json};

use super::verdict::VerifyReport;
use super::{RunView, stream};
use crate::config::Settings;
use crate::plan::Plan;
use crate::result::WorkerReport;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SchemaKind {
    Plan,
    Settings,
    Result,
    Status,
    Events,
    Verify,
}

impl SchemaKind {
    pub const ALL: [Self; 6] =
        [Self::Plan, Self::Settings, Self::Result, Self::Status, Self::Events, Self::Verify];

    pub fn name(self) -> &'static str {
        match self {
            Self::Plan => "plan",
            Self::Settings => "settings",
            Self::Result => "result",
            Self::Status => "status",
            Self::Events => "events",
            Self::Verify => "verify",
        }
    }

    pub fn purpose(self) -> &'static str {
        match self {
            Self::Plan => "A plan's TOML file",
            Self::Settings => "`dualloop.toml`, and your own `config.toml`",
            Self::Result => "The JSON that a worker writes to `$DUALLOOP_RESULT`",
            Self::Status => "What `status --json` prints",
            Self::Events => "One line of what `run --json` prints",
            Self::Verify => "What `verify --json` prints",
        }
    }

    pub fn schema(self) -> Value {
        // Draft 7 with no references is what most editors understand.
        let plain = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
        let toml = plain.clone().with_transform(RecursiveTransform(as_read_from_toml));
        let printed = plain.clone().for_serialize();
        let mut schema = match self {
            Self::Plan => toml.into_generator().into_root_schema_for::<Plan>(),
            Self::Settings => toml.into_generator().into_root_schema_for::<Settings>(),
            Self::Result => plain.into_generator().into_root_schema_for::<WorkerReport>(),
            Self::Status => printed.into_generator().into_root_schema_for::<RunView>(),
            Self::Events => printed.into_generator().into_root_schema_for::<stream::StreamLine>(),
            Self::Verify => printed.into_generator().into_root_schema_for::<VerifyReport>(),
        };
        RecursiveTransform(tidy).transform(&mut schema);
        schema.insert("title".into(), format!("dualloop {}", self.name()).into());
        schema.insert("description".into(), format!("{}.", self.purpose()).into());
        schema.to_value()
    }
}

/// Applies the rules of [`crate::text::toml`]: no null, no unknown key, no empty text, and one item
/// in place of a list.
fn as_read_from_toml(schema: &mut Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    if let Some(Value::Array(types)) = schema.get_mut("type") {
        types.retain(|name| name != "null");
        if let [only] = &types[..] {
            schema["type"] = only.clone();
        }
    }
    // A list of types, and not `anyOf`, so that an editor's error points at the item that is wrong.
    if schema.get("type").is_some_and(|name| name == "array")
        && let Some(item) = schema.get("items").cloned()
    {
        schema["type"] = json!(["array", item["type"]]);
        for keyword in ["minLength", "properties", "required"] {
            if let Some(value) = item.get(keyword) {
                schema.entry(keyword).or_insert_with(|| value.clone());
            }
        }
        if let Some(words) = item.get("enum") {
            schema.insert("anyOf".into(), json!([{"type": "array"}, {"enum": words}]));
        }
    }
    if schema.contains_key("properties") {
        schema.insert("additionalProperties".into(), false.into());
    }
    if schema.get("type").is_some_and(|types| types == "string" || types[1] == "string") {
        schema.entry("minLength").or_insert(1.into());
    }
}

/// Removes what is specific to Rust: integer formats, empty defaults and the line breaks of doc
/// comments.
fn tidy(schema: &mut Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    schema.retain(|keyword, value| match keyword.as_str() {
        "default" => !(value.is_null() || value.is_object() || *value == json!([]) || value == ""),
        "format" => value == "date-time",
        _ => true,
    });
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
}
