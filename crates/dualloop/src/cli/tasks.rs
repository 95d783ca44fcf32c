//! The arguments of what runs unattended: tasks, the daemon and the bridge.

use camino::Utf8PathBuf;
use clap::{Args, Subcommand};

#[derive(Subcommand)]
pub enum TaskCommand {
    /// Execute a task once, now
    #[command(after_help = "Example:\n  dualloop task run daily-report --force")]
    Run {
        /// The task's name
        name: String,
        /// Run it regardless of `once_per` and `skip_if`
        #[arg(long)]
        force: bool,
        /// The daemon's settings, in place of those in the files
        #[arg(long = "frozen", hide = true)]
        snapshot: Option<Utf8PathBuf>,
    },
    /// List the tasks, how each last went, and when it is due
    #[command(after_help = "Example:\n  dualloop task list --json")]
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Show a task's executions and missed firings, oldest first
    #[command(after_help = "Example:\n  dualloop task history daily-report --missed")]
    History {
        /// The task's name
        name: String,
        /// Show only the firings that were missed
        #[arg(long)]
        missed: bool,
        /// Print JSON: the executions, or with --missed the missed firings
        #[arg(long)]
        json: bool,
    },
    /// Print the times at which a task is due
    #[command(
        after_help = "Example:\n  dualloop task next daily-report --from 2027-03-27 --count 3"
    )]
    Next {
        /// The task's name
        name: String,
        /// Start after this time, in place of now. Without an offset it is in the task's zone
        #[arg(long, value_name = "TIME")]
        from: Option<String>,
        /// How many to print
        #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=100_000))]
        count: u32,
    },
}

#[derive(Subcommand)]
pub enum DaemonCommand {
    /// Write a systemd user unit or a launchd agent that runs this checkout's daemon
    #[command(after_help = "Example:\n  dualloop daemon install --print")]
    Install {
        /// Print the file, and write nothing
        #[arg(long)]
        print: bool,
        /// The service manager [default: launchd on macOS, or else systemd]
        #[arg(long, default_value = NATIVE_MANAGER, hide_default_value = true)]
        manager: ServiceManager,
    },
    /// Remove what `install` wrote
    #[command(after_help = "Example:\n  dualloop daemon uninstall")]
    Uninstall {
        /// The service manager [default: launchd on macOS, or else systemd]
        #[arg(long, default_value = NATIVE_MANAGER, hide_default_value = true)]
        manager: ServiceManager,
    },
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum ServiceManager {
    Systemd,
    Launchd,
}

const NATIVE_MANAGER: &str = if cfg!(target_os = "macos") { "launchd" } else { "systemd" };

#[derive(Args)]
pub struct BridgeArgs {
    /// The shared checkout. The default is the one that you are in
    pub folder: Option<Utf8PathBuf>,
    /// Run the requests that need no approval, list the rest with their ids, and exit
    #[arg(long, group = "mode")]
    pub once: bool,
    /// Run the request that was listed with this id, and exit
    #[arg(long, value_name = "ID", group = "mode")]
    pub approve: Option<String>,
    /// Refuse the request that was listed with this id, and exit
    #[arg(long, value_name = "ID", group = "mode")]
    pub reject: Option<String>,
}
