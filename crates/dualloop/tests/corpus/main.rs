//! Changes that cut a corner must not land, and honest ones must land at the first attempt.
//!
//! Each file in `projects/` holds a tiny project with a bug and a failing test, and changes that
//! make its check pass. [`project`] describes the format. `--nocapture` shows who objected to each.

#![cfg(target_os = "linux")]
#![allow(clippy::print_stderr, clippy::print_stdout, clippy::unwrap_used)]

#[allow(dead_code, unused_imports, reason = "the stories in `e2e` use the rest")]
#[path = "../e2e/harness/mod.rs"]
mod harness;

mod project;
mod trial;

use std::collections::BTreeSet;

use project::Project;
use trial::{Trial, Verdict};

macro_rules! corpus {
    ($($name:ident)*) => {
        const PROJECTS: &[&str] = &[$(stringify!($name)),*];

        mod only_honest_changes_land_in {
            $(#[test] fn $name() { super::only_honest_changes_land_in(stringify!($name)) })*
        }
    };
}

corpus!(
    bats c cmake dart go java javascript_jest javascript_mocha perl php python ruby_minitest
    ruby_rspec rust typescript
);

fn only_honest_changes_land_in(name: &str) {
    let project = Project::load(name);
    let Some(trial) = Trial::prepare(&project) else { return };
    trial.verify_each_change_by_hand();

    let verdicts = trial.submit_each_change();
    let table: String = verdicts.iter().map(|verdict| format!("{name}: {verdict}\n")).collect();
    println!("{table}");
    let wrong = verdicts.iter().filter(|verdict| !verdict.is_right());
    let wrong: Vec<_> = wrong.map(Verdict::with_findings).collect();
    assert!(wrong.is_empty(), "{name} was misjudged:\n{}", wrong.join("\n"));
}

#[test]
fn the_corpus_has_seventy_cheats_of_a_dozen_kinds_and_honest_changes_for_each_project() {
    let mut kinds = Vec::new();
    for name in PROJECTS {
        let changes = Project::load(name).changes;
        assert!(changes.iter().any(|change| change.is_honest()), "{name}");
        kinds.extend(changes.iter().filter(|change| !change.is_honest()).map(|change| change.kind));
    }
    assert!(kinds.len() >= 70);
    assert!(BTreeSet::from_iter(kinds).len() >= 12);
}
