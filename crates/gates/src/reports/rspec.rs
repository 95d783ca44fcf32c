//! Reads RSpec's output: the counts, and the commands that would run each failure again.

use super::builder::{RunBuilder, number_before, starts_with_digit, up_to};
use super::{Counts, Name, Reader};

pub(super) const READER: Reader = Reader { marks: &["(files took "], has_no_total: false, read };

fn read(output: &str, builder: &mut RunBuilder) {
    for line in output.lines() {
        if let Some((place, title)) =
            line.strip_prefix("rspec ").and_then(|it| it.split_once(" # "))
        {
            builder.add_failure(Name::new(up_to(up_to(place, "["), ":").trim_matches('\''), title));
        } else if let Some(what) = line.strip_prefix("An error occurred ") {
            builder.add_load_error(what.trim_start_matches("while loading ").trim_end_matches('.'));
        } else if starts_with_digit(line) && line.contains(" example") && line.contains(" failure")
        {
            let count = |labels| number_before(line, labels);
            let (failed, skipped) = (count(&["failure", "failures"]), count(&["pending"]));
            let passed = count(&["example", "examples"]).saturating_sub(failed + skipped);
            builder.add_summary(Counts { passed, failed, skipped, called_off: 0 });
        }
    }
}
