//! Checks the sandbox and the free disk space.

use camino::Utf8Path;
use dualloop_core::config::SandboxMode;
use dualloop_core::text::size;

use super::{Health, Observation};
use crate::git::Repo;
use crate::sandbox;
use crate::store::layout::Layout;
use crate::sys::disk;
use crate::sys::places::user_state;

pub(super) fn sandbox(mode: SandboxMode, repo: Option<&Repo>) -> Observation {
    const SUBJECT: &str = "sandbox";
    match (sandbox::validate(mode), sandbox::level(mode)) {
        (Err(error), _) => Observation::of_error(SUBJECT, &error),
        (Ok(Some(warning)), _) => Health::Warning
            .of(SUBJECT, warning)
            .remedy("Use Linux with Landlock turned on, or run dualloop in a container."),
        (Ok(None), Some(level)) => {
            let layout = repo.and_then(|repo| Layout::new(repo).ok());
            let folder = layout.map(|it| it.checkouts()).or_else(|| user_state().ok());
            Health::Ok.of(SUBJECT, match sandbox::probe_namespaces(&folder.unwrap_or_default()) {
                Ok(()) => format!("{level}, with namespaces: a private /tmp, and your caches warm"),
                Err(cause) => format!("{level} alone: /tmp is closed, and caches start cold\nThere is no namespace: {cause}"),
            })
        }
        (Ok(None), None) => Health::Warning
            .of(SUBJECT, "it is turned off, so workers and checks can write whatever you can")
            .remedy("Remove `mode = \"off\"` under `[sandbox]`."),
    }
}

/// Reports on the disk with the least free space, of those that a run writes to.
pub(super) fn disk(repo: Option<&Repo>, folder: &Utf8Path) -> Observation {
    const SUBJECT: &str = "disk";
    let layout = match repo.map(Layout::new).transpose() {
        Ok(layout) => layout,
        Err(error) => return Observation::of_error(SUBJECT, &error),
    };
    let places = layout.as_ref().map_or(vec![folder], |layout| layout.disks().into());
    let measured = places.into_iter().filter_map(|path| Some((disk::free_bytes(path)?, path)));
    let Some((bytes, path)) = measured.min() else {
        return Health::Note.of(SUBJECT, "the file system does not say how much is free");
    };
    let message = format!("{} free for {path}", size(bytes));
    if bytes >= disk::LOW_SPACE_BYTES {
        return Health::Ok.of(SUBJECT, message);
    }
    let health = if disk::is_full(path) { Health::Problem } else { Health::Warning };
    health.of(SUBJECT, message).remedy(
        "Each slot holds a checkout and its build. Make room, as with `dualloop clean`, or point \
         XDG_STATE_HOME and TMPDIR to a larger disk.",
    )
}
