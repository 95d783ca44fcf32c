//! Parses the output of test runners, to learn which tests really ran.
//!
//! Every reader sees the whole output and takes only its own runner's lines, so one command may
//! start several runners. Quiet runners name only their failures, so a run holds both names and
//! counts, and a missing name means something only when the names add up to the counts.

mod builder;
mod bun;
mod command;
mod compare;
mod ctest;
mod dart;
mod deno;
mod dotnet;
mod exunit;
mod filter;
mod go;
mod gradle;
mod jest;
mod junit;
mod junit4;
mod libtest;
mod minitest;
mod mocha;
mod name;
mod nextest;
mod node;
mod outline;
mod phpunit;
mod playwright;
mod prefix;
mod prove;
mod pytest;
mod rspec;
mod steps;
mod surefire;
mod tap;
mod unittest;
mod vitest;
mod xml;

use std::borrow::Cow;
use std::collections::BTreeMap;

use dualloop_core::text::printable;
use serde::{Deserialize, Serialize};

use self::builder::RunBuilder;
pub(crate) use self::command::essence;
pub use self::command::{
    VERBOSITY, may_be_slow, may_run_tests, may_write, programs, refuses_verbosity, report_files,
};
pub use self::compare::{Gains, gains, lost, newly_failing, newly_passing};
pub use self::filter::may_be_report_line;
pub use self::go::without_passing_tests;
use self::name::Name;
pub use self::steps::early_stop_reason;

const CONSOLE_READERS: &[Reader] = &[
    bun::READER,
    ctest::READER,
    dart::READER,
    deno::READER,
    dotnet::READER,
    exunit::READER,
    go::READER,
    gradle::READER,
    jest::READER,
    junit::READER,
    junit4::READER,
    libtest::READER,
    minitest::READER,
    mocha::READER,
    nextest::READER,
    node::READER,
    phpunit::READER,
    playwright::READER,
    prove::READER,
    pytest::READER,
    rspec::READER,
    surefire::READER,
    tap::READER,
    unittest::READER,
    vitest::READER,
];

/// The end of the notice that replaces a truncated part of the output.
pub const CUT: &str = " bytes of output cut here]";

/// A parser for one test runner's output.
struct Reader {
    /// Strings that identify the runner. Output that has none of them is skipped.
    marks: &'static [&'static str],
    /// Whether the runner prints no grand total, so that truncated output loses counts.
    has_no_total: bool,
    read: fn(&str, &mut RunBuilder),
}

impl Reader {
    fn run(&self, output: &str) -> Option<TestRun> {
        self.marks.iter().find(|mark| output.contains(**mark))?;
        let mut builder = RunBuilder::default();
        (self.read)(output, &mut builder);
        let run = builder.finish()?;
        Some(TestRun { partial: self.has_no_total && output.contains(CUT), ..run })
    }
}

/// What one command's output says about its tests.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestRun {
    named: Vec<(Name, Outcome)>,
    /// The failed subtests of named tests. The runner names subtests only when they fail.
    failed_subtests: Vec<Name>,
    counts: Counts,
    /// Packages that ran tests without saying how many.
    uncounted: Vec<Box<str>>,
    /// Files, modules and fixtures that did not compile or load.
    broken: Vec<Box<str>>,
    /// The runner chose to stop at a failure.
    gave_up: bool,
    /// The runner started but printed no summary.
    crashed: bool,
    /// More may have run than is counted.
    partial: bool,
}

impl TestRun {
    /// Parses merged stdout and stderr. `None` if they hold no known runner's output.
    pub fn parse(output: &str) -> Option<Self> {
        let output = if output.contains('\x1b') || output.contains('\r') {
            Cow::Owned(printable(&output.replace("\r\n", "\n").replace('\r', "\n")))
        } else {
            Cow::Borrowed(output)
        };
        let console = Self::on_console(&output);
        match (console, xml::READER.run(&output)) {
            // The XML report covers the same tests, and names them all.
            (Some(console), Some(report)) if report.counts.ran() >= console.counts.ran() => {
                Some(Self { gave_up: console.gave_up, crashed: console.crashed, ..report })
            }
            (console, report) => console.into_iter().chain(report).reduce(Self::join),
        }
    }

    fn on_console(output: &str) -> Option<Self> {
        let read =
            |text: &str| CONSOLE_READERS.iter().filter_map(|it| it.run(text)).reduce(Self::join);
        let streams = prefix::streams(output).into_iter();
        let runs: BTreeMap<_, _> =
            streams.filter_map(|(prefix, text)| Some((prefix, read(&text)?))).collect();
        if runs.is_empty() {
            return read(output);
        }
        let is_read = |line: &str| prefix::split(line).is_some_and(|it| runs.contains_key(it.0));
        let rest = Vec::from_iter(output.lines().filter(|line| !is_read(line))).join("\n");
        // A package whose lines were all cut would be missed.
        let partial = output.contains(CUT);
        let all = runs.into_values().chain(read(&rest)).reduce(Self::join)?;
        Some(Self { partial: all.partial || partial, ..all })
    }

    /// The tests that ran and failed. What did not compile or load is not among them.
    pub fn failures(&self) -> Vec<String> {
        self.with(Outcome::Failed).map(Name::to_string).collect()
    }

    /// The failing tests, and the files and fixtures that did not load.
    pub fn faults(&self) -> Vec<String> {
        self.failures().into_iter().chain(self.broken.iter().map(ToString::to_string)).collect()
    }

    /// Whether part of the report was lost with the middle of a long output.
    pub fn is_partial(&self) -> bool {
        self.partial
    }

    /// Why this is not a complete report of a failed run, as a clause. Only a complete report
    /// excuses failures.
    pub fn incomplete_reason(&self) -> Option<&'static str> {
        let named = self.with(Outcome::Failed).count();
        Some(if self.ran_nothing() {
            "no test ran"
        } else if self.gave_up || self.counts.called_off > 0 {
            "it stopped at a failure (most runners can go on, as with `--no-fail-fast`)"
        } else if self.crashed {
            "the tests stopped before their end"
        } else if self.partial {
            "its output is too long to read"
        } else if named < self.counts.failed {
            "its report does not name every failing test"
        } else if named == 0 && self.broken.is_empty() {
            "its report names no failing test"
        } else {
            return None;
        })
    }

    fn join(mut self, other: Self) -> Self {
        self.named.extend(other.named);
        self.failed_subtests.extend(other.failed_subtests);
        self.counts.add(other.counts);
        self.uncounted.extend(other.uncounted);
        self.broken.extend(other.broken);
        self.gave_up |= other.gave_up;
        self.crashed |= other.crashed;
        self.partial |= other.partial;
        self
    }

    fn with(&self, outcome: Outcome) -> impl Iterator<Item = &Name> {
        self.named.iter().filter(move |test| test.1 == outcome).map(|test| &test.0)
    }

    fn ran(&self) -> impl Iterator<Item = &Name> {
        self.with(Outcome::Failed).chain(self.with(Outcome::Passed))
    }

    fn ran_nothing(&self) -> bool {
        self.counts.ran() == 0 && self.uncounted.is_empty()
    }

    fn names_all_that_ran(&self) -> bool {
        !self.partial && self.uncounted.is_empty() && self.ran().count() >= self.counts.ran()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Outcome {
    Passed,
    Failed,
    /// Skipped or expected to fail. Either way, the test guards nothing.
    Skipped,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Counts {
    passed: usize,
    failed: usize,
    skipped: usize,
    /// Tests that a parallel runner cancelled when it stopped early. Which ones depends on timing.
    called_off: usize,
}

impl Counts {
    fn ran(self) -> usize {
        self.passed.saturating_add(self.failed)
    }

    fn tally(&mut self, outcome: Outcome) {
        match outcome {
            Outcome::Passed => self.passed += 1,
            Outcome::Failed => self.failed += 1,
            Outcome::Skipped => self.skipped += 1,
        }
    }

    fn add(&mut self, other: Self) {
        self.passed = self.passed.saturating_add(other.passed);
        self.failed = self.failed.saturating_add(other.failed);
        self.skipped = self.skipped.saturating_add(other.skipped);
        self.called_off = self.called_off.saturating_add(other.called_off);
    }
}
