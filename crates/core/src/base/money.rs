//! Amounts of US dollars, as a person reads them.

use super::agent::Usage;

/// The money and the tokens.
pub fn cost(usage: &Usage) -> String {
    let dollars = known_price(usage).unwrap_or_else(|| "cost unknown".into());
    match (usage.input_tokens, usage.output_tokens) {
        (0, 0) => dollars,
        (input, output) => format!("{dollars} ({input} tokens in, {output} out)"),
    }
}

/// The money alone.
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

/// `$2.00`, `$0.075`: cents, and further digits only where they count.
pub fn rate(amount: f64) -> String {
    let exact = format!("{amount:.4}");
    format!("${}", exact.strip_suffix("00").or(exact.strip_suffix('0')).unwrap_or(&exact))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_keep_the_digits_that_count() {
        assert_eq!([10.0, 0.1, 0.075].map(rate), ["$10.00", "$0.10", "$0.075"]);
    }
}
