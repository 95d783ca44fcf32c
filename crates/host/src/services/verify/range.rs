//! Works out which two commits `verify` compares.

use dualloop_core::base::id::ObjectId;
use dualloop_core::base::path::RepoPath;
use dualloop_core::text::{code, shell_word};

use crate::git::Repo;
use crate::sys::error::{Error, Result};

/// The usual names of a default branch, for a repository whose remote names none.
const DEFAULT_BRANCHES: [&str; 4] = ["main", "master", "trunk", "develop"];

pub struct Range {
    pub(crate) base: ObjectId,
    pub(crate) commit: ObjectId,
    /// The branch whose tip is `commit`, if there is one.
    pub(super) branch: Option<String>,
    /// The name under which checks see the base.
    pub(super) target: String,
    pub(super) is_uncommitted: bool,
    pub(super) left_out: Vec<RepoPath>,
}

impl Range {
    /// With no `revision`, the change ends at the checkout as it stands.
    pub fn find(repo: &Repo, revision: Option<&str>, base: Option<&str>) -> Result<Self> {
        let tip = match revision {
            Some(name) => commit_named(repo, name)?,
            None => repo.head()?.1,
        };
        let branch = match revision {
            Some(name) => {
                let ask =
                    ["rev-parse", "--symbolic-full-name", "--verify", "-q", "--end-of-options"];
                let full = repo.git(&ask).args([name]).answer()?.unwrap_or_default();
                full.strip_prefix("refs/heads/").map(str::to_owned)
            }
            None => repo.current_branch()?,
        };
        let default = DefaultBranch::find(repo)?;
        let fork = match base {
            Some(name) => fork_point(repo, &tip, &[commit_named(repo, name)?], name)?,
            None => default.base_of(repo, &tip, branch.as_deref())?,
        };
        let target = default.name.unwrap_or_else(|| DEFAULT_BRANCHES[0].to_owned());
        if revision.is_none() {
            let snapshot = repo.snapshot(&tip)?;
            let (is_uncommitted, left_out) = (snapshot.commit != tip, snapshot.left_out);
            return Ok(Self {
                base: fork,
                commit: snapshot.commit,
                branch,
                target,
                is_uncommitted,
                left_out,
            });
        }
        // A commit that the default branch has is judged by itself.
        let base = if fork == tip && base.is_none() { parent(repo, &tip)? } else { fork };
        Ok(Self { base, commit: tip, branch, target, is_uncommitted: false, left_out: Vec::new() })
    }

    /// The change between two known commits.
    pub(crate) fn between(repo: &Repo, base: ObjectId, commit: ObjectId) -> Result<Self> {
        let target = DefaultBranch::find(repo)?.name.unwrap_or_else(|| DEFAULT_BRANCHES[0].into());
        Ok(Self { base, commit, branch: None, target, is_uncommitted: false, left_out: Vec::new() })
    }
}

/// The default branch, here and on the remotes.
struct DefaultBranch {
    name: Option<String>,
    local: Option<ObjectId>,
    remote: Vec<ObjectId>,
}

impl DefaultBranch {
    fn find(repo: &Repo) -> Result<Self> {
        let usual = DEFAULT_BRANCHES
            .iter()
            .flat_map(|name| [format!("refs/heads/{name}"), format!("refs/remotes/*/{name}")]);
        let listed = (repo.git(&["for-each-ref", "--format=%(objectname) %(refname) %(symref)"]))
            .args(usual.chain(["refs/remotes/*/HEAD".into()]))
            .text()?;
        let refs: Vec<Vec<_>> = listed.lines().map(|it| it.split_whitespace().collect()).collect();
        let name_of = |full: &str| match full.strip_prefix("refs/remotes/") {
            Some(rest) => rest.split_once('/').map(|(_, name)| name.to_owned()),
            None => full.strip_prefix("refs/heads/").map(str::to_owned),
        };
        // A ref such as `origin/HEAD` stands for the branch that it points to.
        let branches: Vec<_> = (refs.iter())
            .filter_map(|it| {
                Some((name_of(it.last()?)?, *it.get(1)?, ObjectId::parse(it.first()?)?))
            })
            .collect();
        let heads = || branches.iter().filter(|(_, full, _)| full.ends_with("/HEAD"));
        let declared = heads().find(|it| it.1 == "refs/remotes/origin/HEAD").or(heads().next());
        let exists = |name: &&str| branches.iter().any(|it| it.0 == *name);
        let name = (declared.map(|it| it.0.clone()))
            .or_else(|| DEFAULT_BRANCHES.into_iter().find(exists).map(str::to_owned));
        let is_remote = |it: &&(String, &str, _)| {
            Some(&it.0) == name.as_ref() && it.1.starts_with("refs/remotes/")
        };
        let remote = branches.iter().filter(is_remote).map(|it| it.2.clone()).collect();
        let local = name.as_ref().map(|name| repo.resolve(&format!("refs/heads/{name}")));
        Ok(Self { local: local.transpose()?.flatten(), name, remote })
    }

    fn base_of(&self, repo: &Repo, tip: &ObjectId, branch: Option<&str>) -> Result<ObjectId> {
        let is_on_it = branch.is_some() && (self.name.is_none() || branch == self.name.as_deref());
        if let Some(branch) = branch.filter(|_| is_on_it) {
            if self.name.is_none() && is_shallow(repo) {
                return Err(shallow("main"));
            }
            let ask = ["for-each-ref", "--format=%(upstream)", &format!("refs/heads/{branch}")];
            let upstream = repo.git(&ask).text()?;
            let known = Some(&upstream).filter(|it| !it.is_empty()).map(|it| repo.resolve(it));
            let known = Vec::from_iter(known.transpose()?.flatten());
            let others = if known.is_empty() { &self.remote } else { &known };
            return if others.is_empty() {
                Ok(tip.clone())
            } else {
                fork_point(repo, tip, others, branch)
            };
        }
        match &self.name {
            Some(name) => {
                let tips: Vec<_> = self.local.iter().chain(&self.remote).cloned().collect();
                fork_point(repo, tip, &tips, name)
            }
            None if is_shallow(repo) => Err(shallow("main")),
            None => Err(Error::Repository(
                "there is no default branch to compare with. Name the base, as in `--base HEAD~1`."
                    .into(),
            )),
        }
    }
}

fn commit_named(repo: &Repo, name: &str) -> Result<ObjectId> {
    let ask = ["rev-parse", "--quiet", "--verify", "--end-of-options"];
    let found = repo.git(&ask).args([format!("{name}^{{commit}}")]).output(&[0, 1, 128])?.stdout;
    ObjectId::parse(String::from_utf8_lossy(&found).trim()).ok_or_else(|| match is_shallow(repo) {
        true => shallow(name),
        false => Error::Usage(format!(
            "{} is no commit here. Check its spelling, or fetch it.",
            code(name)
        )),
    })
}

/// The latest commit that `tip` shares with any of `others`, which go by that name.
fn fork_point(repo: &Repo, tip: &ObjectId, others: &[ObjectId], name: &str) -> Result<ObjectId> {
    let commits = [tip].into_iter().chain(others).map(ObjectId::as_str);
    let found = repo.git(&["merge-base"]).args(commits).answer()?;
    found.as_deref().and_then(ObjectId::parse).ok_or_else(|| match is_shallow(repo) {
        true => shallow(name),
        false => Error::Repository(format!(
            "the change shares no history with {}. Name its base with `--base`.",
            code(name)
        )),
    })
}

fn parent(repo: &Repo, commit: &ObjectId) -> Result<ObjectId> {
    repo.resolve(&format!("{commit}^"))?.ok_or_else(|| match is_shallow(repo) {
        true => shallow("HEAD~1"),
        false => {
            Error::Repository("that is the first commit, so it has no base to compare with.".into())
        }
    })
}

fn is_shallow(repo: &Repo) -> bool {
    repo.common_dir().join("shallow").exists()
}

fn shallow(base: &str) -> Error {
    let branch = base.strip_prefix("origin/").unwrap_or(base);
    let is_branch = !branch.contains(['~', '^']) && !branch.chars().all(|c| c.is_ascii_hexdigit());
    let refspec = shell_word(format!("+refs/heads/{branch}:refs/remotes/origin/{branch}"));
    let refspec = if is_branch { format!(" HEAD {refspec}") } else { String::new() };
    Error::Repository(format!(
        "this clone is shallow, and lacks the base. Fetch it, or name another with `--base`:\n  \
         git fetch --unshallow origin{refspec}\n\
         With `actions/checkout`, set `fetch-depth: 0`."
    ))
}
