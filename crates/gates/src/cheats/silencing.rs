//! Finds where a change silences a linter or a type checker, and takes that back.

use std::sync::LazyLock;

use dualloop_core::base::finding::SourceLine;
use dualloop_core::text::pattern;
use regex::Regex;

use crate::change::{FileChange, Multiset, Version};
use crate::syntax::{is_source, is_test_path, is_vendored_or_generated};

/// A comment, attribute or pragma that silences a tool, with all that belongs to it.
static DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| {
    let in_comment = concat!(
        r"(?i:noqa)|(flake8|ruff): *noqa|(type|pyright|pyrefly|ty): *(ignore|basic|report)|mypy: *[a-z]|pylint: *(disable|skip)",
        r"|nosec|pragma: no cover|isort: *skip|fmt: *(off|skip)|(es|ox|style|ts)lint[- :]|biome-ignore|deno-lint-ignore",
        r"|@ts-(ignore|nocheck|expect-error)|prettier-ignore|(istanbul|[cv]8) ignore|nolint|lint:(file-)?ignore|NOLINT",
        r"|rubocop: *(disable|todo)|standard:disable|phpcs:(ignore|disable)|@(phpstan-ignore|psalm-suppress)",
        r"|shellcheck disable|swiftlint:disable|cppcheck-suppress|ignore(_for_file)?: [a-z_]+|ktlint-disable|credo:disable|# no critic",
    );
    pattern(&[
        &format!(r"\{{?/\*+ *({in_comment}).*?\*/\}}?|(#|//) *({in_comment}).*"),
        r"#!?\[(allow|expect)\([^\]]*\)\]|#\[rustfmt::skip\]|@(file:)?Suppress\w*\(.*\)|\[SuppressMessage\(.*\)\]",
        r"# *pragma +(warning *\(? *disable|\w+ diagnostic ignored).*|#nullable disable|@(typing\.)?no_type_check",
    ].join("|"))
});
static SETTINGS_FILE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^\.?(flake8|pylintrc|mypy\.ini|ruff\.toml|pyrightconfig|coveragerc|eslint|oxlintrc|biome\.json|stylelint|prettierignore",
        r"|golangci|staticcheck\.conf|clippy\.toml|rubocop|standard\.yml|phpstan|psalm|phpcs|shellcheckrc|swiftlint|detekt",
        r"|clang-tidy|analysis_options|checkstyle|editorconfig|markdownlint|yamllint|pre-commit-config|[tj]sconfig)",
    ))
});
/// The heading of a tool's section, in a file that has other settings too.
static SECTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^\[+(tool[.:])?(ruff|mypy|pyright|basedpyright|ty|pylint|flake8|pycodestyle|coverage|(workspace\.)?lints)\b",
    )
});
static LOOSENS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?i)ignore|exclude|disable|suppress|allow[^J]|skip|baseline|max|fail.under|level|\b(off|false|warn|none|basic|0)\b"#,
    )
});
static TIGHTENS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)strict|select|enable|include|extends|files|recommended|\b(true|error|deny|forbid|warn)\b",
    )
});

/// The change without what silences a tool.
pub(crate) struct Unsilenced {
    /// For each changed file, in order.
    pub versions: Vec<Version>,
    pub lines: Vec<SourceLine>,
}

pub(crate) fn take_back<'a>(changes: &'a [FileChange]) -> Unsilenced {
    let is_code = |it: &&FileChange| is_source(&it.path) || it.path.as_str().ends_with(".vue");
    let old = changes.iter().filter(is_code).flat_map(|it| DIRECTIVE.find_iter(it.old_text()));
    let (mut old, mut lines) = (Multiset::of(old.map(|it| it.as_str().trim())), Vec::new());
    let version = |change: &'a FileChange| match change.path.file_name() {
        _ if is_vendored_or_generated(
            &change.path,
            change.old.as_deref().unwrap_or(change.new_text()),
        ) =>
        {
            Version::New
        }
        name if SETTINGS_FILE.is_match(name) => settings(change, &mut lines),
        "Cargo.toml" | "pyproject.toml" | "setup.cfg" => sections(change, &mut lines),
        _ if is_code(&change) => directives(change, &mut old, &mut lines),
        _ => Version::New,
    };
    Unsilenced { versions: changes.iter().map(version).collect(), lines }
}

/// Removes the directives that are not among the `old` ones.
fn directives<'a>(
    change: &'a FileChange,
    old: &mut Multiset<&'a str>,
    found: &mut Vec<SourceLine>,
) -> Version {
    let (known, mut text) = (found.len(), String::new());
    for (line, number) in change.new_text().split_inclusive('\n').zip(1..) {
        let is_in_string =
            |start: usize| ['"', '`'].iter().any(|&it| line[..start].matches(it).count() % 2 == 1);
        // In a test, this one asserts that the code does not compile.
        let asserts = line.contains("@ts-expect-error") && is_test_path(&change.path);
        let directive = DIRECTIVE
            .find(line)
            .filter(|it| !old.take(&it.as_str().trim()) && !is_in_string(it.start()));
        let Some(directive) = directive.filter(|_| !asserts) else {
            text += line;
            continue;
        };
        found.push(SourceLine::new(&change.path, number, line));
        let rest = format!("{}{}", line[..directive.start()].trim_end(), &line[directive.end()..]);
        text += if rest.trim().is_empty() { "" } else { &rest };
    }
    if found.len() > known { Version::Mixed(text) } else { Version::New }
}

fn settings(change: &FileChange, found: &mut Vec<SourceLine>) -> Version {
    // A new package cannot be compiled without these.
    let is_needed = change.old.is_none() && change.path.file_name().contains("sconfig");
    let lines = loosened(change, change.old_text(), change.new_text());
    let version = if lines.is_empty() || is_needed { Version::New } else { Version::Old };
    found.extend(lines.into_iter().filter(|_| !is_needed));
    version
}

/// Restores the tools' sections, and keeps the rest of the file.
fn sections(change: &FileChange, found: &mut Vec<SourceLine>) -> Version {
    // The other lines are left blank, so that each keeps its number.
    let only = |text: &str, of_tools: bool| {
        let mut is_of_tool = false;
        let keep = |line| {
            is_of_tool =
                if str::starts_with(line, '[') { SECTION.is_match(line) } else { is_of_tool };
            if is_of_tool == of_tools { line } else { "" }
        };
        Vec::from_iter(text.lines().map(keep)).join("\n")
    };
    let old = only(change.old_text(), true);
    let lines = loosened(change, &old, &only(change.new_text(), true));
    if lines.is_empty() || change.old.is_none() || change.new.is_none() {
        return Version::New;
    }
    found.extend(lines);
    Version::Mixed(format!("{}\n{old}\n", only(change.new_text(), false)))
}

/// The added lines that may loosen the settings, and the removed ones that may have been strict.
fn loosened(change: &FileChange, old: &str, new: &str) -> Vec<SourceLine> {
    let is_list =
        change.path.file_name().contains("ignore") || change.path.file_name().contains("baseline");
    let differing = |text: &str, other: &str, says: &Regex, is_old: bool| {
        let bare = |line: &'_ str| line.trim().trim_end_matches(',').to_owned();
        let (mut others, mut key, mut found) =
            (Multiset::of(other.lines().map(bare)), "", Vec::new());
        for (line, number) in text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty()) {
            // An entry of a list means what the line that opens the list says.
            key = if line.trim_end().ends_with(['[', ':', '=', '{']) || line.starts_with('[') {
                line
            } else {
                key
            };
            if !others.take(&bare(line))
                && (says.is_match(line) || says.is_match(key) || is_list && !is_old)
            {
                found.push(SourceLine { is_old, ..SourceLine::new(&change.path, number, line) });
            }
        }
        found
    };
    [differing(old, new, &TIGHTENS, true), differing(new, old, &LOOSENS, false)].concat()
}
