//! The change that was last proposed. It is saved, so that deciding later costs nothing.

use std::io::ErrorKind;

use dualloop_core::base::agent::Usage;
use dualloop_core::base::path::RepoPath;
use dualloop_core::improve::Pair;
use dualloop_core::learning::friction::Escalation;
use dualloop_core::run::guidance::GuidanceChange;
use serde::{Deserialize, Serialize};

use super::Skipped;
use crate::features::lessons;
use crate::git::Repo;
use crate::store::layout::Layout;
use crate::sys::error::{Doing, Error, Result};
use crate::sys::files;

const FILE: &str = "improvement.json";

#[derive(Debug, Serialize, Deserialize)]
pub struct Proposal {
    pub file: RepoPath,
    pub change: GuidanceChange,
    pub diff: String,
    /// What the planner was shown.
    pub escalations: Vec<Escalation>,
    pub pairs: Vec<Pair>,
    pub skipped: Skipped,
    /// The usage of the planner and of every replay, including those of pairs that were not
    /// completed.
    pub spent: Usage,
}

impl Proposal {
    pub fn save(&self, layout: &Layout) -> Result<()> {
        files::replace_json(&layout.shared(FILE), self)
    }

    pub fn saved(layout: &Layout) -> Result<Self> {
        let (path, remedy) = (layout.shared(FILE), "`dualloop improve` makes one");
        if !files::exists(&path) {
            return Err(Error::Usage(format!("there is no proposal to keep. {remedy}.")));
        }
        serde_json::from_slice(&std::fs::read(&path).doing("read", &path)?).map_err(|error| {
            Error::Usage(format!("the proposal in {path} is damaged ({error}). {remedy} anew."))
        })
    }

    pub fn discard(layout: &Layout) -> Result<()> {
        files::remove(layout.shared(FILE))
    }

    /// Applies the change to the file as the user has it now, so that their own edits stay.
    pub fn keep(&self, repo: &Repo, layout: &Layout) -> Result<()> {
        let (file, path) = (&self.file, repo.root().join(self.file.as_str()));
        let refuse = |cause: &str| {
            Error::Usage(format!(
                "{file} {cause}. Make the change by hand:\n{}",
                self.diff.trim_end()
            ))
        };
        if path.is_symlink() {
            return Err(refuse("is a link"));
        }
        let now = match std::fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Err(error) if error.kind() == ErrorKind::InvalidData => {
                return Err(refuse("is not UTF-8"));
            }
            text => Some(text.doing("read", &path)?),
        };
        let changed = self.change.apply(now.as_deref().unwrap_or_default());
        let changed = changed.ok_or_else(|| refuse("has been edited where the change goes"))?;
        match now {
            Some(_) => files::replace_durably(&path, changed.as_bytes())?,
            None => files::replace(&path, changed)?,
        }
        for escalation in &self.escalations {
            lessons::resolve_friction(layout, &escalation.id)?;
        }
        Self::discard(layout)
    }
}
