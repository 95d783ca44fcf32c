//! A branch's commits, with what their messages say about packets.

use std::cell::RefCell;
use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};

use dualloop_core::base::id::ObjectId;
use dualloop_core::commit::merged::{Message, PacketKey};

use super::Repo;
use super::commits::sign;
use crate::sys::error::Result;

/// Limits each search, to keep the start of a run quick in a history of a million commits.
pub(super) const SEARCH_DEPTH: &str = "--max-count=50000";

pub(crate) struct Commit {
    pub(crate) id: ObjectId,
    pub(crate) parents: Vec<ObjectId>,
    pub(crate) message: Message,
}

/// One move of the branch: a commit on its first-parent line.
pub(super) struct Step {
    pub(super) commit: usize,
    /// That commit, and those that it merged.
    pub(super) brought: Vec<usize>,
    /// Whether the step brought only packets' work.
    pub(super) is_by_packets: bool,
}

pub(crate) struct History<'a> {
    pub(super) repo: &'a Repo,
    pub(super) head: ObjectId,
    /// Newest first.
    pub(super) commits: Vec<Commit>,
    /// Oldest first.
    pub(super) steps: Vec<Step>,
    /// The step that brought each commit, by the commit's position.
    pub(super) step_by_commit: HashMap<usize, usize>,
    pub(super) positions: HashMap<String, usize>,
    /// The commits that have each packet's trailers, newest first.
    pub(super) commits_by_key: BTreeMap<PacketKey, Vec<usize>>,
    /// The latest step that brought anything but packets' work.
    pub(super) last_by_user: Option<usize>,
    /// Caches the results of [`Self::fork`].
    forks: RefCell<HashMap<String, usize>>,
}

impl Repo {
    /// The commits of `head` that none of `excluded` holds.
    pub(crate) fn history(&self, head: &ObjectId, excluded: &[&ObjectId]) -> Result<History<'_>> {
        let mut commits = Vec::new();
        if !excluded.contains(&head) {
            let range = excluded.iter().map(|commit| format!("^{commit}"));
            commits = self.log([SEARCH_DEPTH.into(), head.to_string()].into_iter().chain(range))?;
        }
        for commit in commits.iter_mut().filter(|commit| !commit.message.packets.is_empty()) {
            self.apply_inner_reverts(&mut commit.message)?;
        }
        Ok(History::new(self, head.clone(), commits))
    }

    fn log(&self, revisions: impl IntoIterator<Item = String>) -> Result<Vec<Commit>> {
        let how = ["--no-commit-header", "--encoding=UTF-8", "--ignore-missing"];
        let git = self.git(&["rev-list", "--format=%H %P%n%B%x00"]).args(how);
        let read = |entry: &str| {
            let (ids, text) = entry.trim_start().split_once('\n')?;
            let mut ids = ids.split_whitespace().filter_map(ObjectId::parse);
            Some(Commit { id: ids.next()?, parents: ids.collect(), message: Message::read(text) })
        };
        Ok(git.args(revisions).args(["--"]).text()?.split('\0').filter_map(read).collect())
    }

    /// Removes from a squash's message the packets that it also reverts. A squash may list both a
    /// packet's commit and its revert.
    fn apply_inner_reverts(&self, squash: &mut Message) -> Result<()> {
        for hash in &squash.reverts {
            let reverted = self.log(["--no-walk".into(), hash.clone()])?;
            for key in reverted.iter().flat_map(|commit| &commit.message.packets) {
                if let Some(position) = squash.packets.iter().position(|own| own == key) {
                    squash.packets.remove(position);
                }
            }
        }
        Ok(())
    }

    pub(crate) fn is_ancestor(&self, older: &ObjectId, newer: &ObjectId) -> Result<bool> {
        let git = self.git(&["merge-base", "--is-ancestor", older.as_str(), newer.as_str()]);
        Ok(git.answer()?.is_some())
    }

    /// The commit that a ref names, if it exists.
    pub(crate) fn resolve(&self, name: &str) -> Result<Option<ObjectId>> {
        let found = self.git(&["rev-parse", "--quiet", "--verify", name]).answer()?;
        Ok(found.as_deref().and_then(ObjectId::parse))
    }

    /// The commit's first parent, read without starting a process. `None` for a root commit, and if
    /// git has pruned either commit.
    pub(super) fn surviving_parent(&self, commit: &ObjectId) -> Result<Option<ObjectId>> {
        if !self.has(&format!("{commit}^^{{tree}}"))? {
            return Ok(None);
        }
        let text = String::from_utf8_lossy(&self.contents(commit)?).into_owned();
        Ok(text.lines().find_map(|line| ObjectId::parse(line.strip_prefix("parent ")?)))
    }

    /// The commit's author and author date, which an amend or a rebase keeps.
    pub(super) fn author_line(&self, commit: &ObjectId) -> Result<Option<String>> {
        let text = String::from_utf8_lossy(&self.contents(commit)?).into_owned();
        Ok(text.lines().find(|line| line.starts_with("author ")).map(Into::into))
    }

    /// Creates a commit of `tree` on `parent`, with the author and the message of `commit`.
    pub(crate) fn copy_commit(
        &self,
        commit: &ObjectId,
        tree: &ObjectId,
        parent: &ObjectId,
    ) -> Result<ObjectId> {
        let show =
            ["rev-list", "--no-walk", "--no-commit-header", "--encoding=UTF-8", "--date=raw"];
        let text = self.git(&show).args(["--format=%an%n%ae%n%ad%n%B", commit.as_str()]).text()?;
        let mut fields = text.splitn(4, '\n');
        let mut git = self.git(&["commit-tree", "-p", parent.as_str(), tree.as_str()]);
        for (name, value) in ["NAME", "EMAIL", "DATE"].into_iter().zip(&mut fields) {
            git = git.env(&format!("GIT_AUTHOR_{name}"), value);
        }
        let message = format!("{}\n", fields.next().unwrap_or_default());
        if self.signs()? { sign(git.input(message)) } else { git.input(message).id() }
    }

    pub(crate) fn parent(&self, commit: &ObjectId) -> Result<ObjectId> {
        self.git(&["rev-parse", &format!("{commit}^")]).id()
    }
}

impl<'a> History<'a> {
    fn new(repo: &'a Repo, head: ObjectId, commits: Vec<Commit>) -> Self {
        let positions: HashMap<_, _> = commits.iter().map(|c| c.id.to_string()).zip(0..).collect();
        let position = |id: &ObjectId| positions.get(id.as_str()).copied();
        let first_parent = |&commit: &usize| position(commits[commit].parents.first()?);
        let line: Vec<_> = std::iter::successors(position(&head), first_parent).collect();
        let (mut steps, mut step_by_commit) = (Vec::new(), HashMap::new());
        for commit in line.into_iter().rev() {
            let (mut brought, mut pending) = (Vec::new(), vec![commit]);
            while let Some(next) = pending.pop() {
                if let Entry::Vacant(vacant) = step_by_commit.entry(next) {
                    vacant.insert(steps.len());
                    brought.push(next);
                    pending.extend(commits[next].parents.iter().filter_map(position));
                }
            }
            brought.sort_by_key(|&commit| std::cmp::Reverse(commit));
            let is_by_packets = brought.iter().map(|&commit| &commits[commit]).all(|commit| {
                let Message { packets, reverts, .. } = &commit.message;
                (commit.parents.len() > 1 && brought.len() > 1)
                    || (!packets.is_empty() && reverts.is_empty())
            });
            steps.push(Step { commit, brought, is_by_packets });
        }
        let mut commits_by_key = BTreeMap::<_, Vec<_>>::new();
        for (position, commit) in commits.iter().enumerate() {
            for key in commit.message.keys() {
                commits_by_key.entry(key.clone()).or_default().push(position);
            }
        }
        let last_by_user = steps.iter().rposition(|step| !step.is_by_packets);
        Self {
            repo,
            head,
            commits,
            steps,
            step_by_commit,
            positions,
            commits_by_key,
            last_by_user,
            forks: RefCell::default(),
        }
    }

    /// The first-parent line, oldest first.
    pub(crate) fn line(&self) -> impl Iterator<Item = &Commit> {
        self.steps.iter().map(|step| &self.commits[step.commit])
    }

    /// The newest commit with that packet's trailers, whatever has become of its change.
    pub(crate) fn commit_with_trailers(&self, key: &PacketKey) -> Option<&Commit> {
        Some(&self.commits[*self.commits_by_key.get(key)?.first()?])
    }

    /// The index of the step that brought the commit, from 0.
    pub(crate) fn step_of(&self, commit: &ObjectId) -> Option<usize> {
        self.step_by_commit.get(self.positions.get(commit.as_str())?).copied()
    }

    /// The first step that `commit` does not hold.
    pub(super) fn fork(&self, commit: &ObjectId) -> Result<usize> {
        if let Some(&known) = self.forks.borrow().get(commit.as_str()) {
            return Ok(known);
        }
        let count = ["rev-list", "--first-parent", "--count", SEARCH_DEPTH, self.head.as_str()];
        let newer = self.repo.git(&count).args([&format!("^{commit}"), "--"]).text()?;
        let fork = self.steps.len().saturating_sub(newer.parse().unwrap_or(0));
        self.forks.borrow_mut().insert(commit.to_string(), fork);
        Ok(fork)
    }
}
