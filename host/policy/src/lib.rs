//! Turns registry files into grants. Pure: no I/O and no wasmtime.
//!
//! A [`Document`] is one parsed file. A [`Registry`] stacks documents, and yields a [`Profile`] (which
//! tools exist) and each tool's [`Grant`]. A capability's rules, such as [`FsRules`], are compiled
//! from a grant and answer with a [`Refusal`].

mod allowance;
mod containment;
mod credentials;
mod document;
mod effects;
mod fs;
mod grant;
pub mod keys;
mod limits;
mod native;
pub mod net;
mod patterns;
mod places;
mod process;
mod profile;
mod refusal;
mod registry;
mod request;
mod saved_text;
mod schema;
mod spelling;
mod sqlite;

pub use allowance::{Allowance, AllowanceKind};
pub use document::{Document, HistoryLimits, ParseError, PluginRule, Role, Setting, Source};
pub use effects::Effect;
pub use fs::{Access, FsRules, NoUndo};
pub use grant::{Approval, Grant, Layer};
pub use limits::{Limit, Limits, MAX_OUTPUT_CHARS};
pub use native::Library;
pub use places::Places;
pub use process::{Confine, ProcessRules};
pub use profile::{Profile, ProfileError};
pub use refusal::{Refusal, denied_tool};
pub use registry::{Registry, ToolId};
pub use request::Request;
pub use saved_text::decode_saved_text;
pub use schema::json_schema;
pub use spelling::{did_you_mean, nearest};
pub use sqlite::check_label;
