//! JSON values with their positions in the source. Comments and trailing commas are accepted.

use std::collections::BTreeMap;
use std::ops::Range;

use jsonc_parser::common::Ranged;
use jsonc_parser::errors::ParseErrorKind;
use jsonc_parser::{CollectOptions, ParseOptions, ParseStringErrorKind, ast, parse_to_ast};

use crate::list::Edit;
use crate::text::diagnostic::Problems;
use crate::text::one_line;

pub(super) struct JsonNode {
    pub span: Range<usize>,
    value: Value,
}

enum Value {
    Null,
    /// A string, a number or a boolean: lists mix them freely.
    Scalar(String),
    Array(Vec<JsonNode>),
    Object(BTreeMap<String, JsonNode>),
}

pub(super) struct SyntaxError {
    span: Range<usize>,
    message: String,
}

impl SyntaxError {
    pub fn report(self, problems: &Problems) {
        problems.error(self.span, || self.message);
    }
}

impl JsonNode {
    /// Parses one JSON value. `offset` is where `text` starts in its file.
    pub fn parse(text: &str, offset: usize) -> Result<Self, SyntaxError> {
        let options = ParseOptions { allow_missing_commas: false, ..ParseOptions::default() };
        let parsed = parse_to_ast(text, &CollectOptions::default(), &options).map_err(|error| {
            let span = error.range().start..error.range().end;
            let is_unclosed = matches!(
                error.kind(),
                ParseErrorKind::UnterminatedArray
                    | ParseErrorKind::UnterminatedObject
                    | ParseErrorKind::String(ParseStringErrorKind::UnterminatedStringLiteral)
            );
            let rest = text.get(span.start..).unwrap_or_default();
            let message = if ["<<<<<<<", "=======", ">>>>>>>"].iter().any(|m| rest.starts_with(m)) {
                "a merge conflict is left here; resolve it".to_owned()
            } else if is_unclosed || span.end >= text.trim_end().len() && !rest.contains('}') {
                "the JSON is cut short or left unclosed here; restore the rest of it".to_owned()
            } else {
                let cause = error.kind().to_string().to_lowercase();
                format!("this is not valid JSON: {cause}; correct it here or just before")
            };
            SyntaxError { span: offset + span.start..offset + span.end, message }
        })?;
        let nothing = Self { span: offset..offset, value: Value::Null };
        parsed.value.map_or(Ok(nothing), |value| Self::new(value, offset))
    }

    fn new(parsed: ast::Value, offset: usize) -> Result<Self, SyntaxError> {
        let place = |node: &dyn Ranged| offset + node.start()..offset + node.end();
        let span = place(&parsed);
        let value = match parsed {
            ast::Value::NullKeyword(_) => Value::Null,
            ast::Value::StringLit(text) => Value::Scalar(text.value.into_owned()),
            ast::Value::NumberLit(number) => {
                Value::Scalar(number.value.strip_suffix(".0").unwrap_or(number.value).to_owned())
            }
            ast::Value::BooleanLit(flag) => Value::Scalar(flag.value.to_string()),
            ast::Value::Array(array) => {
                let elements = array.elements.into_iter().map(|value| Self::new(value, offset));
                Value::Array(elements.collect::<Result<_, _>>()?)
            }
            ast::Value::Object(object) => {
                let mut fields = BTreeMap::new();
                for ast::ObjectProp { name, value, .. } in object.properties {
                    let (span, name) = (place(&name), name.into_string());
                    // Letting the last one win could hide a whole list of tasks.
                    if fields.insert(name.clone(), Self::new(value, offset)?).is_some() {
                        let message = format!("`{}` is given twice; keep one", one_line(&name, 60));
                        return Err(SyntaxError { span, message });
                    }
                }
                Value::Object(fields)
            }
        };
        Ok(Self { span, value })
    }

    pub fn fields(&self) -> Option<&BTreeMap<String, JsonNode>> {
        if let Value::Object(fields) = &self.value { Some(fields) } else { None }
    }

    /// An object's field. One that is null counts as missing.
    pub fn get(&self, key: &str) -> Option<&JsonNode> {
        self.fields()?.get(key).filter(|node| !node.is_null())
    }

    fn is_null(&self) -> bool {
        matches!(self.value, Value::Null)
    }

    /// A scalar that is not blank.
    pub fn scalar(&self) -> Option<&str> {
        let Value::Scalar(text) = &self.value else { return None };
        Some(text.trim()).filter(|text| !text.is_empty())
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.get(key)?.scalar()
    }

    /// The elements of an array, without nulls. Any other value is a list of one.
    pub fn elements(&self) -> Vec<&JsonNode> {
        match &self.value {
            Value::Array(nodes) => nodes.iter().filter(|node| !node.is_null()).collect(),
            Value::Null => Vec::new(),
            Value::Scalar(_) if self.scalar().is_none() => Vec::new(),
            Value::Scalar(_) | Value::Object(_) => vec![self],
        }
    }

    pub fn list(&self, key: &str) -> Vec<&JsonNode> {
        self.get(key).map(Self::elements).unwrap_or_default()
    }

    /// Every scalar in a field, however it is nested.
    pub fn texts(&self, key: &str) -> Vec<String> {
        self.get(key).map(Self::scalars).unwrap_or_default()
    }

    fn scalars(&self) -> Vec<String> {
        match &self.value {
            Value::Array(nodes) => nodes.iter().flat_map(Self::scalars).collect(),
            Value::Object(fields) => fields.values().flat_map(Self::scalars).collect(),
            Value::Null | Value::Scalar(_) => self.scalar().map(Into::into).into_iter().collect(),
        }
    }

    /// The edit that gives this object's field the value `json`. A new field goes last.
    pub fn set(&self, key: &str, json: &str) -> Option<Edit> {
        let fields = self.fields()?;
        if let Some(old) = fields.get(key) {
            return Some(Edit { span: old.span.clone(), text: json.to_owned() });
        }
        let end = fields.values().map(|node| node.span.end).max()?;
        Some(Edit { span: end..end, text: format!(", \"{key}\": {json}") })
    }
}
