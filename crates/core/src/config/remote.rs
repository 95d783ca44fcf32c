//! `[remote]`: the server through which nodes provide slots.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;
use std::time::Duration;

use schemars::JsonSchema;

use super::read::{OTHER_HINTS, duration};
use crate::base::node::Label;
use crate::base::schema_types::DurationText;
use crate::text::toml::{Field, Table};

/// The smallest `lost_after` that is allowed. Nodes send a heartbeat once a second.
const MIN_LOST_AFTER: Duration = Duration::from_secs(3);

/// The connection to the NATS server. File paths are kept as typed.
#[derive(Clone, Debug, PartialEq, JsonSchema)]
#[schemars(default)]
pub struct Remote {
    /// The server's address: `nats://HOST:PORT` or `tls://HOST:PORT`. Without it no nodes are used,
    /// whatever else is set.
    #[schemars(with = "Option<String>")]
    pub server: Option<ServerAddress>,
    /// How long a node may be silent before its attempts are given to others.
    #[schemars(with = "DurationText", extend("default" = "60s"))]
    pub lost_after: Duration,
    /// A file with `USER:PASSWORD`, a token or an NKey's seed, or a NATS `.creds` file.
    pub credentials: Option<String>,
    /// A PEM file with the certificates to trust, in place of the system's.
    pub ca: Option<String>,
    /// Allows a connection without TLS and credentials. Anyone who reaches the server can then run
    /// code on its nodes.
    pub insecure: bool,
    /// Allows the project's `copy` files to be sent to nodes.
    pub send_copies: bool,
    /// The labels of the nodes whose verdicts count. They run deciding checks.
    #[schemars(with = "Vec<String>")]
    pub trusted: Vec<Label>,
    /// The labels that a trusted node needs for the project's checks. They then never run here.
    #[schemars(with = "Vec<String>")]
    pub checks_on: Vec<Label>,
}

impl Default for Remote {
    fn default() -> Self {
        Self {
            server: None,
            lost_after: Duration::from_secs(60),
            credentials: None,
            ca: None,
            insecure: false,
            send_copies: false,
            trusted: Vec::new(),
            checks_on: Vec::new(),
        }
    }
}

/// A NATS server's address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServerAddress {
    url: String,
    pub is_loopback: bool,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidServer {
    #[error("this is not a NATS server's address; write one such as `nats://127.0.0.1:4222`")]
    Form,
    #[error(
        "others could read a password in an address; put `USER:PASSWORD` in a file, and name that \
         as `credentials`"
    )]
    Password,
}

impl FromStr for ServerAddress {
    type Err = InvalidServer;

    fn from_str(text: &str) -> Result<Self, InvalidServer> {
        let (scheme, place) = text.split_once("://").unwrap_or(("nats", text));
        let place = place.trim_end_matches('/');
        if place.contains('@') {
            return Err(InvalidServer::Password);
        }
        let (host, port) = match place.rsplit_once(':') {
            Some((host, port)) if !place.ends_with(']') => (host, port),
            _ => (place, "4222"),
        };
        let bracketed = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
        let address = bracketed.unwrap_or(host).parse::<IpAddr>().ok();
        let is_host = match bracketed {
            Some(_) => address.is_some_and(|address| address.is_ipv6()),
            None => {
                !host.is_empty()
                    && host.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
            }
        };
        match port.parse::<u16>() {
            Ok(port @ 1..) if is_host && matches!(scheme, "nats" | "tls") => Ok(Self {
                url: format!("{scheme}://{host}:{port}"),
                is_loopback: address.map_or(host.eq_ignore_ascii_case("localhost"), |address| {
                    address.is_loopback()
                }),
            }),
            _ => Err(InvalidServer::Form),
        }
    }
}

impl fmt::Display for ServerAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.url)
    }
}

pub(super) fn read(mut table: Table, remote: &mut Remote) {
    table.set("server", &mut remote.server, |field| field.parsed().map(Some));
    table.set("lost_after", &mut remote.lost_after, |field| match duration(field)? {
        short if short < MIN_LOST_AFTER => field.refuse(format_args!(
            "a healthy node can be silent for that long; write \"{}s\" or more",
            MIN_LOST_AFTER.as_secs()
        )),
        long => Some(long),
    });
    table.set("credentials", &mut remote.credentials, |field| field.text().map(Some));
    table.set("ca", &mut remote.ca, |field| field.text().map(Some));
    table.set("insecure", &mut remote.insecure, Field::flag);
    table.set("send_copies", &mut remote.send_copies, Field::flag);
    table.set("trusted", &mut remote.trusted, |field| field.list(Field::parsed));
    table.set("checks_on", &mut remote.checks_on, |field| match remote.trusted.is_empty() {
        true => field
            .refuse(format_args!("only trusted nodes run checks; name their label as `trusted`")),
        false => field.list(Field::parsed),
    });
    table.finish(&OTHER_HINTS);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_address_of_this_machine_is_loopback() {
        let is_loopback = |text: &str| text.parse::<ServerAddress>().unwrap().is_loopback;
        for near in ["nats://127.0.0.1:4222", "127.8.0.1", "tls://LOCALHOST/", "nats://[::1]"] {
            assert!(is_loopback(near), "{near}");
        }
        for far in ["localhost.example.com", "127.0.0.1.example.com:1", "0.0.0.0", "[::2]:4222"] {
            assert!(!is_loopback(far), "{far}");
        }
    }

    #[test]
    fn an_address_names_one_server_and_no_password() {
        for odd in ["", "http://a", "a:0", "a:b", "a,b", "a/b", "::1", "[a]", "a b", "a:70000"] {
            assert_eq!(odd.parse::<ServerAddress>(), Err(InvalidServer::Form), "{odd}");
        }
        assert_eq!("nats://me:pw@127.0.0.1".parse::<ServerAddress>(), Err(InvalidServer::Password));
    }
}
