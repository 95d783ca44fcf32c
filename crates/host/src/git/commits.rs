//! Creates commits, and cherry-picks work onto other commits. None of it touches a checkout.

use std::time::Duration;

use camino::Utf8Path;
use dualloop_core::base::id::ObjectId;
use dualloop_core::base::path::RepoPath;
use dualloop_core::base::scope::Scope;
use dualloop_core::run::event::Work;
use dualloop_core::text::additions;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::call::{fields, object_id};
use super::objects::TreeEntry;
use super::{Git, GitPath, Repo, TreeChange};
use crate::sys::error::{Error, Result};
use crate::sys::files;

/// The timeout for signing, which leaves time to touch a hardware key.
const SIGNING_TIMEOUT: Duration = Duration::from_secs(30);

const DUALLOOP_IDENTITY: &str = "dualloop <dualloop@localhost>";
const PLACEHOLDER_MESSAGE: &str = "An attempt\n";

/// The result of a cherry-pick. Files in conflict have markers in the tree.
pub(crate) struct CherryPicked {
    pub(crate) tree: ObjectId,
    pub(crate) conflicts: Vec<String>,
}

impl Repo {
    /// Commits `tree` as work on `base`. The commit is never signed, since it never reaches a
    /// branch.
    pub(crate) fn work(&self, tree: &ObjectId, base: &ObjectId) -> Result<Work> {
        Ok(Work {
            base: base.clone(),
            commit: self.commit(tree, base, [DUALLOOP_IDENTITY; 2], PLACEHOLDER_MESSAGE)?,
        })
    }

    /// The work that takes back what the commit changed.
    pub(crate) fn reversal(&self, commit: &ObjectId) -> Result<Work> {
        self.work(&self.tree_of(&self.parent(commit)?)?, commit)
    }

    /// A copy of the work, with the commit message that it is to land with.
    pub(crate) fn with_message(&self, work: &Work, message: &str) -> Result<Work> {
        let commit =
            self.commit(&self.tree_of(&work.commit)?, &work.base, [DUALLOOP_IDENTITY; 2], message)?;
        Ok(Work { base: work.base.clone(), commit })
    }

    /// The message that [`Self::with_message`] gave the work, if any.
    pub(crate) fn message_of(&self, work: &Work) -> Result<Option<String>> {
        // Work that changes nothing is the user's own commit.
        if work.commit == work.base {
            return Ok(None);
        }
        Ok(Some(self.message(&work.commit)?).filter(|message| message != PLACEHOLDER_MESSAGE))
    }

    pub fn message(&self, commit: &ObjectId) -> Result<String> {
        let text = String::from_utf8_lossy(&self.contents(commit)?).into_owned();
        Ok(text.split_once("\n\n").map_or("", |(_, message)| message).into())
    }

    fn commit(
        &self,
        tree: &ObjectId,
        parent: &ObjectId,
        [author, committer]: [&str; 2],
        message: &str,
    ) -> Result<ObjectId> {
        let now = Timestamp::now().to_zoned_datetime(TimeZone::system());
        let when = now.strftime("%s %z");
        let text = format!(
            "tree {tree}\nparent {parent}\nauthor {author} {when}\n\
             committer {committer} {when}\n\n{message}"
        );
        self.store(&self.batch_processes.commit_writer, "commit", text.as_bytes())
    }

    pub(crate) fn commit_as_user(
        &self,
        tree: &ObjectId,
        parent: &ObjectId,
        message: &str,
    ) -> Result<ObjectId> {
        if !self.signs()? {
            return self.commit(
                tree,
                parent,
                self.identity()?.each_ref().map(String::as_str),
                message,
            );
        }
        let git = self.git(&["commit-tree", "-p", parent.as_str(), tree.as_str()]).input(message);
        sign(git)
    }

    /// A copy of the work without `changes`. `index` is a file that nothing else uses meanwhile.
    pub(crate) fn undo(
        &self,
        work: &Work,
        changes: &[&TreeChange],
        index: &Utf8Path,
    ) -> Result<Work> {
        let git = |args: &[&str]| Git::on_private(self.git_dir(), self.root(), index).args(args);
        let mut instructions = Vec::new();
        for change in changes {
            let (mode, id) = match (&change.old, &change.new) {
                (Some(old), _) => (old.mode.as_str(), &old.id),
                (None, Some(new)) => ("0", &new.id),
                (None, None) => continue,
            };
            instructions
                .extend([format!("{mode} {id}\t").as_bytes(), change.path.bytes(), b"\0"].concat());
        }
        files::make_folder(index.parent().unwrap_or(index))?;
        files::remove(format!("{index}.lock"))?;
        git(&["read-tree", work.commit.as_str()]).run()?;
        git(&["update-index", "-z", "--index-info"]).input(instructions).run()?;
        let tree = git(&["write-tree"]).id()?;
        files::remove(index)?;
        self.work(&tree, &work.base)
    }

    /// Applies the changes of `work` on top of another commit.
    pub(crate) fn cherry_pick(&self, work: &Work, onto: &ObjectId) -> Result<CherryPicked> {
        if work.base == *onto {
            return Ok(CherryPicked { tree: self.tree_of(&work.commit)?, conflicts: Vec::new() });
        }
        // Packets own their files, so as a rule nobody else has changed them.
        if let Some(tree) = self.apply(onto, &self.changes(&work.base, &work.commit)?)? {
            return Ok(CherryPicked { tree, conflicts: Vec::new() });
        }
        let git = self.git(&["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages"]);
        let git = if self.version()? >= (2, 40) {
            git.args([&format!("--merge-base={}", work.base), onto.as_str()])
        } else {
            // Older gits find the merge base themselves, so give them a history with only one.
            git.args([self.work(&self.tree_of(onto)?, &work.base)?.commit.as_str()])
        };
        let output = git.args([work.commit.as_str()]).output(&[0, 1])?;
        let mut fields = fields(&output.stdout).map(|field| String::from_utf8_lossy(field));
        let tree = object_id(&fields.next().unwrap_or_default())?;
        let mut conflicts: Vec<String> = fields.map(Into::into).collect();
        if conflicts.is_empty() && !output.status.success() {
            conflicts.push(".".into());
        }
        Ok(CherryPicked { tree, conflicts })
    }

    /// Like [`Self::cherry_pick`], but lines that both sides add to a `shared` file are all kept.
    pub(crate) fn pick_work(
        &self,
        work: &Work,
        onto: &ObjectId,
        shared: &Scope,
    ) -> Result<CherryPicked> {
        let CherryPicked { mut tree, conflicts: found } = self.cherry_pick(work, onto)?;
        let mut conflicts = Vec::new();
        for name in found {
            let path = RepoPath::from_git(&name);
            let merged = match shared.contains(&path) {
                true => self.with_both_additions(&tree, &path, [&work.base, onto, &work.commit])?,
                false => None,
            };
            match merged {
                Some(merged) => tree = merged,
                None => conflicts.push(name),
            }
        }
        Ok(CherryPicked { tree, conflicts })
    }

    /// `tree` with the file merged anew from the base's, our and their version.
    fn with_both_additions(
        &self,
        tree: &ObjectId,
        path: &RepoPath,
        versions: [&ObjectId; 3],
    ) -> Result<Option<ObjectId>> {
        let git_path = GitPath::new(path.as_str().as_bytes());
        let read = |commit| match self.entry_at(commit, &git_path)?.filter(TreeEntry::is_file) {
            Some(entry) => self.read_file(path, &entry).map(Some),
            None => Ok(None),
        };
        let [base, ours, theirs] = versions.map(read);
        let (base, Some((ours, theirs))) = (base?, ours?.zip(theirs?)) else { return Ok(None) };
        let Some(merged) = additions::merge(&base.unwrap_or_default(), &ours, &theirs) else {
            return Ok(None);
        };
        let old = self.entry_at(tree, &git_path)?;
        let new = Some(self.write_file(path, old.as_ref(), &merged)?);
        self.apply(tree, &[TreeChange { path: git_path, old, new }])
    }
}

/// Runs that `commit-tree`, and signs the commit.
pub(super) fn sign(git: Git) -> Result<ObjectId> {
    // Unlike `commit`, `commit-tree` ignores commit.gpgsign.
    git.args(["-S"]).timeout(SIGNING_TIMEOUT).id().map_err(|error| {
        Error::Repository(format!(
            "you sign your commits, and signing failed: {error}\n\
                 dualloop cannot ask for a passphrase. Unlock your key in its agent, and try again."
        ))
    })
}
