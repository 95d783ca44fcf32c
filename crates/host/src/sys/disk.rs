//! The state of a disk: whether it is shared, and whether it is full, which is no worker's fault.

use camino::Utf8Path;

use super::error::{Error, Result};
use super::process::{Exit, Finished};

/// A disk with less free space than this counts as full: the last blocks are seldom usable.
const MIN_FREE_BYTES: u64 = 256 << 10;
const MIN_FREE_INODES: u64 = 8;
/// An out-of-space message is believed while less than this is free, since a tool that runs out of
/// space often removes what it wrote. With more free, the message more likely comes from a test.
pub(crate) const LOW_SPACE_BYTES: u64 = 2 << 30;
/// The out-of-space messages of the C library, Node, Go and SQLite, in lower case.
const NO_SPACE_MESSAGES: &[&str] =
    &["no space left on device", "enospc", "disk quota exceeded", "disk is full"];

/// Whether the disk that holds `path` has no space left.
pub(crate) fn is_full(path: &Utf8Path) -> bool {
    free_bytes(path).is_some_and(|bytes| bytes < MIN_FREE_BYTES)
}

/// Whether `path` is in a VM's shared folder or on the network. Only Linux says so.
pub(crate) fn is_shared(path: &Utf8Path) -> bool {
    /// The types of 9p, FUSE (with virtiofs), NFS, SMB in two versions, VirtualBox and Parallels.
    const SHARED: [u32; 7] =
        [0x0102_1997, 0x6573_5546, 0x6969, 0xff53_4d42, 0xfe53_4d42, 0x786f_4256, 0x7c7c_6673];
    rustix::fs::statfs(path.as_str()).is_ok_and(|it| SHARED.contains(&(it.f_type as u32)))
}

/// Fails if one of these disks is full, or if `output` credibly says that one was.
pub(crate) fn require_space<'a>(
    paths: impl IntoIterator<Item = &'a Utf8Path>,
    output: &str,
) -> Result<()> {
    let fullest = paths.into_iter().filter_map(|path| Some((free_bytes(path)?, path))).min();
    let reports_no_space = || {
        let output = output.to_lowercase();
        NO_SPACE_MESSAGES.iter().any(|message| output.contains(message))
    };
    match fullest {
        Some((bytes, path))
            if bytes < MIN_FREE_BYTES || (bytes < LOW_SPACE_BYTES && reports_no_space()) =>
        {
            Err(Error::DiskFull(path.into()))
        }
        _ => Ok(()),
    }
}

/// Fails if the command failed for lack of space, since its exit status then means nothing.
pub(crate) fn require_space_on_failure(finished: &Finished, paths: [&Utf8Path; 3]) -> Result<()> {
    if finished.exit == Exit::Code(0) { Ok(()) } else { require_space(paths, &finished.output) }
}

/// Replaces an error that a full disk caused with [`Error::DiskFull`].
pub(crate) fn explain(paths: [&Utf8Path; 4], error: Error) -> Error {
    match error {
        Error::Io { .. } | Error::Git { .. } | Error::Store(_) => {
            require_space(paths, &error.to_string()).err().unwrap_or(error)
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

/// The free bytes available to us, if the file system reports them. The path need not exist yet.
pub(crate) fn free_bytes(path: &Utf8Path) -> Option<u64> {
    let disk = path.ancestors().find_map(|path| rustix::fs::statvfs(path.as_std_path()).ok())?;
    let has_inodes = disk.f_files == 0 || disk.f_ffree >= MIN_FREE_INODES;
    let blocks = if rustix::process::geteuid().is_root() { disk.f_bfree } else { disk.f_bavail };
    (disk.f_blocks > 0).then(|| if has_inodes { blocks.saturating_mul(disk.f_frsize) } else { 0 })
}
