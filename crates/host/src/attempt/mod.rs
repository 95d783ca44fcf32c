//! Runs one attempt: briefs a worker, runs it in its slot, and stores its work and result.
//!
//! The supervisor writes the [`Assignment`] and the [`Brief`]. A [`Worker`] needs nothing else, so
//! it is the same here and on a node.

mod answer;
mod brief;
mod review;
mod verify;

use std::sync::atomic::{AtomicBool, Ordering};

use dualloop_core::base::agent::{Role, Usage};
use dualloop_core::run::event::{Dispatch, Ending, Event, WorkerResult};
use dualloop_core::run::state::{Attempt, PacketProgress};

pub(crate) use self::answer::verify_answer;
pub(crate) use self::verify::verify;
use crate::checks::Checks;
use crate::checks::secrets::Secrets;
use crate::remote::{Fleet, RemoteSlot};
use crate::store::project::Project;
use crate::store::run::Run;
use crate::sys::error::{Error, Result};
use crate::sys::failpoint;
use crate::sys::node_fault::NodeFault;
use crate::sys::process::Job;
use crate::sys::sync::locked;
use crate::worker::{Assignment, Brief, ResultChannel, Worker, WorkerReturn, without_work};

/// What attempts need from the session.
pub(crate) struct AttemptContext<'a> {
    pub(crate) project: &'a Project,
    pub(crate) run: &'a Run,
    pub(crate) checks: &'a Checks,
    /// Set if the session uses nodes.
    pub(crate) fleet: Option<&'a Fleet>,
}

impl AttemptContext<'_> {
    /// The remote slot to which the attempt was dispatched.
    fn remote_slot<'a>(
        &'a self,
        dispatch: &'a Dispatch,
        is_cancelled: &'a dyn Fn() -> bool,
        show: &'a dyn Fn(&str, Usage),
    ) -> Result<RemoteSlot<'a>> {
        let node = self.fleet.zip(dispatch.node.as_ref()).ok_or_else(|| {
            Error::Node(NodeFault::Gone("The settings name no server any more.".into()))
        })?;
        let slot = RemoteSlot::new(self.project, self.run, node, dispatch.slot, is_cancelled, show);
        Ok(slot.showing_target_at(self.checks.config.base()))
    }
}

/// One call of an agent: an attempt, or a review of it.
struct AgentCall<'a> {
    context: &'a AttemptContext<'a>,
    progress: &'a PacketProgress,
    attempt: &'a Attempt,
    assignment: Assignment,
    cancel: &'a AtomicBool,
}

/// Starts or resumes the packet's latest attempt or review, and waits for it to end.
pub(crate) fn work(
    context: &AttemptContext,
    progress: &PacketProgress,
    attempt: &Attempt,
    cancel: &AtomicBool,
) -> Result<Event> {
    let assignment =
        Assignment::new(&context.project.settings, context.run.rules, progress, attempt);
    let call = AgentCall { context, progress, attempt, assignment, cancel };
    let returned = match attempt.dispatch.node {
        None => call.run_locally(),
        Some(_) => call.run_on_node(),
    };
    let worker_result = match returned {
        Err(Error::Node(fault)) => without_work(fault.into_ending()),
        returned => call.store_result(returned?)?,
    };
    Ok(Event::WorkerEnded { packet: progress.number, worker_result: Box::new(worker_result) })
}

impl AgentCall<'_> {
    fn folder(&self) -> camino::Utf8PathBuf {
        self.context.project.layout.attempt(
            &self.context.run.id,
            self.progress.number,
            self.attempt,
        )
    }

    fn show(&self, doing: &str, usage: Usage) {
        self.context.run.reporter.show(self.progress.number, doing, usage);
    }

    fn run_locally(&self) -> Result<WorkerReturn> {
        let Project { settings, repo, layout } = self.context.project;
        let slot = self.context.checks.slots.slot(self.attempt.dispatch.slot);
        let slot = &mut *locked(&slot);
        slot.purpose = self.progress.packet.id.to_string();
        let definition = settings.definition_of(&self.attempt.dispatch.agent.name);
        let folder = self.folder();
        let brief = match Job::at(&folder).was_started() {
            true => None,
            false => match self.brief(&ResultChannel::of(&slot.mailbox(), &definition))? {
                Ok(brief) => Some(brief),
                Err(question) => return Ok(without_work(Ending::Blocked { question }).into()),
            },
        };
        let worker = Worker {
            assignment: &self.assignment,
            definition: &definition,
            root: Some(repo.root()),
            layout,
            folder: &folder,
            cancel: self.cancel,
            show: &|doing, usage| self.show(doing, usage),
        };
        worker.run_to_end(slot, brief.as_ref())
    }

    fn run_on_node(&self) -> Result<WorkerReturn> {
        let is_cancelled = || self.cancel.load(Ordering::Relaxed);
        let show = |doing: &str, usage| self.show(doing, usage);
        let slot = self.context.remote_slot(&self.attempt.dispatch, &is_cancelled, &show)?;
        let name =
            format!("{}-{}-{}", self.context.run.id, self.progress.number, self.attempt.label());
        let brief = |channel: &ResultChannel| self.brief(channel);
        slot.work(&name, &self.assignment, &self.folder(), &brief)
    }

    fn brief(&self, channel: &ResultChannel) -> Result<Result<Brief, String>> {
        let layout = &self.context.project.layout;
        let run = &self.context.run.id;
        let brief = brief::write(self.context, self.progress, self.attempt, channel)?;
        if let Ok(Brief { text, .. }) = &brief {
            let copy = layout.packet_sent(run, self.progress.number, self.attempt);
            crate::store::public::publish(layout, &copy, text)?;
        }
        Ok(brief)
    }

    /// Keeps the worker's commit under a ref, and publishes its result with the secrets hidden.
    fn store_result(
        &self,
        WorkerReturn { mut worker_result, result }: WorkerReturn,
    ) -> Result<WorkerResult> {
        let Project { repo, layout, .. } = self.context.project;
        let Run { refs, id: run, .. } = self.context.run;
        let (packet, dispatch) = (self.progress.number, &self.attempt.dispatch);
        if let Some(work) = &mut worker_result.work {
            failpoint::pass("snapshot-made");
            if dispatch.role == Role::Task && repo.changes(&work.base, &work.commit)?.is_empty() {
                // Otherwise a task that changes nothing would leave a ref at every execution.
                work.commit.clone_from(&work.base);
            } else {
                repo.keep(&refs.snapshot(packet, self.attempt.number), &work.commit, &work.base)?;
            }
        }
        if let Some(result) = result {
            let result = Secrets::new(self.context.checks, &dispatch.base).hide(&result);
            crate::store::public::publish(
                layout,
                &layout.result_received(run, packet, self.attempt),
                result,
            )?;
        }
        let is_uncounted = worker_result.usage.unpriced_calls > 0 && dispatch.budget_usd.is_some();
        if is_uncounted && worker_result.ending == Ending::Claimed {
            self.context.run.reporter.notice(format!(
                "The cost of `{}` is unknown, so the budget does not count it. Name a model that \
                 `dualloop models` has a price for, or give it one.",
                dispatch.agent
            ));
        }
        Ok(worker_result)
    }
}
