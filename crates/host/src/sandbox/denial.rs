//! Finds denied reads and writes in a command's output, and tells the user how to allow them.
//!
//! The kernel does not report denials to us. They are read from the tools' error messages, or noted
//! by the monitor when a failed command runs again.

use std::collections::BTreeSet;
use std::iter::repeat;

use camino::{Utf8Path, Utf8PathBuf};
use dualloop_core::text::{code, one_line};
use rustix::fs::{Access, access};

use super::{Sandbox, TMP, resolve, variables};
use crate::sys::process::{Denial, Permission, Spec};
use crate::sys::sync::locked;

/// The messages for a denied access. The last one comes from mounts, ours or codex's.
const DENIAL_MESSAGES: &[&str] = &[
    "Permission denied",
    "permission denied",
    "AccessDeniedException",
    "Read-only file system",
    "read-only file system",
];
/// The messages for a missing file, as one is in a folder that a mount covers.
const ABSENCE_MESSAGES: &[&str] = &["No such file", "no such file"];
/// Parts of the paths that tools try to write, and do well without.
const OPTIONAL_WRITES: &[&str] = &[
    "/.yarn/bin",
    "/state/pnpm",
    "/__pycache__",
    "/configstore",
    "/.config/go",
    "/hsperfdata_",
    "_history",
];
/// Cargo names the path this many lines before the cause.
const LINES_BEFORE: usize = 3;
const MAX_NOTICES: usize = 5;
const MAX_PATHS: usize = 100;

impl Sandbox {
    /// The denials that this output shows, for a command with the limits of `spec`.
    pub(crate) fn denials_in(&self, output: &str, spec: &Spec) -> Vec<Denial> {
        let paths = |messages| {
            denied_paths(output, messages).into_iter().take(MAX_PATHS).map(|it| resolve(&it))
        };
        let denial = |path: Utf8PathBuf| match spec.permission(&path) {
            Permission::None if path.exists() => Some(Denial { path, needed: Permission::Read }),
            Permission::None | Permission::Read => {
                user_can_write(&path).then_some(Denial { path, needed: Permission::Write })
            }
            Permission::Write => None,
        };
        let covered =
            paths(ABSENCE_MESSAGES).filter_map(denial).filter(|it| it.needed == Permission::Read);
        paths(DENIAL_MESSAGES).filter_map(denial).chain(covered).collect()
    }

    /// Those of the monitor's denials that may have made a command fail.
    pub(crate) fn relevant(&self, denials: &BTreeSet<Denial>) -> Vec<Denial> {
        let matters = |Denial { path, needed }: &&Denial| {
            let is_optional = OPTIONAL_WRITES.iter().any(|part| path.as_str().contains(part));
            *needed == Permission::Read || !is_optional && user_can_write(path)
        };
        denials.iter().filter(matters).cloned().collect()
    }

    /// The name of the program whose settings or state this path is among, as `git` is for
    /// `~/.config/git/ignore`.
    pub(crate) fn owner_of<'a>(&self, path: &'a Utf8Path) -> Option<&'a str> {
        let inside = path
            .strip_prefix(self.home.as_ref()?)
            .ok()
            .filter(|it| it.as_str().starts_with('.'))?;
        let name = inside.iter().find(|it| ![".config", ".local", "share", "state"].contains(it));
        Some(name.unwrap_or(inside.as_str()))
    }

    /// A notice for each denial that has not been reported to the user yet.
    pub(crate) fn explain(&self, denials: &[Denial]) -> Vec<String> {
        let explain = |Denial { path, .. }: &Denial| match self.hidden.holding(path) {
            Some(place) => self.once(place.as_str(), self.explain_hidden(place)),
            None => {
                let (shown, place) = (self.show(path), self.suggested_grant(path));
                let remedy = self.remedy(place);
                self.once(
                    place.as_str(),
                    format!("The sandbox denied a write to {shown}. {remedy}"),
                )
            }
        };
        denials.iter().filter_map(explain).collect()
    }

    /// The withheld variables that this text names.
    pub(crate) fn withheld_in(&self, text: &str) -> Vec<&str> {
        let named = self.withheld.iter().filter(|name| text.contains(*name));
        named.filter(|name| variables::words(text).contains(*name)).map(String::as_str).collect()
    }

    /// A notice that the variable is withheld, unless the user has had one.
    pub(crate) fn explain_withheld(&self, name: &str) -> Option<String> {
        let name = code(name);
        let notice = format!(
            "The sandbox withholds {name}, which a failing command may need. If it does, add \
             {name} to `env` under `[sandbox]`."
        );
        self.once(&name, notice)
    }

    /// The notice, unless the user has had one on that subject.
    pub(crate) fn once(&self, subject: &str, notice: String) -> Option<String> {
        let mut reported = locked(&self.reported);
        (reported.len() < MAX_NOTICES && reported.insert(subject.into())).then_some(notice)
    }

    fn explain_hidden(&self, place: &Utf8Path) -> String {
        let remedy = match self.hidden.listed.iter().any(|listed| listed == place) {
            true => "It is listed in `hidden`, or holds hidden checks or a server's credentials.",
            false => "If the project needs it, add it to `readable` under `[sandbox]`.",
        };
        format!("The sandbox hides {}, and a command tried to open it. {remedy}", self.show(place))
    }

    /// The narrowest grant that is likely to be enough.
    fn suggested_grant<'a>(&self, path: &'a Utf8Path) -> &'a Utf8Path {
        let outermost_missing = path.ancestors().take_while(|path| !path.exists()).last();
        match (outermost_missing, path.parent()) {
            // Names there hold a process's id, or are random.
            (missing, _)
                if missing.unwrap_or(path).parent() == Some(TMP.into()) && !path.is_dir() =>
            {
                TMP.into()
            }
            (Some(missing), _) if missing != path => missing,
            (_, Some(folder)) if !path.is_dir() && self.can_grant_whole(folder) => folder,
            _ => path,
        }
    }

    fn remedy(&self, place: &Utf8Path) -> String {
        if self.deny_list.denies(place) {
            return "Your checkout, other slots and dualloop's records are never writable, and the \
                    deciding checks can neither read a slot nor import from your checkout."
                .into();
        }
        let shown = self.show(place);
        format!("If that write is needed, add {shown} to `writable` under `[sandbox]`.")
    }

    pub(crate) fn show(&self, path: &Utf8Path) -> String {
        let from_home = self.home.as_ref().and_then(|home| path.strip_prefix(home).ok());
        let path = from_home.map_or_else(|| path.to_string(), |rest| format!("~/{rest}"));
        code(&one_line(&path, 300))
    }
}

pub(crate) fn may_show_denial(output: &str) -> bool {
    DENIAL_MESSAGES.iter().chain(ABSENCE_MESSAGES).any(|message| output.contains(message))
}

/// Whether the user could write there outside the sandbox. If not, the sandbox was not the cause.
fn user_can_write(path: &Utf8Path) -> bool {
    let existing = path.ancestors().find(|path| path.exists());
    existing.is_some_and(|path| access(path.as_std_path(), Access::WRITE_OK).is_ok())
}

/// The paths that the output names with one of these messages.
fn denied_paths(output: &str, messages: &[&str]) -> BTreeSet<Utf8PathBuf> {
    let mentions_denial = |text: &str| messages.iter().any(|message| text.contains(message));
    if !mentions_denial(output) {
        return BTreeSet::new();
    }
    // An agent's events hold its commands' output as JSON strings.
    let output = output.replace("\\n", "\n").replace("\\\"", "\"");
    let lines: Vec<_> = output.lines().collect();
    let denials = lines.iter().enumerate().filter(|(_, line)| mentions_denial(line));
    let path = |(number, line): (usize, &&str)| {
        // Some tools begin every line with their name and a level, as in "mise ERROR".
        let before = number.checked_sub(1).and_then(|it| lines.get(it)).unwrap_or(&"");
        let mut words = line.split_whitespace().zip(before.split_whitespace().chain(repeat("")));
        let first_new = words.find(|(word, above)| word != above);
        let is_bare_cause = first_new.is_some_and(|(word, _)| word.starts_with(char::is_uppercase));
        let lookback = if is_bare_cause { LINES_BEFORE } else { 0 };
        lines.get(number.saturating_sub(lookback)..=number)?.iter().rev().find_map(|l| last_path(l))
    };
    denials.filter_map(path).collect()
}

/// The last absolute path in the line. The first is often the path of the program that printed it.
fn last_path(line: &str) -> Option<Utf8PathBuf> {
    let is_quote = |c: char| "'\"`‘’".contains(c);
    let path = line.rmatch_indices('/').find_map(|(start, _)| {
        let (before, rest) = line.split_at(start);
        match before.chars().next_back() {
            Some(quote) if is_quote(quote) => rest.split(is_quote).next()?.split(": ").next(),
            Some(' ') => rest.split(": ").next()?.split(" (").next()?.split(is_quote).next(),
            // A leading path is the program's name, unless only the error message follows it.
            None => rest.split_once(": ").filter(|(_, rest)| !rest.contains(": ")).map(|p| p.0),
            Some(_) => None,
        }
    });
    path.map(|path| path.trim_end().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_path_is_found_in_each_tools_wording() {
        for output in [
            "/bin/sh: 1: cannot create /data/a b: Permission denied",
            "/bin/x.sh: line 3: /data/a b: Permission denied",
            "mkdir: cannot create directory ‘/data/a b’: Permission denied",
            "PermissionError: [Errno 13] Permission denied: '/data/a b'",
            "Error: EACCES: permission denied, open '/data/a b'",
            "go: could not create module cache: mkdir /data/a b: permission denied",
            "java.io.FileNotFoundException: /data/a b (Permission denied)",
            "error: failed to open `/data/a b`\n\nCaused by:\n  Permission denied (os error 13)",
            "mise ERROR failed to link /data/a b\nmise ERROR Permission denied (os error 13)",
            r#"{"cwd":"/slot","output":"touch: cannot touch '/data/a b': Read-only file system\n"}"#,
        ] {
            assert_eq!(
                denied_paths(output, DENIAL_MESSAGES),
                ["/data/a b".into()].into(),
                "{output}"
            );
        }
    }

    #[test]
    fn a_denial_with_no_absolute_path_names_nothing() {
        for output in [
            "/bin/sh: 1: ./test.sh: Permission denied",
            "in /data\ngit@host: Permission denied (publickey).",
            "cannot open /data/a: No such file or directory",
        ] {
            assert_eq!(denied_paths(output, DENIAL_MESSAGES), BTreeSet::new(), "{output}");
        }
    }
}
