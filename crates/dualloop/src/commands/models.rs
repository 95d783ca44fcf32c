//! `models`: each agent's models and their prices.

use std::collections::BTreeSet;

use dualloop_core::base::money::rate;
use dualloop_core::config::models::{ANY_MODEL, DATE, Model, Models, PriceOrigin};
use dualloop_host::{Error, Result};
use serde_json::{Value, json};

use super::{repo_here, settings_of};
use crate::exit::Exit;
use crate::term::{self, Styled, Tone};

pub fn models(agent: Option<&str>, json: bool) -> Result<Exit> {
    let repo = repo_here().ok();
    let settings = settings_of(repo.as_ref())?;
    let models = &settings.models;
    let mut agents: Vec<_> = models.agents().collect();
    let unpriced = settings.agents.keys().filter(|name| !models.agents().any(|a| a == *name));
    agents.extend(unpriced.map(String::as_str));
    if let Some(agent) = agent {
        if !agents.contains(&agent) {
            let known = agents.join(", ");
            return Err(Error::Usage(format!("there is no agent `{agent}`. Use one of {known}.")));
        }
        agents = vec![agent];
    }
    if json {
        let rows = agents.iter().flat_map(|agent| models.of(agent));
        let rows: Vec<_> = rows.map(|model| as_json(&model, models)).collect();
        term::print_json(&json!({"date": DATE, "unit": "USD per million tokens", "models": rows}));
    } else {
        term::print(&as_text(&agents, models));
    }
    Ok(Exit::Success)
}

fn is_cheapest(model: &Model, models: &Models) -> bool {
    models.cheapest(model.agent) == Some(model.name)
}

fn as_json(model: &Model, models: &Models) -> Value {
    let source = match model.origin {
        PriceOrigin::Catalogue(source) => source.detail,
        PriceOrigin::Settings => "settings",
    };
    json!({
        "agent": model.agent,
        "model": model.name,
        "priced_as": model.priced_as,
        "price": model.price,
        "cheapest": is_cheapest(model, models),
        "from_settings": model.origin == PriceOrigin::Settings,
        "source": source,
    })
}

fn label(model: &Model) -> String {
    match model.priced_as {
        _ if model.name == ANY_MODEL => "any model".to_owned(),
        Some(id) => format!("{} ({id})", model.name),
        None => model.name.to_owned(),
    }
}

fn as_text(agents: &[&str], models: &Models) -> Styled {
    let all = agents.iter().flat_map(|agent| models.of(agent));
    let width = all.map(|model| label(&model).chars().count()).max().unwrap_or(0);
    let columns = |name: &str, [input, cached, output]: [&str; 3]| {
        format!("{name:width$}  {input:>7} {cached:>7} {output:>7}  ")
    };
    let mut text = Styled::default();
    text.plain(&format!("US dollars for a million tokens, as of {DATE}.\n\n"));
    text.add(Tone::Faint, &format!("    {}source\n", columns("", ["input", "cached", "output"])));
    let mut sources = BTreeSet::new();
    for agent in agents {
        text.add(Tone::Name, agent).plain("\n");
        let rows = models.of(agent);
        if rows.is_empty() {
            text.add(Tone::Faint, "    no price is known\n");
        }
        for model in rows {
            let (tone, mark) =
                if is_cheapest(&model, models) { (Tone::Good, '>') } else { (Tone::Plain, ' ') };
            let prices = [model.price.input, model.price.cached, model.price.output].map(rate);
            let row = columns(&label(&model), prices.each_ref().map(String::as_str));
            text.add(tone, &format!("  {mark} {row}"));
            match model.origin {
                PriceOrigin::Catalogue(source) => {
                    sources.insert(source);
                    text.add(Tone::Faint, source.name)
                }
                PriceOrigin::Settings => text.add(Tone::Attention, "your settings"),
            }
            .plain("\n");
        }
    }
    text.plain("\n> is the cheapest, which `--agent NAME:cheapest` picks.\n");
    text.plain("Add or change prices under [models.AGENT] in dualloop.toml.\n\n");
    for source in sources {
        text.add(Tone::Faint, &format!("{}: {}\n", source.name, source.detail));
    }
    text
}
