//! A session's nodes: tracks which are present, sends them requests, and waits for the answers.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::{Duration, Instant};

use dualloop_core::base::node::{Node, NodeName};
use dualloop_core::base::path::RepoPath;
use dualloop_core::config::Settings;
use dualloop_core::run::state::{PacketProgress, State};
use dualloop_core::text::duration::format_duration;
use dualloop_core::text::one_line;
use serde::de::DeserializeOwned;

use super::link::{self, Bucket, Link};
use super::node_list::NodeList;
use super::watchdog::Watchdog;
use super::wire::{Address, Answer, NodeRequest, ProgressUpdate, ProjectSpec};
use super::{persistent_id, random_id, repo_sync};
use crate::checkout::CheckoutConfig;
use crate::git::Repo;
use crate::store::layout::Layout;
use crate::sys::error::{Doing, Error, Result};
use crate::sys::node_fault::NodeFault;
use crate::sys::sync::locked;

const TICK: Duration = Duration::from_millis(200);
const CONTACT_INTERVAL: Duration = Duration::from_millis(500);
/// How often a request is sent again, in case the server has lost its store.
const RESEND_INTERVAL: Duration = Duration::from_secs(15);
/// How long a node or the server may be silent before the user is warned and a `stop` no longer
/// waits for it.
const SILENCE_THRESHOLD: Duration = Duration::from_secs(3);
/// How long to wait for the answer to a cancelled request. Ending a worker and sending its files
/// takes seconds.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(120);
/// How long the server may be unreachable before the session ends, as a multiple of `lost_after`.
const OUTAGE_TIMEOUT_FACTOR: u32 = 10;
const MAX_NOTICES: usize = 5;

pub(crate) struct Fleet {
    pub(super) link: Arc<Link>,
    pub(super) instance: String,
    pub(super) project_spec: ProjectSpec,
    /// The `copy` files that are sent to nodes.
    pub(super) copies: Vec<RepoPath>,
    lost_after: Duration,
    node_list: Arc<Mutex<NodeList>>,
    /// A lock per node that allows one transfer at a time. Otherwise each of the node's slots would
    /// be sent the whole history.
    transfer_locks: Mutex<BTreeMap<NodeName, Arc<Mutex<()>>>>,
    notices: Mutex<Vec<String>>,
}

/// The callbacks of a caller that waits for a request's answer.
pub(super) struct Waiter<'a> {
    pub(super) is_cancelled: &'a dyn Fn() -> bool,
    pub(super) on_progress: &'a mut dyn FnMut(ProgressUpdate),
    pub(super) warn: &'a dyn Fn(&str),
}

impl Fleet {
    /// Connects to the session's nodes. Returns `None` if the session does not need any, and fails
    /// if it needs them and cannot use them.
    pub(crate) fn for_session(
        repo: &Repo,
        layout: &Layout,
        settings: &Settings,
        state: &State,
        config: &CheckoutConfig,
        branch: &str,
    ) -> Result<Option<Self>> {
        let (remote, policy) = (&settings.remote, &state.session.policy);
        let (Some(nodes), Some(_)) = (&policy.nodes, &remote.server) else { return Ok(None) };
        let has_remote_attempts =
            state.worklist.active().any(|p| p.slot.as_ref().is_some_and(|s| s.node.is_some()));
        let is_checked_there = |p: &PacketProgress| {
            let has_labels = !(p.packet.on.is_empty() && remote.checks_on.is_empty());
            has_labels && p.phase.is_landed() && !nodes.trusted.is_empty()
        };
        let has_remote_checks = (state.branch.has_work() || state.owes_bookkeeping())
            && state.worklist.planned().any(is_checked_there);
        let requires_node = !remote.checks_on.is_empty()
            || has_remote_checks
            || state.worklist.planned().any(|p| p.phase.is_open() && !p.packet.on.is_empty());
        let can_run_locally = policy.slots > 0 && nodes.not_here.is_empty() && !requires_node;
        let is_idle =
            state.session.halt.is_some() || !state.worklist.has_open() && !has_remote_checks;
        if is_idle && !has_remote_attempts {
            return Ok(None);
        }
        let link = match repo.filter_in(&state.branch.base)? {
            None => Link::connect(remote, repo.root()),
            Some(filter) => Err(Error::Server(format!(
                "this repository's files pass through the git filter `{filter}`, which cannot \
                 travel to a node. Give this machine `slots`."
            ))),
        };
        let link = match link {
            Ok(link) => Arc::new(link),
            Err(Error::Server(cause)) if has_remote_attempts => {
                return Err(Error::Environment(format!(
                    "{cause}\nAttempts of run {} are on its nodes. To give them up, remove \
                     `[remote]`.",
                    state.run
                )));
            }
            Err(Error::Server(cause)) if can_run_locally => {
                config.notice(format!("Only this machine's slots are used: {cause}"));
                return Ok(None);
            }
            Err(Error::Server(cause)) => return Err(Error::Environment(cause)),
            Err(error) => return Err(error),
        };
        let mut copies: Vec<_> = config.copied().cloned().collect();
        if !remote.send_copies && !std::mem::take(&mut copies).is_empty() {
            config.notice(
                "The `copy` files stay on this machine. If nodes need them, set \
                 `send_copies = true` under `[remote]`."
                    .into(),
            );
        }
        let project_spec = ProjectSpec {
            session: random_id(),
            branch: branch.to_owned(),
            refs: repo_sync::main_branches(repo, branch, &state.branch.base)?,
            setup: settings.project.setup.clone(),
            check_timeout: settings.check_timeout,
            sandbox: settings.sandbox.clone(),
            copies: repo_sync::stamp(repo, &copies),
        };
        Ok(Some(Self {
            node_list: follow_nodes(&link, remote.lost_after)?,
            link,
            instance: persistent_id(&layout.durable().join("identity"), layout.scratch())?,
            project_spec,
            copies,
            lost_after: remote.lost_after,
            transfer_locks: Mutex::default(),
            notices: Mutex::default(),
        }))
    }

    pub(crate) fn nodes(&self) -> Vec<Node> {
        locked(&self.node_list).nodes(&self.instance)
    }

    pub(crate) fn take_notices(&self) -> Vec<String> {
        let mut notices = std::mem::take(&mut *locked(&self.notices));
        if self.server_is_unreachable() {
            let server = &self.link.server;
            notices.push(format!(
                "The NATS server at {server} was out of reach. Attempts on nodes go on meanwhile."
            ));
        }
        notices
    }

    fn server_is_unreachable(&self) -> bool {
        locked(&self.node_list).out_of_contact(Instant::now()) >= SILENCE_THRESHOLD
    }

    pub(super) fn transfer_lock(&self, node: &NodeName) -> Arc<Mutex<()>> {
        Arc::clone(locked(&self.transfer_locks).entry(node.clone()).or_default())
    }

    /// Retries `step` until it gets through to the server or the outage timeout has passed.
    pub(super) fn retry<T>(
        &self,
        waiter: &Waiter,
        mut step: impl FnMut(&Link) -> Result<T>,
    ) -> Result<T> {
        let began = Instant::now();
        loop {
            match step(&self.link) {
                Err(Error::Server(cause)) => self.check_outage(began.elapsed(), &cause, waiter)?,
                done => return done,
            }
            thread::sleep(TICK);
        }
    }

    fn check_outage(&self, outage: Duration, cause: &str, waiter: &Waiter) -> Result<()> {
        let timeout = match (waiter.is_cancelled)() {
            true => SILENCE_THRESHOLD,
            false => self.lost_after.saturating_mul(OUTAGE_TIMEOUT_FACTOR),
        };
        if outage >= timeout {
            return Err(Error::Server(format!(
                "{cause} Workers on nodes may go on until their time limit. When the server is \
                 back, `dualloop resume` takes them up, and `dualloop stop` ends them."
            )));
        }
        if outage >= SILENCE_THRESHOLD {
            (waiter.warn)(cause);
        }
        Ok(())
    }

    /// Sends the request and waits for its answer. A node does not repeat a request that it has
    /// already answered.
    pub(super) fn send_request<T: DeserializeOwned>(
        &self,
        address: &Address,
        request: &NodeRequest,
        waiter: &mut Waiter,
    ) -> Result<T> {
        let node = &address.node;
        let mut answer = self.retry(waiter, |_| self.link.watch_key(Bucket::Answers, address))?;
        let mut progress = self.retry(waiter, |_| self.link.subscribe_to_progress(address))?;
        let (mut sent_at, mut cancelled_at) = (None::<Instant>, None::<Instant>);
        let mut watchdog = Watchdog::new(address, &self.project_spec, self.lost_after);
        loop {
            // Cancel before sending, so that a node which has not started the request never does.
            if cancelled_at.is_none() && (waiter.is_cancelled)() {
                self.cancel_request(address, waiter)?;
                cancelled_at = Some(Instant::now());
            }
            if sent_at.is_none_or(|sent_at| sent_at.elapsed() >= RESEND_INTERVAL) {
                let send = |link: &Link| {
                    link.enqueue(address, link.pack(&address.object("order"), request)?)
                };
                self.retry(waiter, send)?;
                sent_at = Some(Instant::now());
            }
            let message = answer.wait(TICK);
            while let Some((_, update)) = progress.try_next() {
                (waiter.on_progress)(serde_json::from_slice(&update).unwrap_or_default());
            }
            if let Some(message) = message {
                return self.read_answer(address, &message, waiter);
            }
            if let Some(cause) = self.why_lost(node, cancelled_at, &watchdog, waiter)? {
                self.cancel_request(address, waiter)?;
                return Err(Error::Node(NodeFault::Gone(cause)));
            }
            if let Some(cause) = self.why_unresponsive(node, &mut watchdog) {
                self.cancel_request(address, waiter)?;
                // Not `Gone`, or the node's next announcement would get it the attempt again.
                return Err(Error::Node(NodeFault::Unfit(cause)));
            }
        }
    }

    fn why_unresponsive(&self, node: &NodeName, watchdog: &mut Watchdog) -> Option<String> {
        let problem = {
            let node_list = locked(&self.node_list);
            let (announcement, announced_at) = node_list.latest(node)?;
            watchdog.check(announcement, *announced_at)?
        };
        // An abandoned check runs locally instead, so without this notice the user would not know.
        locked(&self.notices)
            .push(format!("The node {node} announces itself, but does not answer."));
        Some(format!("The node {node} {problem}. See what it prints, and start it again."))
    }

    /// Cancels a request. The cancellation is stored, so it reaches a node that is offline now.
    pub(super) fn cancel_request(&self, address: &Address, waiter: &Waiter) -> Result<()> {
        self.retry(waiter, |link| link.put(Bucket::Cancellations, address, b"1".into()))
    }

    fn why_lost(
        &self,
        node: &NodeName,
        cancelled_at: Option<Instant>,
        watchdog: &Watchdog,
        waiter: &Waiter,
    ) -> Result<Option<String>> {
        let (silence, outage) = {
            let node_list = locked(&self.node_list);
            (node_list.silence(node), node_list.out_of_contact(Instant::now()))
        };
        if outage >= SILENCE_THRESHOLD {
            let cause = format!("The NATS server at {} is out of reach.", self.link.server);
            self.check_outage(outage, &cause, waiter)?;
        } else if silence >= SILENCE_THRESHOLD {
            (waiter.warn)(&format!("{node} is silent"));
        } else if watchdog.inactive_time() >= SILENCE_THRESHOLD {
            (waiter.warn)(&format!("{node} does not answer"));
        }
        let is_unresponsive = silence.max(watchdog.inactive_time()) >= SILENCE_THRESHOLD;
        let is_late = |since: Instant| is_unresponsive || since.elapsed() >= CANCEL_TIMEOUT;
        Ok(if silence == Duration::MAX {
            Some(format!("The node {node} has left."))
        } else if silence >= self.lost_after {
            Some(format!("The node {node} was silent for {}.", format_duration(self.lost_after)))
        } else if cancelled_at.is_some_and(is_late) {
            Some(format!("The node {node} is away, and ends the worker when it is back."))
        } else {
            None
        })
    }

    /// Returns the stored answer to a request if there is one, as from an earlier session.
    pub(super) fn stored_answer<T: DeserializeOwned>(
        &self,
        address: &Address,
        waiter: &Waiter,
    ) -> Result<Option<T>> {
        let message = self.retry(waiter, |link| link.get(Bucket::Answers, address))?;
        message.map(|message| self.read_answer(address, &message, waiter)).transpose()
    }

    fn read_answer<T: DeserializeOwned>(
        &self,
        address: &Address,
        message: &[u8],
        waiter: &Waiter,
    ) -> Result<T> {
        let node = &address.node;
        let on_node = |text: &str| format!("On {node}: {}", one_line(text, 2_000));
        let answer = self.retry(waiter, |link| link.unpack(&address.object("answer"), message))?;
        let Answer { outcome, notices } = answer.map_err(|error| {
            Error::Node(NodeFault::Unfit(on_node(&format!("its answer cannot be read: {error}"))))
        })?;
        locked(&self.notices)
            .extend(notices.iter().take(MAX_NOTICES).map(|notice| on_node(notice)));
        outcome.map_err(|fault| {
            Error::Node(match fault {
                NodeFault::Gone(_) => NodeFault::Gone(format!("The node {node} is leaving.")),
                NodeFault::Unfit(cause) => NodeFault::Unfit(on_node(&cause)),
                NodeFault::Trouble(cause) => NodeFault::Trouble(on_node(&cause)),
                NodeFault::Cancelled => NodeFault::Cancelled,
            })
        })
    }
}

/// Returns a node list that a thread keeps up to date until the list is dropped.
fn follow_nodes(link: &Arc<Link>, lost_after: Duration) -> Result<Arc<Mutex<NodeList>>> {
    let mut node_list = NodeList::new(lost_after, Instant::now());
    link.announcements()?.into_iter().for_each(|node| node_list.record(node, Instant::now()));
    let node_list = Arc::new(Mutex::new(node_list));
    let (link, weak) = (Arc::clone(link), Arc::downgrade(&node_list));
    thread::Builder::new()
        .spawn(move || update_node_list(&link, &weak))
        .doing("start", "a thread")?;
    Ok(node_list)
}

fn update_node_list(link: &Link, node_list: &Weak<Mutex<NodeList>>) -> Option<()> {
    let mut changes = link.watch_keys(Bucket::Nodes, ">").ok()?;
    loop {
        let began = Instant::now();
        while let Some((name, value)) =
            changes.next(CONTACT_INTERVAL.saturating_sub(began.elapsed()))
        {
            let node_list = node_list.upgrade()?;
            match (link::parse_announcement(&name, &value), name.parse()) {
                (Some(announcement), _) => locked(&node_list).record(announcement, Instant::now()),
                (None, Ok(name)) => locked(&node_list).record_departure(name),
                (None, Err(_)) => {}
            }
        }
        match link.get(Bucket::Nodes, "-") {
            Ok(_) => locked(&*node_list.upgrade()?).record_contact(Instant::now()),
            Err(_) => node_list.upgrade().map(|_| link.restore())?,
        }
    }
}
