//! The arguments by which a caller types to a command.

use toolcell_sdk::prelude::*;
use toolcell_sdk::process::Console;

// The tools take these with `#[serde(flatten)]`, so each comment is an argument's description.
#[derive(Deserialize, JsonSchema)]
pub struct Typing {
    /// Text for standard input
    pub input: Option<String>,
    /// Run on a terminal. With this or `background`, toolbox send types more
    #[serde(default)]
    pub tty: bool,
    /// Return a job_id at once
    #[serde(default)]
    pub background: bool,
}

impl Typing {
    /// Whether the caller can go on typing while the command runs.
    pub fn stays_open(&self) -> bool {
        self.tty || self.background
    }

    pub fn input(&self) -> Option<&str> {
        self.input.as_deref().filter(|input| !input.is_empty())
    }

    /// The console that the command needs, if it needs one.
    pub fn console(&self, is_standard: bool) -> Option<Console> {
        let (input, stays_open) = (self.input().unwrap_or_default().into(), self.stays_open());
        let console = Console { is_terminal: self.tty, is_standard, input, stays_open };
        (stays_open || self.input().is_some()).then_some(console)
    }
}
