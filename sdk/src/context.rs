//! What every call may use, with no grant.

use serde::de::DeserializeOwned;

use crate::{Error, Result};

mod host {
    pub use crate::bindings::toolcell::plugin::context::*;
    #[cfg(not(target_family = "wasm"))]
    pub use crate::testing::context::{
        dry_run, emit, fallback_encoding, instance_input, locale, log, now_ms, output_budget,
        parallelism, progress, settings, workspace,
    };
}

pub use host::{
    Level, SavedOutput, dry_run, emit, fallback_encoding, instance_input, locale, log, now_ms,
    parallelism, progress, random, remaining_ms, run_instances, sha256, sleep, workspace,
};

/// How much text reaches the caller before the host cuts the rest, as [`crate::cost`] counts it.
pub fn output_budget() -> usize {
    host::output_budget() as usize
}

/// The tool's `settings` table from the registry.
pub fn settings<T: DeserializeOwned>() -> Result<T> {
    serde_json::from_str(&host::settings())
        .map_err(|error| Error::invalid(error).within("this tool's `settings` in the registry"))
}
