//! Chooses the mounts that put a checkout's overlays in their places.
//!
//! A Landlock rule that lets a command write an overlay also lets it read and write everything
//! beneath that. So there, and only there, mounts set the limits instead.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::FileTypeExt;

use camino::{Utf8Path, Utf8PathBuf};

use super::TMP;
use crate::sys::process::{Mount, Overlay, Permission, Spec};

/// How the names of sockets begin that commands are better without: those of build daemons, which
/// would work outside the sandbox, of the user's terminals and keys, and of other checkouts.
const PRIVATE_SOCKETS: &[&str] = &[
    ".ICE-unix",
    ".java_pid",
    ".org.chromium",
    "CoreFxPipe_",
    "MSBuild",
    "clr-debug-",
    "dl-",
    "dotnet-",
    "ssh-",
    "tmux-",
    "vscode-",
];

/// Sets `spec.mounts`, and takes from its other limits what they cover. The `protected` folders are
/// shown as they really are, read-only.
pub(super) fn arrange(
    spec: &mut Spec,
    overlays: &[Overlay],
    protected: &[&Utf8Path],
    sockets: &[Utf8PathBuf],
) {
    let overlay_of = |path: &Utf8Path| {
        let above = overlays.iter().filter(|it| path.starts_with(&it.lower) && path != it.lower);
        above.max_by_key(|it| it.lower.as_str().len())
    };
    let outermost_entry = |path: &Utf8Path| {
        let lower = overlay_of(path)?.lower.as_path();
        path.ancestors().find(|it| it.parent() == Some(lower)).map(Utf8Path::to_owned)
    };
    let mut wanted: BTreeMap<Utf8PathBuf, Permission> = BTreeMap::new();
    wanted.extend(
        protected.iter().filter_map(|it| outermost_entry(it)).map(|it| (it, Permission::Read)),
    );
    let shown = sockets.iter().filter(|it| !wanted.keys().any(|above| it.starts_with(above)));
    wanted.extend(Vec::from_iter(shown.map(|it| (it.clone(), Permission::Write))));

    let writable = spec.writable.get_or_insert_default();
    let is_writable = |path: &Utf8Path| writable.iter().any(|it| path.starts_with(it));
    let covered: Vec<_> = spec.unreadable.extract_if(.., |it| overlay_of(it).is_some()).collect();
    let reopened =
        spec.readable.iter().filter(|it| covered.iter().any(|above| it.starts_with(above)));
    wanted.extend(
        covered.iter().filter(|it| !is_writable(it)).map(|it| (it.clone(), Permission::None)),
    );
    wanted.extend(
        reopened
            .filter(|it| !is_writable(it) && !covered.contains(it))
            .map(|it| (it.clone(), Permission::Read)),
    );
    let beneath = writable.iter().filter(|it| overlay_of(it).is_some());
    wanted.extend(beneath.map(|it| (it.clone(), Permission::Write)));

    let mut mounts: Vec<_> =
        wanted.into_iter().map(|(path, may)| Mount::new(path.clone(), path, may)).collect();
    mounts.extend(
        overlays.iter().map(|it| Mount::new(it.lower.clone(), it.merged(), Permission::Write)),
    );
    mounts.retain(Mount::has_target);
    mounts.sort_by(|one, other| one.at.cmp(&other.at));
    writable.extend(overlays.iter().map(|it| it.lower.clone()));
    for mount in mounts {
        let above = spec.mounts.iter().rfind(|it| mount.at.starts_with(&it.at));
        if mount.permission != Permission::None
            || above.is_none_or(|it| it.permission != Permission::None)
        {
            spec.mounts.push(mount);
        }
    }
}

/// The sockets in `/tmp` on which the user's servers listen. An overlay does not pass them on.
pub(super) fn sockets_in_tmp() -> Vec<Utf8PathBuf> {
    let table = fs::read_to_string("/proc/net/unix").unwrap_or_default();
    let bound = table.lines().filter_map(|line| Some(line.get(line.find(" /")? + 1..)?.into()));
    // Those of another network namespace are not in the table.
    let entries =
        [TMP, "/tmp/.X11-unix"].into_iter().flat_map(|it| Utf8Path::new(it).read_dir_utf8());
    let entries =
        entries.flatten().flatten().filter(|it| it.file_type().is_ok_and(|it| it.is_socket()));
    let agent = std::env::var("SSH_AUTH_SOCK").unwrap_or_default();
    let is_shown = |path: &Utf8PathBuf| {
        let is_private = |name: &str| PRIVATE_SOCKETS.iter().any(|it| name.starts_with(it));
        path.starts_with(TMP) && *path != agent && !path.iter().any(is_private)
    };
    bound.chain(entries.map(|entry| entry.into_path())).filter(is_shown).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn beneath_an_overlay_the_nearest_rule_decides() {
        let scratch = tempfile::tempdir().unwrap();
        let root = Utf8Path::from_path(scratch.path()).unwrap();
        let paths = |names: &[&str]| Vec::from_iter(names.iter().map(|name| root.join(name)));
        for path in paths(&["home/.ssh/keys", "home/.ssh/public", "home/.cache", "home/slot"]) {
            fs::create_dir_all(path).unwrap();
        }
        let overlay = |lower| Overlay { lower, folder: "/layers".into(), may_start_empty: false };
        let mut spec = Spec {
            writable: Some(paths(&["home/slot"])),
            unreadable: [paths(&["home/.ssh", "home/.ssh/keys"]), vec!["/elsewhere".into()]]
                .concat(),
            readable: paths(&["home/.ssh/public"]),
            ..Spec::default()
        };
        let overlays = [overlay(root.into()), overlay(root.join("home/.cache"))];
        arrange(&mut spec, &overlays, &[&root.join("home/repo")], &[]);

        for (name, expected) in [
            ("new", Permission::Write),
            ("home/new", Permission::Read),
            ("home/.cache/new", Permission::Write),
            ("home/slot/new", Permission::Write),
            ("home/.ssh/keys/id", Permission::None),
            ("home/.ssh/public/id", Permission::Read),
        ] {
            assert_eq!(spec.permission(&root.join(name)), expected, "{name}");
        }
        assert_eq!(spec.unreadable, ["/elsewhere"]);
    }
}
