//! The catalog of tools, dispatch, `toolbox` and MCP.
//!
//! A [`Host`] is what one process shares: the runtime, the workspace, and a [`Catalog`] that is
//! replaced whole on every reload. A [`Session`] is one client's use of it under one profile.
//! [`Session::call`] is the one way to a tool, from MCP and from the command line alike.

mod approval;
pub mod audit;
mod catalog;
mod coerce;
mod custom;
mod dispatch;
mod host;
pub mod http;
mod instructions;
mod jobs;
mod locations;
mod manifest;
mod manual;
mod mcp;
mod registries;
mod reply;
mod running;
mod schema;
mod session;
mod skills;
pub mod stdio;
mod toolbox;
mod upkeep;
mod workspace;

pub use approval::{Answer, Question, harmless};
pub use catalog::{Catalog, Loaded, Offer, Offered};
pub use custom::{
    PluginState, PluginStatus, bound_grants, check_plugin_name, holds_secret, read_component,
};
pub use host::{BuiltIn, Host, Options, StartError};
pub use locations::Locations;
pub use manifest::{Manifest, ToolSpec};
pub use manual::Page;
pub use reply::{Reply, Verdict};
pub use schema::{Kind, Object, Schema};
pub use session::{Caller, Listing, Session};
pub use skills::SkippedSkill;
pub use upkeep::Pause;
pub use workspace::Workspace;
