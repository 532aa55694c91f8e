//! The operations, and choosing the definitions that a question is about.

mod calls;
mod definitions;
mod doubts;
mod imports;
mod types;

use toolcell_sdk::counted;
use toolcell_sdk::prelude::*;

use crate::facts::Kind;
use crate::graph::{File, Graph, Symbol};
use crate::languages::Language;
use crate::report::Report;
use crate::resolve::{fit, without_declarations};
use crate::{Direction, Operation, languages, paths};

const DEFAULT_DEPTH: usize = 3;
const LISTED: usize = 8;
const MAX_NAME_BYTES: usize = 500;

pub struct Question<'a> {
    pub operation: Operation,
    pub name: &'a str,
    /// The file or folder that `path` singles out inside the project.
    pub focus: Option<&'a str>,
    pub depth: Option<usize>,
    pub direction: Direction,
}

impl Question<'_> {
    pub fn check(&self) -> Result<()> {
        match self.operation {
            _ if self.name.len() > MAX_NAME_BYTES => {
                bail!("`name` may have {MAX_NAME_BYTES} bytes.")
            }
            Operation::Index => Ok(()),
            Operation::Symbols if self.focus.is_none() => {
                bail!("`symbols` needs the `path` of a file or folder.")
            }
            Operation::Symbols => Ok(()),
            Operation::Importers if self.focus.is_some() => Ok(()),
            Operation::Importers if self.split().1.is_empty() => {
                bail!("`importers` needs a module's `name`, or a file's `path`.")
            }
            _ if self.split().1.is_empty() => bail!("This operation needs a `name`."),
            _ => Ok(()),
        }
    }

    pub fn answer(&self, graph: &Graph) -> Result<Report> {
        let mut report = Report::default();
        if graph.files.is_empty() {
            report.note(format!(
                "There are no source files here. The languages are {}.",
                languages::NAMES
            ));
            return Ok(report);
        }
        match self.operation {
            Operation::Index => definitions::summary(graph, &mut report),
            Operation::Symbols => definitions::symbols(self, graph, &mut report)?,
            Operation::Find => definitions::find(self, graph, &mut report)?,
            Operation::References => calls::references(self, graph, &mut report)?,
            Operation::Callers => calls::callers(self, graph, &mut report)?,
            Operation::Callees => calls::callees(self, graph, &mut report)?,
            Operation::CallTree => calls::tree(self, graph, &mut report)?,
            Operation::Methods => types::methods(self, graph, &mut report)?,
            Operation::Inherits => types::inherits(self, graph, &mut report)?,
            Operation::Importers => imports::importers(self, graph, &mut report)?,
        }
        match (self.operation, self.split().1) {
            (Operation::Index | Operation::Symbols, _) => {}
            (Operation::Importers, name) => {
                let file = Some(self.name).filter(|name| Language::of(name).is_some());
                let file = file.or(self.focus.filter(|_| name.is_empty()));
                doubts::add(
                    file.map_or(name, |file| paths::last(paths::module(file))),
                    graph,
                    &mut report,
                )?
            }
            (_, name) => doubts::add(name, graph, &mut report)?,
        }
        Ok(report)
    }

    fn levels(&self) -> usize {
        self.depth.unwrap_or(DEFAULT_DEPTH)
    }

    fn is_in_focus(&self, file: &File) -> bool {
        self.focus.is_none_or(|focus| fs::below(focus, &file.path).is_some())
    }

    /// The qualifier of `Type.name` or `module::name`, and the name.
    fn split(&self) -> (String, &str) {
        let (qualifier, name) = self.name.rsplit_once(['.', ':']).unwrap_or(("", self.name));
        let name = name.trim();
        // People write `run()` and `println!`, but in C++'s `operator()` the mark is the name.
        let bare = name.trim_end_matches("()").trim_end_matches('!');
        (paths::slashed(qualifier), if bare == "operator" { name } else { bare })
    }

    /// Keeps those of `symbols` that the qualifier and the focus allow.
    fn narrow<'a>(&self, symbols: &[Symbol<'a>]) -> Vec<Symbol<'a>> {
        let qualifier = self.split().0;
        let is_in_module =
            |symbol: &Symbol| paths::shared_end(&qualifier, paths::module(&symbol.file.path)) > 0;
        let is_meant = |symbol: &&Symbol| {
            symbol.kind != Kind::Impl
                && self.is_in_focus(symbol.file)
                && (qualifier.is_empty() || fit(symbol, &qualifier) > 0 || is_in_module(symbol))
        };
        let mut meant: Vec<_> = symbols.iter().filter(is_meant).cloned().collect();
        // A file is often named after its main type, but `Circle.area` is no other type's `area` in it.
        let is_owned =
            |symbol: &Symbol| !qualifier.is_empty() && symbol.container == paths::last(&qualifier);
        if meant.iter().any(is_owned) {
            meant.retain(is_owned);
        }
        meant
    }

    /// The definitions that are imported or exported under the name, for a name that none has itself.
    fn renamed<'a>(&self, graph: &Graph<'a>, report: &mut Report) -> Result<Vec<Symbol<'a>>> {
        let (qualifier, name) = self.split();
        let mut found: Vec<Symbol> = Vec::new();
        for alias in graph.aliases_named(name)?.iter() {
            let fits = qualifier.is_empty()
                || paths::shared_end(&qualifier, paths::module(&alias.file.path)) > 0;
            if fits && self.is_in_focus(alias.file) && !found.contains(&alias.symbol) {
                found.push(alias.symbol.clone());
            }
        }
        if !found.is_empty() {
            report.note(format!(
                "`{}` stands for {}.",
                self.name,
                listed(found.iter().map(Symbol::cite))
            ));
        }
        Ok(found)
    }

    /// The definitions that the question is about. If there are several, the report says so.
    fn subjects<'a>(
        &self,
        graph: &Graph<'a>,
        wanted: fn(Kind) -> bool,
        report: &mut Report,
    ) -> Result<Vec<Symbol<'a>>> {
        let all = graph.named(self.split().1)?;
        let mut subjects = self.narrow(&all);
        if subjects.is_empty() {
            subjects = self.renamed(graph, report)?;
        }
        // A prototype stands for its body, wherever that is.
        let prototypes: Vec<String> =
            subjects.iter().filter(|symbol| symbol.is_declaration).map(Symbol::title).collect();
        let bodies = all.iter().filter(|body| {
            !body.is_private && prototypes.contains(&body.title()) && !subjects.contains(body)
        });
        subjects.extend(bodies.cloned().collect::<Vec<_>>());
        subjects.retain(|symbol| wanted(symbol.kind));
        let subjects = without_declarations(subjects);
        if subjects.len() > 1 {
            report.note(format!(
                "`{}` could mean {} definitions: {}. Pick one with Type.name, or with its file as `path`.",
                self.name,
                subjects.len(),
                listed(subjects.iter().map(Symbol::cite))
            ));
        }
        Ok(subjects)
    }

    /// Says that nothing of the name is defined, and what is.
    fn not_defined(&self, what: &str, graph: &Graph, report: &mut Report) -> Result<()> {
        let place = self.focus.map_or_else(|| counted(graph.files.len(), "file"), str::to_owned);
        report.note(format!("No {what} `{}` in {place}.", self.name));
        let name = self.split().1.trim_matches('*');
        let condition = "name IN (SELECT DISTINCT name FROM definitions
            WHERE instr(lower(name), lower(?1)) AND length(name) < 3 * length(?1) + 8)";
        let mut similar = graph.symbols_where(condition, name)?;
        similar.retain(|symbol| symbol.kind != Kind::Impl);
        similar.sort_by_key(|symbol| symbol.name.len());
        if !similar.is_empty() {
            report.note(format!("Similar: {}.", listed(similar.iter().map(Symbol::cite))));
        }
        Ok(())
    }
}

/// The first few, and how many more there are.
fn listed(items: impl ExactSizeIterator<Item = String>) -> String {
    let more = items.len().saturating_sub(LISTED);
    let shown = items.take(LISTED).collect::<Vec<_>>().join(", ");
    if more == 0 { shown } else { format!("{shown} and {more} more") }
}
