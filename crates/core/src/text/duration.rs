//! Lengths of time as people write them: `90s`, `10m`, `1h30m`.

use std::time::Duration;

use jiff::fmt::friendly::{Spacing, SpanParser, SpanPrinter};
use jiff::{RoundMode, SignedDuration, Span, SpanRelativeTo, SpanRound, Unit};

const YEAR: SignedDuration = SignedDuration::from_hours(365 * 24);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidDuration {
    #[error("`{0}` is not a duration; write numbers with units: `90s`, `10m` or `1h30m`")]
    Malformed(String),
    #[error("`{0}` leaves no time; write a duration above zero, such as `10m`")]
    Zero(String),
    #[error("`{0}` is too long; the most is `365d`")]
    TooLong(String),
}

/// Reads a duration above zero and of at most a year, so that a deadline cannot overflow.
pub fn parse_duration(text: &str) -> Result<Duration, InvalidDuration> {
    let span = SpanParser::new().parse_span(text.trim());
    match span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours())) {
        Ok(length) if length.is_zero() => Err(InvalidDuration::Zero(text.to_owned())),
        Ok(length) if length > YEAR => Err(InvalidDuration::TooLong(text.to_owned())),
        Ok(length) if length.is_positive() => Ok(length.unsigned_abs()),
        Ok(_) | Err(_) => Err(InvalidDuration::Malformed(text.to_owned())),
    }
}

/// Writes a duration as it would be typed. From one second up, fractions of a second are dropped.
pub fn format_duration(duration: Duration) -> String {
    let smallest = if duration.as_secs() == 0 { Unit::Millisecond } else { Unit::Second };
    let rounding = SpanRound::new().largest(Unit::Day).smallest(smallest).mode(RoundMode::Trunc);
    let span = Span::try_from(duration).and_then(|span| span.round(rounding.days_are_24_hours()));
    SpanPrinter::new().spacing(Spacing::None).span_to_string(&span.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_read_and_written_alike() {
        for (typed, milliseconds, written) in [
            ("90s", 90_000, "1m30s"),
            (" 1h 30 m", 5_400_000, "1h30m"),
            ("1.5 hours", 5_400_000, "1h30m"),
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
    fn an_invalid_duration_is_refused_with_its_cause() {
        for typed in ["", "soon", "10", "m", "-5m", "1mo", "1h30", "1m1h", "1s1s", "５m"] {
            assert_eq!(parse_duration(typed), Err(InvalidDuration::Malformed(typed.into())));
        }
        assert_eq!(parse_duration("0m"), Err(InvalidDuration::Zero("0m".into())));
        assert_eq!(parse_duration("366d"), Err(InvalidDuration::TooLong("366d".into())));
    }
}
