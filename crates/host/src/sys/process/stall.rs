//! Detects a stalled command. A quiet one that is changing files has not stalled.

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use camino::{Utf8Path, Utf8PathBuf};
use dualloop_core::result::{MAX_RESULT_BYTES, WorkerReport};

use super::Spec;
use super::stopwatch::Stopwatch;
use crate::sys::files;

/// How long a worker may take to exit after it has said that it is finished.
pub const LINGER: Duration = Duration::from_secs(15);

pub struct StallWatch {
    limit: Duration,
    root: Utf8PathBuf,
    result: Option<Utf8PathBuf>,
    /// The reading of the command's [`Stopwatch`] at the last output or file change.
    last_activity: Duration,
    /// The stopwatch reading before which the files are not scanned again.
    next_check: Duration,
}

impl StallWatch {
    pub fn new(limit: Duration, spec: &Spec) -> Self {
        Self {
            limit,
            root: spec.cwd.clone(),
            result: spec.result.clone(),
            last_activity: Duration::ZERO,
            next_check: Duration::ZERO,
        }
    }

    pub(super) fn note_output(&mut self, clock: &mut Stopwatch) {
        self.last_activity = clock.elapsed();
    }

    /// The time until the next check is due. Zero if the command has stalled.
    pub(super) fn time_left(&mut self, clock: &mut Stopwatch) -> Duration {
        let mut left = self.next_check.saturating_sub(clock.elapsed());
        if left.is_zero() {
            left = self.check(clock);
            self.next_check = clock.elapsed().saturating_add(left);
        }
        left
    }

    fn check(&mut self, clock: &mut Stopwatch) -> Duration {
        let Some(result) = &self.result else { return self.time_until(self.limit, clock) };
        let linger = LINGER.min(self.limit);
        match linger.checked_sub(self.silence(clock)) {
            Some(left) if !left.is_zero() => left,
            _ if is_complete_and_older(result, linger, clock) => self.time_until(linger, clock),
            _ => self.time_until(self.limit, clock).min(linger),
        }
    }

    /// The time left until the silence reaches `limit`. Files are scanned only once it has.
    fn time_until(&mut self, limit: Duration, clock: &mut Stopwatch) -> Duration {
        if self.silence(clock) >= limit
            && let Some(changed) = newest_change(self.root.as_std_path())
            && let Some(age) = clock.age_of(changed)
        {
            self.last_activity = self.last_activity.max(clock.elapsed().saturating_sub(age));
        }
        limit.saturating_sub(self.silence(clock))
    }

    fn silence(&self, clock: &mut Stopwatch) -> Duration {
        clock.elapsed().saturating_sub(self.last_activity)
    }
}

fn is_complete_and_older(result: &Utf8Path, than: Duration, clock: &mut Stopwatch) -> bool {
    let mut report = || {
        let file = files::open_untrusted(result).ok()?;
        clock.age_of(changed_at(&file.metadata().ok()?)?).filter(|age| *age >= than)?;
        WorkerReport::parse(&String::from_utf8_lossy(
            &files::read_at_most(file, MAX_RESULT_BYTES).ok()?,
        ))
    };
    report().is_some()
}

/// The time of the latest change under `root`. Links are not followed.
fn newest_change(root: &Path) -> Option<SystemTime> {
    let mut newest = fs::metadata(root).ok().and_then(|root| changed_at(&root));
    let mut dirs = vec![root.to_owned()];
    while let Some(dir) = dirs.pop() {
        for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
            let Ok(metadata) = entry.metadata() else { continue };
            newest = newest.max(changed_at(&metadata));
            if metadata.is_dir() {
                dirs.push(entry.path());
            }
        }
    }
    newest
}

/// The file's ctime, which changes with every write, rename and new mtime, and which no program can
/// set. One in the future is ignored, since it means that the clock was set back.
fn changed_at(metadata: &Metadata) -> Option<SystemTime> {
    let seconds = Duration::from_secs(metadata.ctime().try_into().ok()?);
    let nanos = Duration::from_nanos(metadata.ctime_nsec().try_into().ok()?);
    UNIX_EPOCH.checked_add(seconds + nanos).filter(|&changed| changed <= SystemTime::now())
}
