//! Reads the output of JUnit 4's own runner, `JUnitCore`.

use super::builder::{RunBuilder, number_after, number_before};
use super::{Counts, Name, Reader};

pub(super) const READER: Reader = Reader { marks: &["JUnit version 4"], has_no_total: false, read };

fn read(output: &str, builder: &mut RunBuilder) {
    // A failure of a whole class is counted as a failure, but not as a test that ran.
    let mut classes = 0;
    for line in output.lines() {
        if line.starts_with("JUnit version 4") {
            builder.begin();
        } else if !builder.has_begun() {
            continue;
        } else if line.starts_with("OK (") {
            let passed = number_before(line, &["test", "tests"]);
            builder.add_summary(Counts { passed, ..Counts::default() });
        } else if line.starts_with("Tests run: ") {
            let failed =
                number_after(line, &["Failures"]).saturating_sub(std::mem::take(&mut classes));
            let passed = number_after(line, &["run"]).saturating_sub(failed);
            builder.add_summary(Counts { passed, failed, ..Counts::default() });
        } else if let Some((number, title)) = line.split_once(") ")
            && number.parse::<u32>().is_ok()
        {
            match title.strip_suffix(')').and_then(|title| title.rsplit_once('(')) {
                Some(("initializationError", class)) => builder.add_load_error(class),
                Some((method, class)) => builder.add_failure(Name::of_method(class, method)),
                None => {
                    classes += 1;
                    builder.add_load_error(title);
                }
            }
        }
    }
}
