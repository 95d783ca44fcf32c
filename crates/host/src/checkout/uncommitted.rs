//! Lets a check of what has changed see the work, whether it asks git for commits or for edits.

use dualloop_core::text::quoted;
use dualloop_gates::build::scripts::Files;
use dualloop_gates::build::uncommitted::{self, Interest};
use dualloop_gates::check::CommandOutput;

use super::Checkout;
use crate::git::{Git, GitPath};
use crate::sys::error::Result;
use crate::sys::files;

/// A larger file is a program or data, and no script.
const MAX_SCRIPT_BYTES: u64 = 1 << 20;

impl Checkout {
    pub(crate) fn check(&mut self, command: &str) -> Result<CommandOutput> {
        self.check_with(command, |checkout| checkout.run(command))
    }

    /// Has `run` run `command`. A check of uncommitted changes must pass with the work uncommitted too.
    pub(crate) fn check_with(
        &mut self,
        command: &str,
        run: impl Fn(&mut Self) -> Result<CommandOutput>,
    ) -> Result<CommandOutput> {
        let Some((mut shown, base)) = self.shown.clone().zip(self.base()) else { return run(self) };
        if shown.target != base {
            shown = self.show_as_head(&shown.head)?;
            self.shown = Some(shown.clone());
        }
        let read = |path: &str| {
            let file = files::open_untrusted(&self.files.join(path)).ok()?;
            String::from_utf8(files::read_at_most(file, MAX_SCRIPT_BYTES).ok()?).ok()
        };
        let packages = || {
            let manifests = self.git(&["ls-files", "-z", "--", "*/package.json"]).paths();
            let folder =
                |path: &GitPath| Some(path.name().as_str().strip_suffix("package.json")?.into());
            manifests.unwrap_or_default().iter().filter_map(folder).collect()
        };
        let interest = uncommitted::interest(command, &Files { read: &read, packages: &packages });
        let selects = !matches!(interest, Interest::None | Interest::Unclear);
        let run = |checkout: &mut Self| {
            let mut ran = run(checkout)?;
            ran.selects_tests = selects;
            Ok(ran)
        };
        let ran = run(self)?;
        if shown.head == base {
            return self.note_by_products().map(|()| ran);
        } else if !ran.passed() {
            return Ok(ran);
        }
        match interest {
            Interest::None | Interest::Commits => Ok(ran),
            Interest::Unclear => {
                self.config.notice(format!(
                    "{} asks git for uncommitted changes, but checks see the work as commits. If it \
                     picks what to test that way, have it compare with the target branch instead.",
                    quoted(&ran.command)
                ));
                Ok(ran)
            }
            Interest::Selects | Interest::Unstaged => {
                self.show_as_head(&base)?;
                if interest == Interest::Unstaged {
                    let index = self.files.join(".git/index");
                    let git = Git::on_private(self.repo.git_dir(), &self.files, &index);
                    git.args(["reset", "-q", "--intent-to-add", base.as_str(), "--", "."]).run()?;
                }
                let uncommitted = run(self);
                self.show_as_head(&shown.head)?;
                uncommitted
            }
        }
    }
}
