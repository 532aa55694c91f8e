//! The `overview` tool.

mod managers;
mod scripts;

use std::collections::BTreeMap;

use toolcell_sdk::counted;
use toolcell_sdk::fs::Kind;
use toolcell_sdk::prelude::*;
use toolcell_sdk::text::{self, Located};

use crate::languages::Language;

/// The most items in any one list.
const SHOWN: usize = 40;

/// Summarise a project: languages, package managers, scripts and layout.
#[derive(Deserialize, JsonSchema)]
pub struct Overview {
    /// The project's folder
    path: Option<String>,
}

pub fn overview(args: Overview) -> Result<String> {
    let Located { value: metadata, path: root, note } = text::locate_start(args.path.as_deref())?;
    if metadata.kind != Kind::Directory {
        bail!("`path` must be a folder, and {root} is not one");
    }
    let walk = fs::Walk::open(&root)?;
    let mut files = Vec::new();
    for entry in walk.entries() {
        let entry = entry?;
        if entry.kind != Kind::Directory {
            files.extend(fs::below(&root, &entry.path).map(str::to_owned));
        }
    }

    let name = if root == "." { context::workspace() } else { root.clone() };
    let mut text = format!("{}: {}", fs::split(&name).1, counted(files.len(), "file"));
    let sections = [
        ("Languages", languages(&files)),
        ("Package managers and build tools", managers::find(&files)),
        ("Scripts", scripts::find(&root)),
        ("Layout", layout(&files)),
    ];
    for (title, items) in sections.iter().filter(|(_, items)| !items.is_empty()) {
        text += &format!("\n{title}:\n  {}", abridged(items, SHOWN, "\n  "));
    }
    text.extend(walk.note(&[]).map(|note| format!("\n{note}")));
    Ok(note + &text)
}

/// The first items, and how many more there are.
fn abridged(items: &[impl AsRef<str>], shown: usize, separator: &str) -> String {
    let first: Vec<_> = items.iter().take(shown).map(AsRef::as_ref).collect();
    match items.len() - first.len() {
        0 => first.join(separator),
        more => format!("{}{separator}and {more} more", first.join(separator)),
    }
}

fn languages(files: &[String]) -> Vec<String> {
    let mut counts = BTreeMap::<_, u64>::new();
    for language in files.iter().filter_map(|path| Language::of(path)) {
        *counts.entry(language.name).or_default() += 1;
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|(_, files)| std::cmp::Reverse(*files));
    counts.iter().map(|(name, files)| format!("{name} ({})", counted(*files, "file"))).collect()
}

/// Each top folder with its size and its own folders, after the files beside them.
fn layout(files: &[String]) -> Vec<String> {
    let mut top_files = Vec::new();
    let mut folders = BTreeMap::<&str, (u64, Vec<String>)>::new();
    for path in files {
        let Some((folder, rest)) = path.split_once('/') else {
            top_files.push(path);
            continue;
        };
        let (count, inner) = folders.entry(folder).or_default();
        *count += 1;
        // The walk gives a folder's files together.
        let name = rest.split_once('/').map(|(name, _)| format!("{name}/"));
        inner.extend(name.filter(|name| inner.last() != Some(name)));
    }
    let folders = folders.iter().map(|(name, (count, inner))| {
        let line = format!("{name}/ ({}) {}", counted(*count, "file"), abridged(inner, 12, " "));
        line.trim_end().to_owned()
    });
    let top_files = (!top_files.is_empty()).then(|| abridged(&top_files, SHOWN, ", "));
    top_files.into_iter().chain(folders).collect()
}
