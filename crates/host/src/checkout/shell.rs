//! Runs the project's and the plan's shell commands in a checkout.

use camino::Utf8Path;
use dualloop_core::base::id::SlotNumber;
use dualloop_gates::check::{CommandOutput, Interference};
use dualloop_gates::reports;

use super::setup::change_time;
use super::{Checkout, describe_number};
use crate::agent::Access;
use crate::sys::error::{Doing, Error, Result};
use crate::sys::places::go_setting;
use crate::sys::process::{self, Exit, Finished, Spec};
use crate::sys::sync::locked;
use crate::sys::{disk, files};

const MAX_REPORT_BYTES: u64 = 16 << 20;
const PYTEST_OPTIONS: &str = "PYTEST_ADDOPTS";

impl Checkout {
    /// Runs a command. If it failed last time, it is monitored.
    pub(crate) fn run(&mut self, command: &str) -> Result<CommandOutput> {
        let is_monitored = self.config.sandbox.is_enforced() && self.failed.remove(command);
        let output = self.run_as(command, |spec| spec.is_monitored = is_monitored)?;
        self.failed.extend((!output.passed()).then(|| command.to_owned()));
        Ok(output)
    }

    /// Runs a command of `setup`, and keeps what it leaves running.
    pub(super) fn run_set_up_command(&mut self, command: &str) -> Result<CommandOutput> {
        let output = self.run_as(command, |spec| spec.may_leave_services = true)?;
        let is_unexplained = !output.passed() && output.has_verdict();
        if is_unexplained && self.is_at_base() && self.config.sandbox.is_enforced() {
            // The run will end on this failure, so only a second try can show what was denied.
            self.run_as(command, |spec| spec.is_monitored = true)?;
        }
        Ok(output)
    }

    fn run_as(&mut self, command: &str, adjust: impl Fn(&mut Spec)) -> Result<CommandOutput> {
        let reports = reports::report_files(command).into_iter().map(|file| self.files.join(file));
        let reports: Vec<_> = reports.map(|path| (change_time(&path), path)).collect();
        let mut spec = self.shell_spec(command)?;
        adjust(&mut spec);
        let mut finished = self.run_to_end(&spec, command)?;
        if spec.env.contains_key(PYTEST_OPTIONS) && reports::refuses_verbosity(&finished.output) {
            locked(&self.config.terse_commands).insert(command.to_owned());
            return self.run_as(command, adjust);
        }
        self.services.extend(finished.services.take());
        // A report that an earlier run left says nothing about this one.
        let fresh = reports.iter().filter(|(before, path)| *before != change_time(path));
        let reports: String =
            fresh.map(|(_, path)| self.read_text(path).unwrap_or_default()).collect();
        let has_failed = finished.exit != Exit::Code(0);
        let interference =
            has_failed.then(|| self.interference(command, &spec, &finished)).flatten();
        Ok(CommandOutput::new(command, finished.exit, finished.elapsed, finished.output, &reports)
            .with_interference(interference))
    }

    /// Looks for a reason why a failed command's output may not reflect the code alone.
    fn interference(
        &self,
        command: &str,
        spec: &Spec,
        finished: &Finished,
    ) -> Option<Interference> {
        let read = |path: &str| self.read_text(&self.files.join(path));
        (self.explain_failure(spec, finished).map(Interference::Denied))
            .or_else(|| self.missed_neighbour(&finished.output).map(Interference::Neighbour))
            .or_else(|| reports::early_stop_reason(command, &read).map(Interference::MayStop))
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
        // Nothing reads its report, and a usage error could not be seen.
        spec.env.remove(PYTEST_OPTIONS);
        let output = "Its command and its output are not shown. Solve the general case.".into();
        let Finished { exit, elapsed, .. } = self.run_to_end(&spec, name)?;
        Ok(CommandOutput::new(name, exit, elapsed, output, ""))
    }

    fn shell_spec(&mut self, command: &str) -> Result<Spec> {
        self.mark_used();
        let mut spec = self.spec(["sh", "-c", "--", command].map(Into::into).into())?;
        for (name, ours) in reports::VERBOSITY {
            let value =
                go_setting(name).map_or(ours.to_string(), |theirs| format!("{ours} {theirs}"));
            spec.env.insert(name.to_string(), value);
        }
        if locked(&self.config.terse_commands).contains(command) {
            spec.env.remove(PYTEST_OPTIONS);
        }
        self.confine(&mut spec, &Access::default())?;
        self.adapt_to_closed_tmp(&mut spec, command)?;
        Ok(Spec { timeout: self.config.check_timeout, ..spec })
    }

    fn run_to_end(&self, spec: &Spec, command: &str) -> Result<Finished> {
        let (cancel, place) = (&self.cancel, describe_number(SlotNumber(self.number)));
        let _shown = self.config.reporter.running(command, &self.purpose, place);
        let mut finished = process::run(spec, cancel).doing("run", command)?;
        // Retry once, since something else may have ended its shim. A shutdown cancels us too.
        if finished.exit == Exit::Cancelled {
            finished = process::run(spec, cancel).doing("run", command)?;
        }
        if finished.exit == Exit::Cancelled && cancel.is_cancelled() {
            return Err(Error::Cancelled);
        }
        disk::require_space_on_failure(
            &finished,
            [&self.files, &self.temporary, self.repo.git_dir()],
        )?;
        Ok(finished)
    }
}
