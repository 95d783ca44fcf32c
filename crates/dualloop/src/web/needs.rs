//! The items that need the user's attention. The page shows them first, each with its button.

use std::collections::BTreeMap;

use dualloop_core::action::{Action, ActionState, visible};
use dualloop_core::base::id::{PacketId, RunId};
use dualloop_core::base::money::dollars;
use dualloop_core::config::Settings;
use dualloop_core::result::Needs;
use dualloop_core::run::event::{Halt, Request};
use dualloop_core::run::state::{Obstacle, Phase};
use dualloop_core::task::ExecutionOutcome;
use dualloop_core::text::{code, count, list_some};
use dualloop_core::view::{OfferView, PacketState, RunView};
use dualloop_host::Result;
use dualloop_host::features::actions;
use dualloop_host::services::tasks::{self, TaskView};
use dualloop_host::services::watch::JournalFollower;
use dualloop_host::store::input;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::project::Backend;

#[derive(Serialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Need {
    Question {
        run: RunId,
        /// The scheduled task that the run belongs to, if it is not the run that is shown.
        task: Option<PacketId>,
        packet: PacketId,
        /// The dispatch count, which distinguishes this from the packet's earlier questions.
        dispatch: usize,
        question: String,
        grant: Needs,
        /// Its worker says that nothing needs doing.
        unchanged: bool,
        offer: Option<OfferView>,
    },
    /// Work that was sent back, and that an allowance would let land.
    Offer {
        packet: PacketId,
        offer: OfferView,
    },
    Failure {
        packet: PacketId,
        reason: String,
    },
    /// Something to fix outside dualloop, such as a login.
    Obstacle {
        packets: Vec<PacketId>,
        reason: String,
    },
    Resume {
        reason: Option<String>,
        /// What the run has cost, if that is what stopped it.
        spent: Option<String>,
    },
    /// Work that has landed, and is merged only when the user says so.
    Review {
        summary: String,
    },
    /// An action that awaits approval, is running or has failed. As in `dualloop approve`, nothing is truncated or hidden.
    Action {
        id: String,
        name: String,
        requested_by: String,
        command: Option<String>,
        input: Vec<String>,
        state: ActionState,
        is_running: bool,
        /// Why it has failed, or cannot be approved here.
        obstacle: Option<String>,
    },
    FailedTask {
        task: PacketId,
        summary: String,
        run: Option<RunId>,
    },
}

pub fn of_run(run: &JournalFollower, view: &RunView) -> Vec<Need> {
    let state = run.state();
    if !run.is_latest() || state.rules.follows_skill {
        return Vec::new();
    }
    let (mut needs, mut failures, mut blocked) =
        (Vec::new(), Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for shown in &view.packets {
        let Some(progress) = state.worklist.find(shown.id.as_str()) else { continue };
        let (packet, reason) = (shown.id.clone(), shown.reason.clone().unwrap_or_default());
        if let Phase::Waiting { question } = &progress.phase
            && !progress.retired
        {
            needs.push(Need::Question {
                run: state.run.clone(),
                task: None,
                packet,
                dispatch: shown.dispatches,
                question: question.clone(),
                grant: progress.needs.clone(),
                unchanged: progress.awaits_acceptance(),
                offer: shown.offer.clone(),
            });
            continue;
        }
        needs
            .extend(shown.offer.clone().map(|offer| Need::Offer { packet: packet.clone(), offer }));
        if state.accepts(progress.number, &Request::Retry) {
            failures.push(Need::Failure { packet, reason });
        } else if shown.state == PacketState::AwaitingInput
            && !matches!(state.worklist.obstacle(progress.number), Some(Obstacle::Behind(_)))
        {
            blocked.entry(reason).or_default().push(packet);
        }
    }
    needs.append(&mut failures);
    let can_resume = !blocked.is_empty()
        || view.reason.is_some()
        || view.packets.iter().any(|packet| packet.state == PacketState::Queued)
        || state.worklist.ready().next().is_some();
    needs.extend(blocked.into_iter().map(|(reason, packets)| Need::Obstacle { packets, reason }));
    if can_resume && run.layout().is_main() && !run.is_running() && state.is_unfinished() {
        let is_spent = state.session.halt == Some(Halt::Budget);
        let spent = is_spent.then(|| dollars(state.usage.cost_usd.unwrap_or_default()));
        let reason = match list_some(run.unsupervised().iter().map(|id| code(id.as_str())), 5) {
            names if names.is_empty() => view.reason.clone(),
            names => Some(format!(
                "Its supervisor is gone, but work on {names} is still running. Resume takes that \
                 over, and Stop ends it."
            )),
        };
        needs.push(Need::Resume { reason, spent });
    }
    if state.awaits_review() {
        let (packets, target) = (count(state.branch.landed.len(), "packet"), &state.target);
        needs.push(Need::Review { summary: format!("{packets} can be merged into {target}.") });
    }
    needs
}

/// Adds what belongs to the whole checkout to the needs of its latest run, whose last session began
/// at `opened`.
pub fn add_checkouts(
    needs: &mut Vec<Need>,
    status: &mut RunView,
    opened: Timestamp,
    project: &Backend,
) -> Result<()> {
    let settings = input::settings(Some(project.repo.root())).map(|parsed| parsed.value);
    status.notices.extend(settings.as_ref().err().map(ToString::to_string));
    let settings = settings.ok();
    let tasks = settings.as_ref().map_or(Ok(Vec::new()), |it| tasks::views(&project.repo, it))?;
    // A failure is news until the next session of the run or the task that requested the action.
    let is_news = |action: &Action| {
        let task = tasks.iter().find(|task| task.instance == action.instance);
        let since = task.and_then(|task| task.last.as_ref()).map_or(opened, |last| last.started);
        let is_the_runs =
            status.run.as_ref().is_some_and(|it| action.request.key.starts_with(it.as_str()));
        action.state() == ActionState::Failed && (is_the_runs || action.is_active_since(since))
    };
    let open =
        actions::list(&project.layout)?.into_iter().filter(|it| it.end.is_none() || is_news(it));
    needs.extend(open.map(|action| of_action(&action, settings.as_ref())));
    for task in tasks {
        if let Some(run) = unfinished_run(&task) {
            // A task's history outlives a journal that was removed.
            let asked = project.with_run(run.as_str(), |run| Ok(questions_of(&task.name, run)));
            needs.splice(..0, asked.unwrap_or_default());
        }
        needs.extend(of_task(task));
    }
    Ok(())
}

fn of_action(action: &Action, settings: Option<&Settings>) -> Need {
    let (request, view) = (&action.request, action.view());
    let obstacle = match settings {
        Some(settings) => action.obstacle(settings),
        None => Some("The settings cannot be read, so it cannot be approved.".into()),
    };
    Need::Action {
        id: view.id,
        name: visible(&view.name),
        requested_by: visible(&view.requested_by),
        command: (!request.on_host).then(|| format!("{:?}", request.command)),
        input: request.input.split_inclusive('\n').map(visible).collect(),
        state: view.state,
        is_running: action.started && action.end.is_none(),
        obstacle,
    }
}

/// The run in which a task's packets may be waiting for an answer.
fn unfinished_run(task: &TaskView) -> Option<&RunId> {
    let last = task.last.as_ref()?;
    let outcomes = [ExecutionOutcome::Incomplete, ExecutionOutcome::Failed];
    last.run.as_ref().filter(|_| outcomes.contains(&last.outcome))
}

/// The questions in a task's run. Its failures are left out, since the next execution retries them.
fn questions_of(name: &PacketId, run: &JournalFollower) -> Vec<Need> {
    let mut needs = of_run(run, &run.bare_view());
    needs.retain_mut(|need| {
        let Need::Question { task, .. } = need else { return false };
        *task = Some(name.clone());
        true
    });
    needs
}

fn of_task(task: TaskView) -> Option<Need> {
    let last =
        task.last.filter(|last| last.outcome == ExecutionOutcome::Failed && !task.running)?;
    Some(Need::FailedTask { task: task.name, summary: last.summary, run: last.run })
}
