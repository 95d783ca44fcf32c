//! The clean checkout, where the deciding checks run. No worker is ever started in it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use dualloop_core::base::check::{CheckRecord, Verdict};
use dualloop_core::base::id::ObjectId;
use dualloop_core::base::path::RepoPath;

use super::base::Excuse;
use super::failure::Cause;
use super::judge::Bench;
use super::suite::Check;
use super::{CommandOutput, Failure, Judged, Suite};
use crate::checkout::{Checkout, DiskTime, Freshness};
use crate::checks::workshop::Workshop;
use crate::git::Repo;
use crate::store::activity::Activities;
use crate::sys::error::{Error, Result};
use crate::sys::sync::locked;

pub(crate) struct CleanCheckout {
    checkout: Checkout,
    /// The commands of hidden checks, by their names.
    hidden: BTreeMap<String, String>,
    /// Only their output is worth keeping whole.
    linters: Vec<String>,
    pub(super) repo: Arc<Repo>,
    activities: Arc<Mutex<Activities>>,
    here: Option<Here>,
    verdicts: BTreeMap<Key, Known>,
    /// The project's checks whose failure is left to a packet that lists them, or to the check
    /// before the merge.
    pub(super) to_be_fixed: BTreeSet<String>,
    /// By tree, the tracked files that `setup` changes there.
    set_up_rewrites: BTreeMap<ObjectId, BTreeSet<RepoPath>>,
    /// By command.
    pub(super) passes: BTreeMap<String, Pass>,
}

/// A tree, a command, and where git showed the target branch.
type Key = (ObjectId, String, Option<ObjectId>);

struct Known {
    ran: CommandOutput,
    freshness: Freshness,
    /// If it failed: neither leftovers nor chance are the cause, so it may excuse work.
    is_confirmed: bool,
}

/// What the checkout was last prepared for, and what has happened in it since.
struct Here {
    commit: ObjectId,
    freshness: Freshness,
    done: BTreeSet<String>,
    /// When the first command that failed began.
    failed_at: Option<DiskTime>,
}

/// Where a check was seen to pass, and the commands that end with it.
#[derive(Clone)]
pub(super) struct Pass {
    pub(super) commit: ObjectId,
    pub(super) commands: Vec<String>,
}

impl CleanCheckout {
    pub(crate) fn new(
        checkout: Checkout,
        hidden: BTreeMap<String, String>,
        linters: Vec<String>,
        repo: Arc<Repo>,
        activities: Arc<Mutex<Activities>>,
    ) -> Self {
        Self {
            checkout,
            hidden,
            linters,
            repo,
            activities,
            here: None,
            verdicts: BTreeMap::new(),
            to_be_fixed: BTreeSet::new(),
            set_up_rewrites: BTreeMap::new(),
            passes: BTreeMap::new(),
        }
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

    /// Runs the suite at `commit`, and keeps what that built if nothing counts against it.
    /// `without` is the commit before the work.
    pub(crate) fn judge(
        &mut self,
        workshop: &Workshop,
        suite: &Suite,
        commit: &ObjectId,
        without: &ObjectId,
    ) -> Result<Judged> {
        let judged = self.try_out(workshop, suite, commit, without)?;
        if judged.failures.is_empty() && self.here.as_ref().is_some_and(|h| h.commit == *commit) {
            self.accept()?;
        }
        Ok(judged)
    }

    /// The same, for work that may yet be rejected.
    pub(super) fn try_out(
        &mut self,
        workshop: &Workshop,
        suite: &Suite,
        commit: &ObjectId,
        without: &ObjectId,
    ) -> Result<Judged> {
        let freshness = if suite.needs_fresh_set_up { Freshness::Exact } else { Freshness::Warm };
        let mut known = BTreeMap::new();
        for command in suite.commands() {
            let settled = self.verdicts.get(&self.key(commit, command)?);
            let settled =
                settled.filter(|k| k.freshness >= freshness && (k.ran.passed() || k.is_confirmed));
            known.extend(settled.map(|settled| (command, settled.ran.clone())));
        }
        let is_known = known.len() == suite.checks.len();
        if !is_known {
            known.clear();
        }
        // With no check to run, `setup` is still worth proving.
        let proves_set_up = suite.checks.is_empty() && !workshop.settings.project.setup.is_empty();
        if (!is_known || proves_set_up)
            && let Some(failure) = self.go_to(commit, freshness)?
        {
            return self.blame_set_up(failure, without);
        }
        let judged =
            suite.judge(&mut At { clean: self, workshop, commit, without, known }, workshop)?;
        let excused = judged.checks.iter().filter(|c| c.verdict == Verdict::AlreadyFailing);
        for check in excused {
            let ran = judged.sound.iter().find(|ran| ran.command == check.command);
            ran.map_or(Ok(()), |ran| self.confirm(commit, ran))?;
        }
        self.note_passes(suite, &judged.checks, commit);
        Ok(judged)
    }

    /// A `setup` that fails without the work too, as when a registry is down, is nobody's fault.
    pub(super) fn blame_set_up(
        &mut self,
        failure: CommandOutput,
        without: &ObjectId,
    ) -> Result<Judged> {
        self.checkout.forget_set_up();
        match self.start(without, Freshness::Exact)? {
            Some(failure) => Err(failure.as_set_up_error()),
            None => self.accept().map(|()| Judged::not_set_up(failure)),
        }
    }

    /// How the last of these commands ends at that commit, or the `setup` that fails there.
    pub(super) fn last_of(
        &mut self,
        commands: &[&str],
        commit: &ObjectId,
    ) -> Result<Option<CommandOutput>> {
        let Some(last) = commands.last() else { return Ok(None) };
        match self.verdicts.get(&self.key(commit, last)?) {
            Some(known) if known.freshness >= Freshness::Exact && known.ran.passed() => {
                Ok(Some(known.ran.clone()))
            }
            Some(known) if known.freshness == Freshness::Cold => Ok(Some(known.ran.clone())),
            Some(_) | None => self.last_of_afresh(commands, commit),
        }
    }

    /// The same, whatever was seen before. It gets two tries.
    pub(super) fn last_of_afresh(
        &mut self,
        commands: &[&str],
        commit: &ObjectId,
    ) -> Result<Option<CommandOutput>> {
        let mut last = |freshness| -> Result<Option<CommandOutput>> {
            Ok(self.run_all(commands, commit, freshness)?.map_or_else(Some, |mut runs| runs.pop()))
        };
        match last(Freshness::Exact)? {
            Some(ran) if !ran.passed() => last(Freshness::Cold),
            other => Ok(other),
        }
    }

    /// How the last of these commands ends at an accepted commit, running no more than it must.
    pub(super) fn outcome_at(
        &mut self,
        commands: &[&str],
        commit: &ObjectId,
    ) -> Result<CommandOutput> {
        let bug = || Error::Bug("A look at the base".into());
        let last = commands.last().ok_or_else(bug)?;
        if let Some(known) = self.verdicts.get(&self.key(commit, last)?) {
            return Ok(known.ran.clone());
        }
        if let Some(failure) = self.go_to(commit, Freshness::Rough)? {
            return Err(failure.as_set_up_error());
        }
        let ran = commands.iter().try_fold(None, |_, c| self.run_once(commit, c).map(Some))?;
        self.accept()?;
        ran.ok_or_else(bug)
    }

    /// Whether that commit is free of this failure. `base` is the commit before the work.
    pub(crate) fn holds(
        &mut self,
        commands: &[&str],
        commit: &ObjectId,
        failure: &Failure,
        base: &ObjectId,
    ) -> Result<bool> {
        let Some(ran) = self.last_of(commands, commit)? else { return Ok(false) };
        Ok(match &failure.cause {
            Cause::Rewrites(paths) => !paths.iter().any(|path| ran.rewritten.contains(path)),
            Cause::FailsMore(_) if !ran.passed() => {
                self.last_of(commands, base)?.is_some_and(|was| ran.newly_failing(&was).is_none())
            }
            Cause::FailsMore(_) | Cause::Fails => ran.passed(),
        })
    }

    /// How the check fails at that commit, if it is known to do so by itself.
    pub(super) fn sure_failure(
        &self,
        commit: &ObjectId,
        command: &str,
    ) -> Result<Option<CommandOutput>> {
        let known = self.verdicts.get(&self.key(commit, command)?);
        Ok(known.filter(|k| k.is_confirmed && !k.ran.passed()).map(|known| known.ran.clone()))
    }

    pub(super) fn has_passed(&self, commit: &ObjectId, command: &str) -> Result<bool> {
        let known = self.verdicts.get(&self.key(commit, command)?);
        Ok(known.is_some_and(|known| known.freshness >= Freshness::Warm && known.ran.passed()))
    }

    /// Makes this run the one that counts for its command at that commit.
    pub(super) fn confirm(&mut self, commit: &ObjectId, ran: &CommandOutput) -> Result<()> {
        let key = self.key(commit, &ran.command)?;
        let ran = self.to_keep(ran);
        self.verdicts.entry(key).and_modify(|known| (known.ran, known.is_confirmed) = (ran, true));
        Ok(())
    }

    pub(super) fn forget(&mut self, commit: &ObjectId, command: &str) -> Result<()> {
        self.verdicts.remove(&self.key(commit, command)?);
        Ok(())
    }

    /// Runs these in order, from a new start at that commit, unless `setup` fails there.
    pub(super) fn run_all(
        &mut self,
        commands: &[&str],
        commit: &ObjectId,
        freshness: Freshness,
    ) -> Result<Result<Vec<CommandOutput>, CommandOutput>> {
        match self.start(commit, freshness)? {
            Some(failure) => Ok(Err(failure)),
            None => {
                commands.iter().map(|c| self.run_once(commit, c)).collect::<Result<_>>().map(Ok)
            }
        }
    }

    /// Keeps what has been built here, up to the first command that failed.
    pub(super) fn accept(&mut self) -> Result<()> {
        let Some(Here { commit, freshness, failed_at, .. }) = &self.here else { return Ok(()) };
        self.checkout.accept(commit, *freshness, *failed_at)
    }

    fn go_to(&mut self, commit: &ObjectId, freshness: Freshness) -> Result<Option<CommandOutput>> {
        match &self.here {
            Some(here) if here.commit == *commit && here.freshness >= freshness => Ok(None),
            Some(_) | None => self.start(commit, freshness),
        }
    }

    /// Prepares the checkout for that commit. Returns the `setup` that failed.
    fn start(&mut self, commit: &ObjectId, freshness: Freshness) -> Result<Option<CommandOutput>> {
        self.here = None;
        let failure =
            self.showing("preparing", |checkout| checkout.prepare_with(commit, freshness))?;
        let has_set_up = self.checkout.has_set_up(commit)?;
        if has_set_up {
            let rewritten = self.checkout.rewritten_by_set_up().clone();
            self.set_up_rewrites.insert(self.repo.tree_of(commit)?, rewritten);
        }
        let is_exact = freshness == Freshness::Warm && has_set_up;
        self.here = failure.is_none().then(|| Here {
            commit: commit.clone(),
            freshness: if is_exact { Freshness::Exact } else { freshness },
            done: BTreeSet::new(),
            failed_at: None,
        });
        Ok(failure)
    }

    /// Runs the command, unless it has run since the checkout was prepared. A verdict from before
    /// would not do, since a later check may need what this one builds.
    fn run_once(&mut self, commit: &ObjectId, command: &str) -> Result<CommandOutput> {
        let key = self.key(commit, command)?;
        let is_done = self.here.as_ref().is_some_and(|here| here.done.contains(command));
        if let Some(known) = self.verdicts.get(&key).filter(|_| is_done) {
            return Ok(known.ran.clone());
        }
        let (hidden, began) = (self.hidden.get(command).cloned(), self.checkout.now()?);
        let mut ran = self.showing(command, |checkout| match &hidden {
            Some(secret) => checkout.check_with(secret, |c| c.run_hidden(command, secret)),
            None => checkout.check(command),
        })?;
        ran.rewritten = self.checkout.rewritten()?;
        ran.rewritten.extend(self.set_up_rewrites.get(&key.0).into_iter().flatten().cloned());
        let kept = self.to_keep(&ran);
        if let Some(here) = &mut self.here {
            here.done.insert(command.to_owned());
            here.failed_at = here.failed_at.or((!ran.passed()).then_some(began));
            self.verdicts
                .insert(key, Known { ran: kept, freshness: here.freshness, is_confirmed: false });
        }
        Ok(ran)
    }

    fn to_keep(&self, ran: &CommandOutput) -> CommandOutput {
        if self.linters.contains(&ran.command) { ran.clone() } else { ran.without_complaints() }
    }

    fn key(&self, commit: &ObjectId, command: &str) -> Result<Key> {
        Ok((self.repo.tree_of(commit)?, command.to_owned(), self.checkout.base()))
    }

    fn showing<T>(&mut self, doing: &str, act: impl FnOnce(&mut Checkout) -> T) -> T {
        locked(&self.activities).clean = Some(doing.to_owned());
        let result = act(&mut self.checkout);
        locked(&self.activities).clean = None;
        result
    }
}

/// The clean checkout, as a bench for one commit.
struct At<'a> {
    clean: &'a mut CleanCheckout,
    workshop: &'a Workshop,
    commit: &'a ObjectId,
    without: &'a ObjectId,
    /// The runs of the whole suite on this tree, if none has to be repeated.
    known: BTreeMap<&'a str, CommandOutput>,
}

impl Bench for At<'_> {
    const SECOND_OPINION: bool = true;

    fn run(&mut self, command: &str) -> Result<CommandOutput> {
        self.known.remove(command).map_or_else(|| self.clean.run_once(self.commit, command), Ok)
    }

    fn is_set_up(&self) -> Result<bool> {
        self.clean.checkout.has_set_up(self.commit)
    }

    fn start_again(&mut self) -> Result<Option<Judged>> {
        let failure = self.clean.start(self.commit, Freshness::Cold)?;
        failure.map(|failure| self.clean.blame_set_up(failure, self.without)).transpose()
    }

    fn known_excuse(&mut self, suite: &Suite, check: &Check) -> Result<Excuse> {
        self.clean.known_excuse(suite, check, self.without)
    }

    fn excuse(&mut self, suite: &Suite, check: &Check, failed: &CommandOutput) -> Result<Excuse> {
        self.clean.excuse(self.workshop, suite, check, failed, self.without)
    }

    fn rewritten_before(&mut self, commands: &[&str]) -> Result<BTreeSet<RepoPath>> {
        let tree = self.clean.repo.tree_of(self.without)?;
        if !self.clean.set_up_rewrites.contains_key(&tree)
            && !self.workshop.settings.project.setup.is_empty()
        {
            self.clean.start(self.without, Freshness::Exact)?;
        }
        let mut rewritten = self.clean.outcome_at(commands, self.without)?.rewritten;
        rewritten.extend(self.clean.set_up_rewrites.get(&tree).into_iter().flatten().cloned());
        Ok(rewritten)
    }
}
