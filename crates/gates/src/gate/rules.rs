//! The `rules` gate: lines that the project forbids.

use dualloop_core::base::finding::{Finding, Gate, Severity, SourceLine};
use dualloop_core::config::Rule;
use dualloop_core::text::{list_some, one_line};

use super::{Context, GateResult};
use crate::change::{FileChange, Multiset};
use crate::runner::CheckRunner;

pub(super) fn run<R: CheckRunner>(context: &mut Context<R>) -> GateResult<R> {
    let texts = &context.diff()?.texts;
    context.add(context.requirements.rules.iter().filter_map(|rule| verify(rule, texts)));
    Ok(())
}

fn verify(rule: &Rule, changes: &[FileChange]) -> Option<Finding> {
    let covered = || changes.iter().filter(|change| rule.covers(&change.path));
    let matches = |line: &&str| rule.forbid.is_match(line);
    // A line that was there before, in a file under the same rule, has only moved.
    let old = covered().flat_map(|change| change.old.iter().flat_map(|text| text.lines()));
    let mut old = Multiset::of(old.filter(matches).map(str::trim));
    let mut added = Vec::new();
    for change in covered() {
        for (line, number) in change.new.iter().flat_map(|text| text.lines()).zip(1..) {
            if matches(&line) && !old.take(&line.trim()) {
                added.push(SourceLine::new(&change.path, number, line));
            }
        }
    }
    let places = list_some(added.iter().map(SourceLine::place), 5);
    let message =
        format!("The rule `{}` is broken at {places}: {}", rule.name, one_line(&rule.text, 1_000));
    (!added.is_empty()).then(|| {
        Finding::new(Gate::Rules, Severity::Moderate, message).about([&rule.name]).with_lines(added)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use dualloop_core::base::path::RepoPath;
    use dualloop_core::config::Settings;

    fn change(path: &str, old: &str, new: &str) -> FileChange {
        FileChange { path: RepoPath::from_git(path), old: Some(old.into()), new: Some(new.into()) }
    }

    #[test]
    fn a_forbidden_line_may_move_within_its_rule_but_not_into_it() {
        let text = "[[rules]]\nname = 'no-sql'\ntext = 'Ask the store.'\nfiles = 'views/'\nforbid = 'execute'";
        let rule = &Settings::parse(&[("settings", text)]).unwrap().value.rules[0];
        let moved_in = change("views/b.py", "", "\n  execute()");
        assert_eq!(verify(rule, &[change("views/a.py", "execute()", ""), moved_in.clone()]), None);
        let finding = verify(rule, &[change("store.py", "execute()", ""), moved_in]).unwrap();
        assert_eq!(finding.message, "The rule `no-sql` is broken at views/b.py:2: Ask the store.");
    }
}
