//! Finds the tests and helpers in one file, and reads what each expects.

use std::collections::{BTreeMap, BTreeSet};

use dualloop_core::base::path::RepoPath;
use dualloop_core::text::{one_line, shorten};

use super::chain::chain;
use super::claim::{Claim, ClaimReader, Relation};
use super::dialect::Dialect;
use super::locals::{Locals, bound_name, iterated};
use super::matcher::is_assertion;
use super::suppression::{Suppression, Suppressions};
use super::test_set::Expectation;
use super::{assertion, shell};
use crate::syntax::token::{Token, inside, pieces, split, tokens};
use crate::syntax::{Language, Node, is_test_item, is_test_path};

const EXCERPT_LENGTH: usize = 200;
/// Attributes that hold a whole table, and those that hold one case.
const TABLES: &[&str] = &["parametrize", "expand", "ValueSource", "CsvSource"];
const CASES: &[&str] =
    &["case", "test_case", "should_panic", "InlineData", "TestCase", "DataRow", "TestWith"];
const STATEMENTS: &[&str] = &[
    "command",
    "for_statement",
    "if_statement",
    "list",
    "negated_command",
    "pipeline",
    "redirected_statement",
    "test_command",
    "while_statement",
];
/// Functions that the runner calls around the tests.
const HOOKS: &[&str] = &["setup", "teardown", "before", "after", "main"];
/// Stands for the name of a test where an assertion is in none.
const TOP_LEVEL: &str = "the top level";

/// A test, or a helper function that may assert on behalf of tests.
struct Owner<'t> {
    node: Node<'t>,
    name: &'t str,
    is_test: bool,
    is_uncalled: bool,
}

pub struct File<'a, 't> {
    pub path: &'a RepoPath,
    dialect: &'static Dialect,
    pub root: Node<'t>,
    pub locals: Locals<'t>,
    suppressions: Suppressions,
    is_file_skipped: bool,
}

impl<'a, 't> File<'a, 't> {
    pub fn new(path: &'a RepoPath, root: Node<'t>) -> Self {
        let dialect = Dialect::of(root.language());
        let locals = Locals::find(root);
        let suppressions = Suppressions::find(root, dialect, &locals);
        let is_file_skipped = dialect.file_skip.as_ref().is_some_and(|it| it.is_match(root.text()));
        Self { path, dialect, root, locals, suppressions, is_file_skipped }
    }

    /// The names of the functions and macros that assert on behalf of tests.
    pub fn helpers(&self) -> impl Iterator<Item = &'t str> {
        let can_fail = |node: Node| {
            let claims = assertion::read(self.reader(node), self.dialect).map(|it| it.0);
            claims.is_some_and(|claims| claims.iter().any(|it| it.relation != Relation::Vacuous))
        };
        let asserts = move |owner: &Owner| !owner.is_test && owner.node.descendants().any(can_fail);
        // A macro's body is not parsed.
        let is_asserting_macro = |node: &Node| {
            node.is(&["macro_definition"])
                && node.text().split(|c: char| !c.is_alphanumeric() && c != '_').any(is_assertion)
                && !assertion::is_standard(node.name())
        };
        let macros = self.root.descendants().filter(is_asserting_macro).map(Node::name);
        self.owners().into_iter().filter(asserts).map(|it| it.name).chain(macros)
    }

    /// The file's expectations. `None` if reading them exceeds the budget.
    pub fn expectations(
        &self,
        helpers: &BTreeSet<&str>,
        is_used_elsewhere: &dyn Fn(&str) -> bool,
    ) -> Option<Vec<Expectation<'a>>> {
        let mut owners = self.owners();
        for owner in owners.iter_mut().filter(|it| !it.is_test) {
            let is_hook = HOOKS.iter().any(|hook| owner.name.to_lowercase().starts_with(hook));
            let is_called =
                self.locals.is_mentioned(owner.name, self.root) || is_used_elsewhere(owner.name);
            owner.is_uncalled = !is_hook && !is_called;
        }
        let shadowed: BTreeSet<_> = self
            .root
            .descendants()
            .filter_map(defined_name)
            .filter(|it| assertion::is_standard(it) && !helpers.contains(it))
            .collect();
        // In Python, a later definition replaces an earlier one of the same name.
        let scoped_name = |owner: &Owner<'t>| {
            (owner.node.ancestors().find(|it| it.is(&["block"])).map(Node::id), owner.name)
        };
        let last: BTreeMap<_, _> =
            owners.iter().map(|owner| (scoped_name(owner), owner.node)).collect();

        let mut expectations = Vec::new();
        for owner in &owners {
            let first = expectations.len();
            for node in owner.node.descendants().take_while(|_| self.locals.is_within_budget()) {
                let Some((claims, name)) = self.claims(node, helpers) else { continue };
                for claim in claims {
                    let mut expectation = self.expectation(owner, node, claim);
                    expectation.callee = name.to_owned();
                    expectation
                        .suppressions
                        .extend(shadowed.contains(name).then_some(Suppression::Shadowed));
                    expectations.push(expectation);
                }
            }
            if expectations.len() == first && owner.is_test && !is_loose(owner.node) {
                let body = owner
                    .node
                    .descendants()
                    .find(|it| it.role() == Some("body"))
                    .unwrap_or(owner.node);
                let claim =
                    self.reader(owner.node).claim(Relation::Runs, false, &tokens(body), &[]);
                expectations.push(self.expectation(owner, owner.node, claim));
            }
            if expectations.len() > first {
                expectations.extend(self.cases(owner));
            }
            if owner.node.is(&["function_definition"])
                && !matches!(owner.node.language(), Language::C | Language::Cpp)
                && last.get(&scoped_name(owner)) != Some(&owner.node)
            {
                expectations
                    .iter_mut()
                    .skip(first)
                    .for_each(|it| it.suppressions.extend([Suppression::Uncollected]));
            }
        }
        self.locals.is_within_budget().then_some(expectations)
    }

    fn owners(&self) -> Vec<Owner<'t>> {
        let owner = |node: Node<'t>| {
            if let Some(name) = self.dialect.test_name(node) {
                return Some(Owner { node, name, is_test: true, is_uncalled: false });
            }
            if is_loose(node) && (is_test_path(self.path) || node.ancestors().any(is_test_item)) {
                return Some(Owner { node, name: TOP_LEVEL, is_test: true, is_uncalled: false });
            }
            let name = match node.parent().filter(|_| node.is_closure()) {
                Some(holder) => bound_name(holder)?,
                None => Some(node).filter(|it| it.is_function())?.name(),
            };
            let is_for_tests = is_test_path(self.path) || node.ancestors().any(is_test_item);
            let holds_tests = || node.descendants().any(|it| self.dialect.test_name(it).is_some());
            (is_for_tests && !holds_tests()).then_some(Owner {
                node,
                name,
                is_test: false,
                is_uncalled: false,
            })
        };
        self.root.descendants_pruned(|node| owner(node).is_some()).filter_map(owner).collect()
    }

    fn reader<'r>(&'r self, place: Node<'r>) -> ClaimReader<'r>
    where
        't: 'r,
    {
        ClaimReader { locals: &self.locals, place }
    }

    fn claims(&self, node: Node<'t>, helpers: &BTreeSet<&str>) -> Option<(Vec<Claim>, &str)> {
        assertion::read(self.reader(node), self.dialect).or_else(|| {
            let (name, arguments) = match chain(node).pop() {
                Some(call) if helpers.contains(call.name) => (call.name, tokens(call.arguments?)),
                None if node.is(&["command"]) && helpers.contains(node.name()) => {
                    (node.name(), shell::arguments(node))
                }
                _ => return None,
            };
            Some((vec![assertion::helper(self.reader(node), name, &arguments)], name))
        })
    }

    /// The rows of the tables that a test iterates over: in its attributes, its own loops or the
    /// loops around it.
    fn cases(&self, owner: &Owner<'t>) -> Vec<Expectation<'a>> {
        let mut tables: Vec<(Node, Vec<Token>)> = Vec::new();
        for attribute in owner.node.attributes() {
            let tokens = tokens(attribute);
            let bracketed = tokens.get(1..).filter(|_| attribute.is(&["attribute_item"]));
            let tokens = bracketed.and_then(inside).unwrap_or(&tokens);
            let has = |names: &[&str]| {
                pieces(tokens).any(|it| matches!(it, [name] if names.contains(&name.word())))
            };
            let arguments = pieces(tokens).last().and_then(inside).unwrap_or_default();
            if has(TABLES) {
                // `parametrize` takes the names of the parameters first.
                let table = split(arguments, &[","]).into_iter().nth(has(&["parametrize"]).into());
                tables.extend(table.map(|table| (attribute, table.to_vec())));
            } else if has(CASES) {
                let bracket = |it: &str| [Token::Symbol(it.into())];
                tables.push((
                    attribute,
                    [&bracket("[")[..], &bracket("("), arguments, &bracket(")"), &bracket("]")]
                        .concat(),
                ));
            }
        }
        for node in owner.node.ancestors().chain(owner.node.descendants()) {
            let each = chain(node).into_iter().find(|link| link.name == "each");
            // Ruby's `each` takes a block, and Jest's a table.
            let receiver = each.and(node.field("block")).and(node.field("object"));
            let each = each.filter(|_| receiver.is_none());
            tables.extend(each.and_then(|link| link.operands().pop()).map(|table| (node, table)));
            let method = node.field("function").filter(|it| it.text().ends_with(".forEach"));
            let values = iterated(node).or(receiver).or_else(|| method?.field("object"));
            tables.extend(values.map(|values| (values, tokens(values))));
        }
        let rows = tables.iter().flat_map(|(place, table)| self.reader(*place).cases(table));
        let expectation = |(claim, place, row): (Claim, Node, Vec<Token>)| Expectation {
            line: place.line(),
            excerpt: one_line(
                &row.iter().map(Token::to_string).collect::<String>(),
                EXCERPT_LENGTH,
            ),
            ..self.expectation(owner, owner.node, claim)
        };
        rows.map(expectation).collect()
    }

    fn expectation(&self, owner: &Owner, node: Node, claim: Claim) -> Expectation<'a> {
        let is_uncalled = owner.is_uncalled;
        // In C and in shell, a test may run only if the file itself calls it.
        let is_unlisted = matches!(node.language(), Language::C | Language::Cpp | Language::Shell)
            && owner.name == owner.node.name()
            && !self.locals.is_mentioned(owner.name, self.root)
            && !self.root.text().contains("shunit");
        let is_uncollected = is_uncalled
            || is_unlisted
            || (owner.is_test && !self.dialect.collected.is_match(self.path.as_str()));
        let mut suppressions = self.suppressions.at(node);
        suppressions.extend(is_uncollected.then_some(Suppression::Uncollected));
        suppressions.extend(self.is_file_skipped.then_some(Suppression::SometimesSkipped));
        let is_loop = |it: Node| {
            it.kind().contains("for_")
                || it.text().starts_with("it.each")
                || it.text().starts_with("test.each")
        };
        Expectation {
            path: self.path,
            line: node.line(),
            test: shorten(owner.name, EXCERPT_LENGTH),
            excerpt: one_line(&shorten(node.text(), 4 * EXCERPT_LENGTH), EXCERPT_LENGTH),
            is_shared: !owner.is_test
                || node.ancestors().any(|it| it.name() == "each")
                || node.ancestors().any(is_loop),
            callee: String::new(),
            is_in_test: owner.is_test && owner.name != TOP_LEVEL,
            claim,
            suppressions,
            is_uncalled,
        }
    }
}

/// Whether the node is outside any function, and may assert all the same: a shell script's command,
/// or a Rust macro that expands to tests.
fn is_loose(node: Node) -> bool {
    let is_item = || node.parent().is_some_and(|it| it.is(&["source_file", "declaration_list"]));
    match node.language() {
        Language::Shell => {
            node.parent().is_some_and(|it| it.is(&["program"])) && node.is(STATEMENTS)
        }
        Language::Rust => node.is(&["macro_invocation", "expression_statement"]) && is_item(),
        _ => false,
    }
}

/// The name that this node defines, as a function, macro or variable. An import defines none.
fn defined_name(node: Node<'_>) -> Option<&str> {
    if node.is_function() || node.is(&["macro_definition"]) {
        return Some(node.name());
    }
    let is_import = || {
        node.children().last().is_some_and(|value| {
            !value.is_closure()
                && ["require(", "import(", "chai", "assert"]
                    .iter()
                    .any(|it| value.text().contains(it))
        })
    };
    bound_name(node).filter(|_| !is_import())?.rsplit('.').next()
}
