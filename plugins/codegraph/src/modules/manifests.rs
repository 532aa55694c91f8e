//! The files that say where a project's modules are. They are not in the index: a call reads those
//! that it needs, so a change to one shows at once.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use toolcell_sdk::prelude::*;
use toolcell_sdk::serde_json::{self, Value, json};
use toolcell_sdk::text;

use crate::graph::File;
use crate::paths;

pub const GO: &str = "go.mod";
pub const NODE: &str = "package.json";
pub const RUST: &str = "Cargo.toml";
const MAX_BYTES: u64 = 4 << 20;

/// The name of each package, and the path of its manifest.
type Packages = Rc<[(String, String)]>;

pub fn is_manifest(path: &str) -> bool {
    [GO, NODE, RUST].contains(&paths::last(path))
}

pub struct Manifests<'a> {
    /// Those that the walk has found.
    listed: Vec<&'a str>,
    read: RefCell<HashMap<String, Option<Rc<Value>>>>,
    packages: RefCell<HashMap<&'static str, Packages>>,
    /// Why some could not be used.
    troubles: RefCell<BTreeSet<String>>,
}

impl<'a> Manifests<'a> {
    pub fn new(listed: Vec<&'a str>) -> Self {
        let (read, packages, troubles) = Default::default();
        Self { listed, read, packages, troubles }
    }

    pub fn troubles(&self) -> Vec<String> {
        self.troubles.borrow().iter().cloned().collect()
    }

    pub fn complain(&self, path: &str, cause: &str) {
        self.troubles.borrow_mut().insert(format!("{path} ({cause})"));
    }

    /// The contents of a manifest or of a TypeScript configuration, if there is one that can be read.
    pub fn get(&self, path: &str) -> Option<Rc<Value>> {
        if let Some(known) = self.read.borrow().get(path) {
            return known.clone();
        }
        let size = fs::stat(path).ok().filter(|found| found.kind == fs::Kind::File);
        let value = size.and_then(|found| {
            parse(path, found.size).map_err(|cause| self.complain(path, &cause)).ok().map(Rc::new)
        });
        self.read.borrow_mut().insert(path.to_owned(), value.clone());
        value
    }

    /// The packages of one kind in the project, and those that the project is inside.
    pub fn packages(&self, kind: &'static str, from: &File) -> Packages {
        let find = || {
            let above = paths::folders_above(&from.path).map(|folder| paths::join(folder, kind));
            let listed = self.listed.iter().filter(|path| paths::last(path) == kind);
            let all: BTreeSet<String> = listed.map(|&path| path.to_owned()).chain(above).collect();
            let named = |path: String| {
                let manifest = self.get(&path)?;
                let name = match kind {
                    RUST => manifest["lib"]["name"]
                        .as_str()
                        .or(manifest["package"]["name"].as_str())?
                        .replace('-', "_"),
                    _ => manifest["name"].as_str()?.to_owned(),
                };
                Some((name, path))
            };
            all.into_iter().filter_map(named).collect()
        };
        self.packages.borrow_mut().entry(kind).or_insert_with(find).clone()
    }

    /// The first source file of the library that a `Cargo.toml` describes.
    pub fn library_root(&self, manifest: &str) -> String {
        let contents = self.get(manifest).unwrap_or_default();
        paths::join(
            paths::folder(manifest),
            contents["lib"]["path"].as_str().unwrap_or("src/lib.rs"),
        )
    }
}

fn parse(path: &str, size: u64) -> Result<Value, String> {
    if size > MAX_BYTES {
        return Err("over 4 MiB".to_owned());
    }
    let bytes = fs::read(path).map_err(|_| "unreadable")?;
    let text = text::decode_file(path, bytes).ok_or("binary")?;
    match paths::last(path) {
        GO => {
            let lines = text.lines().map(|line| line.split("//").next().unwrap_or_default());
            let mut words =
                lines.flat_map(str::split_whitespace).skip_while(|word| *word != "module");
            let name =
                words.find(|word| !matches!(*word, "module" | "(")).ok_or("no module line")?;
            Ok(json!({"name": name.trim_matches(['"', '`'])}))
        }
        RUST => {
            let table =
                toml::de::DeTable::parse(&text).map_err(|error| error.message().to_owned())?;
            let field = |section: &str, key: &str| {
                Some(
                    table
                        .get_ref()
                        .get(section)?
                        .get_ref()
                        .get(key)?
                        .get_ref()
                        .as_str()?
                        .to_owned(),
                )
            };
            let library = json!({"name": field("lib", "name"), "path": field("lib", "path")});
            Ok(json!({"package": {"name": field("package", "name")}, "lib": library}))
        }
        _ => jsonc_parser::parse_to_serde_value::<serde_json::Value>(&text, &Default::default())
            .map_err(|error| error.to_string()),
    }
}
