//! Source code as syntax: which language a file is in, its tree, and its tokens.

pub(crate) mod cmake;
mod highlight;
mod inline;
mod language;
mod origin;
pub(crate) mod token;
mod tree;
mod vocabulary;

pub use self::highlight::highlights;
pub(crate) use self::inline::is_test_item;
pub use self::inline::with_tests_of;
pub(crate) use self::language::Language;
pub use self::language::is_source;
pub(crate) use self::origin::{is_test_path, is_vendored_or_generated};
pub(crate) use self::tree::{Node, Tree};
