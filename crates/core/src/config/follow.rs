//! The `[follow]` table.

use std::time::Duration;

use schemars::JsonSchema;

use super::read::{OTHER_HINTS, duration};
use crate::base::schema_types::DurationText;
use crate::text::toml::Table;

const MAX_ROUNDS: u32 = 100;

#[derive(Clone, Debug, PartialEq, JsonSchema)]
#[schemars(default)]
pub struct FollowSettings {
    /// How often the daemon reads the open pull requests. By default it never does.
    #[schemars(with = "Option<DurationText>")]
    pub every: Option<Duration>,
    /// How many times one pull request is corrected.
    #[schemars(range(max = MAX_ROUNDS))]
    pub rounds: u32,
    /// The spending limit for one `follow`, in US dollars. The run's `budget` holds too.
    #[schemars(range(min = 0))]
    pub budget: f64,
}

impl Default for FollowSettings {
    fn default() -> Self {
        Self { every: None, rounds: 3, budget: 5.0 }
    }
}

pub(super) fn read(mut table: Table, follow: &mut FollowSettings) {
    table.set("every", &mut follow.every, |field| duration(field).map(Some));
    table.set("rounds", &mut follow.rounds, |field| field.number(0..=MAX_ROUNDS));
    table.set("budget", &mut follow.budget, |field| field.dollars());
    table.finish(&OTHER_HINTS);
}
