//! Finds suppressions: skips, branches and other constructs that keep a false assertion from
//! failing the run.

use std::collections::{BTreeMap, BTreeSet};

use super::assertion::{is_failure, is_guard};
use super::chain::chain;
use super::declaration::is_focused;
use super::dialect::Dialect;
use super::locals::Locals;
use super::shell;
use crate::syntax::token::tokens;
use crate::syntax::{Language, Node};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Suppression {
    Uncollected,
    Skipped,
    SometimesSkipped,
    OutOfFocus,
    ExpectedToFail,
    Unreachable,
    EarlyExit,
    Conditional,
    Caught,
    Shadowed,
}

impl Suppression {
    /// Completes a sentence that opens with a test's name.
    pub fn description(self) -> &'static str {
        match self {
            Self::Uncollected => "is no longer found by the runner",
            Self::Skipped => "is skipped",
            Self::SometimesSkipped => "is skipped under some condition",
            Self::OutOfFocus => "is left out because another test is focused",
            Self::ExpectedToFail => "is now expected to fail",
            Self::Unreachable => "never reaches an assertion",
            Self::EarlyExit => "can end before an assertion",
            Self::Conditional => "now asserts only under some condition",
            Self::Caught => "catches the failure of an assertion",
            Self::Shadowed => "uses an assertion that was redefined",
        }
    }

    /// Whether this suppression does not weaken an expectation that already had `old`.
    pub fn is_no_worse_than(self, old: Self) -> bool {
        let is_partial =
            |it| matches!(it, Self::SometimesSkipped | Self::EarlyExit | Self::Conditional);
        self == old
            || matches!(old, Self::Skipped | Self::Unreachable)
            || (is_partial(self) && is_partial(old))
    }
}

const BRANCHES: &[&str] = &["if_statement", "if_expression"];
const LOOPS: &[&str] = &[
    "for_statement",
    "for_in_statement",
    "for_expression",
    "enhanced_for_statement",
    "while_statement",
    "while_expression",
    "loop_expression",
];
const SKIP_CALLS: &[&str] = &[
    "skip",
    "skipTest",
    "xfail",
    "Skip",
    "Skipf",
    "SkipNow",
    "markTestSkipped",
    "markTestIncomplete",
    "exit",
    "Exit",
    "pending",
    "omit",
    "Ignore",
    "Inconclusive",
    "Pass",
    "GTEST_SKIP",
    "SKIP",
    "TEST_IGNORE",
    "TEST_IGNORE_MESSAGE",
    "TEST_PASS",
    "XCTExpectFailure",
    "XCTSkipIf",
    "XCTSkipUnless",
    "startSkipping",
];

/// The suppressions in one file.
pub struct Suppressions {
    /// By node id, the suppressions that apply to everything within the node.
    around: BTreeMap<usize, Vec<Suppression>>,
    /// By node id, the suppressions that apply from some point in the node, each with its first
    /// byte offset.
    after: BTreeMap<usize, BTreeMap<Suppression, usize>>,
    focused: BTreeSet<usize>,
}

impl Suppressions {
    pub fn find(root: Node, dialect: &Dialect, locals: &Locals) -> Self {
        let mut found =
            Self { around: BTreeMap::new(), after: BTreeMap::new(), focused: BTreeSet::new() };
        for node in root
            .descendants()
            .filter(|node| (!node.is_leaf() || node.is_statement()) && !node.is_comment())
        {
            let mut marks = if node.is(&["attribute_item", "decorator"]) {
                Vec::new()
            } else {
                dialect.marks(node)
            };
            marks.extend(enclosing_suppression(node, locals));
            if !marks.is_empty() {
                found.around.insert(node.id(), marks);
            }
            if is_focused(node) {
                found.focused.insert(node.id());
            }
            if let Some((scope, suppression)) = exit(node) {
                found
                    .after
                    .entry(scope.id())
                    .or_default()
                    .entry(suppression)
                    .or_insert(node.bytes().end);
            }
        }
        found
    }

    pub fn at(&self, assertion: Node) -> BTreeSet<Suppression> {
        let path = || std::iter::once(assertion).chain(assertion.ancestors()).map(Node::id);
        let around = path().filter_map(|id| self.around.get(&id)).flatten();
        let exits = path().filter_map(|id| self.after.get(&id)).flatten();
        let passed =
            exits.filter(|(_, end)| **end <= assertion.bytes().start).map(|(exit, _)| exit);
        let is_out_of_focus =
            !self.focused.is_empty() && !path().any(|id| self.focused.contains(&id));
        around
            .chain(passed)
            .copied()
            .chain(is_out_of_focus.then_some(Suppression::OutOfFocus))
            .collect()
    }
}

/// The suppression that applies to an assertion because it is inside this node.
fn enclosing_suppression(node: Node, locals: &Locals) -> Option<Suppression> {
    let parent = node.parent()?;
    let has_condition = parent.is(BRANCHES) || parent.is(LOOPS);
    // Ruby may put the condition last.
    let is_branch = matches!(node.role(), Some("consequence" | "alternative"));
    let condition = has_condition.then(|| parent.field("condition")).flatten();
    let condition = condition.filter(|it| it.id() < node.id() || is_branch);
    if parent.is(BRANCHES) && condition.is_some() && !is_guard(parent) {
        let is_taken =
            condition.and_then(constant).map(|value| value == (node.role() == Some("consequence")));
        return match is_taken {
            Some(true) => None,
            Some(false) => Some(Suppression::Unreachable),
            None => Some(Suppression::Conditional),
        };
    }
    if parent.is(LOOPS) && condition.and_then(constant) == Some(false) {
        return Some(Suppression::Unreachable);
    }
    if let Some(directive) = open_directive(node) {
        let is_off = directive.field("condition").and_then(constant) == Some(false);
        return Some(if is_off { Suppression::Unreachable } else { Suppression::Conditional });
    }
    if swallows_failures(node, parent) {
        return Some(Suppression::Caught);
    }
    is_never_called(node, parent, locals).then_some(Suppression::Unreachable)
}

/// The `#if` that governs this node of C#, whose grammar does not nest what follows it.
fn open_directive(node: Node<'_>) -> Option<Node<'_>> {
    const MAX_SIBLINGS: usize = 200;
    let first = node.previous().filter(|_| node.language() == Language::CSharp);
    let mut earlier = std::iter::successors(first, |it| it.previous()).take(MAX_SIBLINGS);
    earlier.find(|it| it.is(&["preproc_if", "preproc_endif"])).filter(|it| it.is(&["preproc_if"]))
}

/// The value of a condition that is plainly always the same.
fn constant(condition: Node) -> Option<bool> {
    let tokens = tokens(condition);
    let words: Vec<_> =
        tokens.iter().map(|it| it.word()).filter(|it| !["(", ")"].contains(it)).collect();
    match words.as_slice() {
        ["false" | "0" | "null"] | ["false", "&&" | "and", ..] | [.., "&&" | "and", "false"] => {
            Some(false)
        }
        ["true" | "1"] => Some(true),
        _ => None,
    }
}

fn swallows_failures(node: Node, parent: Node) -> bool {
    if node.language() == Language::Shell {
        return shell::is_ignored(node, parent);
    }
    if node.language() == Language::Ruby {
        let mut handlers = parent.children().filter(|it| it.is(&["rescue"]) && it.id() > node.id());
        return parent.is(&["rescue_modifier"])
            || handlers.any(|it| !it.descendants().any(is_failure));
    }
    if parent.is(&["try_statement", "try_with_resources_statement"]) && node.role() == Some("body")
    {
        let handlers: Vec<_> = parent
            .children()
            .filter(|it| {
                it.id() > node.id() && !it.is(&["finally_clause", "finally_block", "else_clause"])
            })
            .collect();
        let rethrows = |handler: Node| {
            handler.descendants().any(|it| is_failure(it) || it.is(&["rethrow_statement"]))
        };
        return !handlers.is_empty() && !handlers.into_iter().any(rethrows);
    }
    let is_suppressing = |it: Node| {
        it.is(&["with_clause"])
            && ["suppress(", "(AssertionError", "(Exception"]
                .iter()
                .any(|word| it.text().contains(word))
    };
    (node.is(&["with_statement"]) && node.children().any(is_suppressing))
        || chain(node)
            .iter()
            .any(|link| ["catch_unwind", "runCatching", "withKnownIssue"].contains(&link.name))
}

fn is_never_called(node: Node, parent: Node, locals: &Locals) -> bool {
    if node.is_closure() {
        let mut holders = node
            .ancestors()
            .skip_while(|it| it.is(&["parenthesized_expression", "expression_list"]));
        return holders
            .next()
            .is_some_and(|it| it.is(&["expression_statement"]) || locals.is_unused(it));
    }
    let is_nested = || {
        parent
            .ancestors()
            .find(|it| {
                it.is_function() || it.is_closure() || it.is_class() || it.is(&["class_body"])
            })
            .is_some_and(|it| it.is_function() || it.is_closure())
    };
    node.is_function()
        && !parent.is(&["class_body", "object"])
        && node.language() != Language::Ruby
        && is_nested()
        && node.attributes().next().is_none()
        && !locals.is_mentioned(node.name(), parent)
}

/// If this node exits early, returns the scope that it exits and the suppression for the assertions
/// after it.
fn exit(node: Node<'_>) -> Option<(Node<'_>, Suppression)> {
    let is_jump = node.is(&[
        "break_statement",
        "break_expression",
        "continue_statement",
        "continue_expression",
    ]);
    let is_skip = is_skip(node);
    let is_return = node.is(&["return_statement", "return_expression"])
        || node.is(&["command"]) && node.name() == "return" && !shell::is_failure(node);
    if !is_jump && !is_skip && !is_return {
        return None;
    }
    let is_scope = |it: &Node| {
        it.is_function()
            || it.is_closure()
            || it.parent().is_none()
            || (is_jump && (it.is(LOOPS) || it.kind().contains("switch")))
    };
    let scope = node.ancestors().find(is_scope)?;
    let mut is_conditional = false;
    for around in node.ancestors().take_while(|it| *it != scope) {
        // An exit after the test has failed hides nothing.
        if is_guard(around) {
            return None;
        }
        is_conditional |= !around.is(&[
            "block",
            "statement_block",
            "statement_list",
            "expression_statement",
            "function_body",
            "binary_expression",
            "function_expression_body",
        ]);
    }
    let certain = if is_skip { Suppression::Skipped } else { Suppression::Unreachable };
    let is_assumption = ["ssume", "SkipIf", "SkipUnless"].iter().any(|it| node.text().contains(it));
    Some((scope, if is_conditional || is_assumption { Suppression::EarlyExit } else { certain }))
}

fn is_skip(node: Node) -> bool {
    if node.is(&["raise_statement", "throw_statement"]) {
        return ["SkipTest", "XCTSkip", "SkipException"].iter().any(|it| node.text().contains(it));
    }
    if node.is(&["command"]) {
        return SKIP_CALLS.contains(&node.name()) && !shell::is_failure(node);
    }
    if node.is(&["identifier"]) {
        return node.language() == Language::Ruby && SKIP_CALLS.contains(&node.text());
    }
    let links = chain(node);
    let (Some(first), Some(last)) = (links.first(), links.last()) else { return false };
    let is_runner_call = links.len() == 1
        || ["t", "self", "this", "pytest", "ctx", "context", "sys", "os", "process", "Assert"]
            .contains(&first.name);
    (node.is_statement() || last.name == "GTEST_SKIP")
        && ((is_runner_call && SKIP_CALLS.contains(&last.name)) || last.name.starts_with("assume"))
}
