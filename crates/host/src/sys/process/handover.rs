//! Handles the signals that stop a session, and hands the terminal to the user or their editor
//! between two sessions.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use camino::Utf8Path;
use libc::{SIGHUP, SIGINT, SIGTERM};
use rustix::termios::{QueueSelector, tcflush};

use super::inherit::is_ignored;
use crate::sys::error::{Doing, Error, Result};

/// Sets the flag on SIGINT, SIGTERM and SIGHUP. A signal that was ignored at startup, as under
/// `nohup`, stays ignored.
pub fn flag_stop_signals(flag: &Arc<AtomicBool>) -> io::Result<()> {
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        if !is_ignored(signal) {
            signal_hook::flag::register(signal, Arc::clone(flag))?;
        }
    }
    Ok(())
}

/// A guard under which the stop signals end the process again, as they do by default. It is needed
/// because a session's signal handlers cannot be removed.
pub struct TerminalHandover {
    interrupt_ends: Arc<AtomicBool>,
    others_end: Arc<AtomicBool>,
    signalled: Arc<AtomicBool>,
}

impl TerminalHandover {
    /// Begins the handover. `signalled` is the flag that the session's signal handlers set.
    pub fn begin(signalled: &Arc<AtomicBool>) -> Result<Self> {
        let [interrupt_ends, others_end] = [true; 2].map(|ends| Arc::new(AtomicBool::new(ends)));
        let signals = [(SIGINT, &interrupt_ends), (SIGTERM, &others_end), (SIGHUP, &others_end)];
        for (signal, ends) in signals.into_iter().filter(|(signal, _)| !is_ignored(*signal)) {
            signal_hook::flag::register_conditional_default(signal, Arc::clone(ends))
                .doing("handle", "signals")?;
        }
        let handover = Self { interrupt_ends, others_end, signalled: Arc::clone(signalled) };
        if signalled.load(Ordering::SeqCst) { Err(Error::Cancelled) } else { Ok(handover) }
    }

    /// Discards the keys that were typed and not yet read.
    pub fn discard_typeahead() {
        let _ = tcflush(io::stdin(), QueueSelector::IFlush);
    }

    /// Opens the file in `$VISUAL`, `$EDITOR` or `vi`, and waits.
    ///
    /// Ctrl-C is left to the editor meanwhile, since some use it. It cancels only if it ends the
    /// editor.
    pub fn edit(&self, path: &Utf8Path) -> Result<()> {
        let named = ["VISUAL", "EDITOR"].into_iter().filter_map(|name| std::env::var(name).ok());
        let editor = named.chain(["vi".to_owned()]).find(|editor| !editor.trim().is_empty());
        let editor = editor.unwrap_or_default();
        // The editor is a shell line, as in `code --wait`. The trap keeps the shell waiting.
        let line = format!("trap : INT; {editor} \"$@\"");
        self.interrupt_ends.store(false, Ordering::SeqCst);
        let status = Command::new("sh").args(["-c", &line, "sh", path.as_str()]).status();
        self.interrupt_ends.store(true, Ordering::SeqCst);
        self.signalled.store(false, Ordering::SeqCst);

        let status = status.doing("run", &editor)?;
        if status.signal() == Some(SIGINT) || status.code() == Some(128 + SIGINT) {
            return Err(Error::Cancelled);
        }
        let failure = io::Error::other(format!("{status}. VISUAL or EDITOR names the editor."));
        status.success().then_some(()).ok_or(failure).doing("edit with", format!("`{editor}`"))
    }
}

impl Drop for TerminalHandover {
    fn drop(&mut self) {
        self.interrupt_ends.store(false, Ordering::SeqCst);
        self.others_end.store(false, Ordering::SeqCst);
    }
}
