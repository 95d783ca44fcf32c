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
    /// Where the files went that are `gone` and are not among the `present` ones.
    pub(super) fn ignored_arrivals(
        &self,
        gone: &[GitPath],
        present: &[GitPath],
    ) -> Result<BTreeSet<GitPath>> {
        let mut arrivals = BTreeSet::new();
        if gone.is_empty() {
            return Ok(arrivals);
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
                Some(place) => _ = arrivals.insert(place),
                None => lost.push(path),
            }
        }
        arrivals.extend(self.with_the_content_of(&lost)?);
        let present: BTreeSet<_> = present.iter().collect();
        arrivals.retain(|path| !present.contains(path) && !self.is_provided(&path.name()));
        Ok(arrivals)
    }

    /// The ignored files, made since the reset, that are the same as one which was tracked though
    /// git would ignore it. Of any other, an ignored twin is a build's copy.
    fn with_the_content_of(&self, lost: &[&GitPath]) -> Result<Vec<GitPath>> {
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
        let mut twins = Vec::new();
        let reset =
            fs::metadata(self.index()).map_or((0, 0), |index| (index.mtime(), index.mtime_nsec()));
        for path in if contents.is_empty() { Vec::new() } else { ignored("--others")? } {
            let file = self.files.as_std_path().join(path.as_path()).symlink_metadata();
            let may_be = |it: fs::Metadata| {
                it.is_file() && sizes.contains(&it.len()) && (it.ctime(), it.ctime_nsec()) >= reset
            };
            if file.is_ok_and(may_be)
                && junk::among(&[path.name()], &Scope::default()).is_empty()
                && contents.contains(&self.git(&["hash-object", "--"]).args([path.as_path()]).id()?)
            {
                twins.push(path);
            }
        }
        Ok(twins)
    }

    pub(super) fn can_store(&self, path: &GitPath) -> bool {
        let metadata = self.files.as_std_path().join(path.as_path()).symlink_metadata();
        metadata.is_ok_and(|found| found.is_file() || found.is_symlink())
            && files::is_reachable(&self.files, path.as_path())
    }
}

/// How many files of one name are paired with each other.
const MOST_NAMESAKES: usize = 20;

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
        for to in by_name.get(&names(from).next()).into_iter().flatten().take(MOST_NAMESAKES) {
            let shared = names(from).zip(names(to)).take_while(|(a, b)| a == b);
            let length = shared.map(|(name, _)| name.len() + 1).sum::<usize>() - 1;
            let start = |path: &'a GitPath| &path.bytes()[..path.bytes().len() - length];
            moves.insert((start(from), start(to)));
        }
    }
    moves
}
