//! The request that a shim receives, and the outcome that it returns.

use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

use camino::Utf8PathBuf;
pub use dualloop_core::base::exit::Exit;
use serde::{Deserialize, Serialize};

use super::RunTag;
use super::mark::Mark;

const FORMAT: u32 = 1;

/// One command and its limits.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Spec {
    pub argv: Vec<String>,
    pub cwd: Utf8PathBuf,
    /// Added to the inherited environment, which is never written to disk.
    pub env: BTreeMap<String, String>,
    /// Removed from the inherited environment, before `env` is added.
    pub unset: Vec<String>,
    /// The file to give as standard input, in place of `/dev/null`.
    pub stdin: Option<Utf8PathBuf>,
    pub timeout: Duration,
    /// How long the command may go with no output and no change to a file under `cwd`.
    pub stall: Option<Duration>,
    /// Where the command writes its result. Once that file is complete, a much shorter silence
    /// counts as a stall.
    #[serde(default)]
    pub result: Option<Utf8PathBuf>,
    /// Sends standard error into standard output, in order.
    pub merge_output: bool,
    /// The only files and folders that it may write. With `None` it has no sandbox.
    #[serde(default)]
    pub writable: Option<Vec<Utf8PathBuf>>,
    /// Files and folders that its sandbox keeps it from reading, except where it may write.
    #[serde(default)]
    pub unreadable: Vec<Utf8PathBuf>,
    /// Files and folders that it may read although they lie in an unreadable folder.
    #[serde(default)]
    pub readable: Vec<Utf8PathBuf>,
    /// The tag of the run that this command belongs to, if it is a worker or runs a worker's code.
    #[serde(default)]
    #[serde(rename = "badge")]
    pub run_tag: Option<RunTag>,
}

/// How a command ended. The shim reports it once the command and all of its descendants are gone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobOutcome {
    pub exit: Exit,
    pub elapsed: Duration,
    /// The disk that holds the command's folder was full when it ended, or before it failed.
    #[serde(default)]
    pub disk_was_full: bool,
}

/// A [`Spec`] on its way to a shim, as one line of JSON.
#[derive(Serialize, Deserialize)]
pub(super) struct ShimRequest {
    format: u32,
    pub mark: Mark,
    pub spec: Spec,
}

impl ShimRequest {
    pub fn encode(spec: Spec, mark: Mark) -> io::Result<Vec<u8>> {
        let mut line = serde_json::to_vec(&Self { format: FORMAT, mark, spec })?;
        line.push(b'\n');
        Ok(line)
    }

    pub fn decode(line: &[u8]) -> io::Result<Self> {
        let request: Self = serde_json::from_slice(line)?;
        if request.format != FORMAT {
            let theirs = request.format;
            return Err(io::Error::other(format!(
                "the spec has format {theirs} and this dualloop reads {FORMAT}; restart dualloop"
            )));
        }
        Ok(request)
    }
}
