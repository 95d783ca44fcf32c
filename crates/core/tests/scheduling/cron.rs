use dualloop_core::config::schedule::Schedule;
use jiff::tz::TimeZone;

/// Asserts a schedule's next firings. `expected` is each firing in that format, joined by spaces.
#[track_caller]
fn assert_fires(schedule: &str, zone: &str, from: &str, format: &str, expected: &str) {
    let (parsed, zone) = (schedule.parse::<Schedule>().unwrap(), TimeZone::get(zone).unwrap());
    let firings = parsed.after(from.parse().unwrap(), &zone).take(expected.split(' ').count());
    let firings = firings.map(|at| at.to_zoned_datetime(zone.clone()).strftime(format).to_string());
    assert_eq!(firings.collect::<Vec<_>>().join(" "), expected, "{schedule}");
}

#[test]
fn days_are_those_of_cron() {
    // 2027 begins on a Friday.
    for (schedule, expected) in [
        ("0 9 15 * 0", "01-03 01-10 01-15 01-17"),
        ("0 9 */2 * 0", "01-03 01-17 01-31 02-07"),
        ("0 9 1-31/2 * 6", "01-01 01-02 01-03 01-05"),
        ("0 9 1-7 * */7", "01-03 02-07 03-07"),
        ("0 9 * * 7", "01-03 01-10"),
        ("0 9 * * 5-7", "01-01 01-02 01-03 01-08"),
        ("0 9 * * 6-0", "01-02 01-03 01-09"),
        ("0 9 * * 0-Sun", "01-03 01-10"),
        ("0 9 * * Sat-SUN", "01-02 01-03 01-09"),
        ("0 9 31 feb-apr,Dec *", "03-31 12-31"),
        ("0 9 1 */5 *", "01-01 06-01 11-01"),
        ("0 9 29 2 *", "02-29 02-29"),
        ("0 9 30 2 mon", "02-01 02-08"),
        ("@weekly", "01-03 01-10"),
        (" @monthly ", "02-01 03-01"),
    ] {
        assert_fires(schedule, "UTC", "2027-01-01T00:00Z", "%m-%d", expected);
    }
}

#[test]
fn a_time_of_day_fires_once_across_a_clock_change_and_an_interval_keeps_its_pace() {
    let (spring, autumn) = ("2027-03-28T00:20Z", "2027-10-31T00:20Z");
    for (schedule, from, expected) in [
        ("30 2 * * *", spring, "28/03:00+0200 29/02:30+0200"),
        ("0,30 2,3 * * *", spring, "28/03:00+0200 28/03:30+0200 29/02:00+0200"),
        ("30 2 * * *", autumn, "31/02:30+0200 01/02:30+0100"),
        ("30 2 * * *", "2027-10-31T01:10Z", "01/02:30+0100"),
        ("*/30 * * * *", spring, "28/01:30+0100 28/03:00+0200 28/03:30+0200"),
        ("*/30 * * * *", autumn, "31/02:30+0200 31/02:00+0100 31/02:30+0100 31/03:00+0100"),
        ("45 * * * *", autumn, "31/02:45+0200 31/02:45+0100 31/03:45+0100"),
    ] {
        assert_fires(schedule, "Europe/Berlin", from, "%d/%H:%M%z", expected);
    }
    assert_fires("@daily", "America/Havana", "2027-03-13T12:00Z", "%d/%H", "14/01 15/00");
}

#[test]
fn an_invalid_schedule_gets_a_specific_error() {
    for (schedule, cause) in [
        ("61 9 * * *", "the minute `61`"),
        ("0 9 * * 8", "the weekday `8`"),
        ("0, 9 * * *", "the minute `0,`"),
        ("0 0 9 * * *", "has 6"),
        ("0 22-2 * * *", "the hour `22-2`"),
        ("*/0 * * * *", "the minute `*/0`"),
        ("*/90 * * * *", "1 to 60"),
        ("5/15 * * * *", "the minute `5/15`"),
        ("0 0 30,31 2 *", "never fires"),
        ("@reboot", "@daily"),
    ] {
        let error = schedule.parse::<Schedule>().unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
