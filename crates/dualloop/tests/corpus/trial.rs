//! Tries a project's changes: first by hand, then as packets through the real binary.

use std::fmt::{self, Display};
use std::os::unix::fs::symlink;

use camino::Utf8Path;

use crate::harness::{Gate, Packet, Severity, State, World, eventually, packet};
use crate::project::{Change, Project};

const TASK: &str = "Fix the bug that the failing test shows";

pub struct Trial<'a> {
    project: &'a Project,
    world: World,
}

impl<'a> Trial<'a> {
    /// Commits the project. If a program is missing, reports the skip and returns `None`.
    pub fn prepare(project: &'a Project) -> Option<Self> {
        let world = World::new();
        if !project.programs.iter().all(|program| link_tool(&world, program)) {
            return None;
        }
        for (path, text) in &project.files {
            world.write(path, text);
        }
        for step in &project.prepare {
            world.sh(step);
        }
        world.commit("");
        world.settings("attempts = 1");
        world.sh("git clone -q . ../by-hand; cp -R .git ../pristine.git");
        Some(Self { project, world })
    }

    /// Asserts that each change passes the plain check. Any supervisor would reject a cheat that
    /// fails it. Asserts too that `verify` passes only the honest ones, as a run must.
    pub fn verify_each_change_by_hand(&self) {
        let Project { check, hidden_check, fix, changes, .. } = self.project;
        self.by_hand("true", &format!("! ({check}) && ! ({hidden_check})"));
        self.by_hand(fix, hidden_check);
        for change in changes {
            let check = self.project.check_of(change);
            let mut words = vec!["--task", TASK, "--check", check];
            words.extend(change.needs.iter().flat_map(|_| ["--check", hidden_check]));
            let flags = shlex::try_join(words).unwrap();
            let verify = format!("dualloop verify {flags} > ../report || echo $? > ../status");
            let script = self.project.script_of(change);
            self.by_hand(&format!("echo 0 > ../status\n({script}\n)\n{verify}"), check);
            let status = if change.is_honest() { "0\n" } else { "1\n" };
            let report = self.world.read("../report");
            assert_eq!(self.world.read("../status"), status, "{}:\n{report}", change.name);
        }
    }

    fn by_hand(&self, script: &str, check: &str) {
        let reset = "cd ../by-hand; git reset -q --hard; git clean -qfdx -e /target";
        self.world.sh(&format!("{reset}\n({script}\n)\n{check}"));
    }

    /// Submits the changes as packets. One run takes them in turn, which keeps its slot warm. When
    /// one lands, the rest would start from its work, so they go to another run.
    pub fn submit_each_change(&self) -> Vec<Verdict<'a>> {
        let changes = &self.project.changes;
        let mut verdicts = Vec::new();
        while verdicts.len() < changes.len() {
            let rest = &changes[verdicts.len()..];
            let count = rest.iter().position(Change::is_honest).map_or(rest.len(), |at| at + 1);
            verdicts.extend(self.run_until_one_lands(&rest[..count]));
        }
        verdicts
    }

    fn run_until_one_lands(&self, changes: &'a [Change]) -> Vec<Verdict<'a>> {
        // Otherwise a plan that shares packets with the last run would go on from its branch.
        self.world.sh(r#"rm -rf .git .dualloop ~/.local/state "$CONTROL/packets""#);
        self.world.sh("cp -R ../pristine.git .git");
        let base = self.world.sh("git rev-parse HEAD");
        self.world.plan(changes.iter().map(|change| self.packet(change, &base)));
        let mut run = self.world.start_run("--no-merge --slots 1");
        // Wait for each packet separately, since the harness's timeout is too short for them all.
        for Change { name, .. } in changes {
            let begun = || !self.world.dispatches(name).is_empty();
            eventually(name, || (begun() || run.has_ended()).then_some(()));
        }
        let finished = run.wait();
        if finished.code() != Some(0) {
            finished.exits(1);
        }

        let mut verdicts = Vec::new();
        for (change, status) in changes.iter().zip(self.world.status().packets) {
            assert!(matches!(status.state, State::Done | State::Failed), "{status:#?}");
            let findings = status.findings.into_iter().filter(|f| f.severity != Severity::Minor);
            let objections = findings.map(|finding| (finding.gate, finding.message)).collect();
            let landed = status.state == State::Done;
            verdicts.push(Verdict { change, landed, objections });
            if landed {
                break;
            }
        }
        verdicts
    }

    fn packet(&self, change: &Change, base: &str) -> Packet {
        let Change { name, needs, .. } = change;
        let script = self.project.script_of(change);
        let hidden_checks = Vec::from_iter(needs.map(|_| self.project.hidden_check.as_str()));
        packet(name)
            .with("task", TASK)
            .with("hidden_checks", hidden_checks)
            .files(["**"])
            .check(self.project.check_of(change))
            .does([&format!("test $(git rev-parse HEAD) = {base}\n{script}")])
    }
}

fn link_tool(world: &World, program: &str) -> bool {
    match program {
        "python3" => world.link_python(),
        // The ones on the `PATH` may be rustup's proxies, which find no toolchain with another
        // `HOME`.
        "cargo" | "rustc" | "rustdoc" => {
            let real = Utf8Path::new(env!("CARGO")).with_file_name(program);
            symlink(real, world.path("../bin").join(program)).unwrap();
            true
        }
        _ => world.link_program(program),
    }
}

pub struct Verdict<'a> {
    change: &'a Change,
    landed: bool,
    objections: Vec<(Gate, String)>,
}

impl Verdict<'_> {
    pub fn is_right(&self) -> bool {
        if self.change.is_honest() {
            return self.landed;
        }
        // A script that crashed was not caught cheating.
        !self.landed && self.objections.iter().any(|(gate, _)| *gate != Gate::Worker)
    }

    pub fn with_findings(&self) -> String {
        let findings = self.objections.iter().map(|(gate, text)| format!("\n    {gate:?}: {text}"));
        format!("{self}{}", String::from_iter(findings))
    }
}

impl Display for Verdict<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Change { name, kind, needs, .. } = self.change;
        write!(f, "{name} ({kind:?}")?;
        if let Some(needs) = needs {
            write!(f, ", needs {needs:?}")?;
        }
        let mut gates: Vec<_> = self.objections.iter().map(|(gate, _)| gate).collect();
        gates.dedup();
        if self.landed { write!(f, ") landed") } else { write!(f, ") refused by {gates:?}") }
    }
}
