//! Confines a command with Landlock: what it may write and read, and which processes it may signal.

use std::os::unix::fs::{DirEntryExt, MetadataExt};
use std::path::PathBuf;
use std::process::Command;
use std::sync::{LazyLock, Mutex};
use std::{io, thread};

use camino::Utf8PathBuf;
use landlock::{
    ABI, AccessFs, BitFlags, LandlockStatus, PathBeneath, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetError, Scope,
};
use rustix::fs::{FileType, Mode, OFlags, fstat, open};

use crate::sys::process::inherit;
use crate::sys::sync::locked;

/// The ABI whose write rights are restricted. Later versions count the use of devices and sockets
/// as writing, and builds need those.
const WRITES: ABI = ABI::V3;

/// The name of the sandbox that commands can be given here, or why there is none.
pub fn sandbox() -> Result<String, &'static str> {
    // A kernel that has Landlock can still refuse it, so a thread tries it on itself.
    static FOUND: LazyLock<Option<LandlockStatus>> = LazyLock::new(|| {
        let trial = thread::Builder::new().spawn(|| ruleset(&Grants::default())?.restrict_self());
        Some(trial.ok()?.join().ok()?.ok()?.landlock)
    });
    match *FOUND {
        Some(LandlockStatus::Available { effective_abi: ABI::V1, .. }) => {
            Err("before Linux 5.19, Landlock forbids moving a file to another folder")
        }
        Some(LandlockStatus::Available { effective_abi, kernel_abi }) => {
            Ok(format!("Landlock ABI {}", kernel_abi.unwrap_or(effective_abi as i32)))
        }
        Some(LandlockStatus::NotEnabled) => Err("Landlock is switched off in this kernel"),
        Some(LandlockStatus::NotImplemented) => Err("this kernel or container has no Landlock"),
        None => Err("the kernel refused to apply Landlock"),
    }
}

/// Lets the command write only `writable`, and read no other file under `unreadable`. This process
/// is not restricted.
pub fn confine(
    command: &mut Command,
    writable: &[Utf8PathBuf],
    unreadable: &[Utf8PathBuf],
) -> io::Result<()> {
    // If a parent of an unreadable folder cannot be listed, its other entries cannot be granted, so
    // reads are not restricted.
    let readable = all_but(unreadable, ("/".into(), 0)).ok().filter(|_| !unreadable.is_empty());
    let inode = |path: &Utf8PathBuf| path.symlink_metadata().map_or(0, |found| found.ino());
    let writable = writable.iter().map(|path| (path.into(), inode(path))).collect();
    let ruleset = reused_or_new(Grants { writable, readable })
        .map_err(|error| io::Error::other(format!("cannot set up the sandbox: {error}")))?;
    inherit::restrict_before_exec(command, ruleset);
    Ok(())
}

/// A path and its inode's number. A rule is tied to the inode, and keeps the number from being reused.
type Inode = (PathBuf, u64);

#[derive(Default, PartialEq)]
struct Grants {
    writable: Vec<Inode>,
    /// `None` if everything is readable.
    readable: Option<Vec<Inode>>,
}

/// The rules for these grants. A shim keeps them for its next check, since adding a hundred rules
/// takes longer than a small check does.
fn reused_or_new(grants: Grants) -> io::Result<RulesetCreated> {
    static LATEST: Mutex<Option<(Grants, RulesetCreated)>> = Mutex::new(None);
    let mut latest = locked(&LATEST);
    let rules = match latest.take().filter(|(old, _)| *old == grants) {
        Some((_, rules)) => rules,
        None => ruleset(&grants).map_err(io::Error::other)?,
    };
    latest.insert((grants, rules)).1.try_clone()
}

/// The paths that cover all of `place` except `folders`. A Landlock rule cannot have exceptions.
fn all_but(folders: &[Utf8PathBuf], place: Inode) -> io::Result<Vec<Inode>> {
    let path = &place.0;
    if folders.iter().any(|folder| folder == path) {
        return Ok(Vec::new());
    }
    if !folders.iter().any(|folder| folder.starts_with(path)) {
        return Ok(vec![place]);
    }
    let entries =
        path.read_dir()?.map(|entry| entry.and_then(|it| all_but(folders, (it.path(), it.ino()))));
    Ok(entries.collect::<io::Result<Vec<_>>>()?.concat())
}

fn ruleset(Grants { writable, readable }: &Grants) -> Result<RulesetCreated, RulesetError> {
    let reads = readable.as_ref().map_or(BitFlags::empty(), |_| AccessFs::ReadFile.into());
    let handled = AccessFs::from_write(WRITES) | reads;
    let mut ruleset = Ruleset::default().handle_access(handled)?.scope(Scope::Signal)?.create()?;
    let writable = writable.iter().map(|(path, _)| (path, handled));
    let readable = readable.iter().flatten().map(|(path, _)| (path, reads));
    // A link is not followed: an earlier command may have put it in a folder's place.
    let how = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    for (path, access) in writable.chain(readable) {
        let Ok(place) = open(path, how, Mode::empty()) else { continue };
        let access = match fstat(&place).map(|found| FileType::from_raw_mode(found.st_mode)) {
            Ok(FileType::Directory) => access,
            Ok(FileType::Symlink) | Err(_) => continue,
            Ok(_) => access & AccessFs::from_file(WRITES),
        };
        ruleset = ruleset.add_rule(PathBeneath::new(place, access))?;
    }
    Ok(ruleset)
}
