//! Tests whether a failing check may have skipped some of its steps.

use dualloop_gates::reports::early_stop_reason;

const PACKAGE: &str = r#"{"scripts": {
    "test": "cross-env CI=1 vitest run", "alias": "npm run test", "loop": "npm run loop",
    "all": "vitest run && tsc", "wrapped": "jest", "postwrapped": "eslint .",
    "quick": "mocha --bail", "parts": "run-s test:*"}}"#;
const MAKEFILE: &str = "\
PYTEST := pytest
.PHONY: test
test: data.txt ## Run the tests
\t@echo Testing
\t$(PYTEST) \\
\t  -q $(shell ls tests)
all: test lint
lint:
\truff check
twice:
\tpytest a
\tpytest b
RUN = $(SHELL) two.sh
hidden:
\t$(RUN)
unknown:
\t$(RUNNER)
included: other
\tpytest
";

fn stop_reason(command: &str) -> Option<String> {
    let files = |path: &str| {
        Some(String::from(match path.trim_start_matches("./") {
            "package.json" => PACKAGE,
            "web/package.json" => r#"{"scripts": {"test": "jest; tsc"}}"#,
            "Makefile" => MAKEFILE,
            "justfile" => "test *args:\n    pytest {{args}}\nci: test\n    mypy .\n",
            "one.sh" => {
                "#!/bin/sh\n# It's quick\nset -eu\ncd \"$(dirname \"$0\")\"\nexec pytest \"$@\"\n"
            }
            "two.sh" => "#!/usr/bin/env bash\nset -e\npytest\nmypy .\n",
            "run.py" => "#!/usr/bin/env python3\nimport a\nimport b\n",
            "fast.py" => "import unittest\nunittest.main(failfast=True)\n",
            "vars.sh" => "export CI=1\n",
            "data.txt" => "",
            "bin/tests" => "\x7fELF\0\nline\nline",
            _ => return None,
        }))
    };
    early_stop_reason(command, &files)
}

#[test]
fn one_runner_with_its_preparations_runs_to_its_end() {
    for command in [
        "pytest -q",
        "cd api && . .venv/bin/activate && CI=1 uv run pytest 2>&1 | tee log",
        "python3 -m unittest discover -s tests",
        "npm test",
        "pnpm alias",
        "yarn jest",
        "make",
        "make -j 4 test",
        "just test",
        "sh one.sh",
        "./one.sh",
        "./run.py",
        ". ./vars.sh && pytest",
        "$PYTHON -m pytest",
        "bin/tests",
        "./gradlew test --continue",
        "bash -ec 'cd a; pytest'",
    ] {
        assert_eq!(stop_reason(command), None, "{command}");
    }
}

#[test]
fn a_later_step_or_a_stop_at_the_first_failure_is_found_wherever_it_stands() {
    for command in [
        "pytest && mypy .",
        "pytest; test -e report",
        "for t in a b; do pytest $t; done",
        "npm run all",
        "npm run wrapped",
        "npm run quick",
        "npm run parts",
        "npm run loop",
        "npm test --workspaces",
        "npm test -- --bail=1",
        "cd web && npm test",
        "make all",
        "make twice",
        "make test lint",
        "make -C sub test",
        "uv run --with x make twice",
        "make hidden",
        "make unknown",
        "make included",
        ". ./two.sh",
        ". ./one.sh; pytest",
        "python3.11 -m unittest -bf",
        "python3 fast.py",
        "just ci",
        "bash two.sh",
        "timeout 60 ./two.sh",
        "sh missing.sh",
        "sh -c 'pytest && mypy .'",
        "python3 -m unittest -f",
        "go test -failfast ./...",
        "npx turbo test",
        "./gradlew test",
    ] {
        assert!(stop_reason(command).is_some(), "{command}");
    }
}
