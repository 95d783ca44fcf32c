//! `verify --fix`: turns a refused change into a plan of one packet, which corrects it.

use dualloop_core::base::id::PacketId;
use dualloop_core::base::scope::Scope;
use dualloop_core::config::Settings;
use dualloop_core::plan::{Packet, Plan, RefusedChange};
use dualloop_core::text::fenced;

use super::{Options, Range, Verification};
use crate::git::Repo;
use crate::supervisor::RunInput;
use crate::sys::error::{Error, Result};

const TITLE: &str = "Fix what verification found";
/// How many of the change's commit subjects the worker is shown.
const MAX_SUBJECTS: &str = "--max-count=20";

impl Range {
    /// The branch on which a fix would be put.
    pub fn branch_to_fix(&self) -> Result<&str> {
        let refusal = match &self.branch {
            _ if self.is_uncommitted => "this work is not committed. Commit it first",
            Some(branch) => return Ok(branch),
            None => "this commit is the tip of none. Name a branch",
        };
        Err(Error::Usage(format!("--fix adds a commit to the change's branch, and {refusal}.")))
    }
}

impl Verification {
    /// The run that corrects the change, and the base's settings, by which it is judged.
    pub fn into_fix(
        self,
        repo: &Repo,
        range: &Range,
        options: Options,
    ) -> Result<(RunInput, Settings)> {
        let Range { base, commit, .. } = range;
        let commits = format!("{base}..{commit}");
        let log = ["rev-list", MAX_SUBJECTS, "--no-commit-header", "--format=%s", &commits, "--"];
        let purpose = match options.task.trim() {
            "" => format!("Its commits say:\n\n{}", fenced(&repo.git(&log).text()?)),
            task => format!("Its task was:\n\n{task}"),
        };
        let task = format!(
            "{TITLE}\n\nThe work since commit {0} was refused. `git diff {0}` shows it. Keep what \
             it set out to do, and make it sound. {purpose}",
            base.short()
        );
        let files = options.files.unwrap_or_else(|| Scope::new(Vec::from_iter("**".parse())));
        let findings = self.report.objections().cloned().collect();
        let packet = Packet {
            checks: options.checks.into_iter().chain(self.broken_checks).collect(),
            allow: options.allow,
            corrects: Some(Box::new(RefusedChange { base: base.clone(), findings })),
            ..Packet::new(PacketId::for_task(TITLE, &commits), task, files)
        };
        let plan = Plan { packets: vec![packet], is_delegated: true, ..Plan::default() };
        let branch = range.branch_to_fix()?.to_owned();
        Ok((RunInput::OnBranch { branch, plan }, self.settings))
    }
}
