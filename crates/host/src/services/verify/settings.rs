//! The settings that judge a change. They come from its base, so that it cannot weaken them.

use dualloop_core::base::id::ObjectId;
use dualloop_core::config::Settings;
use dualloop_core::text::diagnostic::Parsed;
use dualloop_core::text::encoding::decode;
use dualloop_core::text::quoted;
use dualloop_gates::reports::programs;

use super::Options;
use crate::git::Repo;
use crate::services::init;
use crate::store::input::SETTINGS_FILE;
use crate::store::snapshot::SettingsSnapshot;
use crate::sys::error::{Error, Result};

/// Returns the settings, and adds what they leave out to `unverified`.
pub(super) fn at(
    repo: &Repo,
    base: &ObjectId,
    options: &Options,
    unverified: &mut Vec<String>,
) -> Result<Settings> {
    let mut files = SettingsSnapshot::take(None)?;
    let file = repo.resolve(&format!("{base}:{SETTINGS_FILE}"))?;
    if let Some(file) = &file {
        let name = format!("{}:{SETTINGS_FILE}", base.short());
        let text = decode(&name, &repo.contents(file)?)?;
        files = files.with(name, text);
    }
    let Parsed { value: mut settings, .. } = files.settings()?;
    let project = &mut settings.project;
    if options.runs_checks && project.checks.is_empty() {
        let found = init::commands_at(repo, base)?;
        project.checks = found.checks;
        if project.setup.is_empty() {
            project.setup = found.setup;
        }
        // Whoever names the checks has overruled the guess.
        let guesses_lint = file.is_none() && options.checks.is_empty();
        for command in found.lint.into_iter().filter(|_| guesses_lint) {
            let is_missing = |it: &str| found.programs.contains(it) && !init::is_on_path(it);
            match programs(&command).0.into_iter().find(|it| is_missing(it)) {
                Some(program) => unverified.push(format!(
                    "what {} finds, as `{program}` is not on the PATH.",
                    quoted(&command)
                )),
                None => project.lint.push(command),
            }
        }
    }
    for (given, setting) in
        [(&options.checks, &mut project.checks), (&options.setup, &mut project.setup)]
    {
        if !given.is_empty() {
            setting.clone_from(given);
        }
    }
    if options.runs_checks && project.checks.is_empty() {
        return Err(Error::Settings(format!(
            "no test command was found at the base, {}. Name one with `--check`, or read only the \
             diff with `--no-checks`. To keep it, commit it there as `checks` in {SETTINGS_FILE}.",
            base.short()
        )));
    }
    Ok(settings)
}
