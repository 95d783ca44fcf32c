//! `plan`: writes a plan from a goal, a task list or the open issues.

use dualloop_core::base::agent::AgentChoice;
use dualloop_core::config::Settings;
use dualloop_core::github::remove_protected_files;
use dualloop_core::list::Imported;
use dualloop_core::plan::Plan;
use dualloop_core::run::event::Flags;
use dualloop_core::run::proposal;
use dualloop_core::run::query::{Query, QueryPurpose};
use dualloop_core::text::{operand, option};
use dualloop_host::features::github;
use dualloop_host::store::layout::Layout;
use dualloop_host::store::{input, plans};
use dualloop_host::supervisor::PlanningCost;
use dualloop_host::{Error, Repo, Result};

use super::output::{OutputFile, write_output};
use super::query::run_query;
use super::{check, repo_here, settings_of, with_warnings};
use crate::cli::PlanArgs;
use crate::exit::Exit;
use crate::term::{self, Detail, Took};

pub fn plan(args: PlanArgs) -> Result<Exit> {
    let PlanArgs { goal, from, labels, as_is, output, agent, budget } = args;
    let is_github = from.as_ref().is_some_and(|from| from.as_str() == "github");
    if !is_github && !labels.is_empty() {
        return Err(Error::Usage("--label chooses issues, so it needs `--from github`.".into()));
    }
    let output_file = OutputFile::create_new(output.clone())?;
    let output = output.filter(|_| output_file.is_some());
    // A list that needs no planner can be converted outside a repository.
    let repo = repo_here();
    let settings = settings_of(repo.as_ref().ok())?;
    let write_plan = |plan: &Plan, detail| {
        write_output(&plan.to_toml(), output_file)?;
        check::warn(plan, &settings);
        if let Some(path) = &output {
            term::print(&term::plan_outline(plan, &settings.project.shared, &Took::new(), detail));
            term::info(&format!("Read it, then: dualloop run {}", operand(path)));
        }
        Ok(Exit::Success)
    };
    let imported = if is_github {
        let issues = github::open_issues(&repo_here()?, &labels, &settings.project.core)?;
        term::info("Anyone can write an issue, and workers will do as these say. Read the plan.");
        Some(issues)
    } else {
        from.as_deref().map(input::imported).transpose()?.map(with_warnings)
    };
    let purpose = match imported {
        None => for_goal(goal.unwrap_or_default())?,
        Some(Imported { plan, .. }) if plan.packets.is_empty() => {
            term::info(&format!("Nothing is open in {}.", from.unwrap_or_default()));
            return Ok(Exit::Success);
        }
        Some(Imported { plan, unplaced, .. }) if as_is || unplaced.is_empty() => {
            return write_plan(&plan, Detail::Brief);
        }
        Some(Imported { plan, unplaced, .. }) => QueryPurpose::Locate { plan, unplaced },
    };

    let repo = repo?;
    let layout = Layout::new(&repo)?;
    let planner = if agent.is_empty() { settings.planner.clone() } else { agent };
    let flags = Flags { budget_usd: budget, ..Flags::default() };
    let mut plan = match propose(&settings, repo, purpose, planner, flags)? {
        Ok((plan, _)) => plan,
        Err(exit) => return Ok(exit),
    };
    if is_github {
        remove_protected_files(&mut plan, &settings.project.core);
    }
    // Save a copy, since standard output may be a closed pipe or a screen that scrolls away.
    if output.is_none()
        && let Ok(copy) = plans::keep(&layout, &plan)
    {
        term::info(&format!("A copy of the plan is in {copy}."));
    }
    write_plan(&plan, Detail::Full)
}

pub fn for_goal(goal: String) -> Result<QueryPurpose> {
    if goal.trim().is_empty() {
        return Err(Error::Usage("the goal is empty. Say what is to be done.".into()));
    }
    if std::path::Path::new(&goal).is_file() {
        return Err(Error::Usage(format!(
            "{goal} is a file, not a goal. For a task list, use `dualloop plan {}`. \
             Otherwise say in a sentence what is to be done.",
            option("--from", &goal)
        )));
    }
    Ok(QueryPurpose::Plan { goal })
}

/// Asks the planner for a plan, or returns the exit status if there is none. If `planner` is empty,
/// the run's agents plan.
pub fn propose(
    settings: &Settings,
    repo: Repo,
    purpose: QueryPurpose,
    planner: Vec<AgentChoice>,
    flags: Flags,
) -> Result<Result<(Plan, PlanningCost), Exit>> {
    let query = Query { purpose: purpose.clone(), agent: planner };
    Ok(run_query(settings.clone(), repo, query, flags)?.and_then(|(report, planning_cost)| {
        proposal::plan(&purpose, &report).map(|plan| (plan, planning_cost)).map_err(|finding| {
            term::error(&format!("the planner's answer is no plan: {}", finding.message));
            Exit::Failure
        })
    }))
}
