//! Random kills over random plans. `docs/architecture.md` has the command.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;
use std::{env, thread};

use rustix::process::Signal;

use super::{CONTINUE, Cost, assert_recovered, in_parallel};
use crate::harness::{Rng, World, packet};

#[derive(Clone, Copy, PartialEq)]
enum KillKind {
    Supervisor,
    Everything,
    Interrupt,
    HangUp,
}

const KILL_KINDS: [KillKind; 4] =
    [KillKind::Supervisor, KillKind::Everything, KillKind::Interrupt, KillKind::HangUp];

/// Writes a random plan, and returns its checks and its expected cost.
fn random_plan(world: &World, rng: &mut Rng) -> (String, Cost) {
    world.settings(&format!("slots = {}\n[project]\nchecks = 'test -s README'", 1 + rng.below(4)));
    let (mut packets, mut checks, mut workers) = (Vec::new(), String::new(), 0);
    for number in 0..2 + rng.below(5) {
        let id = format!("p{number}");
        let check = format!("grep -q good {id}.txt || {{ echo bad-$(echo work); false; }}");
        let errs = rng.below(4) == 0;
        let word = match errs {
            true => "$(grep -q bad-work $DUALLOOP_PACKET && echo good || echo poor)",
            false => "good",
        };
        let script = format!("sleep 0.0{}; echo {word} > {id}.txt", rng.below(10));
        let mut packet = packet(&id).check(&check).does([&script]);
        if number > 0 && rng.below(2) == 0 {
            packet = packet.after(&format!("p{}", rng.below(number)));
        }
        packets.push(packet);
        checks += &format!("{check}\n");
        workers += 1 + u32::from(errs);
    }
    world.plan(packets);
    (checks, Cost { attempts: workers, workers: workers as usize })
}

/// Kills until the run is done, and counts the kills that ended a supervisor which held its lock.
fn kill_until_done(seed: u64, hits: &[AtomicU64; 4]) {
    let (world, mut rng) = (World::new(), Rng::new(seed));
    world.write("../seed", format!("{seed}\n"));
    let (checks, cost) = random_plan(&world, &mut rng);
    // The exact number of workers is known only if none is ever killed.
    let spares_workers = rng.below(4) == 0;
    for round in 0.. {
        let kind = KILL_KINDS[if spares_workers { 0 } else { rng.below(4) as usize }];
        let mut session = world.spawn(CONTINUE);
        let pid = format!(" {} ", session.pid());
        let is_supervisor = || std::fs::read_to_string("/proc/locks").unwrap().contains(&pid);
        crate::harness::eventually("a supervisor", || {
            (session.has_ended() || is_supervisor()).then_some(())
        });
        // Kill later in each round, so that the run finishes on a slow machine too.
        thread::sleep(Duration::from_micros(rng.below(100_000 + 10_000 * round)));
        if !session.has_ended() {
            session.signal_group(match kind {
                KillKind::Supervisor | KillKind::Everything => Signal::KILL,
                KillKind::Interrupt => Signal::INT,
                KillKind::HangUp => Signal::HUP,
            });
        }
        if kind == KillKind::Everything {
            world.power_cut();
        }
        let ended = session.wait();
        if !matches!(ended.code(), None | Some(130)) {
            ended.exits(0);
            break;
        }
        hits[kind as usize].fetch_add(1, Relaxed);
    }
    assert_recovered(&world, &checks, &cost, spares_workers);
}

#[test]
#[ignore = "takes minutes"]
fn random_kills_cost_nothing() {
    let setting = |name, default| env::var(name).map_or(default, |text| text.parse().unwrap());
    let (first, wanted) = (setting("SOAK_SEED", 1), setting("SOAK_KILLS", 1_000));
    let (seeds, hits) = (AtomicU64::new(first), [0; 4].map(AtomicU64::new));
    let total = || hits.iter().map(|count| count.load(Relaxed)).sum::<u64>();
    in_parallel(|| {
        while total() < wanted {
            kill_until_done(seeds.fetch_add(1, Relaxed), &hits);
        }
    });
    let runs = seeds.load(Relaxed) - first;
    eprintln!("{} kills in {runs} runs; supervisor, everything, INT, HUP: {hits:?}", total());
    assert!(hits.iter().all(|count| count.load(Relaxed) > 0), "a kind of death was never met");
}
