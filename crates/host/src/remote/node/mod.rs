//! `dualloop node`: announces this machine's slots, and carries out the orders that come for them.
//!
//! An order stays in the queue until its answer is stored. So a node that is killed and started
//! again is given it once more, and finds its worker as a supervisor would.

mod client;
mod last_progress;
mod mirror;
mod relay;
mod semaphore;
mod service;

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use camino::{Utf8Path, Utf8PathBuf};
use dualloop_core::base::agent::{AgentChoice, BUILT_IN, LLAMA};
use dualloop_core::base::node::{Label, Node, NodeName};
use dualloop_core::config::Settings;

use self::client::ClientState;
use self::last_progress::LastProgress;
use self::semaphore::Semaphore;
use super::link::{self, Bucket, Link};
use super::wire::{Address, Announcement};
use super::{VERSION, host_name, identity_in};
use crate::agent::Agent;
use crate::sandbox;
use crate::sys::error::{Doing, Error, Result};
use crate::sys::sync::locked;
use crate::sys::{files, places};

const HEARTBEAT: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(100);
/// How often it looks for newly installed agents, and for slots that nobody uses any more.
const HOUSEKEEPING: Duration = Duration::from_secs(30);

/// What the user lends.
pub struct NodeOptions {
    /// The host's name, if none is given.
    pub name: Option<NodeName>,
    pub slots: u32,
    pub labels: Vec<Label>,
    /// The node's own. Its `[remote]` says where to connect.
    pub settings: Settings,
}

/// What a node has to tell its owner.
pub enum NodeEvent<'a> {
    Ready(&'a Node),
    Started { packet: &'a str, agent: &'a AgentChoice, slot: u32 },
    Ended { packet: &'a str },
    Trouble(&'a str),
    Reconnected,
    Draining { attempts: usize },
    Stopping,
}

struct NodeServer<'a> {
    link: Link,
    name: NodeName,
    settings: &'a Settings,
    /// Where relative paths in its own settings start.
    root: &'a Utf8Path,
    folder: Utf8PathBuf,
    clients: Mutex<BTreeMap<String, Arc<ClientState>>>,
    /// The orders that are being carried out.
    in_hand: Mutex<BTreeMap<Address, Arc<LastProgress>>>,
    semaphore: Semaphore,
    is_draining: AtomicBool,
    /// Its workers are to end now.
    is_stopping: AtomicBool,
    is_done: AtomicBool,
    tell: &'a (dyn Fn(NodeEvent) + Sync),
}

/// Serves until `signalled` is set and its attempts have ended. Set again, it ends them.
pub fn lend(
    options: &NodeOptions,
    root: &Utf8Path,
    signalled: &AtomicBool,
    tell: &(dyn Fn(NodeEvent) + Sync),
) -> Result<()> {
    let name = options.name.clone().map_or_else(default_name, Ok)?;
    let folder = places::user_state()?.join("dualloop/nodes").join(name.to_string());
    let _lock = take_name(&folder, &name)?;
    sandbox::vet(options.settings.sandbox.mode)?.iter().for_each(|w| tell(NodeEvent::Trouble(w)));
    let link = Link::connect(&options.settings.remote, root).map_err(|error| match error {
        Error::Server(cause) => Error::Environment(cause),
        other => other,
    })?;
    let identity = folder.join("identity");
    let machine = identity_in(&identity, &identity)?;
    let namesake =
        link.get(Bucket::Nodes, &name)?.and_then(|v| link::announced(&name.to_string(), &v));
    if namesake.is_some_and(|other| other.machine != machine) {
        return Err(Error::Usage(format!(
            "another machine is the node `{name}`, or was a moment ago. Choose another `--name`."
        )));
    }
    let node_server = NodeServer {
        link,
        name: name.clone(),
        settings: &options.settings,
        root,
        folder,
        clients: Mutex::default(),
        in_hand: Mutex::default(),
        semaphore: Semaphore::new(options.slots),
        is_draining: AtomicBool::new(false),
        is_stopping: AtomicBool::new(false),
        is_done: AtomicBool::new(false),
        tell,
    };
    let node = Node {
        name,
        version: VERSION.into(),
        slots: options.slots,
        labels: options.labels.clone(),
        agents: node_server.agents(),
        draining: false,
        lent_to_others: 0,
    };
    let announcement =
        Announcement { node, machine, attempts: BTreeMap::new(), orders: BTreeMap::new() };
    // Before anyone is told of it, so that a lack of permission shows now.
    node_server.link.queue_of(&node_server.name)?;
    node_server.announce(&announcement)?;
    tell(NodeEvent::Ready(&announcement.node));
    thread::scope(|scope| {
        scope.spawn(|| node_server.keep_announcing(announcement));
        scope.spawn(|| node_server.take_orders(scope));
        node_server.await_the_end(signalled);
    });
    // The server forgets it soon in any case.
    _ = node_server.link.delete(Bucket::Nodes, &node_server.name);
    Ok(())
}

fn default_name() -> Result<NodeName> {
    let host = host_name();
    host.split('.').next().unwrap_or_default().parse().map_err(|_| {
        Error::Usage(format!("this host's name, `{host}`, will not do for a node. Pass `--name`."))
    })
}

fn take_name(folder: &Utf8Path, name: &NodeName) -> Result<File> {
    files::make_folder(folder)?;
    let path = folder.join("lock");
    let file = File::options().create(true).append(true).open(&path).doing("open", &path)?;
    file.try_lock().map(|()| file).map_err(|_| {
        Error::Usage(format!("the node `{name}` is already running here. Choose another `--name`."))
    })
}

impl NodeServer<'_> {
    /// Those that it can start by its own settings. None is run to find out.
    fn agents(&self) -> Vec<String> {
        // Nothing on the disk says whether there is a llama server.
        let built_in = BUILT_IN.iter().copied().filter(|name| *name != LLAMA);
        let names: BTreeSet<_> =
            built_in.chain(self.settings.agents.keys().map(String::as_str)).collect();
        let is_there = |name: &&str| {
            let choice = AgentChoice::named(name);
            Agent::resolve(&choice, &self.settings.definition_of(name), self.root).is_ok()
        };
        names.into_iter().filter(is_there).map(Into::into).collect()
    }

    fn announce(&self, announcement: &Announcement) -> Result<()> {
        self.link.put(
            Bucket::Nodes,
            &self.name,
            serde_json::to_vec(announcement).unwrap_or_default(),
        )
    }

    fn keep_announcing(&self, mut announcement: Announcement) {
        let (mut announced, mut tidied) = (Instant::now(), None::<Instant>);
        let mut is_in_touch = true;
        while !self.is_done.load(Ordering::Relaxed) {
            thread::sleep(TICK);
            if tidied.is_none_or(|tidied| tidied.elapsed() >= HOUSEKEEPING) {
                announcement.node.agents = self.agents();
                tidied = Some(Instant::now());
            }
            let now = (self.is_draining.load(Ordering::Relaxed), self.semaphore.by_site());
            if announced.elapsed() < HEARTBEAT
                && (announcement.node.draining, &announcement.attempts) == (now.0, &now.1)
            {
                continue;
            }
            (announcement.node.draining, announcement.attempts) = now;
            announcement.orders = (locked(&self.in_hand).iter())
                .map(|(address, last_progress)| (address.to_string(), last_progress.standstill()))
                .collect();
            announced = Instant::now();
            let sent = self.announce(&announcement);
            match (&sent, std::mem::replace(&mut is_in_touch, sent.is_ok())) {
                (Err(error), true) => {
                    (self.tell)(NodeEvent::Trouble(&format!("{error} Its workers go on.")))
                }
                (Ok(()), false) => (self.tell)(NodeEvent::Reconnected),
                (Ok(()), true) | (Err(_), false) => {}
            }
        }
    }

    fn take_orders<'scope>(&'scope self, scope: &'scope thread::Scope<'scope, '_>) {
        let mut queue = None;
        while !self.is_done.load(Ordering::Relaxed) {
            let Some(orders) = queue.take().or_else(|| self.link.queue_of(&self.name).ok()) else {
                self.link.restore();
                thread::sleep(TICK);
                continue;
            };
            let received = orders.receive(HEARTBEAT, |order| {
                // A second copy comes again when the first is settled, and then finds the answer.
                if !self.is_done.load(Ordering::Relaxed)
                    && let Entry::Vacant(new) = locked(&self.in_hand).entry(order.address.clone())
                {
                    let last_progress = Arc::clone(new.insert(Arc::new(LastProgress::new())));
                    scope.spawn(move || {
                        self.serve(&order, &last_progress);
                        locked(&self.in_hand).remove(&order.address);
                    });
                }
            });
            queue = received.is_ok().then_some(orders);
        }
    }

    fn await_the_end(&self, signalled: &AtomicBool) {
        let mut tidied = None::<Instant>;
        while !self.is_draining.load(Ordering::Relaxed) || !locked(&self.in_hand).is_empty() {
            thread::sleep(TICK);
            if tidied.is_none_or(|tidied| tidied.elapsed() >= HOUSEKEEPING) {
                self.forget_idle_clients();
                tidied = Some(Instant::now());
            }
            if !signalled.swap(false, Ordering::Relaxed) {
                continue;
            }
            if self.is_draining.swap(true, Ordering::Relaxed) {
                self.is_stopping.store(true, Ordering::Relaxed);
                (self.tell)(NodeEvent::Stopping);
            } else {
                (self.tell)(NodeEvent::Draining { attempts: self.semaphore.taken() });
            }
        }
        self.is_done.store(true, Ordering::Relaxed);
    }

    fn client(&self, instance: &str) -> Arc<ClientState> {
        let new = || Arc::new(ClientState::new(&self.folder.join(instance)));
        Arc::clone(locked(&self.clients).entry(instance.to_owned()).or_insert_with(new))
    }

    /// Lets go of the processes of those that are idle, and later of their files.
    fn forget_idle_clients(&self) {
        let mut clients = locked(&self.clients);
        clients.retain(|_, client| Arc::strong_count(client) > 1 || !client.is_idle());
        let folders = self.folder.read_dir_utf8().into_iter().flatten().flatten();
        for folder in folders.filter(|folder| !clients.contains_key(folder.file_name())) {
            if let Err(error) = ClientState::remove_if_abandoned(folder.path()) {
                (self.tell)(NodeEvent::Trouble(&error.to_string()));
            }
        }
    }
}
