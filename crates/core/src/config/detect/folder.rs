//! A repository's files, as seen from one folder that may hold a project.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

/// As deep as `packages/api`.
const MAX_DEPTH: usize = 2;
/// A manifest in one of these belongs to someone else, or to a sample.
const ASIDE: &str = "bench benches benchmarks demo demos doc docs example examples external \
    fixtures fuzz node_modules sample samples template templates test testdata tests third_party \
    vendor";
/// Where a project shows which tools it runs.
const AUTOMATION: &str = ".github/workflows/ .circleci/ .ci/ .gitlab-ci.yml \
    .pre-commit-config.yaml Makefile justfile";

pub struct Files<'a> {
    /// Each path from the root, and whether that file is executable.
    pub paths: BTreeMap<String, bool>,
    /// Gives the text of one of the paths.
    pub read: &'a dyn Fn(&str) -> Option<String>,
}

impl Files<'_> {
    pub(super) fn root(&self) -> Folder<'_> {
        Folder { files: self, prefix: "" }
    }

    /// Each comes before those inside it.
    pub(super) fn folders(&self) -> Vec<Folder<'_>> {
        let mut prefixes = BTreeSet::from([""]);
        for path in self.paths.keys() {
            let ends = path.match_indices('/').take(MAX_DEPTH);
            prefixes.extend(ends.map(|(end, _)| &path[..=end]));
        }
        let is_aside = |name: &str| {
            name.starts_with(['.', '_', '-']) || ASIDE.split(' ').any(|aside| aside == name)
        };
        prefixes.retain(|prefix| !prefix.split('/').any(is_aside));
        prefixes.into_iter().map(|prefix| Folder { files: self, prefix }).collect()
    }
}

#[derive(Clone, Copy)]
pub(super) struct Folder<'a> {
    files: &'a Files<'a>,
    /// Empty for the root, and else ending in a slash.
    pub prefix: &'a str,
}

impl<'a> Folder<'a> {
    pub fn holds(&self, other: &Self) -> bool {
        other.prefix.starts_with(self.prefix)
    }

    /// The folders that hold this one, outermost first.
    pub fn above(self) -> impl Iterator<Item = Self> {
        let ends = [0].into_iter().chain(self.prefix.match_indices('/').map(|(at, _)| at + 1));
        ends.filter(move |&end| end < self.prefix.len())
            .map(move |end| Self { prefix: &self.prefix[..end], ..self })
    }

    /// The files at any depth whose path from here begins with `start`.
    pub fn starting(self, start: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        let start = format!("{}{start}", self.prefix);
        let paths = self.files.paths.range::<str, _>((Bound::Included(&*start), Bound::Unbounded));
        paths
            .take_while(move |(path, _)| path.starts_with(&start))
            .map(move |(path, _)| &path[self.prefix.len()..])
    }

    pub fn has(&self, name: &str) -> bool {
        self.files.paths.contains_key(&format!("{}{name}", self.prefix))
    }

    pub fn has_any(&self, names: &[&str]) -> bool {
        names.iter().any(|name| self.has(name))
    }

    /// How to run the project's own script, which may have been committed without its mode.
    pub fn script(&self, name: &str) -> Option<String> {
        let is_executable = *self.files.paths.get(&format!("{}{name}", self.prefix))?;
        Some(format!("{}./{name}", if is_executable { "" } else { "sh " }))
    }

    pub fn text(&self, name: &str) -> Option<String> {
        self.has(name).then(|| (self.files.read)(&format!("{}{name}", self.prefix)))?
    }

    /// Whether the file has those words, other than in a `#` comment.
    pub fn says(&self, name: &str, words: &str) -> bool {
        let text = self.text(name).unwrap_or_default();
        text.lines().any(|line| line.split('#').next().is_some_and(|code| code.contains(words)))
    }

    /// Whether the repository's CI, hooks or task files name that tool.
    pub fn automates(&self, tool: &str) -> bool {
        let root = self.files.root();
        let mut files = AUTOMATION.split(' ').flat_map(|start| root.starting(start));
        files.any(|name| root.says(name, tool))
    }
}
