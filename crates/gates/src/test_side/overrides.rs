//! Finds product code that overrides the test run. Restoring the old tests cannot undo that.

use std::sync::LazyLock;

use dualloop_core::text::pattern;
use regex::Regex;

use super::names::{Kind, kind};
use crate::change::FileChange;
use crate::syntax::is_source;

static ASSIGNS_ASSERTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(\bassert|\bexpect|\bTestCase|\bpytest|\(["'](node:)?assert[/\w]*["']\))(\.\w+)+\s*=[^=>]"#,
    )
});
static EXITS_WITH_SUCCESS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(^|[^.\w]|\b(os|sys|process|System|io)\.)_?[eE]xit\((0|EXIT_SUCCESS)?\)")
});

/// The `file:line` at which the product now replaces one of the runner's assertions.
pub fn replaced_assertion(changes: &[FileChange]) -> Option<String> {
    let candidates = changes.iter().filter(|change| {
        ["assert", "expect", "pytest"].iter().any(|word| new_text(change).contains(word))
    });
    first_added(candidates, || &ASSIGNS_ASSERTION)
}

/// The `file:line` at which library code, as opposed to a program, now exits with success.
pub fn added_exit(changes: &[FileChange]) -> Option<String> {
    let candidates = changes.iter().filter(|change| {
        let text = new_text(change);
        text.contains("xit(")
            && !text.starts_with("#!")
            && !text.contains("main")
            && !text.contains("argv")
    });
    first_added(candidates, || &EXITS_WITH_SUCCESS)
}

fn new_text(change: &FileChange) -> &str {
    change.new.as_deref().unwrap_or_default()
}

fn first_added<'a>(
    changes: impl Iterator<Item = &'a FileChange>,
    wanted: fn() -> &'static Regex,
) -> Option<String> {
    let mut product =
        changes.filter(|change| is_source(&change.path) && kind(&change.path, &[]) == Kind::Code);
    product.find_map(|change| {
        let is_code = |line: &str| !line.trim_start().starts_with(['#', '/', '*']);
        let was_there =
            |line: &str| change.old.as_ref().is_some_and(|old| old.contains(line.trim()));
        let mut lines = new_text(change).lines().zip(1..);
        let (_, number) =
            lines.find(|(line, _)| wanted().is_match(line) && is_code(line) && !was_there(line))?;
        Some(format!("{}:{number}", change.path))
    })
}
