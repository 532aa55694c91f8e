//! Approval levels: through elicitation in both eras, and at a terminal.

use serde_json::{Value, json};

use crate::harness::plugins::echo;
use crate::harness::{
    Answer, Client, Sandbox, assert_has, eventually, python, repository, succeed,
};

fn yes() -> Value {
    json!({ "action": "accept", "content": { "approve": true } })
}

fn writing(file: &str) -> Value {
    json!({ "file_path": file, "content": "text" })
}

fn sandbox_at(level: &str) -> Sandbox {
    let sandbox = Sandbox::warm();
    sandbox.registry(&format!("[tools.write]\napproval = \"{level}\""));
    sandbox
}

fn install_login(sandbox: &Sandbox, version: &str) {
    let schema = json!({ "properties": { "password": { "type": "string" } } });
    let tool = json!({ "name": "login", "description": version, "input_schema": schema, "secret_arguments": ["password"] });
    sandbox.plugin("account", &echo(version, json!([tool]))).run(&["plugin", "list"]).ok();
}

/// A client of each era that can ask its user.
fn clients(sandbox: &Sandbox, flags: &[&str]) -> [Client; 2] {
    let capabilities = json!({ "elicitation": {} });
    [
        Client::connect_with(sandbox.command(flags), capabilities.clone()),
        Client::stateless(sandbox.command(flags), capabilities),
    ]
}

/// Makes a call and gives `response` to its question. Returns the question, if there was one.
#[track_caller]
fn call(
    client: &mut Client,
    tool: &str,
    arguments: Value,
    response: Value,
) -> (Option<String>, Answer) {
    let mut params = json!({ "name": tool, "arguments": arguments });
    let mut id = client.start("tools/call", params.clone());
    let first =
        client.receive(|message| message["method"] == "elicitation/create" || message["id"] == id);
    let request = if first["method"].is_string() {
        client.send(&json!({ "jsonrpc": "2.0", "id": first["id"], "result": response }));
        &first
    } else if first["result"]["resultType"] == "input_required" {
        params["requestState"] = first["result"]["requestState"].clone();
        params["inputResponses"] = json!({ "approval": response });
        id = client.start("tools/call", params);
        &first["result"]["inputRequests"]["approval"]
    } else {
        let raw = first["result"].clone();
        let text = raw["content"][0]["text"].as_str().unwrap().to_owned();
        return (None, Answer { text, is_error: raw["isError"] == true, raw });
    };
    (Some(request["params"]["message"].as_str().unwrap().to_owned()), client.answer(id))
}

#[test]
fn always_asks_each_time_and_only_a_plain_yes_runs_the_tool() {
    let sandbox = sandbox_at("always");
    for (era, mut client) in clients(&sandbox, &[]).into_iter().enumerate() {
        let file = format!("{era}.txt");
        let (question, answer) = call(&mut client, "write", writing(&file), yes());
        assert_has(
            &question.unwrap(),
            &["`write`", &format!("file_path: \"{file}\""), "content: \"text\""],
        );
        answer.ok();
        assert_eq!(sandbox.text(&file), "text");
        for response in [
            json!({ "action": "decline" }),
            json!({ "action": "cancel", "content": { "approve": true } }),
            json!({ "action": "accept" }),
            json!({ "action": "accept", "content": { "approve": false } }),
            json!({ "action": "accept", "content": { "approve": "false" } }),
        ] {
            let (question, answer) = call(&mut client, "write", writing("no.txt"), response);
            assert!(question.is_some());
            assert_has(&answer.err(), &["did not approve"]);
        }
        assert_eq!(call(&mut client, "read", json!({ "file_path": file }), yes()).0, None);
    }
    assert!(!sandbox.exists("no.txt"));
}

#[test]
fn once_covers_one_tool_for_one_client_and_not_a_raised_level() {
    for era in 0..2 {
        let sandbox = Sandbox::warm();
        sandbox.registry("[defaults]\napproval = \"once\"");
        let mut client = clients(&sandbox, &[]).into_iter().nth(era).unwrap();
        call(&mut client, "write", writing("a"), json!({ "action": "decline" })).1.err();
        assert_has(
            &call(&mut client, "write", writing("a"), yes()).0.unwrap(),
            &["every later call"],
        );
        let (question, answer) = call(&mut client, "write", writing("b"), yes());
        assert!(question.is_none() && !answer.is_error);
        assert!(call(&mut client, "read", json!({ "file_path": "b" }), yes()).0.is_some());
        let mut other = clients(&sandbox, &[]).into_iter().nth(era).unwrap();
        assert!(call(&mut other, "write", writing("c"), yes()).0.is_some());

        sandbox.registry("[defaults]\napproval = \"always\"");
        eventually("the reload", || call(&mut client, "write", writing("d"), yes()).0.is_some());
    }
}

#[test]
fn once_does_not_cover_a_new_revision_of_the_plugin() {
    let sandbox = Sandbox::warm();
    install_login(sandbox.registry("[tools.login]\napproval = \"once\""), "1.0.0");
    let [mut client, _] = clients(&sandbox, &[]);
    let asks = |client: &mut Client| call(client, "login", json!({}), yes()).0.is_some();
    assert_eq!([asks(&mut client), asks(&mut client)], [true, false]);
    install_login(&sandbox, "1.0.1");
    eventually("the reload", || client.tools().iter().any(|tool| tool["description"] == "1.0.1"));
    assert_eq!([asks(&mut client), asks(&mut client)], [true, false]);
}

#[test]
fn a_grant_that_is_withdrawn_while_the_question_is_open_is_not_used() {
    let sandbox = sandbox_at("always");
    let [mut client, _] = clients(&sandbox, &[]);
    let id = client.start_call("write", writing("a"));
    let question = client.receive(|message| message["method"] == "elicitation/create");
    sandbox.write(".toolcell/registry.toml", "version = 1\n[defaults]\nfs.write = []\n");
    client.send(&json!({ "jsonrpc": "2.0", "id": question["id"], "result": yes() }));
    assert_has(&client.answer(id).err(), &["changed meanwhile"]);
    assert!(!sandbox.exists("a"));
}

#[test]
fn an_answer_cannot_be_invented_moved_to_another_call_or_used_twice() {
    let sandbox = Sandbox::warm();
    sandbox.registry("[defaults]\napproval = \"always\"");
    let [mut legacy, mut client] = clients(&sandbox, &[]);
    let retry = |client: &mut Client, tool: &str, arguments: Value, state: &Value| {
        let mut params = json!({ "name": tool, "arguments": arguments, "inputResponses": { "approval": yes() } });
        if !state.is_null() {
            params["requestState"] = state.clone();
        }
        client.start("tools/call", params)
    };
    let id = retry(&mut client, "write", writing("a"), &Value::Null);
    let state = client.reply(id)["result"]["requestState"].clone();
    let altered = json!(format!("{}0", state.as_str().unwrap()));
    for (tool, arguments, state) in [
        ("write", writing("a"), &altered),
        ("write", writing("b"), &state),
        ("read", json!({ "file_path": "a" }), &state),
    ] {
        let id = retry(&mut client, tool, arguments, state);
        assert_eq!(client.reply(id)["error"]["code"], -32602);
    }
    retry(&mut legacy, "write", writing("a"), &state);
    legacy.receive(|message| message["method"] == "elicitation/create");
    assert!(!sandbox.exists("a") && !sandbox.exists("b"));

    let ids = [(); 4].map(|()| retry(&mut client, "write", writing("a"), &state));
    let refused = ids.into_iter().filter(|&id| client.reply(id)["error"]["code"] == -32602).count();
    assert_eq!((refused, sandbox.text("a").as_str()), (3, "text"));
}

#[test]
fn a_client_that_cannot_ask_is_told_the_registry_line_also_through_toolbox() {
    let sandbox = sandbox_at("once");
    let through_toolbox =
        json!({ "operation": "call", "tool": "write", "arguments": writing("a") });
    for capabilities in [json!({}), json!({ "elicitation": { "url": {} } })] {
        let legacy = Client::connect_with(sandbox.command(&[]), capabilities.clone());
        for mut client in [legacy, Client::stateless(sandbox.command(&[]), capabilities)] {
            for answer in [
                client.call("write", writing("a")),
                client.call("toolbox", through_toolbox.clone()),
            ] {
                assert_has(
                    &answer.err(),
                    &["approval = \"once\"", "registry.toml:3", "approval = \"auto\""],
                );
            }
        }
    }
    assert_has(
        &sandbox.run_with_input(&["call", "write", "a", "--content", "x"], "y\n").err(),
        &["registry.toml:3"],
    );
    assert!(!sandbox.exists("a"));
    for mut client in clients(&sandbox, &[]) {
        let (question, answer) = call(&mut client, "toolbox", through_toolbox.clone(), yes());
        assert_has(&question.unwrap(), &["`write`", "file_path: \"a\""]);
        answer.ok();
    }
}

#[test]
fn a_ceiling_sets_a_level_that_the_user_can_raise_but_not_lower() {
    for (own, questions) in [("auto", 1), ("always", 2)] {
        let sandbox = sandbox_at(own);
        sandbox.write("../ceiling.toml", "version = 1\n[tools.write]\napproval = \"once\"\n");
        let flags = ["--ceiling", "../ceiling.toml"];
        let [mut client, _] = clients(&sandbox, &flags);
        assert_eq!(
            (0..2).filter_map(|_| call(&mut client, "write", writing("a"), yes()).0).count(),
            questions
        );
        assert_has(&sandbox.serve(&flags).call("write", writing("b")).err(), &["ceiling.toml"]);
    }
}

#[test]
fn a_question_hides_secrets_and_nothing_else() {
    let sandbox = Sandbox::warm();
    sandbox.registry("[defaults]\napproval = \"always\"");
    install_login(&sandbox, "1.0.0");
    let [mut client, _] = clients(&sandbox, &[]);
    let mut question = |tool, arguments| {
        call(&mut client, tool, arguments, json!({ "action": "decline" })).0.unwrap()
    };
    let tricky = json!({ "path": "a\u{202E}b", "content": "x\n  file_path: y\u{1b}[2K\u{9b}" });
    assert_has(
        &question("write", tricky),
        &[r#"file_path: "a\u{202e}b""#, r#""x\n  file_path: y\u001b[2K\u{9b}""#],
    );
    let long = json!({ "file_path": "a", "content": format!("first{}last", "é".repeat(9000)) });
    assert_has(&question("write", long), &["first", "5011 CHARACTERS ARE NOT SHOWN", "last"]);
    let login = question("login", json!({ "password": "hunter2" }));
    assert_has(&login, &["custom plugin `account`", "password: \"(secret)\""]);
    assert!(!login.contains("hunter2"), "{login}");
}

#[test]
fn a_call_that_is_cancelled_while_it_asks_never_runs() {
    let sandbox = sandbox_at("once");
    let [mut client, _] = clients(&sandbox, &[]);
    let id = client.start_call("write", writing("a"));
    let question = client.receive(|message| message["method"] == "elicitation/create");
    client.cancel(id);
    client.receive(|message| {
        message["method"] == "notifications/cancelled"
            && message["params"]["requestId"] == question["id"]
    });
    client.send(&json!({ "jsonrpc": "2.0", "id": question["id"], "result": yes() }));
    assert!(call(&mut client, "write", writing("b"), yes()).0.is_some());
    assert!(!sandbox.exists("a"));
}

#[test]
fn call_asks_at_the_terminal() {
    let sandbox = sandbox_at("always");
    for (typed, runs) in [("", false), ("n", false), ("yy", false), ("Y", true)] {
        let mut terminal = sandbox.program(python());
        terminal
            .arg(repository().join("tests/clients/terminal.py"))
            .args([typed, env!("CARGO_BIN_EXE_toolcell")]);
        let screen = succeed(terminal.args(["call", "write", "a", "--content", "text"]));
        assert_has(
            &screen,
            &["`write`", "content: \"text\"", if runs { "exit 0" } else { "exit 1" }],
        );
        assert_eq!(sandbox.exists("a"), runs);
    }
}

#[test]
fn no_undo_needs_a_persons_yes_and_a_ceiling_can_forbid_it() {
    let sandbox = Sandbox::warm();
    sandbox.call("mkdir", json!({ "path": "warm" })).ok();
    let delete = json!({ "file_path": "a", "no_undo": true });
    for mut client in clients(&sandbox, &[]) {
        sandbox.write("a", "text");
        let (question, answer) =
            call(&mut client, "delete", delete.clone(), json!({ "action": "decline" }));
        assert_has(&question.unwrap(), &["CANNOT BE UNDONE"]);
        assert!(answer.is_error && sandbox.exists("a"));
        call(&mut client, "delete", delete.clone(), yes()).1.ok();
        assert!(!sandbox.exists("a"));
    }
    sandbox
        .write("a", "text")
        .write(".toolcell/registry.toml", "version = 1\n[defaults]\nfs.no_undo = false\n");
    let [mut client, _] = clients(&sandbox, &[]);
    let (question, answer) = call(&mut client, "delete", delete, yes());
    assert_eq!(question, None);
    assert_has(&answer.err(), &["ceiling"]);
}
