//! Measures the speed-up from nodes, and where one supervisor saturates.
//! `cargo bench --bench nodes -- speedup` runs one part, and `DUALLOOP_BINARY` names another build
//! to measure by its absolute path. `docs/performance.md` has the method. Linux only, and it needs
//! `nats-server`.

#![allow(clippy::print_stdout)]

mod cluster;
#[path = "../../tests/e2e/harness/ports.rs"]
mod ports;
#[allow(dead_code)]
#[path = "../overhead/project.rs"]
mod project;
mod usage;

use cluster::Load;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;
type Part = fn() -> Result<()>;

const DUALLOOP: &str = env!("CARGO_BIN_EXE_dualloop");
const TRIVIAL_CHECK: &str = "test -s FILE";
/// A slow check. The command substitution makes dualloop treat it as one that may run tests.
const SLOW_CHECK: &str = "test -s $(sleep 0.1; echo FILE)";
const WANTED_SPEEDUP: f64 = 3.5;
const PARTS: [(&str, Part); 3] = [
    ("speedup", speedup),
    ("trivial", || saturation(TRIVIAL_CHECK)),
    ("slow", || saturation(SLOW_CHECK)),
];

fn main() -> Result<()> {
    let words: Vec<String> = std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    for (name, part) in PARTS {
        if words.is_empty() || words.iter().any(|word| word == name) {
            println!("{name}:");
            part()?;
        }
    }
    Ok(())
}

fn speedup() -> Result<()> {
    let load = |nodes| Load { nodes, slots_each: 2, packets: 16, sleep: 5, check: TRIVIAL_CHECK };
    let (one, four) = (load(1).run()?.seconds, load(4).run()?.seconds);
    let gain = one / four;
    println!("1 node takes {one:.1} s and 4 take {four:.1} s: {gain:.2} times as fast");
    if gain < WANTED_SPEEDUP {
        return Err(format!("the speed-up is below {WANTED_SPEEDUP}").into());
    }
    Ok(())
}

fn saturation(check: &'static str) -> Result<()> {
    println!("| slots | packets/s | supervisor | with children | server | nodes | busy | memory |");
    for slots in [10, 25, 50, 100] {
        let packets = 2 * slots;
        let run = Load { nodes: 5, slots_each: slots / 5, packets, sleep: 1, check }.run()?;
        let each = |seconds: f64| format!("{:.0} ms", seconds * 1_000.0 / packets as f64);
        println!(
            "| {slots} | {:.1} | {} | {} | {} | {} | {:.0}% | {:.0} MB |",
            packets as f64 / run.seconds,
            each(run.supervisor.own_seconds),
            each(run.supervisor.seconds_with_children),
            each(run.server_seconds),
            each(run.nodes_seconds),
            run.busy_share * 100.0,
            run.supervisor.peak_megabytes
        );
    }
    Ok(())
}
