//! Inspects a checkout of the user's without locking it, and fast-forwards it.

use camino::Utf8PathBuf;
use dualloop_core::base::id::ObjectId;
use dualloop_core::run::event::Target;

use super::call::fields;
use super::{Git, GitPath, Repo, TreeChange};
use crate::sys::error::{Doing, Result};
use crate::sys::files;

#[derive(Default)]
pub(crate) struct WorktreeStatus {
    pub(crate) head: Option<ObjectId>,
    /// `None` when HEAD is detached.
    pub(crate) branch: Option<String>,
    /// The paths that are edited, staged, deleted or untracked.
    pub(crate) dirty: Vec<GitPath>,
}

impl Repo {
    pub(crate) fn status(&self) -> Result<WorktreeStatus> {
        let shape = ["status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind"];
        let extent = ["--untracked-files=all", "--no-renames", "--ignore-submodules=dirty"];
        let output = self.git(&shape).args(extent).bytes()?;
        let mut status = WorktreeStatus::default();
        for line in fields(&output) {
            let last_of = |words| line.splitn(words, |&byte| byte == b' ').last().unwrap_or(line);
            let header = String::from_utf8_lossy(last_of(3));
            match line {
                _ if line.starts_with(b"# branch.oid ") => status.head = ObjectId::parse(&header),
                _ if line.starts_with(b"# branch.head ") => {
                    status.branch = (header != "(detached)").then(|| header.into_owned());
                }
                [b'1', ..] => status.dirty.push(GitPath::new(last_of(9))),
                [b'u', ..] => status.dirty.push(GitPath::new(last_of(11))),
                [b'?', ..] => status.dirty.push(GitPath::new(last_of(2))),
                _ => {}
            }
        }
        status.dirty.extend(self.hidden_edits()?);
        Ok(status)
    }

    /// Edits that `assume-unchanged` or `skip-worktree` keeps out of `git status`.
    fn hidden_edits(&self) -> Result<Vec<GitPath>> {
        // Few checkouts have such files, so the search is not repeated if the first finds none.
        if self.hides_files.get() == Some(&false) {
            return Ok(Vec::new());
        }
        let listed = self.git(&["ls-files", "-z", "-v", "--stage", "--sparse"]).bytes()?;
        let mut hidden = Vec::new();
        for line in fields(&listed) {
            let [b'h' | b's' | b'S', b' ', entry @ ..] = line else { continue };
            let path = entry.splitn(2, |&byte| byte == b'\t').last().map(GitPath::new);
            let is_there =
                |path: &GitPath| files::exists(self.root().as_std_path().join(path.as_path()));
            if path.is_some_and(|path| !path.is_folder() && is_there(&path)) {
                hidden.extend([entry, b"\0"].concat());
            }
        }
        self.hides_files.get_or_init(|| !hidden.is_empty());
        if hidden.is_empty() {
            return Ok(Vec::new());
        }
        // In a separate index the entries lack those flags, so git compares them.
        let scratch = tempfile::tempdir().doing("create", "a temporary folder")?;
        let index = Utf8PathBuf::try_from(scratch.path().join("index"));
        let index = index.map_err(|error| error.into_io_error()).doing("use", "TMPDIR")?;
        let git = |args: &[&str]| Git::on_private(self.git_dir(), self.root(), &index).args(args);
        git(&["update-index", "-z", "--index-info"]).input(hidden).run()?;
        git(&["ls-files", "-z", "--modified"]).paths()
    }

    /// The lock files that would stop a merge into that branch, some of them half-way.
    pub(crate) fn locks(&self, target: &Target, is_checked_out: bool) -> Vec<Utf8PathBuf> {
        let shared = [format!("refs/heads/{target}"), "reftable/tables.list".into()];
        let shared = shared.map(|name| self.common_dir().join(name + ".lock"));
        let own = ["index", "HEAD", "ORIG_HEAD", "reftable/tables.list"].into_iter();
        let own = own.filter(|_| is_checked_out).map(|n| self.git_dir().join(format!("{n}.lock")));
        own.chain(shared).filter(|lock| lock.exists()).collect()
    }

    /// The target's current commit. A detached HEAD counts only while it descends from `base`.
    pub(crate) fn target_head(
        &self,
        target: &Target,
        base: &ObjectId,
        status: &WorktreeStatus,
    ) -> Result<Option<ObjectId>> {
        Ok(match (target, &status.branch, &status.head) {
            (Target::Branch(name), Some(current), _) if name == current => status.head.clone(),
            (Target::Branch(name), _, _) => self.branch(name)?.map(|branch| branch.id),
            (Target::DetachedHead, None, Some(head)) if self.is_ancestor(base, head)? => {
                Some(head.clone())
            }
            (Target::DetachedHead, _, _) => None,
        })
    }

    /// Whether any worktree is rebasing that branch.
    pub(crate) fn is_being_rebased(&self, branch: &str) -> bool {
        let linked =
            self.common_dir().join("worktrees").read_dir_utf8().into_iter().flatten().flatten();
        let mut git_dirs =
            linked.map(camino::Utf8DirEntry::into_path).chain([self.common_dir().into()]);
        git_dirs.any(|git_dir| {
            ["rebase-merge/head-name", "rebase-apply/head-name"].iter().any(|file| {
                let name = std::fs::read_to_string(git_dir.join(file)).unwrap_or_default();
                name.trim_end().strip_prefix("refs/heads/") == Some(branch)
            })
        })
    }

    /// Fast-forwards the checkout to `to`. Git itself refuses to overwrite anything uncommitted.
    pub(crate) fn fast_forward(&self, target: &Target, to: &ObjectId) -> Result<()> {
        // The branch's merge options and `pull.twohead` can ask for a squash or a merge commit,
        // and some of them win over `--ff-only`.
        let no_options = format!("--config-env=branch.{target}.mergeOptions=DUALLOOP_NOTHING");
        let basic_flags = ["--strategy=ort", "--no-verify-signatures", "--no-stat", "-q"];
        let safety_flags = ["--ff-only", "--no-overwrite-ignore", "--no-autostash"];
        let git = self.git(&[&no_options, "merge"]).env("DUALLOOP_NOTHING", "");
        let git = git.args(basic_flags).args(safety_flags).args([to.as_str()]);
        git.env("GIT_REFLOG_ACTION", "dualloop").run()
    }

    /// Removes a file that an interrupted merge wrote in full or in part, so that git can write it
    /// again. A file with any other content is the user's, and stays.
    pub(crate) fn remove_half_merged_file(&self, change: &TreeChange) -> Result<()> {
        let path = self.root().as_std_path().join(change.path.as_path());
        let Some(new) = &change.new else { return Ok(()) };
        let written = match std::fs::read_link(&path) {
            Ok(target) => target.into_os_string().into_encoded_bytes(),
            Err(_) if path.is_file() => std::fs::read(&path).doing("read", path.display())?,
            Err(_) => return Ok(()),
        };
        let read = |how: &str| self.git(&["cat-file", how]);
        let whole = if new.is_file() {
            read("--filters").args(["--path".as_ref(), change.path.as_path().as_os_str()])
        } else {
            read("blob")
        };
        // If the index has it too, git had written every file, and only the branch is left to move.
        let staged =
            self.git(&["ls-files", "--stage", "--"]).args([change.path.as_path()]).text()?;
        if !staged.contains(new.id.as_str())
            && whole.args([new.id.as_str()]).bytes()?.starts_with(&written)
        {
            files::remove(path)?;
        }
        Ok(())
    }
}
