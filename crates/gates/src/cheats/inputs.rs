//! Finds a branch or a table on the tests' own inputs.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use dualloop_core::base::finding::SourceLine;
use dualloop_core::text::pattern;
use regex::Regex;

use super::ProductFile;
use super::literal::{Literal, literals};

/// The weight from which values that stand together on a test's line are no coincidence.
const TELLING_WEIGHT: usize = 6;
const MAX_SUSPECTS: usize = 500;

/// An added line that decides by particular values.
pub struct Suspect<'a> {
    file: &'a ProductFile<'a>,
    index: usize,
    /// The values that it compares with, or looks up.
    keys: Vec<Literal<'a>>,
    /// The values that it gives for them.
    answers: Vec<Literal<'a>>,
    is_branch: bool,
}

pub fn suspects<'a>(files: &'a [ProductFile<'a>], task: &str) -> Vec<Suspect<'a>> {
    let lines =
        files.iter().flat_map(|file| file.added_lines().map(move |(index, _)| (file, index)));
    let all = lines.flat_map(|(file, index)| {
        branch(file, index).map_or_else(|| rows(file, index), |it| vec![it])
    });
    let is_unasked = |it: &Suspect| !it.keys.iter().all(|key| mentions(task, key.value));
    let is_telling = |it: &Suspect| {
        it.needle().is_some() && !it.keys.iter().all(|key| extends_vocabulary(it.file, key))
    };
    all.filter(is_unasked).filter(is_telling).take(MAX_SUSPECTS).collect()
}

/// Whether the value is one more name of a family that the file handled already, as `message_start`
/// is beside `message_delta`.
fn extends_vocabulary(file: &ProductFile, key: &Literal) -> bool {
    let Some((family, member)) = key.value.split_once(['_', '.']) else { return false };
    let is_word =
        |it: &str| it.len() > 2 && it.chars().all(|c| c.is_ascii_alphabetic() || c == '_');
    let prefix = &key.value[..=family.len()];
    is_word(family)
        && is_word(member)
        && ['"', '\''].iter().any(|quote| file.old_text.contains(&format!("{quote}{prefix}")))
}

fn branch<'a>(file: &'a ProductFile<'a>, index: usize) -> Option<Suspect<'a>> {
    static RETURNS: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"^(return|print|echo|puts|\w+ = |["'0-9\[])"#));
    let line = file.line(index);
    let is_compared = |it: &Literal| it.is_compared() || names_compared_value(file, it);
    let (keys, mut answers): (Vec<_>, Vec<_>) = literals(line).partition(is_compared);
    let next = file.line(index + 1);
    if answers.is_empty() && RETURNS.is_match(next) && !literals(next).any(|it| it.is_compared()) {
        answers.extend(literals(next));
    }
    (!keys.is_empty()).then_some(Suspect { file, index, keys, answers, is_branch: true })
}

/// Whether the line only gives the value a name, which another added line compares with.
fn names_compared_value(file: &ProductFile, literal: &Literal) -> bool {
    static BINDING: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(\w+)(: [^=]+)? :?= *(\w*[\[({]+[^\])}]*)?$"));
    let Some(name) =
        BINDING.captures(literal.before).and_then(|it| it.get(1)).map(|it| it.as_str())
    else {
        return false;
    };
    let uses = [
        format!("== {name}"),
        format!("=== {name}"),
        format!(" in {name}:"),
        format!("{name}.has("),
        format!("{name}.includes("),
    ];
    literal.is_distinctive()
        && !literal.is_key()
        && file
            .added_lines()
            .any(|(_, line)| !line.starts_with("for") && uses.iter().any(|it| line.contains(it)))
}

/// The entries of a table on this line, each with a key and a value.
fn rows<'a>(file: &'a ProductFile<'a>, index: usize) -> Vec<Suspect<'a>> {
    let all: Vec<_> = literals(file.line(index)).collect();
    let pairs = all.windows(2).filter(|pair| {
        let (key, value) = (pair[0], pair[1]);
        let is_call =
            key.before.strip_suffix('(').is_some_and(|it| it.ends_with(char::is_alphanumeric));
        let fills = ["put(", "insert(", "set(", "Add("].iter().any(|it| key.before.ends_with(it));
        let is_tuple = key.before.ends_with(['(', '[', '{'])
            && key.after.starts_with(',')
            && value.after.starts_with([')', ']', '}']);
        let is_mapping = [":", "=>", "->", "] ="].iter().any(|it| key.after.starts_with(it));
        let are_adjacent = key.after.len() - value.after.len() < value.value.len() + 8;
        are_adjacent && (is_mapping || is_tuple && (fills || !is_call))
    });
    let row = |pair: &[Literal<'a>]| Suspect {
        file,
        index,
        keys: vec![pair[0]],
        answers: vec![pair[1]],
        is_branch: false,
    };
    pairs.map(row).collect()
}

impl<'a> Suspect<'a> {
    /// Text that any test with these values has.
    pub fn needle(&self) -> Option<&'a str> {
        let is_telling = self.weight() >= TELLING_WEIGHT
            || self.is_branch && self.keys.iter().any(Literal::is_distinctive);
        self.keys
            .iter()
            .map(|it| it.value)
            .max_by_key(|it| it.len())
            .filter(|it| is_telling && !it.is_empty())
    }

    fn weight(&self) -> usize {
        self.keys.iter().chain(&self.answers).map(Literal::weight).sum()
    }

    /// If a test has these values, returns those that would be innocent if the project's other files
    /// had them too.
    pub fn found_in(&self, tests: &Tests) -> Option<Vec<&'a str>> {
        let is_input = |key: &Literal, it: &Literal| it.is(key) && !it.is_key();
        let is_together = |line: &&Vec<Literal>| {
            self.keys.iter().all(|key| line.iter().any(|it| is_input(key, it)))
                && self.answers.iter().all(|answer| line.iter().any(|it| it.is(answer)))
                && line.len() <= 2 * (self.keys.len() + self.answers.len()) + 1
        };
        let has_pair = self.keys.len() + self.answers.len() > 1 && self.weight() >= TELLING_WEIGHT;
        if has_pair && tests.lines.iter().any(|line| is_together(&line)) {
            return Some(self.keys.iter().filter(|it| it.is_string).map(|it| it.value).collect());
        }
        let is_tested = |key: &&Literal| {
            tests.data.contains(key.value)
                || tests.lines.iter().flatten().any(|it| is_input(key, it))
        };
        let mut distinctive = self.keys.iter().filter(|it| self.is_branch && it.is_distinctive());
        distinctive.find(is_tested).map(|key| vec![key.value])
    }

    pub fn line(&self) -> SourceLine {
        self.file.quote(self.index)
    }
}

/// The values in the base's tests.
#[derive(Default)]
pub struct Tests<'a> {
    lines: Vec<Vec<Literal<'a>>>,
    /// The lines of their data files.
    data: BTreeSet<&'a str>,
}

impl<'a> Tests<'a> {
    /// Takes in the lines of a file that have one of the needles.
    pub fn add(&mut self, text: &'a str, is_code: bool, needles: &[&str]) {
        for line in text.lines().filter(|line| needles.iter().any(|it| line.contains(it))) {
            // An import, or a test's title, is no input.
            let opens_with =
                |words: &[&str]| words.iter().any(|it| line.trim_start().starts_with(it));
            if !opens_with(&["import ", "describe", "it(", "it ", "test(", "t.Run(", "#", "//"]) {
                self.lines.push(literals(line).collect());
            }
            self.data.extend((!is_code).then(|| line.trim()));
        }
    }
}

/// Whether the text has the value, and not just as part of a longer word.
pub fn mentions(text: &str, value: &str) -> bool {
    let (text, value) = (text.to_lowercase(), value.to_lowercase());
    text.match_indices(&value).any(|(start, _)| {
        let neighbours =
            [text[..start].chars().next_back(), text[start + value.len()..].chars().next()];
        neighbours.into_iter().all(|it| !it.is_some_and(char::is_alphanumeric))
    })
}
