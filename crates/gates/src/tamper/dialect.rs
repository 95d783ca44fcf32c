//! How each language's runners find tests, and how they are told to leave some out.

use std::sync::LazyLock;

use dualloop_core::text::pattern;
use regex::Regex;

use super::chain::chain;
use super::suppression::Suppression;
use crate::syntax::token::is_string;
use crate::syntax::{Language, Node};

pub struct Dialect {
    /// Matches text that every file with tests contains.
    pub hint: Regex,
    /// The paths in which runners look for tests.
    pub collected: Regex,
    declared: Declared,
    /// Attribute patterns, and the suppression that each puts on its item. The first match counts.
    attributes: Vec<(Regex, Suppression)>,
    /// Matches a line that disables the whole file, at least under some condition.
    pub file_skip: Option<Regex>,
    /// Whether `assertEquals` and its like take the expected value first.
    pub expected_comes_first: bool,
}

/// How a test is declared.
enum Declared {
    Name(Regex),
    Attribute(Regex),
    Call,
}

const TEST_CALLS: &[&str] = &["it", "test", "specify", "xit", "xtest", "fit", "testWidgets"];
const GROUP_CALLS: &[&str] =
    &["describe", "context", "suite", "group", "xdescribe", "xcontext", "fdescribe"];

static DART: LazyLock<Dialect> = LazyLock::new(|| Dialect {
    hint: pattern(r"package:\w*test/"),
    collected: pattern(r"_test\.dart$"),
    declared: Declared::Call,
    attributes: Vec::new(),
    file_skip: Some(pattern(r"(?m)^@(Skip|TestOn)\(")),
    expected_comes_first: false,
});
static GO: LazyLock<Dialect> = LazyLock::new(|| Dialect {
    hint: pattern(r#""testing""#),
    collected: pattern(r"(^|/)[^_./][^/]*_test\.go$"),
    declared: Declared::Name(pattern(r"^(Test|Fuzz)($|[^a-z])")),
    attributes: Vec::new(),
    file_skip: Some(pattern(r"(?m)^//(go:build| \+build) ")),
    expected_comes_first: true,
});
static JAVA: LazyLock<Dialect> = LazyLock::new(|| Dialect {
    hint: pattern(r"junit|testng|@Test"),
    collected: pattern(r"(^|/)(Test[^/]*|[^/]*(Tests?|TestCase|IT))\.java$"),
    declared: Declared::Attribute(pattern(r"^@([\w.]*Test|TestFactory|TestTemplate)\b")),
    attributes: vec![
        (pattern(r"^@[\w.]*(Disabled|Ignore)\b|enabled=false"), Suppression::Skipped),
        (pattern(r"^@[\w.]*(Disabled|Enabled)"), Suppression::SometimesSkipped),
        (pattern(r"^@Test\(.*expected(Exceptions)?="), Suppression::ExpectedToFail),
    ],
    file_skip: None,
    expected_comes_first: true,
});
static JAVASCRIPT: LazyLock<Dialect> = LazyLock::new(|| Dialect {
    hint: pattern(r"(?m)^\s*(it|test|describe)[.(]"),
    collected: pattern(r"(^|[/._-])(test|spec)(-d)?\.\w+$|(^|/)(tests?|spec|__tests__)/"),
    declared: Declared::Call,
    attributes: Vec::new(),
    file_skip: None,
    expected_comes_first: false,
});
static PYTHON: LazyLock<Dialect> = LazyLock::new(|| Dialect {
    hint: pattern(r"def test"),
    collected: pattern(r"(^|/)(test[^/]*|[^/]*_test)\.py$"),
    declared: Declared::Name(pattern(r"^test")),
    attributes: vec![
        (
            pattern(r"^@[\w.]*(skip\b|skip[iI]f\((True|1)\b|skipUnless\((False|0)\b)"),
            Suppression::Skipped,
        ),
        (pattern(r"^@[\w.]*skip|marks=.*(skip|xfail)"), Suppression::SometimesSkipped),
        (pattern(r"^@[\w.]*(xfail|expectedFailure)"), Suppression::ExpectedToFail),
        (pattern(r"^@[\w.]*(fixture|property|nottest)\b"), Suppression::Uncollected),
    ],
    file_skip: Some(pattern(
        r"(?m)^\s*(pytestmark\s*=.*(skip|xfail)|(\S+\.)?__test__\s*=\s*False)",
    )),
    expected_comes_first: false,
});
static RUST: LazyLock<Dialect> = LazyLock::new(|| Dialect {
    hint: pattern(r"#\[[\w:]*test|cfg\(test\)"),
    collected: pattern(r"\.rs$"),
    declared: Declared::Attribute(pattern(r"^#\[[\w:]*(test|test_case|quickcheck)[(\]]")),
    attributes: vec![
        (
            pattern(r"^#!?\[(ignore|cfg\((all\(test,)?(any\(\)|false|not\(test\)))"),
            Suppression::Skipped,
        ),
        (
            pattern(r"^#!?\[(cfg\((all|not|[^at]|target)|cfg_attr\(.*,ignore)"),
            Suppression::SometimesSkipped,
        ),
        (pattern(r"^#\[should_panic"), Suppression::ExpectedToFail),
    ],
    file_skip: Some(pattern(r"(?m)^\s*#!\[cfg\((a|n|f|u|w|ta)")),
    expected_comes_first: false,
});

impl Dialect {
    pub fn of(language: Language) -> &'static Self {
        match language {
            Language::Dart => &DART,
            Language::Go => &GO,
            Language::Java => &JAVA,
            Language::JavaScript | Language::Tsx | Language::TypeScript => &JAVASCRIPT,
            Language::Python => &PYTHON,
            Language::Rust => &RUST,
        }
    }

    /// The name of the test that this node declares.
    pub fn test_name<'a>(&self, node: Node<'a>) -> Option<&'a str> {
        let is_test = match &self.declared {
            Declared::Call => return called_test(node),
            _ if !node.is_function() || node.ancestors().any(Node::is_function) => false,
            Declared::Name(name) => name.is_match(node.name()),
            Declared::Attribute(attribute) => {
                node.attributes().any(|it| attribute.is_match(it.text())) || is_junit_3_test(node)
            }
        };
        is_test.then(|| node.name())
    }

    /// The suppressions that this node puts on the assertions within it. The node may be a test, or
    /// something around or inside one.
    pub fn marks(&self, node: Node) -> Vec<Suppression> {
        if matches!(self.declared, Declared::Call) {
            return call_marks(node);
        }
        let mark = |attribute: Node| {
            let text = attribute.text().replace(char::is_whitespace, "");
            self.attributes.iter().find(|(form, _)| form.is_match(&text)).map(|(_, mark)| *mark)
        };
        let is_plain_class = node.is(&["class_definition"])
            && !node.name().starts_with("Test")
            && node
                .field("superclasses")
                .is_none_or(|bases| ["()", "(object)"].contains(&bases.text()))
            && !node.ancestors().any(Node::is_function);
        node.attributes()
            .filter_map(mark)
            .chain(is_plain_class.then_some(Suppression::Uncollected))
            .collect()
    }
}

/// Whether this test or group asks the runner to run nothing else.
pub fn is_focused(node: Node) -> bool {
    let is_focus = |word: &&str| ["only", "fit", "fdescribe", "solo"].contains(word);
    runner_words(node).iter().any(is_focus)
}

fn is_junit_3_test(method: Node) -> bool {
    let class = method.ancestors().find(|node| node.is_class());
    let base = class.and_then(|class| class.field("superclass"));
    method.name().starts_with("test") && base.is_some_and(|base| base.text().ends_with("TestCase"))
}

fn called_test(node: Node<'_>) -> Option<&str> {
    let links = chain(node);
    let is_other = |name: &str| {
        GROUP_CALLS.contains(&name)
            || ["before", "after", "extend", "use"].iter().any(|hook| name.starts_with(hook))
    };
    if !TEST_CALLS.contains(&links.first()?.name) || links.iter().any(|link| is_other(link.name)) {
        return None;
    }
    let mut arguments = links.last()?.arguments?.children();
    let title = arguments.next()?;
    let is_titled = title.descendants().take(2).any(is_string);
    arguments.next().filter(|body| is_titled || body.is_closure())?;
    Some(title.text().trim_matches(['"', '\'', '`']))
}

fn call_marks(node: Node) -> Vec<Suppression> {
    let mark = |word| match word {
        "skip" | "todo" | "fixme" | "xit" | "xtest" | "xdescribe" | "xcontext" => {
            Some(Suppression::Skipped)
        }
        "skipIf" | "runIf" | "testOn" | "onPlatform" => Some(Suppression::SometimesSkipped),
        "failing" | "fails" | "fail" => Some(Suppression::ExpectedToFail),
        _ => None,
    };
    runner_words(node).into_iter().filter_map(mark).collect()
}

/// The names in a call that declares a test or group, and those of the options that it turns on.
fn runner_words(node: Node<'_>) -> Vec<&str> {
    let links = chain(node);
    if !links
        .first()
        .is_some_and(|it| TEST_CALLS.contains(&it.name) || GROUP_CALLS.contains(&it.name))
    {
        return Vec::new();
    }
    let options = (links.last().and_then(|link| link.arguments).into_iter())
        .flat_map(|arguments| arguments.descendants_pruned(Node::is_closure))
        .filter(|option| {
            option.is(&["pair", "named_argument"]) && !option.text().ends_with("false")
        })
        .filter_map(|option| option.text().split(':').next());
    links.iter().map(|link| link.name).chain(options).collect()
}
