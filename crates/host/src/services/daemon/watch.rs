//! Follows the settings files, and keeps the last settings that were valid.

use std::collections::BTreeMap;

use camino::Utf8Path;
use dualloop_core::base::id::PacketId;
use dualloop_core::config::{Settings, TaskDefinition};
use dualloop_core::task::Timetable;
use jiff::Timestamp;

use super::News;
use crate::store::frozen::Frozen;
use crate::sys::error::Result;

/// What the files hold, or why they cannot be read.
type Reading = Result<Frozen, String>;

pub(super) struct Watch {
    pub settings: Settings,
    pub frozen: Frozen,
    known_since: BTreeMap<PacketId, Timestamp>,
    latest: Reading,
    judged: Reading,
}

impl Watch {
    pub fn begin(root: &Utf8Path) -> Result<Self> {
        let (frozen, now) = (Frozen::take(Some(root))?, Timestamp::now());
        let settings = frozen.settings()?.value;
        let known_since = settings.tasks.keys().map(|name| (name.clone(), now)).collect();
        let (latest, judged) = (Ok(frozen.clone()), Ok(frozen.clone()));
        Ok(Self { settings, frozen, known_since, latest, judged })
    }

    /// A change counts once two readings agree, since an editor or git may be half way through.
    pub fn look(&mut self, root: &Utf8Path) -> Option<News> {
        let reading = Frozen::take(Some(root)).map_err(|error| error.to_string());
        let is_steady = std::mem::replace(&mut self.latest, reading.clone()) == reading;
        if !is_steady || reading == self.judged {
            return None;
        }
        self.judged = reading.clone();
        let adopted = reading.and_then(|frozen| self.adopt(frozen).map_err(|e| e.to_string()));
        Some(adopted.map_or_else(News::SettingsRefused, |()| News::SettingsChanged))
    }

    fn adopt(&mut self, frozen: Frozen) -> Result<()> {
        let settings = frozen.settings()?.value;
        for (name, new) in &settings.tasks {
            let is_alike =
                |old: &TaskDefinition| old.schedule == new.schedule && old.timezone == new.timezone;
            if !self.settings.tasks.get(name).is_some_and(is_alike) {
                self.known_since.insert(name.clone(), Timestamp::now());
            }
        }
        (self.settings, self.frozen) = (settings, frozen);
        Ok(())
    }

    pub fn timetables(&self) -> impl Iterator<Item = (&PacketId, Timetable<'_>)> {
        self.settings.tasks.iter().filter_map(|(name, task)| {
            let timetable = Timetable {
                schedule: task.schedule.as_ref()?,
                zone: task.timezone.as_ref(),
                catch_up: task.catch_up,
                known_since: *self.known_since.get(name)?,
            };
            Some((name, timetable))
        })
    }
}
