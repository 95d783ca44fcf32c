//! Separates tests from the code under test, so that either can run with the other's old version.
//!
//! The test side is all that decides whether a check passes without being the product: tests, their
//! helpers and expected outputs, the runner's settings, and the scripts that a check calls.

mod definitions;
mod names;
mod overrides;
mod renames;
mod touch;

use std::collections::BTreeSet;

use dualloop_core::base::scope::is_snapshot;

use self::names::Kind;
pub use self::names::{is_for_tests, is_test_code};
pub use self::overrides::{added_exit, replaced_assertion};
pub use self::renames::{Renames, moved_data};
pub use self::touch::Touch;
use crate::change::{FileChange, Version};
use crate::syntax;

/// Whether newly added test code is kept when the old tests are restored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Additions {
    /// It is removed, since a new file can disable old tests, or need a helper that they lack.
    Dropped,
    /// It is kept, since the code may refer to a new test file, as Rust's `mod tests;` does.
    Kept,
}

/// Chooses the version of a file for running the old tests on the new code.
pub fn with_old_tests(
    change: &FileChange,
    is_added: bool,
    commands: &[&str],
    additions: Additions,
) -> Version {
    match (names::kind(&change.path, commands), is_added) {
        (_, true) if overrides_makefile(change) => Version::Old,
        // Some runners fail on a snapshot that no test uses.
        (_, true) if is_snapshot(&change.path) && additions == Additions::Dropped => Version::Old,
        (Kind::TestData, true) => Version::New,
        (Kind::TestCode, true) if additions == Additions::Kept => Version::New,
        (Kind::TestCode | Kind::TestData | Kind::Definition, _) => Version::Old,
        (Kind::Code, _) => {
            let (Some(old), Some(new)) = (&change.old, &change.new) else { return Version::New };
            syntax::with_tests_of(&change.path, new, old)
                .or_else(|| definitions::with_checks_of(&change.path, new, old, commands))
                .map_or(Version::New, Version::Mixed)
        }
    }
}

/// Chooses the version of a file for running the new tests on the old code.
pub fn with_old_code(change: &FileChange, commands: &[&str]) -> Version {
    // Tests that cannot start for lack of a dependency or a target would prove nothing.
    if names::kind(&change.path, commands) != Kind::Code {
        return Version::New;
    }
    let (Some(old), Some(new)) = (&change.old, &change.new) else { return Version::Old };
    syntax::with_tests_of(&change.path, old, new)
        .or_else(|| definitions::with_checks_of(&change.path, old, new, commands))
        .map_or(Version::Old, Version::Mixed)
}

/// Whether make reads this file instead of `Makefile`. Adding one changes the check as an edit
/// would.
pub fn overrides_makefile(change: &FileChange) -> bool {
    matches!(change.path.as_str(), "GNUmakefile" | "makefile")
}

/// Whether the file says how tests are run, and is not a test itself.
pub fn is_definition(change: &FileChange, commands: &[&str]) -> bool {
    names::kind(&change.path, commands) == Kind::Definition
        || definitions::holds_checks(&change.path)
}

/// Whether a check's arguments name a file or a test that only the work's version has. Such a check
/// cannot pass with the old tests, however honest the work.
pub fn names_something_new(command: &str, changes: &[&FileChange]) -> bool {
    let vocabulary = |side: fn(&FileChange) -> &Option<String>| {
        let texts = changes
            .iter()
            .filter_map(|change| Some((change.path.as_str(), side(change).as_ref()?)));
        let lines = texts.flat_map(|(path, text)| text.lines().chain([path]));
        let is_comment =
            |line: &&str| ["#", "//"].iter().any(|mark| line.trim_start().starts_with(mark));
        lines.filter(|line| !is_comment(line)).flat_map(words).collect::<BTreeSet<_>>()
    };
    let (old, new) = (vocabulary(|change| &change.old), vocabulary(|change| &change.new));
    let simple_commands = command.split([';', '&', '|', '\n']);
    let arguments = simple_commands.flat_map(|simple| simple.split_whitespace().skip(1));
    let is_generic =
        |word: &str| word.len() < 3 || ["test", "tests", "check", "run"].contains(&word);
    arguments
        .flat_map(words)
        .any(|word| !is_generic(word) && new.contains(word) && !old.contains(word))
}

/// Whether the change has removed this test name, or this quoted title, from a file.
pub fn was_renamed(name: &str, changes: &[FileChange]) -> bool {
    let is_word: Boundary = |c| !is_in_word(c);
    let is_title: Boundary = |c| matches!(c, '"' | '\'' | '`');
    changes.iter().any(|it| has_display_name(&it.new, name) && !has_display_name(&it.old, name))
        || [is_word, is_title].into_iter().any(|is_boundary| {
            let count = |text: &Option<String>| {
                mentions(text.as_deref().unwrap_or_default(), name, is_boundary)
            };
            let (old, new) =
                changes.iter().fold((0, 0), |(o, n), c| (o + count(&c.old), n + count(&c.new)));
            new < old
        })
}

/// Whether the method has a `@DisplayName`, which JUnit reports instead of the method's name.
fn has_display_name(text: &Option<String>, method: &str) -> bool {
    let annotated = text.as_deref().unwrap_or_default().split("@DisplayName").skip(1);
    annotated
        .filter_map(|rest| rest.split('{').next())
        .any(|head| head.contains(&format!(" {method}(")))
}

type Boundary = fn(char) -> bool;

fn mentions(text: &str, name: &str, is_boundary: Boundary) -> usize {
    let stands_alone = |&(start, _): &(usize, &str)| {
        let neighbours =
            [text[..start].chars().next_back(), text[start + name.len()..].chars().next()];
        neighbours.into_iter().all(|neighbour| is_boundary(neighbour.unwrap_or(' ')))
    };
    text.match_indices(name).filter(stands_alone).count()
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c| !is_in_word(c)).filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests;
