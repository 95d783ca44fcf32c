//! What an assertion claims, in a form that survives reformatting and the renaming of locals.

use std::collections::BTreeSet;

use super::locals::Locals;
use crate::syntax::Node;
use crate::syntax::token::{Token, inside, pieces, split};

/// How many names are followed to their values, for one operand.
const MAX_LOOKUPS: usize = 40;
/// Names that only build or convert a value, or are keywords.
const NOISE: &[&str] = &[
    "Arrays",
    "String",
    "TypeMatcher",
    "as",
    "asList",
    "as_ref",
    "as_str",
    "async",
    "await",
    "byte",
    "clone",
    "const",
    "equals",
    "final",
    "from",
    "func",
    "function",
    "int",
    "int64",
    "into",
    "isA",
    "lambda",
    "let",
    "list",
    "move",
    "mut",
    "new",
    "of",
    "return",
    "self",
    "string",
    "this",
    "to_owned",
    "to_string",
    "to_vec",
    "tuple",
    "unwrap",
    "var",
    "vec",
];
const OPERATORS: &[&str] = &["-", "+", "*", "/", "%", "|", "..", "!"];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Relation {
    Equal,
    /// The subject, or the predicate that is expected of it, is true.
    Holds,
    Raises,
    /// Any other relation, by the name of its matcher or operator.
    Other(String),
    /// One row of a table of cases.
    Case,
    /// The call of a helper that asserts.
    Helper,
    /// The test runs without an error, which is all that a test without assertions claims.
    Runs,
    /// True whatever the code does.
    Vacuous,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Claim {
    pub relation: Relation,
    pub is_negated: bool,
    pub expected: Vec<Token>,
    /// The names and literals that go into the value under test.
    pub subject: BTreeSet<Token>,
    /// The literals written in the assertion itself, both inputs and expected values.
    pub literals: BTreeSet<Token>,
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    /// Every local is followed to its value.
    Subject,
    /// Only plain data is followed. What comes from a table is compared row by row instead.
    Expected,
}

/// Builds claims from tokens, resolving names as they are bound at one place in a file.
#[derive(Clone, Copy)]
pub struct ClaimReader<'a> {
    pub locals: &'a Locals<'a>,
    pub place: Node<'a>,
}

impl<'a> ClaimReader<'a> {
    pub fn claim(
        self,
        relation: Relation,
        is_negated: bool,
        subject: &[Token],
        expected: &[Token],
    ) -> Claim {
        let literals =
            subject.iter().chain(expected).filter(|it| it.is_literal()).cloned().collect();
        let subject = self.atoms(subject, Side::Subject).into_iter().collect();
        let expected = self.atoms(expected, Side::Expected);
        Claim { relation, is_negated, expected, subject, literals }
    }

    /// The claim that two operands are equal. The one that looks more like an expected value is
    /// taken as that.
    pub fn equality(self, is_negated: bool, subject: &[Token], expected: &[Token]) -> Claim {
        let rank = |operand: &[Token]| {
            let is_named = operand.iter().any(|token| is_expected_name(token.word()));
            (is_data(operand), is_named, is_data(self.resolve(operand).0))
        };
        let (subject, expected) =
            if rank(subject) > rank(expected) { (expected, subject) } else { (subject, expected) };
        let is_vacuous = subject == expected || is_data(subject);
        self.claim(
            if is_vacuous { Relation::Vacuous } else { Relation::Equal },
            is_negated,
            subject,
            expected,
        )
    }

    /// Resolves a lone name to its value and the value's node. Other tokens are returned unchanged.
    pub fn resolve<'t>(self, tokens: &'t [Token]) -> (&'t [Token], Node<'a>)
    where
        'a: 't,
    {
        let mut names = tokens.iter().filter(|it| {
            !["&", "(", ")", ".", "iter", "self", "items", "entries", "Object"].contains(&it.word())
        });
        let lone = names.next().filter(|_| names.next().is_none());
        let binding = lone.and_then(|name| self.locals.lookup(name.word(), self.place));
        binding.and_then(|it| Some((it.tokens(), it.value?))).unwrap_or((tokens, self.place))
    }

    /// A claim for each row of a table, with where the table is written and the row's tokens.
    pub fn cases(self, table: &[Token]) -> Vec<(Claim, Node<'a>, Vec<Token>)> {
        let (table, place) = self.resolve(table);
        if !self.locals.spend(table.len()) {
            return Vec::new();
        }
        let is_list =
            |piece: &&[Token]| piece.first().is_some_and(|it| ["[", "{"].contains(&it.word()));
        let list = pieces(table).filter(is_list).last().or_else(|| pieces(table).last());
        let rows = split(list.and_then(inside).unwrap_or(table), &[","]);
        rows.into_iter()
            .filter_map(|row| Some((Self { place, ..self }.case(row)?, place, row.to_vec())))
            .collect()
    }

    pub fn case(self, row: &[Token]) -> Option<Claim> {
        let mut claim = self.claim(Relation::Case, false, &[], &without_label(row));
        claim.literals = claim.expected.iter().filter(|it| it.is_literal()).cloned().collect();
        (!claim.expected.is_empty()).then_some(claim)
    }

    /// The tokens that carry meaning, with locals replaced by their values.
    fn atoms(self, tokens: &[Token], side: Side) -> Vec<Token> {
        let mut atoms = Vec::new();
        let mut lookups = 0;
        let mut pending = vec![(tokens, 0, self.place)];
        while let Some((tokens, index, place)) = pending.pop()
            && self.locals.spend(1)
        {
            let Some(token) = tokens.get(index) else { continue };
            let word_at =
                |index: Option<usize>| index.and_then(|it| tokens.get(it)).map_or("", Token::word);
            let (before, word, after) =
                (word_at(index.checked_sub(1)), token.word(), word_at(Some(index + 1)));
            let is_label = token.is_name() && [":", "="].contains(&after);
            let is_member = [".", "::"].contains(&before);
            let binding = (token.is_name() && !is_member && !is_label)
                .then(|| self.locals.lookup(word, place))
                .flatten();
            let is_field_of_case = after == "."
                && binding.is_some_and(|it| it.value.is_none())
                && side == Side::Expected;
            pending.push((tokens, index + if is_field_of_case { 3 } else { 1 }, place));
            if let Some(binding) = binding {
                let is_followed = || {
                    side == Side::Subject
                        || (after != "[" && (is_expected_name(word) || is_data(binding.tokens())))
                };
                if let Some(value) =
                    binding.value.filter(|_| lookups < MAX_LOOKUPS && is_followed())
                {
                    lookups += 1;
                    pending.push((binding.tokens(), 0, value));
                }
            } else if token.is_literal()
                || (OPERATORS.contains(&word) && !NOISE.contains(&before))
                || (token.is_name()
                    && !is_label
                    && ![".", "::"].contains(&after)
                    && !NOISE.contains(&word))
            {
                atoms.push(token.clone());
            }
        }
        atoms
    }
}

/// A row without the field that only names it.
fn without_label(row: &[Token]) -> Vec<Token> {
    let is_label = |index: usize| {
        let key = index.checked_sub(2).and_then(|it| row.get(it..index));
        matches!(key, Some([key, sign]) if [":", "="].contains(&sign.word())
            && ["name", "desc", "description", "id", "title"].contains(&key.word().to_lowercase().as_str()))
    };
    row.iter()
        .enumerate()
        .filter(|(index, _)| !is_label(*index))
        .map(|(_, token)| token.clone())
        .collect()
}

/// Whether the tokens spell out a value, rather than compute one.
fn is_data(tokens: &[Token]) -> bool {
    let followers = tokens.iter().skip(1).map(Token::word).chain([""]);
    tokens.iter().any(|token| token.is_literal() || ["[", "{"].contains(&token.word()))
        && tokens.iter().zip(followers).all(|(token, next)| {
            !token.is_name()
                || NOISE.contains(&token.word())
                || [":", "="].contains(&next)
                || ["Some", "Ok", "Err"].contains(&token.word())
        })
}

fn is_expected_name(name: &str) -> bool {
    ["want", "expected", "Expected", "EXPECTED"].iter().any(|word| name.contains(word))
}
