//! Calls to GitHub's API, made by `gh`.

use std::io::ErrorKind;
use std::process::{Command, Output};
use std::time::Duration;

use camino::Utf8PathBuf;
use dualloop_core::text::{printable, shorten};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::rate_limit::RateLimit;
use super::response::Response;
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
    rate_limit: RateLimit,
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
        let (call, rate_limit) = (["repo", "view", "--json", fields], RateLimit::of(repo)?);
        let response = rate_limit.within(|| {
            let output = gh.run(&call, "")?;
            Ok(Response::without_headers(failure(&call, &output), output.stdout))
        })?;
        let view: View = parse(&response.into_success()?.body)?;
        let host = view.url.split('/').nth(2).unwrap_or_default().to_owned();
        let default_branch = view.default_branch_ref.map(|it| it.name);
        Ok(Self { name: view.name_with_owner, default_branch, host, gh, rate_limit })
    }

    /// Fetches every page of one of the repository's list endpoints.
    pub(super) fn list<T: DeserializeOwned>(
        &self,
        path: &str,
        query: &[(&str, &str)],
    ) -> Result<Vec<T>> {
        self.list_at("", path, query)
    }

    /// Like [`Self::list`], where each page has its items at that JSON pointer.
    pub(super) fn list_at<T: DeserializeOwned>(
        &self,
        pointer: &str,
        path: &str,
        query: &[(&str, &str)],
    ) -> Result<Vec<T>> {
        let mut all = Vec::new();
        for page in 1.. {
            let page = page.to_string();
            let query = query.iter().copied().chain([("per_page", "100"), ("page", &page)]);
            let fields: Vec<_> = query.map(|(key, it)| format!("--raw-field={key}={it}")).collect();
            let response = self.api("GET", path, &fields, "")?.into_success()?;
            let body: Value = parse(&response.body)?;
            let items = Vec::deserialize(body.pointer(pointer).unwrap_or(&Value::Null));
            all.extend::<Vec<T>>(items.map_err(|error| unreadable(&error))?);
            if !response.header("link").is_some_and(|link| link.contains("rel=\"next\"")) {
                break;
            }
        }
        Ok(all)
    }

    pub(super) fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        parse(&self.api("GET", path, &[], "")?.into_success()?.body)
    }

    /// Fetches a text. `None` if it does not exist, or the user may not see it.
    pub(super) fn find(&self, path: &str) -> Result<Option<String>> {
        let response = self.api("GET", path, &[], "")?;
        if matches!(response.status, 403 | 404 | 410) {
            return Ok(None);
        }
        Ok(Some(String::from_utf8_lossy(&response.into_success()?.body).into_owned()))
    }

    pub(super) fn send<T: DeserializeOwned>(
        &self,
        method: &str,
        path: &str,
        body: &Value,
    ) -> Result<T> {
        parse(
            &self.api(method, path, &["--input=-".into()], &body.to_string())?.into_success()?.body,
        )
    }

    /// The command that posts its standard input as the `body` of a comment.
    pub(super) fn command_to_post(&self, path: &str) -> Vec<String> {
        let path = format!("repos/{}/{path}", self.name);
        let words = ["gh", "api", &path, "--hostname", &self.host, "--silent", "--field=body=@-"];
        words.map(Into::into).into()
    }

    fn api(&self, method: &str, path: &str, more: &[String], input: &str) -> Result<Response> {
        let path = format!("repos/{}/{path}", self.name);
        let mut call =
            vec!["api", &path, "--include", "--method", method, "--hostname", &self.host];
        call.extend(more.iter().map(String::as_str));
        self.rate_limit.within(|| {
            let output = self.gh.run(&call, input)?;
            Ok(Response::read(&output.stdout, failure(&call, &output)))
        })
    }
}

struct Gh {
    folder: Utf8PathBuf,
}

impl Gh {
    fn run(&self, arguments: &[&str], input: &str) -> Result<Output> {
        let mut command = Command::new("gh");
        command.args(arguments).current_dir(&self.folder).env("GH_PROMPT_DISABLED", "1");
        // The first two would colour the JSON.
        let unwanted = ["CLICOLOR_FORCE", "GH_FORCE_TTY"].into_iter();
        for name in unwanted.chain(foreign_variables().iter().map(String::as_str)) {
            command.env_remove(name);
        }
        match capture(&mut command, input.as_bytes(), Some(TIMEOUT)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Err(Error::Environment(
                "gh, the GitHub CLI, is not on PATH. Install it, then run `gh auth login`.".into(),
            )),
            other => other.doing("run", name_of(arguments)),
        }
    }
}

fn name_of(arguments: &[&str]) -> String {
    format!("`gh {}`", arguments[..2].join(" "))
}

/// Explains why the call has failed, if it has.
fn failure(arguments: &[&str], output: &Output) -> Option<String> {
    let message = shorten(printable(&String::from_utf8_lossy(&output.stderr)).trim(), 1_000);
    Some(match output.status.code() {
        Some(0) => return None,
        Some(NEEDS_LOGIN) => "gh is not logged in. Run `gh auth login`.".into(),
        _ if message.contains("HTTP 401") => {
            "GitHub does not accept gh's login. Run `gh auth login`, or renew GH_TOKEN.".into()
        }
        _ => format!("{} failed: {message}", name_of(arguments)),
    })
}

fn parse<T: DeserializeOwned>(output: &[u8]) -> Result<T> {
    serde_json::from_slice(output).map_err(|error| unreadable(&error))
}

fn unreadable(error: &serde_json::Error) -> Error {
    Error::Environment(format!(
        "cannot read gh's answer: {error}. See whether `gh repo view` works here."
    ))
}
