//! Simulates two daemons for a year, on a machine that sleeps, has its clock set back, and kills
//! them.

use std::collections::BTreeSet;

use dualloop_core::config::schedule::Schedule;
use dualloop_core::task::{Backoff, Cursor, Missed, ScheduleInputs, Timetable};
use jiff::civil::date;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

const ZONE: &str = "Europe/Berlin";

struct Rng(u64);

impl Rng {
    fn below(&mut self, limit: i64) -> i64 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.0 >> 33) as i64 % limit
    }

    fn minutes(&mut self, limit: i64) -> SignedDuration {
        SignedDuration::from_secs(self.below(limit * 60))
    }
}

#[derive(Default)]
struct Machine {
    cursor: Option<Cursor>,
    missed: Vec<Missed>,
    executed: Vec<Timestamp>,
    /// The running execution's firing, start and end.
    running: Option<(Timestamp, Timestamp, Timestamp)>,
    failures: u32,
    backoff: Option<Backoff>,
}

impl Machine {
    /// Takes one step of the daemon, and returns the next firing.
    fn poll(&mut self, daemon: &Timetable, now: Timestamp, rng: &mut Rng) -> Timestamp {
        if let Some((due, began, _)) = self.running.take_if(|(.., end)| *end <= now) {
            self.executed.push(due);
            self.failures = if rng.below(2) == 0 { 0 } else { self.failures + 1 };
            self.backoff = Backoff::after(self.failures, began);
        }
        let inputs = ScheduleInputs {
            now,
            machine_zone: TimeZone::UTC,
            is_running: self.running.is_some(),
            last_execution: self.executed.len() as i64,
            backoff: self.backoff,
        };
        let step = daemon.step(self.cursor.as_ref(), &inputs);
        self.cursor = Some(step.cursor);
        self.missed.extend(step.missed);
        if let Some(due) = step.fire {
            assert!(self.running.is_none(), "two at once at {now}");
            assert!(self.backoff.is_none_or(|backoff| !backoff.holds_at(now)));
            assert!(due <= now && step.next.unwrap() > now, "{due} is not the latest at {now}");
            assert!(daemon.catch_up || now.duration_since(due).as_secs() <= 60);
            let is_killed = rng.below(20) == 0;
            self.running = (!is_killed).then(|| (due, now, now + rng.minutes(40)));
        }
        step.next.unwrap()
    }
}

fn start() -> Timestamp {
    "2027-01-01T00:00Z".parse().unwrap()
}

/// Simulates a year whose firings are `expected`. Returns the reasons for which some were missed.
fn simulate_year(schedule: &str, expected: &[Timestamp], seed: u64) -> BTreeSet<String> {
    let (schedule, zone) = (schedule.parse::<Schedule>().unwrap(), TimeZone::get(ZONE).unwrap());
    let (catch_up, end) = (seed.is_multiple_of(2), *expected.last().unwrap());
    let boot =
        |known_since| Timetable { schedule: &schedule, zone: Some(&zone), catch_up, known_since };
    let (mut rng, mut machine, mut now) = (Rng(seed), Machine::default(), start());
    let mut daemons = [boot(now), boot(now)];
    while now < end {
        let next = daemons.each_ref().map(|daemon| machine.poll(daemon, now, &mut rng))[1];
        now = match rng.below(400) {
            0 => now + rng.minutes(5 * 24 * 60),
            1..20 => next + rng.minutes(300),
            20..30 => now - rng.minutes(120),
            _ => next + rng.minutes(1),
        }
        .min(end);
        if rng.below(30) == 0 {
            daemons[rng.below(2) as usize] = boot(now);
        }
    }
    for _ in 0..2 {
        machine.poll(&daemons[0], end, &mut rng);
    }

    let mut accounted = machine.executed;
    assert!(accounted.len() > expected.len() / 10, "seed {seed} hardly fired");
    accounted.extend(machine.running.map(|(due, ..)| due));
    for missed in &machine.missed {
        let [first, last] =
            [missed.first, missed.last].map(|t| expected.binary_search(&t).unwrap());
        assert_eq!(missed.count, (last - first + 1) as u64, "seed {seed}: {missed:?}");
        accounted.extend(&expected[first..=last]);
    }
    accounted.sort();
    assert!(accounted == expected, "seed {seed} doubled or lost a firing of `{schedule}`");
    machine.missed.iter().map(|missed| format!("{:?}", missed.reason)).collect()
}

#[test]
fn each_night_of_a_year_is_executed_or_recorded_exactly_once() {
    let night = |day: jiff::civil::Date| {
        let (hour, minute) = match day {
            _ if day == date(2027, 3, 28) => (1, 0),
            _ if day > date(2027, 3, 28) && day <= date(2027, 10, 31) => (0, 30),
            _ => (1, 30),
        };
        TimeZone::UTC.to_timestamp(day.at(hour, minute, 0, 0)).unwrap()
    };
    let days = std::iter::successors(Some(date(2027, 1, 1)), |day| day.tomorrow().ok());
    let expected: Vec<_> = days.take(365).map(night).collect();
    let reasons: BTreeSet<_> =
        (0..20).flat_map(|seed| simulate_year("30 2 * * *", &expected, seed)).collect();
    assert!(reasons.contains("Away") && reasons.contains("Interrupted"), "{reasons:?}");
}

#[test]
fn each_quarter_hour_of_a_year_is_executed_or_recorded_exactly_once() {
    let quarter = |number: i64| start() + SignedDuration::from_mins(15 * number);
    let expected: Vec<_> = (1..=365 * 96).map(quarter).collect();
    for seed in 0..2 {
        assert_eq!(simulate_year("*/15 * * * *", &expected, seed).len(), 4, "a reason never arose");
    }
}
