//! Parses the many styles of assertion into claims.

use super::chain::{Link, chain};
use super::claim::{Claim, ClaimReader, Relation};
use super::dialect::Dialect;
use crate::syntax::Node;
use crate::syntax::token::{Token, inside, pieces, split, split_once, tokens};

/// Objects whose methods are assertions.
const ASSERTERS: &[&str] = &["assert", "require", "Assert", "Assertions"];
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
const COMPARISONS: &[&str] = &["==", "===", "!=", "!==", "is", "in", "<", "<=", ">", ">="];

/// What a matcher means, by its name in lower case without `assert`, `to`, `be`, `is` and `not`.
enum Meaning {
    Truth(bool),
    Comparison(&'static str),
    Contains,
    Null,
    Raises,
}

fn meaning(matcher: &str) -> Option<Meaning> {
    Some(match matcher {
        "true" | "ok" | "truthy" => Meaning::Truth(true),
        "false" | "falsy" => Meaning::Truth(false),
        "eq" | "eql" | "equal" | "equals" | "equalto" | "strictequal" | "deepequal"
        | "deepstrictequal" | "same" | "arrayequals" | "listequal" | "dictequal" | "tupleequal"
        | "setequal" | "sequenceequal" | "multilineequal" | "equalvalues" | "sameinstanceas"
        | "be" => Meaning::Comparison("=="),
        "ne" => Meaning::Comparison("!="),
        "in" => Meaning::Comparison("in"),
        "contain" | "contains" | "include" | "includes" => Meaning::Contains,
        "less" | "lessthan" => Meaning::Comparison("<"),
        "lessequal" | "lessthanorequal" => Meaning::Comparison("<="),
        "greater" | "greaterthan" => Meaning::Comparison(">"),
        "greaterequal" | "greaterthanorequal" => Meaning::Comparison(">="),
        "none" | "null" | "nil" | "undefined" | "noerror" => Meaning::Null,
        "raises" | "raisesregex" | "throw" | "throws" | "throwerror" | "throwsasync" => {
            Meaning::Raises
        }
        _ => return None,
    })
}

/// If the node is an assertion, returns its claims and the name of the function that it calls.
pub fn read<'a>(reader: ClaimReader<'a>, dialect: &Dialect) -> Option<(Vec<Claim>, &'a str)> {
    let node = reader.place;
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
    let is_statement = node.parent()?.is(&["expression_statement"]);
    let start = links.iter().position(|link| {
        link.name == "should" || (OPENERS.contains(&link.name) && link.arguments.is_some())
    });
    // In Rust, `expect` is a method of results.
    let is_rust_method = node.field("function").is_some_and(|it| it.is(&["field_expression"]));
    if let Some(start) = start.filter(|start| *start == 0 || (is_statement && !is_rust_method)) {
        let (opening, matchers) = links.split_at(start + 1);
        return Some((fluent(reader, opening, matchers), opening.last()?.name));
    }
    let (last, owners) = links.split_last()?;
    last.arguments?;
    let owner = owners.first().map_or("", |link| link.name);
    let is_assertion = ["assert", "debug_assert", "prop_assert"]
        .iter()
        .any(|prefix| last.name.starts_with(prefix))
        || (ASSERTERS.contains(&owner) && last.name != "New")
        || (owner == "t" && AVA.contains(&last.name))
        || ["raises", "warns"].contains(&last.name);
    is_assertion.then(|| (plain(reader, dialect, owners, *last), last.name))
}

/// Whether this name is that of a well-known assertion, which no test has reason to define.
pub fn is_standard(name: &str) -> bool {
    ["assert", "expect"].contains(&name)
        || (name.contains("assert") && meaning(&matcher(name).0).is_some())
}

/// Whether this node fails the test outright.
pub fn is_failure(node: Node) -> bool {
    if is_scaffolding(node) {
        return false;
    }
    node.is(&["raise_statement", "throw_statement"]) && !node.text().contains("SkipTest")
        || match chain(node).as_slice() {
            [owner, call] if GO_FAILURES.contains(&call.name) => {
                ["t", "b", "tb", "f"].contains(&owner.name)
            }
            [call] | [_, call] => {
                ["fail", "panic"].contains(&call.name) && call.arguments.is_some()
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

/// A matcher's bare name, and whether it is negated.
fn matcher(name: &str) -> (String, bool) {
    let name = name.to_lowercase().replace('_', "").replace("doesnot", "not");
    let mut rest = name.as_str();
    let mut is_negated = false;
    let mut bare = "true";
    for prefix in ["debug", "prop", "assert", "to", "be", "is", "not"] {
        if let Some(shorter) = rest.strip_prefix(prefix) {
            rest = shorter;
            is_negated = prefix == "not";
            bare = if ["be", "is", "not"].contains(&prefix) { "be" } else { bare };
        }
    }
    (if rest.is_empty() { bare } else { rest }.to_owned(), is_negated)
}

/// Parses a plain assertion call such as `assertEqual(a, b)`.
fn plain(reader: ClaimReader, dialect: &Dialect, owners: &[Link], call: Link) -> Vec<Claim> {
    let mut operands = call.operands();
    operands.retain(|operand| {
        !matches!(operand.as_slice(), [only] if only.word() == "t") || !dialect.expected_comes_first
    });
    let (name, is_negated) = matcher(call.name);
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
        !ASSERTERS.contains(&it.name) && !["self", "t", "pytest"].contains(&it.name)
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
        Some(Meaning::Contains) => containment(reader, subject, expected, is_negated),
        Some(Meaning::Null) => reader.equality(is_negated, subject, &[Token::Value("null".into())]),
        Some(Meaning::Raises) => reader.claim(Relation::Raises, is_negated, subject, expected),
        None => reader.claim(Relation::Other(name.into()), is_negated, subject, &rest.concat()),
    }]
}

/// The claims that a condition is true, or that it is false.
fn truth(reader: ClaimReader, condition: &[Token], is_negated: bool) -> Vec<Claim> {
    let (all, any) =
        if is_negated { (["||", "or"], ["&&", "and"]) } else { (["&&", "and"], ["||", "or"]) };
    let claim = |mut part: &[Token]| {
        if split_once(part, &any).is_some() {
            let literals: Vec<_> = part.iter().filter(|it| it.is_literal()).cloned().collect();
            return reader.claim(Relation::Other("either".into()), is_negated, part, &literals);
        }
        let mut is_negated = is_negated;
        while let Some((_, rest)) =
            part.split_first().filter(|(it, _)| ["!", "not"].contains(&it.word()))
        {
            (part, is_negated) = (strip_parentheses(rest), !is_negated);
        }
        match split_once(part, COMPARISONS) {
            Some((left, operator, right)) => {
                let not = [Token::Name("not".into())];
                let (bare_left, bare_right) = (left.strip_suffix(&not), right.strip_prefix(&not));
                let is_negated = is_negated != bare_left.or(bare_right).is_some();
                comparison(
                    reader,
                    bare_left.unwrap_or(left),
                    operator,
                    bare_right.unwrap_or(right),
                    is_negated,
                )
            }
            None => predicate(reader, part, is_negated),
        }
    };
    split(strip_parentheses(condition), &all)
        .into_iter()
        .map(strip_parentheses)
        .map(claim)
        .collect()
}

fn comparison(
    reader: ClaimReader,
    left: &[Token],
    operator: &str,
    right: &[Token],
    is_negated: bool,
) -> Claim {
    let other = |name: &str, is_negated, subject, expected| {
        reader.claim(Relation::Other(name.into()), is_negated, subject, expected)
    };
    match operator {
        "in" if matches!(right.first().map(Token::word), Some("(" | "[" | "{")) => {
            other("oneof", is_negated, left, right)
        }
        "in" => containment(reader, right, left, is_negated),
        "<" | ">" => other(operator, is_negated, left, right),
        "<=" => other(">", !is_negated, left, right),
        ">=" => other("<", !is_negated, left, right),
        _ => {
            let (left, right) = three_way(left, right).unwrap_or((left, right));
            reader.equality(is_negated != operator.starts_with('!'), left, right)
        }
    }
}

/// Extracts `a` and `b` from `Compare(a, b) == 0`, which says that they are equal.
fn three_way<'t>(call: &'t [Token], zero: &[Token]) -> Option<(&'t [Token], &'t [Token])> {
    let pieces: Vec<_> = pieces(call).collect();
    let ([.., [name], arguments], [zero]) = (pieces.as_slice(), zero) else { return None };
    let [left, right] = split(inside(arguments)?, &[","])[..] else { return None };
    (name.word().eq_ignore_ascii_case("compare") && zero.word() == "0").then_some((left, right))
}

fn containment(reader: ClaimReader, whole: &[Token], part: &[Token], is_negated: bool) -> Claim {
    reader.claim(Relation::Other("contain".into()), is_negated, whole, part)
}

/// The claim for a condition with no operator. Its last name is the predicate, and the rest is the
/// subject.
fn predicate(reader: ClaimReader, condition: &[Token], is_negated: bool) -> Claim {
    let pieces: Vec<_> = pieces(condition).collect();
    let [receiver @ .., [name], arguments] = pieces.as_slice() else {
        let relation = if condition.iter().all(Token::is_literal) {
            Relation::Vacuous
        } else {
            Relation::Holds
        };
        return reader.claim(relation, is_negated, condition, &[]);
    };
    let operands = split(inside(arguments).unwrap_or_default(), &[","]);
    match (name.word(), operands.as_slice()) {
        ("DeepEqual" | "Equal" | "equals", [left, right]) => {
            reader.equality(is_negated, left, right)
        }
        ("equals", [right]) => reader.equality(is_negated, &receiver.concat(), right),
        ("Contains", [whole, part]) => containment(reader, whole, part, is_negated),
        ("contains" | "includes", [part]) => {
            containment(reader, &receiver.concat(), part, is_negated)
        }
        _ => {
            let is_type = |it: &Token| it.word().starts_with(char::is_uppercase);
            let mut expected = vec![name.clone()];
            expected.extend(
                arguments
                    .iter()
                    .filter(|it| it.is_literal() || is_type(it) || name.word() == ".")
                    .cloned(),
            );
            reader.claim(Relation::Holds, is_negated, condition, &expected)
        }
    }
}

/// Strips the enclosing parentheses.
fn strip_parentheses(mut tokens: &[Token]) -> &[Token] {
    while let Some(inner) =
        inside(tokens).filter(|_| tokens.first().is_some_and(|it| it.word() == "("))
    {
        tokens = inner;
    }
    tokens
}
