//! The languages that we parse, and how a file's name tells them apart.

use std::sync::LazyLock;

use dualloop_core::base::path::RepoPath;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    C,
    Cpp,
    CSharp,
    Dart,
    Go,
    Java,
    JavaScript,
    Kotlin,
    Php,
    Python,
    Ruby,
    Rust,
    Shell,
    Swift,
    Tsx,
    TypeScript,
}

impl Language {
    pub fn of(path: &RepoPath) -> Option<Self> {
        Some(match path.file_name().rsplit_once('.')?.1 {
            "bash" | "bats" | "sh" => Self::Shell,
            "c" => Self::C,
            "cc" | "cpp" | "cxx" | "h" | "hh" | "hpp" => Self::Cpp,
            "cs" => Self::CSharp,
            "dart" => Self::Dart,
            "go" => Self::Go,
            "java" => Self::Java,
            "js" | "jsx" | "mjs" | "cjs" => Self::JavaScript,
            "kt" => Self::Kotlin,
            "php" => Self::Php,
            "py" | "pyi" => Self::Python,
            "rb" => Self::Ruby,
            "rs" => Self::Rust,
            "swift" => Self::Swift,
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
            Self::C => once!(tree_sitter_c::LANGUAGE),
            Self::Cpp => once!(tree_sitter_cpp::LANGUAGE),
            Self::CSharp => once!(tree_sitter_c_sharp::LANGUAGE),
            Self::Dart => once!(tree_sitter_dart::LANGUAGE),
            Self::Go => once!(tree_sitter_go::LANGUAGE),
            Self::Java => once!(tree_sitter_java::LANGUAGE),
            Self::JavaScript => once!(tree_sitter_javascript::LANGUAGE),
            Self::Kotlin => once!(tree_sitter_kotlin_ng::LANGUAGE),
            Self::Php => once!(tree_sitter_php::LANGUAGE_PHP),
            Self::Python => once!(tree_sitter_python::LANGUAGE),
            Self::Ruby => once!(tree_sitter_ruby::LANGUAGE),
            Self::Rust => once!(tree_sitter_rust::LANGUAGE),
            Self::Shell => once!(tree_sitter_bash::LANGUAGE),
            Self::Swift => once!(tree_sitter_swift::LANGUAGE),
            Self::Tsx => once!(tree_sitter_typescript::LANGUAGE_TSX),
            Self::TypeScript => once!(tree_sitter_typescript::LANGUAGE_TYPESCRIPT),
        }
    }
}

/// The extensions of the languages that are read only line by line.
const UNPARSED: &[&str] = &[
    "clj", "erl", "ex", "exs", "fs", "hs", "jl", "lua", "m", "pl", "pm", "r", "scala", "t", "zig",
];

/// Whether the file's extension is a programming language's.
pub fn is_source(path: &RepoPath) -> bool {
    let extension = path.file_name().rsplit_once('.').map(|(_, extension)| extension);
    Language::of(path).is_some() || extension.is_some_and(|it| UNPARSED.contains(&it))
}
