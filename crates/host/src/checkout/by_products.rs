//! Tracks the by-products that checks and `setup` write into a checkout.

use std::collections::{BTreeMap, BTreeSet};

use dualloop_core::base::path::RepoPath;

use super::Checkout;
use super::setup::{ChangeTime, Installed, change_time, path_and_parents};
use crate::git::GitPath;
use crate::sys::error::Result;
use crate::sys::sync::locked;

/// A file's change time, for detecting that the file has been written again.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Stamp(ChangeTime);

/// What a session knows of the files that its checks write and git does not ignore.
#[derive(Default)]
pub(crate) struct ByProducts {
    /// The files and folders that were there after `setup`, or after a check of the base.
    pub(crate) seen: BTreeSet<RepoPath>,
    /// The confirmed by-products: files that were left out of some work, which passed without them.
    pub(crate) proved: BTreeSet<RepoPath>,
}

impl Checkout {
    /// The stamp of each of `paths` that exists.
    pub(crate) fn stamps(&self, paths: &[RepoPath]) -> BTreeMap<RepoPath, Stamp> {
        let stamp = |path: &RepoPath| change_time(&self.files.join(path.as_str())).map(Stamp);
        paths.iter().filter_map(|path| Some((path.clone(), stamp(path)?))).collect()
    }

    /// Records the folders that `setup` has filled and git does not ignore.
    pub(super) fn record_installed(&self) {
        let Installed { roots, unignored, .. } = &self.provisioned.installed;
        let folders = unignored.iter().flat_map(|path| path_and_parents(path).skip(1));
        locked(&self.config.by_products).seen.extend(folders.filter(|it| roots.contains(it)));
    }

    /// Records the untracked files as by-products. A check must just have run on the base.
    pub(super) fn record_by_products(&self) -> Result<()> {
        let untracked =
            ["ls-files", "-z", "-o", "--exclude-standard", "--directory", "--no-empty-directory"];
        let paths = self.git(&untracked).paths()?;
        let paths = paths.iter().map(GitPath::name).filter(|path| !self.is_provided(path));
        locked(&self.config.by_products).seen.extend(paths);
        Ok(())
    }
}
