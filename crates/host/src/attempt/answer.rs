//! Verifies the answer to a query. The packets that it proposes must also fit the repository.
//!
//! A proposed check is not run here: nobody has agreed to it yet.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use dualloop_core::base::finding::Finding;
use dualloop_core::base::id::ObjectId;
use dualloop_core::base::path::RepoPath;
use dualloop_core::plan::{Citation, Packet};
use dualloop_core::run::event::{Ending, Event, Work, WorkerResult};
use dualloop_core::run::proposal::{Proposed, fault};
use dualloop_core::run::state::{Attempt, PacketProgress};
use dualloop_core::text::{code, count, quoted, shell_word};
use dualloop_gates::reports;

use super::AttemptContext;
use crate::checkout::Checkout;
use crate::git::Repo;
use crate::sys::error::Result;
use crate::sys::sync::locked;

/// Checks the citations in an answer, and that its proposed checks can start. `proposed` is the
/// core's verdict on the answer by itself.
pub(crate) fn verify_answer(
    context: &AttemptContext,
    progress: &PacketProgress,
    attempt: &Attempt,
    worker_result: &WorkerResult,
    proposed: &Result<Proposed, Finding>,
) -> Result<Event> {
    let base = &attempt.dispatch.base;
    let mut findings = worker_result.findings.clone();
    match proposed {
        _ if worker_result.ending == Ending::Broke => {}
        Err(finding) => findings.push(finding.clone()),
        Ok(Proposed { packets, trusted_checks }) => {
            for citation in packets.iter().flat_map(|packet| &packet.evidence) {
                findings.extend(check_citation(&context.project.repo, base, citation)?);
            }
            let checks: BTreeSet<_> = packets.iter().flat_map(|packet| &packet.checks).collect();
            let slot = match attempt.dispatch.node {
                None => context.checks.slots.slot(attempt.dispatch.slot),
                // The checks must be able to start on this machine, where their results count.
                Some(_) => prepare_spare_slot(context, base)?,
            };
            for check in checks.into_iter().filter(|check| !trusted_checks.contains(check)) {
                findings.extend(check_can_start(&mut locked(&slot), check, packets)?);
            }
        }
    }
    Ok(Event::GatesRan {
        packet: progress.number,
        work: Work { base: base.clone(), commit: base.clone() },
        changed: Vec::new(),
        findings,
        declared: Vec::new(),
        checks: Vec::new(),
        notes: Vec::new(),
        repeats: false,
        is_unchecked: false,
    })
}

fn prepare_spare_slot(context: &AttemptContext, commit: &ObjectId) -> Result<Arc<Mutex<Checkout>>> {
    let slot = context.checks.slots.spare_slot();
    let failure = locked(&slot).prepare(commit)?;
    failure.map_or(Ok(slot), |setup| Err(setup.as_set_up_error().into()))
}

fn check_citation(repo: &Repo, base: &ObjectId, citation: &Citation) -> Result<Option<Finding>> {
    let lines = repo.text(&format!("{base}:{}", citation.path))?.map(|text| text.lines().count());
    let cause = match (lines, citation.lines) {
        (None, _) => "no such text file is committed".to_owned(),
        (Some(lines), Some((_, last))) if last as usize > lines => {
            format!("that file has {}", count(lines, "line"))
        }
        (Some(_), _) => return Ok(None),
    };
    Ok(Some(fault(format!("It cites {}, but {cause}.", code(&citation.to_string())))))
}

fn check_can_start(
    slot: &mut Checkout,
    check: &str,
    packets: &[Packet],
) -> Result<Option<Finding>> {
    let refuse = |cause: &str| fault(format!("The check {} cannot start: {cause}.", quoted(check)));
    let parsed = slot.run(&format!("sh -n -c {}", shell_word(check)))?;
    if !parsed.passed() {
        return Ok(Some(refuse("`sh` cannot parse it").with_evidence(parsed.transcript())));
    }
    for program in reports::programs(check).0 {
        let path = RepoPath::from_git(program.trim_start_matches("./"));
        let will_be_created =
            program.contains('/') && packets.iter().any(|p| p.files.contains(&path));
        if !will_be_created
            && !slot.run(&format!("command -v -- {}", shell_word(&program)))?.passed()
        {
            return Ok(Some(refuse(&format!("there is no program {} here", code(&program)))));
        }
    }
    Ok(None)
}
