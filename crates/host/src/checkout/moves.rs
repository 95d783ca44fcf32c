//! Finds tracked files that were moved to where git ignores them, and so would be lost.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::MetadataExt;

use dualloop_core::base::scope::Scope;
use dualloop_gates::cleanup::junk;

use super::Checkout;
use crate::git::GitPath;
use crate::sys::error::Result;
use crate::sys::files;

impl Checkout {
    /// Finds the new paths of the `gone` files that were moved, other than those among `present`.
    pub(super) fn ignored_move_targets(
        &self,
        gone: &[GitPath],
        present: &[GitPath],
    ) -> Result<BTreeSet<GitPath>> {
        let mut targets = BTreeSet::new();
        if gone.is_empty() {
            return Ok(targets);
        }
        let moves = moved_folders(gone, present);
        let mut lost = Vec::new();
        for path in gone {
            let places = moves
                .iter()
                .filter_map(|(from, to)| Some([to, path.bytes().strip_prefix(*from)?].concat()));
            let found =
                places.map(|place| GitPath::new(&place)).find(|place| self.can_store(place));
            match found {
                Some(place) => _ = targets.insert(place),
                None => lost.push(path),
            }
        }
        targets.extend(self.ignored_duplicates_of(&lost)?);
        let present: BTreeSet<_> = present.iter().collect();
        targets.retain(|path| !present.contains(path) && !self.is_provided(&path.name()));
        Ok(targets)
    }

    /// Finds the ignored files, created since the reset, that have the content of a `lost` file
    /// which was tracked although git would ignore it. An ignored duplicate of any other file is
    /// only a build's copy.
    fn ignored_duplicates_of(&self, lost: &[&GitPath]) -> Result<Vec<GitPath>> {
        if lost.is_empty() {
            return Ok(Vec::new());
        }
        let lost: BTreeSet<_> = lost.iter().copied().collect();
        let ignored =
            |which| self.git(&["ls-files", "-z", "--ignored", "--exclude-standard", which]).paths();
        let (mut contents, mut sizes) = (BTreeSet::new(), BTreeSet::new());
        for path in ignored("--cached")?.iter().filter(|path| lost.contains(path)) {
            let id = self.git(&["rev-parse"]).args([format!(":0:{}", path.name())]).id()?;
            sizes.insert(self.repo.size_of(&id)?);
            contents.insert(id);
        }
        let mut duplicates = Vec::new();
        let reset =
            fs::metadata(self.index()).map_or((0, 0), |index| (index.mtime(), index.mtime_nsec()));
        for path in if contents.is_empty() { Vec::new() } else { ignored("--others")? } {
            let file = self.files.as_std_path().join(path.as_path()).symlink_metadata();
            let may_match = |it: fs::Metadata| {
                it.is_file() && sizes.contains(&it.len()) && (it.ctime(), it.ctime_nsec()) >= reset
            };
            if file.is_ok_and(may_match)
                && junk::among(&[path.name()], &Scope::default()).is_empty()
                && contents.contains(&self.git(&["hash-object", "--"]).args([path.as_path()]).id()?)
            {
                duplicates.push(path);
            }
        }
        Ok(duplicates)
    }

    pub(super) fn can_store(&self, path: &GitPath) -> bool {
        let metadata = self.files.as_std_path().join(path.as_path()).symlink_metadata();
        metadata.is_ok_and(|found| found.is_file() || found.is_symlink())
            && files::is_reachable(&self.files, path.as_path())
    }
}

/// The most files of the same name that are tried as a moved file's destination.
const MAX_SAME_NAME: usize = 20;

/// Pairs of folders, each empty or ending in a slash, such that a file went from one to the other.
fn moved_folders<'a>(
    gone: &'a [GitPath],
    present: &'a [GitPath],
) -> BTreeSet<(&'a [u8], &'a [u8])> {
    let names = |path: &'a GitPath| path.bytes().rsplit(|byte| *byte == b'/');
    let mut by_name = BTreeMap::<_, Vec<_>>::new();
    for path in present {
        by_name.entry(names(path).next()).or_default().push(path);
    }
    let mut moves = BTreeSet::new();
    for from in gone {
        for to in by_name.get(&names(from).next()).into_iter().flatten().take(MAX_SAME_NAME) {
            let shared = names(from).zip(names(to)).take_while(|(a, b)| a == b);
            let length = shared.map(|(name, _)| name.len() + 1).sum::<usize>() - 1;
            let start = |path: &'a GitPath| &path.bytes()[..path.bytes().len() - length];
            moves.insert((start(from), start(to)));
        }
    }
    moves
}
