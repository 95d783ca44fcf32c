//! One dispatch of a packet, and what came of it.

use jiff::Timestamp;

use crate::base::agent::Usage;
use crate::base::check::{CheckRecord, GateNote};
use crate::base::finding::Finding;
use crate::base::id::ObjectId;
use crate::run::event::{Dispatch, Ending, Work, WorkerResult};

#[derive(Clone, Debug)]
pub struct Attempt {
    /// Its number, from 1, counting every dispatch.
    pub number: u32,
    pub dispatch: Dispatch,
    pub started: Timestamp,
    /// When its worker ended.
    pub ended: Option<Timestamp>,
    /// When the gates finished with its work.
    pub judged: Option<Timestamp>,
    pub worker_result: Option<WorkerResult>,
    /// Its work after out-of-scope edits were reverted and `fix` had run.
    pub checked_work: Option<Work>,
    pub findings: Vec<Finding>,
    /// The findings that do not count against it, since they are for the user to allow.
    pub declared: Vec<Finding>,
    /// Whether the user was asked to allow them, and has not. It then spends no attempt.
    pub(super) is_ungranted: bool,
    /// The checks that ran on its work.
    pub checks: Vec<CheckRecord>,
    /// Those that failed on it in a clean checkout, whatever they did in its slot.
    pub(crate) failed_when_clean: Vec<String>,
    /// Whether its checks are left to the merge queue, and it has not yet landed.
    pub(crate) is_unchecked: bool,
    pub notes: Vec<GateNote>,
    /// An earlier attempt was rejected with the very same files.
    pub repeats: bool,
    /// Whether it was rejected only because the user's branch moved during it, or because its
    /// lines clash with newer ones.
    pub overtaken: bool,
    /// Whether it passed, and the user sent it back. It then spends no attempt.
    pub(crate) is_revised: bool,
    /// The reviewer's calls on its work. Each has this attempt's number.
    pub reviews: Vec<Attempt>,
    /// If this is a review, its number among the attempt's reviews, from 1.
    pub review: Option<usize>,
    pub approved: bool,
    /// Whether the gates' verdict no longer holds, since the packet was edited or the disk was
    /// full.
    pub(crate) outdated: bool,
    /// The index of the first review that still counts. Earlier ones led to a failure, and a
    /// `retry` starts afresh.
    pub(super) closed_reviews: usize,
    pub session: u32,
    pub(super) run_base: ObjectId,
}

impl Attempt {
    pub fn ending(&self) -> Option<&Ending> {
        self.worker_result.as_ref().map(|worker_result| &worker_result.ending)
    }

    /// Describes how it ended, for a person.
    pub fn describe(&self) -> String {
        match self.ending() {
            None => "not yet".into(),
            Some(Ending::Claimed | Ending::ClaimedOnFullDisk) => "it said that it was done".into(),
            Some(Ending::Broke) => "badly".into(),
            Some(Ending::Blocked { question }) => format!("it asked: {question}"),
            Some(Ending::Interrupted) => "it was stopped; no attempt spent".into(),
            Some(Ending::Lost) => "its process was lost; no attempt spent".into(),
            Some(Ending::NodeLost { cause }) => format!("no attempt spent: {cause}"),
            Some(Ending::Forgot) => "its conversation could not go on; no attempt spent".into(),
            Some(Ending::Unavailable(outage)) => format!("no attempt spent: {}", outage.message),
        }
    }

    /// The worker's own account of what it did.
    pub fn summary(&self) -> Option<&str> {
        self.worker_result.as_ref()?.report.summary.as_deref()
    }

    /// The slot's files as the worker left them.
    pub fn snapshot(&self) -> Option<&Work> {
        self.worker_result.as_ref()?.work.as_ref()
    }

    pub fn with_reviews(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(&self.reviews)
    }

    pub fn usage(&self) -> Usage {
        self.with_reviews().filter_map(|call| Some(call.worker_result.as_ref()?.usage)).sum()
    }

    /// Names it uniquely among the packet's attempts and reviews, for use in file names.
    pub fn label(&self) -> String {
        let number = self.number;
        self.review.map_or(number.to_string(), |review| format!("{number}_{review}"))
    }

    /// Whether the gates have run on its work, and their approval still holds.
    pub fn has_passed(&self) -> bool {
        self.checked_work.is_some() && !self.is_rejected() && !self.outdated
    }

    pub(crate) fn open_reviews(&self) -> &[Self] {
        self.reviews.get(self.closed_reviews..).unwrap_or_default()
    }

    pub fn is_rejected(&self) -> bool {
        self.findings.iter().any(Finding::rejects)
    }

    /// Drops what this attempt did, in favour of an earlier one's work and verdict.
    pub(super) fn take_over(&mut self, earlier: Self) {
        if let Some((own, theirs)) = self.worker_result.as_mut().zip(earlier.worker_result) {
            own.ending = Ending::Interrupted;
            (own.report.subject, own.report.summary) =
                (theirs.report.subject, theirs.report.summary);
        }
        (self.checked_work, self.declared) = (earlier.checked_work, earlier.declared);
        (self.checks, self.notes) = (earlier.checks, earlier.notes);
        self.is_unchecked = earlier.is_unchecked;
        self.outdated |= earlier.outdated;
    }

    pub(super) fn add_checks(&mut self, checks: &[CheckRecord], notes: &[GateNote]) {
        self.checks.retain(|old| checks.iter().all(|new| new.command != old.command));
        self.checks.splice(..0, checks.iter().cloned());
        self.notes.retain(|old| !old.is_about_tests());
        self.notes.splice(..0, notes.iter().cloned());
    }

    /// Records that the old tests have passed on the branch that holds its work.
    pub(super) fn old_tests_passed(&mut self) {
        let due = self.notes.iter_mut().filter(|note| **note == GateNote::OldTestsAreDue);
        due.for_each(|note| *note = GateNote::OldTestsPassOnBranch);
    }

    /// Turns a rejection into an interruption if a full disk may have damaged the work.
    pub(super) fn discard_rejection_if_disk_was_full(&mut self) {
        if let Some(worker_result) = &mut self.worker_result
            && worker_result.ending == Ending::ClaimedOnFullDisk
        {
            worker_result.ending = Ending::Interrupted;
            self.findings.clear();
            self.outdated = true;
        }
    }

    /// Whether it counts towards `attempts`. Questions and outages do not.
    pub fn counts(&self) -> bool {
        let is_charged = |ending: &Ending| match ending {
            Ending::Claimed | Ending::ClaimedOnFullDisk | Ending::Broke => true,
            Ending::Blocked { .. }
            | Ending::Interrupted
            | Ending::Lost
            | Ending::NodeLost { .. }
            | Ending::Forgot
            | Ending::Unavailable(_) => false,
        };
        !(self.overtaken || self.is_ungranted || self.is_revised)
            && self.ending().is_none_or(is_charged)
    }
}
