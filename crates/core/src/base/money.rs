//! Formats amounts of US dollars for display.

use schemars::JsonSchema;
use serde::{Serialize, Serializer};

use super::agent::Usage;

/// Usage as a view gives it: with its cost in words, so that every front end rounds alike.
#[derive(Serialize, JsonSchema)]
pub struct Priced {
    #[serde(flatten)]
    usage: Usage,
    /// The cost as it is printed, such as `$0.50` or `at least $0.50`, if it is known.
    price: Option<String>,
}

/// Serializes the usage as [`Priced`].
pub fn priced<S: Serializer>(usage: &Usage, serializer: S) -> Result<S::Ok, S::Error> {
    Priced { usage: *usage, price: known_price(usage) }.serialize(serializer)
}

/// Formats the cost with its token counts.
pub fn cost(usage: &Usage) -> String {
    let dollars = known_price(usage).unwrap_or_else(|| "cost unknown".into());
    match (usage.input_tokens, usage.output_tokens) {
        (0, 0) => dollars,
        (input, output) => format!("{dollars} ({input} tokens in, {output} out)"),
    }
}

/// Formats the cost without token counts.
pub fn price(usage: &Usage) -> String {
    known_price(usage).unwrap_or_else(|| "unknown".into())
}

pub fn known_price(usage: &Usage) -> Option<String> {
    match usage.cost_usd? {
        known if usage.unpriced_calls == 0 => Some(dollars(known)),
        known => (known > 0.0).then(|| format!("at least {}", dollars(known))),
    }
}

pub fn dollars(amount: f64) -> String {
    match amount {
        _ if amount <= 0.0 || amount >= 0.01 => format!("${amount:.2}"),
        ..0.0001 => "under $0.0001".to_owned(),
        _ => format!("${amount:.4}"),
    }
}

/// Formats a rate to the cent, or with more digits if they are not zero: `$2.00`, `$0.075`.
pub fn rate(amount: f64) -> String {
    let exact = format!("{amount:.4}");
    format!("${}", exact.strip_suffix("00").or(exact.strip_suffix('0')).unwrap_or(&exact))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rates_keep_their_significant_digits() {
        assert_eq!([10.0, 0.1, 0.075].map(rate), ["$10.00", "$0.10", "$0.075"]);
    }
}
