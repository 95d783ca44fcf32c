//! Keeps workers and checks from steering the run that they are in.
//!
//! This stops a well-meaning agent that has dualloop among its tools. Only the sandbox stops one
//! that writes to the inbox directly. `docs/directing.md` lists the limits.

use camino::Utf8Path;

use crate::checkout::stands_in_for;
use crate::git::Repo;
use crate::sys::error::{Error, Result};
use crate::sys::process::RunTag;

/// What a command can control.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Privilege {
    /// It starts or cleans up work. That is harmless in a slot, which is a repository of its own.
    Work,
    Runs,
    /// It decides on actions. They have effects beyond this machine, so no agent may do that,
    /// whichever run it belongs to.
    Actions,
}

/// Fails if this process works for a run of the repository that holds `folder`.
pub fn refuse(privilege: Privilege, folder: &Utf8Path) -> Result<()> {
    match privilege {
        Privilege::Actions if std::env::var_os("DUALLOOP_ROLE").is_some() => Err(Error::Usage(
            "an agent cannot decide on actions (DUALLOOP_ROLE is set). Leave that to the user."
                .into(),
        )),
        _ if works_for(privilege, folder) => Err(Error::Usage(
            "a worker or a check cannot steer the runs of the repository that it works for. \
             Do your own packet, and ask for anything else in your result."
                .into(),
        )),
        Privilege::Work | Privilege::Runs | Privilege::Actions => Ok(()),
    }
}

fn works_for(privilege: Privilege, folder: &Utf8Path) -> bool {
    let tags = RunTag::inherited();
    // Outside a repository there is nothing to steer, and the command says so itself.
    !tags.is_empty()
        && Repo::discover(folder).is_ok_and(|repo| {
            let original = stands_in_for(&repo).filter(|_| privilege != Privilege::Work);
            tags.contains(&RunTag::of(original.as_deref().unwrap_or(repo.common_dir())))
        })
}
