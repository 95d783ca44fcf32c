//! Watches the settings files, and keeps the last settings that were valid.

use std::collections::BTreeMap;

use camino::Utf8Path;
use dualloop_core::base::id::PacketId;
use dualloop_core::config::{Settings, TaskDefinition};
use dualloop_core::task::Timetable;
use jiff::Timestamp;

use super::DaemonEvent;
use crate::store::snapshot::SettingsSnapshot;
use crate::sys::error::Result;

/// What the files hold, or why they cannot be read.
type Reading = Result<SettingsSnapshot, String>;

pub(super) struct SettingsWatch {
    pub settings: Settings,
    pub snapshot: SettingsSnapshot,
    known_since: BTreeMap<PacketId, Timestamp>,
    latest: Reading,
    handled: Reading,
}

impl SettingsWatch {
    pub fn begin(root: &Utf8Path) -> Result<Self> {
        let (snapshot, now) = (SettingsSnapshot::take(Some(root))?, Timestamp::now());
        let settings = snapshot.settings()?.value;
        let known_since = settings.tasks.keys().map(|name| (name.clone(), now)).collect();
        let (latest, handled) = (Ok(snapshot.clone()), Ok(snapshot.clone()));
        Ok(Self { settings, snapshot, known_since, latest, handled })
    }

    /// Reads the files, and applies any change. A change counts once two readings agree, since an
    /// editor or git may be halfway through writing.
    pub fn poll(&mut self, root: &Utf8Path) -> Option<DaemonEvent> {
        let reading = SettingsSnapshot::take(Some(root)).map_err(|error| error.to_string());
        let is_steady = std::mem::replace(&mut self.latest, reading.clone()) == reading;
        if !is_steady || reading == self.handled {
            return None;
        }
        self.handled = reading.clone();
        let adopted = reading.and_then(|snapshot| self.adopt(snapshot).map_err(|e| e.to_string()));
        Some(adopted.map_or_else(DaemonEvent::SettingsRefused, |()| DaemonEvent::SettingsChanged))
    }

    fn adopt(&mut self, snapshot: SettingsSnapshot) -> Result<()> {
        let settings = snapshot.settings()?.value;
        for (name, new) in &settings.tasks {
            let has_same_schedule =
                |old: &TaskDefinition| old.schedule == new.schedule && old.timezone == new.timezone;
            if !self.settings.tasks.get(name).is_some_and(has_same_schedule) {
                self.known_since.insert(name.clone(), Timestamp::now());
            }
        }
        (self.settings, self.snapshot) = (settings, snapshot);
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
