//! The cache of check results from the clean checkout.

use std::collections::{BTreeMap, BTreeSet};

use dualloop_core::base::id::ObjectId;
use serde::{Deserialize, Serialize};

use super::{Check, CommandOutput};

/// How close a checkout is to a fresh clone. Each level includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Freshness {
    /// It holds only output built from accepted commits, which may be out of date.
    Any,
    /// It holds nothing that was built from a deleted file or by an older recipe.
    Warm,
    /// `setup` has run on this exact tree.
    Exact,
    /// It has no build output, except from tools that detect every change.
    Cold,
}

/// Everything on which a check's result depends.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CheckKey {
    pub tree: ObjectId,
    pub check: Check,
    /// A digest of the real commands, since `check` holds only the name of a hidden check.
    pub real_commands: String,
    /// The commit that the target branch pointed to in the checkout.
    pub target: Option<ObjectId>,
    /// A digest of `setup`, the `copy` files, the sandbox, the timeout and the environment.
    pub conditions: String,
}

/// A check's result, and how far it can be trusted.
#[derive(Clone)]
pub(crate) struct Cached {
    pub(crate) output: CommandOutput,
    pub(crate) freshness: Freshness,
    pub(crate) standing: Standing,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Standing {
    /// A pass that an earlier session stored. It is no ground for a finding.
    Recalled,
    Seen,
    /// A pass that came at a second try.
    Flaky,
    /// A failure that neither leftover files nor flakiness caused, so it may excuse the same failure
    /// in a change.
    Confirmed,
}

/// The commit for which the clean checkout was last prepared, and what has run there since.
pub struct Prepared {
    pub commit: ObjectId,
    pub(crate) freshness: Freshness,
    pub(crate) has_run: BTreeSet<String>,
}

/// The state that is kept between verifications. The runner stores it; only this crate reads it.
#[derive(Default)]
pub struct CheckHistory {
    pub(crate) cache: BTreeMap<CheckKey, Cached>,
    /// The project's checks that are known to be broken. Their failure is left to a change that
    /// requires them, or to the verification before the merge.
    pub(crate) known_broken: BTreeSet<String>,
    /// By command, the commit at which each check last passed.
    pub(crate) passes: BTreeMap<String, (ObjectId, Check)>,
}

impl CheckHistory {
    /// The cached results that match `key` in everything but `conditions`.
    pub(crate) fn under_any_conditions(&self, key: CheckKey) -> impl Iterator<Item = &Cached> {
        let first = CheckKey { conditions: String::new(), ..key };
        let from = self.cache.range(first.clone()..);
        let matching = from.take_while(move |(key, _)| {
            CheckKey { conditions: String::new(), ..(*key).clone() } == first
        });
        matching.map(|(_, cached)| cached)
    }
}
