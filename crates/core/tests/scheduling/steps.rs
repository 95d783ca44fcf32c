use dualloop_core::task::{Backoff, Cursor, MissReason, ScheduleInputs, ScheduleStep, Timetable};
use jiff::Timestamp;
use jiff::tz::TimeZone;

fn at(day_and_time: &str) -> Timestamp {
    format!("2027-01-{day_and_time}Z").parse().unwrap()
}

/// Takes one step as a daemon that has known the schedule since `since`.
fn step(schedule: &str, since: &str, cursor: Option<&Cursor>, now: &str) -> ScheduleStep {
    let schedule = &schedule.parse().unwrap();
    let inputs = ScheduleInputs {
        now: at(now),
        machine_zone: TimeZone::UTC,
        is_running: false,
        last_execution: 0,
        backoff: None,
    };
    Timetable { schedule, zone: None, catch_up: true, known_since: at(since) }.step(cursor, &inputs)
}

#[test]
fn a_schedule_does_not_catch_up_on_the_time_before_it() {
    let new = step("0 9 * * *", "01T12:00", None, "01T12:00");
    assert_eq!((new.fire, new.missed.len(), new.next), (None, 0, Some(at("02T09:00"))));

    let changed = step("0 10 * * *", "04T12:00", Some(&new.cursor), "04T12:00");
    assert_eq!((changed.fire, changed.next), (None, Some(at("05T10:00"))));
    let [old] = &changed.missed[..] else { panic!("{changed:?}") };
    assert_eq!((old.last, old.count, old.reason), (at("04T09:00"), 3, MissReason::Away));

    let back = step("0 9 * * *", "20T12:00", Some(&new.cursor.retired()), "20T12:00");
    assert_eq!((back.fire, back.missed.len()), (None, 0));
}

#[test]
fn a_daemon_that_has_yet_to_see_a_task_go_does_not_fire_it_again() {
    let fired = step("0 9 * * *", "01T08:00", None, "01T09:00");
    assert_eq!(fired.fire, Some(at("01T09:00")));
    assert_eq!(step("0 9 * * *", "01T08:00", Some(&fired.cursor.retired()), "01T09:01").fire, None);
}

#[test]
fn a_clock_that_was_far_ahead_does_not_stop_the_task_from_firing() {
    let ahead = step("0 9 * * *", "30T12:00", None, "30T12:00");
    let fixed = step("0 9 * * *", "30T12:00", Some(&ahead.cursor), "01T12:00");
    assert_eq!(fixed.next, Some(at("02T09:00")));
}

#[test]
fn backing_off_begins_at_the_third_failure_and_is_bounded() {
    let until = |failures| Backoff::after(failures, at("01T00:00")).map(|backoff| backoff.until);
    let expected = [None, Some(at("01T00:15")), Some(at("01T00:30")), Some(at("02T00:00"))];
    assert_eq!([2, 3, 4, 5_000].map(until), expected);
}
