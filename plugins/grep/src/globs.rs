//! Globs that pick folders too, which a walk's own filter always passes.

use globset::{Candidate, GlobBuilder, GlobSet};
use toolcell_sdk::fs::{Entry, Kind};
use toolcell_sdk::prelude::*;

/// Globs in gitignore's syntax: for an entry's name or, with a `/`, for its path below the start.
pub struct Globs {
    set: GlobSet,
    /// In the order of `set`.
    rules: Vec<Rule>,
}

struct Rule {
    /// It starts with `!`.
    excludes: bool,
    /// It ends in `/`.
    only_folders: bool,
}

impl Globs {
    /// `None` if every pattern is empty.
    pub fn new<'a>(patterns: impl IntoIterator<Item = &'a str>) -> Result<Option<Self>> {
        let (mut set, mut rules) = (GlobSet::builder(), Vec::new());
        for pattern in patterns.into_iter().filter(|pattern| !pattern.is_empty()) {
            let body = pattern.strip_prefix('!').unwrap_or(pattern).trim_end_matches('/');
            let depth = if body.contains('/') { "" } else { "**/" };
            let below = body.trim_start_matches("./").trim_start_matches('/');
            let glob = GlobBuilder::new(&format!("{depth}{below}"))
                .literal_separator(true)
                .backslash_escape(true)
                .empty_alternates(true)
                .build()
                .map_err(|error| Error::invalid(error.kind()).within(format!("glob `{pattern}`")));
            set.add(glob?);
            rules.push(Rule {
                excludes: pattern.starts_with('!'),
                only_folders: pattern.ends_with('/'),
            });
        }
        let set = set.build().map_err(Error::invalid)?;
        Ok((!rules.is_empty()).then_some(Self { set, rules }))
    }

    /// Whether an entry of a walk from `start` matches no `!glob`, and one of any others.
    pub fn is_match(&self, start: &str, entry: &Entry) -> bool {
        let mut is_wanted = self.rules.iter().all(|rule| rule.excludes);
        let path = Candidate::new(fs::below(start, &entry.path).unwrap_or(&entry.path));
        // Most entries match nothing, which is cheaper to learn than what matches.
        if !self.set.is_match_candidate(&path) {
            return is_wanted;
        }
        for index in self.set.matches_candidate(&path) {
            match self.rules[index] {
                Rule { only_folders: true, .. } if entry.kind != Kind::Directory => {}
                Rule { excludes: true, .. } => return false,
                Rule { .. } => is_wanted = true,
            }
        }
        is_wanted
    }
}
