//! Reads the output of Maven's Surefire and Failsafe: failures by name, and totals for each module.

use super::builder::{RunBuilder, number_after, up_to};
use super::{Counts, Name, Reader};

pub(super) const READER: Reader =
    Reader { marks: &["] Tests run: ", "] COMPILATION ERROR"], has_no_total: true, read };

fn read(output: &str, builder: &mut RunBuilder) {
    // `mvn -q` is silent when all is well, so the counts of a red run could never be matched.
    let is_quiet = !output.contains("[INFO] ");
    let mut class = "";
    let mut load_errors = 0;
    for line in output.lines() {
        let Some(("[INFO" | "[WARNING" | "[ERROR", text)) = line.split_once("] ") else { continue };
        if text.starts_with("Tests run: ") && text.contains("Time elapsed") {
            class = text.rsplit(' ').next().unwrap_or_default();
        } else if text.starts_with("Tests run: ") {
            let failures_and_errors = number_after(text, &["Failures", "Errors"]);
            let skipped = number_after(text, &["Skipped"]);
            let passed = number_after(text, &["run"])
                .saturating_sub(failures_and_errors)
                .saturating_sub(skipped);
            let failed = failures_and_errors.saturating_sub(std::mem::take(&mut load_errors));
            let counts = Counts { passed, failed, skipped, called_off: 0 };
            builder.add_summary(if is_quiet { Counts::default() } else { counts });
        } else if text.ends_with("<<< FAILURE!") || text.ends_with("<<< ERROR!") {
            let title = up_to(text, " Time elapsed").trim_end_matches([' ', '-']);
            if title == class {
                load_errors += 1;
                builder.add_load_error(class);
            } else {
                let method = title.strip_prefix(class).and_then(|rest| rest.strip_prefix('.'));
                builder.add_failure(Name::of_method(class, method.unwrap_or(title)));
            }
        } else if text.starts_with("COMPILATION ERROR") {
            builder.add_load_error("the project");
        } else if text.ends_with(". SKIPPED") {
            // A module that comes after the one that failed.
            builder.mark_stopped();
        }
    }
}
