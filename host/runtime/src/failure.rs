//! The ways in which a call can fail.

use crate::types::Error;

/// How a call failed. Its file changes have been discarded.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Failure {
    /// The tool answered with this error, or the commit did.
    Error(Error),
    /// A file that it had read was changed by someone else.
    Conflict(String),
    /// The guest trapped or broke a limit; this says how.
    Crashed(String),
    /// It was stopped from outside.
    Stopped(StopReason),
    /// Its component could not be compiled or linked.
    Unloadable(LoadError),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

/// Why a call was stopped.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StopReason {
    /// Its time ran out.
    Timeout,
    /// The client cancelled it, or the server is ending.
    Cancelled,
    /// The grant under which it started has been narrowed.
    Narrowed,
}

/// Why a component cannot be served, and what to do about it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct LoadError(pub String);

impl From<wasmtime::Error> for LoadError {
    fn from(error: wasmtime::Error) -> Self {
        Self(format!("{error:#}"))
    }
}
