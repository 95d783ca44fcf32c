//! `run --goal`: plans, gets the user's consent, and runs.

use camino::Utf8Path;
use dualloop_core::config::Settings;
use dualloop_core::plan::Plan;
use dualloop_core::run::event::Flags;
use dualloop_core::text::shell_word;
use dualloop_host::store::layout::Layout;
use dualloop_host::store::{input, plans};
use dualloop_host::supervisor::{RunInput, RunRequest, Supervisor};
use dualloop_host::sys::process::TerminalHandover;
use dualloop_host::{Error, Result};

use super::plan::{for_goal, propose};
use super::run::supervise_with;
use super::session::SIGNALLED;
use super::{check, choose, repo_here, settings_of, with_warnings};
use crate::exit::Exit;
use crate::term::{self, Detail, Took, ask};

const RUN: &str = "run  its checks are commands, and run on this machine";
const EDIT: &str = "edit";
const CANCEL: &str = "cancel  the plan is kept";

pub fn run(goal: String, yes: bool, mut flags: Flags) -> Result<Exit> {
    let repo = repo_here()?;
    let purpose = for_goal(goal)?;
    if !yes && !ask::is_interactive() {
        let cause = match term::stream::is_open() {
            true => "--json asks nothing, so the plan cannot be approved",
            false => "there is no terminal on which to approve the plan",
        };
        return Err(Error::Usage(format!(
            "{cause}. Pass --yes to run it unseen, or write it first with \
             `dualloop plan GOAL -o FILE`."
        )));
    }
    let settings = settings_of(Some(&repo))?;
    let layout = Layout::new(&repo)?;
    choose::agent_if_unnamed(&mut flags.agent, &settings, &repo)?;
    Supervisor::take(repo_here()?, settings.clone())?.validate(&flags)?;

    let planner = settings.planner.clone();
    let (plan, effort) = match propose(&settings, repo_here()?, purpose, planner, flags.clone())? {
        Ok(proposed) => proposed,
        Err(exit) => return Ok(exit),
    };
    let source = plans::keep(&layout, &plan).inspect_err(|_| {
        // The plan has been paid for, so print it if it cannot be saved.
        term::print_bytes(plan.to_toml().as_bytes());
    })?;
    let confirmed = if yes {
        show(&plan, &source, &settings);
        Ok(plan)
    } else {
        confirm_plan(&source, &settings)
    };
    let result = confirmed.and_then(|plan| {
        let subject = RunInput::Planned { source: source.clone(), plan, effort };
        supervise_with(settings, repo, RunRequest { subject, flags })
    });
    Ok(result.unwrap_or_else(|error| {
        let exit = term::report_error(&error);
        term::info(&format!("The plan is kept: dualloop run {}", shell_word(&source)));
        exit
    }))
}

fn show(plan: &Plan, path: &Utf8Path, settings: &Settings) {
    term::info_styled(&term::plan_outline(
        plan,
        &settings.project.shared,
        &Took::new(),
        Detail::Full,
    ));
    term::info(&format!("It is saved in {path}."));
    check::warn(plan, settings);
}

/// Shows the plan until the user runs or cancels it, with edits in between. Returns the version
/// that was shown last.
fn confirm_plan(path: &Utf8Path, settings: &Settings) -> Result<Plan> {
    let handover = TerminalHandover::begin(&SIGNALLED)?;
    loop {
        let plan = read(path, settings).inspect_err(|error| _ = term::report_error(error)).ok();
        let (question, options) = match &plan {
            Some(plan) => {
                show(plan, path, settings);
                ("Run this plan?", &[RUN, EDIT, CANCEL][..])
            }
            None => ("The plan cannot run as it is.", &[EDIT, CANCEL][..]),
        };
        // An Enter typed while the planner worked must not count as consent.
        TerminalHandover::discard_typeahead();
        let labels: Vec<_> = options.iter().map(ToString::to_string).collect();
        match (options[ask::select(question, &labels, 0)?], plan) {
            (RUN, Some(plan)) if read(path, settings).is_ok_and(|now| now == plan) => {
                return Ok(plan);
            }
            (RUN, _) => term::warning("the plan's file has changed since it was shown."),
            (EDIT, _) => match handover.edit(path) {
                Err(Error::Cancelled) => return Err(Error::Cancelled),
                Err(error) => term::error(&error.to_string()),
                Ok(()) => {}
            },
            _ => return Err(Error::Cancelled),
        }
    }
}

fn read(path: &Utf8Path, settings: &Settings) -> Result<Plan> {
    let plan = with_warnings(input::plan(path)?);
    check::refuse_unknown_agents(&plan, settings)?;
    Ok(plan)
}
