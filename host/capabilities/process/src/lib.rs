//! The process capability: gate, confinement and shells.
//!
//! [`admit`] is the gate, and only it makes the [`Launch`] that [`Child::spawn`] takes. Each child
//! runs under a supervisor, which is this binary again: it confines the program, adopts whatever the
//! program leaves behind, and ends them all when its line to the server closes, however that happens.

mod binding;
mod bounds;
mod environment;
mod error;
mod gate;
mod obstacle;
mod program;
mod shells;
mod support;
#[cfg(unix)]
mod unix;
#[cfg(not(unix))]
mod unsupported;

#[cfg(unix)]
use self::unix as system;
#[cfg(not(unix))]
use self::unsupported as system;

pub use binding::Processes;
pub use error::{Error, Result};
pub use gate::{Command, Launch, admit, screen};
pub use obstacle::obstacle;
pub use support::{Support, explain, warnings};
pub use system::{Child, supervise};

/// The argument with which the binary must run [`supervise`], before it starts any thread.
pub const SUPERVISOR_ARGUMENT: &str = "__supervise";

/// How a program ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Exit {
    /// For a program that a signal ended, 128 and the signal's number, as in shells.
    pub code: i32,
    /// The signal that ended it.
    pub signal: Option<i32>,
}

/// What a program has done since it was last read.
#[derive(Debug, Default)]
pub struct Output {
    /// Standard output.
    pub stdout: Vec<u8>,
    /// Standard error, unless it is merged into standard output.
    pub stderr: Vec<u8>,
    /// Once it has exited.
    pub exit: Option<Exit>,
}
