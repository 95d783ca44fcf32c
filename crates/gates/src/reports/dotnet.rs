//! Reads the output of `dotnet test`, under VSTest and under Microsoft.Testing.Platform.

use super::builder::{RunBuilder, number_after, up_to};
use super::{Counts, Name, Outcome, Reader};

pub(super) const READER: Reader = Reader {
    marks: &[
        "! - Failed:",
        "!  - Failed:",
        "Test run summary: ",
        "Test run for ",
        "Test summary: ",
    ],
    has_no_total: true,
    read,
};

fn read(output: &str, builder: &mut RunBuilder) {
    // The lines of a summary that has one count on each.
    let mut fields_left = 0;
    for line in output.lines() {
        let text = line.trim_start();
        if let Some((name, outcome)) = result(text) {
            builder.add_result(name, outcome);
        } else if line.starts_with("Test run summary: ") || line.starts_with("Total tests: ") {
            fields_left = 6;
        } else if line.contains(" - Failed: ") || line.starts_with("Test summary: ") {
            builder.add_summary(counts(up_to(line, "uration")));
        } else if line.contains("est run was aborted") || line.starts_with("Test Run Aborted") {
            builder.mark_crashed();
        } else if let Some((_, project)) =
            line.rsplit_once(" [").filter(|_| line.contains(": error "))
        {
            builder.add_load_error(
                project.trim_end_matches(']').rsplit('/').next().unwrap_or(project),
            );
        } else if fields_left > 0 && text != line && text.matches(' ').count() == 1 {
            fields_left -= 1;
            builder.add_summary(counts(text));
        }
    }
}

fn counts(summary: &str) -> Counts {
    let count = |labels| number_after(summary, labels);
    Counts {
        passed: count(&["Passed", "succeeded"]),
        failed: count(&["Failed", "failed"]),
        skipped: count(&["Skipped", "skipped"]),
        called_off: 0,
    }
}

/// Parses `Failed Shop.CalcTests.Adds(a: 1) [12 ms]`, or `failed Adds (12ms)`.
fn result(text: &str) -> Option<(Name, Outcome)> {
    let (word, rest) = text.split_once(' ')?;
    let (outcome, time) = match word {
        "Passed" => (Outcome::Passed, " ["),
        "Failed" => (Outcome::Failed, " ["),
        "passed" => (Outcome::Passed, " ("),
        "failed" => (Outcome::Failed, " ("),
        _ => return None,
    };
    let title = rest.rsplit_once(time).filter(|(_, time)| time.contains(['s', 'm']))?.0;
    let (path, case) = title.split_at(title.find('(').unwrap_or(title.len()));
    Some((Name::from_path(path, ".").with_case(case), outcome))
}
