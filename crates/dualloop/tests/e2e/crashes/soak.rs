//! Random kills over random plans. `docs/architecture.md` has the command.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;
use std::{env, thread};

use rustix::process::Signal;

use super::{GO_ON, Price, assert_unharmed, in_parallel};
use crate::harness::{Dice, World, packet};

#[derive(Clone, Copy, PartialEq)]
enum Death {
    Supervisor,
    Everything,
    Interrupt,
    HangUp,
}

const DEATHS: [Death; 4] = [Death::Supervisor, Death::Everything, Death::Interrupt, Death::HangUp];

/// Returns the plan's checks and its price.
fn random_plan(world: &World, dice: &mut Dice) -> (String, Price) {
    world.settings(&format!("slots = {}\n[project]\nchecks = 'test -s README'", 1 + dice.below(4)));
    let (mut packets, mut checks, mut workers) = (Vec::new(), String::new(), 0);
    for number in 0..2 + dice.below(5) {
        let id = format!("p{number}");
        let check = format!("grep -q good {id}.txt || {{ echo bad-$(echo work); false; }}");
        let errs = dice.below(4) == 0;
        let word = match errs {
            true => "$(grep -q bad-work $DUALLOOP_PACKET && echo good || echo poor)",
            false => "good",
        };
        let script = format!("sleep 0.0{}; echo {word} > {id}.txt", dice.below(10));
        let mut packet = packet(&id).check(&check).does([&script]);
        if number > 0 && dice.below(2) == 0 {
            packet = packet.after(&format!("p{}", dice.below(number)));
        }
        packets.push(packet);
        checks += &format!("{check}\n");
        workers += 1 + u32::from(errs);
    }
    world.plan(packets);
    (checks, Price { attempts: workers, workers: workers as usize })
}

/// Kills until the run is done, and counts the kills that ended a supervisor which held its lock.
fn torment(seed: u64, hits: &[AtomicU64; 4]) {
    let (world, mut dice) = (World::new(), Dice::new(seed));
    world.write("../seed", format!("{seed}\n"));
    let (checks, price) = random_plan(&world, &mut dice);
    // Only where no worker is ever ended can every one of them be accounted for.
    let spares_workers = dice.below(4) == 0;
    for round in 0.. {
        let death = DEATHS[if spares_workers { 0 } else { dice.below(4) as usize }];
        let mut session = world.spawn(GO_ON);
        let pid = format!(" {} ", session.pid());
        let is_supervisor = || std::fs::read_to_string("/proc/locks").unwrap().contains(&pid);
        crate::harness::eventually("a supervisor", || {
            (session.has_ended() || is_supervisor()).then_some(())
        });
        // Ever later, so that a slow machine gets through too.
        thread::sleep(Duration::from_micros(dice.below(100_000 + 10_000 * round)));
        if !session.has_ended() {
            session.signal_group(match death {
                Death::Supervisor | Death::Everything => Signal::KILL,
                Death::Interrupt => Signal::INT,
                Death::HangUp => Signal::HUP,
            });
        }
        if death == Death::Everything {
            world.power_cut();
        }
        let ended = session.wait();
        if !matches!(ended.code(), None | Some(130)) {
            ended.exits(0);
            break;
        }
        hits[death as usize].fetch_add(1, Relaxed);
    }
    assert_unharmed(&world, &checks, &price, spares_workers);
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
            torment(seeds.fetch_add(1, Relaxed), &hits);
        }
    });
    let runs = seeds.load(Relaxed) - first;
    eprintln!("{} kills in {runs} runs; supervisor, everything, INT, HUP: {hits:?}", total());
    assert!(hits.iter().all(|count| count.load(Relaxed) > 0), "a kind of death was never met");
}
