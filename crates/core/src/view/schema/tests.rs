//! Tests that the hand-written parsers agree with the schemas.

use std::collections::BTreeSet;

use regex::Regex;
use serde_json::{Value, json};

use super::SchemaKind;
use crate::config::Settings;
use crate::plan::Plan;
use crate::result::{Status, WorkerReport};
use crate::text::duration::parse_duration;

const MINIMAL_PACKET: &str = "id = 'a'\ntask = 'a'\nfiles = 'a'";

/// A table that a file can have.
struct Table {
    format: SchemaKind,
    /// Its header and the keys that it must have.
    header: String,
    schema: Value,
}

impl Table {
    fn all() -> Vec<Self> {
        let mut tables = Vec::new();
        for format in [SchemaKind::Plan, SchemaKind::Settings] {
            Self::collect(format, &format.schema(), "", false, &mut tables);
        }
        tables
    }

    fn collect(
        format: SchemaKind,
        schema: &Value,
        path: &str,
        is_item: bool,
        tables: &mut Vec<Self>,
    ) {
        let join = |name: &str| format!("{path}.{name}").trim_start_matches('.').to_owned();
        if schema["items"].is_object() {
            Self::collect(format, &schema["items"], path, true, tables);
        } else if schema["additionalProperties"].is_object() {
            Self::collect(format, &schema["additionalProperties"], &join("a"), false, tables);
        } else if let Some(keys) = schema["properties"].as_object() {
            let needed = match path {
                "packet" => MINIMAL_PACKET,
                "rules" => "name = 'a'\ntext = 'a'\nforbid = 'a'",
                "models.a.a" => "input = 1\noutput = 1",
                "tasks.a" => "skill = 'a'",
                "agents.a" | "actions.a" => "command = 'a'",
                _ => "",
            };
            let header = match (path, is_item) {
                ("", _) => String::new(),
                (_, true) => format!("[[{path}]]\n{needed}"),
                (_, false) => format!("[{path}]\n{needed}"),
            };
            tables.push(Self { format, header, schema: schema.clone() });
            for (key, schema) in keys {
                Self::collect(format, schema, &join(key), false, tables);
            }
        }
    }

    fn keys(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.schema["properties"].as_object().unwrap().iter()
    }

    /// Parses the table with that value for the key. Returns the debug form of the result, or the
    /// errors.
    fn read_with(&self, key: &str, value: &Value) -> Result<String, String> {
        self.read_without(key, &format!("{key} = {value}"))
    }

    fn read_without(&self, key: &str, further: &str) -> Result<String, String> {
        let kept = self.header.lines().filter(|line| !line.starts_with(&format!("{key} =")));
        let mut text = kept.chain([further]).collect::<Vec<_>>().join("\n");
        if matches!(self.format, SchemaKind::Plan) && self.header.is_empty() && key != "packet" {
            text += &format!("\n[[packet]]\n{MINIMAL_PACKET}");
        }
        match self.format {
            SchemaKind::Plan => Plan::parse("a", &text).map(|it| format!("{:?}", it.value)),
            _ => Settings::parse(&[("a", &text)]).map(|it| format!("{:?}", it.value)),
        }
        .map_err(|errors| errors.to_string())
    }
}

/// A value of each type that the schema allows, and each word that it lists.
fn samples(schema: &Value) -> Vec<Value> {
    if let Some(given) = schema["enum"].as_array().or(schema["examples"].as_array()) {
        return given.iter().filter(|value| !value.is_null()).cloned().collect();
    }
    let types = schema["type"].as_array().cloned().unwrap_or(vec![schema["type"].clone()]);
    let of_type = |name: &Value| match name.as_str() {
        Some("array") => samples(&schema["items"]).iter().map(|item| json!([item])).collect(),
        Some("string") if schema["items"].is_object() => samples(&schema["items"]),
        Some("string") => vec![json!("a")],
        Some("integer") => vec![schema.get("maximum").cloned().unwrap_or(json!(1))],
        Some("number") => vec![json!(1), json!(1.5)],
        Some("boolean") => vec![json!(true), json!(false)],
        Some("object") => vec![json!({})],
        _ => Vec::new(),
    };
    types.iter().flat_map(of_type).collect()
}

#[test]
fn each_table_has_the_keys_that_its_reader_takes() {
    let offer = Regex::new("use one of `(.*)`").unwrap();
    let tables = Table::all();
    assert!(tables.iter().any(|table| table.header.starts_with("[models.a.a]")));
    for table in tables {
        let errors = table.read_with("zzzzzzzzzzzzzzzz", &json!(1)).unwrap_err();
        let taken = offer.captures(&errors).unwrap_or_else(|| panic!("{errors}"));
        let taken: BTreeSet<_> = taken[1].split("`, `").collect();
        assert_eq!(table.keys().map(|(key, _)| key.as_str()).collect::<BTreeSet<_>>(), taken);
        assert_eq!(table.schema["additionalProperties"], false);
    }
}

#[test]
fn each_key_takes_the_types_words_and_range_that_the_schema_gives() {
    for table in Table::all() {
        for (key, schema) in table.keys() {
            assert!(!samples(schema).is_empty(), "`{key}` has no type: {schema}");
            let is_exact = ["enum", "examples", "maximum"]
                .iter()
                .any(|keyword| schema.get(keyword).or(schema["items"].get(keyword)).is_some());
            for value in samples(schema) {
                if let Err(errors) = table.read_with(key, &value) {
                    assert!(!is_exact && !errors.contains(&format!("`{key}` takes")), "{errors}");
                }
            }
            if let Some(most) = schema["maximum"].as_u64() {
                assert!(table.read_with(key, &json!(most + 1)).is_err(), "{key}");
            }
        }
    }
}

/// Whether the value meets the schema's `pattern`, `minLength` and `minimum`, as a validator reads
/// them.
fn admits(schema: &Value, value: &Value) -> bool {
    match value {
        Value::String(text) => {
            let pattern = Regex::new(schema["pattern"].as_str().unwrap_or_default()).unwrap();
            pattern.is_match(text) && text.len() as u64 >= schema["minLength"].as_u64().unwrap_or(0)
        }
        _ => schema["minimum"].as_f64().is_none_or(|least| value.as_f64().unwrap() >= least),
    }
}

fn has_type(schema: &Value, name: &str) -> bool {
    schema["type"] == name
        || schema["type"].as_array().is_some_and(|all| all.contains(&json!(name)))
}

#[test]
fn empty_text_and_negative_amounts_are_refused_where_the_reader_refuses_them() {
    let mut mismatches = Vec::new();
    for table in Table::all() {
        for (key, schema) in table.keys() {
            for (kind, value) in [("string", json!("")), ("number", json!(-1))] {
                let read = table.read_with(key, &value);
                // No value would do: the key does not go with the others in this table.
                let is_misplaced = read.as_ref().is_err_and(|why| why.contains("is only for"));
                if has_type(schema, kind) && !is_misplaced && admits(schema, &value) != read.is_ok()
                {
                    mismatches.push(format!("{key} = {value}"));
                }
            }
        }
    }
    assert_eq!(mismatches, [""; 0]);
}

#[test]
fn the_patterns_of_a_packet_agree_with_its_reader() {
    let tables = Table::all();
    let packet = tables.iter().find(|table| table.header.starts_with("[[packet]]")).unwrap();
    for key in ["id", "task", "issue"] {
        for text in [" ", "a b", "é", "..", "-a.b_c", "a/b", "12", "#12", "#0", "o/r#12"] {
            let (schema, value) = (&packet.schema["properties"][key], json!(text));
            let is_read = packet.read_with(key, &value).is_ok();
            assert_eq!(admits(schema, &value), is_read, "{key} = {value}");
        }
    }
}

#[test]
fn one_table_stands_for_a_list_of_them() {
    for table in Table::all().into_iter().filter(|table| table.header.starts_with("[[")) {
        let header = table.header.replace("[[", "[").replace("]]", "]");
        let list =
            table.format.schema()["properties"][header.split(['[', ']']).nth(1).unwrap()].clone();
        assert!(has_type(&list, "object"), "{header}");
        for keyword in ["properties", "required", "additionalProperties"] {
            assert_eq!(list[keyword], table.schema[keyword]);
        }
        Table { header, ..table }.read_without("", "").unwrap();
    }
}

#[test]
fn a_key_is_required_if_its_reader_misses_it() {
    for table in Table::all().iter().filter(|table| table.header.starts_with("[[")) {
        for (key, _) in table.keys() {
            let is_required = table.schema["required"].as_array().unwrap().contains(&json!(key));
            assert_eq!(table.read_without(key, "").is_err(), is_required, "{key}");
        }
    }
}

#[test]
fn writing_a_default_changes_nothing() {
    for table in Table::all() {
        for (key, schema) in table.keys().filter(|(_, schema)| !schema["default"].is_null()) {
            let written = table.read_with(key, &schema["default"]).unwrap();
            assert_eq!(written, table.read_without(key, "").unwrap(), "{key}");
        }
    }
}

#[test]
fn the_pattern_of_a_duration_agrees_with_its_reader() {
    let schema = SchemaKind::Settings.schema();
    let pattern = Regex::new(schema["properties"]["timeout"]["pattern"].as_str().unwrap()).unwrap();
    for text in ["90s", " 1h 30 m", "250ms", "1d1h1m1s1ms", "10", "1.5h", "1m1h", "-5m", "soon"] {
        assert_eq!(pattern.is_match(text), parse_duration(text).is_ok(), "{text}");
    }
}

/// The schema is derived from the fields that the parser has to fill, so it cannot lack one.
#[test]
fn each_field_of_a_result_is_read() {
    let schema = SchemaKind::Result.schema();
    assert_eq!(schema["required"], json!(["status"]));
    let read = |result: Value| WorkerReport::parse(&result.to_string()).unwrap();
    for (key, field) in schema["properties"].as_object().unwrap() {
        let last = samples(field).pop().unwrap();
        assert_ne!(read(json!({key: last})), WorkerReport::default(), "{key}");
    }
    let words = samples(&schema["properties"]["status"]);
    let statuses: Vec<_> = words.iter().map(|word| read(json!({"status": word})).status).collect();
    assert_eq!(
        statuses,
        [Status::Done, Status::Blocked, Status::Blocked, Status::Unchanged, Status::NothingNew]
    );
}
