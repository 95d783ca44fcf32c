//! Sends a node the commits that it lacks, and the `copy` files if `send_copies` is set.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;

use camino::Utf8Path;
use dualloop_core::base::agent::Usage;
use dualloop_core::base::id::{ObjectId, digest};
use dualloop_core::base::path::RepoPath;

use super::random_id;
use super::slot::RemoteSlot;
use super::wire::{ATTACHMENT, Missing, NodeCommand, RequiredCommit};
use crate::checkout::Refs;
use crate::git::{CHECKOUT_RULES, RefEdit, Repo};
use crate::sys::error::{Doing, Error, Result};
use crate::sys::files;
use crate::sys::node_fault::NodeFault;
use crate::sys::sync::locked;

/// A digest that changes whenever one of the `copy` files does. `None` if there are none.
pub(super) fn stamp(repo: &Repo, copies: &[RepoPath]) -> Option<String> {
    let version = |path: &RepoPath| {
        let file = fs::metadata(repo.root().join(path.as_str())).ok();
        format!("{path} {:?}\n", file.map(|file| (file.len(), file.ctime(), file.ctime_nsec())))
    };
    (!copies.is_empty()).then(|| digest(copies.iter().map(version).collect::<String>()))
}

/// The user's main branches, local and remote-tracking, each at its merge base with `base`, because
/// a node is sent no other commits.
pub(super) fn main_branches(repo: &Repo, target: &str, base: &ObjectId) -> Result<Refs> {
    let names = [target, "HEAD", "develop", "main", "master", "trunk"];
    let patterns =
        names.map(|name| [format!("refs/heads/{name}"), format!("refs/remotes/*/{name}")]);
    let patterns: Vec<_> = patterns.iter().flatten().map(String::as_str).collect();
    let mut refs = Refs::new();
    for branch in repo.refs(&patterns)? {
        let fork = repo.git(&["merge-base", branch.id.as_str(), base.as_str()]).answer()?;
        refs.extend(fork.as_deref().and_then(ObjectId::parse).map(|fork| (branch.name, fork)));
    }
    Ok(refs)
}

impl RemoteSlot<'_> {
    pub(super) fn send_missing<'c>(
        &self,
        commits: impl IntoIterator<Item = &'c ObjectId>,
    ) -> Result<()> {
        let mut needs = Vec::new();
        for commit in commits {
            list_needs(&self.project.repo, None, commit, &mut needs)?;
        }
        // The target's commit is an ancestor of the others, unless the user's branch has just
        // moved.
        needs.extend(self.base.clone().map(|commit| RequiredCommit { submodule: None, commit }));
        let query_missing = || self.call::<Missing>(NodeCommand::Hold { needs: needs.clone() });
        if matches!(query_missing()?, Missing { commit: None, copies: false }) {
            return Ok(());
        }
        (self.show)(&format!("sending the files to {}", self.node), Usage::default());
        let lock = self.fleet.transfer_lock(self.node);
        let _guard = locked(&lock);
        for _ in 0..needs.len() + 2 {
            match query_missing()? {
                Missing { commit: Some((position, held)), .. } if position < needs.len() => {
                    self.send_commit(&needs[position], &held)?;
                }
                Missing { copies: true, .. } => {
                    self.send(NodeCommand::TakeCopies, |file| self.archive(file))?
                }
                Missing { .. } => return Ok(()),
            }
        }
        Err(Error::Node(NodeFault::Trouble(format!(
            "{} does not keep what it is sent.",
            self.node
        ))))
    }

    fn send_commit(&self, need: &RequiredCommit, held: &[String]) -> Result<()> {
        let repo = &self.project.repo;
        let refs = &self.run.refs;
        let submodule =
            need.submodule.as_ref().map(|path| repo.submodule(path)).transpose()?.flatten();
        let repo = submodule.as_ref().unwrap_or(repo);
        let mut basis = Vec::new();
        for commit in held.iter().filter_map(|commit| ObjectId::parse(commit)) {
            basis.extend(repo.has(commit.as_str())?.then_some(commit));
        }
        let read = |name: &str| {
            Some((name.into(), fs::read_to_string(repo.common_dir().join(name)).ok()?))
        };
        let notes: BTreeMap<_, _> = CHECKOUT_RULES.into_iter().filter_map(read).collect();
        self.send(NodeCommand::TakeCommit { need: need.clone(), notes }, |file| {
            let name = refs.sent(self.node);
            let bundled = repo.bundle(&name, &need.commit, &basis, file);
            repo.edit_refs([RefEdit::Delete(name)])?;
            // This fails if the node claims to have a later commit, which leaves the bundle empty.
            bundled.map_err(|error| {
                Error::Node(NodeFault::Trouble(format!(
                    "Nothing can be sent to {}: {error}",
                    self.node
                )))
            })
        })
    }

    /// Sends a request, with the file that `make` writes as its attachment.
    fn send(&self, command: NodeCommand, make: impl FnOnce(&Utf8Path) -> Result<()>) -> Result<()> {
        let address = self.address(random_id());
        let (name, folder) = (address.object(ATTACHMENT), self.project.layout.checkout_metadata());
        let file = folder.join(format!("for-{}", self.node));
        files::make_folder(&folder)?;
        let uploaded = make(&file).and_then(|()| {
            self.with_waiter(&mut drop, |waiter| {
                self.fleet.retry(waiter, |link| link.upload(&name, &file))
            })
        });
        files::remove(&file)?;
        let taken = uploaded.and_then(|()| self.send_request(&address, command, &mut drop));
        self.fleet.link.discard(&name);
        taken
    }

    fn archive(&self, file: &Utf8Path) -> Result<()> {
        let write = || {
            let mut archive = tar::Builder::new(File::create(file)?);
            for path in &self.fleet.copies {
                // A link to a file is sent as that file. A link to a folder is useless on the node.
                let original = self.project.repo.root().join(path.as_str());
                if original.is_file() {
                    archive.append_path_with_name(original, path.as_str())?;
                }
            }
            archive.finish()
        };
        write().doing("write", file)
    }
}

/// Adds the commit to `needs`, with the commits of the submodules that the user has checked out.
fn list_needs(
    repo: &Repo,
    at: Option<RepoPath>,
    commit: &ObjectId,
    needs: &mut Vec<RequiredCommit>,
) -> Result<()> {
    let need = RequiredCommit { submodule: at.clone(), commit: commit.clone() };
    if needs.contains(&need) {
        return Ok(());
    }
    needs.push(need);
    if !repo.has(&format!("{commit}:.gitmodules"))? {
        return Ok(());
    }
    for (path, entry) in repo.entries(commit)?.iter().filter(|(_, entry)| entry.is_submodule()) {
        if let Some(submodule) = repo.submodule(&path.name())? {
            submodule.require_recorded(&entry.id)?;
            let whole = at.as_ref().map(|at| RepoPath::from_git(format!("{at}/{}", path.name())));
            list_needs(&submodule, whole.or(Some(path.name())), &entry.id, needs)?;
        }
    }
    Ok(())
}
