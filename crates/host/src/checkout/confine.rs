//! Limits what a checkout's commands may read and write, and reports what was denied.

use camino::Utf8PathBuf;

use super::Checkout;
use super::copies::Originals;
use crate::agent::Access;
use crate::git::Repo;
use crate::sys::error::Result;
use crate::sys::files;
use crate::sys::process::Spec;

const JAVA_OPTIONS: &str = "JAVA_TOOL_OPTIONS";

/// The `.env` files in the user's checkout that git does not track and `copy` does not list.
pub(super) fn private_dotenv_files(repo: &Repo, copied: &Originals) -> Result<Vec<Utf8PathBuf>> {
    let untracked = repo.git(&["ls-files", "-z", "--others", "--directory"]).paths()?;
    let files = untracked.iter().filter(|path| !path.is_folder()).map(|path| path.name());
    let is_dotenv = |name: &str| name.starts_with(".env") || name.ends_with(".env");
    let private = files.filter(|path| is_dotenv(path.file_name()) && !copied.contains(path));
    Ok(private.map(|path| repo.root().join(path.as_str())).filter(|path| path.is_file()).collect())
}

impl Checkout {
    /// The folders outside the checkout that a worker may write, for agents that must be given a
    /// list.
    pub(crate) fn writable(&self) -> Vec<Utf8PathBuf> {
        let shared = self.config.sandbox.shared_folders();
        [self.outside.clone(), self.temporary()].into_iter().chain(shared).collect()
    }

    /// Puts the command in the sandbox, if there is one.
    pub(super) fn confine(&self, spec: &mut Spec, access: &Access) -> Result<()> {
        let sandbox = &self.config.sandbox;
        if !sandbox.is_enforced() {
            return Ok(());
        }
        // The sandbox can grant access only to paths that exist.
        files::make_folder(&self.outside)?;
        sandbox.confine(spec, &self.own_folders(), access);
        // Work must not pass on a file that only a slot or the user's checkout has.
        if self.is_clean_checkout() {
            spec.unreadable
                .extend(self.files.parent().and_then(|slots| slots.canonicalize_utf8().ok()));
            spec.unreadable.extend(self.config.python.originals.iter().cloned());
        }
        // Java ignores `TMPDIR`. The user's options come last, and so rank higher.
        let given = std::env::var(JAVA_OPTIONS).unwrap_or_default();
        let options = format!("-Djava.io.tmpdir=\"{}\" {given}", self.temporary);
        spec.env.insert(JAVA_OPTIONS.into(), options.trim_end().into());
        Ok(())
    }

    /// Reports to the user what, according to `output`, the sandbox denied.
    pub(crate) fn report_denials(&self, output: &str) {
        for notice in self.config.sandbox.explain_denials(output, &self.own_folders()) {
            self.config.notice(notice);
        }
    }

    /// The first path to which, according to `output`, access was denied.
    pub(super) fn denial(&self, output: &str) -> Option<String> {
        let sandbox = &self.config.sandbox;
        let named = sandbox.denials(output, &self.own_folders()).first().map(|it| sandbox.show(it));
        // SQLite names no path.
        let is_sqlite = ["write a readonly database", "unable to open database file"];
        let is_sqlite = sandbox.is_enforced() && is_sqlite.iter().any(|it| output.contains(it));
        named.or(is_sqlite.then(|| "a database, it seems".into()))
    }

    fn own_folders(&self) -> [Utf8PathBuf; 3] {
        [self.files.clone(), self.outside.clone(), self.temporary()]
    }
}
