//! Where a rule was written.

use std::fmt;
use std::sync::Arc;

/// Where a rule was written.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Source {
    /// The file, as it should be shown.
    pub file: Arc<str>,
    /// The line, from 1.
    pub line: usize,
    /// The table, such as `tools.edit`; empty at the top level.
    pub table: Arc<str>,
}

impl Source {
    /// What the built-in registry is called.
    pub(crate) const BUILT_IN: &str = "the built-in registry";

    /// Whether the rule is one of toolcell's defaults.
    pub fn is_built_in(&self) -> bool {
        &*self.file == Self::BUILT_IN
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.table.is_empty() {
            write!(f, "[{}] in ", self.table)?;
        }
        write!(f, "{}:{}", self.file, self.line)
    }
}
