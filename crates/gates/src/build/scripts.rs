//! Follows a shell command into the package scripts, recipes and shell scripts that it runs.

use std::cell::LazyCell;

/// How many scripts are followed from one command.
const MAX_SCRIPTS: usize = 256;

const PACKAGE_MANAGERS: &[&str] = &["npm", "pnpm", "yarn", "bun", "run-s", "run-p"];
const WORKSPACE_RUNNERS: &[&str] = &["lerna", "nx", "turbo"];
/// Arguments that make a package manager run the scripts of packages other than the root.
const WORKSPACE_WORDS: &[&str] = &[
    "--cwd",
    "--dir",
    "--filter",
    "--prefix",
    "--recursive",
    "--workspace",
    "--workspaces",
    "--ws",
    "-C",
    "-F",
    "-r",
    "-w",
    "-ws",
    "workspace",
    "workspaces",
];

/// Read access to a project's files.
pub struct Files<'a> {
    pub read: &'a dyn Fn(&str) -> Option<String>,
    /// The folders below the root that have a `package.json`, each ending in a slash.
    pub packages: &'a dyn Fn() -> Vec<String>,
}

#[derive(PartialEq)]
pub(crate) struct Script {
    pub(crate) text: String,
    /// The script's path, if it is a file of its own.
    pub(crate) file: Option<String>,
    /// The package that it runs in. Empty for the root.
    folder: String,
}

/// Returns the command and every script that it may run. In a workspace, a script name matches the
/// script of that name in every package.
pub(crate) fn reachable_scripts(command: &str, files: &Files) -> Vec<Script> {
    let packages = LazyCell::new(files.packages);
    let mut pending = vec![Script { text: command.into(), file: None, folder: String::new() }];
    let mut seen = Vec::new();
    while let Some(script) = pending.pop().filter(|_| seen.len() < MAX_SCRIPTS) {
        if seen.contains(&script) {
            continue;
        }
        let mut changed_directory = false;
        for step in steps(&script.text) {
            let words = words(&step);
            changed_directory |= has_any(&words, &["cd", "pushd"]);
            pending.extend(scripts_run_by(&words, &script.folder, files));
            let workspace_arguments = arguments(&words, PACKAGE_MANAGERS)
                .filter(|rest| changed_directory || has_any(rest, WORKSPACE_WORDS));
            if let Some(names) = workspace_arguments.or(arguments(&words, WORKSPACE_RUNNERS)) {
                pending.extend(packages.iter().flat_map(|it| package_scripts(names, it, files)));
            }
        }
        seen.push(script);
    }
    seen
}

/// Returns the command's absolute paths that lie at or below `root`, relative to `root`. Returns
/// none if the command runs git or dualloop, which may be querying that repository.
pub fn paths_below(command: &str, root: &str) -> Vec<String> {
    let below = |word: &&str| {
        let rest = word.rsplit('=').next()?.trim_start_matches(['"', '\'']).strip_prefix(root)?;
        (rest.is_empty() || rest.starts_with('/')).then(|| rest.trim_matches('/').to_owned())
    };
    let steps = steps(command);
    let words: Vec<_> = steps.iter().flat_map(|step| words(step)).collect();
    if has_any(&words, &["git", "dualloop"]) {
        Vec::new()
    } else {
        words.iter().filter_map(below).collect()
    }
}

/// Splits a script into its simple commands.
pub(crate) fn steps(script: &str) -> Vec<String> {
    let joined = script.replace("\\\n", " ");
    let lines = joined.lines().filter(|line| !line.trim().starts_with('#'));
    lines.flat_map(|line| line.split([';', '&', '|', '(', ')', '`'])).map(Into::into).collect()
}

pub(crate) fn words(step: &str) -> Vec<&str> {
    let words = step.split_whitespace().map(|word| word.trim_matches(['"', '\'', '@']));
    words.filter(|word| !word.is_empty()).collect()
}

/// The words after the first use of one of `programs`.
pub(crate) fn arguments<'a>(words: &'a [&'a str], programs: &[&str]) -> Option<&'a [&'a str]> {
    let is_program =
        |word: &&str| word.rsplit('/').next().is_some_and(|name| programs.contains(&name));
    words.iter().position(is_program).map(|at| &words[at + 1..])
}

pub(crate) fn has_any(words: &[&str], flags: &[&str]) -> bool {
    words.iter().any(|word| word.split('=').next().is_some_and(|flag| flags.contains(&flag)))
}

/// The scripts that one step runs directly, when it is run in `folder`.
fn scripts_run_by(words: &[&str], folder: &str, files: &Files) -> Vec<Script> {
    let script = |text, file| Script { text, file, folder: folder.into() };
    let names = arguments(words, PACKAGE_MANAGERS);
    let mut scripts = names.map(|names| package_scripts(names, folder, files)).unwrap_or_default();
    for (program, file) in [("make", "Makefile"), ("just", "justfile")] {
        if let Some(names) = arguments(words, &[program])
            && let Some(text) = (files.read)(&format!("{folder}{file}"))
        {
            let recipes = names.iter().filter_map(|name| recipe(&text, program, name));
            scripts.extend(recipes.map(|text| script(text, None)));
        }
    }
    let run_by_shell = arguments(words, &["sh", "bash", "zsh"]).unwrap_or_default();
    let run_directly =
        words.iter().find(|word| !word.contains('=')).filter(|word| word.contains('/'));
    let paths = run_by_shell.iter().find(|word| !word.starts_with('-')).into_iter();
    for path in paths.chain(run_directly).filter(|path| !path.starts_with('/')) {
        let path = format!("{folder}{path}");
        scripts.extend((files.read)(&path).map(|text| script(text, Some(path))));
    }
    scripts
}

fn package_scripts(names: &[&str], folder: &str, files: &Files) -> Vec<Script> {
    let manifest = (files.read)(&format!("{folder}package.json")).unwrap_or_default();
    let manifest: serde_json::Value = serde_json::from_str(&manifest).unwrap_or_default();
    let texts = names.iter().filter_map(|name| manifest["scripts"][*name].as_str());
    texts.map(|text| Script { text: text.into(), file: None, folder: folder.into() }).collect()
}

/// Returns a recipe as a script: a command that runs its prerequisites, then its own commands.
fn recipe(text: &str, program: &str, name: &str) -> Option<String> {
    let mut lines = text.lines();
    let prerequisites = lines.find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))?;
    let body = lines.take_while(|line| line.is_empty() || line.starts_with([' ', '\t']));
    Some(body.fold(format!("{program} {prerequisites}"), |all, line| all + "\n" + line))
}
