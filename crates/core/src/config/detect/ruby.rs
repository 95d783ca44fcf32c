//! Detects Ruby projects that use Bundler.

use super::{Detected, Folder};

/// Each slot installs its own gems.
const BUNDLE: &str = "BUNDLE_PATH=vendor/bundle bundle";

pub(super) fn detect(folder: &Folder) -> Option<Detected> {
    let mut manifests = vec!["Gemfile", "Gemfile.lock"];
    manifests
        .extend(folder.with_prefix("").filter(|it| it.ends_with(".gemspec") && !it.contains('/')));
    let uses = |gem: &str| manifests.iter().any(|file| folder.mentions(file, gem));
    let has_tests = |start: &str| folder.with_prefix(start).any(|name| name.ends_with(".rb"));
    let runner = if has_tests("spec/") && uses("rspec") {
        "rspec"
    } else if has_tests("test/") && folder.has("bin/rails") {
        "rails test"
    } else if has_tests("test/") && folder.has("Rakefile") {
        "rake test"
    } else {
        return None;
    };
    let mut found = folder.has("Gemfile").then(|| Detected::needing("bundle"))?;
    found.setup.push(format!("{BUNDLE} install"));
    found.checks.push(format!("{BUNDLE} exec {runner}"));
    if folder.has(".rubocop.yml") && uses("rubocop") {
        found.lint.push(format!("{BUNDLE} exec rubocop"));
    }
    Some(found)
}
