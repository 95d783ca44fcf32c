//! `dualloop node`: announces this machine's slots, and carries out the orders that come for them.
//!
//! An order stays in the queue until its answer is stored. So a node that is killed and started
//! again is given it once more, and finds its worker as a supervisor would.

mod guest;
mod headway;
mod mirror;
mod relay;
mod seats;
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

use self::guest::Guest;
use self::headway::Headway;
use self::seats::Seats;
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
pub struct Loan {
    /// The host's name, if none is given.
    pub name: Option<NodeName>,
    pub slots: u32,
    pub labels: Vec<Label>,
    /// The node's own. Its `[remote]` says where to connect.
    pub settings: Settings,
}

/// What a node has to tell its owner.
pub enum Happening<'a> {
    Ready(&'a Node),
    Started { packet: &'a str, agent: &'a AgentChoice, slot: u32 },
    Ended { packet: &'a str },
    Trouble(&'a str),
    Reconnected,
    Draining { attempts: usize },
    Stopping,
}

struct Lender<'a> {
    link: Link,
    name: NodeName,
    settings: &'a Settings,
    /// Where relative paths in its own settings start.
    root: &'a Utf8Path,
    folder: Utf8PathBuf,
    guests: Mutex<BTreeMap<String, Arc<Guest>>>,
    /// The orders that are being carried out.
    in_hand: Mutex<BTreeMap<Address, Arc<Headway>>>,
    seats: Seats,
    is_draining: AtomicBool,
    /// Its workers are to end now.
    is_stopping: AtomicBool,
    is_done: AtomicBool,
    tell: &'a (dyn Fn(Happening) + Sync),
}

/// Serves until `signalled` is set and its attempts have ended. Set again, it ends them.
pub fn lend(
    loan: &Loan,
    root: &Utf8Path,
    signalled: &AtomicBool,
    tell: &(dyn Fn(Happening) + Sync),
) -> Result<()> {
    let name = loan.name.clone().map_or_else(default_name, Ok)?;
    let folder = places::user_state()?.join("dualloop/nodes").join(name.to_string());
    let _lock = take_name(&folder, &name)?;
    sandbox::vet(loan.settings.sandbox.mode)?.iter().for_each(|w| tell(Happening::Trouble(w)));
    let link = Link::connect(&loan.settings.remote, root).map_err(|error| match error {
        Error::Server(cause) => Error::SetUp(cause),
        other => other,
    })?;
    let identity = folder.join("identity");
    let machine = identity_in(&identity, &identity)?;
    let namesake =
        link.get(Bucket::Nodes, &name)?.and_then(|v| link::announced(&name.to_string(), &v));
    if namesake.is_some_and(|other| other.machine != machine) {
        return Err(Error::SetUp(format!(
            "another machine is the node `{name}`, or was a moment ago. Choose another `--name`."
        )));
    }
    let lender = Lender {
        link,
        name: name.clone(),
        settings: &loan.settings,
        root,
        folder,
        guests: Mutex::default(),
        in_hand: Mutex::default(),
        seats: Seats::new(loan.slots),
        is_draining: AtomicBool::new(false),
        is_stopping: AtomicBool::new(false),
        is_done: AtomicBool::new(false),
        tell,
    };
    let node = Node {
        name,
        version: VERSION.into(),
        slots: loan.slots,
        labels: loan.labels.clone(),
        agents: lender.agents(),
        draining: false,
        lent_to_others: 0,
    };
    let announcement =
        Announcement { node, machine, attempts: BTreeMap::new(), orders: BTreeMap::new() };
    // Before anyone is told of it, so that a lack of permission shows now.
    lender.link.queue_of(&lender.name)?;
    lender.announce(&announcement)?;
    tell(Happening::Ready(&announcement.node));
    thread::scope(|scope| {
        scope.spawn(|| lender.keep_announcing(announcement));
        scope.spawn(|| lender.take_orders(scope));
        lender.await_the_end(signalled);
    });
    // The server forgets it soon in any case.
    _ = lender.link.delete(Bucket::Nodes, &lender.name);
    Ok(())
}

fn default_name() -> Result<NodeName> {
    let host = host_name();
    host.split('.').next().unwrap_or_default().parse().map_err(|_| {
        Error::SetUp(format!("this host's name, `{host}`, will not do for a node. Pass `--name`."))
    })
}

fn take_name(folder: &Utf8Path, name: &NodeName) -> Result<File> {
    files::make_folder(folder)?;
    let path = folder.join("lock");
    let file = File::options().create(true).append(true).open(&path).doing("open", &path)?;
    file.try_lock().map(|()| file).map_err(|_| {
        Error::SetUp(format!("the node `{name}` is already running here. Choose another `--name`."))
    })
}

impl Lender<'_> {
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
            let now = (self.is_draining.load(Ordering::Relaxed), self.seats.by_site());
            if announced.elapsed() < HEARTBEAT
                && (announcement.node.draining, &announcement.attempts) == (now.0, &now.1)
            {
                continue;
            }
            (announcement.node.draining, announcement.attempts) = now;
            announcement.orders = (locked(&self.in_hand).iter())
                .map(|(address, headway)| (address.to_string(), headway.standstill()))
                .collect();
            announced = Instant::now();
            let sent = self.announce(&announcement);
            match (&sent, std::mem::replace(&mut is_in_touch, sent.is_ok())) {
                (Err(error), true) => {
                    (self.tell)(Happening::Trouble(&format!("{error} Its workers go on.")))
                }
                (Ok(()), false) => (self.tell)(Happening::Reconnected),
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
                    let headway = Arc::clone(new.insert(Arc::new(Headway::new())));
                    scope.spawn(move || {
                        self.serve(&order, &headway);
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
                self.forget_idle_guests();
                tidied = Some(Instant::now());
            }
            if !signalled.swap(false, Ordering::Relaxed) {
                continue;
            }
            if self.is_draining.swap(true, Ordering::Relaxed) {
                self.is_stopping.store(true, Ordering::Relaxed);
                (self.tell)(Happening::Stopping);
            } else {
                (self.tell)(Happening::Draining { attempts: self.seats.taken() });
            }
        }
        self.is_done.store(true, Ordering::Relaxed);
    }

    fn guest(&self, site: &str) -> Arc<Guest> {
        let new = || Arc::new(Guest::new(&self.folder.join(site)));
        Arc::clone(locked(&self.guests).entry(site.to_owned()).or_insert_with(new))
    }

    /// Lets go of the processes of those that are idle, and later of their files.
    fn forget_idle_guests(&self) {
        let mut guests = locked(&self.guests);
        guests.retain(|_, guest| Arc::strong_count(guest) > 1 || !guest.is_idle());
        let folders = self.folder.read_dir_utf8().into_iter().flatten().flatten();
        for folder in folders.filter(|folder| !guests.contains_key(folder.file_name())) {
            if let Err(error) = Guest::remove_if_abandoned(folder.path()) {
                (self.tell)(Happening::Trouble(&error.to_string()));
            }
        }
    }
}
