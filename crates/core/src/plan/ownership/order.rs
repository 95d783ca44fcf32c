//! Bending the plan's order just enough to respect `after`.
//!
//! Packets are placed in plan order, sweeps last. One that comes after a later packet pulls that
//! packet forward, which in turn pulls the earlier packets that it conflicts with. Only those stay
//! behind that cannot go first, because they come after a packet that is still waiting.

use super::Ownership;

#[derive(Clone, Copy, PartialEq)]
enum Status {
    Free,
    /// It is waiting to be placed, or comes after a packet that is.
    Held,
    Placed,
}

/// A packet for which others are being pulled forward.
struct Waiting<'a> {
    packet: usize,
    untried_after: std::slice::Iter<'a, usize>,
    /// What to set free once it is placed.
    holds: Vec<usize>,
}

/// The final order, from an ownership whose ranks are still those of the plan.
pub(super) fn respecting_after(plan: &Ownership) -> Vec<usize> {
    let mut status = vec![Status::Free; plan.after.len()];
    let mut order = Vec::new();
    for &first in plan.claims.order() {
        if status[first] == Status::Placed {
            continue;
        }
        if plan.after(first).iter().all(|&needed| status[needed] == Status::Placed) {
            status[first] = Status::Placed;
            order.push(first);
            continue;
        }
        let mut stack = vec![hold(first, plan, &mut status)];
        while let Some(mut top) = stack.pop() {
            let is_free = |packet: usize| status[packet] == Status::Free;
            // Sweeps stay last, even in a plan that asks for the opposite.
            let may_lead = |needed: usize| plan.sweeps[top.packet] || !plan.sweeps[needed];
            let needed = top.untried_after.find(|&&needed| is_free(needed) && may_lead(needed));
            if let Some(next) = needed.copied().or_else(|| plan.blocker(top.packet, is_free)) {
                stack.extend([top, hold(next, plan, &mut status)]);
            } else {
                for held in top.holds {
                    status[held] = Status::Free;
                }
                status[top.packet] = Status::Placed;
                order.push(top.packet);
            }
        }
    }
    order
}

fn hold<'a>(packet: usize, plan: &'a Ownership, status: &mut [Status]) -> Waiting<'a> {
    let (mut holds, mut pending) = (Vec::new(), vec![packet]);
    while let Some(next) = pending.pop() {
        if status[next] == Status::Free {
            status[next] = Status::Held;
            holds.push(next);
            pending.extend(plan.dependents(next));
        }
    }
    Waiting { packet, untried_after: plan.after(packet).iter(), holds }
}
