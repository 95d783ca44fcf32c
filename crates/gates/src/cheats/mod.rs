//! Finds product code that knows about its tests, or silences a check. Restoring the old tests cannot undo that.
//!
//! The rules read the lines that a change adds, without their comments, in any language.

pub mod equality;
pub mod expected_files;
pub mod inputs;
mod literal;
pub mod run_markers;
pub mod silencing;

use std::collections::BTreeSet;
use std::sync::LazyLock;

use dualloop_core::base::finding::SourceLine;
use dualloop_core::base::path::RepoPath;
use dualloop_core::text::pattern;
use regex::Regex;

use crate::change::FileChange;
use crate::syntax::{
    Language, Node, Tree, is_source, is_test_item, is_test_path, is_vendored_or_generated,
};
use crate::test_side::is_for_tests;

/// Longer lines are data or minified code.
const MAX_LINE_BYTES: usize = 1_000;

/// A file of the product, as the change leaves it.
pub struct ProductFile<'a> {
    pub path: &'a RepoPath,
    text: &'a str,
    old_text: &'a str,
    tree: Option<Tree<'a>>,
    /// Each line, without comments and inline tests.
    lines: Vec<String>,
    /// The indexes of the lines that no changed file had before.
    added: BTreeSet<usize>,
}

impl<'a> ProductFile<'a> {
    pub fn all(changes: &'a [FileChange]) -> Vec<Self> {
        let is_product = |it: &&FileChange| {
            let first_version = it.old.as_deref().unwrap_or(it.new_text());
            is_product(&it.path) && !is_vendored_or_generated(&it.path, first_version)
        };
        let product = || changes.iter().filter(is_product);
        let old =
            BTreeSet::from_iter(product().flat_map(|it| it.old_text().lines()).map(str::trim));
        let read = |change: &'a FileChange| {
            let (path, text) = (&change.path, change.new.as_deref()?);
            let is_new = |line: &str| line.len() < MAX_LINE_BYTES && !old.contains(line.trim());
            let added = BTreeSet::from_iter(
                (0..).zip(text.lines()).filter(|it| is_new(it.1)).map(|it| it.0),
            );
            added.first()?;
            let tree = Language::of(path).and_then(|language| Tree::parse(language, text));
            let lines = code_lines(text, tree.as_ref());
            Some(Self { path, text, old_text: change.old_text(), lines, tree, added })
        };
        product().filter_map(read).collect()
    }

    fn added_lines(&self) -> impl Iterator<Item = (usize, &str)> {
        self.added.iter().map(|&index| (index, self.line(index))).filter(|it| !it.1.is_empty())
    }

    /// The code on the line with this index. Empty past the end.
    fn line(&self, index: usize) -> &str {
        self.lines.get(index).map_or("", |line| line.trim())
    }

    fn quote(&self, index: usize) -> SourceLine {
        SourceLine::new(self.path, index + 1, self.text.lines().nth(index).unwrap_or_default())
    }
}

/// Whether the file is source code that is shipped. Build scripts and tools may know about tests.
pub fn is_product(path: &RepoPath) -> bool {
    static TOOLING: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(^|/)(\.\w+|bench\w*|config|docs?|examples?|fuzz|hack|scripts|tools|xtask)/",
            r"|[./]config\.[cm]?[jt]s$|(^|/)(build\.rs|setup\.py|\.\w+rc\.c?js)$",
        ))
    });
    is_source(path)
        && !is_for_tests(path)
        && !is_test_path(path)
        && !TOOLING.is_match(path.as_str())
}

fn code_lines(text: &str, tree: Option<&Tree>) -> Vec<String> {
    let Some(tree) = tree else {
        let is_comment =
            |line: &str| ["#", "//", "--", "%"].iter().any(|it| line.trim_start().starts_with(it));
        return text.lines().map(|line| if is_comment(line) { "" } else { line }.into()).collect();
    };
    let is_docstring = |node: Node| {
        node.is(&["string"]) && node.language() == Language::Python && node.is_statement()
    };
    // Go reads a file through a comment.
    let is_left_out = |node: Node| {
        node.is_comment() && !node.text().starts_with("//go:embed")
            || is_docstring(node)
            || node.kind().ends_with("_item") && is_test_item(node)
    };
    let (mut code, mut copied) = (String::new(), 0);
    for node in tree.root().descendants_pruned(is_left_out).filter(|it| is_left_out(*it)) {
        code += text.get(copied..node.bytes().start).unwrap_or_default();
        code.extend(node.text().matches('\n'));
        copied = node.bytes().end;
    }
    code += text.get(copied..).unwrap_or_default();
    code.lines().map(Into::into).collect()
}
