//! MCP on standard input and over HTTP. This is the only crate that knows the protocol.
//!
//! Each transport gives its client a [`toolcell_core::ClientSession`], and a handler turns the
//! client's requests into calls of that session.

mod handler;
pub mod http;
mod message;
mod skills;
pub mod stdio;

pub use skills::{SkippedSkill, check_skills};
