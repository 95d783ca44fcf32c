//! The processes that `setup` leaves running, such as a test database, and the temporary files that
//! they may depend on.

use camino::Utf8PathBuf;

use super::Checkout;
use crate::sys::error::Result;
use crate::sys::files;
use crate::sys::process::Services;

impl Checkout {
    /// Whether all that `setup` left running still runs. Nothing does in a later session.
    pub(super) fn services_are_running(&self) -> bool {
        let running = self.services.iter().filter(|it| Services::are_running(it));
        running.count() == self.provisioned.installed.services
    }

    /// Ends the services, and removes their temporary files, so that `setup` can start them afresh.
    pub(super) fn end_services(&mut self) -> Result<()> {
        if self.services.is_empty() && self.provisioned.installed.services == 0 {
            return Ok(());
        }
        // A later service may use an earlier one.
        self.services.drain(..).rev().for_each(drop);
        self.provisioned.installed.services = 0;
        self.forget_set_up();
        self.clear_temporary_files()
    }

    /// Empties `TMPDIR` and the checkout's `/tmp`, unless a service may be using them.
    pub(crate) fn clear_temporary_files(&mut self) -> Result<()> {
        if !self.services.is_empty() {
            return Ok(());
        }
        let tmp = self.written_to_tmp()?;
        if let Some(tmp) = tmp.filter(|it| it.read_dir().is_ok_and(|mut it| it.next().is_some())) {
            self.unmount();
            files::remove(tmp)?;
        }
        files::empty(&self.temporary)
    }

    /// The folder with what commands have written to the checkout's `/tmp`. Call [`Self::unmount`]
    /// before changing it.
    pub(super) fn written_to_tmp(&mut self) -> Result<Option<Utf8PathBuf>> {
        Ok(self.isolation()?.tmp().map(|overlay| overlay.upper()))
    }

    /// Unmounts the overlays until the next command. No service may be running.
    pub(super) fn unmount(&mut self) {
        self.isolation = None;
    }
}
