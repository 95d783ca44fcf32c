//! Converts a list's open items to packets.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::{Item, List, ListContext, ListFormat, checkpoint, paths};
use crate::base::id::PacketId;
use crate::base::scope::Scope;
use crate::plan::dependencies::{self, Links, Mention};
use crate::plan::{Allowance, MAX_PACKETS, MAX_PLAN_BYTES, Openness, Packet, Plan};
use crate::text::diagnostic::{Diagnostics, Problems};
use crate::text::{pattern, shorten};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Imported {
    pub plan: Plan,
    /// The packets whose items name no path. Each owns `**`.
    pub unplaced: Vec<PacketId>,
    /// Whether a checkpoint is open. It gets no packet.
    pub has_checkpoints: bool,
}

impl List {
    /// Makes a plan of the open items, with no packets if nothing is open. `name` is only for
    /// messages.
    pub fn plan(&self, name: &str, context: &ListContext) -> Result<Imported, Diagnostics> {
        let refuse = |message: String| Diagnostics::about_file(name, &message);
        let open: Vec<&Item> = self.items.iter().filter(|item| !item.is_finished).collect();
        self.check_size_and_ids(&open).map_err(refuse)?;
        let (checkpoints, open): (Vec<_>, Vec<_>) =
            open.into_iter().partition(|it| it.is_checkpoint());
        let has_checkpoints = !checkpoints.is_empty();
        let checkpoints = checkpoints.into_iter().map(|item| (&*item.id, item)).collect();
        let finished: BTreeSet<&str> =
            self.items.iter().filter(|item| item.is_finished).map(|item| &*item.id).collect();

        let (mut packets, mut links, mut unplaced) = (Vec::new(), Vec::new(), Vec::new());
        for item in open {
            let id = PacketId::new(&item.id).map_err(|why| {
                refuse(format!("`{}` is not an id; {why}", shorten(&item.id, 60)))
            })?;
            let prose = [&item.task].into_iter().chain(&item.criteria);
            let mut files = paths::named_in(prose.map(String::as_str), context);
            if files.is_empty() {
                files.extend("**".parse().ok());
                unplaced.push(id.clone());
            }
            let mut after = checkpoint::waits_past(item, &checkpoints);
            after.retain(|id| !finished.contains(id));
            packets.push(Packet {
                open: Openness::Open,
                criteria: item.criteria.iter().filter(|it| is_reviewable(it)).cloned().collect(),
                after: after.iter().filter_map(|id| PacketId::new(id).ok()).collect(),
                // Anyone can write an issue.
                allow: if self.format == ListFormat::GitHub {
                    Vec::new()
                } else {
                    allowances(item)
                },
                ..Packet::new(id, self.task(item, context.list_path), Scope::new(files))
            });
            let mention = |id| Mention { id, span: 0..0 };
            let after = after.into_iter().map(mention).collect();
            links.push(Links { name: Some(mention(&item.id)), after, sweep: false });
        }
        let problems = Problems::new(name, "");
        dependencies::check(&links, &problems);
        problems.finish(()).map_err(Diagnostics::without_lines)?;
        let list =
            context.list_path.filter(|_| self.format != ListFormat::Beads).map(str::to_owned);
        let plan = Plan { goal: self.title.clone(), list, packets, ..Plan::default() };
        Ok(Imported { plan, unplaced, has_checkpoints })
    }

    fn check_size_and_ids(&self, open: &[&Item]) -> Result<(), String> {
        let texts = open
            .iter()
            .flat_map(|item| item.criteria.iter().chain(&item.after).chain([&item.task]));
        let mut ids = BTreeSet::new();
        if open.len() > MAX_PACKETS {
            let total = open.len();
            Err(format!(
                "this list has {total} open tasks, and the most is {MAX_PACKETS}; split it"
            ))
        } else if texts.map(String::len).sum::<usize>() > MAX_PLAN_BYTES {
            Err(format!("this list makes a plan of over {} MB; split it", MAX_PLAN_BYTES >> 20))
        } else if let Some(duplicate) = self.items.iter().find(|item| !ids.insert(&item.id)) {
            Err(format!(
                "two tasks have the id `{}`; give each its own",
                shorten(&duplicate.id, 60)
            ))
        } else {
            Ok(())
        }
    }
}

/// The allowances that the item plainly asks for.
fn allowances(item: &Item) -> Vec<Allowance> {
    static ASKS: LazyLock<[(Regex, Allowance); 2]> = LazyLock::new(|| {
        let opening = r"(?im)(^\W*([0-9.]+ )?|[,;.] |\b(and|then|also) )";
        let verb = "(update|regenerate|refresh|bless|rewrite|remove|delete|drop)";
        let which =
            r"((the|all|any|its|their|existing|affected|old|obsolete|outdated|unit|integration) )*";
        let tests = r"(snapshots?|golden files?|expected outputs?|test expectations|tests)";
        let changes_tests = format!(
            r"{opening}{verb} {which}{tests}(\W*$|[,;.]| (to|for|that|in|of|and|accordingly)\b)"
        );
        let adds_stubs =
            format!(r"{opening}(stub out|(add|create|leave) (an? )?(stubs?|placeholders?) for)\b");
        [
            (pattern(&changes_tests), Allowance::TestChanges),
            (pattern(&adds_stubs), Allowance::Stubs),
        ]
    });
    ASKS.iter().filter(|(asks, _)| asks.is_match(&item.task)).map(|it| it.1).collect()
}

/// Whether a reviewer could judge this from the diff. Nobody may commit, and a reviewer can run
/// nothing. The task's text still holds such a step.
fn is_reviewable(criterion: &str) -> bool {
    static OTHER: LazyLock<Regex> = LazyLock::new(|| {
        let commit = r"(final |git )?commit(\W*$| (the|it|if|all|changes|with)\b)";
        let run =
            r"(re-?)?run (the |all )?(\w+ )?(tests?|suite|it) (to|and) (verify|confirm|make sure)";
        let stock = r"(all |the )?(existing |unit )?(type ?check(er|s)?|tests?|lint(er|ing)?|build) (still )?(pass(es)?|succeeds)\W*$";
        pattern(&format!(r"(?i)^\W*(step [0-9]+\W+)?({commit}|{run}|{stock})"))
    });
    !OTHER.is_match(criterion)
}
