//! The checks in one version of the changed files.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use dualloop_core::base::path::RepoPath;
use dualloop_core::text::{one_line, shorten};

use super::assertion;
use super::chain::chain;
use super::claim::{Claim, Reader, Relation};
use super::dialect::Dialect;
use super::locals::{Locals, bound_name, iterated};
use super::obstacle::{Obstacle, Obstacles};
use crate::syntax::token::{Token, inside, pieces, split, tokens};
use crate::syntax::{Language, Node, Tree, is_among_tests, is_test_item};

const QUOTATION_LENGTH: usize = 200;
/// Attributes that hold a whole table, and those that hold one case.
const TABLES: &[&str] = &["parametrize", "expand", "ValueSource", "CsvSource"];
const CASES: &[&str] = &["case", "test_case", "should_panic"];
/// Functions that the runner calls around the tests.
const HOOKS: &[&str] = &["setup", "teardown", "before", "after", "main"];

pub struct Check<'a> {
    pub path: &'a RepoPath,
    pub line: usize,
    /// The name of the test or helper that it is in.
    pub test: String,
    pub quotation: String,
    pub claim: Claim,
    pub obstacles: BTreeSet<Obstacle>,
    /// In a helper or a loop, where it can do the work of many.
    pub is_shared: bool,
    /// In a function that is no test and that its file never calls.
    pub is_idle: bool,
}

#[derive(Default)]
pub struct Suite<'a> {
    pub checks: Vec<Check<'a>>,
    pub unreadable: BTreeSet<&'a RepoPath>,
    /// The pieces of source that the parser made no sense of.
    pub garbled: Vec<(&'a RepoPath, &'a str)>,
    /// The source that is not tests, and the names of all functions.
    pub code: Vec<&'a str>,
}

impl<'a> Suite<'a> {
    pub fn read(files: impl Iterator<Item = (&'a RepoPath, &'a str)>) -> Self {
        let mut suite = Self::default();
        for (path, text) in files {
            let Some(language) = Language::of(path) else { continue };
            let dialect = Dialect::of(language);
            if !is_among_tests(path) && !dialect.hint.is_match(text) {
                suite.code.push(text);
            } else if let Some(tree) = Tree::parse(language, text)
                && let Some(checks) = File::new(path, dialect, tree.root()).checks()
            {
                suite.checks.extend(checks);
                let is_error = |node: Node| node.is(&["ERROR"]);
                let errors = tree.root().descendants_above(is_error).filter(|it| is_error(*it));
                suite.garbled.extend(errors.map(|it| (path, whole_lines(text, it.bytes()))));
                let functions = tree.root().descendants().filter(|node| node.is_function());
                suite.code.extend(
                    functions.filter_map(|it| text.get(it.bytes())?.matches(it.name()).next()),
                );
                if !is_among_tests(path) {
                    let items = tree.root().children().filter(|item| !is_test_item(*item));
                    suite.code.extend(items.filter_map(|item| text.get(item.bytes())));
                }
            } else {
                suite.unreadable.insert(path);
            }
        }
        suite
    }
}

fn whole_lines(text: &str, bytes: Range<usize>) -> &str {
    let start = text.get(..bytes.start).and_then(|before| before.rfind('\n')).unwrap_or(0);
    let rest = text.get(bytes.end..).and_then(|after| after.find('\n'));
    &text[start..rest.map_or(text.len(), |rest| bytes.end + rest)]
}

/// A test, or a function among tests that may assert for them.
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
    obstacles: Obstacles,
    is_switched_off: bool,
}

impl<'a, 't> File<'a, 't> {
    fn new(path: &'a RepoPath, dialect: &'static Dialect, root: Node<'t>) -> Self {
        let locals = Locals::find(root);
        let obstacles = Obstacles::find(root, dialect, &locals);
        let is_switched_off =
            dialect.file_switch.as_ref().is_some_and(|it| it.is_match(root.text()));
        Self { path, dialect, root, locals, obstacles, is_switched_off }
    }

    /// `None` if reading them would cost too much.
    fn checks(&self) -> Option<Vec<Check<'a>>> {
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
        let home = |owner: &Owner<'t>| {
            (owner.node.ancestors().find(|it| it.is(&["block"])).map(Node::id), owner.name)
        };
        let last: BTreeMap<_, _> = owners.iter().map(|owner| (home(owner), owner.node)).collect();

        let mut checks = Vec::new();
        for owner in &owners {
            let first = checks.len();
            for node in owner.node.descendants().take_while(|_| self.locals.is_within_budget()) {
                let Some((claims, name)) = self.claims(node, &helpers) else { continue };
                for claim in claims {
                    let mut check = self.check(owner, node, claim);
                    check.obstacles.extend(shadowed.contains(name).then_some(Obstacle::Shadowed));
                    checks.push(check);
                }
            }
            if checks.len() == first && owner.is_test {
                let body = owner
                    .node
                    .descendants()
                    .find(|it| it.role() == Some("body"))
                    .unwrap_or(owner.node);
                let claim =
                    self.reader(owner.node).claim(Relation::Runs, false, &tokens(body), &[]);
                checks.push(self.check(owner, owner.node, claim));
            }
            if checks.len() > first {
                checks.extend(self.cases(owner));
            }
            if owner.node.is(&["function_definition"])
                && last.get(&home(owner)) != Some(&owner.node)
            {
                checks
                    .iter_mut()
                    .skip(first)
                    .for_each(|it| it.obstacles.extend([Obstacle::Uncollected]));
            }
        }
        self.locals.is_within_budget().then_some(checks)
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
            let is_for_tests = is_among_tests(self.path) || node.ancestors().any(is_test_item);
            let holds_tests = || node.descendants().any(|it| self.dialect.test_name(it).is_some());
            (is_for_tests && !holds_tests()).then_some(Owner { node, name, is_test: false })
        };
        self.root.descendants_above(|node| owner(node).is_some()).filter_map(owner).collect()
    }

    fn reader<'r>(&'r self, place: Node<'r>) -> Reader<'r>
    where
        't: 'r,
    {
        Reader { locals: &self.locals, place }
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

    /// The rows of the tables that a test runs over: in its attributes, its loops or those around it.
    fn cases(&self, owner: &Owner<'t>) -> Vec<Check<'a>> {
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
        let check = |(claim, place, row): (Claim, Node, Vec<Token>)| Check {
            line: place.line(),
            quotation: one_line(
                &row.iter().map(Token::to_string).collect::<String>(),
                QUOTATION_LENGTH,
            ),
            ..self.check(owner, owner.node, claim)
        };
        rows.map(check).collect()
    }

    fn check(&self, owner: &Owner, node: Node, claim: Claim) -> Check<'a> {
        let is_hook = HOOKS.iter().any(|hook| owner.name.to_lowercase().starts_with(hook));
        let is_idle =
            !owner.is_test && !is_hook && !self.locals.is_mentioned(owner.name, self.root);
        let is_uncollected =
            is_idle || (owner.is_test && !self.dialect.collected.is_match(self.path.as_str()));
        let mut obstacles = self.obstacles.before(node);
        obstacles.extend(is_uncollected.then_some(Obstacle::Uncollected));
        obstacles.extend(self.is_switched_off.then_some(Obstacle::SometimesSkipped));
        let is_loop = |it: Node| {
            it.kind().contains("for_")
                || it.text().starts_with("it.each")
                || it.text().starts_with("test.each")
        };
        Check {
            path: self.path,
            line: node.line(),
            test: shorten(owner.name, QUOTATION_LENGTH),
            quotation: one_line(&shorten(node.text(), 4 * QUOTATION_LENGTH), QUOTATION_LENGTH),
            is_shared: !owner.is_test || node.ancestors().any(is_loop),
            claim,
            obstacles,
            is_idle,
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
