//! Provides what a checkout needs beyond its commit: copied files, and what `setup` makes. None of
//! it belongs to a packet, so none of it is ever committed.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use dualloop_core::base::finding::{Finding, Gate, Severity};
use dualloop_core::base::id::{ObjectId, digest};
use dualloop_core::base::path::RepoPath;
use dualloop_core::base::scope::Scope;
use dualloop_core::config::Settings;
use dualloop_core::text::{code, list_some};
use dualloop_gates::check::CommandOutput;
use serde::{Deserialize, Serialize};

use super::by_products::ByProducts;
use super::confine::{RealFolders, private_dotenv_files};
use super::copies::{Copied, Originals, Version};
use super::environment::Environment;
use super::instructions::Replaced;
use super::leftovers::Built;
use super::python::Python;
use super::setup::Installed;
use super::{Checkout, Refs, StandIn, neighbours};
use crate::git::Repo;
use crate::sandbox::Sandbox;
use crate::store::activity::Reporter;
use crate::store::layout::Layout;
use crate::sys::error::Result;
use crate::sys::files;
use crate::sys::process::Cancel;
use crate::sys::sync::locked;

const NOTES: &str = "provisioned.json";

/// The configuration and state that all of a session's checkouts share.
pub(crate) struct CheckoutConfig {
    pub(super) stand_in: Arc<StandIn>,
    pub(super) environment: Environment,
    pub(super) python: Python,
    pub(super) check_timeout: Duration,
    /// Cancels the commands that run in clean checkouts.
    pub(crate) cancel: Cancel,
    pub(crate) cancel_slots: Cancel,
    pub(super) sandbox: Sandbox,
    pub(super) real: RealFolders,
    /// The user's `.env` files that checkouts do not get.
    pub(crate) dotenv: Vec<RepoPath>,
    pub(super) setup: Vec<String>,
    pub(super) originals: Originals,
    /// The user's commit on which the run's work is based.
    base: Mutex<Option<ObjectId>>,
    pub(crate) by_products: Mutex<ByProducts>,
    /// The commands that run pytest with no terminal report, for which it refuses our option.
    pub(super) terse_commands: Mutex<BTreeSet<String>>,
    pub(crate) reporter: Arc<Reporter>,
}

impl CheckoutConfig {
    /// Hides the refs that are not in the history of `commit`. A later tag or branch would lead a
    /// worker to the finished work.
    pub(crate) fn hide_refs_after(&mut self, repo: &Repo, commit: &ObjectId) -> Result<()> {
        Arc::make_mut(&mut self.stand_in).copy_refs(repo, Some(commit), &Refs::new())
    }

    /// Adds `refs` to those that checkouts show. A node needs this, since its mirror has no
    /// branches.
    pub(crate) fn show_refs(&mut self, repo: &Repo, refs: &Refs) -> Result<()> {
        Arc::make_mut(&mut self.stand_in).copy_refs(repo, None, refs)
    }

    pub(crate) fn base(&self) -> Option<ObjectId> {
        locked(&self.base).clone()
    }

    pub(crate) fn move_base(&self, base: &ObjectId) {
        *locked(&self.base) = Some(base.clone());
    }

    pub(crate) fn new(
        repo: &Repo,
        layout: &Layout,
        settings: &Settings,
        branch: &str,
        cancel: Cancel,
    ) -> Result<Self> {
        let setup = settings.project.setup.clone();
        let python = Python::find(repo)?;
        let originals = Originals::find(repo, &settings.project.copy)?;
        let dotenv = private_dotenv_files(repo, &originals)?;
        neighbours::link(repo, layout)?;
        Ok(Self {
            stand_in: Arc::new(StandIn::new(repo, branch)?),
            environment: Environment::new(repo, &python, settings)?,
            python,
            check_timeout: settings.check_timeout,
            cancel,
            cancel_slots: Cancel::default(),
            sandbox: Sandbox::new(repo, layout, settings, &dotenv),
            real: RealFolders::of(layout),
            dotenv,
            setup,
            originals,
            base: Mutex::default(),
            by_products: Mutex::default(),
            terse_commands: Mutex::default(),
            reporter: Arc::default(),
        })
    }

    /// Fails if checks would test a tree other than their own, or would lack a required sandbox.
    /// Warns of lesser problems.
    pub(crate) fn validate(&self) -> Result<()> {
        self.sandbox.validate()?.into_iter().for_each(|warning| self.notice(warning));
        if !self.originals.include_a_virtualenv() {
            self.python.validate(&self.setup)?.into_iter().for_each(|warning| self.notice(warning));
        }
        Ok(())
    }

    pub(crate) fn is_copied(&self, path: &RepoPath) -> bool {
        self.originals.contains(path)
    }

    pub(crate) fn copied(&self) -> impl Iterator<Item = &RepoPath> {
        self.originals.paths.iter()
    }

    pub(crate) fn notice(&self, notice: String) {
        self.reporter.notice(notice);
    }

    /// A digest that changes whenever one of the user's `copy` files does.
    pub(crate) fn copies_digest(&self, repo: &Repo) -> String {
        let version = |path: &RepoPath| Version::of_original(&repo.root().join(path.as_str()));
        digest(format!("{:?}", Vec::from_iter(self.copied().map(|path| (path, version(path))))))
    }
}

/// What has been copied, installed and built in one checkout. It is stored on disk, since a worker
/// may outlive this session.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Provisioned {
    pub(super) copies: BTreeMap<RepoPath, Copied>,
    pub(super) installed: Installed,
    #[serde(default)]
    pub(super) built: Built,
    #[serde(default)]
    pub(super) replaced: Vec<Replaced>,
    /// Whether its caches were overlays. `None` if it used the user's own.
    #[serde(default)]
    has_overlays: Option<bool>,
}

impl Provisioned {
    pub(super) fn load(private: &Utf8Path) -> Self {
        let notes = fs::read(private.join(NOTES)).unwrap_or_default();
        serde_json::from_slice(&notes).unwrap_or_default()
    }

    /// The arguments that make `git clean` keep what `setup` made. A copy that it removes is made
    /// again.
    pub(super) fn keep_patterns(&self) -> impl Iterator<Item = String> {
        self.installed.roots.iter().map(|root| {
            let special = |c: char| c.is_ascii_punctuation() && c != '/' || c == ' ';
            let escaped = root
                .as_str()
                .chars()
                .flat_map(|c| special(c).then_some('\\').into_iter().chain([c]));
            format!("--exclude=/{}", escaped.collect::<String>())
        })
    }
}

impl Checkout {
    pub(super) fn is_provided(&self, path: &RepoPath) -> bool {
        self.provisioned.copies.contains_key(path)
            || self.provisioned.installed.made(path, &self.private)
    }

    /// Resets to that commit, ready for a worker or a check. Returns the `setup` that failed.
    pub(crate) fn prepare(&mut self, commit: &ObjectId) -> Result<Option<CommandOutput>> {
        // What `setup` installs can name the cache that it came from, which has moved.
        let has_overlays = Some(self.isolation()?.namespace.is_some());
        let has_moved = self.provisioned.has_overlays != has_overlays
            && !self.provisioned.installed.roots.is_empty();
        if self.provisioned.installed.was_interrupted() || has_moved {
            self.wipe()?;
        }
        let was_used = self.pristine.as_ref() != Some(commit);
        self.drop_bytecode(commit)?;
        self.reset(commit)?;
        self.provisioned.has_overlays = has_overlays;
        if was_used {
            self.remove_leftovers()?;
        }
        self.refresh_copies(commit)?;
        let failure = self.ensure_set_up(commit)?;
        self.record_installed();
        self.prepared = self.now()?;
        Ok(failure)
    }

    /// Returns a finding if the worker edited files in its scope that `copy` or `setup` made, since
    /// those edits are not committed.
    pub(crate) fn excluded_edits(&self, scope: &Scope) -> Option<Finding> {
        let Provisioned { copies, installed, .. } = &self.provisioned;
        let named = scope.patterns().iter().filter_map(|pattern| pattern.literal());
        let named: Vec<_> = named.map(RepoPath::from_git).collect();
        let candidates = named.iter().chain(copies.keys()).chain(&installed.unignored);
        let is_edited = |path: &&RepoPath| match copies.get(path) {
            Some(copy) => copy.was_edited(&self.files.join(path.as_str())),
            None => self.is_provided(path) && installed.predates(&self.files.join(path.as_str())),
        };
        let edited = candidates.filter(is_edited).filter(|path| scope.contains(path));
        let names: BTreeSet<_> = edited.map(|path| code(path.as_str())).collect();
        (!names.is_empty()).then(|| {
            let message = format!(
                "What `copy` or `setup` made is never committed, so its changes to {} are left \
                 out.",
                list_some(names, 10)
            );
            Finding::new(Gate::Scope, Severity::Minor, message)
        })
    }

    pub(crate) fn take_notices(&self) -> Vec<String> {
        self.config.reporter.take_notices()
    }

    pub(super) fn save_notes(&self) -> Result<()> {
        files::replace_json(&self.notes(), &self.provisioned)
    }

    pub(super) fn notes(&self) -> Utf8PathBuf {
        self.private.join(NOTES)
    }
}
