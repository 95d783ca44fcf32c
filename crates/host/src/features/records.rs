//! Writes the files under `.dualloop/`. They are derived from the state, and never read back as
//! state.

use std::time::{Duration, Instant};

use dualloop_core::base::check::Build;
use dualloop_core::run::state::State;
use dualloop_core::view::{BuildView, RunView, summary};
use jiff::Timestamp;

use super::{actions, lessons, overview};
use crate::store::journal::Journal;
use crate::store::layout::Layout;
use crate::store::public::{publish, write_gitignore};
use crate::sys::error::{Doing, Result};
use crate::sys::files;

/// The shortest time between writes. A large plan's view is too costly to write after every event.
const REFRESH_INTERVAL: Duration = Duration::from_millis(250);

pub(crate) fn publish_state(layout: &Layout, view: &RunView) -> Result<()> {
    write_gitignore(layout)?;
    files::replace_json(&layout.public().join("loop_state.json"), view)
}

/// Appends to today's agenda, under a lock that runs and tasks share. `entry` is a heading's text
/// and what goes below it.
pub(crate) fn add_to_agenda(layout: &Layout, entry: &str) -> Result<()> {
    let _guard = files::lock_exclusive(&layout.shared("agenda.lock"))?;
    let local = Timestamp::now().to_zoned_datetime(jiff::tz::TimeZone::system());
    let agenda = layout.public().join(format!("agenda/PD_{}.md", local.strftime("%Y%m%d")));
    // As bytes, since the user's editor may have saved it in any encoding.
    let so_far = files::if_present(std::fs::read(&agenda)).doing("read", &agenda)?;
    let mut text = so_far.unwrap_or_else(|| format!("# {}\n", local.strftime("%Y-%m-%d")).into());
    text.extend(format!("\n## {} {entry}", local.strftime("%H:%M")).bytes());
    publish(layout, &agenda, text)
}

#[derive(Default)]
pub(crate) struct Records {
    refreshed: Option<Instant>,
    stale: bool,
    build: Option<Build>,
    /// The revision of the actions at the last refresh. Other processes can approve or reject them.
    actions_seen: Option<std::time::SystemTime>,
}

impl Records {
    pub(crate) fn mark_stale(&mut self) {
        self.stale = true;
    }

    pub(crate) fn refresh(
        &mut self,
        layout: &Layout,
        journal: &Journal,
        state: &State,
    ) -> Result<()> {
        let due = self.refreshed.is_none_or(|last| last.elapsed() >= REFRESH_INTERVAL);
        let actions = actions::revision(layout);
        self.stale |= std::mem::replace(&mut self.actions_seen, actions) != actions;
        if self.stale && due { self.write_state(layout, journal, state) } else { Ok(()) }
    }

    fn write_state(&mut self, layout: &Layout, journal: &Journal, state: &State) -> Result<()> {
        if !layout.is_main() {
            return Ok(());
        }
        let view = RunView::new(state, true, Timestamp::now());
        overview::store(layout, journal, state, &view)?;
        let view = overview::with_actions(view, layout, state.session.opened, true)?;
        publish_state(layout, &overview::complete(view, layout)?)?;
        if let Some(build) = state.build.as_ref().filter(|_| state.build != self.build) {
            files::replace_json(
                &layout.public().join("build_result.json"),
                &BuildView::new(build),
            )?;
            self.build.clone_from(&state.build);
        }
        (self.refreshed, self.stale) = (Some(Instant::now()), false);
        Ok(())
    }

    pub(crate) fn close(
        &mut self,
        layout: &Layout,
        journal: &Journal,
        state: &State,
    ) -> Result<()> {
        if !state.rules.lands {
            return Ok(());
        }
        self.write_state(layout, journal, state)?;
        let now = Timestamp::now();
        // The view has a notice if they cannot be read.
        let escalations = lessons::escalations(layout).unwrap_or_default();
        publish(layout, &layout.summary(&state.run), summary::handoff(state, &escalations, now))?;
        // A task reports for itself, even when it has no run.
        if state.rules.is_scheduled {
            return Ok(());
        }
        add_to_agenda(layout, &summary::agenda_entry(state, now))
    }
}
