//! Works out a project's commands from its files, for `dualloop init`.
//!
//! A command is proposed only on evidence that the project uses it, and in a form that works in a
//! fresh slot: with no terminal, and with nothing but the committed files.

mod cargo;
mod cmake;
mod dart;
mod dotnet;
mod folder;
mod go;
mod jvm;
mod make;
mod node;
mod php;
mod python;
mod ruby;
pub mod starter;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

pub use self::folder::Files;
use self::folder::Folder;
use crate::text::shell_word;

/// The detected commands for the keys of `[project]`, with the programs they need and any warnings.
#[derive(Debug, Default, PartialEq)]
pub struct Detected {
    pub setup: Vec<String>,
    pub checks: Vec<String>,
    pub lint: Vec<String>,
    pub fix: Vec<String>,
    /// The programs that the commands expect on the PATH.
    pub programs: BTreeSet<&'static str>,
    pub warnings: Vec<String>,
}

/// Returns the commands for one kind of project, if the folder holds one.
type Detector = fn(&Folder) -> Option<Detected>;

/// Each detector, and whether a folder's checks also cover the projects of that kind below it.
const KINDS: &[(Detector, bool)] = &[
    (cargo::detect, true),
    (node::detect, true),
    (python::detect, true),
    (go::detect, false),
    (dart::detect, false),
    (jvm::maven, true),
    (jvm::gradle, true),
    (ruby::detect, true),
    (php::detect, true),
    (dotnet::detect, true),
    (cmake::detect, true),
];

pub fn detect(files: &Files) -> Detected {
    let mut all = Detected::default();
    let folders = files.folders();
    for &(detector, covers_subfolders) in KINDS {
        let mut checked: Vec<&Folder> = Vec::new();
        for folder in &folders {
            if checked.iter().any(|above| above.contains(folder)) {
                continue;
            }
            let Some(found) = detector(folder) else { continue };
            if covers_subfolders && !found.checks.is_empty() {
                checked.push(folder);
            }
            all.add(found, folder.prefix);
        }
    }
    make::fill_gaps(&files.root(), &mut all);
    // Its hooks mostly hold the project's linters, which would then run twice.
    if all.lint.is_empty() && files.root().has(".pre-commit-config.yaml") {
        all.lint.push("pre-commit run --all-files".into());
        all.programs.insert("pre-commit");
    }
    all
}

impl Detected {
    fn needing(program: &'static str) -> Self {
        Self { programs: [program].into(), ..Self::default() }
    }

    fn unreadable(folder: &Folder, name: &str) -> Self {
        let warning =
            format!("{}{name} cannot be parsed, so no command comes from it.", folder.prefix);
        Self { warnings: vec![warning], ..Self::default() }
    }

    fn add(&mut self, other: Self, prefix: &str) {
        let inside = |command: String| match prefix.strip_suffix('/') {
            Some(folder) => format!("cd {} && {command}", shell_word(folder)),
            None => command,
        };
        self.setup.extend(other.setup.into_iter().map(inside));
        self.checks.extend(other.checks.into_iter().map(inside));
        self.lint.extend(other.lint.into_iter().map(inside));
        self.fix.extend(other.fix.into_iter().map(inside));
        self.programs.extend(other.programs);
        self.warnings.extend(other.warnings);
    }
}
