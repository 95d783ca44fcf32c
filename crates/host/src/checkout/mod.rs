//! A working directory that dualloop manages: a slot, or a clean checkout.
//!
//! Its files are read and written through the user's git directory, with an index that only the
//! supervisor has. The `.git` inside it is a stand-in for workers and checks, and nothing is ever
//! taken from there. It stays warm: a reset keeps ignored files and what `setup` made.

mod by_products;
mod clean;
mod closed_tmp;
mod confine;
mod copies;
mod denials;
mod environment;
mod instructions;
mod leftovers;
mod moves;
mod neighbours;
mod numbers;
mod provision;
mod python;
mod services;
mod setup;
mod shell;
mod snapshot;
mod stand_in;
mod submodule;
mod trust;
mod uncommitted;

use std::collections::BTreeSet;
use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use dualloop_core::base::id::{ObjectId, SlotNumber};

pub(crate) use self::by_products::Stamp;
pub(crate) use self::clean::{CleanResult, CleanStep};
use self::leftovers::DiskTime;
pub(crate) use self::numbers::{clean_number, describe_number};
use self::numbers::{is_clean, name_of};
pub(crate) use self::provision::CheckoutConfig;
use self::provision::Provisioned;
use self::stand_in::{Position, StandIn};
pub(crate) use self::stand_in::{Refs, config_entry, stands_in_for};
use crate::git::{Git, Repo};
use crate::sandbox::Isolation;
use crate::store::layout::Layout;
use crate::sys::error::Result;
use crate::sys::files;
use crate::sys::process::{Cancel, Services};

const MAILBOX: &str = "mail";

pub(crate) struct Checkout {
    repo: Arc<Repo>,
    config: Arc<CheckoutConfig>,
    stand_in: Arc<StandIn>,
    /// Cancels the checks and the `setup` that run here.
    pub(crate) cancel: Cancel,
    /// Whom its commands run for, as the user is told.
    pub(crate) purpose: String,
    number: u32,
    files: Utf8PathBuf,
    /// The folder for the index and other metadata, where no worker may write.
    private: Utf8PathBuf,
    /// The folder for the checkout's mailbox and build folders.
    outside: Utf8PathBuf,
    temporary: Utf8PathBuf,
    /// What `setup` has left running. It is dropped before the overlays that it uses.
    services: Vec<Services>,
    /// Its overlays and caches, which are set up when a command first needs them.
    isolation: Option<Arc<Isolation>>,
    /// The commands whose latest run failed, and whose next is monitored. A clean checkout
    /// forgets them with each new commit.
    failed: BTreeSet<String>,
    provisioned: Provisioned,
    /// The commit that the files are known to match exactly, if any.
    pristine: Option<ObjectId>,
    /// When it was last made ready for a worker or a check.
    prepared: DiskTime,
    /// Where the stand-in's branches were after the latest reset.
    shown: Option<Position>,
    /// What a clean checkout was last prepared for.
    visit: Option<clean::Visit>,
}

impl Checkout {
    pub(crate) fn new(
        repo: Arc<Repo>,
        config: Arc<CheckoutConfig>,
        layout: &Layout,
        slot: SlotNumber,
    ) -> Self {
        let name = name_of(slot);
        let root = layout.checkouts();
        let private = layout.checkout_metadata().join(&name);
        Self {
            repo,
            stand_in: Arc::clone(&config.stand_in),
            cancel: if is_clean(slot) { &config.cancel } else { &config.cancel_slots }.clone(),
            purpose: String::new(),
            config,
            number: slot.0,
            files: root.join(&name),
            outside: outside_of(layout, slot),
            temporary: layout.temporary().join(slot.to_string()),
            provisioned: Provisioned::load(&private),
            private,
            services: Vec::new(),
            isolation: None,
            failed: BTreeSet::new(),
            pristine: None,
            prepared: DiskTime::default(),
            shown: None,
            visit: None,
        }
    }

    pub(crate) fn path(&self) -> &Utf8Path {
        &self.files
    }

    fn is_clean_checkout(&self) -> bool {
        is_clean(SlotNumber(self.number))
    }

    /// Where a worker leaves its result.
    pub(crate) fn mailbox(&self) -> Utf8PathBuf {
        self.outside.join(MAILBOX)
    }

    /// The mailbox of a slot, found without locking the slot, which may be in use.
    pub(crate) fn mailbox_of(layout: &Layout, slot: SlotNumber) -> Utf8PathBuf {
        outside_of(layout, slot).join(MAILBOX)
    }

    fn index(&self) -> Utf8PathBuf {
        self.private.join("index")
    }

    fn git(&self, args: &[&str]) -> Git {
        Git::on_private(self.repo.git_dir(), &self.files, &self.index()).args(args)
    }

    /// Makes the files exactly that commit's, and shows it as HEAD.
    pub(crate) fn reset(&mut self, commit: &ObjectId) -> Result<()> {
        if self.pristine.take().as_ref() != Some(commit) && self.restore(commit).is_err() {
            // Whatever state the folder is in, starting from an empty one works.
            self.wipe()?;
            self.restore(commit)?;
        }
        self.forget_replaced()?;
        if self.is_clean_checkout() && self.shown.as_ref().is_none_or(|shown| shown.head != *commit)
        {
            self.failed.clear();
        }
        self.shown = Some(self.show_as_head(commit)?);
        self.pristine = Some(commit.clone());
        Ok(())
    }

    fn restore(&mut self, commit: &ObjectId) -> Result<()> {
        let is_new = !files::is_folder(&self.files);
        if is_new {
            self.wipe()?;
        }
        for folder in [&self.files, &self.private] {
            files::make_folder(folder)?;
        }
        self.unlock_index()?;
        self.git(&["read-tree", "--reset", "-u", commit.as_str()]).run()?;
        if !is_new {
            let kept = self.provisioned.keep_patterns();
            self.git(&["clean", "-ffdq"]).args(kept).run()?;
        }
        self.check_out_submodules(commit)
    }

    /// Removes a stale lock on the index. Only this process uses the index, so any lock was left by
    /// a crash.
    fn unlock_index(&self) -> Result<()> {
        files::remove(self.private.join("index.lock"))
    }

    /// Deletes everything in the checkout, including its build output. Download caches are kept.
    pub(crate) fn wipe(&mut self) -> Result<()> {
        self.end_services()?;
        (self.pristine, self.provisioned) = (None, Provisioned::default());
        // The metadata goes first, so that a crash cannot leave it describing an empty folder.
        [&self.private, &self.files, &self.builds()].into_iter().try_for_each(files::remove)
    }

    /// The commit at which the stand-in shows the target branch.
    pub(crate) fn base(&self) -> Option<ObjectId> {
        // A submodule has none of the project's commits.
        self.config.base().filter(|_| Arc::ptr_eq(&self.stand_in, &self.config.stand_in))
    }

    pub(crate) fn move_base(&self, base: &ObjectId) {
        self.config.move_base(base);
    }

    /// Points the stand-in's HEAD at `commit`. Its index stays as at the latest reset, so whatever
    /// `commit` lacks appears as staged.
    fn show_as_head(&self, commit: &ObjectId) -> Result<Position> {
        let at = Position { head: commit.clone(), target: self.base().unwrap_or(commit.clone()) };
        self.stand_in.install(&self.files, &self.index(), &at).map(|()| at)
    }

    /// Shows the files of the latest reset as staged on `base`.
    pub(crate) fn stage_since(&self, base: &ObjectId) -> Result<()> {
        self.show_as_head(base).map(drop)
    }

    /// A scratch index file, with which the holder of the checkout can build a tree.
    pub(crate) fn spare_index(&self) -> Utf8PathBuf {
        self.private.join("spare-index")
    }

    /// Makes `git diff` in the slot show the work that is already there.
    pub(crate) fn show_changes_since(&self, base: &ObjectId) -> Result<()> {
        self.show_as_head(base)?;
        let index = self.files.join(".git/index");
        let git = Git::on_private(self.repo.git_dir(), &self.files, &index);
        git.args(["read-tree", "--reset", base.as_str()]).run()
    }

    /// Whether anything has written to the stand-in since it was installed at `head`.
    pub(crate) fn git_was_used(&self, head: &ObjectId) -> bool {
        self.stand_in.was_used(&self.files, head)
    }
}

fn outside_of(layout: &Layout, slot: SlotNumber) -> Utf8PathBuf {
    layout.checkouts().join(format!("{}.d", name_of(slot)))
}
