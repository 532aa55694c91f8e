//! Histories as the first release wrote them.

use serde_json::{Value, json};

use crate::harness::{Sandbox, assert_has};

const OLD: &str = "cba06b5736faf67e54b07b561eae94395e774c517a7d910a54369e1263ccfbd4";
const NEW: &str = "11507a0e2f5e69d5dfa40a62a1bd7b6ee57e6bcd85c67c9b8431b36fff21c437";

fn file(sha256: &str) -> Value {
    let attributes = json!({ "mode": 0o644, "owner": null });
    json!({ "kind": "file", "size": 3, "sha256": sha256, "attributes": attributes })
}

/// A record of one step, which replaced the contents `saved`.
fn record(
    sandbox: &Sandbox,
    saved: &str,
    (before, after): (&str, &str),
    undoes: &[u64],
) -> Vec<u8> {
    let step = json!({ "path": sandbox.path("a"), "before": file(before), "after": file(after), "saved_at": 19 });
    let json = json!({ "time_ms": 1, "tool": "edit", "temporary": ".t", "steps": [step], "undoes": undoes });
    let json = json.to_string();
    [b"toolcell-journal 1\n", saved.as_bytes(), json.as_bytes(), &(json.len() as u64).to_le_bytes()]
        .concat()
}

#[test]
fn an_undone_change_is_redone_and_undone_by_a_server() {
    let sandbox = Sandbox::new();
    sandbox.call("write", json!({ "file_path": "a", "content": "old" })).ok();
    let key = sandbox.snapshot("../toolcell/state/history").into_keys().next().unwrap();
    let history = format!("../toolcell/state/history/{key}");
    sandbox.write(&format!("{history}/1"), record(&sandbox, "old", (OLD, NEW), &[]));
    sandbox.write(&format!("{history}/1.redo/{NEW}"), "new");
    sandbox.write(&format!("{history}/2"), record(&sandbox, "new", (NEW, OLD), &[1]));
    let mut client = sandbox.serve(&[]);
    assert_has(
        &client.call("undo", json!({ "operation": "list" })).ok(),
        &["1 edit (", "undone): a"],
    );
    for (operation, text) in [("redo", "new"), ("undo", "old")] {
        client.call("undo", json!({ "operation": operation })).ok();
        assert_eq!(sandbox.text("a"), text);
    }
}

#[test]
fn a_commit_that_was_cut_short_is_taken_back() {
    let sandbox = Sandbox::new();
    sandbox.write("a", "new").write(".t", "half");
    sandbox.write("../toolcell/state/journal/pending", record(&sandbox, "old", (OLD, NEW), &[]));
    sandbox.run(&["tools"]).ok();
    assert_eq!((sandbox.text("a"), sandbox.exists(".t")), ("old".to_owned(), false));
}
