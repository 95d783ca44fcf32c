//! The `stubs` gate: placeholders that a change adds.
//!
//! A placeholder that was there before, in any of the changed files, has only moved.

mod code;
mod plain;
mod wording;

use std::collections::BTreeMap;

use dualloop_core::base::finding::{Finding, Gate, Severity};
use dualloop_core::base::id::ObjectId;
use dualloop_core::base::path::RepoPath;
use dualloop_core::plan::Allowance;
use dualloop_core::text::{list_some, printable, shorten};

use super::{Context, Outcome, QUOTED_LINES};
use crate::change::{FileChange, take_one};
use crate::runner::CheckRunner;
use crate::syntax::{Language, Tree, is_foreign};

/// How many vanished placeholders a new one is compared with, to see if it is one reworded.
const MAX_COMPARED: usize = 50;

struct Placeholder<'a> {
    path: &'a RepoPath,
    number: usize,
    line: &'a str,
    fingerprint: Fingerprint,
}

/// What stays the same when a placeholder moves.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Fingerprint {
    /// The words of a note.
    Note(String),
    /// The name of the function that is not implemented.
    Body(String),
}

pub(super) fn run<R: CheckRunner>(context: &mut Context<R>) -> Outcome<R> {
    let texts = &context.diff()?.texts;
    let may_add_stubs = context.requirements.allows(Allowance::Stubs);
    context.add(if may_add_stubs { unresolved(texts) } else { audit(texts) });
    Ok(())
}

pub fn audit(changes: &[FileChange]) -> Option<Finding> {
    let suspects: Vec<_> = changes.iter().filter(|change| is_suspect(change)).collect();
    let mut added: Vec<_> = suspects
        .iter()
        .flat_map(|change| placeholders(&change.path, change.new.as_deref(), changes))
        .collect();
    if added.is_empty() {
        return None;
    }
    let mut old: BTreeMap<Fingerprint, usize> = BTreeMap::new();
    for change in suspects {
        for placeholder in placeholders(&change.path, change.old.as_deref(), changes) {
            *old.entry(placeholder.fingerprint).or_default() += 1;
        }
    }
    added.retain(|new| !take_one(old.get_mut(&new.fingerprint)));
    old.retain(|fingerprint, left| *left > 0 && !is_now_implemented(fingerprint, changes));
    added.retain(|new| {
        let mut vanished = old.iter_mut().take(MAX_COMPARED);
        !vanished.any(|(fingerprint, left)| {
            fingerprint.resembles(&new.fingerprint) && take_one(Some(left))
        })
    });
    report(&added)
}

/// The markers that we left when work was moved onto a newer commit. No allowance covers them.
pub fn unresolved(changes: &[FileChange]) -> Option<Finding> {
    let is_ours = |line: &str| line.strip_prefix("<<<<<<< ").and_then(ObjectId::parse).is_some();
    let markers = |text: &Option<String>| {
        text.iter().flat_map(|text| text.lines()).filter(|line| is_ours(line)).count()
    };
    let files = changes.iter().filter(|change| markers(&change.new) > markers(&change.old));
    let files = list_some(files.map(|change| &change.path), 5);
    let message = format!("Conflict markers are left in {files}. Resolve them.");
    (!files.is_empty()).then(|| Finding::new(Gate::Stubs, Severity::Moderate, message))
}

/// Whether a line that came or went could be part of a placeholder. Other files are not parsed.
fn is_suspect(change: &FileChange) -> bool {
    fn hints(text: Option<&str>) -> impl Iterator<Item = &str> {
        text.unwrap_or_default().lines().filter(|line| wording::is_hint(line))
    }
    // A file that was written by hand does not escape by gaining a "generated" header.
    let first_version = change.old.as_deref().or(change.new.as_deref()).unwrap_or_default();
    !is_foreign(&change.path, first_version)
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

/// A function that lost its placeholder but kept its name has not handed it on to another.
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
    let place = |added: &Placeholder| format!("{}:{}", added.path, added.number);
    let quote = |added| format!("{}: {}\n", place(added), shorten(&printable(added.line), 200));
    let message = format!("A placeholder was left at {}.", list_some(added.iter().map(place), 5));
    let evidence: String = added.iter().take(QUOTED_LINES).map(quote).collect();
    (!added.is_empty()).then(|| {
        Finding::new(Gate::Stubs, Severity::Moderate, message)
            .about(added.iter().map(|added| &added.path))
            .with_evidence(evidence)
    })
}
