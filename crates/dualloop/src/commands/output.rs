//! `--output`: where a result goes that an agent is paid for.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;

use camino::Utf8PathBuf;
use dualloop_host::{Error, Result};
use tempfile::NamedTempFile;

use crate::term;

/// Made first, so that no agent is paid for a result that has nowhere to go.
pub struct Draft {
    file: NamedTempFile,
    path: Utf8PathBuf,
    replaces: bool,
}

impl Draft {
    /// `None` for standard output. A link is written through, and stays.
    pub fn replacing(path: Option<Utf8PathBuf>) -> Result<Option<Self>> {
        let resolved = |path: Utf8PathBuf| match path.canonicalize_utf8() {
            Err(_) if path.is_symlink() => {
                Err(Error::Usage(format!("cannot write {path}: it is a link to no file.")))
            }
            real => Self::beside(real.unwrap_or(path)),
        };
        path.filter(is_file_name).map(resolved).transpose()
    }

    pub fn of_new(path: Option<Utf8PathBuf>) -> Result<Option<Self>> {
        let Some(path) = path.filter(is_file_name) else { return Ok(None) };
        if path.symlink_metadata().is_ok_and(|found| !found.is_dir()) {
            let remedy = "Name another file, or move that one away";
            return Err(Error::Usage(format!("{path} exists already. {remedy}.")));
        }
        Ok(Some(Self { replaces: false, ..Self::beside(path)? }))
    }

    fn beside(path: Utf8PathBuf) -> Result<Self> {
        let refuse = |cause: &str| Error::Usage(format!("cannot write {path}: {cause}"));
        if path.as_str().ends_with('/') || path.metadata().is_ok_and(|found| !found.is_file()) {
            return Err(refuse("it is not a file. Leave --output out to print the result."));
        }
        let folder = path.parent().filter(|folder| *folder != "").unwrap_or(".".into());
        let permissions = std::fs::Permissions::from_mode(0o666);
        let file = tempfile::Builder::new().permissions(permissions).tempfile_in(folder);
        let file = file.map_err(|error| {
            refuse(&format!("{}. Name a folder that exists and is yours.", error.kind()))
        })?;
        Ok(Self { file, path, replaces: true })
    }
}

fn is_file_name(path: &Utf8PathBuf) -> bool {
    !["-", "/dev/stdout", "/dev/fd/1"].contains(&path.as_str())
}

/// Prints the text if there is no draft, or if the file cannot be written after all.
pub fn deliver(text: &str, draft: Option<Draft>) -> Result<()> {
    let Some(Draft { mut file, path, replaces }) = draft else {
        term::print_bytes(text.as_bytes());
        return Ok(());
    };
    let written = file.write_all(text.as_bytes()).and_then(|()| {
        Ok(if replaces { file.persist(&path) } else { file.persist_noclobber(&path) }?)
    });
    written.map(drop).map_err(|source| {
        term::print_bytes(text.as_bytes());
        Error::Io { action: format!("write {path}"), source }
    })
}
