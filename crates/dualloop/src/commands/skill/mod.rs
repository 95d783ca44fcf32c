//! `skill`: prints or installs the SKILL.md for an agent that directs runs.
//!
//! The file's last line holds a digest of the rest. That distinguishes an unmodified copy from any
//! release, which may be replaced, from one that the user has changed.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::{env, fs};

use camino::{Utf8Path, Utf8PathBuf};
use clap::ValueEnum;
use dualloop_core::base::id::digest;
use dualloop_core::text::list_some;
use dualloop_host::{Error, Result};

use super::output::{self, OutputFile};
use super::repo_here;
use crate::cli::{SkillAgent, SkillArgs};
use crate::exit::Exit;
use crate::term;

const SKILL: &str = include_str!("SKILL.md");
const STAMP: &str = "\n<!-- from `dualloop skill`, ";

pub fn skill(SkillArgs { install, user, force }: &SkillArgs) -> Result<Exit> {
    let text = stamped(SKILL);
    let agents = match install.as_deref() {
        None => {
            term::print_bytes(text.as_bytes());
            return Ok(Exit::Success);
        }
        Some([]) => SkillAgent::value_variants(),
        Some(named) => named,
    };
    let paths = agents.iter().map(|&agent| path_for(agent, *user));
    let paths: BTreeSet<_> = paths.collect::<Result<_>>()?;
    let changed: Vec<_> = paths.iter().filter(|path| !force && is_user_modified(path)).collect();
    if !changed.is_empty() {
        return Err(Error::Environment(format!(
            "nothing was installed, since your own changes would be lost in {}. \
             `dualloop skill` prints the new text, and --force puts it in place of yours.",
            list_some(&changed, changed.len())
        )));
    }
    for path in paths {
        let folder = path.parent().unwrap_or(&path);
        fs::create_dir_all(folder)
            .map_err(|source| Error::Io { action: format!("create {folder}"), source })?;
        output::write_output(&text, OutputFile::replacing(Some(path.clone()))?)?;
        term::info(&format!("Installed {path}"));
    }
    if !user {
        term::info("Commit it: a packet waits while files that it owns are uncommitted.");
    }
    Ok(Exit::Success)
}

fn path_for(agent: SkillAgent, for_user: bool) -> Result<Utf8PathBuf> {
    let (folder, configured) = match agent {
        SkillAgent::Claude => (".claude", folder_in("CLAUDE_CONFIG_DIR")),
        SkillAgent::Codex | SkillAgent::Copilot | SkillAgent::Gemini | SkillAgent::Opencode => {
            (".agents", None)
        }
    };
    let folder = if for_user {
        let no_home =
            || Error::Environment("there is no home folder to install in. Set HOME.".into());
        configured.or_else(|| Some(folder_in("HOME")?.join(folder))).ok_or_else(no_home)?
    } else {
        repo_here()?.root().join(folder)
    };
    Ok(folder.join("skills/dualloop/SKILL.md"))
}

fn folder_in(variable: &str) -> Option<Utf8PathBuf> {
    env::var(variable).ok().filter(|path| !path.is_empty()).map(Into::into)
}

fn stamped(body: &str) -> String {
    format!("{body}{STAMP}{} -->\n", digest(body))
}

fn is_user_modified(path: &Utf8Path) -> bool {
    match fs::read_to_string(path) {
        Ok(text) => text.rsplit_once(STAMP).is_none_or(|(body, _)| stamped(body) != text),
        Err(error) => !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory),
    }
}
