//! `importers`.

use std::collections::HashMap;

use toolcell_sdk::counted;
use toolcell_sdk::prelude::*;

use super::{Question, listed};
use crate::facts::{Import, Kind};
use crate::graph::{File, Graph};
use crate::languages::Language;
use crate::lookup::Place;
use crate::paths;
use crate::report::Report;

/// The extensions of what bundlers let a script import besides code.
const ASSETS: [&str; 12] =
    ["css", "gif", "jpg", "json", "less", "png", "sass", "scss", "svelte", "svg", "vue", "webp"];

/// What an import has to do with a file.
#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Imports,
    /// Nothing says where its module is, and the end of its name fits the file.
    ByName,
    /// Nothing says where its module is.
    Unknown,
    Other,
}

impl From<bool> for Verdict {
    fn from(imports: bool) -> Self {
        if imports { Self::Imports } else { Self::Other }
    }
}

pub fn importers(question: &Question, graph: &Graph, report: &mut Report) -> Result<()> {
    let named = question.name.trim_end_matches("()").trim_matches(['"', '<', '>']);
    let wanted = if named.is_empty() { question.focus.unwrap_or_default() } else { named };
    let file = graph.files.iter().copied().find(|file| file.path == wanted);
    let (mut unknown, mut last) = (Vec::new(), None);
    let judged = file.map_or_else(|| of_name(graph, wanted), |file| of_file(graph, file))?;
    for (importer, import, verdict) in judged {
        match verdict {
            Verdict::Other => {}
            Verdict::Unknown => unknown.push(import.module),
            _ if last.replace((importer.id, import.line)) == last => {}
            Verdict::Imports => report.quote(importer, import.line, ""),
            Verdict::ByName => {
                report.note("[by name] marks an import that no configuration explains, and whose name fits.");
                report.quote(importer, import.line, " [by name]");
            }
        }
    }
    if !report.has_results {
        report.note(format!(
            "No import of `{wanted}` was found. One by a computed name would not show."
        ));
    }
    if file.is_some_and(|file| file.language.shares_folders()) {
        report.doubt("[Files of the same package or namespace use it without an import.]");
    }
    unknown.sort();
    unknown.dedup();
    if !unknown.is_empty() {
        let count = counted(unknown.len(), "imported module");
        report.doubt(format!(
            "[{count} could not be found, and may be this file: {}.]",
            listed(unknown.into_iter())
        ));
    }
    Ok(())
}

type Judged<'a> = Vec<(&'a File, Import, Verdict)>;

fn of_name<'a>(graph: &Graph<'a>, wanted: &str) -> Result<Judged<'a>> {
    let language = Language::of(wanted);
    // Only C's imports spell out a file's extension.
    let module = if language == Some(Language::C) { wanted } else { paths::stem(wanted) };
    let run: Vec<&str> = paths::parts(module).collect();
    let Some(last) = run.last() else { bail!("`{wanted}` is no module's name.") };
    let holds_run = |name: &str| {
        paths::parts(name).collect::<Vec<_>>().windows(run.len()).any(|window| window == run)
    };
    // An alias such as `@db` need not share a word with the path that it stands for.
    let has_file = graph
        .files
        .iter()
        .any(|file| file.language == Language::JavaScript && holds_run(&file.path));
    let mut leads = HashMap::new();
    let judge = |(importer, import): (&'a File, Import)| {
        let is_aliased = has_file
            && importer.language == Language::JavaScript
            && !import.module.starts_with('/');
        let fits = language.is_none_or(|language| language == importer.language)
            && (holds_run(&import.target)
                || is_aliased
                    && *leads
                        .entry((paths::folder(&importer.path), import.module.clone()))
                        .or_insert_with(|| {
                            let files = graph.modules.find(importer, &import.module);
                            files.iter().any(|file| holds_run(paths::stem(&file.path)))
                        }));
        (importer, import, fits.into())
    };
    Ok(graph.imports(if has_file { "" } else { last })?.into_iter().map(judge).collect())
}

fn of_file<'a>(graph: &Graph<'a>, file: &'a File) -> Result<Judged<'a>> {
    let name = paths::last(paths::module(&file.path));
    let outline = graph.outline(file)?;
    let namespaces: Vec<String> = outline
        .iter()
        .filter(|symbol| symbol.kind == Kind::Module)
        .map(|symbol| paths::slashed(&symbol.title()))
        .collect();
    let (mut judged, mut known) = (Vec::new(), HashMap::new());
    // Only in C and Python does every import of a file spell its name.
    let text = if matches!(file.language, Language::C | Language::Python) { name } else { "" };
    for (importer, import) in graph.imports(text)? {
        let Import { target, module, .. } = &import;
        let by_path = || target.contains(name) && leads_to(graph, importer, target, file);
        let key = || (paths::folder(&importer.path), module.clone());
        let verdict = match file.language {
            language if language != importer.language => continue,
            Language::JavaScript => {
                *known.entry(key()).or_insert_with(|| script(graph, importer, module, file))
            }
            Language::Go => *known.entry(key()).or_insert_with(|| {
                let package = graph.modules.go_package(importer, module);
                package
                    .map_or_else(by_path, |files| files.iter().any(|found| found.id == file.id))
                    .into()
            }),
            Language::Python => {
                let found =
                    [module, target].map(|name| graph.modules.find(importer, name)).concat();
                match found.iter().any(|found| found.id == file.id) {
                    false if found.is_empty() && by_path() => Verdict::ByName,
                    imports => imports.into(),
                }
            }
            Language::CSharp => (namespaces.contains(target) || by_path()).into(),
            // `import app.*` names the folder.
            Language::Java => {
                let folder = format!("/{}", paths::folder(&file.path));
                (target == module && folder.ends_with(&format!("/{target}")) || by_path()).into()
            }
            Language::Rust
                if matches!(paths::last(&file.path), "lib.rs" | "main.rs")
                    && !module.contains('/') =>
            {
                let first =
                    paths::parts(target).next().filter(|first| !matches!(*first, "self" | "super"));
                let places = graph.look_up((importer, None), first.unwrap_or_default(), true)?;
                places
                    .iter()
                    .any(|place| matches!(place, Place::File(root) if root.id == file.id))
                    .into()
            }
            _ => by_path().into(),
        };
        judged.push((importer, import, verdict));
    }
    Ok(judged)
}

fn script(graph: &Graph, importer: &File, module: &str, file: &File) -> Verdict {
    let found = graph.modules.find(importer, module);
    let is_asset =
        module.rsplit_once('.').is_some_and(|(_, extension)| ASSETS.contains(&extension));
    if !found.is_empty()
        || module.starts_with('/')
        || is_asset
        || graph.modules.is_dependency(importer, module)
    {
        return found.iter().any(|found| found.id == file.id).into();
    }
    // A bundler's alias, such as `~` in `~/lib/db`, stands for some folder.
    let name = paths::module(module);
    let rest = name
        .split_once('/')
        .map_or(name.trim_start_matches(['@', '~', '#', '$']), |(_, rest)| rest);
    let fits = format!("/{}", paths::module(&file.path)).ends_with(&format!("/{rest}"));
    if fits { Verdict::ByName } else { Verdict::Unknown }
}

/// Whether an import names this file, or something in it, and no other file fits it better.
fn leads_to(graph: &Graph, importer: &File, target: &str, file: &File) -> bool {
    let fit = |candidate: &File| {
        if candidate.language != importer.language {
            return None;
        }
        let module = if candidate.language == Language::C {
            &candidate.path
        } else {
            paths::module(&candidate.path)
        };
        let ends = [target, paths::folder(target)]
            .into_iter()
            .take(if candidate.language == Language::C { 1 } else { 2 });
        let (exactness, shared) = (0..2usize).rev().zip(ends).find_map(|(exactness, end)| {
            let shared = paths::shared_end(end, module);
            let is_whole = shared == paths::parts(end).count();
            let fits = match candidate.language {
                _ if target.starts_with('/') => {
                    end.trim_start_matches('/') == module.trim_start_matches('/')
                }
                // These start with the name of a crate or a repository, which is no folder's.
                Language::Rust => {
                    shared > 0
                        && !["std", "core", "alloc"]
                            .iter()
                            .any(|root| paths::parts(end).next() == Some(root))
                }
                Language::Go => {
                    exactness == 1
                        && shared > 0
                        && (shared == paths::parts(module).count() || !is_whole)
                }
                _ => shared > 0 && is_whole,
            };
            fits.then_some((exactness, shared))
        })?;
        Some((
            shared + exactness,
            paths::shared_start(paths::folder(&candidate.path), &importer.path),
        ))
    };
    fit(file).is_some_and(|own| graph.files.iter().all(|other| fit(other) <= Some(own)))
}
