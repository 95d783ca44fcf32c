//! Parses and evaluates the five fields of a crontab line as Vixie cron does, without time zones.

use std::sync::LazyLock;

use croner::parser::CronParser;
use jiff::civil::{DateTime, date};
use regex::Regex;

use crate::text::pattern;

/// Each field's name, and how many values it has.
const FIELDS: [(&str, u32); 5] =
    [("minute", 60), ("hour", 24), ("day", 31), ("month", 12), ("weekday", 8)];

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Cron {
    pattern: Box<croner::Cron>,
    has_fixed_times: bool,
}

impl Cron {
    pub fn parse(text: &str) -> Result<Self, String> {
        let fields: Vec<_> = expand_short_form(text)?.split_whitespace().collect();
        let [minutes, hours, days, months, weekdays] = fields[..] else {
            return Err(format!("it needs 5 fields, and has {}", fields.len()));
        };
        // A range may end on Sunday as 0, which `croner` would read as a backwards range.
        static TO_SUNDAY: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"([1-7]|mon|tue|wed|thu|fri|sat)-0+\b"));
        let weekdays = weekdays.to_lowercase().replace("sun", "0");
        let weekdays = TO_SUNDAY.replace_all(&weekdays, "$1-7");
        let fields = [minutes, hours, days, months, &weekdays];
        // Cron calls a field unrestricted if it begins with `*`, as `*/2` does.
        let needs_both_days = days.starts_with('*') || weekdays.starts_with('*');
        let parser = CronParser::builder().dom_and_dow(needs_both_days).build();
        // Each field is parsed alone first, since the parser's errors do not name the field.
        for (position, ((name, values), field)) in FIELDS.iter().zip(fields).enumerate() {
            // Cron takes `*/90` to mean every hour, which is never what was meant.
            let mut steps =
                field.split(',').filter_map(|item| item.split_once('/')?.1.parse().ok());
            if steps.any(|step: u32| step > *values) {
                return Err(format!("the step in `{field}` must be 1 to {values}"));
            }
            let mut alone = ["*"; 5];
            alone[position] = field;
            parser
                .parse(&alone.join(" "))
                .map_err(|error| format!("the {name} `{field}`: {error}"))?;
        }
        let cron = Self {
            pattern: Box::new(parser.parse(&fields.join(" ")).map_err(|error| error.to_string())?),
            has_fixed_times: !minutes.starts_with('*') && !hours.starts_with('*'),
        };
        let never = "it never fires, since none of those months has such a day";
        cron.after(date(2000, 1, 1).into()).map(|_| cron).ok_or(never.into())
    }

    /// Whether it names times of day, as opposed to an interval such as every hour.
    pub fn has_fixed_times(&self) -> bool {
        self.has_fixed_times
    }

    /// The first matching minute after that time. `None` only at the end of the calendar.
    pub fn after(&self, time: DateTime) -> Option<DateTime> {
        self.pattern
            .find_next_occurrence(&time.with().subsec_nanosecond(0).build().ok()?, false)
            .ok()
    }
}

fn expand_short_form(text: &str) -> Result<&str, String> {
    Ok(match text {
        "@yearly" | "@annually" => "0 0 1 1 *",
        "@monthly" => "0 0 1 * *",
        "@weekly" => "0 0 * * 0",
        "@daily" | "@midnight" => "0 0 * * *",
        "@hourly" => "0 * * * *",
        _ if text.starts_with('@') => {
            return Err("the short forms are @hourly, @daily, @weekly, @monthly and @yearly".into());
        }
        _ => text,
    })
}
