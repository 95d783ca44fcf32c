//! Stores the plans that planners have proposed, out of reach of `git status` and `git clean`.

use camino::Utf8PathBuf;
use dualloop_core::base::id::PacketId;
use dualloop_core::plan::Plan;
use jiff::Timestamp;

use super::layout::Layout;
use crate::sys::error::{Doing, Result};
use crate::sys::files;

/// Writes the plan to a new file that is named after its goal, and returns the real path.
pub fn keep(layout: &Layout, plan: &Plan) -> Result<Utf8PathBuf> {
    let goal = plan.goal.as_deref().unwrap_or("list");
    let path = loop {
        let name = PacketId::for_task(goal, &Timestamp::now().to_string());
        let path = layout.plans().join(format!("{name}.toml"));
        if !files::exists(&path) {
            break path;
        }
    };
    files::replace(&path, plan.to_toml())?;
    path.canonicalize_utf8().doing("find", &path)
}
