//! Carries out one order, keeps its supervisor informed, and stores its answer.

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
use crate::remote::link::{ACK_WAIT, Bucket, Link, Received};
use crate::remote::wire::{
    Address, AgentSpec, Answer, News, NodeCommand, NodeRequest, PARCEL, Worked,
};
use crate::store::activity::Activity;
use crate::sys::error::{Error, Result};
use crate::sys::node_fault::NodeFault;
use crate::sys::process::{Cancel, Job};
use crate::sys::sync::locked;
use crate::sys::{disk, files};
use crate::worker::{Assignment, Brief, ResultChannel, Worker};

const NEWS_INTERVAL: Duration = Duration::from_millis(250);
/// How long a server that answers may refuse one step, as when its disk is full.
const REFUSAL_PATIENCE: Duration = Duration::from_secs(30);

/// An order's way from the queue to its answer.
struct Service<'a> {
    node_server: &'a NodeServer<'a>,
    address: &'a Address,
    client: &'a ClientState,
    last_progress: &'a LastProgress,
    /// These two end its worker, and its set-up or check.
    is_cancelled: AtomicBool,
    cancel: Cancel,
    is_queued: AtomicBool,
    is_answered: AtomicBool,
    activity: Mutex<Activity>,
    output: Mutex<Option<[Relay; 2]>>,
    notices: Mutex<Vec<String>>,
}

impl NodeServer<'_> {
    pub(super) fn serve(&self, received: &Received, last_progress: &LastProgress) {
        let address = &received.address;
        let service = Service {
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
            scope.spawn(|| service.keep_in_touch(received));
            let answered = service.answer(received.content());
            service.is_answered.store(true, Ordering::Relaxed);
            match answered {
                Ok(()) => received.settle(),
                Err(error) => (self.tell)(NodeEvent::Trouble(&error.to_string())),
            }
        });
    }
}

impl Service<'_> {
    /// Tries for as long as the server is away, since its return is all that the work waits for.
    fn persist<T>(&self, mut step: impl FnMut(&Link) -> Result<T>) -> Result<T> {
        let NodeServer { link, is_stopping, .. } = self.node_server;
        let mut refused_since = Instant::now();
        loop {
            let done = self.last_progress.during(|| step(link));
            if !matches!(done, Err(Error::Server(_))) || is_stopping.load(Ordering::Relaxed) {
                return done;
            }
            if link.get(Bucket::Nodes, &self.address.node).is_err() {
                refused_since = Instant::now();
            } else if refused_since.elapsed() >= REFUSAL_PATIENCE {
                return done;
            }
            thread::sleep(TICK * 2);
        }
    }

    fn answer(&self, message: &[u8]) -> Result<()> {
        let address = self.address;
        if self.persist(|link| link.get(Bucket::Answers, address))?.is_some() {
            return Ok(());
        }
        if self.persist(|link| link.get(Bucket::Cancellations, address))?.is_some() {
            self.call_off();
        }
        let bug = |_| Err(Error::Node(NodeFault::Unfit("the node met a bug in dualloop.".into())));
        let outcome =
            catch_unwind(AssertUnwindSafe(|| self.read_and_obey(message))).unwrap_or_else(bug);
        let outcome = outcome.map_err(|error| self.fault(error));
        let answer = Answer { outcome, notices: std::mem::take(&mut locked(&self.notices)) };
        self.persist(|link| {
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
            (self.node_server.tell)(NodeEvent::Trouble(cause));
        }
        fault
    }

    fn call_off(&self) {
        self.is_cancelled.store(true, Ordering::Relaxed);
        self.cancel.cancel();
    }

    fn unless_cancelled(&self) -> Result<()> {
        if self.is_cancelled.load(Ordering::Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }

    fn keep_in_touch(&self, received: &Received) {
        let link = &self.node_server.link;
        let (mut cancellation, mut told) = (None, Activity::default());
        let mut vouched = Instant::now();
        while !self.is_answered.load(Ordering::Relaxed) {
            cancellation =
                cancellation.or_else(|| link.await_key(Bucket::Cancellations, self.address).ok());
            let is_called_off =
                cancellation.as_mut().and_then(|key| key.wait(NEWS_INTERVAL)).is_some();
            if is_called_off || self.node_server.is_stopping.load(Ordering::Relaxed) {
                self.call_off();
            }
            let is_due = vouched.elapsed() >= ACK_WAIT / 3;
            if is_due {
                received.vouch();
                vouched = Instant::now();
            }
            let Some(news) = self.news() else { continue };
            // Again now and then, for a supervisor that has only just come.
            let is_new = is_due
                || news.activity != told
                || !news.stdout.is_empty()
                || !news.stderr.is_empty();
            if is_new {
                link.tell_news(self.address, serde_json::to_vec(&news).unwrap_or_default());
                told = news.activity;
            }
        }
    }

    /// Only an attempt has any.
    fn news(&self) -> Option<News> {
        let activity = Some(locked(&self.activity).clone()).filter(|it| !it.doing.is_empty())?;
        let read = |both: &mut [Relay; 2]| both.each_mut().map(Relay::next_piece);
        let [stdout, stderr] = locked(&self.output).as_mut().map(read).unwrap_or_default();
        Some(News { activity, is_queued: self.is_queued.load(Ordering::Relaxed), stdout, stderr })
    }

    /// It is called over and over while an attempt waits for its turn or its worker runs.
    fn show(&self, doing: &str, usage: Usage) {
        self.last_progress.note();
        *locked(&self.activity) = Activity { doing: doing.to_owned(), usage };
    }

    fn read_and_obey(&self, message: &[u8]) -> Result<Value> {
        let order = self.persist(|link| link.unpack(&self.address.object("order"), message))?;
        let order: NodeRequest = order.map_err(|error| {
            Error::Settings(format!(
                "dualloop {VERSION} cannot read this order ({error}). Install the same version on \
                 both machines."
            ))
        })?;
        self.client.note_use()?;
        if !matches!(order.ask, NodeCommand::Work { .. }) {
            self.unless_cancelled()?;
        }
        self.obey(&order)
    }

    fn obey(&self, order: &NodeRequest) -> Result<Value> {
        let (ClientState { mirror, layout, .. }, copies) =
            (self.client, order.conditions.copies.as_deref());
        match &order.ask {
            NodeCommand::Meet { agent } => {
                let mailbox = Checkout::mailbox_of(layout, order.slot);
                json(ResultChannel::of(&mailbox, &self.definition(agent).0))
            }
            NodeCommand::Hold { needs } => json(mirror.lacking(needs, copies)?),
            NodeCommand::TakeCommit { need, notes } => {
                self.with_parcel(|bundle| mirror.take_commit(need, notes, order.slot, bundle))
            }
            NodeCommand::TakeCopies => {
                self.with_parcel(|archive| mirror.take_copies(archive, copies.unwrap_or_default()))
            }
            NodeCommand::Work { assignment, agent, brief } => {
                json(self.work(order, assignment, agent, brief.as_ref())?)
            }
            NodeCommand::Prepare { commit } => self.in_slot(order, |slot| {
                slot.prepared = Some(commit.clone());
                json(slot.checkout.prepare(commit)?)
            }),
            NodeCommand::PrepareAgain { commit } => self.in_slot(order, |slot| {
                slot.prepared = Some(commit.clone());
                json(slot.checkout.prepare_again(commit)?)
            }),
            NodeCommand::Run { at, command } => self.in_slot(order, |slot| {
                // After a restart, nobody knows what is in it.
                if slot.prepared.replace(at.clone()).as_ref() != Some(at) {
                    slot.checkout.prepare(at)?;
                }
                json(slot.checkout.check(command)?)
            }),
            NodeCommand::Snapshot { base } => self.in_slot(order, |slot| {
                let work = slot.checkout.snapshot(base)?;
                self.send_back(work.as_ref(), order)?;
                json(work)
            }),
        }
    }

    fn in_slot<T>(
        &self,
        order: &NodeRequest,
        act: impl FnOnce(&mut WarmSlot) -> Result<T>,
    ) -> Result<T> {
        let place = (order.slot, self.address.order.as_str());
        self.client.supersede(order.slot, &order.conditions, &self.cancel);
        self.client.in_slot(place, &order.conditions, self.node_server.settings, |slot| {
            slot.checkout.cancel = self.cancel.clone();
            order.base.iter().for_each(|base| slot.checkout.move_base(base));
            let done = act(slot);
            locked(&self.notices).extend(slot.checkout.take_notices());
            done
        })
    }

    /// With where a relative path in it starts. The node's own definition ranks above the project's.
    fn definition(&self, agent: &AgentSpec) -> (AgentDefinition, Option<&Utf8Path>) {
        let NodeServer { settings, root, .. } = self.node_server;
        match agent.definition.clone().filter(|_| !settings.agents.contains_key(&agent.name)) {
            Some(theirs) => (theirs, None),
            None => (settings.definition_of(&agent.name), Some(root)),
        }
    }

    fn work(
        &self,
        order: &NodeRequest,
        assignment: &Assignment,
        agent: &AgentSpec,
        brief: Option<&Brief>,
    ) -> Result<Worked> {
        let NodeServer { semaphore, is_draining, tell, .. } = self.node_server;
        let folder = self.client.job_folder(order.slot, &self.address.order);
        let (job, packet) = (Job::at(&folder), assignment.packet.id.as_str());
        let place = semaphore.join(self.address, job.was_started());
        while !job.was_started() {
            let has_turn = place.await_turn(TICK);
            // Its slot may be another attempt's by now.
            self.unless_cancelled()?;
            if is_draining.load(Ordering::Relaxed) {
                return Err(Error::Node(NodeFault::Gone("it is draining.".into())));
            }
            self.is_queued.store(!has_turn, Ordering::Relaxed);
            if has_turn {
                break;
            }
            self.show("waiting for its turn: another run has this node's slots", Usage::default());
        }
        tell(NodeEvent::Started { packet, agent: &assignment.dispatch.agent, slot: order.slot.0 });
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
        let worked = self.in_slot(order, |slot| {
            slot.prepared = None;
            let mut returned = worker.run_to_end(&mut slot.checkout, brief)?;
            drop(place);
            let worker_result = &mut returned.worker_result;
            // The supervisor must still learn what it cost.
            if let Err(error) = self.send_back(worker_result.work.as_ref(), order) {
                (worker_result.ending, worker_result.work) =
                    (self.fault(error).into_ending(), None);
            }
            Ok(Worked { returned, stdout: job.stdout(), stderr: job.stderr() })
        });
        tell(NodeEvent::Ended { packet });
        worked
    }

    fn parcel(&self) -> Utf8PathBuf {
        self.client.layout.scratch().join(format!("{}.{PARCEL}", self.address.order))
    }

    fn with_parcel(&self, take: impl FnOnce(&Utf8Path) -> Result<()>) -> Result<Value> {
        let (name, file) = (self.address.object(PARCEL), self.parcel());
        let download =
            |link: &Link| self.unless_cancelled().and_then(|()| link.download_to(&name, &file));
        let taken = self.persist(download).and_then(|()| take(&file));
        files::remove(&file)?;
        json(taken?)
    }

    fn send_back(&self, work: Option<&Work>, order: &NodeRequest) -> Result<()> {
        let (Some(work), file) = (work, self.parcel()) else { return Ok(()) };
        let bundled = self.client.mirror.bundle(work, order.slot, &file);
        let name = self.address.object(PARCEL);
        let sent = bundled.and_then(|()| self.persist(|link| link.upload(&name, &file)));
        files::remove(&file).and(sent)
    }
}

fn json(value: impl Serialize) -> Result<Value> {
    serde_json::to_value(value).map_err(|error| Error::Settings(error.to_string()))
}
