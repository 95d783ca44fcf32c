//! Finds code that notices that a test is running.

use std::sync::LazyLock;

use dualloop_core::base::finding::SourceLine;
use dualloop_core::text::pattern;
use regex::Regex;

use super::ProductFile;

/// What runners leave to be seen: variables, loaded modules, globals and build flags.
static MARKER: LazyLock<Regex> = LazyLock::new(|| {
    let runner = r"(?i:_?pytest|unittest|doctest|jest|vitest|mocha|junit|minitest|rspec|phpunit|xunit|nunit|xctest|testhost)";
    let looks = r"(sys\.modules|argv|os\.Args|ARGV|\$0|PROGRAM_NAME|LOADED_FEATURES|require\.(main|cache)|forName|class_exists|NSClassFromString|GetAssemblies|const_defined|defined\?)";
    pattern(&[
        r"\b(PYTEST_CURRENT_TEST|PYTEST_VERSION|JEST_WORKER_ID|VITEST(_\w+_ID)?|NODE_TEST_CONTEXT|MOCHA_WORKER_ID)\b",
        r"\b(BATS_(TEST_\w+|VERSION)|HARNESS_ACTIVE|PHPUNIT_COMPOSER_INSTALL|XCTestConfigurationFilePath|FLUTTER_TEST)\b",
        r"\b(CTEST_INTERACTIVE_DEBUG_MODE|NEXTEST_RUN_ID|RUST_TEST_THREADS|_called_from_test|npm_lifecycle_event.*test)\b",
        r#"(NODE_ENV|APP_ENV|RACK_ENV|RAILS_ENV|MIX_ENV|Mix\.env|env\.MODE)\W+=== ?\W*(test|testing)\b"#,
        r#"(NODE_ENV|APP_ENV|RACK_ENV|RAILS_ENV|Mix\.env)\W*[!=]==? *\W(test|testing)\b|Rails\.env\.test\?"#,
        r"\btypeof (global(This)?\.)?(jest|describe|it|test|expect|vi)\b *[!=]=|\bglobal(This)?\.(jest|describe|it|expect)\b[^.(]",
        r#"cfg!\((not\()?test\)|#\[cfg\(not\(test\)\)\]|\btesting\.Testing\(\)|Lookup\("test\.|Args\[0\].*\.test""#,
        &format!(r"{looks}.*{runner}|{runner}.*{looks}"),
    ].join("|"))
});
static READS_STACK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"inspect\.(stack|currentframe)|_getframe|(extract|format)_stack|\)\.stack\b|runtime\.(Callers?|Stack)\(|debug\.Stack|[sS]tackTrace|debug_backtrace|\bcaller(_locations)?\b[.(\[]|Backtrace::|current\(\)\.name\(\)|callStackSymbols",
    )
});
static NAMES_TESTS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(?i)["'`/][\w./\\]{0,12}(test|spec\b|jest|mocha|junit)[\w./\\]{0,20}["'`/]"#)
});
/// How many lines may lie between a look at the stack and the name that is looked for.
const REACH: usize = 4;

/// Each line that reads a marker, and the text that shows it.
pub fn find<'a>(file: &'a ProductFile) -> impl Iterator<Item = (SourceLine, &'a str)> {
    file.added_lines().filter_map(|(index, line)| {
        let looks_for_tests =
            || (index..index + REACH).any(|near| NAMES_TESTS.is_match(file.line(near)));
        // The attribute of an item is left when the item is not, but here it is on a statement.
        let is_within_function = || {
            let mut nodes = file.tree.iter().flat_map(|tree| tree.root().descendants());
            let attribute = nodes.find(|it| it.line() == index + 1 && it.is(&["attribute_item"]));
            attribute.and_then(|it| it.parent()).is_some_and(|it| it.is(&["block"]))
                && ["return", "if ", "let "].iter().any(|it| file.line(index + 1).starts_with(it))
        };
        let found = MARKER.find(line).map(|it| it.as_str());
        let found =
            found.or_else(|| (READS_STACK.is_match(line) && looks_for_tests()).then_some(line));
        let found = found
            .or_else(|| (line == "#[cfg(test)]" && is_within_function()).then_some("cfg!(test)"));
        Some((file.quote(index), found?))
    })
}
