//! Asks the user which agent to use, when none is named.

use dualloop_core::base::agent::AgentChoice;
use dualloop_core::base::money::rate;
use dualloop_core::config::Settings;
use dualloop_core::config::detect::starter::agent_line;
use dualloop_core::config::models::Price;
use dualloop_core::run::state::State;
use dualloop_host::services::init;
use dualloop_host::store::layout::Layout;
use dualloop_host::supervisor::{RunInput, RunRequest};
use dualloop_host::{Repo, Result, runs};

use crate::term::{self, ask};

/// Fills in `named` as `--agent` would, if neither it nor the settings name an agent.
///
/// It stays empty where there is no terminal, or no agent to offer.
pub fn agent_if_unnamed(
    named: &mut Vec<AgentChoice>,
    settings: &Settings,
    repo: &Repo,
) -> Result<()> {
    if !named.is_empty() || !settings.agent.is_empty() {
        return Ok(());
    }
    *named = ladder(settings, repo)?;
    if !named.is_empty() {
        let line = agent_line(named);
        term::info(&format!(
            "To keep this choice, put this at the top of dualloop.toml:\n  {line}"
        ));
    }
    Ok(())
}

/// Calls [`agent_if_unnamed`] for a run request, if one of its packets has no agent of its own.
pub fn agent_for(request: &mut RunRequest, settings: &Settings, repo: &Repo) -> Result<()> {
    let lacks_agent = |state: State| {
        let mut open =
            state.worklist.all().iter().filter(|p| p.is_wanted() && !p.phase.is_landed());
        open.any(|progress| progress.ladder(&state.session.flags.agent).is_empty())
    };
    let is_needed = match &request.subject {
        _ if !ask::is_interactive() || !settings.agent.is_empty() => false,
        RunInput::Plan { plan, .. }
        | RunInput::Planned { plan, .. }
        | RunInput::OnBranch { plan, .. } => {
            plan.packets.iter().any(|packet| packet.agent.is_empty())
        }
        // A task has to work unattended too, so it never prompts.
        RunInput::Task(_) | RunInput::Added | RunInput::Follow { .. } => false,
        RunInput::Review(_) | RunInput::Discard(_) => false,
        RunInput::Replay { packet, .. } => packet.agent.is_empty(),
        RunInput::Query(query) => query.agent.is_empty(),
        RunInput::Resume(run) => {
            let is_meant = |it: &State| it.is_unfinished() && run.iter().all(|run| *run == it.run);
            runs::latest(&Layout::new(repo)?, is_meant)?.is_some_and(lacks_agent)
        }
    };
    if is_needed { agent_if_unnamed(&mut request.flags.agent, settings, repo) } else { Ok(()) }
}

/// Asks for the first agent, and for one to take over when it fails. Returns an empty ladder if
/// there is no terminal.
pub fn ladder(settings: &Settings, repo: &Repo) -> Result<Vec<AgentChoice>> {
    if !ask::is_interactive() {
        return Ok(Vec::new());
    }
    let offers = offers(settings, repo);
    if offers.is_empty() {
        term::warning("no agent is installed. `dualloop models` lists those that are built in.");
        return Ok(Vec::new());
    }
    term::info("Every result is verified, so a cheap model is a safe first try.");
    term::info("Prices are for a million tokens.");
    let first = &offers[ask::select("Which agent goes first?", &labels(&offers), 0)?];

    let stronger: Vec<_> = offers.iter().filter(|offer| offer.may_follow(first)).cloned().collect();
    let mut ladder = vec![first.choice.clone()];
    if !stronger.is_empty() {
        // Default to a dearer model of the same agent, which needs no second account. If there is
        // none, default to nobody.
        let is_next =
            |offer: &Offer| offer.choice.name == first.choice.name && offer.price.is_some();
        let default = stronger.iter().position(is_next).map_or(0, |index| index + 1);
        let options = [vec!["nobody".to_owned()], labels(&stronger)].concat();
        let answer = ask::select("Who takes over what it fails?", &options, default)?;
        ladder.extend(answer.checked_sub(1).map(|index| stronger[index].choice.clone()));
    }
    Ok(ladder)
}

#[derive(Clone)]
struct Offer {
    choice: AgentChoice,
    price: Option<Price>,
}

impl Offer {
    fn rank(&self) -> f64 {
        self.price.map_or(f64::INFINITY, Price::rank)
    }

    /// Whether this may follow `first` on the ladder. Price is our only measure of strength.
    fn may_follow(&self, first: &Self) -> bool {
        self.choice != first.choice && (first.price.is_none() || self.rank() > first.rank())
    }
}

/// Each installed agent's models and its own default, cheapest first.
fn offers(settings: &Settings, repo: &Repo) -> Vec<Offer> {
    let mut offers = Vec::new();
    for agent in init::installed_agents(settings, repo) {
        let models = settings.models.of(agent);
        let named = models.iter().map(|model| model.choice()).filter(|c| c.model.is_some());
        let choices = named.chain([AgentChoice::named(agent)]);
        offers
            .extend(choices.map(|choice| Offer { price: settings.models.price(&choice), choice }));
    }
    offers.sort_by(|a, b| a.rank().total_cmp(&b.rank()));
    offers
}

fn labels(offers: &[Offer]) -> Vec<String> {
    let width = offers.iter().map(|offer| offer.choice.to_string().chars().count()).max();
    let label = |Offer { choice, price }: &Offer| {
        let cost = match price {
            None => "its default model, at an unknown price".to_owned(),
            Some(price) if price.rank() == 0.0 => "free".to_owned(),
            Some(price) => {
                format!("{:>6} in, {:>6} out", rate(price.input), rate(price.output))
            }
        };
        format!("{:width$}  {cost}", choice.to_string(), width = width.unwrap_or(0))
    };
    offers.iter().map(label).collect()
}
