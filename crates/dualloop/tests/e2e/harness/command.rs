//! Runs shell lines in the user's checkout, with nothing of this machine's environment.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};

use camino::Utf8PathBuf;
use rustix::process::{Pid, Signal, kill_process};

use super::{TIMEOUT, World, assert_mentions, eventually, within};

impl World {
    /// `dualloop run` on the world's plan.
    #[track_caller]
    pub fn run(&self, flags: &str) -> Finished {
        self.start_run(flags).wait()
    }

    pub fn start_run(&self, flags: &str) -> Running {
        self.start(&format!("run ../plan.toml {flags}"))
    }

    #[track_caller]
    pub fn dualloop(&self, arguments: &str) -> Finished {
        self.start(arguments).wait()
    }

    pub fn start(&self, arguments: &str) -> Running {
        self.spawn(&format!("exec dualloop {arguments}"))
    }

    /// The trimmed output of a script that must succeed.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.spawn(script).wait().exits(0).stdout.trim_end().to_owned()
    }

    pub fn spawn(&self, script: &str) -> Running {
        super::default_signals::restore();
        let root = self.root();
        let number = self.commands_started.replace(self.commands_started.get() + 1);
        // Files, since a pipe would stay open as long as any process that inherited it.
        let output = root.join("output").join(number.to_string());
        let child = Command::new(root.join("bin/sh"))
            .args(["-ec", script])
            .current_dir(self.path(""))
            .env_clear()
            .env("PATH", root.join("bin"))
            .env("HOME", root.join("home"))
            .env("TMPDIR", root.join("tmp"))
            .env("CONTROL", root.join("control"))
            .env("GIT_CEILING_DIRECTORIES", root)
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("TZ", "UTC")
            .process_group(0)
            .stdin(Stdio::null())
            .stdout(File::create(output.with_extension("out")).unwrap())
            .stderr(File::create(output.with_extension("err")).unwrap())
            .spawn()
            .unwrap();
        Running { child, script: script.to_owned(), output }
    }
}

/// A command that was started. Dropping it kills it.
#[must_use]
pub struct Running {
    child: Child,
    script: String,
    output: Utf8PathBuf,
}

impl Running {
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Waits for `phrase` on the command's standard error.
    #[track_caller]
    pub fn await_stderr(&self, phrase: &str) {
        let said = || fs::read_to_string(self.output.with_extension("err")).unwrap_or_default();
        let heard = within(TIMEOUT, || said().contains(phrase).then_some(()));
        assert!(heard.is_some(), "`{}` never said {phrase:?}:\n{}", self.script, said());
    }

    /// Waits for a whole line of standard output that contains `phrase`, and returns it.
    #[track_caller]
    pub fn await_line(&self, phrase: &str) -> String {
        eventually(&format!("`{}` to print {phrase:?}", self.script), || {
            let printed = fs::read_to_string(self.output.with_extension("out")).ok()?;
            let mut lines =
                printed.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n'));
            lines.find(|line| line.contains(phrase)).map(str::to_owned)
        })
    }

    /// Kills it as a crash would: it cannot clean up, and its workers keep running.
    pub fn kill(self) {
        drop(self);
    }

    #[track_caller]
    pub fn wait(mut self) -> Finished {
        let what = format!("the end of `{}`", self.script);
        let status = eventually(&what, || self.child.try_wait().unwrap());
        let read = |stream| {
            let bytes = fs::read(self.output.with_extension(stream)).unwrap();
            String::from_utf8_lossy(&bytes).into_owned()
        };
        Finished { script: self.script.clone(), status, stdout: read("out"), stderr: read("err") }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // Neither does anything to a child that has been waited for.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[must_use = "say how it exits"]
pub struct Finished {
    script: String,
    status: ExitStatus,
    stdout: String,
    stderr: String,
}

impl Finished {
    #[track_caller]
    pub fn exits(self, code: i32) -> Output {
        let Self { script, status, stdout, stderr } = self;
        assert_eq!(status.code(), Some(code), "`{script}` ended with {status}:\n{stderr}{stdout}");
        Output { stdout, stderr }
    }
}

pub struct Output {
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Asserts that each phrase is on standard output or standard error.
    #[track_caller]
    pub fn says(self, phrases: &[&str]) -> Self {
        assert_mentions(&format!("{}{}", self.stderr, self.stdout), phrases);
        self
    }
}

impl Running {
    /// Signals its process group, as a terminal does. It may have ended already.
    pub fn signal_group(&self, signal: Signal) {
        let _ = rustix::process::kill_process_group(Pid::from_child(&self.child), signal);
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }
}

impl Finished {
    /// The exit code, or `None` if a signal killed it.
    pub fn code(&self) -> Option<i32> {
        self.status.code()
    }
}

impl World {
    /// Runs the plan, and the user's script once `working` is announced. Then announces `go`.
    #[track_caller]
    pub fn run_while(&self, script: &str) -> Finished {
        let run = self.start_run("");
        self.await_event("working");
        self.sh(script);
        self.announce("go");
        run.wait()
    }
}
