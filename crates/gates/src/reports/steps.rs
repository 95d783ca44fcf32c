//! Decides whether a failing check may have skipped some of its steps.
//!
//! In `A && B`, a failure of `A` hides `B`, and no report shows that. So the check's line is read,
//! with the package script, recipe or shell script that it names.

use dualloop_core::text::code;

use super::command::simple_commands;

/// Reads a file, by its path from the repository's root.
pub type ReadFile<'a> = &'a dyn Fn(&str) -> Option<String>;

/// The nesting limit, which stops scripts that call each other.
const MAX_DEPTH: usize = 8;
/// The size limit for an expanded recipe, which stops variables that refer to each other.
const MAX_RECIPE_BYTES: usize = 64 << 10;
/// Commands that prepare or announce a step, and test nothing.
const PREPARATIONS: &[&str] = &[
    ":", "cd", "echo", "exit", "export", "mkdir", "popd", "printf", "pushd", "rm", "set", "trap",
    "ulimit", "umask", "unset", "}",
];
/// Commands that output is piped through.
const FILTERS: &[&str] = &["cat", "tail", "tee"];
/// Programs that run several commands, according to settings that are not read here.
const TASK_RUNNERS: &[&str] = &[
    "composer",
    "concurrently",
    "grunt",
    "gulp",
    "hatch",
    "invoke",
    "lerna",
    "mise",
    "moon",
    "nox",
    "npm-run-all",
    "npm-run-all2",
    "nx",
    "pdm",
    "pixi",
    "poe",
    "rake",
    "run-p",
    "run-s",
    "rush",
    "task",
    "tox",
    "turbo",
    "wireit",
];
/// Programs that start the command that follows them.
const LAUNCHERS: &[&str] = &[
    "bundle",
    "bunx",
    "c8",
    "command",
    "corepack",
    "coverage",
    "cross-env",
    "dotenv",
    "env",
    "exec",
    "nice",
    "npx",
    "nyc",
    "pipenv",
    "poetry",
    "python",
    "time",
    "timeout",
    "uv",
    "uvx",
    "xvfb-run",
];
const SHELLS: &[&str] = &["bash", "dash", "sh", "zsh"];
const PACKAGE_MANAGERS: &[&str] = &["bun", "npm", "pnpm", "yarn"];
/// Arguments that make a package manager run the scripts of other packages.
const WORKSPACE_OPTIONS: &[&str] = &[
    "--cwd",
    "--dir",
    "--filter",
    "--prefix",
    "--recursive",
    "--workspace",
    "--workspaces",
    "-C",
    "-F",
    "-r",
    "-w",
    "-ws",
    "workspace",
    "workspaces",
];
/// Options that end a run at its first failure. Not every runner's report says so.
const FAIL_FAST: &[&str] = &["--bail", "--fail-fast", "--failfast", "-failfast"];
const MOCHA_SETTINGS: &[&str] = &["cjs", "js", "json", "jsonc", "yaml", "yml"];

/// Why a failure may keep the check from running all of its tests, as a clause.
pub fn early_stop_reason(command: &str, read_file: ReadFile) -> Option<String> {
    ScriptReader { read_file, folder: String::new(), depth: 0 }.script(command, "it").err()
}

#[derive(Clone)]
struct ScriptReader<'a> {
    read_file: ReadFile<'a>,
    /// The working folder: empty, or ending in a slash.
    folder: String,
    depth: usize,
}

impl ScriptReader<'_> {
    fn read(&self, path: &str) -> Option<String> {
        (self.read_file)(&format!("{}{path}", self.folder))
    }

    /// Checks that a script has at most one step. An error is the reason why it may stop early, and
    /// refers to the script as `name`.
    fn script(&self, text: &str, name: &str) -> Result<(), String> {
        let several = || format!("{name} has several steps, so a failure may hide a later one");
        let mut inner = Self { depth: self.depth + 1, ..self.clone() };
        let text = text.replace("\\\n", " ");
        let lines: Vec<_> = text.lines().filter(|l| !l.trim_start().starts_with('#')).collect();
        let text = without_substitutions(&lines.join("\n"));
        let mut step = None;
        for simple in simple_commands(&text) {
            let mut words = shlex::split(simple).ok_or_else(several)?;
            let setting = words.iter().take_while(|word| word.contains('=') || *word == "{");
            words.drain(..setting.count());
            match &words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
                ["cd", folder, ..] if !folder.contains('$') && step.is_none() => {
                    inner.folder += &format!("{}/", folder.trim_end_matches('/'));
                }
                [] => {}
                ["." | "source", file, ..] if inner.only_prepares(file) => {}
                [first, ..] if PREPARATIONS.contains(first) || FILTERS.contains(first) => {}
                _ if step.is_some() || self.depth > MAX_DEPTH => return Err(several()),
                _ => step = Some(words),
            }
        }
        let words: Vec<_> = step.iter().flatten().map(String::as_str).collect();
        inner.step(&words)
    }

    /// Whether a sourced file runs no step of its own.
    fn only_prepares(&self, file: &str) -> bool {
        let is_environment =
            ["activate", "env", "nvm.sh", "profile"].iter().any(|end| file.ends_with(end));
        is_environment
            || self.depth <= MAX_DEPTH
                && self.read(file).is_some_and(|text| self.script(&(text + "\nstep"), file).is_ok())
    }

    fn step(&self, words: &[&str]) -> Result<(), String> {
        let [path, rest @ ..] = words else { return Ok(()) };
        let program = path.rsplit('/').next().unwrap_or(path);
        let is_python = program.starts_with("python") || program.starts_with("pypy");
        // A variable before `-m` stands for Python.
        let program = if is_python || rest.first() == Some(&"-m") && program.contains('$') {
            "python"
        } else {
            program
        };
        let has = |options: &[&str]| {
            rest.iter().any(|word| options.contains(&word.split('=').next().unwrap_or(word)))
        };
        let stops = match program {
            "gradle" | "gradlew" if !has(&["--continue"]) => {
                return Err("Gradle stops at a failing task unless it has `--continue`".into());
            }
            "gradle" | "gradlew" | "mvn" | "mvnw" => false,
            "unittest" => rest.iter().any(|word| {
                word.strip_prefix('-').is_some_and(|flags| {
                    flags.contains('f') && flags.chars().all(|flag| "bcfqv".contains(flag))
                })
            }),
            "." | "source" => return self.shell(rest),
            _ if program.contains('$') || program.contains("{{") => {
                return Err(unknown_steps(program));
            }
            "mocha" => has(&["-b"]) || self.mocha_bails(),
            "make" | "gmake" => return self.recipe(&["GNUmakefile", "makefile", "Makefile"], rest),
            "just" => return self.recipe(&["justfile", "Justfile", ".justfile"], rest),
            _ if TASK_RUNNERS.contains(&program) => return Err(unknown_steps(program)),
            _ if PACKAGE_MANAGERS.contains(&program) && has(WORKSPACE_OPTIONS) => {
                return Err(unknown_steps(program));
            }
            _ if has(FAIL_FAST) => true,
            _ if PACKAGE_MANAGERS.contains(&program) => return self.package_script(program, rest),
            _ if SHELLS.contains(&program) => return self.shell(rest),
            _ if LAUNCHERS.contains(&program) => return self.launched(rest),
            _ => match self.read(path) {
                Some(text)
                    if path.contains('/') && !path.ends_with(".py") && is_shell_script(&text) =>
                {
                    return self.shell_script(&text, path);
                }
                Some(text) => text.replace(' ', "").contains("failfast=True"),
                None => false,
            },
        };
        match stops || has(FAIL_FAST) {
            true => Err("it stops at its first failure".into()),
            false => Ok(()),
        }
    }

    /// Checks the command that a launcher starts. The launcher's own options cannot be told from
    /// that command, so a later word may begin it.
    fn launched(&self, words: &[&str]) -> Result<(), String> {
        let is_launcher_argument = |word: &str| {
            word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
                || word.contains('=')
                || matches!(word, "run" | "exec")
        };
        let start = words.iter().take_while(|word| is_launcher_argument(word)).count();
        let is_runner = |word: &&str| matches!(*word, "make" | "just" | "tox" | "nox" | "unittest");
        self.step(&words[start..])?;
        words.iter().position(is_runner).map_or(Ok(()), |at| self.step(&words[at..]))
    }

    fn shell(&self, words: &[&str]) -> Result<(), String> {
        let is_option = |word: &&&str| word.starts_with('-') || **word == "pipefail";
        let (options, rest) = words.split_at(words.iter().take_while(is_option).count());
        let Some(operand) = rest.first() else { return Err(unknown_steps("sh")) };
        if options.iter().any(|option| !option.starts_with("--") && option.contains('c')) {
            return self.script(operand, "it");
        }
        self.shell_script(&self.read(operand).ok_or_else(|| unknown_steps(operand))?, operand)
    }

    fn shell_script(&self, text: &str, path: &str) -> Result<(), String> {
        // A script that prints TAP is itself the runner, and its plan shows whether it finished.
        let is_runner = text.contains("not ok") && text.contains("1..");
        if is_runner { Ok(()) } else { self.script(text, &code(path)) }
    }

    fn package_script(&self, program: &str, words: &[&str]) -> Result<(), String> {
        let operands: Vec<_> = words.iter().copied().filter(|w| !w.starts_with('-')).collect();
        let name = match operands[..] {
            ["exec" | "x" | "dlx", ..] => return self.step(&operands[1..]),
            ["test", ..] if program == "bun" => return Ok(()),
            ["t" | "tst", ..] => "test",
            ["run" | "run-script", name, ..] | [name, ..] => name,
            [] => return Ok(()),
        };
        let manifest = self.read("package.json").unwrap_or_default();
        let manifest: serde_json::Value =
            serde_json::from_str(manifest.trim_start_matches('\u{feff}'))
                .map_err(|_| unknown_steps("package.json"))?;
        let script = |name: &str| manifest.get("scripts")?.get(name)?.as_str();
        // pnpm and Yarn take a program's name in the place of a script's.
        let Some(main) = script(name) else { return self.step(&operands) };
        let [before, after] = ["pre", "post"].map(|when| script(&format!("{when}{name}")));
        let lines: Vec<_> = [before, Some(main), after].into_iter().flatten().collect();
        self.script(&lines.join("\n"), &format!("the script {} of package.json", code(name)))
    }

    fn recipe(&self, names: &[&str], words: &[&str]) -> Result<(), String> {
        let found = names.iter().find_map(|name| Some((*name, self.read(name)?)));
        let is_elsewhere = |word: &&str| {
            ["-C", "-f", "--dir", "--file", "--justfile"].iter().any(|o| word.starts_with(o))
        };
        let (file, text) = found
            .filter(|_| !words.iter().any(is_elsewhere))
            .ok_or_else(|| unknown_steps("the recipe"))?;
        let text = text.replace("\\\n", " ");
        let is_target = |word: &&&str| {
            !word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
                && !word.contains(['=', '>'])
        };
        let mut targets: Vec<_> = words.iter().filter(is_target).copied().collect();
        if targets.is_empty() {
            targets.extend(text.lines().filter_map(rule).flat_map(|r| r.0).find(is_ordinary));
        }
        let mut lines = Vec::new();
        for target in &targets {
            if !self.recipe_lines(&text, target, 0, &mut lines) {
                return Err(unknown_steps(target));
            }
        }
        let name = format!("the recipe {} of {file}", code(&targets.join(" ")));
        self.script(&with_variables(lines.join("\n"), &text), &name)
    }

    /// Adds a target's commands, after those of its prerequisites. Returns whether it has a rule.
    fn recipe_lines<'a>(
        &self,
        text: &'a str,
        target: &str,
        depth: usize,
        found: &mut Vec<&'a str>,
    ) -> bool {
        let (mut has_rule, mut is_inside) = (false, false);
        for line in text.lines() {
            if let Some((mut targets, rest)) = rule(line) {
                is_inside = targets.any(|name| name.trim_start_matches('@') == target);
                has_rule |= is_inside;
                if is_inside {
                    let rest = rest.split('#').next().unwrap_or(rest);
                    let (prerequisites, inline) = rest.split_once(';').unwrap_or((rest, ""));
                    for need in prerequisites.split_whitespace() {
                        // A prerequisite that is a variable, or too deep, may be any steps.
                        if need.contains('$') || depth == MAX_DEPTH {
                            found.extend([need, need]);
                        } else if found.len() < 100
                            && !self.recipe_lines(text, need, depth + 1, found)
                            && self.read(need).is_none()
                        {
                            // Its rule is a pattern, or in an included file.
                            found.push(need);
                        }
                    }
                    found.push(inline);
                }
            } else if is_inside && line.starts_with([' ', '\t']) {
                found.push(line.trim_start().trim_start_matches(['@', '-', '+']));
            }
        }
        has_rule
    }

    fn mocha_bails(&self) -> bool {
        let files = MOCHA_SETTINGS.iter().map(|extension| format!(".mocharc.{extension}"));
        let texts: Vec<_> =
            files.chain(["package.json".into()]).flat_map(|f| self.read(&f)).collect();
        let mut lines = texts.iter().flat_map(|text| text.split([',', '\n']));
        lines.any(|line| line.contains("bail") && line.contains("true"))
    }
}

fn unknown_steps(what: &str) -> String {
    format!("{} may have several steps, so a failure may hide a later one", code(what))
}

fn is_shell_script(text: &str) -> bool {
    let first = text.lines().next().unwrap_or_default();
    !first.starts_with("#!") && !text.contains('\0')
        || first.split([' ', '/']).any(|word| SHELLS.contains(&word))
}

/// Replaces each `$(…)` by a variable, since it computes a value and is not a step.
fn without_substitutions(text: &str) -> String {
    let mut pieces = text.split("$(");
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    let mut depth = 0_usize;
    for piece in pieces {
        if depth == 0 {
            plain += "$value";
        }
        depth += 1;
        for c in piece.chars() {
            match c {
                _ if depth == 0 => plain.push(c),
                '(' => depth += 1,
                ')' => depth -= 1,
                _ => {}
            }
        }
    }
    plain
}

/// The targets of `a b: c d`, and what follows the colon.
fn rule(line: &str) -> Option<(std::str::SplitWhitespace<'_>, &str)> {
    let (targets, rest) = line.split_once(':').filter(|_| !line.starts_with([' ', '\t', '#']))?;
    let is_variable = rest.trim_start_matches(':').starts_with('=') || targets.contains(" =");
    (!is_variable).then(|| (targets.split_whitespace(), rest.trim_start_matches(':')))
}

fn is_ordinary(target: &&str) -> bool {
    !target.starts_with('.') && !target.contains('%')
}

/// Expands a Makefile's variables in these lines of it.
fn with_variables(mut lines: String, makefile: &str) -> String {
    let assignments = makefile.lines().filter(|line| !line.starts_with(['\t', '#']));
    let assignments = assignments.filter_map(|line| line.split_once('='));
    let variables: Vec<_> = assignments
        .map(|(name, value)| (name.trim_end_matches([':', '?', ' ', '\t']), value.trim()))
        .map(|(name, value)| (name.trim_start_matches("export "), value))
        .chain([("MAKE", "make"), ("SHELL", "sh")])
        .collect();
    for (name, value) in variables.iter().cycle().take(variables.len() * MAX_DEPTH) {
        if lines.len() > MAX_RECIPE_BYTES {
            break;
        }
        lines = lines.replace(&format!("$({name})"), value).replace(&format!("${{{name}}}"), value);
    }
    lines
}
