//! An answer of GitHub's API, as `gh api --include` prints it.

use std::collections::BTreeMap;

use dualloop_core::text::one_line;
use serde_json::Value;

use crate::sys::error::{Error, Result};

pub(super) struct Response {
    /// 0 if it is not known.
    pub(super) status: u16,
    headers: BTreeMap<String, String>,
    pub(super) body: Vec<u8>,
    /// What gh says went wrong.
    pub(super) failure: Option<String>,
}

impl Response {
    pub(super) fn read(output: &[u8], failure: Option<String>) -> Self {
        let mut lines = output.split_inclusive(|byte| *byte == b'\n');
        let head =
            lines.by_ref().map(String::from_utf8_lossy).take_while(|it| !it.trim().is_empty());
        let head: Vec<_> = head.collect();
        let status = head.first().and_then(|line| line.split(' ').nth(1)?.trim().parse().ok());
        let headers = head.iter().filter_map(|line| line.split_once(':'));
        Self {
            status: status.unwrap_or(0),
            headers: headers.map(|(name, it)| (name.to_lowercase(), it.trim().into())).collect(),
            body: lines.flatten().copied().collect(),
            failure,
        }
    }

    pub(super) fn without_headers(failure: Option<String>, body: Vec<u8>) -> Self {
        Self { status: 0, headers: BTreeMap::new(), body, failure }
    }

    pub(super) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }

    pub(super) fn into_success(self) -> Result<Self> {
        let Some(mut message) = self.failure else { return Ok(self) };
        // GitHub's reason for a refusal is only in the body.
        let answer: Value = serde_json::from_slice(&self.body).unwrap_or_default();
        let cause = answer["errors"][0]["message"].as_str().filter(|it| !message.contains(it));
        message.extend(cause.map(|cause| format!(": {}", one_line(cause, 500))));
        Err(Error::Environment(message))
    }
}
