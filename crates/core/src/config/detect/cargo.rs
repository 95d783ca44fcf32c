//! Detects Rust projects that use Cargo.

use super::{Detected, Folder};

pub(super) fn detect(folder: &Folder) -> Option<Detected> {
    let Ok(manifest) = folder.text("Cargo.toml")?.parse::<toml::Table>() else {
        return Some(Detected::unreadable(folder, "Cargo.toml"));
    };
    let workspace = if manifest.contains_key("workspace") { " --workspace" } else { "" };
    let locked = if folder.has("Cargo.lock") { " --locked" } else { "" };
    let mut found = Detected::needing("cargo");
    found.setup.push("cargo fetch".into());
    found.checks.push(format!("cargo test{workspace}{locked} --no-fail-fast"));
    if folder.has_any(&["clippy.toml", ".clippy.toml"])
        || folder.mentions("Cargo.toml", "lints.clippy")
        || folder.automation_mentions("clippy")
    {
        found.lint.push(format!("cargo clippy{workspace} --all-targets -- -D warnings"));
    }
    if folder.has_any(&["rustfmt.toml", ".rustfmt.toml"])
        || ["cargo fmt", "rustfmt"].iter().any(|tool| folder.automation_mentions(tool))
    {
        found.fix.push("cargo fmt --all".into());
    }
    Some(found)
}
