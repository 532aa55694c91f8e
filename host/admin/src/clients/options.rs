//! The options that a client's entry may give to the server.

/// One option of a server on standard input and output.
#[derive(Debug, Clone, Copy)]
pub struct ServerOption {
    /// Its name, with the dashes.
    pub name: &'static str,
    /// Whether a value follows it.
    pub takes_value: bool,
    /// Whether that value is a path.
    pub is_path: bool,
    /// Whether it may be given more than once.
    pub repeats: bool,
}

impl ServerOption {
    /// Every option. A test compares this list with the binary's own help.
    pub const ALL: [Self; 9] = [
        Self::path("--workspace"),
        Self { repeats: true, ..Self::path("--add-dir") },
        Self::text("--profile"),
        Self::path("--registry"),
        Self { repeats: true, ..Self::path("--ceiling") },
        Self::path("--tools-dir"),
        Self::text("--session-id"),
        Self::text("--fallback-encoding"),
        Self { takes_value: false, ..Self::text("--structured") },
    ];

    const fn text(name: &'static str) -> Self {
        Self { name, takes_value: true, is_path: false, repeats: false }
    }

    const fn path(name: &'static str) -> Self {
        Self { is_path: true, ..Self::text(name) }
    }

    /// The option that a word such as `--profile` or `--profile=core` gives.
    pub fn of(word: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|option| word.split('=').next() == Some(option.name))
    }
}
