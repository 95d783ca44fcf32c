//! Reads the output of Perl's `prove` when it prints no TAP. It counts a skipped test as passed.

use super::builder::{RunBuilder, number_after, up_to};
use super::{Counts, Name, Reader, tap};

pub(super) const READER: Reader = Reader { marks: &[" wallclock secs"], has_no_total: false, read };

fn read(output: &str, builder: &mut RunBuilder) {
    if output.lines().any(|line| tap::plan(line).is_some()) {
        return;
    }
    let mut failed: usize = 0;
    for line in output.lines() {
        if let Some(title) = line.strip_prefix("#   Failed test '") {
            builder.add_failure(Name::new("", title.trim_end_matches('\'')));
        } else if line.contains(" (Wstat: ") {
            match number_after(line, &["Failed"]) {
                0 if line.contains(" Tests: 0 ") => {
                    builder.add_load_error(up_to(line, " (Wstat: "))
                }
                more => failed = failed.saturating_add(more),
            }
        } else if line.starts_with("Files=") {
            let failed = std::mem::take(&mut failed);
            let passed = number_after(line, &["Tests"]).saturating_sub(failed);
            builder.add_summary(Counts { passed, failed, ..Counts::default() });
        }
    }
}
