//! `hook`: installs the hooks that call `verify`, and is what they call.

use std::io::stdin;

use dualloop_core::text::code;
use dualloop_host::services::hook::{self, Agent, Caller, Edit};
use dualloop_host::services::verify::{Options, Progress};
use dualloop_host::{Error, Result};

use super::session::install_signal_handlers;
use super::{repo_here, verify};
use crate::cli::HookCommand;
use crate::exit::Exit;
use crate::term;

pub fn dispatch(command: HookCommand) -> Result<Exit> {
    match command {
        HookCommand::Install { caller, gates } => install(caller, &gates.words()),
        HookCommand::Uninstall { caller: Some(caller) } => uninstall(&[caller]),
        HookCommand::Uninstall { caller: None } => uninstall(&Caller::ALL),
        HookCommand::Run { .. } if hook::is_in_a_slot() => Ok(Exit::Success),
        HookCommand::Run { caller: Caller::PrePush, gates } => {
            Ok(before_push(&verify::options(&gates)).unwrap_or_else(|it| verify::no_verdict(&it)))
        }
        // To an agent's CLI, status 2 would mean "send the agent back with this error".
        HookCommand::Run { caller: Caller::Agent(agent), gates } => {
            let outcome = for_agent(agent, &verify::options(&gates));
            Ok(outcome.inspect_err(|it| _ = term::report_error(it)).unwrap_or(Exit::Failure))
        }
    }
}

fn install(caller: Caller, flags: &[String]) -> Result<Exit> {
    let Edit { file, has_changed } = caller.install(&repo_here()?, flags)?;
    let next = match caller {
        Caller::Agent(agent) => agent.condition(),
        Caller::PrePush => "`git push --no-verify` skips it.",
    };
    let done = if has_changed { "Added the hook to" } else { "The hook is already in" };
    term::info(&format!("{done} {file}.\n{next}"));
    Ok(Exit::Success)
}

fn uninstall(callers: &[Caller]) -> Result<Exit> {
    let (repo, mut has_removed) = (repo_here()?, false);
    for caller in callers {
        if let Edit { file, has_changed: true } = caller.uninstall(&repo)? {
            term::info(&format!("Removed the hook from {file}."));
            has_removed = true;
        }
    }
    if !has_removed {
        term::info("No such hook is installed here.");
    }
    Ok(Exit::Success)
}

fn for_agent(agent: Agent, options: &Options) -> Result<Exit> {
    let progress = Progress { show: &mut |_| {}, signalled: install_signal_handlers()? };
    hook::on_event(agent, &input()?, repo_here()?, options, progress)?.inspect(term::print_json);
    Ok(Exit::Success)
}

fn before_push(options: &Options) -> Result<Exit> {
    for (branch, range) in hook::pushed_changes(&repo_here()?, &input()?)? {
        let report = verify::with_progress(&range, options)?.report;
        if !report.ok {
            term::info_styled(&term::verdict(&report));
            let way_out = "To push it as it is, use `git push --no-verify`";
            term::error(&format!("{} does not pass. {way_out}.", code(&branch)));
            return Ok(Exit::Failure);
        }
        let (verdict, rest) = report.headline();
        term::info(&format!("dualloop: {} {verdict}: {rest}", code(&branch)));
    }
    Ok(Exit::Success)
}

fn input() -> Result<String> {
    std::io::read_to_string(stdin())
        .map_err(|source| Error::Io { action: "read standard input".into(), source })
}
