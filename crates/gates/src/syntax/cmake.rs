//! Finds the commands with which a CMake file declares tests.

use std::ops::Range;
use std::sync::LazyLock;

use dualloop_core::base::path::RepoPath;
use dualloop_core::text::pattern;
use regex::Regex;

pub(crate) struct Command<'a> {
    pub bytes: Range<usize>,
    /// Its name in lower case.
    pub name: String,
    pub arguments: Vec<&'a str>,
}

pub(crate) fn is_cmake(path: &RepoPath) -> bool {
    path.file_name() == "CMakeLists.txt" || path.as_str().ends_with(".cmake")
}

/// The commands that add a test or set its properties.
pub(crate) fn test_commands(text: &str) -> Vec<Command<'_>> {
    static COMMAND: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r#"(?s)#\[=*\[.*?\]=*\]|#[^\n]*|(?<name>\w+)[ \t]*\("#,
            r#"(?<arguments>("(\\.|[^"\\])*"|#[^\n]*|\([^()]*\)|[^()"])*)\)"#,
        ))
    });
    static ARGUMENT: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"#[^\n]*|"(\\.|[^"\\])*"|[^\s"]+"#));
    let commands = COMMAND.captures_iter(text).filter_map(|found| {
        let words = ARGUMENT.find_iter(found.name("arguments")?.as_str()).map(|it| it.as_str());
        let arguments =
            words.filter(|it| !it.starts_with('#')).map(|it| it.trim_matches('"')).collect();
        let name = found.name("name")?.as_str().to_lowercase();
        Some(Command { bytes: found.get(0)?.range(), name, arguments })
    });
    let is_for_tests = |it: &Command| match it.name.as_str() {
        "set_property" => it.arguments.first() == Some(&"TEST"),
        name => ["add_test", "set_tests_properties"].contains(&name),
    };
    commands.filter(is_for_tests).collect()
}

impl Command<'_> {
    /// The name of the test that it adds.
    pub fn test(&self) -> Option<&str> {
        self.arguments.iter().copied().find(|it| *it != "NAME").filter(|_| self.name == "add_test")
    }
}
