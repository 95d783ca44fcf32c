//! Folds one event into the state. It takes no decision, but derives a packet's next phase.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;

use super::candidates::{CandidateState, MergeRequest};
use super::{Attempt, Phase, Session, Stack, State};
use crate::base::agent::Role;
use crate::base::check::{Build, Verdict};
use crate::base::finding::{Finding, Gate};
use crate::base::id::{ObjectId, PacketNumber};
use crate::base::path::RepoPath;
use crate::run::event::{Contents, Dispatch, Ending, Event, Landing, Pause, Policy, WorkerResult};
use crate::run::placement::pause_key;

impl State {
    pub fn apply(&mut self, at: Timestamp, event: &Event) {
        // An inspection stays fresh for the starts that are decided straight after it, and no
        // longer.
        if !matches!(
            event,
            Event::AttemptStarted { .. }
                | Event::CandidateQueued { .. }
                | Event::CandidateStacked(_)
                | Event::NodesSeen { .. }
        ) {
            self.session.checkout.fresh = false;
        }
        match event {
            Event::PlanFrozen { source, plan } => {
                self.worklist.freeze(plan);
                (self.source, self.plan) = (source.clone(), plan.clone());
            }
            Event::PlanExtended { packets } => self.plan_extended(packets),
            Event::TasksEdited { edits } => self.tasks_edited(edits),
            Event::Added { id, packets } => self.added(id, packets),
            Event::AgentsFound { aliases, smallest_caps } => {
                self.session.policy.aliases.extend_from_slice(aliases);
                self.session.policy.smallest_caps.extend(smallest_caps.clone());
            }
            Event::Planned { calls } => {
                self.usage = calls.iter().fold(self.usage, |total, (_, usage)| total + *usage);
                calls.iter().for_each(|(_, usage)| self.costs.record(usage));
                self.planning.extend_from_slice(calls);
            }
            Event::FoundMerged { commits } => self.found_merged(commits),
            Event::Withdrawn { packets, cause } => self.withdrawn(packets, *cause),
            Event::BranchEdited { seen, edit } => self.branch_edited(seen, edit),
            Event::SessionOpened { policy, flags } => {
                self.session = Session {
                    number: self.session.number + 1,
                    opened: at,
                    nodes_changed: at,
                    usage_before: self.usage,
                    policy: Policy::clone(policy),
                    flags: flags.clone(),
                    ..Session::default()
                };
                self.stack = Stack::default();
                self.worklist.share(&policy.shared);
                self.queue.open_session();
                self.bookkeeping.lessons_are_due = false;
            }
            Event::Inherited { packet, work } => {
                self.worklist.edit(*packet).inherited = Some(work.clone())
            }
            Event::Halted { cause } => self.session.halt = Some(cause.clone()),
            Event::SessionClosed { outcome } => self.session.outcome = Some(*outcome),
            Event::Timed { session } => self.time.add(session),
            Event::Noticed { notice } => {
                if self.should_journal(event) {
                    self.notices.push(notice.clone());
                }
            }
            Event::CheckoutInspected { head, dirty, touched } => {
                self.checkout_inspected(at, head, dirty, touched)
            }
            Event::NodesSeen { nodes } => {
                if self.should_journal(event) {
                    self.session.nodes_changed = at;
                }
                self.session.nodes.clone_from(nodes);
            }
            Event::Unplaced { reason } => drop(self.session.unplaced.insert(reason.clone())),
            Event::Baselined { build, broken } => {
                self.session.baseline = Some(build.clone());
                self.session.broken.clone_from(broken);
            }
            Event::Assigned { packet, checks } => {
                let progress = self.worklist.edit(*packet);
                progress.assigned.extend_from_slice(checks);
                progress.packet = Arc::new(progress.widened((*progress.packet).clone()));
            }

            Event::AttemptStarted { packet, dispatch } => self.started(at, *packet, dispatch),
            Event::WorkerEnded { packet, worker_result } => {
                self.worker_ended(at, *packet, worker_result)
            }
            Event::GatesRan {
                packet,
                work,
                changed,
                findings,
                declared,
                checks,
                notes,
                repeats,
                is_unchecked,
            } => {
                let Some(attempt) = self.worklist.edit(*packet).attempts.last_mut() else { return };
                attempt.checked_work = Some(work.clone());
                // Only the first time counts: a rerun in a later session would add the time between
                // to the attempt.
                attempt.judged.get_or_insert(at);
                attempt.findings.clone_from(findings);
                attempt.declared.clone_from(declared);
                attempt.checks.clone_from(checks);
                attempt.failed_when_clean.clear();
                attempt.notes.clone_from(notes);
                attempt.is_unchecked = *is_unchecked;
                (attempt.approved, attempt.outdated, attempt.repeats) = (false, false, *repeats);
                if attempt.is_rejected() {
                    attempt.discard_rejection_if_disk_was_full();
                }
                attempt.closed_reviews = attempt.reviews.len();
                self.worklist.set_changed(*packet, changed);
                let progress = &self.worklist[*packet];
                let next = match self.next_role(progress) {
                    _ if progress.dropped.is_some() => Phase::Returned,
                    None if progress.has_changes() && declared.is_empty() => Phase::Integrating,
                    None | Some(_) => Phase::Returned,
                };
                self.worklist.set_phase(*packet, next);
            }
            Event::Checked { packet, checks, notes } => {
                let Some(attempt) = self.worklist.edit(*packet).attempts.last_mut() else { return };
                attempt.add_checks(checks, notes);
                if attempt.judged >= Some(self.session.opened) {
                    attempt.judged = Some(at);
                }
            }
            Event::Asked { packet, question } => self.asked(*packet, question),
            Event::Consulted { queries } => self.consulted(queries),
            Event::Advised { packet, advice } => {
                self.worklist.edit(*packet).advice = Some(advice.clone());
                self.worklist.set_phase(*packet, Phase::Queued);
            }
            Event::Replanned { packet, remedy } => self.replanned(*packet, remedy),
            Event::Concluded { packet } => self.worklist.set_phase(*packet, Phase::Concluded),
            Event::Requeued { packet } => self.worklist.set_phase(*packet, Phase::Queued),
            Event::Paused { packet, agent, pause } => self.paused(*packet, agent, pause),
            Event::Failed { packet, reason } => {
                if let Some(attempt) = self.worklist.edit(*packet).attempts.last_mut() {
                    attempt.closed_reviews = attempt.reviews.len();
                }
                self.worklist.set_phase(*packet, Phase::Failed { reason: reason.clone() });
            }
            Event::Skipped { packet, reason } => {
                self.worklist.set_phase(*packet, Phase::Skipped { reason: reason.clone() });
            }
            Event::Requested { id, packet, request } => {
                if self.accepts(*packet, request) && self.requests.insert(id.clone()) {
                    self.requested(*packet, request);
                }
            }
            Event::MergeRequested { id, packets } => {
                // The numbers come from a file in the inbox.
                let are_known = packets.iter().all(|it| it.index() < self.worklist.all().len());
                if are_known && self.requests.insert(id.clone()) {
                    self.merge_requested(packets);
                }
            }
            Event::Discarded => self.discard(),
            Event::Retried { packets } => self.retry(packets),

            Event::CandidateStacked(stacked) => self.stacked(stacked),
            Event::Cleared { packet } => self.stack.clear(*packet),
            Event::CandidateQueued { contents } => {
                self.queue.set(contents, CandidateState::Checking, None)
            }
            Event::Landed { commits, verified } => {
                let shared = Arc::new(verified.clone());
                for Landing { packet, commit } in commits {
                    let progress = self.worklist.edit(*packet);
                    progress.verified = Some(Arc::clone(&shared));
                    (progress.own_commit, progress.lands_after) = (Some(commit.clone()), None);
                    progress.attempts.last_mut().into_iter().for_each(|it| it.is_unchecked = false);
                    self.branch.last_own_commit = Some(commit.clone());
                    let landed = Phase::Landed { commit: commit.clone(), merged: false };
                    self.worklist.set_phase(*packet, landed);
                }
                if self.branch.landed.is_empty() {
                    self.branch.waits_since = at;
                }
                self.branch.landed.extend_from_slice(commits);
                self.branch.seen = None;
                self.forget_branch_verdict();
                self.build = Some(verified.build().clone());
            }
            Event::BatchFailed { packets, build } => {
                self.stack.failed(packets);
                self.build = Some(build.clone());
            }
            Event::Rejected { packet, findings, build } => {
                self.rejected(*packet, findings, build.as_ref());
                self.build = build.clone().or(self.build.take());
            }
            Event::Shelved { packets } => {
                self.set_gap(None);
                for packet in packets {
                    self.take_off_branch(*packet);
                }
                let phases = packets.iter().map(|&packet| match self.worklist[packet].retired {
                    true => (packet, Phase::Returned),
                    false => (packet, Phase::Shelved),
                });
                self.worklist.set_phases(phases.collect::<Vec<_>>());
            }
            Event::Unshelved { packet } => {
                self.worklist.set_phase(*packet, Phase::Integrating);
            }
            Event::Following { onto } => {
                self.follow(onto);
                self.session.checkout.catch_up = false;
            }
            Event::Rebuilt { base, commits } => {
                // The user's new commits may have fixed it.
                if *base != self.branch.base && !self.session.broken.is_empty() {
                    (self.session.baseline, self.session.broken) = (None, Vec::new());
                }
                self.branch.base = base.clone();
                self.branch.landed.clone_from(commits);
                self.finish_rebuild(base);
                if !self.branch.has_work() {
                    self.branch.seen = None;
                }
                let in_edit = self.branch.edit.as_ref().map_or(0, |edit| edit.packets.len());
                for Landing { packet, commit } in commits.iter().skip(in_edit) {
                    self.worklist.edit(*packet).own_commit = Some(commit.clone());
                    self.branch.last_own_commit = Some(commit.clone());
                }
                self.mark_landed(commits, false);
            }
            Event::BranchRenamed { branch } => self.branch.name.clone_from(branch),

            Event::CandidateVerified { contents, verified, update } => {
                self.advance(contents, CandidateState::Verified(verified.clone()), update.clone());
                if *contents == Contents::Branch {
                    (self.branch.seen, self.build) = (None, Some(verified.build().clone()));
                    self.session.recheck = Some(verified.clone());
                    self.old_tests_passed();
                }
            }
            Event::MergeBegan { contents, merge, update } => {
                self.begin_merge(contents, merge, update)
            }
            Event::Merged { contents, commit } => {
                self.queue.remove(contents);
                if *contents == Contents::Branch {
                    self.branch_merged(commit);
                }
            }
            Event::PartMerged { commits } => self.part_merged(commits),
            Event::PartFailed { reason } => {
                self.end_merge_request(MergeRequest::Failed(reason.clone()))
            }
            Event::MergeOvertaken { contents } => self.abandon_merge(contents),
            Event::MergeRefused { contents, reason } => {
                self.abandon_merge(contents);
                self.advance(contents, CandidateState::Refused(reason.clone()), None);
                if contents.is_bookkeeping() {
                    self.apply(at, &Event::Noticed { notice: reason.clone() });
                } else {
                    self.end_merge_request(MergeRequest::Refused(reason.clone()));
                }
            }

            Event::Split { tip, heads } => self.session.split = Some((tip.clone(), heads.clone())),
            Event::PullSeen(pull) => self.pull_seen(pull),
            Event::FeedbackReceived { pull, feedback } => self.feedback_received(*pull, feedback),

            Event::LessonsDue => self.bookkeeping.lessons_are_due = true,
            Event::BookkeepingDone { update } => {
                self.queue.remove(&update.contents());
                self.bookkeeping.record(update);
            }
        }
        self.prune_stack();
        self.prune_merge_request();
    }

    fn old_tests_passed(&mut self) {
        for landing in &self.branch.landed {
            if self.worklist[landing.packet].owes_old_tests() {
                let latest = self.worklist.edit(landing.packet).attempts.last_mut();
                latest.into_iter().for_each(Attempt::old_tests_passed);
            }
        }
    }

    fn branch_merged(&mut self, commit: &ObjectId) {
        let merged = std::mem::take(&mut self.branch.landed);
        self.mark_landed(&merged, true);
        (self.branch.base, self.branch.edit) = (commit.clone(), None);
        self.session.checkout.may_predate_merge = true;
        self.session.broken.clear();
    }

    pub(super) fn mark_landed(&mut self, commits: &[Landing], merged: bool) {
        self.worklist.set_phases(commits.iter().map(|Landing { packet, commit }| {
            (*packet, Phase::Landed { commit: commit.clone(), merged })
        }));
    }

    fn checkout_inspected(
        &mut self,
        at: Timestamp,
        head: &Option<ObjectId>,
        dirty: &BTreeMap<PacketNumber, Vec<RepoPath>>,
        touched: &BTreeSet<PacketNumber>,
    ) {
        let has_moved = head.as_ref().is_some_and(|head| head != self.next_base());
        let checkout = &mut self.session.checkout;
        let released = |packet: &PacketNumber| {
            !dirty.contains_key(packet) && self.worklist[*packet].phase.is_pending()
        };
        let due = checkout.catch_up
            || checkout.at.is_none()
            || checkout.dirty.keys().chain(touched).any(released);
        checkout.catch_up = due && has_moved;
        checkout.at = Some(at);
        checkout.fresh = !std::mem::take(&mut checkout.may_predate_merge);
        checkout.head.clone_from(head);
        checkout.dirty.clone_from(dirty);
    }

    fn started(&mut self, at: Timestamp, packet: PacketNumber, dispatch: &Dispatch) {
        let progress = self.worklist.edit(packet);
        progress.slot = Some(dispatch.slot_id());
        let call = |number, review| Attempt {
            number,
            dispatch: dispatch.clone(),
            started: at,
            ended: None,
            judged: None,
            worker_result: None,
            checked_work: None,
            findings: Vec::new(),
            declared: Vec::new(),
            is_ungranted: false,
            checks: Vec::new(),
            failed_when_clean: Vec::new(),
            is_unchecked: false,
            notes: Vec::new(),
            repeats: false,
            overtaken: false,
            is_revised: false,
            reviews: Vec::new(),
            review,
            approved: false,
            outdated: false,
            closed_reviews: 0,
            session: self.session.number,
            run_base: self.branch.base.clone(),
        };
        match progress.attempts.last_mut() {
            Some(latest) if dispatch.role == Role::Reviewer => {
                latest.reviews.push(call(latest.number, Some(latest.reviews.len() + 1)));
            }
            latest => {
                let attempt = call(latest.map_or(1, |latest| latest.number + 1), None);
                // Most packets have one attempt, and an attempt is large.
                progress.attempts.reserve_exact(1);
                progress.attempts.push(attempt);
            }
        }
        self.previous_packets.insert(dispatch.slot_id(), packet);
        self.worklist.set_phase(packet, Phase::Working);
    }

    fn worker_ended(&mut self, at: Timestamp, packet: PacketNumber, worker_result: &WorkerResult) {
        let progress = self.worklist.edit(packet);
        let (is_wanted, is_query) = (progress.is_wanted(), progress.query.is_some());
        progress.needs.clone_from(&worker_result.report.needs);
        let Some(attempt) = progress.attempts.last_mut() else { return };
        let is_review = !attempt.reviews.is_empty();
        let verdict = worker_result
            .report
            .findings
            .as_ref()
            .filter(|_| worker_result.ending == Ending::Claimed);
        if let Some(findings) = verdict.filter(|_| is_review) {
            attempt.findings.extend_from_slice(findings);
            attempt.approved = !attempt.is_rejected();
        }
        let attempt = if is_review { &mut attempt.reviews } else { &mut progress.attempts };
        let Some(attempt) = attempt.last_mut() else { return };
        (attempt.worker_result, attempt.ended) = (Some(worker_result.clone()), Some(at));
        self.usage = self.usage + worker_result.usage;
        self.costs.record_call(&attempt.dispatch.agent, worker_result);
        if !matches!(worker_result.ending, Ending::Unavailable(_)) {
            let Dispatch { agent, node, .. } = &attempt.dispatch;
            self.session.outages.remove(&pause_key(&agent.name, node.as_ref()));
        }
        let next = match &worker_result.ending {
            _ if !is_wanted || is_review => Phase::Returned,
            Ending::Claimed | Ending::ClaimedOnFullDisk | Ending::Broke => Phase::Verifying,
            Ending::Blocked { .. } if is_query => Phase::Returned,
            Ending::Blocked { question } => Phase::Waiting { question: question.clone() },
            Ending::Interrupted
            | Ending::Lost
            | Ending::NodeLost { .. }
            | Ending::Forgot
            | Ending::Unavailable(_) => Phase::Returned,
        };
        self.worklist.set_phase(packet, next);
        self.finish_grant(packet);
    }

    fn paused(&mut self, packet: PacketNumber, agent: &str, pause: &Pause) {
        // Several slots may report the same outage, and it counts once.
        if self.session.pauses.insert(agent.to_owned(), pause.clone()).as_ref() != Some(pause) {
            *self.session.outages.entry(agent.to_owned()).or_default() += 1;
        }
        self.worklist.set_phase(packet, Phase::Queued);
    }

    /// `is_unbuilt` says that no check has run, as when the work could not be committed.
    fn rejected(&mut self, packet: PacketNumber, findings: &[Finding], build: Option<&Build>) {
        let base = self.next_base().clone();
        if let Some(attempt) = self.worklist.edit(packet).attempts.last_mut() {
            attempt.findings.extend_from_slice(findings);
            let is_own_fault = attempt.is_unchecked
                && findings.iter().any(|it| it.rejects() && it.gate != Gate::Integration);
            let failed =
                build.iter().flat_map(|it| &it.checks).filter(|it| it.verdict == Verdict::Failed);
            attempt.failed_when_clean = failed.map(|check| check.command.clone()).collect();
            let is_clash =
                build.is_none() && findings.iter().all(|it| it.gate == Gate::Integration);
            attempt.overtaken = is_clash || attempt.run_base != base && !is_own_fault;
        }
        if let Some(position) = self.take_off_branch(packet) {
            self.set_gap(Some((position, packet)));
        }
        self.worklist.set_phase(packet, Phase::Returned);
    }
}
