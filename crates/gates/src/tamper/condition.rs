//! Parses a condition, such as `a == 1 && !b`, into claims.

use super::claim::{Claim, ClaimReader, Relation};
use crate::syntax::token::{Token, inside, pieces, split, split_once};

pub const COMPARISONS: &[&str] = &["==", "===", "!=", "!==", "is", "in", "<", "<=", ">", ">="];

/// The claims that a condition is true, or that it is false.
pub fn truth(reader: ClaimReader, condition: &[Token], is_negated: bool) -> Vec<Claim> {
    let (all, any) =
        if is_negated { (["||", "or"], ["&&", "and"]) } else { (["&&", "and"], ["||", "or"]) };
    let claim = |mut part: &[Token]| {
        if split_once(part, &any).is_some() {
            let settles = if is_negated { "false" } else { "true" };
            if split(part, &any).iter().any(|it| matches!(it, [only] if only.word() == settles)) {
                return reader.claim(Relation::Vacuous, false, part, &[]);
            }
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

pub fn comparison(
    reader: ClaimReader,
    left: &[Token],
    operator: &str,
    right: &[Token],
    is_negated: bool,
) -> Claim {
    let other = |name: &str, is_negated, subject, expected| {
        reader.claim(Relation::Other(name.into()), is_negated, subject, expected)
    };
    let is_size =
        |it: &Token| ["len", "length", "size", "count", "Count", "Length"].contains(&it.word());
    let is_never_negative = (left.first().is_some_and(is_size)
        || left.iter().rfind(|it| it.is_name()).is_some_and(is_size))
        && !left.iter().any(|it| it.word() == "-");
    let says_not_negative = operator == if is_negated { "<" } else { ">=" };
    match operator {
        _ if is_never_negative
            && says_not_negative
            && matches!(right, [it] if it.word() == "0") =>
        {
            reader.claim(Relation::Vacuous, false, left, right)
        }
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

pub fn containment(
    reader: ClaimReader,
    whole: &[Token],
    part: &[Token],
    is_negated: bool,
) -> Claim {
    reader.claim(Relation::Other("contain".into()), is_negated, whole, part)
}

/// The claim for a condition with no operator. Its last name is the predicate, and the rest is the
/// subject.
fn predicate(reader: ClaimReader, condition: &[Token], is_negated: bool) -> Claim {
    let pieces: Vec<_> = pieces(condition).collect();
    let [receiver @ .., [name], arguments] = pieces.as_slice() else {
        let is_false = matches!(condition, [only] if ["false", "0", "null"].contains(&only.word()));
        let is_constant = condition.iter().all(Token::is_literal);
        let relation = if is_constant && is_false != is_negated {
            // It fails wherever it is reached, as after a call that must raise.
            return reader.claim(Relation::Raises, false, &[], &[]);
        } else if is_constant {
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
pub fn strip_parentheses(mut tokens: &[Token]) -> &[Token] {
    while let Some(inner) =
        inside(tokens).filter(|_| tokens.first().is_some_and(|it| it.word() == "("))
    {
        tokens = inner;
    }
    tokens
}
