//! Runs a worker to its end, on the machine that has its slot.
//!
//! The attempt's folder records how far it got, so the same code starts an attempt, adopts a
//! running one, and collects one that ended while no supervisor was running.

pub(crate) mod assignment;
pub(crate) mod cost;
pub(crate) mod ending;
pub(crate) mod launch;
pub(crate) mod result;

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use camino::Utf8Path;
use dualloop_core::base::agent::{Outage, OutageKind, Usage};
use dualloop_core::base::finding::{Finding, Gate, Severity};
use dualloop_core::config::AgentDefinition;
use dualloop_core::result::WorkerReport;
use dualloop_core::run::event::{Ending, WorkerResult};
use dualloop_gates::cleanup::{junk, scope};

pub(crate) use self::assignment::{Assignment, Brief, ResultChannel, WorkerReturn};
use crate::agent::{Agent, AgentError, AgentStatus, Reader};
use crate::checkout::Checkout;
use crate::store::layout::Layout;
use crate::sys::error::{Doing, Error, Result};
use crate::sys::process::{Exit, Job, JobOutcome, JobStatus, LINGER};
use crate::sys::{disk, files};

const WATCH_INTERVAL: Duration = Duration::from_millis(200);

pub(crate) struct Worker<'a> {
    pub(crate) assignment: &'a Assignment,
    pub(crate) definition: &'a AgentDefinition,
    /// The folder that a relative path to the agent's program starts from. `None` means the slot.
    pub(crate) root: Option<&'a Utf8Path>,
    pub(crate) layout: &'a Layout,
    pub(crate) folder: &'a Utf8Path,
    pub(crate) cancel: &'a AtomicBool,
    /// Called with the worker's current activity and its usage so far.
    pub(crate) show: &'a dyn Fn(&str, Usage),
}

impl Worker<'_> {
    /// Starts or adopts the worker, and waits for its result. With no `brief`, it only collects a
    /// worker that was started before.
    pub(crate) fn run_to_end(
        &self,
        slot: &mut Checkout,
        brief: Option<&Brief>,
    ) -> Result<WorkerReturn> {
        let is_new = !self.job().was_started();
        if is_new {
            let started = brief.map_or(Err(Error::Cancelled), |brief| self.start(slot, brief));
            match started {
                Err(Error::Cancelled) => return Ok(without_work(Ending::Interrupted).into()),
                Ok(Err(missing)) => return Ok(without_work(needs_user(missing.to_string())).into()),
                other => drop(other?),
            }
        }
        // An adopted worker may be an agent that the settings no longer name.
        let conversation = self.assignment.conversation.as_ref();
        let mut reader = (self.agent(slot))
            .map_or_else(|_| Reader::of_text(), |a| a.reader(conversation, &self.call_id(slot)));
        let (outcome, interrupted) = self.watch(&mut reader)?;
        let disk_was_full = outcome.as_ref().is_some_and(|outcome| self.ran_out_of_space(outcome));
        if disk_was_full && is_new && !interrupted {
            // Even if the worker freed space as it exited, the next one would fill the disk again.
            // The next session collects this attempt.
            return Err(Error::DiskFull(self.layout.scratch().into()));
        }
        // An agent can exit successfully even after one of its commands was denied.
        slot.report_denials(&self.output());
        let mut returned = self.classify_ending(slot, reader, outcome, interrupted);
        if disk_was_full {
            ending::excuse_full_disk(&mut returned.worker_result);
        }
        // Changes made in a read-only role are discarded at the slot's next reset.
        if !self.assignment.dispatch.role.is_read_only() {
            self.read_files(slot, &mut returned.worker_result)?;
        }
        Ok(returned)
    }

    pub(super) fn job(&self) -> Job {
        Job::at(self.folder)
    }

    fn output(&self) -> String {
        self.job().stderr() + &self.job().stdout()
    }

    fn agent(&self, slot: &Checkout) -> Result<Agent, AgentError> {
        let root = self.root.unwrap_or(slot.path());
        Agent::resolve(&self.assignment.dispatch.agent, self.definition, root)
    }

    fn start(&self, slot: &mut Checkout, brief: &Brief) -> Result<Result<(), AgentError>> {
        self.prepare_slot(slot, brief)?;
        match self.agent(slot) {
            Ok(agent) => self.launch(&agent, slot, brief).map(Ok),
            Err(missing) => Ok(Err(missing)),
        }
    }

    /// Waits for the job to end. Returns its outcome (`None` if the job was lost) and whether we
    /// cancelled it.
    fn watch(&self, reader: &mut Reader) -> Result<(Option<JobOutcome>, bool)> {
        let job = self.job();
        let (mut output, mut errors) = (job.follow(), job.follow_stderr());
        let mut finished_at = None;
        loop {
            let interrupted = self.cancel.load(Ordering::Relaxed);
            if interrupted {
                job.cancel();
            }
            (self.show)(
                reader.activity().unwrap_or("working"),
                self.with_estimated_cost(reader.usage()),
            );
            let status = job.wait(WATCH_INTERVAL).doing("watch", self.folder)?;
            reader.feed_stderr(&errors.read_new());
            reader.feed(&output.read_new());
            match status {
                JobStatus::Ended(outcome) => return Ok((Some(outcome), interrupted)),
                JobStatus::Lost => return Ok((None, interrupted)),
                JobStatus::Running => {}
            }
            match reader.status() {
                AgentStatus::Working => finished_at = None,
                AgentStatus::Finished
                    if finished_at.get_or_insert_with(Instant::now).elapsed() < LINGER => {}
                AgentStatus::Finished | AgentStatus::Fatal => job.cancel(),
            }
        }
    }

    /// Whether the worker ran into a full disk. The answer is saved in a file, since the disk has
    /// room again by the next session.
    fn ran_out_of_space(&self, outcome: &JobOutcome) -> bool {
        let marker = self.folder.join("disk-was-full");
        if outcome.disk_was_full || files::exists(&marker) {
            return true;
        }
        let reports_full_disk =
            || disk::require_space(self.layout.disks(), &self.output()).is_err();
        let ran_out = outcome.exit != Exit::Code(0) && reports_full_disk();
        if ran_out {
            // If this fails, the next session decides again from the free space at that time.
            _ = files::replace(&marker, "");
        }
        ran_out
    }

    fn read_files(&self, slot: &mut Checkout, worker_result: &mut WorkerResult) -> Result<()> {
        let (base, owned) = (&self.assignment.dispatch.base, &self.assignment.packet.files);
        (self.show)("reading its files", Usage::default());
        let Some((work, left_out)) = slot.snapshot_for(base, owned)? else {
            let message = "It deleted its working directory, which has been made again.";
            worker_result.findings.push(Finding::new(Gate::Worker, Severity::Critical, message));
            return Ok(());
        };
        if slot.git_was_used(base) {
            let message = "It ran git commands that write. Only its files count.";
            worker_result.findings.push(Finding::new(Gate::Git, Severity::Minor, message));
        }
        worker_result.findings.extend(scope::ignored(&slot.ignored(owned, &work)?));
        worker_result.findings.extend(junk::left_out(&left_out));
        worker_result.findings.extend(slot.excluded_edits(owned));
        worker_result.findings.extend(scope::in_submodules(slot.submodule_edits()?, owned));
        worker_result.work = Some(work);
        Ok(())
    }
}

fn needs_user(message: String) -> Ending {
    Ending::Unavailable(Outage { kind: OutageKind::NeedsUser, message, of_one_model: false })
}

pub(crate) fn without_work(ending: Ending) -> WorkerResult {
    WorkerResult {
        ending,
        work: None,
        report: WorkerReport::default(),
        usage: Usage::default(),
        conversation: None,
        findings: Vec::new(),
    }
}
