//! Passes the user's trust in the project on to its checkouts, for mise and direnv. Both trust a
//! folder by its path, and refuse to work in any other.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;
use std::time::Duration;

use camino::Utf8Path;

use super::Checkout;
use crate::sys::error::{Doing, Result};
use crate::sys::places::{path_in, user_config};
use crate::sys::{files, process};

const MISE_FILES: &[&str] =
    &[".config/mise", ".config/mise.toml", ".mise", ".mise.toml", "mise", "mise.toml"];
const MISE_TRUSTED: &str = "MISE_TRUSTED_CONFIG_PATHS";
const TIMEOUT: Duration = Duration::from_secs(10);

/// Which of the tools trust the user's checkout.
pub(super) struct Trust {
    mise: bool,
    direnv: bool,
}

impl Trust {
    /// Asks the tools, neither of which runs the project's code to answer.
    pub(super) fn of(root: &Utf8Path) -> Self {
        let answer = |files: &[&str], program: &str, arguments: &[&str]| {
            files.iter().find(|file| root.join(file).exists())?;
            let mut command = Command::new(program);
            let output =
                process::capture(command.args(arguments).current_dir(root), &[], Some(TIMEOUT))
                    .ok()?;
            Some(String::from_utf8_lossy(&output.stdout).into_owned())
        };
        let mise = answer(MISE_FILES, "mise", &["trust", "--show"]).unwrap_or_default();
        let direnv = answer(&[".envrc"], "direnv", &["status"]).unwrap_or_default();
        Self {
            mise: mise.contains(": trusted") && !mise.contains(": untrusted"),
            // Since version 2.33 it prints a status, of which 0 is "allowed".
            direnv: direnv
                .lines()
                .any(|it| ["Found RC allowed true", "Found RC allowed 0"].contains(&it)),
        }
    }
}

impl Checkout {
    /// The variables with which the tools trust this checkout.
    pub(super) fn trust_variables(&self) -> Result<Vec<(String, String)>> {
        let (trust, real) = (&self.config.environment.trust, || files::resolve(&self.files));
        let mut variables = Vec::new();
        if trust.mise {
            let paths = std::env::var(MISE_TRUSTED).into_iter().chain([real().into_string()]);
            variables.push((MISE_TRUSTED.into(), Vec::from_iter(paths).join(":")));
        }
        if trust.direnv {
            let folder = self.private.join("direnv");
            if !folder.exists() {
                write_direnv_settings(&folder, &[real().as_str(), self.files.as_str()])?;
            }
            variables.push(("DIRENV_CONFIG".into(), folder.into_string()));
        }
        Ok(variables)
    }
}

/// Writes the user's settings to `folder`, with these paths as the whitelist.
fn write_direnv_settings(folder: &Utf8Path, trusted: &[&str]) -> Result<()> {
    let users = path_in("DIRENV_CONFIG")
        .or_else(|| Some(user_config()?.join("direnv")))
        .unwrap_or_default();
    let text = ["direnv.toml", "config.toml"]
        .iter()
        .find_map(|it| fs::read_to_string(users.join(it)).ok());
    let mut settings: toml::Table = text.and_then(|text| text.parse().ok()).unwrap_or_default();
    let prefix = trusted.to_vec();
    settings.insert("whitelist".into(), toml::toml! { prefix = prefix }.into());
    files::replace(&folder.join("direnv.toml"), settings.to_string())?;
    ["direnvrc", "lib"]
        .iter()
        .try_for_each(|it| symlink(users.join(it), folder.join(it)))
        .doing("fill", folder)
}
