//! The calls that are running, so that they end when the authority that they started with does.

use std::sync::{Arc, Mutex};

use toolcell_policy::{FsRules, Registry};
use toolcell_runtime::{ClientId, CurrentRules, Invocation, Monitor, StopReason, lock};

use crate::{Catalog, Host};

#[derive(Default)]
pub(crate) struct RunningCalls(Mutex<Vec<RunningCall>>);

struct RunningCall {
    client: ClientId,
    tool: String,
    rules: Arc<FsRules>,
    registry: Arc<Registry>,
    monitor: Arc<Monitor>,
}

/// A call counts as running until this is dropped.
pub(crate) struct Running {
    calls: Arc<RunningCalls>,
    monitor: Arc<Monitor>,
}

impl Drop for Running {
    fn drop(&mut self) {
        lock(&self.calls.0).retain(|call| !Arc::ptr_eq(&call.monitor, &self.monitor));
    }
}

impl Host {
    /// Holds a call that was admitted under `catalog` to every later one.
    pub(crate) fn follow(&self, call: &Invocation, tool: &str, catalog: &Arc<Catalog>) -> Running {
        lock(&self.running.0).push(RunningCall {
            client: call.client.clone(),
            tool: tool.to_owned(),
            rules: call.rules.clone(),
            registry: catalog.registry.clone(),
            monitor: call.monitor.clone(),
        });
        if !Arc::ptr_eq(catalog, &self.catalog()) {
            self.regrant();
        }
        Running { calls: self.running.clone(), monitor: call.monitor.clone() }
    }
}

impl RunningCalls {
    pub fn is_empty(&self) -> bool {
        lock(&self.0).is_empty()
    }

    /// Stops all of a client's calls.
    pub fn cancel(&self, client: &ClientId) {
        for call in lock(&self.0).iter().filter(|call| call.client == *client) {
            call.monitor.stop(StopReason::Cancelled);
        }
    }

    /// Stops each call that could do something that its tool no longer may.
    pub fn regrant(&self, catalog: &Catalog, current: CurrentRules<'_>) {
        for call in lock(&self.0).iter() {
            let holds = match current(&call.client, &call.tool) {
                Some(now) => now.covers(&call.rules),
                // A call finishes on its revision while the plugin's file is being replaced.
                None => !catalog.knows(&call.tool) && catalog.registry == call.registry,
            };
            if !holds {
                call.monitor.stop(StopReason::Narrowed);
            }
        }
    }
}
