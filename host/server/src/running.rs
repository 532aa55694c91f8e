//! The calls that are running, so that they end when the authority that they started with does.

use std::sync::{Arc, Mutex};

use serde_json::Value;
use toolcell_policy::keys::{self, Side};
use toolcell_policy::{FsRules, Grant, ProcessRules, Registry, Setting};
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
                Some(now) => covers(now, call.rules.clone()),
                // A call finishes on its revision while the plugin's file is being replaced.
                None => !catalog.knows(&call.tool) && catalog.registry == call.registry,
            };
            if !holds {
                call.monitor.stop(StopReason::Narrowed);
            }
        }
    }
}

/// Whether `now` allows all that `then` did.
fn covers(now: Arc<FsRules>, then: Arc<FsRules>) -> bool {
    // These are compared by what they mean. The rest are compared entry by entry.
    let is_interpreted = |name: &str| {
        name.starts_with("process.") || ["fs.read", "fs.write", "settings"].contains(&name)
    };
    let giving = keys::all().filter(|key| matches!(key.side, Side::Allow | Side::Entrust));
    giving.filter(|key| !is_interpreted(key.name)).all(|key| keeps(now.grant(), then.grant(), key))
        && ProcessRules(now).contains(&ProcessRules(then))
}

/// Whether each layer of `now` that has a say on a key allows what some layer of `then` was held to.
fn keeps(now: &Grant, then: &Grant, key: &keys::Key) -> bool {
    let is_wide = |wide: &Setting| {
        let mut earlier = then.layers().filter_map(|layer| layer.setting(key));
        earlier.any(|narrow| includes(&wide.value, &narrow.value))
    };
    then.own().setting(key).is_none()
        || now.own().setting(key).is_some()
            && now.layers().filter_map(|layer| layer.setting(key)).all(is_wide)
}

fn includes(wide: &Value, narrow: &Value) -> bool {
    match (wide, narrow) {
        (Value::Array(wide), Value::Array(narrow)) => {
            narrow.iter().all(|entry| wide.contains(entry))
        }
        (Value::Object(wide), Value::Object(narrow)) => {
            narrow.iter().all(|(name, value)| wide.get(name) == Some(value))
        }
        _ => wide == narrow || *narrow == false,
    }
}
