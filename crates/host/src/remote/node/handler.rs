//! Handles one request on a node: executes it, reports its progress, and stores its answer.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use camino::{Utf8Path, Utf8PathBuf};
use dualloop_core::base::agent::Usage;
use dualloop_core::config::AgentDefinition;
use dualloop_core::run::event::Work;
use serde::Serialize;
use serde_json::Value;

use super::client::{ClientState, WarmSlot};
use super::last_progress::LastProgress;
use super::relay::Relay;
use super::{NodeEvent, NodeServer, TICK};
use crate::checkout::Checkout;
use crate::remote::VERSION;
use crate::remote::link::{ACK_WAIT, Bucket, Delivery, Link};
use crate::remote::wire::{
    ATTACHMENT, Address, AgentSpec, Answer, NodeCommand, NodeRequest, ProgressUpdate, WorkResponse,
};
use crate::store::activity::Activity;
use crate::sys::error::{Error, Result};
use crate::sys::node_fault::NodeFault;
use crate::sys::process::{Cancel, Job};
use crate::sys::sync::locked;
use crate::sys::{disk, files};
use crate::worker::{Assignment, Brief, ResultChannel, Worker};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(250);
/// How long a reachable server may keep refusing one operation, as when its disk is full.
const REFUSAL_TIMEOUT: Duration = Duration::from_secs(30);

/// The state of one request, from its delivery until its answer is stored.
struct RequestHandler<'a> {
    node_server: &'a NodeServer<'a>,
    address: &'a Address,
    client: &'a ClientState,
    last_progress: &'a LastProgress,
    /// Cancels the request's worker. `cancel` does the same for its set-up or check.
    is_cancelled: AtomicBool,
    cancel: Cancel,
    is_queued: AtomicBool,
    is_answered: AtomicBool,
    activity: Mutex<Activity>,
    output: Mutex<Option<[Relay; 2]>>,
    notices: Mutex<Vec<String>>,
}

impl NodeServer<'_> {
    pub(super) fn serve(&self, delivery: &Delivery, last_progress: &LastProgress) {
        let address = &delivery.address;
        let handler = RequestHandler {
            node_server: self,
            address,
            client: &self.client(&address.instance),
            last_progress,
            is_cancelled: AtomicBool::new(false),
            cancel: Cancel::default(),
            is_queued: AtomicBool::new(false),
            is_answered: AtomicBool::new(false),
            activity: Mutex::default(),
            output: Mutex::default(),
            notices: Mutex::default(),
        };
        thread::scope(|scope| {
            scope.spawn(|| handler.monitor(delivery));
            let answered = handler.answer(delivery.content());
            handler.is_answered.store(true, Ordering::Relaxed);
            match answered {
                Ok(()) => delivery.ack(),
                Err(error) => (self.emit)(NodeEvent::Trouble(&error.to_string())),
            }
        });
    }
}

impl RequestHandler<'_> {
    /// Retries `step` for as long as the server is unreachable, since the work waits for nothing
    /// else.
    fn retry<T>(&self, mut step: impl FnMut(&Link) -> Result<T>) -> Result<T> {
        let NodeServer { link, is_stopping, .. } = self.node_server;
        let mut refused_since = Instant::now();
        loop {
            let done = self.last_progress.during(|| step(link));
            if !matches!(done, Err(Error::Server(_))) || is_stopping.load(Ordering::Relaxed) {
                return done;
            }
            if link.get(Bucket::Nodes, &self.address.node).is_err() {
                refused_since = Instant::now();
            } else if refused_since.elapsed() >= REFUSAL_TIMEOUT {
                return done;
            }
            thread::sleep(TICK * 2);
        }
    }

    fn answer(&self, message: &[u8]) -> Result<()> {
        let address = self.address;
        if self.retry(|link| link.get(Bucket::Answers, address))?.is_some() {
            return Ok(());
        }
        if self.retry(|link| link.get(Bucket::Cancellations, address))?.is_some() {
            self.cancel_request();
        }
        let bug = |_| Err(Error::Node(NodeFault::Unfit("the node met a bug in dualloop.".into())));
        let outcome =
            catch_unwind(AssertUnwindSafe(|| self.parse_and_execute(message))).unwrap_or_else(bug);
        let outcome = outcome.map_err(|error| self.fault(error));
        let answer = Answer { outcome, notices: std::mem::take(&mut locked(&self.notices)) };
        self.retry(|link| {
            link.put(Bucket::Answers, address, link.pack(&address.object("answer"), &answer)?)
        })
    }

    fn fault(&self, error: Error) -> NodeFault {
        let fault = match disk::explain(self.client.layout.disks(), error) {
            Error::Cancelled => NodeFault::Cancelled,
            Error::Node(fault) => fault,
            Error::DiskFull(path) => {
                NodeFault::Trouble(format!("the disk that holds {path} is full."))
            }
            error if error.needs_user() => NodeFault::Unfit(error.to_string()),
            error => NodeFault::Trouble(error.to_string()),
        };
        if let NodeFault::Unfit(cause) | NodeFault::Trouble(cause) = &fault {
            (self.node_server.emit)(NodeEvent::Trouble(cause));
        }
        fault
    }

    fn cancel_request(&self) {
        self.is_cancelled.store(true, Ordering::Relaxed);
        self.cancel.cancel();
    }

    fn check_cancelled(&self) -> Result<()> {
        if self.is_cancelled.load(Ordering::Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }

    fn monitor(&self, delivery: &Delivery) {
        let link = &self.node_server.link;
        let (mut cancellation, mut last_sent) = (None, Activity::default());
        let mut extended_at = Instant::now();
        while !self.is_answered.load(Ordering::Relaxed) {
            cancellation =
                cancellation.or_else(|| link.watch_key(Bucket::Cancellations, self.address).ok());
            let has_cancellation =
                cancellation.as_mut().and_then(|key| key.wait(PROGRESS_INTERVAL)).is_some();
            if has_cancellation || self.node_server.is_stopping.load(Ordering::Relaxed) {
                self.cancel_request();
            }
            let is_due = extended_at.elapsed() >= ACK_WAIT / 3;
            if is_due {
                delivery.extend_deadline();
                extended_at = Instant::now();
            }
            let Some(update) = self.next_update() else { continue };
            // Repeat the update periodically, for a supervisor that has only just connected.
            let is_new = is_due
                || update.activity != last_sent
                || !update.stdout.is_empty()
                || !update.stderr.is_empty();
            if is_new {
                link.publish_progress(
                    self.address,
                    serde_json::to_vec(&update).unwrap_or_default(),
                );
                last_sent = update.activity;
            }
        }
    }

    /// Returns the next progress update. Only a request that runs an attempt has any.
    fn next_update(&self) -> Option<ProgressUpdate> {
        let activity = Some(locked(&self.activity).clone()).filter(|it| !it.doing.is_empty())?;
        let read = |both: &mut [Relay; 2]| both.each_mut().map(Relay::next_piece);
        let [stdout, stderr] = locked(&self.output).as_mut().map(read).unwrap_or_default();
        Some(ProgressUpdate {
            activity,
            is_queued: self.is_queued.load(Ordering::Relaxed),
            stdout,
            stderr,
        })
    }

    /// Records the current activity, which counts as progress. It is called repeatedly while an
    /// attempt waits for its turn or its worker runs.
    fn show(&self, doing: &str, usage: Usage) {
        self.last_progress.record();
        *locked(&self.activity) = Activity { doing: doing.to_owned(), usage };
    }

    fn parse_and_execute(&self, message: &[u8]) -> Result<Value> {
        let request = self.retry(|link| link.unpack(&self.address.object("order"), message))?;
        let request: NodeRequest = request.map_err(|error| {
            Error::Settings(format!(
                "dualloop {VERSION} cannot read this order ({error}). Install the same version on \
                 both machines."
            ))
        })?;
        self.client.record_use()?;
        if !matches!(request.ask, NodeCommand::Work { .. }) {
            self.check_cancelled()?;
        }
        self.execute(&request)
    }

    fn execute(&self, request: &NodeRequest) -> Result<Value> {
        let (ClientState { mirror, layout, .. }, copies) =
            (self.client, request.conditions.copies.as_deref());
        match &request.ask {
            NodeCommand::Meet { agent } => {
                let mailbox = Checkout::mailbox_of(layout, request.slot);
                json(ResultChannel::of(&mailbox, &self.definition(agent).0))
            }
            NodeCommand::Hold { needs } => json(mirror.missing(needs, copies)?),
            NodeCommand::TakeCommit { need, notes } => self
                .with_attachment(|bundle| mirror.import_commit(need, notes, request.slot, bundle)),
            NodeCommand::TakeCopies => self.with_attachment(|archive| {
                mirror.import_copies(archive, copies.unwrap_or_default())
            }),
            NodeCommand::Work { assignment, agent, brief } => {
                json(self.work(request, assignment, agent, brief.as_ref())?)
            }
            NodeCommand::Prepare { commit } => self.in_slot(request, |slot| {
                slot.prepared = Some(commit.clone());
                json(slot.checkout.prepare(commit)?)
            }),
            NodeCommand::PrepareAgain { commit } => self.in_slot(request, |slot| {
                slot.prepared = Some(commit.clone());
                json(slot.checkout.prepare_again(commit)?)
            }),
            NodeCommand::Run { at, command } => self.in_slot(request, |slot| {
                // After a restart the slot's contents are unknown, so it is prepared again.
                if slot.prepared.replace(at.clone()).as_ref() != Some(at) {
                    slot.checkout.prepare(at)?;
                }
                json(slot.checkout.check(command)?)
            }),
            NodeCommand::Check { steps } => {
                self.in_slot(request, |slot| json(slot.checkout.take_steps(steps)?))
            }
            NodeCommand::Snapshot { base } => self.in_slot(request, |slot| {
                let work = slot.checkout.snapshot(base)?;
                self.upload_work(work.as_ref(), request)?;
                json(work)
            }),
        }
    }

    fn in_slot<T>(
        &self,
        request: &NodeRequest,
        act: impl FnOnce(&mut WarmSlot) -> Result<T>,
    ) -> Result<T> {
        let target = (request.slot, self.address.id.as_str());
        self.client.supersede(request.slot, &request.conditions, &self.cancel);
        self.client.in_slot(target, &request.conditions, self.node_server.settings, |slot| {
            slot.checkout.cancel = self.cancel.clone();
            request.base.iter().for_each(|base| slot.checkout.move_base(base));
            let done = act(slot);
            locked(&self.notices).extend(slot.checkout.take_notices());
            done
        })
    }

    /// Returns the agent's definition, and the folder that a relative path in it starts from. The
    /// node's own definition overrides the project's.
    fn definition(&self, agent: &AgentSpec) -> (AgentDefinition, Option<&Utf8Path>) {
        let NodeServer { settings, root, .. } = self.node_server;
        match agent.definition.clone().filter(|_| !settings.agents.contains_key(&agent.name)) {
            Some(from_project) => (from_project, None),
            None => (settings.definition_of(&agent.name), Some(root)),
        }
    }

    fn work(
        &self,
        request: &NodeRequest,
        assignment: &Assignment,
        agent: &AgentSpec,
        brief: Option<&Brief>,
    ) -> Result<WorkResponse> {
        let NodeServer { semaphore, is_draining, emit, .. } = self.node_server;
        let folder = self.client.job_folder(request.slot, &self.address.id);
        let (job, packet) = (Job::at(&folder), assignment.packet.id.as_str());
        let entry = semaphore.join(self.address, job.was_started());
        while !job.was_started() {
            let has_turn = entry.await_turn(TICK);
            // Its slot may be another attempt's by now.
            self.check_cancelled()?;
            if is_draining.load(Ordering::Relaxed) {
                return Err(Error::Node(NodeFault::Gone("it is draining.".into())));
            }
            self.is_queued.store(!has_turn, Ordering::Relaxed);
            if has_turn {
                break;
            }
            self.show("waiting for its turn: another run has this node's slots", Usage::default());
        }
        emit(NodeEvent::Started {
            packet,
            agent: &assignment.dispatch.agent,
            slot: request.slot.0,
        });
        *locked(&self.output) = Some([job.follow(), job.follow_stderr()].map(Relay::new));
        let (definition, root) = self.definition(agent);
        let worker = Worker {
            assignment,
            definition: &definition,
            root,
            layout: &self.client.layout,
            folder: &folder,
            cancel: &self.is_cancelled,
            show: &|doing, usage| self.show(doing, usage),
        };
        let response = self.in_slot(request, |slot| {
            slot.prepared = None;
            let mut returned = worker.run_to_end(&mut slot.checkout, brief)?;
            drop(entry);
            let worker_result = &mut returned.worker_result;
            // Answer even if the upload fails, so that the supervisor learns the cost.
            if let Err(error) = self.upload_work(worker_result.work.as_ref(), request) {
                (worker_result.ending, worker_result.work) =
                    (self.fault(error).into_ending(), None);
            }
            Ok(WorkResponse { returned, stdout: job.stdout(), stderr: job.stderr() })
        });
        emit(NodeEvent::Ended { packet });
        response
    }

    fn attachment_path(&self) -> Utf8PathBuf {
        self.client.layout.scratch().join(format!("{}.{ATTACHMENT}", self.address.id))
    }

    fn with_attachment(&self, take: impl FnOnce(&Utf8Path) -> Result<()>) -> Result<Value> {
        let (name, file) = (self.address.object(ATTACHMENT), self.attachment_path());
        let download =
            |link: &Link| self.check_cancelled().and_then(|()| link.download_to(&name, &file));
        let taken = self.retry(download).and_then(|()| take(&file));
        files::remove(&file)?;
        json(taken?)
    }

    fn upload_work(&self, work: Option<&Work>, request: &NodeRequest) -> Result<()> {
        let (Some(work), file) = (work, self.attachment_path()) else { return Ok(()) };
        let bundled = self.client.mirror.bundle(work, request.slot, &file);
        let name = self.address.object(ATTACHMENT);
        let sent = bundled.and_then(|()| self.retry(|link| link.upload(&name, &file)));
        files::remove(&file).and(sent)
    }
}

fn json(value: impl Serialize) -> Result<Value> {
    serde_json::to_value(value).map_err(|error| Error::Settings(error.to_string()))
}
