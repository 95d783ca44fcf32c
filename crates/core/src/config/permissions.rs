//! Task permissions: the files that a task's run may change, and the skill that its agent follows.

use serde::{Deserialize, Serialize};

use super::{Settings, TaskDefinition};
use crate::base::id::PacketId;
use crate::base::path::RepoPath;
use crate::base::scope::{SETTINGS_FILE, Scope};

pub const SKILL_FILE: &str = "SKILL.md";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TaskPermissions {
    pub name: PacketId,
    /// The task's skill. `None` if it runs a plan.
    pub skill: Option<Skill>,
    writes: Option<Scope>,
    /// Files that the task may never change, whatever `writes` or a packet says.
    forbidden: Scope,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Skill {
    pub path: RepoPath,
    /// The skill's text, how the last execution ended, and where the other agents' reports are.
    pub briefing: String,
}

impl TaskPermissions {
    /// Computes a task's permissions. `instructions` are the repository's other skill files, and
    /// the targets of links to skills.
    pub fn new<'a>(
        name: &PacketId,
        task: &TaskDefinition,
        skill: Option<Skill>,
        settings: &'a Settings,
        instructions: impl Iterator<Item = &'a str>,
    ) -> Self {
        let mut forbidden = Scope::new(settings.project.core.clone());
        let ours = [SETTINGS_FILE, settings.project.guidance.as_str(), "**/SKILL.md"];
        forbidden.widen(ours.into_iter().flat_map(str::parse));
        for path in settings.tasks.values().map(|task| task.routine.path()).chain(instructions) {
            // A skill's folder holds the scripts and references that it uses.
            let folder = path.strip_suffix(SKILL_FILE).filter(|folder| folder.ends_with('/'));
            forbidden.widen(folder.unwrap_or(path).trim_end_matches('/').parse());
        }
        let others = settings.tasks.iter().filter(|(other, _)| *other != name);
        let theirs = others.filter_map(|(_, task)| task.writes.as_ref());
        forbidden.widen(theirs.flat_map(|writes| writes.patterns().iter().cloned()));
        Self { name: name.clone(), skill, writes: task.writes.clone(), forbidden }
    }

    pub fn allow(&self, path: &RepoPath) -> bool {
        self.writes.as_ref().is_none_or(|writes| writes.contains(path))
            && !self.forbidden.contains(path)
    }

    /// Whether the task may change none of these files.
    pub fn forbids_all(&self, files: &Scope) -> bool {
        self.writes.as_ref().is_some_and(|writes| !writes.overlaps(files))
            || files.patterns().iter().all(|pattern| self.forbidden.covers(pattern))
    }

    /// The forbidden patterns that overlap these files.
    pub(crate) fn exceptions(&self, files: &Scope) -> impl Iterator<Item = &str> {
        let overlaps = |pattern: &&_| files.overlaps(&Scope::new(vec![Clone::clone(*pattern)]));
        self.forbidden.patterns().iter().filter(overlaps).map(|pattern| pattern.as_str())
    }
}
