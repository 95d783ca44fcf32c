//! Connects to the NATS server, and enforces the security rules. Anyone who can publish a request
//! can run code on a node, so a connection beyond loopback needs TLS, credentials, and a server
//! that requires them.

use std::time::Duration;

use async_nats::{Client, ConnectError, ConnectErrorKind, ConnectOptions, Event};
use camino::Utf8Path;
use dualloop_core::config::{Remote, ServerAddress};

use crate::store::input;
use crate::sys::error::{Error, Result};
use crate::sys::places;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// The time between pings. A connection is dropped when a few of them go unanswered.
const PING_INTERVAL: Duration = Duration::from_secs(3);
const RECONNECT_INTERVAL: Duration = Duration::from_millis(250);
const INSECURE_HINT: &str = "On a network where you trust everyone, `insecure = true` under \
    `[remote]` waives this, as does `--insecure` for a node.";

/// Connects to `server`. `on_error` receives each error that the server reports asynchronously,
/// which no call returns.
pub(super) async fn connect(
    server: &ServerAddress,
    remote: &Remote,
    root: &Utf8Path,
    on_error: impl Fn(&str) + Send + Sync + 'static,
) -> Result<Client> {
    let must_be_secure = !server.is_loopback && !remote.insecure;
    if must_be_secure && remote.credentials.is_none() {
        return Err(Error::Environment(format!(
            "{server} is not on this machine, so TLS and credentials are required: whoever can \
             send work to a node can run code on it. Name a file as `credentials` under \
             `[remote]`, or with `--credentials` for a node. {INSECURE_HINT}"
        )));
    }
    let mut options = ConnectOptions::new()
        .name("dualloop")
        .require_tls(must_be_secure || remote.ca.is_some())
        .connection_timeout(CONNECT_TIMEOUT)
        .ping_interval(PING_INTERVAL)
        .reconnect_delay_callback(|tries| {
            RECONNECT_INTERVAL * tries.saturating_sub(1).min(4) as u32
        })
        .event_callback(move |event| {
            if let Event::ServerError(error) = event {
                on_error(&error.to_string());
            }
            std::future::ready(())
        })
        // The server must not redirect us to an address that has not been checked here.
        .ignore_discovered_servers();
    if let Some(ca) = &remote.ca {
        let path = places::resolve_user_path(ca, root);
        if !input::text(&path)?.contains("BEGIN CERTIFICATE") {
            return Err(Error::Environment(format!(
                "{path} holds no certificate. `ca` is a PEM file."
            )));
        }
        options = options.add_root_certificates(path.into());
    }
    if let Some(credentials) = &remote.credentials {
        options = with_credentials(options, &places::resolve_user_path(credentials, root))?;
    }
    let client = options.connect(server.to_string()).await.map_err(|e| explain(server, &e))?;
    let info = client.server_info();
    if must_be_secure && !info.auth_required {
        return Err(Error::Environment(format!(
            "{server} lets anyone in, who could then run code on its nodes. Give it an \
             `authorization` block. {INSECURE_HINT}"
        )));
    }
    if !info.jetstream {
        return Err(Error::Environment(format!(
            "{server} has no JetStream. Start it as `nats-server -js`."
        )));
    }
    Ok(client)
}

/// Adds the credentials in `path`, which is a NATS `.creds` file or one line: an NKey's seed,
/// `USER:PASSWORD` or a token.
fn with_credentials(options: ConnectOptions, path: &Utf8Path) -> Result<ConnectOptions> {
    let text = input::text(path)?;
    let invalid = |cause: &str| {
        Error::Environment(format!(
            "{path} {cause}. It takes one line, `USER:PASSWORD`, a token or an NKey's seed, or \
             else is a NATS `.creds` file."
        ))
    };
    let is_seed = |line: &str| line.len() == 58 && line.starts_with("SU") && !line.contains(':');
    Ok(match text.trim() {
        "" => return Err(invalid("is empty")),
        _ if text.contains("BEGIN NATS USER JWT") => {
            // The client accepts no space around a line, and needs a newline after the last.
            let normalized: String = text.lines().flat_map(|line| [line.trim(), "\n"]).collect();
            options.credentials(&normalized).map_err(|_| invalid("lacks its JWT or its seed"))?
        }
        lines if lines.contains(['\n', '\r']) => return Err(invalid("has several lines")),
        seed if is_seed(seed) => options.nkey(seed.into()),
        line => match line.split_once(':') {
            Some((user, password)) => options.user_and_password(user.into(), password.into()),
            None => options.token(line.into()),
        },
    })
}

/// Converts a connection error to ours. Only an unreachable server gives `Error::Server`, since
/// only that may succeed on a retry.
fn explain(server: &ServerAddress, error: &ConnectError) -> Error {
    let refused = |message: String| Error::Environment(message);
    // The client reports a refused certificate as an I/O error.
    let is_certificate = error.to_string().contains("invalid peer certificate");
    match if is_certificate { ConnectErrorKind::Tls } else { error.kind() } {
        ConnectErrorKind::Authentication | ConnectErrorKind::AuthorizationViolation => refused(
            format!("{server} refuses these credentials, or wants some. Check `credentials`."),
        ),
        ConnectErrorKind::Tls => refused(format!(
            "there is no secure connection to {server}: {error}. The server needs a `tls` block \
             and a certificate for that name, and `ca` must be the authority that signed it. \
             {INSECURE_HINT}"
        )),
        ConnectErrorKind::ServerParse | ConnectErrorKind::Configuration => {
            refused(format!("cannot use {server}: {error}."))
        }
        ConnectErrorKind::Dns
        | ConnectErrorKind::TimedOut
        | ConnectErrorKind::Io
        | ConnectErrorKind::MaxReconnects => Error::Server(format!(
            "cannot reach the NATS server at {server}: {error}. Start it there with \
             `nats-server -js`, or correct its address."
        )),
    }
}
