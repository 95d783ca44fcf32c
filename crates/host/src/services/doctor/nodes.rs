//! Checks the NATS server and the nodes that have announced themselves to it.

use camino::Utf8Path;
use dualloop_core::base::node::Node;
use dualloop_core::config::Settings;
use dualloop_core::run::placement::version_mismatch;

use super::{Health, Observation};
use crate::remote::{self, VERSION};
use crate::sys::error::Error;

const SUBJECT: &str = "nodes";

/// Checks the server and its nodes. `agents` holds the observations of this machine's agents: a
/// problem with one becomes a note if a node has that agent.
pub(super) fn examine(
    settings: &Settings,
    root: &Utf8Path,
    agents: &mut [Observation],
) -> Vec<Observation> {
    let Some(server) = &settings.remote.server else { return Vec::new() };
    let without_nodes = if settings.slots == 0 { Health::Problem } else { Health::Warning };
    let nodes = match remote::nodes(&settings.remote, root) {
        Ok(nodes) => nodes,
        Err(Error::Server(cause)) => return vec![without_nodes.of(SUBJECT, cause)],
        Err(error) => return vec![Observation::of_error(SUBJECT, &error)],
    };
    let takes_work = |node: &&Node| node.version == VERSION && !node.draining;
    for agent in agents.iter_mut().filter(|agent| agent.health == Health::Problem) {
        if let Some(node) =
            nodes.iter().filter(takes_work).find(|n| n.agents.contains(&agent.subject))
        {
            agent.health = Health::Note;
            agent.message = format!("the node {} has it. Here, {}", node.name, agent.message);
        }
    }
    let mut observations = vec![match nodes.iter().any(|node| takes_work(&node)) {
        true => Health::Ok.of(SUBJECT, server.to_string()),
        false => without_nodes
            .of(SUBJECT, format!("{server} answers, but no node there takes work"))
            .remedy(format!("Start one with `dualloop node --server {server}`.")),
    }];
    if settings.remote.insecure && !server.is_loopback {
        let risk = "`insecure` is set, so whoever reaches the server can read the project, and \
                    run code on the nodes";
        observations.push(Health::Warning.of(SUBJECT, risk));
    }
    observations.extend(nodes.iter().map(|node| match node.version == VERSION {
        true => Health::Ok.of("node", node.to_string()),
        false => Health::Warning.of("node", version_mismatch(node, VERSION)),
    }));
    observations
}
