//! Checks that the programs in the project's commands can be found. None of them is run.

use camino::Utf8Path;
use dualloop_core::config::ProjectSettings;
use dualloop_core::text::{code, one_line};
use dualloop_gates::reports;

use super::{Health, Observation};

pub(super) fn examine(project: &ProjectSettings, root: &Utf8Path) -> Vec<Observation> {
    let ProjectSettings { setup, checks, lint, fix, .. } = project;
    let mut observations = Vec::new();
    for (key, lines) in [("setup", setup), ("checks", checks), ("lint", lint), ("fix", fix)] {
        observations.extend(lines.iter().map(|line| command(key, line, root, !setup.is_empty())));
    }
    if checks.is_empty() {
        observations.push(
            Health::Warning
                .of("checks", "the project has none, so only each packet's own will verify it")
                .remedy("Set `checks` under [project] in dualloop.toml."),
        );
    }
    observations
}

fn command(key: &str, line: &str, root: &Utf8Path, has_setup: bool) -> Observation {
    let (programs, is_complete) = reports::programs(line);
    let shown = code(&one_line(line, 80));
    let is_missing =
        |program: &&String| which::which_in(program, std::env::var_os("PATH"), root).is_err();
    // Prefer a bare name to a path. An earlier step may create the path, which must not hide a
    // program that nothing will install.
    let missing = programs.iter().filter(is_missing).min_by_key(|program| program.contains('/'));
    let Some(program) = missing else {
        return match is_complete {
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
