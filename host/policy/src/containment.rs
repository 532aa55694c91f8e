//! Whether one grant allows all that another does.

use std::sync::Arc;

use serde_json::Value;

use crate::keys::{self, Side};
use crate::{FsRules, Grant, ProcessRules, Setting};

impl FsRules {
    /// Whether these rules allow all that `then` did. In doubt, they do not.
    pub fn covers(self: &Arc<Self>, then: &Arc<Self>) -> bool {
        // These are compared by what they mean. The rest are compared entry by entry.
        let is_interpreted = |name: &str| {
            name.starts_with("process.") || ["fs.read", "fs.write", "settings"].contains(&name)
        };
        let giving = keys::all().filter(|key| matches!(key.side, Side::Allow | Side::Entrust));
        giving
            .filter(|key| !is_interpreted(key.name))
            .all(|key| keeps(self.grant(), then.grant(), key))
            && ProcessRules(self.clone()).contains(&ProcessRules(then.clone()))
    }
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
