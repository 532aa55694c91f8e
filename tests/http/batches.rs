//! Batches, which protocol 2025-03-26 has on both transports.

use serde_json::{Value, json};

use crate::harness::{Client, Response, Sandbox, assert_has};

fn request(id: u64, method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params })
}

fn notification(method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "method": method, "params": params })
}

fn handshake(version: &str) -> Value {
    let info = json!({ "name": "test", "version": "1" });
    let capabilities = json!({ "elicitation": {} });
    let params =
        json!({ "protocolVersion": version, "capabilities": capabilities, "clientInfo": info });
    request(0, "initialize", params)
}

fn mixed_batch() -> Value {
    json!([
        notification("notifications/initialized", json!({})),
        request(1, "tools/call", json!({ "name": "read", "arguments": { "file_path": "a.txt" } })),
        request(2, "ping", json!({})),
        request(3, "no/such", json!({})),
        7,
        handshake("2025-03-26"),
    ])
}

#[track_caller]
fn assert_answers_mixed_batch(answers: &[Value]) {
    let answer = |id: Value| answers.iter().find(|answer| answer["id"] == id).unwrap();
    assert_eq!(answers.len(), 5, "{answers:?}");
    assert_has(&answer(json!(1))["result"].to_string(), &["alpha"]);
    assert_eq!(answer(json!(2))["result"], json!({}));
    for (id, code) in [(json!(3), -32601), (Value::Null, -32600), (json!(0), -32600)] {
        assert_eq!(answer(id)["error"]["code"], code);
    }
}

#[test]
fn on_stdio_a_batch_gets_one_array() {
    let sandbox = Sandbox::warm();
    sandbox.write("a.txt", "alpha").registry("[tools.write]\napproval = 'always'");
    let mut client = Client::spawn(sandbox.command(&[]));
    client.send(&handshake("2025-03-26"));
    client.send(&mixed_batch());
    assert_eq!(client.reply(0)["result"]["protocolVersion"], "2025-03-26");
    assert_answers_mixed_batch(client.receive(Value::is_array).as_array().unwrap());

    let ping = |id| request(id, "ping", json!({}));
    let write = json!({ "name": "write", "arguments": { "file_path": "b", "content": "" } });
    client.send(&json!([request(4, "tools/call", write), ping(5), ping(5)]));
    client.receive(|message| message["method"] == "elicitation/create");
    client.send(&json!([notification("notifications/cancelled", json!({ "requestId": 4 }))]));
    let answers = client.receive(Value::is_array);
    assert_eq!(answers.as_array().unwrap().len(), 2);
    assert!(answers[0]["error"].is_object() && answers[1]["result"].is_object(), "{answers}");

    for batch in [json!([]), (10..1035).map(ping).collect()] {
        client.send(&batch);
        let refusal = client.receive(|message| message.get("error").is_some());
        assert_has(&refusal.to_string(), &["-32600", "1 to 1024"]);
    }
    client.send(&(10..1034).map(ping).collect());
    assert_eq!(client.receive(Value::is_array).as_array().unwrap().len(), 1024);
}

#[test]
fn over_http_a_batch_gets_one_stream() {
    let sandbox = Sandbox::warm();
    sandbox.write("a.txt", "alpha");
    let server = sandbox.serve_http(sandbox.http_command(&[]));
    let bearer = ("Authorization", format!("Bearer {}", sandbox.token(&[])));
    let post = |session: Option<&str>, body: Value| {
        let session = session.map(|id| ("Mcp-Session-Id", id.to_owned()));
        let headers: Vec<_> = session.into_iter().chain([bearer.clone()]).collect();
        Response::read(server.send("POST /mcp", &headers, body.to_string().as_bytes()))
    };
    let open =
        |version| post(None, handshake(version)).header("mcp-session-id").unwrap().to_owned();
    let events = |response: Response| -> Vec<Value> {
        assert_eq!(response.header("content-type"), Some("text/event-stream"), "{response:?}");
        let data = response.body.lines().filter_map(|line| line.strip_prefix("data: "));
        data.map(|text| serde_json::from_str(text).unwrap()).collect()
    };
    let (agreed, later) = (open("2025-03-26"), open("2025-11-25"));
    assert_answers_mixed_batch(&events(post(Some(&agreed), mixed_batch())));
    let pings = (10..310).map(|id| request(id, "ping", json!({}))).collect();
    assert_eq!(events(post(Some(&agreed), pings)).len(), 300);

    let quiet = json!([notification("notifications/cancelled", json!({ "requestId": 99 }))]);
    for (session, batch, status) in [
        (Some(&*agreed), quiet, 202),
        (Some(&*agreed), json!([]), 400),
        (Some(&*later), mixed_batch(), 400),
        (None, mixed_batch(), 400),
        (Some("unknown"), mixed_batch(), 404),
    ] {
        assert_eq!(post(session, batch).status, status, "{session:?}");
    }
}
