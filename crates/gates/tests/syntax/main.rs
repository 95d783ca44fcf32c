//! The gates that read syntax, tried on small changes in each language.

mod inline;
mod languages;
mod stubs;
mod weakening;

use dualloop_core::base::path::RepoPath;
use dualloop_gates::change::FileChange;

/// An empty side stands for an absent file.
fn change(path: &str, old: &str, new: &str) -> FileChange {
    let side = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    FileChange { path: RepoPath::from_git(path), old: side(old), new: side(new) }
}
