//! Parses the assertions of shell tests: `[ … ]`, `grep`, `diff`, and those of bats and shUnit2.

use super::assertion::helper;
use super::claim::{Claim, ClaimReader, Relation};
use super::condition::{comparison, containment};
use super::matcher::{Meaning, is_assertion, matcher, meaning};
use crate::syntax::Node;
use crate::syntax::token::{Token, tokens, unquote};

pub fn read<'a>(reader: ClaimReader<'a>) -> Option<(Vec<Claim>, &'a str)> {
    let node = Some(reader.place).filter(|it| it.is(&["command", "test_command"]))?;
    let parent = node.parent()?;
    let is_guard = node.role() == Some("condition") && parent.children().any(is_failure);
    // A condition only steers the script, unless its branch fails the test.
    let is_used = |it: Node| it.is(&["command_substitution"]) || it.role() == Some("condition");
    if !is_guard && std::iter::once(node).chain(node.ancestors()).any(is_used) {
        return None;
    }
    let is_negated = parent.is(&["negated_command"]) != is_guard;
    let (name, words) = match node.kind() {
        "test_command" => ("test", words_of_test(node.children().next()?)),
        _ => (
            node.name(),
            Vec::from_iter(
                node.children().skip_while(|it| it.role() != Some("name")).skip(1).map(operand),
            ),
        ),
    };
    let all = || words.concat();
    let claim = match (name, &words[..]) {
        ("test", [left, operator, right]) => {
            let [Token::Text(operator)] = &operator[..] else { return None };
            let is_pattern = matches!(right.first(), Some(Token::Text(it)) if it.contains('*'));
            match operator.as_str() {
                "||" | "&&" | "-o" | "-a" => {
                    reader.claim(Relation::Other(operator.clone()), is_negated, &all(), &all())
                }
                _ if is_pattern || operator == "=~" => containment(reader, left, right, is_negated),
                "=" | "-eq" => comparison(reader, left, "==", right, is_negated),
                "-ne" => comparison(reader, left, "!=", right, is_negated),
                "-lt" => comparison(reader, left, "<", right, is_negated),
                "-le" => comparison(reader, left, "<=", right, is_negated),
                "-gt" => comparison(reader, left, ">", right, is_negated),
                "-ge" => comparison(reader, left, ">=", right, is_negated),
                other => comparison(reader, left, other, right, is_negated),
            }
        }
        ("test", [flag, rest @ ..]) => {
            reader.claim(Relation::Holds, is_negated, &rest.concat(), flag)
        }
        ("grep" | "diff" | "cmp", _)
            if !parent.is(&["pipeline"]) || parent.children().last() == Some(node) =>
        {
            let piped = if parent.is(&["pipeline"]) { tokens(parent) } else { Vec::new() };
            reader.claim(Relation::Other(name.into()), is_negated, &[piped, all()].concat(), &all())
        }
        (_, [.., left, right])
            if matches!(meaning(&matcher(name).0), Some(Meaning::Comparison("==")))
                && is_assertion(name) =>
        {
            reader.equality(matcher(name).1, left, right)
        }
        _ if is_assertion(name) => helper(reader, name, &all()),
        _ => return None,
    };
    Some((vec![claim], name))
}

/// The arguments of a command that calls one of the script's functions.
pub fn arguments(command: Node) -> Vec<Token> {
    command.children().filter(|it| it.role() == Some("argument")).flat_map(operand).collect()
}

/// Whether the node makes the test fail, or marks it as failed.
pub fn is_failure(node: Node) -> bool {
    let fails = |it: Node| match it.kind() {
        "command" if ["exit", "return"].contains(&it.name()) => {
            it.field("argument").is_some_and(|status| status.text() != "0")
        }
        "command" => ["false", "die", "not_ok"].contains(&it.name()) || it.name().contains("fail"),
        "variable_declarator" => true,
        _ => false,
    };
    node.role() != Some("condition") && node.descendants().any(fails)
}

/// Whether the node's failure is ignored, as in `[ … ] || true`.
pub fn is_ignored(node: Node, parent: Node) -> bool {
    let fallback = parent.children().nth(1).filter(|it| *it != node && parent.is(&["list"]));
    fallback.is_some_and(|it| it.previous().is_some_and(|it| it.kind() == "||") && !is_failure(it))
}

fn words_of_test(expression: Node) -> Vec<Vec<Token>> {
    let parts = expression.descendants_pruned(|it| it != expression).skip(1);
    parts.map(operand).collect()
}

/// A word as a literal, unless something is expanded in it.
fn operand(word: Node) -> Vec<Token> {
    match word.text().contains(['$', '`']) && !word.is(&["string"]) {
        true => tokens(word).into_iter().filter(|it| !matches!(it, Token::Symbol(_))).collect(),
        false => vec![Token::Text(unquote(&format!("'{}'", word.text().replace(['"', '\''], ""))))],
    }
}
