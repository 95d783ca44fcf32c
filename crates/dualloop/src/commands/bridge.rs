//! `bridge`: runs, on the host, the actions that a shared checkout has queued for it.

use std::collections::BTreeSet;
use std::time::Duration;

use dualloop_core::action::{ActionState, End, visible};
use dualloop_core::text::shell_word;
use dualloop_host::features::actions::bridge::{
    Bridge, PollResult, SpooledRequest, Waiting, undeclared,
};
use dualloop_host::store::input;
use dualloop_host::sys::process::TerminalHandover;
use dualloop_host::{Error, Result};

use super::{current_folder, settings_of};
use crate::cli::BridgeArgs;
use crate::exit::Exit;
use crate::term::{self, Styled, Tone, ask};

/// How often to poll. File change events do not cross most shared folders.
const POLL: Duration = Duration::from_millis(500);

pub fn bridge(BridgeArgs { folder, once, approve, reject }: BridgeArgs) -> Result<Exit> {
    let bridge = Bridge::new(&folder.map_or_else(current_folder, Ok)?)?;
    let mut user_settings = settings_of(None)?;
    if let Some(id) = approve.as_ref().or(reject.as_ref()) {
        let round = bridge.poll(&user_settings)?;
        let waiting = round.waiting.iter().find(|waiting| waiting.id == *id).ok_or_else(|| {
            Error::Usage(format!(
                "no request `{id}` waits: it has been answered, or has changed since it was shown. \
                 `dualloop bridge --once` lists those that do."
            ))
        })?;
        let end = if approve.is_some() { bridge.run(waiting) } else { bridge.reject(waiting) };
        return Ok(report(&waiting.spooled, end?.as_ref()));
    }
    let mut bridge_loop =
        BridgeLoop { bridge, can_prompt: !once && ask::is_interactive(), shown: BTreeSet::new() };
    if !once {
        term::info(&format!("Serving {}. Ctrl-C ends the bridge.", bridge_loop.bridge.root()));
    }
    loop {
        let exit = bridge_loop.serve(bridge_loop.bridge.poll(&user_settings)?)?;
        if once {
            if exit == Exit::Success {
                term::info("No request waits.");
            }
            return Ok(exit);
        }
        std::thread::sleep(POLL);
        match input::settings(None) {
            Ok(settings) => user_settings = settings.value,
            Err(error) => bridge_loop.warn(format!("keeping the settings as they were:\n{error}")),
        }
    }
}

struct BridgeLoop {
    bridge: Bridge,
    can_prompt: bool,
    /// The warnings and request ids already shown, so that each is shown once.
    shown: BTreeSet<String>,
}

impl BridgeLoop {
    fn serve(&mut self, PollResult { waiting, recalled, warnings }: PollResult) -> Result<Exit> {
        warnings.into_iter().for_each(|warning| self.warn(warning));
        let mut exits: Vec<_> =
            recalled.iter().map(|(spooled, end)| report(spooled, Some(end))).collect();
        for waiting in &waiting {
            exits.push(self.handle(waiting)?);
        }
        let worst = [Exit::Failure, Exit::Waiting].into_iter().find(|exit| exits.contains(exit));
        Ok(worst.unwrap_or(Exit::Success))
    }

    fn handle(&mut self, waiting: &Waiting) -> Result<Exit> {
        let Waiting { id, spooled, declared } = waiting;
        let is_allowed = declared.as_ref().is_some_and(|action| !action.confirm);
        if !self.shown.insert(id.clone()) && !is_allowed {
            return Ok(Exit::Waiting);
        }
        let command = declared.as_ref().map(|action| &action.command[..]);
        term::print(&term::actions::proposal(
            id,
            &spooled.name,
            &spooled.requested_by,
            command,
            &spooled.input,
        ));
        let choice = match declared {
            _ if is_allowed => Choice::Run,
            Some(_) if self.can_prompt => choose()?,
            _ => Choice::Later,
        };
        match choice {
            Choice::Run => Ok(report(spooled, self.bridge.run(waiting)?.as_ref())),
            Choice::Reject => Ok(report(spooled, self.bridge.reject(waiting)?.as_ref())),
            Choice::Later => {
                let root = shell_word(self.bridge.root());
                let step = |flag| format!("  dualloop bridge {root} --{flag} {id}\n");
                let mut text = match declared {
                    Some(_) => Styled::new(Tone::Strong, &step("approve")),
                    None => {
                        Styled::new(Tone::Attention, &format!("  {}\n", undeclared(&spooled.name)))
                    }
                };
                term::print(text.add(Tone::Strong, &step("reject")));
                Ok(Exit::Waiting)
            }
        }
    }

    fn warn(&mut self, warning: String) {
        if self.shown.insert(warning.clone()) {
            term::warning(&warning);
        }
    }
}

#[derive(Clone, Copy)]
enum Choice {
    Later,
    Run,
    Reject,
}

fn choose() -> Result<Choice> {
    let options = [(Choice::Later, "not now"), (Choice::Run, "run"), (Choice::Reject, "reject")];
    // Input typed before the request was shown must not count as an answer.
    TerminalHandover::discard_typeahead();
    let chosen = ask::select("Run this action?", &options.map(|(_, label)| label.to_owned()), 0)?;
    Ok(options[chosen].0)
}

fn report(spooled: &SpooledRequest, end: Option<&End>) -> Exit {
    let name = visible(&spooled.name);
    let Some(End { state, reason, output }) = end else {
        term::info(&format!("{name} was withdrawn, or another bridge took it."));
        return Exit::Success;
    };
    term::print(&term::actions::state_and_output(
        &name,
        *state,
        reason.as_deref(),
        output.as_deref(),
    ));
    if *state == ActionState::Failed { Exit::Failure } else { Exit::Success }
}
