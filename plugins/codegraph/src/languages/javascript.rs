//! JavaScript and TypeScript, with JSX.

mod modules;

use toolcell_sdk::native::Node;

use crate::collector::Collector;
use crate::facts::Kind;
use crate::names;

pub fn visit<'a>(collector: &mut Collector<'a>, node: Node<'a>) {
    let kind = match node.kind() {
        "class_declaration" | "abstract_class_declaration" => Kind::Class,
        "interface_declaration" => Kind::Interface,
        "enum_declaration" => Kind::Enum,
        "type_alias_declaration" => Kind::Type,
        "module" | "internal_module" => Kind::Module,
        // A value that is being bound has been defined under that name already.
        "class" if !matches!(node.field_name(), "value" | "right") || is_exported(node) => {
            Kind::Class
        }
        "function_expression"
            if !matches!(node.field_name(), "value" | "right") || is_exported(node) =>
        {
            Kind::Function
        }
        _ => return visit_other(collector, node),
    };
    collector.define(node, kind);
}

fn is_exported(value: Node) -> bool {
    value.parent().is_some_and(|parent| parent.kind() == "export_statement")
}

fn visit_other<'a>(collector: &mut Collector<'a>, node: Node<'a>) {
    match node.kind() {
        "function_declaration" | "generator_function_declaration" | "function_signature" => {
            collector.define_function(node, Kind::Function);
        }
        "method_definition" | "method_signature" | "abstract_method_signature" => {
            let is_constructor =
                node.field("name").is_some_and(|name| name.text() == "constructor");
            collector.define_function(
                node,
                if is_constructor { Kind::Constructor } else { Kind::Method },
            );
        }
        "variable_declarator" => variable(collector, node),
        "field_definition" | "public_field_definition" | "pair" => {
            let name = ["name", "property", "key"].into_iter().find_map(|field| node.field(field));
            if node.kind() != "pair" {
                collector.declare(
                    name,
                    node.field("type").or_else(|| node.field("value")?.field("constructor")),
                );
            }
            if let (Some(name), Some(Kind::Function)) = (name, defined_by(node.field("value"))) {
                collector.define_as(node, name, Kind::Method);
            }
        }
        "assignment_expression" => assignment(collector, node),
        "class_heritage" | "implements_clause" | "extends_type_clause" => {
            node.children().for_each(|base| collector.base(base))
        }
        "extends_clause" => node.fields("value").for_each(|base| collector.base(base)),
        "call_expression" => {
            match (modules::required(collector.path, node), node.field("function")) {
                (Some(module), _) => collector.import(node, &module, ""),
                (None, Some(callee)) if modules::call_required(collector, callee) => {}
                (None, callee) => collector.call(callee),
            }
        }
        "new_expression" => collector.call(node.field("constructor")),
        "jsx_opening_element" | "jsx_self_closing_element" => {
            collector.call(
                node.field("name").filter(|name| name.text().starts_with(char::is_uppercase)),
            );
        }
        "required_parameter" | "optional_parameter" => {
            collector.declare(node.field("pattern"), node.field("type"))
        }
        "import_statement" | "import_require_clause" => modules::import(collector, node),
        "export_statement" => modules::export(collector, node),
        _ => {}
    }
}

/// What binding a name to this value defines.
fn defined_by(value: Option<Node>) -> Option<Kind> {
    match value?.kind() {
        "arrow_function" | "function_expression" | "generator_function" => Some(Kind::Function),
        "class" => Some(Kind::Class),
        _ => None,
    }
}

fn variable<'a>(collector: &mut Collector<'a>, node: Node<'a>) {
    let (Some(name), value) = (node.field("name"), node.field("value")) else { return };
    if value.is_some_and(|value| modules::bind_required(collector, name, value)) {
        return;
    }
    let statement = node.parent().unwrap_or(node);
    let is_top_level = statement
        .parent()
        .is_some_and(|outer| matches!(outer.kind(), "program" | "export_statement"));
    if let Some(value) = value.filter(|_| is_top_level || collector.is_in_function()) {
        modules::bind_alias(collector, name, value);
    }
    if name.kind() == "identifier" {
        collector.declare(Some(name), node.field("type").or_else(|| value?.field("constructor")));
        let plain =
            if statement.text().starts_with("const") { Kind::Constant } else { Kind::Variable };
        if let Some(kind) = defined_by(value).or(is_top_level.then_some(plain))
            && collector.define_as(node, name, kind).is_some()
        {
            value.into_iter().for_each(|value| modules::export_properties(collector, value));
        }
    }
}

/// `name = function`, `exports.name = function` and `Type.prototype.name = function`.
fn assignment<'a>(collector: &mut Collector<'a>, node: Node<'a>) {
    let (Some(left), right) = (node.field("left"), node.field("right")) else { return };
    right.into_iter().for_each(|value| modules::assign_export(collector, left, value));
    let Some(kind) = defined_by(right) else {
        return collector
            .declare_own_field(left, right.and_then(|value| value.field("constructor")));
    };
    let Some(named) = names::named(left, collector.source) else { return };
    let own_name = node.field("right").and_then(|value| value.field("name"));
    let name = own_name.filter(|_| named.name.text() == "exports").unwrap_or(named.name);
    let Some(definition) = collector.define_as(node, name, kind) else { return };
    match names::path(named.prefix).unwrap_or_default()[..] {
        [] => return,
        ["exports" | "module", ..] => {}
        ["this"] => definition.kind = Kind::Method,
        [.., owner, "prototype"] | [.., owner] => {
            owner.clone_into(&mut definition.container);
            definition.kind = if kind == Kind::Function { Kind::Method } else { kind };
        }
    }
    definition.is_private = false;
}
