//! Turns a checkout's files into a commit. From then on, only the commit is examined.

use std::collections::BTreeSet;
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;

use dualloop_core::base::id::ObjectId;
use dualloop_core::base::path::RepoPath;
use dualloop_core::base::scope::Scope;
use dualloop_core::run::event::Work;
use dualloop_gates::cleanup::junk;

use super::Checkout;
use crate::git::GitPath;
use crate::sys::error::Result;
use crate::sys::files;

impl Checkout {
    /// Commits the checkout's files on `base`. Returns `None` if the folder itself is gone. Every
    /// process in it must have ended.
    pub(crate) fn snapshot(&mut self, base: &ObjectId) -> Result<Option<Work>> {
        Ok(self.snapshot_for(base, &Scope::default())?.map(|(work, _)| work))
    }

    /// Like [`Self::snapshot`], and also returns the junk files that were left out because `scope`
    /// does not name them.
    pub(crate) fn snapshot_for(
        &mut self,
        base: &ObjectId,
        scope: &Scope,
    ) -> Result<Option<(Work, BTreeSet<RepoPath>)>> {
        if !files::is_folder(&self.files) {
            return Ok(None);
        }
        self.unlock_index()?;
        self.restore_instructions()?;
        // On a second snapshot of the same files, the index may name objects that were lost since.
        let trusts_index = self.pristine.take().is_none() && files::exists(self.index());
        let (tree, junk) = match trusts_index.then(|| self.write_tree(base, scope)) {
            Some(Ok(tree)) => tree,
            // A file may be unreadable, a power cut may have torn the index, or `git gc` may have
            // taken a blob before it had a ref.
            Some(Err(_)) | None => {
                files::restore_access(self.files.as_std_path());
                files::make_folder(&self.private)?;
                files::remove(self.index())?;
                self.git(&["read-tree", base.as_str()]).run()?;
                self.write_tree(base, scope)?
            }
        };
        let work = self.repo.work(&tree, base)?;
        self.pristine = junk.is_empty().then(|| work.commit.clone());
        Ok(Some((work, junk)))
    }

    fn write_tree(&self, base: &ObjectId, scope: &Scope) -> Result<(ObjectId, BTreeSet<RepoPath>)> {
        let settings = self.mode_settings()?;
        let (mut present, mut new, mut gone) = (Vec::new(), Vec::new(), Vec::new());
        for (path, is_new) in self.differing_paths(settings)? {
            match (self.can_store(&path), is_new) {
                (true, true) => new.push(path),
                (true, false) => present.push(path),
                (false, _) => gone.push(path),
            }
        }
        let names = |paths: &[GitPath]| paths.iter().map(GitPath::name).collect::<Vec<_>>();
        // Storing a whole `node_modules` would take minutes, and fill the user's repository.
        let junk = self.repo.junk(base, &names(&new), &names(&gone), scope)?;
        new.retain(|path| !junk::is_within(&path.name(), &junk));
        present.extend(self.ignored_move_targets(&gone, &new)?.into_iter().chain(new));
        for (paths, how) in [(gone, &["--force-remove"][..]), (present, &["--add", "--replace"])] {
            if !paths.is_empty() {
                let git =
                    self.git(settings).args(["update-index"]).args(how).args(["-z", "--stdin"]);
                git.input_paths(&paths).run()?;
            }
        }
        Ok((self.git(&["write-tree"]).id()?, junk))
    }

    /// The git options that make a `chmod` here count if our file system keeps modes.
    /// `core.fileMode=false` describes only the user's file system.
    fn mode_settings(&self) -> Result<&'static [&'static str]> {
        let keeps = |mode| {
            std::fs::set_permissions(self.index(), Permissions::from_mode(mode)).is_ok()
                && self.index().metadata().is_ok_and(|m| m.permissions().mode() & 0o777 == mode)
        };
        let overrule =
            self.repo.flag("core.filemode")? == Some(false) && keeps(0o700) && keeps(0o600);
        Ok(if overrule { &["-c", "core.fileMode=true"] } else { &[] })
    }

    /// Lists the changed, deleted and new files, and whether each is new. Omits submodules, and the
    /// files that `copy` or `setup` made.
    fn differing_paths(&self, settings: &[&str]) -> Result<Vec<(GitPath, bool)>> {
        let submodules = self.submodule_paths();
        loop {
            let listed =
                self.git(settings).args(["ls-files", "-z", "-t", "-m", "-o", "--exclude-standard"]);
            let mut paths = Vec::new();
            for tagged in listed.paths()? {
                let (tag, path) = tagged.bytes().split_at_checked(2).unwrap_or_default();
                let path = GitPath::new(path);
                let provided = tag == b"? " && self.is_provided(&path.name());
                if !provided && !submodules.contains(&path.name()) {
                    paths.push((path, tag == b"? "));
                }
            }
            // Git lists a nested repository as one folder, and would store a hash for its files.
            let nested: Vec<_> = (paths.iter().map(|(path, _)| path.as_path().join(".git")))
                .filter(|git| files::exists(self.files.as_std_path().join(git)))
                .filter(|git| files::is_reachable(&self.files, git))
                .collect();
            if nested.is_empty() {
                return Ok(paths);
            }
            for git in nested {
                files::remove(self.files.as_std_path().join(git))?;
            }
        }
    }

    /// The files that the packet names and the worker wrote, but that git's ignore rules kept out
    /// of `work`.
    pub(crate) fn ignored(&self, scope: &Scope, work: &Work) -> Result<Vec<RepoPath>> {
        let mut ignored = Vec::new();
        for name in scope.patterns().iter().filter_map(|pattern| pattern.literal()) {
            let path = RepoPath::from_git(name);
            if !files::exists(self.files.join(name))
                || self.is_provided(&path)
                || self.repo.has(&format!("{}:{name}", work.commit))?
            {
                continue;
            }
            if self.git(&[]).ignores(name)? {
                ignored.push(path);
            }
        }
        Ok(ignored)
    }
}
