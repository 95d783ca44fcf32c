//! Reads Jest's output. It lists every test if it is verbose or has only one file to run.

use super::builder::{RunBuilder, number_before};
use super::outline::{Outline, indented, untimed};
use super::{Counts, Name, Outcome, Reader};

pub(super) const READER: Reader = Reader { marks: &["Test Suites: "], has_no_total: false, read };

fn read(output: &str, builder: &mut RunBuilder) {
    let mut outline = Outline::default();
    let mut failed_file = None;
    let mut in_list = false;
    for line in output.lines() {
        let (indent, text) = indented(line);
        if let Some((status @ ("PASS" | "FAIL"), file)) =
            text.split_once(' ').filter(|_| indent < 2)
        {
            let file = untimed(file.trim());
            outline.open(0, file);
            failed_file = (status == "FAIL").then_some(file);
            in_list = true;
        } else if let Some(title) = line.strip_prefix("  ● ") {
            in_list = false;
            match (failed_file, title) {
                (None, _) | (_, "Console") => {}
                (Some(file), "Test suite failed to run") => builder.add_load_error(file),
                (Some(file), _) => {
                    let path: Vec<_> = [file].into_iter().chain(title.split(" › ")).collect();
                    builder.add_failure(Name::nested(&path));
                }
            }
        } else if let Some(files) = line.strip_prefix("Test Suites: ") {
            failed_file = None;
            if files.contains(" of ") && files.contains(" failed") && !files.contains(" skipped") {
                builder.mark_stopped();
            }
        } else if let Some(summary) = line.strip_prefix("Tests:  ") {
            builder.add_summary(Counts {
                passed: number_before(summary, &["passed"]),
                failed: number_before(summary, &["failed"]),
                skipped: number_before(summary, &["skipped", "todo"]),
                called_off: 0,
            });
        } else if indent == 0 {
            in_list = false;
        } else if in_list {
            match result(text) {
                Some((title, outcome)) => {
                    builder.add_result(Name::nested(&outline.path(indent, title)), outcome)
                }
                None => outline.open(indent, text),
            }
        }
    }
}

fn result(text: &str) -> Option<(&str, Outcome)> {
    match text.split_once(' ')? {
        ("✓", title) => Some((untimed(title), Outcome::Passed)),
        ("✕", title) => Some((untimed(title), Outcome::Failed)),
        ("○" | "✎", title) => Some((title.split_once(' ')?.1, Outcome::Skipped)),
        _ => None,
    }
}
