//! Finds placeholders in a syntax tree: notes in comments, and unimplemented function bodies.

use std::sync::LazyLock;

use dualloop_core::base::path::RepoPath;
use dualloop_core::text::pattern;
use regex::Regex;

use super::{FileChange, Fingerprint, wording};
use crate::syntax::token::is_string;
use crate::syntax::{Node, Tree, is_test_item, is_test_path};

/// How many stubs in one file can be excused as intentional. Each costs a search for subclasses.
const MAX_EXCUSED_STUBS: usize = 500;
const MAX_EXAMPLE_LINES: usize = 200;
const THROWS: &[&str] = &["raise_statement", "throw_statement", "throw_expression"];

static NOT_IMPLEMENTED_ERROR: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^((raise|throw)\s+(new\s+)?(NotImplemented|Unimplemented)|((std|core)::)?unimplemented!)",
    )
});
static ABSTRACT_CLASS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?-u)\b(abstract|interface|ABC|ABCMeta|Protocol)\b",
        r"|class _?((Base|Abstract)\w*|\w*(Base|Mixin|Interface))\b",
    ))
});
static INTENTIONAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i-u)subclass|overrid|abstract|(must|should) (be )?implement|support|cannot|can't")
});

pub fn placeholders(
    path: &RepoPath,
    tree: &Tree,
    changes: &[FileChange],
) -> Vec<(usize, Fingerprint)> {
    let nodes = || tree.root().descendants_pruned(Node::is_comment);
    let comments = nodes().filter(|node| node.is_comment() || is_docstring(*node));
    let stubs = nodes().filter(|node| is_unimplemented(*node)).enumerate();
    let unintentional = stubs
        .filter(|(at, node)| *at >= MAX_EXCUSED_STUBS || !is_intentional(*node, path, changes));
    let bodies = unintentional.map(|(_, node)| {
        let function = node.ancestors().find(|node| node.is_function());
        (node.line(), Fingerprint::Body(function.map_or("", Node::name).into()))
    });
    comments.flat_map(notes).chain(bodies).collect()
}

fn is_docstring(node: Node) -> bool {
    node.is(&["string"]) && node.parent().is_some_and(|parent| parent.is(&["expression_statement"]))
}

fn notes(comment: Node) -> impl Iterator<Item = (usize, Fingerprint)> {
    // Examples in documentation leave code out on purpose.
    let is_documentation = is_docstring(comment)
        || ["///", "//!", "/**"].iter().any(|opening| comment.text().starts_with(opening));
    let find = if is_documentation { wording::marker } else { wording::in_comment };
    // Each line of such documentation may be a comment of its own.
    let earlier = std::iter::successors(comment.previous(), |it| it.previous());
    let earlier = earlier.take_while(|it| it.is_comment() && is_documentation);
    let mut example = wording::Example::default();
    Vec::from_iter(earlier.take(MAX_EXAMPLE_LINES))
        .iter()
        .rev()
        .for_each(|it| _ = example.holds(it.text()));
    let lines = (comment.line()..).zip(comment.text().lines());
    let hints = lines.filter(move |(_, line)| {
        !(is_documentation && example.holds(line)) && wording::is_hint(line)
    });
    hints.filter_map(move |(number, line)| Some((number, find(line)?)))
}

fn is_unimplemented(node: Node) -> bool {
    let callee = match node.kind() {
        "macro_invocation" => node.field("macro"),
        "call_expression" => node.field("function"),
        _ => None,
    };
    let callee = callee.and_then(|callee| callee.text().rsplit("::").next());
    match callee {
        Some("todo") if node.is(&["macro_invocation"]) => return true,
        Some("TODO") => return true,
        Some("panic" | "unimplemented" | "fatalError") => {}
        _ if node.is(THROWS) => {}
        _ => return false,
    }
    let message = node.descendants().find(|part| is_string(*part)).map(Node::text);
    let is_explained = message.is_some_and(|message| INTENTIONAL.is_match(message));
    let is_bare_or_alone = message.is_none() || is_whole_body(node);
    message.is_some_and(wording::says_unfinished)
        || (NOT_IMPLEMENTED_ERROR.is_match(node.text()) && is_bare_or_alone && !is_explained)
}

fn is_whole_body(node: Node) -> bool {
    let is_alone = |ancestor: Node| {
        ancestor.children().filter(|c| !c.children().any(is_docstring)).nth(1).is_none()
    };
    node.ancestors().take_while(|ancestor| !ancestor.is_function()).all(is_alone)
}

/// Whether a stub is intentional: subclasses are to override its method, or it is in a test double.
fn is_intentional(stub: Node, path: &RepoPath, changes: &[FileChange]) -> bool {
    let method = stub.ancestors().find(|node| node.is_function());
    let Some(method) = method.filter(|_| !stub.text().contains("todo!")) else { return false };
    let class = method.ancestors().find(|node| node.is_class());
    let is_test_double = (class.is_some() || method.field("receiver").is_some())
        && !method.name().starts_with("test")
        && (is_test_path(path) || method.ancestors().any(is_test_item));
    let Some(class) = class.filter(|_| !is_test_double) else { return is_test_double };
    let heading = class.text().lines().find(|line| line.contains(class.name())).unwrap_or_default();
    let mut docstrings = method.descendants().filter(|node| is_docstring(*node));
    class.is(&["trait_item"])
        || ABSTRACT_CLASS.is_match(heading)
        || method
            .attributes()
            .any(|it| it.text().contains("abstract") || it.text().ends_with("overload"))
        || docstrings.any(|docstring| INTENTIONAL.is_match(docstring.text()))
        || is_overridden(class.name(), method.name(), changes)
}

fn is_overridden(class: &str, method: &str, changes: &[FileChange]) -> bool {
    let names = |text: &str, name: &str| {
        text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name)
    };
    let extends = |line: &str| {
        let bases = line.split_once("class ").and_then(|(_, rest)| rest.split_once([' ', '(']));
        bases.is_some_and(|(_, bases)| names(bases, class))
    };
    let overrides =
        |text: &str| text.lines().skip_while(|line| !extends(line)).any(|line| names(line, method));
    !class.is_empty() && changes.iter().filter_map(|change| change.new.as_deref()).any(overrides)
}
