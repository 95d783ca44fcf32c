//! Where build tools keep what they download, and how a checkout gets caches of its own.
//!
//! With namespaces, the checkout has an overlay on each of the user's caches. Any cache without one
//! is moved into the checkout's own folder, through the tool's variable.

use std::{env, fs};

use camino::{Utf8Path, Utf8PathBuf};
use rustix::process::geteuid;

use crate::sys::files::resolve;
use crate::sys::places::{on_macos, path_in};

/// One of the user's caches.
pub(super) struct Cache {
    /// The program that would create it.
    tool: Option<&'static str>,
    /// The variable that moves it, if there is one.
    pub(super) variable: Option<&'static str>,
    pub(super) folder: Utf8PathBuf,
}

impl Cache {
    /// Whether it exists, or a tool on the `PATH` would make it.
    pub(super) fn is_used(&self) -> bool {
        self.folder.is_dir() || self.tool.is_none_or(|tool| which::which(tool).is_ok())
    }

    /// Whether its tool finds it with no variable. Java goes by the account, and not by `HOME`.
    pub(super) fn is_found_by_tool(&self) -> bool {
        self.tool != Some("java") || self.folder.parent() == account_home().as_deref()
    }
}

fn account_home() -> Option<Utf8PathBuf> {
    let (accounts, user) =
        (fs::read_to_string("/etc/passwd").ok()?, geteuid().as_raw().to_string());
    let mut accounts = accounts.lines().map(|line| Vec::from_iter(line.split(':')));
    Some(resolve(accounts.find(|fields| fields.get(2) == Some(&&*user))?.get(5)?.as_ref()))
}

pub(super) fn of_user(home: &Utf8Path) -> Vec<Cache> {
    let or = |variable, usual: Utf8PathBuf| path_in(variable).unwrap_or(usual);
    let cache = or("XDG_CACHE_HOME", home.join(".cache"));
    let native = on_macos("Caches").unwrap_or_else(|| cache.clone());
    let data = or("XDG_DATA_HOME", home.join(".local/share"));
    let state = or("XDG_STATE_HOME", home.join(".local/state"));
    let go = or("GOPATH", home.join("go"));
    let go = Utf8Path::new(go.as_str().split(':').next().unwrap_or_default());
    let of_java = |name| {
        let mut homes = [Some(home.to_owned()), account_home()].into_iter().flatten();
        homes.find(|it| it.join(name).exists()).unwrap_or(home.into()).join(name)
    };
    let mut movable = vec![
        ("bun", "BUN_INSTALL_CACHE_DIR", home.join(".bun/install/cache")),
        ("cargo", "CARGO_HOME", home.join(".cargo")),
        ("ccache", "CCACHE_DIR", native.join("ccache")),
        ("composer", "COMPOSER_CACHE_DIR", native.join("composer")),
        ("dart", "ANALYZER_STATE_LOCATION_OVERRIDE", home.join(".dartServer")),
        ("dart", "PUB_CACHE", home.join(".pub-cache")),
        ("deno", "DENO_DIR", native.join("deno")),
        ("dotnet", "NUGET_HTTP_CACHE_PATH", data.join("NuGet/http-cache")),
        ("dotnet", "NUGET_PACKAGES", home.join(".nuget/packages")),
        ("go", "GOCACHE", native.join("go-build")),
        ("go", "GOMODCACHE", go.join("pkg/mod")),
        ("java", "GRADLE_USER_HOME", of_java(".gradle")),
        ("java", "MAVEN_USER_HOME", of_java(".m2")),
        ("mise", "MISE_STATE_DIR", state.join("mise")),
        ("npm", "npm_config_cache", or("NPM_CONFIG_CACHE", home.join(".npm"))),
        ("pnpm", "PNPM_HOME", on_macos("pnpm").unwrap_or_else(|| data.join("pnpm"))),
        ("poetry", "POETRY_CACHE_DIR", native.join("pypoetry")),
        ("python3", "PIP_CACHE_DIR", native.join("pip")),
        ("sccache", "SCCACHE_DIR", native.join("sccache")),
        ("uv", "UV_CACHE_DIR", cache.join("uv")),
        ("uv", "UV_PYTHON_INSTALL_DIR", data.join("uv/python")),
        ("yarn", "YARN_GLOBAL_FOLDER", home.join(".yarn/berry")),
    ];
    // Where this is set, Yarn ignores the cache that a project commits.
    movable.extend(path_in("YARN_CACHE_FOLDER").map(|it| ("yarn", "YARN_CACHE_FOLDER", it)));
    let movable =
        movable.into_iter().map(|(tool, name, usual)| (Some(tool), Some(name), or(name, usual)));
    let others = [
        (None, Some("XDG_CACHE_HOME"), cache.clone()),
        (Some("go"), Some("GOPATH"), go.to_owned()),
        (
            Some("dotnet"),
            Some("DOTNET_CLI_HOME"),
            or("DOTNET_CLI_HOME", home.into()).join(".dotnet"),
        ),
        (Some("dotnet"), None, home.join(".nuget")),
        (Some("dotnet"), None, data.join("NuGet")),
        (Some("yarn"), None, home.join(".yarn")),
        (Some("mise"), None, or("MISE_DATA_DIR", data.join("mise"))),
        (Some("rustup"), None, or("RUSTUP_HOME", home.join(".rustup"))),
    ];
    let all = movable.chain(others);
    all.map(|(tool, variable, folder)| Cache { tool, variable, folder: resolve(&folder) }).collect()
}

/// The places that tools must write and that no variable moves. They hold no code.
pub(super) fn shared_by_all(home: &Utf8Path) -> Vec<Utf8PathBuf> {
    let user = geteuid().as_raw();
    let locks = format!("/tmp/pnpm-store-operation-locks-{user}").into();
    let places = [("dart", home.join(".dart-tool")), ("pnpm", locks)];
    let is_used = |(tool, path): &(_, Utf8PathBuf)| path.exists() || which::which(tool).is_ok();
    places.into_iter().filter(is_used).map(|(_, path)| path).collect()
}

/// The variables that move a cache to the folder `own`.
pub(super) fn variables(name: &str, own: &Utf8Path, users: &Utf8Path) -> Vec<(String, String)> {
    let theirs = |name| env::var(name).unwrap_or_default();
    match name {
        // Go writes to the first entry, and old projects import from the others.
        "GOPATH" => {
            let others = env::var(name).unwrap_or_else(|_| users.to_string());
            vec![(name.into(), format!("{own}:{others}"))]
        }
        "MAVEN_USER_HOME" => {
            let options = format!("{} -Dmaven.repo.local={own}/repository", theirs("MAVEN_OPTS"));
            vec![(name.into(), own.to_string()), ("MAVEN_OPTS".into(), options.trim().into())]
        }
        "npm_config_cache" => {
            [name, "NPM_CONFIG_CACHE"].map(|name| (name.into(), own.to_string())).into()
        }
        _ => vec![(name.into(), own.to_string())],
    }
}
