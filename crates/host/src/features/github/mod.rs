//! The GitHub integration, which works through the user's own `gh` and its login.

mod closing;
mod gh;
mod pull_request;
mod remote;

use dualloop_core::base::scope::Pattern;
use dualloop_core::github::{self, ListedIssue};
use dualloop_core::list::{Imported, ListContext};
use dualloop_core::text::{code, list_some};

pub(crate) use self::closing::request_closings;
pub use self::closing::withdraw_reverted_closings;
use self::gh::GitHubRepo;
pub(crate) use self::pull_request::{Destination, deliver};
use crate::git::Repo;
use crate::store::input;
use crate::sys::error::{Error, Result};

/// Imports the open issues that have all of `labels` as a plan. Paths that `core` covers are
/// removed from the files of its packets.
pub fn open_issues(repo: &Repo, labels: &[String], core: &[Pattern]) -> Result<Imported> {
    let project = GitHubRepo::of(repo)?;
    let wanted = labels.join(",");
    let mut query = vec![("state", "open"), ("direction", "asc")];
    query.extend((!labels.is_empty()).then_some(("labels", wanted.as_str())));
    let listed: Vec<ListedIssue> = project.list("issues", &query)?;
    let tracked = input::tracked(repo)?;
    let context = ListContext::new(None, tracked.split_terminator('\0'));
    let mut imported = github::plan(&project.name, &listed, &context)?;
    if imported.plan.packets.is_empty() {
        let name = &project.name;
        return Err(Error::Usage(match list_some(labels.iter().map(|label| code(label)), 20) {
            labels if labels.is_empty() => format!("no issue is open in {name}."),
            labels => format!(
                "no open issue of {name} is labelled {labels}. An issue must have every label \
                 that you give; `gh label list` shows them."
            ),
        }));
    }
    imported.unplaced.extend(github::remove_protected_files(&mut imported.plan, core));
    Ok(imported)
}
