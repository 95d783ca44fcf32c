//! Pairs each old check with a new one that keeps it, and says what became of the rest.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::claim::{Claim, Relation};
use super::obstacle::Obstacle;
use super::suite::{Check, Suite};
use crate::syntax::token::Token;

/// How many new checks an old one is compared with, once the identical ones are paired.
const MAX_CANDIDATES: usize = 2000;
/// The search ends after this many losses.
const MAX_LOSSES: usize = 200;

pub struct Loss<'a> {
    pub old: &'a Check<'a>,
    pub fate: Comparison<'a>,
}

#[derive(Clone, Copy)]
pub enum Comparison<'a> {
    Unreadable,
    TestRemoved,
    Removed,
    Changed(&'a Check<'a>),
    Obstructed(&'a Check<'a>, Obstacle),
}

impl<'a> Loss<'a> {
    pub fn successor(&self) -> Option<&'a Check<'a>> {
        match self.fate {
            Comparison::Changed(new) | Comparison::Obstructed(new, _) => Some(new),
            Comparison::Unreadable | Comparison::TestRemoved | Comparison::Removed => None,
        }
    }
}

pub fn losses<'a>(old: &'a Suite, new: &'a Suite) -> Vec<Loss<'a>> {
    let mut lost: Vec<_> = old
        .checks
        .iter()
        .filter(|it| !it.is_idle && it.claim.relation != Relation::Vacuous)
        .collect();
    let mut spare: Vec<_> = new.checks.iter().collect();
    pair_off(&mut lost, &mut spare, |it| (&it.test, &it.claim, &it.obstacles));
    pair_off(&mut lost, &mut spare, |it| (&it.claim, &it.obstacles));
    if lost.is_empty() {
        return Vec::new();
    }
    let judge = Judge { retired: retired_names(old, new) };
    let shared: Vec<_> = new.checks.iter().filter(|it| it.is_shared).take(MAX_CANDIDATES).collect();
    let fresh = spare.clone();
    for is_same_test in [true, false] {
        let mut misses = 0;
        lost.retain(|old| {
            if misses >= MAX_CANDIDATES {
                return true;
            }
            let keeps = |new: &&Check| {
                (old.test == new.test) == is_same_test
                    && judge.keeps(old, new)
                    && gained(old, new).is_none()
            };
            let found = spare.iter().take(MAX_CANDIDATES).position(keeps);
            misses += usize::from(found.is_none());
            found.map(|index| spare.remove(index)).is_none()
        });
    }
    let is_absorbed = |old: &Check| {
        let mut heirs = shared
            .iter()
            .filter(|new| judge.keeps(old, new))
            .chain(fresh.iter().take(MAX_CANDIDATES).filter(|new| absorbs(old, new)));
        heirs.any(|new| gained(old, new).is_none())
    };
    let fate = |old: &Check| {
        let mut candidates = spare.iter().take(MAX_CANDIDATES);
        let obstructed = candidates
            .clone()
            .filter(|new| judge.keeps(old, new))
            .find_map(|new| Some(Comparison::Obstructed(new, gained(old, new)?)));
        let changed = candidates
            .find(|new| new.test == old.test && !new.claim.subject.is_disjoint(&old.claim.subject));
        obstructed.or(changed.map(|new| Comparison::Changed(new))).unwrap_or_else(|| {
            if new.unreadable.contains(old.path) {
                Comparison::Unreadable
            } else if new.checks.iter().any(|new| new.test == old.test) {
                Comparison::Removed
            } else {
                Comparison::TestRemoved
            }
        })
    };
    lost.into_iter()
        .filter(|old| !is_absorbed(old))
        .take(MAX_LOSSES)
        .map(|old| Loss { old, fate: fate(old) })
        .collect()
}

/// Takes out of both lists the checks that have an equal in the other.
fn pair_off<'a, K: Ord>(
    old: &mut Vec<&'a Check<'a>>,
    new: &mut Vec<&'a Check<'a>>,
    key: impl Fn(&'a Check<'a>) -> K,
) {
    let mut waiting: BTreeMap<K, VecDeque<&Check>> = BTreeMap::new();
    for check in new.drain(..) {
        waiting.entry(key(check)).or_default().push_back(check);
    }
    old.retain(|check| waiting.get_mut(&key(check)).and_then(VecDeque::pop_front).is_none());
    new.extend(waiting.into_values().flatten());
    new.sort_by_key(|check| (check.path, check.line));
}

/// An obstacle that the new check has and the old one had not.
fn gained(old: &Check, new: &Check) -> Option<Obstacle> {
    let is_new = |gained: &Obstacle| !old.obstacles.iter().any(|had| gained.is_no_worse_than(*had));
    new.obstacles.iter().copied().find(is_new)
}

/// Whether an assertion became a row of a table or a call of a helper, or the other way round.
fn absorbs(old: &Check, new: &Check) -> bool {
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

/// The names that the code under test uses less than it did, as it does after a renaming.
fn retired_names<'a>(old: &Suite<'a>, new: &Suite<'a>) -> BTreeSet<&'a str> {
    let mut balance: BTreeMap<&str, isize> = BTreeMap::new();
    for (suite, step) in [(old, 1), (new, -1)] {
        for word in suite
            .code
            .iter()
            .flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && c != '_'))
        {
            *balance.entry(word).or_default() += step;
        }
    }
    balance.into_iter().filter(|(_, lost)| *lost > 0).map(|(word, _)| word).collect()
}

struct Judge<'a> {
    retired: BTreeSet<&'a str>,
}

impl Judge<'_> {
    /// Whether the new check expects at least the same, of much the same thing.
    fn keeps(&self, old: &Check, new: &Check) -> bool {
        let (was, is) = (&old.claim, &new.claim);
        if is_untouched(old, new) {
            return true;
        }
        let expects_as_much = match was.relation {
            Relation::Runs => return self.is_about_the_same(old, new),
            _ if (&was.relation, was.is_negated) != (&is.relation, is.is_negated) => {
                let was_vague =
                    was.expected.is_empty() && was.relation == Relation::Holds && !was.is_negated;
                was_vague && is.relation == Relation::Equal && !is.is_negated
            }
            Relation::Raises if is_any_error(&was.expected) => true,
            Relation::Case | Relation::Helper | Relation::Raises => {
                self.is_within(&was.expected, &is.expected)
            }
            Relation::Equal if names_the_number(&was.expected, &is.expected) => true,
            Relation::Equal | Relation::Holds | Relation::Other(_) | Relation::Vacuous => {
                was.expected.len() == is.expected.len()
                    && self.is_within(&was.expected, &is.expected)
            }
        };
        expects_as_much && self.is_about_the_same(old, new)
    }

    /// Whether the old tokens are among the new ones, in order.
    fn is_within(&self, old: &[Token], new: &[Token]) -> bool {
        let mut rest = new.iter();
        old.iter().all(|old| rest.any(|new| old == new || (self.is_retired(old) && new.is_name())))
    }

    fn is_about_the_same(&self, old: &Check, new: &Check) -> bool {
        let (was, is) = (&old.claim.subject, &new.claim.subject);
        let kept = was.iter().filter(|it| is.contains(it) || self.is_retired(it)).count();
        // An expected string tells a check apart, even if its subject is now read another way.
        let is_telling =
            |it: &Token| matches!(it, Token::Text(text) if text.len() > 3) && !is.contains(it);
        let is_recognised = kept > 0 || old.claim.expected.iter().any(is_telling);
        2 * kept >= was.len() || (old.test == new.test && is_recognised)
    }

    fn is_retired(&self, token: &Token) -> bool {
        token.is_name() && self.retired.contains(token.word())
    }
}

/// As `404` to `StatusNotFound`. Were its value another, the old tests would fail on the new code.
fn names_the_number(old: &[Token], new: &[Token]) -> bool {
    matches!((old, new), ([Token::Value(number)], [Token::Name(name)])
        if number.starts_with(|c: char| c.is_ascii_digit())
            && name.starts_with(char::is_uppercase)
            && !name.to_lowercase().contains("any"))
}

/// The same words in the same test, with only what feeds them reworked. Every literal that it
/// expected must still be expected, and it must still look at more than literals.
fn is_untouched(old: &Check, new: &Check) -> bool {
    let (was, is) = (&old.claim, &new.claim);
    let mut expected = is.expected.iter();
    (&old.test, &old.quotation, &was.relation) == (&new.test, &new.quotation, &is.relation)
        && matches!(was.relation, Relation::Equal | Relation::Holds | Relation::Other(_))
        && !old.quotation.ends_with('…')
        && is.subject.iter().any(Token::is_name)
        && (was.expected.len() <= is.expected.len())
        && was
            .expected
            .iter()
            .filter(|it| it.is_literal())
            .all(|old| expected.any(|new| old == new))
}

/// Naming the error only tightens such a check.
fn is_any_error(expected: &[Token]) -> bool {
    matches!(expected, [name] if ["Exception", "BaseException", "Throwable"].contains(&name.word()))
}
