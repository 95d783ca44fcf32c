//! The ownership map, checked against trying every pair.

use proptest::prelude::*;

use super::*;
use crate::base::id::PacketId;
use crate::base::scope::tests::{scope, seeded};
use crate::plan::MAX_PACKETS;

fn id(number: usize) -> PacketId {
    PacketId::new(&format!("p{number}")).unwrap()
}

fn packet(number: usize, files: &[&str], after: &[usize]) -> Packet {
    let after = after.iter().copied().map(id).collect();
    Packet { after, ..Packet::new(id(number), "Work", scope(files)) }
}

fn map(packets: &[Packet]) -> Ownership {
    Ownership::new(&packets.iter().collect::<Vec<_>>(), &Scope::default())
}

#[test]
fn overlapping_packets_run_in_turn_and_sweeps_come_last() {
    let ownership = map(&[
        Packet { sweep: true, ..packet(0, &["**"], &[]) },
        packet(1, &["web/**/api_*.ts"], &[]),
        packet(2, &["web/new/*_spec.ts"], &[]),
        packet(3, &["web/**/*.css"], &[]),
    ]);
    assert_eq!(ownership.waves(), [vec![1, 3], vec![2], vec![0]]);
    assert_eq!(ownership.waits_for(2), [1]);
    assert_eq!([0, 1, 2, 3].map(|packet| ownership.chain(packet)), [0, 2, 1, 1]);
    assert_eq!(ownership.owners(&RepoPath::from_git("web/new/api_spec.ts")), [0, 1, 2]);
    assert!(ownership.owners(&RepoPath::from_git("dualloop.toml")).is_empty());
}

#[test]
fn a_packet_that_is_pulled_forward_does_not_overtake_on_its_files() {
    let ownership = map(&[packet(0, &["a"], &[2]), packet(1, &["b"], &[]), packet(2, &["b"], &[])]);
    assert_eq!(ownership.waves(), [[1], [2], [0]]);
}

#[test]
fn after_overrides_plan_order() {
    assert_eq!(map(&[packet(0, &["a"], &[1]), packet(1, &["a"], &[])]).waves(), [[1], [0]]);
}

#[test]
fn cycles_and_unknown_ids_lose_no_packet() {
    let ownership = map(&[packet(0, &["a"], &[0, 1, 9]), packet(1, &["a"], &[0])]);
    assert_eq!(ownership.after(0), [1]);
    assert_eq!(ownership.waves(), [[0], [1]]);
    assert!(map(&[]).waves().is_empty());
}

#[test]
fn the_largest_plans_are_mapped() {
    let waves = |make: &dyn Fn(usize) -> Packet| {
        map(&(0..MAX_PACKETS).map(make).collect::<Vec<_>>()).waves().len()
    };
    assert_eq!(waves(&|n| packet(n, &["one"], &[])), MAX_PACKETS);
    assert_eq!(waves(&|n| packet(n, &[&format!("f{n}")], &[n + 1])), MAX_PACKETS);
    assert_eq!(waves(&|n| packet(n, &[&format!("**/name_{n}.*")], &[])), 1);
}

fn pattern() -> impl Strategy<Value = String> {
    let names = ["a", "b", "c", "ab", "ba", "abc", "a*", "*b", "?", "*", "**", "b**", "Cargo.toml"];
    prop::collection::vec(prop::sample::select(names.to_vec()), 1..5).prop_map(|n| n.join("/"))
}

/// Valid plans: `after` follows a hidden order, in which sweeps are last.
fn plan() -> impl Strategy<Value = Vec<Packet>> {
    let files = prop::collection::vec(pattern(), 0..3);
    let after = prop::collection::vec(0..24_usize, 0..3);
    let row = (files, after, (prop::bool::weighted(0.1), any::<u8>()));
    prop::collection::vec(row, 0..24).prop_map(|rows| {
        let mut packets = Vec::new();
        for (files, after, place) in &rows {
            let files: Vec<&str> = files.iter().map(String::as_str).collect();
            let mut after = after.clone();
            after.retain(|&other| rows.get(other).is_some_and(|row| row.2 < *place));
            packets.push(Packet { sweep: place.0, ..packet(packets.len(), &files, &after) });
        }
        packets
    })
}

/// Whether `from` waits for `to`, by `after` or by conflicts that go in plan order.
fn waits_through_others(map: &Ownership, total: usize, from: usize, to: usize) -> bool {
    let place = |packet: usize| (map.sweeps[packet], packet);
    let (mut reached, mut pending) = (BTreeSet::new(), vec![from]);
    while let Some(next) = pending.pop() {
        if reached.insert(next) {
            pending.extend(map.after(next));
            pending.extend((0..total).filter(|&p| place(p) < place(next) && map.conflict(p, next)));
        }
    }
    reached.contains(&to)
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn only_after_overrides_plan_order(packets in plan()) {
        let (map, total) = (map(&packets), packets.len());
        let ranks: BTreeSet<usize> = (0..total).map(|packet| map.rank(packet)).collect();
        prop_assert!(ranks.into_iter().eq(0..total));
        for (a, b) in (0..total).flat_map(|a| (0..total).map(move |b| (a, b))) {
            if map.after(b).contains(&a) || (packets[b].sweep && !packets[a].sweep) {
                prop_assert!(map.rank(a) < map.rank(b));
            }
            let are_alike = packets[a].sweep == packets[b].sweep;
            if a < b && are_alike && map.conflict(a, b) && map.rank(a) > map.rank(b) {
                prop_assert!(waits_through_others(&map, total, a, b));
            }
        }
    }

    #[test]
    fn waves_chains_and_blockers_agree_with_every_pair(packets in plan(), open: u32) {
        let (map, total) = (map(&packets), packets.len());
        let is_open = |packet: usize| open >> packet & 1 == 1;
        let shares = |a, b| map.rank(a) < map.rank(b) && map.conflict(a, b);
        let precedes = |a, b| shares(a, b) || map.after(b).contains(&a);
        let waves = map.waves();
        let wave = |packet| waves.iter().position(|wave| wave.contains(&packet)).unwrap();
        prop_assert_eq!(waves.concat().len(), total);
        for packet in 0..total {
            let before = (0..total).filter(|&other| precedes(other, packet));
            prop_assert_eq!(wave(packet), before.map(|p| wave(p) + 1).max().unwrap_or(0));
            let behind = (0..total).filter(|&other| precedes(packet, other));
            prop_assert_eq!(map.chain(packet), behind.map(|p| map.chain(p) + 1).max().unwrap_or(0));
            let blocking = (0..total).filter(|&other| shares(other, packet) && is_open(other));
            prop_assert_eq!(map.blocker(packet, is_open), blocking.max_by_key(|&p| map.rank(p)));
        }
    }
}
