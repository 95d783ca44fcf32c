//! Gives a checkout's own cache what its tool could not fetch: the user's settings, private and
//! locally built dependencies, and browsers and models.

use std::os::unix::fs::symlink;
use std::{fs, io};

use camino::{Utf8DirEntry, Utf8Path, Utf8PathBuf};

use crate::sys::files;
use crate::sys::places::go_setting;

/// Folders in `XDG_CACHE_HOME` with large downloads, which a project's `setup` seldom makes.
const DOWNLOADS: &[&str] = &[
    "Cypress",
    "huggingface/hub",
    "ms-playwright",
    "puppeteer/chrome",
    "puppeteer/chrome-headless-shell",
    "puppeteer/firefox",
];

/// Fills `own`, a new folder, from the user's cache `users`. `project` is the user's checkout.
pub(super) fn fill(
    variable: &str,
    own: &Utf8Path,
    users: &Utf8Path,
    project: &Utf8Path,
) -> io::Result<()> {
    let link =
        |names: &[&str]| names.iter().try_for_each(|it| symlink(users.join(it), own.join(it)));
    let copy = |part: &Utf8Path| files::copy_folder(&users.join(part), &own.join(part), &[]);
    let mentions = |files: &[&str], word: &str| {
        files.iter().flat_map(|it| fs::read_to_string(project.join(it))).any(|it| it.contains(word))
    };
    match variable {
        "CARGO_HOME" => {
            link(&["credentials", "credentials.toml"])?;
            // Cargo also reads `.cargo` in each folder above, and would apply those settings twice.
            if !own.ancestors().any(|above| files::is_same_file(&above.join(".cargo"), users)) {
                link(&["config", "config.toml"])?;
            }
            let has_git = mentions(&["Cargo.lock"], "\"git+") || mentions(&["Cargo.toml"], "git =");
            if has_git { copy("git/db".into()) } else { Ok(()) }
        }
        "CCACHE_DIR" => link(&["ccache.conf"]),
        "DOTNET_CLI_HOME" => {
            let settings = ".nuget/NuGet/NuGet.Config";
            link_if_present(&users.with_file_name(settings), &own.join(settings))
        }
        "GOMODCACHE" if project.join("go.mod").exists() => private_go_modules()
            .iter()
            .try_for_each(|it| copy(&Utf8Path::new("cache/download").join(it))),
        "GRADLE_USER_HOME" => {
            link(&["gradle.properties", "init.d", "init.gradle", "init.gradle.kts"])
        }
        "MAVEN_USER_HOME" if project.join("pom.xml").exists() => {
            let built = built_by_maven(&users.join("repository"));
            built.iter().flat_map(|folder| folder.strip_prefix(users)).try_for_each(copy)
        }
        "MISE_STATE_DIR" => {
            link_entries(&users.join("trusted-configs"), &own.join("trusted-configs"))
        }
        "PUB_CACHE" if mentions(&["pubspec.yaml"], "git:") => copy("git/cache".into()),
        "UV_CACHE_DIR"
            if mentions(&["pyproject.toml", "requirements.txt", "uv.lock"], "git+")
                || mentions(&["uv.lock"], "git =") =>
        {
            copy("git-v0/db".into())
        }
        "UV_PYTHON_INSTALL_DIR" => link_entries(users, own),
        "XDG_CACHE_HOME" => {
            DOWNLOADS.iter().try_for_each(|it| link_entries(&users.join(it), &own.join(it)))
        }
        _ => Ok(()),
    }
}

fn entries(folder: &Utf8Path) -> impl Iterator<Item = Utf8DirEntry> + use<> {
    folder.read_dir_utf8().into_iter().flatten().flatten()
}

fn link_if_present(target: &Utf8Path, link: &Utf8Path) -> io::Result<()> {
    if !target.exists() {
        return Ok(());
    }
    fs::create_dir_all(link.parent().unwrap_or(link))?;
    symlink(target, link)
}

/// Links each entry but the hidden ones, which are the tool's locks and notes.
fn link_entries(from: &Utf8Path, to: &Utf8Path) -> io::Result<()> {
    let mut visible = entries(from).filter(|entry| !entry.file_name().starts_with('.'));
    visible.try_for_each(|entry| link_if_present(entry.path(), &to.join(entry.file_name())))
}

/// The paths under which Go caches the modules that it fetches with the user's own login.
fn private_go_modules() -> Vec<String> {
    let patterns = ["GOPRIVATE", "GONOPROXY"].map(|name| go_setting(name).unwrap_or_default());
    let cached_as = |pattern: &str| {
        let plain = pattern.trim().split('/').take_while(|part| !part.contains(['*', '?', '[']));
        let escape = |c: char| match c.is_ascii_uppercase() {
            true => format!("!{}", c.to_ascii_lowercase()),
            false => c.to_string(),
        };
        Vec::from_iter(plain).join("/").chars().map(escape).collect()
    };
    patterns
        .iter()
        .flat_map(|it| it.split(','))
        .filter(|it| !it.is_empty())
        .map(cached_as)
        .collect()
}

/// The artifacts' folders that `mvn install` has written to.
fn built_by_maven(folder: &Utf8Path) -> Vec<Utf8PathBuf> {
    if folder.join("maven-metadata-local.xml").exists() {
        return vec![folder.into()];
    }
    let folders = entries(folder).filter(|entry| entry.file_type().is_ok_and(|it| it.is_dir()));
    folders.flat_map(|entry| built_by_maven(entry.path())).collect()
}
