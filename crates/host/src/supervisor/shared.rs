//! What the effects of one session share.

use std::sync::Arc;

use dualloop_core::run::event::Target;
use dualloop_core::run::state::State;

use crate::attempt;
use crate::checkout::CheckoutConfig;
use crate::checks::{Checks, TrustedNodes};
use crate::queue::QueueContext;
use crate::remote::{Fleet, Trusted};
use crate::store::project::Project;
use crate::store::run::Run;
use crate::sys::error::Result;
use crate::sys::process::Cancel;

/// Each effect is given only the parts that it uses.
pub(super) struct Shared {
    pub(super) project: Arc<Project>,
    pub(super) run: Arc<Run>,
    pub(super) checks: Checks,
    /// Set if the session uses nodes.
    pub(super) fleet: Option<Arc<Fleet>>,
}

impl Shared {
    pub(super) fn new(project: Project, state: &State) -> Result<Self> {
        let run = Arc::new(Run::of(state, project.repo.root()));
        let project = Arc::new(project);
        let (Project { repo, layout, settings }, base) = (&*project, &state.branch.base);
        let branch = match &state.target {
            Target::Branch(name) => name,
            Target::DetachedHead => "main",
        };
        // Only this machine has the plan's file, so nodes are not told to hide it.
        let mut local = settings.clone();
        if !state.plan.hidden_checks.is_empty() {
            local.sandbox.hidden.extend(state.source.clone());
        }
        let mut config = CheckoutConfig::new(repo, layout, &local, branch, Cancel::default())?;
        config.reporter = Arc::clone(&run.reporter);
        if !run.rules.watches_checkout {
            config.hide_refs_after(repo, base)?;
        }
        config.move_base(base);
        let fleet =
            Fleet::for_session(repo, layout, settings, state, &config, branch)?.map(Arc::new);
        let policy = &state.session.policy;
        let trusted = fleet.clone().zip(policy.nodes.clone().filter(|it| !it.trusted.is_empty()));
        let trusted = trusted.map(|(fleet, policy)| -> Arc<dyn TrustedNodes> {
            Arc::new(Trusted {
                project: Arc::clone(&project),
                run: Arc::clone(&run),
                fleet,
                policy,
            })
        });
        let hidden = state.plan.hidden_checks.clone();
        let checks = Checks::new(&project, config, hidden, policy.checkouts, trusted);
        Ok(Self { project, run, checks, fleet })
    }

    pub(super) fn take_notices(&self) -> Vec<String> {
        let of_fleet = self.fleet.as_deref().map(Fleet::take_notices).unwrap_or_default();
        [of_fleet, self.run.reporter.take_notices()].concat()
    }

    pub(super) fn for_attempts(&self) -> attempt::AttemptContext<'_> {
        let Self { project, run, checks, fleet } = self;
        attempt::AttemptContext { project, run, checks, fleet: fleet.as_deref() }
    }

    pub(super) fn for_queue(&self) -> QueueContext<'_> {
        QueueContext { project: &self.project, run: &self.run, checks: &self.checks }
    }
}
