//! Pushes a run's branch and opens its pull request. Each step checks the current state first, so
//! all of it is safe to repeat.

use dualloop_core::action::{ActionState, End};
use dualloop_core::base::id::ObjectId;
use dualloop_core::github::{PullRequest, solved};
use dualloop_core::run::event::Target;
use dualloop_core::run::state::State;
use dualloop_core::text::count;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

use super::gh::GitHubRepo;
use super::remote::Remote;
use crate::features::actions::{self, ActionInvocation};
use crate::git::{Repo, RunRefs};
use crate::store::layout::Layout;
use crate::sys::error::{Error, Result};
use crate::sys::failpoint;

/// Where a pull request goes.
pub(crate) struct Destination {
    project: GitHubRepo,
    base: String,
    base_remote: Remote,
    base_head: ObjectId,
    /// The user's fork, or else the same as `base_remote`.
    push_remote: Remote,
}

#[derive(Deserialize)]
struct ApiPullRequest {
    number: u64,
    html_url: String,
    state: String,
    head: Head,
}

#[derive(Deserialize)]
struct Head {
    sha: String,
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

    fn push_and_open(&self, repo: &Repo, layout: &Layout, state: &State) -> Result<String> {
        let (branch, tip) = (remote_branch(state), state.branch.tip());
        let head = format!("{}:{branch}", self.owner_of_branch());
        let known: Vec<ApiPullRequest> =
            self.project.list("pulls", &[("head", &head), ("state", "all")])?;
        let open = known.iter().find(|known| known.state == "open");
        // A pull request for this commit was already merged or closed, so open no new one.
        if let (None, Some(closed)) = (open, known.iter().find(|it| it.head.sha == tip.as_str())) {
            return Ok(format!("{} (closed)", closed.html_url));
        }
        self.push_remote.push(repo, &RunRefs::new(&state.run), tip, &branch)?;
        failpoint::pass("branch-pushed");
        let PullRequest { title, body } = self.text(repo, layout, state);
        let opened: ApiPullRequest = if let Some(ApiPullRequest { number, .. }) = open {
            self.project.send("PATCH", &format!("pulls/{number}"), &json!({ "body": body }))?
        } else {
            let new = json!({ "title": title, "body": body, "head": head, "base": self.base });
            self.project.send("POST", "pulls", &new)?
        };
        failpoint::pass("pull-request-opened");
        if self.is_default_branch() || solved(state).is_empty() {
            return Ok(opened.html_url);
        }
        Ok(format!(
            "{} (merging it closes no issue, since {} is not the default branch; pull and \
             `dualloop resume` then, to have them closed)",
            opened.html_url, self.base
        ))
    }

    fn is_default_branch(&self) -> bool {
        self.project.default_branch.as_ref() == Some(&self.base)
    }

    fn text(&self, repo: &Repo, layout: &Layout, state: &State) -> PullRequest {
        let home = std::env::var("HOME").unwrap_or_default();
        let places = [
            (repo.root().as_str(), "."),
            (repo.common_dir().as_str(), ".git"),
            (layout.scratch().as_str(), "…"),
            (layout.temporary().as_str(), "…"),
            (home.trim_end_matches('/'), "~"),
        ];
        PullRequest::new(state, self.is_default_branch(), &places, Timestamp::now())
    }

    fn owner_of_branch(&self) -> &str {
        let is_fork = self.push_remote.project != self.base_remote.project;
        let project = if is_fork { &self.push_remote.project } else { &self.project.name };
        project.split('/').next().unwrap_or_default()
    }
}

/// Opens or updates the run's pull request, and returns its URL. The outcome is recorded as the
/// run's single `pr` action.
pub(crate) fn deliver(repo: &Repo, layout: &Layout, state: &State) -> Result<String> {
    let request = ActionInvocation {
        key: format!("pr {}", state.run),
        name: "pr".into(),
        command: Vec::new(),
        input: String::new(),
        requested_by: format!("--pr, in run {}", state.run),
        confirm: false,
        on_host: false,
    };
    let unfinished = "It has not finished. If the run has ended, `dualloop resume` completes it.";
    actions::record(layout, request.clone(), End::failed(unfinished))?;
    let delivered = Destination::find(repo, &state.target)
        .and_then(|destination| destination.push_and_open(repo, layout, state));
    let end = match &delivered {
        Ok(address) => {
            End { state: ActionState::Done, reason: None, output: Some(address.clone()) }
        }
        Err(error) => End::failed(error.to_string()),
    };
    actions::record(layout, request, end).and(delivered)
}

/// The name of the pull request's branch. It is fixed, whereas the local branch gets another name
/// if the user takes it over.
fn remote_branch(state: &State) -> String {
    format!("dualloop/{}", state.run)
}
