//! Tests when a cached result is reused, and whose build output is kept.

use dualloop_gates::Purpose;
use dualloop_gates::{Change, Requirements, verify};

use crate::fake::{Fake, project};

fn checking(commands: &str, purpose: Purpose) -> Requirements {
    Requirements::of_suite(project(&format!("checks = {commands}"), purpose).suite, purpose)
}

#[test]
fn a_result_is_used_again_only_under_the_same_key() {
    let mut fake = Fake::default();
    let (base, other) = (fake.root(&[]), fake.root(&[]));
    let commit = fake.commit(&base, &[("code", "add")]);
    let mut runs_for = |commands: &str, conditions: &str| {
        (fake.runs, fake.conditions) = (Vec::new(), conditions.into());
        verify(&Change::new(&base, &commit), &checking(commands, Purpose::Merge), &mut fake)
            .unwrap();
        let runs = fake.runs.len();
        // Move the checkout to another commit, so that only the cache can avoid a run.
        let elsewhere = fake.commit(&other, &[]);
        verify(&Change::new(&other, &elsewhere), &checking("'ping'", Purpose::Merge), &mut fake)
            .unwrap();
        runs
    };
    assert_eq!(runs_for("['ping', 'has code']", ""), 2);
    assert_eq!(runs_for("['ping', 'has code']", ""), 0);
    assert_eq!(runs_for("['has code']", ""), 1);
    assert_eq!(runs_for("['has code']", "another setup"), 1);
}

#[test]
fn only_a_change_that_lands_leaves_its_build_output() {
    for (purpose, text, is_kept) in [
        (Purpose::Landing, "more", true),
        (Purpose::Landing, "", false),
        (Purpose::Trial, "more", false),
    ] {
        let mut fake = Fake::default();
        let base = fake.root(&[("code", "add")]);
        fake.verify(&base, &[("code", text)], &checking("'has code'", purpose)).unwrap();

        assert_eq!(fake.kept.iter().any(|it| *it != base), is_kept, "{purpose:?} {text}");
    }
}
