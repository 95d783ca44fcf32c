//! Calls to GitHub's API, made by `gh`.

use std::io::ErrorKind;
use std::process::Command;
use std::time::Duration;

use camino::Utf8PathBuf;
use dualloop_core::text::{printable, shorten};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::git::{Repo, foreign_variables};
use crate::sys::error::{Doing, Error, Result};
use crate::sys::process::capture;

const TIMEOUT: Duration = Duration::from_secs(5 * 60);
/// The exit code for a missing login. See `gh help exit-codes`.
const NEEDS_LOGIN: i32 = 4;

/// The GitHub repository that `gh` resolves a checkout to. For a fork, that is the upstream one.
pub(super) struct GitHubRepo {
    /// The owner and the name, as in `acme/shop`.
    pub(super) name: String,
    pub(super) default_branch: Option<String>,
    host: String,
    gh: Gh,
}

impl GitHubRepo {
    pub(super) fn of(repo: &Repo) -> Result<Self> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct View {
            name_with_owner: String,
            url: String,
            default_branch_ref: Option<Ref>,
        }
        #[derive(Deserialize)]
        struct Ref {
            name: String,
        }
        if repo.git(&["remote"]).text()?.is_empty() {
            return Err(Error::Environment(
                "this repository has no remote. Add the one on GitHub with \
                 `git remote add origin URL`."
                    .into(),
            ));
        }
        let gh = Gh { folder: repo.root().to_owned() };
        let fields = "defaultBranchRef,nameWithOwner,url";
        let view: View = parse(&gh.run(&["repo", "view", "--json", fields], "")?)?;
        let host = view.url.split('/').nth(2).unwrap_or_default().to_owned();
        let default_branch = view.default_branch_ref.map(|it| it.name);
        Ok(Self { name: view.name_with_owner, default_branch, host, gh })
    }

    /// Fetches every page of one of the repository's list endpoints.
    pub(super) fn list<T: DeserializeOwned>(
        &self,
        path: &str,
        query: &[(&str, &str)],
    ) -> Result<Vec<T>> {
        let fields: Vec<_> =
            query.iter().map(|(key, value)| format!("--raw-field={key}={value}")).collect();
        let mut arguments = vec!["--paginate", "--raw-field=per_page=100"];
        arguments.extend(fields.iter().map(String::as_str));
        let output = self.api("GET", path, &arguments, "")?;
        // Some releases of gh join the pages, and some print one after another.
        let pages = serde_json::Deserializer::from_slice(&output).into_iter::<Vec<T>>();
        let pages: Vec<_> = pages.collect::<Result<_, _>>().map_err(|error| unreadable(&error))?;
        Ok(pages.into_iter().flatten().collect())
    }

    pub(super) fn send<T: DeserializeOwned>(
        &self,
        method: &str,
        path: &str,
        body: &Value,
    ) -> Result<T> {
        parse(&self.api(method, path, &["--input=-"], &body.to_string())?)
    }

    fn api(&self, method: &str, path: &str, more: &[&str], input: &str) -> Result<Vec<u8>> {
        let path = format!("repos/{}/{path}", self.name);
        let call = ["api", &path, "--method", method, "--hostname", &self.host];
        self.gh.run(&[&call, more].concat(), input)
    }
}

struct Gh {
    folder: Utf8PathBuf,
}

impl Gh {
    fn run(&self, arguments: &[&str], input: &str) -> Result<Vec<u8>> {
        let mut command = Command::new("gh");
        command.args(arguments).current_dir(&self.folder).env("GH_PROMPT_DISABLED", "1");
        // The first two would colour the JSON.
        let unwanted = ["CLICOLOR_FORCE", "GH_FORCE_TTY"].into_iter();
        for name in unwanted.chain(foreign_variables().iter().map(String::as_str)) {
            command.env_remove(name);
        }
        let name = format!("`gh {}`", arguments[..2].join(" "));
        let output = match capture(&mut command, input.as_bytes(), Some(TIMEOUT)) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return Err(Error::Environment(
                    "gh, the GitHub CLI, is not on PATH. Install it, then run `gh auth login`."
                        .into(),
                ));
            }
            other => other.doing("run", &name)?,
        };
        if output.status.success() {
            return Ok(output.stdout);
        }
        let mut message = String::from_utf8_lossy(&output.stderr).trim().to_owned();
        // GitHub's reason for a refusal is only in the response body.
        let answer: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
        let cause =
            answer["errors"][0]["message"].as_str().filter(|cause| !message.contains(cause));
        message.extend(cause.map(|cause| format!(": {cause}")));
        let message = shorten(&printable(&message), 1_000);
        Err(Error::Environment(match output.status.code() {
            Some(NEEDS_LOGIN) => "gh is not logged in. Run `gh auth login`.".into(),
            _ if message.contains("HTTP 401") => {
                "GitHub does not accept gh's login. Run `gh auth login`, or renew GH_TOKEN.".into()
            }
            _ => format!("{name} failed: {message}"),
        }))
    }
}

fn parse<T: DeserializeOwned>(output: &[u8]) -> Result<T> {
    serde_json::from_slice(output).map_err(|error| unreadable(&error))
}

fn unreadable(error: &serde_json::Error) -> Error {
    Error::Environment(format!(
        "cannot read gh's answer: {error}. See whether `gh repo view` works here."
    ))
}
