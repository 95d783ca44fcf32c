//! Detects JavaScript and TypeScript projects. Commands are the scripts in `package.json`, run by
//! the project's package manager.

use serde_json::Value;

use super::{Detected, Folder};

const LOCK_FILES: &[(&str, &str)] = &[
    ("pnpm", "pnpm-lock.yaml"),
    ("yarn", "yarn.lock"),
    ("bun", "bun.lock"),
    ("bun", "bun.lockb"),
    ("npm", "package-lock.json"),
    ("npm", "npm-shrinkwrap.json"),
];
/// Test runners that watch for changes, or write the snapshots that are missing, unless `CI` is set.
const NEED_CI: &[&str] = &["craco", "jest", "react-scripts", "vitest"];

pub(super) fn detect(folder: &Folder) -> Option<Detected> {
    let Ok(package) = package(folder)? else {
        return Some(Detected::unreadable(folder, "package.json"));
    };
    let workspace = folder.ancestors().find(is_workspace).filter(|_| locked_by(folder).is_none());
    let manager = manager(workspace.as_ref().unwrap_or(folder));
    let script = |name: &'static str| Script::read(&package["scripts"], name);
    let first = |names: &[&'static str], fits: fn(&Script) -> bool| {
        let mut scripts = names.iter().filter_map(|name| script(name));
        scripts
            .find(|script| script.terminates() && fits(script))
            .map(|script| script.command(manager))
    };

    let mut found = Detected::needing(manager);
    found.checks.extend(first(&["test", "test:ci", "test:run", "test:unit"], Script::tests));
    found.lint.extend(first(&["lint", "lint:check"], |script| !script.writes()));
    found.lint.extend(first(&["typecheck", "type-check", "check-types"], Script::does_work));
    found.fix.extend(first(&["format", "fmt", "format:write", "format:fix"], Script::formats));
    found.fix.extend(first(&["lint:fix", "lint"], Script::writes));
    if found.checks.is_empty() && script("test").is_some_and(|test| !test.terminates()) {
        let prefix = folder.prefix;
        found.warnings.push(format!(
            "the test script in {prefix}package.json watches for changes, so it is left out. \
             Add a command that runs once to `checks`."
        ));
    }

    let has_commands = [&found.checks, &found.lint, &found.fix].iter().any(|list| !list.is_empty());
    let has_dependencies = ["dependencies", "devDependencies"]
        .iter()
        .any(|key| package[key].as_object().is_some_and(|names| !names.is_empty()));
    if workspace.is_none() && (is_workspace(folder) || has_commands && has_dependencies) {
        found.setup.push(install(folder, manager));
    } else if !has_commands {
        found.programs.clear();
    }
    Some(found)
}

fn package(folder: &Folder) -> Option<serde_json::Result<Value>> {
    Some(serde_json::from_str(&folder.text("package.json")?))
}

fn field(folder: &Folder, key: &str) -> Option<Value> {
    package(folder)?.ok()?.get(key).cloned()
}

fn is_workspace(folder: &Folder) -> bool {
    folder.has("pnpm-workspace.yaml") || field(folder, "workspaces").is_some()
}

fn locked_by(folder: &Folder) -> Option<&'static str> {
    LOCK_FILES.iter().find(|(_, file)| folder.has(file)).map(|&(manager, _)| manager)
}

fn manager(folder: &Folder) -> &'static str {
    let declared = field(folder, "packageManager").unwrap_or_default();
    let declared = declared.as_str().unwrap_or_default();
    let named = LOCK_FILES.iter().map(|&(name, _)| name).find(|name| declared.starts_with(name));
    let otherwise = if folder.has("pnpm-workspace.yaml") { "pnpm" } else { "npm" };
    named.or_else(|| locked_by(folder)).unwrap_or(otherwise)
}

fn install(folder: &Folder, manager: &str) -> String {
    let is_locked = LOCK_FILES.iter().any(|&(owner, file)| owner == manager && folder.has(file));
    match (manager, is_locked) {
        ("npm", true) => "npm ci".into(),
        ("npm", false) => "npm install --no-package-lock".into(),
        ("yarn", true) if folder.mentions("yarn.lock", "__metadata:") => {
            "yarn install --immutable".into()
        }
        (_, true) => format!("{manager} install --frozen-lockfile"),
        (_, false) => format!("{manager} install"),
    }
}

struct Script {
    name: &'static str,
    /// The script's words, followed by those of the scripts that it runs.
    words: Vec<String>,
}

impl Script {
    fn read(scripts: &Value, name: &'static str) -> Option<Self> {
        let own: Vec<&str> = scripts[name].as_str()?.split_whitespace().collect();
        let called = own.windows(2).filter(|pair| matches!(pair[0], "run" | "yarn" | "pnpm"));
        let called = called.filter_map(|pair| scripts[pair[1]].as_str());
        let words = own.iter().copied().chain(called.flat_map(str::split_whitespace));
        Some(Self { name, words: words.map(str::to_owned).collect() })
    }

    fn has(&self, any: &[&str]) -> bool {
        self.words.iter().any(|word| any.contains(&word.as_str()))
    }

    fn terminates(&self) -> bool {
        let runs_once = self.has(&["--watch=false", "--no-watch", "--single-run"]);
        let watches = self.has(&["--watch", "--watchAll", "--watch=true", "watch", "nodemon"])
            || self.has(&["-w"]) && self.has(&["mocha", "tsc", "vitest", "ava"])
            || self.has(&["ng", "karma"]) && self.has(&["test", "start"]);
        runs_once || !watches
    }

    /// Whether it does more than print and exit. `npm init` writes a test script that does not.
    fn does_work(&self) -> bool {
        let line = self.words.join(" ");
        let mut programs = line.split(['&', ';']).filter_map(|step| step.split_whitespace().next());
        programs.any(|program| !matches!(program, "echo" | "exit" | "true" | ":"))
    }

    /// Whether it runs tests, and leaves their snapshots as they are.
    fn tests(&self) -> bool {
        self.does_work()
            && !(self.has(NEED_CI) && self.has(&["-u", "--update", "--updateSnapshot"]))
    }

    fn writes(&self) -> bool {
        self.has(&["--fix", "--write"])
    }

    fn formats(&self) -> bool {
        self.writes() || self.does_work() && !self.has(&["--check", "-c", "--list-different", "-l"])
    }

    fn command(&self, manager: &str) -> String {
        let once = if self.has(NEED_CI) && !self.has(&["--ci"]) { "CI=true " } else { "" };
        // `bun test` is bun's own runner, and not the script.
        let run = if self.name == "test" && manager != "bun" { "" } else { "run " };
        format!("{once}{manager} {run}{}", self.name)
    }
}
