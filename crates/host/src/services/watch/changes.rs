//! Reads a change from git for review: first all of its files, and then the lines of any one.

use dualloop_core::base::id::ObjectId;
use dualloop_core::base::path::RepoPath;
use dualloop_core::run::event::Work;
use dualloop_core::view::diff::{self, DiffLine, Version};
use dualloop_gates::syntax::highlights;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::git::Repo;
use crate::sys::error::{Error, Result};

const LINES_AT_ONCE: usize = 1_000;
const SUBMODULE: &str = "160000";

#[derive(Debug, Serialize, JsonSchema)]
pub struct ChangedFile {
    #[serde(flatten)]
    versions: FileVersions,
    /// The lines that are added and removed. `None` if git takes it for binary.
    pub counts: Option<(usize, usize)>,
    /// What happened to it besides, such as `renamed from a.txt`.
    facts: Vec<String>,
}

/// A file's blobs before and after. A submodule has neither.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct FileVersions {
    path: String,
    old: Option<ObjectId>,
    new: Option<ObjectId>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct DiffLines {
    lines: Vec<DiffLine>,
    has_more: bool,
}

pub fn changed_files(repo: &Repo, Work { base, commit }: &Work) -> Result<Vec<ChangedFile>> {
    let how = ["-r", "-z", "--raw", "--numstat", "--find-renames", "--ignore-submodules=none"];
    let listing = repo.git(&["diff-tree"]).args(how).args([base.as_str(), commit.as_str()]);
    parse(&String::from_utf8_lossy(&listing.bytes()?))
        .ok_or_else(|| Error::Bug("Git's list of changed files".into()))
}

/// Git lists each file's modes and paths first, and then each one's counts in the same order.
fn parse(listing: &str) -> Option<Vec<ChangedFile>> {
    let (mut fields, mut files) = (listing.split_terminator('\0').peekable(), Vec::new());
    while let Some(header) = fields.next_if(|field| field.starts_with(':')) {
        let [old_mode, new_mode, old, new, status] = header[1..].split(' ').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let mut facts = Vec::from_iter(change_of_kind(old_mode, new_mode));
        if status.starts_with('R') {
            facts.push(format!("renamed from {}", fields.next()?));
        }
        facts.extend((new_mode == SUBMODULE).then(|| format!("at {new}")));
        let blob =
            |mode, id| ObjectId::parse(id).filter(|_| kind(mode).is_some() && mode != SUBMODULE);
        let (path, old, new) = (fields.next()?.into(), blob(old_mode, old), blob(new_mode, new));
        files.push(ChangedFile { versions: FileVersions { path, old, new }, counts: None, facts });
    }
    for file in &mut files {
        let [added, removed, path] = fields.next()?.splitn(3, '\t').collect::<Vec<_>>()[..] else {
            return None;
        };
        file.counts = added.parse().ok().zip(removed.parse().ok());
        if path.is_empty() {
            // A rename's two paths follow.
            fields.nth(1)?;
        }
    }
    Some(files)
}

fn kind(mode: &str) -> Option<&'static str> {
    match mode {
        "000000" => None,
        "100755" => Some("executable"),
        "120000" => Some("symbolic link"),
        SUBMODULE => Some("submodule"),
        _ => Some("file"),
    }
}

fn change_of_kind(old_mode: &str, new_mode: &str) -> Option<String> {
    match (kind(old_mode), kind(new_mode)) {
        (None, Some(new)) => Some(format!("new {new}")),
        (Some(old), None) => Some(format!("deleted {old}")),
        (Some(old), Some(new)) if old != new => Some(format!("was: {old}, is: {new}")),
        _ => None,
    }
}

/// One page of the file's diff, counted from 0. `None` if the file is binary or huge.
pub fn diff_lines(repo: &Repo, file: &FileVersions, page: usize) -> Result<Option<DiffLines>> {
    let read = |blob: &Option<ObjectId>| match blob {
        Some(blob) => repo.text(blob.as_str()),
        None => Ok(Some(String::new())),
    };
    let Some((old, new)) = read(&file.old)?.zip(read(&file.new)?) else { return Ok(None) };
    let compare = |(old, new): (&ObjectId, &ObjectId)| {
        let diff =
            ["diff", "--no-ext-diff", "--no-textconv", "--no-color", "--text", "--unified=3"];
        let patch = repo.git(&diff).args([old.as_str(), new.as_str()]).bytes();
        patch.map(|patch| String::from_utf8_lossy(&patch).into_owned())
    };
    let patch = file.old.as_ref().zip(file.new.as_ref()).map(compare).transpose()?;
    let path = RepoPath::from_git(&file.path);
    let [old, new] = [&old, &new].map(|text| Version::new(text, highlights(&path, text)));
    let mut rest =
        diff::lines(patch.as_deref(), &old, &new).skip(page.saturating_mul(LINES_AT_ONCE));
    let lines = rest.by_ref().take(LINES_AT_ONCE).collect();
    Ok(Some(DiffLines { lines, has_more: rest.next().is_some() }))
}
