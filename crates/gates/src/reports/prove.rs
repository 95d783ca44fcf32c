//! Perl's `prove` when it keeps the TAP to itself. It counts a skipped test as passed.

use super::reading::{Reading, number_after, up_to};
use super::{Counts, Name, Reader, tap};

pub(super) const READER: Reader = Reader { marks: &[" wallclock secs"], in_parts: false, read };

fn read(output: &str, reading: &mut Reading) {
    if output.lines().any(|line| tap::plan(line).is_some()) {
        return;
    }
    let mut failed: usize = 0;
    for line in output.lines() {
        if let Some(title) = line.strip_prefix("#   Failed test '") {
            reading.recap(Name::new("", title.trim_end_matches('\'')));
        } else if line.contains(" (Wstat: ") {
            match number_after(line, &["Failed"]) {
                0 if line.contains(" Tests: 0 ") => reading.broke(up_to(line, " (Wstat: ")),
                more => failed = failed.saturating_add(more),
            }
        } else if line.starts_with("Files=") {
            let failed = std::mem::take(&mut failed);
            let passed = number_after(line, &["Tests"]).saturating_sub(failed);
            reading.sum_up(Counts { passed, failed, ..Counts::default() });
        }
    }
}
