//! The languages that we parse, and how a file's name tells them apart.

use std::sync::LazyLock;

use dualloop_core::base::path::RepoPath;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Dart,
    Go,
    Java,
    JavaScript,
    Python,
    Rust,
    Tsx,
    TypeScript,
}

impl Language {
    pub fn of(path: &RepoPath) -> Option<Self> {
        Some(match path.file_name().rsplit_once('.')?.1 {
            "dart" => Self::Dart,
            "go" => Self::Go,
            "java" => Self::Java,
            "js" | "jsx" | "mjs" | "cjs" => Self::JavaScript,
            "py" | "pyi" => Self::Python,
            "rs" => Self::Rust,
            "tsx" => Self::Tsx,
            "ts" | "mts" | "cts" => Self::TypeScript,
            _ => return None,
        })
    }

    pub(super) fn grammar(self) -> &'static tree_sitter::Language {
        macro_rules! once {
            ($grammar:expr) => {{
                static GRAMMAR: LazyLock<tree_sitter::Language> = LazyLock::new(|| $grammar.into());
                &GRAMMAR
            }};
        }
        match self {
            Self::Dart => once!(tree_sitter_dart::LANGUAGE),
            Self::Go => once!(tree_sitter_go::LANGUAGE),
            Self::Java => once!(tree_sitter_java::LANGUAGE),
            Self::JavaScript => once!(tree_sitter_javascript::LANGUAGE),
            Self::Python => once!(tree_sitter_python::LANGUAGE),
            Self::Rust => once!(tree_sitter_rust::LANGUAGE),
            Self::Tsx => once!(tree_sitter_typescript::LANGUAGE_TSX),
            Self::TypeScript => once!(tree_sitter_typescript::LANGUAGE_TYPESCRIPT),
        }
    }
}

const SOURCE_EXTENSIONS: &[&str] = &[
    "bash", "bats", "c", "cc", "cjs", "cpp", "cs", "cts", "dart", "ex", "exs", "go", "h", "java",
    "js", "jsx", "kt", "lua", "mjs", "mts", "php", "pl", "py", "rb", "rs", "scala", "sh", "swift",
    "t", "ts", "tsx",
];

/// Whether the file's extension is a programming language's.
pub(crate) fn is_source(path: &RepoPath) -> bool {
    let extension = path.file_name().rsplit_once('.').map(|(_, extension)| extension);
    extension.is_some_and(|extension| SOURCE_EXTENSIONS.contains(&extension))
}
