//! Reverts a merged commit on the user's branch, once the result has passed the project's checks.

use dualloop_core::base::id::ObjectId;
use dualloop_core::text::{code, list_some};

use super::merge::{self, MergeError};
use super::{QueueContext, bookkeeping, part};
use crate::git::RefEdit;
use crate::sys::error::Result;

/// How often the revert is made again because the branch has moved while it was checked.
const TRIES: usize = 3;

/// Why a commit was not reverted.
pub enum RevertError {
    /// It conflicts with later work, or the checks fail without it.
    Failed(String),
    /// The user has to do something first.
    Refused(String),
}

impl QueueContext<'_> {
    /// Returns the revert's commit. `base` is a commit that the target holds.
    pub(crate) fn revert(
        &self,
        commit: &ObjectId,
        base: &ObjectId,
    ) -> Result<Result<ObjectId, RevertError>> {
        let reverted = self.try_to_revert(commit, base);
        // A leftover ref does no harm.
        _ = self.project.repo.edit_refs([RefEdit::Delete(self.run.refs.revert())]);
        reverted
    }

    fn try_to_revert(
        &self,
        commit: &ObjectId,
        base: &ObjectId,
    ) -> Result<Result<ObjectId, RevertError>> {
        let (repo, settings) = (&self.project.repo, &self.project.settings);
        let reverse = repo.reversal(commit)?;
        let subject = repo.message(commit)?.lines().next().unwrap_or_default().to_owned();
        let message = format!("Revert \"{subject}\"\n\nThis reverts commit {commit}.\n");
        let trailers: String =
            settings.project.trailers.iter().map(|it| format!("\n{it}")).collect();
        let message = format!("{}\n", (message + &trailers).trim_end());
        for _ in 0..TRIES {
            let head = match merge::locate(self, base)? {
                Ok(located) => located.head,
                Err(reason) => return Ok(Err(RevertError::Refused(reason))),
            };
            let picked = repo.pick_work(&reverse, &head, &settings.project.shared)?;
            if !picked.conflicts.is_empty() {
                return Ok(Err(RevertError::Failed(format!(
                    "Later commits have changed the same lines of {}. Undo those first, or have it \
                     taken out with `dualloop add`.",
                    list_some(picked.conflicts.iter().map(|path| code(path)), 10)
                ))));
            }
            self.checks.config.move_base(&head);
            let message = bookkeeping::conform(self, &picked.tree, &head, message.clone())?;
            let revert = repo.commit_as_user(&picked.tree, &head, &message)?;
            repo.keep(&self.run.refs.revert(), &revert, &head)?;
            let verified = match part::verify(self, (&head, &revert), [].iter(), &[])? {
                Ok(verified) => verified,
                Err(cause) => return Ok(Err(RevertError::Failed(cause))),
            };
            match merge::at_once(self, &head, &verified)? {
                Ok(()) => return Ok(Ok(revert)),
                Err(MergeError::Refused(reason)) => return Ok(Err(RevertError::Refused(reason))),
                Err(MergeError::Overtaken) => {}
            }
        }
        Ok(Err(RevertError::Refused(format!("{} keeps moving. Try again.", self.run.target))))
    }
}
