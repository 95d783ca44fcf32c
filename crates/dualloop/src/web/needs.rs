//! The items that need the user's attention. The page shows them first, each with its button.

use std::collections::BTreeMap;

use dualloop_core::action::{Action, visible};
use dualloop_core::base::id::{PacketId, RunId};
use dualloop_core::config::Settings;
use dualloop_core::result::Needs;
use dualloop_core::run::event::{Halt, Request};
use dualloop_core::run::state::{Obstacle, Phase};
use dualloop_core::task::ExecutionOutcome;
use dualloop_core::view::{OfferView, PacketState, RunView};
use dualloop_host::services::tasks::TaskView;
use dualloop_host::services::watch::JournalFollower;
use schemars::JsonSchema;
use serde::Serialize;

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
        spent_usd: Option<f64>,
    },
    /// An action that awaits approval. As in `dualloop approve`, nothing is truncated or hidden.
    Action {
        id: String,
        name: String,
        requested_by: String,
        command: Option<String>,
        input: Vec<String>,
        /// Why it cannot be approved here.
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
        let spent_usd = is_spent.then(|| state.usage.cost_usd.unwrap_or_default());
        needs.push(Need::Resume { reason: view.reason.clone(), spent_usd });
    }
    needs
}

pub fn of_action(action: &Action, settings: Option<&Settings>) -> Option<Need> {
    let (request, view) = (&action.request, action.view());
    if action.end.is_some() || action.started {
        return None;
    }
    let obstacle = match settings {
        Some(settings) => action.obstacle(settings),
        None => Some("The settings cannot be read, so it cannot be approved.".into()),
    };
    Some(Need::Action {
        id: view.id,
        name: visible(&view.name),
        requested_by: visible(&view.requested_by),
        command: (!request.on_host).then(|| format!("{:?}", request.command)),
        input: request.input.split_inclusive('\n').map(visible).collect(),
        obstacle,
    })
}

/// The run in which a task's packets may be waiting for an answer.
pub fn unfinished_run(task: &TaskView) -> Option<&RunId> {
    let last = task.last.as_ref()?;
    let outcomes = [ExecutionOutcome::Incomplete, ExecutionOutcome::Failed];
    last.run.as_ref().filter(|_| outcomes.contains(&last.outcome))
}

/// The questions in a task's run. Its failures are left out, since the next execution retries them.
pub fn questions_of(name: &PacketId, run: &JournalFollower) -> Vec<Need> {
    let mut needs = of_run(run, &run.bare_view());
    needs.retain_mut(|need| {
        let Need::Question { task, .. } = need else { return false };
        *task = Some(name.clone());
        true
    });
    needs
}

pub fn of_task(task: TaskView) -> Option<Need> {
    let last =
        task.last.filter(|last| last.outcome == ExecutionOutcome::Failed && !task.running)?;
    Some(Need::FailedTask { task: task.name, summary: last.summary, run: last.run })
}
