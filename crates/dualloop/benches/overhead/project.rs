//! A scratch repository with a plan, which is run either by dualloop or by a shell script.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::Result;

pub const SLOTS: usize = 5;

pub struct Project {
    folder: tempfile::TempDir,
    packets: usize,
}

/// The time and memory that the supervisor's own process used.
#[derive(Default)]
pub struct Measured {
    pub seconds: f64,
    pub peak_megabytes: f64,
    pub cpu_seconds: f64,
}

impl Project {
    /// Creates the project. Each packet's worker runs `think`, and then writes one new file.
    pub fn new(files: usize, packets: usize, think: &str) -> Result<Self> {
        let project = Self { folder: tempfile::tempdir()?, packets };
        for number in 0..files {
            let path = format!("repo/src/part{}/file{number}.py", number / 100);
            project.write(&path, &format!("VALUE = {number}\n").repeat(20))?;
        }
        let worker = format!("{think}; echo work > $DUALLOOP_PACKET_ID.txt");
        let settings = format!("agent = 'a'\nslots = {SLOTS}\nagents.a.command = '{worker}'\n");
        project.write("repo/dualloop.toml", &settings)?;
        project.write(
            ".gitconfig",
            "[user]\nname = Bench\nemail = bench@example.com\n[gc]\nauto = 0\n",
        )?;
        let packet = |n| {
            format!(
                "[[packet]]\nid = 'p{n}'\ntask = 'Write'\nfiles = 'p{n}.txt'\nchecks = 'test -s p{n}.txt'\n"
            )
        };
        project.write("plan.toml", &(0..packets).map(packet).collect::<String>())?;
        project.time(
            "sh",
            &["-c", "git init -q && git add -A && git commit -qm start && git repack -adq"],
        )?;
        Ok(project)
    }

    pub fn write(&self, name: &str, text: &str) -> Result<()> {
        let path = self.folder.path().join(name);
        fs::create_dir_all(path.parent().ok_or("no folder")?)?;
        Ok(fs::write(path, text)?)
    }

    pub fn read(&self, name: &str) -> Result<String> {
        Ok(fs::read_to_string(self.folder.path().join(name))?)
    }

    fn repo(&self) -> PathBuf {
        self.folder.path().join("repo")
    }

    pub fn command(&self, program: &str, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(args).current_dir(self.repo()).stdout(Stdio::null()).stderr(Stdio::null());
        command
            .env_clear()
            .env("HOME", self.folder.path())
            .env("PATH", "/usr/local/bin:/usr/bin:/bin");
        command
    }

    /// Runs a command that must succeed, and returns how many seconds it took.
    pub fn time(&self, program: &str, args: &[&str]) -> Result<f64> {
        let began = Instant::now();
        let status = self.command(program, args).status()?;
        if status.success() {
            Ok(began.elapsed().as_secs_f64())
        } else {
            Err(format!("{args:?}: {status}").into())
        }
    }

    pub fn supervised(&self) -> Result<Measured> {
        let began = Instant::now();
        let mut supervisor = self.command(crate::DUALLOOP, &["run", "../plan.toml"]).spawn()?;
        let mut measured = Measured::default();
        while supervisor.try_wait()?.is_none() {
            sample(supervisor.id(), &mut measured);
            std::thread::sleep(Duration::from_millis(10));
        }
        measured.seconds = began.elapsed().as_secs_f64();
        self.check_landed().map(|()| measured)
    }

    /// Does the plan's work with the shell script, and returns how many seconds it took.
    pub fn by_hand(&self) -> Result<f64> {
        self.write("by_hand.sh", include_str!("by_hand.sh"))?;
        let each =
            format!("seq -f p%g 0 {} | xargs -n1 -P{SLOTS} sh ../by_hand.sh", self.packets - 1);
        let seconds = self.time("sh", &["-c", &each])?;
        self.check_landed().map(|()| seconds)
    }

    pub fn check_landed(&self) -> Result<()> {
        match (0..self.packets).find(|n| !self.repo().join(format!("p{n}.txt")).exists()) {
            Some(missing) => Err(format!("packet p{missing} did not land").into()),
            None => Ok(()),
        }
    }
}

/// Reads a process's usage from `/proc`. There is none if it has just exited.
fn sample(pid: u32, measured: &mut Measured) {
    let read = |name| fs::read_to_string(format!("/proc/{pid}/{name}")).unwrap_or_default();
    let (status, stat) = (read("status"), read("stat"));
    let peak =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next());
    if let Some(kilobytes) = peak.and_then(|text| text.parse::<f64>().ok()) {
        measured.peak_megabytes = kilobytes / 1024.0;
    }
    // User and system time, in hundredths of a second.
    let ticks = stat.split(' ').skip(13).take(2).filter_map(|field| field.parse::<f64>().ok());
    measured.cpu_seconds = measured.cpu_seconds.max(ticks.sum::<f64>() / 100.0);
}
