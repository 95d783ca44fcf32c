//! Confines a command with Landlock: what it may write and read, and which processes it may signal.

use std::collections::BTreeSet;
use std::os::unix::fs::{DirEntryExt, MetadataExt};
use std::path::PathBuf;
use std::process::Command;
use std::sync::{LazyLock, Mutex};
use std::{io, thread};

use camino::{Utf8Path, Utf8PathBuf};
use landlock::{
    ABI, AccessFs, BitFlags, LandlockStatus, PathBeneath, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetError, Scope,
};
use rustix::fs::{FileType, Mode, OFlags, fstat, open};

use super::syscalls;
use crate::sys::process::Spec;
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
pub fn confine(command: &mut Command, writable: &[Utf8PathBuf], spec: &Spec) -> io::Result<()> {
    let readable = (!spec.unreadable.is_empty()).then(|| read_grants(spec));
    let writable = writable.iter().map(|path| inode(path.into())).collect();
    let ruleset = reused_or_new(Grants { writable, readable })
        .map_err(|error| io::Error::other(format!("cannot set up the sandbox: {error}")))?;
    syscalls::restrict_before_exec(command, ruleset);
    Ok(())
}

/// A path and its inode's number. A rule is tied to the inode, and keeps the number from being reused.
type Inode = (PathBuf, u64);

fn inode(path: PathBuf) -> Inode {
    let number = path.symlink_metadata().map_or(0, |found| found.ino());
    (path, number)
}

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

/// The places that cover all that the command may read. For each file, the nearest readable or
/// unreadable folder above it decides.
fn read_grants(spec: &Spec) -> Vec<Inode> {
    let mut grants: Vec<Inode> = Vec::new();
    // In sorted order a folder comes before its contents, which it may cover.
    let roots = spec.readable.iter().map(Utf8PathBuf::as_path).chain(["/".into()]);
    for root in BTreeSet::from_iter(roots) {
        if !grants.iter().any(|(path, _)| root.starts_with(path) || path.starts_with(root)) {
            let within = spec.unreadable.iter().map(Utf8PathBuf::as_path);
            let within: Vec<_> = within.filter(|path| path.starts_with(root)).collect();
            grants.extend(all_but(&within, inode(root.into())));
        }
    }
    grants
}

/// The places that cover all of `place` except `excepted`. A Landlock rule cannot have exceptions.
fn all_but(excepted: &[&Utf8Path], place: Inode) -> Vec<Inode> {
    let path = &place.0;
    let beneath: Vec<_> = excepted.iter().copied().filter(|it| it.starts_with(path)).collect();
    if beneath.is_empty() {
        return vec![place];
    }
    if beneath.iter().any(|it| it == path) {
        return Vec::new();
    }
    let entries: Vec<_> = match path.read_dir() {
        Ok(entries) => entries.flatten().map(|entry| (entry.path(), entry.ino())).collect(),
        // Some hosts do not let `/home` be listed. Only the entries that we know of are granted.
        Err(_) => {
            let ancestors = beneath.iter().flat_map(|it| it.as_std_path().ancestors());
            let known = BTreeSet::from_iter(ancestors.filter(|it| it.parent() == Some(path)));
            known.into_iter().map(|it| inode(it.into())).collect()
        }
    };
    entries.into_iter().flat_map(|entry| all_but(&beneath, entry)).collect()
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
