//! Which definitions a use of a name can mean.
//!
//! There is no type checker here. What is written at the site narrows the definitions of that name, and
//! the answer says whether that was evidence or a guess.

use std::collections::HashSet;
use std::rc::Rc;

use toolcell_sdk::prelude::*;

use crate::facts::{Kind, Qualifier, Role};
use crate::graph::{File, Graph, Symbol, Use};
use crate::languages::Language;
use crate::lookup::Place;
use crate::paths;

const MAX_ANCESTORS: usize = 64;

/// With no candidates, the name is defined outside the project.
#[derive(Default)]
pub struct Meaning<'a> {
    pub candidates: Vec<Symbol<'a>>,
    /// Nothing but the name links the use to them.
    pub is_guess: bool,
    /// The variables and types that the use passes through on its way to them.
    pub aliases: Vec<Symbol<'a>>,
}

impl<'a> Meaning<'a> {
    fn new(candidates: Vec<Symbol<'a>>, is_guess: bool) -> Self {
        Self { candidates, is_guess, aliases: Vec::new() }
    }
}

fn those<'a>(symbols: &[Symbol<'a>], wanted: impl Fn(&Symbol) -> bool) -> Option<Vec<Symbol<'a>>> {
    Some(symbols.iter().filter(|symbol| wanted(symbol)).cloned().collect::<Vec<_>>())
        .filter(|found| !found.is_empty())
}

/// Those with the highest score, unless that is 0.
fn best<'a>(symbols: &[Symbol<'a>], score: impl Fn(&Symbol) -> usize) -> Option<Vec<Symbol<'a>>> {
    let highest = symbols.iter().map(&score).max().filter(|&highest| highest > 0)?;
    those(symbols, |symbol| score(symbol) == highest)
}

fn nearest<'a>(symbols: &[Symbol<'a>], file: &File) -> Vec<Symbol<'a>> {
    best(symbols, |symbol| 1 + paths::shared_start(&symbol.file.path, &file.path))
        .unwrap_or_default()
}

/// How well a path such as `util/Parser` fits the place of a definition; 0 if it does not.
pub fn fit(symbol: &Symbol, path: &str) -> usize {
    let module = paths::module(&symbol.file.path);
    if !symbol.container.is_empty()
        && paths::last(&paths::slashed(&symbol.container)) == paths::last(path)
    {
        let outer = paths::folder(path);
        // Java imports a class by its folder and its own name, and others by its file.
        return 100
            + paths::shared_end(outer, module)
                .max(paths::shared_end(outer, paths::folder(module)));
    }
    match paths::shared_end(path, module) {
        _ if symbol.kind.is_member() => 0,
        // A package can pass on the names of what is below it.
        0 => usize::from(module.split('/').any(|part| part == paths::last(path))),
        shared => 1 + shared,
    }
}

/// Leaves out a prototype whose body is among the others.
pub fn without_declarations<'a>(mut symbols: Vec<Symbol<'a>>) -> Vec<Symbol<'a>> {
    let defined: HashSet<String> =
        symbols.iter().filter(|symbol| !symbol.is_declaration).map(Symbol::title).collect();
    symbols.retain(|symbol| !symbol.is_declaration || !defined.contains(&symbol.title()));
    symbols
}

impl<'a> Graph<'a> {
    pub fn meaning(&self, found: &Use<'a>) -> Result<Meaning<'a>> {
        let Use { file, name, site } = found;
        let is_possible = |symbol: &Symbol| {
            let fits_role = match site.role {
                Role::Base => symbol.kind.is_type(),
                // A call such as `Err(x)` is of a variant, and of no type of that name.
                _ if file.language == Language::Rust => {
                    (symbol.kind == Kind::Macro) == (site.qualifier == Qualifier::Macro)
                        && (symbol.kind == Kind::Struct || !symbol.kind.is_type())
                }
                _ => true,
            };
            let is_visible = symbol.file.language == file.language
                && (!symbol.is_private || symbol.file.id == file.id);
            fits_role
                && site.arguments.is_none_or(|count| symbol.arity.takes(count))
                && is_visible
                && !matches!(symbol.kind, Kind::Impl | Kind::Module | Kind::Constructor)
        };
        if let Some(meaning) = self.by_imports(found, &is_possible)? {
            return Ok(meaning);
        }
        let Some(all) = those(&self.named(name)?, is_possible).map(without_declarations) else {
            return Ok(Meaning::default());
        };
        let sure = |candidates| Meaning::new(candidates, false);
        let guess = |wanted: fn(&Symbol) -> bool| {
            Meaning::new(those(&all, wanted).unwrap_or_default(), true)
        };
        let any_member = || guess(|symbol| symbol.kind.is_member() || symbol.is_private);
        let own_type = || -> Result<String> {
            let around = self.around(found)?;
            let owner =
                around.iter().find(|outer| outer.kind.is_member() || outer.kind.holds_methods());
            Ok(owner
                .map(|owner| if owner.kind.is_member() { &owner.container } else { &owner.name })
                .cloned()
                .unwrap_or_default())
        };
        Ok(match &site.qualifier {
            Qualifier::Macro => sure(nearest(&all, file)),
            Qualifier::Own => {
                self.members(&all, &own_type()?, 0, file)?.map_or_else(any_member, sure)
            }
            Qualifier::Inherited => {
                self.members(&all, &own_type()?, 1, file)?.map(sure).unwrap_or_default()
            }
            Qualifier::Typed(kind) => {
                let (kind, home) = self.own_name(kind, file)?;
                self.members(&all, &kind, 0, home)?.map_or_else(any_member, sure)
            }
            Qualifier::Value => any_member(),
            Qualifier::Path(path) if path.is_empty() => self.bare(&all, found)?,
            // By `go.mod`, this package is not the project's, whatever folder shares its name.
            Qualifier::Module(path)
                if file.language == Language::Go
                    && self
                        .modules
                        .go_package(file, path)
                        .is_some_and(|files| files.is_empty()) =>
            {
                Meaning::default()
            }
            Qualifier::Module(path) => {
                best(&all, |symbol| fit(symbol, path)).map(sure).unwrap_or_default()
            }
            Qualifier::Path(path)
                if ["std/", "core/", "alloc/", "java/"]
                    .iter()
                    .any(|root| format!("{path}/").starts_with(root)) =>
            {
                Meaning::default()
            }
            Qualifier::Path(path) => match best(&all, |symbol| fit(symbol, path)) {
                Some(candidates) => sure(candidates),
                None => match self.members(&all, paths::last(path), 1, file)? {
                    Some(inherited) => sure(inherited),
                    // In C# a property is written like a type.
                    None if paths::last(path).starts_with(char::is_uppercase)
                        && file.language != Language::CSharp =>
                    {
                        Meaning::default()
                    }
                    None if file.language == Language::Rust => {
                        guess(|symbol| !symbol.kind.is_member())
                    }
                    None => guess(|_| true),
                },
            },
            Qualifier::Bare | Qualifier::Local => {
                if site.role == Role::Call
                    && file.language.has_implicit_this()
                    && let Some(members) = self.members(&all, &own_type()?, 0, file)?
                {
                    return Ok(sure(members));
                }
                self.bare(&all, found)?
            }
        })
    }

    /// What the written path leads to, if it can be followed to a definition.
    fn by_imports(
        &self,
        found: &Use<'a>,
        is_possible: &dyn Fn(&Symbol) -> bool,
    ) -> Result<Option<Meaning<'a>>> {
        let (written, mut within) = (&found.site.written, found.site.within);
        if written.is_empty() {
            return Ok(None);
        }
        let itself =
            self.around(found)?.into_iter().next().filter(|_| found.site.role == Role::Base);
        if let Some(heir) = &itself {
            within = heir.parent;
        }
        let mut meaning = Meaning::default();
        for place in self.look_up((found.file, within), written, false)? {
            match place {
                // In `class Error(Error)` the base is another.
                Place::Symbol(symbol)
                    if is_possible(&symbol) && Some(&symbol) != itself.as_ref() =>
                {
                    meaning.candidates.push(symbol)
                }
                Place::Alias(symbol) => meaning.aliases.push(symbol),
                _ => {}
            }
        }
        // A method may be written outside its type, or be inherited.
        if let Some((owner, name)) =
            written.rsplit_once('/').filter(|_| meaning.candidates.is_empty())
        {
            let all = those(&self.named(name)?, is_possible).unwrap_or_default();
            for place in self.look_up((found.file, within), owner, true)? {
                if let Place::Symbol(kind) = place
                    && kind.kind.is_type()
                {
                    meaning
                        .candidates
                        .extend(self.members(&all, &kind.name, 0, kind.file)?.unwrap_or_default());
                }
            }
        }
        meaning.candidates.sort_by_key(|symbol| (&symbol.file.path, symbol.ordinal));
        meaning.candidates.dedup();
        meaning.candidates = without_declarations(meaning.candidates);
        Ok(Some(meaning).filter(|meaning| !meaning.candidates.is_empty()))
    }

    /// A name that stands alone: the nearest scope that has it wins.
    fn bare(&self, all: &[Symbol<'a>], found: &Use<'a>) -> Result<Meaning<'a>> {
        let file = found.file;
        let around = self.around(found)?;
        // In `class Error(Error)` the base is another.
        let itself = around.first().filter(|_| found.site.role == Role::Base);
        let Some(free) = those(all, |symbol| {
            !symbol.kind.is_member() && Some(symbol.key()) != itself.map(Symbol::key)
        }) else {
            let candidates =
                if file.language.has_implicit_this() { all.to_vec() } else { Vec::new() };
            return Ok(Meaning::new(candidates, true));
        };
        let mut scopes = around.iter().map(|outer| Some(outer.ordinal)).chain([None]);
        let in_file = scopes.find_map(|scope| {
            those(&free, |symbol| symbol.file.id == file.id && symbol.parent == scope)
        });
        let in_folder = || {
            let is_neighbour =
                |symbol: &Symbol| paths::folder(&symbol.file.path) == paths::folder(&file.path);
            those(&free, |symbol| file.language.shares_folders() && is_neighbour(symbol))
        };
        Ok(match in_file.or_else(in_folder) {
            Some(candidates) => Meaning::new(candidates, false),
            None if file.language == Language::Go || found.site.qualifier == Qualifier::Local => {
                Meaning::default()
            }
            None => Meaning::new(free, !file.language.has_open_names()),
        })
    }

    /// Those that belong to a type, or else to the nearest of its ancestors that has any. `skip` is 1 to
    /// start at its bases.
    fn members(
        &self,
        all: &[Symbol<'a>],
        kind: &str,
        skip: usize,
        file: &File,
    ) -> Result<Option<Vec<Symbol<'a>>>> {
        let of = |owner: &str| those(all, |symbol| !owner.is_empty() && symbol.container == owner);
        let found = match of(kind).filter(|_| skip == 0) {
            None if !kind.is_empty() => {
                self.ancestors_of(kind, file)?.iter().find_map(|owner| of(owner))
            }
            own => own,
        };
        Ok(found.map(|found| nearest(&found, file)))
    }

    /// The name under which the type that a file calls `name` is defined, and the file to look from.
    fn own_name(&self, name: &str, file: &'a File) -> Result<(String, &'a File)> {
        let aliases = self.aliases_named(name)?;
        let mut types = aliases
            .iter()
            .filter(|alias| alias.symbol.kind.is_type() && alias.file.language == file.language);
        let own = types.clone().find(|alias| alias.file.id == file.id);
        let is_defined = !self.types_near(name, file)?.is_empty();
        let alias = own.or_else(|| types.next().filter(|_| !is_defined));
        Ok(alias.map_or((name.to_owned(), file), |alias| {
            (alias.symbol.name.clone(), alias.symbol.file)
        }))
    }

    /// The names of the methods of a Go type, with those of the types that it embeds.
    fn method_names(&self, kind: &str, file: &File) -> Result<HashSet<String>> {
        let mut names = HashSet::new();
        for owner in self.ancestors_of(kind, file)?.iter().map(String::as_str).chain([kind]) {
            let Some(home) = self.types_near(owner, file)?.pop() else { continue };
            let is_own = |member: &Symbol| {
                member.kind.is_member()
                    && paths::folder(&member.file.path) == paths::folder(&home.file.path)
            };
            let members = self.symbols_where("container = ?", owner)?;
            names.extend(members.into_iter().filter(is_own).map(|member| member.name.clone()));
        }
        Ok(names)
    }

    /// Whether a Go type has a method of each name that an interface asks for.
    pub fn satisfies(&self, kind: &str, file: &File, interface: &Symbol<'a>) -> Result<bool> {
        if interface.kind != Kind::Interface
            || [file, interface.file].iter().any(|file| file.language != Language::Go)
        {
            return Ok(false);
        }
        let wanted = self.method_names(&interface.name, interface.file)?;
        Ok(!wanted.is_empty() && wanted.is_subset(&self.method_names(kind, file)?))
    }

    /// The types of this name that are closest to a file.
    pub fn types_near(&self, name: &str, file: &File) -> Result<Vec<Symbol<'a>>> {
        let types = those(&self.named(name)?, |symbol| {
            symbol.kind.is_type() && symbol.file.language == file.language
        });
        Ok(nearest(&types.unwrap_or_default(), file))
    }

    /// The names of all that a type extends or implements, the nearest first.
    pub fn ancestors_of(&self, name: &str, file: &File) -> Result<Rc<[String]>> {
        self.ancestors.get((name.to_owned(), file.id), || {
            let (mut names, mut next) = (vec![name.to_owned()], 0);
            while next < names.len().min(MAX_ANCESTORS) {
                for kind in self.types_near(&names[next], file)? {
                    for base in self.bases(&kind)? {
                        let name = self.own_name(&base.name, base.file)?.0;
                        if !names.contains(&name) {
                            names.push(name);
                        }
                    }
                }
                next += 1;
            }
            Ok(names.split_off(1))
        })
    }

    /// Where a type names what it extends or implements.
    pub fn bases(&self, kind: &Symbol<'a>) -> Result<Vec<Use<'a>>> {
        let parts = self.parts_of(kind)?;
        Ok(parts
            .iter()
            .map(|part| self.uses_in(part, Role::Base))
            .collect::<Result<Vec<_>>>()?
            .concat())
    }
}
