//! Validates a task's definition against the repository.

use dualloop_core::base::id::PacketId;
use dualloop_core::config::permissions::SKILL_FILE;
use dualloop_core::config::{Routine, Settings, TaskDefinition};

use crate::git::Repo;
use crate::store::input;
use crate::sys::error::{Error, Result};

/// Refuses a task that could not start, or whose work could never land.
pub(crate) fn validate(
    repo: &Repo,
    settings: &Settings,
    name: &PacketId,
    task: &TaskDefinition,
) -> Result<()> {
    let refuse = |cause: String| Err(Error::Settings(format!("{cause} under [tasks.{name}].")));
    let path = task.routine.path();
    if !repo.root().join(path).is_file() {
        return refuse(format!("there is no file {path}. Write it, or correct its path"));
    }
    if matches!(task.routine, Routine::Skill(_))
        && task.agent.is_empty()
        && settings.agent.is_empty()
    {
        return refuse("no agent is named. Set `agent` at the top of dualloop.toml, or".into());
    }
    for pattern in task.writes.iter().flat_map(|writes| writes.patterns()) {
        let sample = pattern.as_str().replace("**", "*").replace(['*', '?'], "x");
        if repo.git(&[]).ignores(&sample)? {
            return refuse(format!(
                "git ignores {pattern}, so nothing written there could land. Stop ignoring it, or \
                 change `writes`"
            ));
        }
    }
    Ok(())
}

/// Every tracked skill file, and the resolved path of each task's skill or plan.
pub(super) fn skill_files(repo: &Repo, settings: &Settings) -> Result<Vec<String>> {
    let tracked = input::tracked(repo)?;
    let skills = tracked.split_terminator('\0').filter(|path| path.ends_with(SKILL_FILE));
    let real = settings.tasks.values().filter_map(|task| {
        let path = repo.root().join(task.routine.path()).canonicalize_utf8().ok()?;
        Some(path.strip_prefix(repo.root()).ok()?.to_string())
    });
    Ok(skills.map(str::to_owned).chain(real).collect())
}
