//! Normalised tokens: code without its layout, its comments or the spelling of its literals.

use std::fmt;

use super::{Language, Node};

const STRINGS: &[&str] = &[
    "char_literal",
    "character_literal",
    "interpreted_string_literal",
    "raw_string_literal",
    "raw_string_literal_double_quotes",
    "raw_string_literal_double_quotes_multiple",
    "raw_string_literal_single_quotes",
    "raw_string_literal_single_quotes_multiple",
    "regex",
    "rune_literal",
    "string",
    "string_literal_double_quotes",
    "string_literal_double_quotes_multiple",
    "string_literal_single_quotes",
    "string_literal_single_quotes_multiple",
    "template_string",
];
const IGNORED: &[&str] =
    &["line_continuation", "type_annotation", "type_argument_list", "type_arguments"];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Token {
    /// An identifier or a keyword.
    Name(String),
    /// A string, without its quotes.
    Text(String),
    /// A number, `true`, `false` or `null`.
    Value(String),
    Symbol(String),
}

impl Token {
    /// The token's text. Empty for a string.
    pub fn word(&self) -> &str {
        match self {
            Self::Name(word) | Self::Value(word) | Self::Symbol(word) => word,
            Self::Text(_) => "",
        }
    }

    pub fn is_literal(&self) -> bool {
        matches!(self, Self::Text(_) | Self::Value(_))
    }

    pub fn is_name(&self) -> bool {
        matches!(self, Self::Name(_))
    }
}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => write!(f, "\"{text}\""),
            Self::Symbol(symbol) if symbol == "," || symbol == ":" => write!(f, "{symbol} "),
            Self::Name(word) | Self::Value(word) | Self::Symbol(word) => f.write_str(word),
        }
    }
}

pub fn is_string(node: Node) -> bool {
    // Dart's `string_literal` is a run of adjacent strings.
    node.is(STRINGS)
        || (node.is(&["string_literal"]) && !node.children().any(|part| part.is(STRINGS)))
}

pub fn tokens(node: Node) -> Vec<Token> {
    let is_constant = |node: Node| ["Boolean.TRUE", "Boolean.FALSE"].contains(&node.text());
    let mut tokens = Vec::new();
    for node in
        node.descendants_pruned(|node| is_string(node) || is_constant(node) || is_ignored(node))
    {
        if is_string(node) {
            push_text(&mut tokens, unquote(node.text()));
        } else if (node.is_leaf() || is_constant(node))
            && !is_ignored(node)
            && !node.text().trim().is_empty()
        {
            let is_arrow =
                node.text() == "->" && node.parent().is_some_and(|it| it.field("object").is_some());
            tokens.push(classify(if is_arrow { "." } else { node.text() }));
        }
    }
    tokens
}

fn is_ignored(node: Node) -> bool {
    let is_null_assertion = |it: Node| it.is(&["non_null_expression", "null_assertion_expression"]);
    node.is_comment()
        || node.is(IGNORED)
        || node.kind() == "$"
        || node.parent().is_some_and(|it| is_php_path(it) && !node.is(&["name", "identifier"]))
        || (node.kind() == "!" && node.parent().is_some_and(is_null_assertion))
}

/// Whether it is a class's full name, which says no more than the short name that `use` gives it.
fn is_php_path(node: Node) -> bool {
    node.language() == Language::Php && node.is(&["qualified_name"])
}

/// Appends a string, joining it to the previous one if the two are concatenated.
fn push_text(tokens: &mut Vec<Token>, text: String) {
    if matches!(tokens.as_slice(), [.., Token::Text(_), plus] if plus.word() == "+") {
        tokens.pop();
    }
    match tokens.last_mut() {
        Some(Token::Text(start)) => start.push_str(&text),
        _ => tokens.push(Token::Text(text)),
    }
}

pub fn unquote(literal: &str) -> String {
    let quoted = literal.trim_start_matches(char::is_alphabetic).trim_matches('#');
    let quotes = ["\"\"\"", "'''", "\"", "'", "`"];
    let inner = quotes.iter().find_map(|quote| quoted.strip_prefix(quote)?.strip_suffix(quote));
    // A formatter may indent a string of several lines, and choose quotes that need no escapes.
    let lines: Vec<_> = inner.unwrap_or(quoted).split('\n').collect();
    let text = match lines.as_slice() {
        [line] => (*line).to_owned(),
        _ => lines.iter().map(|line| line.trim()).collect::<Vec<_>>().join("\\n"),
    };
    text.replace('\\', "")
}

fn classify(word: &str) -> Token {
    match word {
        "true" | "True" | "Boolean.TRUE" => Token::Value("true".into()),
        "false" | "False" | "Boolean.FALSE" => Token::Value("false".into()),
        "null" | "nil" | "None" | "undefined" | "NULL" | "nullptr" => Token::Value("null".into()),
        _ if word.starts_with(|c: char| c.is_ascii_digit()) => Token::Value(number(word)),
        _ if word.starts_with(|c: char| c.is_alphabetic() || c == '_') => Token::Name(word.into()),
        _ => Token::Symbol(word.into()),
    }
}

/// Normalises a number, so that `1_000`, `1000u32`, `1000L` and `1000.0` are equal.
fn number(word: &str) -> String {
    let digits = word.to_lowercase().replace('_', "");
    let suffixes: &[char] =
        if digits.starts_with("0x") { &['u', 'i', 'l'] } else { &['u', 'i', 'l', 'f', 'd'] };
    let bare = digits.split(suffixes).next().unwrap_or_default();
    let bare =
        if bare.contains('.') && !bare.contains('e') { bare.trim_end_matches('0') } else { bare };
    bare.trim_end_matches('.').to_owned()
}

/// Splits tokens into single tokens and whole bracketed groups.
pub fn pieces(tokens: &[Token]) -> impl Iterator<Item = &[Token]> {
    let mut depth = 0;
    tokens.split_inclusive(move |token| is_outside_brackets(&mut depth, token))
}

/// Splits at the separators that are outside all brackets, dropping empty parts.
pub fn split<'a>(tokens: &'a [Token], separators: &[&str]) -> Vec<&'a [Token]> {
    let mut depth = 0;
    tokens
        .split(|token| is_outside_brackets(&mut depth, token) && separators.contains(&token.word()))
        .filter(|part| !part.is_empty())
        .collect()
}

/// Splits at the first of `words` outside all brackets. Returns the tokens before it, the word, and
/// the tokens after it.
pub fn split_once<'a>(
    tokens: &'a [Token],
    words: &[&str],
) -> Option<(&'a [Token], &'a str, &'a [Token])> {
    let mut depth = 0;
    let is_word = |token| is_outside_brackets(&mut depth, token) && words.contains(&token.word());
    let (before, rest) = tokens.split_at(tokens.iter().position(is_word)?);
    rest.split_first().map(|(word, after)| (before, word.word(), after))
}

/// What is between the brackets, if the tokens are one bracketed group.
pub fn inside(tokens: &[Token]) -> Option<&[Token]> {
    match tokens {
        [_, inner @ .., _] if pieces(tokens).nth(1).is_none() => Some(inner),
        _ => None,
    }
}

fn is_outside_brackets(depth: &mut usize, token: &Token) -> bool {
    match token.word() {
        "(" | "[" | "{" => *depth += 1,
        ")" | "]" | "}" => *depth = depth.saturating_sub(1),
        _ => {}
    }
    *depth == 0
}
