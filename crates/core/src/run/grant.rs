//! Finished work that needs only an allowance. It waits for the user, and lands on their word.

use std::collections::BTreeSet;

use super::event::Event;
use super::state::{Attempt, PacketProgress, Phase};
use crate::base::finding::{Finding, SourceLine};
use crate::plan::Allowance;
use crate::text::{code, list_some, one_line};

/// What the user would allow, and the attempt whose work would then land.
pub struct Offer<'a> {
    pub attempt: &'a Attempt,
    pub allow: Vec<Allowance>,
    /// The findings that the allowances would lift.
    pub findings: Vec<&'a Finding>,
}

impl PacketProgress {
    /// The judged work that only allowances stand in the way of: declared by its worker, or sent
    /// back and not yet replaced.
    pub fn offer(&self) -> Option<Offer<'_>> {
        let attempts = self.current_attempts().iter().rev();
        // The correction may have started.
        let attempt = attempts.take(2).find(|it| it.worker_result.is_some())?;
        let is_settled = match self.phase {
            Phase::Verifying | Phase::Integrating => true,
            Phase::Failed { .. } => false,
            _ => !self.phase.is_open(),
        };
        let is_in_review = attempt.reviews.last().is_some_and(|it| it.worker_result.is_none());
        if is_settled
            || is_in_review
            || attempt.outdated
            || self.query.is_some()
            || !self.is_wanted()
        {
            return None;
        }
        let all = attempt.findings.iter().chain(&attempt.declared);
        let open: Vec<_> = all.filter(|it| !it.is_lifted_by(&self.packet.allow)).collect();
        let needed = open.iter().filter(|it| it.rejects()).map(|it| it.allowance);
        let allow = Vec::from_iter(needed.collect::<Option<BTreeSet<_>>>()?);
        let findings = open.into_iter().filter(|it| it.is_lifted_by(&allow)).collect();
        (!allow.is_empty()).then_some(Offer { attempt, allow, findings })
    }
}

impl Offer<'_> {
    pub fn question(&self) -> String {
        let names = list_some(self.allow.iter().map(|it| code(it.as_str())), 6);
        let reason =
            self.attempt.summary().map(|it| format!(" Its worker says: {}", one_line(it, 600)));
        format!("Its work passes if you allow {names}.{}", reason.unwrap_or_default())
    }

    /// What needs the allowances: each finding's message, then the lines in question.
    pub fn details(&self) -> String {
        // The gates that read syntax come last, and quote a file best.
        let (mut files, mut quotes) = (BTreeSet::new(), Vec::new());
        for finding in self.findings.iter().rev() {
            let is_new = |it: &&SourceLine| !files.contains(&(finding.allowance, it.file.clone()));
            let lines: Vec<_> = finding.lines.iter().filter(is_new).cloned().collect();
            files.extend(lines.iter().map(|it| (finding.allowance, it.file.clone())));
            if !lines.is_empty() || finding.lines.is_empty() {
                let message = one_line(&finding.message, 400);
                quotes.push(format!("{message}\n{}", SourceLine::quote(&lines)));
            }
        }
        quotes.into_iter().rev().collect()
    }
}

/// The event for work that needs no further agent: it joins the merge queue, or waits for the user.
pub(crate) fn land_or_ask(progress: &PacketProgress) -> Event {
    let packet = progress.number;
    match progress.offer() {
        Some(offer) => Event::Asked { packet, question: offer.question() },
        None => Event::Unshelved { packet },
    }
}
