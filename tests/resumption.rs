//! Resuming a stream over HTTP.

use std::io::{BufRead, BufReader};

use serde_json::json;

use crate::harness::{Response, Sandbox, eventually};

#[test]
fn an_answer_is_kept_for_a_broken_stream_and_only_the_newest_of_those_that_were_sent() {
    let sandbox = Sandbox::with_probe("");
    let server = sandbox.serve_http(sandbox.http_command(&[]));
    let client = server.connect(&sandbox.token(&[]));
    let call = |steps| json!({ "name": "probe", "arguments": { "steps": steps } });
    let resume = |event: &str| {
        let (mut headers, _) = client.compose("", json!({}));
        headers.push(("Last-Event-ID", event.to_owned()));
        Response::read(server.send("GET /mcp", &headers, b""))
    };
    let event_id = |line: &str| line.strip_prefix("id: ").map(str::to_owned);

    let stream = client.start("tools/call", call(json!(["await go", "say kept", "write done x"])));
    let first = BufReader::new(stream).lines().find_map(|line| event_id(&line.unwrap())).unwrap();
    // A whole call passes, by which time the server has seen the connection close.
    let delivered = client.request("tools/call", call(json!(["write go x", "say delivered"])));
    eventually("the first call has ended", || sandbox.exists("done"));
    let text = |response: Response| response.message()["result"]["content"][0]["text"].clone();
    // Its stream could have broken without the server's noticing.
    let second = delivered.body.lines().find_map(event_id).unwrap();
    assert_eq!(text(resume(&second)), "delivered");

    for _ in 0..256 {
        assert_eq!(client.request("ping", json!({})).status, 200);
    }
    eventually("the sent answer is forgotten", || !resume(&second).body.contains("delivered"));
    assert_eq!(text(resume(&first)), "kept");
}
