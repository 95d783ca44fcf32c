//! Makes the work visible to checks that ask git what has changed, whether they look at commits or
//! at uncommitted edits.

use dualloop_core::text::quoted;
use dualloop_gates::build::scripts::Files;
use dualloop_gates::build::uncommitted::{self, DiffUse};
use dualloop_gates::check::CommandOutput;

use super::Checkout;
use crate::git::{Git, GitPath};
use crate::sys::error::Result;
use crate::sys::files;

/// The size limit for scripts. A larger file is taken to be a binary or data.
const MAX_SCRIPT_BYTES: u64 = 1 << 20;

impl Checkout {
    pub(crate) fn check(&mut self, command: &str) -> Result<CommandOutput> {
        self.check_with(command, |checkout| checkout.run(command))
    }

    /// Runs `command` through `run`. A check that looks at uncommitted changes must also pass with
    /// the work shown as uncommitted.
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
        let diff_use = uncommitted::diff_use(command, &Files { read: &read, packages: &packages });
        let selects = !matches!(diff_use, DiffUse::None | DiffUse::Unclear);
        let run = |checkout: &mut Self| {
            let mut output = run(checkout)?;
            output.selects_tests = selects;
            Ok(output)
        };
        let output = run(self)?;
        if shown.head == base {
            return self.record_by_products().map(|()| output);
        } else if !output.passed() {
            return Ok(output);
        }
        match diff_use {
            DiffUse::None | DiffUse::Commits => Ok(output),
            DiffUse::Unclear => {
                self.config.notice(format!(
                    "{} asks git for uncommitted changes, but checks see the work as commits. If \
                     it picks what to test that way, have it compare with the target branch \
                     instead.",
                    quoted(&output.command)
                ));
                Ok(output)
            }
            DiffUse::Selects | DiffUse::Unstaged => {
                self.show_as_head(&base)?;
                if diff_use == DiffUse::Unstaged {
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
