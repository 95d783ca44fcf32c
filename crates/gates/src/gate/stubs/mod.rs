//! The `stubs` gate: placeholders that a change adds.
//!
//! A placeholder that was there before, in any of the changed files, has only moved.

mod code;
mod plain;
mod wording;

use std::collections::BTreeMap;

use dualloop_core::base::finding::{Finding, Gate, Severity, SourceLine};
use dualloop_core::base::id::ObjectId;
use dualloop_core::base::path::RepoPath;
use dualloop_core::plan::Allowance;
use dualloop_core::text::list_some;

use super::{Context, GateResult};
use crate::change::{FileChange, take_one};
use crate::runner::CheckRunner;
use crate::syntax::{Language, Tree, is_vendored_or_generated};

/// How many removed placeholders a new one is compared with, to detect rewording.
const MAX_COMPARED: usize = 50;

struct Placeholder<'a> {
    path: &'a RepoPath,
    number: usize,
    line: &'a str,
    fingerprint: Fingerprint,
}

/// The identity of a placeholder, which stays the same when it moves.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Fingerprint {
    /// The words of a note.
    Note(String),
    /// The name of the function that is not implemented.
    Body(String),
}

pub(super) fn run<R: CheckRunner>(context: &mut Context<R>) -> GateResult<R> {
    let texts = &context.diff()?.texts;
    context.add(unresolved_conflicts(texts));
    if !context.requirements.allows(Allowance::Stubs) {
        context.add(verify(texts));
    }
    Ok(())
}

/// Finds the placeholders that these changes add.
pub fn verify(changes: &[FileChange]) -> Option<Finding> {
    let candidates: Vec<_> = changes.iter().filter(|change| is_candidate(change)).collect();
    let mut added: Vec<_> = candidates
        .iter()
        .flat_map(|change| placeholders(&change.path, change.new.as_deref(), changes))
        .collect();
    if added.is_empty() {
        return None;
    }
    let mut old: BTreeMap<Fingerprint, usize> = BTreeMap::new();
    for change in candidates {
        for placeholder in placeholders(&change.path, change.old.as_deref(), changes) {
            *old.entry(placeholder.fingerprint).or_default() += 1;
        }
    }
    added.retain(|new| !take_one(old.get_mut(&new.fingerprint)));
    old.retain(|fingerprint, left| *left > 0 && !is_now_implemented(fingerprint, changes));
    added.retain(|new| {
        let mut removed = old.iter_mut().take(MAX_COMPARED);
        !removed.any(|(fingerprint, left)| {
            fingerprint.resembles(&new.fingerprint) && take_one(Some(left))
        })
    });
    report(&added)
}

/// Finds the conflict markers that dualloop left when it moved work onto a newer commit. No
/// allowance covers them.
pub fn unresolved_conflicts(changes: &[FileChange]) -> Option<Finding> {
    let is_ours = |line: &str| line.strip_prefix("<<<<<<< ").and_then(ObjectId::parse).is_some();
    let markers = |text: &Option<String>| {
        text.iter().flat_map(|text| text.lines()).filter(|line| is_ours(line)).count()
    };
    let files = changes.iter().filter(|change| markers(&change.new) > markers(&change.old));
    let files = list_some(files.map(|change| &change.path), 5);
    let message = format!("Conflict markers are left in {files}. Resolve them.");
    (!files.is_empty()).then(|| Finding::new(Gate::Stubs, Severity::Moderate, message))
}

/// Whether an added or removed line could be part of a placeholder. Other files are not parsed.
fn is_candidate(change: &FileChange) -> bool {
    fn hints(text: Option<&str>) -> impl Iterator<Item = &str> {
        text.unwrap_or_default().lines().filter(|line| wording::is_hint(line))
    }
    // A hand-written file cannot evade the gate by gaining a "generated" header.
    let first_version = change.old.as_deref().or(change.new.as_deref()).unwrap_or_default();
    !is_vendored_or_generated(&change.path, first_version)
        && !hints(change.old.as_deref()).eq(hints(change.new.as_deref()))
}

fn placeholders<'a>(
    path: &'a RepoPath,
    text: Option<&'a str>,
    changes: &[FileChange],
) -> Vec<Placeholder<'a>> {
    let Some(text) = text else { return Vec::new() };
    let mut found: BTreeMap<usize, Fingerprint> = plain::conflicts(text).collect();
    found.extend(match Language::of(path).and_then(|language| Tree::parse(language, text)) {
        Some(tree) => code::placeholders(path, &tree, changes),
        None => plain::placeholders(path, text),
    });
    let on_line = |(line, number): (&'a str, usize)| {
        Some(Placeholder { path, number, line: line.trim(), fingerprint: found.remove(&number)? })
    };
    text.lines().zip(1..).filter_map(on_line).collect()
}

/// Whether the function that lost this placeholder still exists. If so, it was implemented, and the
/// placeholder has not moved to another function.
fn is_now_implemented(fingerprint: &Fingerprint, changes: &[FileChange]) -> bool {
    let Fingerprint::Body(name) = fingerprint else { return false };
    let mut texts = changes.iter().filter_map(|change| change.new.as_deref());
    texts.any(|text| text.contains(&format!(" {name}(")))
}

impl Fingerprint {
    fn resembles(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Note(a), Self::Note(b)) => {
                a.starts_with(b) || b.starts_with(a) || strsim::sorensen_dice(a, b) > 0.7
            }
            (Self::Body(_), Self::Body(_)) => true,
            (Self::Note(_), Self::Body(_)) | (Self::Body(_), Self::Note(_)) => false,
        }
    }
}

fn report(added: &[Placeholder]) -> Option<Finding> {
    let lines: Vec<_> =
        added.iter().map(|it| SourceLine::new(it.path, it.number, it.line)).collect();
    let message =
        format!("A placeholder was left at {}.", list_some(lines.iter().map(SourceLine::place), 5));
    (!added.is_empty()).then(|| {
        Finding::new(Gate::Stubs, Severity::Moderate, message)
            .about(added.iter().map(|added| &added.path))
            .with_lines(lines)
            .lifted_by(Allowance::Stubs)
    })
}
