//! A repository's files, as seen from one folder that may hold a project.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

/// How many folders deep a project is looked for: as deep as `packages/api`.
const MAX_DEPTH: usize = 2;
/// Folders that are skipped, since a manifest in one belongs to a dependency or a sample.
const IGNORED_FOLDERS: &str = "bench benches benchmarks demo demos doc docs example examples \
    external fixtures fuzz node_modules sample samples template templates test testdata tests \
    third_party vendor";
/// The CI, hook and task files that show which tools a project runs.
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

    /// The folders that may hold a project, each before those inside it.
    pub(super) fn folders(&self) -> Vec<Folder<'_>> {
        let mut prefixes = BTreeSet::from([""]);
        for path in self.paths.keys() {
            let ends = path.match_indices('/').take(MAX_DEPTH);
            prefixes.extend(ends.map(|(end, _)| &path[..=end]));
        }
        let is_ignored = |name: &str| {
            name.starts_with(['.', '_', '-'])
                || IGNORED_FOLDERS.split(' ').any(|ignored| ignored == name)
        };
        prefixes.retain(|prefix| !prefix.split('/').any(is_ignored));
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
    pub fn contains(&self, other: &Self) -> bool {
        other.prefix.starts_with(self.prefix)
    }

    /// The folders that contain this one, outermost first.
    pub fn ancestors(self) -> impl Iterator<Item = Self> {
        let ends = [0].into_iter().chain(self.prefix.match_indices('/').map(|(at, _)| at + 1));
        ends.filter(move |&end| end < self.prefix.len())
            .map(move |end| Self { prefix: &self.prefix[..end], ..self })
    }

    /// The files at any depth whose path from here begins with `start`.
    pub fn with_prefix(self, start: &str) -> impl Iterator<Item = &'a str> + use<'a> {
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

    /// The command that runs a script of the project, which may have been committed without its
    /// executable bit.
    pub fn script(&self, name: &str) -> Option<String> {
        let is_executable = *self.files.paths.get(&format!("{}{name}", self.prefix))?;
        Some(format!("{}./{name}", if is_executable { "" } else { "sh " }))
    }

    pub fn text(&self, name: &str) -> Option<String> {
        self.has(name).then(|| (self.files.read)(&format!("{}{name}", self.prefix)))?
    }

    /// Whether the file contains this text outside a `#` comment.
    pub fn mentions(&self, name: &str, words: &str) -> bool {
        let text = self.text(name).unwrap_or_default();
        text.lines().any(|line| line.split('#').next().is_some_and(|code| code.contains(words)))
    }

    /// Whether the repository's CI, hooks or task files name that tool.
    pub fn automation_mentions(&self, tool: &str) -> bool {
        let root = self.files.root();
        let mut files = AUTOMATION.split(' ').flat_map(|start| root.with_prefix(start));
        files.any(|name| root.mentions(name, tool))
    }
}
