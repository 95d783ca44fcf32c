//! A snapshot of the settings files. The daemon's task executions run with these settings.

use camino::Utf8Path;
use dualloop_core::config::Settings;
use dualloop_core::text::diagnostic::Parsed;
use serde::{Deserialize, Serialize};

use super::input;
use crate::sys::error::{Error, Result};

/// Each file's name and text, lowest precedence first.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct SettingsSnapshot(Vec<(String, String)>);

impl SettingsSnapshot {
    pub(crate) fn take(root: Option<&Utf8Path>) -> Result<Self> {
        let files = input::settings_files(root);
        files
            .map(|path| Ok((path.to_string(), input::text(&path)?)))
            .collect::<Result<_>>()
            .map(Self)
    }

    /// Adds a file that overrides the others.
    pub(crate) fn with(mut self, name: String, text: String) -> Self {
        self.0.push((name, text));
        self
    }

    pub fn read(path: &Utf8Path) -> Result<Self> {
        serde_json::from_str(&input::text(path)?)
            .map_err(|_| Error::Usage(format!("{path} was not written by `dualloop daemon`.")))
    }

    pub fn settings(&self) -> Result<Parsed<Settings>> {
        let layers: Vec<_> = self.0.iter().map(|(name, text)| (&**name, &**text)).collect();
        Ok(Settings::parse(&layers)?)
    }
}
