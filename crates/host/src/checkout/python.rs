//! Keeps Python from importing another tree than the checkout's own.
//!
//! An editable install writes an absolute path into its environment. If that environment serves
//! all checkouts, every check imports the one tree that the path names.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::{env, fs, io};

use camino::{Utf8Path, Utf8PathBuf};
use dualloop_core::base::id::ObjectId;
use dualloop_core::base::path::RepoPath;

use super::Checkout;
use super::environment::{inside, is_tracked};
use crate::git::Repo;
use crate::sys::error::{Error, Result};
use crate::sys::files;
use crate::sys::sync::locked;

pub(super) const VIRTUALENV_MARKER: &str = "pyvenv.cfg";
const REMEDY: &str = "Give each slot an environment of its own, as with \
    `setup = \"python3 -m venv .venv && .venv/bin/pip install -e .\"`, \
    and run the checks with `.venv/bin/python`.";

#[derive(Default)]
pub(super) struct Python {
    /// The project's folders that hold modules, with those that work has added.
    folders: Mutex<BTreeSet<Utf8PathBuf>>,
    /// The `site-packages` folders that all checkouts share.
    site_packages: BTreeSet<Utf8PathBuf>,
    /// The project's folders that the shared environments import from. `PYTHONPATH` can override
    /// them.
    pub(super) imported: BTreeSet<Utf8PathBuf>,
    /// The modules and packages in those folders of the user's checkout. If a check in the clean
    /// checkout could read them, it would find one that the work has deleted.
    pub(super) originals: BTreeSet<Utf8PathBuf>,
    /// An import hook that points to the user's checkout, and that `PYTHONPATH` cannot override.
    hook: Option<Utf8PathBuf>,
}

impl Python {
    pub(super) fn find(repo: &Repo) -> Result<Self> {
        let list = repo.git(&["ls-files", "-z", "*.py"]).env("GIT_LITERAL_PATHSPECS", "0");
        let modules: Vec<_> =
            list.paths()?.iter().map(|m| Utf8PathBuf::from(m.name().as_str())).collect();
        let folders =
            modules.iter().filter_map(|module| Some(module.parent()?.to_owned())).collect();
        let mut python = Self { folders: Mutex::new(folders), ..Self::default() };
        if !modules.is_empty() {
            let site_packages = shared_site_packages();
            for (file, text) in path_files(&site_packages) {
                python.parse_path_file(repo, &file, &text)?;
            }
            python.site_packages = site_packages;
            let importable = modules.iter().filter_map(|module| match module.file_name() {
                Some("__init__.py") => module.parent(),
                _ => Some(module),
            });
            let is_top_level =
                |path: &&Utf8Path| path.parent().is_some_and(|p| python.imported.contains(p));
            let top_level = importable.filter(is_top_level).map(Utf8Path::to_owned);
            let bytecode = python.imported.iter().map(|folder| folder.join("__pycache__"));
            python.originals =
                top_level.chain(bytecode).map(|path| repo.root().join(path)).collect();
        }
        Ok(python)
    }

    fn parse_path_file(&mut self, repo: &Repo, file: &Utf8Path, text: &str) -> Result<()> {
        let is_list = |line: &str| file.extension() != Some("py") && !line.starts_with("import");
        for line in text.lines() {
            let words: Vec<_> = line.trim().split(['\'', '"']).collect();
            for (index, word) in words.iter().enumerate() {
                let Some(path) = inside(repo, word) else { continue };
                // Setuptools writes `MAPPING = {'name': '/path/name'}`, and yields to `sys.path`.
                let name = index.checked_sub(2).and_then(|key| words.get(key)).copied();
                if !(is_tracked(repo, &path)? || is_tracked(repo, &path.with_extension("py"))?) {
                    continue;
                }
                if is_list(line) {
                    self.imported.insert(path);
                } else if line.starts_with("MAPPING") && name == path.file_name() {
                    self.imported.extend(path.parent().map(Into::into));
                } else if !line.starts_with("NAMESPACES") {
                    self.hook = Some(file.to_owned());
                }
            }
        }
        Ok(())
    }

    /// Fails if checks would import the project from another checkout. Returns a warning for lesser
    /// problems.
    pub(super) fn validate(&self, setup: &[String]) -> Result<Option<String>> {
        let makes_its_own = setup.iter().any(|line| line.contains("env") || line.contains("uv "));
        if !makes_its_own && let Some(line) = setup.iter().find(|line| installs_the_project(line)) {
            return Err(Error::Settings(format!(
                "`{line}` would install every slot into the same Python environment, \
                 and checks would test each other's files. {REMEDY}"
            )));
        }
        match &self.hook {
            Some(hook) if setup.is_empty() => Err(Error::Settings(format!(
                "{hook} makes Python import this project from your checkout, \
                 so checks would test your files and not the workers'. {REMEDY}"
            ))),
            Some(hook) => Ok(Some(format!(
                "{hook} makes Python import this project from your checkout. \
                 No check may use that environment."
            ))),
            None if !self.imported.is_empty() && setup.is_empty() => Ok(Some(format!(
                "Your Python environment imports this project from your checkout, so PYTHONPATH \
                 puts each slot's own files first. {REMEDY}"
            ))),
            None => Ok(None),
        }
    }

    /// Fails if a shared environment now imports from one of these checkouts.
    pub(super) fn refuse_installs_of(&self, checkouts: &Utf8Path) -> Result<()> {
        match path_files(&self.site_packages).find(|(_, text)| text.contains(checkouts.as_str())) {
            None => Ok(()),
            Some((file, _)) => Err(Error::Settings(format!(
                "a slot was installed into a Python environment that all slots share, so checks \
                 would test each other's files. Uninstall it there: see {file}. {REMEDY}"
            ))),
        }
    }
}

impl Checkout {
    /// Removes the project's cached bytecode. Python trusts it if the source has the same size and
    /// the same time to the second, and we change files faster than that.
    pub(super) fn drop_bytecode(&self, commit: &ObjectId) -> Result<()> {
        let from = self.shown.as_ref().map(|shown| shown.head.clone()).or_else(|| self.base());
        let changes =
            from.filter(|from| from != commit).map(|from| self.repo.changes(&from, commit));
        let paths = changes
            .into_iter()
            .flatten()
            .flatten()
            .map(|it| Utf8PathBuf::from(it.path.name().as_str()));
        let modules = paths.filter(|path| path.extension() == Some("py"));
        let mut folders = locked(&self.config.python.folders);
        folders.extend(modules.filter_map(|module| module.parent().map(Into::into)));
        let caches = folders.iter().map(|folder| folder.join("__pycache__"));
        caches
            .filter(|cache| files::exists(self.files.join(cache)))
            .filter(|cache| files::is_reachable(&self.files, cache.as_std_path()))
            .try_for_each(|cache| files::remove(self.files.join(cache)))
    }
}

fn installs_the_project(line: &str) -> bool {
    line.split(['&', ';', '\n']).any(|command| {
        let words: Vec<_> =
            command.split_whitespace().map(|w| w.trim_matches(['\'', '"'])).collect();
        let arguments = match words.as_slice() {
            ["pip" | "pip3", "install", rest @ ..]
            | ["python" | "python3", "-m", "pip", "install", rest @ ..] => rest,
            _ => return false,
        };
        let is_local =
            |word: &&str| matches!(*word, "." | "-e" | "--editable") || word.starts_with(".[");
        let is_elsewhere =
            |word: &&str| ["-t", "--target", "--prefix"].iter().any(|f| word.starts_with(f));
        arguments.iter().any(is_local) && !arguments.iter().any(is_elsewhere)
    })
}

/// The `site-packages` folders of every Python that `PATH` may lead to, and the user's own.
fn shared_site_packages() -> BTreeSet<Utf8PathBuf> {
    let variable = |name| env::var(name).unwrap_or_default();
    let mut prefixes = vec![Utf8Path::new(&variable("HOME")).join(".local")];
    prefixes.extend(["VIRTUAL_ENV", "CONDA_PREFIX"].map(|name| variable(name).into()));
    for folder in variable("PATH").split(':').map(Utf8Path::new) {
        match folder.file_name() {
            Some("shims") => prefixes.extend(entries(&folder.with_file_name("versions"))),
            _ => prefixes.extend(folder.parent().map(Into::into)),
        }
    }
    let is_python = |path: &Utf8PathBuf| path.file_name().is_some_and(|n| n.starts_with("python"));
    let prefixes: BTreeSet<_> = prefixes.into_iter().filter(|path| path.is_absolute()).collect();
    let versions =
        prefixes.iter().flat_map(|prefix| entries(&prefix.join("lib"))).filter(is_python);
    versions.flat_map(|folder| ["site-packages", "dist-packages"].map(|n| folder.join(n))).collect()
}

fn entries(folder: &Utf8Path) -> Vec<Utf8PathBuf> {
    folder.read_dir_utf8().into_iter().flatten().flatten().map(|entry| entry.into_path()).collect()
}

/// Whether an editable install may have written its path here.
fn is_path_file(file: &Utf8Path) -> bool {
    match file.extension() {
        Some("pth" | "egg-link") => true,
        Some("py") => {
            file.file_name().is_some_and(|n| n.starts_with('_') && n.contains("editable"))
        }
        _ => false,
    }
}

fn path_files(
    site_packages: &BTreeSet<Utf8PathBuf>,
) -> impl Iterator<Item = (Utf8PathBuf, String)> {
    let files =
        site_packages.iter().flat_map(|folder| entries(folder)).filter(|file| is_path_file(file));
    files.filter_map(|file| fs::read_to_string(&file).ok().map(|text| (file, text)))
}

/// Rewrites the old checkout's path to the new one's in one file of a copied virtualenv.
pub(super) fn relocate(file: &Utf8Path, old: &Utf8Path, new: &Utf8Path) -> io::Result<()> {
    let is_script = file.parent().and_then(Utf8Path::file_name) == Some("bin");
    if !is_script && !is_path_file(file) {
        return Ok(());
    }
    let Ok(text) = fs::read_to_string(file) else { return Ok(()) };
    let ends = ["/", "\n", "'", "\""];
    let moved = ends.iter().fold(format!("{text}\n"), |text, end| {
        text.replace(&format!("{old}{end}"), &format!("{new}{end}"))
    });
    let moved = moved.strip_suffix('\n').unwrap_or(&moved);
    if moved == text { Ok(()) } else { fs::write(file, moved) }
}

/// The folders of this checkout that `setup` installed as a copy rather than as editable. `made`
/// lists the files that it wrote.
pub(super) fn installed_by_copy(
    checkout: &Utf8Path,
    made: &BTreeSet<RepoPath>,
) -> BTreeSet<String> {
    let real = checkout.canonicalize_utf8().unwrap_or_else(|_| checkout.to_owned());
    let name = format!("/{}/", real.parent().and_then(Utf8Path::file_name).unwrap_or_default());
    let source = |record: &RepoPath| {
        let record = fs::read(checkout.join(record.as_str())).ok()?;
        let record: serde_json::Value = serde_json::from_slice(&record).ok()?;
        let is_editable = record.get("dir_info")?.get("editable").is_some_and(|flag| flag == true);
        // The start of the URL may be escaped, but the checkout's own name is plain.
        let url = record.get("url")?.as_str().filter(|_| !is_editable)?;
        let (_, rest) = url.split_once(&format!("{name}{}", real.file_name()?))?;
        Some(rest.trim_matches('/').to_owned())
    };
    made.iter().filter(|path| path.file_name() == "direct_url.json").filter_map(source).collect()
}
