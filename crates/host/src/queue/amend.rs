//! The supervisor's own small commit to the user's branch: one file, checked like any landing.
//!
//! [`propose`] touches nothing of the user's. Once its [`Merge`] is in the journal, [`finish`] does,
//! and can be repeated after a kill.

use dualloop_core::base::check::Build;
use dualloop_core::base::id::ObjectId;
use dualloop_core::base::path::RepoPath;
use dualloop_core::commit;
use dualloop_core::run::event::{Bookkeeping, BookkeepingKind, Event, Merge, Work};
use dualloop_core::text::one_line;

use super::merge::{self, Located, MergeError};
use super::{teach, tick};
use crate::checks::hooks::{Hooked, Hooks, Refusal};
use crate::checks::secrets::Secrets;
use crate::checks::verify::Suite;
use crate::checks::workshop::Workshop;
use crate::features::lessons;
use crate::git::{Change, GitPath, RefEdit};
use crate::sys::error::{Error, Result};
use crate::sys::sync::locked;

/// What a file is to hold, and the message of the commit.
pub(super) struct Edit {
    pub(super) content: Vec<u8>,
    pub(super) message: String,
    /// It holds an agent's words, so the `secrets` gate and the hooks judge it.
    pub(super) is_untrusted: bool,
}

/// Commits what `edit` makes of the file at the target's head, if anything, and checks the result.
/// `base` is a commit that the target holds.
pub(super) fn propose(
    workshop: &Workshop,
    base: &ObjectId,
    suite: &Suite,
    path: &RepoPath,
    edit: impl FnOnce(Option<&[u8]>) -> Result<Option<Edit>>,
) -> Result<Result<Option<Merge>, MergeError>> {
    let Workshop { repo, refs, .. } = workshop;
    let refuse = |reason| Ok(Err(MergeError::Refused(reason)));
    let Located { head, checkout } = match merge::locate(workshop, base)? {
        Ok(located) => located,
        Err(reason) => return refuse(reason),
    };
    let git_path = GitPath::new(path.as_str().as_bytes());
    if let Some(checkout) = checkout
        && checkout.status()?.dirty.contains(&git_path)
    {
        return refuse(format!("{path} has uncommitted changes. Commit or stash them."));
    }
    let old = repo.entry(&head, path)?;
    let not_plain = || refuse(format!("{path} is not a plain file. Make it one."));
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return not_plain();
    }
    let before = old.as_ref().map(|old| repo.read_file(path, old)).transpose()?;
    let Some(Edit { content, mut message, is_untrusted }) = edit(before.as_deref())? else {
        return Ok(Ok(None));
    };
    let new = Some(repo.write_file(path, old.as_ref(), &content)?);
    let Some(mut tree) = repo.apply(&head, &[Change { path: git_path, old, new }])? else {
        return not_plain();
    };
    if is_untrusted {
        match vet(workshop, &repo.work(&tree, &head)?, &message, path)? {
            Ok(passed) => (tree, message) = passed,
            Err(reason) => return refuse(reason),
        }
    } else if let Some(hooks) = Hooks::find(workshop, &head)? {
        // A message that nobody can reword must not leave the file out of date for good.
        message = hooks.fit_message(&repo.work(&tree, &head)?, &message)?.unwrap_or(message);
    }
    let commit = repo.commit_as_user(&tree, &head, &message)?;
    repo.keep(&refs.candidate(), &commit, &head)?;

    let judged = locked(&workshop.clean).judge(workshop, suite, &commit, &head)?;
    let cleared = match (Build { commit, checks: judged.checks }).verify() {
        Ok(verified) => merge::clear(workshop, &head, &verified)?,
        Err(_) => {
            let failure = judged.failures.first().map(|failure| failure.ran.account());
            let failure = failure.unwrap_or_else(|| "a check fails".into());
            Err(MergeError::Refused(format!("With that change, {failure}. Fix the check.")))
        }
    };
    if cleared.is_err() {
        release(workshop);
    }
    Ok(cleared.map(Some))
}

/// The tree and the message as the hooks leave them, or why the change must not be committed.
fn vet(
    workshop: &Workshop,
    work: &Work,
    message: &str,
    path: &RepoPath,
) -> Result<Result<(ObjectId, String), String>> {
    let (repo, secrets) = (&workshop.repo, Secrets::new(workshop, &work.base));
    let mut hooked = Hooked { work: work.clone(), message: message.into(), refusals: Vec::new() };
    if let Some(hooks) = Hooks::find(workshop, &work.base)? {
        let is_own = |change: &Change| change.path.name() == *path;
        hooked = hooks.judge(work, message, &is_own)?;
        // No worker is there to reword it, and most such hooks ask for a Conventional Commit.
        if hooked.refusals.iter().any(Refusal::is_of_the_message) {
            hooked = hooks.judge(work, &commit::conventional("docs", message), &is_own)?;
        }
    }
    if let Some(Refusal(ran)) = hooked.refusals.first() {
        let said = one_line(&secrets.hide(ran.excerpt()), 200);
        return Ok(Err(format!("Your git hook refuses that: {} ({said}).", ran.account())));
    }
    if let Some(finding) = secrets.audit(&repo.changes(&work.base, &hooked.work.commit)?)? {
        return Ok(Err(secrets.hide(&finding.message)));
    }
    Ok(Ok((repo.tree_of(&hooked.work.commit)?, secrets.hide(&hooked.message))))
}

/// What came of beginning a chore in `file`.
pub(super) fn begun(
    kind: BookkeepingKind,
    file: &str,
    result: Result<Result<Event, MergeError>>,
) -> Result<Event> {
    let begun = match result {
        // The supervisor tries these again.
        Err(error @ (Error::Cancelled | Error::Git { .. })) => return Err(error),
        // The work is merged, so a file that cannot be written fails no run.
        Err(error) => Err(MergeError::Refused(error.to_string())),
        Ok(begun) => begun,
    };
    Ok(begun.unwrap_or_else(|error| give_way(kind, file, error)))
}

pub(super) fn finish(
    workshop: &Workshop,
    bookkeeping: &Bookkeeping,
    merge: &Merge,
) -> Result<Event> {
    if let Err(error) = merge::make(workshop, merge)? {
        return Ok(give_way(bookkeeping.kind(), bookkeeping.file(), error));
    }
    release(workshop);
    if let Bookkeeping::Lessons(update) = bookkeeping
        && let Err(error) = lessons::note_taught(&workshop.layout, update, &merge.to)
    {
        // The next run finds them in the file, and notes that.
        workshop.notice(format!("The commit of the lessons was not recorded: {error}"));
    }
    if let Bookkeeping::Lessons(update) = bookkeeping {
        teach::show(workshop, update);
    }
    Ok(Event::Amended { bookkeeping: bookkeeping.clone() })
}

fn give_way(kind: BookkeepingKind, file: &str, error: MergeError) -> Event {
    let MergeError::Refused(reason) = error else { return Event::AmendmentOvertaken };
    let notice = match kind {
        BookkeepingKind::Tick => tick::put_off(file, &reason),
        BookkeepingKind::Lessons => teach::put_off(file, &reason),
    };
    Event::AmendmentPutOff { kind, notice }
}

fn release(workshop: &Workshop) {
    // A ref too many does no harm.
    let _ = workshop.repo.edit_refs([RefEdit::Delete(workshop.refs.candidate())]);
}
