//! The five fields of a crontab line, as Vixie cron reads them. Time zones are not known here.

use jiff::civil::{Date, DateTime};

const MONTHS: &[&str] =
    &["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const WEEKDAYS: &[&str] = &["sun", "mon", "tue", "wed", "thu", "fri", "sat"];
const LONGEST_MONTHS: [i8; 12] = [31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Cron {
    minutes: Values,
    hours: Values,
    days: Values,
    months: Values,
    weekdays: Values,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Values {
    bits: u64,
    /// It begins with `*`. Cron looks no further to call a field unrestricted, so `*/2` is too.
    is_starred: bool,
}

struct Field {
    noun: &'static str,
    least: i8,
    most: i8,
    names: &'static [&'static str],
}

impl Cron {
    pub fn parse(text: &str) -> Result<Self, String> {
        let fields: Vec<_> = spelt_out(text)?.split_whitespace().collect();
        let [minutes, hours, days, months, weekdays] = fields[..] else {
            return Err(format!("it needs 5 fields, and has {}", fields.len()));
        };
        let read = |text, noun, least, most, names| Field { noun, least, most, names }.read(text);
        let mut cron = Self {
            minutes: read(minutes, "minute", 0, 59, &[])?,
            hours: read(hours, "hour", 0, 23, &[])?,
            days: read(days, "day", 1, 31, &[])?,
            months: read(months, "month", 1, 12, MONTHS)?,
            weekdays: read(weekdays, "weekday", 0, 7, WEEKDAYS)?,
        };
        // Sunday is both 0 and 7.
        cron.weekdays.bits |= cron.weekdays.bits >> 7;
        let mut months = (1..).zip(LONGEST_MONTHS).filter(|(month, _)| cron.months.has(*month));
        let has_a_date = months.any(|(_, length)| (1..=length).any(|day| cron.days.has(day)));
        match has_a_date || cron.takes_either_day() {
            true => Ok(cron),
            false => Err("it never fires, since none of those months has such a day".into()),
        }
    }

    /// Whether it names times of day, as opposed to an interval such as every hour.
    pub fn has_fixed_times(&self) -> bool {
        !self.minutes.is_starred && !self.hours.is_starred
    }

    /// The first matching minute after that time. `None` only at the end of the calendar.
    pub fn after(&self, time: DateTime) -> Option<DateTime> {
        let mut date = time.date();
        let mut earliest = i16::from(time.hour()) * 60 + i16::from(time.minute()) + 1;
        loop {
            if self.falls_on(date) {
                let mut times = (earliest..24 * 60).map(|n| ((n / 60) as i8, (n % 60) as i8));
                if let Some((hour, minute)) =
                    times.find(|&(hour, minute)| self.hours.has(hour) && self.minutes.has(minute))
                {
                    return Some(date.at(hour, minute, 0, 0));
                }
            }
            (date, earliest) = (date.tomorrow().ok()?, 0);
        }
    }

    fn falls_on(&self, date: Date) -> bool {
        let day = self.days.has(date.day());
        let weekday = self.weekdays.has(date.weekday().to_sunday_zero_offset());
        self.months.has(date.month())
            && if self.takes_either_day() { day || weekday } else { day && weekday }
    }

    fn takes_either_day(&self) -> bool {
        !self.days.is_starred && !self.weekdays.is_starred
    }
}

fn spelt_out(text: &str) -> Result<&str, String> {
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

impl Values {
    fn has(self, value: i8) -> bool {
        self.bits >> value & 1 == 1
    }
}

impl Field {
    fn read(&self, text: &str) -> Result<Values, String> {
        let bits = text.split(',').try_fold(0, |all, item| self.item(item).map(|one| all | one))?;
        Ok(Values { bits, is_starred: text.starts_with('*') })
    }

    fn item(&self, item: &str) -> Result<u64, String> {
        let (range, step) = item.split_once('/').map_or((item, None), |(r, step)| (r, Some(step)));
        let (first, last) = match (range.split_once('-'), step) {
            _ if range == "*" => (self.least, self.most),
            (Some((first, last)), _) => match (self.value(first)?, self.value(last)?) {
                (first @ 1.., 0) if self.names == WEEKDAYS => (first, 7),
                ends => ends,
            },
            (None, None) => self.value(range).map(|value| (value, value))?,
            (None, Some(step)) => {
                let (first, most) = (self.value(range)?, self.most);
                return Err(format!("a step needs a range, as in `{first}-{most}/{step}`"));
            }
        };
        if first > last {
            return Err(format!("the range `{range}` runs backwards"));
        }
        // Cron takes `*/90` to mean every hour, which is never what was meant.
        let longest = (self.most - self.least + 1) as usize;
        let step = step.map_or(Some(1), |step| step.parse().ok());
        let step = step.filter(|step| (1..=longest).contains(step));
        let step = step.ok_or_else(|| format!("the step in `{item}` must be 1 to {longest}"))?;
        Ok((first..=last).step_by(step).fold(0, |bits, value| bits | 1 << value))
    }

    fn value(&self, text: &str) -> Result<i8, String> {
        let Self { noun, least, most, names } = *self;
        let named = names.iter().position(|name| name.eq_ignore_ascii_case(text));
        let value = named.map(|index| least + index as i8).or_else(|| text.parse().ok());
        value
            .filter(|value| (least..=most).contains(value))
            .ok_or_else(|| format!("the {noun} `{text}` is not one of {least} to {most}"))
    }
}
