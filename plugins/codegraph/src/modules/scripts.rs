//! Finding a JavaScript or TypeScript module: by `tsconfig.json` or `jsconfig.json`, and by `package.json`.

use std::rc::Rc;

use toolcell_sdk::fs;
use toolcell_sdk::serde_json::Value;

use super::manifests::NODE;
use super::{Modules, nearest};
use crate::graph::File;
use crate::languages::Language::JavaScript;
use crate::paths;

/// How many configurations one may extend, directly or not.
const MAX_BASES: usize = 32;
/// Folders of compiled code, whose sources are usually in `src`.
const OUTPUTS: [&str; 9] = ["dist", "lib", "build", "out", "es", "esm", "cjs", "types", "src"];
const BUILT_IN: &str = "assert async_hooks buffer child_process cluster console constants crypto dgram dns events fs \
    http http2 https inspector module net os path perf_hooks process querystring readline stream string_decoder timers \
    tls tty url util v8 vm worker_threads zlib";

/// A configuration file's path and contents.
type Config = (String, Rc<Value>);

/// The value in `map` whose key fits `name` best, and the text that the key's `*` stands for.
fn matching<'v>(map: &'v Value, name: &'v str) -> Option<(&'v Value, &'v str)> {
    let patterns = map.as_object()?.iter().filter_map(|(key, value)| {
        let (start, end) = key.split_once('*')?;
        Some((start.len(), value, name.strip_prefix(start)?.strip_suffix(end)?))
    });
    let longest =
        || patterns.rev().max_by_key(|found| found.0).map(|(_, value, star)| (value, star));
    map.get(name).map(|exact| (exact, "")).or_else(longest)
}

/// The strings in a value: a list of choices, or those for every condition.
fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(entries) => entries.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}

/// The package of `@scope/name/rest` or `name/rest`, and the rest.
fn split_package(module: &str) -> (&str, &str) {
    let slash = module.match_indices('/').nth(usize::from(module.starts_with('@')));
    slash.map_or((module, ""), |(at, _)| (&module[..at], &module[at + 1..]))
}

fn first<T>(mut choices: impl Iterator<Item = Vec<T>>) -> Vec<T> {
    choices.find(|found| !found.is_empty()).unwrap_or_default()
}

impl<'a> Modules<'a> {
    pub(super) fn script(&self, importer: &File, module: &str) -> Vec<&'a File> {
        if let Some(from_root) = module.strip_prefix('/') {
            let is_outside = importer.path.starts_with('/');
            return self.file_or_package(if is_outside { module } else { from_root });
        }
        let configured = self.configured(importer, module);
        match module.starts_with('#') {
            _ if !configured.is_empty() => configured,
            true => self.private_import(importer, module),
            false => self.package(importer, module),
        }
    }

    /// The file at a path, under any extension, or else the index of the folder there.
    fn file(&self, path: &str) -> Vec<&'a File> {
        let stems = [paths::stem(path).to_owned(), format!("{path}/index")];
        first(stems.iter().map(|stem| self.with_stem(stem, JavaScript)))
    }

    fn file_or_package(&self, path: &str) -> Vec<&'a File> {
        let found = self.file(path);
        if found.is_empty() { self.entry(&paths::join(path, NODE), "") } else { found }
    }

    /// By the nearest configuration that has something to say of the module.
    fn configured(&self, importer: &File, module: &str) -> Vec<&'a File> {
        for folder in paths::folders_above(&importer.path) {
            let mut configs: Vec<String> =
                ["tsconfig.json", "jsconfig.json"].map(|name| paths::join(folder, name)).into();
            // A project may be split over several files in one folder, which the first only lists.
            if let Some(main) = self.manifests.get(&configs[0]) {
                let parts =
                    strings(&main["references"]).into_iter().map(|to| paths::join(folder, to));
                configs.extend(parts.filter(|path| paths::folder(path) == folder));
            }
            let answers: Vec<_> =
                configs.iter().filter_map(|path| self.by_config(importer, path, module)).collect();
            if !answers.is_empty() {
                return first(answers.into_iter());
            }
        }
        Vec::new()
    }

    fn by_config(&self, importer: &File, path: &str, module: &str) -> Option<Vec<&'a File>> {
        let chain = self.with_bases(importer, path)?;
        let option = |name: &str| {
            chain.iter().find_map(|(path, config)| {
                Some((paths::folder(path), config["compilerOptions"].get(name)?))
            })
        };
        let place = |folder: &str, written: &str| match written.strip_prefix("${configDir}") {
            Some(rest) => paths::join(paths::folder(path), rest.trim_start_matches('/')),
            None => paths::join(folder, written),
        };
        let base = option("baseUrl").and_then(|(folder, url)| Some(place(folder, url.as_str()?)));
        if let Some((folder, map)) = option("paths")
            && let Some((targets, star)) = matching(map, module)
        {
            let folder = base.as_deref().unwrap_or(folder);
            let targets = strings(targets).into_iter().map(|target| target.replacen('*', star, 1));
            return Some(first(
                targets.map(|target| self.file_or_package(&place(folder, &target))),
            ));
        }
        Some(self.file(&paths::join(&base?, module))).filter(|found| !found.is_empty())
    }

    /// A configuration and all that it extends, each before those that it overrules.
    fn with_bases(&self, importer: &File, path: &str) -> Option<Vec<Config>> {
        let (mut chain, mut pending) =
            (Vec::new(), vec![(path.to_owned(), self.manifests.get(path)?)]);
        while let Some((path, config)) = pending.pop().filter(|_| chain.len() < MAX_BASES) {
            if chain.iter().any(|(known, _)| *known == path) {
                continue;
            }
            for name in strings(&config["extends"]).into_iter().take(MAX_BASES) {
                match self.base(importer, &path, name) {
                    Some(base) => pending.push(base),
                    // A package's configuration rarely has paths, and is missing until it is installed.
                    None if !name.starts_with('.') => {}
                    None => self
                        .manifests
                        .complain(&path, &format!("it extends {name}, which cannot be read")),
                }
            }
            chain.push((path, config));
        }
        Some(chain)
    }

    fn base(&self, importer: &File, path: &str, name: &str) -> Option<Config> {
        let mut places = Vec::new();
        if name.starts_with(['.', '/']) {
            places.push(paths::join(paths::folder(path), name));
        } else {
            let (package, rest) = split_package(name);
            places.extend(
                self.home(importer, package).map(|home| paths::join(paths::folder(&home), rest)),
            );
            let installed = format!("node_modules/{name}");
            places.extend(paths::folders_above(path).map(|folder| paths::join(folder, &installed)));
        }
        let mut files = places.iter().flat_map(|place| {
            ["", ".json", "/tsconfig.json"].map(|ending| format!("{place}{ending}"))
        });
        files.find_map(|path| self.manifests.get(&path).map(|config| (path, config)))
    }

    /// The `package.json` files that a file is under, the nearest first.
    fn owners(&self, file: &File) -> impl Iterator<Item = Config> {
        let places = paths::folders_above(&file.path).map(|folder| paths::join(folder, NODE));
        places.filter_map(|path| self.manifests.get(&path).map(|manifest| (path, manifest)))
    }

    /// A name that starts with `#`, by the `imports` of the importer's package.
    fn private_import(&self, importer: &File, module: &str) -> Vec<&'a File> {
        let Some((path, manifest)) = self.owners(importer).next() else { return Vec::new() };
        let Some((targets, star)) = matching(&manifest["imports"], module) else {
            return Vec::new();
        };
        let targets = strings(targets).into_iter().map(|target| target.replace('*', star));
        let found = targets.flat_map(|target| match target.starts_with('.') {
            true => self.source_of(paths::folder(&path), &target),
            false => self.package(importer, &target),
        });
        found.collect()
    }

    /// The manifest of the project's own package of this name.
    fn home(&self, importer: &File, package: &str) -> Option<String> {
        let packages = self.manifests.packages(NODE, importer);
        let found = packages.iter().filter(|(name, _)| name == package).collect();
        nearest(found, importer, |(_, path)| path).first().map(|(_, path)| path.clone())
    }

    fn package(&self, importer: &File, module: &str) -> Vec<&'a File> {
        let (package, rest) = split_package(module);
        self.home(importer, package).map(|home| self.entry(&home, rest)).unwrap_or_default()
    }

    /// What a package gives for `rest`, which is empty for the package itself. Each condition of
    /// `exports` holds somewhere, so the files of all count.
    fn entry(&self, manifest: &str, rest: &str) -> Vec<&'a File> {
        let Some(contents) = self.manifests.get(manifest) else { return Vec::new() };
        let (exports, subpath) = (&contents["exports"], format!("./{rest}"));
        let has_subpaths =
            exports.as_object().is_some_and(|map| map.keys().any(|key| key.starts_with('.')));
        let (targets, star) = match matching(exports, subpath.trim_end_matches('/')) {
            Some((targets, star)) => (strings(targets), star),
            None if !rest.is_empty() => (vec![rest], ""),
            None if !exports.is_null() && !has_subpaths => (strings(exports), ""),
            None => {
                let fields = ["source", "module", "main", "types", "typings"];
                (fields.iter().filter_map(|field| contents[field].as_str()).collect(), "")
            }
        };
        let folder = paths::folder(manifest);
        let found: Vec<_> = targets
            .iter()
            .flat_map(|target| self.source_of(folder, &target.replace('*', star)))
            .collect();
        if found.is_empty() && rest.is_empty() { self.source_of(folder, "index") } else { found }
    }

    /// The file at `target` in a package, and the source that it is compiled from.
    fn source_of(&self, folder: &str, target: &str) -> Vec<&'a File> {
        let parts = target.split('/').skip_while(|part| *part == "." || OUTPUTS.contains(part));
        let (rest, mut found) =
            (parts.collect::<Vec<_>>().join("/"), self.file(&paths::join(folder, target)));
        if found.is_empty()
            || ["dist", "build", "out"]
                .iter()
                .any(|output| fs::below(output, target.trim_start_matches("./")).is_some())
        {
            let sources = [format!("src/{rest}"), rest];
            found.extend(first(
                sources.iter().map(|source| self.file(&paths::join(folder, source))),
            ));
        }
        found
    }

    /// Whether a module that was not found is Node's own, or in a package that the importer depends on.
    pub fn is_dependency(&self, importer: &File, module: &str) -> bool {
        const LISTS: [&str; 4] =
            ["dependencies", "devDependencies", "peerDependencies", "optionalDependencies"];
        let package = split_package(module).0;
        module.contains(':')
            || BUILT_IN.split_whitespace().any(|name| name == package)
            || self.home(importer, package).is_none()
                && self.owners(importer).any(|(_, manifest)| {
                    LISTS.iter().any(|list| manifest[list].get(package).is_some())
                })
    }
}
