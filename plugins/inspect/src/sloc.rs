//! The `sloc` tool.

mod classify;

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use toolcell_sdk::fs::{Skipped, WalkedFile};
use toolcell_sdk::parallel;
use toolcell_sdk::prelude::*;
use toolcell_sdk::text::{self, Located};

use crate::contents;
use crate::languages::Language;
use classify::Counts;

/// Count lines of code, comments and blanks by language. Honours .gitignore.
#[derive(Deserialize, JsonSchema)]
pub struct Sloc {
    /// File or folder
    path: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
struct Tally {
    languages: BTreeMap<String, Counts>,
    other: u64,
    unread: u64,
}

pub fn sloc(args: Sloc) -> Result<Output> {
    let Located { path, note, .. } = text::locate_start(args.path.as_deref())?;
    let finish = |tallies, skipped| Ok(note + &report(tallies, skipped));
    parallel::walk_files(|| fs::Walk::open(&path), count, finish)
}

fn count(tally: &mut Tally, file: WalkedFile) -> ControlFlow<()> {
    let language = Language::of(&file.path).or_else(|| script_language(&file));
    match language.map(|language| (language, contents::of(file))) {
        Some((language, Ok(Some(text)))) => {
            *tally.languages.entry(language.name.into()).or_default() +=
                classify::count(&text, language.syntax);
        }
        Some((_, Err(_))) => tally.unread += 1,
        _ => tally.other += 1,
    }
    ControlFlow::Continue(())
}

/// The language on a file's `#!` line. The walk leaves out the data of a file that its batch cannot hold.
fn script_language(file: &WalkedFile) -> Option<Language> {
    match &file.data {
        Some(data) => Language::of_script(data),
        None => Language::of_script(&fs::File::open(&file.path).ok()?.read_at(0, 256).ok()?),
    }
}

fn report(tallies: Vec<Tally>, skipped: Skipped) -> String {
    let (mut all, mut total) = (Tally::default(), Counts::default());
    for tally in tallies {
        all.other += tally.other;
        all.unread += tally.unread;
        for (language, counts) in tally.languages {
            total += counts;
            *all.languages.entry(language).or_default() += counts;
        }
    }
    let mut rows = Vec::from_iter(all.languages);
    rows.sort_by_key(|(_, counts)| std::cmp::Reverse(counts.code));
    rows.push(("Total".to_owned(), total));

    let row = |name: &str, cells: [String; 4]| {
        format!("{name:<16}{}", cells.map(|cell| format!(" {cell:>8}")).concat())
    };
    let mut lines = vec![row("Language", ["files", "code", "comment", "blank"].map(String::from))];
    lines.extend(rows.iter().map(|(name, it)| {
        row(name, [it.files, it.code, it.comment, it.blank].map(|count| count.to_string()))
    }));
    lines.extend(
        skipped
            .note(&[(all.other, "in no known language"), (all.unread, "too large or unreadable")]),
    );
    lines.join("\n")
}
