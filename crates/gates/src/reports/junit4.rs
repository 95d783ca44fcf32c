//! JUnit 4's own runner, `JUnitCore`.

use super::reading::{Reading, number_after, number_before};
use super::{Counts, Name, Reader};

pub(super) const READER: Reader = Reader { marks: &["JUnit version 4"], in_parts: false, read };

fn read(output: &str, reading: &mut Reading) {
    // Of the failures, those that are classes are not counted as run.
    let mut classes = 0;
    for line in output.lines() {
        if line.starts_with("JUnit version 4") {
            reading.begin();
        } else if !reading.has_begun() {
            continue;
        } else if line.starts_with("OK (") {
            let passed = number_before(line, &["test", "tests"]);
            reading.sum_up(Counts { passed, ..Counts::default() });
        } else if line.starts_with("Tests run: ") {
            let failed =
                number_after(line, &["Failures"]).saturating_sub(std::mem::take(&mut classes));
            let passed = number_after(line, &["run"]).saturating_sub(failed);
            reading.sum_up(Counts { passed, failed, ..Counts::default() });
        } else if let Some((number, title)) = line.split_once(") ")
            && number.parse::<u32>().is_ok()
        {
            match title.strip_suffix(')').and_then(|title| title.rsplit_once('(')) {
                Some(("initializationError", class)) => reading.broke(class),
                Some((method, class)) => reading.recap(Name::of_method(class, method)),
                None => {
                    classes += 1;
                    reading.broke(title);
                }
            }
        }
    }
}
