//! Writes a worker's prompt, and chooses the commit that it starts from.

use dualloop_core::base::agent::Role;
use dualloop_core::base::id::ObjectId;
use dualloop_core::run::prompt::{Briefing, QueryBriefing, ReviewBriefing};
use dualloop_core::run::query::Query;
use dualloop_core::run::state::{Attempt, PacketProgress};
use dualloop_core::text::fenced;

use super::AttemptContext;
use super::review::{self, ReviewDiff};
use crate::checks::secrets::Secrets;
use crate::features::lessons;
use crate::store::project::Project;
use crate::sys::error::Result;
use crate::worker::{Brief, ResultChannel};

/// Builds the brief for an attempt, a review or a query. The inner error says why the agent cannot
/// be called at all.
pub(super) fn write(
    context: &AttemptContext,
    progress: &PacketProgress,
    attempt: &Attempt,
    channel: &ResultChannel,
) -> Result<Result<Brief, String>> {
    let base = &attempt.dispatch.base;
    let result_path = channel.is_command.then_some(channel.path.as_str());
    Ok(Ok(match (attempt.dispatch.role, progress.work()) {
        _ if let Some(query) = &progress.query => {
            for_query(context, progress, query, base, result_path)?
        }
        (Role::Reviewer, Some(work)) => {
            let ReviewDiff { diff, unshown } =
                match review::prepare_diff(&context.project.repo, work, progress.whole.as_ref())? {
                    Ok(shown) => shown,
                    Err(reason) => return Ok(Err(reason)),
                };
            Brief {
                text: ReviewBriefing { progress, diff: &diff, unshown: &unshown, result_path }
                    .render(),
                base: work.base.clone(),
                kept: Some(work.commit.clone()),
            }
        }
        _ => for_work(context, progress, base, channel.path.as_str())?,
    }))
}

/// Builds the brief for a query. A query about a packet starts from that packet's work.
fn for_query(
    context: &AttemptContext,
    progress: &PacketProgress,
    query: &Query,
    base: &ObjectId,
    result_path: Option<&str>,
) -> Result<Brief> {
    let work = query.case().and_then(|case| case.work.as_ref());
    let diff = match work {
        Some(work) => {
            review::prepare_diff(&context.project.repo, work, None)?.ok().map(|shown| shown.diff)
        }
        None => Some(String::new()),
    };
    // Hide secrets: the work may be stuck precisely because it contains one.
    let diff = diff.map(|diff| Secrets::new(context.checks, base).hide(&diff));
    let (project, diff) = (&context.project.settings.project, diff.as_deref());
    Ok(Brief {
        text: QueryBriefing { query, progress, project, diff, result_path }.render(),
        base: work.map_or(base, |work| &work.base).clone(),
        kept: work.map(|work| work.commit.clone()),
    })
}

fn for_work(
    context: &AttemptContext,
    progress: &PacketProgress,
    base: &ObjectId,
    result_path: &str,
) -> Result<Brief> {
    let Project { repo, settings, .. } = context.project;
    let permissions = &context.run.permissions;
    let (kept, moved) = match progress.work() {
        None => (None, None),
        Some(kept) if kept.base == *base => (Some(kept.commit.clone()), None),
        Some(kept) => {
            let picked = repo.pick_work(kept, base, &settings.project.shared)?;
            (Some(repo.work(&picked.tree, base)?.commit), Some(picked.conflicts))
        }
    };
    let mut evidence = Vec::new();
    for citation in &progress.packet.evidence {
        evidence.push((citation, repo.text(&format!("{base}:{}", citation.path))?));
    }
    let (permissions, background) = (permissions.as_ref(), background(context, base)?);
    let briefing =
        Briefing { progress, settings, permissions, background, evidence, moved, result_path };
    Ok(Brief { text: briefing.render(), base: base.clone(), kept })
}

/// The sections that every worker's prompt includes, as pairs of heading and text.
fn background(context: &AttemptContext, base: &ObjectId) -> Result<Vec<(&'static str, String)>> {
    // Give only this guidance: a lesson may have been learnt from this same packet.
    if let Some(guidance) = &context.run.guidance {
        return Ok(vec![("Project guidance", guidance.trim().to_owned())]);
    }
    let Project { repo, settings, .. } = context.project;
    let guidance = repo.text(&format!("{base}:{}", settings.project.guidance))?;
    let guidance = guidance.unwrap_or_default().trim().to_owned();
    let lessons =
        lessons::briefing(context.project, context.run.permissions.as_ref(), base, &guidance);
    let subjects = context.run.recent_subjects(repo)?.join("\n");
    let subjects = if subjects.is_empty() { subjects } else { fenced(&subjects) };
    Ok(vec![
        ("Project guidance", guidance),
        ("Lessons from earlier work", lessons),
        ("Recent commit subjects, whose style yours follows", subjects),
        ("Actions", dualloop_core::action::actions_section(settings)),
    ])
}
