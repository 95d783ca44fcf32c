//! Reads and waits on pipes, from one thread and without blocking on any one of them.

use std::io;
use std::os::fd::OwnedFd;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, ioctl_fionbio, ioctl_fionread, read};

/// The capacity of a pipe, unless its writer has enlarged it.
const CAPACITY: usize = 64 << 10;

/// The cap on one `poll`, since some systems refuse a very long timeout.
const LONGEST_WAIT: Duration = Duration::from_secs(3600);

/// Waits for an event on one of `fds`. It may return early, so callers loop.
pub fn wait(fds: &mut [PollFd], timeout: Duration) -> io::Result<()> {
    let timeout = Timespec::try_from(timeout.min(LONGEST_WAIT)).map_err(io::Error::other)?;
    match poll(fds, Some(&timeout)) {
        Ok(_) | Err(Errno::INTR) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

/// The reading end of a pipe, which closes itself at the end of the stream.
pub struct PipeReader {
    fd: Option<OwnedFd>,
    buffer: Vec<u8>,
}

impl PipeReader {
    pub fn new(fd: impl Into<OwnedFd>) -> io::Result<Self> {
        let fd = fd.into();
        ioctl_fionbio(&fd, true)?;
        Ok(Self { fd: Some(fd), buffer: vec![0; CAPACITY] })
    }

    pub fn is_open(&self) -> bool {
        self.fd.is_some()
    }

    pub fn interest(&self) -> Option<PollFd<'_>> {
        self.fd.as_ref().map(|fd| PollFd::new(fd, PollFlags::IN))
    }

    /// Reads some of the bytes that are ready, without blocking.
    pub fn read(&mut self) -> &[u8] {
        let Some(fd) = &self.fd else { return &[] };
        match read(fd, self.buffer.as_mut_slice()) {
            Err(Errno::AGAIN | Errno::INTR) => &[],
            Ok(0) | Err(_) => {
                self.fd = None;
                &[]
            }
            Ok(count) => &self.buffer[..count],
        }
    }

    /// Reads what the pipe holds now, and no more: a daemon could go on writing for ever.
    pub fn read_rest(&mut self) -> &[u8] {
        let held = self.fd.as_ref().and_then(|fd| ioctl_fionread(fd).ok()).unwrap_or(0) as usize;
        if held > self.buffer.len() {
            self.buffer.resize(held, 0);
        }
        self.read()
    }
}
