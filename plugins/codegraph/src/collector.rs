//! Turns a syntax tree into facts. A language says what each node means; the rest is done here, once.

mod bindings;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

use toolcell_sdk::native::{Node, Tree};

use self::bindings::Binding;
use crate::facts::{Arity, Definition, Facts, Kind, Qualifier, Role, Site};
use crate::languages::Language;
use crate::names::{self, Named};

const SIGNATURE_CHARS: usize = 200;
/// Anything longer is no name that somebody would ask for.
const MAX_NAME_BYTES: usize = 300;

struct Scope<'a> {
    definition: u32,
    end: usize,
    /// Variables whose types are written down, and how each is to be taken as a qualifier.
    variables: HashMap<&'a str, Qualifier>,
}

pub struct Collector<'a> {
    pub path: &'a str,
    pub source: &'a str,
    /// Whether a name of another file's can be used here without an import that spells it out.
    pub has_open_names: bool,
    language: Language,
    line_starts: Vec<usize>,
    facts: Facts,
    scopes: Vec<Scope<'a>>,
    globals: HashMap<&'a str, Qualifier>,
    /// The same for fields, by their types' names and their own.
    fields: HashMap<(String, &'a str), Qualifier>,
    imported: HashMap<&'a str, Binding>,
    /// The names that imports and aliases have bound so far.
    linked: HashSet<String>,
    /// Names further on that have been accounted for, and so are no mere mentions.
    claimed: BTreeSet<u32>,
}

pub fn collect<'a>(
    path: &'a str,
    source: &'a str,
    tree: &'a Tree<'a>,
    language: Language,
) -> Facts {
    let line_ends = memchr::memchr_iter(b'\n', source.as_bytes())
        .map(|at| at + 1)
        .filter(|&at| at < source.len());
    let mut collector = Collector {
        path,
        source,
        has_open_names: !matches!(language, Language::Python | Language::Rust),
        language,
        line_starts: std::iter::once(0).chain(line_ends).collect(),
        facts: Facts { has_errors: tree.has_errors(), ..Facts::default() },
        scopes: Vec::new(),
        globals: HashMap::new(),
        fields: HashMap::new(),
        imported: HashMap::new(),
        linked: HashSet::new(),
        claimed: BTreeSet::new(),
    };
    for node in tree.root().descendants() {
        while collector.scopes.pop_if(|scope| scope.end <= node.range().start).is_some() {}
        language.visit(&mut collector, node);
        if !collector.claimed.remove(&node.id()) && names::is_name(node) {
            collector.site(node, Role::Mention, Qualifier::Bare);
            collector.claimed.remove(&node.id());
        }
    }
    Facts { lines: collector.line_starts.len() as u32, ..collector.facts }
}

impl<'a> Collector<'a> {
    fn line(&self, byte: usize) -> u32 {
        self.line_starts.partition_point(|&start| start <= byte) as u32
    }

    /// The innermost definition round the node that is being visited.
    pub fn enclosing(&self) -> Option<&Definition> {
        self.scopes.last().map(|scope| &self.facts.definitions[scope.definition as usize])
    }

    pub fn is_in_function(&self) -> bool {
        self.enclosing().is_some_and(|outer| outer.kind.is_function())
    }

    /// Defines the node's `name` field.
    pub fn define(&mut self, node: Node<'a>, kind: Kind) -> Option<&mut Definition> {
        self.define_as(node, node.field("name")?, kind)
    }

    /// Defines a function or a method, which is a mere declaration if it has no `body`.
    pub fn define_function(&mut self, node: Node<'a>, kind: Kind) {
        let arity = self.language.arity(node);
        if let Some(function) = self.define(node, kind) {
            function.is_declaration = node.field("body").is_none();
            function.arity = arity;
        }
    }

    /// Defines several names side by side, as in `var a, b int`.
    pub fn define_each(
        &mut self,
        node: Node<'a>,
        names: impl Iterator<Item = Node<'a>>,
        kind: Kind,
    ) {
        let depth = self.scopes.len();
        for name in names {
            self.scopes.truncate(depth);
            self.define_as(node, name, kind);
        }
    }

    pub fn define_as(
        &mut self,
        node: Node<'a>,
        name: Node<'a>,
        kind: Kind,
    ) -> Option<&mut Definition> {
        self.define_claimed(name, names::head(node), node.range().end, kind)
    }

    /// Defines a name. `head` is its signature, and `end` the byte after its body.
    pub fn define_claimed(
        &mut self,
        name: Node<'a>,
        head: Range<usize>,
        end: usize,
        kind: Kind,
    ) -> Option<&mut Definition> {
        self.claimed.insert(name.id());
        self.define_text(name.text().trim_matches(['"', '\'']), name.range().start, head, end, kind)
    }

    /// The same for the text at a byte, which still counts as a mention.
    pub fn define_text(
        &mut self,
        name: &str,
        at: usize,
        head: Range<usize>,
        end: usize,
        kind: Kind,
    ) -> Option<&mut Definition> {
        if name.is_empty() || name.len() > MAX_NAME_BYTES {
            return None;
        }
        let outer = self.enclosing();
        let is_method =
            kind == Kind::Function && outer.is_some_and(|outer| outer.kind.holds_methods());
        let last_byte =
            self.source.get(..end).unwrap_or_default().trim_end().len().saturating_sub(1);
        let definition = Definition {
            name: names::one_line(name, MAX_NAME_BYTES),
            container: outer.map(|outer| outer.name.clone()).unwrap_or_default(),
            kind: if is_method { Kind::Method } else { kind },
            parent: self.scopes.last().map(|scope| scope.definition),
            line: self.line(at),
            end_line: self.line(last_byte.max(at)),
            signature: names::one_line(self.source.get(head).unwrap_or(name), SIGNATURE_CHARS),
            is_declaration: false,
            is_private: self.is_in_function(),
            arity: Arity::Any,
        };
        self.scopes.push(Scope {
            definition: self.facts.definitions.len() as u32,
            end,
            variables: HashMap::new(),
        });
        self.facts.definitions.push(definition);
        self.facts.definitions.last_mut()
    }

    /// In text that has no structure, takes the name after a keyword such as `fn` for a definition.
    pub fn define_after_keyword(&mut self, name: Node<'a>) -> bool {
        let start = name.range().start;
        let keyword = names::word_before(self.source, start);
        let kind = match keyword {
            "fn" | "def" | "func" | "function" => Kind::Function,
            "class" => Kind::Class,
            "interface" => Kind::Interface,
            "trait" => Kind::Trait,
            "struct" | "enum" if !self.path.ends_with(".rs") => return false,
            "struct" => Kind::Struct,
            "enum" => Kind::Enum,
            _ => return false,
        };
        let rest = self.source.get(start..).unwrap_or_default();
        let line_end = start
            + rest.bytes().take(1000).position(|byte| byte == b'\n').unwrap_or(name.text().len());
        // In a macro's tokens, the body is the next group in braces, unless a `;` comes first.
        let mut later = std::iter::successors(Some(name), |node| node.next_sibling()).take(64);
        let body = later.find(|node| node.kind() == "token_tree" && node.text().starts_with('{'));
        let body = body.map(Node::range).filter(|body| !rest[..body.start - start].contains(';'));
        let head_start = self.source[..start].trim_end().len() - keyword.len();
        let (head_end, end) = body.map_or((line_end, line_end), |body| (body.start, body.end));
        self.define_claimed(name, head_start..head_end, end, kind).is_some()
    }

    /// Whether a syntax error may have kept the parser from seeing that a name is being defined.
    fn is_stray_definition(&self, name: Node<'a>) -> bool {
        if !self.facts.has_errors {
            return false;
        }
        let start = name.range().start;
        let line_start = self.line_starts[self.line(start) as usize - 1];
        let mut words =
            self.source.get(line_start..start).unwrap_or_default().split_whitespace().rev().skip(1);
        // In C++, `class Name;` on a line of its own defines nothing.
        let starts_line = self.language != Language::C
            && words.all(|word| {
                matches!(word, "pub" | "pub(crate)" | "async" | "export" | "default" | "public")
            });
        starts_line || name.parent().is_some_and(|parent| parent.kind() == "ERROR")
    }

    /// Records a call of whatever `callee` names.
    pub fn call(&mut self, callee: Option<Node<'a>>) {
        if let Some(named) = callee.and_then(|callee| names::named(callee, self.source)) {
            self.use_name(named, Role::Call);
        }
    }

    /// Records that the definition round it extends or implements whatever `base` names.
    pub fn base(&mut self, base: Node<'a>) {
        if let Some(named) = names::named(base, self.source) {
            self.use_name(named, Role::Base);
        }
    }

    pub fn use_name(&mut self, named: Named<'a>, role: Role) {
        let qualifier = self.qualifier(named.prefix);
        let written = self.written(named.prefix, named.name.text(), &qualifier);
        self.use_node(named.name, role, qualifier, written);
    }

    pub fn site(&mut self, node: Node<'a>, role: Role, qualifier: Qualifier) {
        self.use_node(node, role, qualifier, String::new());
    }

    fn use_node(&mut self, node: Node<'a>, role: Role, qualifier: Qualifier, written: String) {
        if !(self.is_stray_definition(node) && self.define_after_keyword(node)) {
            self.claimed.insert(node.id());
            self.use_text(node.text(), node.range().start, role, qualifier, written);
        }
    }

    /// Records a use of the name at a byte, which need not have a node.
    pub fn use_text(
        &mut self,
        name: &str,
        at: usize,
        role: Role,
        mut qualifier: Qualifier,
        written: String,
    ) {
        let mut name = name;
        let (line, within) = (self.line(at), self.scopes.last().map(|scope| scope.definition));
        let mut add = |name: &str, role, qualifier, written| {
            let site = Site { line, role, within, qualifier, arguments: None, written };
            match self.facts.sites.get_mut(name) {
                Some(sites) if sites.last() == Some(&site) => {}
                Some(sites) => sites.push(site),
                None if name.len() <= MAX_NAME_BYTES => {
                    drop(self.facts.sites.insert(name.to_owned(), vec![site]))
                }
                None => {}
            }
        };
        if let (Qualifier::Bare, Some(Binding::Item { module, name: original })) =
            (&qualifier, self.imported.get(name))
        {
            if original != name {
                add(name, Role::Mention, Qualifier::Bare, String::new());
            }
            name = original;
            if role != Role::Mention && !module.is_empty() {
                qualifier = Qualifier::Path(module.clone());
            }
        } else if qualifier == Qualifier::Bare && role != Role::Mention && !self.has_open_names {
            qualifier = Qualifier::Local;
        }
        add(name, role, qualifier, written);
    }

    /// Adds the number of arguments to the method call that has just been recorded.
    pub fn count_arguments(&mut self, name: Option<Node<'a>>, arguments: Option<Node<'a>>) {
        if let Some(site) = name.and_then(|name| self.facts.sites.get_mut(name.text())?.last_mut())
        {
            site.arguments = arguments.map(|list| names::items(list).count());
        }
    }

    /// What the text before a name, such as `self.` or `std::fs::`, says about it.
    fn qualifier(&self, prefix: &str) -> Qualifier {
        let is_static = prefix.trim_end().ends_with("::");
        let Some(path) = names::path(prefix) else { return Qualifier::Value };
        let variable = |name: &str| {
            let scopes = self.scopes.iter().rev().take(16).map(|scope| &scope.variables);
            scopes.chain([&self.globals]).find_map(|variables| variables.get(name)).cloned()
        };
        let field =
            |owner, name| self.fields.get(&(owner, name)).cloned().unwrap_or(Qualifier::Value);
        let is_capitalised =
            |name: &str| name.starts_with(char::is_uppercase) && name.contains(char::is_lowercase);
        let joined = |head: &str, tail: &[&str]| [&[head], tail].concat().join("/");
        match path[..] {
            [] => Qualifier::Bare,
            ["self" | "super" | "crate"] if is_static => Qualifier::Path(String::new()),
            ["self" | "this" | "cls" | "Self"] => Qualifier::Own,
            ["super" | "base"] if variable("base").is_none() => Qualifier::Inherited,
            ["self" | "this", name] if !is_static => field(self.own_type(), name),
            [first, name] if let Some(Qualifier::Typed(owner)) = variable(first) => {
                field(owner, name)
            }
            [first, ref rest @ ..] => {
                match (variable(first).filter(|_| !is_static), self.imported.get(first)) {
                    (Some(qualifier), _) if rest.is_empty() => qualifier,
                    (Some(_), _) => Qualifier::Value,
                    (None, Some(Binding::Module(module))) if rest.is_empty() => {
                        Qualifier::Module(module.clone())
                    }
                    (None, Some(Binding::Module(module))) => Qualifier::Path(joined(module, rest)),
                    (None, Some(Binding::Item { module, name })) => {
                        Qualifier::Path(joined(&joined(module, &[name]), rest))
                    }
                    _ if is_static || path.last().is_some_and(|last| is_capitalised(last)) => {
                        Qualifier::Path(path.join("/"))
                    }
                    _ => Qualifier::Value,
                }
            }
        }
    }

    /// Notes a variable, with the node of its type or of the constructor that makes its value.
    pub fn declare(&mut self, variable: Option<Node<'a>>, kind: Option<Node<'a>>) {
        let name =
            kind.and_then(|kind| names::named(kind, self.source)).map(|named| named.name.text());
        self.declare_as(variable, name);
    }

    pub fn declare_as(&mut self, variable: Option<Node<'a>>, kind: Option<&str>) {
        let Some(variable) = variable.filter(|variable| names::is_name(*variable)) else { return };
        let qualifier = self.typed(kind);
        if self.enclosing().is_some_and(|outer| outer.kind.is_type()) {
            self.fields.insert((self.own_type(), variable.text()), qualifier.clone());
        }
        let variables =
            self.scopes.last_mut().map_or(&mut self.globals, |scope| &mut scope.variables);
        variables.insert(variable.text(), qualifier);
    }

    /// Notes the type of `target`, if that is a field such as `self.name`.
    pub fn declare_own_field(&mut self, target: Node<'a>, kind: Option<Node<'a>>) {
        let named = |node| names::named(node, self.source);
        if let (Some(Named { name, prefix: "self." | "this." }), Some(kind)) =
            (named(target), kind.and_then(named))
        {
            self.fields.insert((self.own_type(), name.text()), self.typed(Some(kind.name.text())));
        }
    }

    fn typed(&self, kind: Option<&str>) -> Qualifier {
        match (kind, kind.and_then(|kind| self.imported.get(kind))) {
            (Some("Self"), _) => Qualifier::Own,
            (_, Some(Binding::Item { name, .. })) => Qualifier::Typed(name.clone()),
            (Some(kind), _) => Qualifier::Typed(kind.to_owned()),
            (None, _) => Qualifier::Value,
        }
    }

    /// The name of the innermost type round the node that is being visited, or empty.
    fn own_type(&self) -> String {
        let mut around = self
            .scopes
            .iter()
            .rev()
            .take(16)
            .map(|scope| &self.facts.definitions[scope.definition as usize]);
        around
            .find(|outer| outer.kind.holds_methods())
            .map(|outer| outer.name.clone())
            .unwrap_or_default()
    }
}
