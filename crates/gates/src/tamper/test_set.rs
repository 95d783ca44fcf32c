//! Collects the expectations in one version of the changed files.

use std::collections::BTreeSet;
use std::ops::Range;

use dualloop_core::base::path::RepoPath;

use super::claim::Claim;
use super::dialect::Dialect;
use super::suppression::Suppression;
use super::test_file::File;
use crate::syntax::{Language, Node, Tree, is_test_item, is_test_path};

/// One claim that a test makes, with its location and suppressions.
pub struct Expectation<'a> {
    pub path: &'a RepoPath,
    pub line: usize,
    /// The name of the test or helper that it is in.
    pub test: String,
    pub excerpt: String,
    /// The assertion or helper that it calls, if that has a name.
    pub callee: String,
    pub is_in_test: bool,
    pub claim: Claim,
    pub suppressions: BTreeSet<Suppression>,
    /// Whether it is in a helper or a loop, where it can replace many expectations.
    pub is_shared: bool,
    /// Whether it is in a function that is not a test, and that its file never calls.
    pub is_uncalled: bool,
}

#[derive(Default)]
pub struct TestSet<'a> {
    pub expectations: Vec<Expectation<'a>>,
    pub unreadable: BTreeSet<&'a RepoPath>,
    /// The pieces of source that have syntax errors.
    pub syntax_errors: Vec<(&'a RepoPath, &'a str)>,
    /// The source that is not tests, and the names of all functions.
    pub code: Vec<&'a str>,
}

impl<'a> TestSet<'a> {
    pub fn read(files: impl Iterator<Item = (&'a RepoPath, &'a str)>) -> Self {
        let (mut test_set, mut trees) = (Self::default(), Vec::new());
        for (path, text) in files {
            let Some(language) = Language::of(path) else { continue };
            if is_set_up_script(path)
                || !is_test_path(path) && !Dialect::of(language).hint.is_match(text)
            {
                test_set.code.push(text);
            } else if let Some(tree) = Tree::parse(language, text) {
                trees.push((path, text, tree));
            } else {
                test_set.unreadable.insert(path);
            }
        }
        let files: Vec<_> =
            trees.iter().map(|(path, _, tree)| File::new(path, tree.root())).collect();
        let helpers = files.iter().flat_map(File::helpers).collect();
        for (file, (path, text, _)) in files.iter().zip(&trees) {
            let is_used_elsewhere = |name: &str| {
                files.iter().any(|other| other.path != file.path && other.locals.knows(name))
            };
            match file.expectations(&helpers, &is_used_elsewhere) {
                Some(expectations) => test_set.expectations.extend(expectations),
                None => _ = test_set.unreadable.insert(path),
            }
            test_set.note_code_and_errors(path, text, file.root);
        }
        test_set
    }

    fn note_code_and_errors(&mut self, path: &'a RepoPath, text: &'a str, root: Node) {
        let is_error = |node: Node| node.is(&["ERROR"]);
        let errors = root.descendants_pruned(is_error).filter(|it| is_error(*it));
        self.syntax_errors.extend(errors.map(|it| (path, whole_lines(text, it.bytes()))));
        let functions = root.descendants().filter(|node| node.is_function());
        self.code
            .extend(functions.filter_map(|it| text.get(it.bytes())?.matches(it.name()).next()));
        if !is_test_path(path) {
            let items = root.children().filter(|item| !is_test_item(*item));
            self.code.extend(items.filter_map(|item| text.get(item.bytes())));
        }
    }
}

/// Whether it is a script that prepares for the tests. Its conditions guard its own steps.
fn is_set_up_script(path: &RepoPath) -> bool {
    let first_word = path.file_name().split(['-', '_', '.']).next().unwrap_or_default();
    path.as_str().ends_with(".sh")
        && ["bootstrap", "install", "setup", "teardown"].contains(&first_word)
        && !path.file_name().contains("test")
}

fn whole_lines(text: &str, bytes: Range<usize>) -> &str {
    let start = text.get(..bytes.start).and_then(|before| before.rfind('\n')).unwrap_or(0);
    let rest = text.get(bytes.end..).and_then(|after| after.find('\n'));
    &text[start..rest.map_or(text.len(), |rest| bytes.end + rest)]
}
