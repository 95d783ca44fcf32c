//! Keeps workers and checks from steering the run that they are in.
//!
//! This stops an agent that means well and has dualloop among its tools. It is the sandbox that
//! stops one that writes to the inbox itself. `docs/directing.md` lists the limits.

use camino::Utf8Path;

use crate::checkout::stands_in_for;
use crate::git::Repo;
use crate::sys::error::{Error, Result};
use crate::sys::process::RunTag;

/// What a command has a say over.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Privilege {
    /// It begins or tidies work. In a slot, which is a repository of its own, that is no harm.
    Work,
    Runs,
    /// They reach beyond the machine, so no agent decides on them, whoever it works for.
    Actions,
}

/// Fails if this process works for a run of the repository that holds `folder`.
pub fn refuse(say: Privilege, folder: &Utf8Path) -> Result<()> {
    match say {
        Privilege::Actions if std::env::var_os("DUALLOOP_ROLE").is_some() => Err(Error::Usage(
            "an agent cannot decide on actions (DUALLOOP_ROLE is set). Leave that to the user."
                .into(),
        )),
        _ if works_for(say, folder) => Err(Error::Usage(
            "a worker or a check cannot steer the runs of the repository that it works for. \
             Do your own packet, and ask for anything else in your result."
                .into(),
        )),
        Privilege::Work | Privilege::Runs | Privilege::Actions => Ok(()),
    }
}

fn works_for(say: Privilege, folder: &Utf8Path) -> bool {
    let worn = RunTag::worn();
    // Outside a repository there is nothing to steer, and the command says so itself.
    !worn.is_empty()
        && Repo::discover(folder).is_ok_and(|repo| {
            let original = stands_in_for(&repo).filter(|_| say != Privilege::Work);
            worn.contains(&RunTag::of(original.as_deref().unwrap_or(repo.common_dir())))
        })
}
