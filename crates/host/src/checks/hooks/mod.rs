//! The `hooks` gate: runs the user's `pre-commit` and `commit-msg` hooks on a commit.
//!
//! They run in the sandbox, in checkouts that no worker has used, and never on a node. Their
//! scripts and settings are taken from the base, so work cannot turn off the hooks that check it.

mod folder;
mod trial;

use camino::Utf8Path;
use dualloop_core::base::finding::{Finding, Gate, Severity};
use dualloop_core::base::id::ObjectId;
use dualloop_core::commit;
use dualloop_core::run::event::Work;
use dualloop_core::text::shell_word;
use dualloop_gates::check::CommandOutput;
use dualloop_gates::cleanup::hooks;

use self::folder::{HooksFolder, is_executable};
pub(crate) use self::trial::validate;
use super::Checks;
use crate::checkout::Checkout;
use crate::git::{Git, TreeChange};
use crate::sys::error::{Doing, Result};
use crate::sys::files;
use crate::sys::sync::locked;

const PRE_COMMIT: &str = "pre-commit";
const COMMIT_MSG: &str = "commit-msg";
const MESSAGE_FILE: &str = ".git/COMMIT_EDITMSG";
const MAX_MESSAGE_BYTES: u64 = 1 << 20;
/// The most runs of `pre-commit`. A hook that fixes files and then fails is run again on the fixed
/// files.
const MAX_ROUNDS: usize = 3;

pub(crate) struct Hooks<'a> {
    checks: &'a Checks,
    folder: HooksFolder,
}

/// The work and the commit message after the hooks have run, and the hooks' refusals.
pub(crate) struct HookResult {
    pub(crate) work: Work,
    pub(crate) message: String,
    pub(crate) refusals: Vec<Refusal>,
}

pub(crate) struct Refusal(pub(crate) CommandOutput);

impl Refusal {
    pub(crate) fn is_of_the_message(&self) -> bool {
        self.0.command == COMMIT_MSG
    }

    pub(crate) fn finding(&self, message: &str) -> Finding {
        let mut summary =
            format!("The project's git hooks refuse the commit: {}.", self.0.describe());
        let mut evidence = self.0.transcript();
        if self.is_of_the_message() {
            summary += " The message is made from the `subject` and the `summary` in your result.";
            evidence = format!("$ cat {MESSAGE_FILE}\n{message}\n{evidence}");
        }
        let finding = Finding::new(Gate::Hooks, Severity::Moderate, summary);
        finding.about([&self.0.command]).with_evidence(evidence)
    }
}

impl<'a> Hooks<'a> {
    /// Finds the user's hooks. `None` if there are none, or they are turned off.
    pub(crate) fn find(checks: &'a Checks, base: &ObjectId) -> Result<Option<Self>> {
        if !checks.project.settings.project.hooks {
            return Ok(None);
        }
        Ok(HooksFolder::find(&checks.project.repo, base)?.map(|folder| Self { checks, folder }))
    }

    /// Runs both hooks on the work and its message. Their edits are kept in the files for which
    /// `may_change` is true.
    pub(crate) fn check_commit(
        &self,
        work: &Work,
        message: &str,
        may_change: &dyn Fn(&TreeChange) -> bool,
    ) -> Result<HookResult> {
        let slot = self.checks.slots.hook_slot();
        let slot = &mut *locked(&slot);
        let mut result =
            HookResult { work: work.clone(), message: message.into(), refusals: Vec::new() };
        let text = self.text(&work.base)?;
        // A file that a hook names may be its script, or may be what it checks. So if the work
        // changes one, the hooks must pass both with the old and with the new.
        let changes = self.checks.project.repo.changes(&work.base, &work.commit)?;
        let is_named = |it: &TreeChange| it.old.is_some() && hooks::names(&text, &it.path.name());
        if changes.iter().any(|change| is_named(change) && !self.is_setting(change)) {
            let shown = self.with_old_hooks(work, &text, &is_named, slot)?;
            let output = match self.stage(slot, &shown)? {
                Some(set_up) => Some(set_up),
                None => self.run(slot, PRE_COMMIT)?,
            };
            // A hook that has fixed files is run again below, on the fixed files.
            if let Some(output) = output.filter(|output| !accepts(output))
                && self.rewrites(slot, &shown)?.is_empty()
            {
                result.refusals.push(Refusal(output));
                return Ok(result);
            }
        }
        for round in 1..=MAX_ROUNDS {
            let shown = self.with_old_hooks(&result.work, &text, &|_| false, slot)?;
            if let Some(set_up) = self.stage(slot, &shown)? {
                result.refusals.push(Refusal(set_up));
                return Ok(result);
            }
            let Some(output) = self.run(slot, PRE_COMMIT)? else { break };
            let rewritten = self.keep_rewrites(slot, &shown, &mut result.work, may_change)?;
            if accepts(&output) {
                break;
            } else if !rewritten || round == MAX_ROUNDS {
                result.refusals.push(Refusal(output));
                break;
            }
        }
        match self.check_message(slot, message)? {
            Ok(message) => result.message = message,
            Err(refusal) => result.refusals.push(refusal),
        }
        Ok(result)
    }

    /// Runs `commit-msg` for a commit that has no worker to reword it, and returns the resulting
    /// message. If the hook refuses, tries the message again as a Conventional Commit.
    pub(crate) fn conform_message(
        &self,
        work: &Work,
        message: &str,
    ) -> Result<Result<String, Refusal>> {
        let slot = self.checks.slots.hook_slot();
        let slot = &mut *locked(&slot);
        if let Some(set_up) = self.stage(slot, work)? {
            return Ok(Err(Refusal(set_up)));
        }
        Ok(match self.check_message(slot, message)? {
            Err(refusal) => {
                self.check_message(slot, &commit::conventional("chore", message))?.or(Err(refusal))
            }
            accepted => accepted,
        })
    }

    /// Runs `commit-msg`, and returns the resulting message. Something must be staged in the slot.
    fn check_message(&self, slot: &mut Checkout, message: &str) -> Result<Result<String, Refusal>> {
        let file = slot.path().join(MESSAGE_FILE);
        files::replace(&file, message)?;
        if let Some(output) = self.run(slot, COMMIT_MSG)?.filter(|output| !accepts(output)) {
            return Ok(Err(Refusal(output)));
        }
        let read =
            files::open_untrusted(&file).and_then(|it| files::read_at_most(it, MAX_MESSAGE_BYTES));
        let left = String::from_utf8_lossy(&read.doing("read", &file)?).into_owned();
        Ok(Ok(if left.trim().is_empty() { message.into() } else { left }))
    }

    fn is_setting(&self, change: &TreeChange) -> bool {
        let path = change.path.name();
        let (file, folder) = (Utf8Path::new(path.as_str()), &self.folder.ours);
        hooks::is_setting(&path) || file.starts_with(folder) || folder.starts_with(file)
    }

    /// The text of the hooks and their settings, in which to look for the names of scripts.
    fn text(&self, base: &ObjectId) -> Result<String> {
        let mut text = self.folder.text();
        for name in
            [".husky/pre-commit", ".husky/commit-msg", ".pre-commit-config.yaml", "lefthook.yml"]
        {
            text.extend(self.checks.project.repo.text(&format!("{base}:{name}"))?);
        }
        let read = |path: &str| {
            let is_inside = !path.split('/').any(|name| name == "..");
            let object = format!("{base}:{}", path.trim_start_matches("./"));
            is_inside.then(|| self.checks.project.repo.text(&object).ok())??
        };
        let scripts = hooks::scripts(&text, &read).join("\n");
        Ok(text + "\n" + &scripts)
    }

    /// Returns the work without its changes to the hooks' settings, and without those for which
    /// `is_hook_file` is true.
    fn with_old_hooks(
        &self,
        work: &Work,
        text: &str,
        is_hook_file: &dyn Fn(&TreeChange) -> bool,
        slot: &Checkout,
    ) -> Result<Work> {
        let repo = &self.checks.project.repo;
        let changes = repo.changes(&work.base, &work.commit)?;
        let (hook_files, rest): (Vec<_>, Vec<_>) =
            changes.iter().partition(|change| self.is_setting(change) || is_hook_file(change));
        let mut shown = work.clone();
        if !hook_files.is_empty() {
            shown = repo.undo(work, &hook_files, &slot.spare_index())?;
        }
        if let Some(TreeChange { path, old: Some(old), new: Some(new) }) =
            rest.into_iter().find(|change| change.path.bytes() == b"package.json")
            && let Some((before, after)) =
                repo.text(old.id.as_str())?.zip(repo.text(new.id.as_str())?)
            && let Some(mixed) = hooks::package_with_old_hooks(&before, &after, text)
        {
            let edit = TreeChange {
                path: path.clone(),
                old: Some(new.clone()),
                new: Some(repo.file(&mixed)?),
            };
            if let Some(tree) = repo.apply(&shown.commit, &[edit])? {
                shown = repo.work(&tree, &work.base)?;
            }
        }
        Ok(shown)
    }

    /// Stages the work in the slot, as just before `git commit`. Returns the `setup` that failed.
    fn stage(&self, slot: &mut Checkout, work: &Work) -> Result<Option<CommandOutput>> {
        if let Some(failure) = slot.prepare(&work.commit)? {
            return Ok(Some(failure));
        }
        slot.stage_since(&work.base)?;
        self.folder.install(&self.checks.project.repo, slot.path()).map(|()| None)
    }

    /// Runs the hook of that name. `None` if there is no such hook.
    fn run(&self, slot: &mut Checkout, name: &str) -> Result<Option<CommandOutput>> {
        let hook = Utf8Path::new(".").join(&self.folder.ours).join(name);
        if !is_executable(&slot.path().join(&hook)) {
            return Ok(None);
        }
        let argument = if name == COMMIT_MSG { MESSAGE_FILE } else { "" };
        let mut output =
            slot.run(&format!("GIT_EDITOR=: {} {argument}", shell_word(hook.as_str())))?;
        name.clone_into(&mut output.command);
        Ok(Some(output))
    }

    /// The hooks' changes to the files of `shown`, and the new files that a hook has staged.
    fn rewrites(&self, slot: &mut Checkout, shown: &Work) -> Result<Vec<TreeChange>> {
        let repo = &self.checks.project.repo;
        let Some(after) = slot.snapshot(&shown.base)? else { return Ok(Vec::new()) };
        let mut changes = repo.changes(&shown.commit, &after.commit)?;
        if changes.iter().any(|change| change.old.is_none()) {
            let git = Git::on_private(repo.git_dir(), slot.path(), &slot.path().join(".git/index"));
            let staged = git.args(["ls-files", "-z"]).paths()?;
            changes.retain(|change| change.old.is_some() || staged.contains(&change.path));
        }
        Ok(changes)
    }

    /// Applies the hooks' permitted edits to `work`. Returns whether there were any.
    fn keep_rewrites(
        &self,
        slot: &mut Checkout,
        shown: &Work,
        work: &mut Work,
        may_change: &dyn Fn(&TreeChange) -> bool,
    ) -> Result<bool> {
        let repo = &self.checks.project.repo;
        let reverted = repo.changes(&work.commit, &shown.commit)?;
        let mut edits = self.rewrites(slot, shown)?;
        edits.retain(|edit| may_change(edit) && reverted.iter().all(|it| it.path != edit.path));
        let tree = if edits.is_empty() { None } else { repo.apply(&work.commit, &edits)? };
        let Some(tree) = tree else { return Ok(false) };
        *work = repo.work(&tree, &work.base)?;
        Ok(true)
    }
}

fn accepts(output: &CommandOutput) -> bool {
    output.passed() && !hooks::was_skipped(output.excerpt())
}
