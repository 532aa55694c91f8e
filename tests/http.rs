//! `serve --http` and `token`.

mod batches;
mod revocation;

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::harness::plugins::word_after;
use crate::harness::{HttpClient, Response, Sandbox, assert_has, eventually};

const TOKENS: &str = "../toolcell/state/tokens.json";

fn write_call(file: &str) -> Value {
    json!({ "name": "write", "arguments": { "file_path": file, "content": "x" } })
}

fn status(client: &HttpClient<'_>) -> u16 {
    client.request("tools/list", json!({})).status
}

#[test]
fn a_request_that_fails_a_check_gets_its_status_and_reaches_no_tool() {
    let sandbox = Sandbox::warm();
    let server = sandbox.serve_http(sandbox.http_command(&["--allow-host", "tunnel.example"]));
    let token = sandbox.token(&[]);
    for client in [server.stateless(&token), server.connect(&token)] {
        let (usual, body) = client.compose("tools/call", write_call("made"));
        let send = |line: &str, name: &'static str, value: Option<&str>, body: &[u8]| {
            let others = usual.iter().filter(|(other, _)| *other != name).cloned();
            let headers: Vec<_> =
                others.chain(value.map(|value| (name, value.to_owned()))).collect();
            Response::read(server.send(line, &headers, body))
        };
        let (longer, shorter) =
            (format!("Bearer {token}0"), format!("Bearer {}", &token[..token.len() - 1]));
        for (name, value, expected) in [
            ("Authorization", None, 401),
            ("Authorization", Some("Bearer "), 401),
            ("Authorization", Some(&*longer), 401),
            ("Authorization", Some(&*shorter), 401),
            ("Authorization", Some(&*format!("Basic {token}")), 401),
            ("Origin", Some("https://other.example"), 403),
            ("Origin", Some("null"), 403),
            ("Host", Some("other.example"), 403),
            ("Content-Type", Some("text/plain"), 415),
            ("Content-Length", Some("99999999999"), 413),
        ] {
            let response = send("POST /mcp", name, value, body.as_bytes());
            assert_eq!(response.status, expected, "{name}: {value:?}: {response:?}");
            assert_eq!(response.header("www-authenticate").is_some(), expected == 401);
        }
        for line in ["GET /mcp", "DELETE /mcp", &format!("POST /mcp?access_token={token}")] {
            assert_eq!(send(line, "Authorization", None, body.as_bytes()).status, 401, "{line}");
        }
        assert_eq!(send("POST /other", "", None, body.as_bytes()).status, 404);
        let padded = format!("{body}{}", " ".repeat(16 << 20));
        assert_eq!(send("POST /mcp", "", None, padded.as_bytes()).status, 413);
        let chunked = format!("{:x}\r\n{padded}\r\n0\r\n\r\n", padded.len());
        assert_eq!(
            send("POST /mcp", "Transfer-Encoding", Some("chunked"), chunked.as_bytes()).status,
            413
        );
        assert!((400..500).contains(&send("POST /mcp", "", None, b"{").status));
        assert!(!sandbox.exists("made"));

        for (name, value) in [("Host", "tunnel.example"), ("Origin", "https://tunnel.example")] {
            assert_eq!(send("POST /mcp", name, Some(value), body.as_bytes()).status, 200);
            fs::remove_file(sandbox.path("made")).unwrap();
        }
    }
    assert!(!server.log().contains(&token) && !sandbox.run(&["log"]).ok().contains(&token));
}

#[test]
fn the_stored_token_is_private_and_rotates_under_a_running_server() {
    let sandbox = Sandbox::warm();
    let server = sandbox.serve_http(sandbox.http_command(&[]));
    assert_eq!(fs::metadata(sandbox.path(TOKENS)).unwrap().permissions().mode() & 0o777, 0o600);
    let old = server.stateless(&sandbox.token(&[]));
    assert_eq!(sandbox.token(&[]), old.token);
    let listen = json!({ "notifications": { "toolsListChanged": true } });
    let mut stream = BufReader::new(old.start("subscriptions/listen", listen));
    assert!(stream.by_ref().lines().any(|line| line.unwrap().contains("acknowledged")));

    let new = server.stateless(&sandbox.token(&["--rotate"]));
    stream.read_to_end(&mut Vec::new()).expect("the old token's stream ends");
    assert_eq!((status(&old), status(&new)), (401, 200));

    let saved = sandbox.text(TOKENS);
    for (text, reason) in
        [(&saved[..saved.len() - 9], "damaged"), (&saved.replace(": 1,", ": 2,"), "version 2")]
    {
        sandbox.write(TOKENS, text);
        assert_eq!(status(&new), 503);
        let message = sandbox.run(&["token"]).err();
        assert!(message.contains(reason) && !message.contains(&new.token), "{message}");
    }
    sandbox.write(TOKENS, saved);
    assert_eq!(status(&new), 200);
    fs::set_permissions(sandbox.path(TOKENS), fs::Permissions::from_mode(0o644)).unwrap();
    assert_has(&sandbox.run(&["serve", "--http", "127.0.0.1:0"]).err(), &["chmod 600"]);
}

#[test]
fn the_environment_replaces_the_default_token_but_cannot_turn_it_off() {
    let sandbox = Sandbox::warm();
    let stored = sandbox.token(&[]);
    let empty = sandbox.http_command(&[]).env("TOOLCELL_TOKEN", "").output().unwrap();
    assert!(!empty.status.success());
    assert_has(&String::from_utf8_lossy(&empty.stderr), &["TOOLCELL_TOKEN"]);
    sandbox.registry(
        "[tools.procexec]\nlimits.yield_after_sec = 600\nprocess.allow = [\"env\"]\nprocess.env = [\"PATH\", \"TOOLCELL_*\"]",
    );
    let mut command = sandbox.http_command(&["--profile", "coding"]);
    command.env("TOOLCELL_TOKEN", "from-the-environment");
    let server = sandbox.serve_http(command);
    assert_eq!(status(&server.stateless("from-the-environment")), 200);
    assert_eq!(status(&server.stateless(&stored)), 401);
    assert!(!server.log().contains("from-the-environment"));
    let inherited =
        server.stateless("from-the-environment").call("procexec", json!({ "command": "env" })).ok();
    assert!(
        inherited.contains("TOOLCELL_HOME") && !inherited.contains("from-the-environment"),
        "{inherited}"
    );
}

#[test]
fn a_registry_that_lacks_a_tokens_profile_takes_effect_once_the_token_is_revoked() {
    let sandbox = Sandbox::warm();
    sandbox.registry("[profiles.guest]\nextends = 'core'").write("a.txt", "alpha\n");
    let server = sandbox.serve_http(sandbox.http_command(&[]));
    let guest = server.stateless(&sandbox.token(&["guest", "--profile", "guest"]));
    let owner = server.stateless(&sandbox.token(&[]));
    let read = json!({ "file_path": "a.txt" });
    guest.call("read", read.clone()).ok();
    sandbox.registry("[defaults]\nfs.deny = ['a.txt']");
    eventually("the registry is rejected", || {
        owner.call("toolbox", json!({})).text.contains("guest")
    });
    sandbox.run(&["token", "guest", "--revoke"]).ok();
    eventually("the denial holds", || owner.call("read", read.clone()).is_error);
}

#[test]
fn a_named_token_is_bound_to_its_profile_until_it_is_revoked() {
    let sandbox = Sandbox::warm();
    sandbox.write("a.txt", "alpha\n");
    let server = sandbox.serve_http(sandbox.http_command(&[]));
    assert_has(&sandbox.run(&["token", "ci"]).err(), &["--profile"]);
    assert_has(
        &sandbox.run(&["token", "ci", "--profile", "nosuch"]).err(),
        &["no profile `nosuch`"],
    );
    let token = sandbox.token(&["ci", "--profile", "readonly"]);
    assert_has(
        &sandbox.run(&["token", "ci", "--profile", "full"]).err(),
        &["readonly", "--revoke"],
    );
    assert_eq!(sandbox.token(&["ci"]), token);
    assert_eq!(sandbox.token(&["--list"]), "ci  readonly\ndefault  (the server's profile)");
    for client in [server.stateless(&token), server.connect(&token)] {
        assert_has(&client.call("read", json!({ "file_path": "a.txt" })).ok(), &["alpha"]);
        let arguments = &write_call("made")["arguments"];
        client.call("write", arguments.clone()).err();
        client
            .call(
                "toolbox",
                json!({ "operation": "call", "tool": "write", "arguments": arguments }),
            )
            .err();
        assert!(!sandbox.exists("made"));
    }
    let rotated = server.stateless(&sandbox.token(&["ci", "--rotate"]));
    rotated.call("write", write_call("made")["arguments"].clone()).err();
    assert_eq!((status(&server.stateless(&token)), status(&rotated)), (401, 200));
    sandbox.run(&["token", "ci", "--revoke"]).ok();
    assert_eq!(status(&rotated), 401);
    assert_has(&sandbox.run(&["token", "ci", "--revoke"]).err(), &["no token `ci`"]);
}

#[test]
fn one_token_cannot_use_the_sessions_jobs_shells_output_or_approvals_of_another() {
    let sandbox = Sandbox::warm();
    sandbox
        .registry("[defaults]\nlimits.yield_after_sec = 600\n[tools.write]\napproval = \"once\"");
    let server = sandbox.serve_http(sandbox.http_command(&[]));
    let [owner, other] =
        ["a", "b"].map(|name| server.stateless(&sandbox.token(&[name, "--profile", "coding"])));

    let mut borrower = server.connect(&owner.token);
    borrower.token.clone_from(&other.token);
    assert_eq!(status(&borrower), 404);

    owner.call("bash", json!({ "command": "MINE=kept" })).ok();
    let echo = json!({ "command": "echo \"<$MINE>\"" });
    assert_has(&other.call("bash", echo.clone()).ok(), &["<>"]);
    assert_has(&owner.call("bash", echo).ok(), &["<kept>"]);

    let cut = owner.call("bash", json!({ "command": "seq 20000", "max_output_chars": 1000 })).ok();
    let output = json!({ "operation": "output", "output_id": word_after(&cut, "output_id=") });
    other.call("toolbox", output.clone()).err();
    owner.call("toolbox", output).ok();

    let waiting =
        json!({ "command": "until [ -e go ]; do sleep 0.05; done; echo went", "background": true });
    let job = word_after(&owner.call("bash", waiting).ok(), "job_id=");
    assert!(!other.call("toolbox", json!({ "operation": "jobs" })).ok().contains(&job));
    for operation in ["wait", "cancel"] {
        other.call("toolbox", json!({ "operation": operation, "job_id": job })).err();
    }
    sandbox.write("go", "");
    eventually("the owner collects its job", || {
        owner.call("toolbox", json!({ "operation": "wait", "job_id": job })).ok().contains("went")
    });

    let mut call = write_call("made");
    call["requestState"] =
        owner.request("tools/call", call.clone()).message()["result"]["requestState"].clone();
    call["inputResponses"] =
        json!({ "approval": { "action": "accept", "content": { "approve": true } } });
    assert_eq!(other.request("tools/call", call.clone()).message()["error"]["code"], -32602);
    assert!(!sandbox.exists("made"));
    owner.request("tools/call", call);
    assert!(sandbox.exists("made"));
    assert_eq!(
        other.request("tools/call", write_call("b")).message()["result"]["resultType"],
        "input_required"
    );

    let job = json!({ "command": "sleep 9999", "background": true });
    owner.call("bash", job).ok();
    let successor = server.stateless(&sandbox.token(&["a", "--rotate"]));
    eventually("the rotated token's job is cancelled", || {
        sandbox.run(&["log"]).ok().contains("cancelled")
    });
    assert_eq!(
        successor.call("toolbox", json!({ "operation": "jobs" })).ok(),
        "There are no jobs."
    );
}

#[test]
fn calls_over_the_cap_are_turned_away_while_other_messages_and_tokens_pass() {
    let sandbox = Sandbox::warm();
    sandbox.registry("[tools.write]\napproval = \"always\"");
    let server = sandbox.serve_http(sandbox.http_command(&[]));
    let client = server.connect(&sandbox.token(&[]));
    // Each of these stays open, waiting for an answer to its question.
    let mut open: Vec<_> =
        (0..128).map(|_| BufReader::new(client.start("tools/call", write_call("made")))).collect();
    let mut questions = open.iter_mut().map(|stream| {
        stream.lines().map(Result::unwrap).find(|line| line.contains("elicitation/create"))
    });
    let question = questions.by_ref().map(Option::unwrap).fold(String::new(), |_, line| line);
    let jobs = json!({ "name": "toolbox", "arguments": { "operation": "jobs" } });
    let refused = client.request("tools/call", jobs.clone());
    assert_eq!((refused.status, refused.header("retry-after")), (429, Some("1")));
    let other = server.stateless(&sandbox.token(&["other", "--profile", "core"]));
    assert_eq!((status(&client), other.request("tools/call", jobs.clone()).status), (200, 200));

    let question: Value = serde_json::from_str(question.trim_start_matches("data: ")).unwrap();
    let answer =
        json!({ "jsonrpc": "2.0", "id": question["id"], "result": { "action": "decline" } });
    let (headers, _) = client.compose("", json!({}));
    assert_eq!(
        Response::read(server.send("POST /mcp", &headers, answer.to_string().as_bytes())).status,
        202
    );
    eventually("a place is free", || client.request("tools/call", jobs.clone()).status == 200);
    assert!(!sandbox.exists("made"));
}

/// `scripts/bench clients` does the same with 10,000 calls, and watches memory.
#[test]
fn sixty_four_clients_editing_the_same_files_lose_no_edit() {
    let sandbox = Sandbox::warm();
    sandbox.registry("[defaults]\nlimits = { timeout_sec = 600, yield_after_sec = 600 }");
    for file in 0..4 {
        sandbox.write(
            &format!("{file}.txt"),
            (0..64).map(|n| format!("<{n}:0>\n")).collect::<Vec<_>>().concat(),
        );
    }
    let server = sandbox.serve_http(sandbox.http_command(&[]));
    let token = sandbox.token(&[]);
    std::thread::scope(|scope| {
        for n in 0..64 {
            let client = if n % 3 == 0 { server.connect(&token) } else { server.stateless(&token) };
            scope.spawn(move || {
                let file = format!("{}.txt", n % 4);
                for round in 0..2 {
                    let (old, new) = (format!("<{n}:{round}>"), format!("<{n}:{}>", round + 1));
                    client
                        .call(
                            "edit",
                            json!({ "file_path": file, "old_string": old, "new_string": new }),
                        )
                        .ok();
                    assert_has(&client.call("read", json!({ "file_path": file })).ok(), &[&new]);
                }
            });
        }
    });
    for file in 0..4 {
        let expected: Vec<_> =
            (0..64).map(|n| format!("<{n}:{}>\n", if n % 4 == file { 2 } else { 0 })).collect();
        assert_eq!(sandbox.text(&format!("{file}.txt")), expected.concat());
    }
}

#[test]
fn a_connection_without_a_token_is_not_kept() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve_http(sandbox.http_command(&[]));
    let kept = [("Connection", "keep-alive".to_owned())];
    let response = Response::read(server.send("POST /mcp", &kept, b"{}"));
    assert_eq!((response.status, response.header("connection")), (401, Some("close")));
}
