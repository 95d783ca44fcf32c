//! Builds the environment of every process in a checkout: worker, `setup` or check.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::{env, fs};

use camino::{Utf8Path, Utf8PathBuf};
use dualloop_core::base::id::digest;
use dualloop_core::config::Settings;

use super::Checkout;
use super::closed_tmp::{DOTNET_PROJECTS, JVM_BUILDS};
use super::python::Python;
use super::trust::Trust;
use crate::agent::{Access, Invocation};
use crate::git::{Repo, foreign_variables};
use crate::store::layout;
use crate::sys::error::Result;
use crate::sys::files;
use crate::sys::process::{RunTag, Spec};

/// Variables that are unset, since a worker could push with them.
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
/// Variables that turn off git's logins. An empty value overrides the user's git settings.
const NO_GIT_LOGIN: [(&str, &str); 3] = [
    ("GIT_ASKPASS", ""),
    ("GIT_CONFIG_PARAMETERS", "'credential.helper=' 'http.extraheader='"),
    ("GIT_TERMINAL_PROMPT", "0"),
];
/// Variables that name the folder in which a forge's CLI keeps its login.
const LOGIN_FOLDERS: [&str; 2] = ["GH_CONFIG_DIR", "GLAB_CONFIG_DIR"];
/// Variables that are set if dualloop itself runs as a worker. They are unset, so that its checks
/// cannot report a result for that outer attempt.
const OUTER_ATTEMPT: &[&str] = &[
    "DUALLOOP_PACKET",
    "DUALLOOP_PACKET_ID",
    "DUALLOOP_ATTEMPT",
    "DUALLOOP_ROLE",
    "DUALLOOP_RESULT",
];

/// The ports that are divided among checkouts. They lie below Linux's ephemeral range.
const PORTS: std::ops::Range<u32> = 20_000..32_000;
const PORTS_EACH: u32 = 20;

/// Variables that name a build output folder, which two checkouts must not share.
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
/// The keys of Cargo's `[build]` that name such folders, and the variables that override them.
const CARGO_FOLDERS: [(&str, &str); 2] =
    [("target-dir", "CARGO_BUILD_TARGET_DIR"), ("build-dir", "CARGO_BUILD_BUILD_DIR")];
/// Variables that are search paths for code, besides those whose names end in `PATH`.
const SEARCH_PATHS: &[&str] = &["PERL5LIB", "RUBYLIB"];
/// Variables that name one project file or folder, of which each checkout has its own.
const PROJECT_PLACES: &[&str] = &["BUNDLE_GEMFILE", "UV_PROJECT", "VIRTUAL_ENV"];

const PNPM_LOCK: &str = "pnpm-lock.yaml";
/// The variables that name pnpm's store, before version 11 and since. npm warns of the first, so
/// they are set only where pnpm is used.
const PNPM_STORE: [&str; 2] = ["npm_config_store_dir", "pnpm_config_store_dir"];

/// One entry of a variable's value.
enum PathEntry {
    /// A path relative to the checkout's root.
    Own(Utf8PathBuf),
    /// The checkout's own build folder for the variable of this name.
    Build(&'static str),
    Shared(String),
}

pub(super) struct Environment {
    /// The first port range in use. It differs between repositories, so that runs seldom collide.
    port_offset: u32,
    /// The user's variables that get a separate value in each checkout. An empty one is unset.
    redirected: BTreeMap<String, Vec<PathEntry>>,
    /// The names of the variables that hold API keys.
    keys: Vec<String>,
    uses_pnpm: bool,
    pub(super) has_jvm_build: bool,
    pub(super) dotnet_projects: usize,
    pub(super) java: Option<Utf8PathBuf>,
    pub(super) trust: Trust,
}

impl Environment {
    pub(super) fn new(repo: &Repo, python: &Python, settings: &Settings) -> Result<Self> {
        let text = |(name, value): (OsString, OsString)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        };
        let inherited: BTreeMap<_, _> = env::vars_os().filter_map(text).collect();
        let mut redirected = BTreeMap::new();
        for (name, value) in &inherited {
            let places = if PROJECT_PLACES.contains(&name.as_str()) {
                inside(repo, value).map(|path| vec![PathEntry::Own(path)])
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
            let as_inherited = || {
                inherited.get("PYTHONPATH").cloned().map(PathEntry::Shared).into_iter().collect()
            };
            let places = redirected.entry("PYTHONPATH".into()).or_insert_with(as_inherited);
            places.extend(python.imported.iter().cloned().map(PathEntry::Own));
        }
        let is_shared =
            |name: &&str| inherited.get(*name).is_some_and(|path| leaves_the_checkout(path));
        let by_cargo =
            shared_by_cargo(repo, &inherited).filter(|name| !inherited.contains_key(*name));
        for name in BUILD_FOLDERS.iter().copied().filter(is_shared).chain(by_cargo) {
            redirected.insert(name.to_owned(), vec![PathEntry::Build(name)]);
        }
        let key = digest(repo.git_dir().as_str());
        let keys = settings.agents.values().filter_map(|agent| agent.key_env.clone()).collect();
        let names = JVM_BUILDS.iter().chain(DOTNET_PROJECTS).chain(&[PNPM_LOCK]);
        let list = repo.git(&["ls-files", "-z"]).env("GIT_LITERAL_PATHSPECS", "0");
        let tracked = list.args(names.map(|name| format!("*{name}"))).paths()?;
        let count = |endings: &[&str]| {
            tracked
                .iter()
                .filter(|path| endings.iter().any(|it| path.bytes().ends_with(it.as_bytes())))
                .count()
        };
        Ok(Self {
            port_offset: u32::from_str_radix(&key[..4], 16).unwrap_or(0),
            redirected,
            keys,
            uses_pnpm: count(&[PNPM_LOCK]) > 0
                || settings.project.setup.iter().any(|it| it.contains("pnpm")),
            has_jvm_build: count(JVM_BUILDS) > 0,
            dotnet_projects: count(DOTNET_PROJECTS),
            java: which::which("java").ok().and_then(|path| path.try_into().ok()),
            trust: Trust::of(repo.root()),
        })
    }

    fn port(&self, checkout: u32) -> u32 {
        PORTS.start + self.port_range(checkout) * PORTS_EACH
    }

    /// The number of the checkout's range of ports.
    fn port_range(&self, checkout: u32) -> u32 {
        (self.port_offset + checkout) % ((PORTS.end - PORTS.start) / PORTS_EACH)
    }
}

/// Makes an absolute path relative to the user's checkout. `None` if it lies outside.
pub(super) fn inside(repo: &Repo, path: &str) -> Option<Utf8PathBuf> {
    let path = Some(Utf8Path::new(path)).filter(|path| path.is_absolute())?;
    let real = path.canonicalize_utf8().unwrap_or_else(|_| path.to_owned());
    real.strip_prefix(repo.root()).or_else(|_| path.strip_prefix(repo.root())).ok().map(Into::into)
}

pub(super) fn is_tracked(repo: &Repo, path: &Utf8Path) -> Result<bool> {
    repo.has(&format!("HEAD:{path}"))
}

/// Parses a search path. `None` if no entry points into the user's checkout.
fn search_path(repo: &Repo, value: &str) -> Result<Option<Vec<PathEntry>>> {
    let mut places = Vec::new();
    for entry in value.split(':') {
        let own = inside(repo, entry);
        // For an untracked path, such as installed tools, the user's entry stays as a fallback.
        let needs_fallback = !own.as_ref().map_or(Ok(false), |path| is_tracked(repo, path))?;
        places.extend(own.map(PathEntry::Own));
        places.extend(needs_fallback.then(|| PathEntry::Shared(entry.to_owned())));
    }
    Ok(places.iter().any(|place| matches!(place, PathEntry::Own(_))).then_some(places))
}

fn leaves_the_checkout(path: &str) -> bool {
    path.starts_with(['/', '~', '{']) || path.split('/').any(|part| part == "..")
}

/// The variables for the folders that Cargo's settings files would have all checkouts share.
fn shared_by_cargo(
    repo: &Repo,
    inherited: &BTreeMap<String, String>,
) -> impl Iterator<Item = &'static str> {
    let home = inherited.get("HOME").map(|home| Utf8Path::new(home).join(".cargo"));
    let users = inherited.get("CARGO_HOME").map(Utf8PathBuf::from).into_iter().chain(home);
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
            // In the user's settings, even a relative path starts outside the checkout.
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

    fn expand(&self, places: &[PathEntry]) -> String {
        let expand = |place: &PathEntry| match place {
            PathEntry::Own(path) => self.files.join(path).as_str().trim_end_matches('/').to_owned(),
            PathEntry::Build(name) => self.builds().join(name.to_lowercase()).into_string(),
            PathEntry::Shared(entry) => entry.clone(),
        };
        places.iter().map(expand).collect::<Vec<_>>().join(":")
    }

    /// Variables that give the checkout its own containers and build daemons. A daemon keeps the
    /// sandbox of whoever started it, so it could not serve another checkout or the user.
    fn service_names(&self) -> [(String, String); 6] {
        let project = format!("dualloop-{}-{}", &digest(self.files.as_str())[..8], self.number);
        let range = self.config.environment.port_range(self.number);
        let (given, registry) =
            (env::var("GRADLE_OPTS").unwrap_or_default(), self.temporary.join("gradle"));
        let gradle = format!("{given} \"-Dorg.gradle.daemon.registry.base={registry}\"");
        [
            ("GRADLE_OPTS".into(), gradle.trim_start().into()),
            ("MSBUILDNODEHANDSHAKESALT".into(), project.clone()),
            // The name of the C# compiler's socket in `/tmp`.
            ("SharedCompilationId".into(), format!("dl-{project}")),
            ("COMPOSE_PROJECT_NAME".into(), project),
            ("SCCACHE_SERVER_UDS".into(), self.temporary.join("sccache").into_string()),
            // Older versions of sccache listen only on a port.
            ("SCCACHE_SERVER_PORT".into(), (PORTS.start - 1 - range).to_string()),
        ]
    }

    /// Builds the spec for running `argv` here. The checkout no longer counts as pristine.
    pub(super) fn spec(&mut self, argv: Vec<String>) -> Result<Spec> {
        self.spec_keeping(argv, &[], &Access::default())
    }

    fn spec_keeping(
        &mut self,
        argv: Vec<String>,
        own_keys: &[String],
        access: &Access,
    ) -> Result<Spec> {
        self.pristine = None;
        layout::make_temporary(&self.temporary)?;
        let mut env = BTreeMap::from([
            ("PWD".into(), self.files.to_string()),
            ("DUALLOOP_SLOT".into(), self.number.to_string()),
            ("DUALLOOP_PORT".into(), self.config.environment.port(self.number).to_string()),
        ]);
        let isolation = self.isolation()?;
        env.extend(isolation.variables.clone());
        if let Some(store) =
            self.config.sandbox.pnpm_store(&isolation).filter(|_| self.config.environment.uses_pnpm)
        {
            env.extend(PNPM_STORE.map(|name| (name.into(), store.to_string())));
        }
        env.extend(self.service_names().into_iter().chain(self.trust_variables()?));
        env.extend(NO_GIT_LOGIN.map(|(name, value)| (name.into(), value.into())));
        let empty = |name: &str| self.temporary.join(name.to_lowercase()).into_string();
        env.extend(LOGIN_FOLDERS.map(|name| (name.into(), empty(name))));
        env.extend(["TMPDIR", "TMP", "TEMP"].map(|name| (name.into(), self.temporary.to_string())));
        let removed = CREDENTIALS.iter().chain(OUTER_ATTEMPT).map(|name| name.to_string());
        let mut unset: Vec<_> = removed.chain(foreign_variables().iter().cloned()).collect();
        let keys = &self.config.environment.keys;
        unset.extend(keys.iter().filter(|key| !own_keys.contains(key)).cloned());
        unset.extend(self.config.sandbox.withheld(access));
        for (name, places) in &self.config.environment.redirected {
            if places.is_empty() {
                unset.push(name.clone());
            } else if !unset.contains(name) && !isolation.variables.contains_key(name) {
                env.insert(name.clone(), self.expand(places));
            }
        }
        unset.retain(|name| !env.contains_key(name));
        let run_tag = Some(RunTag::of(self.repo.common_dir()));
        Ok(Spec { argv, cwd: self.files.clone(), env, unset, run_tag, ..Spec::default() })
    }

    /// Builds the spec for running an agent here, in its own sandbox or else in ours.
    pub(crate) fn agent_spec(&mut self, invocation: &Invocation) -> Result<Spec> {
        let mut spec =
            self.spec_keeping(invocation.argv.clone(), &invocation.keys, &invocation.access)?;
        for (path, content) in &invocation.files {
            files::replace(path, content)?;
        }
        invocation.links.iter().try_for_each(|(link, target)| files::link(target, link))?;
        spec.env.extend(invocation.env.clone());
        spec.env_file.clone_from(&invocation.env_file);
        spec.unset.extend_from_slice(&invocation.unset);
        self.confine(&mut spec, &invocation.access)?;
        self.adapt_to_closed_tmp(&mut spec, "")?;
        if invocation.has_own_sandbox {
            // It cannot start under Landlock, but can among our mounts.
            spec.writable = None;
        }
        Ok(spec)
    }
}
