//! The JSON-over-HTTP client for a model server. The API key never leaves this file.

use std::sync::Arc;
use std::time::Duration;

use dualloop_core::config::AgentDefinition;
use dualloop_core::config::models::is_loopback;
use dualloop_core::text::one_line;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use ureq::http::Request;
use ureq::tls::{PemItem, RootCerts, TlsConfig};

use super::{FailureCause, LlamaFailure, refusal};

/// Where `llama-server` listens unless it is told otherwise.
const DEFAULT_URL: &str = "http://127.0.0.1:8080";
/// The timeout for everything except a model's reply, which only the attempt's own limits bound.
const TIMEOUT: Duration = Duration::from_secs(20);
/// The shortest key that is redacted from messages. A shorter one is a placeholder such as `none`,
/// and redacting it would garble the message.
const MIN_SECRET_BYTES: usize = 8;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Endpoint {
    pub url: String,
    pub key_env: Option<String>,
    /// The user's fields for each request.
    pub request: Map<String, Value>,
}

impl Endpoint {
    pub fn of(definition: &AgentDefinition) -> Self {
        let url = definition.url.as_deref().unwrap_or(DEFAULT_URL);
        Self {
            url: url.to_owned(),
            key_env: definition.key_env.clone(),
            request: definition.request.clone(),
        }
    }
}

pub(super) struct Client {
    http: ureq::Agent,
    /// The API's base URL, to which `chat/completions` is appended.
    pub base: String,
    key: Option<String>,
}

impl Client {
    pub fn new(
        endpoint: &Endpoint,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, LlamaFailure> {
        let read_key = |name: &str| {
            let key = variable(name).map(|key| key.trim().to_owned());
            let is_usable = |key: &String| !key.is_empty() && !key.contains(char::is_control);
            let missing = format!("the variable {name}, which `key_env` names, holds no key");
            key.filter(is_usable).ok_or(LlamaFailure::new(FailureCause::Key, missing))
        };
        let key = endpoint.key_env.as_deref().map(read_key).transpose()?;
        let base = base_of(&endpoint.url);
        #[allow(deprecated, reason = "it has no post-quantum key exchange, but needs no AWS-LC")]
        let provider = rustls::crypto::ring::default_provider();
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(Arc::new(provider))
            .root_certs(roots(variable("SSL_CERT_FILE")));
        let config = ureq::Agent::config_builder()
            .tls_config(tls.build())
            .proxy(ureq::Proxy::try_from_env().filter(|_| !is_loopback(&base)))
            .http_status_as_error(false)
            .max_redirects(0)
            // The server may close a connection while a long command runs.
            .max_idle_connections(0)
            .timeout_connect(Some(TIMEOUT));
        Ok(Self { http: config.build().into(), base, key })
    }

    pub fn get(&self, url: &str) -> Result<Value, LlamaFailure> {
        self.send(Request::get(url), (), Some(TIMEOUT))
    }

    pub fn complete(&self, body: &Value) -> Result<Value, LlamaFailure> {
        self.post(body, None)
    }

    /// Sends a request with no messages, which a compatible server refuses as malformed.
    pub fn send_empty_request(&self, model: &str) -> Result<Value, LlamaFailure> {
        self.post(&json!({"model": model}), Some(TIMEOUT))
    }

    fn post(&self, body: &Value, timeout: Option<Duration>) -> Result<Value, LlamaFailure> {
        let request = Request::post(format!("{}/chat/completions", self.base));
        self.send(request.header("Content-Type", "application/json"), body.to_string(), timeout)
    }

    fn send(
        &self,
        mut request: ureq::http::request::Builder,
        body: impl ureq::AsSendBody,
        timeout: Option<Duration>,
    ) -> Result<Value, LlamaFailure> {
        if let Some(key) = &self.key {
            request = request.header("Authorization", format!("Bearer {key}"));
        }
        let request = request.body(body).map_err(|error| {
            self.failure(FailureCause::Address, &format!("is no address: {error}"))
        })?;
        let unreachable = |error: ureq::Error| {
            if is_untrusted(&error) {
                let detail =
                    format!("is not trusted: {error}; name its authority in SSL_CERT_FILE");
                return self.failure(FailureCause::Address, &detail);
            }
            let detail = format!("gave no answer: {error}; start the server, or correct `url`");
            self.failure(FailureCause::Service, &detail)
        };
        let request = self.http.configure_request(request).timeout_global(timeout).build();
        let mut response = self.http.run(request).map_err(unreachable)?;
        let bytes = response.body_mut().read_to_vec().map_err(unreachable)?;
        let body: Value = serde_json::from_slice(&bytes)
            .unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into());
        if response.status().is_success() && !body.is_string() && refusal::error_in(&body).is_none()
        {
            return Ok(body);
        }
        let mut failure = self.failure_in(response.status().as_u16(), &body);
        let wait = response.headers().get("retry-after").and_then(|header| header.to_str().ok());
        if failure.cause == FailureCause::Service
            && let Some(at) = wait.and_then(|header| refusal::retry_at(header, Timestamp::now()))
        {
            failure.cause = FailureCause::LimitUntil(at);
        }
        Err(failure)
    }

    pub fn failure_in(&self, status: u16, body: &Value) -> LlamaFailure {
        let error = refusal::error_in(body).unwrap_or(body);
        let places = [&error["message"], error, &body["message"]];
        let detail = places.into_iter().find_map(Value::as_str);
        let detail = detail.map_or_else(|| body.to_string(), str::to_owned);
        let cause = refusal::cause(status, body);
        let hint = match (cause, &self.key) {
            (FailureCause::Key, None) => " to a request with no key, as `key_env` is not set",
            (FailureCause::Address, _) => ", but not as an OpenAI-compatible API",
            _ => "",
        };
        self.failure(cause, &format!("answered {status}{hint}: {detail}"))
    }

    /// Builds a failure with the key redacted, since some servers quote the key that they refuse.
    fn failure(&self, cause: FailureCause, what: &str) -> LlamaFailure {
        let secret = self.key.as_deref().filter(|key| key.len() >= MIN_SECRET_BYTES);
        let what = secret.map_or_else(|| what.to_owned(), |key| what.replace(key, "[the key]"));
        LlamaFailure::new(cause, format!("{} {}", self.base, one_line(&what, 300)))
    }
}

fn is_untrusted(error: &ureq::Error) -> bool {
    let tls = match error {
        ureq::Error::Rustls(error) => Some(error),
        ureq::Error::Io(error) => error.get_ref().and_then(|inner| inner.downcast_ref()),
        _ => None,
    };
    matches!(tls, Some(rustls::Error::InvalidCertificate(_)))
}

/// Derives the API's base URL. Users may give the server's root, the API's root, or the full
/// `chat/completions` URL.
fn base_of(url: &str) -> String {
    let url = url.trim_end_matches('/');
    match url.strip_suffix("/chat/completions") {
        Some(base) => base.to_owned(),
        None if url.matches('/').count() == 2 => format!("{url}/v1"),
        None => url.to_owned(),
    }
}

/// The certificate authorities in `file`, or else Mozilla's.
fn roots(file: Option<String>) -> RootCerts {
    let Some(pem) = file.and_then(|file| std::fs::read(file).ok()) else {
        return RootCerts::WebPki;
    };
    let certificates = ureq::tls::parse_pem(&pem).filter_map(|item| match item {
        Ok(PemItem::Certificate(certificate)) => Some(certificate),
        _ => None,
    });
    RootCerts::from(certificates)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_of_writing_an_address_finds_the_api() {
        for path in ["", "/", "/v1", "/v1/", "/v1/chat/completions"] {
            assert_eq!(base_of(&format!("http://host:1{path}")), "http://host:1/v1");
        }
        assert_eq!(base_of("https://host/api/openai"), "https://host/api/openai");
    }
}
