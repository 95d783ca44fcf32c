//! The flags of `node`.

use clap::Args;
use dualloop_core::base::node::{Label, MAX_SLOTS, NodeName};

#[derive(Args)]
pub struct NodeArgs {
    /// The NATS server. It and the flags for TLS and credentials default to `[remote]` in your own
    /// config.toml
    #[arg(long, value_name = "URL")]
    pub server: Option<String>,
    /// How many workers run at once [default: `slots` in your own config.toml, or 5]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i64::from(MAX_SLOTS)))]
    pub slots: Option<u32>,
    /// A name that no other node has [default: the host's]
    #[arg(long)]
    pub name: Option<NodeName>,
    /// A label for this machine. Packets ask for it with `on`
    #[arg(long = "label", value_name = "LABEL", num_args = 1..)]
    pub labels: Vec<Label>,
    /// A file with USER:PASSWORD, a token or an NKey's seed in it, or a NATS .creds file
    #[arg(long, value_name = "FILE")]
    pub credentials: Option<String>,
    /// The certificate of the authority that signed the server's, in place of the system's
    #[arg(long, value_name = "FILE")]
    pub ca: Option<String>,
    /// Connect without TLS and credentials, so that anyone who reaches the server can run code here
    #[arg(long)]
    pub insecure: bool,
}
