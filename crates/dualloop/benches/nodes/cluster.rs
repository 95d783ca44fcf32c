//! Measures one run on a new NATS server and new nodes, all on loopback.

use std::fs::{self, File};
use std::process::{Child, Command};
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::Result;
use crate::ports::free_port;
use crate::project::Project;
use crate::usage::{Usage, machine_ticks};

const POLL: Duration = Duration::from_millis(20);
const START_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Load {
    pub nodes: usize,
    pub slots_each: usize,
    pub packets: usize,
    /// How many seconds each worker sleeps.
    pub sleep: u32,
    /// Each packet's check. `FILE` stands for the packet's file.
    pub check: &'static str,
}

pub struct Run {
    pub seconds: f64,
    pub supervisor: Usage,
    pub server_seconds: f64,
    pub nodes_seconds: f64,
    pub busy_share: f64,
}

/// A child process, which is killed on drop.
struct Process {
    child: Child,
    log: tempfile::NamedTempFile,
}

impl Process {
    fn start(command: &mut Command) -> Result<Self> {
        let log = tempfile::NamedTempFile::new()?;
        Ok(Self { child: command.stderr(File::create(log.path())?).spawn()?, log })
    }

    fn stderr_text(&self) -> Result<String> {
        Ok(fs::read_to_string(self.log.path())?)
    }

    fn wait_for_stderr(self, phrase: &str) -> Result<Self> {
        let began = Instant::now();
        while !self.stderr_text()?.contains(phrase) {
            if self.usage()?.has_ended || began.elapsed() > START_TIMEOUT {
                return Err(format!("it did not start: {}", self.stderr_text()?).into());
            }
            sleep(POLL);
        }
        Ok(self)
    }

    fn usage(&self) -> Result<Usage> {
        Usage::of(self.child.id())
    }

    /// Waits for the process to exit successfully, and returns its resource usage.
    fn finish(mut self) -> Result<Usage> {
        let mut usage = Usage::default();
        while !usage.has_ended {
            sleep(POLL);
            let now = self.usage()?;
            usage = Usage { peak_megabytes: usage.peak_megabytes.max(now.peak_megabytes), ..now };
        }
        if self.child.wait()?.success() { Ok(usage) } else { Err(self.stderr_text()?.into()) }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Load {
    pub fn run(&self) -> Result<Run> {
        let dualloop = std::env::var("DUALLOOP_BINARY").unwrap_or(crate::DUALLOOP.into());
        // Debian installs servers in /usr/sbin, which is only on root's `PATH`.
        let nats = which::which("nats-server").or(which::which("/usr/sbin/nats-server"));
        let nats = nats.map_err(|_| "this benchmark needs `nats-server`: install it")?;
        let port = free_port().to_string();
        let url = format!("nats://127.0.0.1:{port}");
        let project = self.project(&url)?;
        let flags = ["-js", "-a", "127.0.0.1", "-p", &port, "-sd", "../server"];
        let server = Process::start(&mut project.command(&nats.to_string_lossy(), &flags))?
            .wait_for_stderr("Server is ready")?;
        let homes = tempfile::tempdir()?;
        let start_node = |number| {
            let (name, slots) = (format!("node{number}"), self.slots_each.to_string());
            let home = homes.path().join(&name);
            fs::create_dir(&home)?;
            let flags =
                ["node", "--server", &url, "--name", &name, "--slots", &slots, "--label", "ci"];
            Process::start(
                project.command(&dualloop, &flags).env("HOME", &home).current_dir(&home),
            )?
            .wait_for_stderr("providing")
        };
        let nodes = (0..self.nodes).map(start_node).collect::<Result<Vec<_>>>()?;

        let (began, before) = (Instant::now(), machine_ticks()?);
        let supervisor =
            Process::start(&mut project.command(&dualloop, &["run", "../plan.toml"]))?.finish()?;
        let (seconds, after) = (began.elapsed().as_secs_f64(), machine_ticks()?);
        project.check_landed()?;
        let cpu = |process: &Process| Ok(process.usage()?.seconds_with_children);
        Ok(Run {
            seconds,
            supervisor,
            server_seconds: cpu(&server)?,
            nodes_seconds: nodes.iter().map(cpu).sum::<Result<f64>>()?,
            busy_share: 1.0 - (after.0 - before.0) / (after.1 - before.1),
        })
    }

    fn project(&self, url: &str) -> Result<Project> {
        let project = Project::new(50, self.packets, "true")?;
        let worker = format!("sleep {}; echo work > $DUALLOOP_PACKET_ID.txt", self.sleep);
        let settings = format!(
            "agent = 'a'\nslots = 0\nagents.a.command = '{worker}'\nremote.server = '{url}'\nremote.trusted = 'ci'\n"
        );
        project.write("repo/dualloop.toml", &settings)?;
        project.time("git", &["commit", "-qam", "Use nodes"])?;
        let packet = |n| {
            let check = self.check.replace("FILE", &format!("p{n}.txt"));
            format!(
                "[[packet]]\nid = 'p{n}'\ntask = 'Write'\nfiles = 'p{n}.txt'\nchecks = '{check}'\n"
            )
        };
        project.write("plan.toml", &(0..self.packets).map(packet).collect::<String>())?;
        Ok(project)
    }
}
