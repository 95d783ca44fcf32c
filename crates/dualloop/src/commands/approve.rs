//! `approve` and `reject`: the user's decision on requested actions.

use dualloop_core::action::{Action, ActionState, ActionView};
use dualloop_core::config::Settings;
use dualloop_host::Result;
use dualloop_host::features::{actions, github, overview};
use dualloop_host::store::layout::Layout;

use super::{repo_here, settings_of};
use crate::exit::Exit;
use crate::term::{self, Styled, Tone};

pub fn approve(id: Option<&str>) -> Result<Exit> {
    let repo = repo_here()?;
    let (layout, settings) = (Layout::new(&repo)?, settings_of(Some(&repo))?);
    github::withdraw_reverted_closings(&repo, &layout)?;
    match id {
        Some(id) => report(&layout, &actions::approve(&layout, &settings, id)?),
        None => list(&layout, &settings),
    }
}

pub fn reject(id: &str) -> Result<Exit> {
    let layout = Layout::new(&repo_here()?)?;
    report(&layout, &actions::reject(&layout, id)?)
}

fn report(layout: &Layout, action: &Action) -> Result<Exit> {
    let ActionView { id, name, state, reason, output, .. } = action.view();
    let label = format!("{id} {name}");
    term::print(&term::actions::state_and_output(
        &label,
        state,
        reason.as_deref(),
        output.as_deref(),
    ));
    overview::publish(layout)?;
    Ok(if state == ActionState::Failed { Exit::Failure } else { Exit::Success })
}

fn list(layout: &Layout, settings: &Settings) -> Result<Exit> {
    let mut pending = actions::list(layout)?;
    pending.retain(|action| action.end.is_none());
    if pending.is_empty() {
        term::info("No action is pending.");
    }
    for action in &pending {
        let (request, view) = (&action.request, action.view());
        let command = (!request.on_host).then_some(&request.command[..]);
        let mut text = term::actions::proposal(
            &view.id,
            &view.name,
            &view.requested_by,
            command,
            &request.input,
        );
        let note = action.obstacle(settings);
        text.add(Tone::Attention, &note.map(|note| format!("  {note}\n")).unwrap_or_default());
        term::print(&text);
    }
    if let Some(Action { id, .. }) = pending.iter().find(|action| action.awaits_approval()) {
        let (mut text, run) = (Styled::default(), format!("run it once, in {}", layout.root()));
        let steps = [
            (format!("dualloop approve {id}"), &*run),
            (format!("dualloop reject {id}"), "drop it"),
        ];
        term::commands(&mut text, "Next:", &steps);
        term::print(&text);
    }
    Ok(Exit::Success)
}
