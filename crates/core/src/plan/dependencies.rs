//! Checks that a plan's ids are unique and that every `after` can be satisfied.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::base::id::PacketId;
use crate::text::diagnostic::Problems;
use crate::text::shorten;
use crate::text::spelling::nearest;

/// An id, and where it is written.
pub(crate) struct Mention<'a> {
    pub id: &'a str,
    pub span: Range<usize>,
}

/// A packet's id and dependencies.
pub(crate) struct Links<'a> {
    pub name: Option<Mention<'a>>,
    pub after: Vec<Mention<'a>>,
    pub sweep: bool,
}

/// A valid `after`: the position of the packet that it names, and where it is written.
type Edge<'a> = (usize, &'a Mention<'a>);

impl Mention<'_> {
    fn quoted(&self) -> String {
        format!("`{}`", shorten(self.id, PacketId::MAX_LENGTH))
    }
}

pub(crate) fn check(packets: &[Links], problems: &Problems) {
    let mut named: BTreeMap<&str, Edge> = BTreeMap::new();
    for (position, packet) in packets.iter().enumerate() {
        let Some(name) = &packet.name else { continue };
        let (first_position, first) = *named.entry(name.id).or_insert((position, name));
        if first_position != position {
            problems.error(name.span.clone(), || {
                let (id, line) = (name.quoted(), problems.line_of(&first.span));
                format!("the id {id} is already used on line {line}; give each packet its own")
            });
        }
    }
    let resolve = |packet: &Links, wanted: &Mention| {
        let own_id = packet.name.as_ref().map(|name| name.id);
        let found = named.get(wanted.id).map(|(position, _)| *position);
        let refuse = |message: &dyn Fn(String) -> String| {
            problems.error(wanted.span.clone(), || message(wanted.quoted()));
            None
        };
        match found {
            None => refuse(&|id| match nearest(
                wanted.id,
                named.keys().copied().filter(|id| Some(*id) != own_id),
            ) {
                Some(near) => format!("no packet has the id {id}; did you mean `{near}`?"),
                None => format!("no packet has the id {id}; name a packet of this plan"),
            }),
            Some(_) if own_id == Some(wanted.id) => {
                refuse(&|id| format!("{id} cannot come after itself; remove it from `after`"))
            }
            Some(position) if packets[position].sweep && !packet.sweep => refuse(&|id| {
                format!("{id} is a sweep, so it runs last; remove it, or make this a sweep too")
            }),
            Some(position) => Some(position),
        }
    };
    let edges: Vec<Vec<Edge>> = packets
        .iter()
        .map(|packet| {
            let edge = |wanted| Some((resolve(packet, wanted)?, wanted));
            packet.after.iter().filter_map(edge).collect()
        })
        .collect();
    report_cycles(&edges, problems);
}

#[derive(Clone, Copy, PartialEq)]
enum Visit {
    NotYet,
    OnPathAt(usize),
    Done,
}

/// Reports cycles by a depth-first search. It keeps its own stack, since a chain may be as long as
/// the plan. The cycles reported share no packet, so overlapping cycles give one error.
fn report_cycles(edges: &[Vec<Edge>], problems: &Problems) {
    let mut visits = vec![Visit::NotYet; edges.len()];
    let mut untried: Vec<_> = edges.iter().map(|edges| edges.iter()).collect();
    for root in 0..edges.len() {
        if visits[root] != Visit::NotYet {
            continue;
        }
        visits[root] = Visit::OnPathAt(0);
        let mut path: Vec<Edge> = Vec::new();
        // The path's packets before this depth lead into a cycle that is already reported.
        let mut reported_depth = 0;
        loop {
            let current = path.last().map_or(root, |(position, _)| *position);
            let Some(&(next, mention)) = untried[current].next() else {
                visits[current] = Visit::Done;
                reported_depth = reported_depth.min(path.len());
                if path.pop().is_none() {
                    break;
                }
                continue;
            };
            match visits[next] {
                Visit::NotYet => {
                    path.push((next, mention));
                    visits[next] = Visit::OnPathAt(path.len());
                }
                Visit::OnPathAt(depth) if depth >= reported_depth => {
                    reported_depth = path.len() + 1;
                    problems
                        .error(mention.span.clone(), || describe_cycle(mention, &path[depth..]));
                }
                Visit::OnPathAt(_) | Visit::Done => {}
            }
        }
    }
}

fn describe_cycle(first: &Mention, others: &[Edge]) -> String {
    let others = others.iter().map(|(_, mention)| *mention);
    let ids: Vec<String> =
        [first].into_iter().chain(others).chain([first]).map(Mention::quoted).collect();
    format!("packets wait in a cycle: {}; remove one of these links", ids.join(" after "))
}
