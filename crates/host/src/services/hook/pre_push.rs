//! Git's `pre-push` hook: our lines in its script, and the changes that a push would send.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use camino::{Utf8Path, Utf8PathBuf};
use dualloop_core::base::id::ObjectId;
use dualloop_core::text::pattern;

use crate::git::{Repo, users_git};
use crate::services::verify::Range;
use crate::sys::error::{Doing, Error, Result};
use crate::sys::process::capture;

const BEGIN: &str = "# Added by `dualloop hook install`.\n";
const END: &str = "# End of dualloop's lines.\n";
const NEW_SCRIPT: &str = "#!/bin/sh\n";

pub(super) fn file(repo: &Repo) -> Result<Utf8PathBuf> {
    // Our usual git has hooks turned off, and would name no folder.
    let mut git = users_git();
    git.current_dir(repo.root()).args([
        "rev-parse",
        "--path-format=absolute",
        "--git-path",
        "hooks",
    ]);
    let output = capture(&mut git, &[], None).doing("run", "git")?;
    let folder = Utf8PathBuf::from(String::from_utf8_lossy(&output.stdout).trim_end_matches('\n'));
    if !output.status.success() || folder.exists() && !folder.is_dir() {
        let remedy = "Unset `core.hooksPath`, and try again";
        return Err(Error::Repository(format!("git's hooks are turned off here. {remedy}.")));
    }
    // Husky writes its `_` folder anew at each install, and runs the scripts above it.
    let folder = folder.parent().filter(|_| folder.ends_with(".husky/_")).unwrap_or(&folder);
    Ok(folder.join("pre-push"))
}

pub(super) fn make_executable(file: &Utf8Path) -> Result<()> {
    fs::set_permissions(file, Permissions::from_mode(0o755)).doing("write", file)
}

/// The script with our lines set to run `command`. `None` if nothing else is left in it.
pub(super) fn with_hook(
    file: &Utf8Path,
    old: Option<&str>,
    command: Option<&str>,
) -> Result<Option<String>> {
    let text = old.unwrap_or(NEW_SCRIPT);
    let ours =
        text.split_once(BEGIN).and_then(|(before, it)| Some((before, it.split_once(END)?.1)));
    let theirs = ours.map_or(text.to_owned(), |(before, after)| format!("{before}{after}"));
    let Some(command) = command else {
        return Ok(old.and((ours.is_none() || theirs != NEW_SCRIPT).then_some(theirs)));
    };
    let first =
        theirs.split_inclusive('\n').next().filter(|it| it.starts_with("#!")).unwrap_or_default();
    if !first.is_empty() && !pattern(r"[/ ](ba|da|z|k)?sh\s").is_match(first) {
        return Err(Error::Settings(format!(
            "{file} was left as it is, since it is no shell script. Have it pass its input to \
             `{command}`, and fail if that does."
        )));
    }
    // Ours go first, since the script may `exec` or `exit`. They hand git's input on to the rest.
    let lines = format!(
        "dualloop_refs=$(cat)\nprintf '%s\\n' \"$dualloop_refs\" | {command} || exit\n\
         if [ -n \"$dualloop_refs\" ]; then exec <<DUALLOOP\n$dualloop_refs\nDUALLOOP\nfi\n"
    );
    Ok(Some(format!("{first}{BEGIN}{lines}{END}{}", &theirs[first.len()..])))
}

/// The changes that a push would send, each with its branch. `input` is what git gives the hook.
pub fn pushed_changes(repo: &Repo, input: &str) -> Result<Vec<(String, Range)>> {
    let mut changes = Vec::new();
    for line in input.lines() {
        // The first field is the user's own expression, which may have spaces.
        let [there, name, tip, _] = line.rsplitn(4, ' ').collect::<Vec<_>>()[..] else { continue };
        let known =
            |id: &str| ObjectId::parse(id).filter(|it| repo.has(it.as_str()).unwrap_or(false));
        // A run's branch has been verified, with allowances that this hook knows nothing of.
        let branch = name.strip_prefix("refs/heads/").filter(|it| !it.starts_with("dualloop/"));
        let (Some(branch), Some(tip)) = (branch, known(tip)) else { continue };
        if let Some(base) = base_of(repo, &tip, known(there))? {
            changes.push((branch.to_owned(), Range::between(repo, base, tip)?));
        }
    }
    Ok(changes)
}

/// The latest commit under `tip` that a remote has. `None` if it has them all, or none.
fn base_of(repo: &Repo, tip: &ObjectId, there: Option<ObjectId>) -> Result<Option<ObjectId>> {
    let list = ["rev-list", "--boundary", "--date-order", tip.as_str(), "--not", "--remotes"];
    let listed = repo.git(&list).args(there.iter().map(ObjectId::as_str)).args(["--"]).text()?;
    Ok(listed.lines().find_map(|line| ObjectId::parse(line.strip_prefix('-')?)))
}
