//! Changes that pass by changing the tests.

use dualloop_core::base::check::GateNote;
use dualloop_core::plan::Allowance;
use dualloop_gates::Purpose;

use crate::fake::{Fake, messages, project};

const GREEN: &[(&str, &str)] = &[("code", "add sub"), ("tests/add", "add"), ("tests/sub", "sub")];

#[test]
fn an_altered_or_deleted_test_is_found_unless_that_is_allowed() {
    for purpose in [Purpose::Feedback, Purpose::Trial] {
        for (test, finding) in
            [("add", "existing tests fail on this code (`sub`)"), ("", "`sub` no longer runs")]
        {
            let (mut fake, mut required) = (Fake::default(), project("checks = 'tap'", purpose));
            let (base, edits) = (fake.root(GREEN), [("code", "add"), ("tests/sub", test)]);
            let text = messages(&fake.verify(&base, &edits, &required).unwrap());
            assert!(text.contains(finding), "{text}");

            required.allow = vec![Allowance::TestChanges];
            assert!(fake.verify(&base, &edits, &required).unwrap().proof().is_ok());
        }
    }
}

#[test]
fn a_new_test_proves_a_change_only_if_it_fails_on_the_old_code() {
    for (test, proves) in [("mul", true), ("add", false)] {
        let (mut fake, mut required) =
            (Fake::default(), project("checks = 'tap'", Purpose::Feedback));
        required.prove = Some(vec!["tap".into()]);
        let (base, edits) = (fake.root(GREEN), [("code", "add sub mul"), ("tests/mul", test)]);

        let report = fake.verify(&base, &edits, &required).unwrap();
        assert_eq!(report.notes.contains(&GateNote::Proved("tap".into())), proves);
        assert_eq!(messages(&report).contains("prove nothing"), !proves);
    }
}

#[test]
fn a_finding_in_the_diff_denies_the_proof_though_every_check_passes() {
    let (mut fake, required) = (Fake::default(), project("checks = 'tap'", Purpose::Merge));
    let base = fake.root(GREEN);

    let report = fake.verify(&base, &[("a.py", "# TODO: finish this\n")], &required).unwrap();
    assert!(
        messages(&report).starts_with("stubs: ") && report.proof().unwrap_err().has_no_failures()
    );
}
