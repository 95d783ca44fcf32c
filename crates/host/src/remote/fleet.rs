//! A session's nodes: who is there, and giving one an order that is seen through.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::{Duration, Instant};

use dualloop_core::base::node::{Node, NodeName};
use dualloop_core::base::path::RepoPath;
use dualloop_core::config::Settings;
use dualloop_core::run::state::State;
use dualloop_core::text::duration::format_duration;
use dualloop_core::text::one_line;
use serde::de::DeserializeOwned;

use super::link::{self, Bucket, Link};
use super::node_list::NodeList;
use super::watchdog::Watchdog;
use super::wire::{Address, Answer, News, NodeRequest, ProjectSpec};
use super::{fresh_name, identity_in, supply};
use crate::checkout::CheckoutConfig;
use crate::git::Repo;
use crate::store::layout::Layout;
use crate::sys::error::{Doing, Error, Result};
use crate::sys::node_fault::NodeFault;
use crate::sys::sync::locked;

const TICK: Duration = Duration::from_millis(200);
const CONTACT_INTERVAL: Duration = Duration::from_millis(500);
/// An order is given again this often, in case the server has lost its store.
const REPEAT_INTERVAL: Duration = Duration::from_secs(15);
/// A node or a server that has been silent for so long is worth a word, and not worth holding up
/// a `stop` for.
const UNUSUAL_SILENCE: Duration = Duration::from_secs(3);
/// Ending a worker and sending its files takes seconds.
const CANCEL_PATIENCE: Duration = Duration::from_secs(120);
/// The server may be away for so many times `lost_after` before the session ends.
const SERVER_PATIENCE: u32 = 10;
const MAX_NOTICES: usize = 5;

pub(crate) struct Fleet {
    pub(super) link: Arc<Link>,
    pub(super) instance: String,
    pub(super) conditions: ProjectSpec,
    /// The `copy` files that travel.
    pub(super) copies: Vec<RepoPath>,
    lost_after: Duration,
    node_list: Arc<Mutex<NodeList>>,
    /// One transfer to a node at a time, or each of its slots would be sent the whole history.
    turns: Mutex<BTreeMap<NodeName, Arc<Mutex<()>>>>,
    notices: Mutex<Vec<String>>,
}

/// Whoever waits for an order's answer.
pub(super) struct Waiter<'a> {
    pub(super) is_cancelled: &'a dyn Fn() -> bool,
    pub(super) hear: &'a mut dyn FnMut(News),
    pub(super) warn: &'a dyn Fn(&str),
}

impl Fleet {
    /// `None` if the session has no use for nodes. Refuses if it needs them and cannot have them.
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
        let is_out =
            state.worklist.active().any(|p| p.slot.as_ref().is_some_and(|s| s.node.is_some()));
        let asks_for_one =
            state.worklist.planned().any(|p| p.phase.is_open() && !p.packet.on.is_empty());
        let can_do_without = policy.slots > 0 && nodes.not_here.is_empty() && !asks_for_one;
        let is_idle = state.session.halt.is_some() || !state.worklist.has_open();
        if is_idle && !is_out {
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
            Err(Error::Server(cause)) if is_out => {
                return Err(Error::Environment(format!(
                    "{cause}\nAttempts of run {} are on its nodes. To give them up, remove `[remote]`.",
                    state.run
                )));
            }
            Err(Error::Server(cause)) if can_do_without => {
                config.notice(format!("Only this machine's slots are used: {cause}"));
                return Ok(None);
            }
            Err(Error::Server(cause)) => return Err(Error::Environment(cause)),
            Err(error) => return Err(error),
        };
        let mut copies: Vec<_> = config.copied().cloned().collect();
        if !remote.send_copies && !std::mem::take(&mut copies).is_empty() {
            config.notice(
                "The `copy` files stay on this machine. If nodes need them, set `send_copies = true` \
                 under `[remote]`."
                    .into(),
            );
        }
        let conditions = ProjectSpec {
            session: fresh_name(),
            branch: branch.to_owned(),
            refs: supply::main_branches(repo, branch, &state.branch.base)?,
            setup: settings.project.setup.clone(),
            check_timeout: settings.check_timeout,
            sandbox: settings.sandbox.clone(),
            copies: supply::stamp(repo, &copies),
        };
        Ok(Some(Self {
            node_list: follow_nodes(&link, remote.lost_after)?,
            link,
            instance: identity_in(&layout.durable().join("identity"), layout.scratch())?,
            conditions,
            copies,
            lost_after: remote.lost_after,
            turns: Mutex::default(),
            notices: Mutex::default(),
        }))
    }

    pub(crate) fn nodes(&self) -> Vec<Node> {
        locked(&self.node_list).nodes(&self.instance)
    }

    pub(crate) fn take_notices(&self) -> Vec<String> {
        let mut notices = std::mem::take(&mut *locked(&self.notices));
        if self.server_is_away() {
            let server = &self.link.server;
            notices.push(format!(
                "The NATS server at {server} was out of reach. Attempts on nodes go on meanwhile."
            ));
        }
        notices
    }

    fn server_is_away(&self) -> bool {
        locked(&self.node_list).out_of_contact(Instant::now()) >= UNUSUAL_SILENCE
    }

    pub(super) fn turn_of(&self, node: &NodeName) -> Arc<Mutex<()>> {
        Arc::clone(locked(&self.turns).entry(node.clone()).or_default())
    }

    /// Tries until the server has done it, or has been given all the time that it gets.
    pub(super) fn persist<T>(
        &self,
        waiter: &Waiter,
        mut step: impl FnMut(&Link) -> Result<T>,
    ) -> Result<T> {
        let began = Instant::now();
        loop {
            match step(&self.link) {
                Err(Error::Server(cause)) => {
                    self.bear_with_server(began.elapsed(), &cause, waiter)?
                }
                done => return done,
            }
            thread::sleep(TICK);
        }
    }

    fn bear_with_server(&self, away: Duration, cause: &str, waiter: &Waiter) -> Result<()> {
        let patience = match (waiter.is_cancelled)() {
            true => UNUSUAL_SILENCE,
            false => self.lost_after.saturating_mul(SERVER_PATIENCE),
        };
        if away >= patience {
            return Err(Error::Server(format!(
                "{cause} Workers on nodes may go on until their time limit. When the server is \
                 back, `dualloop resume` takes them up, and `dualloop stop` ends them."
            )));
        }
        if away >= UNUSUAL_SILENCE {
            (waiter.warn)(cause);
        }
        Ok(())
    }

    /// Gives the order unless it has been answered, and waits for that answer.
    pub(super) fn order<T: DeserializeOwned>(
        &self,
        address: &Address,
        order: &NodeRequest,
        waiter: &mut Waiter,
    ) -> Result<T> {
        let node = &address.node;
        let mut answer = self.persist(waiter, |_| self.link.await_key(Bucket::Answers, address))?;
        let mut news = self.persist(waiter, |_| self.link.hear_news(address))?;
        let (mut given, mut called_off) = (None::<Instant>, None::<Instant>);
        let mut watchdog = Watchdog::new(address, &self.conditions, self.lost_after);
        loop {
            // First, so that a node which has not begun never does.
            if called_off.is_none() && (waiter.is_cancelled)() {
                self.call_off(address, waiter)?;
                called_off = Some(Instant::now());
            }
            if given.is_none_or(|given| given.elapsed() >= REPEAT_INTERVAL) {
                let give = |link: &Link| {
                    link.enqueue(address, link.pack(&address.object("order"), order)?)
                };
                self.persist(waiter, give)?;
                given = Some(Instant::now());
            }
            let message = answer.wait(TICK);
            while let Some((_, heard)) = news.waiting() {
                (waiter.hear)(serde_json::from_slice(&heard).unwrap_or_default());
            }
            if let Some(message) = message {
                return self.read_answer(address, &message, waiter);
            }
            if let Some(cause) = self.cause_to_give_up(node, called_off, &watchdog, waiter)? {
                self.call_off(address, waiter)?;
                return Err(Error::Node(NodeFault::Gone(cause)));
            }
            if let Some(cause) = self.cause_to_pass_over(node, &mut watchdog) {
                self.call_off(address, waiter)?;
                // Were it only gone, its next announcement would win it the attempt again.
                return Err(Error::Node(NodeFault::Unfit(cause)));
            }
        }
    }

    fn cause_to_pass_over(&self, node: &NodeName, watchdog: &mut Watchdog) -> Option<String> {
        let wrong = {
            let node_list = locked(&self.node_list);
            let (announcement, heard) = node_list.latest(node)?;
            watchdog.judge(announcement, *heard)?
        };
        // A check that is given up runs here instead, and nothing else would tell of it.
        locked(&self.notices)
            .push(format!("The node {node} announces itself, but does not answer."));
        Some(format!("The node {node} {wrong}. See what it prints, and start it again."))
    }

    /// It is stored, and so reaches a node that is away.
    pub(super) fn call_off(&self, address: &Address, waiter: &Waiter) -> Result<()> {
        self.persist(waiter, |link| link.put(Bucket::Cancellations, address, b"1".into()))
    }

    fn cause_to_give_up(
        &self,
        node: &NodeName,
        called_off: Option<Instant>,
        watchdog: &Watchdog,
        waiter: &Waiter,
    ) -> Result<Option<String>> {
        let (silence, away) = {
            let node_list = locked(&self.node_list);
            (node_list.silence(node), node_list.out_of_contact(Instant::now()))
        };
        if away >= UNUSUAL_SILENCE {
            let cause = format!("The NATS server at {} is out of reach.", self.link.server);
            self.bear_with_server(away, &cause, waiter)?;
        } else if silence >= UNUSUAL_SILENCE {
            (waiter.warn)(&format!("{node} is silent"));
        } else if watchdog.neglect() >= UNUSUAL_SILENCE {
            (waiter.warn)(&format!("{node} does not answer"));
        }
        let is_away = silence.max(watchdog.neglect()) >= UNUSUAL_SILENCE;
        let is_late = |since: Instant| is_away || since.elapsed() >= CANCEL_PATIENCE;
        Ok(if silence == Duration::MAX {
            Some(format!("The node {node} has left."))
        } else if silence >= self.lost_after {
            Some(format!("The node {node} was silent for {}.", format_duration(self.lost_after)))
        } else if called_off.is_some_and(is_late) {
            Some(format!("The node {node} is away, and ends the worker when it is back."))
        } else {
            None
        })
    }

    /// The answer that is stored, as from before this session.
    pub(super) fn answered<T: DeserializeOwned>(
        &self,
        address: &Address,
        waiter: &Waiter,
    ) -> Result<Option<T>> {
        let message = self.persist(waiter, |link| link.get(Bucket::Answers, address))?;
        message.map(|message| self.read_answer(address, &message, waiter)).transpose()
    }

    fn read_answer<T: DeserializeOwned>(
        &self,
        address: &Address,
        message: &[u8],
        waiter: &Waiter,
    ) -> Result<T> {
        let node = &address.node;
        let said = |text: &str| format!("On {node}: {}", one_line(text, 2_000));
        let answer =
            self.persist(waiter, |link| link.unpack(&address.object("answer"), message))?;
        let Answer { outcome, notices } = answer.map_err(|error| {
            Error::Node(NodeFault::Unfit(said(&format!("its answer cannot be read: {error}"))))
        })?;
        locked(&self.notices).extend(notices.iter().take(MAX_NOTICES).map(|notice| said(notice)));
        outcome.map_err(|fault| {
            Error::Node(match fault {
                NodeFault::Gone(_) => NodeFault::Gone(format!("The node {node} is leaving.")),
                NodeFault::Unfit(cause) => NodeFault::Unfit(said(&cause)),
                NodeFault::Trouble(cause) => NodeFault::Trouble(said(&cause)),
                NodeFault::Cancelled => NodeFault::Cancelled,
            })
        })
    }
}

/// A roster that is kept up to date for as long as anyone has it.
fn follow_nodes(link: &Arc<Link>, lost_after: Duration) -> Result<Arc<Mutex<NodeList>>> {
    let mut node_list = NodeList::new(lost_after, Instant::now());
    link.announcements()?.into_iter().for_each(|node| node_list.hear(node, Instant::now()));
    let node_list = Arc::new(Mutex::new(node_list));
    let (link, kept) = (Arc::clone(link), Arc::downgrade(&node_list));
    thread::Builder::new().spawn(move || keep_up(&link, &kept)).doing("start", "a thread")?;
    Ok(node_list)
}

fn keep_up(link: &Link, node_list: &Weak<Mutex<NodeList>>) -> Option<()> {
    let mut changes = link.overhear(Bucket::Nodes, ">").ok()?;
    loop {
        let began = Instant::now();
        while let Some((name, value)) =
            changes.next(CONTACT_INTERVAL.saturating_sub(began.elapsed()))
        {
            let node_list = node_list.upgrade()?;
            match (link::announced(&name, &value), name.parse()) {
                (Some(announcement), _) => locked(&node_list).hear(announcement, Instant::now()),
                (None, Ok(name)) => locked(&node_list).hear_goodbye(name),
                (None, Err(_)) => {}
            }
        }
        match link.get(Bucket::Nodes, "-") {
            Ok(_) => locked(&*node_list.upgrade()?).touch(Instant::now()),
            Err(_) => node_list.upgrade().map(|_| link.restore())?,
        }
    }
}
