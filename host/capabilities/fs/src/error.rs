//! What can go wrong with files.

use std::fmt::Display;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use toolcell_policy::Refusal;

/// The result of a file operation.
pub type Result<T> = std::result::Result<T, Error>;

/// A failed file operation. Each case shows as a sentence for the caller.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Policy does not allow it.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// The path leads nowhere.
    #[error("{0} does not exist")]
    NotFound(String),
    /// Something is at the path already.
    #[error("{0} already exists")]
    AlreadyExists(String),
    /// The request itself is at fault.
    #[error("{0}")]
    Invalid(String),
    /// A stated limit was reached.
    #[error("{0}")]
    Limit(String),
    /// The file at this path is no longer what the call saw.
    #[error("{0} was changed by someone else during this call, so nothing was written; try again")]
    Conflict(String),
    /// Another program changed the file at this path while the commit was under way. To run the call
    /// again could replace that work unseen.
    #[error(
        "{0} was changed by another program during this call and is kept, so nothing was written; look at it before you try again"
    )]
    Overtaken(String),
    /// A record of the journal or the history is damaged, or is of a later format.
    #[error("{0}")]
    Unreadable(String),
    /// The call was cancelled or ran out of time.
    #[error("the call was stopped")]
    Interrupted,
    /// The system refused or failed.
    #[error("{0}")]
    System(String),
}

impl Error {
    /// The system's `error` about `place`.
    pub(crate) fn io(place: impl Display, error: io::Error) -> Self {
        match error.downcast::<Self>() {
            Ok(error) => error,
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                Self::NotFound(place.to_string())
            }
            Err(error) => Self::System(format!("{place}: {error}")),
        }
    }
}

/// Lets an error of ours cross `Read` and `Write`; [`Error::io`] gets it back.
impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::other(error)
    }
}

/// A flag that ends a call's long file operations.
#[derive(Debug, Clone, Default)]
pub struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    /// Makes every operation that watches this flag fail soon.
    pub fn raise(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Fails once the flag is raised.
    pub fn check(&self) -> Result<()> {
        if self.0.load(Ordering::Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
    }
}
