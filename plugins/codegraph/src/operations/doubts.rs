//! Saying what an answer may have missed.

use std::collections::BTreeSet;

use toolcell_sdk::prelude::*;
use toolcell_sdk::{counted, text};

use super::listed;
use crate::facts::Role;
use crate::graph::Graph;
use crate::names;
use crate::report::Report;

/// How many files without facts are searched for a name, and how large one may be.
const MAX_SEARCHED: usize = 2000;
const MAX_SEARCHED_BYTES: u64 = 16 << 20;

/// Adds a line for each reason to think that there is more to find of `name`.
pub fn add(name: &str, graph: &Graph, report: &mut Report) -> Result<()> {
    let (uses, definitions) = (graph.uses_of(name, Role::ANY)?, graph.named(name)?);
    let holders =
        uses.iter().map(|found| found.file).chain(definitions.iter().map(|found| found.file));
    let mut partial: BTreeSet<&str> =
        holders.filter(|file| file.has_errors).map(|file| &*file.path).collect();
    if !report.has_results && partial.is_empty() {
        partial.extend(graph.files.iter().filter(|file| file.has_errors).map(|file| &*file.path));
    }
    if !partial.is_empty() {
        let files = listed(partial.into_iter().map(str::to_owned));
        report.doubt(format!("[Parsed only in part, so there may be more in: {files}.]"));
    }
    let skipped = graph.files.iter().filter(|file| file.skipped.is_some()).map(|file| &*file.path);
    let unread: Vec<&str> = skipped.chain(graph.foreign.iter().copied()).collect();
    let may_hold = |(index, path): (usize, &&str)| {
        (index >= MAX_SEARCHED || holds(path, name) != Some(false)).then(|| (*path).to_owned())
    };
    let suspects: Vec<String> = unread.iter().enumerate().filter_map(may_hold).collect();
    if !suspects.is_empty() {
        report.doubt(format!(
            "[Not indexed, and may hold `{name}`: {}.]",
            listed(suspects.into_iter())
        ));
    } else if !report.has_results && !unread.is_empty() {
        report.doubt(format!(
            "[{} could not be indexed; `index` says why.]",
            counted(unread.len(), "file")
        ));
    }
    let troubles = graph.modules.manifests.troubles();
    if !troubles.is_empty() {
        report
            .doubt(format!("[Imports may be missed because of {}.]", listed(troubles.into_iter())));
    }
    if graph.lookups.was_cut.get() {
        report.doubt("[A chain of imports was too long to follow, so there may be more.]");
    }
    Ok(())
}

/// Whether a file has the word. There is no answer for one that cannot be read.
fn holds(path: &str, word: &str) -> Option<bool> {
    fs::stat(path).ok().filter(|found| found.size <= MAX_SEARCHED_BYTES)?;
    let text = text::decode_file(path, fs::read(path).ok()?).unwrap_or_default();
    let is_whole = |(at, _): (usize, &str)| {
        !text[..at].ends_with(names::is_word)
            && !text[at + word.len()..].starts_with(names::is_word)
    };
    Some(!word.is_empty() && text.match_indices(word).any(is_whole))
}
