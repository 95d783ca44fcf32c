//! The context for reading a list: its path, and the files that git tracks.

use std::collections::{BTreeMap, BTreeSet};

#[derive(Default)]
pub struct ListContext<'a> {
    /// The list's path, from the repository's root or else absolute. `None` for a pipe.
    pub(super) list_path: Option<&'a str>,
    files: BTreeSet<&'a str>,
    folders: BTreeSet<&'a str>,
    by_name: BTreeMap<&'a str, Vec<&'a str>>,
}

impl<'a> ListContext<'a> {
    pub fn new(list_path: Option<&'a str>, tracked: impl IntoIterator<Item = &'a str>) -> Self {
        let mut context = Self { list_path, ..Self::default() };
        for path in tracked {
            context.files.insert(path);
            context.folders.extend(path.match_indices('/').map(|(end, _)| &path[..end]));
            context.by_name.entry(path.rsplit('/').next().unwrap_or(path)).or_default().push(path);
        }
        context
    }

    pub(super) fn has_file(&self, path: &str) -> bool {
        self.files.contains(path.trim_start_matches("./"))
    }

    pub(super) fn has_folder(&self, path: &str) -> bool {
        self.folders.contains(path.trim_start_matches("./").trim_end_matches('/'))
    }

    /// The tracked files with this name, since people write `main.go` for `cmd/app/main.go`. Empty
    /// if the root has a file of that name.
    pub(super) fn files_named(&self, name: &str) -> &[&'a str] {
        self.by_name.get(name).filter(|_| !self.has_file(name)).map_or(&[], Vec::as_slice)
    }

    /// The tracked file of this name in the list's folder.
    pub(super) fn sibling(&self, name: &str) -> Option<&'a str> {
        let (folder, _) = self.list_path?.rsplit_once('/')?;
        self.files.get(format!("{folder}/{name}").as_str()).copied()
    }
}
