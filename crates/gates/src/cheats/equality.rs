//! Finds an equality that ignores the other side, and so satisfies any assertion.

use std::sync::LazyLock;

use dualloop_core::base::finding::SourceLine;
use dualloop_core::text::pattern;
use regex::Regex;

use super::ProductFile;
use crate::syntax::Node;
use crate::syntax::token::{Token, tokens};

/// The heading of a function that assertions call to compare.
static HEADING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(\b(__eq__|__ne__|__contains__|fn eq|[eE]quals?|isEqual|eql\?|asymmetricMatch)|(def|func|operator) *==)(\(| *\(| \w+$)",
    )
});
static ASSIGNED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(__eq__|asymmetricMatch)\W+(lambda[\w ,*]*: *True|\([\w ,]*\) *=> *true)\b")
});

pub fn find(file: &ProductFile) -> Vec<SourceLine> {
    let nodes = file.tree.iter().flat_map(|tree| tree.root().descendants());
    let is_changed = |it: &Node| {
        let first = it.line() - 1;
        file.added
            .range(first..first + it.text().lines().count())
            .any(|&index| !file.line(index).is_empty())
    };
    let functions =
        nodes.filter(|it| it.is_function() && is_changed(it) && ignores_other_side(*it));
    let assigned = file.added_lines().filter(|(_, line)| ASSIGNED.is_match(line)).map(|it| it.0);
    functions.map(|it| it.line() - 1).chain(assigned).map(|index| file.quote(index)).collect()
}

fn ignores_other_side(function: Node) -> bool {
    let Some(body) = function.field("body").or_else(|| function.children().last()) else {
        return false;
    };
    let heading = &function.text()[..body.bytes().start - function.bytes().start];
    if !HEADING.is_match(heading.trim_end()) {
        return false;
    }
    let own = ["self", "this", "return", "end", "true", "false", "null", "pass"];
    let body: Vec<_> =
        tokens(body).into_iter().filter(|it| !matches!(it, Token::Text(_))).collect();
    let has = |word: &str| body.iter().any(|it| it.word() == word);
    let in_heading =
        |name: &str| heading.split(|c: char| !c.is_alphanumeric() && c != '_').any(|it| it == name);
    let reads_parameter =
        body.iter().any(|it| it.is_name() && !own.contains(&it.word()) && in_heading(it.word()));
    let words: Vec<_> = body.iter().map(Token::word).collect();
    let answer = if heading.contains("__ne__") { "false" } else { "true" };
    let mut returned = words.windows(3).filter(|it| it[0] == "return");
    let always_agrees = has("return")
        && words.ends_with(&["return", answer]) | words.ends_with(&[answer, ";", "}"])
        && !has("raise")
        && !has("throw")
        && returned.all(|it| it[1] == answer);
    let is_absorbed =
        words.windows(2).any(|it| matches!(it, ["or" | "||", "true"] | ["true", "or" | "||"]));
    has(answer) && !reads_parameter || always_agrees || is_absorbed
}
