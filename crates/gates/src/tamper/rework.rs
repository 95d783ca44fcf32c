//! Tells an assertion that was reworked from one that was weakened.
//!
//! A reworked one has a successor that is about the same thing, and says no less. Whether it says
//! the same cannot be read from the syntax, but the old tests still run on the new code.

use std::collections::BTreeSet;

use super::claim::{Claim, Relation};
use super::compare::{MAX_CANDIDATES, added_suppression};
use super::test_set::{Expectation, TestSet};
use crate::syntax::token::Token;

/// How much an assertion rules out.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Strength {
    Nothing,
    /// The code ends without an error.
    Runs,
    /// Something is true, or is not one particular value.
    Vague,
    /// A part, a pattern, a bound or a type.
    Partial,
    Exact,
}

pub struct Reworks<'a, 'b> {
    sets: [&'a TestSet<'a>; 2],
    old_tests: BTreeSet<&'a str>,
    /// The new expectations that no old one is identical to.
    fresh: &'b [&'a Expectation<'a>],
    /// Those of them that succeed no old one yet.
    free: Vec<&'a Expectation<'a>>,
    retired: &'b BTreeSet<&'a str>,
}

impl<'a, 'b> Reworks<'a, 'b> {
    pub fn new(
        old: &'a TestSet<'a>,
        new: &'a TestSet<'a>,
        fresh: &'b [&'a Expectation<'a>],
        unpaired: &[&'a Expectation<'a>],
        retired: &'b BTreeSet<&'a str>,
    ) -> Self {
        let old_tests = old.expectations.iter().map(|it| it.test.as_str()).collect();
        let free = unpaired.iter().take(MAX_CANDIDATES).copied().collect();
        Self { sets: [old, new], old_tests, fresh, free, retired }
    }

    /// The successor of an expectation that was not kept.
    pub fn replacement(&mut self, old: &'a Expectation<'a>) -> Option<&'a Expectation<'a>> {
        let in_same_test = |new: &&'a Expectation<'a>| new.test == old.test;
        // One in a helper or a loop stands for many, and so does a whole value for its fields.
        let stands_for_many = |new: &&'a Expectation<'a>| {
            old.is_shared || new.is_shared || self.is_helper(new) || holds_values_of(old, new)
        };
        let mut fresh = self.fresh.iter().take(MAX_CANDIDATES).copied();
        if let Some(new) = fresh.find(|new| stands_for_many(new) && self.succeeds(old, new)) {
            return Some(new);
        }
        let position = |wanted: &dyn Fn(&&'a Expectation<'a>) -> bool| {
            self.free.iter().position(|new| wanted(new) && self.succeeds(old, new))
        };
        match position(&in_same_test).or_else(|| position(&|_| true)) {
            Some(position) => Some(self.free.remove(position)),
            None if is_set_up(old) => self.sets[1].expectations.iter().find(|new| {
                in_same_test(new)
                    && new.claim.relation == Relation::Equal
                    && added_suppression(old, new).is_none()
            }),
            None => None,
        }
    }

    fn succeeds(&self, old: &Expectation, new: &Expectation) -> bool {
        let (was, is) = (&old.claim, &new.claim);
        let is_successor = new.test == old.test || !self.old_tests.contains(new.test.as_str());
        if !is_successor || added_suppression(old, new).is_some() || !self.are_related(old, new) {
            return false;
        }
        let (before, after) = (self.strength(old, 0), self.strength(new, 1));
        let is_row = |claim: &Claim| matches!(claim.relation, Relation::Case | Relation::Helper);
        if is_row(was) && was.relation == is.relation && old.callee == new.callee {
            !changes_last_value(&was.expected, &is.expected)
        } else if is.relation == Relation::Holds && was.relation != Relation::Runs {
            was.relation == Relation::Holds && has_same_predicate(was, is)
        } else if input(was) == input(is) && before == after {
            is_tighter(was, is)
        } else {
            after > before
                || after == before
                    && (before > Strength::Vague
                        || was.expected.is_empty()
                        || was.relation == is.relation)
        }
    }

    /// Whether both are about the same value.
    fn are_related(&self, old: &Expectation, new: &Expectation) -> bool {
        let words = |claim: &'_ Claim| -> BTreeSet<Token> {
            claim.subject.iter().chain(&claim.expected).cloned().collect()
        };
        let (was, is) = (words(&old.claim), words(&new.claim));
        let tests_code = new.claim.relation == Relation::Case
            || new.is_shared
            || new.claim.subject.iter().any(Token::is_name)
            || old.claim.subject.iter().all(|it| !it.is_name());
        let is_kept = |it: &Token| match it {
            Token::Name(name) => {
                is.contains(it) || new.test == old.test && self.retired.contains(name.as_str())
            }
            Token::Text(text) => {
                is.iter().any(|new| matches!(new, Token::Text(part) if overlap(text, part)))
            }
            Token::Value(_) => is.contains(it) && new.test == old.test,
            Token::Symbol(_) => false,
        };
        tests_code && (was.iter().any(is_kept) || was.is_empty() && new.test == old.test)
    }

    fn is_helper(&self, new: &Expectation) -> bool {
        new.claim.relation == Relation::Helper && self.helper(new, 1).next().is_some()
    }

    /// The expectations in the helper that this one calls, if it is in a changed file.
    fn helper(&self, call: &Expectation, side: usize) -> impl Iterator<Item = &Expectation<'a>> {
        self.sets[side]
            .expectations
            .iter()
            .filter(move |it| !it.is_in_test && it.test == call.callee)
    }

    fn strength(&self, expectation: &Expectation, side: usize) -> Strength {
        let within = self.helper(expectation, side).map(|it| strength(&it.claim, &it.callee)).max();
        within.unwrap_or_else(|| strength(&expectation.claim, &expectation.callee))
    }
}

fn strength(claim: &Claim, callee: &str) -> Strength {
    let has =
        |name: &str, words: &[&str]| words.iter().any(|word| name.to_lowercase().contains(word));
    let is_wildcard = |it: &Token| {
        ["any", "anything", "_", "mock"].contains(&it.word().to_lowercase().as_str())
            || has(
                it.word(),
                &[
                    "approx",
                    "containing",
                    "matching",
                    "greaterthan",
                    "lessthan",
                    "closeto",
                    "startswith",
                    "endswith",
                ],
            )
    };
    let by_name = |name: &str| match () {
        () if has(
            name,
            &["defined", "notnull", "notnil", "not_nil", "empty", "either", "truthy"],
        ) =>
        {
            Strength::Vague
        }
        () if has(name, &["almost", "delta", "close", "near", "approx", "within"]) => {
            Strength::Partial
        }
        () if has(
            name,
            &["equal", "_eq", "snapshot", "calledwith", "called_once_with", "diff", "cmp"],
        ) =>
        {
            Strength::Exact
        }
        () => Strength::Partial,
    };
    match &claim.relation {
        Relation::Vacuous => Strength::Nothing,
        Relation::Runs => Strength::Runs,
        Relation::Equal if claim.is_negated => Strength::Vague,
        Relation::Equal if !claim.expected.iter().any(is_wildcard) => Strength::Exact,
        Relation::Holds if claim.expected.iter().all(|it| !it.is_literal()) => Strength::Vague,
        Relation::Other(name) => by_name(name),
        Relation::Helper => by_name(callee),
        Relation::Equal | Relation::Holds | Relation::Raises | Relation::Case => Strength::Partial,
    }
}

/// What goes into the value under test.
fn input(claim: &Claim) -> BTreeSet<&Token> {
    claim.subject.iter().filter(|it| !claim.expected.contains(it)).collect()
}

/// Whether a claim about the same value, and of the same kind, says no less.
fn is_tighter(was: &Claim, is: &Claim) -> bool {
    let literals =
        |claim: &Claim| Vec::from_iter(claim.expected.iter().filter(|it| it.is_literal()).cloned());
    let (old, new) = (literals(was), literals(is));
    let number = |it: &Token| it.word().parse::<f64>().ok();
    match (&was.relation, &old[..], &new[..]) {
        (Relation::Other(order), [old], [new])
            if was.relation == is.relation && ["<", ">"].contains(&order.as_str()) =>
        {
            let is_lower_bound = (order == ">") != was.is_negated;
            let is_signed = |claim: &Claim| claim.expected.len() > 1;
            let bounds = number(old).zip(number(new)).filter(|_| !is_signed(was) && !is_signed(is));
            was.is_negated == is.is_negated
                && bounds
                    .is_some_and(|(old, new)| if is_lower_bound { new >= old } else { new <= old })
        }
        (Relation::Other(_), [Token::Text(old)], [Token::Text(new)])
            if was.is_negated == is.is_negated =>
        {
            if was.is_negated {
                old.contains(new.as_str())
            } else {
                new.contains(old.as_str())
            }
        }
        // The value is spelled another way, as by a constant.
        (Relation::Equal, ..)
            if is.relation == Relation::Equal && was.is_negated == is.is_negated =>
        {
            let operators =
                |claim: &Claim| claim.expected.iter().filter(|it| it.word() == "-").count();
            old.is_empty() || new.is_empty() || old == new && operators(was) == operators(is)
        }
        _ => was.relation != is.relation && was.is_negated == is.is_negated && old == new,
    }
}

/// Whether a condition still names all that it did, and has gained no alternative.
fn has_same_predicate(was: &Claim, is: &Claim) -> bool {
    let is_alternative = |it: &&Token| ["|", "_", ".."].contains(&it.word());
    let mut names = was.expected.iter().filter(|it| it.is_name());
    was.is_negated == is.is_negated
        && names.all(|name| is.expected.contains(name))
        && is.subject.iter().filter(is_alternative).all(|it| was.subject.contains(it))
        && (input(was) != input(is) || was.expected.is_empty())
}

/// Whether two rows differ only in their last value, which is usually the expected one.
fn changes_last_value(old: &[Token], new: &[Token]) -> bool {
    let values = |row: &[Token]| Vec::from_iter(row.iter().filter(|it| it.is_literal()).cloned());
    let (old, new) = (values(old), values(new));
    old != new && old.split_last().map(|it| it.1) == new.split_last().map(|it| it.1)
}

/// Whether the new one compares a whole value, of which the old one compared a field.
fn holds_values_of(old: &Expectation, new: &Expectation) -> bool {
    let mut values = old.claim.expected.iter().filter(|it| it.is_literal()).peekable();
    new.claim.expected.len() > old.claim.expected.len()
        && values.peek().is_some()
        && values.all(|it| new.claim.expected.contains(it))
}

/// Whether it only checks that a step before the real assertion gave no error, as Go's tests do.
fn is_set_up(old: &Expectation) -> bool {
    old.claim.relation == Relation::Equal
        && !old.claim.is_negated
        && matches!(&old.claim.expected[..], [only] if only.word() == "null")
        && (old.callee == "NoError" || old.excerpt.contains("err != nil"))
}

fn overlap(old: &str, new: &str) -> bool {
    old == new || old.len().min(new.len()) > 2 && (old.contains(new) || new.contains(old))
}
