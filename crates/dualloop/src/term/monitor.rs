//! Shows a session while it runs: the log, and on a terminal the live board beneath it.

use std::collections::BTreeMap;
use std::io::{IsTerminal, Write, stderr};
use std::time::Duration;

use anstream::{AutoStream, ColorChoice};
use console::Term;
use dualloop_core::run::event::Event;
use dualloop_core::run::state::State;
use dualloop_host::Activities;
use dualloop_host::supervisor::Observer;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use jiff::Timestamp;

use super::board::{Board, running_line};
use super::{REMINDER, Styled, can_redraw, info_styled, log, stream};

/// Without a board, a check is named once it has run this long.
const QUIET: Duration = Duration::from_secs(5);

/// Prints a session's events and draws its board. Dropping it clears the board.
pub struct Monitor {
    live: Option<Live>,
    /// Without a board: the running commands that have been named, by when each began, with the age
    /// at which it is named again.
    reminders: BTreeMap<Timestamp, Duration>,
}

impl Monitor {
    pub fn new() -> Self {
        // No board with `--json`: the stream may go to the same screen, and would garble it.
        Self {
            live: (can_redraw() && !stream::is_open()).then(Live::new).flatten(),
            reminders: BTreeMap::new(),
        }
    }

    fn remind(&mut self, activities: &Activities) {
        let now = Timestamp::now();
        self.reminders.retain(|started, _| activities.running().any(|it| it.started == *started));
        for command in activities.running() {
            let due = self.reminders.entry(command.started).or_insert(QUIET);
            if command.age(now) >= *due {
                *due = command.age(now) + REMINDER;
                info_styled(&running_line(command, now));
            }
        }
    }
}

impl Observer for Monitor {
    fn event(&mut self, state: &State, event: &Event) {
        stream::event(state, event);
        let lines = log::lines(state, event);
        let print_lines = || lines.iter().for_each(info_styled);
        match &self.live {
            Some(live) if !lines.is_empty() => live.above(print_lines),
            _ => print_lines(),
        }
    }

    fn tick(&mut self, state: &State, activities: &Activities) {
        stream::turn(state);
        // Drop the board if the terminal has been closed.
        self.live.take_if(|_| !stderr().is_terminal());
        match &mut self.live {
            Some(live) => live.refresh(state, activities),
            None => self.remind(activities),
        }
    }
}

/// The board on the screen. It is one progress bar's message, so that a change is one write.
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
        // Use a target with no rate limit, since a limit could drop the last change before a pause.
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
        // Leave half of the screen for the log.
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

/// Moves the cursor to the start of its line. At the right edge, an echoed `^C` would wrap and
/// leave a line of the board behind.
fn park_cursor() {
    let _ = stderr().write_all(b"\r");
}
