//! `node`: provides this machine's slots to supervisors.

use dualloop_core::config::ServerAddress;
use dualloop_core::text::count;
use dualloop_host::remote::node::{NodeEvent, NodeOptions, provide_slots};
use dualloop_host::{Error, Result};

use super::session::install_signal_handlers;
use super::{current_folder, settings_of};
use crate::cli::NodeArgs;
use crate::exit::Exit;
use crate::term::{self, Tone};

pub fn node(flags: NodeArgs) -> Result<Exit> {
    let mut settings = settings_of(None)?;
    let remote = &mut settings.remote;
    // Parsed here, since clap's error message would repeat an address with a password in it.
    let server = flags.server.map(|server| server.parse::<ServerAddress>()).transpose();
    let server = server.map_err(|error| Error::Usage(format!("`--server`: {error}.")))?;
    remote.server = server.or(remote.server.take());
    remote.credentials = flags.credentials.or(remote.credentials.take());
    remote.ca = flags.ca.or(remote.ca.take());
    remote.insecure |= flags.insecure;
    let slots = flags.slots.unwrap_or(settings.slots.max(1));
    let options = NodeOptions { name: flags.name, slots, labels: flags.labels, settings };
    provide_slots(&options, &current_folder()?, install_signal_handlers()?, &print_event)?;
    Ok(Exit::Success)
}

fn print_event(event: NodeEvent) {
    term::info_styled(&match event {
        NodeEvent::Ready(node) => term::line(Tone::Good, "providing", "", &node.to_string()),
        NodeEvent::Started { packet, agent, slot } => {
            term::line(Tone::Plain, "started", packet, &format!("by {agent} in slot {slot}"))
        }
        NodeEvent::Ended { packet } => term::line(Tone::Plain, "ended", packet, ""),
        NodeEvent::Trouble(cause) => term::line(Tone::Attention, "note", "", cause),
        NodeEvent::Reconnected => term::line(Tone::Good, "connected", "", "to the server again"),
        NodeEvent::Draining { attempts } => {
            let text =
                format!("{} left. A second signal ends them now.", count(attempts, "attempt"));
            term::line(Tone::Attention, "draining", "", &text)
        }
        NodeEvent::Stopping => {
            term::line(Tone::Attention, "stopping", "", "the workers, and sending back their files")
        }
    });
}
