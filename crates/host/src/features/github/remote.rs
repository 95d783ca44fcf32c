//! A git remote: which repository it is, what it has, and pushing to it.

use std::time::Duration;

use dualloop_core::base::id::ObjectId;
use dualloop_core::text::{printable, shorten};

use crate::git::{RefEdit, Repo, RunRefs, users_git};
use crate::sys::error::{Doing, Error, Result};
use crate::sys::process::capture;

const LS_REMOTE_TIMEOUT: Duration = Duration::from_secs(60);
const PUSH_TIMEOUT: Duration = Duration::from_secs(30 * 60);

#[derive(Clone)]
pub(super) struct Remote {
    pub(super) name: String,
    /// The end of its URL, as in `acme/shop`.
    pub(super) project: String,
}

impl Remote {
    pub(super) fn all(repo: &Repo) -> Result<Vec<Self>> {
        let remote = |name: &str| {
            let url = repo.git(&["remote", "get-url", "--", name]).text()?;
            let mut parts = url.trim_end_matches('/').trim_end_matches(".git").rsplit(['/', ':']);
            let (project, owner) = (parts.next().unwrap_or_default(), parts.next());
            let project = format!("{}/{project}", owner.unwrap_or_default());
            Ok(Self { name: name.to_owned(), project })
        };
        repo.git(&["remote"]).text()?.lines().map(remote).collect()
    }

    /// The remote that the user has configured for pushes, or else `origin`.
    pub(super) fn for_pushes<'a>(
        repo: &Repo,
        all: &'a [Self],
        branch: &str,
    ) -> Result<Option<&'a Self>> {
        let setting = |key: &str| repo.git(&["config", "--get", key]).answer();
        let chosen = setting(&format!("branch.{branch}.pushRemote"))?;
        let chosen = chosen.or(setting("remote.pushDefault")?).unwrap_or_else(|| "origin".into());
        Ok(all.iter().find(|remote| remote.name == chosen))
    }

    /// The commit that `branch` currently points to on the remote.
    pub(super) fn head(&self, repo: &Repo, branch: &str) -> Result<Option<ObjectId>> {
        let name = format!("refs/heads/{branch}");
        let listed = repo.git(&["ls-remote", "--", &self.name, &name]).timeout(LS_REMOTE_TIMEOUT);
        let listed = listed.text()?;
        let mut refs = listed.lines().filter_map(|line| line.split_once('\t'));
        Ok(refs.find(|(_, found)| *found == name).and_then(|(id, _)| ObjectId::parse(id)))
    }

    /// Fetches `branch` into the ref `name`, and moves none of the user's refs.
    pub(super) fn fetch(&self, repo: &Repo, branch: &str, name: &str) -> Result<ObjectId> {
        let how = ["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--refmap="];
        let what =
            ["--no-recurse-submodules", "--", &self.name, &format!("+refs/heads/{branch}:{name}")];
        repo.git(&how).args(what).timeout(PUSH_TIMEOUT).run()?;
        repo.git(&["rev-parse", "--verify", name]).id()
    }

    /// Pushes `tip` to `branch`. It force-pushes only over a commit that this run put there, as is
    /// needed after the run's branch was rebuilt.
    pub(super) fn push(
        &self,
        repo: &Repo,
        refs: &RunRefs,
        tip: &ObjectId,
        branch: &str,
    ) -> Result<()> {
        let there = self.head(repo, branch)?;
        if there.as_ref() == Some(tip) {
            return Ok(());
        }
        repo.edit_refs([RefEdit::Set(refs.pushed(tip), tip.clone())])?;
        // Run the user's hooks: Git LFS uploads its files from `pre-push`.
        let mut push = users_git();
        push.current_dir(repo.root()).env("GIT_TERMINAL_PROMPT", "0");
        push.args(["push", "--quiet", "--no-follow-tags"]);
        if let Some(there) = there
            && !repo.refs(&[&refs.pushed(&there)])?.is_empty()
        {
            push.arg(format!("--force-with-lease=refs/heads/{branch}:{there}"));
        }
        push.args(["--", &self.name, &format!("{tip}:refs/heads/{branch}")]);
        let output = capture(&mut push, &[], Some(PUSH_TIMEOUT)).doing("run", "`git push`")?;
        if output.status.success() {
            return Ok(());
        }
        let stderr = shorten(printable(&String::from_utf8_lossy(&output.stderr)).trim(), 2_000);
        Err(Error::Git { command: format!("push {}", self.name), stderr })
    }
}
