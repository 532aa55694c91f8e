//! Following a name through imports, exports and aliases to what it stands for.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use toolcell_sdk::prelude::*;

use crate::facts::{Kind, Link};
use crate::graph::{File, Graph, Symbol};
use crate::languages::Language;
use crate::paths;

/// How many links may wait on one another. The stack has room for no more.
const MAX_CHAIN: usize = 100;

/// What a name stands for.
#[derive(Clone)]
pub enum Place<'a> {
    File(&'a File),
    Symbol(Symbol<'a>),
    /// A variable or a type that only passes on what comes with it.
    Alias(Symbol<'a>),
    /// A module that is no file, and who names it. It may be a Python package without `__init__.py`.
    Unknown(&'a File, String),
}

impl Place<'_> {
    fn is_known(&self) -> bool {
        !matches!(self, Self::Unknown(..))
    }

    fn key(&self) -> (i64, Option<u32>, String) {
        match self {
            Self::File(file) => (file.id, None, String::new()),
            Self::Symbol(symbol) | Self::Alias(symbol) => {
                (symbol.file.id, Some(symbol.ordinal), String::new())
            }
            Self::Unknown(file, module) => (file.id, Some(u32::MAX), module.clone()),
        }
    }
}

/// A file's top level, or the inside of one of its definitions.
pub type Scope<'a> = (&'a File, Option<u32>);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Wish {
    /// The name is asked of a module, and not looked up from inside it.
    from_outside: bool,
    /// More of the path follows.
    has_more: bool,
    /// Names that come by `*` count.
    with_stars: bool,
}

type Key = (i64, Option<u32>, String, Wish);

#[derive(Default)]
pub struct Lookups<'a> {
    /// One that is under way has no places yet, which ends a cycle.
    done: RefCell<HashMap<Key, Rc<[Place<'a>]>>>,
    depth: Cell<usize>,
    /// Whether some chain was not followed to its end.
    pub was_cut: Cell<bool>,
}

fn distinct(mut places: Vec<Place>) -> Vec<Place> {
    let mut seen = HashSet::new();
    places.retain(|place| seen.insert(place.key()));
    places
}

fn files<'a>(files: Vec<&'a File>) -> Vec<Place<'a>> {
    files.into_iter().map(Place::File).collect()
}

impl<'a> Graph<'a> {
    /// What a path stands for where it is written. With `has_more`, it is wanted for what it holds.
    pub fn look_up(&self, scope: Scope<'a>, path: &str, has_more: bool) -> Result<Vec<Place<'a>>> {
        self.look_up_as(scope, path, Wish { from_outside: false, has_more, with_stars: true })
    }

    fn look_up_as(&self, scope: Scope<'a>, path: &str, wish: Wish) -> Result<Vec<Place<'a>>> {
        let (first, rest) = path.split_once('/').unwrap_or((path, ""));
        let start = self.in_sight(
            scope,
            first,
            Wish { has_more: wish.has_more || !rest.is_empty(), ..wish },
        )?;
        self.descend(start, rest, wish.has_more)
    }

    /// What a link stands for.
    pub fn follow(&self, file: &'a File, link: &Link, has_more: bool) -> Result<Vec<Place<'a>>> {
        if link.module.is_empty() {
            let wish = Wish { from_outside: false, has_more, with_stars: link.name != Link::ALL };
            return self.look_up_as((file, link.within), &link.path, wish);
        }
        self.descend(self.module(file, &link.module), &link.path, has_more)
    }

    fn module(&self, importer: &'a File, module: &str) -> Vec<Place<'a>> {
        let found = self.modules.find(importer, module);
        if found.is_empty() {
            vec![Place::Unknown(importer, module.to_owned())]
        } else {
            files(found)
        }
    }

    fn descend(
        &self,
        mut places: Vec<Place<'a>>,
        path: &str,
        has_more: bool,
    ) -> Result<Vec<Place<'a>>> {
        let mut names = path.split('/').filter(|name| !name.is_empty()).peekable();
        while let Some(name) = names.next() {
            let has_more = has_more || names.peek().is_some();
            let inner = places.iter().map(|place| self.member(place, name, has_more));
            places = distinct(inner.collect::<Result<Vec<_>>>()?.concat());
        }
        if has_more {
            return Ok(places);
        }
        // To call a CommonJS module is to call its default export.
        let called = places.into_iter().map(|place| match place {
            Place::File(file) if file.language == Language::JavaScript => {
                let wish = Wish { from_outside: true, has_more: false, with_stars: false };
                self.bound((file, None), Link::DEFAULT, wish)
            }
            other => Ok(vec![other]),
        });
        Ok(called.collect::<Result<Vec<_>>>()?.concat())
    }

    /// The first name of a path: the nearest scope that has it wins.
    fn in_sight(
        &self,
        (file, within): Scope<'a>,
        name: &str,
        wish: Wish,
    ) -> Result<Vec<Place<'a>>> {
        let is_rust = file.language == Language::Rust;
        if is_rust && matches!(name, "crate" | "self" | "super") {
            return self.climb((file, within), name);
        }
        let mut found = Vec::new();
        for outer in self.enclosing(file, within)?.iter().map(Some).chain([None]) {
            if outer.is_none_or(|outer| !outer.kind.holds_methods()) {
                found = self.bound((file, outer.map(|outer| outer.ordinal)), name, wish)?;
            }
            if !found.is_empty() || is_rust && outer.is_some_and(|outer| outer.kind == Kind::Module)
            {
                break;
            }
        }
        Ok(match file.language {
            _ if found.iter().any(Place::is_known) => found,
            Language::Rust if wish.has_more => files(self.modules.rust_crate(file, name)),
            Language::Go => self.in_go_package(file, name, wish.has_more)?,
            _ => found,
        })
    }

    /// A name of another file in the package, or of an imported package that its folder does not share.
    fn in_go_package(&self, file: &'a File, name: &str, has_more: bool) -> Result<Vec<Place<'a>>> {
        let mut found = Vec::new();
        for symbol in self.named(name)?.iter().filter(|symbol| symbol.file.language == Language::Go)
        {
            if paths::folder(&symbol.file.path) == paths::folder(&file.path) {
                found.extend(self.member(&Place::File(symbol.file), name, has_more)?);
            }
        }
        for import in self.links_in(file)?.iter().filter(|link| has_more && !link.module.is_empty())
        {
            let package = self.modules.find(file, &import.module);
            let Some(first) = package.first() else { continue };
            if self
                .links_in(first)?
                .iter()
                .any(|link| link.name == Link::PACKAGE && link.path == name)
            {
                found.extend(files(package));
            }
        }
        Ok(distinct(found))
    }

    /// Rust's `self`, `super` and `crate`.
    fn climb(&self, (file, within): Scope<'a>, word: &str) -> Result<Vec<Place<'a>>> {
        let inline =
            self.enclosing(file, within)?.into_iter().filter(|outer| outer.kind == Kind::Module);
        let mut own = inline.map(Place::Symbol).chain([Place::File(file)]);
        if word != "crate" {
            let found = own.nth(usize::from(word == "super"));
            return Ok(
                found.map_or_else(|| files(self.modules.rust_parents(file)), |found| vec![found])
            );
        }
        let parents = |level: &Vec<&'a File>| {
            Some(self.modules.rust_parents(level.first()?)).filter(|parents| !parents.is_empty())
        };
        let roots = std::iter::successors(Some(vec![file]), parents).take(MAX_CHAIN).last();
        Ok(files(roots.unwrap_or_default()))
    }

    /// A name inside a module, or inside a definition.
    pub fn member(&self, place: &Place<'a>, name: &str, has_more: bool) -> Result<Vec<Place<'a>>> {
        let scope @ (file, within) = match place {
            Place::File(file) => (*file, None),
            Place::Symbol(symbol) => (symbol.file, Some(symbol.ordinal)),
            Place::Unknown(importer, module)
                if importer.language == Language::Python && !module.is_empty() =>
            {
                return Ok(self.module(importer, &format!("{module}/{name}")));
            }
            Place::Unknown(..) | Place::Alias(_) => return Ok(Vec::new()),
        };
        if file.language == Language::Rust && matches!(name, "self" | "super") {
            return self.climb(scope, name);
        }
        let wish = Wish { from_outside: true, has_more, with_stars: true };
        let mut found = self.bound(scope, name, wish)?;
        match file.language {
            _ if within.is_some() => {}
            Language::Python if paths::last(paths::stem(&file.path)) == "__init__" && has_more => {
                found.extend(self.module(file, &format!("/{}/{name}", paths::folder(&file.path))));
            }
            // A module without a default export stands for itself, and one with it has its members.
            Language::JavaScript if found.is_empty() && name == Link::DEFAULT => {
                found.extend(has_more.then_some(Place::File(file)));
            }
            Language::JavaScript if found.is_empty() => {
                for whole in self.bound(scope, Link::DEFAULT, Wish { has_more: true, ..wish })? {
                    if let Place::Symbol(_) = whole {
                        found.extend(self.member(&whole, name, has_more)?);
                    }
                }
            }
            _ => {}
        }
        Ok(found)
    }

    /// What one scope has under a name, by itself or by `*`.
    fn bound(&self, scope: Scope<'a>, name: &str, wish: Wish) -> Result<Vec<Place<'a>>> {
        let own = self.remembered(scope, name, Wish { with_stars: false, ..wish })?;
        if !own.is_empty()
            || !wish.with_stars
            || name == Link::DEFAULT && scope.0.language == Language::JavaScript
        {
            return Ok(own.to_vec());
        }
        // Modules often take all of each other's names, so this is a search and no recursion.
        let starred = Wish { from_outside: wish.from_outside, has_more: true, with_stars: false };
        let mut pending = self.remembered(scope, Link::ALL, starred)?.to_vec();
        let (mut found, mut seen) = (Vec::new(), HashSet::new());
        while let Some(place) = pending.pop() {
            let inner = match &place {
                _ if !seen.insert(place.key()) => continue,
                Place::File(file) => (*file, None),
                Place::Symbol(symbol) if symbol.kind == Kind::Module => {
                    (symbol.file, Some(symbol.ordinal))
                }
                _ => continue,
            };
            let there = self.remembered(
                inner,
                name,
                Wish { from_outside: true, with_stars: false, ..wish },
            )?;
            if there.is_empty() {
                let further =
                    self.remembered(inner, Link::ALL, Wish { from_outside: true, ..starred })?;
                pending.extend(further.iter().cloned());
            }
            found.extend(there.iter().cloned());
        }
        Ok(distinct(found))
    }

    fn remembered(&self, scope: Scope<'a>, name: &str, wish: Wish) -> Result<Rc<[Place<'a>]>> {
        let Lookups { done, depth, was_cut } = &self.lookups;
        let key = (scope.0.id, scope.1, name.to_owned(), wish);
        if let Some(known) = done.borrow().get(&key) {
            return Ok(known.clone());
        }
        if depth.get() == MAX_CHAIN {
            was_cut.set(true);
            return Ok(Rc::default());
        }
        done.borrow_mut().insert(key.clone(), Rc::default());
        depth.set(depth.get() + 1);
        let found = self.own(scope, name, wish);
        depth.set(depth.get() - 1);
        let found: Rc<[Place]> = distinct(found?).into();
        done.borrow_mut().insert(key, found.clone());
        Ok(found)
    }

    /// The definitions and the links that a scope itself has under a name.
    fn own(&self, (file, within): Scope<'a>, name: &str, wish: Wish) -> Result<Vec<Place<'a>>> {
        let links = self.links_in(file)?;
        let through = |wanted: &dyn Fn(&Link) -> bool| -> Result<Vec<Place<'a>>> {
            let mut found = Vec::new();
            for link in links.iter().filter(|link| link.name == name && wanted(link)) {
                let places = self.follow(file, link, wish.has_more)?;
                // A name that leads nowhere still hides those further out.
                found.extend(places.is_empty().then(|| Place::Unknown(file, String::new())));
                found.extend(places);
            }
            Ok(found)
        };
        let outline = self.outline(file)?;
        // An export in a variable's value is a property of that. Any other is the file's, however deep it is.
        let exporter = |link: &Link| {
            let is_value = |at: &u32| {
                outline
                    .get(*at as usize)
                    .is_some_and(|outer| matches!(outer.kind, Kind::Variable | Kind::Constant))
            };
            link.within.filter(is_value)
        };
        let exported =
            through(&|link| link.is_export && wish.from_outside && exporter(link) == within)?;
        if exported.iter().any(Place::is_known) {
            return Ok(exported);
        }
        let is_rust = file.language == Language::Rust;
        let is_meant = |symbol: &&Symbol| {
            let fits = match symbol.kind {
                Kind::Impl | Kind::Constructor | Kind::Macro => false,
                Kind::Module => wish.has_more,
                kind => !(is_rust && wish.has_more && !kind.is_type()),
            };
            // A method of Go's or of a prototype is written at the top, and belongs to its type.
            fits && symbol.name == name
                && symbol.parent == within
                && (within.is_some() || symbol.container.is_empty())
        };
        let mut defined: Vec<&Symbol> = outline.iter().filter(is_meant).collect();
        // The method of an object is in no scope, though `module.exports` may have it.
        if !wish.from_outside || defined.iter().any(|symbol| !symbol.kind.is_member()) {
            defined.retain(|symbol| !symbol.kind.is_member());
        }
        let may_alias =
            |symbol: &Symbol| matches!(symbol.kind, Kind::Variable | Kind::Constant | Kind::Type);
        // What Python and Rust import, others can import from them. A Go variable can pass a name on too.
        let is_visible = |link: &Link| {
            !wish.from_outside
                || matches!(file.language, Language::Python | Language::Rust)
                || link.module.is_empty() && !defined.is_empty()
        };
        let is_hidden = is_rust && !defined.iter().all(|symbol| may_alias(symbol));
        let mut found = through(&|link| {
            !link.is_export
                && link.within == within
                && !(is_hidden && link.module.is_empty())
                && is_visible(link)
        })?;
        let passes_on = found.iter().any(Place::is_known);
        for symbol in defined {
            if is_rust && symbol.kind == Kind::Module {
                found.extend(self.rust_module_files(symbol)?);
            }
            let place = if passes_on && may_alias(symbol) { Place::Alias } else { Place::Symbol };
            found.push(place(symbol.clone()));
        }
        Ok(found)
    }

    /// The file that `mod name;` stands for. It is beside the root of a crate, and below any other file.
    fn rust_module_files(&self, module: &Symbol<'a>) -> Result<Vec<Place<'a>>> {
        let outline = self.outline(module.file)?;
        if outline
            .get(module.ordinal as usize + 1)
            .is_some_and(|next| next.parent == Some(module.ordinal))
        {
            return Ok(Vec::new());
        }
        let around = self.enclosing(module.file, Some(module.ordinal))?;
        let names: Vec<&str> = around.iter().rev().map(|outer| outer.name.as_str()).collect();
        let path = &module.file.path;
        let mut found = [paths::module(path), paths::folder(path)]
            .into_iter()
            .map(|folder| self.modules.at(&paths::join(folder, &names.join("/")), Language::Rust));
        Ok(files(found.find(|found| !found.is_empty()).unwrap_or_default()))
    }
}
