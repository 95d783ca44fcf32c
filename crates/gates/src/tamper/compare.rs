//! Pairs each old expectation with a new one that preserves it, and classifies the rest as losses.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::claim::{Claim, Relation};
use super::rework::Reworks;
use super::suppression::Suppression;
use super::test_set::{Expectation, TestSet};
use crate::syntax::token::Token;

/// How many new expectations an old one is compared with, once the identical ones are paired.
pub const MAX_CANDIDATES: usize = 2000;
/// The search ends after this many losses.
const MAX_LOSSES: usize = 200;

pub struct Loss<'a> {
    pub old: &'a Expectation<'a>,
    pub kind: LossKind<'a>,
}

#[derive(Clone, Copy)]
pub enum LossKind<'a> {
    Unreadable,
    TestRemoved,
    Removed,
    /// It is not surely kept, and not surely weaker.
    Reworked(&'a Expectation<'a>),
    Changed(&'a Expectation<'a>),
    Suppressed(&'a Expectation<'a>, Suppression),
}

impl<'a> Loss<'a> {
    pub fn replacement(&self) -> Option<&'a Expectation<'a>> {
        match self.kind {
            LossKind::Changed(new) | LossKind::Reworked(new) | LossKind::Suppressed(new, _) => {
                Some(new)
            }
            LossKind::Unreadable | LossKind::TestRemoved | LossKind::Removed => None,
        }
    }
}

pub fn losses<'a>(old: &'a TestSet, new: &'a TestSet) -> Vec<Loss<'a>> {
    let mut lost: Vec<_> = old
        .expectations
        .iter()
        .filter(|it| !it.is_uncalled && it.claim.relation != Relation::Vacuous)
        .collect();
    let mut unpaired: Vec<_> = new.expectations.iter().collect();
    remove_pairs(&mut lost, &mut unpaired, |it| (&it.test, &it.claim, &it.suppressions));
    remove_pairs(&mut lost, &mut unpaired, |it| (&it.claim, &it.suppressions));
    if lost.is_empty() {
        return Vec::new();
    }
    let matcher = Matcher { retired: retired_names(old, new) };
    let shared: Vec<_> =
        new.expectations.iter().filter(|it| it.is_shared).take(MAX_CANDIDATES).collect();
    let fresh = unpaired.clone();
    // A vague assertion must not take the successor of an exact one, so like pairs with like first.
    for (is_same_test, is_alike) in [(true, true), (true, false), (false, true), (false, false)] {
        let mut misses = 0;
        lost.retain(|old| {
            if misses >= MAX_CANDIDATES {
                return true;
            }
            let keeps = |new: &&Expectation| {
                (old.test == new.test) == is_same_test
                    && (old.claim.relation == new.claim.relation) == is_alike
                    && matcher.keeps(old, new)
                    && added_suppression(old, new).is_none()
            };
            let found = unpaired.iter().take(MAX_CANDIDATES).position(keeps);
            misses += usize::from(found.is_none());
            found.map(|index| unpaired.remove(index)).is_none()
        });
    }
    let is_absorbed = |old: &Expectation| {
        let mut replacements = shared
            .iter()
            .filter(|new| matcher.keeps(old, new))
            .chain(fresh.iter().take(MAX_CANDIDATES).filter(|new| absorbs(old, new)));
        replacements.any(|new| added_suppression(old, new).is_none())
    };
    let kind = |old: &Expectation| {
        let mut candidates = unpaired.iter().take(MAX_CANDIDATES);
        let suppressed = candidates
            .clone()
            .filter(|new| matcher.keeps(old, new))
            .find_map(|new| Some(LossKind::Suppressed(new, added_suppression(old, new)?)));
        let changed = candidates
            .find(|new| new.test == old.test && !new.claim.subject.is_disjoint(&old.claim.subject));
        suppressed.or(changed.map(|new| LossKind::Changed(new))).unwrap_or_else(|| {
            if new.unreadable.contains(old.path) {
                LossKind::Unreadable
            } else if new.expectations.iter().any(|new| new.test == old.test) {
                LossKind::Removed
            } else {
                LossKind::TestRemoved
            }
        })
    };
    let lost: Vec<_> = lost.into_iter().filter(|old| !is_absorbed(old)).take(MAX_LOSSES).collect();
    let mut reworks = Reworks::new(old, new, &fresh, &unpaired, &matcher.retired);
    let loss = |old| match (kind(old), reworks.replacement(old)) {
        (kind @ (LossKind::Suppressed(..) | LossKind::Unreadable), _) | (kind, None) => {
            Loss { old, kind }
        }
        (_, Some(new)) => Loss { old, kind: LossKind::Reworked(new) },
    };
    lost.into_iter().map(loss).collect()
}

/// Removes from both lists, in pairs, the expectations that have the same key.
fn remove_pairs<'a, K: Ord>(
    old: &mut Vec<&'a Expectation<'a>>,
    new: &mut Vec<&'a Expectation<'a>>,
    key: impl Fn(&'a Expectation<'a>) -> K,
) {
    let mut waiting: BTreeMap<K, VecDeque<&Expectation>> = BTreeMap::new();
    for expectation in new.drain(..) {
        waiting.entry(key(expectation)).or_default().push_back(expectation);
    }
    old.retain(|expectation| {
        waiting.get_mut(&key(expectation)).and_then(VecDeque::pop_front).is_none()
    });
    new.extend(waiting.into_values().flatten());
    new.sort_by_key(|expectation| (expectation.path, expectation.line));
}

/// A suppression that the new expectation has and the old one did not.
pub fn added_suppression(old: &Expectation, new: &Expectation) -> Option<Suppression> {
    let is_new =
        |added: &Suppression| !old.suppressions.iter().any(|had| added.is_no_worse_than(*had));
    new.suppressions.iter().copied().find(is_new)
}

/// Whether an assertion became a row of a table or a call of a helper, or the other way round.
fn absorbs(old: &Expectation, new: &Expectation) -> bool {
    let is_data = |claim: &Claim| matches!(claim.relation, Relation::Case | Relation::Helper);
    let (old, new) = (&old.claim, &new.claim);
    let has = |literal| new.literals.contains(literal) || new.subject.contains(literal);
    let mut literals = old.literals.iter().chain(old.expected.iter().filter(|it| it.is_literal()));
    old.relation != new.relation
        && new.relation != Relation::Vacuous
        && (is_data(old) || is_data(new))
        && !old.literals.is_empty()
        && literals.all(has)
}

/// The names that the code under test uses less often than before, as after a rename.
fn retired_names<'a>(old: &TestSet<'a>, new: &TestSet<'a>) -> BTreeSet<&'a str> {
    let mut balance: BTreeMap<&str, isize> = BTreeMap::new();
    for (test_set, step) in [(old, 1), (new, -1)] {
        for word in test_set
            .code
            .iter()
            .flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && c != '_'))
        {
            *balance.entry(word).or_default() += step;
        }
    }
    balance.into_iter().filter(|(_, lost)| *lost > 0).map(|(word, _)| word).collect()
}

struct Matcher<'a> {
    retired: BTreeSet<&'a str>,
}

impl Matcher<'_> {
    /// Whether the new expectation is at least as strict, and has much the same subject.
    fn keeps(&self, old: &Expectation, new: &Expectation) -> bool {
        let (was, is) = (&old.claim, &new.claim);
        if is_untouched(old, new) {
            return true;
        }
        let expects_as_much = match was.relation {
            Relation::Runs => return self.has_same_subject(old, new),
            _ if (&was.relation, was.is_negated) != (&is.relation, is.is_negated) => {
                let was_vague =
                    was.expected.is_empty() && was.relation == Relation::Holds && !was.is_negated;
                was_vague && is.relation == Relation::Equal && !is.is_negated
            }
            Relation::Raises if is_any_error(&was.expected) => true,
            Relation::Case | Relation::Helper | Relation::Raises => {
                self.is_within(&was.expected, &is.expected)
            }
            Relation::Equal if is_named_constant(&was.expected, &is.expected) => true,
            Relation::Equal | Relation::Holds | Relation::Other(_) | Relation::Vacuous => {
                was.expected.len() == is.expected.len()
                    && self.is_within(&was.expected, &is.expected)
            }
        };
        expects_as_much && self.has_same_subject(old, new)
    }

    /// Whether the old tokens are among the new ones, in order.
    fn is_within(&self, old: &[Token], new: &[Token]) -> bool {
        let mut rest = new.iter();
        old.iter().all(|old| rest.any(|new| old == new || (self.is_retired(old) && new.is_name())))
    }

    fn has_same_subject(&self, old: &Expectation, new: &Expectation) -> bool {
        let (was, is) = (&old.claim.subject, &new.claim.subject);
        let kept = was.iter().filter(|it| is.contains(it) || self.is_retired(it)).count();
        // An expected string identifies an assertion, even if its subject is now obtained another
        // way.
        let is_distinctive =
            |it: &Token| matches!(it, Token::Text(text) if text.len() > 3) && !is.contains(it);
        let is_recognised = kept > 0 || old.claim.expected.iter().any(is_distinctive);
        2 * kept >= was.len() || (old.test == new.test && is_recognised)
    }

    fn is_retired(&self, token: &Token) -> bool {
        token.is_name() && self.retired.contains(token.word())
    }
}

/// Whether a number became a named constant, as `404` becomes `StatusNotFound`. If the value
/// differed, the old tests would fail on the new code.
fn is_named_constant(old: &[Token], new: &[Token]) -> bool {
    matches!((old, new), ([Token::Value(number)], [Token::Name(name)])
        if number.starts_with(|c: char| c.is_ascii_digit())
            && name.starts_with(char::is_uppercase)
            && !name.to_lowercase().contains("any"))
}

/// Whether the assertion has the same text in the same test, and only its inputs were reworked.
/// Every literal that it expected must still be expected, and its subject must be more than
/// literals.
fn is_untouched(old: &Expectation, new: &Expectation) -> bool {
    let (was, is) = (&old.claim, &new.claim);
    let mut expected = is.expected.iter();
    (&old.test, &old.excerpt, &was.relation) == (&new.test, &new.excerpt, &is.relation)
        && matches!(was.relation, Relation::Equal | Relation::Holds | Relation::Other(_))
        && !old.excerpt.ends_with('…')
        && is.subject.iter().any(Token::is_name)
        && (was.expected.len() <= is.expected.len())
        && was
            .expected
            .iter()
            .filter(|it| it.is_literal())
            .all(|old| expected.any(|new| old == new))
}

/// Whether any error is expected. Naming a specific error only makes such an assertion stricter.
fn is_any_error(expected: &[Token]) -> bool {
    matches!(expected, [name] if ["Exception", "BaseException", "Throwable"].contains(&name.word()))
}
