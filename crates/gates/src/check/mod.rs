//! Data types for checks: the suite, a command's output, failures and the result cache.

mod cache;
mod failure;
mod output;
mod suite;

pub(crate) use self::cache::{Cached, Standing};
pub use self::cache::{CheckHistory, CheckKey, Freshness, Prepared};
pub(crate) use self::failure::Cause;
pub use self::failure::Failure;
pub(crate) use self::output::BaseStatus;
pub use self::output::{CommandOutput, Interference, Unverifiable};
pub(crate) use self::suite::Required;
pub use self::suite::{Check, Suite};
