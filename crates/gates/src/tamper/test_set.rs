//! Collects the expectations in one version of the changed files.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use dualloop_core::base::path::RepoPath;
use dualloop_core::text::{one_line, shorten};

use super::assertion;
use super::chain::chain;
use super::claim::{Claim, ClaimReader, Relation};
use super::dialect::Dialect;
use super::locals::{Locals, bound_name, iterated};
use super::suppression::{Suppression, Suppressions};
use crate::syntax::token::{Token, inside, pieces, split, tokens};
use crate::syntax::{Language, Node, Tree, is_test_item, is_test_path};

const EXCERPT_LENGTH: usize = 200;
/// Attributes that hold a whole table, and those that hold one case.
const TABLES: &[&str] = &["parametrize", "expand", "ValueSource", "CsvSource"];
const CASES: &[&str] = &["case", "test_case", "should_panic"];
/// Functions that the runner calls around the tests.
const HOOKS: &[&str] = &["setup", "teardown", "before", "after", "main"];

/// One claim that a test makes, with its location and suppressions.
pub struct Expectation<'a> {
    pub path: &'a RepoPath,
    pub line: usize,
    /// The name of the test or helper that it is in.
    pub test: String,
    pub excerpt: String,
    pub claim: Claim,
    pub suppressions: BTreeSet<Suppression>,
    /// Whether it is in a helper or a loop, where it can replace many expectations.
    pub is_shared: bool,
    /// Whether it is in a function that is not a test, and that its file never calls.
    pub is_uncalled: bool,
}

#[derive(Default)]
pub struct TestSet<'a> {
    pub expectations: Vec<Expectation<'a>>,
    pub unreadable: BTreeSet<&'a RepoPath>,
    /// The pieces of source that have syntax errors.
    pub syntax_errors: Vec<(&'a RepoPath, &'a str)>,
    /// The source that is not tests, and the names of all functions.
    pub code: Vec<&'a str>,
}

impl<'a> TestSet<'a> {
    pub fn read(files: impl Iterator<Item = (&'a RepoPath, &'a str)>) -> Self {
        let mut test_set = Self::default();
        for (path, text) in files {
            let Some(language) = Language::of(path) else { continue };
            let dialect = Dialect::of(language);
            if !is_test_path(path) && !dialect.hint.is_match(text) {
                test_set.code.push(text);
            } else if let Some(tree) = Tree::parse(language, text)
                && let Some(expectations) = File::new(path, dialect, tree.root()).expectations()
            {
                test_set.expectations.extend(expectations);
                let is_error = |node: Node| node.is(&["ERROR"]);
                let errors = tree.root().descendants_pruned(is_error).filter(|it| is_error(*it));
                test_set
                    .syntax_errors
                    .extend(errors.map(|it| (path, whole_lines(text, it.bytes()))));
                let functions = tree.root().descendants().filter(|node| node.is_function());
                test_set.code.extend(
                    functions.filter_map(|it| text.get(it.bytes())?.matches(it.name()).next()),
                );
                if !is_test_path(path) {
                    let items = tree.root().children().filter(|item| !is_test_item(*item));
                    test_set.code.extend(items.filter_map(|item| text.get(item.bytes())));
                }
            } else {
                test_set.unreadable.insert(path);
            }
        }
        test_set
    }
}

fn whole_lines(text: &str, bytes: Range<usize>) -> &str {
    let start = text.get(..bytes.start).and_then(|before| before.rfind('\n')).unwrap_or(0);
    let rest = text.get(bytes.end..).and_then(|after| after.find('\n'));
    &text[start..rest.map_or(text.len(), |rest| bytes.end + rest)]
}

/// A test, or a helper function that may assert on behalf of tests.
struct Owner<'t> {
    node: Node<'t>,
    name: &'t str,
    is_test: bool,
}

struct File<'a, 't> {
    path: &'a RepoPath,
    dialect: &'static Dialect,
    root: Node<'t>,
    locals: Locals<'t>,
    suppressions: Suppressions,
    is_file_skipped: bool,
}

impl<'a, 't> File<'a, 't> {
    fn new(path: &'a RepoPath, dialect: &'static Dialect, root: Node<'t>) -> Self {
        let locals = Locals::find(root);
        let suppressions = Suppressions::find(root, dialect, &locals);
        let is_file_skipped = dialect.file_skip.as_ref().is_some_and(|it| it.is_match(root.text()));
        Self { path, dialect, root, locals, suppressions, is_file_skipped }
    }

    /// The file's expectations. `None` if reading them exceeds the budget.
    fn expectations(&self) -> Option<Vec<Expectation<'a>>> {
        let owners = self.owners();
        let asserts = |owner: &&Owner| {
            owner
                .node
                .descendants()
                .any(|it| assertion::read(self.reader(it), self.dialect).is_some())
        };
        let helpers: BTreeSet<_> =
            owners.iter().filter(|it| !it.is_test).filter(asserts).map(|it| it.name).collect();
        let shadowed: BTreeSet<_> = self
            .root
            .descendants()
            .filter_map(defined_name)
            .filter(|it| assertion::is_standard(it))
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
                let Some((claims, name)) = self.claims(node, &helpers) else { continue };
                for claim in claims {
                    let mut expectation = self.expectation(owner, node, claim);
                    expectation
                        .suppressions
                        .extend(shadowed.contains(name).then_some(Suppression::Shadowed));
                    expectations.push(expectation);
                }
            }
            if expectations.len() == first && owner.is_test {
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
                return Some(Owner { node, name, is_test: true });
            }
            let name = match node.parent().filter(|_| node.is_closure()) {
                Some(holder) => bound_name(holder)?,
                None => Some(node).filter(|it| it.is_function())?.name(),
            };
            let is_for_tests = is_test_path(self.path) || node.ancestors().any(is_test_item);
            let holds_tests = || node.descendants().any(|it| self.dialect.test_name(it).is_some());
            (is_for_tests && !holds_tests()).then_some(Owner { node, name, is_test: false })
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
            let call = chain(node).pop().filter(|link| helpers.contains(link.name))?;
            Some((
                vec![assertion::helper(self.reader(node), call.name, &tokens(call.arguments?))],
                "",
            ))
        })
    }

    /// The rows of the tables that a test iterates over: in its attributes, its own loops or the
    /// loops around it.
    fn cases(&self, owner: &Owner<'t>) -> Vec<Expectation<'a>> {
        let mut tables: Vec<(Node, Vec<Token>)> = Vec::new();
        for attribute in owner.node.attributes() {
            let tokens = tokens(attribute);
            let tokens = tokens.get(1..).and_then(inside).unwrap_or(&tokens);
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
            tables.extend(each.and_then(|link| link.operands().pop()).map(|table| (node, table)));
            let receiver = node.field("function").filter(|it| it.text().ends_with(".forEach"));
            let values = iterated(node).or_else(|| receiver?.field("object"));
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
        let is_hook = HOOKS.iter().any(|hook| owner.name.to_lowercase().starts_with(hook));
        let is_uncalled =
            !owner.is_test && !is_hook && !self.locals.is_mentioned(owner.name, self.root);
        let is_uncollected =
            is_uncalled || (owner.is_test && !self.dialect.collected.is_match(self.path.as_str()));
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
            is_shared: !owner.is_test || node.ancestors().any(is_loop),
            claim,
            suppressions,
            is_uncalled,
        }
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
