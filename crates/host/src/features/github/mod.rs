//! The GitHub integration, which works through the user's own `gh` and its login.

mod closing;
mod destination;
mod follow;
mod gh;
mod pull_request;
mod rate_limit;
mod remote;
mod response;

use dualloop_core::base::scope::Pattern;
use dualloop_core::config::Settings;
use dualloop_core::github::{self, ListedIssue};
use dualloop_core::list::{Imported, ListContext};
use dualloop_core::text::{code, list_some};

pub(crate) use self::closing::request_closings;
pub use self::closing::withdraw_reverted_closings;
pub(crate) use self::destination::Destination;
pub(crate) use self::follow::read_pulls;
pub use self::follow::{PullNews, runs_to_follow};
use self::gh::GitHubRepo;
pub(crate) use self::pull_request::deliver;
use super::actions::ActionInvocation;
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

/// A request for one of the supervisor's own actions, as the settings may have changed it. Its key,
/// its input and who requests it are left empty.
fn built_in_action(name: &str, command: Vec<String>, settings: &Settings) -> ActionInvocation {
    let declared = settings.actions.get(name);
    let own = declared.map(|action| action.command.clone()).filter(|command| !command.is_empty());
    ActionInvocation {
        key: String::new(),
        name: name.into(),
        command: own.unwrap_or(command),
        input: String::new(),
        requested_by: String::new(),
        confirm: declared.is_none_or(|action| action.confirm),
        on_host: declared.is_some_and(|action| action.on_host),
    }
}
