//! Finds the fields in a result that need not be valid JSON.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Deserializer, Value};

use crate::text::pattern;

pub(super) struct Field {
    /// In lower case.
    pub(super) name: String,
    /// Whether the name was in quotes. If not, it may be just a word before a colon.
    pub(super) is_quoted: bool,
    pub(super) value: Value,
}

/// Returns every `name: value` in order, repeats included. Fields nested in a valid JSON value are
/// left out.
pub(super) fn scan(mut text: &str) -> Vec<Field> {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"(?:"([^"\\\n:,]*)"|'([^'\n:,]*)'|([A-Za-z_]+)\**)\s*[:=][\s*]*"#)
    });
    let mut fields = Vec::new();
    while let Some(found) = NAME.captures(text) {
        let quoted = found.get(1).or(found.get(2));
        let name = quoted.or(found.get(3)).map_or("", |name| name.as_str()).to_lowercase();
        text = &text[found.get(0).map_or(text.len(), |whole| whole.end())..];
        let (value, length) = value_at(text);
        fields.push(Field { name, is_quoted: quoted.is_some(), value });
        text = &text[length..];
    }
    fields
}

/// The value that the text begins with, and its length. What is not JSON is read as a string.
fn value_at(text: &str) -> (Value, usize) {
    static LOOSE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"^(?:"[^"]*"?|'[^']*'?|[^"\n,{}\[\]]*)"#));
    let mut values = Deserializer::from_str(text).into_iter();
    if let Some(Ok(value)) = values.next() {
        return (value, values.byte_offset());
    }
    let loose = LOOSE.find(text).map_or("", |found| found.as_str());
    (loose.trim().trim_matches(['"', '\'']).into(), loose.len())
}
