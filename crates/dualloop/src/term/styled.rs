//! Coloured text in which the only escape sequences are our own.

use anstyle::{AnsiColor, Style};
use console::Alignment;
use dualloop_core::base::finding::Severity;
use dualloop_core::task::ExecutionOutcome;
use dualloop_core::text::printable;
use dualloop_core::view::PacketState;

#[derive(Clone, Copy)]
pub enum Tone {
    Plain,
    Faint,
    Strong,
    Name,
    Good,
    Attention,
    Bad,
}

impl Tone {
    pub fn of_state(state: PacketState) -> Self {
        match state {
            PacketState::Queued | PacketState::Skipped => Self::Faint,
            PacketState::Implementing | PacketState::PendingReview | PacketState::Integrating => {
                Self::Plain
            }
            PacketState::AwaitingInput => Self::Attention,
            PacketState::Done => Self::Good,
            PacketState::Failed => Self::Bad,
        }
    }

    pub fn of_execution(outcome: ExecutionOutcome) -> Self {
        match outcome {
            ExecutionOutcome::Done => Self::Good,
            ExecutionOutcome::NothingNew => Self::Faint,
            ExecutionOutcome::Incomplete => Self::Attention,
            ExecutionOutcome::Failed => Self::Bad,
        }
    }

    pub fn of_severity(severity: Severity) -> Self {
        match severity {
            Severity::Minor => Self::Faint,
            Severity::Moderate => Self::Attention,
            Severity::Critical => Self::Bad,
        }
    }

    fn style(self) -> Style {
        match self {
            Self::Plain => Style::new(),
            Self::Faint => Style::new().dimmed(),
            Self::Strong => Style::new().bold(),
            Self::Name => AnsiColor::Cyan.on_default(),
            Self::Good => AnsiColor::Green.on_default(),
            Self::Attention => AnsiColor::Yellow.on_default(),
            Self::Bad => AnsiColor::Red.on_default().bold(),
        }
    }
}

#[derive(Default)]
pub struct Styled(String);

impl Styled {
    pub fn new(tone: Tone, text: &str) -> Self {
        let mut styled = Self::default();
        styled.add(tone, text);
        styled
    }

    pub fn add(&mut self, tone: Tone, text: &str) -> &mut Self {
        let style = tone.style();
        self.0 += &format!("{style}{}{style:#}", printable(text));
        self
    }

    pub fn plain(&mut self, text: &str) -> &mut Self {
        self.add(Tone::Plain, text)
    }

    /// The text truncated or padded with spaces to that many columns.
    pub(super) fn fitted(&self, columns: usize) -> Self {
        let cut = console::truncate_str(&self.0, columns, if columns == 0 { "" } else { "…" });
        Self(console::pad_str(&cut, columns, Alignment::Left, None).into_owned())
    }

    pub(super) fn columns(&self) -> usize {
        console::measure_text_width(&self.0)
    }

    pub fn append(&mut self, other: &Self) -> &mut Self {
        self.0 += &other.0;
        self
    }

    pub fn without_styles(&self) -> String {
        console::strip_ansi_codes(&self.0).into_owned()
    }

    pub(super) fn as_str(&self) -> &str {
        &self.0
    }
}
