//! Reads the output of `deno test`. A test's steps are indented below it, and are left out.

use super::builder::{RunBuilder, number_before, up_to};
use super::{Counts, Name, Outcome, Reader};

pub(super) const READER: Reader =
    Reader { marks: &[" tests from ", " test from "], has_no_total: false, read };

fn read(output: &str, builder: &mut RunBuilder) {
    let mut file = "";
    for line in output.lines() {
        if let Some((_, path)) =
            line.strip_prefix("running ").and_then(|it| it.split_once(" from "))
        {
            builder.begin();
            file = path;
        } else if line.starts_with("ok | ") || line.starts_with("FAILED | ") {
            let count = |label| number_before(line, &[label]);
            let (passed, failed, skipped) = (count("passed"), count("failed"), count("ignored"));
            builder.add_summary(Counts { passed, failed, skipped, called_off: 0 });
        } else if let Some(path) = line.strip_suffix(" (uncaught error)") {
            builder.add_load_error(path);
        } else if let Some((title, result)) =
            line.rsplit_once(" ... ").filter(|_| builder.has_begun())
        {
            let outcome = match up_to(result, " ") {
                "ok" => Outcome::Passed,
                "FAILED" | "cancelled" => Outcome::Failed,
                "ignored" => Outcome::Skipped,
                _ => continue,
            };
            let name = Name::new(file, title);
            match (title.starts_with(' '), outcome) {
                (false, _) => builder.add_result(name, outcome),
                (true, Outcome::Failed) => builder.add_failed_subtest(name),
                (true, _) => {}
            }
        }
    }
}
