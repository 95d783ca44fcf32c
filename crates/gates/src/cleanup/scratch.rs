//! Recognises the notes, logs and trial scripts that a worker leaves behind.

use dualloop_core::base::finding::{Finding, Gate, Severity};
use dualloop_core::base::path::RepoPath;
use dualloop_core::text::{code, list_some};

use crate::syntax::is_source;

const ENDINGS: &[&str] = &[".bak", ".log", ".orig", ".pid", ".rej", ".swp", ".tmp", "~"];
const ENDINGS_AT_ROOT: &[&str] = &[".diff", ".out", ".patch"];
/// Top-level folders for throwaway files, and for agents' own state.
const FOLDERS: &str = "tmp .tmp temp scratch .scratch logs .claude .codex .cursor .gemini .opencode \
    .qwen .serena";
/// The words that begin the name of a throwaway file of any kind, at the root.
const TRIALS: &str = "scratch tmp temp debug repro reproduce untitled";
/// The words in the name of a worker's write-up, at the root.
const WRITE_UPS: &str =
    "note notes plan todo summary progress report findings analysis out output result results log";

/// Whether a new file is scratch. One that the task names never is.
pub fn is_scratch(path: &RepoPath, task: &str) -> bool {
    let name = path.file_name().to_lowercase();
    let (stem, extension) = name.rsplit_once('.').unwrap_or((&name, ""));
    let is_among = |list: &str, word: &str| list.split(' ').any(|it| it == word);
    let ends_in = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
    let mut words = stem.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
    let by_place = match path.as_str().split_once('/') {
        Some((folder, _)) => {
            is_among(FOLDERS, folder)
                || is_among("notes scratch", stem) && is_among("md txt", extension)
        }
        None => {
            ends_in(ENDINGS_AT_ROOT)
                || name.starts_with(".aider")
                || is_among(".env .env.local", &name)
                || words.clone().next().is_some_and(|first| is_among(TRIALS, first))
                || !is_source(path) && words.any(|word| is_among(WRITE_UPS, word))
        }
    };
    (by_place || ends_in(ENDINGS)) && !task.to_lowercase().contains(&name)
}

pub fn left_out<'a>(paths: impl IntoIterator<Item = &'a RepoPath>) -> Option<Finding> {
    let names = list_some(paths.into_iter().map(|path| code(path.as_str())), 10);
    let message = format!(
        "Notes and scratch files were left out of the commit: {names}. To commit such a file, name \
         it in the task."
    );
    (!names.is_empty()).then(|| Finding::new(Gate::Scope, Severity::Minor, message))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn notes_and_logs_are_scratch_and_the_projects_files_are_not() {
        let scratch = "NOTES.md IMPLEMENTATION_SUMMARY.md debug_parser.py run.log src/a.rs.orig \
            tmp/a.json src/notes.txt .claude/settings.local.json nohup.out .env test-output.txt";
        let wanted = "plan.py src/report.ts docs/release-notes.md .prettierrc .changeset/a.md \
            tests/fixtures/output.txt templates.json src/cache/config.json .env.example PLAN.md";
        let is = |path| is_scratch(&RepoPath::from_git(path), "Write it down in PLAN.md");
        assert_eq!(scratch.split(' ').find(|path| !is(*path)), None);
        assert_eq!(wanted.split(' ').find(|path| is(*path)), None);
    }
}
