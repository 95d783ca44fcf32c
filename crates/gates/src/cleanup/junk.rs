//! Recognises the files that tools leave in a checkout, which should not be committed.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use dualloop_core::base::finding::{Finding, Gate, Severity};
use dualloop_core::base::path::RepoPath;
use dualloop_core::base::scope::{Pattern, Scope, is_lock, is_manifest_or_lock};
use dualloop_core::plan::Packet;
use dualloop_core::text::{code, list_some, pattern};
use regex::Regex;

use crate::syntax::is_source;

const FOLDERS: &[&str] = &[
    ".angular",
    ".cache",
    ".dart_tool",
    ".eggs",
    ".gradle",
    ".hypothesis",
    ".ipynb_checkpoints",
    ".mypy_cache",
    ".next",
    ".nox",
    ".nuxt",
    ".nyc_output",
    ".parcel-cache",
    ".pnpm-store",
    ".pytest_cache",
    ".pytype",
    ".ruff_cache",
    ".stack-work",
    ".svelte-kit",
    ".terraform",
    ".tox",
    ".turbo",
    ".venv",
    ".zig-cache",
    "CMakeFiles",
    "__pycache__",
    "__pypackages__",
    "bower_components",
    "htmlcov",
    "node_modules",
    "playwright-report",
    "site-packages",
];
/// Tool folders that are recognised only together with their parent's name.
const INNER_FOLDERS: &[&str] = &[".yarn/cache", ".yarn/unplugged", "vendor/bundle"];
/// Files that mark their folder as a cache, a virtual environment or installed packages.
const MARKERS: &[&str] = &[
    "/.hex",
    "/CACHEDIR.TAG",
    "/CMakeCache.txt",
    "/Pods.xcodeproj/project.pbxproj",
    "/composer/installed.json",
    "/pyvenv.cfg",
];
const SUFFIXES: &[&str] = &[
    ".DS_Store",
    ".class",
    ".coverage",
    ".eslintcache",
    ".gcda",
    ".gcno",
    ".o",
    ".pending-snap",
    ".phpunit.result.cache",
    ".pnp.cjs",
    ".pnp.loader.mjs",
    ".profraw",
    ".pyc",
    ".snap.new",
    ".stylelintcache",
    ".tsbuildinfo",
    ".yarn/install-state.gz",
];
/// Common names of build output folders. Source folders may have these names too.
const BUILD_FOLDERS: &[&str] = &["_build", "build", "coverage", "dist", "obj", "out", "target"];

/// A folder or file that a tool made.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Junk {
    pub root: RepoPath,
    /// The matched pattern: a folder's name between slashes, or a file name's suffix.
    suffix: String,
}

impl Junk {
    /// Whether the project tracks similar files nearby, or the change has only moved one.
    pub fn resembles_any(&self, tracked: &[RepoPath], deleted: &[RepoPath]) -> bool {
        let is_folder = self.suffix.ends_with('/');
        let is_similar = |path: &RepoPath| match self.suffix.strip_prefix('/') {
            Some(start) => path.as_str().starts_with(start) || path.as_str().contains(&self.suffix),
            None => path.as_str().ends_with(&self.suffix),
        };
        let is_near = |path: &&RepoPath| !is_folder || top_folder(path) == top_folder(&self.root);
        tracked.iter().filter(is_near).chain(deleted).any(is_similar)
    }
}

/// Finds the junk among these new files by their names, except what the packet's scope names.
pub fn among(new: &[RepoPath], scope: &Scope) -> BTreeSet<Junk> {
    let marked: BTreeSet<_> = (new.iter())
        .filter_map(|path| MARKERS.iter().find_map(|marker| path.as_str().strip_suffix(marker)))
        .collect();
    let outermost = |path: &RepoPath| {
        let text = path.as_str();
        let is_tool_folder = |folder: &RepoPath| {
            FOLDERS.contains(&folder.file_name())
                || folder.file_name().ends_with(".egg-info")
                || INNER_FOLDERS.iter().any(|inner| folder.as_str().ends_with(inner))
                || marked.contains(folder.as_str())
        };
        if let Some(root) = folders(path).find(is_tool_folder) {
            return Some(Junk { suffix: format!("/{}/", root.file_name()), root });
        }
        // A link to `node_modules` is no folder to git.
        let link = FOLDERS.iter().find(|name| **name == path.file_name());
        let suffix = link.or(SUFFIXES.iter().find(|suffix| text.ends_with(**suffix)))?;
        Some(Junk { root: path.clone(), suffix: (*suffix).to_owned() })
    };
    let mut junk: BTreeSet<_> = new.iter().filter_map(outermost).collect();
    junk.retain(|junk| !is_named(scope, junk));
    junk
}

fn is_named(scope: &Scope, junk: &Junk) -> bool {
    scope.patterns().iter().any(|pattern| {
        is_at_or_beneath(pattern.as_str(), junk.root.as_str())
            || pattern.literal().is_none()
                && format!("/{pattern}/")
                    .contains(&format!("{}/", junk.suffix.trim_end_matches('/')))
    })
}

/// Whether a new file is a lock file that an install wrote in a project that keeps none. Call it
/// only for work that changes no manifest. Go's are exempt, since Go does not build without them.
pub fn is_unwanted_lock(path: &RepoPath, packet: &Packet) -> bool {
    let named = packet.files.patterns().iter().filter_map(|pattern| pattern.literal());
    is_lock(path)
        && !path.file_name().starts_with("go.")
        && !named.map(RepoPath::from_git).any(|named| is_manifest_or_lock(&named))
        && !packet
            .task
            .to_lowercase()
            .split(|c: char| !c.is_alphabetic())
            .any(|word| word.starts_with("lock"))
}

/// The outermost folder above `path` that is named like a build output folder.
pub fn build_folder(path: &RepoPath) -> Option<RepoPath> {
    folders(path).find(|folder| BUILD_FOLDERS.contains(&folder.file_name()))
}

/// Whether a file that a tool wrote is named like a cache, a log or a backup.
pub fn looks_like_scratch(path: &RepoPath) -> bool {
    let is_scratch = |name: &str| name.starts_with('.') || name.to_lowercase().contains("cache");
    let is_source = is_source(path) && !path.as_str().starts_with('.');
    (path.as_str().split('/').any(is_scratch) && !is_source && !path.as_str().starts_with(".git"))
        || [".bak", ".log", ".orig", ".tmp", "~"].iter().any(|end| path.as_str().ends_with(end))
}

/// The path with its timestamps, counters and hashes masked. `None` if the file's name has none.
pub fn unnumbered(path: &RepoPath) -> Option<String> {
    static NUMBERED: LazyLock<Regex> = LazyLock::new(|| pattern("[A-Za-z0-9]*[0-9][A-Za-z0-9]*"));
    NUMBERED.is_match(path.file_name()).then(|| NUMBERED.replace_all(path.as_str(), "0").into())
}

/// Whether the packet asks for this new file: its task names the file, and a pattern in its `files`
/// names the extension.
pub fn is_asked_for(path: &RepoPath, packet: &Packet) -> bool {
    let Some((_, extension)) = path.file_name().rsplit_once('.') else { return false };
    let names_extension =
        |it: &Pattern| it.as_str().ends_with(&format!(".{extension}")) && it.matches(path);
    packet.task.contains(path.file_name()) && packet.files.patterns().iter().any(names_extension)
}

/// Whether the worker has filled in a file that the checks create only when it is missing. Call it
/// only for a file that the checks did not touch.
pub fn is_filled_in(path: &RepoPath, worker_text: &str, regenerated: &str) -> bool {
    // A longer number may be a timestamp or a process id.
    let is_stable = |word: &&str| word.len() <= 2 || !word.contains(char::is_numeric);
    let has_timestamps = words(regenerated).iter().any(|word| !is_stable(word));
    let is_own =
        |word: &&str| is_stable(word) && !(has_timestamps && word.contains(char::is_numeric));
    build_folder(path).is_none()
        && !looks_like_scratch(path)
        && words(worker_text).difference(&words(regenerated)).any(is_own)
}

/// Whether the worker wrote a file that the checks can also generate: they left its text in place,
/// and most of it is not in what they generate. `checked` is the text after the checks, if they
/// changed it.
pub fn is_written_by_worker(worker_text: &str, checked: Option<&str>, regenerated: &str) -> bool {
    let mut own = words(worker_text);
    own.retain(|word| !word.contains(char::is_numeric));
    checked.is_none_or(|checked| checked.starts_with(worker_text))
        && own.difference(&words(regenerated)).count() * 2 > own.len()
}

fn words(text: &str) -> BTreeSet<&str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect()
}

/// Whether `path` is one of `places`, or lies inside one.
pub fn is_within(path: &RepoPath, places: &BTreeSet<RepoPath>) -> bool {
    places.contains(path) || !places.is_empty() && folders(path).any(|it| places.contains(&it))
}

/// The folders above `path`, outermost first.
fn folders(path: &RepoPath) -> impl Iterator<Item = RepoPath> {
    path.as_str().match_indices('/').map(|(end, _)| RepoPath::from_git(&path.as_str()[..end]))
}

fn top_folder(path: &RepoPath) -> &str {
    path.as_str().split('/').next().unwrap_or_default()
}

fn is_at_or_beneath(path: &str, place: &str) -> bool {
    path.strip_prefix(place).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

pub fn left_out<'a>(paths: impl IntoIterator<Item = &'a RepoPath>) -> Option<Finding> {
    let names = list_some(paths.into_iter().map(|path| code(path.as_str())), 10);
    let message = format!(
        "What a check or a package manager makes was left out of the commit: {names}. \
         To commit such a file, name it in the packet's `files`."
    );
    (!names.is_empty()).then(|| Finding::new(Gate::Scope, Severity::Minor, message))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn roots(new: &[&str], files: &str) -> Vec<String> {
        let new: Vec<_> = new.iter().copied().map(RepoPath::from_git).collect();
        let scope = Scope::new(vec![files.parse().unwrap()]);
        among(&new, &scope).into_iter().map(|junk| junk.root.to_string()).collect()
    }

    #[test]
    fn junk_is_known_by_its_name_or_its_marker_unless_the_packet_names_it() {
        let new = [
            "a.pyc",
            "env/bin/x",
            "env/pyvenv.cfg",
            "src/a.py",
            "web/node_modules/a/node_modules/b",
        ];
        assert_eq!(roots(&new, "**"), ["a.pyc", "env", "web/node_modules"]);
        assert_eq!(roots(&new, "web/node_modules/a"), ["a.pyc", "env"]);
        assert_eq!(roots(&new, "*.pyc"), ["env", "web/node_modules"]);
    }
}
