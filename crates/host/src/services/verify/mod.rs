//! `verify`: puts any change through the gates, with no plan and no worker.
//!
//! It has an instance of its own, so its checkout stays warm and it works beside a run.

mod fix;
mod instance;
mod range;
mod settings;

use std::sync::Arc;

use camino::Utf8Path;
use dualloop_core::base::scope::Scope;
use dualloop_core::config::Settings;
use dualloop_core::plan::Allowance;
use dualloop_core::text::{code, list_some};
use dualloop_core::view::verdict::VerifyReport;
use dualloop_gates::cleanup::scope;
use dualloop_gates::{Change, Purpose, Report, Requirements, Stage};

pub use self::instance::Progress;
pub(super) use self::instance::with_checks;
pub use self::range::Range;
use crate::checks::hooks::Hooks;
use crate::checks::secrets::Secrets;
use crate::checks::{Checks, Runner};
use crate::git::Repo;
use crate::sandbox;
use crate::store::input::SETTINGS_FILE;
use crate::store::layout::Layout;
use crate::store::project::Project;
use crate::sys::error::{Doing, Error, Result};

#[derive(Clone, Default)]
pub struct Options {
    /// Commands that must pass, in place of the project's checks.
    pub checks: Vec<String>,
    pub setup: Vec<String>,
    /// The files that the change may touch. `None` for any.
    pub files: Option<Scope>,
    pub allow: Vec<Allowance>,
    pub task: String,
    pub runs_checks: bool,
}

pub struct Verification {
    pub report: VerifyReport,
    /// A file that the change touches.
    pub first_file: Option<String>,
    settings: Settings,
    /// The checks that pass on the base, and fail with the change.
    broken_checks: Vec<String>,
}

/// A fault in the change is a finding in the report. An error means that there is no verdict.
pub fn verify(
    repo: Repo,
    range: &Range,
    options: &Options,
    progress: Progress,
) -> Result<Verification> {
    let Range { base, commit, .. } = range;
    let changed: Vec<_> = repo.changes(base, commit)?.iter().map(|it| it.path.name()).collect();
    let mut unverified = Vec::new();
    let options =
        &Options { runs_checks: options.runs_checks && !changed.is_empty(), ..options.clone() };
    let settings = settings::at(&repo, base, options, &mut unverified)?;
    let mut requirements = Requirements {
        allow: options.allow.clone(),
        task: options.task.clone(),
        ..Requirements::of_project(&settings, Purpose::Alone)
    };
    let merge_checks =
        if options.checks.is_empty() { &settings.project.merge_checks[..] } else { &[] };
    requirements.suite = requirements.suite.requiring(&options.checks).ending_with(merge_checks);
    let (mut found, notices) = match options.runs_checks {
        true => run_gates(repo, &settings, range, &requirements, progress, &mut unverified)?,
        false => (read_diff(repo, &settings, range, requirements)?, Vec::new()),
    };
    found
        .findings
        .extend(options.files.as_ref().and_then(|it| scope::beyond(it, changed.iter().cloned())));

    let changed: Vec<_> = changed.iter().map(ToString::to_string).collect();
    let report = VerifyReport::new((base.clone(), commit.clone()), &changed, found.findings);
    let mut report =
        VerifyReport { checks: found.checks, tests: found.tests, unverified, ..report };
    found.notes.iter().for_each(|note| report.add_note(note));
    report.notes.extend(notices);
    report.unverified.extend(omissions(range, options, &changed));
    let broken = found.failures.into_iter().filter(|it| !it.is_partly_excused());
    let broken = broken
        .map(|it| it.output.command)
        .filter(|it| settings.project.checks.contains(it) && !options.checks.contains(it));
    let broken_checks = broken.collect();
    Ok(Verification { report, first_file: changed.into_iter().next(), settings, broken_checks })
}

/// Runs the gates that read only the diff. They need no checkout, and so no lock.
fn read_diff(
    repo: Repo,
    settings: &Settings,
    range: &Range,
    requirements: Requirements,
) -> Result<Report> {
    let folder = tempfile::tempdir().doing("create", "a temporary folder")?;
    let not_text = || Error::Environment("TMPDIR is not UTF-8. Set it to another folder.".into());
    let layout = Layout::in_folder(Utf8Path::from_path(folder.path()).ok_or_else(not_text)?);
    let project = Project { repo: Arc::new(repo), layout, settings: settings.clone() };
    let checks = Checks::alone(project, &range.target, &range.base)?;
    judge(&checks, range, &Requirements { stages: &[Stage::Diff], ..requirements })
}

/// Runs every gate. Returns the report, and the notices about what is not the change's fault.
fn run_gates(
    repo: Repo,
    settings: &Settings,
    range: &Range,
    requirements: &Requirements,
    progress: Progress,
    unverified: &mut Vec<String>,
) -> Result<(Report, Vec<String>)> {
    repo.require_checkout_of(&range.commit)?;
    with_checks(repo, settings, (&range.target, &range.base), progress, |checks| {
        if Hooks::find(checks, &range.base)?.is_some() {
            unverified.push("what your git hooks say, as git runs them itself.".into());
        }
        if sandbox::level(settings.sandbox.mode).is_none() {
            unverified.push("what the checks wrote elsewhere, as there was no sandbox.".into());
        }
        let report = judge(checks, range, requirements)?;
        let mut notices = checks.config.reporter.take_notices();
        notices.dedup();
        Ok((report, notices))
    })
}

/// Runs the gates, and keeps the user's secrets out of what they say.
fn judge(checks: &Checks, range: &Range, requirements: &Requirements) -> Result<Report> {
    let change = Change::new(&range.base, &range.commit);
    let mut outcome =
        dualloop_gates::verify(&change, requirements, &mut Runner::new(checks, "the change"));
    let secrets = Secrets::new(checks, &range.base);
    match &mut outcome {
        Ok(report) => secrets.hide_within(&mut report.findings),
        Err(error) => error.message_mut().into_iter().for_each(|it| *it = secrets.hide(it)),
    }
    outcome
}

fn omissions(range: &Range, options: &Options, changed: &[String]) -> Vec<String> {
    let left_out = list_some(range.left_out.iter().map(|it| code(it.as_str())), 5);
    let omissions = [
        (changed.is_empty(), "anything, as no file differs from the base. To verify a commit, name it: `dualloop verify HEAD`.".into()),
        (
            !changed.is_empty() && !options.runs_checks,
            "whether the checks and linters pass, the same tests run, the old tests pass on the new code, or a check rests on a suppression, as only the diff was read.".into(),
        ),
        (
            changed.iter().any(|it| it == SETTINGS_FILE),
            format!("its changes to {SETTINGS_FILE}, as the base's settings were used."),
        ),
        (!left_out.is_empty(), format!("{left_out}, as tool output and other repositories' files are left out.")),
        (!changed.is_empty(), "whether the change does what was asked. That takes a reviewer.".into()),
    ];
    omissions.into_iter().filter_map(|(applies, text)| applies.then_some(text)).collect()
}
