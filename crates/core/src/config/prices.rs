//! `[models.AGENT]`: prices that add to the catalogue's, or replace them.

use schemars::JsonSchema;

use super::CHEAPEST;
use super::models::{Models, Price};
use super::read::OTHER_HINTS;
use crate::base::agent::AgentChoice;
use crate::text::toml::{Field, Table};

const EXAMPLE: &str = "write `\"MODEL\" = { input = 0.50, output = 2 }` below `[models.AGENT]`, \
    with the model's name in quotes";

/// A model's prices, in US dollars for a million tokens. `"*"` names every model of the agent.
#[derive(JsonSchema)]
#[schemars(extend("anyOf" = [{"required": ["input", "output"]}, {"required": ["hide"]}]))]
#[expect(dead_code, reason = "only its schema is used")]
pub(super) struct Row {
    /// US dollars for a million tokens of input.
    #[schemars(range(min = 0))]
    input: Option<f64>,
    /// US dollars for a million tokens of cached input, if that differs from `input`.
    #[schemars(range(min = 0))]
    cached: Option<f64>,
    /// US dollars for a million tokens of output.
    #[schemars(range(min = 0))]
    output: Option<f64>,
    /// Hides the catalogue's row for this model.
    hide: Option<bool>,
}

pub(super) fn read(table: Table, models: &mut Models) {
    for agent in table.fields() {
        let rows = agent.table().into_iter().flat_map(Table::fields);
        let prices = rows.filter_map(|field| Some((field.key.to_owned(), row(agent.key, field)?)));
        models.own.entry(agent.key.to_owned()).or_default().extend(prices);
    }
}

/// The price, or `Some(None)` for a row that is hidden.
fn row(agent: &str, field: Field) -> Option<Option<Price>> {
    let choice = format!("{agent}:{}", field.key).parse::<AgentChoice>();
    if !choice.is_ok_and(|choice| choice.name == agent) || field.key == CHEAPEST {
        return field.refuse("this cannot be a model's name; use one word, other than `cheapest`");
    }
    let is_row = |table: &Table| ["input", "output", "hide"].iter().any(|key| table.has(key));
    // TOML takes a dot in a bare name for the start of another table.
    let table = if field.is_number() { None } else { Some(field.table()?) };
    let Some(mut table) = table.filter(is_row) else {
        return field.refuse(format_args!("this is not a model's price; {EXAMPLE}"));
    };
    if table.get("hide", Field::flag) == Some(true) {
        return Some(None);
    }
    let input = table.require("input", "0.50", Field::dollars);
    let cached = table.get("cached", Field::dollars);
    let output = table.require("output", "2", Field::dollars);
    table.finish(&OTHER_HINTS);
    Some(Some(Price { input: input?, cached: cached.or(input)?, output: output? }))
}
