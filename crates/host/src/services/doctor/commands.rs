//! Whether the programs in the project's commands can be found. None of them is run.

use camino::Utf8Path;
use dualloop_core::config::Project;
use dualloop_core::text::{code, one_line};
use dualloop_gates::reports;

use super::{Health, Observation};

pub(super) fn examine(project: &Project, root: &Utf8Path) -> Vec<Observation> {
    let Project { setup, checks, lint, fix, .. } = project;
    let mut seen = Vec::new();
    for (key, lines) in [("setup", setup), ("checks", checks), ("lint", lint), ("fix", fix)] {
        seen.extend(lines.iter().map(|line| command(key, line, root, !setup.is_empty())));
    }
    if checks.is_empty() {
        seen.push(
            Health::Warning
                .of("checks", "the project has none, so only each packet's own will verify it")
                .remedy("Set `checks` under [project] in dualloop.toml."),
        );
    }
    seen
}

fn command(key: &str, line: &str, root: &Utf8Path, has_setup: bool) -> Observation {
    let (programs, is_whole) = reports::programs(line);
    let shown = code(&one_line(line, 80));
    let is_missing =
        |program: &&String| which::which_in(program, std::env::var_os("PATH"), root).is_err();
    // One that an earlier step may make must not hide one that nothing will.
    let missing = programs.iter().filter(is_missing).min_by_key(|program| program.contains('/'));
    let Some(program) = missing else {
        return match is_whole {
            true => Health::Ok.of(key, format!("{shown}: found, not run")),
            false => {
                Health::Note.of(key, format!("{shown}: only running it would show what it needs"))
            }
        };
    };
    let needs = |health: Health, why| health.of(key, format!("{shown} needs `{program}`, {why}"));
    let correct = format!("or correct `{key}` under [project].");
    if !program.contains('/') {
        needs(Health::Problem, "which is not on the PATH").remedy(format!("Install it, {correct}"))
    } else if root.join(program).is_file() {
        needs(Health::Problem, "which is not executable")
            .remedy(format!("Run `chmod +x {program}` and commit that, {correct}"))
    } else if !program.starts_with('/') && (has_setup || programs.first() != Some(program)) {
        needs(Health::Note, "which is not there yet; an earlier command may make it")
    } else {
        needs(Health::Problem, "which does not exist")
            .remedy(format!("Add it, make it in `setup`, {correct}"))
    }
}
