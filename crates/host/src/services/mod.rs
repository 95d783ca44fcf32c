//! The services behind the commands other than a run: `verify` and its hooks, tasks, the daemon,
//! watching, `doctor` and `init`.

pub mod add;
pub mod daemon;
pub mod doctor;
pub mod hook;
pub mod improve;
pub mod init;
pub mod insider;
pub mod steer;
pub mod tasks;
pub mod undo;
pub mod verify;
pub mod watch;
