//! Splits prose into the words, code spans and links that may name a path.

use std::sync::LazyLock;

use regex::Regex;

use super::ListContext;
use crate::text::pattern;

/// Words that introduce a path that is run or read, not changed.
const READ_ONLY_CUES: &str = "run bash sh pytest per see";
const MAX_EXPANSIONS: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Markup {
    Bare,
    Code,
    Link,
}

/// The pieces of the prose that may be paths.
pub(super) fn mentions<'a>(prose: &'a str, context: &ListContext) -> Vec<(&'a str, Markup)> {
    static PIECE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?s:```.*?(?:```|\z))|\(?\[(?<label>[^\[\]\n]*)\]\((?<link>[^()\s]*)\)|\]\([^()\s]*\)",
            r"|\S*://\S*|`(?<code>[^`\n]*)`|(?<word>(?:\{[\w.,/-]*\}|",
            r#"[^\s`,;"“”‘’—–、。，：；（）「」\]])+(?:\]+[/.][^\s`,;\]]*)*)"#
        ))
    });
    let mut found = Vec::new();
    let (mut follows_cue, mut contents_end) = (false, 0);
    for piece in PIECE.captures_iter(prose) {
        let part = |name| piece.name(name).map(|part| part.as_str().trim());
        let end = piece.get(0).map_or(0, |whole| whole.end());
        let word = part("word").map(trim_punctuation);
        let is_cued = std::mem::replace(&mut follows_cue, word.is_some_and(is_cue));
        let forms =
            [(word, Markup::Bare), (part("code"), Markup::Code), (part("link"), Markup::Link)];
        let mention = forms.into_iter().find_map(|(text, markup)| Some((text?, markup)));
        let Some((text, markup)) = mention.filter(|_| !is_cued) else { continue };
        found.extend(part("label").into_iter().flat_map(|label| mentions(label, context)));
        if text.ends_with('/') {
            // In `tests/ (unit/, e2e/)`, the first folder contains the others.
            if end <= contents_end && !context.has_folder(text) {
                continue;
            }
            contents_end = contents_end.max(end + parenthesis_length(&prose[end..]));
        }
        found.push((text, markup));
    }
    found
}

/// The length of the parenthesis with which the text begins, if it does.
fn parenthesis_length(text: &str) -> usize {
    static OPENING: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^ ?\((?:[^()\n]|\([^()\n]*\))*\)"));
    OPENING.find(text).map_or(0, |found| found.end())
}

/// Expands braces: `src/{a,b}.py` is two paths.
pub(super) fn expanded(text: &str) -> Vec<String> {
    static CHOICE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{([^{}]*,[^{}]*)\}"));
    let (mut paths, mut copied) = (vec![String::new()], 0);
    for choice in CHOICE.find_iter(text) {
        let before = &text[copied..choice.start()];
        let options = choice.as_str().trim_matches(['{', '}']).split(',').map(str::trim);
        let longer = paths
            .iter()
            .flat_map(|path| options.clone().map(move |option| format!("{path}{before}{option}")));
        paths = longer.take(MAX_EXPANSIONS).collect();
        copied = choice.end();
    }
    paths.into_iter().map(|path| path + &text[copied..]).collect()
}

/// Strips the punctuation and emphasis around a word.
fn trim_punctuation(word: &str) -> &str {
    let is_unspaced_script = |c: char| c >= '\u{2e80}';
    let word = word.trim_start_matches(['(', '[', '\'']).trim_matches(is_unspaced_script);
    let mut word = word.trim_end_matches(['.', ':', '!', '?', ')', '\'']);
    while let Some(inner) = word.strip_prefix('_').and_then(|word| word.strip_suffix('_')) {
        word = inner;
    }
    let word = word.trim_end_matches(['.', ':', '!', '?', ')', '\'', '_']);
    let word = word.strip_suffix("'s").unwrap_or(word);
    if word.contains("/*") || word.starts_with("*.") { word } else { word.trim_matches(['*', ':']) }
}

/// Strips a location from a path: `:12`, `#L12` or `::name`.
pub(super) fn without_location(path: &str) -> &str {
    path.split([':', '#']).next().unwrap_or(path)
}

fn is_cue(word: &str) -> bool {
    READ_ONLY_CUES.split(' ').any(|cue| cue.eq_ignore_ascii_case(word))
}
