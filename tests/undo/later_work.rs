//! Undoing and redoing around what others have done to the same files since.

use std::fs;

use serde_json::json;

use super::{undo, write};
use crate::harness::{Client, Sandbox, assert_has};

#[track_caller]
fn edit(client: &mut Client, old: &str, new: &str) {
    client.call("edit", json!({ "file_path": "f", "old_string": old, "new_string": new })).ok();
}

#[test]
fn changes_that_do_not_overlap_are_merged_both_ways() {
    for end in ["\n", "\r\n"] {
        let sandbox = Sandbox::new();
        // Latin-1, with no line end after the last line.
        let text = |words: &str| {
            let text = words.replace(' ', end);
            text.chars().map(|character| character as u8).collect::<Vec<u8>>()
        };
        let client = &mut sandbox.write("f", text("one café three four five")).serve(&[]);
        edit(client, "one", "ONE");
        sandbox.write("f", text("ONE café three four 5"));
        assert_has(&client.call("undo", json!({})).ok(), &["Later changes to f were kept"]);
        assert_eq!(sandbox.bytes("f"), text("one café three four 5"));
        sandbox.write("f", text("one café 3 four 5"));
        undo(client, json!({ "operation": "redo" }));
        assert_eq!(sandbox.bytes("f"), text("ONE café 3 four 5"));
    }
}

#[test]
fn what_someone_has_taken_back_or_only_edited_blocks_nothing() {
    let sandbox = Sandbox::new();
    let client = &mut sandbox.write("f", "old").write("a", "text").serve(&["--profile", "full"]);
    client.call("rename", json!({ "old_path": "a", "new_path": "b" })).ok();
    edit(client, "old", "new");
    client.call("mkdir", json!({ "path": "d", "mode": "700" })).ok();
    write(client, "d/new.c", "int x;");
    fs::remove_dir_all(sandbox.write("f", "old").write("b", "edited").path("d")).unwrap();
    assert_eq!(undo(client, json!({ "steps": 4 })), "4 3 2 1");
    assert_eq!(Vec::from_iter(sandbox.snapshot("").into_keys()), ["a", "f"]);
    assert_eq!(sandbox.text("a"), "edited");
}

/// A history of two changes, of which the newer has been reformatted from outside.
fn blocked(sandbox: &Sandbox) -> Client {
    let mut client = sandbox.serve(&[]);
    write(&mut client, "older", "text");
    write(&mut client, "new.c", "int x;");
    sandbox.write("new.c", "int  x ;");
    let refusal = client.call("undo", json!({})).err();
    assert_has(&refusal, &["new.c has changed since", "force=true", "operation=skip id=2"]);
    client
}

#[test]
fn a_skipped_change_stays_and_blocks_no_more() {
    let sandbox = Sandbox::new();
    let client = &mut blocked(&sandbox);
    undo(client, json!({ "operation": "skip", "id": 2 }));
    assert_eq!(undo(client, json!({})), "1");
    assert_eq!(sandbox.text("new.c"), "int  x ;");
    assert_has(
        &client.call("undo", json!({ "operation": "list" })).ok(),
        &["ago, skipped): new.c"],
    );
    sandbox.write("new.c", "int x;");
    assert_eq!(undo(client, json!({ "id": 2 })), "2");
}

#[test]
fn force_is_taken_back_by_an_undo_or_a_redo() {
    for operation in ["undo", "redo"] {
        let sandbox = Sandbox::new();
        let client = &mut blocked(&sandbox);
        assert_has(&client.call("undo", json!({ "force": true })).ok(), &["new.c was replaced"]);
        assert!(!sandbox.exists("new.c"));
        assert_eq!(undo(client, json!({ "operation": operation })), "3");
        assert_eq!(sandbox.text("new.c"), "int  x ;");
        assert_eq!(undo(client, json!({})), "1");
    }
}

#[test]
fn what_force_replaced_outlasts_later_changes() {
    let sandbox = Sandbox::new();
    let client = &mut blocked(&sandbox);
    fs::remove_file(sandbox.path("new.c")).unwrap();
    sandbox.write("new.c/inner", "a folder by now");
    assert_eq!(undo(client, json!({ "force": true })), "2");
    assert_eq!(undo(client, json!({ "force": true })), "1");
    assert!(sandbox.snapshot("").is_empty());
    write(client, "later", "text");
    assert_eq!(undo(client, json!({ "id": 3 })), "3");
    assert_eq!(sandbox.text("new.c/inner"), "a folder by now");
}

#[test]
fn a_write_does_not_replace_what_its_client_has_not_seen() {
    let sandbox = Sandbox::new();
    let (client, other) = (&mut sandbox.serve(&[]), &mut sandbox.serve(&[]));
    let overwrite = |client: &mut Client| {
        client.call("write", json!({ "file_path": "f", "content": "mine\n" }))
    };
    for (tool, arguments) in
        [("read", json!({ "file_path": "f" })), ("multiread", json!({ "file_paths": ["f"] }))]
    {
        sandbox.write("f", "one\ntwo\n");
        client.call(tool, arguments.clone()).ok();
        sandbox.write("f", "one\nTWO\n");
        assert_has(&overwrite(client).err(), &["f has changed since", "read it again"]);
        // Neither a search nor an edit shows the client what is new.
        client.call("grep", json!({ "pattern": "one" })).ok();
        edit(client, "one", "1");
        overwrite(client).err();
        assert_eq!(sandbox.text("f"), "1\nTWO\n");
        client.call(tool, arguments).ok();
        overwrite(client).ok();
    }
    // Its own changes, and a save that changes nothing, are no news to it.
    edit(client, "mine", "edited");
    undo(client, json!({}));
    sandbox.write("f", "mine\n");
    write(client, "f", "again\n");
    write(other, "f", "theirs\n");
    overwrite(client).err();
    sandbox.write("g", "a copy");
    client.call("copy", json!({ "source": "g", "destination": "f", "overwrite": true })).err();
}
