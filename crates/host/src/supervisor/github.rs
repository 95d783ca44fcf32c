//! A session's GitHub steps: a check before any worker is paid, and the delivery at its end.

use std::sync::Arc;

use dualloop_core::base::id::{ObjectId, RunId};
use dualloop_core::run::event::{Event, Flags, Halt, Target};
use jiff::Timestamp;

use super::{EventLoop, Supervisor};
use crate::features::github::{self, Destination, PullNews};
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

    /// Reads what has happened to the run's open pull requests. Nothing is recorded yet.
    pub fn read_pulls(&self, run: &RunId) -> Result<PullNews> {
        let state = self.brought_up_to_date(self.load(run)?)?.state;
        github::read_pulls(&self.repo, &state, &self.settings.follow)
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
        if session.policy.without_agents && !self.state.branch.has_work() {
            return Ok(());
        }
        match self.pull_requests() {
            Ok(()) => {}
            Err(error) => self.halt(Halt::Fault(format!(
                "The pull request could not be opened or updated: {error}\nThe work is kept on {}. \
                 `dualloop resume` tries again, and `dualloop resume --merge` merges it here.",
                self.state.branch.name
            ))),
        }
        Ok(())
    }

    fn pull_requests(&mut self) -> Result<()> {
        if !self.state.branch.has_work() || self.state.needs_recheck() {
            if self.state.pulls.all().next().is_none() {
                let notice =
                    "No verified work was on the run's branch, so no pull request was opened.";
                self.record(Event::Noticed { notice: notice.into() });
            }
            return Ok(());
        }
        // Close the session in a copy of the state, so that the summary describes its outcome.
        let mut state = self.state.clone();
        state.apply(Timestamp::now(), &Event::SessionClosed { outcome: state.outcome() });
        let project = Arc::clone(&self.shared.project);
        github::deliver(&project, &state, &mut |event| {
            self.record(event);
            self.save()
        })
    }
}
