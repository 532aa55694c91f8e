//! Recording imports, exports and other names that stand for something defined elsewhere.

use toolcell_sdk::native::Node;

use super::{Collector, MAX_NAME_BYTES};
use crate::facts::{Import, Link, Qualifier};
use crate::languages::Language;
use crate::{names, paths};

/// What an import has bound a name to.
pub(super) enum Binding {
    Module(String),
    Item { module: String, name: String },
}

impl<'a> Collector<'a> {
    /// Records that, in the scope that is being visited, `name` stands for `path` in `module`.
    pub fn link(&mut self, name: &str, module: &str, path: &str) {
        self.add_link(name, module, path, false);
    }

    /// The same for a name that only other files see.
    pub fn export(&mut self, name: &str, module: &str, path: &str) {
        self.add_link(name, module, path, true);
    }

    fn add_link(&mut self, name: &str, module: &str, path: &str, is_export: bool) {
        if !self.language.has_links() || name.len() > MAX_NAME_BYTES {
            return;
        }
        // Rust has no module's name apart from a path: all of it is looked up from where it stands.
        let (module, path) = match self.language {
            Language::Rust if !module.starts_with('/') => {
                (String::new(), paths::slashed(&format!("{module}/{path}")))
            }
            _ => (module.to_owned(), path.to_owned()),
        };
        let holder = self.enclosing().map(|outer| outer.name.clone());
        self.linked.extend(if is_export { holder } else { Some(name.to_owned()) });
        let within = self.scopes.last().map(|scope| scope.definition);
        self.facts.links.push(Link { name: name.to_owned(), within, module, path, is_export });
    }

    /// Records `name = value`, if the value is only a name or a path.
    pub fn alias(&mut self, name: Option<Node>, value: Option<Node>) {
        if let (Some(name), Some(path)) = (name, value.and_then(names::whole_path)) {
            self.link(name.text(), "", &path);
        }
    }

    /// The path that a use spells, if looking it up can tell what the use means. Otherwise it is empty.
    pub(super) fn written(&self, prefix: &str, name: &str, qualifier: &Qualifier) -> String {
        let Some(mut path) = names::path(prefix).filter(|_| self.language.has_links()) else {
            return String::new();
        };
        path.push(name);
        let is_local =
            || self.scopes.iter().rev().take(16).any(|scope| scope.variables.contains_key(path[0]));
        let helps = match qualifier {
            Qualifier::Bare | Qualifier::Module(_) | Qualifier::Path(_) => true,
            // A Go package need not have the name of its folder.
            Qualifier::Value => {
                (self.language == Language::Go || self.linked.contains(path[0]))
                    && self.language != Language::Rust
                    && !is_local()
            }
            _ => false,
        };
        if helps { path.join("/") } else { String::new() }
    }

    /// Records that a module, or one item of it, is imported, and binds no name.
    pub fn import(&mut self, at: Node, module: &str, item: &str) {
        let target = match (module, item) {
            (only, "") | ("", only) => only.to_owned(),
            _ => format!("{}/{item}", module.trim_end_matches('/')),
        };
        let line = self.line(at.range().start);
        self.facts.imports.push(Import { line, target, module: module.to_owned() });
    }

    /// Records the import of a whole module, which `local` may then stand for.
    pub fn import_module(&mut self, at: Node<'a>, module: &str, local: Option<&'a str>) {
        self.import(at, module, "");
        if let Some(local) = local {
            self.bind_module(local, module);
        }
    }

    /// Records the import of every name of a module.
    pub fn import_all(&mut self, at: Node<'a>, module: &str) {
        self.has_open_names = true;
        self.import(at, module, "");
        self.link(Link::ALL, module, "");
    }

    pub fn bind_module(&mut self, local: &'a str, module: &str) {
        self.link(local, module, "");
        self.imported.insert(local, Binding::Module(self.place_of(module)));
    }

    /// Records the import of one name from a module, perhaps under another.
    pub fn import_item(&mut self, module: &str, name: Node<'a>, alias: Option<Node<'a>>) {
        self.import_as(name, module, name.text(), alias.unwrap_or(name).text());
    }

    /// The same, where the item's name is not the text of a node.
    pub fn import_as(&mut self, at: Node<'a>, module: &str, item: &str, local: &'a str) {
        self.link(local, module, item);
        // A default export is known by the name that its importer gives it.
        let is_default = self.language == Language::JavaScript && item == Link::DEFAULT;
        let name = if is_default { local } else { item };
        self.import(at, module, name);
        // A path that only climbs says nothing of where the name is.
        let is_known = paths::parts(module).any(|part| !["crate", "super", "self"].contains(&part));
        let module = if is_known { self.place_of(module) } else { String::new() };
        self.imported.insert(local, Binding::Item { module, name: name.to_owned() });
    }

    /// A module's name as it is compared with the paths of files.
    fn place_of(&self, module: &str) -> String {
        if self.language == Language::JavaScript { paths::module(module) } else { module }
            .to_owned()
    }
}
