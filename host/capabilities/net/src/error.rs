//! Why a network operation failed.

use toolcell_policy::Refusal;

/// The result of a network operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Each case holds a whole sentence for the caller.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Policy does not allow it.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// The request itself is at fault.
    #[error("{0}")]
    Invalid(String),
    /// There is no such name, file or connection.
    #[error("{0}")]
    NotFound(String),
    /// A remote file is in the way.
    #[error("{0}")]
    AlreadyExists(String),
    /// A stated limit was reached.
    #[error("{0}")]
    Limit(String),
    /// The network or the peer failed.
    #[error("{0}")]
    Failed(String),
}

/// An error and then its causes, including those that an `io::Error` wraps.
pub(crate) fn causes<'a>(
    error: &'a (dyn std::error::Error + 'static),
) -> impl Iterator<Item = &'a (dyn std::error::Error + 'static)> {
    std::iter::successors(Some(error), |&error| match error.downcast_ref::<std::io::Error>() {
        Some(wrapper) => wrapper.get_ref().map(|inner| inner as _),
        None => error.source(),
    })
}

/// The innermost cause of an error. The outer ones say little more than "connection error".
pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    causes(error).last().unwrap_or(error).to_string()
}
