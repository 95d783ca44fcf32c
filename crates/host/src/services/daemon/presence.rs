//! Detects whether a checkout has a daemon. Each daemon holds a shared lock, which the kernel
//! releases however the process ends.

use std::fs::{File, TryLockError};

use crate::store::layout::Layout;
use crate::store::lock::RepoGone;
use crate::sys::error::{Doing, Result};

const LOCK: &str = "daemon.lock";

pub fn is_present(layout: &Layout) -> bool {
    let lock = File::open(layout.shared(LOCK));
    lock.is_ok_and(|lock| matches!(lock.try_lock(), Err(TryLockError::WouldBlock)))
}

/// Fails once the checkout is no longer where the daemon that holds this lock was started.
pub(super) fn require_checkout(lock: &File, layout: &Layout) -> Result<()> {
    let remedy = "Start the daemon again where the repository is now.";
    RepoGone::of(lock, &layout.shared(LOCK)).map_or(Ok(()), |it| Err(it.error(layout, remedy)))
}

pub(super) fn announce(layout: &Layout) -> Result<File> {
    let path = layout.shared(LOCK);
    let lock = File::options().create(true).read(true).append(true).open(&path);
    lock.and_then(|lock| lock.lock_shared().map(|()| lock)).doing("lock", path)
}
