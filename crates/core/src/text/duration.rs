//! Lengths of time as people write them: `90s`, `10m`, `1h30m`.

use std::time::Duration;

const DAY: u64 = 24 * 60 * 60 * 1000;
/// In milliseconds, longest first.
const UNITS: [(&str, u64); 5] =
    [("d", DAY), ("h", 3_600_000), ("m", 60_000), ("s", 1000), ("ms", 1)];

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidDuration {
    #[error("`{0}` is not a duration; write whole numbers with units: `90s`, `10m` or `1h30m`")]
    Malformed(String),
    #[error("`{0}` leaves no time; write a duration above zero, such as `10m`")]
    Zero(String),
    #[error("`{0}` is too long; the most is `365d`")]
    TooLong(String),
}

/// Reads a duration above zero and of at most a year, so that a deadline cannot overflow.
pub fn parse_duration(text: &str) -> Result<Duration, InvalidDuration> {
    match milliseconds(text) {
        None => Err(InvalidDuration::Malformed(text.to_owned())),
        Some(0) => Err(InvalidDuration::Zero(text.to_owned())),
        Some(total) if total > 365 * DAY => Err(InvalidDuration::TooLong(text.to_owned())),
        Some(total) => Ok(Duration::from_millis(total)),
    }
}

fn milliseconds(text: &str) -> Option<u64> {
    let (mut rest, mut total) = (text.trim(), 0_u64);
    // Each unit is taken at most once, and in order.
    let mut units = UNITS.iter();
    loop {
        let (digits, tail) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
        let (unit, tail) =
            tail.split_at(tail.find(|c: char| c.is_ascii_digit()).unwrap_or(tail.len()));
        let (_, length) = units.find(|(name, _)| *name == unit.trim() && !digits.is_empty())?;
        total = total.saturating_add(digits.parse().unwrap_or(u64::MAX).saturating_mul(*length));
        if tail.is_empty() {
            return Some(total);
        }
        rest = tail;
    }
}

/// Writes a duration as it would be typed. From one second up, fractions of a second are dropped.
pub fn format_duration(duration: Duration) -> String {
    let mut rest = match duration.as_secs() {
        0 => u64::from(duration.subsec_millis()),
        seconds => seconds.saturating_mul(1000),
    };
    let mut text = String::new();
    for (name, length) in UNITS {
        if rest >= length {
            text += &format!("{}{name}", rest / length);
            rest %= length;
        }
    }
    if text.is_empty() { "0s".to_owned() } else { text }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_read_and_written_alike() {
        for (typed, milliseconds, written) in [
            ("90s", 90_000, "1m30s"),
            (" 1h 30 m", 5_400_000, "1h30m"),
            ("250ms", 250, "250ms"),
            ("2d1s", 172_801_000, "2d1s"),
        ] {
            assert_eq!(parse_duration(typed), Ok(Duration::from_millis(milliseconds)));
            assert_eq!(format_duration(Duration::from_millis(milliseconds)), written);
        }
        assert_eq!(format_duration(Duration::ZERO), "0s");
        assert_eq!(format_duration(Duration::from_millis(61_900)), "1m1s");
    }

    #[test]
    fn nonsense_is_refused_with_its_cause() {
        for typed in ["", "soon", "10", "m", "-5m", "1.5h", "1h30", "1m1h", "1s1s", "５m"] {
            assert_eq!(parse_duration(typed), Err(InvalidDuration::Malformed(typed.into())));
        }
        assert_eq!(parse_duration("0m"), Err(InvalidDuration::Zero("0m".into())));
        for typed in ["366d", "99999999999999999999999h"] {
            assert_eq!(parse_duration(typed), Err(InvalidDuration::TooLong(typed.into())));
        }
    }
}
