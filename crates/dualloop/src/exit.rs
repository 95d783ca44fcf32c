//! Exit statuses. Scripts rely on them.

use dualloop_core::run::event::Outcome;
use dualloop_host::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Success = 0,
    /// Something failed, or a limit ended the run.
    Failure = 1,
    /// The input or the set-up is wrong, and nothing was started.
    Invalid = 2,
    /// Nothing failed, but something waits for the user.
    Waiting = 3,
    Stopped = 130,
}

impl Exit {
    /// Each status with its explanation in the manual.
    pub const MEANINGS: [(Self, &str); 5] = [
        (
            Self::Success,
            "Done. For a run: everything landed, and is merged unless you said otherwise.",
        ),
        (Self::Failure, "Something failed, or a limit was reached."),
        (Self::Invalid, "The input or the set-up is wrong."),
        (Self::Waiting, "Nothing failed, but something waits for you."),
        (Self::Stopped, "It was ended by `dualloop stop` or a signal."),
    ];
}

impl From<Outcome> for Exit {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Done => Self::Success,
            Outcome::Failed | Outcome::Limited => Self::Failure,
            Outcome::NotSetUp => Self::Invalid,
            Outcome::Waiting => Self::Waiting,
            Outcome::Stopped => Self::Stopped,
        }
    }
}

impl From<Exit> for std::process::ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

impl From<&Error> for Exit {
    fn from(error: &Error) -> Self {
        match error {
            Error::Cancelled => Self::Stopped,
            error if error.needs_user() => Self::Invalid,
            _ => Self::Failure,
        }
    }
}
