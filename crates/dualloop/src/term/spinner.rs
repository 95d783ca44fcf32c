//! Says what a command is waiting for: on a terminal in one live line, and elsewhere in a line for
//! each step.

use std::time::{Duration, Instant};

use dualloop_core::text::duration::format_duration;
use dualloop_core::text::one_line;
use indicatif::{ProgressBar, ProgressStyle};

use super::{REMINDER, can_redraw};

/// Without a terminal, a step is named once it has taken this long.
const QUIET: Duration = Duration::from_secs(1);

pub struct Spinner {
    bar: Option<ProgressBar>,
    doing: String,
    since: Instant,
    next_line: Duration,
}

impl Spinner {
    pub fn new() -> Self {
        let style =
            ProgressStyle::with_template("{spinner} {wide_msg}").ok().filter(|_| can_redraw());
        let bar = style.map(|style| ProgressBar::new_spinner().with_style(style));
        Self { bar, doing: String::new(), since: Instant::now(), next_line: QUIET }
    }

    pub fn show(&mut self, doing: &str) {
        if doing != self.doing {
            (self.doing, self.since, self.next_line) = (doing.to_owned(), Instant::now(), QUIET);
        }
        let elapsed = Duration::from_secs(self.since.elapsed().as_secs());
        let text = format!("{} ({})", one_line(doing, 200), format_duration(elapsed));
        if let Some(bar) = &self.bar {
            bar.set_message(text);
            bar.tick();
        } else if elapsed >= self.next_line {
            super::info(&format!("dualloop: {text}"));
            self.next_line = elapsed + REMINDER;
        }
    }
}

impl Drop for Spinner {
    fn drop(&mut self) {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
    }
}
