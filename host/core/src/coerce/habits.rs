//! What models send out of habit: a zero for each argument that they do not need, and the arguments
//! of their client's own tools.

use serde_json::{Map, Value};

use crate::{Kind, Schema, ToolSpec};

/// Gemini CLI adds this to every call.
const DROPPED: &str = "wait_for_previous";
/// The clients' own tools have these, and a zero or `false` in one asks for nothing.
const IDLE_WHEN_ZERO: [&str; 5] =
    ["offset", "pages", "-o", "dangerouslyDisableSandbox", "prefix_rule"];
/// A `timeout` is in milliseconds for Claude Code. Below this, only seconds can be meant.
const LEAST_MILLISECONDS: u64 = 1000;

/// Whether a value is `0`, `""`, `[]` or `{}`.
pub(super) fn is_zero(value: &Value) -> bool {
    match value {
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(entries) => entries.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        Value::Null | Value::Bool(_) => false,
    }
}

impl ToolSpec {
    /// Drops the names that mean nothing here, and gives a time limit its own name and unit.
    pub(super) fn translate_habits(&self, arguments: &mut Map<String, Value>) {
        let is_foreign = |name: &str| self.resolve(&self.accepted, name).is_none();
        let ignored = self.ignored.iter().map(String::as_str).chain([DROPPED]);
        for name in ignored.filter(|name| is_foreign(name)) {
            arguments.shift_remove(name);
        }
        arguments.retain(|name, value| {
            !((is_zero(value) || *value == false)
                && IDLE_WHEN_ZERO.contains(&&**name)
                && is_foreign(name))
        });
        for name in ["timeout", "timeout_ms"].into_iter().filter(|name| is_foreign(name)) {
            let Some(time) =
                arguments.get(name).and_then(|it| u64::try_from(super::integer(it)?).ok())
            else {
                continue;
            };
            let is_seconds = name == "timeout" && time < LEAST_MILLISECONDS;
            let seconds = if is_seconds { time } else { time.div_ceil(1000) };
            if seconds == 0 || arguments.get("timeout_sec").is_none_or(is_zero) {
                arguments.shift_remove(name);
                arguments.extend((seconds > 0).then(|| ("timeout_sec".to_owned(), seconds.into())));
            }
        }
    }

    /// Whether this zero is to reach the tool. An entry covers the fields of an object too.
    pub(super) fn zero_has_meaning(&self, place: &str, schema: &Schema, zero: &Value) -> bool {
        let Some(meaningful) = &self.meaningful_zeros else { return true };
        let mut kinds = [&schema.kind].into_iter().chain(&schema.alternatives);
        let is_numeric = kinds.any(|kind| matches!(kind, Kind::Integer(_) | Kind::Number(_)));
        let mut names = place.split(['.', '[']);
        is_numeric == zero.is_number() && names.any(|name| meaningful.iter().any(|it| it == name))
    }
}
