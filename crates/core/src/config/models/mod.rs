//! Each agent's models and their prices: a dated catalogue, which the user's settings override.
//!
//! A model with no row has no price. It never gets the price of a similar model.

mod catalogue;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use serde::{Deserialize, Serialize};

pub use self::catalogue::DATE;
use super::AgentDefinition;
use crate::base::agent::{AgentChoice, BUILT_IN, LLAMA, Usage};

/// The name of the row that prices all of an agent's other models.
pub const ANY_MODEL: &str = "*";

/// US dollars for a million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Price {
    pub input: f64,
    pub cached: f64,
    pub output: f64,
}

impl Price {
    /// One number to sort prices by. Input weighs more, since an agent reads more than it writes.
    pub fn rank(self) -> f64 {
        3.0 * self.input + self.output
    }

    pub fn of(self, usage: &Usage) -> f64 {
        let cached = usage.cached_tokens.min(usage.input_tokens);
        let millionths = (usage.input_tokens - cached) as f64 * self.input
            + cached as f64 * self.cached
            + usage.output_tokens as f64 * self.output;
        millionths / 1e6
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Model<'a> {
    pub agent: &'a str,
    pub name: &'a str,
    /// For an alias, the model whose price this is.
    pub priced_as: Option<&'a str>,
    pub price: Price,
    pub origin: PriceOrigin,
}

impl Model<'_> {
    pub fn choice(&self) -> AgentChoice {
        let model = (self.name != ANY_MODEL).then(|| self.name.to_owned());
        AgentChoice { name: self.agent.to_owned(), model }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PriceOrigin {
    Catalogue(Source),
    Settings,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Source {
    pub name: &'static str,
    pub detail: &'static str,
}

/// The catalogue, with the changes that the settings make.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Models {
    /// The user's prices, by agent and model. `None` hides the catalogue's row.
    pub(crate) own: BTreeMap<String, BTreeMap<String, Option<Price>>>,
    /// Agents whose `url` is a server that the catalogue's prices do not apply to.
    custom_endpoints: BTreeSet<String>,
    /// The model that an agent has when it is named without one.
    defaults: BTreeMap<String, String>,
}

impl Models {
    /// The name of the agent's cheapest model. `None` if no row names one, as for llama.
    pub fn cheapest(&self, agent: &str) -> Option<&str> {
        self.of(agent).into_iter().map(|model| model.name).find(|name| *name != ANY_MODEL)
    }

    pub fn price(&self, choice: &AgentChoice) -> Option<Price> {
        let models = self.of(&choice.name);
        let named = |name: &str| {
            let exact = models.iter().find(|model| model.name == name);
            exact.or_else(|| models.iter().find(|model| model.priced_as == Some(name)))
        };
        let name = choice.model.as_ref().or(self.defaults.get(&choice.name));
        Some(name.and_then(|name| named(name)).or_else(|| named(ANY_MODEL))?.price)
    }

    /// The agent's models, cheapest first.
    pub fn of(&self, agent: &str) -> Vec<Model<'_>> {
        let own = self.own.get_key_value(agent);
        let mut models = Vec::new();
        if let Some((agent, prices)) = own {
            models.extend(prices.iter().filter_map(|(name, &price)| {
                Some(Model {
                    agent,
                    name,
                    priced_as: None,
                    price: price?,
                    origin: PriceOrigin::Settings,
                })
            }));
        }
        if !self.custom_endpoints.contains(agent) {
            let is_replaced = |name| own.is_some_and(|(_, prices)| prices.contains_key(name));
            let shipped = catalogue::MODELS.iter().filter(|model| model.agent == agent);
            models.extend(shipped.filter(|model| !is_replaced(model.name)));
        }
        models.sort_by(|a, b| a.price.rank().total_cmp(&b.price.rank()));
        models
    }

    /// The built-in agents, and then the others that the user has priced.
    pub fn agents(&self) -> impl Iterator<Item = &str> {
        let others = self.own.keys().map(String::as_str).filter(|name| !BUILT_IN.contains(name));
        BUILT_IN.iter().copied().chain(others)
    }

    /// Records the parts of the agents' definitions that affect prices: endpoints and default
    /// models.
    pub(crate) fn apply_agent_definitions(&mut self, agents: &BTreeMap<String, AgentDefinition>) {
        for (name, agent) in agents {
            if agent.url.as_ref().is_some_and(|url| !(name == LLAMA && is_loopback(url))) {
                self.custom_endpoints.insert(name.clone());
            }
            self.defaults.extend(agent.model.clone().map(|model| (name.clone(), model)));
        }
    }
}

/// Whether the address names this machine.
pub fn is_loopback(url: &str) -> bool {
    let authority = url.split(['/', '?', '#']).nth(2).unwrap_or_default();
    let address = authority.rsplit('@').next().unwrap_or_default();
    let host = match address.strip_prefix('[') {
        Some(bracketed) => bracketed.split(']').next(),
        None => address.split(':').next(),
    };
    host.is_some_and(|host| {
        host.eq_ignore_ascii_case("localhost")
            || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    })
}
