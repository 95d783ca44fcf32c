//! A session's GitHub steps: a check before any worker is paid, and the delivery at its end.

use dualloop_core::base::id::ObjectId;
use dualloop_core::run::event::{Event, Flags, Halt, Target};
use jiff::Timestamp;

use super::{EventLoop, Supervisor};
use crate::features::github::{self, Destination};
use crate::runs::reconcile;
use crate::store::project::Project;
use crate::sys::error::{Error, Result};

impl Supervisor {
    /// Fails if `--pr` could not work. Returns a warning, if there is one.
    pub(super) fn validate_pull_request(
        &self,
        flags: &Flags,
        target: &Target,
        head: &ObjectId,
    ) -> Result<Option<String>> {
        if !flags.pr {
            return Ok(None);
        }
        if self.settings.actions.get("pr").is_some_and(|pr| pr.on_host || !pr.command.is_empty()) {
            return Err(Error::Settings(
                "--pr runs git and gh itself, here, so it cannot follow `[actions.pr]`. Give that \
                 action another name, or use --no-merge."
                    .into(),
            ));
        }
        Destination::find(&self.repo, target)?.unpushed(&self.repo, head)
    }
}

impl EventLoop<'_> {
    pub(super) fn deliver_to_github(&mut self) -> Result<()> {
        // The user may have reverted merged work since the run last looked.
        if !self.state.session.is_cut_short() {
            let found = reconcile::since_base(&self.shared.project.repo, &self.state)?;
            found.into_iter().for_each(|event| self.record(event));
        }
        let Project { layout, settings, .. } = &*self.shared.project;
        github::request_closings(layout, settings, &self.state)?;
        let session = &self.state.session;
        if !session.flags.pr || session.is_cut_short() || !self.state.rules.lands {
            return Ok(());
        }
        match self.pull_request() {
            Ok(notice) => self.record(Event::Noticed { notice }),
            Err(error) => self.halt(Halt::Fault(format!(
                "The pull request could not be opened or updated: {error}\nThe work is kept on {}. \
                 `dualloop resume` tries again, and `dualloop resume --merge` merges it here.",
                self.state.branch.name
            ))),
        }
        Ok(())
    }

    fn pull_request(&self) -> Result<String> {
        if !self.state.branch.has_work() || self.state.needs_recheck() {
            return Ok(
                "No verified work was on the run's branch, so no pull request was opened.".into()
            );
        }
        // Close the session in a copy of the state, so that the summary describes its outcome.
        let mut state = self.state.clone();
        state.apply(Timestamp::now(), &Event::SessionClosed { outcome: state.outcome() });
        let Project { repo, layout, .. } = &*self.shared.project;
        let address = github::deliver(repo, layout, &state)?;
        Ok(format!("Commit {} is in the pull request {address}", state.branch.tip().short()))
    }
}
