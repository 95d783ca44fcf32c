//! The pool of clean checkouts, here and on trusted nodes. Each is made when it is first needed.
//!
//! A runner that waits for anything else parks its checkout, so the pool cannot deadlock. A parked
//! checkout goes to another runner only when there is no other.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use dualloop_core::base::id::{ObjectId, SlotNumber};
use dualloop_core::base::node::{Label, Node, NodeName, SlotId};
use dualloop_core::text::list_some;

use super::lease::Lease;
use crate::checkout::{CleanResult, CleanStep, clean_number};
use crate::sys::error::{Error, Result};
use crate::sys::node_fault::NodeFault;
use crate::sys::process::Cancel;
use crate::sys::sync::Watched;

/// How long a node gets no checks after a fault that may pass.
const REST: Duration = Duration::from_secs(10);
/// About what it costs the supervisor to have one more candidate checked on a node.
const REMOTE_COST: Duration = Duration::from_millis(10);
/// How many of the nodes' checkouts are used, however short the checks are.
const ALWAYS_LENT: usize = 4;

/// The nodes whose verdicts count.
pub(crate) trait TrustedNodes: Send + Sync {
    /// Those that take checks now.
    fn present(&self) -> Vec<Node>;
    /// How long to wait for one that is needed.
    fn patience(&self) -> Duration;
    fn take_steps(
        &self,
        checkout: (&NodeName, SlotNumber),
        steps: Vec<CleanStep>,
        target: Option<ObjectId>,
        cancel: &Cancel,
    ) -> Result<CleanResult>;
}

/// Who wants a checkout, and where it may be.
pub(super) struct Request<'a> {
    pub(super) holder: u64,
    pub(super) purpose: &'a str,
    /// If there are any, only a node with all of them will do.
    pub(super) labels: &'a [Label],
    pub(super) commit: Option<&'a ObjectId>,
}

pub(crate) struct Pool {
    local_size: u32,
    pub(super) nodes: Option<Arc<dyn TrustedNodes>>,
    state: Watched<State>,
}

#[derive(Default)]
struct State {
    idle: Vec<Lease>,
    made: BTreeSet<SlotId>,
    last_holder: u64,
    /// How many checks have ended, and how long they took in all.
    checks: u32,
    check_time: Duration,
    /// The nodes that have failed, each with the time from which it is used again, if ever.
    faulty: BTreeMap<NodeName, Option<Instant>>,
    /// The labels of the trusted nodes that the session has seen.
    seen: BTreeSet<Vec<Label>>,
    /// The purposes with a command that a node could not start.
    kept_here: BTreeSet<String>,
}

impl Pool {
    pub(super) fn new(local_size: u32, nodes: Option<Arc<dyn TrustedNodes>>) -> Self {
        Self { local_size: local_size.max(1), nodes, state: Watched::default() }
    }

    fn present(&self) -> Vec<Node> {
        self.nodes.iter().flat_map(|nodes| nodes.present()).collect()
    }

    /// How many checkouts are worth using at once. For short checks, a batch in a warm checkout
    /// costs less than sending commits to one more.
    pub(crate) fn width(&self) -> usize {
        let lent = self.present().iter().fold(0, |all: u32, node| all.saturating_add(node.slots));
        let mean = self.state.read(|state| state.check_time.checked_div(state.checks));
        let worth = |mean: Duration| ALWAYS_LENT + mean.div_duration_f64(REMOTE_COST) as usize;
        self.local_size as usize + mean.map_or(usize::MAX, worth).min(lent as usize)
    }

    pub(super) fn record_check(&self, time: Duration) {
        self.state.change(|state| {
            (state.check_time, state.checks) = (state.check_time + time, state.checks + 1)
        });
    }

    /// How many checkouts the session has used.
    pub(crate) fn used(&self) -> usize {
        self.state.read(|state| state.made.len())
    }

    /// Whether a trusted node with all of these labels has been seen.
    pub(super) fn has_seen(&self, labels: &[Label]) -> bool {
        let present = self.present();
        self.state.change(|state| {
            state.seen.extend(present.into_iter().map(|node| node.labels));
            state.seen.iter().any(|theirs| labels.iter().all(|label| theirs.contains(label)))
        })
    }

    pub(super) fn new_holder(&self) -> u64 {
        self.state.change(|state| {
            state.last_holder += 1;
            state.last_holder
        })
    }

    /// Waits for the checkout that suits the request best.
    pub(super) fn take(&self, request: &Request, cancel: &Cancel) -> Result<Lease> {
        let mut last_present = Instant::now();
        self.state.wait(cancel, |state| {
            let places = self.places(state, request);
            if !places.is_empty() {
                last_present = Instant::now();
                return state.choose(places, request).map(Ok);
            }
            let patience = self.nodes.as_ref().map_or(Duration::ZERO, |it| it.patience() + REST);
            (last_present.elapsed() >= patience).then(|| Err(no_node_with(request.labels)))
        })?
    }

    /// The checkouts that the request may have, this machine's first.
    fn places(&self, state: &State, request: &Request) -> Vec<SlotId> {
        let stays_here = state.kept_here.contains(request.purpose);
        let fits = |node: &Node| {
            let is_usable = |from: &Option<Instant>| from.is_some_and(|it| it <= Instant::now());
            state.faulty.get(&node.name).is_none_or(is_usable)
                && request.labels.iter().all(|label| node.labels.contains(label))
                && !(stays_here && request.labels.is_empty())
        };
        let local = request.labels.is_empty().then_some((None, self.local_size));
        let lent = self.present().into_iter().filter(fits).map(|it| (Some(it.name), it.slots));
        let of_machine = |(node, size): (Option<NodeName>, u32)| {
            (0..size).map(move |at| SlotId { node: node.clone(), number: clean_number(at) })
        };
        let mut places: Vec<_> = local.into_iter().chain(lent).flat_map(of_machine).collect();
        places.sort_by_key(|id| (id.node.is_some(), id.number));
        places
    }

    /// Takes back the checkout that this holder has parked, if nobody else has used it since.
    pub(super) fn reclaim(&self, holder: u64) -> Option<Lease> {
        self.state.change(|state| {
            let position = state.idle.iter().position(|it| it.holder == Some(holder))?;
            Some(state.idle.remove(position))
        })
    }

    pub(super) fn put_back(&self, lease: Lease) {
        self.state.change(|state| state.idle.push(lease));
    }

    pub(super) fn record_fault(&self, node: &NodeName, fault: &NodeFault) {
        let from = (!matches!(fault, NodeFault::Unfit(_))).then(|| Instant::now() + REST);
        self.state.change(|state| state.faulty.insert(node.clone(), from));
    }

    pub(super) fn keep_here(&self, purpose: &str) {
        self.state.change(|state| state.kept_here.insert(purpose.into()));
    }
}

impl State {
    fn choose(&mut self, places: Vec<SlotId>, request: &Request) -> Option<Lease> {
        let rank = |lease: &Lease| {
            let place = places.iter().position(|id| *id == lease.id)?;
            let is_ready =
                lease.prepared.as_ref().is_some_and(|it| Some(&it.commit) == request.commit);
            Some((lease.holder.is_some(), !is_ready, place))
        };
        let ranked = self.idle.iter().enumerate().filter_map(|(at, it)| Some((rank(it)?, at)));
        let new = places.iter().find(|id| !self.made.contains(id));
        let mut lease = match (ranked.min(), new) {
            (Some(((false, ..), at)), _) | (Some((_, at)), None) => self.idle.remove(at),
            (_, Some(id)) => Lease::new(id.clone()),
            (None, None) => return None,
        };
        self.made.insert(lease.id.clone());
        lease.hand_to(request.holder);
        Some(lease)
    }
}

fn no_node_with(labels: &[Label]) -> Error {
    Error::Environment(format!(
        "the checks need a trusted node with the labels {}, and there is none. Start one, and \
         then `dualloop resume`.",
        list_some(labels, 10)
    ))
}
