//! The members of an archive that policy does not let the tool write.

use std::collections::HashSet;

use toolcell_sdk::prelude::*;

/// How many of them the answer names.
const NAMED: usize = 40;

#[derive(Default)]
pub struct Refused {
    /// The outermost ones, in the archive's order, each with how many more it holds.
    listed: Vec<(String, u64)>,
    all: HashSet<String>,
    first_reason: Option<Error>,
}

impl Refused {
    pub fn add(&mut self, path: String, reason: Error) {
        self.first_reason.get_or_insert(reason);
        match self.listed.last_mut() {
            Some((folder, inside)) if fs::below(folder, &path).is_some() => *inside += 1,
            _ => self.listed.push((path.clone(), 0)),
        }
        self.all.insert(path);
    }

    pub fn has(&self, path: &str) -> bool {
        self.all.contains(path)
    }

    /// Why the first was refused.
    pub fn reason(&self) -> Option<&Error> {
        self.first_reason.as_ref()
    }

    /// A note that names them, if there are any.
    pub fn note(&self) -> Option<String> {
        let reason = self.reason()?.message();
        let names = self.listed.iter().take(NAMED).map(|(path, inside)| match inside {
            0 => path.clone(),
            _ => format!("{path} and {inside} inside it"),
        });
        let mut names: Vec<_> = names.collect();
        let more: u64 = self.listed.iter().skip(NAMED).map(|(_, inside)| inside + 1).sum();
        names.extend((more > 0).then(|| format!("and {more} more")));
        Some(format!("[Skipped, because policy refuses them: {}]\n{reason}", names.join(", ")))
    }
}
