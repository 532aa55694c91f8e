//! Runs plugin components on wasmtime.
//!
//! A [`Plugin`] is a component's bytes, compiled on first need. [`Runtime::execute`] runs one
//! [`Invocation`] of it in a fresh instance, on a thread that may block, and commits or discards its
//! changes. The files in `interfaces` bind the WIT to the capabilities and hold no logic.

mod cache;
mod call;
mod compiled;
pub mod compiler;
mod engine;
mod execute;
mod foreground;
mod instance;
mod interfaces;
mod monitor;
mod os;
mod outputs;
mod plain;
mod plugin;
mod spare;
mod wasi;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use toolcell_policy::FsRules;

pub use call::{ClientId, Invocation};
pub use execute::{Failure, Outcome};
pub use interfaces::types::{Content, Image};
pub use monitor::{Monitor, Progress, Refused, StopReason, Trail};
pub use outputs::{OutputPage, SavedOutputs};
pub use plugin::{Description, LoadError, Plugin};
pub use toolcell_native as native;

/// The version of the WIT package that this host implements.
pub const ABI_VERSION: &str = "1.0.0";

/// The engine, the compile cache, and the host objects that outlive calls.
pub struct Runtime {
    engines: engine::Engines,
    foreground: OnceLock<Arc<foreground::Foreground>>,
    cache: cache::Cache,
    helpers: toolcell_native::Helpers,
    shells: toolcell_process::Sessions,
    /// Texts too long for one answer.
    pub outputs: SavedOutputs,
    /// Where the user's settings are, such as connection profiles.
    pub config_directory: PathBuf,
    /// Where what users have stored is, such as databases.
    pub state_directory: PathBuf,
    ssh: toolcell_net::ssh::Pool,
}

/// Gives the rules that a client's tool has now; none if it can no longer be called.
pub type CurrentRules<'a> = &'a dyn Fn(&ClientId, &str) -> Option<Arc<FsRules>>;

impl Runtime {
    /// Does no work yet: even the engine is made on first need.
    pub fn new(
        config_directory: PathBuf,
        state_directory: PathBuf,
        cache_directory: PathBuf,
    ) -> Arc<Self> {
        Arc::new(Self {
            engines: Default::default(),
            foreground: OnceLock::new(),
            cache: cache::Cache::new(cache_directory),
            helpers: toolcell_native::Helpers::new(os::own_binary),
            shells: Default::default(),
            outputs: SavedOutputs::new(state_directory.clone()),
            ssh: toolcell_net::ssh::Pool::new(config_directory.join("connections.json")),
            config_directory,
            state_directory,
        })
    }

    /// Ends each host object whose creator's grant has been narrowed.
    pub fn regrant(&self, current: CurrentRules<'_>) {
        self.shells.regrant(|client, tool| current(&ClientId(client.clone()), tool));
        self.ssh.regrant(|owner, tool| {
            Some(current(&ClientId(owner.client.clone()), tool)?.grant().clone())
        });
    }

    /// Ends every host object, once the last call has ended.
    pub async fn shut_down(&self) {
        self.shells.shut_down().await;
        self.ssh.shut_down().await;
    }
}

/// Locks a mutex whose data stays valid even if a holder panics.
pub fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// An identifier that nobody can guess, such as `out-3f9a2c71d04be658`.
pub fn random_id(prefix: &str) -> String {
    format!("{prefix}-{:016x}", getrandom::u64().expect("the system has a random generator"))
}
