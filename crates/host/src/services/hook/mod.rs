//! `hook`: has an agent's CLI, or git, call `verify` before work leaves its hands.

mod agent;
mod pre_push;
mod session;
mod settings;

use camino::Utf8PathBuf;
use dualloop_core::text::shell_word;

pub use self::agent::Agent;
pub use self::pre_push::pushed_changes;
pub use self::session::on_event;
use crate::git::Repo;
use crate::sys::error::{Doing, Result};
use crate::sys::files;
use crate::sys::process::RunTag;

/// The program that calls the hook.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Caller {
    Agent(Agent),
    PrePush,
}

/// What installing or uninstalling did.
pub struct Edit {
    pub file: Utf8PathBuf,
    pub has_changed: bool,
}

impl Caller {
    pub const ALL: [Self; 5] = [
        Self::Agent(Agent::Claude),
        Self::Agent(Agent::Codex),
        Self::Agent(Agent::Copilot),
        Self::Agent(Agent::Gemini),
        Self::PrePush,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Agent(agent) => agent.name(),
            Self::PrePush => "pre-push",
        }
    }

    /// Adds the hook, or replaces an earlier one. It passes `flags` to `hook run`.
    pub fn install(self, repo: &Repo, flags: &[String]) -> Result<Edit> {
        let flags: String = flags.iter().map(|flag| format!(" {}", shell_word(flag))).collect();
        self.edit(repo, Some(&format!("{}{}{flags}", own_command()?, self.mark())))
    }

    pub fn uninstall(self, repo: &Repo) -> Result<Edit> {
        self.edit(repo, None)
    }

    fn edit(self, repo: &Repo, command: Option<&str>) -> Result<Edit> {
        let file = match self {
            Self::Agent(agent) => repo.root().join(agent.settings_file()),
            Self::PrePush => pre_push::file(repo)?,
        };
        // A link into the user's dotfiles stays a link.
        let real = files::resolve(&file);
        let old = files::exists(&real).then(|| crate::store::input::text(&real)).transpose()?;
        let new = match self {
            Self::Agent(agent) => settings::with_hook(agent, &file, old.as_deref(), command)?,
            Self::PrePush => pre_push::with_hook(&file, old.as_deref(), command)?,
        };
        match (&old, &new) {
            _ if old == new => {}
            (_, None) => {
                files::remove(&real)?;
                // This fails unless the hook was all that its folder held.
                real.parent()
                    .filter(|_| self != Self::PrePush)
                    .inspect(|it| _ = std::fs::remove_dir(it));
            }
            (None, Some(text)) => files::replace(&real, text)?,
            (Some(_), Some(text)) => files::replace_durably(&real, text.as_bytes())?,
        }
        if self == Self::PrePush && old.is_none() && new.is_some() {
            pre_push::make_executable(&real)?;
        }
        Ok(Edit { file, has_changed: old != new })
    }

    /// The words by which our command is told from the user's own hooks.
    fn mark(self) -> String {
        format!(" hook run {}", self.name())
    }
}

/// Whether this process works for a run, whose supervisor verifies the work itself.
pub fn is_in_a_slot() -> bool {
    std::env::var_os("DUALLOOP_ROLE").is_some() || !RunTag::inherited().is_empty()
}

/// How a shell finds this program. Where the PATH does, the file can be shared with a team.
fn own_command() -> Result<String> {
    let own = std::env::current_exe().doing("find", "dualloop's own file")?;
    let found = which::which("dualloop")
        .and_then(|it| it.canonicalize().map_err(|_| which::Error::CannotCanonicalize));
    // `npx` and `uvx` put their cache on the PATH, for this one command.
    let is_passing = own.iter().any(|part| part == "_npx" || part == ".cache");
    Ok(match found.is_ok_and(|found| found == own) && !is_passing {
        true => "dualloop".into(),
        false => shell_word(own.to_string_lossy()),
    })
}
