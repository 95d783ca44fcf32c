//! The state of one packet within a run.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Attempt, Phase};
use crate::base::agent::{AgentChoice, Conversation, Usage};
use crate::base::check::{GateNote, Verified};
use crate::base::id::{ObjectId, PacketNumber};
use crate::base::node::SlotId;
use crate::base::path::RepoPath;
use crate::base::scope::{Pattern, Scope};
use crate::commit::Description;
use crate::plan::{Allowance, Packet};
use crate::result::{Needs, Status};
use crate::run::event::{Advice, Ending, Policy, Work};
use crate::run::query::{Query, StuckPacket};

#[derive(Clone, Debug)]
pub struct Answer {
    pub by_planner: bool,
    /// Whether it sends back work that had passed.
    pub is_revision: bool,
    /// Empty if the packet had asked nothing.
    pub question: String,
    pub text: String,
    pub files: Vec<Pattern>,
    pub allow: Vec<Allowance>,
}

#[derive(Clone, Debug)]
pub struct PacketProgress {
    pub number: PacketNumber,
    /// The plan's packet, widened by the user's answers.
    pub packet: Arc<Packet>,
    /// Set if it is a query, and so in no plan.
    pub query: Option<Arc<Query>>,
    pub phase: Phase,
    /// The slot that it holds now.
    pub slot: Option<SlotId>,
    pub attempts: Vec<Attempt>,
    pub answers: Vec<Answer>,
    /// The project checks that `--fix-base` has listed in it.
    pub(super) assigned: Vec<String>,
    /// The build on which it landed.
    pub verified: Option<Arc<Verified>>,
    /// The latest commit that the run made of its work, wherever the user has put that since.
    pub own_commit: Option<ObjectId>,
    /// The plan was edited and no longer has it.
    pub retired: bool,
    /// It came from `add`, and so is in no plan.
    pub is_added: bool,
    /// Why the user has taken it out of the run, if they have.
    pub dropped: Option<String>,
    /// The files that its work changes.
    pub changed: BTreeSet<RepoPath>,
    /// Those of them that it owns only because it is open, and that are not shared.
    pub(super) claims: BTreeSet<RepoPath>,
    /// The packet under revision that it builds on, and lands after.
    pub(super) lands_after: Option<PacketNumber>,
    /// What it says that it would have to be granted.
    pub needs: Needs,
    /// The attempt whose work the user has allowed, until the correction that had begun has ended.
    pub(crate) granted: Option<u32>,
    /// The council's advice, once it has been consulted.
    pub advice: Option<Vec<Advice>>,
    /// The packets that replaced it. The last inherits its requirements.
    pub replacements: Vec<PacketNumber>,
    /// For the last part of a split packet: the base on which the original began, and the files of
    /// all the parts.
    pub whole: Option<(ObjectId, Scope)>,
    /// The user's packet that it is, or descends from.
    pub(crate) root: PacketNumber,
    /// For a root: how often it and its replacements went to the planner.
    pub(crate) replans: u32,
    /// For a root: whether it or a replacement went to the planner after using its last attempt.
    pub(crate) was_rewritten: bool,
    /// The attempt about which the planner was last asked.
    pub(crate) replanned_at: Option<u32>,
    /// The queries of its latest consultation.
    pub(crate) queries: Vec<PacketNumber>,
    /// The packets that its `after` named when it was written.
    pub(super) after: Vec<PacketNumber>,
    /// The work of the one packet that it restates, or of its task's last execution.
    pub(crate) inherited: Option<Work>,
    /// The number of attempts made before the latest `retry`. They no longer count.
    pub(super) attempts_before_retry: usize,
    /// The index of the first attempt whose work the user has not discarded.
    discarded: usize,
}

impl PacketProgress {
    /// Returns the worker's subject and summary for the commit. The latest result with a subject is
    /// preferred, since a correction with none describes only itself.
    pub fn description(&self) -> Description {
        let worker_results =
            || self.attempts.iter().rev().filter_map(|it| it.worker_result.as_ref());
        let with_subject =
            worker_results().find(|worker_result| worker_result.report.subject.is_some());
        with_subject.or(worker_results().next()).map_or_else(
            Description::default,
            |worker_result| Description {
                subject: worker_result.report.subject.clone(),
                summary: worker_result.report.summary.clone(),
            },
        )
    }

    pub(super) fn new(number: PacketNumber, packet: Packet) -> Self {
        Self {
            number,
            packet: Arc::new(packet),
            query: None,
            phase: Phase::Queued,
            slot: None,
            attempts: Vec::new(),
            answers: Vec::new(),
            assigned: Vec::new(),
            verified: None,
            own_commit: None,
            retired: false,
            is_added: false,
            dropped: None,
            changed: BTreeSet::new(),
            claims: BTreeSet::new(),
            lands_after: None,
            needs: Needs::default(),
            granted: None,
            advice: None,
            replacements: Vec::new(),
            whole: None,
            root: number,
            replans: 0,
            was_rewritten: false,
            replanned_at: None,
            queries: Vec::new(),
            after: Vec::new(),
            inherited: None,
            attempts_before_retry: 0,
            discarded: 0,
        }
    }

    /// The plan's packet with everything that the user has granted since.
    pub(super) fn widened(&self, mut packet: Packet) -> Packet {
        for answer in &self.answers {
            packet.files.widen(answer.files.iter().cloned());
            for allowance in &answer.allow {
                if !packet.allow.contains(allowance) {
                    packet.allow.push(*allowance);
                }
            }
        }
        for check in &self.assigned {
            if !packet.checks.contains(check) {
                packet.checks.push(check.clone());
            }
        }
        packet
    }

    /// Whether the user's edit or the planner has taken it out of the plan.
    pub(crate) fn is_superseded(&self) -> bool {
        self.retired || self.phase == Phase::Replaced
    }

    /// Whether the user still wants it done.
    pub fn is_wanted(&self) -> bool {
        !self.retired && self.dropped.is_none()
    }

    pub fn is_merged(&self) -> bool {
        matches!(self.phase, Phase::Landed { merged: true, .. })
    }

    /// The files that its work changes beyond its own.
    pub fn taken(&self) -> impl Iterator<Item = &RepoPath> {
        let changed = self.changed.iter().take_while(|_| self.packet.is_open());
        changed.filter(|path| !self.packet.files.contains(path))
    }

    pub fn latest(&self) -> Option<&Attempt> {
        self.attempts.last()
    }

    /// Returns its latest agent call: its latest attempt, or a review of that.
    pub fn call(&self) -> Option<&Attempt> {
        self.latest().map(|attempt| attempt.reviews.last().unwrap_or(attempt))
    }

    /// Its attempts, each followed by its reviews.
    pub fn calls(&self) -> impl Iterator<Item = &Attempt> {
        self.attempts.iter().flat_map(Attempt::with_reviews)
    }

    /// Its attempts since the user last discarded its work.
    pub(crate) fn current_attempts(&self) -> &[Attempt] {
        self.attempts.get(self.discarded..).unwrap_or_default()
    }

    /// Discards its work, so that its next attempt starts from the base, in a new conversation.
    pub(super) fn discard_work(&mut self) {
        (self.discarded, self.inherited, self.verified) = (self.attempts.len(), None, None);
        (self.changed, self.claims) = Default::default();
        if let Some(attempt) = self.attempts.last_mut() {
            attempt.outdated = true;
        }
    }

    /// Whether its latest worker said that nothing needs doing.
    pub fn is_unchanged(&self) -> bool {
        let worker_result = self.latest().and_then(|attempt| attempt.worker_result.as_ref());
        worker_result.is_some_and(|worker_result| worker_result.report.status == Status::Unchanged)
    }

    /// Whether its checks are to run for the first time in the merge queue.
    pub fn is_unchecked(&self) -> bool {
        self.latest().is_some_and(|attempt| attempt.is_unchecked)
    }

    /// Whether the old tests are yet to run on its work, before the merge.
    pub fn owes_old_tests(&self) -> bool {
        self.latest().is_some_and(|attempt| attempt.notes.contains(&GateNote::OldTestsAreDue))
    }

    pub fn awaits_acceptance(&self) -> bool {
        matches!(self.phase, Phase::Waiting { .. }) && self.is_unchanged()
    }

    /// Whether it waits with finished work, which only the user can allow.
    pub fn awaits_grant(&self) -> bool {
        matches!(self.phase, Phase::Waiting { .. })
            && self.latest().is_some_and(|it| it.is_ungranted)
    }

    /// Returns its latest files, from which the next attempt continues.
    pub fn work(&self) -> Option<&Work> {
        self.current_attempts()
            .iter()
            .rev()
            .find_map(|attempt| attempt.checked_work.as_ref().or(attempt.snapshot()))
            .or(self.inherited.as_ref())
    }

    /// Whether its work differs from its base. A query's never does, and a scheduled task's need
    /// not.
    pub(crate) fn has_changes(&self) -> bool {
        self.query.is_none() && self.work().is_some_and(|work| work.commit != work.base)
    }

    /// The stuck packet that it is about, if it is a query about one.
    pub fn case(&self) -> Option<&StuckPacket> {
        self.query.as_ref()?.case()
    }

    pub(crate) fn was_retried(&self) -> bool {
        self.attempts_before_retry > 0
    }

    /// Returns the rejected attempts that count towards the limit, since the last `retry`.
    pub fn spent(&self) -> impl DoubleEndedIterator<Item = &Attempt> {
        let since_retry = self.attempts.iter().skip(self.attempts_before_retry);
        since_retry.filter(|attempt| attempt.counts() && attempt.is_rejected())
    }

    /// Returns the agent for its next attempt: the first on its ladder that has attempts left.
    pub(crate) fn next_on_ladder<'a>(&'a self, policy: &'a Policy) -> Option<&'a AgentChoice> {
        let ladder = self.ladder(&policy.ladder);
        // Failures are counted by agent, since the user may name other agents on `resume`.
        let mut failures: Vec<_> = self.spent().collect();
        for (agent, level) in ladder.iter().zip(1..) {
            let mut theirs =
                failures.extract_if(.., |a| a.dispatch.agent == *policy.resolve_alias(agent));
            // An agent that repeats its work hands over early, unless it is the last on the ladder.
            let is_over = |(attempt, tries): (&Attempt, u32)| {
                tries >= policy.attempts || (attempt.repeats && tries > 1 && level < ladder.len())
            };
            if !theirs.by_ref().zip(1..).any(is_over) {
                return Some(agent);
            }
        }
        None
    }

    /// Counts how often in a row its process has been lost in this session.
    pub(crate) fn losses(&self, session: u32) -> usize {
        let lost = |attempt: &&Attempt| {
            attempt.session == session && attempt.ending() == Some(&Ending::Lost)
        };
        let reviews = self.latest().map_or(&[][..], Attempt::open_reviews);
        self.attempts
            .iter()
            .skip(self.attempts_before_retry)
            .chain(reviews)
            .rev()
            .take_while(lost)
            .count()
    }

    /// The conversation that the latest attempt continues.
    ///
    /// A change of slot ends the conversation, since it is full of paths into a folder that another
    /// packet may have by now.
    pub fn conversation(&self) -> Option<&Conversation> {
        // A reviewer always starts afresh.
        let (latest, earlier) =
            self.current_attempts().split_last().filter(|(a, _)| a.reviews.is_empty())?;
        let same_place = |attempt: &&Attempt| {
            attempt.dispatch.slot_id() == latest.dispatch.slot_id()
                && attempt.dispatch.agent == latest.dispatch.agent
                && attempt.ending() != Some(&Ending::Forgot)
        };
        let unbroken = earlier.iter().rev().take_while(same_place);
        unbroken.filter_map(|attempt| attempt.worker_result.as_ref()?.conversation.as_ref()).next()
    }

    /// Returns its own ladder of agents, or else the default.
    pub fn ladder<'a>(&'a self, default: &'a [AgentChoice]) -> &'a [AgentChoice] {
        if self.packet.agent.is_empty() { default } else { &self.packet.agent }
    }

    pub fn usage(&self) -> Usage {
        self.attempts.iter().map(Attempt::usage).sum()
    }

    /// The worker's latest account of what it did.
    pub fn summary(&self) -> Option<&str> {
        self.attempts.iter().rev().find_map(Attempt::summary)
    }
}
