//! Keeps to GitHub's rate limits. It may ban a client that goes on calling while it is limited.

use camino::Utf8PathBuf;
use jiff::{SignedDuration, Timestamp};

use super::response::Response;
use crate::git::Repo;
use crate::store::layout::Layout;
use crate::sys::error::{Error, Result};
use crate::sys::files;

/// The longest limit that a command waits out.
const MAX_WAIT: SignedDuration = SignedDuration::from_secs(10);
/// How long to hold off when GitHub does not say.
const DEFAULT_WAIT: SignedDuration = SignedDuration::from_mins(1);
const RETRIES: usize = 2;

pub(super) struct RateLimit {
    /// Holds the time before which no command may call.
    file: Utf8PathBuf,
}

impl RateLimit {
    pub(super) fn of(repo: &Repo) -> Result<Self> {
        Ok(Self { file: Layout::new(repo)?.shared("github-limited-until") })
    }

    /// Makes the call, and repeats it after a short limit. A longer one fails it and later calls.
    pub(super) fn within(&self, call: impl Fn() -> Result<Response>) -> Result<Response> {
        let stored = std::fs::read_to_string(&self.file).ok().and_then(|it| it.parse().ok());
        let mut until: Timestamp = stored.unwrap_or_default();
        for _ in 0..=RETRIES {
            let wait = until.duration_since(Timestamp::now());
            if wait > MAX_WAIT {
                break;
            }
            std::thread::sleep(wait.try_into().unwrap_or_default());
            let response = call()?;
            let Some(end) = end_of_limit(&response) else { return Ok(response) };
            until = end;
            files::replace(&self.file, until.to_string())?;
        }
        Err(Error::Environment(format!(
            "GitHub's rate limit is reached. Try again after {}.",
            until.strftime("%Y-%m-%d %H:%M:%S UTC")
        )))
    }
}

/// When the limit ends, if the response says that one is reached.
fn end_of_limit(response: &Response) -> Option<Timestamp> {
    let number = |name| response.header(name)?.parse::<i64>().ok();
    let says_so = response.failure.as_ref()?.to_lowercase().contains("rate limit");
    let is_refused = matches!(response.status, 403 | 429);
    let after = |wait| Timestamp::now().checked_add(wait).ok();
    match (number("retry-after"), number("x-ratelimit-remaining"), number("x-ratelimit-reset")) {
        (Some(seconds), ..) if is_refused => after(SignedDuration::from_secs(seconds)),
        (_, Some(0), Some(reset)) if is_refused => Timestamp::from_second(reset).ok(),
        _ => after(DEFAULT_WAIT).filter(|_| says_so || response.status == 429),
    }
}
