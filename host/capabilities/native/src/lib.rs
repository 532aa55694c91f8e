//! C libraries for guests, run in a confined helper process.
//!
//! Capstone and tree-sitter parse untrusted bytes, so they never run in the server. The [`Gate`]
//! checks the grant and sends each request to a child, which is this binary run with
//! [`ARGUMENT`]. The child runs [`serve`], which first gives up files and the network for good.

mod binding;
mod confine;
mod disassembler;
mod helper;
mod pool;
mod protocol;
mod syntax;

pub use helper::serve;
pub use pool::{Gate, NativeLibraries};
pub use protocol::{Grammar, Instruction};

/// The argument with which the binary must run [`serve`].
pub const ARGUMENT: &str = "__native";

/// The result of a request to a library.
pub type Result<T> = std::result::Result<T, Error>;

/// A failed request. Each case shows as a sentence for the caller.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Policy does not allow it.
    #[error(transparent)]
    Refused(#[from] toolcell_policy::Refusal),
    /// The request itself is at fault.
    #[error("{0}")]
    Invalid(String),
    /// A stated limit was reached.
    #[error("{0}")]
    Limit(String),
    /// The helper did not start, crashed or hung.
    #[error("the native helper {0}")]
    Helper(String),
}
