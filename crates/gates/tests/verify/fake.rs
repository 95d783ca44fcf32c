//! A [`CheckRunner`] whose commits are maps, and whose commands are these:
//!
//! - `tap` has a test for each file in `tests/`, which passes if `code` holds that file's text.
//! - `has FILE` and `lacks FILE` look for a file, and print no report.
//! - `flaky` fails the first time that it runs on each commit with a file named `race`.
//! - `ping` fails while the service is down.
//! - `lint FILE` refuses `except:`, unless the line has `noqa` or any file names `E722`.
//! - `format` passes, and rewrites `code` if that holds a tab.
//!
//! `setup` fails on a commit with a file named `bad-manifest`, or while the service is down.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::DerefMut;
use std::time::Duration;

use dualloop_core::base::exit::Exit;
use dualloop_core::base::id::ObjectId;
use dualloop_core::base::path::RepoPath;
use dualloop_core::config::Settings;
use dualloop_gates::change::{Blob, Entry, Repository, Version};
use dualloop_gates::check::{
    Check, CheckHistory, CheckKey, CommandOutput, Freshness, Prepared, Unverifiable,
};
use dualloop_gates::secrets::Secret;
use dualloop_gates::{Change, CheckRunner, Place, Purpose, Report, Requirements, verify};

type Files = BTreeMap<String, String>;
type FakeResult<T> = Result<T, Unverifiable>;

#[derive(Default)]
pub struct Fake {
    pub is_service_down: bool,
    pub has_setup_commands: bool,
    pub conditions: String,
    pub stored: BTreeMap<CheckKey, CommandOutput>,
    /// Each command that ran, with its commit.
    pub runs: Vec<(ObjectId, String)>,
    pub kept: Vec<ObjectId>,
    pub notices: Vec<String>,
    commits: BTreeMap<ObjectId, Files>,
    blobs: BTreeMap<ObjectId, String>,
    /// The commit in the slot, and the one in the clean checkout.
    prepared: [Option<ObjectId>; 2],
    clean: Option<Prepared>,
    history: CheckHistory,
}

/// The requirements of a project with these keys under `[project]`.
pub fn project(keys: &str, purpose: Purpose) -> Requirements {
    let settings = Settings::parse(&[("settings", &format!("[project]\n{keys}"))]).unwrap();
    Requirements::of_project(&settings.value, purpose)
}

pub fn messages(report: &Report) -> String {
    report.findings.iter().map(|it| format!("{}: {}\n", it.gate, it.message)).collect()
}

fn id(number: usize) -> ObjectId {
    ObjectId::parse(&format!("{:040x}", number + 1)).unwrap()
}

fn output(command: &str, passes: bool, text: String) -> CommandOutput {
    CommandOutput::new(command, Exit::Code((!passes).into()), Duration::ZERO, text, "")
}

impl Fake {
    pub fn root(&mut self, files: &[(&str, &str)]) -> ObjectId {
        self.add(Files::new(), files)
    }

    /// A commit on that parent. An empty text deletes a file.
    pub fn commit(&mut self, parent: &ObjectId, edits: &[(&str, &str)]) -> ObjectId {
        self.add(self.commits[parent].clone(), edits)
    }

    fn add(&mut self, mut files: Files, edits: &[(&str, &str)]) -> ObjectId {
        files.extend(edits.iter().map(|(path, text)| (path.to_string(), text.to_string())));
        files.retain(|_, text| !text.is_empty());
        let commit = id(self.commits.len());
        self.commits.insert(commit.clone(), files);
        commit
    }

    /// Verifies these edits to `base`.
    pub fn verify(
        &mut self,
        base: &ObjectId,
        edits: &[(&str, &str)],
        requirements: &Requirements,
    ) -> FakeResult<Report> {
        let commit = self.commit(base, edits);
        self.prepared[Place::Slot as usize] = Some(commit.clone());
        verify(&Change::new(base, &commit), requirements, self)
    }

    fn blob(&mut self, text: Option<&String>) -> Option<Blob> {
        let text = text?;
        let known = self.blobs.iter().find(|(_, known)| *known == text).map(|(id, _)| id.clone());
        let id = known.unwrap_or_else(|| id(self.blobs.len()));
        self.blobs.insert(id.clone(), text.clone());
        Some(Blob { id, size: Some(text.len() as u64) })
    }

    fn tap(files: &Files) -> CommandOutput {
        let tests =
            files.iter().filter_map(|(path, text)| Some((path.strip_prefix("tests/")?, text)));
        let tests: Vec<_> =
            tests.map(|(name, text)| (name, files["code"].contains(text))).collect();
        let line = |((name, passes), number): (&(&str, bool), usize)| {
            format!("{}ok {number} - {name}\n", if *passes { "" } else { "not " })
        };
        let lines: String = tests.iter().zip(1..).map(line).collect();
        output(
            "tap",
            tests.iter().all(|it| it.1),
            format!("TAP version 13\n1..{}\n{lines}", tests.len()),
        )
    }
}

impl Repository for Fake {
    type Error = Unverifiable;

    fn entries(&mut self, base: &ObjectId, commit: &ObjectId) -> FakeResult<Vec<Entry>> {
        let [old, new] = [base, commit].map(|it| self.commits[it].clone());
        let paths: BTreeSet<_> =
            old.keys().chain(new.keys()).filter(|it| old.get(*it) != new.get(*it)).collect();
        let entry = |path: &String| Entry {
            path: RepoPath::from_git(path),
            old: self.blob(old.get(path)),
            new: self.blob(new.get(path)),
        };
        Ok(paths.into_iter().map(entry).collect())
    }

    fn read(&mut self, blob: &ObjectId) -> FakeResult<Vec<u8>> {
        Ok(self.blobs[blob].clone().into_bytes())
    }

    fn read_start(&mut self, blob: &ObjectId) -> FakeResult<Vec<u8>> {
        self.read(blob)
    }

    fn exists(&mut self, commit: &ObjectId, path: &str) -> FakeResult<bool> {
        Ok(path.is_empty() || self.commits[commit].contains_key(path))
    }

    fn text(&mut self, commit: &ObjectId, path: &RepoPath) -> FakeResult<Option<String>> {
        Ok(self.commits[commit].get(path.as_str()).cloned())
    }

    fn paths(&mut self, commit: &ObjectId) -> FakeResult<Vec<RepoPath>> {
        self.files_with(commit, &[""], &[])
    }

    fn files_with(
        &mut self,
        commit: &ObjectId,
        needles: &[&str],
        in_path: &[&str],
    ) -> FakeResult<Vec<RepoPath>> {
        let is_searched =
            |path: &str| in_path.is_empty() || in_path.iter().any(|it| path.contains(it));
        let files = self.commits[commit].iter().filter(|(path, _)| is_searched(path));
        let found = files.filter(|(_, text)| needles.iter().any(|needle| text.contains(needle)));
        Ok(found.map(|(path, _)| RepoPath::from_git(path)).collect())
    }

    fn mix(&mut self, change: &Change, versions: &[Version]) -> FakeResult<Option<ObjectId>> {
        let mut files = self.commits[&change.commit].clone();
        for (entry, version) in self.entries(&change.base, &change.commit)?.iter().zip(versions) {
            let text = match version {
                Version::New => continue,
                Version::Old => {
                    entry.old.as_ref().map(|it| self.blobs[&it.id].clone()).unwrap_or_default()
                }
                Version::Mixed(text) => text.clone(),
            };
            files.insert(entry.path.to_string(), text);
        }
        Ok(Some(self.add(files, &[])))
    }

    fn added_secrets(&mut self, _: &Change) -> FakeResult<Vec<(RepoPath, Secret)>> {
        Ok(Vec::new())
    }
}

impl CheckRunner for Fake {
    fn prepare(
        &mut self,
        place: Place,
        commit: &ObjectId,
        _: Freshness,
    ) -> FakeResult<Option<CommandOutput>> {
        self.prepared[place as usize] = Some(commit.clone());
        let fails = self.is_service_down || self.commits[commit].contains_key("bad-manifest");
        Ok((self.has_setup_commands && fails).then(|| output("install", false, String::new())))
    }

    fn has_set_up(&mut self, _: Place, _: &ObjectId) -> FakeResult<bool> {
        Ok(true)
    }

    fn run(&mut self, place: Place, command: &str) -> FakeResult<CommandOutput> {
        let run = (self.prepared[place as usize].clone().unwrap(), command.to_owned());
        let (files, is_repeat) = (&self.commits[&run.0], self.runs.contains(&run));
        self.runs.push(run);
        let passes = match command.split_once(' ').unwrap_or((command, "")) {
            ("tap", _) => return Ok(Self::tap(files)),
            ("has", path) => files.contains_key(path),
            ("lacks", path) => !files.contains_key(path),
            ("flaky", _) => is_repeat || !files.contains_key("race"),
            ("ping", _) => !self.is_service_down,
            ("format", _) => true,
            ("lint", path) => {
                let is_off = files.values().any(|text| text.contains("E722"));
                is_off
                    || files[path].lines().all(|it| !it.contains("except:") || it.contains("noqa"))
            }
            _ => panic!("there is no command `{command}`"),
        };
        let mut output = output(command, passes, String::new());
        output.rewritten.extend(
            (command == "format" && files["code"].contains('\t'))
                .then(|| RepoPath::from_git("code")),
        );
        Ok(output)
    }

    fn forget_set_up(&mut self) -> FakeResult<()> {
        Ok(())
    }

    fn keep_build_output(&mut self, commit: &ObjectId, _: Freshness) -> FakeResult<()> {
        self.kept.push(commit.clone());
        Ok(())
    }

    fn target(&self) -> Option<ObjectId> {
        None
    }

    fn key(&mut self, commit: &ObjectId, check: &Check) -> FakeResult<CheckKey> {
        let (tree, check, conditions) = (commit.clone(), check.clone(), self.conditions.clone());
        Ok(CheckKey { tree, check, real_commands: String::new(), target: None, conditions })
    }

    fn history(&mut self) -> impl DerefMut<Target = CheckHistory> {
        &mut self.history
    }

    fn prepared(&mut self) -> Option<&mut Option<Prepared>> {
        Some(&mut self.clean)
    }

    fn stored_pass(&mut self, key: &CheckKey) -> Option<CommandOutput> {
        self.stored.get(key).cloned()
    }

    fn store_pass(&mut self, key: &CheckKey, output: Option<&CommandOutput>) {
        self.stored.remove(key);
        self.stored.extend(output.map(|output| (key.clone(), output.clone())));
    }

    fn notice(&mut self, notice: String) {
        self.notices.push(notice);
    }
}
