//! Reading blobs of any size and encoding, for the gates.

use std::fs::File;
use std::io::{ErrorKind, Read};

use dualloop_core::base::id::ObjectId;

use super::Repo;
use crate::sys::error::{Doing, Result};
use crate::sys::files;

const PIECE_BYTES: usize = 4 << 20;
const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/v1\n";

impl Repo {
    pub(crate) fn size_of(&self, blob: &ObjectId) -> Result<u64> {
        self.ask_reader(&format!("info {blob}"), |_, object| {
            Ok(object.ok_or(ErrorKind::NotFound)?.size as u64)
        })
    }

    /// Passes the blob's content to `consume` in pieces. For a Git LFS pointer, the file that it
    /// points to follows.
    pub(crate) fn stream(&self, blob: &ObjectId, consume: &mut dyn FnMut(&[u8])) -> Result<()> {
        let mut stored = None;
        self.ask_reader(&format!("contents {blob}"), |reader, object| {
            let mut left = object.ok_or(ErrorKind::NotFound)?.size;
            while left > 0 {
                let piece = reader.read_exact(left.min(PIECE_BYTES))?;
                stored = stored.take().or_else(|| lfs_object(&piece));
                consume(&piece);
                left -= piece.len();
            }
            reader.read_exact(1).map(drop)
        })?;
        let Some(path) = stored.map(|name| self.common_dir().join(name)) else { return Ok(()) };
        let Some(file) = files::if_present(File::open(&path)).doing("read", &path)? else {
            return Ok(());
        };
        loop {
            let mut piece = Vec::new();
            if (&file).take(PIECE_BYTES as u64).read_to_end(&mut piece).doing("read", &path)? == 0 {
                return Ok(());
            }
            consume(&piece);
        }
    }

    /// Whether any file of the commit contains one of these lines.
    pub(crate) fn contains_any_line(&self, commit: &ObjectId, lines: &[String]) -> Result<bool> {
        // Any process can read another's arguments, so they go through standard input.
        let git =
            self.git(&["grep", "-q", "-a", "-F", "--no-textconv", "-f", "-", commit.as_str()]);
        Ok(git.input(lines.join("\n")).answer()?.is_some())
    }
}

/// The path, within the git directory, of the file that an LFS pointer names.
fn lfs_object(pointer: &[u8]) -> Option<String> {
    let text = str::from_utf8(pointer.strip_prefix(LFS_POINTER)?).ok()?;
    let id = ObjectId::parse(text.lines().find_map(|line| line.strip_prefix("oid sha256:"))?)?;
    Some(format!("lfs/objects/{}/{}/{id}", &id.as_str()[..2], &id.as_str()[2..4]))
}
