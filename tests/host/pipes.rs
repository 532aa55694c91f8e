//! Standard input and output of every kind, and clients that are slow to read.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::harness::{Sandbox, eventually};

const READS: u64 = 40;

/// Stateless requests: reads whose answers are far more than a pipe holds, then a write.
fn requests(sandbox: &Sandbox) -> String {
    sandbox.write("large", "a line of text\n".repeat(1000));
    let reads = (0..READS).map(|_| ("read", json!({ "file_path": "large" })));
    let calls = reads.chain([("write", json!({ "file_path": "last", "content": "x" }))]);
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let request = |(id, (name, arguments))| {
        let params = json!({ "name": name, "arguments": arguments, "_meta": meta });
        json!({ "jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params }).to_string()
            + "\n"
    };
    calls.enumerate().map(request).collect()
}

#[track_caller]
fn assert_all_answered(output: impl Read) {
    let lines = BufReader::new(output).lines().take(READS as usize + 1);
    let mut ids = Vec::new();
    for line in lines {
        let reply: Value = serde_json::from_str(&line.unwrap()).unwrap();
        let (id, text) = (reply["id"].as_u64().unwrap(), &reply["result"]["content"][0]["text"]);
        let shown = text.as_str().unwrap().matches("a line of text").count();
        assert_eq!(shown, if id < READS { 1000 } else { 0 });
        ids.push(id);
    }
    ids.sort_unstable();
    assert_eq!(ids, Vec::from_iter(0..=READS));
}

#[test]
fn calls_go_on_while_the_client_reads_nothing_and_every_answer_is_whole() {
    let sandbox = Sandbox::warm();
    let mut command = sandbox.command(&[]);
    let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    server.stdin.as_mut().unwrap().write_all(requests(&sandbox).as_bytes()).unwrap();
    eventually("the last call has run", || sandbox.exists("last"));
    assert_all_answered(server.stdout.take().unwrap());
    assert!(server.wait().unwrap().success());
}

/// Node.js gives its children sockets.
#[test]
fn one_socket_serves_both_ways() {
    let sandbox = Sandbox::warm();
    let (mut ours, theirs) = UnixStream::pair().unwrap();
    let end = || OwnedFd::from(theirs.try_clone().unwrap());
    let mut server = sandbox.command(&[]).stdin(end()).stdout(end()).spawn().unwrap();
    ours.write_all(requests(&sandbox).as_bytes()).unwrap();
    assert_all_answered(&ours);
    drop(ours);
    assert!(server.wait().unwrap().success());
}

#[test]
fn files_serve_as_input_and_output() {
    let sandbox = Sandbox::new();
    let ping = |id| json!({ "jsonrpc": "2.0", "id": id, "method": "ping" }).to_string();
    // The last line has no end.
    sandbox.write("input", format!("{}\n{}", ping(1), ping(2)));
    let mut command = sandbox.command(&[]);
    command.stdin(File::open(sandbox.path("input")).unwrap());
    command.stdout(File::create(sandbox.path("output")).unwrap());
    assert!(command.status().unwrap().success());
    let id = |line| serde_json::from_str::<Value>(line).unwrap()["id"].clone();
    assert_eq!(Vec::from_iter(sandbox.text("output").lines().map(id)), [1, 2]);
}
