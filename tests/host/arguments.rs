//! Coercing arguments by their declared types.

use serde_json::{Value, json};

use crate::harness::plugins::echo;
use crate::harness::{Client, Sandbox, assert_has};

fn server(sandbox: &Sandbox) -> Client {
    let properties = json!({
        "file_path": { "type": "string" },
        "count": { "type": "integer", "minimum": 0, "maximum": 100 },
        "big": { "type": "integer" },
        "ratio": { "type": "number" },
        "flag": { "type": "boolean" },
        "mode": { "enum": ["files_only", "all"] },
        "names": { "type": "array", "items": { "type": "string" } },
        "either": { "type": ["integer", "string"] },
        "env": { "type": "object", "additionalProperties": { "type": "string" } },
        "items": { "type": "array", "items": { "properties": { "path": { "type": "string" }, "count": { "type": "integer" } }, "required": ["path"] } },
    });
    let tool = json!({
        "name": "echo",
        "input_schema": { "type": "object", "properties": properties },
        "aliases": { "n": "count" },
        "value_aliases": { "mode": { "everything": "all" } },
    });
    sandbox.plugin("echo", &echo("1.0.0", json!([tool]))).serve(&[])
}

#[test]
fn what_is_clear_is_coerced() {
    let sandbox = Sandbox::new();
    let mut client = server(&sandbox);
    let cases = [
        (json!({ "count": "5", "ratio": "0.5" }), json!({ "count": 5, "ratio": 0.5 })),
        (
            json!({ "n": 5.0, "big": "18446744073709551615" }),
            json!({ "count": 5, "big": u64::MAX }),
        ),
        (json!({ "flag": "yes" }), json!({ "flag": true })),
        (json!({ "flag": "False" }), json!({ "flag": false })),
        (json!({ "names": "[\"a\", \"b\"]" }), json!({ "names": ["a", "b"] })),
        (json!({ "names": "a" }), json!({ "names": ["a"] })),
        (json!({ "path": "[1]", "count": null }), json!({ "file_path": "[1]" })),
        (json!({ "mode": "Files-Only" }), json!({ "mode": "files_only" })),
        (json!({ "mode": "everything" }), json!({ "mode": "all" })),
        (json!({ "either": "07" }), json!({ "either": "07" })),
        (json!({ "env": "{\"A\": \"1\"}" }), json!({ "env": { "A": "1" } })),
        (
            json!({ "items": [{ "file_path": "a", "n": "2" }] }),
            json!({ "items": [{ "path": "a", "count": 2 }] }),
        ),
        (json!({ "wait_for_previous": true, "max_output_chars": "500" }), json!({})),
    ];
    for (given, expected) in cases {
        assert_eq!(
            serde_json::from_str::<Value>(&client.call("echo", given).ok()).unwrap(),
            expected
        );
    }
}

#[test]
fn what_is_doubtful_is_named() {
    let sandbox = Sandbox::new();
    let mut client = server(&sandbox);
    let cases = [
        (json!({ "count": 5.5 }), "`count` takes a whole number, not 5.5"),
        (json!({ "count": "five" }), "`count` takes a whole number"),
        (json!({ "count": -1 }), "0 or more"),
        (json!({ "count": 101 }), "100 at most"),
        (json!({ "big": 1e19 }), "`big` takes a whole number"),
        (json!({ "flag": "maybe" }), "`flag` takes true or false"),
        (json!({ "dry_run": "?" }), "`dry_run` takes true or false"),
        (json!({ "dryrun": true }), "no argument `dryrun`. Did you mean `dry_run`?"),
        (json!({ "file_path": 1.10 }), "`file_path` takes a string"),
        (json!({ "file_path": "a", "path": "b" }), "given twice"),
        (json!({ "names": "a b" }), "`names` takes an array"),
        (json!({ "names": "[\"a\"" }), "`names` takes an array"),
        (json!({ "mode": "al" }), "Did you mean `all`?"),
        (json!({ "items": [{ "path": "a" }, { "count": 1 }] }), "`items[1].path` is required"),
        (
            json!({ "items": [{ "path": "a", "cuont": 1 }] }),
            "`items[0].cuont`. Did you mean `count`?",
        ),
    ];
    for (given, expected) in cases {
        assert_has(&client.call("echo", given).err(), &["`echo` did not run", expected]);
    }
}

#[test]
fn only_a_name_that_is_near_is_suggested() {
    let sandbox = Sandbox::new();
    let names =
        ["include_ignored", "exclude", "cursor", "port", "max_depth", "old_string", "recursive"];
    let mut properties: Value =
        names.map(|name| (name, json!({ "type": "string" }))).into_iter().collect();
    properties["operation"] = json!({ "enum": ["blame", "status", "decompress"] });
    let tool = json!({ "name": "echo", "input_schema": { "properties": properties } });
    let mut client = sandbox.plugin("echo", &echo("1.0.0", json!([tool]))).serve(&[]);
    let mut suggestion = |tool: &str, arguments: Value| {
        let message = client.call(tool, arguments).err();
        message
            .split_once("Did you mean `")
            .map(|(_, rest)| rest.split('`').next().unwrap().to_owned())
    };
    for (typed, meant) in [
        ("include", None),
        ("sort", None),
        ("min_depth", None),
        ("new_string", None),
        ("x", None),
        ("", None),
        ("oldString", Some("old_string")),
        ("include_ignore", Some("include_ignored")),
        ("recrusiv", Some("recursive")),
        ("timeout", Some("timeout_sec")),
    ] {
        assert_eq!(suggestion("echo", json!({ typed: "a" })).as_deref(), meant, "{typed}");
    }
    for (typed, meant) in [("branch", None), ("compress", None), ("stauts", Some("status"))] {
        assert_eq!(suggestion("echo", json!({ "operation": typed })).as_deref(), meant, "{typed}");
        let describe = json!({ "operation": "describe", "tool": "echo", "tool_operation": typed });
        assert_eq!(suggestion("toolbox", describe).as_deref(), meant, "{typed}");
    }
    assert_eq!(suggestion("search", json!({})), None);
}
