//! One dispatch of a packet, and what came of it.

use jiff::Timestamp;

use crate::base::agent::Usage;
use crate::base::check::{CheckRecord, GateNote};
use crate::base::finding::Finding;
use crate::base::id::ObjectId;
use crate::run::event::{Dispatch, Ending, Work, WorkerResult};

#[derive(Clone, Debug)]
pub struct Attempt {
    /// From 1, counting every dispatch.
    pub number: u32,
    pub dispatch: Dispatch,
    pub started: Timestamp,
    /// When its worker ended, and when the gates were through with its work.
    pub ended: Option<Timestamp>,
    pub judged: Option<Timestamp>,
    pub worker_result: Option<WorkerResult>,
    /// Its work after stray edits were put back and `fix` had run.
    pub checked_work: Option<Work>,
    pub findings: Vec<Finding>,
    /// The checks that ran in its slot.
    pub checks: Vec<CheckRecord>,
    pub notes: Vec<GateNote>,
    /// An earlier attempt was rejected with the very same files.
    pub repeats: bool,
    /// It was sent back only because the user's branch moved under it.
    pub overtaken: bool,
    /// The reviewer's calls on its work. Each has this attempt's number.
    pub reviews: Vec<Attempt>,
    /// Of a review: which one it is, from 1.
    pub review: Option<usize>,
    pub approved: bool,
    /// What the gates said of its work no longer holds: the packet was edited, or the disk was full.
    pub(super) outdated: bool,
    /// Reviews before this index led to a failure, and a `retry` starts afresh.
    pub(super) closed_reviews: usize,
    pub session: u32,
    pub(super) run_base: ObjectId,
}

impl Attempt {
    pub fn ending(&self) -> Option<&Ending> {
        self.worker_result.as_ref().map(|worker_result| &worker_result.ending)
    }

    /// How it ended, for a person.
    pub fn account(&self) -> String {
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

    /// Tells it from the packet's other attempts and reviews, in the names of files.
    pub fn label(&self) -> String {
        let number = self.number;
        self.review.map_or(number.to_string(), |review| format!("{number}_{review}"))
    }

    /// The gates have seen its work, and none has objected.
    pub fn has_passed(&self) -> bool {
        self.checked_work.is_some() && !self.is_rejected() && !self.outdated
    }

    pub(crate) fn open_reviews(&self) -> &[Self] {
        self.reviews.get(self.closed_reviews..).unwrap_or_default()
    }

    pub fn is_rejected(&self) -> bool {
        self.findings.iter().any(Finding::rejects)
    }

    /// Takes back the blame for work that a full disk may have spoilt.
    pub(super) fn excuse_if_disk_was_full(&mut self) {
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
        !self.overtaken && self.ending().is_none_or(is_charged)
    }
}
