//! Whose change an undo takes.

use serde_json::json;

use super::{ids, undo, write};
use crate::harness::plugins::word_after;
use crate::harness::{Sandbox, assert_has};

#[test]
fn each_server_takes_its_own_changes_unless_it_names_a_client() {
    let sandbox = Sandbox::new();
    let (mut a, mut b) = (sandbox.serve(&[]), sandbox.serve(&[]));
    write(&mut a, "a", "text");
    write(&mut b, "b", "text");
    let list = a.call("undo", json!({ "operation": "list" })).ok();
    let (name_a, name_b) = (word_after(&list, "You are "), word_after(&list, "2 write (by "));
    assert!(name_a != name_b && list.contains(&format!("1 write (by {name_a},")), "{list}");
    assert!(name_a.starts_with("test-"), "{list}");

    assert_eq!(undo(&mut a, json!({ "steps": 2 })), "1");
    assert_has(&a.call("undo", json!({})).err(), &["that is yours", &name_b, "`client`"]);
    assert_has(&a.call("undo", json!({ "to": 2 })).err(), &["another client's"]);
    // What another client does leaves the redo history alone.
    write(&mut b, "c", "text");
    assert_has(&b.call("undo", json!({ "operation": "redo" })).err(), &["that is yours"]);
    assert_eq!(undo(&mut a, json!({ "operation": "redo" })), "1");

    // To have ended does not make its work anyone's who ran beside it.
    b.close();
    assert_eq!(undo(&mut a, json!({ "client": name_b })), "4");
    assert_eq!(undo(&mut a, json!({})), "1");
    assert_eq!(undo(&mut a, json!({ "client": "all" })), "2");
}

#[test]
fn a_restarted_server_and_the_command_line_say_whose_change_they_took() {
    let sandbox = Sandbox::new();
    let (mut a, mut b) = (sandbox.serve(&[]), sandbox.serve(&[]));
    write(&mut a, "a", "text");
    write(&mut b, "b", "text");
    drop(a);
    assert_has(&sandbox.serve(&[]).call("undo", json!({})).ok(), &["1 write (by test-"]);
    assert_has(&sandbox.call("undo", json!({})).ok(), &["2 write (by test-"]);
}

#[test]
fn servers_that_were_given_one_session_id_share_their_changes() {
    let sandbox = Sandbox::new();
    let [mut a, mut b] = [(); 2].map(|()| sandbox.serve(&["--session-id", "pair"]));
    write(&mut a, "a", "text");
    write(&mut b, "b", "text");
    assert_eq!(undo(&mut a, json!({})), "2");
}

#[test]
fn a_token_takes_its_own_changes_even_after_a_restart() {
    let sandbox = Sandbox::warm();
    sandbox.call("undo", json!({ "operation": "list" })).ok();
    let tokens = ["one", "two"].map(|name| (name, sandbox.token(&[name, "--profile", "core"])));
    for _ in 0..2 {
        let server = sandbox.serve_http(sandbox.http_command(&[]));
        if !sandbox.exists("two") {
            for (name, token) in [&tokens[0], &tokens[0], &tokens[1]] {
                let content = format!("{}", fastrand::u64(..));
                server
                    .connect(token)
                    .call("write", json!({ "file_path": name, "content": content }))
                    .ok();
            }
        }
        let answer = server.connect(&tokens[0].1).call("undo", json!({})).ok();
        assert!(ids(&answer) != "3" && answer.contains("by token:one"), "{answer}");
    }
    assert_eq!([sandbox.exists("one"), sandbox.exists("two")], [false, true]);
}
