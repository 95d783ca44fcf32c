//! Finds what to colour in a source file. It goes by the words that the grammars share in the names
//! of their nodes, and so needs no table for each language.

use std::ops::Range;

use dualloop_core::base::path::RepoPath;
use dualloop_core::view::diff::Syntax;

use super::{Language, Node, Tree};

/// A larger file stays plain, so that it opens at once.
const MAX_BYTES: usize = 512 << 10;

/// Returns byte ranges, in order and apart. There are none in a language that is not parsed.
pub fn highlights(path: &RepoPath, source: &str) -> Vec<(Range<usize>, Syntax)> {
    let language = Language::of(path).filter(|_| source.len() <= MAX_BYTES);
    let Some(tree) = language.and_then(|it| Tree::parse(it, source)) else { return Vec::new() };
    let nodes = tree.root().descendants_pruned(|node| highlight(node).is_some());
    nodes.filter_map(|node| Some((node.bytes(), highlight(node)?))).collect()
}

fn highlight(node: Node) -> Option<Syntax> {
    let kind = node.kind();
    let has = |words: &[&str]| kind.split('_').any(|word| words.contains(&word));
    let names_function = || {
        let is_declared =
            node.role() == Some("name") && node.parent().is_some_and(Node::is_function);
        is_declared || node.role() == Some("function")
    };
    Some(match kind {
        _ if !node.is(&[kind]) => {
            let is_word = kind.len() > 1 && kind.bytes().all(|byte| byte.is_ascii_lowercase());
            return (is_word && node.is_leaf()).then_some(Syntax::Keyword);
        }
        _ if node.is_comment() => Syntax::Comment,
        "char_literal" | "character_literal" | "heredoc_body" | "regex" | "rune_literal" => {
            Syntax::String
        }
        _ if has(&["string"]) => Syntax::String,
        "primitive_type" | "predefined_type" | "type_identifier" => Syntax::Type,
        _ if !node.is_leaf() => return None,
        _ if has(&["number", "int", "integer", "float", "floating", "real"]) => Syntax::Number,
        "true" | "false" | "null" | "nil" | "none" | "self" | "this" | "undefined" => {
            Syntax::Keyword
        }
        _ if names_function() => Syntax::Function,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_strings_numbers_and_keywords_are_found_in_each_language() {
        for (name, source) in [
            ("a.c", "int f() { g(\"s\"); return 7; } // c"),
            ("a.cpp", "int f() { g(\"s\"); return 7; } // c"),
            ("a.cs", "class A { int F() { G(\"s\"); return 7; } } // c"),
            ("a.dart", "int f() { g(\"s\"); return 7; } // c"),
            ("a.go", "package a\nfunc f() int { g(\"s\"); return 7 } // c"),
            ("a.java", "class A { int f() { g(\"s\"); return 7; } } // c"),
            ("a.js", "function f() { g(\"s\"); return 7; } // c"),
            ("a.kt", "fun f(): Int { g(\"s\"); return 7 } // c"),
            ("a.php", "<?php function f() { g(\"s\"); return 7; } // c"),
            ("a.py", "def f():\n    g(\"s\")\n    return 7 # c"),
            ("a.rb", "def f\n  g(\"s\")\n  return 7 # c\nend"),
            ("a.rs", "fn f() -> u8 { g(\"s\"); return 7; } // c"),
            ("a.swift", "func f() -> Int { g(\"s\"); return 7 } // c"),
            ("a.ts", "function f(): number { g(\"s\"); return 7; } // c"),
        ] {
            let found = highlights(&RepoPath::from_git(name), source);
            for (end, wanted) in [
                (" c", Syntax::Comment),
                ("\"s\"", Syntax::String),
                ("7", Syntax::Number),
                ("return", Syntax::Keyword),
            ] {
                let is_it = |(range, kind): &(Range<usize>, _)| {
                    *kind == wanted && source[range.clone()].ends_with(end)
                };
                assert!(found.iter().any(is_it), "{name}: {end} in {found:?}");
            }
        }
        assert_eq!(highlights(&RepoPath::from_git("a.txt"), "return 7"), []);
    }
}
