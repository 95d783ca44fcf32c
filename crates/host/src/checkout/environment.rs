//! The surroundings of everything that runs in a checkout: worker, set-up or check.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::{env, fs};

use camino::{Utf8Path, Utf8PathBuf};
use dualloop_core::base::id::digest;
use dualloop_core::config::Settings;

use super::Checkout;
use super::python::Python;
use crate::agent::Invocation;
use crate::git::{Repo, foreign_variables};
use crate::store::layout;
use crate::sys::error::Result;
use crate::sys::files;
use crate::sys::process::{RunTag, Spec};

/// With these a worker could push.
const CREDENTIALS: &[&str] = &[
    "BITBUCKET_TOKEN",
    "CI_JOB_TOKEN",
    "CI_REPOSITORY_URL",
    "GH_TOKEN",
    "GH_ENTERPRISE_TOKEN",
    "GITEA_TOKEN",
    "GITHUB_PAT",
    "GITHUB_PERSONAL_ACCESS_TOKEN",
    "GITHUB_TOKEN",
    "GITHUB_ENTERPRISE_TOKEN",
    "GITLAB_ACCESS_TOKEN",
    "GITLAB_TOKEN",
    "GL_TOKEN",
    "SSH_AUTH_SOCK",
    "SSH_ASKPASS",
    "SYSTEM_ACCESSTOKEN",
];
/// An empty value overrules those in the user's git settings.
const NO_GIT_LOGIN: [(&str, &str); 3] = [
    ("GIT_ASKPASS", ""),
    ("GIT_CONFIG_PARAMETERS", "'credential.helper=' 'http.extraheader='"),
    ("GIT_TERMINAL_PROMPT", "0"),
];
/// Each names the folder in which a forge's CLI keeps its login.
const LOGIN_FOLDERS: [&str; 2] = ["GH_CONFIG_DIR", "GLAB_CONFIG_DIR"];
/// If dualloop itself runs as a worker, its checks must not answer for it.
const OUTER_ATTEMPT: &[&str] = &[
    "DUALLOOP_PACKET",
    "DUALLOOP_PACKET_ID",
    "DUALLOOP_ATTEMPT",
    "DUALLOOP_ROLE",
    "DUALLOOP_RESULT",
];

/// Below the ports that Linux hands out by itself.
const PORTS: std::ops::Range<u32> = 20_000..32_000;
const PORTS_EACH: u32 = 20;

/// Each names a folder that builds write, and that two checkouts must not share.
const BUILD_FOLDERS: &[&str] = &[
    "CARGO_BUILD_BUILD_DIR",
    "CARGO_BUILD_TARGET_DIR",
    "CARGO_LLVM_COV_TARGET_DIR",
    "CARGO_TARGET_DIR",
    "MIX_BUILD_PATH",
    "MIX_BUILD_ROOT",
    "MIX_DEPS_PATH",
    "TOX_WORK_DIR",
    "UV_PROJECT_ENVIRONMENT",
];
/// The keys of Cargo's `[build]` that do the same, and the variables that overrule them.
const CARGO_FOLDERS: [(&str, &str); 2] =
    [("target-dir", "CARGO_BUILD_TARGET_DIR"), ("build-dir", "CARGO_BUILD_BUILD_DIR")];
/// Beside those that end in `PATH`, these say where code is looked for.
const SEARCH_PATHS: &[&str] = &["PERL5LIB", "RUBYLIB"];
/// Each names one thing that a checkout has its own of.
const PROJECT_PLACES: &[&str] = &["BUNDLE_GEMFILE", "UV_PROJECT", "VIRTUAL_ENV"];

/// One entry of a variable's value.
enum Place {
    /// From the checkout's root.
    Own(Utf8PathBuf),
    /// The checkout's folder for builds of this name.
    Build(&'static str),
    Shared(String),
}

pub(super) struct Environment {
    /// Differs between repositories, so that two runs seldom meet.
    port_offset: u32,
    /// The user's variables that each checkout has its own value of. An empty one is unset.
    redirected: BTreeMap<String, Vec<Place>>,
    /// The variables that hold the keys of endpoints.
    keys: Vec<String>,
}

impl Environment {
    pub(super) fn new(repo: &Repo, python: &Python, settings: &Settings) -> Result<Self> {
        let text = |(name, value): (OsString, OsString)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        };
        let given: BTreeMap<_, _> = env::vars_os().filter_map(text).collect();
        let mut redirected = BTreeMap::new();
        for (name, value) in &given {
            let places = if PROJECT_PLACES.contains(&name.as_str()) {
                inside(repo, value).map(|path| vec![Place::Own(path)])
            } else if name.ends_with("PATH") || SEARCH_PATHS.contains(&name.as_str()) {
                search_path(repo, value)?
            } else {
                None
            };
            redirected.extend(places.map(|places| (name.clone(), places)));
        }
        if !settings.project.setup.is_empty() {
            // Poetry and uv would install every checkout into that one environment.
            redirected.entry("VIRTUAL_ENV".into()).or_default();
        }
        if !python.imported.is_empty() {
            let as_given =
                || given.get("PYTHONPATH").cloned().map(Place::Shared).into_iter().collect();
            let places = redirected.entry("PYTHONPATH".into()).or_insert_with(as_given);
            places.extend(python.imported.iter().cloned().map(Place::Own));
        }
        let is_shared =
            |name: &&str| given.get(*name).is_some_and(|path| leaves_the_checkout(path));
        let by_cargo = shared_by_cargo(repo, &given).filter(|name| !given.contains_key(*name));
        for name in BUILD_FOLDERS.iter().copied().filter(is_shared).chain(by_cargo) {
            redirected.insert(name.to_owned(), vec![Place::Build(name)]);
        }
        let key = digest(repo.git_dir().as_str());
        let keys = settings.agents.values().filter_map(|agent| agent.key_env.clone()).collect();
        Ok(Self { port_offset: u32::from_str_radix(&key[..4], 16).unwrap_or(0), redirected, keys })
    }

    fn port(&self, checkout: u32) -> u32 {
        let ranges = (PORTS.end - PORTS.start) / PORTS_EACH;
        PORTS.start + (self.port_offset + checkout) % ranges * PORTS_EACH
    }
}

/// The path from the root of the user's checkout, if it leads there.
pub(super) fn inside(repo: &Repo, path: &str) -> Option<Utf8PathBuf> {
    let path = Some(Utf8Path::new(path)).filter(|path| path.is_absolute())?;
    let real = path.canonicalize_utf8().unwrap_or_else(|_| path.to_owned());
    real.strip_prefix(repo.root()).or_else(|_| path.strip_prefix(repo.root())).ok().map(Into::into)
}

pub(super) fn is_tracked(repo: &Repo, path: &Utf8Path) -> Result<bool> {
    repo.has(&format!("HEAD:{path}"))
}

/// `None` if no entry leads into the user's checkout.
fn search_path(repo: &Repo, value: &str) -> Result<Option<Vec<Place>>> {
    let mut places = Vec::new();
    for entry in value.split(':') {
        let own = inside(repo, entry);
        // What is not tracked, as installed tools, a checkout may have to borrow.
        let may_borrow = !own.as_ref().map_or(Ok(false), |path| is_tracked(repo, path))?;
        places.extend(own.map(Place::Own));
        places.extend(may_borrow.then(|| Place::Shared(entry.to_owned())));
    }
    Ok(places.iter().any(|place| matches!(place, Place::Own(_))).then_some(places))
}

fn leaves_the_checkout(path: &str) -> bool {
    path.starts_with(['/', '~', '{']) || path.split('/').any(|part| part == "..")
}

/// The variables for the folders that Cargo's settings files would have all checkouts share.
fn shared_by_cargo(
    repo: &Repo,
    given: &BTreeMap<String, String>,
) -> impl Iterator<Item = &'static str> {
    let home = given.get("HOME").map(|home| Utf8Path::new(home).join(".cargo"));
    let users = given.get("CARGO_HOME").map(Utf8PathBuf::from).into_iter().chain(home);
    let read = |folder: Utf8PathBuf| -> Option<toml::Table> {
        let text = fs::read_to_string(folder.join("config"))
            .or_else(|_| fs::read_to_string(folder.join("config.toml")));
        text.ok()?.parse().ok()
    };
    let project = read(repo.root().join(".cargo"));
    let users: Vec<_> = users.filter_map(read).collect();
    CARGO_FOLDERS.into_iter().filter_map(move |(key, variable)| {
        let value = |file: &toml::Table| Some(file.get("build")?.get(key)?.as_str()?.to_owned());
        let is_shared = match project.as_ref().and_then(value) {
            Some(path) => leaves_the_checkout(&path),
            // There, even a relative path starts outside the checkout.
            None => users.iter().any(|file| value(file).is_some()),
        };
        is_shared.then_some(variable)
    })
}

impl Checkout {
    /// The checkout's own build folders, where the user's settings name shared ones.
    pub(super) fn builds(&self) -> Utf8PathBuf {
        self.outside.join("builds")
    }

    fn spell(&self, places: &[Place]) -> String {
        let spell = |place: &Place| match place {
            Place::Own(path) => self.files.join(path).as_str().trim_end_matches('/').to_owned(),
            Place::Build(name) => self.builds().join(name.to_lowercase()).into_string(),
            Place::Shared(entry) => entry.clone(),
        };
        places.iter().map(spell).collect::<Vec<_>>().join(":")
    }

    /// A start for running `argv` here. From now on the files may be anything.
    pub(super) fn spec(&mut self, argv: Vec<String>) -> Result<Spec> {
        self.spec_keeping(argv, &[])
    }

    fn spec_keeping(&mut self, argv: Vec<String>, own_keys: &[String]) -> Result<Spec> {
        self.pristine = None;
        layout::make_temporary(&self.temporary)?;
        let mut env = BTreeMap::from([
            ("PWD".into(), self.files.to_string()),
            ("DUALLOOP_SLOT".into(), self.number.to_string()),
            ("DUALLOOP_PORT".into(), self.config.environment.port(self.number).to_string()),
            // Python trusts a cache of the same size and second, and we change files faster.
            ("PYTHONDONTWRITEBYTECODE".into(), "1".into()),
        ]);
        env.extend(NO_GIT_LOGIN.map(|(name, value)| (name.into(), value.into())));
        let empty = |name: &str| self.temporary.join(name.to_lowercase()).into_string();
        env.extend(LOGIN_FOLDERS.map(|name| (name.into(), empty(name))));
        env.extend(["TMPDIR", "TMP", "TEMP"].map(|name| (name.into(), self.temporary.to_string())));
        let withheld = CREDENTIALS.iter().chain(OUTER_ATTEMPT).map(|name| name.to_string());
        let mut unset: Vec<_> = withheld.chain(foreign_variables().iter().cloned()).collect();
        let keys = &self.config.environment.keys;
        unset.extend(keys.iter().filter(|key| !own_keys.contains(key)).cloned());
        for (name, places) in &self.config.environment.redirected {
            if places.is_empty() {
                unset.push(name.clone());
            } else if !unset.contains(name) {
                env.insert(name.clone(), self.spell(places));
            }
        }
        unset.retain(|name| !env.contains_key(name));
        let run_tag = Some(RunTag::of(self.repo.common_dir()));
        Ok(Spec { argv, cwd: self.files.clone(), env, unset, run_tag, ..Spec::default() })
    }

    /// A start for running an agent here, in its own sandbox or else in ours.
    pub(crate) fn agent_spec(&mut self, invocation: &Invocation) -> Result<Spec> {
        let mut spec = self.spec_keeping(invocation.argv.clone(), &invocation.keys)?;
        for (path, content) in &invocation.files {
            files::replace(path, content)?;
        }
        spec.env.extend(invocation.env.clone());
        spec.unset.extend_from_slice(&invocation.unset);
        if !invocation.has_own_sandbox {
            self.confine(&mut spec, &invocation.state)?;
        }
        Ok(spec)
    }
}
