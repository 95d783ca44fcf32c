//! Shows a session while it runs: the log, and on a terminal the live board beneath it.

use std::io::{IsTerminal, Write, stderr};

use anstream::{AutoStream, ColorChoice};
use console::Term;
use dualloop_core::run::event::Event;
use dualloop_core::run::state::State;
use dualloop_host::Activities;
use dualloop_host::supervisor::Observer;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use jiff::Timestamp;

use super::board::Board;
use super::{Styled, log, stream, tell_styled};

/// Dropping it takes the board off the screen.
pub struct Monitor {
    live: Option<Live>,
}

impl Monitor {
    pub fn new() -> Self {
        let moves_its_cursor = stderr().is_terminal() && !console::is_dumb();
        // The stream may reach the same screen, and would tear the board.
        Self { live: (moves_its_cursor && !stream::is_open()).then(Live::new).flatten() }
    }
}

impl Observer for Monitor {
    fn event(&mut self, state: &State, event: &Event) {
        stream::event(state, event);
        let lines = log::lines(state, event);
        let tell = || lines.iter().for_each(tell_styled);
        match &self.live {
            Some(live) if !lines.is_empty() => live.above(tell),
            _ => tell(),
        }
    }

    fn tick(&mut self, state: &State, activities: &Activities) {
        stream::turn(state);
        // A terminal that has been closed no longer says that it is one.
        self.live.take_if(|_| !stderr().is_terminal());
        if let Some(live) = &mut self.live {
            live.refresh(state, activities);
        }
    }
}

/// The whole board is one bar's message, so that a change is one write.
struct Live {
    bar: ProgressBar,
    terminal: Term,
    coloured: bool,
    began: Timestamp,
    shown: String,
}

impl Live {
    fn new() -> Option<Self> {
        let terminal = Term::buffered_stderr();
        // This target has no rate limit, which could swallow the last change before a quiet spell.
        let target = ProgressDrawTarget::term_like(Box::new(terminal.clone()));
        let style = ProgressStyle::with_template("{msg}").ok()?;
        Some(Self {
            bar: ProgressBar::with_draw_target(None, target).with_style(style),
            terminal,
            coloured: AutoStream::choice(&stderr()) != ColorChoice::Never,
            began: Timestamp::now(),
            shown: String::new(),
        })
    }

    fn refresh(&mut self, state: &State, activities: &Activities) {
        let (rows, columns) = self.terminal.size();
        let board = Board { state, activities, began: self.began, now: Timestamp::now() };
        // Half of the screen stays the log's.
        let lines = board.lines(usize::from(rows / 2), usize::from(columns));
        let mut text = lines.iter().map(Styled::as_str).collect::<Vec<_>>().join("\n");
        if !self.coloured {
            text = console::strip_ansi_codes(&text).into_owned();
        }
        if text != self.shown {
            self.bar.set_message(text.clone());
            self.shown = text;
            park_cursor();
        }
    }

    fn above(&self, write: impl FnOnce()) {
        self.bar.suspend(write);
        park_cursor();
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

/// At the right edge, an echoed `^C` would wrap and leave a line of the board behind.
fn park_cursor() {
    let _ = stderr().write_all(b"\r");
}
