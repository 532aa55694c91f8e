//! The imports and exports of ECMAScript modules and of CommonJS.

use toolcell_sdk::native::Node;

use crate::collector::Collector;
use crate::facts::{Link, Qualifier, Role};
use crate::{names, paths};

fn unquoted(node: Node<'_>) -> &str {
    node.text().trim_matches(['"', '\'', '`'])
}

fn module(file: &str, string: Node) -> String {
    let written = unquoted(string);
    if written.starts_with('.') {
        paths::stem(&paths::beside(file, written)).to_owned()
    } else {
        written.to_owned()
    }
}

/// The expression inside brackets, `await` and TypeScript's assertions.
fn unwrapped(value: Node) -> Node {
    const WRAPPERS: [&str; 4] =
        ["await_expression", "parenthesized_expression", "as_expression", "satisfies_expression"];
    std::iter::successors(Some(value), |outer| {
        names::items(*outer).next().filter(|_| WRAPPERS.contains(&outer.kind()))
    })
    .last()
    .unwrap_or(value)
}

/// The module of `require("x")` or `import("x")`.
pub fn required(file: &str, call: Node) -> Option<String> {
    call.field("function").filter(|function| matches!(function.text(), "require" | "import"))?;
    let first = names::items(call.field("arguments")?).next()?;
    let is_fixed = first.kind() == "string"
        || first.kind() == "template_string" && first.child("template_substitution").is_none();
    is_fixed.then(|| module(file, first))
}

/// The module of `require("x")`, and the item too of `require("x").item`.
fn required_item<'a>(file: &str, value: Node<'a>) -> Option<(String, Option<Node<'a>>)> {
    let value = unwrapped(value);
    match value.kind() {
        "member_expression" => {
            Some((required(file, unwrapped(value.field("object")?))?, value.field("property")))
        }
        _ => Some((required(file, value)?, None)),
    }
}

/// Records `require("x")()` or `require("x").item()`, and says whether the callee is such.
pub fn call_required<'a>(collector: &mut Collector<'a>, callee: Node<'a>) -> bool {
    let Some((module, item)) = required_item(collector.path, callee) else { return false };
    // The module gets a name that no identifier can have.
    let local = format!("@{}", callee.id());
    collector.link(&local, &module, "");
    let name = item.map_or(Link::DEFAULT, Node::text);
    let qualifier = Qualifier::Module(paths::module(&module).to_owned());
    collector.use_text(
        name,
        item.unwrap_or(callee).range().start,
        Role::Call,
        qualifier,
        format!("{local}/{name}"),
    );
    true
}

/// Each key of a pattern such as `{ a, b: c = 1 }`, with the variable that it binds.
fn destructured(pattern: Node<'_>) -> impl Iterator<Item = (Node<'_>, Node<'_>)> {
    let entries = names::items(pattern).filter(move |_| pattern.kind() == "object_pattern");
    entries.filter_map(|entry| {
        let bound = entry.field("value").unwrap_or(entry);
        let bound = bound.field("left").unwrap_or(bound);
        names::is_name(bound).then(|| (entry.field("key").unwrap_or(bound), bound))
    })
}

/// Records a variable whose value is a required module or an item of one, and says whether it is such.
pub fn bind_required<'a>(collector: &mut Collector<'a>, name: Node<'a>, value: Node<'a>) -> bool {
    let Some((module, item)) = required_item(collector.path, value) else { return false };
    match (name.kind(), item) {
        ("identifier", None) => collector.import_module(name, &module, Some(name.text())),
        ("identifier", Some(item)) => collector.import_item(&module, item, Some(name)),
        (_, None) => destructured(name)
            .for_each(|(key, bound)| collector.import_item(&module, key, Some(bound))),
        (_, Some(item)) => destructured(name).for_each(|(key, bound)| {
            collector.link(bound.text(), &module, &format!("{}/{}", item.text(), key.text()))
        }),
    }
    true
}

/// Records `const a = b.c` or `const { a } = b`.
pub fn bind_alias<'a>(collector: &mut Collector<'a>, name: Node<'a>, value: Node<'a>) {
    let Some(path) = names::whole_path(unwrapped(value)) else { return };
    if name.kind() == "identifier" {
        collector.link(name.text(), "", &path);
    }
    for (key, bound) in destructured(name) {
        collector.link(bound.text(), "", &format!("{path}/{}", key.text()));
    }
}

pub fn import<'a>(collector: &mut Collector<'a>, node: Node<'a>) {
    let Some(source) = node.field("source") else { return };
    let module = module(collector.path, source);
    let mut is_itemised = false;
    for part in node.descendants() {
        match (part.kind(), part.parent().map_or("", Node::kind)) {
            ("import_specifier", _) => {
                let (name, local) = specifier(part);
                collector.import_as(part, &module, name, local);
            }
            ("identifier", "import_clause") => {
                collector.import_as(part, &module, Link::DEFAULT, part.text())
            }
            ("identifier", "namespace_import" | "import_require_clause") => {
                collector.import_module(part, &module, Some(part.text()))
            }
            _ => continue,
        }
        is_itemised = true;
    }
    if !is_itemised {
        collector.import(node, &module, "");
    }
}

/// The two names of `a as b`, or the one name twice. A grammar may take `default` for a keyword,
/// which has no node.
fn specifier(node: Node<'_>) -> (&str, &str) {
    let name = node.field("name").map_or(Link::DEFAULT, unquoted);
    let is_default = node.text().split_whitespace().next_back() == Some(Link::DEFAULT);
    (name, node.field("alias").map_or(if is_default { Link::DEFAULT } else { name }, unquoted))
}

pub fn export<'a>(collector: &mut Collector<'a>, node: Node<'a>) {
    let source = node.field("source").map(|source| module(collector.path, source));
    let specifiers = node.child("export_clause").into_iter().flat_map(names::items);
    for part in specifiers {
        let (name, exported) = specifier(part);
        collector.export(exported, source.as_deref().unwrap_or_default(), name);
        source.iter().for_each(|module| collector.import(part, module, name));
    }
    if let Some(module) = source {
        match (node.child("export_clause"), node.child("namespace_export")) {
            (Some(clause), _) if !clause.is_leaf() => return,
            (Some(_), _) => {}
            (None, Some(all)) => {
                let name = all.children().next().map_or(Link::DEFAULT, unquoted);
                collector.export(name, &module, "");
            }
            (None, None) => collector.export(Link::ALL, &module, ""),
        }
        return collector.import(node, &module, "");
    }
    let Some(subject) = names::items(node).last() else { return };
    let keywords = collector.source.get(node.range().start..subject.range().start);
    if !keywords.is_some_and(|text| text.split_whitespace().any(|word| word == "default"))
        && !keywords.is_some_and(|text| text.trim_end().ends_with('='))
        && subject.field_name() != "value"
    {
        return;
    }
    match (subject.field("name"), super::defined_by(Some(unwrapped(subject)))) {
        (Some(name), _) => collector.export(Link::DEFAULT, "", name.text()),
        (None, Some(kind)) => {
            let head = node.range().start..names::head(unwrapped(subject)).end;
            collector.define_text(
                Link::DEFAULT,
                subject.range().start,
                head,
                node.range().end,
                kind,
            );
        }
        (None, None) => export_whole(collector, subject),
    }
}

/// Records an assignment to `module.exports`, or to a property of it or of `exports`.
pub fn assign_export<'a>(collector: &mut Collector<'a>, left: Node<'a>, mut value: Node<'a>) {
    let Some(target) = names::whole_path(left) else { return };
    // In `exports.a = exports.b = f`, both stand for `f`.
    for _ in 0..32 {
        let Some(right) = value.field("right").filter(|_| value.kind() == "assignment_expression")
        else {
            break;
        };
        if super::defined_by(Some(right)).is_some() {
            value = right
                .field("name")
                .filter(|_| is_whole(value))
                .or(value.field("left"))
                .unwrap_or(right);
            break;
        }
        value = right;
    }
    let defines = super::defined_by(Some(value)).is_some();
    match target.strip_prefix("module/").unwrap_or(&target).split_once('/') {
        None if target == "module/exports" && defines => {
            collector.export(Link::DEFAULT, "", value.field("name").map_or("exports", Node::text))
        }
        None if target == "module/exports" => export_whole(collector, value),
        Some(("exports", name)) if !name.contains('/') => export_value(collector, name, value),
        _ => {}
    }
}

fn is_whole(assignment: Node) -> bool {
    assignment.field("left").is_some_and(|left| left.text().ends_with("exports"))
}

/// Records the value that stands for a whole module. The properties of an object count as exports.
fn export_whole<'a>(collector: &mut Collector<'a>, value: Node<'a>) {
    let value = unwrapped(value);
    if let Some(module) = required(collector.path, value) {
        collector.export(Link::ALL, &module, "");
    }
    if value.kind() != "object" {
        return export_value(collector, Link::DEFAULT, value);
    }
    export_properties(collector, value);
}

/// Records what the properties of an object stand for, if the value is an object.
pub fn export_properties<'a>(collector: &mut Collector<'a>, value: Node<'a>) {
    let value = unwrapped(value);
    for entry in value.children().filter(|_| value.kind() == "object") {
        match (entry.kind(), entry.field("key"), entry.children().last()) {
            ("shorthand_property_identifier", ..) => export_value(collector, entry.text(), entry),
            ("pair", Some(key), Some(value)) => export_value(collector, unquoted(key), value),
            ("spread_element", _, Some(all)) => export_value(collector, Link::ALL, all),
            _ => {}
        }
    }
}

fn export_value<'a>(collector: &mut Collector<'a>, name: &str, value: Node<'a>) {
    if let Some((module, item)) = required_item(collector.path, value) {
        return collector.export(name, &module, item.map_or("", Node::text));
    }
    let mut value = unwrapped(value);
    // A wrapped component, as in `memo(Button)`, is called wherever its wrapper is.
    while let Some(first) = value.field("arguments").and_then(|list| names::items(list).next())
        && value.kind() == "call_expression"
        && (first.kind() == "call_expression" || first.text().starts_with(char::is_uppercase))
    {
        value = first;
    }
    // An instance has the methods of its class.
    let Some(path) = names::whole_path(value.field("constructor").unwrap_or(value)) else { return };
    // `exports.a = function` defines `a` in this file.
    let own = ["module/exports/", "exports/"].iter().find_map(|start| path.strip_prefix(start));
    collector.export(name, "", own.unwrap_or(path.trim_start_matches("module/")));
}
