//! What is remembered of the checks that ran in the clean checkout.

use std::collections::{BTreeMap, BTreeSet};

use dualloop_core::base::id::ObjectId;

use super::{Check, CommandOutput};

/// How close a checkout is to a fresh clone. Each level includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Freshness {
    /// It holds only what accepted commits built.
    Rough,
    /// Nothing in it was built from a file that is gone, or by an older recipe.
    Warm,
    /// `setup` has run on this very tree.
    Exact,
    /// It has no build output, other than of tools that notice every change.
    Cold,
}

/// Everything on which a check's result depends.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CheckKey {
    pub tree: ObjectId,
    pub check: Check,
    /// A digest of what its commands stand for, since a hidden check is known only by its name.
    pub real_commands: String,
    /// The commit at which git showed the target branch.
    pub target: Option<ObjectId>,
    /// A digest of `setup`, the `copy` files, the sandbox, the timeout and the environment.
    pub conditions: String,
}

/// A check's result, and how far it can be trusted.
#[derive(Clone)]
pub(crate) struct Cached {
    pub(crate) output: CommandOutput,
    pub(crate) freshness: Freshness,
    /// If it failed: neither leftovers nor chance are the cause, so it may excuse a change.
    pub(crate) is_confirmed: bool,
}

/// The commit for which the clean checkout was last prepared, and what has run there since.
pub(crate) struct Prepared {
    pub(crate) commit: ObjectId,
    pub(crate) freshness: Freshness,
    pub(crate) has_run: BTreeSet<String>,
}

/// What one verification leaves for the next. The runner keeps it, and only this crate reads it.
#[derive(Default)]
pub struct Memory {
    pub(crate) cache: BTreeMap<CheckKey, Cached>,
    pub(crate) prepared: Option<Prepared>,
    /// The project's checks that are known to be broken. Their failure is left to a change that
    /// requires them, or to the verification before the merge.
    pub(crate) to_be_fixed: BTreeSet<String>,
    /// By command, the commit at which each check last passed.
    pub(crate) passes: BTreeMap<String, (ObjectId, Check)>,
}

impl Memory {
    /// The results that differ from that key in their conditions at most.
    pub(crate) fn under_any_conditions(&self, key: CheckKey) -> impl Iterator<Item = &Cached> {
        let first = CheckKey { conditions: String::new(), ..key };
        let from = self.cache.range(first.clone()..);
        let alike = from.take_while(move |(key, _)| {
            CheckKey { conditions: String::new(), ..(*key).clone() } == first
        });
        alike.map(|(_, cached)| cached)
    }
}
