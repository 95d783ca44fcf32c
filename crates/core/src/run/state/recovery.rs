//! Applies the events that unblock a packet: an answer, a grant, a retry, or the planner's result.

use std::sync::Arc;

use super::{Answer, Phase, State};
use crate::base::agent::Role;
use crate::base::id::PacketNumber;
use crate::base::scope::Pattern;
use crate::plan::Allowance;
use crate::result::Needs;
use crate::run::event::{ReplanOutcome, Request, Work};
use crate::run::query::Query;
use crate::text::{code, list_some};

impl State {
    pub(super) fn requested(&mut self, packet: PacketNumber, request: &Request) {
        match request {
            Request::Answer { text, files, allow } => {
                self.answer(packet, false, text, files, allow)
            }
            Request::Retry => self.retry(&[packet]),
            Request::RetryWith(needs) => {
                let text = format!("You now have {}.", list_some(needs.names().map(code), 50));
                self.retry(&[packet]);
                self.answer(packet, false, &text, &needs.files, &needs.allow);
            }
            Request::Revise { text } => self.revise(packet, text),
            Request::Drop => self.drop_with_dependents(packet, "You dropped it."),
            Request::Undone => self.undone(packet),
            Request::Accept => self.accept(packet),
            Request::Grant { attempt } => self.grant(packet, *attempt),
        }
    }

    pub(super) fn asked(&mut self, packet: PacketNumber, question: &str) {
        let progress = self.worklist.edit(packet);
        let allow = progress.offer().map(|offer| offer.allow).unwrap_or_default();
        progress.needs = Needs { files: Vec::new(), allow };
        progress.attempts.last_mut().into_iter().for_each(|it| it.is_ungranted = true);
        self.worklist.set_phase(packet, Phase::Waiting { question: question.into() });
    }

    fn grant(&mut self, packet: PacketNumber, attempt: u32) {
        let progress = self.worklist.edit(packet);
        let Some(offer) = progress.offer() else { return };
        let (question, text, allow) = (offer.question(), "Allowed.".into(), offer.allow);
        progress.answers.push(Answer {
            by_planner: false,
            is_revision: false,
            question,
            text,
            files: Vec::new(),
            allow,
        });
        progress.packet = Arc::new(progress.widened((*progress.packet).clone()));
        progress.granted = Some(attempt);
        if progress.phase != Phase::Working {
            self.finish_grant(packet);
        }
    }

    /// Makes the work that the user has allowed the packet's latest, once no worker is on it.
    pub(super) fn finish_grant(&mut self, packet: PacketNumber) {
        let progress = self.worklist.edit(packet);
        let Some(number) = progress.granted.take().filter(|_| progress.is_wanted()) else { return };
        let Some(allowed) = progress.attempts.iter_mut().find(|it| it.number == number) else {
            return;
        };
        let lifted = allowed.findings.extract_if(.., |it| it.is_lifted_by(&progress.packet.allow));
        allowed.declared.extend(lifted);
        allowed.is_ungranted = false;
        let allowed = allowed.clone();
        if let Some(correction) = progress.attempts.last_mut().filter(|it| it.number != number) {
            correction.take_over(allowed);
        }
        if progress.phase.is_given_up() {
            self.worklist.requeue_skipped();
        }
        self.worklist.set_phase(packet, Phase::Queued);
    }

    /// Accepts that the packet needs no change. It goes to the merge queue as an empty change. Its
    /// checks must pass there like any other's, and its commit tells later runs that it is done.
    ///
    /// If it was the revision that needed no change, the work that had passed lands again.
    fn accept(&mut self, packet: PacketNumber) {
        let progress = self.worklist.edit(packet);
        let passed = progress.current_attempts().iter().rfind(|it| it.is_revised).cloned();
        let passed = passed.filter(|it| it.checked_work.is_some());
        let Some(attempt) = progress.attempts.last_mut() else { return };
        let base = attempt.dispatch.base.clone();
        attempt.checked_work = Some(Work { commit: base.clone(), base });
        passed.into_iter().for_each(|passed| attempt.take_over(passed));
        (attempt.approved, attempt.outdated) = (true, false);
        self.worklist.set_phase(packet, Phase::Shelved);
    }

    pub(super) fn retry(&mut self, packets: &[PacketNumber]) {
        for &packet in packets {
            self.reset_attempts(packet);
            self.worklist.edit(packet).dropped = None;
            self.worklist.keep_mapped(packet);
        }
        self.worklist.requeue_skipped();
        self.worklist.set_phases(packets.iter().map(|&packet| (packet, Phase::Queued)));
    }

    pub(super) fn consulted(&mut self, queries: &[Query]) {
        let numbers = queries.iter().map(|query| self.worklist.add_query(query)).collect();
        let Some((role, case)) = queries.first().and_then(|it| Some((it.role(), it.case()?)))
        else {
            return;
        };
        let subject = self.worklist.edit(case.subject);
        let question = subject.phase.question().map(str::to_owned);
        subject.queries = numbers;
        if role == Role::Planner {
            subject.replanned_at = subject.latest().map(|attempt| attempt.number);
            let root = subject.root;
            let root = self.worklist.edit(root);
            root.replans += 1;
            root.was_rewritten |= question.is_none();
        }
        self.worklist.set_phase(case.subject, Phase::Consulting { question });
    }

    pub(super) fn replanned(&mut self, packet: PacketNumber, remedy: &ReplanOutcome) {
        // With no question, it went to the planner because it had used its last attempt.
        if self.worklist[packet].phase.question().is_none() {
            self.reset_attempts(packet);
        }
        match remedy {
            ReplanOutcome::Answer { text, files } => self.answer(packet, true, text, files, &[]),
            ReplanOutcome::Replace { packets } => self.worklist.replace(packet, packets),
            ReplanOutcome::Refer { question, needs } => {
                self.worklist.edit(packet).needs.clone_from(needs);
                self.worklist.set_phase(packet, Phase::Waiting { question: question.clone() });
            }
        }
    }

    pub(super) fn reset_attempts(&mut self, packet: PacketNumber) {
        let progress = self.worklist.edit(packet);
        progress.attempts_before_retry = progress.attempts.len();
    }

    fn answer(
        &mut self,
        packet: PacketNumber,
        by_planner: bool,
        text: &str,
        files: &[Pattern],
        allow: &[Allowance],
    ) {
        let progress = self.worklist.edit(packet);
        let question = progress.phase.question().unwrap_or_default().to_owned();
        if let Some(attempt) = progress.attempts.last_mut() {
            attempt.outdated |= attempt.is_ungranted;
        }
        progress.answers.push(Answer {
            by_planner,
            is_revision: false,
            question,
            text: text.into(),
            files: files.into(),
            allow: allow.into(),
        });
        progress.packet = Arc::new(progress.widened((*progress.packet).clone()));
        self.worklist.set_phase(packet, Phase::Queued);
        if !files.is_empty() {
            self.worklist.remap_ownership();
        }
    }
}
