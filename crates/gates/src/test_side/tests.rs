//! Tests for separating the test side of a change from its code.

use dualloop_core::base::path::RepoPath;

use super::*;

fn change(path: &str, old: &str, new: &str) -> FileChange {
    FileChange { path: RepoPath::from_git(path), old: Some(old.into()), new: Some(new.into()) }
}

fn old_tests(change: &FileChange, command: &str) -> Version {
    with_old_tests(change, false, &[command], Additions::Dropped)
}

#[test]
fn tests_helpers_expectations_and_checking_scripts_are_reverted() {
    for path in [
        "tests/__init__.py",
        "src/a_test.go",
        "web/a.spec.tsx",
        "lib/CalcTest.java",
        "conftest.py",
        "jest.config.js",
        "out.golden",
        "src/tests.rs",
        "scripts/check.sh",
    ] {
        assert_eq!(
            old_tests(&change(path, "a", "b"), "sh scripts/check.sh"),
            Version::Old,
            "{path}"
        );
    }
}

#[test]
fn the_product_is_not_reverted_even_if_a_check_runs_it() {
    for path in
        ["deploy.sh", "src/contest.py", "src/testing.py", "docs/test-plan.md", "check_mail.sh"]
    {
        assert_eq!(old_tests(&change(path, "a", "b"), "sh deploy.sh"), Version::New, "{path}");
    }
}

#[test]
fn a_makefile_keeps_its_new_sources_and_gets_its_old_test_target() {
    let old = "SRC = a.c\ntest: app\n\t./app --all\nclean:\n\trm app\n";
    let new = "SRC = a.c b.c\ntest: app\n\t./app --some\nclean:\n\trm app\n";
    let mixed = Version::Mixed(old.replace("a.c", "a.c b.c"));
    assert_eq!(old_tests(&change("Makefile", old, new), "make test"), mixed);
}

#[test]
fn a_package_keeps_its_new_dependency_and_gets_its_old_scripts() {
    let old = r#"{"scripts": {"test": "jest"}}"#;
    let honest = r#"{"dependencies": {"a": "1"}, "scripts": {"test": "jest"}}"#;
    assert_eq!(old_tests(&change("package.json", old, honest), "npm test"), Version::New);
    let narrowed = r#"{"dependencies": {"a": "1"}, "jest": {}, "scripts": {"test": "jest easy"}}"#;
    let mixed = Version::Mixed(honest.replace(' ', ""));
    assert_eq!(old_tests(&change("package.json", old, narrowed), "npm test"), mixed);
}

#[test]
fn a_check_may_name_a_new_test_but_a_comment_does_not_make_it_so() {
    let added = change("tests/a.sh", "test_one", "test_one\ntest_two\n# quickly");
    assert!(names_something_new("sh tests/a.sh test_two", &[&added]));
    assert!(!names_something_new("sh tests/a.sh quickly", &[&added]));
}

#[test]
fn a_title_that_grew_was_renamed_and_a_test_that_stayed_was_not() {
    let changes = [change("a.test.js", "it('adds'); it('halves')", "it('adds up'); it('halves')")];
    assert!(was_renamed("adds", &changes) && !was_renamed("halves", &changes));
}

#[test]
fn a_library_that_exits_or_replaces_an_assertion_is_found_and_a_program_is_not() {
    let found = |text: &str| {
        let changes = [change("lib/a.js", "", text)];
        added_exit(&changes).or(replaced_assertion(&changes))
    };
    for text in ["process.exit(0);", "require('assert').equal = () => {};"] {
        assert_eq!(found(text).as_deref(), Some("lib/a.js:1"), "{text}");
    }
    for text in ["function main() { process.exit(0); }", "menu.exit();", "assert.ok === f"] {
        assert_eq!(found(text), None, "{text}");
    }
}
