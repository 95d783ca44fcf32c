//! Picks an excerpt of a command's output: its first errors and its end.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::{count, pattern, printable, shorten};

const LINE_LIMIT: usize = 400;
/// How much of the end is always shown, since test runners print their summary there.
const TAIL_BYTES: usize = 3_000;
/// How much is shown around errors. The first ones get the room, since they cause later ones.
const ERROR_BYTES: usize = 5_000;
const LINES_BEFORE_ERROR: usize = 2;
const LINES_AFTER_ERROR: usize = 8;

static ERROR_LINE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i-u:\b(fail(ed|ure|ing)?|fatal|panic(ked)?|traceback|expected|not ok)\b",
        r"|(error|exception)(\[\w+\]| ts\d+)?:)|^E\s|[✕✗●]|^\s+\w+_test\.go:\d+: ",
    ))
});
static SUCCESS_LINE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\.\.\. ok$|^ok |^\s*(✓|--- PASS|=== RUN)| PASSED\b|\b0 failed"));

/// The whole output if it is short; otherwise its first errors and its end.
pub fn excerpt(output: &str) -> String {
    let output = printable(output);
    let mut lines: Vec<&str> = output.trim_end().lines().collect();
    if output.len() <= TAIL_BYTES + ERROR_BYTES {
        return lines.into_iter().map(clip).collect::<Vec<_>>().join("\n");
    }
    lines.dedup();
    let size = |index: usize| lines[index].len().min(LINE_LIMIT) + 1;
    let mut shown = BTreeSet::new();
    let mut show = |indexes: &mut dyn Iterator<Item = usize>, mut room: usize| {
        for index in indexes {
            if !shown.contains(&index) {
                let Some(left) = room.checked_sub(size(index)) else { break };
                room = left;
                shown.insert(index);
            }
        }
        room
    };
    show(&mut (0..lines.len()).rev(), TAIL_BYTES);
    let mut around_errors = (0..lines.len())
        .filter(|&index| ERROR_LINE.is_match(lines[index]) && !SUCCESS_LINE.is_match(lines[index]))
        .flat_map(|index| {
            index.saturating_sub(LINES_BEFORE_ERROR)..lines.len().min(index + LINES_AFTER_ERROR + 1)
        });
    let room = show(&mut around_errors, ERROR_BYTES);
    show(&mut (0..lines.len()), room);

    let mut text = Vec::new();
    let mut next = 0;
    for index in shown {
        if index > next {
            text.push(format!("[… {} left out …]", count(index - next, "line")));
        }
        text.push(clip(lines[index]));
        next = index + 1;
    }
    text.join("\n")
}

/// Keeps both ends of a long line: a message often follows a long path or a progress bar.
fn clip(line: &str) -> String {
    match line.char_indices().nth_back(LINE_LIMIT / 2) {
        Some((end, _)) if line.chars().nth(LINE_LIMIT).is_some() => {
            format!("{}{}", shorten(&line[..end], LINE_LIMIT / 2), &line[end..])
        }
        _ => line.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn noise(lines: usize) -> String {
        (0..lines).map(|n| format!("test error_case_{n} failed_well ... ok\n")).collect()
    }

    #[test]
    fn short_output_is_kept_whole() {
        assert_eq!(excerpt("one\none\n\ntwo\n"), "one\none\n\ntwo");
    }

    #[test]
    fn an_error_in_the_middle_of_long_output_is_found() {
        let text = excerpt(&format!("{}AssertionError: 6 != 5\n{}end", noise(9000), noise(9000)));
        assert!(text.contains("AssertionError: 6 != 5") && text.ends_with("end"));
        assert!(text.len() < 9_000, "{}", text.len());
    }

    #[test]
    fn a_very_long_line_keeps_its_end() {
        let text = excerpt(&format!("{}the cause", "é".repeat(100_000)));
        assert!(text.ends_with("the cause") && text.len() < 1_000);
    }
}
