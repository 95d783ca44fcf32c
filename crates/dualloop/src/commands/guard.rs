//! Refuses the commands that a worker or a check may not run on the repository that it works for.

use dualloop_host::Result;
use dualloop_host::services::insider::{self, Privilege};

use super::current_folder;
use crate::cli::{BridgeArgs, Command, HookCommand, LessonsArgs, PlanArgs, TaskCommand};

pub fn refuse_insiders(command: &Command) -> Result<()> {
    let Some(privilege) = required_privilege(command) else { return Ok(()) };
    if let Command::Bridge(BridgeArgs { folder: Some(folder), .. }) = command {
        return insider::refuse(privilege, folder);
    }
    current_folder().map_or(Ok(()), |folder| insider::refuse(privilege, &folder))
}

/// The privilege that a command needs. `None` if it is read-only, or unrelated to this repository's
/// runs.
fn required_privilege(command: &Command) -> Option<Privilege> {
    match command {
        Command::Check { .. }
        | Command::Completions { .. }
        | Command::Demo { .. }
        | Command::Diff { .. }
        | Command::Doctor { checks: false, .. }
        | Command::Hook { command: HookCommand::Run { .. } }
        | Command::Lessons(LessonsArgs { command: None, .. })
        | Command::Log(_)
        | Command::Man { .. }
        | Command::Models { .. }
        | Command::Node(_)
        | Command::Plan(PlanArgs { as_is: true, .. })
        | Command::Schema { .. }
        | Command::Show { .. }
        | Command::Skill(_)
        | Command::Status { .. }
        | Command::Task {
            command:
                TaskCommand::History { .. } | TaskCommand::List { .. } | TaskCommand::Next { .. },
        } => None,
        Command::Ask(_)
        | Command::Clean
        | Command::Doctor { checks: true, .. }
        | Command::Daemon { .. }
        | Command::Delegate(_)
        | Command::Hook { .. }
        | Command::Verify(_)
        | Command::Improve(_)
        | Command::Init { .. }
        | Command::Lessons(_)
        | Command::Plan(_)
        | Command::Run { .. }
        | Command::Task { command: TaskCommand::Run { .. } } => Some(Privilege::Work),
        Command::Add(_)
        | Command::Answer(_)
        | Command::Discard(_)
        | Command::Drop(_)
        | Command::Feed
        | Command::Follow { .. }
        | Command::Merge { .. }
        | Command::Revise { .. }
        | Command::Undo(_)
        | Command::Mcp
        | Command::Resume { .. }
        | Command::Retry { .. }
        | Command::Stop(_)
        | Command::Ui(_) => Some(Privilege::Runs),
        Command::Approve { .. } | Command::Bridge(_) | Command::Reject { .. } => {
            Some(Privilege::Actions)
        }
    }
}
