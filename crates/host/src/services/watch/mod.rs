//! Looking on at runs from another process, for as long as one likes.
//!
//! Nothing here starts a process.

mod evidence;
mod onlooker;
mod past;
mod pulse;
mod tail;

pub use self::evidence::Evidence;
pub use self::onlooker::Onlooker;
pub use self::past::{PastRun, PastRuns};
pub use self::pulse::Pulse;
pub use self::tail::Tail;
