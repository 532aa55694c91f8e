//! Which files an import names.

mod manifests;
mod scripts;

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::HashMap;

pub use manifests::{Manifests, is_manifest};
use unicode_normalization::UnicodeNormalization;

use crate::graph::File;
use crate::languages::Language;
use crate::paths;

type Groups<'a> = HashMap<Cow<'a, str>, Vec<&'a File>>;

pub struct Modules<'a> {
    files: Vec<&'a File>,
    pub manifests: Manifests<'a>,
    /// The files by the last part of their modules' paths.
    by_name: OnceCell<Groups<'a>>,
    /// The same by their whole paths, without the extension.
    by_stem: OnceCell<Groups<'a>>,
}

/// A path as it is looked up. A relative import and a file outside the workspace both start with `/`.
/// A name that is stored decomposed is the same as the composed one in an import.
fn key(path: &str) -> Cow<'_, str> {
    let path = path.trim_matches('/');
    if path.is_ascii() { path.into() } else { path.nfc().collect::<String>().into() }
}

/// Those that are closest to `from`.
fn nearest<T>(mut found: Vec<T>, from: &File, path: impl Fn(&T) -> &str) -> Vec<T> {
    let closeness = |item: &T| paths::shared_start(paths::folder(path(item)), &from.path);
    let best = found.iter().map(closeness).max();
    found.retain(|item| Some(closeness(item)) == best);
    found
}

impl<'a> Modules<'a> {
    pub fn new(files: Vec<&'a File>, manifests: Vec<&'a str>) -> Self {
        let manifests = Manifests::new(manifests);
        Self { files, manifests, by_name: OnceCell::new(), by_stem: OnceCell::new() }
    }

    fn grouped(&self, by: fn(&str) -> &str) -> Groups<'a> {
        let mut groups = HashMap::<_, Vec<_>>::new();
        self.files
            .iter()
            .for_each(|&file| groups.entry(key(by(&file.path))).or_default().push(file));
        groups
    }

    fn named(&self, name: &str, language: Language) -> Vec<&'a File> {
        let all =
            self.by_name.get_or_init(|| self.grouped(|path| paths::last(paths::module(path))));
        all.get(&*key(name))
            .into_iter()
            .flatten()
            .copied()
            .filter(|file| file.language == language)
            .collect()
    }

    /// The files that have this path, apart from their extensions.
    fn with_stem(&self, stem: &str, language: Language) -> Vec<&'a File> {
        let all = self.by_stem.get_or_init(|| self.grouped(paths::stem));
        let found = all.get(&*key(stem)).into_iter().flatten().copied();
        found.filter(|file| file.language == language).collect()
    }

    /// The files of the module at this path.
    pub fn at(&self, path: &str, language: Language) -> Vec<&'a File> {
        let mut found = self.named(paths::last(&key(path)), language);
        found.retain(|file| key(paths::module(&file.path)) == key(path));
        found
    }

    /// The files of the module that `importer` calls `module`. In Rust that is a `#[path]`.
    pub fn find(&self, importer: &File, module: &str) -> Vec<&'a File> {
        match importer.language {
            Language::JavaScript => self.script(importer, module),
            Language::Python => self.python(importer, module),
            Language::Go => self.go_package(importer, module).unwrap_or_default(),
            Language::Rust => self.at(module, Language::Rust),
            _ => Vec::new(),
        }
    }

    /// Any folder that is no package may be on Python's path, and so may `src` and a script's own.
    fn python(&self, importer: &File, module: &str) -> Vec<&'a File> {
        if module.starts_with('/') {
            return self.at(module, Language::Python);
        }
        let mut found = self.named(paths::last(module), Language::Python);
        found.retain(|file| {
            let root = paths::module(&file.path).strip_suffix(module);
            root.filter(|root| root.is_empty() || root.ends_with('/')).is_some_and(|root| {
                root.is_empty()
                    || paths::last(&key(root)) == "src"
                    || key(root) == key(paths::folder(&importer.path))
                    || self.with_stem(&format!("{root}__init__"), Language::Python).is_empty()
            })
        });
        nearest(found, importer, |file| paths::stem(&file.path).trim_end_matches("/__init__"))
    }

    /// The files of a package, by the `go.mod` files. There is no answer if the importer is in no module.
    pub fn go_package(&self, importer: &File, package: &str) -> Option<Vec<&'a File>> {
        let modules = self.manifests.packages(manifests::GO, importer);
        let holds =
            |path: &str| paths::folders_above(&importer.path).any(|at| at == paths::folder(path));
        let mut homes = Vec::new();
        for (name, manifest) in modules.iter() {
            if let Some(rest) = toolcell_sdk::fs::below(name, package) {
                homes.push((name.len(), manifest, rest));
            }
        }
        let longest = homes.iter().map(|home| home.0).max();
        homes.retain(|home| Some(home.0) == longest);
        let Some((_, manifest, rest)) = nearest(homes, importer, |home| home.1).pop() else {
            return modules.iter().any(|(_, manifest)| holds(manifest)).then(Vec::new);
        };
        let mut files = self.at(&paths::join(paths::folder(manifest), rest), Language::Go);
        files.retain(|file| !file.path.ends_with("_test.go"));
        Some(files)
    }

    /// The root of the library that Rust code calls `name`.
    pub fn rust_crate(&self, importer: &File, name: &str) -> Vec<&'a File> {
        let crates = self.manifests.packages(manifests::RUST, importer);
        let found = crates.iter().filter(|(known, _)| known == name).collect();
        let roots = nearest(found, importer, |(_, manifest)| manifest);
        let root = |(_, manifest): &(String, String)| self.manifests.library_root(manifest);
        roots
            .into_iter()
            .flat_map(|home| self.with_stem(paths::stem(&root(home)), Language::Rust))
            .collect()
    }

    /// The files that may declare the Rust module in `file`. The root of a crate has none.
    pub fn rust_parents(&self, file: &File) -> Vec<&'a File> {
        if matches!(paths::last(&file.path), "lib.rs" | "main.rs") {
            return Vec::new();
        }
        let folder = paths::folder(paths::module(&file.path));
        let mut found = self.at(folder, Language::Rust);
        found.extend(self.with_stem(&format!("{folder}/main"), Language::Rust));
        found.retain(|parent| parent.id != file.id);
        found
    }
}
