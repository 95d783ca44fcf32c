//! The supervisor's handle to a slot on a node. Everything that the node returns is validated.

use std::fs;
use std::io::ErrorKind;

use camino::Utf8Path;
use dualloop_core::base::agent::Usage;
use dualloop_core::base::finding::{Finding, Gate, Severity};
use dualloop_core::base::id::{ObjectId, SlotNumber};
use dualloop_core::base::node::NodeName;
use dualloop_core::run::event::{Dispatch, Ending, Work, WorkerResult};
use dualloop_core::text::one_line;
use dualloop_gates::check::CommandOutput;
use serde::de::DeserializeOwned;

use super::fleet::{Fleet, Waiter};
use super::random_id;
use super::wire::{
    ATTACHMENT, Address, AgentSpec, NodeCommand, NodeRequest, ProgressUpdate, WorkResponse,
};
use crate::checks::slot::Slot;
use crate::store::project::Project;
use crate::store::run::Run;
use crate::sys::error::{Doing, Error, Result};
use crate::sys::node_fault::NodeFault;
use crate::sys::process::Job;
use crate::sys::{disk, files};
use crate::worker::{Assignment, Brief, ResultChannel, WorkerReturn, without_work};

/// The largest bundle accepted from a node. It is held in memory while git checks it.
const MAX_BUNDLE_BYTES: usize = 512 << 20;

/// Builds an attempt's brief. The inner error says why the agent cannot be asked at all.
type BriefBuilder<'a> = &'a dyn Fn(&ResultChannel) -> Result<Result<Brief, String>>;

pub(crate) struct RemoteSlot<'a> {
    pub(super) project: &'a Project,
    pub(super) run: &'a Run,
    pub(super) fleet: &'a Fleet,
    pub(super) node: &'a NodeName,
    number: SlotNumber,
    is_cancelled: &'a dyn Fn() -> bool,
    pub(super) show: &'a dyn Fn(&str, Usage),
    /// The commit at which the slot's repository shows the target branch.
    pub(super) base: Option<ObjectId>,
    prepared: Option<ObjectId>,
}

impl<'a> RemoteSlot<'a> {
    pub(crate) fn new(
        project: &'a Project,
        run: &'a Run,
        (fleet, node): (&'a Fleet, &'a NodeName),
        number: SlotNumber,
        is_cancelled: &'a dyn Fn() -> bool,
        show: &'a dyn Fn(&str, Usage),
    ) -> Self {
        Self { project, run, fleet, node, number, is_cancelled, show, base: None, prepared: None }
    }

    pub(crate) fn showing_target_at(self, base: Option<ObjectId>) -> Self {
        Self { base, ..self }
    }

    pub(super) fn address(&self, id: String) -> Address {
        Address { node: self.node.clone(), instance: self.fleet.instance.clone(), id }
    }

    pub(super) fn with_waiter<T>(
        &self,
        on_progress: &mut dyn FnMut(ProgressUpdate),
        wait: impl FnOnce(&mut Waiter) -> T,
    ) -> T {
        let warn = &|warning: &str| (self.show)(warning, Usage::default());
        wait(&mut Waiter { is_cancelled: self.is_cancelled, on_progress, warn })
    }

    pub(super) fn send_request<T: DeserializeOwned>(
        &self,
        address: &Address,
        command: NodeCommand,
        on_progress: &mut dyn FnMut(ProgressUpdate),
    ) -> Result<T> {
        let (project_spec, base) = (self.fleet.project_spec.clone(), self.base.clone());
        let request =
            NodeRequest { conditions: project_spec, slot: self.number, base, ask: command };
        self.with_waiter(on_progress, |waiter| self.fleet.send_request(address, &request, waiter))
    }

    pub(super) fn call<T: DeserializeOwned>(&self, command: NodeCommand) -> Result<T> {
        if (self.is_cancelled)() {
            return Err(Error::Node(NodeFault::Cancelled));
        }
        self.send_request(&self.address(random_id()), command, &mut drop)
    }

    /// Starts or adopts the attempt with that name, and saves its output in `folder`.
    pub(crate) fn work(
        &self,
        name: &str,
        assignment: &Assignment,
        folder: &Utf8Path,
        brief: BriefBuilder,
    ) -> Result<WorkerReturn> {
        let address = self.address(name.to_owned());
        let stored_answer =
            || self.with_waiter(&mut drop, |waiter| self.fleet.stored_answer(&address, waiter));
        let response = match stored_answer()? {
            Some(response) => response,
            None => match self.start_or_adopt(&address, assignment, folder, brief) {
                // An earlier session may have started it, so cancel it rather than leave it
                // orphaned.
                Err(Error::Node(fault)) => {
                    self.with_waiter(&mut drop, |waiter| {
                        self.fleet.cancel_request(&address, waiter)
                    })?;
                    stored_answer()?.ok_or(Error::Node(fault))?
                }
                other => other?,
            },
        };
        let WorkResponse { mut returned, stdout, stderr } = response;
        Job::at(folder).log_mirror().doing("write", name)?.record(&stdout, &stderr);
        self.validate(&mut returned.worker_result, &assignment.dispatch, &address)?;
        Ok(returned)
    }

    fn agent_spec(&self, dispatch: &Dispatch) -> AgentSpec {
        let name = dispatch.agent.name.clone();
        let definition = self.project.settings.agents.get(&name);
        AgentSpec { definition: definition.filter(|agent| agent.command.is_some()).cloned(), name }
    }

    fn start_or_adopt(
        &self,
        address: &Address,
        assignment: &Assignment,
        folder: &Utf8Path,
        brief: BriefBuilder,
    ) -> Result<WorkResponse> {
        let agent = self.agent_spec(&assignment.dispatch);
        let brief = match self.prepare_brief(&agent, folder, brief) {
            Ok(Ok(brief)) => Some(brief),
            Ok(Err(question)) => {
                let returned = without_work(Ending::Blocked { question }).into();
                return Ok(WorkResponse { returned, stdout: String::new(), stderr: String::new() });
            }
            // If an earlier session started it, its files are still wanted.
            Err(Error::Node(_)) if (self.is_cancelled)() => None,
            Err(error) => return Err(error),
        };
        let mut log_mirror = Job::at(folder).log_mirror().doing("write the log of", address)?;
        let mut on_progress = |ProgressUpdate { activity, is_queued, stdout, stderr }| {
            if is_queued {
                self.run.reporter.notice(format!(
                    "Attempts wait for their turn on {} while another run has its slots.",
                    self.node
                ));
            }
            log_mirror.record(&stdout, &stderr);
            (self.show)(&one_line(&activity.doing, 200), activity.usage);
        };
        let command = NodeCommand::Work { assignment: Box::new(assignment.clone()), agent, brief };
        self.send_request(address, command, &mut on_progress)
    }

    /// Builds the brief and sends the node the commits that it names. The brief is then saved, so
    /// that a later session need not ask the node again.
    fn prepare_brief(
        &self,
        agent: &AgentSpec,
        folder: &Utf8Path,
        brief: BriefBuilder,
    ) -> Result<Result<Brief, String>> {
        let file = folder.join("brief.json");
        if let Ok(saved) = serde_json::from_slice(&fs::read(&file).unwrap_or_default()) {
            return Ok(Ok(saved));
        }
        let brief = brief(&self.call(NodeCommand::Meet { agent: agent.clone() })?)?;
        if let Ok(brief) = &brief {
            self.send_missing(brief.kept.iter().chain([&brief.base]))?;
            files::replace_json(&file, brief)?;
        }
        Ok(brief)
    }

    /// Removes from the result anything that an honest worker could not have returned, and imports
    /// its work.
    fn validate(
        &self,
        worker_result: &mut WorkerResult,
        dispatch: &Dispatch,
        address: &Address,
    ) -> Result<()> {
        worker_result.usage.cost_usd.take_if(|cost| *cost < 0.0);
        worker_result.report =
            std::mem::take(&mut worker_result.report).for_role(dispatch.role, None);
        worker_result.work.take_if(|_| dispatch.role.is_read_only());
        if let Ending::Unavailable(outage) = &mut worker_result.ending {
            outage.message = format!("On {}: {}", self.node, one_line(&outage.message, 2_000));
        }
        // A failed import keeps the rest of the result, since the attempt was paid for.
        if let Some(work) = worker_result.work.take() {
            match self.import_work(&work, &dispatch.base, address) {
                Ok(()) => worker_result.work = Some(work),
                Err(Error::Node(NodeFault::Unfit(cause))) => {
                    worker_result.findings.push(Finding::new(
                        Gate::Worker,
                        Severity::Critical,
                        cause,
                    ));
                    worker_result.ending = Ending::Broke;
                }
                Err(Error::Node(fault)) => worker_result.ending = fault.into_ending(),
                Err(error) => return Err(error),
            }
        }
        if let Some(work) =
            worker_result.work.as_ref().filter(|_| worker_result.ending == Ending::Broke)
            && self.project.repo.changes(&work.base, &work.commit)?.is_empty()
        {
            worker_result.work = None;
        }
        // The gates skip these two cases and rely on a rejecting finding, so there must be one.
        let has_nothing_to_check = match worker_result.ending {
            Ending::Broke => true,
            Ending::Claimed | Ending::ClaimedOnFullDisk => {
                worker_result.work.is_none() && !dispatch.role.is_read_only()
            }
            Ending::Blocked { .. }
            | Ending::Interrupted
            | Ending::Lost
            | Ending::NodeLost { .. }
            | Ending::Forgot
            | Ending::Unavailable(_) => false,
        };
        if has_nothing_to_check && !worker_result.findings.iter().any(Finding::rejects) {
            let message = "Its node returned nothing that can be checked.";
            worker_result.findings.push(Finding::new(Gate::Worker, Severity::Critical, message));
        }
        Ok(())
    }

    fn import_work(&self, work: &Work, base: &ObjectId, address: &Address) -> Result<()> {
        let Project { repo, layout, .. } = self.project;
        let unusable = |cause: &str| {
            let message = format!("Its files cannot be taken in from {}: {cause}", self.node);
            Error::Node(NodeFault::Unfit(one_line(&message, 500)))
        };
        if work.base != *base || ObjectId::parse(work.commit.as_str()).is_none() {
            return Err(unusable("it is not on the commit that it was given."));
        }
        let name = address.object(ATTACHMENT);
        let download = |waiter: &mut Waiter| {
            self.fleet.retry(waiter, |link| link.download(&name, MAX_BUNDLE_BYTES))
        };
        let bundle =
            self.with_waiter(&mut drop, download)?.map_err(|error| match error.kind() {
                ErrorKind::NotFound => Error::Node(NodeFault::Gone(format!(
                    "The server no longer has the work of {}.",
                    self.node
                ))),
                _ => unusable(&format!("they are over {} MB.", MAX_BUNDLE_BYTES >> 20)),
            })?;
        match repo
            .retry_on_gc(|| repo.unbundle_untrusted(&bundle))
            .map_err(|e| disk::explain(layout.disks(), e))
        {
            Err(Error::Git { stderr, .. }) => Err(unusable(&stderr)),
            Ok(()) if !repo.is_work(work)? => Err(unusable("it is not one commit on its base.")),
            other => other,
        }
    }
}

impl Slot for RemoteSlot<'_> {
    fn prepare(&mut self, commit: &ObjectId) -> Result<Option<CommandOutput>> {
        self.send_missing([commit])?;
        self.prepared = Some(commit.clone());
        self.call(NodeCommand::Prepare { commit: commit.clone() })
    }

    fn prepare_again(&mut self, commit: &ObjectId) -> Result<Option<CommandOutput>> {
        self.call(NodeCommand::PrepareAgain { commit: commit.clone() })
    }

    fn has_set_up(&self, _commit: &ObjectId) -> Result<bool> {
        Ok(self.project.settings.project.setup.is_empty())
    }

    fn run(&mut self, command: &str) -> Result<CommandOutput> {
        let unprepared = || Error::Node(NodeFault::Trouble("its slot was not prepared.".into()));
        let at = self.prepared.clone().ok_or_else(unprepared)?;
        let mut output: CommandOutput =
            self.call(NodeCommand::Run { at, command: command.to_owned() })?;
        command.clone_into(&mut output.command);
        // More likely than not, the node lacks a program.
        if output.could_not_start() {
            Err(Error::Node(NodeFault::Unfit(output.describe())))
        } else {
            Ok(output)
        }
    }

    fn snapshot(&mut self, base: &ObjectId) -> Result<Option<Work>> {
        let address = self.address(random_id());
        let work: Option<Work> =
            self.send_request(&address, NodeCommand::Snapshot { base: base.clone() }, &mut drop)?;
        work.iter().try_for_each(|work| self.import_work(work, base, &address))?;
        Ok(work)
    }
}
