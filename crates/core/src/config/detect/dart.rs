//! Detects Dart and Flutter projects. The analyser and the formatter come with the language.

use super::{Detected, Folder};

pub(super) fn detect(folder: &Folder) -> Option<Detected> {
    if !folder.has("pubspec.yaml") {
        return None;
    }
    let tool = if folder.mentions("pubspec.yaml", "sdk: flutter") { "flutter" } else { "dart" };
    let mut found = Detected::needing(tool);
    found.setup.push(format!("{tool} pub get"));
    if folder.with_prefix("test/").any(|name| name.ends_with("_test.dart")) {
        found.checks.push(format!("{tool} test"));
    }
    found.lint.push(format!("{tool} analyze"));
    found.fix.push("dart format .".into());
    Some(found)
}
