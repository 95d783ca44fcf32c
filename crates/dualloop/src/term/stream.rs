//! `--json` for a run: standard output carries one line of JSON for each event, and nothing else.
//!
//! The stream is global, like standard output. These functions do nothing until it is opened.

use std::io::Write;
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::{self, JoinHandle};

use dualloop_core::base::id::RunId;
use dualloop_core::run::event::Event;
use dualloop_core::run::state::State;
use dualloop_core::view::RunView;
use dualloop_core::view::stream::{StreamItem, StreamLine, Translator};
use dualloop_host::Result;
use dualloop_host::sys::process::TerminalHandover;
use jiff::Timestamp;

use crate::exit::Exit;

static STREAM: OnceLock<Mutex<Stream>> = OnceLock::new();

struct Stream {
    translator: Translator,
    /// The writer thread. Without one, lines are written directly.
    writer: Option<Writer>,
}

/// Writes from a thread of its own, so that a stalled reader does not block the run.
struct Writer {
    queue: Sender<StreamLine>,
    thread: JoinHandle<()>,
}

pub fn open() {
    STREAM.get_or_init(|| {
        Mutex::new(Stream { translator: Translator::default(), writer: Writer::start() })
    });
}

pub fn is_open() -> bool {
    STREAM.get().is_some()
}

pub(super) fn event(state: &State, event: &Event) {
    emit(|translator| translator.translate(state, event, Timestamp::now()));
}

/// Emits the packets' state changes. Call it after each turn of the supervisor's loop.
pub(super) fn turn(state: &State) {
    emit(|translator| translator.translate_changes(state, Timestamp::now()));
}

/// Reports the run that this command has joined, which another process supervises.
pub fn join(state: &State) {
    emit(|translator| translator.join(state, Timestamp::now()));
}

pub fn notice(message: &str) {
    emit_item(StreamItem::Notice { message: message.to_owned() });
}

pub fn error(message: &str) {
    emit_item(StreamItem::Error { message: message.to_owned() });
}

/// Prints the last line, and waits for the reader. The caller must hold no lock on the checkout.
pub fn close(exit: Exit, status_of: impl FnOnce(&RunId) -> Result<Option<RunView>>) {
    let run = stream().and_then(|stream| stream.translator.run().cloned());
    let status = run.as_ref().map_or(Ok(None), status_of).unwrap_or_else(|error| {
        super::warning(&format!("the run's status cannot be read: {error}"));
        None
    });
    emit_item(StreamItem::Ended { exit: exit as u8, status: status.map(Box::new) });
    if let Some(writer) = stream().and_then(|mut stream| stream.writer.take()) {
        writer.finish();
    }
}

fn emit_item(item: StreamItem) {
    emit(|translator| vec![translator.line(item, Timestamp::now())]);
}

fn emit(lines: impl FnOnce(&mut Translator) -> Vec<StreamLine>) {
    let Some(mut stream) = stream() else { return };
    for line in lines(&mut stream.translator) {
        match &stream.writer {
            Some(writer) => drop(writer.queue.send(line)),
            None => write(&line),
        }
    }
}

fn stream() -> Option<MutexGuard<'static, Stream>> {
    Some(STREAM.get()?.lock().unwrap_or_else(PoisonError::into_inner))
}

impl Writer {
    fn start() -> Option<Self> {
        let (queue, lines) = mpsc::channel();
        let thread =
            thread::Builder::new().spawn(|| lines.into_iter().for_each(|line| write(&line)));
        Some(Self { queue, thread: thread.ok()? })
    }

    fn finish(self) {
        // The reader may never come back, so from here on a signal ends the process.
        let _handover = TerminalHandover::begin(&Arc::default());
        drop(self.queue);
        let _ = self.thread.join();
    }
}

fn write(line: &StreamLine) {
    if let Ok(json) = serde_json::to_string(line) {
        let mut stdout = std::io::stdout().lock();
        let _ = stdout.write_all((json + "\n").as_bytes()).and_then(|()| stdout.flush());
    }
}
