//! Applies changes to a tree, with no index and no new process.

use std::collections::BTreeMap;
use std::io::ErrorKind;

use dualloop_core::base::id::ObjectId;

use super::objects::TreeEntry;
use super::{GitPath, Repo, TreeChange};
use crate::sys::error::{Doing, Result};

const FOLDER: &str = "40000";

type Entries = BTreeMap<Vec<u8>, TreeEntry>;
/// A change, with what is left of its path.
type Edit<'a> = (&'a [u8], &'a TreeChange);

impl Repo {
    /// The commit's tree with those changes applied. `None` if a change's `old` entry does not
    /// match.
    pub(crate) fn apply(
        &self,
        commit: &ObjectId,
        changes: &[TreeChange],
    ) -> Result<Option<ObjectId>> {
        let mut entries = self.read_tree(&self.tree_of(commit)?)?;
        let edits = changes.iter().map(|change| (change.path.bytes(), change)).collect();
        self.edit(&mut entries, edits)?.then(|| self.write_tree(&entries)).transpose()
    }

    /// The file, link or submodule at that path.
    pub(super) fn entry_at(&self, commit: &ObjectId, path: &GitPath) -> Result<Option<TreeEntry>> {
        let mut found = Some(TreeEntry { mode: FOLDER.into(), id: self.tree_of(commit)? });
        for name in path.bytes().split(|&byte| byte == b'/') {
            let Some(folder) = found.filter(|entry| entry.mode == FOLDER) else { return Ok(None) };
            found = self.read_tree(&folder.id)?.remove(name);
        }
        Ok(found.filter(|entry| entry.mode != FOLDER))
    }

    /// Applies the edits, and returns whether they all matched. It removes first and adds last, so
    /// that a file can replace a folder, or a folder a file.
    fn edit(&self, entries: &mut Entries, edits: Vec<Edit>) -> Result<bool> {
        let mut here = Vec::new();
        let mut below = BTreeMap::<_, Vec<Edit>>::new();
        for (path, change) in edits {
            match path.iter().position(|&byte| byte == b'/') {
                Some(slash) => {
                    below.entry(&path[..slash]).or_default().push((&path[slash + 1..], change))
                }
                None => here.push((path, change)),
            }
        }
        for (name, change) in &here {
            if change.old.is_some() && entries.remove(*name) != change.old {
                return Ok(false);
            }
        }
        for (name, edits) in below {
            let mut inner = match entries.remove(name) {
                Some(folder) if folder.mode == FOLDER => self.read_tree(&folder.id)?,
                Some(_) => return Ok(false),
                None => Entries::new(),
            };
            if !self.edit(&mut inner, edits)? {
                return Ok(false);
            }
            if !inner.is_empty() {
                entries.insert(
                    name.into(),
                    TreeEntry { mode: FOLDER.into(), id: self.write_tree(&inner)? },
                );
            }
        }
        let mut added = here.iter().filter_map(|(name, change)| Some((name, change.new.clone()?)));
        Ok(added.all(|(name, new)| entries.insert(name.to_vec(), new).is_none()))
    }

    fn read_tree(&self, tree: &ObjectId) -> Result<Entries> {
        let entries = parse(&self.contents(tree)?, tree.as_str().len() / 2);
        entries.ok_or(ErrorKind::InvalidData.into()).doing("read the tree", tree)
    }

    fn write_tree(&self, entries: &Entries) -> Result<ObjectId> {
        let mut sorted: Vec<_> = entries.iter().collect();
        // Git sorts a folder as if its name ended in a slash.
        sorted.sort_by_cached_key(|(name, entry)| {
            [name.as_slice(), if entry.mode == FOLDER { b"/" } else { b"" }].concat()
        });
        let mut raw = Vec::new();
        for (name, entry) in sorted {
            raw.extend([entry.mode.as_bytes(), b" ", name, b"\0"].concat());
            raw.extend(entry.id.bytes());
        }
        self.store(&self.batch_processes.tree_writer, "tree", &raw)
    }
}

/// Parses a tree object. Each entry is `MODE NAME`, a NUL, and the hash in binary.
fn parse(mut raw: &[u8], hash_length: usize) -> Option<Entries> {
    let mut entries = Entries::new();
    while !raw.is_empty() {
        let (head, rest) = raw.split_at(raw.iter().position(|&byte| byte == 0)?);
        let (mode, name) = head.split_at(head.iter().position(|&byte| byte == b' ')?);
        let (hash, rest) = rest[1..].split_at_checked(hash_length)?;
        let mode = str::from_utf8(mode).ok()?.trim_start_matches('0').to_owned();
        entries.insert(name[1..].to_vec(), TreeEntry { mode, id: ObjectId::from_bytes(hash) });
        raw = rest;
    }
    Some(entries)
}
