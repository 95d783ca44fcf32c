//! `--output`: writes an agent's result to a file or to standard output.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;

use camino::Utf8PathBuf;
use dualloop_host::{Error, Result};
use tempfile::NamedTempFile;

use crate::term;

/// A temporary file that is renamed to the output path. It is created first, so that no agent is
/// paid for a result that cannot be written.
pub struct OutputFile {
    file: NamedTempFile,
    path: Utf8PathBuf,
    replaces: bool,
}

impl OutputFile {
    /// Prepares to create or replace `path`. Returns `None` for standard output. A symbolic link is
    /// kept, and its target is written.
    pub fn replacing(path: Option<Utf8PathBuf>) -> Result<Option<Self>> {
        let resolved = |path: Utf8PathBuf| match path.canonicalize_utf8() {
            Err(_) if path.is_symlink() => {
                Err(Error::Usage(format!("cannot write {path}: it is a link to no file.")))
            }
            real => Self::with_temp_file(real.unwrap_or(path)),
        };
        path.filter(is_file_name).map(resolved).transpose()
    }

    pub fn create_new(path: Option<Utf8PathBuf>) -> Result<Option<Self>> {
        let Some(path) = path.filter(is_file_name) else { return Ok(None) };
        if path.symlink_metadata().is_ok_and(|found| !found.is_dir()) {
            let remedy = "Name another file, or move that one away";
            return Err(Error::Usage(format!("{path} exists already. {remedy}.")));
        }
        Ok(Some(Self { replaces: false, ..Self::with_temp_file(path)? }))
    }

    fn with_temp_file(path: Utf8PathBuf) -> Result<Self> {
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

/// Writes the text to the file. Prints it instead if there is no file, or if the write fails.
pub fn write_output(text: &str, output_file: Option<OutputFile>) -> Result<()> {
    let Some(OutputFile { mut file, path, replaces }) = output_file else {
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
