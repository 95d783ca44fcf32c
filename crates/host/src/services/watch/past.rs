//! Lists a checkout's runs. A run that has not changed is loaded from the journal only once.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use dualloop_core::base::agent::Usage;
use dualloop_core::base::id::RunId;
use dualloop_core::base::money::{Priced, priced};
use dualloop_core::view::RunState;
use dualloop_core::view::heading::{Heading, Standing};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::JournalFollower;
use crate::features::actions;
use crate::git::Repo;
use crate::store::journal::Journal;
use crate::store::layout::Layout;
use crate::store::lock;
use crate::sys::error::Result;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct PastRun {
    run: RunId,
    heading: Heading,
    #[schemars(with = "Option<String>")]
    started: Option<Timestamp>,
    #[serde(serialize_with = "priced")]
    #[schemars(with = "Priced")]
    usage: Usage,
    /// When its latest session began.
    #[serde(skip)]
    #[schemars(with = "String")]
    opened: Timestamp,
}

/// A cache of run summaries, each with the sequence number of the last event that it covers.
#[derive(Default)]
pub struct PastRuns(BTreeMap<RunId, (i64, PastRun)>);

impl PastRuns {
    /// Returns at most `limit` of the plans' and the tasks' runs. The one last worked on comes first.
    pub fn list(&mut self, repo: &Repo, limit: usize) -> Result<Vec<PastRun>> {
        let mut runs = Vec::new();
        for layout in Layout::all(repo)?.iter().filter(|it| it.is_main() || it.is_for_a_task()) {
            runs.extend(self.of_instance(layout, limit)?);
        }
        runs.sort_by_key(|run| Reverse(run.opened));
        runs.truncate(limit);
        Ok(runs)
    }

    fn of_instance(&mut self, layout: &Layout, limit: usize) -> Result<Vec<PastRun>> {
        let Some(journal) = Journal::read(layout)? else { return Ok(Vec::new()) };
        let mut runs = Vec::new();
        for listed in journal.runs()?.into_iter().take(limit) {
            let end = journal.last_seq(&listed.origin.run)?;
            // A run in progress is always loaded again, since a killed supervisor leaves no event.
            let known = (self.0.get(&listed.origin.run)).filter(|(at, past)| {
                *at == end && past.heading.standing != Some(Standing::Run(RunState::Running))
            });
            if let Some((_, past)) = known {
                runs.push(past.clone());
                continue;
            }
            let follower = JournalFollower::open(layout.clone(), listed.origin, Vec::new(), None)?;
            let past = PastRun::of(&follower);
            self.0.insert(past.run.clone(), (follower.position(), past.clone()));
            runs.push(past);
        }
        // Actions end without a journal event, so their outcome is never cached.
        for (index, past) in runs.iter_mut().enumerate() {
            let opened = (index == 0).then_some(past.opened);
            let is_supervised = opened.is_some() && lock::supervisor(layout).is_some();
            let outcome_of = actions::outcome_of(layout, &past.run, opened, is_supervised)?;
            if let Some(Standing::Run(state)) = &mut past.heading.standing {
                *state = outcome_of.state(*state);
            }
        }
        Ok(runs)
    }
}

impl PastRun {
    fn of(follower: &JournalFollower) -> Self {
        let (state, view, [started, _]) =
            (follower.state(), follower.bare_view(), follower.times());
        Self {
            run: state.run.clone(),
            heading: Heading::new(state, &view, Timestamp::now()),
            started,
            usage: view.usage,
            opened: state.session.opened,
        }
    }
}
