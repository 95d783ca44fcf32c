//! Tracks the names that a file binds, so that assertions are compared by values and not by names.

use std::cell::{Cell, OnceCell};
use std::collections::BTreeMap;

use crate::syntax::Node;
use crate::syntax::token::{Token, tokens};

/// How many tokens may be read for one file, counting a value each time that it is used.
const MAX_TOKENS_READ: usize = 4_000_000;

/// The kinds of node that bind names, with the roles of the names and of the value.
const BINDERS: &[(&str, &str, &str)] = &[
    ("assignment", "left", "right"),
    ("assignment_expression", "left", "right"),
    ("assignment_statement", "left", "right"),
    ("const_item", "name", "value"),
    ("const_spec", "name", "value"),
    ("initialized_variable_declaration", "name", "value"),
    ("let_declaration", "pattern", "value"),
    ("short_var_declaration", "left", "right"),
    ("static_final_declaration", "name", "value"),
    ("static_item", "name", "value"),
    ("var_spec", "name", "value"),
    ("variable_declarator", "name", "value"),
];
/// The kinds of loop node, with the roles of the loop's variables and of what it iterates over.
const LOOPS: &[(&str, &str, &str)] = &[
    ("enhanced_for_statement", "name", "value"),
    ("for_expression", "pattern", "value"),
    ("for_in_clause", "left", "right"),
    ("for_in_statement", "left", "right"),
    ("for_statement", "left", "right"),
    ("for_statement", "name", "value"),
    ("range_clause", "left", "right"),
];
const PARAMETERS: &[&str] = &[
    "as_pattern_target",
    "closure_parameters",
    "formal_parameter_list",
    "formal_parameters",
    "lambda_parameters",
    "parameter_list",
    "parameters",
];
const NAMES: &[&str] = &["identifier", "shorthand_property_identifier_pattern"];

pub struct Binding<'a> {
    /// The byte offset from which the binding applies.
    from: usize,
    /// The bound value. `None` for a parameter or a loop's variable, which stands for many values.
    pub value: Option<Node<'a>>,
    tokens: OnceCell<Vec<Token>>,
}

impl Binding<'_> {
    pub fn tokens(&self) -> &[Token] {
        self.tokens.get_or_init(|| self.value.map(tokens).unwrap_or_default())
    }
}

#[derive(Default)]
pub struct Locals<'a> {
    /// The bindings by name, then by enclosing function or file, in source order.
    bindings: BTreeMap<&'a str, BTreeMap<usize, Vec<Binding<'a>>>>,
    /// The identifier nodes for each name.
    mentions: BTreeMap<&'a str, Vec<Node<'a>>>,
    tokens_read: Cell<usize>,
}

impl<'a> Locals<'a> {
    pub fn find(root: Node<'a>) -> Self {
        let mut locals = Self::default();
        for node in root.descendants() {
            if node.kind().ends_with("identifier") || node.is(&["word"]) {
                locals.mentions.entry(node.text()).or_default().push(node);
            } else if let Some((names, value)) = parts(node, BINDERS) {
                locals.bind(names, node.bytes().end, Some(value));
            } else if let Some((names, _)) = parts(node, LOOPS) {
                locals.bind(names, node.bytes().start, None);
            } else if node.is(PARAMETERS) || node.role() == Some("parameter") {
                locals.bind(node, node.bytes().start, None);
            }
        }
        locals
    }

    fn bind(&mut self, names: Node<'a>, from: usize, value: Option<Node<'a>>) {
        // `a.b = c` and `a[b] = c` bind nothing.
        if value.is_some() && names.text().trim_start_matches('[').contains(['.', '[']) {
            return;
        }
        let Some(scope) = scopes(names).next() else { return };
        for name in
            names.descendants_pruned(|it| it.role() == Some("type")).filter(|it| it.is(NAMES))
        {
            let scopes = self.bindings.entry(name.text()).or_default();
            scopes.entry(scope.id()).or_default().push(Binding {
                from,
                value,
                tokens: OnceCell::new(),
            });
        }
    }

    /// Counts tokens as read. Returns whether the file is still within its budget.
    pub fn spend(&self, tokens: usize) -> bool {
        self.tokens_read.update(|read| read.saturating_add(tokens));
        self.is_within_budget()
    }

    pub fn is_within_budget(&self) -> bool {
        self.tokens_read.get() <= MAX_TOKENS_READ
    }

    /// The binding that a name refers to at `place`.
    pub fn lookup(&self, name: &str, place: Node) -> Option<&Binding<'a>> {
        let by_scope = self.bindings.get(name)?;
        scopes(place).find_map(|scope| {
            let bindings = by_scope.get(&scope.id())?;
            let earlier = bindings.partition_point(|it| it.from <= place.bytes().start);
            // A file's constants may follow the tests that use them.
            let is_constant = |it: &&Binding| {
                scope.parent().is_none() && !it.value.is_some_and(|value| value.contains(place))
            };
            earlier
                .checked_sub(1)
                .map_or(bindings.first().filter(is_constant), |last| bindings.get(last))
        })
    }

    /// Whether a name appears within a node, besides where it is declared.
    pub fn is_mentioned(&self, name: &str, within: Node) -> bool {
        let mentions = self.mentions.get(name).map(Vec::as_slice).unwrap_or_default();
        let first = mentions.partition_point(|it| it.id() < within.id());
        mentions.get(first + 1).is_some_and(|second| within.contains(*second))
    }

    pub fn knows(&self, name: &str) -> bool {
        self.mentions.contains_key(name)
    }

    /// Whether this node, in a function, binds a name that nothing uses.
    pub fn is_unused(&self, node: Node) -> bool {
        let scope = scopes(node).next().filter(|scope| scope.parent().is_some());
        parts(node, BINDERS).zip(scope).is_some_and(|((name, _), scope)| {
            name.text() == "_"
                || (!name.text().contains(['.', '['])
                    && !self.is_mentioned(name.text().trim_start_matches('$'), scope))
        })
    }
}

/// What this node iterates over, if it is a loop or a loop's heading.
pub fn iterated(node: Node<'_>) -> Option<Node<'_>> {
    parts(node, LOOPS).map(|(_, values)| values)
}

/// The name that this node gives to a value.
pub fn bound_name(node: Node<'_>) -> Option<&str> {
    parts(node, BINDERS).map(|(name, _)| name.text().trim_start_matches('$'))
}

fn parts<'a>(node: Node<'a>, forms: &[(&str, &str, &str)]) -> Option<(Node<'a>, Node<'a>)> {
    let mut forms = forms.iter().filter(|(kind, ..)| node.kind() == *kind);
    forms.find_map(|(_, names, value)| node.field(names).zip(node.field(value)))
}

fn scopes(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    node.ancestors().filter(|it| it.is_function() || it.is_closure() || it.parent().is_none())
}
