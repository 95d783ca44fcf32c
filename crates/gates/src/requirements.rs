//! The requirements that a change is verified against.

use std::collections::BTreeSet;

use dualloop_core::config::{Rule, Settings};
use dualloop_core::plan::Allowance;

use crate::check::{Freshness, Suite};
use crate::reports::essence;
use crate::runner::Place;

/// What the report is used for. It decides where the checks run, and how strict they are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Feedback for whoever made the change. The slot must already hold its commit.
    Feedback,
    /// A verdict on a change that may yet be rejected, so its build output is not kept.
    Trial,
    /// The change lands on a branch that is verified again before it is merged.
    Landing,
    /// Like `Landing`, but `setup` runs on this exact tree, so that the merge can reuse the
    /// results.
    LastLanding,
    /// The commit goes onto the user's branch, so no broken check is left for later.
    Merge,
    /// Like `Merge`, for a change that belongs to no run.
    Alone,
}

impl Purpose {
    pub(crate) fn place(self) -> Place {
        if self == Self::Feedback { Place::Slot } else { Place::Clean }
    }

    pub(crate) fn freshness(self) -> Freshness {
        match self {
            Self::Feedback | Self::Trial | Self::Landing => Freshness::Warm,
            Self::LastLanding | Self::Merge | Self::Alone => Freshness::Exact,
        }
    }
}

/// A group of gates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// The suite's checks.
    Checks,
    /// `lint`, and the checks that the author claims.
    Lint,
    /// The same tests must run, and the old tests must pass.
    Tests,
    /// `prove`, suppressions, and what tells the old code from the new.
    Evidence,
    /// The gates that only read the diff.
    Diff,
}

/// What becomes of a check that fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retry {
    /// Unless the base is known to excuse it, verification ends there. Nobody can be blamed yet.
    Never,
    /// It is tried again with no leftovers, and then compared with the base.
    Once,
    /// Like `Once`, but a failure that is cached counts as the first try.
    Only,
}

pub struct Requirements {
    pub purpose: Purpose,
    /// The gates to run.
    pub stages: &'static [Stage],
    pub suite: Suite,
    pub retry: Retry,
    /// If the change only adds tests, the project's checks are not run with the old ones.
    pub postpones_old_tests: bool,
    pub lint: Vec<String>,
    /// Further commands that the change's author says will pass.
    pub claimed: Vec<String>,
    /// If set, one of these checks must fail with the new tests on the old code.
    pub prove: Option<Vec<String>>,
    pub rules: Vec<Rule>,
    pub allow: Vec<Allowance>,
    /// What the change is meant to do. A case that it names is no special case.
    pub task: String,
}

impl Requirements {
    /// Requires every gate, as configured in the project's settings.
    pub fn of_project(settings: &Settings, purpose: Purpose) -> Self {
        Self {
            stages: &[Stage::Checks, Stage::Lint, Stage::Tests, Stage::Evidence, Stage::Diff],
            lint: settings.project.lint.clone(),
            rules: settings.rules.clone(),
            ..Self::of_suite(Suite::of_project(&settings.project), purpose)
        }
    }

    /// Requires only the checks of that suite.
    pub fn of_suite(suite: Suite, purpose: Purpose) -> Self {
        Self {
            purpose,
            stages: &[Stage::Checks],
            suite,
            retry: Retry::Once,
            postpones_old_tests: false,
            lint: Vec::new(),
            claimed: Vec::new(),
            prove: None,
            rules: Vec::new(),
            allow: Vec::new(),
            task: String::new(),
        }
    }

    /// The claimed checks that are not run anyway.
    pub fn further_claims(&self) -> Vec<&String> {
        let anyway = self.suite.commands().chain(self.lint.iter().map(String::as_str));
        let mut seen: BTreeSet<_> = anyway.map(essence).collect();
        self.claimed.iter().filter(|claim| seen.insert(essence(claim))).collect()
    }

    pub(crate) fn allows(&self, allowance: Allowance) -> bool {
        self.allow.contains(&allowance)
    }
}
