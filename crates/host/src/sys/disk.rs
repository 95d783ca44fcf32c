//! Tells a full disk from bad work.

use camino::Utf8Path;

use super::error::{Error, Result};
use super::process::{Exit, Finished};

/// With less than this a disk counts as full: the last blocks are seldom usable.
const LEAST_BYTES: u64 = 256 << 10;
const LEAST_FILES: u64 = 8;
/// A tool that runs out of space often removes what it wrote, so its complaint is believed while
/// less than this is free. Above it, the words are more likely those of a test.
pub(crate) const AMPLE_BYTES: u64 = 2 << 30;
/// As the C library, Node, Go and SQLite put it.
const COMPLAINTS: &[&str] =
    &["no space left on device", "enospc", "disk quota exceeded", "disk is full"];

/// Whether the disk that holds `path` has no room left.
pub(crate) fn is_full(path: &Utf8Path) -> bool {
    room(path).is_some_and(|bytes| bytes < LEAST_BYTES)
}

/// Fails if one of these disks is full, or if `output` credibly says that one was.
pub(crate) fn rule_out<'a>(
    paths: impl IntoIterator<Item = &'a Utf8Path>,
    output: &str,
) -> Result<()> {
    let tightest = paths.into_iter().filter_map(|path| Some((room(path)?, path))).min();
    let complains = || {
        let output = output.to_lowercase();
        COMPLAINTS.iter().any(|complaint| output.contains(complaint))
    };
    match tightest {
        Some((bytes, path)) if bytes < LEAST_BYTES || (bytes < AMPLE_BYTES && complains()) => {
            Err(Error::DiskFull(path.into()))
        }
        _ => Ok(()),
    }
}

/// A command that failed for lack of space has given no verdict.
pub(crate) fn excuse(finished: &Finished, paths: [&Utf8Path; 3]) -> Result<()> {
    if finished.exit == Exit::Code(0) { Ok(()) } else { rule_out(paths, &finished.output) }
}

/// Names the full disk in place of an error that is only its symptom.
pub(crate) fn explain(paths: [&Utf8Path; 4], error: Error) -> Error {
    match error {
        Error::Io { .. } | Error::Git { .. } | Error::Store(_) => {
            rule_out(paths, &error.to_string()).err().unwrap_or(error)
        }
        Error::Input(_)
        | Error::Usage(_)
        | Error::Settings(_)
        | Error::Repository(_)
        | Error::Environment(_)
        | Error::BrokenBase(_)
        | Error::DiskFull(_)
        | Error::Server(_)
        | Error::Node(_)
        | Error::Cancelled
        | Error::Bug(_) => error,
    }
}

/// The bytes that we may still write, if the file system tells. The path need not exist yet.
pub(crate) fn room(path: &Utf8Path) -> Option<u64> {
    let disk = path.ancestors().find_map(|path| rustix::fs::statvfs(path.as_std_path()).ok())?;
    let has_files = disk.f_files == 0 || disk.f_ffree >= LEAST_FILES;
    let blocks = if rustix::process::geteuid().is_root() { disk.f_bfree } else { disk.f_bavail };
    (disk.f_blocks > 0).then(|| if has_files { blocks.saturating_mul(disk.f_frsize) } else { 0 })
}
