//! Detects PHP projects that use Composer.

use serde_json::Value;

use super::{Detected, Folder};

pub(super) fn detect(folder: &Folder) -> Option<Detected> {
    let Ok(manifest) = serde_json::from_str::<Value>(&folder.text("composer.json")?) else {
        return Some(Detected::unreadable(folder, "composer.json"));
    };
    let uses = |package: &str| manifest["require-dev"].get(package).is_some();
    let runners = [("pestphp/pest", "vendor/bin/pest"), ("phpunit/phpunit", "vendor/bin/phpunit")];
    let (_, runner) = runners.into_iter().find(|(package, _)| uses(package))?;
    let mut found = Detected::needing("composer");
    found.setup.push("composer install --no-interaction".into());
    found.checks.push(runner.into());
    if uses("phpstan/phpstan") && folder.with_prefix("phpstan.").next().is_some() {
        found.lint.push("vendor/bin/phpstan analyse --no-progress".into());
    }
    Some(found)
}
