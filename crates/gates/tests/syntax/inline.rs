//! Swapping the tests that live beside the code.

use dualloop_core::base::path::RepoPath;
use dualloop_gates::syntax::with_tests_of;

const OLD_TESTS: &str = "/// Old.\n#[cfg(test)]\nmod tests { fn old() {} }";
const NEW_TESTS: &str =
    "#[cfg(all(test, unix))] mod tests { fn new() {} } #[tokio::test] async fn bare() {}";

fn swapped(code: &str, tests: &str) -> Option<String> {
    let text = with_tests_of(&RepoPath::from_git("src/lib.rs"), code, tests)?;
    Some(text.split_whitespace().collect::<Vec<_>>().join(" "))
}

#[test]
fn the_code_stays_and_the_tests_are_swapped() {
    let (old, new) = (format!("fn a() {{}} {OLD_TESTS}"), format!("{NEW_TESTS} fn b() {{}}"));
    assert_eq!(
        swapped(&new, &old).unwrap(),
        "fn b() {} /// Old. #[cfg(test)] mod tests { fn old() {} }"
    );
    assert_eq!(swapped(&old, &new).unwrap(), format!("fn a() {{}} {NEW_TESTS}"));
}

#[test]
fn either_file_may_have_no_tests() {
    assert_eq!(swapped(&format!("fn a() {{}} {OLD_TESTS}"), "").unwrap(), "fn a() {}");
    assert_eq!(swapped("", NEW_TESTS).unwrap(), NEW_TESTS);
}

#[test]
fn a_test_item_returns_to_its_own_module_or_impl() {
    let tests = "mod m { impl S { #[cfg(test)] fn fake() {} } } mod gone { #[test] fn t() {} }";
    assert_eq!(
        swapped("mod m { impl S { fn real() {} } }", tests).unwrap(),
        "mod m { impl S { fn real() {} #[cfg(test)] fn fake() {} } }"
    );
}

#[test]
fn the_result_is_none_when_nothing_would_change() {
    assert_eq!(swapped(&format!("{OLD_TESTS} fn b() {{}}"), OLD_TESTS), None);
    assert_eq!(swapped("#[cfg(not(test))] fn a() {}", ""), None);
    assert_eq!(with_tests_of(&RepoPath::from_git("a.py"), "def test_a(): pass", ""), None);
}
