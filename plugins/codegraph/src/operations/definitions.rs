//! `index`, `symbols` and `find`.

use std::collections::BTreeMap;

use toolcell_sdk::counted;
use toolcell_sdk::prelude::*;

use super::{Question, listed};
use crate::facts::Kind;
use crate::graph::{File, Graph};
use crate::languages;
use crate::report::Report;

pub fn summary(graph: &Graph, report: &mut Report) {
    let (skipped, indexed): (Vec<&File>, Vec<&File>) =
        graph.files.iter().partition(|file| file.skipped.is_some());
    let mut by_language = BTreeMap::<&str, usize>::new();
    for language in indexed.iter().filter_map(|file| languages::name(&file.path)) {
        *by_language.entry(language).or_default() += 1;
    }
    let by_language: Vec<_> =
        by_language.iter().map(|(language, files)| format!("{language} {files}")).collect();
    let sum =
        |figure: fn(&File) -> u32| indexed.iter().map(|file| u64::from(figure(file))).sum::<u64>();
    report.push(format!(
        "Indexed {} ({}): {}, {}.",
        counted(indexed.len(), "file"),
        by_language.join(", "),
        counted(sum(|file| file.lines), "line"),
        counted(sum(|file| file.definitions), "definition"),
    ));
    let broken: Vec<_> =
        indexed.iter().filter(|file| file.has_errors).map(|file| file.path.clone()).collect();
    if !broken.is_empty() {
        report.push(format!("Parsed only in part: {}.", listed(broken.into_iter())));
    }
    if !skipped.is_empty() {
        let reason = |file: &&File| {
            format!("{} ({})", file.path, file.skipped.as_deref().unwrap_or_default())
        };
        report.push(format!("Not indexed: {}.", listed(skipped.iter().map(reason))));
    }
    if !graph.foreign.is_empty() {
        let files = listed(graph.foreign.iter().map(|&path| path.to_owned()));
        report.push(format!("In languages that are not read: {files}."));
    }
}

pub fn symbols(question: &Question, graph: &Graph, report: &mut Report) -> Result<()> {
    for file in &graph.files {
        let state = match (&file.skipped, file.has_errors, file.definitions) {
            (Some(reason), ..) => format!(" [not indexed: {reason}]"),
            (None, true, _) => " [parsed only in part]".to_owned(),
            (None, false, 0) => " [no definitions]".to_owned(),
            _ => String::new(),
        };
        report.push(format!("{}{state}", file.path));
        let mut levels: Vec<usize> = Vec::new();
        let mut last = None;
        for symbol in graph.outline(file)?.iter() {
            let level = symbol
                .parent
                .and_then(|parent| levels.get(parent as usize))
                .map_or(1, |outer| outer + 1);
            levels.push(level);
            // `var a, b int` is two definitions, and one line of an outline.
            let is_new = last.replace((symbol.line, symbol.signature.clone())) != last;
            if is_new && question.depth.is_none_or(|depth| level <= depth) {
                let end = if symbol.end_line > symbol.line {
                    format!("-{}", symbol.end_line)
                } else {
                    String::new()
                };
                report.push(format!(
                    "{}{}{end} {}",
                    "  ".repeat(level.min(20)),
                    symbol.line,
                    symbol.signature
                ));
            }
        }
    }
    Ok(())
}

pub fn find(question: &Question, graph: &Graph, report: &mut Report) -> Result<()> {
    let name = question.split().1;
    // C++ has `operator*`, so the exact name comes first.
    let mut found = question.narrow(&graph.named(name)?);
    if found.is_empty() && name.contains('*') {
        found = question.narrow(
            &graph.symbols_where("name GLOB ?", name.replace('[', "[[]").replace('?', "[?]"))?,
        );
    }
    if found.is_empty() {
        found = question.renamed(graph, report)?;
    }
    if found.is_empty() {
        return question.not_defined("definition of", graph, report);
    }
    found.sort_by_key(|symbol| symbol.is_declaration);
    let definitions = found
        .iter()
        .filter(|symbol| !symbol.is_declaration && symbol.kind != Kind::Constructor)
        .count();
    if definitions > 1 && !name.contains('*') {
        report.note(format!("`{}` could mean {definitions} definitions:", question.name));
    }
    found.iter().for_each(|symbol| report.push(symbol.describe()));
    Ok(())
}
