//! Detects CMake projects that have tests.

use super::{Detected, Folder};

pub(super) fn detect(folder: &Folder) -> Option<Detected> {
    let mut lists = folder.with_prefix("").filter(|name| name.ends_with("CMakeLists.txt"));
    let has_tests =
        |name| ["enable_testing", "include(CTest"].iter().any(|it| folder.mentions(name, it));
    if !folder.mentions("CMakeLists.txt", "project") || !lists.any(has_tests) {
        return None;
    }
    let mut found = Detected::needing("cmake");
    found.checks.extend([
        "cmake -S . -B build && cmake --build build".into(),
        "ctest --test-dir build --output-on-failure --no-tests=error".into(),
    ]);
    Some(found)
}
