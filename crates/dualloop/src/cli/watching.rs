//! The flags of `log` and `ui`.

use clap::Args;

use super::WhichPacket;

#[derive(Args)]
pub struct LogArgs {
    #[command(flatten)]
    pub packet: WhichPacket,
    /// Keep printing, through its corrections, until the packet or the run ends
    #[arg(long, short)]
    pub follow: bool,
    /// Print only this attempt
    #[arg(long, value_name = "N", conflicts_with = "follow")]
    pub attempt: Option<u32>,
}

#[derive(Args)]
pub struct UiArgs {
    /// The port on 127.0.0.1. With 0, any free one is taken
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub port: u16,
    /// Only print the address, and open no browser
    #[arg(long)]
    pub no_open: bool,
}
