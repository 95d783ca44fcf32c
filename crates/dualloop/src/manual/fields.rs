//! A JSON Schema as a Markdown table, with a row for each field at any depth.

use serde_json::Value;

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    /// An input format. Its table marks required fields and defaults.
    Read,
    Printed,
}

pub fn table(schema: &Value, direction: Direction) -> String {
    format!("| name | type | meaning |\n|---|---|---|\n{}", rows(schema, "", direction))
}

pub fn row(cells: &[&str]) -> String {
    let cells: Vec<_> = cells.iter().map(|cell| cell.trim().replace('|', r"\|")).collect();
    format!("| {} |\n", cells.join(" | "))
}

fn rows(schema: &Value, path: &str, direction: Direction) -> String {
    let join = |name: &str| format!("{path}.{name}").trim_start_matches('.').to_owned();
    if schema["items"].is_object() {
        return rows(&schema["items"], &format!("{path}[]"), direction);
    }
    if schema["additionalProperties"].is_object() {
        return rows(&schema["additionalProperties"], &join("NAME"), direction);
    }
    let is_required = |name: &str| list(&schema["required"]).iter().any(|it| it == name);
    let mut fields: Vec<_> = schema["properties"].as_object().into_iter().flatten().collect();
    // Nested tables go last, as they must in TOML.
    fields
        .sort_by_key(|(name, field)| (!rows(field, "", direction).is_empty(), !is_required(name)));
    let describe = |(name, field): (&String, &Value)| {
        let remark = match &field["default"] {
            _ if direction == Direction::Printed => String::new(),
            _ if is_required(name) => "**Required.**".into(),
            Value::Null | Value::Bool(false) => String::new(),
            default => format!("Default: `{default}`."),
        };
        let meaning =
            format!("{} {remark}", field["description"].as_str().unwrap_or(&enum_meanings(field)));
        row(&[&format!("`{}`", join(name)), &kind(field), &meaning])
            + &rows(field, &join(name), direction)
    };
    fields.into_iter().map(describe).collect()
}

/// The meaning of each value of an enum.
fn enum_meanings(schema: &Value) -> String {
    if let (Some(word), Some(meaning)) = (schema["const"].as_str(), schema["description"].as_str())
    {
        return format!("`{word}`: {meaning} ");
    }
    ["oneOf", "anyOf"].iter().flat_map(|key| list(&schema[key])).map(enum_meanings).collect()
}

fn kind(schema: &Value) -> String {
    let kinds = alternatives(schema);
    match kinds.split_last() {
        Some((last, others @ [_, ..])) => format!("{} or {last}", others.join(", ")),
        _ => kinds.concat(),
    }
}

fn alternatives(schema: &Value) -> Vec<String> {
    let word = |value: &Value| value.as_str().map_or("null".into(), |word| format!("`{word}`"));
    let types: Vec<_> = list(&schema["type"]).iter().filter_map(Value::as_str).collect();
    match [&schema["enum"], &schema["const"]].map(list).concat() {
        words if !words.is_empty() => words.iter().map(word).collect(),
        _ if types.is_empty() => ["oneOf", "anyOf"]
            .iter()
            .flat_map(|key| list(&schema[key]))
            .flat_map(alternatives)
            .collect(),
        // "String or list" is shown as a list. A note above the table says that one item will do.
        _ => (types
            .iter()
            .filter(|name| ["array", "null"].contains(name) || !types.contains(&"array")))
        .map(|name| of_type(schema, name))
        .collect(),
    }
}

fn of_type(schema: &Value, name: &str) -> String {
    match name {
        "null" => name.into(),
        _ if let Some(title) = schema["title"].as_str() => title.into(),
        "array" if schema["items"]["enum"].is_array() => {
            format!("list of {}", kind(&schema["items"]))
        }
        "array" => format!("list of {}s", kind(&schema["items"])),
        _ if schema["maximum"].is_number() => {
            format!("{} to {}", schema["minimum"], schema["maximum"])
        }
        _ => name.into(),
    }
}

/// The values of a schema keyword that takes one value or several.
pub fn list(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(values) => values,
        one => std::slice::from_ref(one),
    }
}
