//! The `[[allow]]` tables that `toolcell allow` keeps, each of which adds one thing to many grants.

use std::path::PathBuf;

use crate::Source;

/// What an allowance opens.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AllowanceKind {
    /// A file or directory, for reading.
    Read,
    /// A file or directory, for reading and writing.
    Write,
    /// A host, or one port of it.
    Host,
    /// A variable that programs inherit.
    Env,
}

impl AllowanceKind {
    /// Every kind.
    pub const ALL: [Self; 4] = [Self::Read, Self::Write, Self::Host, Self::Env];

    /// Its key in an `[[allow]]` table, which is also its word on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Host => "host",
            Self::Env => "env",
        }
    }

    /// The kind of this name.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == name)
    }
}

/// One `[[allow]]` table.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Allowance {
    /// What it opens.
    pub kind: AllowanceKind,
    /// The path, host or variable, as a registry spells it.
    pub entry: String,
    /// The only workspace in which it holds.
    pub workspace: Option<PathBuf>,
    /// The only tool for which it holds.
    pub tool: Option<String>,
    /// That tool's plugin, if it is a custom one.
    pub plugin: Option<String>,
    /// Where it was written.
    pub source: Source,
}
