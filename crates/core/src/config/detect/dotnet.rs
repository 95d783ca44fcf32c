//! Detects .NET solutions and projects.

use super::{Detected, Folder};
use crate::text::shell_word;

const PROJECTS: [&str; 3] = [".csproj", ".fsproj", ".vbproj"];
const TEST_PACKAGES: [&str; 4] = ["Microsoft.NET.Test.Sdk", "MSTest", "TUnit", "xunit"];

pub(super) fn detect(folder: &Folder) -> Option<Detected> {
    let ending_in = |endings: &'static [&'static str]| {
        folder.with_prefix("").filter(move |name| endings.iter().any(|it| name.ends_with(it)))
    };
    let mut candidates = ending_in(&[".sln", ".slnx"]).chain(ending_in(&PROJECTS));
    let target = shell_word(candidates.find(|name| !name.contains('/'))?);
    let has_tests =
        ending_in(&PROJECTS).any(|it| TEST_PACKAGES.iter().any(|name| folder.mentions(it, name)));
    let mut found = Detected::needing("dotnet");
    found.checks.push(format!("dotnet {} {target}", if has_tests { "test" } else { "build" }));
    Some(found)
}
