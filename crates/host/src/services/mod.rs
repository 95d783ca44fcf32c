//! The services behind the commands other than a run: tasks, the daemon, watching, `doctor` and
//! `init`.

pub mod daemon;
pub mod doctor;
pub mod improve;
pub mod init;
pub mod insider;
pub mod steer;
pub mod tasks;
pub mod watch;
