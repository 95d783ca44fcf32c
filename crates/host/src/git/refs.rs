//! Reads and edits refs: the user's branches, and our own refs, which protect work from `git gc`.

use camino::Utf8PathBuf;
use dualloop_core::base::id::{ObjectId, PacketNumber, RunId};
use dualloop_core::base::node::NodeName;

use super::Repo;
use crate::sys::error::Result;
use crate::sys::files;

pub(crate) enum RefEdit {
    Set(String, ObjectId),
    /// Fails unless the ref is still at `from`.
    Move {
        name: String,
        from: ObjectId,
        to: ObjectId,
    },
    Delete(String),
}

pub(crate) struct Ref {
    pub(crate) name: String,
    pub(crate) id: ObjectId,
    /// The worktree that has it checked out.
    pub(crate) worktree: Option<Utf8PathBuf>,
}

/// The names of one run's refs.
#[derive(Clone)]
pub(crate) struct RunRefs(String);

impl RunRefs {
    pub(crate) fn new(run: &RunId) -> Self {
        Self(format!("refs/dualloop/{run}"))
    }

    /// The files as the worker left them.
    pub(crate) fn snapshot(&self, packet: PacketNumber, attempt: u32) -> String {
        format!("{}/{packet}-{attempt}", self.0)
    }

    /// The snapshot after the supervisor's fixes, if it made any.
    pub(crate) fn checked_work(&self, packet: PacketNumber, attempt: u32) -> String {
        format!("{}-audited", self.snapshot(packet, attempt))
    }

    /// The candidate in which the packet failed, while that is examined.
    pub(crate) fn examined(&self, packet: PacketNumber) -> String {
        format!("{}/examined-{packet}", self.0)
    }

    /// The tick that is to be merged with the branch.
    pub(crate) fn ticked(&self) -> String {
        format!("{}/ticked", self.0)
    }

    /// The latest commit that is being checked.
    pub(crate) fn candidate(&self) -> String {
        format!("{}/candidate", self.0)
    }

    /// The landed commits after a rebuild, until they are on the branch.
    pub(crate) fn rebuilt(&self) -> String {
        format!("{}/rebuilt", self.0)
    }

    /// The commit for the packet's own pull request.
    pub(crate) fn pull_head(&self, packet: PacketNumber) -> String {
        format!("{}/pull-{packet}", self.0)
    }

    /// The remote's target branch, as it was last fetched.
    pub(crate) fn upstream(&self) -> String {
        format!("{}/upstream", self.0)
    }

    /// The revert that `undo` is checking.
    pub(crate) fn revert(&self) -> String {
        format!("{}/revert", self.0)
    }

    /// Where we last put the run's branch. If the branch is elsewhere, the user has moved it.
    pub(crate) fn published(&self) -> String {
        format!("{}/published", self.0)
    }

    /// The commit that is being sent to that node.
    pub(crate) fn sent(&self, node: &NodeName) -> String {
        format!("{}/sent-{node}", self.0)
    }

    /// A commit that we have pushed, and so may overwrite with another push.
    pub(crate) fn pushed(&self, commit: &ObjectId) -> String {
        format!("{}/pushed-{commit}", self.0)
    }
}

impl Repo {
    /// The refs with these names, or beneath them.
    pub(crate) fn refs(&self, names: &[&str]) -> Result<Vec<Ref>> {
        let format = "--format=%(objectname) %(refname) %(worktreepath)%00";
        let listed = self.git(&["for-each-ref", format]).args(names).text()?;
        let parse = |line: &str| {
            let mut words = line.trim_start().splitn(3, ' ');
            let (id, name) = (ObjectId::parse(words.next()?)?, words.next()?.to_owned());
            Some(Ref { name, id, worktree: words.next().filter(|w| !w.is_empty()).map(Into::into) })
        };
        Ok(listed.split('\0').filter_map(parse).collect())
    }

    pub(crate) fn branch(&self, name: &str) -> Result<Option<Ref>> {
        let name = format!("refs/heads/{name}");
        Ok(self.refs(&[&name])?.into_iter().find(|found| found.name == name))
    }

    /// The branch's commit. A missing branch is created from a remote's branch of that name, or
    /// else at HEAD.
    pub(crate) fn branch_or_new(&self, name: &str) -> Result<ObjectId> {
        if let Some(branch) = self.branch(name)? {
            return Ok(branch.id);
        }
        let head = match self.refs(&[&format!("refs/remotes/*/{name}")])?.pop() {
            Some(fetched) => fetched.id,
            None => self.head()?.1,
        };
        // The empty old value refuses a branch that has appeared meanwhile.
        self.git(&["update-ref", &format!("refs/heads/{name}"), head.as_str(), ""]).run()?;
        Ok(head)
    }

    /// Applies the edits in one transaction.
    pub(crate) fn edit_refs(&self, edits: impl IntoIterator<Item = RefEdit>) -> Result<()> {
        let lines = edits.into_iter().map(|edit| match edit {
            RefEdit::Set(name, to) => format!("update {name} {to}\n"),
            RefEdit::Move { name, from, to } => format!("update {name} {to} {from}\n"),
            RefEdit::Delete(name) => format!("delete {name}\n"),
        });
        let transaction = format!("start\n{}commit\n", lines.collect::<String>());
        let start = || self.git(&["update-ref", "-m", "dualloop", "--stdin"]);
        self.batch_processes.ref_writer.ask(start, "update-ref", |writer| {
            writer.send(transaction.as_bytes())?;
            writer.read_line().and_then(|_started| writer.read_line()).map(drop)
        })
    }

    pub(crate) fn delete_refs(&self, refs: &RunRefs) -> Result<()> {
        self.edit_refs(self.refs(&[&refs.0])?.into_iter().map(|found| RefEdit::Delete(found.name)))
    }

    /// Removes the lock files that a power cut left on this run's refs and branch. Locks on the
    /// user's refs are left alone.
    pub(crate) fn unlock_refs(&self, refs: &RunRefs, branch: &str) -> Result<()> {
        let ours = self.common_dir().join(&refs.0).read_dir_utf8().into_iter().flatten().flatten();
        let branch = self.common_dir().join(format!("refs/heads/{branch}.lock"));
        let locks = ours.map(camino::Utf8DirEntry::into_path).chain([branch]);
        locks.filter(|path| path.extension() == Some("lock")).try_for_each(files::remove)
    }
}
