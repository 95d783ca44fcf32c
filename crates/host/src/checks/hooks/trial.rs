//! Tries the hooks before any worker is paid, since no worker can fix one that does not work.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use dualloop_core::base::id::ObjectId;
use dualloop_core::commit::{self, Description};
use dualloop_core::config::SUBJECT;
use dualloop_core::plan::Packet;
use dualloop_core::run::event::Work;
use dualloop_gates::check::CommandOutput;
use dualloop_gates::cleanup::hooks::lacks_something;

use super::{Hooks, PRE_COMMIT, Refusal, accepts};
use crate::checks::Checks;
use crate::git::Change;
use crate::store::run::Run;
use crate::sys::error::{Error, Result};
use crate::sys::sync::locked;

/// How many kinds of file the hooks are shown.
const MOST_SAMPLES: usize = 20;

const LACKS: &str = "A slot has only committed files: have `setup` or `copy` give it what it needs";

/// Fails if a hook lacks something in a slot, or refuses whatever these packets would give it.
pub(crate) fn vet(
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
    hooks.try_out(head.as_ref().unwrap_or(base), first, packets)
}

impl Hooks<'_> {
    fn try_out(&self, base: &ObjectId, first: &Packet, packets: &[Arc<Packet>]) -> Result<()> {
        let repo = &self.checks.project.repo;
        let slot = self.checks.pool.hook_slot();
        let slot = &mut *locked(&slot);
        let samples = repo.work(&repo.tree_of(base)?, &self.without_samples(base, packets)?)?;
        let stage = |slot: &mut _, work: &Work| {
            self.stage(slot, work)?
                .map_or(Ok(()), |set_up| Err(Error::from(set_up.as_set_up_error())))
        };
        stage(slot, &samples)?;
        if let Some(ran) =
            self.run(slot, PRE_COMMIT)?.filter(|ran| !accepts(ran) && !is_red_suite(ran))
        {
            if is_broken(&ran) {
                return Err(unusable(&ran, "cannot work in a slot", LACKS));
            }
            // It may object only to those very files.
            stage(slot, &Work { base: base.clone(), commit: base.clone() })?;
            if let Some(ran) = self.run(slot, PRE_COMMIT)?.filter(|ran| !accepts(ran)) {
                return Err(unusable(&ran, "fails in a slot even with no change", LACKS));
            }
        }
        let project = &self.checks.project.settings.project;
        let account = Description { subject: None, summary: Some(String::new()) };
        match self.judge_message(slot, &commit::message(project, first, &account))? {
            Err(Refusal(ran)) if is_broken(&ran) => {
                Err(unusable(&ran, "cannot work in a slot", LACKS))
            }
            Err(Refusal(ran)) if !project.commit.contains(SUBJECT) => {
                let way_out = "Put `{subject}` into `commit` under `[project]`, so that workers can satisfy it";
                Err(unusable(&ran, "refuses the subject that your settings give", way_out))
            }
            Ok(_) | Err(_) => Ok(()),
        }
    }

    /// The base without one file of each kind that the packets may write. Hooks often pick their
    /// tools by what is staged.
    fn without_samples(&self, base: &ObjectId, packets: &[Arc<Packet>]) -> Result<ObjectId> {
        let repo = &self.checks.project.repo;
        let kind = |name: &str| name.rsplit(['.', '/']).next().unwrap_or_default().to_owned();
        let patterns = || packets.iter().flat_map(|packet| packet.files.patterns());
        let named: BTreeSet<_> = patterns().map(|it| kind(it.as_str())).collect();
        let wide: Vec<_> = patterns()
            .filter(|it| it.literal().is_none_or(|path| !path.contains('.')))
            .take(MOST_SAMPLES)
            .collect();
        let mut samples = BTreeMap::new();
        for (path, entry) in repo.entries(base)?.into_iter().filter(|(_, entry)| entry.is_file()) {
            let (kind, name) = (kind(path.name().as_str()), path.name());
            if samples.len() < MOST_SAMPLES
                && !samples.contains_key(&kind)
                && (named.contains(&kind) || wide.iter().any(|pattern| pattern.matches(&name)))
            {
                samples.insert(kind, Change { path, old: Some(entry), new: None });
            }
        }
        let samples: Vec<_> = samples.into_values().collect();
        repo.apply(base, &samples)?
            .map_or(Ok(base.clone()), |tree| Ok(repo.work(&tree, base)?.commit))
    }
}

fn is_broken(ran: &CommandOutput) -> bool {
    !ran.has_verdict() || lacks_something(ran.excerpt())
}

/// The hook runs tests, and some fail. A packet may be there to fix them.
fn is_red_suite(ran: &CommandOutput) -> bool {
    ran.tests().is_some_and(|tests| !tests.failures().is_empty())
}

fn unusable(ran: &CommandOutput, fault: &str, way_out: &str) -> Error {
    Error::Settings(format!(
        "Your git hook {fault}: {}. {way_out}. Or set `hooks = false` under `[project]` in \
         dualloop.toml.\n{}",
        ran.account(),
        ran.transcript()
    ))
}
