//! The paths that a walk has passed over, for a note to the caller.

use std::collections::BTreeMap;

const EXAMPLES: usize = 3;

/// A count, and the paths that sort first, so that the order of parallel reads makes no difference.
#[derive(Default)]
pub(super) struct Omissions {
    pub count: u64,
    examples: BTreeMap<String, String>,
}

impl Omissions {
    pub fn add(&mut self, path: String, reason: String) {
        self.count += 1;
        self.examples.insert(path, reason);
        if self.examples.len() > EXAMPLES {
            self.examples.pop_last();
        }
    }

    pub fn summary(&self) -> (u64, Vec<(String, String)>) {
        (self.count, self.examples.clone().into_iter().collect())
    }
}
