//! The arguments of `skill`.

use clap::{Args, ValueEnum};

#[derive(Args)]
#[command(
    after_help = "Examples:\n  dualloop skill\n  dualloop skill --install claude\n  dualloop skill --install codex --user"
)]
pub struct SkillArgs {
    /// Install the skill in this project for these agents. With no name, for all of them
    #[arg(long, value_name = "AGENT", num_args = 0..)]
    pub install: Option<Vec<SkillAgent>>,
    /// Install it in your home folder, for all your projects
    #[arg(long, requires = "install")]
    pub user: bool,
    /// Replace a SKILL.md even if you have changed it
    #[arg(long, requires = "install")]
    pub force: bool,
}

/// An agent CLI that reads skills.
#[derive(Clone, Copy, ValueEnum)]
pub enum SkillAgent {
    Claude,
    Codex,
    Copilot,
    Gemini,
    Opencode,
}
