//! Reads the output of CMake's `ctest`, which has a line for each test.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use dualloop_core::text::pattern;
use regex::Regex;

use super::builder::RunBuilder;
use super::{Counts, Name, Outcome, Reader};

pub(super) const READER: Reader =
    Reader { marks: &["Test project ", "% tests passed"], has_no_total: false, read };

static RESULT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^ *(?:[0-9]+/([0-9]+))? +Test +#([0-9]+): (.*?) \.*(?:   |\*\*\*)(Passed|[A-Z].*?) +[0-9.]+ sec$",
    )
});

fn read(output: &str, builder: &mut RunBuilder) {
    // With `--repeat`, a test's last result counts.
    let (mut results, mut planned) = (BTreeMap::new(), 0);
    for line in output.lines() {
        if let Some(found) = RESULT.captures(line) {
            let outcome = match &found[4] {
                "Passed" => Outcome::Passed,
                "Skipped" | "Not Run (Disabled)" => Outcome::Skipped,
                _ => Outcome::Failed,
            };
            planned = found.get(1).and_then(|it| it.as_str().parse().ok()).unwrap_or(planned);
            results.insert(found[2].to_owned(), (Name::new("", &found[3]), outcome));
        } else if line.starts_with("Test project ") {
            builder.begin();
        } else if line.contains("% tests passed") || line.starts_with("No tests were found") {
            if results.len() < std::mem::take(&mut planned) {
                builder.mark_stopped();
            }
            let mut counts = Counts::default();
            for (name, outcome) in std::mem::take(&mut results).into_values() {
                counts.tally(outcome);
                builder.add_result(name, outcome);
            }
            builder.add_summary(counts);
        }
    }
}
