//! Finds what a change renames or moves alike in the code and in the tests, and makes the same edit
//! to the old tests. Otherwise they would fail on the new code for a name alone.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use dualloop_core::base::path::RepoPath;
use dualloop_core::text::pattern;
use regex::{Captures, Regex};

use super::{is_for_tests, is_test_code, words};
use crate::change::{Diff, Entry, FileChange};
use crate::syntax::{Language, Node, Tree, is_source, is_test_item};

/// A string, which a rename leaves alone, or a name.
static TOKEN: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#""(\\.|[^"\\])*"|\B'(\\.|[^'\\])*'|\w+"#));
static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"\w+"));
/// A line whose strings name code.
static NAMES_CODE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\b(import|from|include|require\w*|load|source|patch|mock|spyOn|setattr|receive)\b")
});
const IMPORTS: &[&str] = &[
    "import",
    "import_declaration",
    "import_from_statement",
    "import_or_export",
    "import_statement",
    "namespace_use_declaration",
    "preproc_include",
    "use_declaration",
    "using_directive",
];
/// Parts of the kinds of node that declare a name.
const DECLARATIONS: &[&str] =
    &["decl", "defin", "_item", "_spec", "variant", "signature", "assignment"];

#[derive(Default)]
pub struct Renames {
    /// For each old name, the new ones that the tests use in its place.
    names: BTreeMap<String, BTreeSet<String>>,
    /// The lines of the new tests. An old line that is among them needs no edit.
    kept: BTreeSet<String>,
    /// The words in the paths of the files that code has moved to.
    destinations: BTreeSet<String>,
}

impl Renames {
    pub fn find(changes: &[FileChange]) -> Self {
        let has_tests =
            |it: &&FileChange| is_test_code(&it.path) || it.old_text().contains("#[test]");
        if !changes.iter().filter(has_tests).any(|it| it.old.is_some()) {
            return Self::default();
        }
        let (gone, fresh, destinations) = declarations(changes);
        let lines = |side: fn(&FileChange) -> &str| {
            BTreeSet::from_iter(changes.iter().flat_map(move |it| side(it).lines()).map(str::trim))
        };
        let (old, new) = (lines(FileChange::old_text), lines(FileChange::new_text));
        let is_either = |name: &str| gone.contains(name) || fresh.contains(name);
        let shape = |line: &str| {
            substitute(line, |name| is_either(name).then_some("\0"))
                .replace(char::is_whitespace, "")
        };
        let mut added: BTreeMap<String, Vec<&str>> = BTreeMap::new();
        new.difference(&old).for_each(|line| added.entry(shape(line)).or_default().push(line));

        let mut votes: BTreeMap<&str, BTreeMap<&str, usize>> = BTreeMap::new();
        for before in old.difference(&new) {
            let [after] = added.get(&shape(before)).map_or(&[][..], Vec::as_slice) else {
                continue;
            };
            for (was, is) in words(before).zip(words(after)).filter(|(was, is)| was != is) {
                if gone.contains(was) && fresh.contains(is) {
                    *votes.entry(was).or_default().entry(is).or_default() += 1;
                }
            }
        }
        let names = votes
            .into_iter()
            .map(|(was, all)| (was.into(), all.into_keys().map(Into::into).collect()));
        let tests = changes.iter().filter(has_tests).flat_map(|it| it.new_text().lines());
        Self {
            names: names.collect(),
            kept: tests.map(|it| it.trim().into()).collect(),
            destinations,
        }
    }

    /// The file's old text as it would be after the renames. `None` if they do not touch it.
    pub fn apply(&self, change: &FileChange) -> Option<String> {
        let old = change
            .old
            .as_deref()
            .filter(|_| !self.names.is_empty() || !self.destinations.is_empty())?;
        let rename = |line: &str| match self.kept.contains(line.trim()) {
            true => line.to_owned(),
            false => substitute(line, |name| {
                self.names.get(name).filter(|it| it.len() == 1)?.first().map(String::as_str)
            }),
        };
        let renamed: String = old.split_inclusive('\n').map(rename).collect();
        let renamed = self.with_new_imports(change, &renamed).unwrap_or(renamed);
        (renamed != old).then_some(renamed)
    }

    /// Takes the new version's imports, if all that it adds lead to where code has moved.
    fn with_new_imports(&self, change: &FileChange, old: &str) -> Option<String> {
        let language = Language::of(&change.path)?;
        let (before, after) =
            (Tree::parse(language, old)?, Tree::parse(language, change.new.as_deref()?)?);
        let (was, is) = (imports(&before), imports(&after));
        let lacks = |all: &[Node], one: &Node| all.iter().all(|it| it.text() != one.text());
        let leads_there =
            |it: &&Node| words(it.text()).any(|word| self.destinations.contains(word));
        let added: Vec<_> = is.iter().filter(|it| lacks(&was, it)).filter(leads_there).collect();
        let shares_a_name = |it: &Node| {
            let is_name = |word: &&str| !NAMES_CODE.is_match(word) && word.len() > 2;
            words(it.text())
                .filter(is_name)
                .any(|word| added.iter().any(|new| words(new.text()).any(|it| it == word)))
        };
        let dropped: Vec<_> = was.iter().filter(|it| lacks(&is, it) && shares_a_name(it)).collect();
        // An old import that keeps some of its names has a new version too.
        let is_remainder = |new: &&Node| {
            lacks(&was, new)
                && dropped
                    .iter()
                    .any(|old| words(new.text()).all(|word| words(old.text()).any(|it| it == word)))
        };
        let first = dropped.first().copied().or(was.last()).filter(|_| !added.is_empty())?;
        let indent = old[..first.bytes().start].rsplit('\n').next().unwrap_or_default();
        let incoming =
            is.iter().filter(|it| added.contains(it) || is_remainder(it)).map(|it| it.text());
        let incoming = incoming.chain(dropped.is_empty().then(|| first.text()));
        let mut text = old.to_owned();
        dropped.iter().skip(1).rev().for_each(|it| text.replace_range(it.bytes(), ""));
        text.replace_range(first.bytes(), &Vec::from_iter(incoming).join(&format!("\n{indent}")));
        Some(text)
    }
}

/// The old paths of the data files that have moved unchanged, and that a test used to name. The old
/// tests need them where they were.
pub fn moved_data(diff: &Diff) -> BTreeSet<&RepoPath> {
    let added = diff.entries.iter().filter(|it| it.old.is_none()).flat_map(|it| &it.new);
    let added: BTreeSet<_> = added.map(|blob| &blob.id).collect();
    let tests: Vec<_> = diff.texts.iter().filter(|it| is_for_tests(&it.path)).collect();
    let has_moved = |Entry { path, old, new }: &&Entry| {
        new.is_none()
            && !is_source(path)
            && old.as_ref().is_some_and(|blob| added.contains(&blob.id))
            && tests.iter().any(|test| test.old_text().contains(path.file_name()))
    };
    diff.entries.iter().filter(has_moved).map(|entry| &entry.path).collect()
}

fn imports<'t>(tree: &'t Tree) -> Vec<Node<'t>> {
    let is_import = |node: Node| {
        let is_top_level = node.parent().is_some_and(|it| it.parent().is_none());
        node.is(IMPORTS)
            || is_top_level && node.text().contains("require") && node.text().len() < 300
    };
    tree.root().descendants_pruned(is_import).filter(|it| is_import(*it)).collect()
}

/// Replaces names, but not within the strings that a test expects.
fn substitute<'n>(line: &str, new_name: impl Fn(&str) -> Option<&'n str>) -> String {
    let tokens = if NAMES_CODE.is_match(line) { &WORD } else { &TOKEN };
    tokens
        .replace_all(line, |found: &Captures| new_name(&found[0]).unwrap_or(&found[0]).to_owned())
        .into()
}

/// The names that a file of the product no longer declares, those that one declares anew, and the
/// words in the paths that code has moved to. A file's path counts as its name.
fn declarations(changes: &[FileChange]) -> (BTreeSet<String>, BTreeSet<String>, BTreeSet<String>) {
    let path_words = |it: &FileChange| Vec::from_iter(words(it.path.as_str()).map(str::to_owned));
    let code =
        changes.iter().filter(|it| !is_for_tests(&it.path) && Language::of(&it.path).is_some());
    let sides = |it: &'_ FileChange| [it.old_text(), it.new_text()].map(|text| declared(it, text));
    let files: Vec<_> = code.map(|it| (it, sides(it))).collect();
    let (mut gone, mut fresh, mut destinations) =
        (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
    for (_, [old, new]) in &files {
        gone.extend(old.difference(new).cloned());
        fresh.extend(new.difference(old).cloned());
    }
    let moved: BTreeSet<_> = gone.intersection(&fresh).cloned().collect();
    let is_any_deleted = files.iter().any(|(it, _)| it.new.is_none());
    for (change, [old, new]) in &files {
        if change.new.is_none() || old.difference(new).any(|it| moved.contains(it)) {
            gone.extend(path_words(change));
        }
        if change.old.is_none() && is_any_deleted
            || new.difference(old).any(|it| moved.contains(it))
        {
            destinations.extend(path_words(change));
        }
    }
    fresh.extend(destinations.iter().cloned());
    (gone, fresh, destinations)
}

/// The names that this text declares, other than local ones.
fn declared(change: &FileChange, text: &str) -> BTreeSet<String> {
    let Some(tree) = Language::of(&change.path).and_then(|it| Tree::parse(it, text)) else {
        return BTreeSet::new();
    };
    let declares = |node: &Node| {
        let is_field = node
            .field("left")
            .is_some_and(|it| it.text().starts_with("self.") || it.text().starts_with("this."));
        DECLARATIONS.iter().any(|part| node.kind().contains(part))
            && (is_field || !node.ancestors().any(|it| it.is_function() || it.is_closure()))
    };
    let name = |node: Node| {
        let name = node.field("left").map_or_else(|| node.name(), Node::text);
        words(name).last().map(str::to_owned)
    };
    tree.root().descendants_pruned(is_test_item).filter(declares).filter_map(name).collect()
}
