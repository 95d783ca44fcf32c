//! Deletes the refs of earlier runs whose commits are merged into the user's branch.

use std::collections::{BTreeMap, BTreeSet};

use dualloop_core::run::event::Target;

use crate::git::{RefEdit, Repo, RunRefs};
use crate::store::journal::ListedRun;
use crate::sys::error::Result;

const OUR_PREFIXES: [&str; 3] =
    ["refs/dualloop", "refs/heads/dualloop", "refs/heads/dualloop-runs"];

#[derive(Default)]
pub struct Pruned {
    /// How many run branches were deleted.
    pub branches: usize,
    pub kept_branches: Vec<(String, KeptBranch)>,
    /// How many attempts keep their refs.
    pub kept_attempts: usize,
}

#[derive(Clone, Copy)]
pub enum KeptBranch {
    Unmerged,
    CheckedOut,
}

/// Deletes the merged refs of `runs`, and of no others: a linked worktree's runs share the refs,
/// but not the journal.
pub(super) fn prune(repo: &Repo, runs: &[ListedRun], pruned: &mut Pruned) -> Result<()> {
    let mut obsolete = Vec::new();
    let all = if runs.is_empty() { Vec::new() } else { repo.refs(&OUR_PREFIXES)? };
    let mut merged_by_target = BTreeMap::new();
    for ListedRun { origin, unfinished } in runs {
        let refs = RunRefs::new(&origin.run);
        let helpers = [refs.published(), refs.candidate(), refs.rebuilt(), refs.ticked()];
        let target = match &origin.target {
            Target::Branch(name) => format!("refs/heads/{name}"),
            Target::DetachedHead => "HEAD".into(),
        };
        for found in all.iter().filter(|found| found.name.contains(origin.run.as_str())) {
            if !merged_by_target.contains_key(&target) {
                merged_by_target.insert(target.clone(), merged_into(repo, &target)?);
            }
            let is_merged = merged_by_target.get(&target).is_some_and(|m| m.contains(&found.name));
            match found.name.strip_prefix("refs/heads/") {
                Some(branch) if branch.trim_end_matches('+') != origin.branch => {}
                Some(branch) if found.worktree.is_some() || repo.is_being_rebased(branch) => {
                    pruned.kept_branches.push((branch.into(), KeptBranch::CheckedOut));
                }
                Some(branch) if !is_merged => {
                    pruned.kept_branches.push((branch.into(), KeptBranch::Unmerged));
                }
                Some(_) => {
                    pruned.branches += 1;
                    obsolete.push(found.name.clone());
                }
                None if helpers.contains(&found.name) || found.name == refs.pushed(&found.id) => {
                    obsolete.extend((is_merged && !unfinished).then(|| found.name.clone()));
                }
                None => pruned.kept_attempts += usize::from(!found.name.ends_with("-audited")),
            }
        }
    }
    if !obsolete.is_empty() {
        repo.edit_refs(obsolete.into_iter().map(RefEdit::Delete))?;
    }
    Ok(())
}

/// Lists our refs that are merged into `target`, or into HEAD if the user has deleted that branch.
fn merged_into(repo: &Repo, target: &str) -> Result<BTreeSet<String>> {
    let target = if repo.has(target)? { target } else { "HEAD" };
    if !repo.has(target)? {
        return Ok(BTreeSet::new());
    }
    let list = repo.git(&["for-each-ref", "--format=%(refname)", "--merged", target]);
    Ok(list.args(OUR_PREFIXES).text()?.lines().map(Into::into).collect())
}
