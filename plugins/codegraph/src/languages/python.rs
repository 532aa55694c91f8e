//! Python.

use toolcell_sdk::native::Node;

use crate::collector::Collector;
use crate::facts::Kind;
use crate::{names, paths};

pub fn visit<'a>(collector: &mut Collector<'a>, node: Node<'a>) {
    match node.kind() {
        "function_definition" => collector.define_function(node, Kind::Function),
        "class_definition" => {
            collector.define(node, Kind::Class);
            node.field("superclasses")
                .into_iter()
                .flat_map(Node::children)
                .for_each(|base| collector.base(base));
        }
        "type_alias_statement" => {
            if let Some(named) =
                node.field("left").and_then(|left| names::named(left, collector.source))
            {
                collector.define_as(node, named.name, Kind::Type);
            }
        }
        "assignment" => assignment(collector, node),
        "call" => collector.call(node.field("function")),
        "decorator" => collector.call(node.children().next()),
        "typed_parameter" | "typed_default_parameter" => {
            collector.declare(node.children().next(), node.field("type"))
        }
        "import_statement" => {
            for item in node.fields("name") {
                let module = paths::slashed(item.field("name").unwrap_or(item).text());
                let local = item
                    .field("alias")
                    .map(Node::text)
                    .or_else(|| (!module.contains('/')).then(|| item.text()));
                collector.import_module(item, &module, local);
                // `import a.b` binds `a`.
                if let (None, Some(first)) = (local, item.children().next()) {
                    collector.bind_module(first.text(), first.text());
                }
            }
        }
        "import_from_statement" => import_from(collector, node),
        _ => {}
    }
}

fn assignment<'a>(collector: &mut Collector<'a>, node: Node<'a>) {
    let Some(name) = node.field("left") else { return };
    let value = node.field("right");
    let class = value
        .and_then(|value| names::named(value.field("function")?, collector.source))
        .map(|named| named.name);
    let class =
        class.filter(|class| class.text().trim_start_matches('_').starts_with(char::is_uppercase));
    if name.kind() != "identifier" {
        return collector.declare_own_field(name, node.field("type").or(class));
    }
    collector.declare(Some(name), node.field("type").or(class));
    let kind = match collector.enclosing().map(|outer| outer.kind) {
        _ if value.is_some_and(|value| value.kind() == "lambda") => Kind::Function,
        None if name.text().contains(char::is_lowercase) => Kind::Variable,
        None => Kind::Constant,
        Some(outer) if outer.is_function() => return collector.alias(Some(name), value),
        Some(_) => return,
    };
    collector.alias(Some(name), value);
    collector.define_as(node, name, kind);
}

fn import_from<'a>(collector: &mut Collector<'a>, node: Node<'a>) {
    let Some(written) = node.field("module_name").map(Node::text) else { return };
    let module = match written.len() - written.trim_start_matches('.').len() {
        0 => paths::slashed(written),
        dots => paths::beside(collector.path, &("../".repeat(dots - 1) + &paths::slashed(written))),
    };
    if node.field("name").is_none() {
        collector.import_all(node, &module);
    }
    for item in node.fields("name") {
        collector.import_item(&module, item.field("name").unwrap_or(item), item.field("alias"));
    }
}
