//! Renders a run's summary, at its end and for `status`.

use dualloop_core::base::id::RunId;
use dualloop_core::base::money::cost;
use dualloop_core::learning::friction::Escalation;
use dualloop_core::text::{count, one_line};
use dualloop_core::view::summary::headline;
use dualloop_core::view::{PacketState, PacketView, RunState, RunView};
use dualloop_host::features::lessons::with_escalations;
use dualloop_host::store::layout::Layout;
use jiff::Timestamp;

use super::{Styled, Tone};

/// The most packets in the closing report, so that it does not scroll off the screen.
const LISTED_AT_CLOSE: usize = 30;

pub fn closing(run: &RunId, view: RunView, layout: &Layout) -> Styled {
    let view = with_escalations(layout, view);
    let mut text = Styled::default();
    heading(text.plain("\n"), &view);
    let mut undone: Vec<_> = view
        .packets
        .iter()
        .filter(|p| p.state != PacketState::Done && p.replaced_by.is_empty())
        .collect();
    // Packets that never started come last.
    undone.sort_by_key(|packet| packet.dispatches == 0);
    table(&mut text, &undone[..undone.len().min(LISTED_AT_CLOSE)]);
    if undone.len() > LISTED_AT_CLOSE {
        text.plain(&format!(
            "  and {} more: see `dualloop status`\n",
            undone.len() - LISTED_AT_CLOSE
        ));
    }
    text.add(Tone::Faint, &format!("Summary: {}\n", layout.summary(run)));
    advice(&mut text, &view);
    text
}

pub fn status(view: &RunView) -> Styled {
    let mut text = Styled::default();
    if let Some(run) = &view.run {
        text.add(Tone::Faint, &format!("Run {run}\n"));
    }
    heading(&mut text, view);
    table(&mut text, &view.packets.iter().collect::<Vec<_>>());
    for command in &view.running {
        text.add(Tone::Faint, "running ")
            .plain(&format!("{}\n", command.describe(Timestamp::now())));
    }
    for node in &view.nodes {
        text.add(Tone::Faint, "node ").plain(&format!("{node}\n"));
    }
    for notice in &view.notices {
        text.add(Tone::Attention, "note: ").plain(&format!("{notice}\n"));
    }
    text.append(&super::actions::table(&view.actions));
    advice(&mut text, view);
    text
}

pub fn packet(view: &PacketView) -> Styled {
    let mut text = Styled::default();
    table(&mut text, &[view]);
    text
}

fn heading(text: &mut Styled, view: &RunView) {
    let Some(run_state) = view.state else { return };
    let tone = match run_state {
        RunState::Running => Tone::Strong,
        RunState::Done => Tone::Good,
        RunState::Failed => Tone::Bad,
        RunState::Waiting | RunState::Stopped => Tone::Attention,
    };
    text.add(tone, &format!("{run_state}: ")).plain(&headline(view));
    if view.usage.cost_usd.is_some() || view.usage.input_tokens > 0 {
        text.plain(&format!("; {}", cost(&view.usage)));
    }
    text.plain("\n");
    if let Some(reason) = &view.reason {
        text.plain(&format!("{}\n", reason.trim_end()));
    }
}

fn table(text: &mut Styled, packets: &[&PacketView]) {
    let width =
        packets.iter().map(|packet| packet.id.as_str().chars().count()).max().unwrap_or(0).min(32);
    let state_width = packets.iter().map(|p| p.state.to_string().len()).max().unwrap_or(0);
    for packet in packets {
        let detail = match (&packet.commit, &packet.reason) {
            (Some(commit), _) if packet.attempts > 1 => {
                format!(
                    "{} {} ({})",
                    commit.short(),
                    packet.title,
                    count(packet.attempts, "attempt")
                )
            }
            (Some(commit), _) => format!("{} {}", commit.short(), packet.title),
            (None, Some(reason)) => one_line(reason, 1_000),
            (None, None) => packet.title.clone(),
        };
        text.add(Tone::Name, &format!("  {:width$}", packet.id));
        text.add(Tone::of_state(packet.state), &format!("  {:state_width$}", packet.state));
        text.plain(&format!("  {detail}\n"));
        for line in packet.offer.iter().flat_map(|offer| offer.details.lines()) {
            let tone = match line.split_once(' ') {
                Some(("-", _)) => Tone::Bad,
                Some(("+", _)) => Tone::Good,
                _ => Tone::Faint,
            };
            text.add(tone, &format!("      {line}\n"));
        }
    }
}

fn advice(text: &mut Styled, view: &RunView) {
    escalations(text, &view.escalations);
    let steps: Vec<_> =
        view.next.iter().map(|step| (&step.command, step.purpose.as_str())).collect();
    commands(text, "Next:", &steps);
}

pub fn escalations(text: &mut Styled, escalations: &[Escalation]) {
    for escalation in escalations {
        text.add(Tone::Attention, "escalated: ").plain(&format!("{escalation}\n"));
    }
    if !escalations.is_empty() {
        text.plain("Try `dualloop improve`, or `dualloop lessons resolve ID` if it is fixed.\n");
    }
}

/// Appends a heading and a list of commands, each with its purpose. Adds nothing if there are none.
pub fn commands(text: &mut Styled, heading: &str, steps: &[(impl AsRef<str>, &str)]) {
    let widths = steps.iter().map(|(command, _)| command.as_ref().chars().count());
    let Some(width) = widths.max() else { return };
    text.plain(&format!("\n{heading}\n"));
    for (command, purpose) in steps {
        text.add(Tone::Strong, &format!("  {:width$}", command.as_ref()));
        text.plain(&format!("  {purpose}\n"));
    }
}
