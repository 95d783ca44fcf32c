//! Where test runners store the snapshots of a test file.

use super::{Glob, Pattern};
use crate::base::path::RepoPath;

const FOLDERS: &[&str] =
    &[".snapshots", "__Snapshots__", "__image_snapshots__", "__screenshots__", "__snapshots__"];
const ENDINGS: &[&str] = &[".ambr", ".golden", ".snap", ".snapshot"];
const SCRIPTS: &[&str] = &["cjs", "cts", "js", "jsx", "mjs", "mts", "ts", "tsx"];

/// Whether this is a snapshot: a file that a test runner compares with, and can write.
pub fn is_snapshot(path: &RepoPath) -> bool {
    let name = path.file_name();
    let is_snapshot_folder = |folder: &str| {
        FOLDERS.contains(&folder)
            || folder.ends_with("-snapshots") && folder.contains('.')
            || folder == "goldens" && name.ends_with(".png")
    };
    ENDINGS.iter().any(|ending| name.ends_with(ending))
        || [".approved.", ".verified."].iter().any(|mark| name.contains(mark))
        || path.as_str().rsplit('/').skip(1).any(is_snapshot_folder)
}

/// The snapshots of the test files that a pattern covers.
#[derive(Default)]
pub(super) struct Snapshots {
    /// Snapshots named after one test file.
    pub(super) own: Vec<Glob>,
    /// Snapshots named after a module, a test or a glob, which may belong to another file.
    pub(super) likely: Vec<Glob>,
}

pub(super) fn snapshots_of(pattern: &Pattern) -> Snapshots {
    let text = pattern.as_str();
    let (folder, name) = text.split_at(text.rfind('/').map_or(0, |slash| slash + 1));
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, name));
    let is_named_as_test = ["test", "spec", "e2e"].iter().any(|w| text.to_lowercase().contains(w));
    let is_test = is_named_as_test || name.contains('*');
    let (own, likely): (&[&str], &[&str]) = match extension {
        "rs" if matches!(stem, "lib" | "main" | "mod" | "*") => (&[], &["snapshots/*.snap"]),
        "rs" => (&[], &["snapshots/{stem}__*.snap", "snapshots/*__{stem}__*.snap"]),
        _ if !is_test => (&[], &[]),
        "*" => (&["__snapshots__/{name}/**", "__snapshots__/{name}"], &["snapshots/*.snap"]),
        // Jest and Vitest, Playwright, Vitest's browser mode, node:test and AVA.
        _ if SCRIPTS.contains(&extension) => (
            &["__snapshots__/{name}.snap", "{name}-snapshots/**"],
            &[
                "__image_snapshots__/*",
                "__screenshots__/{name}/**",
                "{name}.snap",
                "{name}.snapshot",
                "snapshots/{name}.md",
                "snapshots/{name}.snap",
            ],
        ),
        // Syrupy, pytest-snapshot, snapshottest and ApprovalTests.
        "py" if is_named_as_test => (
            &["__snapshots__/{stem}.ambr", "__snapshots__/{stem}/**"],
            &["snapshots/{stem}/**", "snapshots/snap_{stem}.py", "*.approved.*"],
        ),
        "py" => (&["__snapshots__/{stem}.ambr", "__snapshots__/{stem}/**"], &[]),
        "go" => (&["__snapshots__/{stem}.snap"], &[".snapshots/*", "testdata/**/*.golden"]),
        "swift" => (&["__Snapshots__/{stem}/**"], &[]),
        "dart" => (&[], &["goldens/*.png"]),
        "cs" | "java" | "kt" => {
            (&[], &["{stem}.*.approved.*", "{stem}.*.verified.*", "__snapshots__/{stem}.*"])
        }
        _ => (&[], &[]),
    };
    let place = |layout: &&str| {
        Glob::wildcards(
            &(folder.to_owned() + &layout.replace("{name}", name).replace("{stem}", stem)),
        )
    };
    // A wildcard pattern's snapshots are only likely, or their globs would intersect those of
    // unrelated packets.
    let (own, guessed) = if pattern.literal().is_some() { (own, &[][..]) } else { (&[][..], own) };
    Snapshots {
        own: own.iter().map(place).collect(),
        likely: likely.iter().chain(guessed).map(place).collect(),
    }
}
