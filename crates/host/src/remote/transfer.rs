//! Transfers files, and values too large for one message, through the object store.

use std::io;
use std::time::Duration;

use async_nats::jetstream::object_store::GetErrorKind;
use camino::Utf8Path;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::link::Link;
use crate::sys::error::{Doing, Result};

/// The largest value that is sent inline. A server's default message limit is 1 MB.
const MAX_INLINE_BYTES: usize = 256 << 10;
/// The largest value that is accepted. It fits both of a worker's logs at their cap, even with the
/// worst JSON escaping.
const MAX_MESSAGE_BYTES: usize = 96 << 20;
/// The message that is sent in place of a value in the object store.
const STORED: &[u8] = b"stored";
const READ_TIMEOUT: Duration = Duration::from_secs(15);

impl Link {
    pub(super) fn upload(&self, name: &str, file: &Utf8Path) -> Result<()> {
        let mut file = tokio::fs::File::from(std::fs::File::open(file).doing("read", file)?);
        self.without_timeout(self.objects().put(name, &mut file)).map(drop)
    }

    pub(super) fn download_to(&self, name: &str, file: &Utf8Path) -> Result<()> {
        let mut file = tokio::fs::File::from(std::fs::File::create(file).doing("write", file)?);
        self.copy(name, usize::MAX, &mut file)?.doing("fetch", name)
    }

    /// Downloads an object into memory. The inner error means that it is missing, or larger than
    /// `limit`.
    pub(super) fn download(&self, name: &str, limit: usize) -> Result<io::Result<Vec<u8>>> {
        let mut bytes = Vec::new();
        Ok(self.copy(name, limit, &mut bytes)?.map(|()| bytes))
    }

    /// Writes an object to `to`. The outer error is a server failure, and the inner one is any
    /// other.
    fn copy(
        &self,
        name: &str,
        mut limit: usize,
        to: &mut (impl AsyncWrite + Unpin),
    ) -> Result<io::Result<()>> {
        let found = self.with_timeout(async {
            match self.objects().get(name).await {
                Err(error) if error.kind() == GetErrorKind::NotFound => Ok(None),
                other => other.map(Some),
            }
        })?;
        let Some(mut object) = found else { return Ok(Err(io::ErrorKind::NotFound.into())) };
        self.without_timeout(async move {
            let mut piece = vec![0; 128 << 10];
            loop {
                let count = tokio::time::timeout(READ_TIMEOUT, object.read(&mut piece)).await??;
                let Some(left) = limit.checked_sub(count) else {
                    return Ok::<_, io::Error>(Err(io::ErrorKind::FileTooLarge.into()));
                };
                limit = left;
                match to.write_all(&piece[..count]).await {
                    Ok(()) if count > 0 => {}
                    Ok(()) => return Ok(to.flush().await),
                    failed => return Ok(failed),
                }
            }
        })
    }

    /// Deletes an object. A failure is ignored, since objects expire.
    pub(super) fn discard(&self, name: &str) {
        _ = self.with_timeout(self.objects().delete(name));
    }

    /// Serializes a value into a message. A large value is stored as the object `name`, and the
    /// message only says so.
    pub(super) fn pack(&self, name: &str, value: &impl Serialize) -> Result<Vec<u8>> {
        let json = serde_json::to_vec(value).map_err(io::Error::from).doing("write", name)?;
        if json.len() <= MAX_INLINE_BYTES {
            return Ok(json);
        }
        self.without_timeout(self.objects().put(name, &mut json.as_slice()))?;
        Ok(STORED.into())
    }

    /// Reverses `pack`. The inner error means that the value cannot be read.
    pub(super) fn unpack<T: DeserializeOwned>(
        &self,
        name: &str,
        message: &[u8],
    ) -> Result<io::Result<T>> {
        let parse = |json: &[u8]| Ok(serde_json::from_slice(json)?);
        Ok(match message {
            STORED => self.download(name, MAX_MESSAGE_BYTES)?.and_then(|json| parse(&json)),
            json => parse(json),
        })
    }
}
