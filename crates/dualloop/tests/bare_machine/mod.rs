//! A machine with git, the basic POSIX tools and an empty home, and with no agent.

#[path = "../default_signals/mod.rs"]
mod default_signals;

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

pub const DUALLOOP: &str = env!("CARGO_BIN_EXE_dualloop");

const TOOLS: &[&str] = &["cat", "git", "grep", "sed", "sh", "sleep", "tr"];

pub struct Machine(TempDir);

impl Machine {
    pub fn new() -> Self {
        let machine = Self(TempDir::new().expect("a temporary folder"));
        for folder in ["bin", "home", "tmp", "work"] {
            fs::create_dir(machine.path(folder)).expect(folder);
        }
        for tool in TOOLS {
            symlink(which::which(tool).expect(tool), machine.path("bin").join(tool)).expect(tool);
        }
        machine
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes an executable file, so that it can be a hook or an agent.
    pub fn write(&self, name: &str, text: &str) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().expect(name)).expect(name);
        fs::write(&path, text).expect(name);
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).expect(name);
    }

    /// A command that runs in `work`, and inherits no environment.
    pub fn command(&self, program: &str, args: &[&str]) -> Command {
        default_signals::restore();
        let mut command = Command::new(program);
        command.args(args).current_dir(self.path("work")).env_clear();
        command.env("PATH", self.path("bin")).env("HOME", self.path("home"));
        command.env("TMPDIR", self.path("tmp")).env("GIT_CONFIG_NOSYSTEM", "1");
        command
    }
}

/// Runs the command, asserts its status, and returns its standard error and then its standard
/// output.
pub fn output_of(command: &mut Command, status: i32) -> String {
    let output = command.output().expect("the program starts");
    let text = String::from_utf8_lossy(&[output.stderr, output.stdout].concat()).into_owned();
    assert_eq!(output.status.code(), Some(status), "{text}");
    text
}
