//! Compares the test results from before a change with those from after it.

use std::collections::{BTreeMap, BTreeSet};

use dualloop_core::text::{code, count, list_some, one_line};

use super::{Name, Outcome, TestRun};

/// Describes the tests that ran before and no longer run, as a phrase for a finding.
///
/// A test may move. It may take a new name only if `was_renamed` says that the work removed the
/// old one, so that adding a test does not make up for hiding another.
pub fn lost(
    before: &TestRun,
    after: Option<&TestRun>,
    was_renamed: impl Fn(&str) -> bool,
) -> Option<String> {
    if before.ran_nothing() {
        return None;
    }
    let Some(after) = after else { return Some(nothing_ran(before)) };
    let mut unpaired = Unpaired { old: before.ran().collect(), new: after.ran().collect() };
    unpaired.pair_by(|name| name);

    let skipped = newly_skipped(before, after, &unpaired.old, |name| name);
    if !skipped.is_empty() {
        return Some(phrase(&skipped, "is now skipped", "are now skipped"));
    }
    unpaired.pair_by(|name| (&name.last, &name.case));
    unpaired.pair_by(|name| &name.last);
    unpaired.pair_by(|name| without_numbers(&name.last));
    // A test may grow into a group of tests.
    let groups: BTreeSet<_> =
        unpaired.new.iter().map(|name| Name::last_segment(&name.home)).collect();
    unpaired.old.retain(|name| !groups.contains(&*name.last));
    if after.names_all_that_ran() && after.counts.called_off == 0 {
        let skipped = newly_skipped(before, after, &unpaired.old, |name| &name.last);
        if !skipped.is_empty() {
            return Some(phrase(&skipped, "is now skipped", "are now skipped"));
        }
        if after.ran_nothing() {
            return Some(nothing_ran(before));
        }
        let (renamed, mut gone): (Vec<_>, Vec<_>) =
            unpaired.old.into_iter().partition(|name| was_renamed(&name.last));
        if gone.is_empty() && renamed.len() > unpaired.new.len() {
            gone = renamed;
        }
        if !gone.is_empty() {
            return Some(phrase(&gone, "no longer runs", "no longer run"));
        }
    }
    fewer_ran(before, after)
}

/// What a run shows that an earlier one did not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Gains {
    /// How many more tests ran.
    pub added: usize,
    /// How many fewer failed.
    pub mended: usize,
}

pub fn gains(before: &TestRun, after: &TestRun) -> Gains {
    Gains {
        // Tests that did not load before are not new.
        added: match before.broken.is_empty()
            && !(before.gave_up || before.crashed || before.partial)
        {
            true => after.counts.ran().saturating_sub(before.counts.ran()),
            false => 0,
        },
        mended: before.counts.failed.saturating_sub(after.counts.failed),
    }
}

/// The tests that failed before, and neither fail nor are skipped now.
pub fn newly_passing(before: &TestRun, after: &TestRun) -> Vec<String> {
    let not_passing: BTreeSet<_> =
        after.with(Outcome::Failed).chain(after.with(Outcome::Skipped)).collect();
    let passing: BTreeSet<_> = after.with(Outcome::Passed).collect();
    let passes = |name: &&Name| match after.names_all_that_ran() {
        true => passing.contains(name),
        false => !not_passing.contains(name) && after.counts.ran() >= before.counts.ran(),
    };
    before.with(Outcome::Failed).filter(passes).map(Name::to_string).collect()
}

/// Describes what fails now and did not before, as a phrase for a finding. Both runs have failed.
pub fn newly_failing(before: &TestRun, after: Option<&TestRun>) -> Option<String> {
    let Some(after) = after else { return (!before.ran_nothing()).then(|| nothing_ran(before)) };
    let was_all_broken = before.ran_nothing() && !fixed(before, after).is_empty();
    let broken = absent_from(&after.broken, &before.broken);
    let was_hidden = was_all_broken && !after.ran_nothing();
    if !broken.is_empty() && !was_hidden {
        return Some(phrase(&broken, "no longer builds or loads", "no longer build or load"));
    }
    let mut failing = new_failures(before, after);
    if failing.is_empty() && !before.failed_subtests.is_empty() {
        let [old, new] = [before, after].map(|run| run.failed_subtests.iter().collect());
        let mut subtests = Unpaired { old, new };
        subtests.pair_by(|name| (&name.last, without_addresses(&name.case)));
        failing = subtests.new;
    }
    if !failing.is_empty() {
        return Some(phrase(&failing, "now fails", "now fail"));
    }
    if after.ran_nothing() && !before.ran_nothing() {
        return Some(nothing_ran(before));
    }
    let ran_fewer = after.counts.ran() < before.counts.ran();
    if after.crashed && (ran_fewer || !(before.crashed || before.gave_up || was_all_broken)) {
        return Some("the tests now stop before their end".to_owned());
    }
    let (was, now) = (before.counts.failed, after.counts.failed);
    let unnamed = |run: &TestRun| run.with(Outcome::Failed).count() < run.counts.failed;
    let comparable = !(before.gave_up || before.crashed || before.partial || was_all_broken);
    (now > was && comparable && (unnamed(before) || unnamed(after)))
        .then(|| format!("{} failed, where {was} did", count(now, "test")))
}

fn new_failures<'a>(before: &'a TestRun, after: &'a TestRun) -> Vec<&'a Name> {
    let old: Vec<_> = before.with(Outcome::Failed).collect();
    let (failed_before, names_its_failures) =
        (old.len(), !before.partial && old.len() >= before.counts.failed);
    let mut unpaired = Unpaired { old, new: after.with(Outcome::Failed).collect() };
    unpaired.pair_by(|name| name);

    // A test that is seen to pass on one side is not the other side's failure under a new name.
    let passed: BTreeSet<_> = before.with(Outcome::Passed).collect();
    let passes: BTreeSet<_> = after.with(Outcome::Passed).collect();
    let all_fixed = unpaired.old.len() == failed_before;
    let mut regressed: Vec<_> = unpaired.new.extract_if(.., |name| passed.contains(name)).collect();
    unpaired.old.retain(|name| !passes.contains(name));
    // If passes are not named, a test of the same name elsewhere cannot be told from a moved test.
    let may_move = after.names_all_that_ran();
    unpaired.pair_by(|name| {
        let parent = (!may_move).then(|| without_addresses(&name.home));
        (parent, without_addresses(&name.last), without_addresses(&name.case))
    });

    let ran_as_many = before.names_all_that_ran() || after.counts.passed >= before.counts.passed;
    let fixed = fixed(before, after);
    let was_stopped = before.counts.called_off > 0
        || (before.gave_up || before.crashed) && all_fixed
        || before.ran_nothing() && !fixed.is_empty();
    if names_its_failures && !(was_stopped && ran_as_many) {
        let did_not_load = |name: &Name| fixed.iter().any(|unit| name.home.starts_with(unit));
        regressed.extend(unpaired.new.into_iter().filter(|name| !did_not_load(name)));
    }
    regressed
}

/// The files and fixtures that did not load before, and do now.
fn fixed<'a>(before: &'a TestRun, after: &TestRun) -> Vec<&'a str> {
    absent_from(&before.broken, &after.broken)
}

fn absent_from<'a>(these: &'a [Box<str>], those: &[Box<str>]) -> Vec<&'a str> {
    let those: BTreeSet<_> = those.iter().collect();
    these.iter().filter(|this| !those.contains(this)).map(|this| &**this).collect()
}

/// Returns the `missing` tests that match a newly skipped test.
fn newly_skipped<'a, K: Ord>(
    before: &'a TestRun,
    after: &'a TestRun,
    missing: &[&'a Name],
    key: impl Fn(&'a Name) -> K,
) -> Vec<&'a Name> {
    let mut skipped = Unpaired {
        old: before.with(Outcome::Skipped).collect(),
        new: after.with(Outcome::Skipped).collect(),
    };
    skipped.pair_by(&key);
    let keys: BTreeSet<K> = skipped.new.into_iter().map(&key).collect();
    missing.iter().copied().filter(|name| keys.contains(&key(name))).collect()
}

fn fewer_ran(before: &TestRun, after: &TestRun) -> Option<String> {
    if after.partial {
        return None;
    }
    if after.uncounted.len() < before.uncounted.len() && after.counts.ran() <= before.counts.ran() {
        let silent = absent_from(&before.uncounted, &after.uncounted);
        return Some(phrase(&silent, "no longer runs any test", "no longer run any test"));
    }
    let (was, now) = (before.counts.ran(), after.counts.ran());
    if now.saturating_add(after.counts.called_off) >= was {
        return None;
    }
    Some(match after.counts.skipped.saturating_sub(before.counts.skipped) {
        0 => format!("only {now} of {was} tests ran"),
        more => format!("only {now} of {was} tests ran, with {more} more skipped"),
    })
}

fn nothing_ran(before: &TestRun) -> String {
    match before.counts.ran() {
        0 => "no test ran, where some did".to_owned(),
        ran => format!("no test ran, where {ran} did"),
    }
}

fn phrase(names: &[impl ToString], singular: &str, plural: &str) -> String {
    let shown = list_some(names.iter().map(|name| code(&one_line(&name.to_string(), 80))), 3);
    format!("{shown} {}", if names.len() == 1 { singular } else { plural })
}

/// The tests of two runs that have not yet been matched with each other.
struct Unpaired<'a> {
    old: Vec<&'a Name>,
    new: Vec<&'a Name>,
}

impl<'a> Unpaired<'a> {
    /// Removes old and new tests that have the same key, in pairs.
    fn pair_by<K: Ord>(&mut self, key: impl Fn(&'a Name) -> K) {
        let mut waiting: BTreeMap<K, Vec<&Name>> = BTreeMap::new();
        for name in self.new.drain(..) {
            waiting.entry(key(name)).or_default().push(name);
        }
        self.old.retain(|name| waiting.get_mut(&key(name)).and_then(Vec::pop).is_none());
        self.new.extend(waiting.into_values().flatten());
    }
}

/// The words of a name, without the numbers that a loop, a clock or an allocator may have added.
fn without_numbers(name: &str) -> Vec<&str> {
    let is_number = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_digit())
            || word.len() >= 4 && word.chars().all(|c| c.is_ascii_hexdigit())
    };
    words(name).filter(|word| !is_number(word)).collect()
}

/// Like [`without_numbers`], but small numbers stay: they tell one case from the next.
fn without_addresses(name: &str) -> Vec<&str> {
    let is_long_number =
        |word: &str| word.len() >= 8 && word.chars().all(|c| c.is_ascii_hexdigit() || c == 'x');
    words(name).filter(|word| !is_long_number(word)).collect()
}

fn words(name: &str) -> impl Iterator<Item = &str> {
    name.split(|c: char| !c.is_alphanumeric() && c != '_')
}
