//! Runs the project's and the plan's shell commands in a checkout.

use std::collections::BTreeSet;
use std::fs;

use camino::Utf8Path;
use dualloop_gates::check::{CommandOutput, Interference};
use dualloop_gates::reports;

use super::Checkout;
use super::setup::change_time;
use crate::agent::Access;
use crate::sys::error::{Doing, Error, Result};
use crate::sys::process::{self, Exit, Finished, Spec};
use crate::sys::{disk, files};

const MAX_REPORT_BYTES: u64 = 16 << 20;
/// Top-level system folders. They lie beside a checkout such as `/app`, but are not projects.
const SYSTEM_FOLDERS: &[&str] = &["bin", "dev", "etc", "home", "lib", "opt", "tmp", "usr", "var"];

impl Checkout {
    pub(crate) fn run(&mut self, command: &str) -> Result<CommandOutput> {
        let reports = reports::report_files(command).into_iter().map(|file| self.files.join(file));
        let reports: Vec<_> = reports.map(|path| (change_time(&path), path)).collect();
        let spec = self.shell_spec(command)?;
        let finished = self.run_to_end(spec, command)?;
        // A report that an earlier run left says nothing about this one.
        let fresh = reports.iter().filter(|(before, path)| *before != change_time(path));
        let reports: String =
            fresh.map(|(_, path)| self.read_text(path).unwrap_or_default()).collect();
        let has_failed = finished.exit != Exit::Code(0);
        let interference =
            has_failed.then(|| self.interference(command, &finished.output)).flatten();
        Ok(CommandOutput::new(command, finished.exit, finished.elapsed, finished.output, &reports)
            .with_interference(interference))
    }

    /// Looks for a reason why a failed command's output may not reflect the code alone.
    fn interference(&self, command: &str, output: &str) -> Option<Interference> {
        let read = |path: &str| self.read_text(&self.files.join(path));
        (self.denial(output).map(Interference::Denied))
            .or_else(|| self.missed_neighbour(output).map(Interference::Neighbour))
            .or_else(|| self.neighbour_with_missed_module(output).map(Interference::Neighbour))
            .or_else(|| reports::early_stop_reason(command, &read).map(Interference::MayStop))
    }

    /// A sibling folder of the user's checkout that the command, by its output, looked for beside
    /// this checkout.
    fn missed_neighbour(&self, output: &str) -> Option<String> {
        let (theirs, ours) = (self.repo.root().parent()?, self.files.parent()?);
        let ours_as_text = format!("{ours}/");
        let mentions = output.split("../").skip(1).chain(output.split(&ours_as_text).skip(1));
        let is_in_name = |c: char| c.is_alphanumeric() || "._-".contains(c);
        let names: BTreeSet<_> =
            mentions.filter_map(|s| s.split(|c| !is_in_name(c)).next()).collect();
        // A test in a subfolder says `../src` too.
        let is_missed = |name: &&str| {
            theirs.join(name).exists()
                && [ours, &self.files].iter().all(|folder| !folder.join(name).exists())
                && (theirs.parent().is_some() || !SYSTEM_FOLDERS.contains(name))
        };
        names.into_iter().find(is_missed).map(|name| format!("../{name}"))
    }

    /// A sibling folder of the user's checkout that has a module which Python could not find.
    fn neighbour_with_missed_module(&self, output: &str) -> Option<String> {
        let names = output.split("No module named '").skip(1);
        let modules: BTreeSet<_> =
            names.filter_map(|rest| Some(rest.split_once('\'')?.0)).collect();
        let root = self.repo.root();
        let has_module = |folder: &Utf8Path| {
            let places =
                modules.iter().flat_map(|it| [format!("{it}.py"), format!("{it}/__init__.py")]);
            let mut places = places.flat_map(|it| [folder.join("src").join(&it), folder.join(it)]);
            places.any(|place| place.exists())
        };
        let neighbours = root.parent()?.read_dir_utf8().ok()?.flatten();
        let mut neighbours = neighbours.filter(|it| it.path() != root);
        neighbours.find(|it| has_module(it.path())).map(|it| format!("../{}", it.file_name()))
    }

    fn read_text(&self, path: &Utf8Path) -> Option<String> {
        let bytes =
            files::read_at_most(files::open_untrusted(path).ok()?, MAX_REPORT_BYTES).ok()?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Runs a hidden check, which is reported only by its name. Any process can read another's
    /// arguments, so the command is passed in a variable. Its output is discarded.
    pub(crate) fn run_hidden(&mut self, name: &str, command: &str) -> Result<CommandOutput> {
        let script = r#"eval "unset DUALLOOP_HIDDEN; $DUALLOOP_HIDDEN" > /dev/null 2>&1"#;
        let mut spec = self.shell_spec(script)?;
        spec.env.insert("DUALLOOP_HIDDEN".into(), command.into());
        let output = "Its command and its output are not shown. Solve the general case.".into();
        let Finished { exit, elapsed, .. } = self.run_to_end(spec, name)?;
        Ok(CommandOutput::new(name, exit, elapsed, output, ""))
    }

    fn shell_spec(&mut self, command: &str) -> Result<Spec> {
        self.mark_used();
        let mut spec = self.spec(["sh", "-c", "--", command].map(Into::into).into())?;
        for (name, ours) in reports::VERBOSITY {
            let theirs = std::env::var(name).ok().or_else(|| go_env_setting(name));
            let value = theirs.map_or(ours.to_string(), |theirs| format!("{ours} {theirs}"));
            spec.env.insert(name.to_string(), value);
        }
        self.confine(&mut spec, &Access::default())?;
        Ok(Spec { timeout: self.config.check_timeout, ..spec })
    }

    fn run_to_end(&self, spec: Spec, command: &str) -> Result<Finished> {
        let cancel = &self.cancel;
        let mut finished = process::run(&spec, cancel).doing("run", command)?;
        // Retry once, since something else may have ended its shim. A shutdown cancels us too.
        if finished.exit == Exit::Cancelled {
            finished = process::run(&spec, cancel).doing("run", command)?;
        }
        if finished.exit == Exit::Cancelled && cancel.is_cancelled() {
            return Err(Error::Cancelled);
        }
        disk::require_space_on_failure(
            &finished,
            [&self.files, &self.temporary, self.repo.git_dir()],
        )?;
        if finished.exit != Exit::Code(0) {
            self.report_denials(&finished.output);
        }
        Ok(finished)
    }
}

/// The value that `go env -w` has stored, which our variable would otherwise override.
fn go_env_setting(name: &str) -> Option<String> {
    let in_config = || Some(crate::sys::places::user_config()?.join("go/env").into());
    let stored = fs::read_to_string(std::env::var_os("GOENV").or_else(in_config)?).ok()?;
    stored.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('=')).map(Into::into)
}
