//! `doctor --checks`: runs the project's commands in a real checkout, in the sandbox.

use dualloop_core::base::check::{CheckRecord, Verdict};
use dualloop_core::config::Settings;
use dualloop_core::text::{code, one_line};
use dualloop_gates::{Purpose, Requirements, baseline};

use super::{Health, Observation};
use crate::checks::Runner;
use crate::git::Repo;
use crate::store::layout::Layout;
use crate::supervisor::Supervisor;
use crate::sys::error::Result;

pub(super) fn examine(repo: &Repo, settings: &Settings) -> Vec<Observation> {
    let mut notices = Vec::new();
    let mut observations = run(repo, settings, &mut notices)
        .unwrap_or_else(|error| vec![Observation::of_error("checks", &error)]);
    observations.extend(notices.into_iter().map(|notice| Health::Warning.of("checks", notice)));
    observations
}

fn run(repo: &Repo, settings: &Settings, notices: &mut Vec<String>) -> Result<Vec<Observation>> {
    // An instance of its own leaves the slots of a run alone.
    let layout = Layout::for_instance(repo, "doctor")?;
    let supervisor = Supervisor::take_at(layout, Repo::discover(repo.root())?, settings.clone())?;
    let (_, head) = repo.head()?;
    let checks =
        supervisor.checks_alone(&repo.current_branch()?.unwrap_or("main".into()), &head)?;
    let requirements = Requirements::of_project(settings, Purpose::Merge);
    let outcome = baseline(&head, &requirements, &mut Runner::new(&checks, "the base"));
    notices.extend(checks.config.reporter.take_notices());
    let (records, broken) = outcome?;

    let said = |health: Health, key, command: &str, what| {
        health.of(key, format!("{}: {what}", code(&one_line(command, 80))))
    };
    let check = |CheckRecord { command, verdict }: &CheckRecord| match broken
        .iter()
        .find(|check| check.command == *command)
    {
        Some(it) => Health::Problem.of("checks", format!("{}.\n{}", it.account, it.transcript)),
        None if *verdict == Verdict::Passed => said(Health::Ok, "checks", command, "passed"),
        None if verdict.passed() => said(Health::Note, "checks", command, "passed on a second try"),
        None => said(Health::Note, "checks", command, "some tests fail"),
    };
    let setup = settings.project.setup.iter().map(|it| said(Health::Ok, "setup", it, "passed"));
    let lint =
        settings.project.lint.iter().map(|it| said(Health::Ok, "lint", it, "gives a verdict"));
    Ok(setup.chain(records.iter().map(check)).chain(lint).collect())
}
