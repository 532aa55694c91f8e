//! MCP on stdio, in both eras.

use serde_json::{Value, json};

use crate::harness::{Client, Sandbox, assert_has, python, repository, succeed};

#[test]
fn the_official_python_sdk_greps_reads_and_edits_a_real_tree() {
    let sandbox = Sandbox::new();
    sandbox.copy_crate("semver", "");
    let before = sandbox.text("src/lib.rs");
    let script = repository().join("tests/host/python_client.py");
    succeed(sandbox.program(python()).arg(script).arg(env!("CARGO_BIN_EXE_toolcell")));
    assert_eq!(
        sandbox.text("src/lib.rs"),
        before.replacen("pub struct VersionReq {", "pub struct Requirement {", 1)
    );
}

#[test]
fn both_eras_get_the_same_tools() {
    let sandbox = Sandbox::new();
    sandbox.write("file", "hello");
    let mut stateless = Client::stateless(sandbox.command(&[]), json!({}));
    let discovered = stateless.request("server/discover", json!({}));
    assert!(
        discovered["result"]["supportedVersions"]
            .as_array()
            .unwrap()
            .contains(&json!("2026-07-28"))
    );
    let list = stateless.request("tools/list", json!({}))["result"].clone();
    assert!(
        list["ttlMs"].is_u64()
            && list["cacheScope"] == "private"
            && list.get("nextCursor").is_none(),
        "{list}"
    );
    assert_eq!(list["tools"], json!(sandbox.serve(&[]).tools()));
    let answer = stateless.call("read", json!({ "file_path": "file" }));
    assert!(answer.raw.get("structuredContent").is_none());
    assert_has(&answer.ok(), &["hello"]);
}

#[test]
fn the_lists_are_complete_ordered_and_small() {
    let sandbox = Sandbox::new();
    let lite = ["read", "write", "edit", "grep"];
    let core =
        [&lite[..], &["multiedit", "multiread", "glob", "listdir", "patch", "undo"]].concat();
    for (profile, names, most) in [("core-lite", &lite[..], 5_500), ("core", &core, 11_000)] {
        let mut client = sandbox.serve(&["--profile", profile]);
        assert_eq!(client.tool_names(), [names, &["toolbox"]].concat());
        let bytes = client.request("tools/list", json!({})).to_string().len();
        assert!(bytes <= most, "{profile} takes {bytes} bytes");
    }
}

fn assert_portable(schema: &Value) {
    assert!(schema["type"].is_string(), "{schema}");
    for (key, value) in schema.as_object().unwrap() {
        match key.as_str() {
            "type" | "description" | "required" => {}
            "enum" => assert!(value.as_array().unwrap().iter().all(Value::is_string)),
            "items" => assert_portable(value),
            "properties" => value.as_object().unwrap().values().for_each(assert_portable),
            other => panic!("{other} in {schema}"),
        }
    }
}

#[test]
fn every_schema_is_portable() {
    let sandbox = Sandbox::new();
    let tools = sandbox.serve(&["--profile", "full"]).tools();
    assert!(tools.len() > 20);
    for tool in &tools {
        assert_portable(&tool["inputSchema"]);
        assert!(
            tool["description"].as_str().unwrap().len() > 10 && tool.get("outputSchema").is_none(),
            "{tool}"
        );
    }
}

#[test]
fn hints_come_from_the_grant() {
    let sandbox = Sandbox::new();
    let only_reads = |profile: &str, name: &str| {
        let tools = sandbox.serve(&["--profile", profile]).tools();
        let hints = &tools.iter().find(|tool| tool["name"] == name).unwrap()["annotations"];
        assert_eq!(
            (hints["destructiveHint"] == false, &hints["openWorldHint"]),
            (hints["readOnlyHint"] == true, &json!(false))
        );
        hints["readOnlyHint"] == true
    };
    assert!(
        only_reads("core", "read") && !only_reads("core", "edit") && !only_reads("core", "toolbox")
    );
    assert!(only_reads("readonly+edit", "edit"));
    sandbox.registry("[profiles.two]\nallow = [\"read\", \"grep\"]");
    assert!(only_reads("two", "toolbox"));
    sandbox.registry("[tools.read]\nfs.write = [\"${workspace}\"]");
    assert!(!only_reads("core", "read"));
}

#[test]
fn a_bad_line_gets_its_cause_and_the_server_goes_on() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.serve(&[]);
    let huge = format!(
        r#"{{"method":"tools/call","params":{{"x":"{}"}},"jsonrpc":"2.0","id":905}}"#,
        "x".repeat(65 << 20)
    );
    let cases: [(&[u8], Value, i32, &str); 9] = [
        (b"nonsense", Value::Null, -32700, "not JSON"),
        (b"\xff\xfe", Value::Null, -32700, "not JSON"),
        (
            br#"{"jsonrpc":"2.0","id":901,"method":"tools/call","params":{"name":"\ud800"}}"#,
            json!(901),
            -32700,
            "not JSON",
        ),
        (b"[]", Value::Null, -32600, "batches"),
        (br#"{"id":902,"method":"ping"}"#, json!(902), -32600, "jsonrpc"),
        (br#"{"jsonrpc":"2.0","id":[],"method":"ping"}"#, Value::Null, -32600, "`id`"),
        (br#"{"jsonrpc":"2.0","id":903,"method":"no/such"}"#, json!(903), -32601, "no/such"),
        (
            br#"{"jsonrpc":"2.0","id":904,"method":"tools/call","params":{}}"#,
            json!(904),
            -32602,
            "name",
        ),
        (huge.as_bytes(), json!(905), -32600, "limit of 64 MiB"),
    ];
    for (line, id, code, cause) in cases {
        client.send_bytes(&[line, b"\r\n\n"].concat());
        let reply = client.receive(|message| message.get("error").is_some());
        assert_eq!((&reply["id"], &reply["error"]["code"]), (&id, &json!(code)), "{reply}");
        assert_has(&reply["error"].to_string(), &[cause]);
    }
    assert_has(&client.call("raed", json!({})).err(), &["no tool `raed`", "Did you mean `read`?"]);
    assert_has(&client.call("toolbox", Value::Null).ok(), &["read: "]);
    assert!(client.close().success());
}

#[test]
fn a_stray_response_before_the_handshake_is_survived() {
    let sandbox = Sandbox::new();
    let mut client = Client::stateless(sandbox.command(&[]), json!({}));
    client.send(&json!({ "jsonrpc": "2.0", "id": 7, "result": {} }));
    assert!(client.tool_names().contains(&"read".to_owned()));
}

#[test]
fn the_workspace_is_the_flag_else_the_first_root_else_the_current_directory() {
    let sandbox = Sandbox::new();
    sandbox.write("where", "current").write("../a b/where", "root").write("../named/where", "flag");
    let read = |flags: &[&str], answers: bool| {
        let mut client = Client::connect_with(sandbox.command(flags), json!({ "roots": {} }));
        let id = client.start_call("read", json!({ "file_path": "where" }));
        if answers {
            let request = client.receive(|message| message["method"] == "roots/list");
            let roots =
                json!({ "roots": [{ "uri": format!("file://{}/a%20b", sandbox.root.display()) }] });
            client.send(&json!({ "jsonrpc": "2.0", "id": request["id"], "result": roots }));
        }
        client.answer(id).ok()
    };
    assert_has(&read(&[], true), &["root"]);
    let current = sandbox.serve(&[]).call("read", json!({ "file_path": "where" }));
    assert_has(&current.ok(), &["current"]);
    assert_has(&read(&["--workspace", "../named"], false), &["flag"]);
}

#[test]
fn home_and_the_root_are_never_taken_unasked() {
    let sandbox = Sandbox::new();
    sandbox.write("../home/file", "private");
    for directory in [sandbox.path("../home"), "/".into()] {
        let mut command = sandbox.command(&[]);
        command.current_dir(directory);
        let mut client = Client::connect(command);
        assert!(client.tool_names().len() > 1);
        assert_has(
            &client.call("read", json!({ "file_path": "file" })).err(),
            &["--workspace DIR"],
        );
    }
    assert_has(
        &sandbox.run(&["--workspace", "../home", "call", "read", "file"]).ok(),
        &["private"],
    );
    assert_has(&sandbox.run(&["--workspace", "nowhere"]).err(), &["nowhere is not a directory"]);
}
