//! Finding the name in an expression or a type, in terms that the grammars share.

use std::ops::Range;

use toolcell_sdk::native::Node;

/// How far wrappers and paths are followed. Real code stays well within it.
const MAX_NESTING: usize = 32;
const MAX_PREFIX_BYTES: usize = 400;

/// A name, and the text that qualifies it, such as `self.` or `std::fs::`.
#[derive(Clone, Copy)]
pub struct Named<'a> {
    pub name: Node<'a>,
    pub prefix: &'a str,
}

pub fn is_name(node: Node) -> bool {
    let kind = node.kind();
    node.is_leaf()
        && (kind.ends_with("identifier") || kind == "shorthand_property_identifier_pattern")
}

/// The name that an expression or a type comes down to: `push` of `a.b.push`, `Vec` of `&Vec<u8>`.
pub fn named<'a>(mut node: Node<'a>, source: &'a str) -> Option<Named<'a>> {
    let mut path_start = None;
    for _ in 0..MAX_NESTING {
        node = match node.kind() {
            _ if is_name(node) || matches!(node.kind(), "destructor_name" | "operator_name") => {
                let start = node.range().start;
                return Some(Named {
                    name: node,
                    prefix: source.get(path_start.unwrap_or(start)..start)?,
                });
            }
            "attribute"
            | "conditional_access_expression"
            | "dotted_name"
            | "field_access"
            | "field_expression"
            | "member_access_expression"
            | "member_binding_expression"
            | "member_expression"
            | "nested_identifier"
            | "nested_type_identifier"
            | "qualified_identifier"
            | "qualified_name"
            | "qualified_type"
            | "scoped_identifier"
            | "scoped_type_identifier"
            | "selector_expression" => {
                path_start.get_or_insert(node.range().start);
                node.children().last()?
            }
            "abstract_type"
            | "await_expression"
            | "class_specifier"
            | "dependent_name"
            | "dynamic_type"
            | "generic_function"
            | "generic_name"
            | "generic_type"
            | "index_expression"
            | "non_null_expression"
            | "nullable_type"
            | "parenthesized_expression"
            | "pointer_expression"
            | "pointer_type"
            | "primary_constructor_base_type"
            | "reference_type"
            | "struct_specifier"
            | "subscript"
            | "template_function"
            | "template_method"
            | "template_type"
            | "type"
            | "type_annotation"
            | "type_elem" => node
                .field("type")
                .or_else(|| node.field("name"))
                .or_else(|| node.children().next())?,
            _ => return None,
        };
    }
    None
}

/// The names in a prefix, without their type arguments. None if it is more than a path.
pub fn path(prefix: &str) -> Option<Vec<&str>> {
    if prefix.len() > MAX_PREFIX_BYTES || prefix.starts_with(['.', '?', '<']) {
        return None;
    }
    if prefix.starts_with("super(")
        && prefix.matches(')').count() == 1
        && prefix.trim_end().ends_with(").")
    {
        return Some(vec!["super"]);
    }
    let (mut names, mut depth, mut rest) = (Vec::new(), 0, prefix);
    while let Some(first) = rest.chars().next() {
        let word = rest.find(|next: char| !is_word(next)).unwrap_or(rest.len());
        match first {
            _ if word > 0 && depth == 0 => names.push(&rest[..word]),
            '<' => depth += 1,
            '>' if depth > 0 => depth -= 1,
            _ if depth > 0 || first.is_whitespace() || ".:->?!".contains(first) => {}
            _ => return None,
        }
        rest = &rest[word.max(first.len_utf8())..];
    }
    Some(names)
}

/// The path that a node spells, with `/` between its parts, if the node is nothing more.
pub fn whole_path(node: Node) -> Option<String> {
    let is_path = is_name(node)
        || matches!(
            node.kind(),
            "attribute"
                | "generic_type"
                | "member_expression"
                | "qualified_type"
                | "scoped_type_identifier"
                | "selector_expression"
        );
    Some(path(node.text()).filter(|_| is_path)?.join("/"))
}

/// The entries of a list of parameters or arguments.
pub fn items(list: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    list.children()
        .filter(|item| !item.kind().ends_with("comment") && item.kind() != "attribute_item")
}

pub fn is_word(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '$' | '#')
}

/// The word that stands before a byte, on the same line.
pub fn word_before(source: &str, at: usize) -> &str {
    let before = source.get(..at).unwrap_or_default().trim_end_matches([' ', '\t']);
    &before[before.trim_end_matches(is_word).len()..]
}

/// The bytes of a definition's signature: after its attributes, and up to its body or value.
pub fn head(node: Node) -> Range<usize> {
    let is_attribute = |child: &Node| {
        matches!(child.kind(), "attribute_list" | "decorator" | "annotation" | "marker_annotation")
    };
    let leading = node.child("modifiers").unwrap_or(node).children().take_while(is_attribute);
    let start = leading.last().map_or(node.range().start, |last| last.range().end);
    let value = ["value", "right", "type"].into_iter().find_map(|field| node.field(field));
    let body =
        node.field("body").or_else(|| node.field("accessors")).or_else(|| value?.field("body"));
    let text = node.text();
    let first_line = || {
        node.range().start
            + text.bytes().take(1000).position(|byte| byte == b'\n').unwrap_or(text.len())
    };
    let has_parameters =
        ["parameters", "declarator"].into_iter().any(|field| node.field(field).is_some());
    let end = match body {
        // A comment can stand between a Python function's colon and its body.
        Some(body) => node
            .children()
            .filter(|child| child.kind() == "comment")
            .chain([body])
            .map(|next| next.range().start)
            .min(),
        None if has_parameters || start > node.range().start => Some(node.range().end),
        None => None,
    };
    start..end.unwrap_or_else(first_line).max(start)
}

/// Text with single spaces for its blanks, without what would open a body, and cut to `most` characters.
pub fn one_line(text: &str, most: usize) -> String {
    let text = &text[..text.floor_char_boundary(most * 16)];
    let mut line = text
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
        .replace("( ", "(")
        .replace(", )", ")");
    line.truncate(line.trim_end_matches([' ', '{', ':', ';']).len());
    clipped(line, most)
}

pub fn clipped(mut line: String, most: usize) -> String {
    if let Some((cut, _)) = line.char_indices().nth(most) {
        line.replace_range(cut.., "...");
    }
    line
}
