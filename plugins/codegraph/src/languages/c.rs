//! C and C++.

use toolcell_sdk::native::Node;

use super::conditionals::opaque;
use crate::collector::Collector;
use crate::facts::{Kind, Qualifier, Role};
use crate::names::{self, Named};
use crate::paths;

/// Where macros have misled the parser, these can look like the names of functions.
const KEYWORDS: [&str; 9] =
    ["if", "for", "while", "switch", "return", "sizeof", "catch", "__attribute__", "decltype"];

pub fn visit<'a>(collector: &mut Collector<'a>, node: Node<'a>) {
    match node.kind() {
        "function_declarator" => function(collector, node),
        "operator_cast" => {
            let name = node.text().split('(').next().unwrap_or_default();
            let owner = node
                .ancestors()
                .take(4)
                .find(|outer| outer.kind() != "qualified_identifier")
                .unwrap_or(node);
            if let Some(cast) = collector.define_text(
                name,
                node.range().start,
                names::head(owner),
                owner.range().end,
                Kind::Method,
            ) {
                cast.is_declaration = owner.kind() != "function_definition";
            }
        }
        "struct_specifier" => compound(collector, node, Kind::Struct),
        "class_specifier" => compound(collector, node, Kind::Class),
        "union_specifier" => compound(collector, node, Kind::Union),
        "enum_specifier" => compound(collector, node, Kind::Enum),
        "type_identifier" | "primitive_type" => {
            let owner = declaration_of(node)
                .filter(|owner| owner.kind() == "type_definition" && node.field_name() != "type");
            if let Some(owner) = owner {
                let (head, at) = (owner.range(), node.range());
                // The name follows the body of `typedef struct { ... } name`, which is no part of its signature.
                let has_body = owner.field("type").is_some_and(|kind| kind.field("body").is_some());
                if let Some(alias) =
                    collector.define_claimed(node, head, at.end, Kind::Type).filter(|_| has_body)
                {
                    alias.signature = format!(
                        "{} {{...}} {}",
                        alias.signature.split(" {").next().unwrap_or_default(),
                        alias.name
                    );
                }
            }
        }
        "alias_declaration" | "concept_definition" => drop(collector.define(node, Kind::Type)),
        "namespace_definition" => {
            let name = node.field("name").map(|name| name.children().last().unwrap_or(name));
            if let Some(name) = name {
                collector.define_as(node, name, Kind::Module);
            }
        }
        "preproc_def" | "preproc_function_def" => {
            let end = node
                .field("parameters")
                .or_else(|| node.field("name"))
                .map_or(node.range().end, |last| last.range().end);
            if let Some(name) = node.field("name") {
                let head = if node.kind() == "preproc_def" {
                    names::head(node)
                } else {
                    node.range().start..end
                };
                if let Some(definition) =
                    collector.define_claimed(name, head, node.range().end, Kind::Macro)
                {
                    definition.container.clear();
                }
            }
        }
        "preproc_arg" if node.field_name() == "value" => macro_body(collector, node),
        "base_class_clause" => node.children().for_each(|base| collector.base(base)),
        "call_expression" => collector.call(node.field("function")),
        "new_expression" => collector.call(node.field("type")),
        "declaration"
        | "field_declaration"
        | "parameter_declaration"
        | "optional_parameter_declaration" => {
            for declarator in node.fields("declarator") {
                let name = std::iter::successors(Some(declarator), |outer| inner(*outer)).last();
                collector.declare(name, node.field("type"));
            }
        }
        "preproc_include" => {
            if let Some(path) = node.field("path") {
                let written = path.text().trim_matches(['"', '<', '>']);
                let target = if written.starts_with('.') {
                    paths::beside(collector.path, written)
                } else {
                    written.to_owned()
                };
                collector.import_module(node, &target, None);
            }
        }
        _ => {}
    }
}

/// The body of a `#define` is one token to the parser. A name before `(` in it counts as a call.
fn macro_body<'a>(collector: &mut Collector<'a>, body: Node<'a>) {
    let list = body.parent().and_then(|definition| definition.field("parameters"));
    let parameters: Vec<&str> = list.into_iter().flat_map(Node::children).map(Node::text).collect();
    let (text, mut at) = (body.text(), 0);
    while at < text.len() {
        let rest = &text.as_bytes()[at..];
        let length =
            rest.iter().take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_').count();
        if length == 0 {
            at += opaque(rest).unwrap_or(1);
            continue;
        }
        let (before, word, after) =
            (text[..at].trim_end(), &text[at..at + length], text[at + length..].trim_start());
        let is_pasted = before.ends_with('#') || after.starts_with("##");
        if !(is_pasted
            || rest[0].is_ascii_digit()
            || parameters.contains(&word)
            || KEYWORDS.contains(&word))
        {
            let role = if after.starts_with('(') { Role::Call } else { Role::Mention };
            let is_member = before.ends_with('.') || before.ends_with("->");
            let qualifier = if is_member { Qualifier::Value } else { Qualifier::Bare };
            collector.use_text(word, body.range().start + at, role, qualifier, String::new());
        }
        at += length;
    }
}

/// The declarator inside one that adds a pointer, a reference or the like.
fn inner(declarator: Node) -> Option<Node> {
    let is_wrapper = declarator.kind().ends_with("_declarator");
    is_wrapper.then(|| declarator.field("declarator").or_else(|| declarator.children().next()))?
}

/// The declaration that a declarator, or the name in one, is part of.
fn declaration_of(node: Node) -> Option<Node> {
    node.ancestors().take(32).find(|outer| !outer.kind().ends_with("_declarator"))
}

fn compound<'a>(collector: &mut Collector<'a>, node: Node<'a>, kind: Kind) {
    let name = node.field("name").and_then(|name| names::named(name, collector.source));
    if let (Some(named), Some(_)) = (name, node.field("body")) {
        collector.define_as(node, named.name, kind);
    }
}

fn function<'a>(collector: &mut Collector<'a>, declarator: Node<'a>) {
    // A name in brackets is a pointer's, unless it stands alone there to keep a macro from expanding.
    let written = declarator.field("declarator").and_then(|written| match written.kind() {
        "parenthesized_declarator" => written.child("identifier"),
        _ => Some(written),
    });
    let (Some(named), Some(owner)) =
        (written.and_then(|name| names::named(name, collector.source)), declaration_of(declarator))
    else {
        return;
    };
    let Named { name, prefix } = named;
    let after = collector.source.get(declarator.range().end..).unwrap_or_default().trim_start();
    // Where a constructor has not parsed, its last `member(value)` stands before a body.
    let before = collector.source.get(..declarator.range().start).unwrap_or_default().trim_end();
    let is_initialiser = before.ends_with(" :") || before.ends_with(',');
    let (head, end, has_body) = match owner.kind() {
        "function_definition" | "ERROR" if is_initialiser => return,
        _ if KEYWORDS.contains(&name.text()) => return,
        // C has no functions in functions: this is a loop macro such as `list_for_each(..) { }`.
        "function_definition" | "ERROR"
            if collector.is_in_function() && owner.field("type").is_none() =>
        {
            return collector.use_name(named, Role::Call);
        }
        "function_definition" => (names::head(owner), owner.range().end, true),
        "declaration" | "field_declaration" if !collector.is_in_function() => {
            (owner.range(), declarator.range().end, false)
        }
        "ERROR" if after.starts_with('{') => (declarator.range(), declarator.range().end, true),
        _ => return,
    };
    let is_static = owner
        .children()
        .any(|part| part.kind() == "storage_class_specifier" && part.text() == "static");
    let is_source =
        [".c", ".cc", ".cpp", ".cxx"].iter().any(|extension| collector.path.ends_with(extension));
    let Some(function) = collector.define_claimed(name, head, end, Kind::Function) else { return };
    if let Some(class) = names::path(prefix).and_then(|mut path| path.pop()) {
        class.clone_into(&mut function.container);
        function.kind = Kind::Method;
    }
    if function.kind == Kind::Method && function.name == function.container {
        function.kind = Kind::Constructor;
    }
    function.is_declaration = !has_body;
    function.is_private = is_static && is_source;
}
