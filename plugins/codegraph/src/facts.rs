//! What the index knows about a file. Changing any of this needs a new [`crate::store::FACTS_VERSION`].

use std::collections::{BTreeMap, HashMap, HashSet};

use toolcell_sdk::prelude::*;

#[derive(Default)]
pub struct Facts {
    /// In the order of the source.
    pub definitions: Vec<Definition>,
    /// By the name that is used.
    pub sites: BTreeMap<String, Vec<Site>>,
    pub imports: Vec<Import>,
    pub links: Vec<Link>,
    pub lines: u32,
    pub has_errors: bool,
}

impl Facts {
    /// Adds what another reading of the same file has found, and this one has not.
    pub fn merge(&mut self, other: Self) {
        let place = |found: &Definition| (found.line, found.name.clone(), found.kind as u8);
        let known: HashMap<_, u32> = self.definitions.iter().map(place).zip(0..).collect();
        let mut ordinals: Vec<u32> = Vec::new();
        for mut definition in other.definitions {
            definition.parent = definition.parent.map(|parent| ordinals[parent as usize]);
            ordinals.push(known.get(&place(&definition)).copied().unwrap_or_else(|| {
                self.definitions.push(definition);
                self.definitions.len() as u32 - 1
            }));
        }
        for (name, mut sites) in other.sites {
            let own = self.sites.entry(name).or_default();
            let place = |site: &Site| (site.line, site.role.bit(), site.within);
            let known: HashSet<_> = own.iter().map(place).collect();
            for site in &mut sites {
                site.within = site.within.map(|within| ordinals[within as usize]);
            }
            own.extend(sites.into_iter().filter(|site| !known.contains(&place(site))));
        }
        self.imports.extend(other.imports);
        self.has_errors |= other.has_errors;
        self.restore_order();
    }

    /// Sorts the definitions by their lines, with each directly followed by those inside it.
    fn restore_order(&mut self) {
        let mut inside = HashMap::<Option<u32>, Vec<(u32, Definition)>>::new();
        let mut ordinals = vec![0; self.definitions.len()];
        for (old, definition) in (0..).zip(std::mem::take(&mut self.definitions)) {
            inside.entry(definition.parent).or_default().push((old, definition));
        }
        let mut last_first = |parent| {
            let mut found = inside.remove(&parent).unwrap_or_default();
            found.sort_by_key(|(old, definition)| std::cmp::Reverse((definition.line, *old)));
            found
        };
        let mut pending = last_first(None);
        while let Some((old, mut definition)) = pending.pop() {
            ordinals[old as usize] = self.definitions.len() as u32;
            definition.parent = definition.parent.map(|parent| ordinals[parent as usize]);
            self.definitions.push(definition);
            pending.extend(last_first(Some(old)));
        }
        for site in self.sites.values_mut().flatten() {
            site.within = site.within.map(|within| ordinals[within as usize]);
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Definition {
    pub name: String,
    /// The type, module or function that it belongs to, or empty.
    pub container: String,
    pub kind: Kind,
    /// The definition that it is written in.
    pub parent: Option<u32>,
    /// The line of its name.
    pub line: u32,
    pub end_line: u32,
    pub signature: String,
    /// A prototype or an abstract method: it has no body.
    pub is_declaration: bool,
    /// No other file can name it.
    pub is_private: bool,
    pub arity: Arity,
}

/// How many arguments a method takes, in languages where that is fixed.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Arity {
    Any,
    Exactly(usize),
    /// A Rust function without `self`, which cannot be called as a method.
    NoReceiver,
}

impl Arity {
    pub fn takes(self, arguments: usize) -> bool {
        match self {
            Self::Any => true,
            Self::Exactly(parameters) => parameters == arguments,
            Self::NoReceiver => false,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    Function,
    Method,
    Constructor,
    Macro,
    Class,
    Struct,
    Union,
    Enum,
    Interface,
    Trait,
    Type,
    Module,
    Constant,
    Variable,
    Property,
    /// Rust's `impl` block, which has the name of its type.
    Impl,
}

impl Kind {
    pub fn word(self) -> &'static str {
        match self {
            Self::Function => "function",
            Self::Method => "method",
            Self::Constructor => "constructor",
            Self::Macro => "macro",
            Self::Class => "class",
            Self::Struct => "struct",
            Self::Union => "union",
            Self::Enum => "enum",
            Self::Interface => "interface",
            Self::Trait => "trait",
            Self::Type => "type",
            Self::Module => "module",
            Self::Constant => "constant",
            Self::Variable => "variable",
            Self::Property => "property",
            Self::Impl => "impl",
        }
    }

    pub fn is_type(self) -> bool {
        matches!(
            self,
            Self::Class
                | Self::Struct
                | Self::Union
                | Self::Enum
                | Self::Interface
                | Self::Trait
                | Self::Type
        )
    }

    pub fn holds_methods(self) -> bool {
        self.is_type() || self == Self::Impl
    }

    pub fn is_function(self) -> bool {
        matches!(self, Self::Function | Self::Method | Self::Constructor)
    }

    pub fn is_member(self) -> bool {
        matches!(self, Self::Method | Self::Constructor | Self::Property)
    }
}

/// A place where a name is used.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Site {
    pub line: u32,
    pub role: Role,
    /// The innermost definition round it.
    pub within: Option<u32>,
    pub qualifier: Qualifier,
    /// Of a method call, where definitions have an [`Arity`].
    pub arguments: Option<usize>,
    /// The whole path as it is written, if imports may tell what it means. Otherwise it is empty.
    pub written: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    Mention,
    Call,
    /// The definition round it extends or implements this name.
    Base,
}

impl Role {
    pub const ANY: u8 = u8::MAX;

    pub fn bit(self) -> u8 {
        1 << self as u8
    }
}

/// What stands before a name. Paths have `/` between their parts, whatever the language.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Qualifier {
    Bare,
    /// Nothing, and no import can have brought the name into the file.
    Local,
    /// `self` or `this`.
    Own,
    /// `super` or `base`.
    Inherited,
    /// A variable that was declared with this type.
    Typed(String),
    /// A path that is surely a module's.
    Module(String),
    /// A path that may be a type's, a module's or an imported value's. It is empty if it only climbs.
    Path(String),
    /// A value of unknown type.
    Value,
    /// Nothing, and Rust's `!` stands after it.
    Macro,
}

pub struct Import {
    pub line: u32,
    /// The module, and then the item if one is named. A relative import starts with `/`, and is then
    /// from the workspace.
    pub target: String,
    /// The same without the item.
    pub module: String,
}

/// A name that stands for something else: it is imported, exported or assigned.
#[derive(Serialize, Deserialize)]
pub struct Link {
    pub name: String,
    /// The innermost definition round it.
    pub within: Option<u32>,
    /// As in an [`Import`]. It is empty if the path is looked up where the link stands.
    pub module: String,
    /// What the name stands for, with `/` between its parts. It is empty for the module itself.
    pub path: String,
    /// Only other files see the name.
    pub is_export: bool,
}

impl Link {
    /// The name of a link that brings in every name of a module.
    pub const ALL: &str = "*";
    /// The name of JavaScript's default export, and of what is assigned to `module.exports`.
    pub const DEFAULT: &str = "default";
    /// The name of the link whose path is the name of a Go file's package.
    pub const PACKAGE: &str = "package";

    /// The name that this link replaces with its own, if it does.
    pub fn renames(&self) -> Option<&str> {
        let last =
            if self.path.is_empty() { Self::DEFAULT } else { crate::paths::last(&self.path) };
        (last != self.name && self.name != Self::ALL).then_some(last)
    }
}
