//! Reading, comparing and storing objects. None of it touches a checkout.

use std::ffi::OsStr;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use dualloop_core::base::id::ObjectId;
use dualloop_core::base::path::RepoPath;
use dualloop_core::run::event::Work;

use super::Repo;
use super::batch::BatchProcess;
use super::call::{fields, object_id};
use crate::sys::error::{Error, Result};
use crate::sys::files;
use crate::sys::process::Coprocess;

/// Larger files are data, not source.
const MAX_TEXT_BYTES: usize = 8 << 20;

/// A path exactly as git has it, which need not be UTF-8.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct GitPath(Vec<u8>);

impl GitPath {
    pub(crate) fn new(bytes: &[u8]) -> Self {
        Self(bytes.to_owned())
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub(crate) fn as_path(&self) -> &Path {
        Path::new(OsStr::from_bytes(&self.0))
    }

    /// The path as text, for matching and display. Git lists a folder with a trailing slash, which
    /// this drops.
    pub(crate) fn name(&self) -> RepoPath {
        RepoPath::from_git(String::from_utf8_lossy(&self.0).trim_end_matches('/'))
    }

    pub(crate) fn is_folder(&self) -> bool {
        self.0.ends_with(b"/")
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct TreeEntry {
    pub(crate) mode: String,
    pub(crate) id: ObjectId,
}

impl TreeEntry {
    pub(crate) fn is_file(&self) -> bool {
        self.mode.starts_with("100")
    }

    pub(crate) fn is_submodule(&self) -> bool {
        self.mode == "160000"
    }
}

/// One path that differs between two trees. A move is a deletion and an addition.
#[derive(Clone, Debug)]
pub(crate) struct TreeChange {
    pub(crate) path: GitPath,
    pub(crate) old: Option<TreeEntry>,
    pub(crate) new: Option<TreeEntry>,
}

impl TreeChange {
    fn parse(header: &[u8], path: Vec<u8>) -> Option<Self> {
        let words: Vec<_> = str::from_utf8(header).ok()?.split(' ').collect();
        let [old_mode, new_mode, old, new, _status] = words[..] else { return None };
        let entry =
            |mode: &str, id| Some(TreeEntry { mode: mode.into(), id: ObjectId::parse(id)? });
        Some(Self { path: GitPath(path), old: entry(old_mode, old), new: entry(new_mode, new) })
    }
}

pub(super) struct Object {
    id: ObjectId,
    pub(super) size: usize,
    is_blob: bool,
}

impl Repo {
    pub(super) fn ask_reader<T>(
        &self,
        request: &str,
        read: impl FnOnce(&mut Coprocess, Option<Object>) -> std::io::Result<T>,
    ) -> Result<T> {
        let start = || self.git(&["cat-file", "--batch-command"]);
        self.batch_processes.reader.ask(start, "cat-file", |reader| {
            reader.send(format!("{request}\n").as_bytes())?;
            let line = reader.read_line()?;
            let object = match line.split_whitespace().collect::<Vec<_>>()[..] {
                [id, kind, size] => (ObjectId::parse(id).zip(size.parse().ok()))
                    .map(|(id, size)| Object { id, size, is_blob: kind == "blob" }),
                _ => None,
            };
            read(reader, object)
        })
    }

    fn look_up(&self, name: &str) -> Result<Option<Object>> {
        if name.contains(['\n', '\r']) {
            return Ok(None);
        }
        self.ask_reader(&format!("info {name}"), |_, object| Ok(object))
    }

    /// Whether the object exists. `name` is a hash, or `HASH:PATH`.
    pub(crate) fn has(&self, name: &str) -> Result<bool> {
        Ok(self.look_up(name)?.is_some())
    }

    /// Whether the work is one commit whose only parent is its base, with no message of its own.
    pub(crate) fn is_work(&self, work @ Work { base, commit }: &Work) -> Result<bool> {
        let is = |name: &str, id: &ObjectId| -> Result<bool> {
            Ok(self.look_up(&format!("{commit}{name}"))?.is_some_and(|found| found.id == *id))
        };
        Ok(is("^{commit}", commit)?
            && is("^", base)?
            && !self.has(&format!("{commit}^2"))?
            && self.message_of(work)?.is_none())
    }

    pub(crate) fn tree_of(&self, commit: &ObjectId) -> Result<ObjectId> {
        let tree = self.look_up(&format!("{commit}^{{tree}}"))?;
        // Reported as a git error so that it is retried: `git gc` may have pruned a commit that had
        // no ref yet.
        let missing = || Error::Git {
            command: "cat-file".into(),
            stderr: format!("the repository no longer has commit {commit}."),
        };
        tree.map(|tree| tree.id).ok_or_else(missing)
    }

    /// A blob's content, to show to an agent, unless it is missing, binary or huge.
    pub(crate) fn text(&self, name: &str) -> Result<Option<String>> {
        let readable = |object: &Object| object.is_blob && object.size <= MAX_TEXT_BYTES;
        let Some(blob) = self.look_up(name)?.filter(readable) else { return Ok(None) };
        let bytes = self.contents(&blob.id)?;
        let is_binary = bytes.iter().take(8_000).any(|&byte| byte == 0);
        Ok((!is_binary).then(|| String::from_utf8_lossy(&bytes).into_owned()))
    }

    /// Whether the blob is binary. Unlike git, this goes by the share of NUL and invalid bytes, so
    /// that a single NUL cannot hide a source file.
    pub(crate) fn is_binary(&self, blob: &ObjectId) -> Result<bool> {
        let bytes = self.contents(blob)?;
        let start = bytes.get(..8_000).unwrap_or(&bytes);
        let odd =
            String::from_utf8_lossy(start).matches(['\0', char::REPLACEMENT_CHARACTER]).count();
        Ok(start.contains(&0) && odd * 10 > start.len())
    }

    /// Stores text as it is, as a plain file.
    pub(crate) fn file(&self, content: &str) -> Result<TreeEntry> {
        let id = self.git(&["hash-object", "-w", "--no-filters", "--stdin"]).input(content).id()?;
        Ok(TreeEntry { mode: "100644".into(), id })
    }

    pub(crate) fn contents(&self, id: &ObjectId) -> Result<Vec<u8>> {
        let mut bytes = self.ask_reader(&format!("contents {id}"), |reader, object| {
            reader.read_exact(object.ok_or(ErrorKind::NotFound)?.size + 1)
        })?;
        bytes.pop();
        Ok(bytes)
    }

    pub(super) fn store(
        &self,
        writer: &BatchProcess,
        kind: &str,
        content: &[u8],
    ) -> Result<ObjectId> {
        let start =
            || self.git(&["hash-object", "-w", "-t", kind, "--no-filters", "--stdin-paths"]);
        object_id(&writer.ask(start, "hash-object", |writer| {
            // The file is reused, since creating one costs more than storing the object.
            let path = self.temp_folder.join(format!("next-{kind}"));
            files::overwrite(&path, content)?;
            writer.send(format!("{path}\n").as_bytes())?;
            writer.read_line()
        })?)
    }

    pub(crate) fn changes(&self, from: &ObjectId, to: &ObjectId) -> Result<Vec<TreeChange>> {
        let trees = format!("{} {}", self.tree_of(from)?, self.tree_of(to)?);
        let how = ["--stdin", "-r", "-z", "--no-renames", "--ignore-submodules=none"];
        self.batch_processes.differ.ask(
            || self.git(&["diff-tree"]).args(how),
            "diff-tree",
            |differ| {
                // `diff-tree` echoes any line that is not a hash, so an empty line marks the end of
                // its answer.
                differ.send(format!("{trees}\n\n").as_bytes())?;
                if differ.read_line()? != trees {
                    return Err(ErrorKind::NotFound.into());
                }
                let mut changes = Vec::new();
                while differ.read_exact(1)? == b":" {
                    let (header, path) = (differ.read_until(0)?, differ.read_until(0)?);
                    changes.push(TreeChange::parse(&header, path).ok_or(ErrorKind::InvalidData)?);
                }
                Ok(changes)
            },
        )
    }

    /// Every file, link and submodule in a commit.
    pub(crate) fn entries(&self, commit: &ObjectId) -> Result<Vec<(GitPath, TreeEntry)>> {
        let output = self.git(&["ls-tree", "-r", "-z", commit.as_str()]).bytes()?;
        let parse = |field: &[u8]| {
            let (header, path) = field.split_at(field.iter().position(|&byte| byte == b'\t')?);
            let mut words = str::from_utf8(header).ok()?.split(' ');
            let (mode, id) = (words.next()?.to_owned(), ObjectId::parse(words.nth(1)?)?);
            Some((GitPath::new(&path[1..]), TreeEntry { mode, id }))
        };
        Ok(fields(&output).filter_map(parse).collect())
    }

    /// A patch that `git apply` takes.
    pub fn patch(&self, from: &str, to: &str) -> Result<Vec<u8>> {
        self.git(&["diff-tree", "-r", "-p", "--binary", "--no-renames", from, to]).bytes()
    }

    /// A patch for reading, not for `git apply`: it shows renames, and only names a binary file.
    pub fn readable_patch(&self, from: &str, to: &str) -> Result<Vec<u8>> {
        let diff = ["-c", "core.quotePath=false", "diff-tree", "-r", "-p", "--find-renames"];
        self.git(&diff).args([from, to]).bytes()
    }
}
