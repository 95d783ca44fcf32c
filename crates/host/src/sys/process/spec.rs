//! The request that a shim receives, and the outcome that it returns.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
pub use dualloop_core::base::exit::Exit;
use serde::{Deserialize, Serialize};

use super::mark::Mark;
use super::{Mount, Namespace, RunTag};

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
    /// A dotenv file with variables to add where they are not set. The shim reads it, so that its
    /// keys are not written to disk again.
    #[serde(default)]
    pub env_file: Option<Utf8PathBuf>,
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
    /// The namespace with the overlays that `mounts` names.
    #[serde(skip)]
    pub namespace: Option<Arc<Namespace>>,
    /// What it sees in place of the real files, parents first.
    #[serde(default)]
    pub mounts: Vec<Mount>,
    /// Whether to note what its sandbox denies. That slows every call that names a file.
    #[serde(default)]
    pub is_monitored: bool,
    /// Whether the processes that it leaves running go on, if it succeeds. Only for [`super::run`].
    #[serde(default)]
    pub may_leave_services: bool,
    /// Links, each with its target. If it replaces one by a file, that is written to the target.
    #[serde(default)]
    pub write_back: Vec<(Utf8PathBuf, Utf8PathBuf)>,
    /// The tag of the run that this command belongs to, if it is a worker or runs a worker's code.
    #[serde(default)]
    #[serde(rename = "badge")]
    pub run_tag: Option<RunTag>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Permission {
    None,
    Read,
    Write,
}

impl Spec {
    /// What the command may do with the file at this path, which must hold no link.
    pub fn permission(&self, path: &Utf8Path) -> Permission {
        let nearest = |places: &[Utf8PathBuf]| {
            places.iter().filter(|it| path.starts_with(it)).map(|it| it.as_str().len()).max()
        };
        match self.mounts.iter().rfind(|mount| path.starts_with(&mount.at)) {
            Some(mount) => mount.permission,
            None if self.writable.as_deref().is_none_or(|it| nearest(it).is_some()) => {
                Permission::Write
            }
            None if nearest(&self.unreadable) > nearest(&self.readable) => Permission::None,
            None => Permission::Read,
        }
    }
}

/// A read or a write that the sandbox did not allow.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Denial {
    pub path: Utf8PathBuf,
    pub needed: Permission,
}

/// How a command ended. The shim reports it once the command and all of its descendants are gone,
/// except for services.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobOutcome {
    pub exit: Exit,
    pub elapsed: Duration,
    /// The disk that holds the command's folder was full when it ended, or before it failed.
    #[serde(default)]
    pub disk_was_full: bool,
    /// What was denied, if the command was monitored.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub denials: BTreeSet<Denial>,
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
