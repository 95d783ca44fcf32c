//! What the commands other than a run need: tasks, the daemon, watching, `doctor` and `init`.

pub mod daemon;
pub mod doctor;
pub mod improve;
pub mod init;
pub mod insider;
pub mod steer;
pub mod tasks;
pub mod watch;
