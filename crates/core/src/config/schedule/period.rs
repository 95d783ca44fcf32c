//! `once_per`: the period of the local calendar in which a task needs only one execution.

use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use jiff::tz::TimeZone;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Period {
    Hour,
    Day,
    /// A week starts on Monday.
    Week,
}

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a period; write `hour`, `day` or `week`")]
pub struct InvalidPeriod(String);

impl Period {
    pub fn contains_both(self, a: Timestamp, b: Timestamp, zone: &TimeZone) -> bool {
        let label = match self {
            // The offset is included, since an hour repeats when the clocks go back.
            Self::Hour => "%F %H %z",
            Self::Day => "%F",
            Self::Week => "%G-%V",
        };
        let [a, b] =
            [a, b].map(|at| at.to_zoned_datetime(zone.clone()).strftime(label).to_string());
        a == b
    }
}

impl FromStr for Period {
    type Err = InvalidPeriod;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let known = [Self::Hour, Self::Day, Self::Week].into_iter().find(|p| p.to_string() == text);
        known.ok_or_else(|| InvalidPeriod(text.to_owned()))
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Hour => "hour",
            Self::Day => "day",
            Self::Week => "week",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn periods_follow_the_local_calendar() {
        let zone = TimeZone::get("Europe/Berlin").unwrap();
        for (period, a, b, is_same) in [
            (Period::Day, "2027-01-01T22:59Z", "2027-01-01T23:00Z", false),
            (Period::Day, "2027-01-01T23:00Z", "2027-01-02T22:59Z", true),
            (Period::Week, "2026-12-28T12:00Z", "2027-01-03T12:00Z", true),
            (Period::Week, "2027-01-03T12:00Z", "2027-01-04T12:00Z", false),
            (Period::Hour, "2027-10-31T00:30Z", "2027-10-31T01:30Z", false),
        ] {
            assert_eq!(
                period.contains_both(a.parse().unwrap(), b.parse().unwrap(), &zone),
                is_same,
                "{a}"
            );
        }
    }
}
