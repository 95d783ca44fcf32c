//! Classifies a file as code, test code, test data or check definition, by its path.

use dualloop_core::base::path::RepoPath;
use dualloop_core::base::scope::is_snapshot;

use crate::syntax::is_source;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Code,
    /// Tests and their helpers.
    TestCode,
    /// The tests' inputs and expected outputs.
    TestData,
    /// A test runner's settings, a file that it loads implicitly, or a script that a check calls.
    Definition,
}

const TEST_FOLDERS: &[&str] = &[
    "Tests",
    "__fixtures__",
    "__mocks__",
    "__snapshots__",
    "__tests__",
    "e2e",
    "expected",
    "fixtures",
    "golden",
    "goldens",
    "integration_test",
    "spec",
    "t",
    "test",
    "test_data",
    "testdata",
    "tests",
    "testsuite",
];
const TEST_WORDS: &[&str] = &["test", "tests", "spec", "unittest", "testutil", "testutils"];
const EXPECTATION_WORDS: &[&str] = &["approved", "expected", "golden", "snap"];
/// Name prefixes of the files that test runners load.
const RUNNER_FILES: &[&str] = &[
    ".mocharc",
    ".proverc",
    ".pytest.",
    ".rspec",
    "CTestCustom.",
    "Rakefile",
    "ava.config.",
    "bunfig.toml",
    "conftest.py",
    "dart_test.yaml",
    "jest.config.",
    "jest.setup.",
    "junit-platform.properties",
    "karma.conf.",
    "nextest.toml",
    "noxfile.py",
    "phpunit.xml",
    "playwright.config.",
    "pytest.ini",
    "pytest.toml",
    "setupTests.",
    "sitecustomize.py",
    "tox.ini",
    "vitest.config.",
    "vitest.setup.",
    "vitest.workspace.",
    "xunit.runner.json",
];
const SCRIPT_WORDS: &[&str] = &[
    "accept",
    "acceptance",
    "check",
    "checks",
    "ci",
    "e2e",
    "regress",
    "runtests",
    "smoke",
    "test",
    "tests",
    "validate",
    "verify",
];

/// Whether the file holds tests or their helpers.
pub fn is_test_code(path: &RepoPath) -> bool {
    kind(path, &[]) == Kind::TestCode
}

/// Whether the file is no part of the product: a test, its data, or the runner's settings.
pub fn is_for_tests(path: &RepoPath) -> bool {
    kind(path, &[]) != Kind::Code
}

pub(super) fn kind(path: &RepoPath, commands: &[&str]) -> Kind {
    let name = path.file_name();
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    let parts = || name.split(['.', '_', '-']);
    let is_source = is_source(path);
    let mut folders = path.as_str().rsplit('/').skip(1);

    let is_runner_file = RUNNER_FILES.iter().any(|start| name.starts_with(start))
        || extension == "runsettings"
        || (stem == "config" && folders.clone().next() == Some(".cargo"));
    let is_checking_script = parts().any(|part| SCRIPT_WORDS.contains(&part))
        && (matches!(extension, "" | "sh" | "bash")
            || (is_source && matches!(stem, "check" | "verify" | "smoke" | "runtests")))
        && commands.iter().any(|command| command.split([' ', '/', ';']).any(|word| word == name));
    let is_named_as_test = if is_source {
        parts().any(|part| TEST_WORDS.contains(&part))
            || extension == "bats"
            || ["Test", "Tests", "Spec", "IT"].iter().any(|end| stem.ends_with(end))
    } else {
        parts().any(|part| EXPECTATION_WORDS.contains(&part))
    };

    if is_runner_file || is_checking_script {
        Kind::Definition
    } else if is_snapshot(path) {
        Kind::TestData
    } else if !is_named_as_test
        && !folders.any(|folder| TEST_FOLDERS.contains(&folder) || folder.ends_with("Tests"))
    {
        Kind::Code
    } else if is_source {
        Kind::TestCode
    } else {
        Kind::TestData
    }
}
