//! `improve`: asks the planner for a change to the guidance, measures it, and lets the user decide.

mod trial;

use dualloop_core::base::money::dollars;
use dualloop_core::config::Settings;
use dualloop_core::improve::{Comparison, PastPacket, sample, trouble};
use dualloop_core::run::event::Flags;
use dualloop_core::run::guidance::GuidanceChange;
use dualloop_core::run::query::{Query, QueryPurpose};
use dualloop_core::text::count;
use dualloop_host::features::lessons;
use dualloop_host::services::improve::{self, Proposal, Replays};
use dualloop_host::store::layout::Layout;
use dualloop_host::sys::process::TerminalHandover;
use dualloop_host::{Error, Repo, Result};
use serde_json::json;

use self::trial::{Trial, TrialEnd};
use super::query::run_query;
use super::{choose, repo_here, settings_of};
use crate::cli::ImproveArgs;
use crate::exit::Exit;
use crate::term::{self, ask};

const DEFAULT_BUDGET_USD: f64 = 5.0;

pub fn improve(args: ImproveArgs) -> Result<Exit> {
    let repo = repo_here()?;
    let layout = Layout::new(&repo)?;
    if args.keep {
        let proposal = Proposal::saved(&layout)?;
        keep(&proposal, &repo, &layout)?;
        match args.json {
            true => print_json(Some(&proposal), true),
            false => term::print(&term::diff(&proposal.diff)),
        }
        return Ok(Exit::Success);
    }
    let settings = settings_of(Some(&repo))?;
    let (proposal, end) = match propose_and_try(&args, settings, &repo, &layout)? {
        Ok(tried) => tried,
        Err(exit) => {
            if args.json {
                print_json(None, false);
            }
            return Ok(exit);
        }
    };
    match args.json {
        true => print_json(Some(&proposal), false),
        false => term::print(&term::comparison(&proposal)),
    }
    decide(&proposal, &repo, &layout, !args.json && end != TrialEnd::Stopped)?;
    Ok(match end {
        TrialEnd::Stopped => Exit::Stopped,
        TrialEnd::Complete | TrialEnd::OutOfBudget if proposal.pairs.is_empty() => Exit::Failure,
        TrialEnd::Complete | TrialEnd::OutOfBudget => Exit::Success,
    })
}

/// Gets a proposal and measures it. If there is none, prints why and returns the exit status.
fn propose_and_try(
    args: &ImproveArgs,
    settings: Settings,
    repo: &Repo,
    layout: &Layout,
) -> Result<Result<(Proposal, TrialEnd), Exit>> {
    let (escalations, past) = (lessons::escalations(layout)?, improve::past(repo)?);
    if escalations.is_empty() && !past.iter().any(PastPacket::was_corrected) {
        term::info(
            "Nothing to improve: no friction is escalated, and no packet needed a correction.",
        );
        return Ok(Err(Exit::Success));
    }
    let (replayable, skipped) = improve::replayable(repo, &past)?;
    let chosen = sample(&replayable, &escalations, args.sample.into());
    if chosen.is_empty() {
        return Err(Error::Usage(format!(
            "no past packet can be replayed, so a change could not be measured ({} with hidden \
             checks, {} whose base commit is gone). Run a plan first.",
            skipped.hidden_checks, skipped.base_gone
        )));
    }
    let mut agent = Vec::from_iter(args.agent.clone());
    choose::agent_if_unnamed(&mut agent, &settings, repo)?;
    let budget = args.budget.or(settings.budget).unwrap_or(DEFAULT_BUDGET_USD);
    let flags = Flags { agent, budget_usd: Some(budget), ..Flags::default() };
    let mut replays = Replays::take(repo_here()?, settings.clone(), &mut term::Monitor::new())?;
    replays.validate(&flags)?;
    term::info(&format!(
        "Asking for one change, to be tried on {} within {}.",
        count(chosen.len(), "past packet"),
        dollars(budget)
    ));

    let file = settings.project.guidance.clone();
    let guidance = improve::guidance(repo, &file)?;
    let purpose =
        QueryPurpose::Improve { guidance: guidance.clone(), trouble: trouble(&escalations, &past) };
    let query = Query { purpose, agent: settings.planner.clone() };
    let (report, planning_cost) = match run_query(settings, repo_here()?, query, flags.clone())? {
        Ok(answer) => answer,
        Err(exit) => return Ok(Err(exit)),
    };
    let change =
        GuidanceChange::read(&report, &guidance).map_err(|fault| Error::Usage(fault.message))?;
    let changed = change.apply(&guidance).unwrap_or_default();
    let mut proposal = Proposal {
        diff: change.diff(file.as_str(), &guidance),
        spent: planning_cost.calls.iter().map(|(_, usage)| *usage).sum(),
        pairs: Vec::new(),
        file,
        change,
        escalations,
        skipped,
    };
    proposal.save(layout)?;
    let trial =
        Trial { replays: &mut replays, layout, guidance: [&guidance, &changed], flags, budget };
    let end = trial.run(&chosen, &mut proposal)?;
    Ok(Ok((proposal, end)))
}

fn decide(proposal: &Proposal, repo: &Repo, layout: &Layout, may_ask: bool) -> Result<()> {
    let options = ["Decide later", "Keep it", "Discard it"].map(String::from);
    let mut choice = 0;
    if may_ask && ask::is_interactive() {
        // A key typed during the replays must not count as consent.
        TerminalHandover::discard_typeahead();
        choice = ask::select("Keep this change?", &options, 0)?;
    }
    match choice {
        0 => {
            term::info("The proposal is saved. To apply it: dualloop improve --keep");
            Ok(())
        }
        1 => keep(proposal, repo, layout),
        _ => Proposal::discard(layout),
    }
}

fn keep(proposal: &Proposal, repo: &Repo, layout: &Layout) -> Result<()> {
    proposal.keep(repo, layout)?;
    term::info(&format!("Changed {}. Packets are told it once you commit it.", proposal.file));
    Ok(())
}

fn print_json(proposal: Option<&Proposal>, kept: bool) {
    let comparison = proposal.map(|proposal| Comparison::of(&proposal.pairs));
    term::print_json(&json!({ "proposal": proposal, "comparison": comparison, "kept": kept }));
}
