//! A test's name, split into parts so that a moved or reparameterised test is not taken as lost.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Name {
    /// The file, module, class or groups.
    pub home: Box<str>,
    pub last: Box<str>,
    /// The parameters or subtest, with the runner's own punctuation.
    pub case: Box<str>,
}

impl Name {
    pub fn new(home: &str, last: &str) -> Self {
        Self { home: home.trim().into(), last: last.trim().into(), case: Box::default() }
    }

    /// Splits a path such as `module::test` at its last separator.
    pub fn from_path(path: &str, separator: &str) -> Self {
        let (home, last) = path.rsplit_once(separator).unwrap_or(("", path));
        Self::new(home, last)
    }

    /// Builds a name from nested titles: the groups, then the test.
    pub fn nested(path: &[&str]) -> Self {
        let (last, groups) = path.split_last().unwrap_or((&"", &[]));
        Self::new(&groups.join(" > "), last)
    }

    /// Parses a method title: `adds`, `adds()`, `adds(int)[1]` or `adds[1]`. A sentence is kept
    /// whole.
    pub fn of_method(class: &str, title: &str) -> Self {
        let (method, rest) = title.split_at(title.find(['(', '[']).unwrap_or(title.len()));
        if method.is_empty() || method.contains(' ') {
            return Self::new(class, title);
        }
        Self::new(class, method).with_case(rest.split_at(rest.find('[').unwrap_or(rest.len())).1)
    }

    /// Parses a path in the JUnit Platform's tree, where `[1] 2, 3` is a case of the method above
    /// it.
    pub fn in_junit(path: &[&str]) -> Self {
        let (path, case) = match path {
            [method @ .., case] if case.starts_with('[') && !method.is_empty() => (method, *case),
            _ => (path, ""),
        };
        let name = Self::nested(path);
        Self::of_method(&name.home, &name.last).with_case(case)
    }

    pub fn with_case(self, case: &str) -> Self {
        Self { case: case.into(), ..self }
    }

    /// What follows the last `::` or `>`.
    pub fn last_segment(path: &str) -> &str {
        let path = path.rsplit("::").next().unwrap_or(path);
        path.rsplit(" > ").next().unwrap_or(path)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.last, self.case)
    }
}
