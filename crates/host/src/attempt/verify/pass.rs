//! One pass over an attempt's work in a slot: clean it up, run the hooks, then run the gates. All
//! findings go into one correction.
//!
//! Work with no fault so far leaves its checks to the merge queue, which has to run them anyway.

use std::collections::BTreeMap;
use std::mem::take;

use dualloop_core::base::agent::Usage;
use dualloop_core::base::check::{CheckRecord, GateNote};
use dualloop_core::base::finding::{Finding, Gate, Severity};
use dualloop_core::commit;
use dualloop_core::plan::Allowance;
use dualloop_core::result::Status;
use dualloop_core::run::event::{Ending, Work, WorkerResult};
use dualloop_core::run::state::{Attempt, PacketProgress};
use dualloop_core::text::{code, list_some};
use dualloop_gates::check::{Failure, Suite};
use dualloop_gates::{Change, Purpose, Report, Requirements, Stage, blame, verify};

use super::by_products::WriteTracker;
use super::cleanup::Taken;
use crate::attempt::AttemptContext;
use crate::checks::hooks::Hooks;
use crate::checks::secrets::Secrets;
use crate::checks::slot::Slot;
use crate::checks::{InSlot, Runner};
use crate::git;
use crate::store::project::Project;
use crate::sys::error::Result;
use crate::sys::files;
use crate::sys::sync::locked;

/// The work as it is cleaned up and verified, and what has been found so far.
pub(super) struct Pass<'a> {
    pub(super) context: &'a AttemptContext<'a>,
    pub(super) progress: &'a PacketProgress,
    pub(super) slot: &'a mut dyn Slot,
    /// The work as fixed so far, and what it changes.
    pub(super) work: Work,
    pub(super) changes: Vec<git::TreeChange>,
    pub(super) taken: Taken,
    keep_as: String,
    pub(super) findings: Vec<Finding>,
    checks: Vec<CheckRecord>,
    notes: Vec<GateNote>,
    /// An excerpt of each command's output, from its first run. No hidden check runs in a slot.
    outputs: BTreeMap<String, String>,
    pub(super) writes: WriteTracker,
    /// The commit message that the hooks have accepted. `None` if there are no hooks.
    message: Option<String>,
    /// The allowances that the worker has asked for.
    pub(super) asked: Vec<Allowance>,
    /// Whether the checks are left to the merge queue.
    is_unchecked: bool,
}

/// The work after a pass, and the findings about it.
pub(super) struct PassResult {
    pub(super) work: Work,
    pub(super) findings: Vec<Finding>,
    /// The findings that need an allowance which the worker has asked for.
    pub(super) declared: Vec<Finding>,
    pub(super) checks: Vec<CheckRecord>,
    pub(super) notes: Vec<GateNote>,
    /// Whether the work adds files that the packet does not name, which a check may have written.
    pub(super) may_hold_by_products: bool,
    pub(super) is_unchecked: bool,
}

pub(super) fn run(
    context: &AttemptContext,
    progress: &PacketProgress,
    attempt: &Attempt,
    worker_result: &WorkerResult,
    slot: &mut dyn Slot,
) -> Result<PassResult> {
    let base = &attempt.dispatch.base;
    // If the slot's folder is gone, the attempt has only the work that it started from.
    let work = match worker_result.work.as_ref().or(progress.work()) {
        Some(work) => work.clone(),
        None => Work { base: base.clone(), commit: base.clone() },
    };
    // A declaration holds through corrections. Nobody answers one of a scheduled task.
    let results = progress.attempts.iter().flat_map(|attempt| &attempt.worker_result);
    let asked = results.flat_map(|result| result.report.needs.allow.iter().copied());
    let mut pass = Pass {
        context,
        progress,
        slot,
        changes: context.project.repo.changes(&work.base, &work.commit)?,
        work,
        taken: Taken::default(),
        keep_as: context.run.refs.checked_work(progress.number, attempt.number),
        findings: worker_result.findings.clone(),
        checks: Vec::new(),
        notes: Vec::new(),
        outputs: BTreeMap::new(),
        writes: WriteTracker::default(),
        message: None,
        asked: asked.filter(|_| !context.run.rules.follows_skill).collect(),
        is_unchecked: false,
    };
    pass.drop_known_junk()?;
    pass.take_free_files()?;
    let out_of_scope = pass.undo_out_of_scope()?;
    pass.findings.extend(out_of_scope);
    let claims_done = matches!(worker_result.ending, Ending::Claimed | Ending::ClaimedOnFullDisk);
    let can_be_checked = claims_done && worker_result.work.is_some() && pass.fix()?;
    let may_defer = worker_result.ending == Ending::Claimed;
    let change = if can_be_checked {
        pass.check_work(&worker_result.report.checks, may_defer)?
    } else {
        pass.change()
    };
    if claims_done && worker_result.work.is_some() {
        pass.require_a_change();
    }
    if claims_done && pass.work.commit == pass.work.base && context.run.rules.follows_skill {
        pass.check_unchanged(worker_result.report.status)?;
    }
    if !pass.is_unchecked {
        let findings = pass.read_diff(&change)?;
        pass.findings.extend(findings);
    }
    if let Some(message) = pass.message.take().filter(|_| !pass.changes.is_empty()) {
        pass.set_work(context.project.repo.with_message(&pass.work, &message)?)?;
    }
    let is_declared =
        |finding: &mut Finding| finding.rejects() && finding.is_lifted_by(&pass.asked);
    let declared = pass.findings.extract_if(.., is_declared).collect();
    pass.hidden_checks()?;
    let may_hold_by_products = !pass.is_unchecked && !pass.unnamed_files().is_empty();
    let Pass { work, findings, checks, notes, mut outputs, is_unchecked, .. } = pass;
    if !outputs.is_empty() {
        Secrets::new(context.checks, &work.base).hide_within(&mut outputs);
        // This file is only for display, so a failure to write it does not fail the work.
        let file = context.project.layout.check_output(&context.run.id, progress.number, attempt);
        _ = files::replace_json(&file, &outputs);
    }
    Ok(PassResult { work, findings, declared, checks, notes, may_hold_by_products, is_unchecked })
}

impl<'a> Pass<'a> {
    pub(super) fn show(&self, doing: &str) {
        self.context.run.reporter.show(self.progress.number, doing, Usage::default());
    }

    fn runner(&self) -> Runner<'a> {
        Runner::for_packet(self.context.checks, &self.progress.packet)
    }

    fn change(&self) -> Change {
        let refused = self.progress.packet.corrects.as_ref();
        Change::new(refused.map_or(&self.work.base, |it| &it.base), &self.work.commit)
    }

    /// Replaces the work, and protects its commit from git's garbage collection with a ref.
    pub(super) fn set_work(&mut self, work: Work) -> Result<()> {
        let repo = &self.context.project.repo;
        repo.keep(&self.keep_as, &work.commit, &work.base)?;
        self.changes = repo.changes(&work.base, &work.commit)?;
        self.work = work;
        Ok(())
    }

    /// Runs `fix`. Returns whether there is work on which checks can run.
    fn fix(&mut self) -> Result<bool> {
        if !self.changes.is_empty() && !self.context.project.settings.project.fix.is_empty() {
            if !self.prepare()? {
                return Ok(false);
            }
            self.fix_style()?;
        }
        Ok(!self.changes.is_empty())
    }

    fn require_a_change(&mut self) {
        if self.changes.is_empty() && self.context.run.rules.follows_skill {
            self.work.commit = self.work.base.clone();
        } else if self.changes.is_empty() {
            let message = "It changed none of the packet's files.";
            self.findings.push(Finding::new(Gate::Worker, Severity::Critical, message));
        }
    }

    /// Runs the hooks and the checks, and runs them again if files that the checks write have to be
    /// added to the work or removed from it. The work's files are final after this.
    fn check_work(&mut self, claimed: &[String], may_defer: bool) -> Result<Change> {
        let before = self.findings.len();
        let change = self.hooks_and_checks(claimed, may_defer)?;
        if self.is_unchecked {
            return Ok(change);
        }
        let (first, judged) = (self.work.clone(), self.findings.len());
        let Some(left_out) = self.resolve_by_products()? else { return Ok(change) };
        let earlier: Vec<_> = self.findings.drain(before..judged).collect();
        let kept = (take(&mut self.checks), take(&mut self.notes), self.message.take());
        let again = if self.changes.is_empty() {
            self.change()
        } else {
            self.hooks_and_checks(claimed, false)?
        };
        let rejects = |findings: &[Finding]| findings.iter().any(Finding::rejects);
        if left_out.is_empty() || rejects(&earlier) || !rejects(&self.findings[before..]) {
            locked(&self.context.checks.config.by_products).proved.extend(left_out);
            return Ok(again);
        }
        // The checks fail without those files, so go back to the work that includes them.
        self.findings.splice(before.., earlier);
        (self.checks, self.notes, self.message) = kept;
        self.set_work(first).map(|()| change)
    }

    fn hooks_and_checks(&mut self, claimed: &[String], may_defer: bool) -> Result<Change> {
        self.run_hooks()?;
        let change = self.change();
        if self.changes.is_empty() {
            return Ok(change);
        }
        let diff = change.diff(&mut self.runner())?;
        self.refuse_paths_into_slots(&diff.texts)?;
        if may_defer && self.can_defer_checks(diff) && self.defer_checks(&change, claimed)? {
            return Ok(change);
        }
        if self.prepare()? {
            self.watch_by_products();
            let stages = &[Stage::Checks, Stage::Lint, Stage::Tests, Stage::Evidence];
            let report = self.run_in_slot(&change, claimed, stages)?;
            self.add(report);
        }
        Ok(change)
    }

    /// Runs the other gates, and leaves the checks to the merge queue if they find no fault. If
    /// they find one, nothing is recorded, so that one correction can have the checks' faults too.
    fn defer_checks(&mut self, change: &Change, claimed: &[String]) -> Result<bool> {
        let of_diff = self.read_diff(change)?;
        if of_diff.iter().any(Finding::rejects) {
            return Ok(false);
        }
        let requirements = Requirements { claimed: claimed.to_vec(), ..self.requirements(&[]) };
        if !(requirements.lint.is_empty() && requirements.further_claims().is_empty()) {
            self.show("preparing the checks");
            if self.slot.prepare(&self.work.commit)?.is_some() {
                return Ok(false);
            }
            let report = self.run_in_slot(change, claimed, &[Stage::Lint])?;
            if report.findings.iter().any(Finding::rejects) {
                self.outputs.clear();
                return Ok(false);
            }
            self.add(report);
        }
        self.findings.extend(of_diff);
        self.is_unchecked = true;
        Ok(true)
    }

    fn run_hooks(&mut self) -> Result<()> {
        let Project { repo, settings, .. } = self.context.project;
        let Some(hooks) = Hooks::find(self.context.checks, &self.work.base)? else {
            return Ok(());
        };
        self.show("running the git hooks");
        let message =
            commit::message(&settings.project, &self.progress.packet, &self.progress.description());
        let message = Secrets::new(self.context.checks, &self.work.base).hide(&message);
        let result =
            hooks.check_commit(&self.work, &message, &|change| self.owns(&change.path.name()))?;
        self.findings.extend(result.refusals.iter().map(|refusal| refusal.finding(&message)));
        self.message = Some(result.message);
        let touched = repo.changes(&self.work.commit, &result.work.commit)?;
        if !touched.is_empty() {
            let names = list_some(touched.iter().map(|c| code(c.path.name().as_str())), 10);
            let message = format!("The project's git hooks changed {names}.");
            self.findings.push(Finding::new(Gate::Hooks, Severity::Minor, message));
            self.set_work(result.work)?;
        }
        Ok(())
    }

    /// Prepares the slot for checks. Returns `false`, and adds a finding, if `setup` fails.
    fn prepare(&mut self) -> Result<bool> {
        self.show("preparing the checks");
        let Some(failure) = self.slot.prepare(&self.work.commit)? else { return Ok(true) };
        let runner = &mut self.runner();
        self.findings.push(blame::set_up(failure, &self.work.base, runner)?);
        Ok(false)
    }

    /// Runs gates that need commands. The slot must be prepared.
    fn run_in_slot(
        &mut self,
        change: &Change,
        claimed: &[String],
        stages: &'static [Stage],
    ) -> Result<Report> {
        let requirements = Requirements { claimed: claimed.to_vec(), ..self.requirements(stages) };
        let (context, packet, work, changes) =
            (self.context, self.progress.number, &self.work, &self.changes);
        let in_slot = InSlot {
            slot: self.slot,
            show: &|doing| context.run.reporter.show(packet, doing, Usage::default()),
            outputs: &mut self.outputs,
            after_checks: &mut |slot| {
                self.writes.record(slot, &context.project.repo, work, changes)
            },
        };
        verify(
            change,
            &requirements,
            &mut Runner::with_slot(context.checks, &self.progress.packet, in_slot),
        )
    }

    fn add(&mut self, Report { findings, checks, notes, .. }: Report) {
        self.findings.extend(findings);
        self.checks = checks;
        self.notes.extend(notes);
    }

    fn read_diff(&self, change: &Change) -> Result<Vec<Finding>> {
        Ok(verify(change, &self.requirements(&[Stage::Diff]), &mut self.runner())?.findings)
    }

    fn requirements(&self, stages: &'static [Stage]) -> Requirements {
        let (settings, packet) = (&self.context.project.settings, &self.progress.packet);
        let task = packet.criteria.iter().chain([&packet.task]);
        let answers = self.progress.answers.iter().map(|answer| &answer.text);
        let own_checks =
            if packet.checks.is_empty() { &settings.project.checks } else { &packet.checks };
        Requirements {
            stages,
            suite: Suite::of_project(&settings.project).requiring(&packet.checks),
            prove: packet.prove.then(|| own_checks.clone()),
            allow: packet.allow.clone(),
            postpones_old_tests: self.asked.is_empty() && packet.corrects.is_none(),
            task: task.chain(answers).cloned().collect::<Vec<_>>().join("\n"),
            ..Requirements::of_project(settings, Purpose::Feedback)
        }
    }

    /// Runs the checks of a scheduled task that changed nothing. They may show that a change is
    /// due.
    fn check_unchanged(&mut self, status: Status) -> Result<()> {
        let checks = &self.progress.packet.checks;
        if checks.is_empty() || status == Status::NothingNew || !self.prepare()? {
            return Ok(());
        }
        for command in checks {
            self.show(command);
            let output = self.slot.run(command)?;
            self.outputs.entry(command.clone()).or_insert_with(|| output.excerpt().to_owned());
            if !output.passed() {
                self.findings.push(Failure::of(output).finding(Gate::Checks, ""));
            }
        }
        Ok(())
    }

    /// Runs the hidden checks. They run last, and only on work with no other fault, since each
    /// verdict reveals something about them.
    fn hidden_checks(&mut self) -> Result<()> {
        let packet = &self.progress.packet;
        if packet.hidden_checks.is_empty() || self.findings.iter().any(Finding::rejects) {
            return Ok(());
        }
        self.show("running the hidden checks");
        let suite = Suite::of_project(&self.context.project.settings.project)
            .requiring(packet.all_checks());
        let requirements = Requirements::of_suite(suite, Purpose::Trial);
        let report = verify(&self.change(), &requirements, &mut self.runner())?;
        self.findings.extend(report.findings);
        self.checks.extend(
            report.checks.into_iter().filter(|it| packet.hidden_checks.contains(&it.command)),
        );
        Ok(())
    }
}
