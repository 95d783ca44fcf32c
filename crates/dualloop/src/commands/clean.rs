//! `clean`: frees disk space, and reports what it removed and what it kept.

use dualloop_core::text::{count, size};
use dualloop_host::Result;
use dualloop_host::features::tidy::{Cleaned, KeptBranch, clean_abandoned};
use dualloop_host::store::layout::Layout;
use dualloop_host::store::lock;

use super::repo_here;
use super::session::take_ignoring_bad_settings;
use crate::exit::Exit;
use crate::term;

pub fn clean() -> Result<Exit> {
    let mut cleaned = Cleaned::default();
    let repo = repo_here()?;
    for layout in Layout::all(&repo)? {
        if layout.is_main() || lock::supervisor(&layout).is_none() {
            take_ignoring_bad_settings(layout)?.clean(&mut cleaned, &mut term::Monitor::new())?;
        }
    }
    clean_abandoned(&repo, &mut cleaned)?;
    if cleaned.recovered {
        term::info("Stopped a run that had lost its supervisor, and saved its workers' files.");
    }
    let freed = cleaned.checkouts + cleaned.logs + cleaned.abandoned;
    match removed(&cleaned).as_slice() {
        [] => term::info("Nothing to clean."),
        items => print_list(&format!("Freed {}. Removed:", size(freed)), items),
    }
    print_list("Kept:", &kept(&cleaned));
    Ok(Exit::Success)
}

fn print_list(heading: &str, items: &[String]) {
    if !items.is_empty() {
        term::info(&format!("{heading}\n  {}", items.join("\n  ")));
    }
}

fn removed(cleaned: &Cleaned) -> Vec<String> {
    let folders = [
        (cleaned.checkouts, "slots and the clean checkout"),
        (cleaned.logs, "logs of finished runs"),
        (cleaned.abandoned, "slots and logs of repositories that were deleted or moved"),
    ];
    let folders = folders.into_iter().filter(|(bytes, _)| *bytes > 0);
    let mut items: Vec<_> =
        folders.map(|(bytes, what)| format!("{what} ({})", size(bytes))).collect();
    match cleaned.refs.branches {
        0 => {}
        1 => items.push("1 merged run branch".into()),
        many => items.push(format!("{many} merged run branches")),
    }
    items
}

fn kept(cleaned: &Cleaned) -> Vec<String> {
    let mut items = Vec::new();
    if cleaned.refs.kept_attempts > 0 {
        let attempts = count(cleaned.refs.kept_attempts, "unmerged attempt");
        items.push(format!("{attempts}, under refs/dualloop/"));
    }
    items.extend(cleaned.refs.kept_branches.iter().map(|(branch, reason)| match reason {
        KeptBranch::Unmerged => format!("the branch {branch}, which is not merged"),
        KeptBranch::CheckedOut => format!("the branch {branch}, which is checked out"),
    }));
    if cleaned.unfinished > 0 {
        items.push(format!("the logs of {}", count(cleaned.unfinished, "unfinished run")));
    }
    items.extend(cleaned.unsaved.iter().map(|folder| {
        format!("{folder}, which may hold a worker's unsaved files: if its repository has moved, resume \
there; otherwise look, then delete it by hand")
    }));
    items
}
