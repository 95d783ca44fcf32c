//! Reads the result file that a worker left, however damaged it is.

use std::io::{self, ErrorKind, Read};

use camino::Utf8Path;
use dualloop_core::base::finding::{Finding, Gate, Severity};
use dualloop_core::result::{MAX_RESULT_BYTES, Status, WorkerReport};
use dualloop_core::text::encoding::decode;

use super::assignment::result_path;
use crate::sys::files;

#[derive(Default)]
pub(super) struct ResultFile {
    /// The file's text, as the worker wrote it.
    pub(super) text: Option<String>,
    /// The parsed report. `None` if the file says nothing about the work, which counts as `done`.
    pub(super) report: Option<WorkerReport>,
    /// What is wrong with the file.
    pub(super) findings: Vec<Finding>,
}

pub(super) fn read(mailbox: &Utf8Path) -> ResultFile {
    let path = result_path(mailbox);
    // A file that exists but cannot be read may hold any status, so it must not count as `done`.
    let unknown = || WorkerReport { status: Status::GaveUp, ..WorkerReport::default() };
    let bytes = match read_start(&path) {
        Ok(bytes) => bytes,
        Err(error) if error.kind() == ErrorKind::NotFound => return ResultFile::default(),
        Err(_) => return damaged("is not a readable file", path.is_file().then(unknown)),
    };
    let text =
        decode("the result", &bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into());
    if bytes.len() as u64 > MAX_RESULT_BYTES {
        let problem = format!("is over the limit of {} MB", MAX_RESULT_BYTES >> 20);
        return damaged(&problem, Some(WorkerReport::salvage(&text).unwrap_or_else(unknown)));
    }
    let file = match WorkerReport::parse(&text) {
        None => damaged("is not a JSON object", WorkerReport::salvage(&text)),
        report => ResultFile { report, ..ResultFile::default() },
    };
    ResultFile { text: Some(text), ..file }
}

/// Reads up to two bytes past the size limit, so that UTF-16 is not cut within a code unit.
fn read_start(path: &Utf8Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    files::open_untrusted(path)?.take(MAX_RESULT_BYTES + 2).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn damaged(problem: &str, report: Option<WorkerReport>) -> ResultFile {
    let findings =
        vec![Finding::new(Gate::Worker, Severity::Minor, format!("Its result {problem}."))];
    ResultFile { text: None, report, findings }
}
