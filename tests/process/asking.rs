//! A person is asked at the refusal, and the command goes on.

use serde_json::{Value, json};

use super::network::listen;
use super::server;
use crate::harness::{Client, Sandbox, assert_has};

/// A client of each era that can ask its user.
fn client(sandbox: &Sandbox, is_stateless: bool) -> Client {
    let connect = if is_stateless { Client::stateless } else { Client::connect_with };
    connect(server(sandbox, "coding"), json!({ "elicitation": {} }))
}

/// Runs a command and gives `choice` to each question. Returns the questions and the answer.
fn run(client: &mut Client, command: &str, choice: &str) -> (Vec<String>, String) {
    let response = json!({ "action": "accept", "content": { "allow": choice } });
    let mut params = json!({ "name": "bash", "arguments": { "command": command } });
    let (mut id, mut questions) = (client.start("tools/call", params.clone()), Vec::new());
    loop {
        let message = client.receive(|it| it["method"] == "elicitation/create" || it["id"] == id);
        let (result, text) =
            (&message["result"], |value: &Value| value.as_str().unwrap().to_owned());
        if message["method"].is_string() {
            questions.push(text(&message["params"]["message"]));
            client.send(&json!({ "jsonrpc": "2.0", "id": message["id"], "result": response }));
        } else if result["resultType"] == "input_required" {
            questions.push(text(&result["inputRequests"]["approval"]["params"]["message"]));
            params["requestState"] = result["requestState"].clone();
            params["inputResponses"] = json!({ "approval": response });
            id = client.start("tools/call", params.clone());
        } else {
            return (questions, text(&result["content"][0]["text"]));
        }
    }
}

#[test]
fn once_covers_one_command_which_runs_only_once() {
    for is_stateless in [false, true] {
        let (sandbox, (port, _)) = (Sandbox::new(), listen());
        sandbox.write(".env", "first\n").write("../outside", "second\n");
        let client = &mut client(&sandbox, is_stateless);
        let command = format!(
            "echo x >> runs; cat .env .env ../outside; curl -s 127.0.0.1:{port}; echo {{}} > .mcp.json"
        );
        for runs in ["x\n", "x\nx\n"] {
            let (questions, answer) = run(client, &command, "once");
            assert!(
                answer.starts_with("first\nfirst\nsecond\nserved\n") && !answer.contains("Refused"),
                "{answer}"
            );
            assert_eq!((questions.len(), &*sandbox.text("runs")), (4, runs), "{questions:?}");
            assert_has(
                &questions.concat(),
                &[
                    "read .env",
                    "fs.deny",
                    "outside",
                    &format!("127.0.0.1:{port}"),
                    "write .mcp.json",
                ],
            );
        }
        assert_eq!(sandbox.text(".mcp.json"), "{}\n");
        assert!(!sandbox.exists("../toolcell/registry.toml"));
    }
}

#[test]
fn a_yes_for_the_workspace_is_saved_and_a_no_is_not_asked_again() {
    for is_stateless in [false, true] {
        let sandbox = Sandbox::new();
        sandbox.write(".env", "first\n").write(".env.other", "hush\n");
        let first = &mut client(&sandbox, is_stateless);
        assert!(run(first, "cat .env", "workspace").1.starts_with("first\n"));
        for expected in [1, 0] {
            let (questions, answer) = run(first, "cat .env.other", "no");
            assert!(
                questions.len() == expected
                    && answer.contains("said no")
                    && !answer.contains("hush"),
                "{answer}"
            );
        }
        assert_eq!(
            run(&mut client(&sandbox, is_stateless), "cat .env", "no"),
            (vec![], "first\n[exit code: 0]".into())
        );
    }
}

#[test]
fn nobody_is_asked_to_pass_a_ceiling() {
    let sandbox = Sandbox::new();
    sandbox
        .write(".env", "hush\n")
        .write(".toolcell/registry.toml", "version = 1\n[defaults]\nfs.deny = ['.env']");
    let (questions, answer) = run(
        &mut client(&sandbox, false),
        "cat .env; ls ../toolcell/state > /dev/null; cat ../toolcell/state/audit.jsonl",
        "once",
    );
    assert!(
        questions.is_empty() && answer.contains("ceiling") && !answer.contains("hush"),
        "{answer}"
    );
}
