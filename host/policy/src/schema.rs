//! The JSON Schema of registry files, for editors.

use serde_json::{Value, json};

use crate::document::VERSION;
use crate::keys::{self, Shape};

/// A list of tool names.
pub(crate) const NAMES: Shape = Shape::List(|name| match name {
    "" => Err("a tool's name cannot be empty".to_owned()),
    _ if name != "*" && name.contains('*') => Err("`*` only stands alone".to_owned()),
    _ => Ok(()),
});

/// A value under `[history]`.
pub(crate) const HISTORY_COUNT: Shape = Shape::Count(1 << 24);

/// The schema of `registry.toml` and of ceilings.
pub fn json_schema() -> Value {
    let grant = json!({ "$ref": "#/definitions/grant" });
    let tools = named(&grant);
    let profile = closed(json!({
        "extends": { "type": "string", "description": "The profile whose tools and grants this one inherits." },
        "allow": described(&NAMES, "Tools that can be called. \"*\" is every tool."),
        "list": described(&NAMES, "Tools in tools/list. The rest of `allow` is behind toolbox."),
        "custom": { "type": "boolean", "description": "Whether custom tools are allowed and listed." },
        "defaults": grant,
        "tools": tools,
    }));
    let plugin = closed(json!({
        "version": { "type": "string", "description": "A semver requirement on the version that the plugin declares." },
        "sha256": { "type": "string", "pattern": "^[0-9a-fA-F]{64}$", "description": "The only component that may run under this name." },
    }));
    let text = |about: &str| json!({ "type": "string", "description": about });
    let allowance = closed(json!({
        "read": text("A file or directory that may be read."),
        "write": text("A file or directory that may be read and written."),
        "host": text("A host that may be reached, with an optional port."),
        "env": text("A variable that programs inherit."),
        "workspace": text("The only workspace in which this holds."),
        "tool": text("The only tool for which this holds."),
        "plugin": text("The plugin that has the tool, if it is a custom one."),
    }));
    let mut schema = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "toolcell registry",
        "type": "object",
        "additionalProperties": false,
        "properties": {
            "version": { "const": VERSION, "description": "The format's version." },
            "default_profile": { "type": "string", "description": "The profile to use without --profile." },
            "deny_tools": described(&NAMES, "In a ceiling: tools that cannot be called."),
            "defaults": grant,
            "tools": tools,
            "grants": named(&grant),
            "allow": { "type": "array", "items": allowance },
            "profiles": named(&profile),
            "plugins": named(&plugin),
            "history": closed(json!({
                "max_mb": described(&HISTORY_COUNT, "MiB of undo history, for all workspaces together."),
                "max_days": described(&HISTORY_COUNT, "Days for which a change can be undone."),
            })),
        },
    });
    schema["definitions"]["grant"] = grant_schema();
    schema
}

fn grant_schema() -> Value {
    let mut properties =
        json!({ "use": described(&NAMES, "Grants of this file whose keys this table takes.") });
    for key in keys::all() {
        let schema = described(&key.shape, key.about);
        match key.name.split_once('.') {
            Some((group, name)) => {
                if properties[group].is_null() {
                    properties[group] = closed(json!({}));
                }
                properties[group]["properties"][name] = schema;
            }
            None => properties[key.name] = schema,
        }
    }
    closed(properties)
}

fn described(shape: &Shape, about: &str) -> Value {
    let mut schema = match shape {
        Shape::List(_) => json!({ "type": "array", "items": { "type": "string" } }),
        Shape::Choice(words) => json!({ "enum": words }),
        Shape::Flag => json!({ "type": "boolean" }),
        Shape::Count(most) => json!({ "type": "integer", "minimum": 1, "maximum": most }),
        Shape::Other(_, schema) => schema(),
    };
    if schema["items"]["type"] == "object" {
        schema["items"] = json!({ "anyOf": [schema["items"].take(), { "const": keys::REST }] });
    }
    schema["description"] = about.into();
    schema
}

fn closed(properties: Value) -> Value {
    json!({ "type": "object", "additionalProperties": false, "properties": properties })
}

fn named(each: &Value) -> Value {
    json!({ "type": "object", "additionalProperties": each })
}
