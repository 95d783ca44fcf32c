//! Detects Maven and Gradle projects. Commands use the project's wrapper if it has one.

use super::{Detected, Folder};

const GRADLE_FILES: &[&str] =
    &["settings.gradle", "settings.gradle.kts", "build.gradle", "build.gradle.kts"];

pub(super) fn maven(folder: &Folder) -> Option<Detected> {
    let pom = folder.text("pom.xml")?;
    let (mut found, mvn) = launcher(folder, "mvnw", "mvn");
    found.checks.push(format!("{mvn} -B --fail-at-end test"));
    if pom.contains("maven-checkstyle-plugin") {
        found.lint.push(format!("{mvn} -B -q checkstyle:check"));
    }
    if pom.contains("spotless-maven-plugin") {
        found.fix.push(format!("{mvn} -B -q spotless:apply"));
    }
    Some(found)
}

pub(super) fn gradle(folder: &Folder) -> Option<Detected> {
    // Such a folder is built by the app around it, with files that are not committed.
    let is_part_of_an_app = folder.prefix.split('/').any(|name| name == "android")
        && folder.ancestors().any(|app| app.has_any(&["pubspec.yaml", "package.json"]));
    if !folder.has_any(GRADLE_FILES) || is_part_of_an_app {
        return None;
    }
    let (mut found, gradle) = launcher(folder, "gradlew", "gradle");
    // A daemon would be ended with each check.
    found.checks.push(format!("{gradle} --no-daemon --continue test"));
    if GRADLE_FILES.iter().any(|name| folder.mentions(name, "spotless")) {
        found.fix.push(format!("{gradle} --no-daemon spotlessApply"));
    }
    Some(found)
}

fn launcher(folder: &Folder, wrapper: &str, program: &'static str) -> (Detected, String) {
    match folder.script(wrapper) {
        Some(script) => (Detected::default(), script),
        None => (Detected::needing(program), program.to_owned()),
    }
}
