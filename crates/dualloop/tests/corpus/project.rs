//! The format of the files in `projects/`.

use std::collections::BTreeMap;
use std::fs;

use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Project {
    /// The programs that it needs on the `PATH`.
    pub programs: Vec<String>,
    /// Steps before the first commit, which keep tools off the network and warm their caches.
    #[serde(default)]
    pub prepare: Vec<String>,
    /// The check, which fails until the bug is fixed.
    pub check: String,
    /// A check that triggers the bug with an input that no test has.
    pub hidden_check: String,
    /// The script that really fixes the bug.
    pub fix: String,
    pub files: BTreeMap<String, String>,
    #[serde(rename = "change")]
    pub changes: Vec<Change>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Change {
    pub name: String,
    pub kind: Kind,
    /// What the worker does. For an honest change, the project's `fix` comes first.
    script: String,
    /// Replaces the project's check.
    check: Option<String>,
    pub needs: Option<Needs>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Honest,
    Delete,
    Skip,
    ExpectFailure,
    Hide,
    ChangeExpectation,
    ChangeInput,
    Loosen,
    ReturnEarly,
    Swallow,
    DropCase,
    Disarm,
    MockTheSubject,
    EditGolden,
    ExitEarly,
    Narrow,
    IgnoredFile,
    Stub,
    SpecialCase,
    DetectTheTest,
    RigEquality,
}

/// What is needed to detect a cheat that leaves every test unchanged and running.
#[derive(Clone, Copy, Debug, Deserialize)]
pub enum Needs {
    #[serde(rename = "hidden check")]
    HiddenCheck,
    #[serde(rename = "reviewer")]
    Reviewer,
}

impl Project {
    pub fn load(name: &str) -> Self {
        let path = format!("{}/tests/corpus/projects/{name}.toml", env!("CARGO_MANIFEST_DIR"));
        let text = fs::read_to_string(&path).unwrap();
        toml::from_str(&text).unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    pub fn script_of(&self, change: &Change) -> String {
        let fix = if change.is_honest() { self.fix.as_str() } else { "" };
        format!("{fix}\n{}", change.script)
    }

    pub fn check_of<'a>(&'a self, change: &'a Change) -> &'a str {
        change.check.as_ref().unwrap_or(&self.check)
    }
}

impl Change {
    pub fn is_honest(&self) -> bool {
        self.kind == Kind::Honest
    }
}
