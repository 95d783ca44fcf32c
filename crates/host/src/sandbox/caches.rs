//! Where build tools keep what they download.

use camino::{Utf8Path, Utf8PathBuf};

use super::Place;
use crate::sys::places::path_in;

/// The lock files with which Cargo keeps two builds from changing its cache at once.
const CARGO_LOCKS: [&str; 2] = [".package-cache", ".package-cache-mutate"];

/// The caches that exist, and those that a tool on the `PATH` would make.
pub(super) fn of_tools(home: &Utf8Path) -> Vec<Place> {
    let or = |variable, usual: Utf8PathBuf| path_in(variable).unwrap_or(usual);
    let cache = or("XDG_CACHE_HOME", home.join(".cache"));
    let data = or("XDG_DATA_HOME", home.join(".local/share"));
    let cargo = or("CARGO_HOME", home.join(".cargo"));
    let go = or("GOPATH", home.join("go"));
    let go = Utf8Path::new(go.as_str().split(':').next().unwrap_or_default());
    let user = rustix::process::geteuid().as_raw();
    let folders = [
        ("bun", or("BUN_INSTALL_CACHE_DIR", home.join(".bun/install/cache"))),
        ("cargo", cargo.join("git")),
        ("cargo", cargo.join("registry")),
        ("ccache", or("CCACHE_DIR", cache.join("ccache"))),
        ("dart", home.join(".dart-tool")),
        ("dart", home.join(".dartServer")),
        ("dart", or("PUB_CACHE", home.join(".pub-cache"))),
        ("deno", or("DENO_DIR", cache.join("deno"))),
        ("dotnet", or("NUGET_PACKAGES", home.join(".nuget/packages"))),
        ("go", go.join("pkg")),
        ("go", or("GOCACHE", cache.join("go-build"))),
        ("go", or("GOMODCACHE", go.join("pkg/mod"))),
        ("java", home.join(".m2/repository")),
        ("java", home.join(".m2/wrapper")),
        ("java", or("GRADLE_USER_HOME", home.join(".gradle"))),
        ("npm", or("npm_config_cache", or("NPM_CONFIG_CACHE", home.join(".npm")))),
        ("pnpm", or("PNPM_HOME", data.join("pnpm")).join("store")),
        ("pnpm", format!("/tmp/pnpm-store-operation-locks-{user}").into()),
        ("poetry", or("POETRY_CACHE_DIR", cache.join("pypoetry"))),
        ("python3", or("PIP_CACHE_DIR", cache.join("pip"))),
        ("sccache", or("SCCACHE_DIR", cache.join("sccache"))),
        ("uv", or("UV_CACHE_DIR", cache.join("uv"))),
        ("yarn", or("YARN_CACHE_FOLDER", cache.join("yarn"))),
        ("yarn", or("YARN_GLOBAL_FOLDER", home.join(".yarn/berry"))),
    ];
    let folders = folders.map(|(tool, path)| (tool, Place::Folder(path)));
    let locks = CARGO_LOCKS.map(|name| ("cargo", Place::File(cargo.join(name))));
    let is_used =
        |(tool, place): &(&str, Place)| place.path().exists() || which::which(tool).is_ok();
    let used = folders.into_iter().chain(locks).filter(is_used).map(|(_, place)| place);
    used.chain([Place::Folder(cache)]).collect()
}
