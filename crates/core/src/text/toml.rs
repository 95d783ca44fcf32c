//! Reads typed values from TOML, and reports each wrong one with its position.
//!
//! A wrong value is reported and read as `None`, and reading goes on, so one pass finds every
//! error. A table's valid keys are those that the caller asks for, so adding a key takes one line.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::ops::{Range, RangeInclusive};
use std::str::FromStr;

use serde_json::{Map, Number, Value};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::diagnostic::Problems;
use super::shorten;
use super::spelling::suggest;

/// Above this size, only the first syntax error is looked for: junk has one in every few bytes.
const MAX_BYTES_TO_RECOVER: usize = 1 << 20;
/// How much of a wrong key or value a message repeats.
const MAX_QUOTED: usize = 200;

/// Help for unknown keys in a table.
pub(crate) struct KeyHints {
    /// Likely mistakes other than typos: each is a set of keys and the help to show for them.
    pub mistakes: &'static [(&'static [&'static str], &'static str)],
}

/// Parses the source and hands its top-level table to `read`, if the syntax is right.
pub(crate) fn read_document<T>(problems: &Problems, read: impl FnOnce(Table) -> T) -> Option<T> {
    let source = problems.source();
    match DeTable::parse(source) {
        Ok(root) => {
            Some(read(Table { entries: root.get_ref(), span: 0..0, known: vec![], problems }))
        }
        Err(first) => {
            let mut errors = vec![first];
            if source.len() <= MAX_BYTES_TO_RECOVER {
                errors.extend(DeTable::parse_recoverable(source).1);
            }
            report_syntax(&errors, problems);
            None
        }
    }
}

/// Reports the first error of each line; the others tend to follow from it.
fn report_syntax(errors: &[toml::de::Error], problems: &Problems) {
    let lines: Vec<&str> = problems.source().split('\n').collect();
    let breaks: Vec<usize> = problems.source().match_indices('\n').map(|(at, _)| at).collect();
    let mut reported = BTreeSet::new();
    for error in errors {
        let span = error.span().unwrap_or_default();
        let line = breaks.partition_point(|&at| at < span.start);
        if reported.insert(line) {
            let cause = error.message();
            problems.error(span, || format!("{cause}; {}", syntax_hint(cause, lines[line])));
        }
    }
}

fn syntax_hint(cause: &str, line: &str) -> &'static str {
    if cause.contains("duplicate") {
        "give each key and each `[table]` once, and begin each packet with `[[packet]]`"
    } else if cause.contains("escape") || cause.contains("unicode") {
        "write a backslash as `\\\\`, or put the text in 'single quotes'"
    } else if line.contains(['“', '”', '„', '‘', '’']) {
        "replace the curly quotes with straight ones: \" or '"
    } else if line.contains(['\u{a0}', '\u{202f}', '\u{200b}', '\u{3000}', '\u{feff}']) {
        "this line has a non-breaking or invisible space: type a plain one in its place"
    } else if line.starts_with("```") {
        "remove the Markdown fence"
    } else if cause.contains("basic string") {
        "close the quotes, or put text of several lines between \"\"\" and \"\"\""
    } else {
        "this file is TOML, with lines such as `key = \"text\"` and `key = [\"a\", \"b\"]`"
    }
}

pub(crate) struct Table<'a> {
    entries: &'a DeTable<'a>,
    span: Range<usize>,
    known: Vec<&'static str>,
    problems: &'a Problems<'a>,
}

impl<'a> Table<'a> {
    pub fn get<T>(
        &mut self,
        key: &'static str,
        read: impl FnOnce(Field<'a>) -> Option<T>,
    ) -> Option<T> {
        self.known.push(key);
        read(Field { key, value: self.entries.get(key)?, problems: self.problems })
    }

    pub fn has(&self, key: &str) -> bool {
        self.entries.contains_key(key)
    }

    /// Replaces `target` if the key is there.
    pub fn set<T>(
        &mut self,
        key: &'static str,
        target: &mut T,
        read: impl FnOnce(Field<'a>) -> Option<T>,
    ) {
        if let Some(value) = self.get(key, read) {
            *target = value;
        }
    }

    /// Reads a key that must be there. `example` is a value to suggest if it is not.
    pub fn require<T>(
        &mut self,
        key: &'static str,
        example: &str,
        read: impl FnOnce(Field<'a>) -> Option<T>,
    ) -> Option<T> {
        if !self.has(key) {
            let message = || format!("`{key}` is missing; add a line such as `{key} = {example}`");
            self.problems.error(self.span.clone(), message);
        }
        self.get(key, read)
    }

    /// Every entry of a table whose keys the user chooses.
    pub fn fields(self) -> impl Iterator<Item = Field<'a>> {
        let problems = self.problems;
        self.entries.iter().map(move |(key, value)| Field { key: key.get_ref(), value, problems })
    }

    /// Reports each key that was never asked for as unknown.
    pub fn finish(self, hints: &KeyHints) {
        for spanned in self.entries.keys() {
            let key: &str = spanned.get_ref();
            if !self.known.contains(&key) {
                self.problems.error(spanned.span(), || self.explain(key, hints));
            }
        }
    }

    fn explain(&self, key: &str, hints: &KeyHints) -> String {
        let hint = hints.mistakes.iter().find(|(keys, _)| keys.contains(&key));
        let help = hint.map_or_else(|| suggest(key, &self.known), |(_, help)| (*help).to_owned());
        format!("unknown key `{}`; {help}", shorten(key, MAX_QUOTED))
    }
}

/// The value of a key, or one item of that value.
#[derive(Clone, Copy)]
pub(crate) struct Field<'a> {
    pub key: &'a str,
    value: &'a Spanned<DeValue<'a>>,
    problems: &'a Problems<'a>,
}

impl<'a> Field<'a> {
    pub fn span(self) -> Range<usize> {
        self.value.span()
    }

    /// Reports the value as wrong. The message is as for [`Problems::error`].
    pub fn refuse<T>(self, message: impl Display) -> Option<T> {
        self.problems.error(self.span(), || message.to_string());
        None
    }

    pub fn warn(self, message: impl Display) {
        self.problems.warn(self.span(), || message.to_string());
    }

    fn expected<T>(self, kind: &str, help: &str) -> Option<T> {
        let found = match self.value.get_ref() {
            DeValue::String(_) => "text",
            DeValue::Integer(_) => "a number",
            DeValue::Float(_) => "a decimal number",
            DeValue::Boolean(_) => "true or false",
            DeValue::Datetime(_) => "a date",
            DeValue::Array(_) => "a list",
            DeValue::Table(_) => "a table",
        };
        self.refuse(format_args!("`{}` takes {kind}, not {found}; {help}", self.key))
    }

    /// Any string that can be handed to a program.
    pub fn string(self) -> Option<&'a str> {
        let key = self.key;
        match self.value.get_ref().as_str() {
            Some(text) if text.contains('\0') => {
                self.refuse(format_args!("`{key}` has a NUL character in it; remove that"))
            }
            Some(text) => Some(text),
            None => self.expected("text", "write it as one string, in quotes"),
        }
    }

    /// A string that is not blank.
    pub fn text(self) -> Option<String> {
        match self.string()? {
            text if text.trim().is_empty() => {
                self.refuse(format_args!("`{}` has empty text; fill it in", self.key))
            }
            text => Some(text.to_owned()),
        }
    }

    pub fn texts(self) -> Option<Vec<String>> {
        self.list(Self::text)
    }

    pub fn parsed<T: FromStr<Err: Display>>(self) -> Option<T> {
        self.parsed_by(str::parse)
    }

    pub fn parsed_by<T, E: Display>(self, parse: impl FnOnce(&str) -> Result<T, E>) -> Option<T> {
        parse(self.string()?).map_or_else(|error| self.refuse(clip(&error.to_string())), Some)
    }

    pub fn flag(self) -> Option<bool> {
        let flag = self.value.get_ref().as_bool();
        flag.or_else(|| self.expected("true or false", "write `true` or `false`, with no quotes"))
    }

    pub fn number(self, range: RangeInclusive<u32>) -> Option<u32> {
        let Some(integer) = self.value.get_ref().as_integer() else {
            return self.expected("a whole number", "write digits alone, with no quotes");
        };
        let number = u32::from_str_radix(integer.as_str(), integer.radix()).ok();
        number.filter(|number| range.contains(number)).or_else(|| {
            let (key, least, most) = (self.key, range.start(), range.end());
            self.refuse(format_args!(
                "`{key}` is out of range; use a number from {least} to {most}"
            ))
        })
    }

    pub fn dollars(self) -> Option<f64> {
        let amount = match self.value.get_ref() {
            DeValue::Integer(whole) => whole.as_str().parse().ok().filter(|_| whole.radix() == 10),
            DeValue::Float(decimal) => decimal.as_str().parse().ok(),
            _ => return self.expected("US dollars", "write a number such as 2.50, with no quotes"),
        };
        amount.filter(|amount: &f64| amount.is_finite() && *amount >= 0.0).or_else(|| {
            self.refuse(format_args!("`{}` is not an amount; write one such as 2.50", self.key))
        })
    }

    /// The value as JSON, which has no dates and no infinite numbers.
    pub fn json(self) -> Option<Value> {
        let converted = match self.value.get_ref() {
            DeValue::String(text) => Some(text.as_ref().into()),
            DeValue::Boolean(flag) => Some((*flag).into()),
            DeValue::Integer(whole) => {
                i64::from_str_radix(whole.as_str(), whole.radix()).ok().map(Into::into)
            }
            DeValue::Float(decimal) => {
                decimal.as_str().parse().ok().and_then(Number::from_f64).map(Into::into)
            }
            DeValue::Datetime(_) => None,
            DeValue::Array(_) => return self.list(Self::json).map(Into::into),
            DeValue::Table(_) => return self.json_object().map(Into::into),
        };
        converted.or_else(|| {
            self.refuse(format_args!(
                "JSON has no such value as `{}`; write it in quotes",
                self.key
            ))
        })
    }

    pub fn json_object(self) -> Option<Map<String, Value>> {
        self.table()?.fields().map(|field| Some((field.key.to_owned(), field.json()?))).collect()
    }

    pub fn is_flag(self) -> bool {
        self.value.get_ref().as_bool().is_some()
    }

    pub fn is_number(self) -> bool {
        matches!(self.value.get_ref(), DeValue::Integer(_) | DeValue::Float(_))
    }

    pub fn is_list(self) -> bool {
        self.value.get_ref().is_array()
    }

    /// The items of a list. Any other value counts as a list of one.
    pub fn items(self) -> impl ExactSizeIterator<Item = Self> {
        let values = self.value.get_ref().as_array().map(|array| &array[..]);
        let values = values.unwrap_or(std::slice::from_ref(self.value));
        values.iter().map(move |value| Self { value, ..self })
    }

    /// Reads every item, even after a wrong one.
    pub fn list<T>(self, read: impl FnMut(Self) -> Option<T>) -> Option<Vec<T>> {
        let items: Vec<T> = self.items().filter_map(read).collect();
        (items.len() == self.items().len()).then_some(items)
    }

    pub fn non_empty_list<T>(self, read: impl FnMut(Self) -> Option<T>) -> Option<Vec<T>> {
        if self.items().len() == 0 {
            return self.refuse(format_args!("`{}` is an empty list; name at least one", self.key));
        }
        self.list(read)
    }

    pub fn table(self) -> Option<Table<'a>> {
        match self.value.get_ref().as_table() {
            Some(entries) => {
                Some(Table { entries, span: self.span(), known: vec![], problems: self.problems })
            }
            None => self.expected("a table", "give it a header, with its keys on the lines below"),
        }
    }
}

/// Cuts the middle out of a message that quotes a huge value. The end is kept, since it is the
/// help.
fn clip(message: &str) -> String {
    let head = message.floor_char_boundary(MAX_QUOTED);
    let tail = message.floor_char_boundary(message.len().saturating_sub(MAX_QUOTED));
    if head < tail {
        format!("{}…{}", &message[..head], &message[tail..])
    } else {
        message.to_owned()
    }
}
