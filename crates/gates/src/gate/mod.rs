//! The gates that need only look at a change: files in, findings out.

pub mod rules;
pub mod secrets;
pub mod snapshots;
pub mod stubs;

use dualloop_core::base::finding::{Finding, Gate, Severity};
use dualloop_core::base::path::RepoPath;
use dualloop_core::text::{code, list_some};

/// The most that a finding shows as evidence.
const QUOTED_LINES: usize = 30;

/// One text file, before and after. A side is `None` where the file is absent or not text.
#[derive(Clone, Debug)]
pub struct FileChange {
    pub path: RepoPath,
    pub old: Option<String>,
    pub new: Option<String>,
}

/// Texts that are too large for the gates to read. It rejects, unless the user `allows` such files.
pub fn unread(paths: &[RepoPath], allows: bool) -> Option<Finding> {
    let names = list_some(paths.iter().map(|path| code(path.as_str())), 10);
    let message =
        format!("The gates `rules`, `stubs` and `tests` cannot read so large a text: {names}.");
    let (severity, way_out) = match allows {
        true => (Severity::Minor, ""),
        false => (Severity::Moderate, " Split it, or ask for the allowance `large-files`."),
    };
    (!paths.is_empty()).then(|| Finding::new(Gate::Scope, severity, message + way_out).about(paths))
}

/// Counts off one of the old occurrences, if any is left.
pub(crate) fn take_one(left: Option<&mut usize>) -> bool {
    left.filter(|left| **left > 0).map(|left| *left -= 1).is_some()
}
