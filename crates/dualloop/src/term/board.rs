//! The live board: a line for each busy slot, one for each running check, and the totals.

use std::time::Duration;

use dualloop_core::base::agent::Usage;
use dualloop_core::base::money::{dollars, known_price};
use dualloop_core::base::node::SlotId;
use dualloop_core::run::event::Pause;
use dualloop_core::run::state::{Phase, State};
use dualloop_core::text::duration::format_duration;
use dualloop_core::text::{count, one_line};
use dualloop_core::view::running::RunningCommand;
use dualloop_host::{Activities, BusySlot, LiveStatus};
use jiff::Timestamp;

use super::{Styled, Tone};

const LABEL_COLUMNS: usize = 10;
const MAX_ID_COLUMNS: usize = 24;
/// The maximum line width. In a wider line, time and cost would be too far from their packet.
const MAX_LINE_COLUMNS: usize = 100;
/// The minimum width of a slot's activity. With less room, its time and cost are dropped.
const MIN_ACTIVITY_COLUMNS: usize = 12;

pub struct Board<'a> {
    pub state: &'a State,
    pub activities: &'a Activities,
    pub began: Timestamp,
    pub now: Timestamp,
}

impl Board<'_> {
    /// Renders at most `rows` lines of `columns` each. The totals are always included.
    pub fn lines(&self, rows: usize, columns: usize) -> Vec<Styled> {
        let LiveStatus { slots: busy, running, usage } = self.activities.live_status(self.state);
        let running = running.iter().take(rows / 3).map(|command| running_line(command, self.now));

        // Besides these, there is a blank line above and the totals below.
        let room = rows.saturating_sub(2 + running.len());
        let shown = if busy.len() > room { room.saturating_sub(1) } else { busy.len() };
        let (shown, hidden) = busy.split_at(shown);
        let widest_id = shown.iter().map(|p| p.packet.as_str().len()).max().unwrap_or(0);
        let id_columns = widest_id.min(MAX_ID_COLUMNS).min(columns / 4);

        let mut lines = vec![Styled::default()];
        lines.extend(shown.iter().map(|p| self.slot(p, id_columns, columns.min(MAX_LINE_COLUMNS))));
        if !hidden.is_empty() {
            let mut line = label(Tone::Faint, "and");
            line.add(Tone::Faint, &count(hidden.len(), "more busy slot"));
            lines.push(line);
        }
        lines.extend(running);
        lines.push(self.totals(&usage));
        let too_many = lines.len().saturating_sub(rows.max(1));
        lines.iter().skip(too_many).map(|line| line.fitted(columns)).collect()
    }

    fn slot(&self, busy: &BusySlot, id_columns: usize, columns: usize) -> Styled {
        let SlotId { node, number } = &busy.slot;
        let room = LABEL_COLUMNS.saturating_sub(number.to_string().len() + 1);
        let machine = node.as_ref().map_or("slot".into(), ToString::to_string);
        let mut line = label(Tone::Faint, &format!("{machine:.room$} {number}"));
        line.append(&Styled::new(Tone::Name, busy.packet.as_str()).fitted(id_columns));
        line.add(Tone::Faint, &format!("  attempt {}  ", busy.attempt));

        let cost = busy.usage.cost_usd.map(dollars).unwrap_or_default();
        let figures = format!(" {:>6} {cost:>7}", span(busy.started, self.now));
        let doing = Styled::new(Tone::Plain, &one_line(&busy.doing, MAX_LINE_COLUMNS));
        match columns.checked_sub(line.columns() + figures.len()) {
            Some(room @ MIN_ACTIVITY_COLUMNS..) => {
                line.append(&doing.fitted(room)).add(Tone::Faint, &figures)
            }
            _ => line.append(&doing),
        };
        line
    }

    fn totals(&self, usage: &Usage) -> Styled {
        let State { worklist, session, .. } = self.state;
        let packets = |wanted: fn(&Phase) -> bool| {
            worklist
                .planned()
                .filter(|p| !p.retired && p.phase != Phase::Replaced && wanted(&p.phase))
                .count()
        };
        let mut line = label(Tone::Strong, &span(self.began, self.now));
        let progress = match packets(|_| true) {
            0 => "waiting for an answer".to_owned(),
            all => format!("{}/{all} landed", packets(Phase::is_landed)),
        };
        line.add(Tone::Strong, &progress);
        if let Some(spent) = known_price(usage) {
            line.plain(&format!(", {spent}"));
        }
        for (tone, number, what) in [
            (Tone::Plain, packets(Phase::is_pending), "queued"),
            (Tone::Attention, packets(|p| matches!(p, Phase::Waiting { .. })), "waiting for you"),
            (Tone::Bad, packets(|p| matches!(p, Phase::Failed { .. })), "failed"),
            (Tone::Faint, packets(|p| matches!(p, Phase::Skipped { .. })), "skipped"),
        ] {
            if number > 0 {
                line.plain(", ").add(tone, &format!("{number} {what}"));
            }
        }
        for pause in session.pauses.iter().filter_map(|(agent, pause)| self.paused(agent, pause)) {
            line.plain(", ").add(Tone::Attention, &pause);
        }
        line
    }

    fn paused(&self, agent: &str, pause: &Pause) -> Option<String> {
        match pause.until {
            None => Some(format!("{agent} needs you")),
            Some(until) if until <= self.now => None,
            Some(until) => Some(format!("{agent} paused for {}", span(self.now, until))),
        }
    }
}

pub fn running_line(command: &RunningCommand, now: Timestamp) -> Styled {
    let mut line = label(Tone::Faint, "running");
    line.plain(&command.describe(now));
    line
}

/// Renders the first column, which has the same width in the log.
pub fn label(tone: Tone, text: &str) -> Styled {
    Styled::new(tone, &format!("{text:>LABEL_COLUMNS$} "))
}

/// Formats a duration in whole seconds, or in minutes from an hour up, so that a quiet board is
/// seldom redrawn.
fn span(from: Timestamp, to: Timestamp) -> String {
    let seconds = u64::try_from(to.duration_since(from).as_secs()).unwrap_or(0);
    let shown = if seconds < 3600 { seconds } else { seconds - seconds % 60 };
    format_duration(Duration::from_secs(shown))
}
