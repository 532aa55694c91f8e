//! The audit trail and `toolcell log`.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::harness::{Sandbox, assert_has};

const TRAIL: &str = "../toolcell/state/audit.jsonl";

#[test]
fn it_records_what_happened_and_no_contents_or_secrets() {
    let sandbox = Sandbox::with_probe("");
    sandbox.write("in.txt", "CONTENTS");
    sandbox.probe(&["read in.txt", "write out.txt CONTENTS"]).ok();
    let log = sandbox.call("probe", json!({ "steps": ["log-secret"], "token": "SECRET" })).ok();
    assert!(log.contains("token ***") && !log.contains("SECRET"), "{log}");
    sandbox.call("probe", json!({ "steps": ["read-secret"], "token": "SECRET" })).err();
    sandbox.call("probe", json!({ "steps": "CONTENTS CONTENTS" })).err();
    sandbox.probe(&["panic"]).err();

    let trail = sandbox.text(TRAIL);
    assert!(!trail.contains("CONTENTS") && !trail.contains("SECRET"), "{trail}");
    assert_eq!(sandbox.path(TRAIL).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let records: Vec<Value> =
        trail.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let outcomes: Vec<_> =
        records.iter().map(|record| record["outcome"].as_str().unwrap()).collect();
    assert_eq!(outcomes, ["ok", "ok", "denied", "invalid", "crashed"]);
    let first = &records[0];
    assert_eq!(
        [&first["v"], &first["tool"], &first["read"], &first["changed"]],
        [&json!(1), &json!("probe"), &json!(["in.txt"]), &json!(["out.txt"])]
    );
    assert!(first["duration_ms"].as_f64().unwrap() > 0.0);
    assert_has(
        &sandbox.run(&["plugin", "inspect", "../toolcell/tools/probe.wasm"]).ok(),
        &[&format!("SHA-256: {}\n", first["digest"].as_str().unwrap())],
    );

    assert_has(&sandbox.run(&["log"]).ok(), &["changed out.txt", "crashed"]);
    let denied = sandbox.run(&["log", "--denied"]).ok();
    assert!(denied.lines().count() == 2 && denied.contains("refused to read /***"), "{denied}");
    let summary = sandbox.run(&["log", "--summary"]).ok();
    assert_eq!(
        summary.lines().nth(1).unwrap().split_whitespace().take(5).collect::<Vec<_>>(),
        ["probe", "5", "3", "1", "1"]
    );
}

#[test]
fn a_record_of_the_first_format_still_opens() {
    let sandbox = Sandbox::new();
    let record = r#"{"v":1,"time":"2026-01-02T03:04:05.678Z","client":"stdio","session":"default","profile":"core","tool":"edit","duration_ms":1.5,"outcome":"ok","changed":["a"],"reached":["b"]}"#;
    sandbox.write(TRAIL, format!("{{\"v\":1,\"tor\n{record}\n"));
    assert_has(
        &sandbox.run(&["log"]).ok(),
        &["2026-01-02T03:04:05.678Z edit", "changed a  reached b", "damaged"],
    );
}

#[test]
fn it_rotates_and_follow_goes_on() {
    let sandbox = Sandbox::new();
    sandbox.run(&["call", "first"]).err();
    let padded = sandbox.text(TRAIL) + &" ".repeat(16 << 20) + "\n";
    let mut follower = sandbox
        .write(TRAIL, padded)
        .command(&["log", "--follow"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(follower.stdout.take().unwrap()).lines();
    let mut shown = vec![lines.next().unwrap().unwrap()];
    for tool in ["second", "third"] {
        sandbox.run(&["call", tool]).err();
        shown.push(lines.next().unwrap().unwrap());
    }
    follower.kill().unwrap();
    follower.wait().unwrap();
    assert_has(&shown.concat(), &["first", "second", "third"]);
    assert!(
        sandbox.exists("../toolcell/state/audit.1.jsonl")
            && sandbox.text(TRAIL).lines().count() == 1
    );
    assert_eq!(sandbox.run(&["log"]).ok().lines().collect::<Vec<_>>(), shown);
}

#[test]
fn a_change_names_its_call_and_a_record_names_what_undo_does_not_cover() {
    let sandbox = Sandbox::new();
    sandbox.call("write", json!({ "file_path": "a", "content": "text" })).ok();
    sandbox.call("procexec", json!({ "command": "true" })).ok();
    let trail = sandbox.text("../toolcell/state/audit.jsonl");
    let records: Vec<Value> =
        trail.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(
        [&records[0]["unstaged"], &records[1]["unstaged"]],
        [&Value::Null, &json!(["runs"])]
    );
    let change = sandbox.snapshot("../toolcell/state/history").into_keys().last().unwrap();
    let change = sandbox.bytes(&format!("../toolcell/state/history/{change}"));
    assert_has(&String::from_utf8_lossy(&change), &[&format!(r#""call":{}"#, records[0]["call"])]);
}
