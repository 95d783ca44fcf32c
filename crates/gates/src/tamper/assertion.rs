//! Parses the many styles of assertion into claims.

use super::chain::{Link, chain};
use super::claim::{Claim, ClaimReader, Relation};
use super::condition::{COMPARISONS, comparison, containment, strip_parentheses, truth};
use super::dialect::Dialect;
use super::matcher::{Meaning, is_assertion, matcher, meaning};
use super::shell;
use crate::syntax::token::{Token, tokens};
use crate::syntax::{Language, Node};

/// Objects whose methods are assertions.
const ASSERTERS: &[&str] =
    &["assert", "require", "Assert", "Assertions", "CollectionAssert", "StringAssert"];
/// Calls that take the subject, and are followed by a matcher.
const OPENERS: &[&str] = &[
    "expect",
    "expectLater",
    "assertThat",
    "assertWithMessage",
    "assertThatThrownBy",
    "expectTypeOf",
];
const AVA: &[&str] = &[
    "is",
    "not",
    "deepEqual",
    "equal",
    "true",
    "false",
    "truthy",
    "falsy",
    "ok",
    "throws",
    "throwsAsync",
    "regex",
    "like",
];
const GO_FAILURES: &[&str] = &["Error", "Errorf", "Fatal", "Fatalf", "Fail", "FailNow"];

/// If the node is an assertion, returns its claims and the name of the function that it calls.
pub fn read<'a>(reader: ClaimReader<'a>, dialect: &Dialect) -> Option<(Vec<Claim>, &'a str)> {
    let node = reader.place;
    if node.language() == Language::Shell {
        return shell::read(reader);
    }
    if let Some(claims) = without_call(reader) {
        return Some((claims, ""));
    }
    if node.is(&["assert_statement"]) {
        let condition = tokens(node.children().next()?);
        return Some((truth(reader, &condition, false), ""));
    }
    if is_guard(node) {
        return Some((truth(reader, &tokens(node.field("condition")?), true), ""));
    }
    let links = chain(node);
    if is_failure(node) && !links.is_empty() && !node.ancestors().take(4).any(is_guard) {
        return Some((vec![reader.claim(Relation::Raises, false, &[], &[])], ""));
    }
    let is_statement = node.is_statement();
    let start = links.iter().position(|link| {
        ["should", "Should", "is_expected"].contains(&link.name)
            || (OPENERS.contains(&link.name) && link.arguments.is_some())
    });
    // In Rust, `expect` is a method of results.
    let is_rust_method = node.language() == Language::Rust && links.len() > 1;
    // Swift's `#expect(…)` takes a condition.
    if let ([link], Language::Swift, true) =
        (&links[..], node.language(), node.is(&["macro_invocation"]))
    {
        let operands = link.operands();
        let condition = operands.first().filter(|_| ["expect", "require"].contains(&link.name))?;
        return Some((truth(reader, condition, false), ""));
    }
    if let Some(start) = start.filter(|start| *start == 0 || (is_statement && !is_rust_method)) {
        let (opening, matchers) = links.split_at(start + 1);
        return Some((fluent(reader, opening, matchers), opening.last()?.name));
    }
    let (last, owners) = links.split_last()?;
    let is_method = ["must_", "wont_", "ShouldBe", "ShouldNot", "ShouldContain", "shouldBe"];
    if is_method.iter().any(|start| last.name.starts_with(start)) && !owners.is_empty() {
        let subject = owners.iter().flat_map(|link| link_tokens(*link)).collect();
        let (name, is_negated) = matcher(last.name);
        return Some((
            matched(reader, &name, is_negated, &[vec![subject], last.operands()].concat()),
            "",
        ));
    }
    // Kotlin's `assertThrows(…) { … }` has its last argument outside the brackets.
    let (last, owners) =
        owners.split_last().filter(|_| last.name.is_empty()).unwrap_or((last, owners));
    last.arguments?;
    let owner = owners.first().map_or("", |link| link.name);
    let is_assertion = is_assertion(last.name)
        || (ASSERTERS.contains(&owner) && last.name != "New")
        || (owner == "t" && AVA.contains(&last.name));
    is_assertion.then(|| (plain(reader, dialect, owners, *last), last.name))
}

/// Reads Kotlin's `a shouldBe b`, and its `assertThrows<E> { … }`, which parses as two comparisons.
fn without_call(reader: ClaimReader) -> Option<Vec<Claim>> {
    let node = Some(reader.place).filter(|it| it.language() == Language::Kotlin)?;
    match node.children().collect::<Vec<_>>()[..] {
        [left, word, right]
            if node.is(&["infix_expression"]) && word.text().starts_with("should") =>
        {
            let (name, is_negated) = matcher(word.text());
            Some(matched(reader, &name, is_negated, &[tokens(left), tokens(right)]))
        }
        [call, body] if node.is(&["binary_expression"]) && body.is_closure() => {
            let is_raising =
                matches!(meaning(&matcher(call.field("left")?.text()).0)?, Meaning::Raises);
            let error = tokens(call.field("right").filter(|_| is_raising)?);
            Some(vec![reader.claim(Relation::Raises, false, &tokens(body), &error)])
        }
        _ => None,
    }
}

/// Whether this name is that of a well-known assertion, which no test has reason to define.
pub fn is_standard(name: &str) -> bool {
    ["assert", "expect"].contains(&name)
        || (is_assertion(name) && meaning(&matcher(name).0).is_some())
}

/// Whether this node fails the test outright.
pub fn is_failure(node: Node) -> bool {
    if is_scaffolding(node) {
        return false;
    }
    node.is(&["raise_statement", "throw_statement"]) && !node.text().contains("Skip")
        || match chain(node).as_slice() {
            [owner, call] if GO_FAILURES.contains(&call.name) => {
                ["t", "b", "tb", "f", "Assert"].contains(&owner.name)
            }
            [call] | [_, call] => {
                ["fail", "panic", "flunk", "FAIL", "ADD_FAILURE", "XCTFail"].contains(&call.name)
                    && call.arguments.is_some()
            }
            _ => false,
        }
}

/// Whether this failure is test scaffolding rather than an assertion: Go's `panic(err)` in a
/// helper, or a `throw` in a test double that a test defines.
fn is_scaffolding(node: Node) -> bool {
    let in_test_double = || {
        let mut outside = node.ancestors().skip_while(|it| !it.is_class());
        outside.any(|it| it.is_function() || it.is_closure())
    };
    node.text() == "panic(err)"
        || (node.is(&["raise_statement", "throw_statement"]) && in_test_double())
}

/// Whether this is an `if` that fails the test.
pub fn is_guard(node: Node) -> bool {
    let body =
        node.is(&["if_statement", "if_expression"]).then(|| node.field("consequence")).flatten();
    let is_list = |it: Node| Some(it) == body || it.is(&["statement_list", "expression_statement"]);
    body.is_some_and(|body| body.descendants_pruned(|it| !is_list(it)).any(is_failure))
}

/// Parses a plain assertion call such as `assertEqual(a, b)`.
fn plain(reader: ClaimReader, dialect: &Dialect, owners: &[Link], call: Link) -> Vec<Claim> {
    let mut operands = call.operands();
    operands.retain(|operand| {
        !matches!(operand.as_slice(), [only] if only.word() == "t") || !dialect.expected_comes_first
    });
    let (name, is_negated) = matcher(call.name);
    // NUnit's `Assert.That(a, Is.Not.EqualTo(b))`.
    if let ("that", [subject, constraint, ..]) = (name.as_str(), &operands[..]) {
        return described(reader, subject, constraint, false);
    }
    if dialect.expected_comes_first {
        let arity = if matches!(meaning(&name), Some(Meaning::Comparison(_) | Meaning::Contains)) {
            2
        } else {
            1
        };
        let is_text = |operand: Option<&Vec<Token>>| {
            matches!(operand.and_then(|it| it.first()), Some(Token::Text(_)))
        };
        // JUnit 4 takes its message first.
        if meaning(&name).is_some()
            && operands.len() > arity
            && is_text(operands.first())
            && !is_text(operands.get(arity))
        {
            operands.remove(0);
        }
        if matches!(meaning(&name), Some(Meaning::Comparison("=="))) && operands.len() > 1 {
            operands.swap(0, 1);
        }
    }
    let is_on_subject = owners.first().is_some_and(|it| {
        !ASSERTERS.contains(&it.name)
            && !["self", "this", "static", "t", "pytest"].contains(&it.name)
    });
    let is_raising = matches!(meaning(&name), Some(Meaning::Raises)) || name == "warns";
    if meaning(&name).is_none() && !is_raising {
        let receiver = owners.iter().filter(|_| is_on_subject).flat_map(|it| link_tokens(*it));
        let all: Vec<_> = receiver.chain(operands.join(&Token::Symbol(",".into()))).collect();
        return vec![helper(reader, call.name, &all)];
    }
    if is_raising {
        // The exception and its message are expected; the code that raises is the subject.
        let is_expectation = |operand: &Vec<Token>| match operand.as_slice() {
            [Token::Text(_)] => name != "raises",
            tokens => {
                tokens.first().is_some_and(|it| it.word() == "match")
                    || tokens
                        .iter()
                        .rev()
                        .find(|it| it.word() != "class" && it.is_name())
                        .is_some_and(|it| {
                            ["Error", "Exception", "Warning", "Exit"]
                                .iter()
                                .any(|end| it.word().ends_with(end))
                        })
            }
        };
        let (expected, subject): (Vec<_>, Vec<_>) = operands
            .into_iter()
            .enumerate()
            .partition(|(index, it)| is_expectation(it) || (*index == 0 && name != "throws"));
        let join = |parts: Vec<(usize, Vec<Token>)>| {
            parts
                .into_iter()
                .flat_map(|(_, it)| it)
                .filter(|it| !["class", "."].contains(&it.word()))
                .collect::<Vec<_>>()
        };
        return vec![reader.claim(Relation::Raises, is_negated, &join(subject), &join(expected))];
    }
    matched(reader, &name, is_negated, &operands)
}

/// The claim for a call of a helper. The call is expected to keep its literal arguments.
pub fn helper(reader: ClaimReader, name: &str, arguments: &[Token]) -> Claim {
    let mut claim = reader.claim(Relation::Helper, false, arguments, arguments);
    claim.expected.retain(Token::is_literal);
    claim.literals.extend(claim.expected.iter().cloned());
    claim.subject.insert(Token::Name(name.into()));
    claim
}

/// Parses a fluent assertion: `expect(a).not.toBe(b)`, `a.should.equal(b)` or Dart's
/// `expect(a, b)`.
fn fluent(reader: ClaimReader, opening: &[Link], matchers: &[Link]) -> Vec<Claim> {
    let Some((opener, receiver)) = opening.split_last() else { return Vec::new() };
    let mut operands: Vec<Vec<Token>> = opener.operands();
    if !receiver.is_empty() {
        operands.insert(0, receiver.iter().flat_map(|link| link_tokens(*link)).collect());
    }
    if opener.name == "is_expected" {
        operands = vec![vec![Token::Name("subject".into())]];
    }
    if let ([verb], Some(subject)) = (matchers, operands.first())
        && ["to", "not_to", "to_not"].contains(&verb.name)
        && let Some(description) = verb.operands().first()
    {
        return described(reader, subject, description, verb.name != "to");
    }
    let Some((last, modifiers)) = matchers.split_last() else {
        return match operands.get(1).map(Vec::as_slice) {
            Some([word]) if word.word().starts_with("is") => {
                let (name, is_negated) = matcher(word.word());
                operands.truncate(1);
                matched(reader, &name, is_negated, &operands)
            }
            Some(_) => matched(reader, "eq", false, &operands),
            None => Vec::new(),
        };
    };
    if let Some(that) = modifiers.first().filter(|link| link.name == "that") {
        operands = that.operands();
    }
    operands.truncate(1);
    let is_negated = modifiers.iter().any(|link| link.name == "not");
    let calls = modifiers.iter().filter(|link| {
        link.name != "that" && link.arguments.is_some_and(|it| it.children().next().is_some())
    });
    let claims = calls.chain([last]).flat_map(|link| {
        let (name, is_negated_by_name) = matcher(link.name);
        matched(
            reader,
            &name,
            is_negated != is_negated_by_name,
            &[operands.clone(), link.operands()].concat(),
        )
    });
    claims.collect()
}

/// The claims of a matcher that is passed as a value, such as `eq(3)`, `be > 3` or `Is.Not.Null`.
fn described(
    reader: ClaimReader,
    subject: &[Token],
    mut words: &[Token],
    mut is_negated: bool,
) -> Vec<Claim> {
    while let [word, dot, rest @ ..] = words
        && dot.word() == "."
    {
        (words, is_negated) = (rest, is_negated != (word.word() == "Not"));
    }
    let Some((name, rest)) = words.split_first() else { return Vec::new() };
    if let Some((operator, bound)) =
        rest.split_first().filter(|it| COMPARISONS.contains(&it.0.word()))
    {
        return vec![comparison(reader, subject, operator.word(), bound, is_negated)];
    }
    let (name, is_negated_by_name) = matcher(name.word());
    let operands = [subject.to_vec(), strip_parentheses(rest).to_vec()];
    matched(reader, &name, is_negated != is_negated_by_name, &operands)
}

fn link_tokens(link: Link) -> impl Iterator<Item = Token> {
    let arguments = link.arguments.map(tokens).unwrap_or_default();
    std::iter::once(Token::Name(link.name.into())).chain(arguments)
}

/// The claims of a matcher whose first operand is the subject.
fn matched(
    reader: ClaimReader,
    name: &str,
    is_negated: bool,
    operands: &[Vec<Token>],
) -> Vec<Claim> {
    let Some((subject, rest)) = operands.split_first() else { return Vec::new() };
    let expected = rest.first().map(Vec::as_slice).unwrap_or_default();
    vec![match meaning(name) {
        Some(Meaning::Truth(is_true)) => return truth(reader, subject, is_negated == is_true),
        Some(Meaning::Comparison("==")) if matches!(expected, [it] if ["true", "false"].contains(&it.word())) =>
        {
            return truth(
                reader,
                subject,
                is_negated == expected.iter().any(|it| it.word() == "true"),
            );
        }
        Some(Meaning::Comparison(operator)) => {
            comparison(reader, subject, operator, expected, is_negated)
        }
        // PHPUnit and xUnit take the part first.
        Some(Meaning::Contains) if matches!(&subject[..], [only] if only.is_literal()) => {
            containment(reader, expected, subject, is_negated)
        }
        Some(Meaning::Contains) => containment(reader, subject, expected, is_negated),
        Some(Meaning::Null) => reader.equality(is_negated, subject, &[Token::Value("null".into())]),
        Some(Meaning::Raises) => reader.claim(Relation::Raises, is_negated, subject, expected),
        None => reader.claim(Relation::Other(name.into()), is_negated, subject, &rest.concat()),
    }]
}
