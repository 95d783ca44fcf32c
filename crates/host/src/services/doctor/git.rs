//! Checks git, the repository and the user's identity.

use std::time::Duration;

use camino::Utf8Path;
use dualloop_core::run::event::Target;

use super::{Health, Observation, version_in};
use crate::git::{Git, OLDEST_GIT, Repo, identity_in};
use crate::sys::error::Result;

const TIMEOUT: Duration = Duration::from_secs(20);
const REPOSITORY: &str = "repository";

pub(super) fn examine(folder: &Utf8Path) -> (Vec<Observation>, Option<Repo>) {
    let git = program(folder);
    if git.health == Health::Problem {
        return (vec![git], None);
    }
    let repo = Repo::discover(folder);
    let repository = match &repo {
        Ok(repo) => checkout(repo).unwrap_or_else(|e| Observation::of_error(REPOSITORY, &e)),
        // This is only a warning, since the machine can be checked from any folder.
        Err(error) if error.to_string().contains("not a git repository") => Health::Warning
            .of(REPOSITORY, format!("{folder} is not in a git checkout"))
            .remedy("Change to your project's folder, or run `git init` there."),
        Err(error) => Observation::of_error(REPOSITORY, error),
    };
    let identity = match identity_in(folder) {
        Ok([author, _]) => Health::Ok.of("identity", author),
        Err(error) => Observation::of_error("identity", &error),
    };
    (vec![git, repository, identity], repo.ok())
}

fn program(folder: &Utf8Path) -> Observation {
    let remedy = format!("Install git {}.{} or later.", OLDEST_GIT.0, OLDEST_GIT.1);
    let text = match Git::in_folder(folder).args(["version"]).timeout(TIMEOUT).text() {
        Ok(text) => text,
        Err(error) => return Observation::of_error("git", &error).remedy(remedy),
    };
    let version = version_in(&text).unwrap_or(text.trim());
    let mut numbers = version.split('.').map_while(|number| number.parse().ok());
    if numbers.next().zip(numbers.next()).is_some_and(|found| found >= OLDEST_GIT) {
        Health::Ok.of("git", version)
    } else {
        Health::Problem.of("git", format!("{version} is too old")).remedy(remedy)
    }
}

fn checkout(repo: &Repo) -> Result<Observation> {
    let (target, commit) = repo.head()?;
    repo.require_contents(&commit)?;
    let root = repo.root();
    Ok(match (repo.unfinished_operation(), target) {
        (Some(operation), _) => Health::Problem
            .of(REPOSITORY, format!("a {operation} is under way in {root}"))
            .remedy("Finish or abort it."),
        (None, Target::Branch(name)) => Health::Ok.of(REPOSITORY, format!("{root}, on {name}")),
        (None, Target::DetachedHead) => Health::Ok.of(REPOSITORY, format!("{root}, on no branch")),
    })
}
