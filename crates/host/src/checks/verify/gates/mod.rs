//! The gates that run in a packet's slot. All of their findings go into one correction.

mod by_products;
mod checks;
mod content;
mod slot_paths;

use std::collections::BTreeMap;
use std::mem::take;

use dualloop_core::base::agent::Usage;
use dualloop_core::base::check::{CheckRecord, GateNote};
use dualloop_core::base::finding::{Finding, Gate, Severity};
use dualloop_core::base::path::RepoPath;
use dualloop_core::commit;
use dualloop_core::run::event::{Ending, Work, WorkerResult};
use dualloop_core::run::state::{Attempt, PacketProgress};
use dualloop_core::text::{code, list_some};
use dualloop_gates::cleanup::scope;

use self::by_products::Watch;
use self::content::Texts;
use super::{Failure, Slot};
use crate::checks::hooks::Hooks;
use crate::checks::secrets::Secrets;
use crate::checks::workshop::Workshop;
use crate::git::Change;
use crate::sys::error::Result;
use crate::sys::files;
use crate::sys::sync::locked;

struct Audit<'a> {
    workshop: &'a Workshop,
    progress: &'a PacketProgress,
    slot: &'a mut dyn Slot,
    /// The work as fixed so far, and what it changes.
    work: Work,
    changes: Vec<Change>,
    keep_as: String,
    findings: Vec<Finding>,
    checks: Vec<CheckRecord>,
    notes: Vec<GateNote>,
    /// By command, from the first time that it ran. No hidden check runs in a slot.
    outputs: BTreeMap<String, String>,
    watch: Watch,
    /// The message that the hooks have accepted, if there are any.
    message: Option<String>,
}

pub(super) struct GatesRan {
    pub(super) work: Work,
    pub(super) findings: Vec<Finding>,
    pub(super) checks: Vec<CheckRecord>,
    pub(super) notes: Vec<GateNote>,
    /// It adds files that the packet does not name, which a check may have written.
    pub(super) may_hold_by_products: bool,
}

pub(super) fn pass_through(
    workshop: &Workshop,
    progress: &PacketProgress,
    attempt: &Attempt,
    worker_result: &WorkerResult,
    slot: &mut dyn Slot,
) -> Result<GatesRan> {
    let base = &attempt.dispatch.base;
    // With its folder gone, the attempt has only what it started from.
    let work = match worker_result.work.as_ref().or(progress.work()) {
        Some(work) => work.clone(),
        None => Work { base: base.clone(), commit: base.clone() },
    };
    let mut audit = Audit {
        workshop,
        progress,
        slot,
        changes: workshop.repo.changes(&work.base, &work.commit)?,
        work,
        keep_as: workshop.refs.verified_work(progress.number, attempt.number),
        findings: worker_result.findings.clone(),
        checks: Vec::new(),
        notes: Vec::new(),
        outputs: BTreeMap::new(),
        watch: Watch::default(),
        message: None,
    };
    audit.drop_known_junk()?;
    let strays = audit.undo_out_of_scope()?;
    audit.findings.extend(strays);
    let claims_done = matches!(worker_result.ending, Ending::Claimed | Ending::ClaimedOnFullDisk);
    let can_be_checked = claims_done && worker_result.work.is_some() && audit.make_ready()?;
    let texts = if can_be_checked {
        audit.try_out(&worker_result.report.checks)?
    } else {
        audit.texts()?
    };
    if claims_done && worker_result.work.is_some() {
        audit.require_a_change();
    }
    if claims_done && audit.work.commit == audit.work.base && workshop.follows_a_skill {
        audit.check_unchanged(worker_result.report.status)?;
    }
    audit.read_changes(&texts)?;
    if let Some(message) = audit.message.take().filter(|_| !audit.changes.is_empty()) {
        audit.adopt(workshop.repo.with_message(&audit.work, &message)?)?;
    }
    audit.hidden_checks()?;
    let may_hold_by_products = !audit.unnamed().is_empty();
    let Audit { work, findings, checks, notes, mut outputs, .. } = audit;
    if !outputs.is_empty() {
        Secrets::new(workshop, &work.base).hide_within(&mut outputs);
        // It is only ever shown, so the work does not fail for lack of it.
        let file = workshop.layout.check_output(&workshop.run, progress.number, attempt);
        _ = files::replace_json(&file, &outputs);
    }
    Ok(GatesRan { work, findings, checks, notes, may_hold_by_products })
}

impl Audit<'_> {
    fn show(&self, doing: &str) {
        self.workshop.show(self.progress.number, doing, Usage::default());
    }

    fn adopt(&mut self, work: Work) -> Result<()> {
        let repo = &self.workshop.repo;
        repo.keep(&self.keep_as, &work.commit, &work.base)?;
        self.changes = repo.changes(&work.base, &work.commit)?;
        self.work = work;
        Ok(())
    }

    /// The work without those of its changes.
    fn undo(&self, changes: &[&Change]) -> Result<Work> {
        let Workshop { repo, layout, .. } = self.workshop;
        let index = layout.checkout_notes().join(format!("undo-{}", self.progress.number));
        repo.undo(&self.work, changes, &index)
    }

    /// A worker that ticked the list could tick off the work of others.
    fn is_list(&self, path: &RepoPath) -> bool {
        self.workshop.list.as_deref() == Some(path.as_str())
            && !self.progress.packet.files.names(path)
    }

    fn owns(&self, path: &RepoPath) -> bool {
        self.progress.packet.files.contains(path)
            && !self.is_list(path)
            && self.workshop.permissions.as_ref().is_none_or(|permissions| permissions.allow(path))
    }

    /// Puts back whatever lies outside the packet's files, and says what that was.
    fn undo_out_of_scope(&mut self) -> Result<Vec<Finding>> {
        let is_list = |path: &RepoPath| self.is_list(path);
        let strays: Vec<_> = self.changes.iter().filter(|c| !self.owns(&c.path.name())).collect();
        if strays.is_empty() {
            return Ok(Vec::new());
        }
        let names = |tracked: bool| -> Vec<_> {
            let paths = strays.iter().filter(|c| c.old.is_some() == tracked).map(|c| c.path.name());
            paths.filter(|path| !is_list(path)).collect()
        };
        let mut findings = scope::strays(&names(true), &names(false));
        findings.extend(strays.iter().map(|c| c.path.name()).find(is_list).map(scope::ticked));
        self.adopt(self.undo(&strays)?)?;
        Ok(findings)
    }

    /// Sets the slot up and runs `fix`. Says whether there is work on which checks can run.
    fn make_ready(&mut self) -> Result<bool> {
        let mut ready = !self.changes.is_empty() && self.prepare()?;
        if ready && !self.workshop.settings.project.fix.is_empty() {
            self.fix_style()?;
            ready = !self.changes.is_empty() && self.prepare()?;
        }
        Ok(ready)
    }

    fn require_a_change(&mut self) {
        if self.changes.is_empty() && self.workshop.follows_a_skill {
            self.work.commit = self.work.base.clone();
        } else if self.changes.is_empty() {
            let message = "It changed none of the packet's files.";
            self.findings.push(Finding::new(Gate::Worker, Severity::Critical, message));
        }
    }

    /// Puts the work through the hooks and the checks, and again if it has to gain or lose files
    /// that the checks write. It does not change after this.
    fn try_out(&mut self, claimed: &[String]) -> Result<Texts> {
        let before = self.findings.len();
        let texts = self.hooks_and_checks(claimed)?;
        let (first, judged) = (self.work.clone(), self.findings.len());
        let Some(left_out) = self.settle_by_products()? else { return Ok(texts) };
        let earlier: Vec<_> = self.findings.drain(before..judged).collect();
        let kept = (take(&mut self.checks), take(&mut self.notes), self.message.take());
        let is_ready = !self.changes.is_empty() && self.prepare()?;
        let again = if is_ready { self.hooks_and_checks(claimed)? } else { self.texts()? };
        let rejects = |findings: &[Finding]| findings.iter().any(Finding::rejects);
        if left_out.is_empty() || rejects(&earlier) || !rejects(&self.findings[before..]) {
            locked(&self.workshop.config.by_products).proved.extend(left_out);
            return Ok(again);
        }
        // The checks want those files committed.
        self.findings.splice(before.., earlier);
        (self.checks, self.notes, self.message) = kept;
        self.adopt(first).map(|()| texts)
    }

    fn hooks_and_checks(&mut self, claimed: &[String]) -> Result<Texts> {
        let is_ready = !self.run_hooks()? || !self.changes.is_empty() && self.prepare()?;
        let texts = self.texts()?;
        if is_ready {
            self.watch_by_products();
            self.run_checks(claimed, &texts.changes)?;
        }
        Ok(texts)
    }

    /// Says whether they changed the work.
    fn run_hooks(&mut self) -> Result<bool> {
        let Workshop { repo, settings, .. } = self.workshop;
        let Some(hooks) = Hooks::find(self.workshop, &self.work.base)? else { return Ok(false) };
        self.show("running the git hooks");
        let message =
            commit::message(&settings.project, &self.progress.packet, &self.progress.description());
        let message = Secrets::new(self.workshop, &self.work.base).hide(&message);
        let hooked = hooks.judge(&self.work, &message, &|change| self.owns(&change.path.name()))?;
        self.findings.extend(hooked.refusals.iter().map(|refusal| refusal.finding(&message)));
        self.message = Some(hooked.message);
        let touched = repo.changes(&self.work.commit, &hooked.work.commit)?;
        if !touched.is_empty() {
            let names = list_some(touched.iter().map(|c| code(c.path.name().as_str())), 10);
            let message = format!("The project's git hooks changed {names}.");
            self.findings.push(Finding::new(Gate::Hooks, Severity::Minor, message));
            self.adopt(hooked.work)?;
        }
        Ok(!touched.is_empty())
    }

    /// Whether the slot is now ready for checks.
    fn prepare(&mut self) -> Result<bool> {
        self.show("preparing the checks");
        let Some(failure) = self.slot.prepare(&self.work.commit)? else { return Ok(true) };
        let judged = locked(&self.workshop.clean).blame_set_up(failure, &self.work.base)?;
        let finding = |failure: &Failure| failure.finding(Gate::Checks, " while setting up");
        self.findings.extend(judged.failures.iter().map(finding));
        Ok(false)
    }

    fn fix_style(&mut self) -> Result<()> {
        let Workshop { settings, repo, .. } = self.workshop;
        for command in &settings.project.fix {
            self.show(command);
            let ran = self.slot.run(command)?;
            if !ran.passed() {
                let finding =
                    Finding::new(Gate::Style, Severity::Minor, format!("{}.", ran.account()));
                self.findings.push(finding.with_evidence(ran.transcript()));
            }
        }
        let before = self.work.commit.clone();
        let Some(fixed) = self.slot.snapshot(&self.work.base)? else { return Ok(()) };
        self.adopt(fixed)?;
        // A formatter goes over the whole project, and the rest of that is not the worker's doing.
        self.undo_out_of_scope()?;
        self.drop_scratch_since(&before)?;
        let touched = repo.changes(&before, &self.work.commit)?;
        if !touched.is_empty() {
            let names = list_some(touched.iter().map(|c| code(c.path.name().as_str())), 10);
            let message = format!("The project's `fix` commands changed {names}.");
            self.findings.push(Finding::new(Gate::Style, Severity::Minor, message));
        }
        Ok(())
    }
}
