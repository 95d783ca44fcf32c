//! The arguments of the commands that name a run or a packet.

use clap::Args;
use dualloop_core::plan::Allowance;

use super::work::AllowanceParser;

#[derive(Args, Default)]
pub struct WhichRun {
    /// The run, in place of the one that `status` shows
    #[arg(long, value_name = "ID")]
    run: Option<String>,
}

impl WhichRun {
    pub fn id(&self) -> Option<&str> {
        self.run.as_deref()
    }
}

#[derive(Args)]
pub struct WhichPacket {
    /// The packet's id
    pub id: String,
    #[command(flatten)]
    pub run: WhichRun,
}

#[derive(Args)]
pub struct Grants {
    /// Let it change these files too
    #[arg(long = "file", value_name = "PATH", num_args = 1..)]
    pub files: Vec<String>,
    /// Give it these allowances too
    #[arg(long, value_name = "WHAT", num_args = 1.., value_parser = AllowanceParser)]
    pub allow: Vec<Allowance>,
}

#[derive(Args)]
pub struct AnswerArgs {
    #[command(flatten)]
    pub packet: WhichPacket,
    /// Your answer
    #[arg(allow_hyphen_values = true, required_unless_present_any = ["accept", "grant"])]
    pub text: Option<String>,
    /// Agree with its worker that nothing needs doing
    #[arg(long, conflicts_with_all = ["text", "files", "allow"])]
    pub accept: bool,
    /// Grant all that it asked for. Work that has passed then lands as it is
    #[arg(long, conflicts_with = "accept")]
    pub grant: bool,
    /// Grant only the work of this attempt, in case another has replaced it
    #[arg(long, value_name = "N", requires = "grant", conflicts_with_all = ["text", "files", "allow"])]
    pub attempt: Option<u32>,
    #[command(flatten)]
    pub grants: Grants,
}
