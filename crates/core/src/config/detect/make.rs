//! Uses a makefile's usual targets for the commands that no other detector found.

use super::{Detected, Folder};

pub(super) fn fill_gaps(root: &Folder, found: &mut Detected) {
    let names = ["GNUmakefile", "makefile", "Makefile"];
    let Some(makefile) = names.iter().find_map(|name| root.text(name)) else { return };
    let targets: Vec<&str> = makefile.lines().flat_map(targets).collect();
    // Not `install` or `setup`, which tend to write outside the checkout.
    for (commands, usual) in [
        (&mut found.setup, &["deps"][..]),
        (&mut found.checks, &["test", "check", "tests"]),
        (&mut found.lint, &["lint"]),
        (&mut found.fix, &["fmt", "format"]),
    ] {
        let target = usual.iter().find(|target| targets.contains(target));
        if let Some(target) = target.filter(|_| commands.is_empty()) {
            commands.push(format!("make {target}"));
            found.programs.insert("make");
        }
    }
}

/// The targets of the rule that begins on this line.
fn targets(line: &str) -> impl Iterator<Item = &str> {
    let rule = line.split_once(':').filter(|(names, rest)| {
        !names.contains(['\t', '#', '=', '$']) && !rest.trim_start_matches(':').starts_with('=')
    });
    rule.into_iter().flat_map(|(names, _)| names.split_whitespace())
}
