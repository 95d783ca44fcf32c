//! A syntax tree of bounded size and depth, stored flat so that walking it needs no recursion.
//!
//! The bounds count work, not time, so a file gets the same answer on every machine.

use std::iter::successors;
use std::ops::{ControlFlow, Range};

use tree_sitter::{ParseOptions, ParseState, Parser};

use super::Language;
use super::vocabulary::Vocabulary;

const MAX_BYTES: usize = 16 << 20;
const MAX_DEPTH: usize = 500;
/// The parser's work limit. It reports progress about every hundred steps.
const MAX_PROGRESS_REPORTS: usize = 30_000;

const FUNCTIONS: &[&str] = &[
    "constructor_declaration",
    "function_declaration",
    "function_definition",
    "function_item",
    "getter_declaration",
    "local_function_declaration",
    "method_declaration",
    "method_definition",
];
const CLOSURES: &[&str] = &[
    "arrow_function",
    "async_block",
    "closure_expression",
    "func_literal",
    "function_expression",
    "lambda",
    "lambda_expression",
];
const CLASSES: &[&str] = &[
    "abstract_class_declaration",
    "class_declaration",
    "class_definition",
    "impl_item",
    "interface_declaration",
    "mixin_declaration",
    "trait_item",
];

pub struct Tree<'a> {
    source: &'a str,
    language: Language,
    /// The nodes in source order, each followed by its descendants.
    entries: Vec<NodeData>,
}

struct NodeData {
    kind: &'static str,
    field: Option<&'static str>,
    is_named: bool,
    bytes: Range<usize>,
    line: usize,
    parent: Option<usize>,
    previous: Option<usize>,
    /// The index after the last descendant.
    end: usize,
}

impl<'a> Tree<'a> {
    /// `None` if the source is too large, too deep or too costly to parse.
    pub fn parse(language: Language, source: &'a str) -> Option<Self> {
        if source.len() > MAX_BYTES {
            return None;
        }
        let mut parser = Parser::new();
        parser.set_language(language.grammar()).ok()?;
        let vocabulary = Vocabulary::of(language);
        let (text, mut reports) = (vocabulary.for_parser(source), 0);
        let mut within_budget = |_: &ParseState| {
            reports += 1;
            if reports > MAX_PROGRESS_REPORTS {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        };
        let parsed = parser.parse_with_options(
            &mut |offset, _| text.as_bytes().get(offset..).unwrap_or_default(),
            None,
            Some(ParseOptions::new().progress_callback(&mut within_budget)),
        )?;
        Some(Self { source, language, entries: flatten(&parsed, source, language)? })
    }

    pub fn root(&self) -> Node<'_> {
        Node { tree: self, index: 0 }
    }
}

fn flatten(tree: &tree_sitter::Tree, source: &str, language: Language) -> Option<Vec<NodeData>> {
    let (grammar, vocabulary) = (language.grammar(), Vocabulary::of(language));
    // For each open node, its grammar's own kind and the number of its named children so far.
    let mut parents: Vec<(&str, usize)> = Vec::new();
    let mut entries: Vec<NodeData> = Vec::new();
    let mut open = Vec::new();
    let mut previous = None;
    let mut cursor = tree.walk();
    while open.len() < MAX_DEPTH {
        let node = cursor.node();
        let kind = grammar.node_kind_for_id(node.kind_id()).unwrap_or_default();
        let mut field = cursor.field_id().and_then(|id| grammar.field_name_for_id(id.get()));
        parents.truncate(open.len());
        if let Some((parent, children)) = parents.last_mut()
            && node.is_named()
            && !kind.ends_with("comment")
        {
            field = vocabulary.role(parent, (kind, field), *children);
            *children += 1;
        }
        parents.push((kind, 0));
        entries.push(NodeData {
            kind: vocabulary.kind(kind, node, source),
            field,
            is_named: node.is_named(),
            bytes: node.byte_range(),
            line: node.start_position().row + 1,
            parent: open.last().copied(),
            previous: previous.take(),
            end: 0,
        });
        open.push(entries.len() - 1);
        if cursor.goto_first_child() {
            continue;
        }
        loop {
            previous = open.pop();
            entries.get_mut(previous?)?.end = entries.len();
            if cursor.goto_next_sibling() {
                break;
            }
            if !cursor.goto_parent() {
                return Some(entries);
            }
        }
    }
    None
}

#[derive(Clone, Copy)]
pub struct Node<'a> {
    tree: &'a Tree<'a>,
    index: usize,
}

impl PartialEq for Node<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.index == other.index
    }
}

impl<'a> Node<'a> {
    fn entry(self) -> &'a NodeData {
        &self.tree.entries[self.index]
    }

    fn at(self, index: usize) -> Self {
        Self { index, ..self }
    }

    /// An id that is unique within the tree, and increases in source order.
    pub fn id(self) -> usize {
        self.index
    }

    pub fn kind(self) -> &'static str {
        self.entry().kind
    }

    /// Whether it is of one of these kinds. A keyword of the same spelling is not.
    pub fn is(self, kinds: &[&str]) -> bool {
        self.entry().is_named && kinds.contains(&self.kind())
    }

    pub fn language(self) -> Language {
        self.tree.language
    }

    /// Whether it stands by itself, and its value is not used.
    pub fn is_statement(self) -> bool {
        let is_wrapper = |it: &Self| it.is(&["await_expression", "try_expression"]);
        let is_branch = matches!(self.role(), Some("consequence" | "alternative"));
        // Ruby, Kotlin and Swift have no node for an expression that is a statement.
        let has_no_wrapper =
            matches!(self.language(), Language::Kotlin | Language::Ruby | Language::Swift);
        self.ancestors().find(|it| !is_wrapper(it)).is_some_and(|parent| {
            parent.is(&["expression_statement"])
                || has_no_wrapper && (is_branch || parent.is(&["block", "lambda", "program"]))
        })
    }

    pub fn is_comment(self) -> bool {
        self.kind().ends_with("comment")
    }

    pub fn is_function(self) -> bool {
        self.is(FUNCTIONS)
    }

    pub fn is_closure(self) -> bool {
        self.is(CLOSURES)
    }

    pub fn is_class(self) -> bool {
        self.is(CLASSES)
    }

    pub fn is_leaf(self) -> bool {
        self.entry().end == self.index + 1
    }

    pub fn bytes(self) -> Range<usize> {
        self.entry().bytes.clone()
    }

    pub fn text(self) -> &'a str {
        self.tree.source.get(self.bytes()).unwrap_or_default()
    }

    /// The line on which the node starts, counted from 1.
    pub fn line(self) -> usize {
        self.entry().line
    }

    /// The name of the field of its parent that it fills.
    pub fn role(self) -> Option<&'static str> {
        self.entry().field
    }

    pub fn contains(self, other: Self) -> bool {
        (self.index..self.entry().end).contains(&other.index)
    }

    pub fn parent(self) -> Option<Self> {
        self.entry().parent.map(|index| self.at(index))
    }

    /// The sibling before it, which may be a comment or a keyword.
    pub fn previous(self) -> Option<Self> {
        self.entry().previous.map(|index| self.at(index))
    }

    /// The node's ancestors, nearest first.
    pub fn ancestors(self) -> impl Iterator<Item = Self> {
        successors(self.parent(), |node| node.parent())
    }

    /// The named children, without comments.
    pub fn children(self) -> impl Iterator<Item = Self> {
        let inside = move |index| (index < self.entry().end).then(|| self.at(index));
        successors(inside(self.index + 1), move |child| inside(child.entry().end))
            .filter(|child| child.entry().is_named && !child.is_comment())
    }

    pub fn field(self, role: &str) -> Option<Self> {
        self.children().find(|child| child.role() == Some(role))
    }

    /// The node and all of its descendants, in source order.
    pub fn descendants(self) -> impl Iterator<Item = Self> {
        self.descendants_pruned(|_| false)
    }

    /// Like [`Self::descendants`], but does not descend into the nodes for which `prune` is true.
    pub fn descendants_pruned(self, prune: impl Fn(Self) -> bool) -> impl Iterator<Item = Self> {
        successors(Some(self), move |&node| {
            let next = if prune(node) { node.entry().end } else { node.index + 1 };
            (next < self.entry().end).then(|| self.at(next))
        })
    }

    /// The name that the node declares, or an empty string.
    pub fn name(self) -> &'a str {
        // Dart keeps a function's name within its signatures, and C within its declarators.
        let inner = |node: &Self| {
            node.children()
                .find(|c| c.kind().ends_with("_signature") || c.role() == Some("declarator"))
        };
        let name = |node: Self| {
            node.field("name").or(Some(node).filter(|it| *it != self && inner(it).is_none()))
        };
        successors(Some(self), inner).find_map(name).map_or("", Self::text)
    }

    /// The node's attributes, decorators or annotations, wherever the grammar puts them.
    pub fn attributes(self) -> impl Iterator<Item = Self> {
        let outer = successors(self.previous(), |node| node.previous())
            .filter(|node| !node.is_comment())
            .take_while(|node| node.is(&["attribute_item", "decorator", "annotation"]));
        let modifiers = self.children().take(1).filter(|child| child.is(&["modifiers"]));
        let lists = self.children().take_while(|child| child.is(&["attribute_list"]));
        let listed = lists.flat_map(Self::descendants).filter(|it| it.is(&["attribute"]));
        outer.chain(modifiers.flat_map(Self::children)).chain(listed)
    }
}
