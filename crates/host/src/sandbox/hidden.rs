//! The files that workers and checks may not read: the user's keys and logins, and what they list.

use std::{env, fs};

use camino::{Utf8Path, Utf8PathBuf};
use dualloop_core::config::Settings;

use crate::agent::Access;
use crate::sys::files::resolve;
use crate::sys::places::{path_in, resolve_user_path};

/// Keys, logins, password stores and browser profiles, relative to the home folder.
const IN_HOME: &[&str] = &[
    ".1password",
    ".aws",
    ".azure",
    ".cache/huggingface/stored_tokens",
    ".cache/huggingface/token",
    ".databrickscfg",
    ".fly/config.yml",
    ".git-credentials",
    ".gnupg",
    ".kube",
    ".librewolf",
    ".mozilla",
    ".netrc",
    ".oci",
    ".password-store",
    ".pki",
    ".pulumi/credentials.json",
    ".pypirc",
    ".s3cfg",
    ".ssh",
    ".terraform.d/credentials.tfrc.json",
    ".thunderbird",
    ".var/app",
    ".vault-token",
    "snap/chromium",
    "snap/firefox",
];
/// The same, relative to `XDG_CONFIG_HOME`.
const IN_CONFIG: &[&str] = &[
    ".wrangler/config",
    "1Password",
    "Bitwarden",
    "Bitwarden CLI",
    "BraveSoftware",
    "chromium",
    "doctl",
    "gcloud",
    "gh",
    "git/credentials",
    "github-copilot",
    "glab-cli",
    "google-chrome",
    "gopass",
    "hcloud",
    "hub",
    "keepassxc",
    "microsoft-edge",
    "mozilla",
    "op",
    "opera",
    "rclone",
    "sops",
    "tea",
    "vivaldi",
];
/// The same, relative to `XDG_DATA_HOME`.
const IN_DATA: &[&str] = &["com.vercel.cli", "gopass", "keyrings", "kwalletd"];
/// Variables that name other places for such files. Some hold a list.
const NAMED_BY: &[&str] = &[
    "AWS_SHARED_CREDENTIALS_FILE",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AZURE_CONFIG_DIR",
    "CLOUDSDK_CONFIG",
    "GH_CONFIG_DIR",
    "GLAB_CONFIG_DIR",
    "GNUPGHOME",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "KUBECONFIG",
    "NETRC",
    "PASSWORD_STORE_DIR",
    "SOPS_AGE_KEY_FILE",
];

pub(super) struct Hidden {
    /// What is hidden by default, less what the user has made readable.
    by_default: Vec<Utf8PathBuf>,
    /// What the settings hide. `readable` can open only a part of it.
    pub(super) listed: Vec<Utf8PathBuf>,
    logins: Vec<AgentLogin>,
    /// The places that stay readable within a hidden folder.
    pub(super) readable: Vec<Utf8PathBuf>,
}

/// A file with an agent's login. Only the agent whose folder that is may read it.
struct AgentLogin {
    folder: Utf8PathBuf,
    file: Utf8PathBuf,
}

impl Hidden {
    /// `dotenv` lists the `.env` files of the checkout at `root`.
    pub(super) fn new(
        home: Option<&Utf8Path>,
        root: &Utf8Path,
        settings: &Settings,
        dotenv: Vec<Utf8PathBuf>,
    ) -> Self {
        let real = |path: &String| resolve(&resolve_user_path(path, root));
        let sandbox = &settings.sandbox;
        let readable: Vec<_> = sandbox.readable.iter().map(real).collect();
        let is_hidden = |path: &Utf8PathBuf| !readable.iter().any(|it| path.starts_with(it));
        let usual = home.into_iter().flat_map(usual_places);
        let places = usual.chain(named_places()).chain(dotenv).map(|path| resolve(&path));
        // A variable may name the home folder, and hiding the Nix store's files would take a rule
        // for each of its other entries.
        let is_narrow = |path: &Utf8PathBuf| {
            !home.is_some_and(|home| home.starts_with(path)) && !path.starts_with("/nix/store")
        };
        let logins = home.into_iter().flat_map(agent_logins);
        Self {
            by_default: places.filter(is_narrow).filter(is_hidden).collect(),
            listed: sandbox.hidden.iter().chain(&settings.remote.credentials).map(real).collect(),
            logins: logins.filter(|login| is_hidden(&login.file)).collect(),
            readable,
        }
    }

    /// The hidden places that exist, other than agents' logins.
    pub(super) fn places(&self) -> impl Iterator<Item = &Utf8Path> {
        self.by_default.iter().chain(&self.listed).map(|path| path.as_path()).filter(is_there)
    }

    /// What is hidden from a command with this access.
    pub(super) fn for_command(&self, access: &Access) -> Vec<Utf8PathBuf> {
        let needed: Vec<_> = access.readable.iter().map(|path| resolve(path)).collect();
        let own: Vec<_> = access.folders().map(resolve).collect();
        let unneeded =
            self.by_default.iter().filter(|path| !needed.iter().any(|it| path.starts_with(it)));
        let is_own = |login: &AgentLogin| {
            own.iter().any(|it| it.starts_with(&login.folder) || login.folder.starts_with(it))
        };
        let logins = self.logins.iter().filter(|login| !is_own(login)).map(|login| &login.file);
        let all = unneeded.chain(&self.listed).chain(logins).map(|path| path.as_path());
        all.filter(is_there).map(Into::into).collect()
    }

    /// The hidden place that holds `path`, if there is one.
    pub(super) fn holding(&self, path: &Utf8Path) -> Option<&Utf8Path> {
        let logins = self.logins.iter().map(|login| login.file.as_path());
        self.places().chain(logins).find(|place| path.starts_with(place))
    }
}

/// Whether there is a file or a folder. A link to `/dev/null` is neither.
fn is_there(path: &&Utf8Path) -> bool {
    path.metadata().is_ok_and(|found| found.is_file() || found.is_dir())
}

/// The folder that the variable names, or else the usual one in the home folder.
fn named_or(home: &Utf8Path, variable: &str, usual: &str) -> Utf8PathBuf {
    path_in(variable).unwrap_or_else(|| home.join(usual))
}

fn usual_places(home: &Utf8Path) -> Vec<Utf8PathBuf> {
    let bases = [
        (home.to_owned(), IN_HOME),
        (home.join(".config"), IN_CONFIG),
        (named_or(home, "XDG_CONFIG_HOME", ".config"), IN_CONFIG),
        (named_or(home, "XDG_DATA_HOME", ".local/share"), IN_DATA),
    ];
    let places = bases.iter().flat_map(|(base, names)| names.iter().map(|name| base.join(name)));
    let mut places: Vec<_> = places.collect();
    places.sort();
    places.dedup();
    // Dotfile managers link single files, as in `~/.ssh/id_ed25519`, to where they keep them.
    let entries = places.iter().flat_map(|place| place.read_dir_utf8()).flatten().flatten();
    let links = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
    let targets = links.map(|link| resolve(link.path()));
    let targets: Vec<_> = targets.filter(|path| path.starts_with(home) && path.is_file()).collect();
    // Docker's file also chooses its daemon, so it is hidden only if a login is written in it.
    let docker = named_or(home, "DOCKER_CONFIG", ".docker").join("config.json");
    let has_login = fs::read_to_string(&docker).is_ok_and(|text| text.contains("\"auth\""));
    places.extend(targets.into_iter().chain(has_login.then_some(docker)));
    places
}

fn named_places() -> Vec<Utf8PathBuf> {
    let values: Vec<_> = NAMED_BY.iter().flat_map(env::var).collect();
    let paths = values.iter().flat_map(|value| value.split(':')).map(Utf8PathBuf::from);
    paths.filter(|path| path.is_absolute()).collect()
}

/// Only the files are listed, since some agents are installed in their folders.
fn agent_logins(home: &Utf8Path) -> Vec<AgentLogin> {
    let claude = named_or(home, "CLAUDE_CONFIG_DIR", ".claude");
    let data = named_or(home, "XDG_DATA_HOME", ".local/share");
    let folders: [(Utf8PathBuf, &[&str]); 7] = [
        (claude.clone(), &[".credentials.json", ".claude.json", "backups"]),
        (named_or(home, "CODEX_HOME", ".codex"), &["auth.json", ".credentials.json"]),
        (named_or(home, "COPILOT_HOME", ".copilot"), &["config.json"]),
        (
            named_or(home, "GEMINI_CLI_HOME", "").join(".gemini"),
            &[
                ".env",
                "antigravity-cli/antigravity-oauth-token",
                "gemini-credentials.json",
                "mcp-oauth-tokens.json",
                "oauth_creds.json",
            ],
        ),
        (data.join("opencode"), &["auth.json", "mcp-auth.json"]),
        (home.join(".qwen"), &["oauth_creds.json", ".env"]),
        (named_or(home, "XDG_CONFIG_HOME", ".config").join("cursor"), &["auth.json"]),
    ];
    let files = folders
        .iter()
        .flat_map(|(folder, names)| names.iter().map(move |name| (folder, folder.join(name))));
    let files = files.chain([(&claude, home.join(".claude.json"))]);
    files
        .map(|(folder, file)| AgentLogin { folder: resolve(folder), file: resolve(&file) })
        .collect()
}
