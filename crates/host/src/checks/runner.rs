//! The gates' [`CheckRunner`], with real checkouts.

use std::collections::BTreeMap;
use std::ops::DerefMut;

use dualloop_core::base::id::{ObjectId, digest};
use dualloop_core::base::node::Label;
use dualloop_core::plan::Packet;
use dualloop_core::run::queue::BranchPosition;
use dualloop_gates::check::{Check, CheckHistory, CheckKey, CommandOutput, Freshness, Prepared};
use dualloop_gates::reports::may_run_tests;
use dualloop_gates::{CheckRunner, Place};

use super::lease::Lease;
use super::pool::Request;
use super::slot::Slot;
use super::{Checks, Turn};
use crate::checkout::CleanStep;
use crate::sys::error::{Error, Result};
use crate::sys::node_fault::NodeFault;
use crate::sys::process::Cancel;
use crate::sys::sync::locked;

/// Runs the commands of one verification.
///
/// It takes a clean checkout when it first needs one, and parks it when it waits or uses the slot.
/// So a series of steps there is never interleaved with another runner's.
pub(crate) struct Runner<'a> {
    pub(super) checks: &'a Checks,
    /// Whom the commands run for, as the user is told.
    purpose: String,
    labels: Vec<Label>,
    slot: Option<InSlot<'a>>,
    /// Set for a candidate, whose build output is kept only if it lands.
    turn: Option<&'a Turn>,
    holder: u64,
    lease: Option<Lease>,
    /// The `conditions` of every cache key that it makes.
    conditions: Option<String>,
    /// The trees of the commits that keys were made for.
    trees: BTreeMap<ObjectId, ObjectId>,
}

/// The slot in which a change was made, with callbacks that report what runs there.
pub(crate) struct InSlot<'a> {
    pub(crate) slot: &'a mut dyn Slot,
    pub(crate) show: &'a dyn Fn(&str),
    /// An excerpt of each command's output, from its first run.
    pub(crate) outputs: &'a mut BTreeMap<String, String>,
    pub(crate) after_checks: &'a mut dyn FnMut(&mut dyn Slot) -> Result<()>,
}

impl<'a> Runner<'a> {
    /// Creates a runner that has only clean checkouts.
    pub(crate) fn new(checks: &'a Checks, purpose: &str) -> Self {
        Self {
            checks,
            purpose: purpose.into(),
            labels: checks.labels_for(&[]),
            slot: None,
            turn: None,
            holder: checks.pool.new_holder(),
            lease: None,
            conditions: None,
            trees: BTreeMap::new(),
        }
    }

    /// Makes it check work that is made on nodes with these labels.
    pub(crate) fn on(mut self, labels: &[Label]) -> Self {
        self.labels = self.checks.labels_for(labels);
        self
    }

    pub(crate) fn for_packet(checks: &'a Checks, packet: &Packet) -> Self {
        Self::new(checks, packet.id.as_str()).on(&packet.on)
    }

    pub(crate) fn with_slot(checks: &'a Checks, packet: &Packet, slot: InSlot<'a>) -> Self {
        let mut runner = Self::for_packet(checks, packet);
        runner.slot = Some(slot);
        runner
    }

    /// Makes it check the candidate at `commit`. Those behind it wait for its results.
    pub(crate) fn for_candidate(mut self, turn: &'a Turn, commit: &ObjectId) -> Result<Self> {
        let tree = self.tree_of(commit)?;
        self.checks.awaited.change(|awaited| awaited.insert(turn.candidate, tree));
        self.turn = Some(turn);
        Ok(self)
    }

    /// Waits until all that is ahead of its candidate has landed.
    pub(crate) fn await_turn(&mut self) -> Result<Option<BranchPosition>> {
        self.results_are_in();
        let Some(turn) = self.turn else { return Ok(None) };
        if !turn.has_come() {
            self.park();
        }
        turn.wait().map(Some)
    }

    /// Keeps its candidate's build output, unless another runner has used the checkout since.
    pub(crate) fn accept(&mut self) -> Result<()> {
        match self.reclaim() {
            Some(_) => self.take_step(CleanStep::Settle { is_accepted: true }).map(drop),
            None => Ok(()),
        }
    }

    fn cancel(&self) -> &'a Cancel {
        self.turn.map_or(&self.checks.config.cancel, |turn| &turn.cancel)
    }

    fn park(&mut self) {
        self.lease.take().into_iter().for_each(|lease| self.checks.pool.put_back(lease));
    }

    fn reclaim(&mut self) -> Option<&mut Lease> {
        if self.lease.is_none() {
            self.lease = self.checks.pool.reclaim(self.holder);
        }
        self.lease.as_mut()
    }

    fn lease(&mut self, commit: Option<&ObjectId>) -> Result<&mut Lease> {
        self.reclaim();
        let request =
            Request { holder: self.holder, purpose: &self.purpose, labels: &self.labels, commit };
        let lease = match self.lease.take() {
            Some(lease) => lease,
            None => self.checks.pool.take(&request, self.cancel())?,
        };
        Ok(self.lease.insert(lease))
    }

    fn take_step(&mut self, step: CleanStep) -> Result<Option<CommandOutput>> {
        let (checks, purpose, cancel) = (self.checks, self.purpose.clone(), self.cancel());
        self.lease(None)?.take_step(step, checks, &purpose, cancel)
    }

    fn run_in_clean_checkout(&mut self, command: &str) -> Result<CommandOutput> {
        let step = CleanStep::Run {
            command: command.into(),
            hidden: self.checks.hidden.get(command).cloned(),
        };
        let output = self.take_step(step)?.ok_or_else(|| Error::Bug("A check".into()))?;
        self.checks.pool.record_check(output.elapsed);
        // The node may lack a program, so the whole verification is done again here.
        if output.could_not_start() && self.labels.is_empty() && self.lease(None)?.id.node.is_some()
        {
            self.checks.pool.keep_here(&self.purpose);
            return Err(Error::Node(NodeFault::Trouble(output.describe())));
        }
        Ok(output)
    }

    fn slot(&mut self) -> Result<&mut InSlot<'a>> {
        self.park();
        self.slot.as_mut().ok_or_else(|| Error::Bug("A verification with no slot".into()))
    }

    fn tree_of(&mut self, commit: &ObjectId) -> Result<ObjectId> {
        if !self.trees.contains_key(commit) {
            self.trees.insert(commit.clone(), self.repo().tree_of(commit)?);
        }
        Ok(self.trees[commit].clone())
    }
}

impl Drop for Runner<'_> {
    fn drop(&mut self) {
        self.results_are_in();
        self.reclaim().into_iter().for_each(|lease| lease.holder = None);
        self.park();
    }
}

impl CheckRunner for Runner<'_> {
    fn prepare(
        &mut self,
        place: Place,
        commit: &ObjectId,
        freshness: Freshness,
    ) -> Result<Option<CommandOutput>> {
        if place == Place::Clean {
            self.lease(Some(commit))?;
            return self.take_step(CleanStep::Prepare { commit: commit.clone(), freshness });
        }
        let InSlot { slot, show, .. } = self.slot()?;
        if freshness >= Freshness::Exact {
            show("preparing the checks again");
            slot.prepare_again(commit)
        } else {
            slot.prepare(commit)
        }
    }

    fn has_set_up(&mut self, place: Place, commit: &ObjectId) -> Result<bool> {
        match place {
            Place::Slot => self.slot()?.slot.has_set_up(commit),
            Place::Clean => Ok(self.checks.project.settings.project.setup.is_empty()
                || self.reclaim().is_some_and(|it| it.set_up_for.as_ref() == Some(commit))),
        }
    }

    fn run(&mut self, place: Place, command: &str) -> Result<CommandOutput> {
        let (checks, cancel) = (self.checks, self.cancel());
        if place == Place::Clean {
            self.lease(None)?;
            return checks.in_its_turn(command, cancel, || self.run_in_clean_checkout(command));
        }
        let InSlot { slot, show, outputs, .. } = self.slot()?;
        show(command);
        let output =
            checks.in_its_turn(command, &checks.config.cancel_slots, || slot.run(command))?;
        outputs.entry(command.to_owned()).or_insert_with(|| output.excerpt().to_owned());
        Ok(output)
    }

    fn forget_set_up(&mut self) -> Result<()> {
        self.take_step(CleanStep::ForgetSetUp).map(drop)
    }

    fn keep_build_output(&mut self, commit: &ObjectId, freshness: Freshness) -> Result<()> {
        self.take_step(CleanStep::Keep { commit: commit.clone(), freshness })?;
        if self.turn.is_none() { self.accept() } else { Ok(()) }
    }

    fn target(&self) -> Option<ObjectId> {
        self.checks.config.base()
    }

    fn key(&mut self, commit: &ObjectId, check: &Check) -> Result<CheckKey> {
        let Checks { hidden, config, conditions, project, .. } = self.checks;
        let real = |command: &String| hidden.get(command).unwrap_or(command).clone();
        let all =
            || format!("{conditions} {} {:?}", config.copies_digest(&project.repo), self.labels);
        Ok(CheckKey {
            conditions: self.conditions.get_or_insert_with(|| digest(all())).clone(),
            tree: self.tree_of(commit)?,
            check: check.clone(),
            real_commands: digest(
                Vec::from_iter(check.after.iter().chain([&check.command]).map(real)).join("\0"),
            ),
            target: self.target(),
        })
    }

    fn history(&mut self) -> impl DerefMut<Target = CheckHistory> {
        locked(&self.checks.history)
    }

    fn reserve_for(&mut self, commit: &ObjectId) -> Result<()> {
        self.lease(Some(commit)).map(drop)
    }

    fn prepared(&mut self) -> Option<&mut Option<Prepared>> {
        self.reclaim().map(|lease| &mut lease.prepared)
    }

    fn await_result(&mut self, key: &CheckKey) -> Result<()> {
        let Some(Turn { candidate, cancel, .. }) = self.turn else { return Ok(()) };
        let is_due =
            |awaited: &BTreeMap<_, _>| awaited.range(..*candidate).any(|(_, it)| *it == key.tree);
        if self.checks.awaited.read(is_due) {
            self.park();
            self.checks.awaited.wait(cancel, |awaited| (!is_due(awaited)).then_some(()))?;
        }
        Ok(())
    }

    fn results_are_in(&mut self) {
        if let Some(turn) = self.turn {
            self.checks.awaited.change(|awaited| awaited.remove(&turn.candidate));
        }
    }

    fn await_base(&mut self) -> Result<()> {
        self.await_turn().map(drop)
    }

    fn stored_pass(&mut self, key: &CheckKey) -> Option<CommandOutput> {
        self.checks.stored.get(key)
    }

    fn store_pass(&mut self, key: &CheckKey, output: Option<&CommandOutput>) {
        let (Checks { stored, hidden, project, .. }, command) = (self.checks, &key.check.command);
        let is_wanted = may_run_tests(command) || project.settings.project.checks.contains(command);
        if is_wanted && !key.check.is_lint && !hidden.contains_key(command) {
            output.map_or_else(|| stored.remove(key), |output| stored.put(key, output));
        }
    }

    fn notice(&mut self, notice: String) {
        self.checks.config.notice(notice);
    }

    fn checks_ended(&mut self) -> Result<()> {
        if self.slot.is_none() {
            return Ok(());
        }
        let InSlot { slot, show, after_checks, .. } = self.slot()?;
        after_checks(*slot)?;
        show("checking the tests");
        Ok(())
    }
}
