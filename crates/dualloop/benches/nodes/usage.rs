//! Reads the resource usage of a process, and of the machine, from `/proc`.

use std::fs;

use crate::Result;

const TICKS_A_SECOND: f64 = 100.0;

#[derive(Default)]
pub struct Usage {
    pub own_seconds: f64,
    /// CPU time including that of the children that it has waited for.
    pub seconds_with_children: f64,
    pub peak_megabytes: f64,
    pub has_ended: bool,
}

impl Usage {
    /// Reads a process's usage. A zombie still reports its CPU times, but not its memory.
    pub fn of(pid: u32) -> Result<Self> {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat"))?;
        let (_, fields) = stat.rsplit_once(") ").ok_or("a process's `stat` has no name")?;
        let seconds = |count| {
            let ticks = fields.split(' ').skip(11).take(count).flat_map(str::parse::<f64>);
            ticks.sum::<f64>() / TICKS_A_SECOND
        };
        let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
        let kilobytes = status.lines().find_map(|line| {
            line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse::<f64>().ok()
        });
        Ok(Self {
            own_seconds: seconds(2),
            seconds_with_children: seconds(4),
            peak_megabytes: kilobytes.unwrap_or_default() / 1024.0,
            has_ended: fields.starts_with('Z'),
        })
    }
}

/// The clock ticks of all cores so far, as (idle or waiting for I/O, total).
pub fn machine_ticks() -> Result<(f64, f64)> {
    let stat = fs::read_to_string("/proc/stat")?;
    let ticks: Vec<f64> = stat.split_whitespace().skip(1).take(8).flat_map(str::parse).collect();
    Ok((ticks.iter().skip(3).take(2).sum(), ticks.iter().sum()))
}
