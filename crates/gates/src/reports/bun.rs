//! Reads the output of `bun test`. Under a coding agent it names only the tests that fail.

use super::builder::{RunBuilder, number_before};
use super::{Counts, Name, Outcome, Reader};

pub(super) const READER: Reader = Reader { marks: &["bun test v"], has_no_total: false, read };

fn read(output: &str, builder: &mut RunBuilder) {
    let (mut file, mut counts, mut load_errors) = ("", Counts::default(), 0);
    let mut is_in_recap = false;
    for line in output.lines() {
        if line.starts_with("bun test v") {
            builder.begin();
        } else if let Some((title, outcome)) = result(line).filter(|_| !is_in_recap) {
            let path: Vec<_> = [file].into_iter().chain(title.split(" > ")).collect();
            builder.add_result(Name::nested(&path), outcome);
        } else if line.starts_with("# Unhandled error between tests") {
            load_errors += 1;
            builder.add_load_error(file);
        } else if line.starts_with("Bailed out after") {
            builder.mark_stopped();
        } else if line.starts_with("Ran ") && line.contains(" across ") {
            counts.failed = counts.failed.saturating_sub(std::mem::take(&mut load_errors));
            builder.add_summary(std::mem::take(&mut counts));
            is_in_recap = false;
        } else if let Some(heading) = line.strip_suffix(':') {
            is_in_recap |= number_before(heading, &["test", "tests"]) > 0 && heading.contains(' ');
            file = if heading.contains('.') && !heading.contains(' ') { heading } else { file };
        } else if line.split_whitespace().count() == 2 && line.starts_with(' ') {
            counts.passed += number_before(line, &["pass"]);
            counts.failed += number_before(line, &["fail"]);
            counts.skipped += number_before(line, &["skip", "todo"]);
        }
    }
}

/// Parses `(pass) calc > adds [0.11ms]`.
fn result(line: &str) -> Option<(&str, Outcome)> {
    let (mark, title) = line.split_once(' ')?;
    let outcome = match mark {
        "(pass)" | "✓" => Outcome::Passed,
        "(fail)" | "✗" => Outcome::Failed,
        "(skip)" | "(todo)" | "»" | "✎" => Outcome::Skipped,
        _ => return None,
    };
    let untimed = title.rsplit_once(" [").filter(|(_, time)| time.ends_with("s]"));
    Some((untimed.map_or(title, |(title, _)| title), outcome))
}
