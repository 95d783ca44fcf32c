//! Runs a command of the user's with the given standard input. Unlike a tool, it is never started
//! twice.

use std::io::{self, Write};

use camino::Utf8PathBuf;

use super::{Cancel, Finished, Spec, run};

pub(crate) fn run_with_input(spec: Spec, input: &[u8]) -> io::Result<Finished> {
    let mut file = tempfile::NamedTempFile::new()?;
    file.write_all(input)?;
    let path = Utf8PathBuf::try_from(file.path().to_owned()).map_err(io::Error::other)?;
    run(&Spec { stdin: Some(path), ..spec }, &Cancel::default())
}
