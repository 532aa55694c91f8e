//! Reading one project's part of the index.

use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::Hash;
use std::ops::Deref;
use std::rc::Rc;

use toolcell_sdk::params;
use toolcell_sdk::prelude::*;
use toolcell_sdk::sqlite::{Database, Value};

use crate::aliases::Alias;
use crate::facts::{Definition, Import, Kind, Link, Role, Site};
use crate::languages::Language;
use crate::lookup::Lookups;
use crate::modules::{self, Modules};
use crate::store::unpack;

pub struct File {
    pub id: i64,
    pub path: String,
    pub language: Language,
    pub lines: u32,
    pub definitions: u32,
    pub has_errors: bool,
    pub skipped: Option<String>,
}

impl File {
    pub fn all(database: &Database) -> Result<Vec<Self>> {
        let sql =
            "SELECT id, path, lines, definitions, has_errors, skipped FROM files ORDER BY path";
        let files = database.query(sql, &[], |row| {
            let (id, path): (_, String) = (row.take()?, row.take()?);
            let (lines, definitions, has_errors, skipped) =
                (row.take()?, row.take()?, row.take()?, row.take()?);
            Ok(Language::of(&path).map(|language| Self {
                id,
                path,
                language,
                lines,
                definitions,
                has_errors,
                skipped,
            }))
        })?;
        Ok(files.into_iter().flatten().collect())
    }
}

/// A definition, with its place.
#[derive(Clone)]
pub struct Symbol<'a> {
    pub file: &'a File,
    pub ordinal: u32,
    definition: Rc<Definition>,
}

impl Deref for Symbol<'_> {
    type Target = Definition;

    fn deref(&self) -> &Definition {
        &self.definition
    }
}

impl PartialEq for Symbol<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Symbol<'_> {
    pub fn key(&self) -> (i64, u32) {
        (self.file.id, self.ordinal)
    }

    /// `Type.name`, whatever the language.
    pub fn title(&self) -> String {
        if self.container.is_empty() {
            self.name.clone()
        } else {
            format!("{}.{}", self.container, self.name)
        }
    }

    pub fn place(&self) -> String {
        format!("{}:{}", self.file.path, self.line)
    }

    /// `Type.name (path:line)`.
    pub fn cite(&self) -> String {
        format!("{} ({})", self.title(), self.place())
    }

    /// `path:line kind Type.name: signature`.
    pub fn describe(&self) -> String {
        let declared = if self.is_declaration { " (declaration)" } else { "" };
        format!(
            "{} {} {}{declared}: {}",
            self.place(),
            self.kind.word(),
            self.title(),
            self.signature
        )
    }
}

/// A site, with its file and the name that it uses.
#[derive(Clone)]
pub struct Use<'a> {
    pub file: &'a File,
    pub name: Rc<str>,
    pub site: Site,
}

/// What has been read already.
pub struct Memo<K, V>(RefCell<HashMap<K, Rc<[V]>>>);

impl<K: Eq + Hash, V> Memo<K, V> {
    fn new() -> Self {
        Self(RefCell::default())
    }

    pub fn get(&self, key: K, read: impl FnOnce() -> Result<Vec<V>>) -> Result<Rc<[V]>> {
        if let Some(known) = self.0.borrow().get(&key) {
            return Ok(known.clone());
        }
        let found: Rc<[V]> = read()?.into();
        self.0.borrow_mut().insert(key, found.clone());
        Ok(found)
    }
}

/// The index holds whatever any call has seen. A graph shows only the files that this call's walk has
/// found in one project, so neither another project nor a denied file can come into an answer.
pub struct Graph<'a> {
    database: &'a Database,
    pub files: Vec<&'a File>,
    /// The sources in languages that are not read.
    pub foreign: Vec<&'a str>,
    pub modules: Modules<'a>,
    pub lookups: Lookups<'a>,
    by_id: HashMap<i64, &'a File>,
    named: Memo<String, Symbol<'a>>,
    outlines: Memo<i64, Symbol<'a>>,
    uses: Memo<(i64, u8), Use<'a>>,
    calls: Memo<(String, u8), Use<'a>>,
    links: Memo<i64, Link>,
    pub aliases: Memo<(&'static str, String), Alias<'a>>,
    pub ancestors: Memo<(String, i64), String>,
}

impl<'a> Graph<'a> {
    pub fn new(
        database: &'a Database,
        files: Vec<&'a File>,
        others: impl Iterator<Item = &'a str>,
    ) -> Self {
        let (manifests, foreign) = others.partition(|path| modules::is_manifest(path));
        Self {
            database,
            foreign,
            modules: Modules::new(files.clone(), manifests),
            lookups: Lookups::default(),
            by_id: files.iter().map(|file| (file.id, *file)).collect(),
            files,
            named: Memo::new(),
            outlines: Memo::new(),
            uses: Memo::new(),
            calls: Memo::new(),
            links: Memo::new(),
            aliases: Memo::new(),
            ancestors: Memo::new(),
        }
    }

    /// The links that pass an SQL condition with one parameter, each with its file.
    pub fn links_where(&self, condition: &str, parameter: Value) -> Result<Vec<(&'a File, Link)>> {
        let sql = format!("SELECT file, record FROM links WHERE {condition}");
        let links = self.database.query(&sql, &[parameter], |row| {
            let Some(&file) = self.by_id.get(&row.take()?) else { return Ok(None) };
            Ok(Some((file, unpack(row.take()?)?)))
        })?;
        Ok(links.into_iter().flatten().collect())
    }

    pub fn links_in(&self, file: &File) -> Result<Rc<[Link]>> {
        self.links.get(file.id, || {
            Ok(self
                .links_where("file = ?", file.id.into())?
                .into_iter()
                .map(|(_, link)| link)
                .collect())
        })
    }

    /// The definitions that pass an SQL condition with one parameter, in order of place.
    pub fn symbols_where(
        &self,
        condition: &str,
        parameter: impl Into<Value>,
    ) -> Result<Vec<Symbol<'a>>> {
        let sql = format!("SELECT file, ordinal, record FROM definitions WHERE {condition}");
        let symbols = self.database.query(&sql, &[parameter.into()], |row| {
            let Some(&file) = self.by_id.get(&row.take()?) else { return Ok(None) };
            Ok(Some(Symbol {
                file,
                ordinal: row.take()?,
                definition: Rc::new(unpack(row.take()?)?),
            }))
        })?;
        let mut symbols: Vec<_> = symbols.into_iter().flatten().collect();
        symbols.sort_by_key(|symbol| (&symbol.file.path, symbol.ordinal));
        Ok(symbols)
    }

    pub fn named(&self, name: &str) -> Result<Rc<[Symbol<'a>]>> {
        self.named.get(name.to_owned(), || self.symbols_where("name = ?", name))
    }

    /// A file's definitions, by their ordinals.
    pub fn outline(&self, file: &File) -> Result<Rc<[Symbol<'a>]>> {
        self.outlines.get(file.id, || self.symbols_where("file = ?", file.id))
    }

    /// The definitions round a use, from the innermost outwards.
    pub fn around(&self, found: &Use<'a>) -> Result<Vec<Symbol<'a>>> {
        self.enclosing(found.file, found.site.within)
    }

    /// A definition of a file's, and those round it.
    pub fn enclosing(&self, file: &File, innermost: Option<u32>) -> Result<Vec<Symbol<'a>>> {
        let Some(innermost) = innermost else { return Ok(Vec::new()) };
        let outline = self.outline(file)?;
        let outer = |symbol: &&Symbol| {
            outline.get(symbol.parent.filter(|&parent| parent < symbol.ordinal)? as usize)
        };
        Ok(std::iter::successors(outline.get(innermost as usize), outer).cloned().collect())
    }

    fn uses_where(&self, condition: &str, parameter: Value, roles: u8) -> Result<Vec<Use<'a>>> {
        let sql = format!("SELECT file, name, sites FROM uses WHERE {condition} AND roles & ?");
        let mut uses = Vec::new();
        self.database.query(&sql, params![parameter, roles], |row| {
            if let Some(&file) = self.by_id.get(&row.take()?) {
                let name: Rc<str> = row.take::<String>()?.into();
                let sites = unpack::<Vec<Site>>(row.take()?)?
                    .into_iter()
                    .filter(|site| site.role.bit() & roles != 0);
                uses.extend(sites.map(|site| Use { file, name: name.clone(), site }));
            }
            Ok(())
        })?;
        uses.sort_by_key(|found| (&found.file.path, found.site.line));
        Ok(uses)
    }

    /// The uses of a name that have one of these roles, in order of place.
    pub fn uses_of(&self, name: &str, roles: u8) -> Result<Rc<[Use<'a>]>> {
        self.calls.get((name.to_owned(), roles), || self.uses_where("name = ?", name.into(), roles))
    }

    /// The uses with one role that are written in a definition itself, or for calls anywhere inside it.
    pub fn uses_in(&self, symbol: &Symbol<'a>, role: Role) -> Result<Vec<Use<'a>>> {
        let all = self.uses.get((symbol.file.id, role.bit()), || {
            self.uses_where("file = ?", symbol.file.id.into(), role.bit())
        })?;
        // What is inside a definition follows it directly.
        let outline = self.outline(symbol.file)?;
        let later = outline.iter().skip(symbol.ordinal as usize + 1);
        let inside = later
            .take_while(|inner| role == Role::Call && inner.parent >= Some(symbol.ordinal))
            .count() as u32;
        let is_inside = |found: &&Use| {
            found
                .site
                .within
                .is_some_and(|at| (symbol.ordinal..=symbol.ordinal + inside).contains(&at))
        };
        Ok(all.iter().filter(is_inside).cloned().collect())
    }

    /// A type's own definition, then the `impl` blocks that belong to it.
    pub fn parts_of(&self, symbol: &Symbol<'a>) -> Result<Vec<Symbol<'a>>> {
        let mut parts = vec![symbol.clone()];
        for block in self
            .named(&symbol.name)?
            .iter()
            .filter(|block| block.kind == Kind::Impl && *block != symbol)
        {
            if self.types_near(&symbol.name, block.file)?.contains(symbol) {
                parts.push(block.clone());
            }
        }
        Ok(parts)
    }

    /// The imports whose targets hold this text, with their files, in order of place.
    pub fn imports(&self, text: &str) -> Result<Vec<(&'a File, Import)>> {
        let sql =
            "SELECT file, line, target, module FROM imports WHERE ?1 = '' OR instr(target, ?1)";
        let imports = self.database.query(sql, params![text], |row| {
            let Some(&file) = self.by_id.get(&row.take()?) else { return Ok(None) };
            Ok(Some((file, Import { line: row.take()?, target: row.take()?, module: row.take()? })))
        })?;
        let mut imports: Vec<_> = imports.into_iter().flatten().collect();
        imports.sort_by_key(|(file, import)| (&file.path, import.line));
        Ok(imports)
    }
}
