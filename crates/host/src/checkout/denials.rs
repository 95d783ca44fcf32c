//! Finds out whether the sandbox is why a command failed, and tells the user what it denied.

use std::fs;

use camino::Utf8Path;
use dualloop_core::text::code;

use super::Checkout;
use crate::agent::Access;
use crate::sandbox::may_show_denial;
use crate::sys::process::{Denial, Finished, Permission, Spec};

/// What SQLite says of a denied write. It names no path.
const SQLITE_MESSAGES: [&str; 2] = ["write a readonly database", "unable to open database file"];

impl Checkout {
    /// Reports to the user what, according to a worker's output, the sandbox denied.
    pub(crate) fn report_denials(&mut self, output: &str) {
        let mut limits = Spec::default();
        // The worker's files must be collected even if this fails, as it may on a full disk.
        if may_show_denial(output) && self.confine(&mut limits, &Access::default()).is_ok() {
            self.report(&self.config.sandbox.denials_in(output, &limits));
        }
    }

    /// Reports what the sandbox denied a failed command. Returns the denial to which the failure is
    /// put down, if there is one.
    pub(super) fn explain_failure(&self, spec: &Spec, finished: &Finished) -> Option<String> {
        let (sandbox, output) = (&self.config.sandbox, &finished.output);
        let (named, noted) =
            (sandbox.denials_in(output, spec), sandbox.relevant(&finished.denials));
        self.report(&[named.as_slice(), &noted].concat());
        let withheld = sandbox.withheld_in(output);
        self.report_withheld(&withheld);

        if self.is_at_base() {
            self.suggest_slot_folder();
        }
        // On other commits, the work is the likelier cause.
        let fails_on_base = spec.is_monitored && self.is_at_base();
        if fails_on_base {
            let named_in_code = self.found_in_code(&sandbox.withheld(&Access::default()));
            self.report_withheld(&sandbox.withheld_in(&named_in_code));
        }
        // Many tools look for a login, or save their state, and do well without.
        let is_needed = |Denial { path, needed }: &&Denial| {
            let is_tools = |name: &str| which::which(name.trim_start_matches('.')).is_ok();
            let is_projects =
                |name| !is_tools(name) && !self.found_in_code(&[name.into()]).is_empty();
            *needed == Permission::Write && sandbox.owner_of(path).is_none_or(is_projects)
        };
        let write = noted.iter().filter(|_| fails_on_base).find(is_needed);
        let is_sqlite =
            sandbox.is_enforced() && SQLITE_MESSAGES.iter().any(|it| output.contains(it));
        (named.first().or(write).map(|denial| sandbox.show(&denial.path)))
            .or_else(|| withheld.first().filter(|_| fails_on_base).map(|name| code(name)))
            .or_else(|| is_sqlite.then(|| "a database, it seems".into()))
    }

    /// Express answers 404 for any file below a hidden folder, and slots are in one by default.
    fn suggest_slot_folder(&self) {
        let is_hidden = |path: &Utf8Path| path.iter().any(|name| name.starts_with('.'));
        let manifest =
            fs::read_to_string(self.repo.root().join("package.json")).unwrap_or_default();
        let uses_express = ["\"express\"", "\"send\""].iter().any(|name| manifest.contains(name));
        if uses_express && is_hidden(&self.files) && !is_hidden(self.repo.root()) {
            let notice = "Slots lie below a hidden folder, from which Express serves no file. If \
                          that is why a check fails, set `slot_folder = \"~/slots\"`.";
            self.report_once("slot_folder", notice);
        }
    }

    pub(super) fn report_once(&self, subject: &str, notice: &str) {
        let notice = self.config.sandbox.once(subject, notice.into());
        notice.into_iter().for_each(|notice| self.config.notice(notice));
    }

    /// Whether the checkout holds the user's own commit, with no work of this run.
    pub(super) fn is_at_base(&self) -> bool {
        self.shown.as_ref().map(|shown| &shown.head) == self.base().as_ref()
    }

    /// Those of these words that tracked files hold, other than documents and workflows.
    fn found_in_code(&self, names: &[String]) -> String {
        let patterns = names.iter().flat_map(|name| ["-e", name]);
        let search = self.git(&["grep", "--cached", "-ohwIF"]).args(patterns);
        let search = search.env("GIT_LITERAL_PATHSPECS", "0").args(["--", ":!*.md", ":!.github"]);
        let found = (!names.is_empty()).then(|| search.bytes().ok()).flatten();
        String::from_utf8_lossy(&found.unwrap_or_default()).into_owned()
    }

    fn report(&self, denials: &[Denial]) {
        self.config.sandbox.explain(denials).into_iter().for_each(|it| self.config.notice(it));
    }

    fn report_withheld(&self, names: &[&str]) {
        let notices = names.iter().filter_map(|name| self.config.sandbox.explain_withheld(name));
        notices.for_each(|notice| self.config.notice(notice));
    }
}
