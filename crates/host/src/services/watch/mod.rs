//! Follows runs from another process, for any length of time.
//!
//! Only reading a diff, or a branch that has moved, starts a process.

mod changes;
mod evidence;
mod follower;
mod past;
mod stamp;
mod tail;

pub use self::changes::{ChangedFile, DiffLines, FileVersions, changed_files, diff_lines};
pub use self::evidence::Evidence;
pub use self::follower::JournalFollower;
pub use self::past::{PastRun, PastRuns};
pub use self::stamp::ChangeStamp;
pub use self::tail::Tail;
