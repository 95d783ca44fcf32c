//! Finds inline tests, and swaps them for those of another version of the file.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::LazyLock;

use dualloop_core::base::path::RepoPath;
use dualloop_core::text::pattern;
use regex::Regex;

use super::{Language, Node, Tree};

static FOR_TESTS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^#\[(cfg\((all\(([^()]*,)?)?test[,)]|(\w+::)*(test|rstest|test_case)[(\]])")
});

/// The file `code`, with its tests replaced by those of the file `tests`.
///
/// `None` if the language keeps no tests beside the code, or nothing would change.
pub fn with_tests_of(path: &RepoPath, code: &str, tests: &str) -> Option<String> {
    let language = Language::of(path).filter(|language| *language == Language::Rust)?;
    if !code.contains("test") && !tests.contains("test") {
        return None;
    }
    let (ours, theirs) = (Tree::parse(language, code)?, Tree::parse(language, tests)?);
    let (outgoing, incoming) = (test_items(&ours), test_items(&theirs));
    let mut additions = by_item_path(&incoming, tests);
    if additions == by_item_path(&outgoing, code) {
        return None;
    }

    let mut edits: Vec<_> = outgoing.into_iter().map(|(_, bytes)| (bytes, String::new())).collect();
    // An item whose module or `impl` is absent here has nothing to test, and is left out.
    for list in ours.root().descendants_pruned(|node| !holds_items(node)) {
        let end = match list.kind() {
            "source_file" => code.len(),
            "declaration_list" => list.bytes().end.saturating_sub(1),
            _ => continue,
        };
        if let Some(items) = additions.remove(&item_path(list)) {
            edits.push((end..end, format!("\n{}\n", items.join("\n"))));
        }
    }
    edits.sort_by_key(|(bytes, _)| bytes.start);
    let mut result = String::new();
    let mut copied = 0;
    for (bytes, text) in edits {
        result.extend([code.get(copied..bytes.start)?, &text]);
        copied = bytes.end;
    }
    result.push_str(code.get(copied..)?);
    (result != code).then_some(result)
}

/// Whether this Rust item is compiled only for tests.
pub fn is_test_item(node: Node) -> bool {
    let is_for_tests = |attribute: Node| {
        FOR_TESTS.is_match(&attribute.text().replace(|c: char| c.is_whitespace() || c == '!', ""))
    };
    let inner = node.field("body").into_iter().flat_map(Node::children);
    !node.is(&["attribute_item"])
        && !node.is_comment()
        && node
            .attributes()
            .chain(inner.take_while(|c| c.is(&["inner_attribute_item"])))
            .any(is_for_tests)
}

fn holds_items(node: Node) -> bool {
    node.is(&["source_file", "mod_item", "impl_item", "declaration_list"]) && !is_test_item(node)
}

/// The names of the modules and `impl`s that enclose a node.
fn item_path(node: Node<'_>) -> Vec<&str> {
    let parts =
        node.ancestors().flat_map(|item| ["name", "trait", "type"].map(|role| item.field(role)));
    parts.flatten().map(Node::text).collect()
}

/// Each outermost test item, with its byte range including attributes and documentation.
fn test_items<'a>(tree: &'a Tree) -> Vec<(Node<'a>, Range<usize>)> {
    let mut items = Vec::new();
    let mut preamble = None;
    for node in tree.root().descendants_pruned(|node| !holds_items(node)) {
        if node.is(&["attribute_item"]) || (node.is_comment() && node.field("outer").is_some()) {
            preamble.get_or_insert(node.bytes().start);
        } else if !node.is_comment() {
            let start = preamble.take().unwrap_or(node.bytes().start);
            if is_test_item(node) {
                items.push((node, start..node.bytes().end));
            }
        }
    }
    items
}

fn by_item_path<'a>(
    items: &[(Node<'a>, Range<usize>)],
    source: &'a str,
) -> BTreeMap<Vec<&'a str>, Vec<&'a str>> {
    let mut grouped: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (item, bytes) in items {
        let path = item.parent().map(item_path).unwrap_or_default();
        grouped.entry(path).or_default().extend(source.get(bytes.clone()));
    }
    grouped
}
