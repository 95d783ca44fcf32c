//! `delegate`: a plan of one packet, from the command line.

use dualloop_core::base::id::PacketId;
use dualloop_core::base::scope::{Pattern, Scope};
use dualloop_core::plan::{Packet, Plan};
use dualloop_host::supervisor::{RunInput, RunRequest};
use dualloop_host::{Error, Result};

use super::{patterns, repo_here, run};
use crate::cli::DelegateArgs;
use crate::exit::Exit;

pub fn delegate(DelegateArgs { task, files, checks, allow, flags }: DelegateArgs) -> Result<Exit> {
    let repo = repo_here()?;
    if task.trim().is_empty() || checks.iter().any(|check| check.trim().is_empty()) {
        return Err(Error::Usage("neither the task nor a check can be empty.".into()));
    }
    let files = Scope::new(patterns(&repo, &files)?);
    let names: Vec<_> = files.patterns().iter().map(Pattern::as_str).collect();
    let id = PacketId::for_task(&task, &names.join("\n"));
    let plan = Plan {
        packets: vec![Packet { checks, allow, ..Packet::new(id, task, files) }],
        is_delegated: true,
        ..Plan::default()
    };
    run::supervise(
        repo,
        RunRequest { subject: RunInput::Plan { source: None, plan }, flags: flags.into() },
    )
}
