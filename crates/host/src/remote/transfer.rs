//! Whatever is too large for one message goes through the object store.

use std::io;
use std::time::Duration;

use async_nats::jetstream::object_store::GetErrorKind;
use camino::Utf8Path;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::link::Link;
use crate::sys::error::{Doing, Result};

/// A server takes a megabyte unless it is told otherwise.
const MAX_INLINE_BYTES: usize = 256 << 10;
/// Both of a worker's logs at their cap, however JSON spells them.
const MAX_MESSAGE_BYTES: usize = 96 << 20;
/// Stands in place of a message that is an object.
const STORED: &[u8] = b"stored";
const PIECE_PATIENCE: Duration = Duration::from_secs(15);

impl Link {
    pub(super) fn upload(&self, name: &str, file: &Utf8Path) -> Result<()> {
        let mut file = tokio::fs::File::from(std::fs::File::open(file).doing("read", file)?);
        self.at_length(self.objects().put(name, &mut file)).map(drop)
    }

    pub(super) fn download_to(&self, name: &str, file: &Utf8Path) -> Result<()> {
        let mut file = tokio::fs::File::from(std::fs::File::create(file).doing("write", file)?);
        self.copy(name, usize::MAX, &mut file)?.doing("fetch", name)
    }

    /// The inner error says that it is missing, or larger than `limit`.
    pub(super) fn download(&self, name: &str, limit: usize) -> Result<io::Result<Vec<u8>>> {
        let mut bytes = Vec::new();
        Ok(self.copy(name, limit, &mut bytes)?.map(|()| bytes))
    }

    /// The inner error is not the server's.
    fn copy(
        &self,
        name: &str,
        mut limit: usize,
        to: &mut (impl AsyncWrite + Unpin),
    ) -> Result<io::Result<()>> {
        let found = self.step(async {
            match self.objects().get(name).await {
                Err(error) if error.kind() == GetErrorKind::NotFound => Ok(None),
                other => other.map(Some),
            }
        })?;
        let Some(mut object) = found else { return Ok(Err(io::ErrorKind::NotFound.into())) };
        self.at_length(async move {
            let mut piece = vec![0; 128 << 10];
            loop {
                let count = tokio::time::timeout(PIECE_PATIENCE, object.read(&mut piece)).await??;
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

    /// What is left behind expires.
    pub(super) fn discard(&self, name: &str) {
        _ = self.step(self.objects().delete(name));
    }

    /// A message that holds the value, or else says that it is the object of that name.
    pub(super) fn pack(&self, name: &str, value: &impl Serialize) -> Result<Vec<u8>> {
        let json = serde_json::to_vec(value).map_err(io::Error::from).doing("write", name)?;
        if json.len() <= MAX_INLINE_BYTES {
            return Ok(json);
        }
        self.at_length(self.objects().put(name, &mut json.as_slice()))?;
        Ok(STORED.into())
    }

    /// The inner error says that the message makes no sense.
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
