//! A project's definitions, and who uses them: `codegraph`.
//!
//! `refresh` has the host parse each changed file, `collector` and `languages` turn the tree into `facts`,
//! and `store` keeps those in SQLite. `graph` reads them back. `modules` finds the files that an import
//! names, `lookup` follows a name through those, `resolve` decides what a use means, and `operations` answers.
#![forbid(unsafe_code)]

mod aliases;
mod collector;
mod facts;
mod graph;
mod languages;
mod lookup;
mod modules;
mod names;
mod operations;
mod paths;
mod refresh;
mod report;
mod resolve;
mod store;

use toolcell_sdk::prelude::*;
use toolcell_sdk::serde_json::json;
use toolcell_sdk::sqlite::{self, Database, Location};
use toolcell_sdk::{counted, text};

use crate::graph::{File, Graph};
use crate::languages::Language;
use crate::operations::Question;
use crate::report::Report;

const MAX_DEPTH: usize = 10;
const MAX_ROOTS: usize = 64;
const BY_NAME: &[&str] = &["name", "path", "roots", "offset", "max_results"];
const TREE: &[&str] = &["name", "path", "roots", "depth", "direction", "offset", "max_results"];

plugin![
    Tool::new("codegraph", codegraph)
        .alias("op", "operation")
        .operation("index", &["path", "roots"])
        .operation("symbols", &["path", "depth", "offset", "max_results"])
        .operation("find", BY_NAME)
        .operation("references", BY_NAME)
        .operation("callers", BY_NAME)
        .operation("callees", BY_NAME)
        .operation("methods", BY_NAME)
        .operation("importers", BY_NAME)
        .operation("inherits", &["name", "path", "roots", "depth", "offset", "max_results"])
        .operation("call_tree", TREE)
        .request("sqlite", json!({ store::LABEL: "read-write" }))
        .request("native", ["syntax"])
        .reads_workspace(),
];

/// Navigate code by its syntax: a file's outline (symbols), definitions (find), references, callers, callees,
/// methods, inherits, importers, call_tree. Rust, Python, Go, JavaScript, TypeScript, C, C++, Java, C#. The
/// index refreshes itself.
#[derive(Deserialize, JsonSchema)]
struct Codegraph {
    operation: Operation,
    /// A name, or Type.name. For find, * is a wildcard
    name: Option<String>,
    /// A folder to look in; or a file, to outline it or to pick the definition in it
    path: Option<String>,
    /// Folders that are separate projects, each answered alone
    roots: Option<Vec<String>>,
    /// Levels of call_tree and inherits (default 3) or of symbols
    depth: Option<usize>,
    /// Of call_tree. Default both
    direction: Option<Direction>,
    offset: Option<usize>,
    /// Default 200
    max_results: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Operation {
    Index,
    Symbols,
    Find,
    References,
    Callers,
    Callees,
    Methods,
    Inherits,
    Importers,
    CallTree,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Direction {
    Callees,
    Callers,
    Both,
}

fn codegraph(args: Codegraph) -> Result<String> {
    if let Some(share) = context::instance_input() {
        return refresh::index_share(&share);
    }
    let mut look_alikes = String::new();
    let (roots, focus) = scope(&args, &mut look_alikes)?;
    let question = Question {
        operation: args.operation,
        name: args.name.as_deref().unwrap_or_default().trim(),
        focus: focus.as_deref(),
        depth: args.depth.filter(|&depth| depth > 0),
        direction: args.direction.unwrap_or(Direction::Both),
    };
    if question.depth > Some(MAX_DEPTH) {
        bail!("`depth` may be {MAX_DEPTH} at most.");
    }
    question.check()?;
    let report = match answer(&question, &roots) {
        // The index holds nothing that the files do not.
        Err(error) if sqlite::is_damaged(&error) => {
            Database::erase(store::LABEL, &Location::Workspace)?;
            answer(&question, &roots)?
        }
        report => report?,
    };
    let limit = args.max_results.filter(|&most| most > 0).unwrap_or(200);
    Ok(look_alikes + &report.render(args.offset.unwrap_or(0), limit))
}

/// The projects to look in, and the file or folder in them that the question is about. Adds a line to
/// `notes` for each path that stood for its look-alike.
fn scope(args: &Codegraph, notes: &mut String) -> Result<(Vec<String>, Option<String>)> {
    let mut locate = |path: &str| -> Result<(String, bool)> {
        let found = text::locate_start(Some(path))?;
        notes.push_str(&found.note);
        Ok((found.path, found.value.kind == fs::Kind::Directory))
    };
    let mut roots = Vec::new();
    for root in args.roots.iter().flatten() {
        let (root, is_folder) = locate(root)?;
        if !is_folder {
            bail!("`roots` takes folders, and {root} is not one.");
        }
        if !roots.contains(&root) {
            roots.push(root);
        }
        if roots.len() > MAX_ROOTS {
            bail!("`roots` takes {MAX_ROOTS} folders at most.");
        }
    }
    let Some(path) = args.path.as_deref().filter(|path| !path.is_empty()) else {
        return Ok((if roots.is_empty() { vec![".".to_owned()] } else { roots }, None));
    };
    let (path, is_folder) = locate(path)?;
    if !is_folder && Language::of(&path).is_none() {
        bail!("{path} is not a source file of a known language: {}.", languages::NAMES);
    }
    Ok(match args.operation {
        Operation::Symbols => (vec![path.clone()], Some(path)),
        _ if !roots.is_empty() => (roots, Some(path)),
        Operation::Index => (vec![path], None),
        _ if is_folder => (vec![path], None),
        _ if fs::below(".", &path).is_some() => (vec![".".to_owned()], Some(path)),
        _ => (vec![fs::split(&path).0.to_owned()], Some(path)),
    })
}

fn answer(question: &Question, roots: &[String]) -> Result<Report> {
    let database = store::open()?;
    // A file that is named outright counts even if it is ignored.
    let named = question
        .focus
        .filter(|path| Language::of(path).is_some() && !roots.iter().any(|root| root == path));
    let walked: Vec<String> = roots.iter().cloned().chain(named.map(str::to_owned)).collect();
    let refreshed = refresh::refresh(&database, &walked)?;
    database.snapshot(|| {
        let mut files = File::all(&database)?;
        files.retain(|file| refreshed.files.contains(&file.path));
        // Where roots nest, a file belongs to the innermost.
        let root_of = |path: &str| {
            roots
                .iter()
                .filter(|root| fs::below(root, path).is_some())
                .max_by_key(|root| (*root != ".", root.len()))
        };
        let mut whole = Report::default();
        for root in roots {
            let graph = Graph::new(
                &database,
                files.iter().filter(|file| root_of(&file.path) == Some(root)).collect(),
                refreshed
                    .others
                    .iter()
                    .map(String::as_str)
                    .filter(|path| root_of(path) == Some(root)),
            );
            let report = question.answer(&graph)?;
            if roots.len() == 1 {
                whole = report;
            } else {
                whole.append(root, report);
            }
        }
        if question.operation == Operation::Index {
            whole.heading(format!(
                "This call parsed {} and forgot {}.",
                counted(refreshed.parsed, "file"),
                refreshed.removed
            ));
        }
        if question.operation == Operation::Index || roots.len() == 1 && !whole.has_results {
            refreshed.notes.iter().for_each(|note| whole.heading(note));
        }
        refreshed.gaps.iter().for_each(|gap| whole.doubt(gap));
        Ok(whole)
    })
}
