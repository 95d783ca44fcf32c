//! The folder that the model works in: its files, and commands run there.
//!
//! Each error is a sentence for the model.

use std::time::Duration;
use std::{env, fs, io};

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};
use dualloop_core::text::duration::format_duration;

use crate::sys::files;
use crate::sys::process::{self, Cancel, Exit, Spec};

const COMMAND_TIMEOUT: Duration = Duration::from_secs(5 * 60);
const MAX_FILE_BYTES: u64 = 4 << 20;

pub(super) struct Workspace {
    root: Utf8PathBuf,
    /// The variable that holds the API key. It is unset for every command.
    secret: Option<String>,
    shims: Cancel,
}

pub(super) struct CommandOutput {
    pub passed: bool,
    /// How the command ended, as in "exit status 1".
    pub ending: String,
    pub output: String,
}

impl Workspace {
    pub fn here(secret: Option<&str>) -> io::Result<Self> {
        let root = env::current_dir()?.try_into().map_err(io::Error::other)?;
        Ok(Self { root, secret: secret.map(str::to_owned), shims: Cancel::default() })
    }

    /// Resolves the path, following links. Fails unless the result is among the project's files.
    fn locate(&self, path: &str) -> Result<Utf8PathBuf, String> {
        let whole = self.root.join(path);
        let resolve = || {
            let existing = whole.ancestors().find(|part| files::exists(part))?;
            Some(existing.canonicalize_utf8().ok()?.join(whole.strip_prefix(existing).ok()?))
        };
        let is_plain =
            |part: Utf8Component| matches!(part, Utf8Component::Normal(name) if name != ".git");
        let is_in_project = |real: &Utf8PathBuf| {
            real.strip_prefix(&self.root).is_ok_and(|inner| inner.components().all(is_plain))
        };
        // Joining an empty path adds a trailing slash, which would make a file look like a folder.
        let real = resolve().map(|real| real.components().collect());
        real.filter(is_in_project)
            .ok_or_else(|| format!("`{path}` is not among the project's files."))
    }

    pub fn has(&self, path: &str) -> bool {
        files::exists(self.root.join(path))
    }

    pub fn is_folder(&self, path: &str) -> bool {
        self.root.join(path).is_dir()
    }

    pub fn read(&self, path: &str) -> Result<String, String> {
        let bytes = files::open_untrusted(&self.locate(path)?)
            .and_then(|file| files::read_at_most(file, MAX_FILE_BYTES))
            .map_err(|error| format!("Cannot read `{path}`: {error}."))?;
        let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
        text.ok_or_else(|| format!("`{path}` is not UTF-8 text."))
    }

    /// Writes a file. Keeps its mode, and its line endings and byte order mark, which models do not
    /// write.
    pub fn write(&self, path: &str, text: &str) -> Result<(), String> {
        let (file, old) = (self.locate(path)?, self.read(path).unwrap_or_default());
        let mut text = text.to_owned();
        if has_crlf(&old) {
            text = text.replace("\r\n", "\n").replace('\n', "\r\n");
        }
        if old.starts_with('\u{feff}') && !text.starts_with('\u{feff}') {
            text.insert(0, '\u{feff}');
        }
        fs::create_dir_all(file.parent().unwrap_or(Utf8Path::new("/")))
            .and_then(|()| fs::write(&file, text))
            .map_err(|error| format!("Cannot write `{path}`: {error}."))
    }

    /// The files under `path` that git does not ignore.
    pub fn list(&self, path: &str) -> Result<Vec<String>, String> {
        let flags = ["-z", "--cached", "--others", "--exclude-standard"];
        let result = self.run(&[&["git", "ls-files"], &flags[..], &["--", path]].concat())?;
        if !result.passed {
            return Err(result.output);
        }
        let names = result.output.split_terminator('\0').filter(|name| self.has(name));
        Ok(names.map(str::to_owned).collect())
    }

    pub fn shell(&self, command: &str) -> Result<CommandOutput, String> {
        self.run(&["sh", "-c", command])
    }

    pub fn run(&self, argv: &[&str]) -> Result<CommandOutput, String> {
        let spec = Spec {
            argv: argv.iter().map(|&word| word.to_owned()).collect(),
            cwd: self.root.clone(),
            unset: self.secret.iter().cloned().collect(),
            timeout: COMMAND_TIMEOUT,
            ..Spec::default()
        };
        let finished = process::run(&spec, &self.shims).map_err(|error| error.to_string())?;
        let ending = match &finished.exit {
            Exit::Code(code) => format!("exit status {code}"),
            Exit::Signal(signal) => format!("killed by signal {signal}"),
            Exit::TimedOut | Exit::Stalled | Exit::Cancelled => {
                format!("ended after {}", format_duration(finished.elapsed))
            }
            Exit::NotStarted(reason) => return Err(format!("It could not start: {reason}")),
        };
        Ok(CommandOutput {
            passed: finished.exit == Exit::Code(0),
            ending,
            output: finished.output,
        })
    }
}

pub(super) fn has_crlf(text: &str) -> bool {
    text.contains("\r\n") && text.matches("\r\n").count() == text.matches('\n').count()
}

/// Shortens text to about `limit` bytes by leaving out the middle.
pub(super) fn clip(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    let (head, tail) = (text.floor_char_boundary(limit / 2), text.len() - limit / 2);
    format!("{}\n[… left out …]\n{}", &text[..head], &text[text.ceil_char_boundary(tail)..])
}
