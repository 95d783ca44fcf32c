//! Reads Gradle's output. It counts tests only when some fail, so a test task stands for its tests.

use super::builder::RunBuilder;
use super::{Counts, Name, Outcome, Reader};

pub(super) const READER: Reader = Reader { marks: &["> Task :"], has_no_total: true, read };

fn read(output: &str, builder: &mut RunBuilder) {
    let mut tasks = Vec::new();
    let mut counts = Counts::default();
    for line in output.lines() {
        if let Some(rest) = line.strip_prefix("> Task ") {
            let (task, state) = rest.split_once(' ').unwrap_or((rest, ""));
            let verb = task.rsplit(':').next().unwrap_or(task);
            if verb.starts_with("compile") && state == "FAILED" {
                builder.add_load_error(task);
            } else if verb == "test" || verb.starts_with("test") && verb.ends_with("Test") {
                builder.add_summary(Counts::default());
                if !matches!(state, "SKIPPED" | "NO-SOURCE") {
                    tasks.push(task);
                }
            }
        } else if let Some((name, outcome)) = result(line) {
            counts.tally(outcome);
            builder.add_result(name, outcome);
        }
    }
    // A project may have Gradle log every test.
    if counts.passed > 0 {
        return builder.add_summary(counts);
    }
    tasks.sort_unstable();
    tasks.dedup();
    for task in tasks {
        builder.add_uncounted(task);
    }
}

/// Parses `CalcTest > adds() FAILED`.
fn result(line: &str) -> Option<(Name, Outcome)> {
    let (path, outcome) = match line.rsplit_once(' ')? {
        (path, "PASSED") => (path, Outcome::Passed),
        (path, "FAILED") => (path, Outcome::Failed),
        (path, "SKIPPED") => (path, Outcome::Skipped),
        _ => return None,
    };
    let path: Vec<_> = path.split(" > ").collect();
    (path.len() > 1).then(|| (Name::in_junit(&path), outcome))
}
