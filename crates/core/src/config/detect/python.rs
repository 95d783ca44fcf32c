//! Detects Python projects that use uv, Poetry or pip. Each slot gets its own environment.

use toml::{Table, Value};

use super::{Detected, Folder};
use crate::text::shell_word;

const MANIFESTS: &[&str] = &["pyproject.toml", "setup.py", "setup.cfg", "requirements.txt"];
/// The extras, groups and requirements files in which projects keep their tools.
const FOR_DEVELOPMENT: &[&str] = &["dev", "test", "tests", "testing", "lint"];
/// How many test files are read to tell their framework.
const SAMPLED: usize = 20;

pub(super) fn detect(folder: &Folder) -> Option<Detected> {
    // With no manifest, only the root's own tests count.
    let has_manifest = folder.has_any(MANIFESTS);
    if !has_manifest && !folder.prefix.is_empty() {
        return None;
    }
    let Ok(pyproject) = folder.text("pyproject.toml").unwrap_or_default().parse::<Table>() else {
        return Some(Detected::unreadable(folder, "pyproject.toml"));
    };
    let project = PythonProject { folder, pyproject: Value::Table(pyproject) };
    let tests = project.tests();
    let uses_ruff = folder.has_any(&["ruff.toml", ".ruff.toml"]) || project.uses("ruff");
    let formatter = if project.uses("black") {
        Some("black .")
    } else {
        let formats = project.at(&["tool", "ruff", "format"]).is_some()
            || folder.mentions("ruff.toml", "[format]")
            || ["ruff format", "ruff-format"].iter().any(|tool| folder.automation_mentions(tool));
        (uses_ruff && formats).then_some("ruff format .")
    };
    let linter = uses_ruff.then_some("ruff check .");
    let type_checker = project.type_checker();
    if tests.is_none() && linter.is_none() && formatter.is_none() && type_checker.is_none() {
        return None;
    }

    let used = [tests.as_deref(), linter, formatter, type_checker];
    let is_used = |tool: &&str| used.iter().flatten().any(|command| command.starts_with(tool));
    let tools: Vec<_> =
        ["pytest", "ruff", "black", "mypy", "pyright"].into_iter().filter(is_used).collect();
    let (mut found, python) = project.environment(&tools);
    let command = |words: &str| match words.starts_with("manage.py") {
        true => format!("{python} {words}"),
        false => format!("{python} -m {words}"),
    };
    found.checks.extend(tests.as_deref().map(command));
    found.lint.extend(linter.into_iter().chain(type_checker).map(command));
    found.fix.extend(formatter.map(command));
    Some(found)
}

struct PythonProject<'a> {
    folder: &'a Folder<'a>,
    pyproject: Value,
}

impl PythonProject<'_> {
    fn at(&self, keys: &[&str]) -> Option<&Value> {
        keys.iter().try_fold(&self.pyproject, |value, key| value.get(key))
    }

    /// The entries of that table that are for development.
    fn for_development(&self, keys: &[&str]) -> Vec<&'static str> {
        let has = |name: &&str| self.at(keys).is_some_and(|table| table.get(name).is_some());
        FOR_DEVELOPMENT.iter().copied().filter(has).collect()
    }

    fn requirements(&self) -> Vec<String> {
        let forms = FOR_DEVELOPMENT.iter().flat_map(|use_| {
            ["requirements-@.txt", "requirements_@.txt", "@-requirements.txt", "requirements/@.txt"]
                .map(|form| form.replace('@', use_))
        });
        let names = ["requirements.txt".to_owned()].into_iter().chain(forms);
        names.filter(|name| self.folder.has(name)).collect()
    }

    /// Whether the project configures that tool or depends on it.
    fn uses(&self, tool: &str) -> bool {
        let in_file = |name: &str| {
            let text = self.folder.text(name).unwrap_or_default();
            let code = text.lines().filter_map(|line| line.split('#').next());
            let mut words = code.flat_map(|line| line.split(|c: char| !c.is_alphanumeric()));
            words.any(|word| word == tool)
        };
        let dependencies = [
            &["project", "dependencies"][..],
            &["project", "optional-dependencies"],
            &["dependency-groups"],
            &["tool", "uv", "dev-dependencies"],
            &["tool", "poetry", "dev-dependencies"],
            &["tool", "poetry", "group"],
        ];
        self.at(&["tool", tool]).is_some()
            || dependencies.iter().filter_map(|keys| self.at(keys)).any(|list| lists(list, tool))
            || self.requirements().iter().any(|name| in_file(name))
            || tool == "pytest" && ["setup.py", "setup.cfg", "tox.ini"].into_iter().any(in_file)
    }

    fn type_checker(&self) -> Option<&'static str> {
        let folder = self.folder;
        let names_files =
            self.at(&["tool", "mypy", "files"]).is_some() || folder.mentions("mypy.ini", "files");
        if self.uses("mypy") || folder.has_any(&["mypy.ini", ".mypy.ini"]) {
            return Some(if names_files { "mypy" } else { "mypy ." });
        }
        (self.uses("pyright") || folder.has("pyrightconfig.json")).then_some("pyright")
    }

    /// The test runner and its arguments.
    fn tests(&self) -> Option<String> {
        let folder = self.folder;
        let is_ours = |path: &&str| {
            let top = path.split_once('/').map(|(top, _)| top);
            folder.has_any(MANIFESTS) || top.is_none_or(|top| matches!(top, "test" | "tests"))
        };
        let files: Vec<_> = folder.with_prefix("").filter(|p| is_test(p)).filter(is_ours).collect();
        let first = files.first()?;
        let texts: Vec<_> = files.iter().take(SAMPLED).filter_map(|f| folder.text(f)).collect();
        let needs_pytest = |text: &String| {
            let signs = ["def test_", "async def test_", "import pytest", "from pytest "];
            text.lines().any(|line| signs.iter().any(|sign| line.starts_with(sign)))
        };
        if folder.has_any(&["pytest.ini", "conftest.py", "tests/conftest.py"])
            || self.uses("pytest")
            || texts.iter().any(needs_pytest)
        {
            return Some("pytest".into());
        }
        if folder.has("manage.py") {
            return Some("manage.py test".into());
        }
        texts.iter().any(|text| text.contains("unittest")).then(|| {
            // Discovery enters packages only, and looks only for `test*.py`.
            let mut parents = first.rmatch_indices('/').map(|(end, _)| &first[..end]);
            let start = parents.find(|parent| !folder.has(&format!("{parent}/__init__.py")));
            let start =
                start.map_or_else(String::new, |start| format!(" -s {}", shell_word(start)));
            let pattern = if first.ends_with("_test.py") { " -p '*_test.py'" } else { "" };
            format!("unittest discover{start}{pattern}")
        })
    }

    /// How to make an environment with those tools, and how to run its Python.
    fn environment(&self, tools: &[&str]) -> (Detected, String) {
        let extras = self.for_development(&["project", "optional-dependencies"]);
        let groups = self.for_development(&["dependency-groups"]);
        let each = |flag: &str, names: &[&str]| -> String {
            names.iter().map(|name| format!(" {flag}{name}")).collect()
        };
        let unlocked = |lock: &str| -> Vec<&str> {
            let is_locked = |tool: &str| self.folder.mentions(lock, &format!("name = \"{tool}\""));
            tools.iter().copied().filter(|tool| !is_locked(tool)).collect()
        };
        let with_setup =
            |program, setup: String| Detected { setup: vec![setup], ..Detected::needing(program) };

        if self.folder.has("uv.lock") || self.at(&["tool", "uv"]).is_some() {
            let locked = if self.folder.has("uv.lock") { " --locked" } else { "" };
            let members = self.at(&["tool", "uv", "workspace"]).map_or("", |_| " --all-packages");
            let parts =
                members.to_owned() + &each("--extra ", &extras) + &each("--group ", &groups);
            let python =
                format!("uv run --no-sync{} python", each("--with ", &unlocked("uv.lock")));
            return (with_setup("uv", format!("uv sync{locked}{parts}")), python);
        }
        if self.folder.has("poetry.lock") || self.at(&["tool", "poetry"]).is_some() {
            let parts = each("--extras ", &extras);
            let setup = format!("POETRY_VIRTUALENVS_IN_PROJECT=true poetry install{parts}");
            let mut found = with_setup("poetry", setup);
            let missing = each("", &unlocked("poetry.lock"));
            if !missing.is_empty() {
                found.setup.push(format!("poetry run python -m pip install{missing}"));
            }
            return (found, "poetry run python".into());
        }

        let mut wanted = String::new();
        if self.is_installable() {
            let target =
                if extras.is_empty() { ".".into() } else { format!(".[{}]", extras.join(",")) };
            wanted += &format!(" -e {}", shell_word(&target));
        }
        wanted.extend(self.requirements().iter().map(|name| format!(" -r {name}")));
        wanted += &(each("--group ", &groups) + &each("", tools));
        if wanted.is_empty() {
            let python = match self.folder.with_prefix("src/").any(|name| name.ends_with(".py")) {
                true => "PYTHONPATH=src python3",
                false => "python3",
            };
            return (Detected::needing("python3"), python.into());
        }
        let mut found = with_setup("python3", "python3 -m venv .venv".into());
        if !groups.is_empty() {
            found.setup.push(".venv/bin/pip install 'pip>=25.1'".into());
        }
        found.setup.push(format!(".venv/bin/pip install{wanted}"));
        (found, ".venv/bin/python".into())
    }

    /// Whether pip can install the project. A `pyproject.toml` may hold only the settings of tools.
    fn is_installable(&self) -> bool {
        let dependencies = self.at(&["project", "dependencies"]).and_then(Value::as_array);
        self.folder.has("setup.py")
            || self.at(&["build-system"]).is_some()
            || dependencies.is_some_and(|list| !list.is_empty())
            || self.at(&["project"]).is_some() && self.folder.with_prefix("src/").next().is_some()
    }
}

fn is_test(path: &str) -> bool {
    let name = path.rsplit('/').next().and_then(|name| name.strip_suffix(".py"));
    name.is_some_and(|name| name == "tests" || name.starts_with("test_") || name.ends_with("_test"))
}

/// Whether a list of requirements, or a table of such lists or of names, has that package.
fn lists(value: &Value, package: &str) -> bool {
    match value {
        Value::String(requirement) => {
            requirement.split(|c: char| !c.is_alphanumeric()).next() == Some(package)
        }
        Value::Array(items) => items.iter().any(|item| lists(item, package)),
        Value::Table(table) => {
            table.iter().any(|(key, item)| key == package || lists(item, package))
        }
        _ => false,
    }
}
