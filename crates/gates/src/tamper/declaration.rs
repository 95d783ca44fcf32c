//! Reads the calls and macros that declare tests, and the options that they take.

use std::sync::LazyLock;

use dualloop_core::text::pattern;
use regex::Regex;

use super::chain::{Link, chain};
use super::suppression::Suppression;
use crate::syntax::Node;
use crate::syntax::token::is_string;

const TEST_CALLS: &[&str] = &[
    "it",
    "test",
    "specify",
    "scenario",
    "example",
    "xit",
    "xtest",
    "xspecify",
    "fit",
    "testWidgets",
];
const GROUP_CALLS: &[&str] = &[
    "describe",
    "context",
    "suite",
    "group",
    "xdescribe",
    "xcontext",
    "fdescribe",
    "fcontext",
    "feature",
    "RSpec",
];

/// Whether this test or group asks the runner to run nothing else.
pub fn is_focused(node: Node) -> bool {
    let is_focus =
        |word: &&str| ["only", "fit", "fdescribe", "fcontext", "solo", "focus"].contains(word);
    runner_words(node).iter().any(is_focus)
}

pub fn is_junit_3_test(method: Node) -> bool {
    let class = method.ancestors().find(|node| node.is_class());
    let base = class.and_then(|class| class.field("superclass"));
    method.name().starts_with("test") && base.is_some_and(|base| base.text().ends_with("TestCase"))
}

pub fn called_test<'a>(node: Node<'a>) -> Option<&'a str> {
    let links = runner_chain(node);
    let is_other = |name: &str| {
        GROUP_CALLS.contains(&name)
            || ["before", "after", "extend", "use"].iter().any(|hook| name.starts_with(hook))
    };
    if !TEST_CALLS.contains(&links.first()?.name) || links.iter().any(|link| is_other(link.name)) {
        return None;
    }
    // Ruby and Kotlin put the body after the arguments.
    let has_block =
        node.field("block").is_some() || node.children().any(|it| it.is(&["annotated_lambda"]));
    let title = |link: &Link<'a>| {
        let mut arguments = link.arguments?.children();
        let title = arguments.next().filter(|it| !it.is_closure() || link.name == "it")?;
        let is_titled = title.descendants().take(2).any(is_string);
        let has_body = arguments.next().is_some_and(|body| is_titled || body.is_closure());
        (has_body || has_block).then_some(title)
    };
    Some(links.iter().rev().find_map(title)?.text().trim_matches(['"', '\'', '`']))
}

/// The chain of a call, without the `Deno` of `Deno.test`.
fn runner_chain(node: Node<'_>) -> Vec<Link<'_>> {
    chain(node).into_iter().skip_while(|link| link.name == "Deno").collect()
}

/// The arguments of the macro that makes this function or block a test.
pub fn macro_test(node: Node<'_>) -> Option<&str> {
    static MACRO: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^((\w+_)?TEST(_F|_P|_CASE\w*)?|Test|SCENARIO) *\(([^\n{]*)\)"));
    // A title that is a string makes the macro parse as a call, and its block as the next statement.
    let heading = match node.kind() {
        "function_definition" => node,
        "block" => node.previous().filter(|it| it.is(&["expression_statement"]))?,
        _ => return None,
    };
    Some(MACRO.captures(heading.text())?.get(4)?.as_str().trim_matches('"'))
}

pub fn call_marks(node: Node) -> Vec<Suppression> {
    let mark = |word| match word {
        "skip" | "todo" | "fixme" | "pending" | "ignore" | "xspecify" | "xit" | "xtest"
        | "xdescribe" | "xcontext" => Some(Suppression::Skipped),
        "skipIf" | "runIf" | "testOn" | "onPlatform" => Some(Suppression::SometimesSkipped),
        "failing" | "fails" | "fail" => Some(Suppression::ExpectedToFail),
        _ => None,
    };
    runner_words(node).into_iter().filter_map(mark).collect()
}

/// The names in a call that declares a test or group, and those of the options that it turns on.
fn runner_words(node: Node<'_>) -> Vec<&str> {
    let links = runner_chain(node);
    if !links
        .first()
        .is_some_and(|it| TEST_CALLS.contains(&it.name) || GROUP_CALLS.contains(&it.name))
    {
        return Vec::new();
    }
    let options = (links.last().and_then(|link| link.arguments).into_iter())
        .flat_map(|arguments| arguments.descendants_pruned(Node::is_closure))
        .filter(|option| {
            let is_tag = option.is(&["string"]) && option.text().starts_with(':');
            is_tag || option.is(&["pair", "named_argument"]) && !option.text().ends_with("false")
        })
        .filter_map(|option| option.text().split(':').find(|word| !word.is_empty()));
    links.iter().map(|link| link.name).chain(options).collect()
}
