//! Tests finding the change that causes a failure, among several.

use dualloop_core::base::finding::Gate;
use dualloop_gates::Purpose;
use dualloop_gates::{Change, blame, verify};

use crate::fake::{Fake, project};

#[test]
fn bisection_finds_the_first_bad_commit_wherever_it_is_in_few_runs() {
    for culprit in 0..16 {
        let (mut fake, required) = (Fake::default(), project("checks = 'tap'", Purpose::Merge));
        let base = fake.root(&[("code", "add"), ("tests/add", "add"), ("tests/old", "never")]);
        let mut commits = vec![base.clone()];
        for position in 0..16 {
            let code = if position < culprit { "add" } else { "broken" };
            commits.push(fake.commit(&commits[position], &[("code", code)]));
        }
        let report = verify(&Change::new(&base, &commits[16]), &required, &mut fake).unwrap();
        fake.runs.clear();

        let suspects: Vec<_> = commits[1..].iter().collect();
        let found =
            blame::bisect(&report.failures[0], &required.suite, &base, &suspects, &mut fake);
        assert_eq!(found, Ok(Some(culprit)));
        // Each of the four steps fails on a red base, and so gets a second try.
        assert_eq!(fake.runs.len(), 8);
    }
}

#[test]
fn a_change_that_passes_alone_has_a_conflict_and_one_that_does_not_is_at_fault() {
    for (check, gate) in [("lacks theirs", Gate::Integration), ("has ignored", Gate::Checks)] {
        let (mut fake, mut required) = (Fake::default(), project("", Purpose::Landing));
        required.suite = required.suite.requiring(&[check.into()]);
        let (base, edit) = (fake.root(&[("code", "add")]), [("mine", "1")]);
        let (tip, alone) = (fake.commit(&base, &[("theirs", "1")]), fake.commit(&base, &edit));
        let report = fake.verify(&tip, &edit, &required).unwrap();

        let alone = Change::new(&base, &alone);
        let finding =
            blame::landing(&report.failures[0], &required.suite, &alone, &tip, true, &mut fake);
        assert_eq!(finding.unwrap().gate, gate);
    }
}
