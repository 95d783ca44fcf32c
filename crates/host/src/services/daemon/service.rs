//! Builds, writes and removes the systemd or launchd service file for a checkout's daemon.

use std::env;

use camino::Utf8PathBuf;
use dualloop_core::task::Service;

use crate::git::Repo;
use crate::store::layout::{Layout, folder_name};
use crate::sys::error::{Doing, Error, Result};
use crate::sys::{files, places};

/// The variables that are copied into the service file, besides `PATH`. Others may hold secrets.
const COPIED: [&str; 3] = ["XDG_CONFIG_HOME", "XDG_STATE_HOME", "TZ"];

#[derive(Clone, Copy)]
pub enum Manager {
    Systemd,
    Launchd,
}

pub struct ServiceFile {
    pub manager: Manager,
    pub name: String,
    pub path: Utf8PathBuf,
    /// Where launchd puts the daemon's output. systemd has its journal.
    pub log: Utf8PathBuf,
    checkout: Utf8PathBuf,
}

impl ServiceFile {
    pub fn of(repo: &Repo, manager: Manager) -> Result<Self> {
        let layout = Layout::new(repo)?;
        let name = format!("dualloop-{}", folder_name(repo, None, 0));
        let path = match manager {
            Manager::Systemd => {
                places::user_config().map(|at| at.join(format!("systemd/user/{name}.service")))
            }
            Manager::Launchd => env::var("HOME")
                .ok()
                .map(|home| format!("{home}/Library/LaunchAgents/{name}.plist").into()),
        };
        let path =
            path.ok_or_else(|| Error::Environment("there is no home folder. Set HOME.".into()))?;
        let (log, checkout) = (layout.shared("daemon.log"), repo.root().to_owned());
        Ok(Self { manager, name, path, log, checkout })
    }

    pub fn text(&self) -> Result<String> {
        let path = env::var("PATH").unwrap_or_default();
        let path: Vec<_> = path.split(':').filter(|folder| folder.starts_with('/')).collect();
        let copied = COPIED.into_iter().filter_map(|name| Some((name, env::var(name).ok()?)));
        let service = Service {
            name: self.name.clone(),
            program: stable_program_path()?.into(),
            checkout: self.checkout.to_string(),
            environment: [("PATH", path.join(":"))].into_iter().chain(copied).collect(),
        };
        let text = match self.manager {
            Manager::Systemd => service.systemd_unit(),
            Manager::Launchd => service.launchd_agent(self.log.as_str()),
        };
        text.map_err(|why| Error::Environment(why.to_string()))
    }

    pub fn write(&self) -> Result<()> {
        let text = self.text()?;
        self.log.parent().map_or(Ok(()), files::make_folder)?;
        files::replace(&self.path, text)?;
        // launchd refuses a file that others can write, as a lax umask would leave it.
        let mode = std::os::unix::fs::PermissionsExt::from_mode(0o644);
        std::fs::set_permissions(&self.path, mode).doing("write", &self.path)
    }

    /// Removes the service file. Returns whether it existed.
    pub fn remove(&self) -> Result<bool> {
        let was_there = files::exists(&self.path);
        if let Manager::Systemd = self.manager {
            // Also remove the link that `systemctl enable` made.
            let link = format!("default.target.wants/{}.service", self.name);
            files::remove(self.path.with_file_name(link))?;
        }
        files::remove(&self.path).map(|()| was_there)
    }
}

/// The path of this program. Its link on the `PATH` is preferred, because that survives an upgrade.
fn stable_program_path() -> Result<Utf8PathBuf> {
    let real = env::current_exe().and_then(std::fs::canonicalize).doing("find", "this program")?;
    let named = which::which("dualloop")
        .ok()
        .filter(|path| path.is_absolute() && path.canonicalize().is_ok_and(|path| path == real));
    Utf8PathBuf::try_from(named.unwrap_or(real))
        .map_err(|_| Error::Environment("this program's path is not UTF-8. Move it.".into()))
}
