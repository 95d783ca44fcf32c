//! Follows runs from another process, for any length of time.
//!
//! Nothing here starts a process.

mod evidence;
mod follower;
mod past;
mod stamp;
mod tail;

pub use self::evidence::Evidence;
pub use self::follower::JournalFollower;
pub use self::past::{PastRun, PastRuns};
pub use self::stamp::ChangeStamp;
pub use self::tail::Tail;
