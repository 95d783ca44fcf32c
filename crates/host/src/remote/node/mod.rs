//! `dualloop node`: announces this machine's slots, and handles the requests that come for them.
//!
//! A request stays in the queue until its answer is stored. So a node that is killed and restarted
//! receives it again, and adopts its worker as a supervisor would.

mod client;
mod handler;
mod last_progress;
mod mirror;
mod relay;
mod semaphore;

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
use super::{VERSION, host_name, persistent_id};
use crate::agent::Agent;
use crate::sandbox;
use crate::sys::error::{Doing, Error, Result};
use crate::sys::sync::locked;
use crate::sys::{files, places};

const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(100);
/// How often it looks for newly installed agents, and for slots that nobody uses any more.
const HOUSEKEEPING_INTERVAL: Duration = Duration::from_secs(30);

/// The slots that this machine provides, and its settings.
pub struct NodeOptions {
    /// The node's name. It defaults to the host's name.
    pub name: Option<NodeName>,
    pub slots: u32,
    pub labels: Vec<Label>,
    /// The node's own settings. Their `[remote]` table says where to connect.
    pub settings: Settings,
}

/// What a node reports to the user who runs it.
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
    /// The requests that are being handled.
    active_requests: Mutex<BTreeMap<Address, Arc<LastProgress>>>,
    semaphore: Semaphore,
    is_draining: AtomicBool,
    /// Set when the workers must be ended now.
    is_stopping: AtomicBool,
    is_done: AtomicBool,
    emit: &'a (dyn Fn(NodeEvent) + Sync),
}

/// Serves requests until `signalled` is set and the running attempts have ended. If it is set a
/// second time, they are cancelled.
pub fn provide_slots(
    options: &NodeOptions,
    root: &Utf8Path,
    signalled: &AtomicBool,
    emit: &(dyn Fn(NodeEvent) + Sync),
) -> Result<()> {
    let name = options.name.clone().map_or_else(default_name, Ok)?;
    let folder = places::user_state()?.join("dualloop/nodes").join(name.to_string());
    let _lock = lock_name(&folder, &name)?;
    sandbox::validate(options.settings.sandbox.mode)?
        .iter()
        .for_each(|w| emit(NodeEvent::Trouble(w)));
    let link = Link::connect(&options.settings.remote, root).map_err(|error| match error {
        Error::Server(cause) => Error::Environment(cause),
        other => other,
    })?;
    let identity = folder.join("identity");
    let machine = persistent_id(&identity, &identity)?;
    let same_name = link
        .get(Bucket::Nodes, &name)?
        .and_then(|v| link::parse_announcement(&name.to_string(), &v));
    if same_name.is_some_and(|other| other.machine != machine) {
        return Err(Error::Usage(format!(
            "another machine is the node `{name}`, or was a moment ago. Choose another `--name`."
        )));
    }
    // The sandbox hides this file, and would take a relative path to start at a project's mirror.
    let mut settings = options.settings.clone();
    if let Some(path) = &mut settings.remote.credentials {
        *path = places::resolve_user_path(path, root).into_string();
    }
    let node_server = NodeServer {
        link,
        name: name.clone(),
        settings: &settings,
        root,
        folder,
        clients: Mutex::default(),
        active_requests: Mutex::default(),
        semaphore: Semaphore::new(options.slots),
        is_draining: AtomicBool::new(false),
        is_stopping: AtomicBool::new(false),
        is_done: AtomicBool::new(false),
        emit,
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
    // Open the queue before announcing the node, so that a missing permission shows now.
    node_server.link.queue_of(&node_server.name)?;
    node_server.announce(&announcement)?;
    emit(NodeEvent::Ready(&announcement.node));
    thread::scope(|scope| {
        scope.spawn(|| node_server.keep_announcing(announcement));
        scope.spawn(|| node_server.receive_requests(scope));
        node_server.wait_for_shutdown(signalled);
    });
    // If this fails, the announcement expires soon anyway.
    _ = node_server.link.delete(Bucket::Nodes, &node_server.name);
    Ok(())
}

fn default_name() -> Result<NodeName> {
    let host = host_name();
    host.split('.').next().unwrap_or_default().parse().map_err(|_| {
        Error::Usage(format!("this host's name, `{host}`, will not do for a node. Pass `--name`."))
    })
}

fn lock_name(folder: &Utf8Path, name: &NodeName) -> Result<File> {
    files::make_folder(folder)?;
    let path = folder.join("lock");
    let file = File::options().create(true).append(true).open(&path).doing("open", &path)?;
    file.try_lock().map(|()| file).map_err(|_| {
        Error::Usage(format!("the node `{name}` is already running here. Choose another `--name`."))
    })
}

impl NodeServer<'_> {
    /// The agents that this node can start with its own settings. None is run to find out.
    fn agents(&self) -> Vec<String> {
        // Nothing on the disk says whether there is a llama server.
        let built_in = BUILT_IN.iter().copied().filter(|name| *name != LLAMA);
        let names: BTreeSet<_> =
            built_in.chain(self.settings.agents.keys().map(String::as_str)).collect();
        let is_installed = |name: &&str| {
            let choice = AgentChoice::named(name);
            Agent::resolve(&choice, &self.settings.definition_of(name), self.root).is_ok()
        };
        names.into_iter().filter(is_installed).map(Into::into).collect()
    }

    fn announce(&self, announcement: &Announcement) -> Result<()> {
        self.link.put(
            Bucket::Nodes,
            &self.name,
            serde_json::to_vec(announcement).unwrap_or_default(),
        )
    }

    fn keep_announcing(&self, mut announcement: Announcement) {
        let (mut announced, mut last_housekeeping) = (Instant::now(), None::<Instant>);
        let mut is_connected = true;
        while !self.is_done.load(Ordering::Relaxed) {
            thread::sleep(TICK);
            if last_housekeeping.is_none_or(|at| at.elapsed() >= HOUSEKEEPING_INTERVAL) {
                announcement.node.agents = self.agents();
                last_housekeeping = Some(Instant::now());
            }
            let now = (self.is_draining.load(Ordering::Relaxed), self.semaphore.by_instance());
            if announced.elapsed() < HEARTBEAT_INTERVAL
                && (announcement.node.draining, &announcement.attempts) == (now.0, &now.1)
            {
                continue;
            }
            (announcement.node.draining, announcement.attempts) = now;
            announcement.orders = (locked(&self.active_requests).iter())
                .map(|(address, last_progress)| (address.to_string(), last_progress.stall_time()))
                .collect();
            announced = Instant::now();
            let sent = self.announce(&announcement);
            match (&sent, std::mem::replace(&mut is_connected, sent.is_ok())) {
                (Err(error), true) => {
                    (self.emit)(NodeEvent::Trouble(&format!("{error} Its workers go on.")))
                }
                (Ok(()), false) => (self.emit)(NodeEvent::Reconnected),
                (Ok(()), true) | (Err(_), false) => {}
            }
        }
    }

    fn receive_requests<'scope>(&'scope self, scope: &'scope thread::Scope<'scope, '_>) {
        let mut queue = None;
        while !self.is_done.load(Ordering::Relaxed) {
            let Some(mut requests) = queue.take().or_else(|| self.link.queue_of(&self.name).ok())
            else {
                self.link.restore();
                thread::sleep(TICK);
                continue;
            };
            let received = requests.receive(HEARTBEAT_INTERVAL, |delivery| {
                // Skip a duplicate of an active request. It is delivered again after the first is
                // acknowledged, and then finds the stored answer.
                if !self.is_done.load(Ordering::Relaxed)
                    && let Entry::Vacant(new) =
                        locked(&self.active_requests).entry(delivery.address.clone())
                {
                    let last_progress = Arc::clone(new.insert(Arc::new(LastProgress::new())));
                    scope.spawn(move || {
                        self.serve(&delivery, &last_progress);
                        locked(&self.active_requests).remove(&delivery.address);
                    });
                }
            });
            queue = received.is_ok().then_some(requests);
        }
    }

    fn wait_for_shutdown(&self, signalled: &AtomicBool) {
        let mut last_housekeeping = None::<Instant>;
        while !self.is_draining.load(Ordering::Relaxed) || !locked(&self.active_requests).is_empty()
        {
            thread::sleep(TICK);
            if last_housekeeping.is_none_or(|at| at.elapsed() >= HOUSEKEEPING_INTERVAL) {
                self.drop_idle_clients();
                last_housekeeping = Some(Instant::now());
            }
            if !signalled.swap(false, Ordering::Relaxed) {
                continue;
            }
            if self.is_draining.swap(true, Ordering::Relaxed) {
                self.is_stopping.store(true, Ordering::Relaxed);
                (self.emit)(NodeEvent::Stopping);
            } else {
                (self.emit)(NodeEvent::Draining { attempts: self.semaphore.taken() });
            }
        }
        self.is_done.store(true, Ordering::Relaxed);
    }

    fn client(&self, instance: &str) -> Arc<ClientState> {
        let new = || Arc::new(ClientState::new(&self.folder.join(instance)));
        Arc::clone(locked(&self.clients).entry(instance.to_owned()).or_insert_with(new))
    }

    /// Drops idle clients, which releases their processes, and removes the files of abandoned ones.
    fn drop_idle_clients(&self) {
        let mut clients = locked(&self.clients);
        clients.retain(|_, client| Arc::strong_count(client) > 1 || !client.is_idle());
        let folders = self.folder.read_dir_utf8().into_iter().flatten().flatten();
        for folder in folders.filter(|folder| !clients.contains_key(folder.file_name())) {
            if let Err(error) = ClientState::remove_if_abandoned(folder.path()) {
                (self.emit)(NodeEvent::Trouble(&error.to_string()));
            }
        }
    }
}
