//! C#.

use toolcell_sdk::native::Node;

use crate::collector::Collector;
use crate::facts::{Kind, Role};
use crate::{names, paths};

pub fn visit<'a>(collector: &mut Collector<'a>, node: Node<'a>) {
    let kind = match node.kind() {
        "class_declaration" | "record_declaration" => Kind::Class,
        "struct_declaration" => Kind::Struct,
        "interface_declaration" => Kind::Interface,
        "enum_declaration" => Kind::Enum,
        "delegate_declaration" => Kind::Type,
        "namespace_declaration" | "file_scoped_namespace_declaration" => Kind::Module,
        "property_declaration" => {
            collector.declare(node.field("name"), node.field("type"));
            Kind::Property
        }
        _ => return visit_other(collector, node),
    };
    collector.define(node, kind);
}

fn visit_other<'a>(collector: &mut Collector<'a>, node: Node<'a>) {
    match node.kind() {
        "method_declaration" | "local_function_statement" => {
            collector.define_function(node, Kind::Function)
        }
        "constructor_declaration" => collector.define_function(node, Kind::Constructor),
        "destructor_declaration" => {
            if let Some(destructor) = collector.define(node, Kind::Method) {
                destructor.name.insert(0, '~');
            }
        }
        "operator_declaration" | "conversion_operator_declaration" => {
            let head = node
                .field("parameters")
                .map_or(0..0, |parameters| node.range().start..parameters.range().start);
            let text = collector.source.get(head.clone()).unwrap_or_default();
            if let Some(at) = text.rfind("operator") {
                collector.define_text(
                    &text[at..],
                    head.start + at,
                    names::head(node),
                    node.range().end,
                    Kind::Method,
                );
            }
        }
        "base_list" => node.children().for_each(|base| collector.base(base)),
        "invocation_expression" => {
            let function = node.field("function").filter(|function| function.text() != "nameof");
            let Some(mut named) =
                function.and_then(|function| names::named(function, collector.source))
            else {
                return;
            };
            // In `a?.b()`, the call is `.b()` and `a` stands beside it.
            if let Some(access) =
                node.parent().filter(|parent| parent.kind() == "conditional_access_expression")
            {
                named.prefix = collector
                    .source
                    .get(access.range().start..named.name.range().start)
                    .unwrap_or(".");
            }
            collector.use_name(named, Role::Call);
        }
        "object_creation_expression" => collector.call(node.field("type")),
        "parameter" => collector.declare(node.field("name"), node.field("type")),
        "foreach_statement" => collector.declare(node.field("left"), node.field("type")),
        "variable_declaration" => {
            let written = node.field("type").filter(|kind| kind.kind() != "implicit_type");
            for declarator in node.children().filter(|part| part.kind() == "variable_declarator") {
                let made = || declarator.child("object_creation_expression")?.field("type");
                collector.declare(declarator.field("name"), written.or_else(made));
            }
        }
        "using_directive" => {
            let target =
                node.children().last().map(|path| paths::slashed(path.text())).unwrap_or_default();
            let named =
                node.children().last().and_then(|path| names::named(path, collector.source));
            match (node.field("name"), named) {
                (Some(alias), Some(named)) => {
                    collector.import_item(&paths::slashed(named.prefix), named.name, Some(alias))
                }
                _ => collector.import(node, &target, ""),
            }
        }
        _ => {}
    }
}
