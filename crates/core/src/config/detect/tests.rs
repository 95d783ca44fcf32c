//! Tests of detecting a project's commands from its files.

use super::*;
use crate::config::Settings;

/// One line for each command, as read back from the settings that `init` would write.
fn commands(files: &[(&str, &str)]) -> String {
    let read = |path: &str| files.iter().find(|file| file.0 == path).map(|file| file.1.to_owned());
    let paths = files.iter().map(|&(path, text)| (path.to_owned(), text.starts_with("#!")));
    let found = detect(&Files { paths: paths.collect(), read: &read });
    let text = starter::settings(&[], &found);
    let project = Settings::parse(&[("dualloop.toml", &text)]).unwrap().value.project;
    let lists = [project.setup, project.checks, project.lint, project.fix, found.warnings];
    let keyed = ["setup", "check", "lint", "fix", "warning"].into_iter().zip(lists);
    let lines = keyed.flat_map(|(key, list)| list.into_iter().map(move |c| format!("{key}: {c}")));
    lines.collect::<Vec<_>>().join("\n")
}

const PYTEST: (&str, &str) = ("tests/test_a.py", "def test_a(): pass");
const UNITTEST: (&str, &str) = ("tests/test_a.py", "import unittest");

#[test]
fn clippy_and_rustfmt_need_evidence() {
    let ci = (".github/workflows/ci.yml", "# no clippy yet\nrun: cargo fmt --check");
    let files =
        [("Cargo.toml", "[workspace]"), ("Cargo.lock", ""), ("crates/a/Cargo.toml", ""), ci];
    assert_eq!(
        commands(&files),
        "setup: cargo fetch\ncheck: cargo test --workspace --locked --no-fail-fast\nfix: cargo fmt --all"
    );
}

#[test]
fn a_test_script_counts_only_if_it_does_work_and_ends() {
    for (scripts, expected) in [
        (r#""test": "echo \"Error: no test specified\" && exit 1""#, ""),
        (r#""test": "jest --watchAll=false""#, "check: CI=true npm test"),
        (r#""test": "vitest""#, "check: CI=true npm test"),
        (r#""test": "jest --watch", "test:ci": "jest --ci""#, "check: npm run test:ci"),
        (r#""test": "vitest run -u""#, ""),
        (r#""lint": "eslint --fix .", "format": "prettier --check .""#, "fix: npm run lint"),
    ] {
        let package = format!(r#"{{"scripts": {{{scripts}}}}}"#);
        assert_eq!(commands(&[("package.json", &package)]), expected);
    }
    let watching = r#"{"scripts": {"test": "npm run dev", "dev": "mocha -w"}}"#;
    assert!(commands(&[("package.json", watching)]).starts_with("warning: the test script"));
}

#[test]
fn a_workspace_is_installed_once_by_its_own_manager() {
    let member = r#"{"scripts": {"test": "jest"}, "devDependencies": {"jest": "30"}}"#;
    let files = [
        ("package.json", r#"{"workspaces": ["packages/*"]}"#),
        ("yarn.lock", "__metadata:"),
        ("packages/a/package.json", member),
    ];
    assert_eq!(
        commands(&files),
        "setup: yarn install --immutable\ncheck: cd packages/a && CI=true yarn test"
    );
}

#[test]
fn python_gets_the_environment_that_its_files_ask_for() {
    assert_eq!(commands(&[UNITTEST]), "check: python3 -m unittest discover -s tests");
    assert_eq!(
        commands(&[UNITTEST, ("tests/__init__.py", "")]),
        "check: python3 -m unittest discover"
    );
    let pyproject =
        "[build-system]\n[project.optional-dependencies]\ntest = ['ruff>=1']\ndocs = []";
    assert_eq!(
        commands(&[PYTEST, ("pyproject.toml", pyproject)]),
        "setup: python3 -m venv .venv\nsetup: .venv/bin/pip install -e '.[test]' pytest ruff\n\
         check: .venv/bin/python -m pytest\nlint: .venv/bin/python -m ruff check ."
    );
    let locked = |file| commands(&[PYTEST, ("pyproject.toml", ""), (file, "name = \"pytest\"")]);
    assert_eq!(
        locked("uv.lock"),
        "setup: uv sync --locked\ncheck: uv run --no-sync python -m pytest"
    );
    assert!(locked("poetry.lock").ends_with("poetry install\ncheck: poetry run python -m pytest"));
}

#[test]
fn each_part_of_a_polyglot_repository_runs_in_its_own_folder() {
    let files = [
        ("my api/pom.xml", ""),
        ("my api/mvnw", "#!/bin/sh"),
        ("batch/build.gradle", ""),
        ("batch/gradlew", ""),
        ("app/pubspec.yaml", "  flutter:\n    sdk: flutter"),
        ("app/test/a_test.dart", ""),
        ("app/android/build.gradle", ""),
        ("examples/x/Cargo.toml", ""),
        ("go.mod", ""),
        ("main.go", ""),
    ];
    let all = commands(&files);
    assert_eq!(
        all.lines().filter_map(|line| line.strip_prefix("check: ")).collect::<Vec<_>>(),
        [
            "go test ./...",
            "cd app && flutter test",
            "cd 'my api' && ./mvnw -B --fail-at-end test",
            "cd batch && sh ./gradlew --no-daemon --continue test"
        ]
    );
}

#[test]
fn make_fills_in_only_the_missing_commands() {
    let makefile = ("Makefile", ".PHONY: fmt\nformat := x\nlint test: all\n\tfmt: x\ninstall:");
    assert_eq!(commands(&[makefile]), "check: make test\nlint: make lint");
    assert!(
        commands(&[makefile, ("Cargo.toml", "")])
            .ends_with("cargo test --no-fail-fast\nlint: make lint")
    );
}

#[test]
fn a_broken_manifest_is_named() {
    for name in ["Cargo.toml", "package.json", "pyproject.toml"] {
        assert!(
            commands(&[(name, "{ [")]).starts_with(&format!("warning: {name} cannot be parsed"))
        );
    }
}

#[test]
fn a_uv_workspace_installs_its_members_and_type_checkers_are_linters() {
    let pyproject =
        ("pyproject.toml", "tool.uv.workspace.members = ['a']\ntool.mypy.strict = true");
    let found = commands(&[PYTEST, pyproject]);
    assert!(
        found.starts_with("setup: uv sync --all-packages\n") && found.ends_with("-m mypy ."),
        "{found}"
    );
    assert!(commands(&[("setup.py", ""), ("pyrightconfig.json", "{}")]).ends_with("-m pyright"));
    assert_eq!(commands(&[(".pre-commit-config.yaml", "")]), "lint: pre-commit run --all-files");
}

#[test]
fn ruby_php_cmake_and_dotnet_are_known() {
    let phpunit = r#"{"require-dev": {"phpunit/phpunit": "^11"}}"#;
    for (files, check) in [
        (&[("Gemfile", "gem 'rspec'"), ("spec/a_spec.rb", "")][..], "bundle exec rspec"),
        (&[("Gemfile", ""), ("Rakefile", ""), ("test/a_test.rb", "")], "bundle exec rake test"),
        (&[("composer.json", phpunit)], "check: vendor/bin/phpunit"),
        (&[("CMakeLists.txt", "project(a)\nenable_testing()")], "--no-tests=error"),
        (&[("A.sln", ""), ("A/A.csproj", ""), ("T/T.csproj", "xunit")], "check: dotnet test A.sln"),
        (&[("A.csproj", "")], "check: dotnet build A.csproj"),
    ] {
        assert!(commands(files).ends_with(check), "{}", commands(files));
    }
    assert_eq!(commands(&[("Gemfile", "gem 'jekyll'"), ("CMakeLists.txt", "project(a)")]), "");
}
