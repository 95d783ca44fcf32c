//! The clean checkout, where the deciding checks run. No worker is ever started in it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use dualloop_core::check::CheckRecord;
use dualloop_core::id::ObjectId;

use super::suite::{Bench, Duty};
use super::{Failure, Judged, Ran, Suite};
use crate::activity::Activities;
use crate::checkout::Checkout;
use crate::error::{Error, Result};
use crate::git::Repo;
use crate::locked;
use crate::workshop::Workshop;

pub(crate) struct CleanCheckout {
    checkout: Checkout,
    /// The commands of hidden checks, by their names.
    hidden: BTreeMap<String, String>,
    repo: Arc<Repo>,
    activities: Arc<Mutex<Activities>>,
    /// The commit that it was last prepared for, and the commands that have run since.
    here: Option<(ObjectId, BTreeSet<String>)>,
    /// By tree, command, and where git showed the target branch.
    verdicts: BTreeMap<(ObjectId, String, Option<ObjectId>), Ran>,
    /// The project's checks that passed when the session began.
    green_at_start: BTreeSet<String>,
    /// By command.
    passes: BTreeMap<String, Pass>,
}

/// Where a check was seen to pass, and the commands that end with it.
#[derive(Clone)]
struct Pass {
    commit: ObjectId,
    commands: Vec<String>,
}

impl CleanCheckout {
    pub(crate) fn new(
        checkout: Checkout,
        hidden: BTreeMap<String, String>,
        repo: Arc<Repo>,
        activities: Arc<Mutex<Activities>>,
    ) -> Self {
        Self {
            checkout,
            hidden,
            repo,
            activities,
            here: None,
            verdicts: BTreeMap::new(),
            green_at_start: BTreeSet::new(),
            passes: BTreeMap::new(),
        }
    }

    pub(crate) fn note_baseline(&mut self, checks: &[CheckRecord]) {
        let green = checks.iter().filter(|check| check.verdict.passed());
        self.green_at_start = green.map(|check| check.command.clone()).collect();
    }

    pub(crate) fn note_passes<'a>(
        &mut self,
        suite: &Suite,
        checks: impl IntoIterator<Item = &'a CheckRecord>,
        commit: &ObjectId,
    ) {
        for check in checks.into_iter().filter(|check| check.verdict.passed()) {
            let commands = suite.leading_to(&check.command).into_iter().map(Into::into).collect();
            self.passes.insert(check.command.clone(), Pass { commit: commit.clone(), commands });
        }
    }

    /// Prepares the checkout for that commit. Returns the `setup` that failed.
    pub(crate) fn go_to(&mut self, commit: &ObjectId) -> Result<Option<Ran>> {
        if self.here.as_ref().is_some_and(|(at, _)| at == commit) {
            return Ok(None);
        }
        self.here = None;
        let failure = self.showing("preparing", |checkout| checkout.prepare(commit))?;
        self.here = failure.is_none().then(|| (commit.clone(), BTreeSet::new()));
        Ok(failure)
    }

    /// Runs the suite at `commit`. A check that nobody owns is excused if it fails at `without`.
    pub(crate) fn judge(
        &mut self,
        workshop: &Workshop,
        suite: &Suite,
        commit: &ObjectId,
        without: &ObjectId,
    ) -> Result<Judged> {
        let tree = self.repo.tree_of(commit)?;
        let known =
            suite.commands().all(|command| self.known(&tree, command).is_some_and(Ran::passed));
        // With no check to run, `setup` is still worth proving.
        let has_set_up = !workshop.settings.project.setup.is_empty();
        if (!known || has_set_up)
            && let Some(failure) = self.go_to(commit)?
        {
            return self.blame_set_up(failure, without);
        }
        let judged = suite.judge(&mut At { clean: self, tree, without, known }, workshop)?;
        self.note_passes(suite, &judged.checks, commit);
        Ok(judged)
    }

    /// A `setup` that fails without the work too, as when a registry is down, is nobody's fault.
    pub(super) fn blame_set_up(&mut self, failure: Ran, without: &ObjectId) -> Result<Judged> {
        self.here = None;
        self.checkout.forget_set_up();
        match self.go_to(without)? {
            Some(failure) => Err(failure.as_set_up_error()),
            None => Ok(Judged::not_set_up(failure)),
        }
    }

    /// Runs these in order at that commit, and returns how the last one ended. It gets two tries.
    pub(crate) fn last_of(&mut self, commands: &[&str], commit: &ObjectId) -> Result<Option<Ran>> {
        let tree = self.repo.tree_of(commit)?;
        if let Some(known) = commands.last().and_then(|last| self.known(&tree, last)) {
            return Ok(Some(known.clone()));
        }
        match self.afresh(commands, commit)? {
            Some(ran) if !ran.passed() => self.afresh(commands, commit),
            other => Ok(other),
        }
    }

    fn afresh(&mut self, commands: &[&str], commit: &ObjectId) -> Result<Option<Ran>> {
        self.here = None;
        if let Some(failure) = self.go_to(commit)? {
            return Ok(Some(failure));
        }
        let tree = self.repo.tree_of(commit)?;
        commands.iter().try_fold(None, |_, command| self.execute(&tree, command).map(Some))
    }

    /// How the last of these commands ends at that commit, running no more than it must.
    pub(super) fn outcome_at(
        &mut self,
        commands: &[&str],
        commit: &ObjectId,
    ) -> Result<Option<Ran>> {
        let tree = self.repo.tree_of(commit)?;
        if let Some(known) = commands.last().and_then(|last| self.known(&tree, last)) {
            return Ok(Some(known.clone()));
        }
        if self.go_to(commit)?.is_some() {
            return Ok(None);
        }
        let mut at = At { clean: self, tree, without: commit, known: false };
        commands.iter().try_fold(None, |_, command| at.run(command).map(Some))
    }

    /// Whether the last of these commands passes at that commit, or fails no worse than at `base`.
    pub(crate) fn holds(
        &mut self,
        commands: &[&str],
        commit: &ObjectId,
        failure: &Failure,
        base: &ObjectId,
    ) -> Result<bool> {
        let Some(ran) = self.last_of(commands, commit)? else { return Ok(false) };
        if ran.passed() || failure.news.is_none() {
            return Ok(ran.passed());
        }
        Ok(self.last_of(commands, base)?.is_some_and(|before| ran.newly_failing(&before).is_none()))
    }

    /// How the last of these commands fails at `without`, if it does and need not pass.
    pub(super) fn excuse(
        &mut self,
        commands: &[&str],
        duty: Duty,
        without: &ObjectId,
    ) -> Result<Option<Ran>> {
        let Some(&command) = commands.last() else { return Ok(None) };
        match duty {
            Duty::Keep => self.failure_at(commands, without),
            Duty::Inherited if self.green_at_start.contains(command) => {
                self.failure_at(commands, without)
            }
            Duty::Inherited | Duty::Listed => self.require_same_conditions(command).map(|()| None),
        }
    }

    /// A check that has to pass, and now fails even where it passed, is nothing a worker can mend.
    fn require_same_conditions(&mut self, command: &str) -> Result<()> {
        let Some(Pass { commit, commands }) = self.passes.get(command).cloned() else {
            return Ok(());
        };
        if !self.repo.has(commit.as_str())? {
            return Ok(());
        }
        let commands: Vec<_> = commands.iter().map(String::as_str).collect();
        let Some(ran) = self.failure_now(&commands, &commit)? else { return Ok(()) };
        Err(Error::SetUp(format!(
            "{} on the same files on which it passed before, so the cause is outside the \
             repository. Mend that or change the check, then run `dualloop resume`.\n{}",
            ran.account(),
            ran.transcript()
        )))
    }

    fn failure_at(&mut self, commands: &[&str], commit: &ObjectId) -> Result<Option<Ran>> {
        let tree = self.repo.tree_of(commit)?;
        let known = commands.last().and_then(|last| self.known(&tree, last));
        match known.filter(|ran| !ran.passed()) {
            Some(failure) => Ok(Some(failure.clone())),
            // It may have turned red since it was last seen, as when a service goes down.
            None => self.failure_now(commands, commit),
        }
    }

    fn failure_now(&mut self, commands: &[&str], commit: &ObjectId) -> Result<Option<Ran>> {
        if self.afresh(commands, commit)?.is_none_or(|ran| ran.passed()) {
            return Ok(None);
        }
        // The work's own run may have spoilt the caches, which must not excuse it.
        self.checkout.wipe()?;
        Ok(self.afresh(commands, commit)?.filter(|ran| !ran.passed()))
    }

    fn known(&self, tree: &ObjectId, command: &str) -> Option<&Ran> {
        self.verdicts.get(&(tree.clone(), command.to_owned(), self.checkout.base()))
    }

    fn execute(&mut self, tree: &ObjectId, command: &str) -> Result<Ran> {
        let hidden = self.hidden.get(command).cloned();
        let base = self.checkout.base();
        let ran = self.showing(command, |checkout| match &hidden {
            Some(secret) => checkout.check_with(secret, |c| c.run_hidden(command, secret)),
            None => checkout.check(command),
        })?;
        if let Some((_, done)) = &mut self.here {
            done.insert(command.to_owned());
        }
        self.verdicts.insert((tree.clone(), command.to_owned(), base), ran.clone());
        Ok(ran)
    }

    fn showing<T>(&mut self, doing: &str, act: impl FnOnce(&mut Checkout) -> T) -> T {
        locked(&self.activities).clean = Some(doing.to_owned());
        let result = act(&mut self.checkout);
        locked(&self.activities).clean = None;
        result
    }
}

struct At<'a> {
    clean: &'a mut CleanCheckout,
    tree: ObjectId,
    without: &'a ObjectId,
    /// The whole suite has passed on this tree.
    known: bool,
}

impl Bench for At<'_> {
    const SECOND_OPINION: bool = true;

    fn run(&mut self, command: &str) -> Result<Ran> {
        // A later check may need what this one builds, so a verdict alone does not always do.
        let built = self.clean.here.as_ref().is_some_and(|(_, done)| done.contains(command));
        match self.clean.known(&self.tree, command).filter(|_| self.known || built) {
            Some(ran) => Ok(ran.clone()),
            None => self.run_again(command),
        }
    }

    fn run_again(&mut self, command: &str) -> Result<Ran> {
        self.clean.execute(&self.tree, command)
    }

    fn excuse(&mut self, commands: &[&str], duty: Duty) -> Result<Option<Ran>> {
        self.clean.excuse(commands, duty, self.without)
    }
}
