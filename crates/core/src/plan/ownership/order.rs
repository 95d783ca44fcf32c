//! Reorders a plan's packets just enough to respect `after`.
//!
//! Packets are placed in plan order, sweeps last. One that comes after a later packet pulls that
//! packet forward, which in turn pulls the earlier packets that it conflicts with. A conflicting
//! packet stays behind only if it comes after a packet that is still waiting to be placed.

use super::Ownership;

#[derive(Clone, Copy, PartialEq)]
enum Placement {
    Free,
    /// It is waiting to be placed, or comes after a packet that is.
    Held,
    Placed,
}

/// A packet for which others are being pulled forward.
struct Waiting<'a> {
    packet: usize,
    untried_after: std::slice::Iter<'a, usize>,
    /// The packets to release once it is placed.
    holds: Vec<usize>,
}

/// The final order, from an ownership whose ranks are still those of the plan.
pub(super) fn respecting_after(plan: &Ownership) -> Vec<usize> {
    let mut status = vec![Placement::Free; plan.after.len()];
    let mut order = Vec::new();
    for &first in plan.claims.order() {
        if status[first] == Placement::Placed {
            continue;
        }
        if plan.after(first).iter().all(|&needed| status[needed] == Placement::Placed) {
            status[first] = Placement::Placed;
            order.push(first);
            continue;
        }
        let mut stack = vec![hold(first, plan, &mut status)];
        while let Some(mut top) = stack.pop() {
            let is_free = |packet: usize| status[packet] == Placement::Free;
            // Sweeps stay last, even in a plan that asks for the opposite.
            let may_lead = |needed: usize| plan.sweeps[top.packet] || !plan.sweeps[needed];
            let needed = top.untried_after.find(|&&needed| is_free(needed) && may_lead(needed));
            if let Some(next) = needed.copied().or_else(|| plan.blocker(top.packet, is_free)) {
                stack.extend([top, hold(next, plan, &mut status)]);
            } else {
                for held in top.holds {
                    status[held] = Placement::Free;
                }
                status[top.packet] = Placement::Placed;
                order.push(top.packet);
            }
        }
    }
    order
}

fn hold<'a>(packet: usize, plan: &'a Ownership, status: &mut [Placement]) -> Waiting<'a> {
    let (mut holds, mut pending) = (Vec::new(), vec![packet]);
    while let Some(next) = pending.pop() {
        if status[next] == Placement::Free {
            status[next] = Placement::Held;
            holds.push(next);
            pending.extend(plan.dependents(next));
        }
    }
    Waiting { packet, untried_after: plan.after(packet).iter(), holds }
}
