//! The Linux system calls that std and rustix have no safe form of.

#![allow(unsafe_code)]

use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixDatagram;
use std::os::unix::process::CommandExt;
use std::process::Command;

use libc::{c_long, seccomp_notif, seccomp_notif_resp, sock_filter, sock_fprog};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};
use rustix::process::{Signal, set_parent_process_death_signal};
use rustix::thread::{UnshareFlags, unshare_unsafe};

/// Has the kernel kill the command if this process dies, after which nobody would limit it.
pub fn end_with_parent(command: &mut Command) {
    // SAFETY: the closure makes one system call, and neither allocates nor locks.
    unsafe { command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::KILL))?)) };
}

/// Applies the Landlock rules in the child alone. A restricted thread could spawn it without
/// `unsafe`, but that thread's exit would trigger the parent-death signal.
pub fn restrict_before_exec(command: &mut Command, rules: landlock::RulesetCreated) {
    let mut rules = Some(rules);
    let restrict = move || match rules.take().map(landlock::RulesetCreated::restrict_self) {
        Some(Ok(status)) if status.ruleset != landlock::RulesetStatus::NotEnforced => Ok(()),
        _ => Err(io::Error::from_raw_os_error(libc::EPERM)),
    };
    // SAFETY: the closure only makes system calls, and neither allocates nor locks.
    unsafe { command.pre_exec(restrict) };
}

pub fn new_user_namespace() -> io::Result<()> {
    // SAFETY: only unsharing the table of descriptors is unsafe.
    Ok(unsafe { unshare_unsafe(UnshareFlags::NEWUSER) }?)
}

pub fn new_mount_namespace() -> io::Result<()> {
    // SAFETY: as above.
    Ok(unsafe { unshare_unsafe(UnshareFlags::NEWNS) }?)
}

/// The user namespace that owns this namespace.
pub fn owner_of(namespace: BorrowedFd) -> io::Result<OwnedFd> {
    // SAFETY: the request takes no argument, and returns a new descriptor.
    unsafe { adopt(libc::ioctl(namespace.as_raw_fd(), libc::NS_GET_USERNS).into()) }
}

/// Makes the child and its descendants wait at each of these calls, until [`resume`] lets them go
/// on. The descriptor on which they are reported is sent through `socket`. If the kernel refuses,
/// nothing is sent, and the command runs as usual.
pub fn pause_at(command: &mut Command, calls: impl Iterator<Item = c_long>, socket: UnixDatagram) {
    let step = |code: u32, k: u32, jf: u8| sock_filter { code: code as u16, jt: 0, jf, k };
    let mut filter = vec![step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0)];
    for call in calls {
        filter.push(step(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, call as u32, 1));
        filter.push(step(libc::BPF_RET | libc::BPF_K, libc::SECCOMP_RET_USER_NOTIF, 0));
    }
    filter.push(step(libc::BPF_RET | libc::BPF_K, libc::SECCOMP_RET_ALLOW, 0));
    let install = move || {
        let program = sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
        let (mode, flags) = (libc::SECCOMP_SET_MODE_FILTER, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER);
        // SAFETY: `program` outlives the call, which returns a new descriptor.
        let Ok(listener) =
            (unsafe { adopt(libc::syscall(libc::SYS_seccomp, mode, flags, &program)) })
        else {
            return Ok(());
        };
        let (fds, mut space) =
            ([listener.as_fd()], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))]);
        let mut rights = SendAncillaryBuffer::new(&mut space);
        rights.push(SendAncillaryMessage::ScmRights(&fds));
        Ok(sendmsg(&socket, &[IoSlice::new(&[0])], &mut rights, SendFlags::empty()).map(drop)?)
    };
    // SAFETY: the closure only makes system calls, and neither allocates nor locks.
    unsafe { command.pre_exec(install) };
}

/// The next call at which a process waits. `listener` must be ready, or this blocks.
pub fn next_paused(listener: BorrowedFd) -> Option<seccomp_notif> {
    let mut call = MaybeUninit::<seccomp_notif>::zeroed();
    // SAFETY: the kernel fills in `call`, for which zeroes are valid too.
    unsafe {
        let request = libc::SECCOMP_IOCTL_NOTIF_RECV;
        let status = libc::ioctl(listener.as_raw_fd(), request, call.as_mut_ptr());
        (status == 0).then(|| call.assume_init())
    }
}

pub fn resume(listener: BorrowedFd, call: &seccomp_notif) {
    let flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32;
    let answer = seccomp_notif_resp { id: call.id, val: 0, error: 0, flags };
    // SAFETY: the kernel only reads `answer`. The call fails if the process no longer waits.
    unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &answer) };
}

/// Takes ownership of what a call has just returned, which must be a new descriptor or -1.
unsafe fn adopt(returned: c_long) -> io::Result<OwnedFd> {
    match RawFd::try_from(returned) {
        // SAFETY: the caller promises that nothing else owns it.
        Ok(fd @ 0..) => Ok(unsafe { OwnedFd::from_raw_fd(fd) }),
        _ => Err(io::Error::last_os_error()),
    }
}
