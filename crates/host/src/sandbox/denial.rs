//! Finds denied reads and writes in a command's output, and tells the user how to allow them.
//!
//! The kernel does not report denials to us, so the tools' error messages are the only source.

use std::collections::BTreeSet;
use std::iter::repeat;

use camino::{Utf8Path, Utf8PathBuf};
use dualloop_core::text::{code, one_line};
use rustix::fs::{Access, access};

use super::{Sandbox, resolve};
use crate::sys::sync::locked;

/// The messages for a denied write. The last one comes from codex's sandbox.
const DENIAL_MESSAGES: &[&str] =
    &["Permission denied", "permission denied", "AccessDeniedException", "Read-only file system"];
/// Cargo names the path this many lines before the cause.
const LINES_BEFORE: usize = 3;
const MAX_NOTICES: usize = 5;
const MAX_PATHS: usize = 100;

impl Sandbox {
    /// The places to which this output shows that access was denied.
    pub(crate) fn denials(&self, output: &str, own: &[Utf8PathBuf]) -> Vec<Utf8PathBuf> {
        if !self.is_enforced || !mentions_denial(output) {
            return Vec::new();
        }
        let writable: Vec<_> = self.writable(own, &[]).iter().map(|path| resolve(path)).collect();
        let is_denied = |path: &Utf8PathBuf| {
            !writable.iter().any(|place| path.starts_with(place))
                && (user_can_write(path) || self.hidden.holding(path).is_some())
        };
        let paths = denied_paths(output);
        paths.iter().take(MAX_PATHS).map(|path| resolve(path)).filter(is_denied).collect()
    }

    /// A notice for each denied path that has not been reported to the user yet.
    pub(crate) fn explain_denials(&self, output: &str, own: &[Utf8PathBuf]) -> Vec<String> {
        let denials = self.denials(output, own);
        let mut reported = locked(&self.reported);
        let mut notices = Vec::new();
        for path in denials {
            let hidden = self.hidden.holding(&path);
            let place = hidden.unwrap_or_else(|| self.suggested_grant(&path));
            if reported.len() < MAX_NOTICES && reported.insert(place.to_owned()) {
                notices.push(match hidden {
                    Some(place) => self.explain_hidden(place),
                    None => {
                        let (shown, remedy) = (self.show(&path), self.remedy(place));
                        format!("The sandbox denied a write to {shown}. {remedy}")
                    }
                });
            }
        }
        notices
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

fn mentions_denial(text: &str) -> bool {
    DENIAL_MESSAGES.iter().any(|message| text.contains(message))
}

/// Whether the user could write there outside the sandbox. If not, the sandbox was not the cause.
fn user_can_write(path: &Utf8Path) -> bool {
    let existing = path.ancestors().find(|path| path.exists());
    existing.is_some_and(|path| access(path.as_std_path(), Access::WRITE_OK).is_ok())
}

fn denied_paths(output: &str) -> BTreeSet<Utf8PathBuf> {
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
            assert_eq!(denied_paths(output), ["/data/a b".into()].into(), "{output}");
        }
    }

    #[test]
    fn a_denial_with_no_absolute_path_names_nothing() {
        for output in [
            "/bin/sh: 1: ./test.sh: Permission denied",
            "in /data\ngit@host: Permission denied (publickey).",
            "cannot open /data/a: No such file or directory",
        ] {
            assert_eq!(denied_paths(output), BTreeSet::new(), "{output}");
        }
    }
}
