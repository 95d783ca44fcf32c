//! Tells a stalled command from a quiet one that is changing files.

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use camino::{Utf8Path, Utf8PathBuf};
use dualloop_core::result::{MAX_RESULT_BYTES, Report};

use super::Spec;
use super::stopwatch::Stopwatch;
use crate::sys::files;

/// How long a worker may take to exit after it has said that it is finished.
pub const LINGER: Duration = Duration::from_secs(15);

pub struct StallWatch {
    limit: Duration,
    root: Utf8PathBuf,
    result: Option<Utf8PathBuf>,
    /// As the command's [`Stopwatch`] read then.
    last_activity: Duration,
    /// The files are not looked at again before it reads this.
    next_look: Duration,
}

impl StallWatch {
    pub fn new(limit: Duration, spec: &Spec) -> Self {
        Self {
            limit,
            root: spec.cwd.clone(),
            result: spec.result.clone(),
            last_activity: Duration::ZERO,
            next_look: Duration::ZERO,
        }
    }

    pub(super) fn note_output(&mut self, clock: &mut Stopwatch) {
        self.last_activity = clock.elapsed();
    }

    /// How long until it is worth asking again, which is zero if the command has stalled.
    pub(super) fn time_left(&mut self, clock: &mut Stopwatch) -> Duration {
        let mut left = self.next_look.saturating_sub(clock.elapsed());
        if left.is_zero() {
            left = self.look(clock);
            self.next_look = clock.elapsed().saturating_add(left);
        }
        left
    }

    fn look(&mut self, clock: &mut Stopwatch) -> Duration {
        let Some(result) = &self.result else { return self.time_until(self.limit, clock) };
        let linger = LINGER.min(self.limit);
        match linger.checked_sub(self.silence(clock)) {
            Some(left) if !left.is_zero() => left,
            _ if is_whole_and_older(result, linger, clock) => self.time_until(linger, clock),
            _ => self.time_until(self.limit, clock).min(linger),
        }
    }

    /// Looks at files only when that time is up.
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

fn is_whole_and_older(result: &Utf8Path, than: Duration, clock: &mut Stopwatch) -> bool {
    let mut report = || {
        let file = files::open_untrusted(result).ok()?;
        clock.age_of(changed_at(&file.metadata().ok()?)?).filter(|age| *age >= than)?;
        Report::parse(&String::from_utf8_lossy(&files::read_at_most(file, MAX_RESULT_BYTES).ok()?))
    };
    report().is_some()
}

/// Walks `root` without following links.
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

/// The ctime moves with every write, rename and new mtime, and no program can choose it. One in
/// the future means that the clock was set back, and proves nothing.
fn changed_at(metadata: &Metadata) -> Option<SystemTime> {
    let seconds = Duration::from_secs(metadata.ctime().try_into().ok()?);
    let nanos = Duration::from_nanos(metadata.ctime_nsec().try_into().ok()?);
    UNIX_EPOCH.checked_add(seconds + nanos).filter(|&changed| changed <= SystemTime::now())
}
