//! How each language's runners find tests, and how they are told to leave some out.

use std::sync::LazyLock;

use dualloop_core::text::pattern;
use regex::Regex;

use super::declaration::{call_marks, called_test, is_junit_3_test, macro_test};
use super::suppression::Suppression;
use crate::syntax::{Language, Node};

pub struct Dialect {
    /// Matches text that every file with tests contains.
    pub hint: Regex,
    /// The paths in which runners look for tests.
    pub collected: Regex,
    declared: Vec<Declared>,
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
    /// By a macro of a C or C++ framework, as in `TEST(Calc, Adds) { … }`.
    Macro,
}

static C: LazyLock<Dialect> = LazyLock::new(|| Dialect {
    hint: pattern(r"(?m)^(\w+_)?TEST\w*\("),
    collected: pattern(r"\.(c|cc|cpp|cxx|h|hh|hpp)$"),
    declared: vec![Declared::Macro, Declared::Name(pattern(r"^test(_|[A-Z])"))],
    attributes: Vec::new(),
    file_skip: Some(pattern(r"(?m)^# *define +NDEBUG\b")),
    expected_comes_first: false,
});
static C_SHARP: LazyLock<Dialect> = LazyLock::new(|| Dialect {
    hint: pattern(r"\[(Fact|Theory|Test)"),
    collected: pattern(r"\.cs$"),
    declared: vec![Declared::Attribute(pattern(
        r"^\w*(Fact|Theory|Test|TestCase|TestCaseSource|TestMethod)\b",
    ))],
    attributes: vec![(
        pattern(r"^(Ignore|Explicit)\b|[(,](Skip|Ignore|Explicit)\w*="),
        Suppression::Skipped,
    )],
    file_skip: None,
    expected_comes_first: true,
});
static DART: LazyLock<Dialect> = LazyLock::new(|| Dialect {
    hint: pattern(r"package:\w*test/"),
    collected: pattern(r"_test\.dart$"),
    declared: vec![Declared::Call],
    attributes: Vec::new(),
    file_skip: Some(pattern(r"(?m)^@(Skip|TestOn)\(")),
    expected_comes_first: false,
});
static GO: LazyLock<Dialect> = LazyLock::new(|| Dialect {
    hint: pattern(r#""testing""#),
    collected: pattern(r"(^|/)[^_./][^/]*_test\.go$"),
    declared: vec![Declared::Name(pattern(r"^(Test|Fuzz)($|[^a-z])"))],
    attributes: Vec::new(),
    file_skip: Some(pattern(r"(?m)^//(go:build| \+build) ")),
    expected_comes_first: true,
});
static JAVA: LazyLock<Dialect> = LazyLock::new(|| Dialect {
    hint: pattern(r"junit|testng|@Test"),
    collected: pattern(r"(^|/)(Test[^/]*|[^/]*(Tests?|TestCase|IT))\.java$"),
    declared: vec![Declared::Attribute(pattern(r"^@([\w.]*Test|TestFactory|TestTemplate)\b"))],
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
    declared: vec![Declared::Call],
    attributes: Vec::new(),
    file_skip: None,
    expected_comes_first: false,
});
static KOTLIN: LazyLock<Dialect> = LazyLock::new(|| Dialect {
    hint: pattern(r"@Test|kotest"),
    collected: pattern(r"\.kt$"),
    declared: vec![Declared::Attribute(pattern(r"^@([\w.]*Test|TestFactory)\b")), Declared::Call],
    attributes: JAVA.attributes.clone(),
    file_skip: None,
    expected_comes_first: true,
});
static PHP: LazyLock<Dialect> = LazyLock::new(|| Dialect {
    hint: pattern(r"extends \w*TestCase"),
    collected: pattern(r"Test\.php$"),
    declared: vec![
        Declared::Name(pattern(r"^test")),
        Declared::Attribute(pattern(r"^[\w\\]*Test$|@test\b")),
        Declared::Call,
    ],
    attributes: vec![(pattern(r"^[\w\\]*Requires"), Suppression::SometimesSkipped)],
    file_skip: None,
    expected_comes_first: true,
});
static PYTHON: LazyLock<Dialect> = LazyLock::new(|| Dialect {
    hint: pattern(r"def test"),
    collected: pattern(r"(^|/)(test[^/]*|[^/]*_test)\.py$"),
    declared: vec![Declared::Name(pattern(r"^test"))],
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
static RUBY: LazyLock<Dialect> = LazyLock::new(|| Dialect {
    hint: pattern(r"(?m)^(RSpec\.)?describe |< (Minitest::|Test::Unit)"),
    collected: pattern(r"(^|/)(test_[^/]*|[^/]*_(test|spec)|test|spec_(?:[^h/][^/]*))\.rb$"),
    declared: vec![Declared::Name(pattern(r"^test_")), Declared::Call],
    attributes: Vec::new(),
    file_skip: None,
    expected_comes_first: true,
});
static RUST: LazyLock<Dialect> = LazyLock::new(|| Dialect {
    hint: pattern(r"#\[[\w:]*test|cfg\(test\)"),
    collected: pattern(r"\.rs$"),
    declared: vec![Declared::Attribute(pattern(r"^#\[[\w:]*(test|test_case|quickcheck)[(\]]"))],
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

static SHELL: LazyLock<Dialect> = LazyLock::new(|| Dialect {
    hint: pattern(r"(?m)^@test "),
    collected: pattern(r"\.(bash|bats|sh)$"),
    declared: vec![Declared::Name(pattern(r"^(@test |test[_A-Z])"))],
    attributes: Vec::new(),
    file_skip: Some(pattern(r"(?m)^# bats \w+_tags=.*bats:focus")),
    expected_comes_first: true,
});
static SWIFT: LazyLock<Dialect> = LazyLock::new(|| Dialect {
    hint: pattern(r"import (XCTest|Testing)\b"),
    collected: pattern(r"\.swift$"),
    declared: vec![Declared::Name(pattern(r"^test")), Declared::Attribute(pattern(r"^@Test\b"))],
    attributes: vec![
        (pattern(r"\.(disabled|enabled)\(if:"), Suppression::SometimesSkipped),
        (pattern(r"\.disabled\("), Suppression::Skipped),
    ],
    file_skip: None,
    expected_comes_first: false,
});

impl Dialect {
    pub fn of(language: Language) -> &'static Self {
        match language {
            Language::C | Language::Cpp => &C,
            Language::CSharp => &C_SHARP,
            Language::Dart => &DART,
            Language::Go => &GO,
            Language::Java => &JAVA,
            Language::JavaScript | Language::Tsx | Language::TypeScript => &JAVASCRIPT,
            Language::Kotlin => &KOTLIN,
            Language::Php => &PHP,
            Language::Python => &PYTHON,
            Language::Ruby => &RUBY,
            Language::Rust => &RUST,
            Language::Shell => &SHELL,
            Language::Swift => &SWIFT,
        }
    }

    /// The name of the test that this node declares.
    pub fn test_name<'a>(&self, node: Node<'a>) -> Option<&'a str> {
        let is_outermost_function =
            || node.is_function() && !node.ancestors().any(Node::is_function);
        self.declared.iter().find_map(|declared| {
            let is_test = match declared {
                Declared::Call => return called_test(node),
                Declared::Macro => return macro_test(node),
                _ if !is_outermost_function() => false,
                Declared::Name(name) => name.is_match(node.name()),
                Declared::Attribute(attribute) => {
                    let comment = node.previous().filter(|it| it.is_comment());
                    node.attributes().chain(comment).any(|it| attribute.is_match(it.text()))
                        || is_junit_3_test(node)
                }
            };
            is_test.then(|| node.name().trim_start_matches("@test ").trim_matches(['"', '\'', '`']))
        })
    }

    /// The suppressions that this node puts on the assertions within it. The node may be a test, or
    /// something around or inside one.
    pub fn marks(&self, node: Node) -> Vec<Suppression> {
        let own = self.declared.iter().flat_map(|declared| match declared {
            Declared::Call => call_marks(node),
            Declared::Macro => {
                let is_off = |name: &str| {
                    ["DISABLED_", "[.", "[!", "skip("].iter().any(|it| name.contains(it))
                };
                Vec::from_iter(
                    macro_test(node).filter(|it| is_off(it)).map(|_| Suppression::Skipped),
                )
            }
            Declared::Name(_) | Declared::Attribute(_) => Vec::new(),
        });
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
        let is_private = matches!(node.language(), Language::Php | Language::Swift)
            && node.is_function()
            && node.name().starts_with("test")
            && node
                .children()
                .take(2)
                .any(|it| it.text().starts_with("private") || it.text() == "protected");
        node.attributes()
            .filter_map(mark)
            .chain(own)
            .chain((is_plain_class || is_private).then_some(Suppression::Uncollected))
            .collect()
    }
}
