//! The requested actions of a checkout. Each runs at most once.
//!
//! The start is recorded on disk before the command runs, and whoever runs it holds the action's
//! lock. An action that is started, has no end and is not locked was therefore interrupted by a
//! crash.

pub mod bridge;
mod ledger;
mod perform;
mod recorder;
mod spool;

use std::fs::File;
use std::sync::atomic::{AtomicBool, Ordering};

use camino::Utf8PathBuf;
pub use dualloop_core::action::ActionInvocation;
use dualloop_core::action::{Action, End};
use dualloop_core::base::id::RunId;
use dualloop_core::config::Settings;
use dualloop_core::view::RunView;
use dualloop_core::view::actions::{ActionsOutcome, next_steps};
use jiff::Timestamp;

use self::ledger::Ledger;
use self::perform::perform;
pub(crate) use self::recorder::ActionRecorder;
pub(crate) use self::spool::FOLDER as SPOOL;
use self::spool::Spool;
use crate::store::layout::Layout;
use crate::sys::error::{Error, Result};
use crate::sys::{failpoint, files};

/// Stores a request of the supervisor's own, unless its key is known. Runs it if it needs no
/// approval.
pub fn request(layout: &Layout, request: ActionInvocation) -> Result<()> {
    let mut ledger = Ledger::open(layout)?;
    let action = ledger.add(layout, request, false, None)?;
    if action.request.on_host {
        refresh(layout, &mut ledger, action)?;
    } else if action.awaits_approval() && !action.request.confirm {
        run_once(layout, &mut ledger, action.id)?;
    }
    Ok(())
}

/// Withdraws the supervisor's request if it is pending and outdated, and frees its key.
pub(crate) fn withdraw(
    layout: &Layout,
    key: &str,
    reason: &str,
    is_outdated: impl Fn(&ActionInvocation) -> bool,
) -> Result<()> {
    let Some(mut ledger) = Ledger::open_existing(layout)? else { return Ok(()) };
    let outdated = ledger.with_key(key)?.filter(|it| it.end.is_none() && is_outdated(&it.request));
    let Some(action) = outdated else { return Ok(()) };
    let cancel = |action: &mut Action| {
        let is_open = action.end.is_none() && !action.started;
        if is_open && (!action.request.on_host || Spool::of(layout).withdraw(action)?) {
            action.end = Some(End::rejected(reason));
            action.request.key = format!("{key} {}", action.id);
        }
        Ok(())
    };
    ledger.update(action.id, cancel).map(drop)
}

/// Records the latest outcome of a repeatable step that the supervisor performs itself.
pub(crate) fn record(layout: &Layout, request: ActionInvocation, end: End) -> Result<()> {
    let mut ledger = Ledger::open(layout)?;
    // It is stored as ended, so that nobody can approve it meanwhile.
    let id = ledger.add(layout, request, false, Some("It was not begun.".into()))?.id;
    let set_end = |action: &mut Action| {
        (action.started, action.end) = (true, Some(end));
        Ok(())
    };
    ledger.update(id, set_end).map(drop)
}

/// Lists all pending actions and the most recently requested of the others, oldest first.
pub fn list(layout: &Layout) -> Result<Vec<Action>> {
    let Some(mut ledger) = Ledger::open_existing(layout)? else { return Ok(Vec::new()) };
    let actions = ledger.current()?.into_iter();
    actions.map(|action| refresh(layout, &mut ledger, action)).collect()
}

/// Runs the instance's actions that were allowed in advance.
pub fn advance(layout: &Layout, settings: &Settings, signalled: &AtomicBool) -> Result<()> {
    for action in list(layout)? {
        let is_ours = action.instance.as_deref() == layout.instance();
        if is_ours && action.is_preapproved(settings) && !signalled.load(Ordering::Relaxed) {
            run_once(layout, &mut Ledger::open(layout)?, action.id)?;
        }
    }
    Ok(())
}

/// Runs the pending action `id`, and returns it with its outcome.
pub fn approve(layout: &Layout, settings: &Settings, id: &str) -> Result<Action> {
    let (mut ledger, action) = pending(layout, id)?;
    if action.request.on_host {
        return Err(Error::Usage(format!(
            "action {id} runs on the host, and is approved there. Run `dualloop bridge` on the \
             host."
        )));
    }
    if let Some(drift) = action.drift(settings) {
        return Err(Error::Usage(format!(
            "`[actions.{}]` {drift} since action {id} was requested, so nothing was run. \
             Put it back as it was, or drop the request with `dualloop reject {id}`.",
            action.request.name
        )));
    }
    run_once(layout, &mut ledger, action.id)?.ok_or_else(|| already_decided(id))
}

pub fn reject(layout: &Layout, id: &str) -> Result<Action> {
    let (mut ledger, action) = pending(layout, id)?;
    ledger.update(action.id, |action| {
        let is_open = action.end.is_none() && !action.started;
        if !is_open || (action.request.on_host && !Spool::of(layout).withdraw(action)?) {
            return Err(already_decided(id));
        }
        action.end = Some(End::rejected("You rejected it."));
        Ok(())
    })
}

/// Records that the user has been notified of the action.
pub fn mark_announced(layout: &Layout, action: &Action) -> Result<()> {
    let mark = |action: &mut Action| {
        action.announced = true;
        Ok(())
    };
    Ledger::open(layout)?.update(action.id, mark).map(drop)
}

/// The combined outcome of the actions that a run is responsible for.
///
/// Those are all that its workers requested. For the instance's latest run, `latest_session` is
/// when its last session began, and the supervisor's own actions that were open in that session
/// count too.
pub fn outcome_of(
    layout: &Layout,
    run: &RunId,
    latest_session: Option<Timestamp>,
    is_supervised: bool,
) -> Result<ActionsOutcome> {
    let mut actions = list(layout)?;
    actions.retain(|action| {
        action.is_from_supervisor()
            && action.instance.as_deref() == layout.instance()
            && latest_session.is_some_and(|opened| action.is_active_since(opened))
    });
    actions.extend(of_run(layout, run)?);
    Ok(ActionsOutcome::of(&actions, is_supervised))
}

/// The actions that the run's workers have requested.
pub fn of_run(layout: &Layout, run: &RunId) -> Result<Vec<Action>> {
    Ledger::open_existing(layout)?.map_or(Ok(Vec::new()), |ledger| ledger.of_run(run))
}

/// Adds the checkout's actions to a run's view.
pub(crate) fn add_to_view(mut view: RunView, layout: &Layout) -> Result<RunView> {
    let actions = list(layout)?;
    view.actions = actions.iter().map(Action::view).collect();
    view.next.extend(next_steps(&actions));
    Ok(view)
}

/// Reads all that is stored, and fails if any is damaged.
pub(crate) fn verify(layout: &Layout) -> Result<()> {
    Ledger::open_existing(layout)?.map_or(Ok(()), |ledger| ledger.verify())
}

/// The ledger's modification time, which changes whenever an action does.
pub(crate) fn revision(layout: &Layout) -> Option<std::time::SystemTime> {
    Ledger::path(layout).metadata().and_then(|file| file.modified()).ok()
}

fn pending(layout: &Layout, id: &str) -> Result<(Ledger, Action)> {
    let unknown = || {
        Error::Usage(format!("there is no action `{id}`. `dualloop approve` lists those pending."))
    };
    let mut ledger = Ledger::open_existing(layout)?.ok_or_else(unknown)?;
    let action = ledger.find(id.parse().map_err(|_| unknown())?)?.ok_or_else(unknown)?;
    let action = refresh(layout, &mut ledger, action)?;
    if action.end.is_none() && !action.started {
        return Ok((ledger, action));
    }
    let view = action.view();
    let (state, reason) = (view.state, view.reason.unwrap_or_default());
    Err(Error::Usage(format!("action {id} needs no answer: its state is `{state}`. {reason}")))
}

fn already_decided(id: &str) -> Error {
    Error::Usage(format!("action {id} has just been decided elsewhere. See `dualloop status`."))
}

/// Runs the action under its lock. `None` if another process started or rejected it first.
fn run_once(layout: &Layout, ledger: &mut Ledger, id: u32) -> Result<Option<Action>> {
    let lock = lock_of(layout, id);
    let _guard = files::lock_exclusive(&lock)?;
    let mut is_ours = false;
    let action = ledger.update(id, |action| {
        is_ours = action.awaits_approval();
        action.started |= is_ours;
        Ok(())
    })?;
    if !is_ours {
        return files::remove(&lock).map(|()| None);
    }
    let end = perform(&action.request.command, &action.request.input, layout.root());
    failpoint::pass("action-performed");
    let action = ledger.update(id, |action| {
        action.end = Some(end);
        Ok(())
    })?;
    files::remove(&lock).map(|()| Some(action))
}

/// Updates an action with the bridge's answer, or marks it as interrupted after a crash.
fn refresh(layout: &Layout, ledger: &mut Ledger, action: Action) -> Result<Action> {
    if action.end.is_some() || action.awaits_approval() {
        return Ok(action);
    }
    if action.request.on_host {
        crate::store::public::write_gitignore(layout)?;
        return ledger.update(action.id, |action| Spool::of(layout).exchange(action));
    }
    if File::open(lock_of(layout, action.id)).is_ok_and(|lock| lock.try_lock_shared().is_err()) {
        return Ok(action);
    }
    ledger.update(action.id, |action| {
        action.end.get_or_insert_with(|| End::unknown("dualloop was ended while it ran"));
        Ok(())
    })
}

fn lock_of(layout: &Layout, id: u32) -> Utf8PathBuf {
    layout.shared(&format!("action-{id}.lock"))
}
