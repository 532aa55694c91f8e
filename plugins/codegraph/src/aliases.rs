//! The other names that a definition goes by.

use std::rc::Rc;

use toolcell_sdk::prelude::*;

use crate::facts::Link;
use crate::graph::{File, Graph, Symbol, Use};
use crate::lookup::Place;

/// A name that a file gives to a definition.
pub struct Alias<'a> {
    pub file: &'a File,
    pub name: String,
    pub symbol: Symbol<'a>,
}

impl<'a> Graph<'a> {
    /// The links that have this text in `column`, each with the definitions that it leads to.
    fn aliases_where(&self, column: &'static str, text: &str) -> Result<Rc<[Alias<'a>]>> {
        self.aliases.get((column, text.to_owned()), || {
            let mut aliases = Vec::new();
            for (file, link) in self.links_where(&format!("{column} = ?"), text.into())? {
                for place in self.follow(file, &link, false)? {
                    if let Place::Symbol(symbol) | Place::Alias(symbol) = place {
                        aliases.push(Alias { file, name: link.name.clone(), symbol });
                    }
                }
            }
            Ok(aliases)
        })
    }

    /// What files mean by a name that they import or export.
    pub fn aliases_named(&self, name: &str) -> Result<Rc<[Alias<'a>]>> {
        self.aliases_where("name", name)
    }

    /// The names of the definitions, and then every other name that leads to one of them.
    pub fn spellings(&self, symbols: &[Symbol<'a>]) -> Result<Vec<String>> {
        let mut names: Vec<String> = Vec::new();
        let add = |names: &mut Vec<String>, name: &String| {
            if name != Link::ALL && !names.contains(name) {
                names.push(name.clone());
            }
        };
        symbols.iter().for_each(|symbol| add(&mut names, &symbol.name));
        let mut next = 0;
        while let Some(name) = names.get(next) {
            for alias in self.aliases_where("renames", name)?.iter() {
                if symbols.contains(&alias.symbol) {
                    add(&mut names, &alias.name);
                }
            }
            next += 1;
        }
        Ok(names)
    }

    /// The uses that may mean one of the definitions, under any of its names, in order of place.
    pub fn uses_as(&self, symbols: &[Symbol<'a>], roles: u8) -> Result<Vec<Use<'a>>> {
        let mut uses = Vec::new();
        for name in self.spellings(symbols)? {
            uses.extend(self.uses_of(&name, roles)?.iter().cloned());
        }
        uses.sort_by_key(|found| (&found.file.path, found.site.line));
        Ok(uses)
    }

    /// Whether a file imports or exports one of the definitions as `name`, or renames it from that.
    pub fn is_known_as(&self, file: &File, name: &str, symbols: &[Symbol<'a>]) -> Result<bool> {
        let is_meant =
            |alias: &Alias<'a>| alias.file.id == file.id && symbols.contains(&alias.symbol);
        Ok(self.aliases_named(name)?.iter().any(is_meant)
            || self.aliases_where("renames", name)?.iter().any(is_meant))
    }
}
