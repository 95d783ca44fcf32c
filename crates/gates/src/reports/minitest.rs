//! Reads the output of Ruby's minitest, Rails' form of it, and test-unit. Only `-v` names the tests
//! that pass.

use super::builder::{RunBuilder, number_before, up_to};
use super::{Counts, Name, Outcome, Reader};

pub(super) const READER: Reader =
    Reader { marks: &["Run options: ", " assertions, "], has_no_total: false, read };

fn read(output: &str, builder: &mut RunBuilder) {
    let mut previous = "";
    for line in output.lines() {
        let heading = previous.trim().rsplit(") ").next();
        if line.starts_with("Run options: ") && line.contains("--seed") {
            builder.begin();
        } else if matches!(heading, Some("Failure:" | "Error:")) && line.contains('#') {
            builder.add_failure(Name::from_path(up_to(line, " [").trim_end_matches(':'), "#"));
        } else if let Some((test, class)) = failure_in_test_unit(line) {
            builder.add_failure(Name::new(class, test));
        } else if let Some((name, outcome)) = result(line) {
            builder.add_result(name, outcome);
        } else if line.starts_with("Interrupted. Exiting") {
            builder.mark_stopped();
        } else if line.contains(" assertions, ") && line.contains(" failures, ") {
            let count = |labels| number_before(line, labels);
            let failed = count(&["failures", "errors"]);
            let skipped = count(&["skips", "pendings", "omissions"]);
            let passed = count(&["runs", "tests"]).saturating_sub(failed + skipped);
            builder.add_summary(Counts { passed, failed, skipped, called_off: 0 });
        }
        previous = line;
    }
}

/// Parses `CalcTest#test_add = 0.00 s = F`.
fn result(line: &str) -> Option<(Name, Outcome)> {
    let (timed, mark) = line.rsplit_once(" s = ")?;
    let outcome = match mark {
        "." => Outcome::Passed,
        "F" | "E" => Outcome::Failed,
        "S" => Outcome::Skipped,
        _ => return None,
    };
    Some((Name::from_path(timed.rsplit_once(" = ")?.0, "#"), outcome))
}

/// Parses `Failure: test_add(CalcTest)`.
fn failure_in_test_unit(line: &str) -> Option<(&str, &str)> {
    let rest = line.strip_prefix("Failure: ").or_else(|| line.strip_prefix("Error: "))?;
    rest.split_once(')').filter(|_| rest.starts_with("test"))?.0.split_once('(')
}
