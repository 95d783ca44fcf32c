//! Gives the nodes of every grammar the same names, so that the gates need know only one set.
//!
//! The shared names are those of the grammars for JavaScript, Python and Java.

use tree_sitter::Node;

use super::Language;

/// A node's own kind, and its shared one.
type Kinds = &'static [(&'static str, &'static str)];
/// A parent's own kind; a child's field, kind or position, as `#0`; and that child's shared role.
/// The first match counts.
type Roles = &'static [(&'static str, &'static str, &'static str)];

const C: (Kinds, Roles) = (
    &[
        ("class_specifier", "class_declaration"),
        ("compound_statement", "block"),
        ("for_range_loop", "for_statement"),
        ("init_declarator", "variable_declarator"),
        ("preproc_function_def", "macro_definition"),
        ("preproc_if", "if_statement"),
        ("preproc_ifdef", "if_statement"),
        ("struct_specifier", "class_declaration"),
    ],
    &[
        ("field_expression", "argument", "object"),
        ("for_range_loop", "declarator", "left"),
        ("init_declarator", "declarator", "name"),
        ("preproc_if", "", "consequence"),
        ("preproc_ifdef", "name", "condition"),
        ("preproc_ifdef", "", "consequence"),
    ],
);
const C_SHARP: (Kinds, Roles) = (
    &[
        ("foreach_statement", "for_statement"),
        ("interpolated_string_expression", "string"),
        ("invocation_expression", "call_expression"),
        ("local_function_statement", "function_declaration"),
        ("member_access_expression", "member_expression"),
        ("operator_declaration", "method_declaration"),
        ("verbatim_string_literal", "string"),
    ],
    &[("member_access_expression", "expression", "object"), ("variable_declarator", "#1", "value")],
);
const KOTLIN: (Kinds, Roles) = (
    &[
        ("function_value_parameters", "parameters"),
        ("lambda_literal", "lambda"),
        ("multiline_string_literal", "string"),
        ("navigation_expression", "member_expression"),
        ("object_declaration", "class_declaration"),
        ("property_declaration", "variable_declarator"),
        ("try_expression", "try_statement"),
    ],
    &[
        ("call_expression", "#0", "function"),
        ("call_expression", "value_arguments", "arguments"),
        ("for_statement", "#0", "left"),
        ("for_statement", "#1", "right"),
        ("function_declaration", "function_body", "body"),
        ("function_declaration", "function_value_parameters", "parameters"),
        ("if_expression", "#1", "consequence"),
        ("navigation_expression", "#0", "object"),
        ("navigation_expression", "#1", "property"),
        ("property_declaration", "modifiers", "modifiers"),
        ("property_declaration", "variable_declaration", "name"),
        ("property_declaration", "", "value"),
        ("try_expression", "#0", "body"),
    ],
);
const PHP: (Kinds, Roles) = (
    &[
        ("anonymous_function", "lambda"),
        ("compound_statement", "block"),
        ("encapsed_string", "string"),
        ("foreach_statement", "for_statement"),
        ("function_call_expression", "call_expression"),
        ("heredoc", "string"),
        ("member_access_expression", "member_expression"),
        ("member_call_expression", "method_invocation"),
        ("name", "identifier"),
        ("nowdoc", "string"),
        ("scoped_call_expression", "method_invocation"),
    ],
    &[
        ("foreach_statement", "#0", "right"),
        ("foreach_statement", "#1", "left"),
        ("if_statement", "body", "consequence"),
        ("scoped_call_expression", "scope", "object"),
    ],
);
const RUBY: (Kinds, Roles) = (
    &[
        ("begin", "block"),
        ("block", "lambda"),
        ("block_body", "block"),
        ("block_parameters", "parameters"),
        ("body_statement", "block"),
        ("break", "break_statement"),
        ("call", "method_invocation"),
        ("class", "class_declaration"),
        ("do_block", "lambda"),
        ("else", "block"),
        ("heredoc_body", "string"),
        ("if", "if_statement"),
        ("if_modifier", "if_statement"),
        ("method", "function_definition"),
        ("method_parameters", "parameters"),
        ("module", "class_declaration"),
        // It leaves a block as `return` leaves a method.
        ("next", "return_statement"),
        ("return", "return_statement"),
        ("simple_symbol", "string"),
        ("singleton_method", "method_definition"),
        ("then", "block"),
        ("unless", "if_statement"),
        ("unless_modifier", "if_statement"),
        ("while", "while_statement"),
    ],
    &[
        ("call", "method", "name"),
        ("call", "receiver", "object"),
        ("if_modifier", "body", "consequence"),
        ("unless", "alternative", "consequence"),
        ("unless", "consequence", "alternative"),
        ("unless_modifier", "body", "alternative"),
    ],
);
const SHELL: (Kinds, Roles) = (
    &[
        ("compound_statement", "block"),
        ("do_group", "block"),
        ("raw_string", "string"),
        ("variable_assignment", "variable_declarator"),
        ("variable_name", "identifier"),
    ],
    &[
        ("for_statement", "variable", "name"),
        ("if_statement", "elif_clause", "alternative"),
        ("if_statement", "else_clause", "alternative"),
        ("if_statement", "", "consequence"),
    ],
);
const SWIFT: (Kinds, Roles) = (
    &[
        ("do_statement", "try_statement"),
        ("lambda_literal", "lambda"),
        ("line_string_literal", "string"),
        ("multi_line_string_literal", "string"),
        ("navigation_expression", "member_expression"),
        ("property_declaration", "variable_declarator"),
        ("simple_identifier", "identifier"),
        ("statements", "block"),
    ],
    &[
        ("call_expression", "#0", "function"),
        ("do_statement", "#0", "body"),
        ("for_statement", "collection", "right"),
        ("for_statement", "item", "left"),
        ("if_statement", "#1", "consequence"),
        ("macro_invocation", "#0", "macro"),
        ("navigation_expression", "suffix", "property"),
        ("navigation_expression", "target", "object"),
    ],
);

pub(super) struct Vocabulary {
    language: Language,
    kinds: Kinds,
    roles: Roles,
}

impl Vocabulary {
    pub(super) fn of(language: Language) -> Self {
        let (kinds, roles) = match language {
            Language::C | Language::Cpp => C,
            Language::CSharp => C_SHARP,
            Language::Kotlin => KOTLIN,
            Language::Php => PHP,
            Language::Ruby => RUBY,
            Language::Shell => SHELL,
            Language::Swift => SWIFT,
            _ => (&[][..], &[][..]),
        };
        Self { language, kinds, roles }
    }

    pub(super) fn kind(&self, own: &'static str, node: Node, source: &str) -> &'static str {
        let text = || source.get(node.byte_range()).unwrap_or_default();
        let keyword = || text().split([' ', '(', '\n']).next().unwrap_or_default();
        match (self.language, own) {
            _ if !node.is_named() => own,
            (Language::Swift, "control_transfer_statement") => match keyword() {
                "throw" => "throw_statement",
                "return" => "return_statement",
                _ => "break_statement",
            },
            (Language::Ruby, "call") if keyword() == "raise" => "raise_statement",
            (Language::Shell, "string") if text().contains('$') => "interpolated",
            _ => self.kinds.iter().find(|it| it.0 == own).map_or(own, |it| it.1),
        }
    }

    /// The role of a named child. `position` counts its earlier siblings, without comments.
    pub(super) fn role(
        &self,
        parent: &str,
        (kind, field): (&str, Option<&'static str>),
        position: usize,
    ) -> Option<&'static str> {
        let fits = |child: &str| match child.strip_prefix('#') {
            Some(number) => number.parse() == Ok(position),
            None => child == field.unwrap_or_default() || (field.is_none() && child == kind),
        };
        self.roles.iter().find(|it| it.0 == parent && fits(it.1)).map(|it| it.2).or(field)
    }

    /// The text to give the parser. It has the source's length, so positions stay the same.
    ///
    /// No grammar knows bats, whose `@test "title" {` becomes a function with the title as its name.
    pub(super) fn for_parser<'a>(&self, source: &'a str) -> std::borrow::Cow<'a, str> {
        if self.language != Language::Shell || !source.contains("@test ") {
            return source.into();
        }
        let as_function = |line: &str| {
            let heading = line.trim_end().strip_suffix('{').filter(|it| it.starts_with("@test "));
            match heading.map(str::len) {
                Some(length) => format!("{}(){}", "t".repeat(length - 2), &line[length..]),
                None => line.to_owned(),
            }
        };
        source.split_inclusive('\n').map(as_function).collect()
    }
}
