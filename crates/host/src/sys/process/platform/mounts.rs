//! Mounts a checkout's overlays, and arranges what a command sees. `../namespace.rs` has the plan.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;
use std::sync::OnceLock;

use camino::Utf8Path;
use rustix::fs::{CWD, FileType, StatVfsMountFlags, fstat, statvfs};
use rustix::mount::{
    MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags, mount, mount_change,
    mount_remount, move_mount, open_tree,
};
use rustix::process::{getegid, geteuid};
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use super::syscalls;
use crate::sys::files;
use crate::sys::process::{Mount, Overlay, Permission};

/// The layers are named from the overlay's folder, since paths in options would need escaping.
/// Without `volatile`, unmounting waits until the whole disk is synced.
const OVERLAY_OPTIONS: &std::ffi::CStr =
    c"lowerdir=lower,upperdir=upper,workdir=work,userxattr,volatile";

/// Moves this process into new namespaces, and mounts each overlay in its own folder.
pub fn mount_overlays(overlays: &[Overlay]) -> io::Result<()> {
    enter_new_namespaces()
        .map_err(|_| io::Error::other("this system does not let you create one"))?;
    overlays.iter().try_for_each(|overlay| {
        let named = |error| io::Error::other(format!("no overlay on {}: {error}", overlay.lower));
        mount_overlay(overlay).map_err(named)
    })
}

fn enter_new_namespaces() -> io::Result<()> {
    // In a user namespace root would lose its rights over other users' files.
    if !geteuid().is_root() {
        let (user, group) = (geteuid().as_raw(), getegid().as_raw());
        syscalls::new_user_namespace()?;
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
        fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    }
    syscalls::new_mount_namespace()?;
    Ok(mount_change("/", MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC)?)
}

fn mount_overlay(overlay: &Overlay) -> io::Result<()> {
    fs::create_dir_all(overlay.upper())?;
    fs::set_permissions(overlay.upper(), fs::metadata(&overlay.lower)?.permissions())?;
    std::env::set_current_dir(&overlay.folder)?;
    let mount_over = |lower: &Utf8Path| -> io::Result<()> {
        files::if_present(fs::remove_file("lower"))?;
        std::os::unix::fs::symlink(lower, "lower")?;
        Ok(mount(
            "overlay",
            overlay.merged().as_str(),
            "overlay",
            MountFlags::empty(),
            OVERLAY_OPTIONS,
        )?)
    };
    ["work", overlay.merged().as_str()].into_iter().try_for_each(fs::create_dir_all)?;
    forget_volatile_mount()?;
    // An unprivileged user cannot use a folder that holds a mount as a layer.
    mount_over(&overlay.lower).or_else(|error| match overlay.may_start_empty {
        true => fs::create_dir_all("empty").and_then(|()| mount_over("empty".into())),
        false => Err(error),
    })?;
    forget_volatile_mount()
}

/// Removes the mark that would refuse the next mount, and that `rm -r` could not remove.
fn forget_volatile_mount() -> io::Result<()> {
    files::if_present(fs::set_permissions("work/work", Permissions::from_mode(0o700)))?;
    files::remove("work/work/incompat").map_err(io::Error::other)
}

/// Calls `act` with these mounts in place, so that a child which it starts sees them. `namespace`
/// holds the overlays. The first call's mounts serve all later ones.
pub fn with_mounts<T>(
    namespace: BorrowedFd,
    mounts: &[Mount],
    act: impl FnOnce() -> io::Result<T>,
) -> io::Result<T> {
    static ARRANGED: OnceLock<File> = OnceLock::new();
    let join = |it| move_into_link_name_space(it, Some(LinkNameSpaceType::Mount));
    if let Some(arranged) = ARRANGED.get() {
        join(arranged.as_fd())?;
    } else {
        if !geteuid().is_root() {
            let owner = syscalls::owner_of(namespace)?;
            move_into_link_name_space(owner.as_fd(), Some(LinkNameSpaceType::User))?;
        }
        join(namespace)?;
        syscalls::new_mount_namespace()?;
        let arranged = arrange(mounts).and_then(|()| File::open("/proc/self/ns/mnt"));
        _ = ARRANGED.set(arranged.inspect_err(|_| _ = join(namespace))?);
    }
    let result = act();
    // The shim writes logs where the command may not.
    join(namespace)?;
    result
}

fn arrange(mounts: &[Mount]) -> io::Result<()> {
    // Every source is opened first, since an earlier mount may cover it.
    let sources: Vec<_> = mounts.iter().map(source_of).collect();
    let mut read_only = Vec::new();
    for (mount, source) in mounts.iter().zip(sources) {
        let placed = source.and_then(|source| place(source, &mount.at));
        let failure = |error| io::Error::other(format!("cannot mount {}: {error}", mount.at));
        // A socket or a folder may have been removed since it was listed.
        let placed = files::if_present(placed).map_err(failure)?;
        read_only.extend(placed.and((mount.permission != Permission::Write).then_some(mount)));
    }
    read_only.into_iter().try_for_each(make_read_only)
}

/// A copy of what is to be mounted. `None` stands for an empty folder.
fn source_of(mount: &Mount) -> io::Result<Option<OwnedFd>> {
    let path = match mount.permission {
        Permission::None if mount.at.is_dir() => return Ok(None),
        // Where devices are forbidden, not even root can open one.
        Permission::None => "/dev/null",
        Permission::Read | Permission::Write => mount.from.as_str(),
    };
    let how = OpenTreeFlags::OPEN_TREE_CLONE
        | OpenTreeFlags::OPEN_TREE_CLOEXEC
        | OpenTreeFlags::AT_RECURSIVE;
    Ok(Some(open_tree(CWD, path, how)?))
}

fn place(source: Option<OwnedFd>, at: &Utf8Path) -> io::Result<()> {
    let kind =
        source.as_ref().map(fstat).transpose()?.map(|it| FileType::from_raw_mode(it.st_mode));
    if !files::exists(at) {
        if kind.is_none_or(FileType::is_dir) {
            fs::create_dir_all(at)?;
        } else {
            fs::create_dir_all(at.parent().unwrap_or(at))?;
            File::create(at)?;
        }
    }
    Ok(match source {
        Some(it) => move_mount(it, "", CWD, at.as_str(), MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH),
        None => mount("tmpfs", at.as_str(), "tmpfs", MountFlags::empty(), c"mode=0111"),
    }?)
}

fn make_read_only(mount: &Mount) -> io::Result<()> {
    // A user namespace may not drop the flags that a mount came with.
    let had = statvfs(mount.at.as_str())?.f_flag;
    let mut flags = MountFlags::BIND | MountFlags::RDONLY;
    flags.set(MountFlags::NOSUID, had.contains(StatVfsMountFlags::NOSUID));
    flags.set(MountFlags::NOEXEC, had.contains(StatVfsMountFlags::NOEXEC));
    let is_cover = mount.permission == Permission::None;
    flags.set(MountFlags::NODEV, is_cover || had.contains(StatVfsMountFlags::NODEV));
    Ok(mount_remount(mount.at.as_str(), flags, "")?)
}
