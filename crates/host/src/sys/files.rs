//! File operations that are safe against crashes, and against whatever a worker left behind.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::Path;

use camino::{Utf8Path, Utf8PathBuf};
use rustix::fs::{Mode, OFlags};

use super::error::{Doing, Result};

/// Turns a "not found" error into `None`.
pub(crate) fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// Replaces a file atomically, creating its folder if needed.
pub(crate) fn replace(path: &Utf8Path, content: impl AsRef<[u8]>) -> Result<()> {
    let write = || {
        let folder = path.parent().ok_or(ErrorKind::InvalidInput)?;
        fs::create_dir_all(folder)?;
        let mut builder = tempfile::Builder::new();
        let mut file = builder.permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
        file.write_all(content.as_ref())?;
        file.persist(path).map(drop).map_err(|failure| failure.error)
    };
    write().doing("write", path)
}

/// Replaces a file of the user's atomically. It keeps its mode, and is synced to survive a power
/// cut.
pub(crate) fn replace_durably(path: &Utf8Path, content: &[u8]) -> Result<()> {
    let write = || {
        let folder = path.parent().ok_or(ErrorKind::InvalidInput)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(content)?;
        file.as_file().set_permissions(fs::metadata(path)?.permissions())?;
        file.as_file().sync_all()?;
        file.persist(path).map(drop).map_err(|failure| failure.error)
    };
    write().doing("write", path)
}

pub(crate) fn replace_json(path: &Utf8Path, value: &impl serde::Serialize) -> Result<()> {
    let json = serde_json::to_string_pretty(value).map_err(io::Error::from).doing("write", path)?;
    replace(path, json + "\n")
}

/// Writes over the old content. Truncating first would make ext4 flush the file when it is closed.
pub(crate) fn overwrite(path: &Utf8Path, content: &[u8]) -> io::Result<File> {
    let mut file = File::options().write(true).create(true).truncate(false).open(path)?;
    file.write_all(content)?;
    file.set_len(content.len() as u64)?;
    Ok(file)
}

/// Makes `path` an empty folder. One that is empty already is kept, which is cheaper.
pub(crate) fn empty(path: &Utf8Path) -> Result<()> {
    if is_folder(path) && fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_none()) {
        return fs::set_permissions(path, Permissions::from_mode(0o700)).doing("unlock", path);
    }
    remove(path)?;
    make_folder(path)
}

/// Copies the regular files in a folder, if it exists. Entries with a `skipped` name are left out.
pub(crate) fn copy_folder(from: &Utf8Path, to: &Utf8Path, skipped: &[&str]) -> io::Result<()> {
    let entries = from.read_dir_utf8().into_iter().flatten().flatten();
    for entry in entries.filter(|entry| !skipped.contains(&entry.file_name())) {
        let (kind, copy) = (entry.file_type()?, to.join(entry.file_name()));
        fs::create_dir_all(to)?;
        if kind.is_dir() {
            copy_folder(entry.path(), &copy, skipped)?;
        } else if kind.is_file() && !copy.exists() {
            if_present(fs::copy(entry.path(), copy))?;
        }
    }
    Ok(())
}

/// Waits for an exclusive lock on that file. The lock is held until the result is dropped.
pub(crate) fn lock_exclusive(path: &Utf8Path) -> Result<File> {
    let file = File::options().create(true).append(true).open(path);
    file.and_then(|file| file.lock().map(|()| file)).doing("lock", path)
}

/// Makes a link and its folder, unless something is there already.
pub(crate) fn link(target: &Utf8Path, link: &Utf8Path) -> Result<()> {
    make_folder(link.parent().unwrap_or(link))?;
    symlink(target, link)
        .or_else(|error| exists(link).then_some(()).ok_or(error))
        .doing("create", link)
}

pub(crate) fn make_folder(path: &Utf8Path) -> Result<()> {
    fs::create_dir_all(path).doing("create", path)
}

/// Removes whatever is there, read-only folders too, and never follows a link.
pub(crate) fn remove(path: impl AsRef<Path>) -> Result<()> {
    let path = path.as_ref();
    let removed = match fs::symlink_metadata(path) {
        Ok(metadata) if metadata.is_dir() => fs::remove_dir_all(path).or_else(|_| {
            restore_access(path);
            fs::remove_dir_all(path)
        }),
        Ok(_) => fs::remove_file(path),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(())
        }
        Err(error) => Err(error),
    };
    removed.doing("remove", path.display())
}

/// Restores the owner's access to a tree. Failures are ignored: the next operation reports them.
pub(crate) fn restore_access(root: &Path) {
    let mut pending = vec![root.to_owned()];
    while let Some(path) = pending.pop() {
        let Ok(metadata) = fs::symlink_metadata(&path) else { continue };
        let needed = if metadata.is_dir() { 0o700 } else { 0o400 };
        let mode = metadata.permissions().mode();
        if !metadata.is_symlink() && mode & needed != needed {
            let _ = fs::set_permissions(&path, Permissions::from_mode(mode | needed));
        }
        if metadata.is_dir() {
            pending.extend(fs::read_dir(&path).into_iter().flatten().flatten().map(|e| e.path()));
        }
    }
}

pub(crate) fn exists(path: impl AsRef<Path>) -> bool {
    fs::symlink_metadata(path).is_ok()
}

/// The path with its links resolved, as far as it exists.
pub(crate) fn resolve(path: &Utf8Path) -> Utf8PathBuf {
    path.canonicalize_utf8().unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => resolve(parent).join(name),
        _ => path.to_owned(),
    })
}

/// Whether both paths lead to one file.
pub(crate) fn is_same_file(one: &Utf8Path, other: &Utf8Path) -> bool {
    let inode = |path: &Utf8Path| path.metadata().ok().map(|found| (found.dev(), found.ino()));
    inode(one).is_some_and(|one| Some(one) == inode(other))
}

/// Whether the path is a folder, and not a link to one.
pub(crate) fn is_folder(path: impl AsRef<Path>) -> bool {
    fs::symlink_metadata(path).is_ok_and(|metadata| metadata.is_dir())
}

/// Whether every folder between the root and the file is a real folder, and not a link.
pub(crate) fn is_reachable(root: &Utf8Path, file: &Path) -> bool {
    file.ancestors().skip(1).all(|folder| is_folder(root.as_std_path().join(folder)))
}

/// Reads up to `limit` bytes, and fails with `FileTooLarge` if there are more.
pub(crate) fn read_at_most(file: impl Read, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit { Err(ErrorKind::FileTooLarge.into()) } else { Ok(bytes) }
}

/// Opens a file that a worker made, if it is a regular file. A pipe would block, and a link could
/// lead to a secret.
pub(crate) fn open_untrusted(path: &Utf8Path) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path.as_std_path(), flags, Mode::empty())?);
    if file.metadata()?.is_file() { Ok(file) } else { Err(ErrorKind::InvalidData.into()) }
}
