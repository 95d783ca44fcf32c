//! The variables that workers and checks do not get: those whose names mark a secret.

use std::collections::BTreeSet;
use std::{env, fs};

use camino::{Utf8Path, Utf8PathBuf};
use dualloop_core::text::wildcard::matches;
use dualloop_gates::secrets::is_secret_name;

use crate::sys::places::path_in;

/// The variables with which package managers log in to private registries.
const REGISTRY_LOGINS: &[&str] = &[
    "BUNDLE_*",
    "CARGO_REGISTRIES_*",
    "COMPOSER_AUTH",
    "COREPACK_NPM_*",
    "DENO_AUTH_TOKENS",
    "NPM_CONFIG_*",
    "NuGetPackageSourceCredentials_*",
    "ORG_GRADLE_PROJECT_*",
    "POETRY_HTTP_BASIC_*",
    "UV_INDEX_*",
    "YARN_NPM_*",
    "npm_config_*",
];
/// Package managers' settings files, which may name variables. Each is looked for in the home
/// folder and in the checkout.
const REGISTRY_SETTINGS: &[&str] = &[
    ".bunfig.toml",
    ".config/pnpm/rc",
    ".m2/settings.xml",
    ".mvn/settings.xml",
    ".npmrc",
    ".nuget/NuGet/NuGet.Config",
    ".yarnrc.yml",
    "NuGet.Config",
    "NuGet.config",
    "Pipfile",
    "bunfig.toml",
    "nuget.config",
    "requirements.txt",
];

/// The names of the secret variables in our environment, less those that package managers need and
/// those that match `passed`.
pub(super) fn withheld(root: &Utf8Path, passed: &[String]) -> Vec<String> {
    let folders = path_in("HOME").into_iter().chain([root.to_owned()]);
    let files = folders.flat_map(|folder| REGISTRY_SETTINGS.iter().map(move |it| folder.join(it)));
    let named = names_in(files.chain(path_in("NPM_CONFIG_USERCONFIG")));
    let patterns = || passed.iter().map(String::as_str).chain(REGISTRY_LOGINS.iter().copied());
    let secret = env::vars_os().filter_map(|(name, value)| {
        name.into_string().ok().filter(|name| is_secret(name, &value.to_string_lossy()))
    });
    let is_kept = |name: &String| named.contains(name) || patterns().any(|it| matches(it, name));
    secret.filter(|name| !is_kept(name)).collect()
}

/// A switch such as `SKIP_AUTH=1` is no secret, and nor is a count such as `MAX_TOKENS=8000`.
fn is_secret(name: &str, value: &str) -> bool {
    let is_switch = ["", "0", "1", "false", "true"].iter().any(|it| it.eq_ignore_ascii_case(value));
    let is_count = name.ends_with("TOKENS") && value.parse::<u32>().is_ok();
    is_secret_name(name) && !is_switch && !is_count
}

/// The words in these files that could be variables' names.
pub(super) fn names_in(files: impl Iterator<Item = Utf8PathBuf>) -> BTreeSet<String> {
    let texts: Vec<_> = files.filter(|file| file.is_file()).flat_map(fs::read).collect();
    texts.iter().flat_map(|text| words(&String::from_utf8_lossy(text))).collect()
}

pub(super) fn words(text: &str) -> BTreeSet<String> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    BTreeSet::from_iter(words).into_iter().map(Into::into).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn switches_and_counts_are_not_secrets() {
        assert!(is_secret("DB_PASSWORD", "1234") && is_secret("API_TOKENS", "abc,def"));
        assert!(!is_secret("SKIP_AUTH", "True") && !is_secret("MAX_THINKING_TOKENS", "8000"));
    }
}
