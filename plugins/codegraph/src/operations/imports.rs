//! `importers`.

use toolcell_sdk::prelude::*;

use super::Question;
use crate::graph::{File, Graph};
use crate::languages::Language;
use crate::paths;
use crate::report::Report;

pub fn importers(question: &Question, graph: &Graph, report: &mut Report) -> Result<()> {
    let named = question.name.trim_end_matches("()").trim_matches(['"', '<', '>']);
    let wanted = if named.is_empty() { question.focus.unwrap_or_default() } else { named };
    let mut imports = match graph.files.iter().find(|file| file.path == wanted) {
        Some(file) => {
            let mut imports = graph.imports(paths::last(paths::module(&file.path)))?;
            imports.retain(|(importer, _, target)| leads_to(graph, importer, target, file));
            imports
        }
        None => {
            let language = Language::of(wanted);
            // Only C's imports spell out a file's extension.
            let module = if language == Some(Language::C) { wanted } else { paths::stem(wanted) };
            let run: Vec<&str> = paths::parts(module).collect();
            let Some(last) = run.last() else { bail!("`{wanted}` is no module's name.") };
            let mut imports = graph.imports(last)?;
            imports.retain(|(importer, _, target)| {
                let parts: Vec<&str> = paths::parts(target).collect();
                language.is_none_or(|language| language == importer.language)
                    && parts.windows(run.len()).any(|window| window == run)
            });
            imports
        }
    };
    imports.dedup_by_key(|(file, line, _)| (file.id, *line));
    imports.iter().for_each(|(file, line, _)| report.quote(file, *line, ""));
    if imports.is_empty() {
        report.note(format!("Nothing imports `{wanted}`."));
    }
    Ok(())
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
