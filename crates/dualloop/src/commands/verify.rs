//! `verify`: the gates for anyone's work.

use std::fs::File;
use std::io::Write;

use dualloop_core::base::scope::Scope;
use dualloop_core::run::event::Flags;
use dualloop_host::services::verify::{self, Options, Progress, Range, Verification};
use dualloop_host::supervisor::RunRequest;
use dualloop_host::{Error, Result};

use super::session::install_signal_handlers;
use super::{choose, patterns, repo_here, run};
use crate::cli::{Format, GateFlags, VerifyArgs};
use crate::exit::Exit;
use crate::term::{self, Spinner};

pub fn verify(args: VerifyArgs) -> Result<Exit> {
    let format = if args.json { Format::Json } else { args.format };
    let (range, options, outcome) = match judge(&args) {
        Ok(judged) => judged,
        Err(error) => return Ok(no_verdict(&error)),
    };
    print(&outcome, format);
    if outcome.report.ok {
        return Ok(Exit::Success);
    }
    if !args.fix {
        return Ok(Exit::Failure);
    }
    if format != Format::Text {
        term::reserve_stdout();
    }
    let repo = repo_here()?;
    let (subject, settings) = outcome.into_fix(&repo, &range, options)?;
    let flags =
        Flags { agent: args.agent, budget_usd: args.budget, merge: Some(true), ..Flags::default() };
    let mut request = RunRequest { subject, flags };
    choose::agent_for(&mut request, &settings, &repo)?;
    run::supervise_with(settings, repo, request)
}

fn judge(args: &VerifyArgs) -> Result<(Range, Options, Verification)> {
    let repo = repo_here()?;
    let files = (!args.files.is_empty()).then(|| patterns(&repo, &args.files).map(Scope::new));
    let task = args.task.clone().unwrap_or_default();
    let options = Options { files: files.transpose()?, task, ..options(&args.gates) };
    let range = Range::find(&repo, args.revision.as_deref(), args.base.as_deref())?;
    if args.fix {
        range.branch_to_fix()?;
    }
    let outcome = with_progress(&range, &options)?;
    Ok((range, options, outcome))
}

pub fn options(flags: &GateFlags) -> Options {
    Options {
        checks: flags.checks.clone(),
        setup: flags.setup.clone(),
        allow: flags.allow.clone(),
        runs_checks: !flags.no_checks,
        ..Options::default()
    }
}

pub fn with_progress(range: &Range, options: &Options) -> Result<Verification> {
    let mut spinner = Spinner::new();
    let progress =
        Progress { show: &mut |doing| spinner.show(doing), signalled: install_signal_handlers()? };
    verify::verify(repo_here()?, range, options, progress)
}

/// Shows the error. Whatever it is, it must not be taken for a verdict.
pub fn no_verdict(error: &Error) -> Exit {
    match term::report_error(error) {
        Exit::Stopped => Exit::Stopped,
        _ => Exit::Invalid,
    }
}

fn print(Verification { report, first_file, .. }: &Verification, format: Format) {
    match format {
        Format::Text => term::print(&term::verdict(report)),
        Format::Json => term::print_json(report),
        Format::Markdown => term::print_bytes(report.markdown().as_bytes()),
        Format::Sarif => term::print_json(&report.sarif(first_file.as_deref().unwrap_or("."))),
        Format::Github => {
            term::print_bytes(report.annotations().as_bytes());
            let Some(summary) = std::env::var_os("GITHUB_STEP_SUMMARY") else { return };
            let file = File::options().create(true).append(true).open(summary);
            if let Err(error) = file.and_then(|mut it| it.write_all(report.markdown().as_bytes())) {
                term::warning(&format!("the job's summary was not written: {error}"));
            }
        }
    }
}
