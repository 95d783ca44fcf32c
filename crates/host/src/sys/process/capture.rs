//! Captures a command's output in memory: its head, its tail, and the lines between them that may
//! belong to a test report.
//!
//! The middle is filtered as it streams, so that a cap on log lines hides no test from the gates.

use std::collections::VecDeque;
use std::io::Read;

use dualloop_gates::reports::may_be_report_line;

use super::log::{Sink, cut_notice};

/// The size of the head, and of the tail.
const END_BYTES: usize = 2 << 20;
/// The most that is kept of the middle, and how many of its lines are looked at. Beyond either, the
/// rest is cut, and the readers know that their report is partial.
const MIDDLE_BYTES: usize = 32 << 20;
const MIDDLE_LINES: usize = 2_000_000;
/// Lines of the middle are truncated to this length.
const LINE_BYTES: usize = 4 << 10;
/// Replaces each run of log lines that were filtered out.
const LEFT_OUT: &[u8] = b"[dualloop: log lines left out]\n";

#[derive(Default)]
pub(super) struct Capture {
    /// The head, and the lines of the middle so far.
    kept: Vec<u8>,
    /// The start of the middle's current line.
    line: Vec<u8>,
    after_return: bool,
    lines: usize,
    cut: u64,
    tail: VecDeque<u8>,
}

impl Capture {
    pub fn into_bytes(mut self) -> Vec<u8> {
        self.kept.append(&mut self.line);
        if self.cut > 0 {
            self.kept.extend(cut_notice(self.cut).bytes());
        }
        self.kept.extend(self.tail);
        self.kept
    }

    fn filter_middle(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            if self.kept.len() > END_BYTES + MIDDLE_BYTES || self.lines >= MIDDLE_LINES {
                self.cut += bytes.len() as u64;
                return;
            }
            let end = bytes.iter().position(|byte| matches!(byte, b'\n' | b'\r'));
            let (piece, rest) = bytes.split_at(end.map_or(bytes.len(), |end| end + 1));
            let text = &piece[..end.unwrap_or(piece.len())];
            self.line.extend(&text[..text.len().min(LINE_BYTES - self.line.len())]);
            // CRLF ends one line.
            if end.is_some() && !(self.after_return && piece == b"\n") {
                self.end_line();
            }
            self.after_return = piece.ends_with(b"\r");
            bytes = rest;
        }
    }

    fn end_line(&mut self) {
        // The first line is always kept: it is the rest of the head's last line.
        if self.lines == 0 || may_be_report_line(&String::from_utf8_lossy(&self.line)) {
            self.kept.extend(&self.line);
            self.kept.push(b'\n');
        } else if !self.kept.ends_with(LEFT_OUT) {
            self.kept.extend(LEFT_OUT);
        }
        self.line.clear();
        self.lines += 1;
    }
}

impl Sink for Capture {
    fn record(&mut self, bytes: &[u8]) {
        let room = END_BYTES.saturating_sub(self.kept.len());
        let (head, rest) = bytes.split_at(bytes.len().min(room));
        self.kept.extend(head);
        self.tail.extend(rest);
        let excess = self.tail.len().saturating_sub(END_BYTES);
        let mut middle = vec![0; excess];
        // Reading from memory cannot fail.
        _ = self.tail.read_exact(&mut middle);
        self.filter_middle(&middle);
    }
}

#[cfg(test)]
mod tests {
    use dualloop_gates::reports::TestRun;

    use super::*;

    /// TAP for 100 tests, of which the 50th fails, with `log` after each.
    fn captured(log: &str) -> TestRun {
        let mut capture = Capture::default();
        capture.record(b"TAP version 13\n");
        for number in 1..=100 {
            let result = if number == 50 { "not ok" } else { "ok" };
            let text = format!("{result} {number} - case {number}\r\n{log}");
            text.as_bytes().chunks(50_001).for_each(|chunk| capture.record(chunk));
        }
        capture.record(b"1..100\n");
        TestRun::parse(&String::from_utf8_lossy(&capture.into_bytes())).unwrap()
    }

    #[test]
    fn a_failure_amid_long_logs_is_read() {
        for log in ["a line of the log\n".repeat(6_000), format!(" {}\n", "x".repeat(100_000))] {
            let run = captured(&log);
            assert_eq!((run.failures(), run.incomplete_reason()), (vec!["case 50".into()], None));
        }
    }

    #[test]
    fn a_middle_that_is_too_much_to_keep_makes_the_report_partial() {
        assert!(captured(&format!(" {}\n", "x".repeat(999)).repeat(400)).is_partial());
    }
}
