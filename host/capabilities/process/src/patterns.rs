//! The entries of `fs.deny` and `fs.protect`, for those who match them in toolcell's place.

use std::path::PathBuf;

use toolcell_policy::Places;

/// The path that an entry lifts the patterns for, if it is such an exception.
pub(crate) fn exception(places: &Places, entry: &str) -> Option<PathBuf> {
    let path = entry.strip_prefix("!/").filter(|path| path.starts_with('/'));
    places.expand(path.or(entry.strip_prefix('!').filter(|path| path.starts_with("${")))?)
}

/// The patterns without `{a,b}` that together match what this one does.
pub(crate) fn alternatives(pattern: &str) -> Vec<String> {
    let group =
        pattern.split_once('}').and_then(|(start, end)| Some((start.rsplit_once('{')?, end)));
    match group {
        Some(((start, choices), end)) if !start.ends_with('\\') => choices
            .split(',')
            .flat_map(|choice| alternatives(&format!("{start}{choice}{end}")))
            .collect(),
        _ => vec![pattern.to_owned()],
    }
}
