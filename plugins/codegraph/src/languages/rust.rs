//! Rust.

use toolcell_sdk::native::Node;

use crate::collector::Collector;
use crate::facts::{Arity, Kind, Qualifier, Role};
use crate::names::{self, Named};
use crate::paths;

pub fn visit<'a>(collector: &mut Collector<'a>, node: Node<'a>) {
    let kind = match node.kind() {
        "struct_item" => Kind::Struct,
        "enum_item" => Kind::Enum,
        "union_item" => Kind::Union,
        "associated_type" => Kind::Type,
        "type_item" => {
            collector.alias(node.field("name"), node.field("type"));
            Kind::Type
        }
        "const_item" => Kind::Constant,
        "static_item" => Kind::Variable,
        "macro_definition" => Kind::Macro,
        _ => return visit_other(collector, node),
    };
    collector.define(node, kind);
}

fn visit_other<'a>(collector: &mut Collector<'a>, node: Node<'a>) {
    match node.kind() {
        "function_item" | "function_signature_item" => {
            collector.define_function(node, Kind::Function)
        }
        "trait_item" => {
            collector.define(node, Kind::Trait);
            node.field("bounds")
                .into_iter()
                .flat_map(Node::children)
                .for_each(|bound| collector.base(bound));
        }
        "mod_item" => {
            collector.define(node, Kind::Module);
            if let (Some(name), None) = (node.field("name"), node.field("body")) {
                let is_main = paths::last(collector.path) == "main.rs";
                let folder = if is_main { paths::folder } else { paths::module };
                let target =
                    format!("/{}/{}", folder(collector.path), name.text()).replace("//", "/");
                collector.import_module(name, &target, None);
            }
        }
        "attribute_item" => path_attribute(collector, node),
        "impl_item" => {
            let Some(target) = node.field("type") else { return };
            let name = names::named(target, collector.source).map_or(target, |named| named.name);
            collector.define_text(
                name.text(),
                name.range().start,
                names::head(node),
                node.range().end,
                Kind::Impl,
            );
            node.field("trait").into_iter().for_each(|implemented| collector.base(implemented));
        }
        "call_expression" => {
            let function = node.field("function");
            collector.call(function);
            let method = function.filter(|function| function.kind() == "field_expression");
            collector.count_arguments(
                method.and_then(|method| method.field("field")),
                node.field("arguments"),
            );
        }
        "macro_invocation" => {
            if let Some(named) =
                node.field("macro").and_then(|path| names::named(path, collector.source))
            {
                collector.site(named.name, Role::Call, Qualifier::Macro);
            }
        }
        "identifier" if node.parent().is_some_and(|parent| parent.kind() == "token_tree") => {
            token(collector, node)
        }
        "field_declaration" => collector.declare(node.field("name"), node.field("type")),
        "parameter" => collector.declare(node.field("pattern"), node.field("type")),
        "let_declaration" => match node.field("type") {
            Some(kind) => collector.declare(node.field("pattern"), Some(kind)),
            None => {
                let made = node.field("value").and_then(|value| made_type(value, collector.source));
                collector.declare_as(node.field("pattern"), made);
            }
        },
        "use_declaration" => import(collector, node),
        "extern_crate_declaration" => {
            node.field("name").into_iter().for_each(|name| collector.import(name, name.text(), ""));
            collector.alias(node.field("alias"), node.field("name"));
        }
        _ => {}
    }
}

/// Records the file of `#[path = "file.rs"] mod name;`.
fn path_attribute<'a>(collector: &mut Collector<'a>, node: Node<'a>) {
    let is_path =
        |attribute: &Node| attribute.child("identifier").is_some_and(|name| name.text() == "path");
    let Some(file) = node.child("attribute").filter(is_path).and_then(|path| path.field("value"))
    else {
        return;
    };
    let mut later = std::iter::successors(Some(node), |node| node.next_sibling()).take(64);
    let item =
        later.find(|next| next.kind() != "attribute_item" && !next.kind().ends_with("comment"));
    if let Some(name) =
        item.filter(|item| item.kind() == "mod_item").and_then(|item| item.field("name"))
    {
        let file = paths::beside(collector.path, file.text().trim_matches('"'));
        collector.import(name, paths::module(&file), "");
        collector.link(name.text(), paths::module(&file), "");
    }
}

pub fn arity(parameters: Node) -> Arity {
    let mut parameters = names::items(parameters);
    let is_self = |first: Node| {
        first.kind() == "self_parameter"
            || first.field("pattern").is_some_and(|name| name.text() == "self")
    };
    if parameters.next().is_some_and(is_self) {
        Arity::Exactly(parameters.count())
    } else {
        Arity::NoReceiver
    }
}

/// The type of `Point { .. }`, `Point::new(..)` or `Point::new(..)?`.
fn made_type<'a>(value: Node<'a>, source: &'a str) -> Option<&'a str> {
    let value = if value.kind() == "try_expression" { value.children().next()? } else { value };
    match value.kind() {
        "struct_expression" => Some(names::named(value.field("name")?, source)?.name.text()),
        "call_expression" => {
            let Named { name, prefix } = names::named(value.field("function")?, source)?;
            let makes_one = ["new", "default", "from", "with", "open"]
                .iter()
                .any(|verb| name.text().starts_with(verb));
            names::path(prefix)?.pop().filter(|last| {
                makes_one && prefix.ends_with("::") && last.starts_with(char::is_uppercase)
            })
        }
        _ => None,
    }
}

/// A macro's arguments are bare tokens to the parser, but much real code stands in them.
fn token<'a>(collector: &mut Collector<'a>, name: Node<'a>) {
    let source = collector.source;
    let owner =
        name.ancestors().take(64).find(|outer| !outer.kind().starts_with("token_")).map(Node::kind);
    let follows_fn = names::word_before(source, name.range().start) == "fn";
    let is_code = owner == Some("macro_invocation") || owner == Some("macro_rule") && !follows_fn;
    if !is_code || owner == Some("macro_invocation") && collector.define_after_keyword(name) {
        return;
    }
    let after = source.get(name.range().end..).unwrap_or_default();
    if ["!(", "![", "!{", "! {"].iter().any(|opening| after.starts_with(opening)) {
        collector.site(name, Role::Call, Qualifier::Macro);
    } else if after.starts_with('(')
        || after.starts_with("::<") && name.text().starts_with(char::is_lowercase)
    {
        let before = source.get(..name.range().start).unwrap_or_default();
        let start =
            before.trim_end_matches(|next| names::is_word(next) || matches!(next, '.' | ':')).len();
        collector.use_name(Named { name, prefix: &before[start..] }, Role::Call);
    }
}

fn import<'a>(collector: &mut Collector<'a>, declaration: Node<'a>) {
    let join = |module: &str, path: Option<Node>| {
        paths::slashed(&format!("{module}/{}", path.map_or("", Node::text)))
    };
    let mut pending: Vec<_> =
        declaration.field("argument").map(|tree| (String::new(), tree)).into_iter().collect();
    while let Some((module, tree)) = pending.pop() {
        let (path, alias) = match tree.kind() {
            "use_list" => {
                pending.extend(tree.children().map(|item| (module.clone(), item)));
                continue;
            }
            "scoped_use_list" => {
                pending.extend(
                    tree.field("list").map(|list| (join(&module, tree.field("path")), list)),
                );
                continue;
            }
            "use_wildcard" => {
                collector.import_all(tree, &join(&module, tree.children().next()));
                continue;
            }
            "use_as_clause" => (tree.field("path").unwrap_or(tree), tree.field("alias")),
            _ => (tree, None),
        };
        match path.kind() {
            "identifier" => collector.import_item(&module, path, alias),
            "scoped_identifier" => {
                let module = join(&module, path.field("path"));
                path.field("name")
                    .into_iter()
                    .for_each(|name| collector.import_item(&module, name, alias));
            }
            "self" => {
                collector.import(path, &module, "");
                collector.link(alias.map_or(paths::last(&module), Node::text), &module, "");
            }
            "crate" | "super" => alias
                .into_iter()
                .for_each(|alias| collector.link(alias.text(), &module, path.text())),
            _ => {}
        }
    }
}
