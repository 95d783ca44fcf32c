//! Resets what a process inherits by accident: descriptors, ignored signals and the signal mask.
//!
//! All of dualloop's `unsafe` is here, or in `platform/syscalls.rs` if only Linux has the call.

use std::mem::MaybeUninit;
use std::os::fd::RawFd;
use std::{fs, io};

use libc::{SIG_DFL, SIG_IGN, c_int, sighandler_t};

/// The signals that a terminal sends to its whole foreground group.
const TERMINAL_SIGNALS: [c_int; 4] = [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTSTP];

/// Runs `spawn` with the terminal's signals blocked in this thread. The child inherits the mask,
/// which protects it until it has called [`leave_terminal`].
pub fn with_terminal_signals_blocked<T>(spawn: impl FnOnce() -> T) -> T {
    let before = block_only(&TERMINAL_SIGNALS);
    let spawned = spawn();
    block_only(&before);
    spawned
}

/// Starts a new session, with every signal unblocked and handled in the default way.
///
/// Call it before any handler is installed.
pub fn leave_terminal() -> io::Result<()> {
    rustix::process::setsid()?;
    for signal in TERMINAL_SIGNALS {
        // Ignoring a signal discards it if it is pending.
        set_disposition(signal, SIG_IGN);
    }
    // SIGPIPE stays ignored here; std restores it in each child.
    for signal in standard_signals().filter(|&signal| signal != libc::SIGPIPE) {
        set_disposition(signal, SIG_DFL);
    }
    block_only(&[]);
    Ok(())
}

/// Makes the command start in a new session, with no controlling terminal.
#[allow(unsafe_code)]
pub fn without_terminal(command: &mut std::process::Command) {
    use std::os::unix::process::CommandExt;

    // SAFETY: the closure makes one system call, and neither allocates nor locks.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
}

/// What to do with the inherited descriptors above standard error.
#[derive(Clone, Copy)]
pub enum Descriptors {
    Close,
    KeepFromChildren,
}

impl Descriptors {
    /// Applies this to every such descriptor. Call it before this process opens anything.
    #[allow(unsafe_code)]
    pub fn apply(self) {
        let open: Vec<RawFd> = match fs::read_dir("/dev/fd") {
            Ok(list) => list.filter_map(|fd| fd.ok()?.file_name().to_str()?.parse().ok()).collect(),
            Err(_) => (0..1024).collect(),
        };
        for fd in open.into_iter().filter(|&fd| fd > libc::STDERR_FILENO) {
            // SAFETY: nothing in this process owns an inherited descriptor, and a number that is
            // not open only makes the call fail.
            unsafe {
                match self {
                    Self::Close => libc::close(fd),
                    Self::KeepFromChildren => libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC),
                };
            }
        }
    }
}

fn standard_signals() -> impl Iterator<Item = c_int> {
    1..32
}

#[allow(unsafe_code)]
fn set_disposition(signal: c_int, disposition: sighandler_t) {
    // SAFETY: callers pass SIG_DFL or SIG_IGN, so no code is installed.
    unsafe { libc::signal(signal, disposition) };
}

/// Sets this thread's signal mask, and returns the signals that were blocked before.
#[allow(unsafe_code)]
fn block_only(signals: &[c_int]) -> Vec<c_int> {
    let (mut new, mut old) = (MaybeUninit::zeroed(), MaybeUninit::zeroed());
    // SAFETY: both sets are zeroed locals that outlive the calls.
    unsafe {
        libc::sigemptyset(new.as_mut_ptr());
        for &signal in signals {
            libc::sigaddset(new.as_mut_ptr(), signal);
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, new.as_ptr(), old.as_mut_ptr());
        standard_signals().filter(|&signal| libc::sigismember(old.as_ptr(), signal) == 1).collect()
    }
}

#[allow(unsafe_code)]
pub(super) fn is_ignored(signal: c_int) -> bool {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: with no new action the call only fills in `action`, for which zeroes are valid too.
    unsafe {
        libc::sigaction(signal, std::ptr::null(), action.as_mut_ptr());
        action.assume_init().sa_sigaction == SIG_IGN
    }
}
