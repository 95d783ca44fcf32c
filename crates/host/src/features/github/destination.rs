//! The repository, the branch and the remotes that a run's pull requests go to.

use dualloop_core::base::id::ObjectId;
use dualloop_core::run::event::Target;
use dualloop_core::text::count;

use super::gh::GitHubRepo;
use super::remote::Remote;
use crate::git::Repo;
use crate::sys::error::{Error, Result};

pub(crate) struct Destination {
    pub(super) project: GitHubRepo,
    pub(super) base: String,
    pub(super) base_remote: Remote,
    base_head: ObjectId,
    /// The user's fork, or else the same as `base_remote`.
    pub(super) push_remote: Remote,
}

impl Destination {
    pub(crate) fn find(repo: &Repo, target: &Target) -> Result<Self> {
        let Target::Branch(base) = target else {
            return Err(Error::Repository(
                "a pull request needs a branch to go to, and HEAD is detached. Switch to that \
                 branch first."
                    .into(),
            ));
        };
        let project = GitHubRepo::of(repo)?;
        let remotes = Remote::all(repo)?;
        let named = remotes.iter().find(|it| it.project.eq_ignore_ascii_case(&project.name));
        let pushed = Remote::for_pushes(repo, &remotes, base)?;
        // If the repository was renamed, no remote's URL matches its name. Use the push remote.
        let Some((base_remote, push_remote)) = named.or(pushed).zip(pushed.or(named)) else {
            return Err(Error::Repository(format!(
                "no remote leads to {}. Add it with `git remote add origin URL`.",
                project.name
            )));
        };
        let remote = &base_remote.name;
        let unreachable = |error| Error::Repository(format!("cannot reach {remote}: {error}"));
        let Some(base_head) = base_remote.head(repo, base).map_err(unreachable)? else {
            return Err(Error::Repository(format!(
                "{remote} has no branch {base} for a pull request to go to. Push it first, with \
                 `git push {remote} {base}`."
            )));
        };
        let (base_remote, push_remote) = (base_remote.clone(), push_remote.clone());
        Ok(Self { project, base: base.clone(), base_remote, base_head, push_remote })
    }

    /// Returns a warning if a pull request based on `head` would include the user's unpushed
    /// commits.
    pub(crate) fn unpushed(&self, repo: &Repo, head: &ObjectId) -> Result<Option<String>> {
        let Self { base, base_remote: Remote { name: remote, .. }, .. } = self;
        // The remote may be ahead of what was last fetched.
        let known = [self.base_head.to_string(), format!("refs/remotes/{remote}/{base}")];
        let own = repo.git(&["rev-list", "--ignore-missing", head.as_str(), "--not"]).args(known);
        let own = own.text()?.lines().count();
        Ok((own > 0).then(|| {
            format!(
                "{base} is {} ahead of {remote}, which the pull request will include. Push {base} \
                 to leave only this run's work in it.",
                count(own, "commit")
            )
        }))
    }

    pub(super) fn is_default_branch(&self) -> bool {
        self.project.default_branch.as_ref() == Some(&self.base)
    }

    pub(super) fn is_from_fork(&self) -> bool {
        self.push_remote.project != self.base_remote.project
    }

    /// Names a pushed branch as GitHub does, with its owner.
    pub(super) fn label(&self, branch: &str) -> String {
        let project =
            if self.is_from_fork() { &self.push_remote.project } else { &self.project.name };
        format!("{}:{branch}", project.split('/').next().unwrap_or_default())
    }
}
