//! Go.

use toolcell_sdk::native::Node;

use crate::collector::Collector;
use crate::facts::{Kind, Link};
use crate::names;

pub fn visit<'a>(collector: &mut Collector<'a>, node: Node<'a>) {
    match node.kind() {
        "function_declaration" | "method_elem" => collector.define_function(node, Kind::Function),
        "method_declaration" => {
            let receiver = node
                .field("receiver")
                .and_then(|list| list.child("parameter_declaration")?.field("type"));
            let receiver = receiver.and_then(|receiver| names::named(receiver, collector.source));
            if let (Some(method), Some(receiver)) = (collector.define(node, Kind::Method), receiver)
            {
                receiver.name.text().clone_into(&mut method.container);
            }
        }
        "package_clause" => {
            names::items(node).for_each(|name| collector.link(Link::PACKAGE, "", name.text()))
        }
        "type_spec" | "type_alias" => {
            collector.alias(
                node.field("name"),
                node.field("type").filter(|_| node.kind() == "type_alias"),
            );
            let kind = match node.field("type").map(Node::kind) {
                Some("struct_type") => Kind::Struct,
                Some("interface_type") => Kind::Interface,
                _ => Kind::Type,
            };
            if let Some(definition) = collector.define(node, kind) {
                definition.signature.insert_str(0, "type ");
            }
        }
        // An embedded type lends its methods, as a base class would.
        "field_declaration" if node.field("name").is_none() => {
            node.fields("type").for_each(|base| collector.base(base))
        }
        "type_elem" if node.parent().is_some_and(|parent| parent.kind() == "interface_type") => {
            collector.base(node)
        }
        "const_spec" | "var_spec" => {
            let kind =
                node.field("type").or_else(|| made_type(node.field("value")?.children().next()?));
            node.fields("name").for_each(|name| collector.declare(Some(name), kind));
            if collector.enclosing().is_none() {
                let values = node.field("value").into_iter().flat_map(names::items);
                node.fields("name")
                    .zip(values)
                    .for_each(|(name, value)| collector.alias(Some(name), Some(value)));
                let kind =
                    if node.kind() == "const_spec" { Kind::Constant } else { Kind::Variable };
                collector.define_each(
                    node,
                    node.fields("name").filter(|name| name.text() != "_"),
                    kind,
                );
            }
        }
        "parameter_declaration" | "field_declaration" => {
            node.fields("name").for_each(|name| collector.declare(Some(name), node.field("type")))
        }
        "short_var_declaration" => {
            let first = |side| node.field(side)?.children().next();
            collector.declare(first("left"), first("right").and_then(made_type));
        }
        "call_expression" => collector.call(node.field("function")),
        // `f[T](x)` reads the same as a conversion to a generic type.
        "type_conversion_expression" => {
            collector.call(node.field("type").filter(|kind| kind.kind() == "generic_type"))
        }
        "import_spec" => {
            let Some(path) = node.field("path").map(|path| path.text().trim_matches(['"', '`']))
            else {
                return;
            };
            let is_version = |part: &&str| {
                part.strip_prefix('v').is_some_and(|rest| rest.parse::<u32>().is_ok())
            };
            let local = node
                .field("name")
                .map(Node::text)
                .or_else(|| path.rsplit('/').find(|part| !is_version(part)));
            match local {
                Some(".") => collector.import_all(node, path),
                _ => collector.import_module(node, path, local),
            }
        }
        _ => {}
    }
}

/// The type of `Point{..}` or `&Point{..}`.
fn made_type(value: Node) -> Option<Node> {
    let value = if value.kind() == "unary_expression" { value.field("operand")? } else { value };
    value.field("type").filter(|_| value.kind() == "composite_literal")
}
