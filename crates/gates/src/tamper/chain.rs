//! Parses a call into a chain of names with their arguments, such as `expect(a).not.toBe(b)`.

use crate::syntax::Node;
use crate::syntax::token::{Token, inside, split, tokens};

const CALLS: &[&str] = &["call", "call_expression", "macro_invocation", "method_invocation"];
const MEMBERS: &[&str] =
    &["attribute", "field_access", "field_expression", "member_expression", "selector_expression"];

#[derive(Clone, Copy)]
pub struct Link<'a> {
    pub name: &'a str,
    pub arguments: Option<Node<'a>>,
}

/// The chain that ends at this node, in source order. Empty if the node is part of a longer chain.
pub fn chain(node: Node<'_>) -> Vec<Link<'_>> {
    let is_link = |node: Node| node.is(CALLS) || node.is(MEMBERS);
    let mut links = Vec::new();
    if !is_link(node) || node.parent().is_some_and(is_link) {
        return links;
    }
    let mut arguments = None;
    let mut next = Some(node);
    while let Some(node) = next {
        let first_of = |roles: &[&str]| roles.iter().find_map(|role| node.field(role));
        if node.is(CALLS) {
            let own = node.field("arguments").or_else(|| node.children().last());
            // Ruby needs no brackets for a call.
            let own = own.filter(|it| it.role() != Some("name"));
            links.extend(arguments.map(|arguments| Link { name: "", arguments: Some(arguments) }));
            arguments = own;
        }
        let name = if is_link(node) {
            first_of(&["attribute", "property", "field", "name"])
        } else {
            Some(node)
        };
        if let Some(name) = name {
            let name = name.text().split('<').next().unwrap_or_default();
            let name =
                name.rsplit([':', '\\']).next().unwrap_or_default().trim_start_matches(['$', '.']);
            links.push(Link { name, arguments: arguments.take() });
        }
        next = first_of(&["function", "macro", "object", "operand", "value"])
            .filter(|_| is_link(node));
    }
    links.reverse();
    links
}

impl Link<'_> {
    pub fn operands(self) -> Vec<Vec<Token>> {
        let tokens = self.arguments.map(tokens).unwrap_or_default();
        split(inside(&tokens).unwrap_or(&tokens), &[","]).into_iter().map(<[_]>::to_vec).collect()
    }
}
