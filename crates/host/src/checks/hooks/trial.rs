//! Tests the hooks before any worker is paid, since no worker can fix a broken hook.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use dualloop_core::base::id::ObjectId;
use dualloop_core::commit::{self, Description};
use dualloop_core::config::SUBJECT;
use dualloop_core::plan::Packet;
use dualloop_core::run::event::Work;
use dualloop_gates::check::CommandOutput;
use dualloop_gates::cleanup::hooks::reports_environment_error;

use super::{Hooks, PRE_COMMIT, Refusal, accepts};
use crate::checks::Checks;
use crate::git::TreeChange;
use crate::store::run::Run;
use crate::sys::error::{Error, Result};
use crate::sys::sync::locked;

/// The most kinds of file that are staged for the test.
const MAX_SAMPLES: usize = 20;

const MISSING_FILES_REMEDY: &str =
    "A slot has only committed files: have `setup` or `copy` give it what it needs";

/// Fails if a hook cannot work in a slot, or would refuse any commit of these packets.
pub(crate) fn validate(
    checks: &Checks,
    run: &Run,
    base: &ObjectId,
    packets: &[Arc<Packet>],
) -> Result<()> {
    let Some(first) = packets.first() else { return Ok(()) };
    let Some(hooks) = Hooks::find(checks, base)? else { return Ok(()) };
    // The run follows the user's branch, on which they may have fixed a hook since.
    let head = match (run.rules.watches_checkout, &checks.project.repo) {
        (true, repo) => repo.target_head(&run.target, base, &repo.status()?)?,
        (false, _) => None,
    };
    hooks.dry_run(head.as_ref().unwrap_or(base), first, packets)
}

impl Hooks<'_> {
    fn dry_run(&self, base: &ObjectId, first: &Packet, packets: &[Arc<Packet>]) -> Result<()> {
        let repo = &self.checks.project.repo;
        let slot = self.checks.slots.hook_slot();
        let slot = &mut *locked(&slot);
        let samples = repo.work(&repo.tree_of(base)?, &self.without_samples(base, packets)?)?;
        let stage = |slot: &mut _, work: &Work| {
            self.stage(slot, work)?
                .map_or(Ok(()), |set_up| Err(Error::from(set_up.as_set_up_error())))
        };
        stage(slot, &samples)?;
        if let Some(output) = self
            .run(slot, PRE_COMMIT)?
            .filter(|output| !accepts(output) && !has_failing_tests(output))
        {
            if is_broken(&output) {
                return Err(unusable(&output, "cannot work in a slot", MISSING_FILES_REMEDY));
            }
            // The hook may object only to those particular files, so try it with no change.
            stage(slot, &Work { base: base.clone(), commit: base.clone() })?;
            if let Some(output) = self.run(slot, PRE_COMMIT)?.filter(|output| !accepts(output)) {
                return Err(unusable(
                    &output,
                    "fails in a slot even with no change",
                    MISSING_FILES_REMEDY,
                ));
            }
        }
        let project = &self.checks.project.settings.project;
        let description = Description { subject: None, summary: Some(String::new()) };
        match self.check_message(slot, &commit::message(project, first, &description))? {
            Err(Refusal(output)) if is_broken(&output) => {
                Err(unusable(&output, "cannot work in a slot", MISSING_FILES_REMEDY))
            }
            Err(Refusal(output)) if !project.commit.contains(SUBJECT) => {
                let remedy = "Put `{subject}` into `commit` under `[project]`, so that workers \
                              can satisfy it";
                Err(unusable(&output, "refuses the subject that your settings give", remedy))
            }
            Ok(_) | Err(_) => Ok(()),
        }
    }

    /// Returns a commit like `base`, without one file of each kind that the packets may write.
    /// Hooks often pick their tools by what is staged.
    fn without_samples(&self, base: &ObjectId, packets: &[Arc<Packet>]) -> Result<ObjectId> {
        let repo = &self.checks.project.repo;
        let kind = |name: &str| name.rsplit(['.', '/']).next().unwrap_or_default().to_owned();
        let patterns = || packets.iter().flat_map(|packet| packet.files.patterns());
        let named: BTreeSet<_> = patterns().map(|it| kind(it.as_str())).collect();
        let wide: Vec<_> = patterns()
            .filter(|it| it.literal().is_none_or(|path| !path.contains('.')))
            .take(MAX_SAMPLES)
            .collect();
        let mut samples = BTreeMap::new();
        for (path, entry) in repo.entries(base)?.into_iter().filter(|(_, entry)| entry.is_file()) {
            let (kind, name) = (kind(path.name().as_str()), path.name());
            if samples.len() < MAX_SAMPLES
                && !samples.contains_key(&kind)
                && (named.contains(&kind) || wide.iter().any(|pattern| pattern.matches(&name)))
            {
                samples.insert(kind, TreeChange { path, old: Some(entry), new: None });
            }
        }
        let samples: Vec<_> = samples.into_values().collect();
        repo.apply(base, &samples)?
            .map_or(Ok(base.clone()), |tree| Ok(repo.work(&tree, base)?.commit))
    }
}

fn is_broken(output: &CommandOutput) -> bool {
    !output.has_verdict() || reports_environment_error(output.excerpt())
}

/// Whether the hook runs tests and some fail. A packet's job may be to fix them.
fn has_failing_tests(output: &CommandOutput) -> bool {
    output.tests().is_some_and(|tests| !tests.failures().is_empty())
}

fn unusable(output: &CommandOutput, fault: &str, remedy: &str) -> Error {
    Error::Settings(format!(
        "Your git hook {fault}: {}. {remedy}. Or set `hooks = false` under `[project]` in \
         dualloop.toml.\n{}",
        output.describe(),
        output.transcript()
    ))
}
