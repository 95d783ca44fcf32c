//! Access control: only the dashboard's own page, with the token, may use it.
//!
//! Loopback alone keeps out neither this machine's other processes, workers among them, nor the
//! other sites in the user's browser.

use std::sync::{Arc, Mutex, PoisonError};

use axum::Json;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use dualloop_host::{Error, Result};

use super::error::ApiError;

/// The content security policy: the page runs only its own scripts, connects only to this server,
/// and cannot turn text into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

const ALWAYS_SENT: [(HeaderName, &str); 4] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
];

pub struct Access {
    port: u16,
    token: String,
    /// A one-time key that can be exchanged for the token.
    key: Mutex<Option<String>>,
}

impl Access {
    pub fn new(port: u16) -> Result<Self> {
        Ok(Self { port, token: secret()?, key: Mutex::default() })
    }

    pub fn address(&self) -> String {
        format!("http://127.0.0.1:{}/#token={}", self.port, self.token)
    }

    pub fn one_time_address(&self) -> Result<String> {
        let key = secret()?;
        let address = format!("http://127.0.0.1:{}/#key={key}", self.port);
        *self.key.lock().unwrap_or_else(PoisonError::into_inner) = Some(key);
        Ok(address)
    }

    /// Whether `Host` and `Origin` name this server. Another `Host` means DNS rebinding.
    fn is_ours(&self, headers: &HeaderMap) -> bool {
        let all =
            |name| headers.get_all(name).into_iter().map(|it| it.to_str().unwrap_or_default());
        let [host] = all(header::HOST).collect::<Vec<_>>()[..] else { return false };
        let (name, port) = host.split_once(':').unwrap_or((host, "80"));
        ["127.0.0.1", "localhost"].iter().any(|ours| name.eq_ignore_ascii_case(ours))
            && port == self.port.to_string()
            && all(header::ORIGIN).all(|origin| origin.strip_prefix("http://") == Some(host))
    }
}

pub async fn guard(State(access): State<Arc<Access>>, request: Request, next: Next) -> Response {
    let mut response = if access.is_ours(request.headers()) {
        next.run(request).await
    } else {
        let message =
            format!("The dashboard answers only its own page, at 127.0.0.1:{}.", access.port);
        ApiError::new(StatusCode::FORBIDDEN, message).into_response()
    };
    let always = ALWAYS_SENT.map(|(name, value)| (name, HeaderValue::from_static(value)));
    response.headers_mut().extend(always);
    response
}

pub async fn require_token(
    State(access): State<Arc<Access>>,
    request: Request,
    next: Next,
) -> Response {
    if has_bearer_token(request.headers(), &access.token) {
        next.run(request).await
    } else {
        unauthorised()
    }
}

pub async fn exchange_key(State(access): State<Arc<Access>>, headers: HeaderMap) -> Response {
    let mut key = access.key.lock().unwrap_or_else(PoisonError::into_inner);
    match key.take_if(|key| has_bearer_token(&headers, key)) {
        Some(_) => Json(&access.token).into_response(),
        None => unauthorised(),
    }
}

fn unauthorised() -> Response {
    let message = "Open the address that `dualloop ui` printed, or send its token as a bearer.";
    ([(header::WWW_AUTHENTICATE, "Bearer")], ApiError::new(StatusCode::UNAUTHORIZED, message))
        .into_response()
}

/// Whether the request carries that bearer token. The comparison takes constant time.
fn has_bearer_token(headers: &HeaderMap, secret: &str) -> bool {
    let given =
        headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let Some((scheme, given)) = given else { return false };
    let difference = given.bytes().zip(secret.bytes()).fold(0, |all, (a, b)| all | (a ^ b));
    scheme.eq_ignore_ascii_case("bearer")
        && given.len() == secret.len()
        && std::hint::black_box(difference) == 0
}

fn secret() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| Error::Io {
        action: "make a token".into(),
        source: std::io::Error::other(error.to_string()),
    })?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}
