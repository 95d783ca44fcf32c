//! Maven's Surefire and Failsafe: failures by name, and totals for each module.

use super::reading::{Reading, number_after, up_to};
use super::{Counts, Name, Reader};

pub(super) const READER: Reader =
    Reader { marks: &["] Tests run: ", "] COMPILATION ERROR"], in_parts: true, read };

fn read(output: &str, reading: &mut Reading) {
    // `mvn -q` is silent when all is well, so the counts of a red run could never be matched.
    let is_quiet = !output.contains("[INFO] ");
    let mut class = "";
    let mut stand_ins = 0;
    for line in output.lines() {
        let Some(("[INFO" | "[WARNING" | "[ERROR", text)) = line.split_once("] ") else { continue };
        if text.starts_with("Tests run: ") && text.contains("Time elapsed") {
            class = text.rsplit(' ').next().unwrap_or_default();
        } else if text.starts_with("Tests run: ") {
            let red = number_after(text, &["Failures", "Errors"]);
            let skipped = number_after(text, &["Skipped"]);
            let passed = number_after(text, &["run"]).saturating_sub(red).saturating_sub(skipped);
            let failed = red.saturating_sub(std::mem::take(&mut stand_ins));
            let counts = Counts { passed, failed, skipped, called_off: 0 };
            reading.sum_up(if is_quiet { Counts::default() } else { counts });
        } else if text.ends_with("<<< FAILURE!") || text.ends_with("<<< ERROR!") {
            let title = up_to(text, " Time elapsed").trim_end_matches([' ', '-']);
            if title == class {
                stand_ins += 1;
                reading.broke(class);
            } else {
                let method = title.strip_prefix(class).and_then(|rest| rest.strip_prefix('.'));
                reading.recap(Name::of_method(class, method.unwrap_or(title)));
            }
        } else if text.starts_with("COMPILATION ERROR") {
            reading.broke("the project");
        } else if text.ends_with(". SKIPPED") {
            // A module that comes after the one that failed.
            reading.give_up();
        }
    }
}
