//! The host itself: protocol, policy, the file gate, limits, custom plugins and the admin's commands.

mod admin;
mod advice;
mod arguments;
mod audit;
mod authors;
mod cache;
mod command_line;
mod commits;
mod components;
mod credentials;
mod gate;
mod grants;
mod habits;
mod jobs;
mod keys;
mod layers;
mod limits;
mod no_tool_logic;
mod pipes;
mod pool;
mod protocol;
mod registry;
mod reload;
mod snapshots;
mod toolbox;
mod workspace;
