//! Reads pytest's output, at any verbosity, with or without xdist.

use std::collections::BTreeMap;

use super::builder::{RunBuilder, number_before, starts_with_digit, up_to};
use super::{Counts, Name, Outcome, Reader};

pub(super) const READER: Reader = Reader {
    marks: &[
        " test session starts ",
        " passed",
        " failed",
        " skipped",
        " deselected",
        "xfailed",
        "xpassed",
        " short test summary ",
        "no tests ran",
        "while loading conftest",
    ],
    has_no_total: false,
    read,
};

#[derive(Default)]
struct Session<'a> {
    /// The results, keyed by node id because the closing summary repeats the verbose lines.
    results: BTreeMap<&'a str, Outcome>,
    /// The test that awaits its result. With `-s`, a test's output comes between its name and
    /// result.
    running: Option<&'a str>,
    failed_subtests: usize,
    in_recap: bool,
    /// How many tests xdist distributed to its workers.
    distributed: usize,
    gave_up: bool,
}

fn read(output: &str, builder: &mut RunBuilder) {
    let mut session = Session::default();
    for line in output.lines() {
        let banner = line.trim_matches(['=', '!', ' ']);
        if banner == "test session starts" {
            builder.begin();
        } else if banner == "short test summary info" {
            session.in_recap = true;
        } else if line.starts_with("!!!") && is_stop(banner) {
            session.gave_up = true;
        } else if line.starts_with("ImportError while loading conftest") {
            builder.add_load_error("conftest.py");
        } else if starts_with_digit(line) && line.contains(" workers [") {
            session.distributed = number_before(line, &["item", "items"]);
        } else if is_summary(banner) {
            std::mem::take(&mut session).finish(banner, builder);
        } else {
            session.read_line(line, builder);
        }
    }
    if session.in_recap && !builder.has_begun() {
        builder.add_summary(session.counts_by_name());
    }
    session.add_results(builder);
}

/// Whether this banner says that the session ended early. Collection errors are reported by name
/// instead.
fn is_stop(banner: &str) -> bool {
    ["stopping after ", "Interrupt", "Exit: ", "session-timeout"]
        .iter()
        .any(|it| banner.contains(it))
        && !banner.contains("during collection")
}

/// Whether this is a summary line such as `1 failed, 2 passed in 0.02s`.
fn is_summary(line: &str) -> bool {
    let is_count = |part: &str| {
        part.split_once(' ').is_some_and(|(number, label)| {
            number.parse::<u32>().is_ok()
                && (matches!(label, "passed" | "failed" | "skipped" | "deselected" | "rerun")
                    || ["xfailed", "xpassed", "error", "warning", "subtests "]
                        .iter()
                        .any(|known| label.starts_with(known)))
        })
    };
    (starts_with_digit(line) || line.starts_with("no tests ran"))
        && line.split_once(" in ").is_some_and(|(counts, time)| {
            starts_with_digit(time)
                && (counts == "no tests ran" || counts.split(", ").all(is_count))
        })
}

impl<'a> Session<'a> {
    fn read_line(&mut self, line: &'a str, builder: &mut RunBuilder) {
        let Some((status, id)) = self.result(line) else { return };
        let outcome = match status {
            "PASSED" => Outcome::Passed,
            "FAILED" => Outcome::Failed,
            "SKIPPED" | "XFAIL" | "XPASS" => Outcome::Skipped,
            "ERROR" if self.in_recap => return builder.add_load_error(id),
            _ if self.in_recap && status.starts_with("SUBFAIL") => {
                self.failed_subtests += 1;
                let description = up_to(line, id).trim_start_matches(char::is_uppercase);
                builder.add_failed_subtest(Name::from_path(id, "::").with_case(description.trim()));
                Outcome::Failed
            }
            _ => return,
        };
        if id.contains("::") && self.results.get(id) != Some(&Outcome::Failed) {
            self.results.insert(id, outcome);
        }
    }

    /// The status and the node id, in whichever order the line has them.
    fn result(&mut self, line: &'a str) -> Option<(&'a str, &'a str)> {
        let from_worker = line.starts_with("[gw");
        if self.in_recap || from_worker {
            let start =
                line.find(|c: char| c.is_ascii_uppercase()).filter(|at| from_worker || *at == 0);
            let (status, mut rest) = line.get(start?..)?.split_once(' ')?;
            if status.starts_with("SUB") {
                // The subtest's description stands before the id, and may hold spaces.
                let file = up_to(rest, "::").rfind(' ').map_or(0, |space| space + 1);
                rest = rest.get(file..)?;
            }
            return Some((status, split_id(rest).0));
        }
        let first = up_to(line, " ");
        if first.contains("::") && up_to(first, "::").contains('.') {
            let (id, rest) = split_id(line);
            // `-vv` says where an inherited test was written.
            let rest = rest.strip_prefix("<- ").map_or(rest, |origin| split_id(origin).1);
            self.running = Some(id);
            return Some((up_to(rest, " "), id));
        }
        let is_status = matches!(first, "PASSED" | "FAILED" | "SKIPPED" | "XFAIL" | "XPASS");
        Some((first, self.running.take_if(|_| is_status)?))
    }

    fn finish(self, summary: &str, builder: &mut RunBuilder) {
        let mut counts = Counts {
            passed: number_before(summary, &["passed"]),
            failed: number_before(summary, &["failed"]).saturating_sub(self.failed_subtests),
            skipped: number_before(summary, &["skipped", "xfailed", "xpassed"]),
            called_off: 0,
        };
        if self.gave_up {
            builder.mark_stopped();
            counts.called_off =
                self.distributed.saturating_sub(counts.ran()).saturating_sub(counts.skipped);
        }
        self.add_results(builder);
        builder.add_summary(counts);
    }

    /// Counts the named results, since `-qq` prints no counts. If only failures are named, nothing
    /// is counted, because a passing run would then show no tests.
    fn counts_by_name(&self) -> Counts {
        let mut counts = Counts::default();
        self.results.values().for_each(|outcome| counts.tally(*outcome));
        if counts.passed > 0 { counts } else { Counts::default() }
    }

    fn add_results(self, builder: &mut RunBuilder) {
        for (id, outcome) in self.results {
            let (path, case) = id.split_at(id.find('[').unwrap_or(id.len()));
            builder.add_result(Name::from_path(path, "::").with_case(case), outcome);
        }
    }
}

/// Splits after a node id, whose parameters may hold spaces.
fn split_id(text: &str) -> (&str, &str) {
    let word = up_to(text, " ");
    let end = if word.contains('[') {
        text.find("] ").map_or(text.len(), |bracket| bracket + 1)
    } else {
        word.len()
    };
    let (id, rest) = text.split_at(end);
    (id, rest.trim_start())
}
