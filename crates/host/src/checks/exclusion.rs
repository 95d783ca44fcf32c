//! Keeps apart the checks that cannot run side by side, such as two that listen on one port.

use dualloop_core::text::quoted;
use dualloop_gates::check::CommandOutput;

use super::Checks;
use crate::sys::error::Result;
use crate::sys::process::Cancel;

#[derive(Default)]
pub(super) struct Exclusion {
    running: usize,
    /// How many checks have begun.
    begun: u64,
    is_held: bool,
    /// Two checks seem to have collided, so all are now exclusive.
    is_serial: bool,
}

impl Checks {
    /// Runs the check, once no other is in its way.
    pub(super) fn in_its_turn(
        &self,
        command: &str,
        cancel: &Cancel,
        run: impl FnOnce() -> Result<CommandOutput>,
    ) -> Result<CommandOutput> {
        let is_listed = self.project.settings.project.exclusive.iter().any(|it| it == command);
        let (entry, had_company, begun) = self.exclusion.wait(cancel, |state| {
            if state.is_serial && state.running > 0 || is_listed && state.is_held {
                return None;
            }
            state.is_held |= is_listed;
            (state.running, state.begun) = (state.running + 1, state.begun + 1);
            Some((Entry { checks: self, is_listed }, state.running > 1, state.begun))
        })?;
        let output = run()?;
        if !output.passed() && output.may_have_collided() {
            let has_collided = self.exclusion.change(|state| {
                (had_company || state.begun > begun)
                    && !std::mem::replace(&mut state.is_serial, true)
            });
            if has_collided {
                self.config.notice(format!(
                    "{} seems to have collided with another check, so checks now run one at a time. \
                     Have it use `DUALLOOP_PORT`, or list it under `exclusive` in `[project]`.",
                    quoted(command)
                ));
            }
        }
        drop(entry);
        Ok(output)
    }
}

/// Counts a check as running until it is dropped.
struct Entry<'a> {
    checks: &'a Checks,
    is_listed: bool,
}

impl Drop for Entry<'_> {
    fn drop(&mut self) {
        self.checks.exclusion.change(|state| {
            state.running -= 1;
            state.is_held &= !self.is_listed;
        });
    }
}
