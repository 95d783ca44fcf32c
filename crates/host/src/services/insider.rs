//! Keeps workers and checks from steering the run that they are in.
//!
//! This stops an agent that means well and has dualloop among its tools. It is the sandbox that
//! stops one that writes to the inbox itself. `docs/directing.md` lists the limits.

use camino::Utf8Path;

use crate::checkout::stands_in_for;
use crate::git::Repo;
use crate::sys::error::{Error, Result};
use crate::sys::process::Badge;

/// What a command has a say over.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Say {
    /// It begins or tidies work. In a slot, which is a repository of its own, that is no harm.
    Work,
    Runs,
    /// They reach beyond the machine, so no agent decides on them, whoever it works for.
    Actions,
}

/// Fails if this process works for a run of the repository that holds `folder`.
pub fn refuse(say: Say, folder: &Utf8Path) -> Result<()> {
    match say {
        Say::Actions if std::env::var_os("DUALLOOP_ROLE").is_some() => Err(Error::SetUp(
            "an agent cannot decide on actions (DUALLOOP_ROLE is set). Leave that to the user."
                .into(),
        )),
        _ if works_for(say, folder) => Err(Error::SetUp(
            "a worker or a check cannot steer the runs of the repository that it works for. \
             Do your own packet, and ask for anything else in your result."
                .into(),
        )),
        Say::Work | Say::Runs | Say::Actions => Ok(()),
    }
}

fn works_for(say: Say, folder: &Utf8Path) -> bool {
    let worn = Badge::worn();
    // Outside a repository there is nothing to steer, and the command says so itself.
    !worn.is_empty()
        && Repo::discover(folder).is_ok_and(|repo| {
            let original = stands_in_for(&repo).filter(|_| say != Say::Work);
            worn.contains(&Badge::of(original.as_deref().unwrap_or(repo.common_dir())))
        })
}
