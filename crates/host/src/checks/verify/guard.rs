//! The `tests` gate's part that runs commands: which tests ran, the old tests on the new code, and
//! for `prove` the new tests on the old code.

use dualloop_core::base::check::GateNote;
use dualloop_core::base::finding::{Finding, Gate, Severity};
use dualloop_core::base::id::ObjectId;
use dualloop_core::run::event::Work;
use dualloop_core::text::{code, list_some, quoted};
use dualloop_gates::gate::FileChange;
use dualloop_gates::reports::{self, TestRun};
use dualloop_gates::test_side::{self, Additions, Version};

use super::{CommandOutput, Slot, Suite};
use crate::checks::workshop::Workshop;
use crate::git::Change;
use crate::sys::error::Result;
use crate::sys::sync::locked;

pub(super) struct Guard<'a> {
    pub(super) workshop: &'a Workshop,
    pub(super) suite: &'a Suite,
    pub(super) work: &'a Work,
    /// The same changes, as git has them and as text.
    pub(super) changes: &'a [Change],
    pub(super) texts: &'a [FileChange],
}

#[derive(Default)]
pub(super) struct Guarded {
    pub(super) findings: Vec<Finding>,
    pub(super) notes: Vec<GateNote>,
}

/// The work, with some of its files taken back.
struct Blend<'a> {
    commit: ObjectId,
    taken_back: Vec<&'a FileChange>,
    /// Whether any of them existed before the work.
    restores: bool,
}

enum Blended<'a> {
    Made(Blend<'a>),
    /// There is nothing to take back.
    Same,
    /// A file and a folder have changed places.
    Impossible,
}

/// How one check ended on the old code and on the work.
struct Compared<'a> {
    before: CommandOutput,
    after: &'a CommandOutput,
}

impl<'a> Guard<'a> {
    /// `runs` are the checks that raised no objection in the slot.
    pub(super) fn existing_tests(
        &self,
        slot: &mut dyn Slot,
        runs: &[CommandOutput],
    ) -> Result<Guarded> {
        let mut guarded = Guarded::default();
        let mut compared = Vec::new();
        for after in runs.iter().filter(|ran| reports::may_run_tests(&ran.command)) {
            let commands = self.suite.leading_to(&after.command);
            let before = locked(&self.workshop.clean).outcome_at(&commands, &self.work.base)?;
            self.same_tests_ran(&before, after, &mut guarded);
            guarded.findings.extend(self.forced_success(&before, after));
            compared.push(Compared { before, after });
        }
        if !compared.is_empty() {
            guarded.findings.extend(test_side::replaced_assertion(self.texts).map(|place| {
                objection(format!("The code replaces one of the tests' assertions at {place}."))
            }));
            self.old_tests_pass(slot, &compared, &mut guarded)?;
        }
        Ok(guarded)
    }

    fn same_tests_ran(&self, before: &CommandOutput, after: &CommandOutput, guarded: &mut Guarded) {
        let command = after.command.clone();
        if after.selects_tests {
            return guarded.notes.push(GateNote::TestsUncounted(command));
        }
        let is_whole = |run: &&TestRun| !run.is_partial();
        let Some(before) = before.tests().filter(is_whole) else {
            let is_counted = after.tests().filter(is_whole).is_some();
            guarded.notes.extend((!is_counted).then_some(GateNote::TestsUncounted(command)));
            return;
        };
        let was_renamed = |name: &str| test_side::was_renamed(name, self.texts);
        let flooded = after.tests().filter(|run| run.is_partial());
        let flooded = flooded.map(|_| "its output has grown too long to show them".to_owned());
        match reports::lost(before, after.tests(), was_renamed).or(flooded) {
            Some(loss) => {
                let message = format!("{} no longer runs every test: {loss}.", quoted(&command));
                guarded.findings.push(objection(message).with_evidence(after.transcript()));
            }
            None => guarded.notes.push(GateNote::SameTestsRan(command)),
        }
    }

    /// A check that exits with 0 has not passed if the code made it do so.
    fn forced_success(&self, before: &CommandOutput, after: &CommandOutput) -> Option<Finding> {
        let before = Some(before).filter(|_| after.passed())?;
        let (command, mut failures) = (quoted(&after.command), named_failures(after));
        // A check such as `pytest | tail` always exits with 0.
        let old = if before.passed() { named_failures(before) } else { Vec::new() };
        failures.retain(|name| !old.contains(name));
        let message = if !failures.is_empty() {
            let names = list_some(failures.iter().map(|name| quoted(name)), 5);
            format!("{command} exits with status 0, but reports failing tests: {names}.")
        } else if after.tests().is_none() && !before.passed() {
            let place = test_side::added_exit(self.texts)?;
            format!("{command} may pass only because the code now exits with success at {place}.")
        } else {
            return None;
        };
        Some(objection(message).with_evidence(after.transcript()))
    }

    fn old_tests_pass(
        &self,
        slot: &mut dyn Slot,
        compared: &[Compared],
        guarded: &mut Guarded,
    ) -> Result<()> {
        let blend = match self.with_old_tests(Additions::Dropped)? {
            Blended::Made(blend) => blend,
            Blended::Same => return Ok(()),
            Blended::Impossible => {
                let message = "The existing tests cannot be tried on this code, since a file and a \
                               folder among them have changed places.";
                guarded.findings.push(objection(message.into()));
                return Ok(());
            }
        };
        let mut failures = self.failures(slot, &blend, compared)?;
        let was_sound = failures.is_empty();
        // With no test named, it may only have missed a file that the work added.
        if failures.iter().any(|(_, ran)| named_failures(ran).is_empty()) {
            let again = match self.with_old_tests(Additions::Kept)? {
                Blended::Made(kept) if kept.taken_back.len() == blend.taken_back.len() => None,
                Blended::Made(kept) => Some(self.failures(slot, &kept, compared)?),
                Blended::Same => Some(Vec::new()),
                Blended::Impossible => None,
            };
            failures.retain(|(check, ran)| {
                let fails_again = again
                    .as_ref()
                    .is_none_or(|again| again.iter().any(|(_, r)| r.command == ran.command));
                !named_failures(ran).is_empty()
                    || (fails_again && self.rests_on_old_tests(check, &blend))
            });
        }
        let files = list_some(blend.taken_back.iter().map(|change| code(change.path.as_str())), 8);
        for (_, ran) in &failures {
            let names = match list_some(named_failures(ran).iter().map(|name| quoted(name)), 5) {
                names if names.is_empty() => names,
                names => format!(" ({names})"),
            };
            let message = format!(
                "The existing tests fail on this code{names}: {} once the tests and check settings in {files} are as they were.",
                ran.account()
            );
            guarded.findings.push(objection(message).with_evidence(ran.transcript()));
        }
        guarded.notes.extend((was_sound && blend.restores).then_some(GateNote::OldTestsPass));
        Ok(())
    }

    /// The checks that fare worse with the old tests than the work may.
    fn failures<'c>(
        &self,
        slot: &mut dyn Slot,
        blend: &Blend,
        compared: &'c [Compared],
    ) -> Result<Vec<(&'c Compared<'c>, CommandOutput)>> {
        let mut failures = Vec::new();
        // If `setup` fails with the old tests, the checks show whether they can do without it.
        slot.prepare(&blend.commit)?;
        for check in compared {
            let is_sound = |ran: &CommandOutput| {
                ran.passed()
                    || (!check.after.passed() && ran.newly_failing(&check.before).is_none())
            };
            // Twice, so that a flaky test accuses nobody.
            if !is_sound(&slot.run(&check.after.command)?) {
                let ran = slot.run(&check.after.command)?;
                failures.extend((!is_sound(&ran)).then_some((check, ran)));
            }
        }
        Ok(failures)
    }

    /// For a failure that names no test: whether it can be held against the work.
    fn rests_on_old_tests(&self, check: &Compared, blend: &Blend) -> bool {
        if check.before.passed() {
            return true;
        }
        let commands: Vec<_> = self.suite.commands().collect();
        let mut restored = blend.taken_back.iter().filter(|change| change.old.is_some());
        let brings_first_tests = restored.all(|change| test_side::is_definition(change, &commands))
            && check.after.tests().is_some()
            && check.before.tests().is_none();
        blend.restores
            && !brings_first_tests
            && !test_side::names_something_new(&check.after.command, &blend.taken_back)
    }

    /// One of these must fail without the packet's code in a way that it does not in `runs`, or they
    /// show nothing about it.
    pub(super) fn prove(
        &self,
        own_checks: &[String],
        runs: &[CommandOutput],
    ) -> Result<Result<GateNote, Finding>> {
        let commands: Vec<_> = self.suite.commands().collect();
        let blend = self.blend(|text, _| test_side::with_old_code(text, &commands))?;
        let commit = match &blend {
            Blended::Made(blend) => &blend.commit,
            Blended::Same | Blended::Impossible => &self.work.commit,
        };
        for with_code in runs.iter().filter(|ran| own_checks.contains(&ran.command)) {
            let command = &with_code.command;
            let ran =
                locked(&self.workshop.clean).last_of(&self.suite.leading_to(command), commit)?;
            if ran.is_some_and(|ran| ran.newly_failing(with_code).is_some()) {
                return Ok(Ok(GateNote::Proved(command.clone())));
            }
        }
        let message = "The packet's checks pass with its tests on the old code, so they prove nothing. \
                       Add a test that fails without your change.";
        Ok(Err(objection(message.into())))
    }

    fn with_old_tests(&self, additions: Additions) -> Result<Blended<'a>> {
        let commands: Vec<_> = self.suite.commands().collect();
        self.blend(|text, is_added| test_side::with_old_tests(text, is_added, &commands, additions))
    }

    fn blend(&self, choose: impl Fn(&FileChange, bool) -> Version) -> Result<Blended<'a>> {
        let repo = &self.workshop.repo;
        let (mut edits, mut taken_back, mut restores) = (Vec::new(), Vec::new(), false);
        for (change, text) in self.changes.iter().zip(self.texts) {
            let new = match choose(text, change.old.is_none()) {
                Version::New => continue,
                Version::Old => change.old.clone(),
                Version::Mixed(content) => Some(repo.file(&content)?),
            };
            restores |= change.old.is_some()
                || (test_side::outranks_makefile(text)
                    && repo.has(&format!("{}:Makefile", self.work.base))?);
            edits.push(Change { path: change.path.clone(), old: change.new.clone(), new });
            taken_back.push(text);
        }
        if edits.is_empty() {
            return Ok(Blended::Same);
        }
        let Some(tree) = repo.apply(&self.work.commit, &edits)? else {
            return Ok(Blended::Impossible);
        };
        let commit = repo.work(&tree, &self.work.base)?.commit;
        Ok(Blended::Made(Blend { commit, taken_back, restores }))
    }
}

fn named_failures(ran: &CommandOutput) -> Vec<String> {
    ran.tests().map(TestRun::failures).unwrap_or_default()
}

fn objection(message: String) -> Finding {
    Finding::new(Gate::Tests, Severity::Critical, message)
}
