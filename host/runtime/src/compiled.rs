//! A component's native code, and everything about running it.

mod code;
mod run;

pub(crate) use code::{Compiled, Exports};
pub(crate) use run::{run_describe, supervise};
