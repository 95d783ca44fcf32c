//! `undo`: reverts a merged packet.

use dualloop_core::text::operand;
use dualloop_host::services::undo::{self, RevertError};
use dualloop_host::services::verify::Progress;
use dualloop_host::{Error, Result, runs};

use super::session::install_signal_handlers;
use super::settings_here;
use crate::cli::WhichPacket;
use crate::exit::Exit;
use crate::term::{self, Spinner};

pub fn undo(WhichPacket { id, run }: &WhichPacket) -> Result<Exit> {
    let (repo, settings) = settings_here()?;
    let (layout, state, packet) = runs::with_packet(&repo, run.id(), id)?;
    let (progress, target) = (&state.worklist[packet], &state.target);
    if !progress.is_merged() {
        let advice = match progress.is_wanted() && !progress.phase.is_given_up() {
            true => format!("`dualloop drop {}` takes it out of the run", operand(id)),
            false => format!("See `dualloop show {}`", operand(id)),
        };
        return Err(Error::Usage(format!("`{id}` is not merged into {target}. {advice}.")));
    }
    let undone = {
        let (mut spinner, signalled) = (Spinner::new(), install_signal_handlers()?);
        let progress = Progress { show: &mut |doing| spinner.show(doing), signalled };
        undo::undo(repo, &settings, (&layout, &state, packet), progress)?
    };
    let (exit, cause) = match undone {
        Ok(commit) => {
            term::info(&format!("Reverted `{id}`. {target} is at {}.", commit.short()));
            return Ok(Exit::Success);
        }
        Err(RevertError::Failed(cause)) => (Exit::Failure, cause),
        Err(RevertError::Refused(cause)) => (Exit::Waiting, cause),
    };
    term::error(&format!("`{id}` was not reverted. {cause}"));
    Ok(exit)
}
