//! The `hooks` gate: the user's `pre-commit` and `commit-msg` hooks judge a commit.
//!
//! They run in the sandbox, in checkouts where no worker has been, and never on a node. Whatever
//! says what they do is as at the base, so work cannot turn off its own judge.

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

use self::folder::{Folder, is_executable};
pub(crate) use self::trial::vet;
use super::Checks;
use crate::checkout::Checkout;
use crate::git::{Change, Git};
use crate::sys::error::{Doing, Result};
use crate::sys::files;
use crate::sys::sync::locked;

const PRE_COMMIT: &str = "pre-commit";
const COMMIT_MSG: &str = "commit-msg";
const MESSAGE_FILE: &str = ".git/COMMIT_EDITMSG";
const MAX_MESSAGE_BYTES: u64 = 1 << 20;
/// A hook that fixes files and then fails is run again, on what it has fixed.
const MOST_ROUNDS: usize = 3;

pub(crate) struct Hooks<'a> {
    checks: &'a Checks,
    folder: Folder,
}

/// What the hooks made of a commit.
pub(crate) struct Hooked {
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
        let mut said = format!("The project's git hooks refuse the commit: {}.", self.0.account());
        let mut evidence = self.0.transcript();
        if self.is_of_the_message() {
            said += " The message is made from the `subject` and the `summary` in your result.";
            evidence = format!("$ cat {MESSAGE_FILE}\n{message}\n{evidence}");
        }
        let finding = Finding::new(Gate::Hooks, Severity::Moderate, said);
        finding.about([&self.0.command]).with_evidence(evidence)
    }
}

impl<'a> Hooks<'a> {
    /// `None` if there are none, or they are turned off.
    pub(crate) fn find(checks: &'a Checks, base: &ObjectId) -> Result<Option<Self>> {
        if !checks.project.settings.project.hooks {
            return Ok(None);
        }
        Ok(Folder::find(&checks.project.repo, base)?.map(|folder| Self { checks, folder }))
    }

    /// What they rewrite is kept in the files that `may_change`.
    pub(crate) fn judge(
        &self,
        work: &Work,
        message: &str,
        may_change: &dyn Fn(&Change) -> bool,
    ) -> Result<Hooked> {
        let slot = self.checks.pool.hook_slot();
        let slot = &mut *locked(&slot);
        let mut hooked =
            Hooked { work: work.clone(), message: message.into(), refusals: Vec::new() };
        let text = self.text(&work.base)?;
        // A file that a hook names may be its script, or may be what it checks. So if the work
        // changes one, the hooks must pass both with the old and with the new.
        let changes = self.checks.project.repo.changes(&work.base, &work.commit)?;
        let is_named = |it: &Change| it.old.is_some() && hooks::names(&text, &it.path.name());
        if changes.iter().any(|change| is_named(change) && !self.is_setting(change)) {
            let shown = self.with_old_hooks(work, &text, &is_named, slot)?;
            let ran = match self.stage(slot, &shown)? {
                Some(set_up) => Some(set_up),
                None => self.run(slot, PRE_COMMIT)?,
            };
            // One that has fixed something is judged below, on what it has fixed.
            if let Some(ran) = ran.filter(|ran| !accepts(ran))
                && self.rewrites(slot, &shown)?.is_empty()
            {
                hooked.refusals.push(Refusal(ran));
                return Ok(hooked);
            }
        }
        for round in 1..=MOST_ROUNDS {
            let shown = self.with_old_hooks(&hooked.work, &text, &|_| false, slot)?;
            if let Some(set_up) = self.stage(slot, &shown)? {
                hooked.refusals.push(Refusal(set_up));
                return Ok(hooked);
            }
            let Some(ran) = self.run(slot, PRE_COMMIT)? else { break };
            let rewritten = self.keep_rewrites(slot, &shown, &mut hooked.work, may_change)?;
            if accepts(&ran) {
                break;
            } else if !rewritten || round == MOST_ROUNDS {
                hooked.refusals.push(Refusal(ran));
                break;
            }
        }
        match self.judge_message(slot, message)? {
            Ok(message) => hooked.message = message,
            Err(refusal) => hooked.refusals.push(refusal),
        }
        Ok(hooked)
    }

    /// For a commit with no worker to reword it: the message as `commit-msg` leaves it, as a
    /// Conventional Commit if it has to be.
    pub(crate) fn fit_message(
        &self,
        work: &Work,
        message: &str,
    ) -> Result<Result<String, Refusal>> {
        let slot = self.checks.pool.hook_slot();
        let slot = &mut *locked(&slot);
        if let Some(set_up) = self.stage(slot, work)? {
            return Ok(Err(Refusal(set_up)));
        }
        Ok(match self.judge_message(slot, message)? {
            Err(refusal) => {
                self.judge_message(slot, &commit::conventional("chore", message))?.or(Err(refusal))
            }
            accepted => accepted,
        })
    }

    /// The message as `commit-msg` leaves it. Something must be staged in the slot.
    fn judge_message(&self, slot: &mut Checkout, message: &str) -> Result<Result<String, Refusal>> {
        let file = slot.path().join(MESSAGE_FILE);
        files::replace(&file, message)?;
        if let Some(ran) = self.run(slot, COMMIT_MSG)?.filter(|ran| !accepts(ran)) {
            return Ok(Err(Refusal(ran)));
        }
        let read =
            files::open_untrusted(&file).and_then(|it| files::read_at_most(it, MAX_MESSAGE_BYTES));
        let left = String::from_utf8_lossy(&read.doing("read", &file)?).into_owned();
        Ok(Ok(if left.trim().is_empty() { message.into() } else { left }))
    }

    fn is_setting(&self, change: &Change) -> bool {
        let path = change.path.name();
        let (file, folder) = (Utf8Path::new(path.as_str()), &self.folder.ours);
        hooks::is_setting(&path) || file.starts_with(folder) || folder.starts_with(file)
    }

    /// The hooks and their settings, in which to look for the names of scripts.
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

    /// The work, without its changes to the hooks' settings and to what else `is_theirs`.
    fn with_old_hooks(
        &self,
        work: &Work,
        text: &str,
        is_theirs: &dyn Fn(&Change) -> bool,
        slot: &Checkout,
    ) -> Result<Work> {
        let repo = &self.checks.project.repo;
        let changes = repo.changes(&work.base, &work.commit)?;
        let (theirs, rest): (Vec<_>, Vec<_>) =
            changes.iter().partition(|change| self.is_setting(change) || is_theirs(change));
        let mut shown = work.clone();
        if !theirs.is_empty() {
            shown = repo.undo(work, &theirs, &slot.spare_index())?;
        }
        if let Some(Change { path, old: Some(old), new: Some(new) }) =
            rest.into_iter().find(|change| change.path.bytes() == b"package.json")
            && let Some((before, after)) =
                repo.text(old.id.as_str())?.zip(repo.text(new.id.as_str())?)
            && let Some(mixed) = hooks::package_with_old_hooks(&before, &after, text)
        {
            let edit = Change {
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

    /// Leaves the slot as it is when `git commit` is typed. Returns the `setup` that failed.
    fn stage(&self, slot: &mut Checkout, work: &Work) -> Result<Option<CommandOutput>> {
        if let Some(failure) = slot.prepare(&work.commit)? {
            return Ok(Some(failure));
        }
        slot.stage_since(&work.base)?;
        self.folder.install(&self.checks.project.repo, slot.path()).map(|()| None)
    }

    /// `None` if there is no such hook.
    fn run(&self, slot: &mut Checkout, name: &str) -> Result<Option<CommandOutput>> {
        let hook = Utf8Path::new(".").join(&self.folder.ours).join(name);
        if !is_executable(&slot.path().join(&hook)) {
            return Ok(None);
        }
        let argument = if name == COMMIT_MSG { MESSAGE_FILE } else { "" };
        let mut ran =
            slot.run(&format!("GIT_EDITOR=: {} {argument}", shell_word(hook.as_str())))?;
        name.clone_into(&mut ran.command);
        Ok(Some(ran))
    }

    /// What has become of the files of `shown`, and the new files that a hook has staged.
    fn rewrites(&self, slot: &mut Checkout, shown: &Work) -> Result<Vec<Change>> {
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

    /// Says whether there were any.
    fn keep_rewrites(
        &self,
        slot: &mut Checkout,
        shown: &Work,
        work: &mut Work,
        may_change: &dyn Fn(&Change) -> bool,
    ) -> Result<bool> {
        let repo = &self.checks.project.repo;
        let taken_back = repo.changes(&work.commit, &shown.commit)?;
        let mut edits = self.rewrites(slot, shown)?;
        edits.retain(|edit| may_change(edit) && taken_back.iter().all(|it| it.path != edit.path));
        let tree = if edits.is_empty() { None } else { repo.apply(&work.commit, &edits)? };
        let Some(tree) = tree else { return Ok(false) };
        *work = repo.work(&tree, &work.base)?;
        Ok(true)
    }
}

fn accepts(ran: &CommandOutput) -> bool {
    ran.passed() && !hooks::was_skipped(ran.excerpt())
}
