//! `show`: everything about one packet.

use dualloop_core::run::state::{Attempt, PacketProgress, Phase, State};
use dualloop_core::text::list_some;
use dualloop_core::view::PacketView;
use dualloop_core::view::history::versions;
use dualloop_host::store::layout::Layout;
use dualloop_host::{Repo, Result, runs};
use jiff::Timestamp;

use super::repo_here;
use crate::cli::WhichPacket;
use crate::exit::Exit;
use crate::term::{self, Styled, Tone};

pub fn show(WhichPacket { id, run }: &WhichPacket, diff: bool) -> Result<Exit> {
    let repo = repo_here()?;
    let (layout, state, packet) = runs::with_packet(&repo, run.id(), id)?;
    let progress = &state.worklist[packet];
    if diff {
        print_patch(&repo, progress)?;
    } else {
        term::print(&describe(&layout, &state, progress));
    }
    Ok(Exit::Success)
}

fn print_patch(repo: &Repo, progress: &PacketProgress) -> Result<()> {
    if let Phase::Landed { commit, .. } = &progress.phase {
        term::print_bytes(&repo.patch(&format!("{commit}^"), commit.as_str())?);
    } else if let Some(work) = progress.attempts.iter().rev().find_map(Attempt::snapshot) {
        term::print_bytes(&repo.patch(work.base.as_str(), work.commit.as_str())?);
    } else {
        term::info(&format!("No attempt of `{}` has ended yet.", progress.packet.id));
    }
    Ok(())
}

fn describe(layout: &Layout, state: &State, progress: &PacketProgress) -> Styled {
    let view = PacketView::new(state, progress, Timestamp::now());
    let mut text = Styled::default();
    text.add(Tone::Name, view.id.as_str()).plain(&format!(": {}\n", view.title));
    text.add(Tone::of_state(view.state), &view.state.to_string());
    let commit = view.commit.map(|commit| format!("as {commit}"));
    text.plain(&format!(" {}\n", commit.or(view.reason).unwrap_or_default()));
    if !view.took.is_empty() {
        text.add(Tone::Faint, "took ").plain(&format!("{}\n", list_some(&view.took, 50)));
    }
    for version in versions(state, progress) {
        list_attempts(&mut text, layout, state, version);
        if version.number != progress.number {
            text.plain("\n").append(&term::calls::rewrite_notice(version));
        }
    }
    text
}

fn list_attempts(text: &mut Styled, layout: &Layout, state: &State, progress: &PacketProgress) {
    for attempt in progress.calls() {
        text.plain("\n").append(&term::calls::heading(attempt));
        let path = |path: camino::Utf8PathBuf| path.exists().then(|| path.into_string());
        let (run, packet) = (&state.run, progress.number);
        for (label, value) in [
            ("ended", Some(attempt.describe())),
            ("summary", attempt.summary().map(str::to_owned)),
            ("packet", path(layout.packet_sent(run, packet, attempt))),
            ("result", path(layout.result_received(run, packet, attempt))),
            ("logs", path(layout.attempt(run, packet, attempt))),
        ] {
            if let Some(value) = value {
                text.add(Tone::Faint, &format!("  {label:8} ")).plain(&format!("{value}\n"));
            }
        }
        for finding in &attempt.findings {
            text.append(&term::calls::finding(finding));
            for line in finding.evidence.iter().flat_map(|evidence| evidence.lines()) {
                text.add(Tone::Faint, "    | ").plain(&format!("{line}\n"));
            }
        }
    }
}
