//! Which failures the base excuses, and which make verification impossible.

use dualloop_core::base::check::Verdict;
use dualloop_gates::Purpose;
use dualloop_gates::baseline;
use dualloop_gates::check::Unverifiable;

use crate::fake::{Fake, messages, project};

const RED: &[(&str, &str)] = &[("code", "add"), ("tests/add", "add"), ("tests/sub", "sub")];

#[test]
fn only_the_tests_that_fail_on_the_base_may_fail() {
    for purpose in [Purpose::Feedback, Purpose::Landing, Purpose::Merge] {
        let (mut fake, required) = (Fake::default(), project("checks = 'tap'", purpose));
        let base = fake.root(RED);

        let harmless = fake.verify(&base, &[("code", "add mul")], &required).unwrap();
        assert_eq!(harmless.proof().unwrap().build().checks[0].verdict, Verdict::AlreadyFailing);
        let swapped = fake.verify(&base, &[("code", "sub")], &required).unwrap();
        assert!(swapped.proof().is_err() && messages(&swapped).contains("`add` now fails"));
    }
}

#[test]
fn a_check_that_the_change_must_pass_gets_no_excuse() {
    let (mut fake, mut required) = (Fake::default(), project("checks = 'tap'", Purpose::Landing));
    required.suite = required.suite.requiring(&["tap".into()]);
    let base = fake.root(RED);

    assert!(fake.verify(&base, &[("code", "add mul")], &required).unwrap().proof().is_err());
}

#[test]
fn a_known_broken_check_is_tolerated_until_the_merge() {
    let (mut fake, keys) = (Fake::default(), "checks = 'has config'");
    let (base, landing) = (fake.root(RED), project(keys, Purpose::Landing));
    let edit = [("notes", "More.")];
    assert!(matches!(fake.verify(&base, &edit, &landing), Err(Unverifiable::BrokenBase(_))));

    assert_eq!(baseline(&base, &landing, &mut fake).unwrap().1[0].command, "has config");
    assert_eq!(fake.verify(&base, &edit, &landing).unwrap().checks[0].verdict, Verdict::Broken);
    let merge = fake.verify(&base, &edit, &project(keys, Purpose::Merge));
    assert!(matches!(merge, Err(Unverifiable::BrokenBase(_))));
}

#[test]
fn a_check_that_turns_red_on_the_same_files_blames_no_change() {
    let (mut fake, required) = (Fake::default(), project("checks = 'ping'", Purpose::Landing));
    let base = fake.root(RED);
    baseline(&base, &required, &mut fake).unwrap();
    (fake.is_service_down, fake.conditions) = (true, "an edited .env".into());

    let error = fake.verify(&base, &[("notes", "More.")], &required).unwrap_err();
    assert!(matches!(error, Unverifiable::BrokenBase(it) if it.contains("outside the repository")));
}

#[test]
fn a_failing_setup_is_the_changes_fault_only_if_it_passes_on_the_base() {
    let mut fake = Fake::default();
    fake.has_setup_commands = true;
    let (base, required) = (fake.root(RED), project("setup = 'install'", Purpose::Landing));
    let edit = [("bad-manifest", "?")];
    assert!(fake.verify(&base, &edit, &required).unwrap().proof().is_err());

    fake.is_service_down = true;
    assert!(matches!(fake.verify(&base, &edit, &required), Err(Unverifiable::SetUpFailed(_))));
}

#[test]
fn a_second_try_that_passes_is_flaky_except_for_a_new_check_in_its_slot() {
    for (keys, purpose, verdict) in [
        ("checks = 'flaky'", Purpose::Feedback, Verdict::Flaky),
        ("", Purpose::Landing, Verdict::Flaky),
        ("", Purpose::Feedback, Verdict::Failed),
    ] {
        let (mut fake, mut required) = (Fake::default(), project(keys, purpose));
        required.suite = required.suite.requiring(&["flaky".into()]);
        let base = fake.root(RED);

        let report = fake.verify(&base, &[("race", "on")], &required).unwrap();
        assert_eq!(report.checks[0].verdict, verdict, "{keys} {purpose:?}");
        assert_eq!(fake.notices.len(), usize::from(verdict == Verdict::Flaky));
    }
}

#[test]
fn a_check_may_rewrite_only_what_it_rewrites_on_the_base() {
    for (old, is_verified) in [("add", false), ("\tadd", true)] {
        let (mut fake, required) = (Fake::default(), project("checks = 'format'", Purpose::Merge));
        let base = fake.root(&[("code", old)]);

        let report = fake.verify(&base, &[("code", "\tadd sub")], &required).unwrap();
        assert_eq!(report.proof().is_ok(), is_verified, "{}", messages(&report));
    }
}
