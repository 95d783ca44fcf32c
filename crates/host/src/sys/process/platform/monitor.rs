//! Notes which files a command asks for that its sandbox denies.
//!
//! Landlock reports denials only to root. So seccomp pauses the command at each call that names a
//! file, and the path is read from its memory. That is too slow for every run.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixDatagram;
use std::process::Command;

use camino::Utf8PathBuf;
use libc::{c_long, seccomp_notif};
use rustix::event::{PollFd, PollFlags};
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg};

use super::syscalls;
use crate::sys::files;
use crate::sys::process::{Denial, Permission, Spec};

const MAX_DENIALS: usize = 200;

#[derive(Clone, Copy, PartialEq)]
enum Action {
    /// The next argument holds the flags.
    Open,
    Create,
    /// Changes or removes what is there, or else creates it.
    Replace,
    Remove,
    /// The argument is a socket's address.
    Bind,
}

/// A call, the positions of its folder's descriptor and of its path, and what it does there.
const CALLS: &[(c_long, Option<usize>, usize, Action)] = &[
    (libc::SYS_openat, Some(0), 1, Action::Open),
    (libc::SYS_mkdirat, Some(0), 1, Action::Create),
    (libc::SYS_mknodat, Some(0), 1, Action::Create),
    (libc::SYS_symlinkat, Some(1), 2, Action::Create),
    (libc::SYS_linkat, Some(2), 3, Action::Create),
    (libc::SYS_renameat2, Some(2), 3, Action::Replace),
    (libc::SYS_unlinkat, Some(0), 1, Action::Remove),
    (libc::SYS_bind, None, 1, Action::Bind),
];
#[cfg(target_arch = "x86_64")]
const OLDER_CALLS: &[(c_long, Option<usize>, usize, Action)] = &[
    (libc::SYS_open, None, 0, Action::Open),
    (libc::SYS_mkdir, None, 0, Action::Create),
    (libc::SYS_symlink, None, 1, Action::Create),
    (libc::SYS_link, None, 1, Action::Create),
    (libc::SYS_rename, None, 1, Action::Replace),
    (libc::SYS_renameat, Some(2), 3, Action::Replace),
    (libc::SYS_unlink, None, 0, Action::Remove),
    (libc::SYS_rmdir, None, 0, Action::Remove),
];
#[cfg(not(target_arch = "x86_64"))]
const OLDER_CALLS: &[(c_long, Option<usize>, usize, Action)] = &[];

pub struct Monitor {
    spec: Spec,
    socket: UnixDatagram,
    listener: Option<OwnedFd>,
    denials: BTreeSet<Denial>,
}

impl Monitor {
    /// Prepares `command`, which must already be confined. Call [`Self::begin`] once it is started.
    pub fn attach(command: &mut Command, spec: &Spec) -> io::Result<Self> {
        let (ours, theirs) = UnixDatagram::pair()?;
        syscalls::pause_at(command, CALLS.iter().chain(OLDER_CALLS).map(|call| call.0), theirs);
        Ok(Self { spec: spec.clone(), socket: ours, listener: None, denials: BTreeSet::new() })
    }

    pub fn begin(&mut self) {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut rights = RecvAncillaryBuffer::new(&mut space);
        let how = RecvFlags::DONTWAIT | RecvFlags::CMSG_CLOEXEC;
        _ = recvmsg(&self.socket, &mut [IoSliceMut::new(&mut [0])], &mut rights, how);
        if let Some(RecvAncillaryMessage::ScmRights(mut fds)) = rights.drain().next() {
            self.listener = fds.next();
        }
    }

    pub fn interest(&self) -> Option<PollFd<'_>> {
        self.listener.as_ref().map(|fd| PollFd::new(fd, PollFlags::IN))
    }

    /// Handles the events that `poll` returned for [`Self::interest`].
    pub fn handle(&mut self, events: PollFlags) {
        self.listener.take_if(|_| events == PollFlags::HUP);
        let Some(listener) = self.listener.as_ref().filter(|_| events.contains(PollFlags::IN))
        else {
            return;
        };
        let Some(call) = syscalls::next_paused(listener.as_fd()) else { return };
        let denial = self.judge(&call).filter(|_| self.denials.len() < MAX_DENIALS);
        syscalls::resume(listener.as_fd(), &call);
        self.denials.extend(denial);
    }

    pub fn take_denials(&mut self) -> BTreeSet<Denial> {
        std::mem::take(&mut self.denials)
    }

    /// The denial that the call will meet. There is none if it would fail outside the sandbox too.
    fn judge(&self, call: &seccomp_notif) -> Option<Denial> {
        let mut calls = CALLS.iter().chain(OLDER_CALLS);
        let &(_, folder, position, action) = calls.find(|it| it.0 == c_long::from(call.data.nr))?;
        let path = path_of(call, folder, position, action)?;
        let flags = call.data.args[position + 1] as i32;
        if action == Action::Open && flags & (libc::O_ACCMODE | libc::O_CREAT) == libc::O_RDONLY {
            let is_denied = self.spec.permission(&path) == Permission::None && path.is_file();
            return is_denied.then_some(Denial { path, needed: Permission::Read });
        }
        let may_create = || path.parent().is_some_and(|folder| folder.is_dir());
        let would_write = match action {
            Action::Open => path.exists() || flags & libc::O_CREAT != 0 && may_create(),
            Action::Create | Action::Bind => !files::exists(&path) && may_create(),
            Action::Replace => may_create(),
            Action::Remove => files::exists(&path),
        };
        // Links in these folders lead elsewhere for each process.
        let is_special = path.starts_with("/proc") || path.starts_with("/dev");
        let path = match (action, path.parent(), path.file_name()) {
            (Action::Open, ..) | (_, None, _) | (.., None) => files::resolve(&path),
            (_, Some(folder), Some(name)) => files::resolve(folder).join(name),
        };
        let is_denied =
            would_write && !is_special && self.spec.permission(&path) < Permission::Write;
        is_denied.then_some(Denial { path, needed: Permission::Write })
    }
}

/// The absolute path that the call names.
fn path_of(
    call: &seccomp_notif,
    folder: Option<usize>,
    position: usize,
    action: Action,
) -> Option<Utf8PathBuf> {
    let (process, arguments) = (format!("/proc/{}", call.pid), call.data.args);
    let mut bytes = [0; 1024];
    let memory = File::open(format!("{process}/mem")).ok()?;
    let length = memory.read_at(&mut bytes, arguments[position]).ok()?;
    let text = match action {
        Action::Bind => {
            let address = bytes.get(..length.min(arguments[position + 1] as usize))?;
            address.strip_prefix(&(libc::AF_UNIX as u16).to_ne_bytes())?
        }
        _ => &bytes[..length],
    };
    let text = text.split(|byte| *byte == 0).next().filter(|text| !text.is_empty())?;
    let path = Utf8PathBuf::from(str::from_utf8(text).ok()?);
    let start = match folder.map(|position| arguments[position] as i32) {
        _ if path.is_absolute() => return Some(path),
        None | Some(libc::AT_FDCWD) => format!("{process}/cwd"),
        Some(fd) => format!("{process}/fd/{fd}"),
    };
    fs::read_link(start).ok()?.join(path).try_into().ok()
}
