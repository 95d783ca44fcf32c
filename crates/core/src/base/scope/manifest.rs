//! The files in which projects declare and lock their dependencies.

use std::sync::LazyLock;

use super::{Glob, Pattern};
use crate::base::path::RepoPath;

struct Manifest {
    name: &'static str,
    /// Lock files that always lie beside it.
    own_locks: &'static [&'static str],
    /// Lock files that lie beside it or, in a workspace, in a folder above.
    workspace_locks: &'static [&'static str],
}

const fn manifest(
    name: &'static str,
    own_locks: &'static [&'static str],
    workspace_locks: &'static [&'static str],
) -> Manifest {
    Manifest { name, own_locks, workspace_locks }
}

const NODE_LOCKS: &[&str] = &[
    "package-lock.json",
    "npm-shrinkwrap.json",
    "pnpm-lock.yaml",
    "yarn.lock",
    "bun.lock",
    "bun.lockb",
];

const MANIFESTS: &[Manifest] = &[
    manifest("Cargo.toml", &[], &["Cargo.lock"]),
    manifest("package.json", &[], NODE_LOCKS),
    manifest("pnpm-workspace.yaml", &["pnpm-lock.yaml"], &[]),
    manifest("deno.json", &[], &["deno.lock"]),
    manifest("deno.jsonc", &[], &["deno.lock"]),
    manifest("pyproject.toml", &["poetry.lock", "pdm.lock", "pylock.toml"], &["uv.lock"]),
    manifest("Pipfile", &["Pipfile.lock"], &[]),
    manifest("pixi.toml", &["pixi.lock"], &[]),
    manifest("go.mod", &["go.sum"], &[]),
    manifest("go.work", &["go.work.sum"], &[]),
    manifest("pubspec.yaml", &[], &["pubspec.lock"]),
    manifest("Gemfile", &["Gemfile.lock"], &[]),
    manifest("composer.json", &["composer.lock"], &[]),
    manifest("mix.exs", &[], &["mix.lock"]),
    manifest("Package.swift", &["Package.resolved"], &[]),
    manifest("Podfile", &["Podfile.lock"], &[]),
    manifest("flake.nix", &["flake.lock"], &[]),
    manifest("build.gradle", &["gradle.lockfile"], &[]),
    manifest("build.gradle.kts", &["gradle.lockfile"], &[]),
];

/// Other files that declare dependencies, with no lock file paired with them.
const UNPAIRED: &[&str] = &[
    "*requirements*.txt",
    "*requirements*.in",
    "requirements/*.txt",
    "constraints*.txt",
    "setup.py",
    "setup.cfg",
    "environment.yml",
    "environment.yaml",
    "pom.xml",
    "*.gradle",
    "*.gradle.kts",
    "gradle.properties",
    "*.versions.toml",
    "build.sbt",
    "*.gemspec",
    "*.csproj",
    "*.fsproj",
    "Directory.Packages.props",
    "packages.lock.json",
    "*.cabal",
    "stack.yaml",
    "vcpkg.json",
    "conanfile.*",
];

/// Whether a change to this file can change what the project needs installed.
pub fn is_manifest_or_lock(path: &RepoPath) -> bool {
    static UNPAIRED_GLOBS: LazyLock<Vec<Glob>> = LazyLock::new(|| {
        UNPAIRED.iter().map(|name| Glob::wildcards(&format!("**/{name}"))).collect()
    });
    let (name, file) = (path.file_name(), Glob::file(path.as_str()));
    MANIFESTS.iter().any(|manifest| manifest.name == name || manifest.locks().any(|l| l == name))
        || UNPAIRED_GLOBS.iter().any(|glob| glob.intersects(&file))
}

/// Whether a package manager writes this file.
pub fn is_lock(path: &RepoPath) -> bool {
    MANIFESTS.iter().flat_map(Manifest::locks).any(|lock| lock == path.file_name())
}

impl Manifest {
    fn locks(&self) -> impl Iterator<Item = &'static str> {
        self.own_locks.iter().chain(self.workspace_locks).copied()
    }
}

/// The lock files of the manifests that a pattern covers.
///
/// A parent workspace's lock files are included only if the pattern names the manifest in full. Any
/// folder might hold a manifest, so otherwise any two folders would share the root's lock files.
pub(super) fn locks_of(pattern: &Pattern) -> Vec<Glob> {
    static NAMES: LazyLock<Vec<Glob>> =
        LazyLock::new(|| MANIFESTS.iter().map(|manifest| Glob::file(manifest.name)).collect());
    let text = pattern.as_str();
    let (folder, name) = text.split_at(text.rfind('/').map_or(0, |slash| slash + 1));
    let names = Glob::wildcards(name);
    let in_folder = |folder: &str, lock: &str| Glob::wildcards(&format!("{folder}{lock}"));
    let mut locks = Vec::new();
    for (manifest, _) in MANIFESTS.iter().zip(&*NAMES).filter(|(_, file)| names.intersects(file)) {
        let uncovered = manifest.locks().filter(|lock| !names.intersects(&Glob::file(lock)));
        locks.extend(uncovered.map(|lock| in_folder(folder, lock)));
        if name == manifest.name {
            let ends = folder.match_indices('/').map(|(slash, _)| slash + 1);
            for above in ends.chain([0]).filter(|&end| end < folder.len()).map(|end| &folder[..end])
            {
                locks.extend(manifest.workspace_locks.iter().map(|lock| in_folder(above, lock)));
            }
        }
    }
    locks
}
