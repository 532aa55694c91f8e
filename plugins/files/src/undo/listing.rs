//! Changes, one to a line.

use toolcell_sdk::counted;
use toolcell_sdk::history::{self, Change, Entry, Standing};
use toolcell_sdk::prelude::*;

/// How many of a change's paths are named.
const PATHS_SHOWN: usize = 5;

/// The answer of `list`.
pub fn list(entries: &[Entry], total: usize, scope: &str) -> String {
    if entries.is_empty() {
        return format!("There is no change{scope}.");
    }
    let has_others = entries.iter().any(|entry| !entry.is_own);
    let note = has_others.then(|| format!("[You are {}.]", history::client()));
    table(Page::new(), entries, total, true, note.as_slice())
}

/// Adds a line for each change that fits, counts how many of `total` that leaves, and ends with notes.
pub fn table(
    mut page: Page,
    entries: &[Entry],
    total: usize,
    shows_standing: bool,
    notes: &[String],
) -> String {
    let now_ms = context::now_ms();
    let line = |entry: &Entry| {
        let Change { id, time_ms, tool, paths, .. } = &entry.change;
        let mark = match entry.standing {
            Standing::Redoable | Standing::Undone if shows_standing => ", undone",
            Standing::Skipped if shows_standing => ", skipped",
            _ => "",
        };
        if entry.is_damaged {
            return format!("{id} (damaged{mark})");
        }
        let by = entry.client.as_ref().map(|name| format!("by {name}, ")).unwrap_or_default();
        let age = age(now_ms.saturating_sub(*time_ms) / 1000);
        format!("{id} {tool} ({by}{age} ago{mark}): {}", names(paths))
    };
    let rest = total - entries.iter().take_while(|entry| page.push(&line(entry))).count();
    let rest = (rest > 0).then(|| format!("[{} not shown.]", counted(rest, "more change")));
    page.finish(&[rest.as_slice(), notes].concat().join("\n"))
}

/// The first few of some paths.
pub fn names(paths: &[String]) -> String {
    let (named, rest) = paths.split_at(paths.len().min(PATHS_SHOWN));
    let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
    named.join(", ").replace('\n', "\\n") + &more
}

fn age(seconds: u64) -> String {
    match seconds {
        ..120 => format!("{seconds}s"),
        120..7200 => format!("{}m", seconds / 60),
        7200..172_800 => format!("{}h", seconds / 3600),
        _ => format!("{}d", seconds / 86_400),
    }
}
