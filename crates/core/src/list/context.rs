//! Where a list is, and what git tracks around it.

use std::collections::{BTreeMap, BTreeSet};

#[derive(Default)]
pub struct ListContext<'a> {
    /// From the repository's root, or else absolute. A pipe has none.
    pub(super) place: Option<&'a str>,
    files: BTreeSet<&'a str>,
    folders: BTreeSet<&'a str>,
    by_name: BTreeMap<&'a str, Vec<&'a str>>,
}

impl<'a> ListContext<'a> {
    pub fn new(place: Option<&'a str>, tracked: impl IntoIterator<Item = &'a str>) -> Self {
        let mut around = Self { place, ..Self::default() };
        for path in tracked {
            around.files.insert(path);
            around.folders.extend(path.match_indices('/').map(|(end, _)| &path[..end]));
            around.by_name.entry(path.rsplit('/').next().unwrap_or(path)).or_default().push(path);
        }
        around
    }

    pub(super) fn has_file(&self, path: &str) -> bool {
        self.files.contains(path.trim_start_matches("./"))
    }

    pub(super) fn has_folder(&self, path: &str) -> bool {
        self.folders.contains(path.trim_start_matches("./").trim_end_matches('/'))
    }

    /// People write `main.go` for `cmd/app/main.go`, unless the root has a file of that name.
    pub(super) fn namesakes(&self, name: &str) -> &[&'a str] {
        self.by_name.get(name).filter(|_| !self.has_file(name)).map_or(&[], Vec::as_slice)
    }

    /// The tracked file of this name in the list's folder.
    pub(super) fn sibling(&self, name: &str) -> Option<&'a str> {
        let (folder, _) = self.place?.rsplit_once('/')?;
        self.files.get(format!("{folder}/{name}").as_str()).copied()
    }
}
