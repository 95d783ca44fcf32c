//! The gates that run in a packet's slot. All of their findings go into one correction.

mod checks;
mod slot_paths;

use std::collections::BTreeMap;

use dualloop_core::agent::Usage;
use dualloop_core::audit::{FileChange, rules, scope, stubs, tests};
use dualloop_core::check::{Assurance, CheckRecord};
use dualloop_core::event::{Ending, Harvest, Work};
use dualloop_core::finding::{Finding, Gate, Severity};
use dualloop_core::id::ObjectId;
use dualloop_core::path::RepoPath;
use dualloop_core::plan::Allowance;
use dualloop_core::state::{Attempt, Progress};
use dualloop_core::text::{code, list_some};

use super::{Failure, Slot};
use crate::error::Result;
use crate::git::Change;
use crate::workshop::Workshop;
use crate::{files, locked};

struct Audit<'a> {
    workshop: &'a Workshop,
    progress: &'a Progress,
    slot: &'a mut dyn Slot,
    /// The work as mended so far, and what it changes.
    work: Work,
    changes: Vec<Change>,
    keep_as: String,
    findings: Vec<Finding>,
    checks: Vec<CheckRecord>,
    assurances: Vec<Assurance>,
    /// By command, from the first time that it ran. No hidden check runs in a slot.
    outputs: BTreeMap<String, String>,
}

pub(super) struct Audited {
    pub(super) work: Work,
    pub(super) findings: Vec<Finding>,
    pub(super) checks: Vec<CheckRecord>,
    pub(super) assurances: Vec<Assurance>,
}

pub(super) fn pass_through(
    workshop: &Workshop,
    progress: &Progress,
    attempt: &Attempt,
    harvest: &Harvest,
    slot: &mut dyn Slot,
) -> Result<Audited> {
    let base = &attempt.dispatch.base;
    // With its folder gone, the attempt has only what it started from.
    let work = match harvest.work.as_ref().or(progress.work()) {
        Some(work) => work.clone(),
        None => Work { base: base.clone(), commit: base.clone() },
    };
    let mut audit = Audit {
        workshop,
        progress,
        slot,
        changes: workshop.repo.changes(&work.base, &work.commit)?,
        work,
        keep_as: workshop.refs.audited(progress.number, attempt.number),
        findings: harvest.findings.clone(),
        checks: Vec::new(),
        assurances: Vec::new(),
        outputs: BTreeMap::new(),
    };
    let strays = audit.undo_strays()?;
    audit.findings.extend(strays);
    let claims_done = matches!(harvest.ending, Ending::Claimed | Ending::ClaimedOnFullDisk);
    let can_be_checked = claims_done && harvest.work.is_some() && audit.make_ready()?;
    // The work does not change after this.
    let texts = audit.texts()?;
    if can_be_checked {
        audit.run_checks(&harvest.report.checks, &texts)?;
    } else if claims_done && audit.work.commit == audit.work.base && workshop.follows_a_skill {
        audit.check_unchanged(harvest.report.status)?;
    }
    audit.read_changes(&texts);
    audit.hidden_checks()?;
    let Audit { work, findings, checks, assurances, outputs, .. } = audit;
    if !outputs.is_empty() {
        // It is only ever shown, so the work does not fail for lack of it.
        let file = workshop.layout.check_output(&workshop.run, progress.number, attempt);
        _ = files::replace_json(&file, &outputs);
    }
    Ok(Audited { work, findings, checks, assurances })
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

    /// Puts back whatever lies outside the packet's files, and says what that was.
    fn undo_strays(&mut self) -> Result<Vec<Finding>> {
        let files = &self.progress.packet.files;
        let terms = self.workshop.terms.as_ref();
        // A worker that ticked the list could tick off the work of others.
        let is_list = |path: &RepoPath| {
            self.workshop.list.as_deref() == Some(path.as_str()) && !files.names(path)
        };
        let is_own = |path| {
            files.contains(&path) && !is_list(&path) && terms.is_none_or(|terms| terms.allow(&path))
        };
        let strays: Vec<_> = self.changes.iter().filter(|c| !is_own(c.path.name())).collect();
        if strays.is_empty() {
            return Ok(Vec::new());
        }
        let names = |tracked: bool| -> Vec<_> {
            let paths = strays.iter().filter(|c| c.old.is_some() == tracked).map(|c| c.path.name());
            paths.filter(|path| !is_list(path)).collect()
        };
        let mut findings = scope::strays(&names(true), &names(false));
        findings.extend(strays.iter().map(|c| c.path.name()).find(is_list).map(scope::ticked));
        let Workshop { repo, layout, .. } = self.workshop;
        let index = layout.checkout_notes().join(format!("undo-{}", self.progress.number));
        let mended = repo.undo(&self.work, &strays, &index)?;
        self.adopt(mended)?;
        Ok(findings)
    }

    /// Sets the slot up and runs `fix`. Says whether there is work on which checks can run.
    fn make_ready(&mut self) -> Result<bool> {
        let mut ready = !self.changes.is_empty() && self.prepare()?;
        if ready && !self.workshop.settings.project.fix.is_empty() {
            self.fix_style()?;
            ready = !self.changes.is_empty() && self.prepare()?;
        }
        if self.changes.is_empty() && self.workshop.follows_a_skill {
            self.work.commit = self.work.base.clone();
        } else if self.changes.is_empty() {
            let message = "It changed none of the packet's files.";
            self.findings.push(Finding::new(Gate::Worker, Severity::Critical, message));
        }
        Ok(ready)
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
        self.undo_strays()?;
        let touched = repo.changes(&before, &self.work.commit)?;
        if !touched.is_empty() {
            let names = list_some(touched.iter().map(|c| code(c.path.name().as_str())), 10);
            let message = format!("The project's `fix` commands changed {names}.");
            self.findings.push(Finding::new(Gate::Style, Severity::Minor, message));
        }
        Ok(())
    }

    /// The gates that need only the text of the change.
    fn read_changes(&mut self, texts: &[FileChange]) {
        let allowed = &self.progress.packet.allow;
        let is_allowed = allowed.contains(&Allowance::Stubs);
        self.findings.extend(if is_allowed {
            stubs::unresolved(texts)
        } else {
            stubs::audit(texts)
        });
        if !allowed.contains(&Allowance::TestChanges) {
            self.findings.extend(tests::audit(texts));
        }
        let project_rules = self.workshop.settings.rules.iter();
        self.findings.extend(project_rules.filter_map(|rule| rules::audit(rule, texts)));
    }

    fn texts(&self) -> Result<Vec<FileChange>> {
        let text =
            |id: Option<&ObjectId>| id.map_or(Ok(None), |id| self.workshop.repo.text(id.as_str()));
        let read = |change: &Change| {
            let [old, new] = [&change.old, &change.new]
                .map(|entry| text(entry.as_ref().filter(|e| e.is_file()).map(|entry| &entry.id)));
            Ok(FileChange { path: change.path.name(), old: old?, new: new? })
        };
        self.changes.iter().map(read).collect()
    }
}
