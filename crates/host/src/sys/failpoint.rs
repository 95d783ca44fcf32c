//! Fail points: named places at which a test can have the supervisor killed. A release build has
//! none.
//!
//! `DUALLOOP_FAILPOINT=NAME:N` kills it the Nth time that it passes NAME, and
//! `DUALLOOP_FAILPOINT_TRACE=FILE` lists every point that it passes.

#[cfg(not(debug_assertions))]
pub(crate) fn pass(_name: impl std::fmt::Display) {}

#[cfg(debug_assertions)]
pub(crate) fn pass(name: impl std::fmt::Display) {
    use std::io::Write;
    use std::sync::atomic::{AtomicU32, Ordering};
    use std::{env, fs};

    use rustix::process::{Signal, getpid, kill_process};

    static HITS: AtomicU32 = AtomicU32::new(0);

    if let Some(trace) = env::var_os("DUALLOOP_FAILPOINT_TRACE") {
        let file = fs::File::options().create(true).append(true).open(trace);
        _ = file.and_then(|mut file| file.write_all(format!("{name}\n").as_bytes()));
    }
    if let Ok(chosen) = env::var("DUALLOOP_FAILPOINT")
        && let Some((point, nth)) = chosen.split_once(':')
        && point == name.to_string()
        && nth.parse() == Ok(HITS.fetch_add(1, Ordering::Relaxed) + 1)
    {
        _ = kill_process(getpid(), Signal::KILL);
    }
}
